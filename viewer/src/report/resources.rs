//! CPU, memory and disk over the run.

use stridescope_lab::sections::resources::{Resources, Usage};

use super::{Context, Words};
use crate::document::{Marks, Tone};
use crate::units::bytes;
use crate::wording::{aside, axis, chart, counted, figure, properties, time};

const MEBIBYTE: f64 = (1 << 20) as f64;
/// Loading the libraries reads some KiB, which is not worth a plot.
const MIN_PLOTTED_BYTES: u64 = 64 << 10;
const MIN_PLOTTED_POINTS: usize = 3;

type Counted = fn(&Usage) -> Option<u64>;

pub(super) fn words(context: Context, resources: &Resources) -> Words {
    let Resources { total, points, .. } = resources;
    let rising = |value: Counted| {
        let ends =
            points.iter().filter_map(|point| Some([point.end.seconds, value(&point.end)? as f64 / MEBIBYTE]));
        Marks::Line([[0.0, 0.0]].into_iter().chain(ends).collect())
    };
    let pair = |read, written| Some(format!("{} read, {} written", bytes(read), bytes(written)));
    let mut blocks = vec![properties([
        ("Time", Some(format!("{} on the clock, {} of CPU", time(total.seconds), time(total.cpu_seconds)))),
        ("Most memory seen", resources.peak_resident_bytes.map(bytes)),
        ("Disk", pair(total.disk_read_bytes, total.disk_written_bytes)),
        ("All files and pipes", pair(total.read_bytes, total.written_bytes)),
    ])];
    let traffic: [(_, Counted); 4] = [
        ("read from disk", |usage| Some(usage.disk_read_bytes)),
        ("written to disk", |usage| Some(usage.disk_written_bytes)),
        ("all reads", |usage| Some(usage.read_bytes)),
        ("all writes", |usage| Some(usage.written_bytes)),
    ];
    let mut how = "too short to plot".into();
    if points.len() >= MIN_PLOTTED_POINTS {
        let busy = points.iter().flat_map(|point| {
            [point.from_seconds, point.end.seconds].map(|seconds| [seconds, point.busy_cores])
        });
        let plot = |title, unit, series: Vec<(&str, Marks)>| {
            (!series.is_empty()).then(|| chart(title, [axis("seconds"), axis(unit)], series))
        };
        blocks.extend(plot("CPU", "busy cores", vec![("", Marks::Line(busy.collect()))]));
        blocks.extend(plot("Resident memory", "MiB", vec![("", rising(|usage| usage.resident_bytes))]));
        let large = traffic.into_iter().filter(|(_, bytes)| bytes(total) >= Some(MIN_PLOTTED_BYTES));
        let series = large.map(|(name, bytes)| (name, rising(bytes))).collect();
        blocks.extend(plot("Reads and writes so far", "MiB", series));
        how = format!("in {}", counted(points.len(), "interval"));
    }
    blocks.push(aside(format!(
        "One run{} with all its processes, {how}. A read that the page cache serves does not reach the disk.",
        context.at(|plan| plan.reference())
    )));
    let disk = match (total.disk_read_bytes, total.disk_written_bytes) {
        (..MIN_PLOTTED_BYTES, ..MIN_PLOTTED_BYTES) => "hardly uses the disk".into(),
        (read, written) => format!("reads {} from disk and writes {}", bytes(read), bytes(written)),
    };
    let cores = figure(resources.mean_busy_cores);
    (format!("The run keeps {cores} cores busy on average, and {disk}."), Tone::Plain, blocks)
}
