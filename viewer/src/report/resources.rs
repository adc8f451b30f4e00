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

pub(super) fn words(context: Context, resources: &Resources) -> Words {
    let Resources { total, points, .. } = resources;
    let rising = |value: fn(&Usage) -> Option<u64>| {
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
    let traffic = [total.disk_read_bytes, total.disk_written_bytes, total.read_bytes, total.written_bytes];
    if points.len() >= MIN_PLOTTED_POINTS {
        let busy = points.iter().flat_map(|point| {
            [point.from_seconds, point.end.seconds].map(|seconds| [seconds, point.busy_cores])
        });
        blocks.push(chart("CPU", [axis("seconds"), axis("busy cores")], [("", Marks::Line(busy.collect()))]));
        blocks.push(chart(
            "Resident memory",
            [axis("seconds"), axis("MiB")],
            [("", rising(|sample| sample.resident_bytes))],
        ));
        let series = [
            ("read from disk", rising(|sample| Some(sample.disk_read_bytes))),
            ("written to disk", rising(|sample| Some(sample.disk_written_bytes))),
            ("all reads", rising(|sample| Some(sample.read_bytes))),
            ("all writes", rising(|sample| Some(sample.written_bytes))),
        ];
        let series: Vec<_> = series
            .into_iter()
            .zip(traffic)
            .filter_map(|(series, bytes)| (bytes >= MIN_PLOTTED_BYTES).then_some(series))
            .collect();
        blocks.extend(
            (!series.is_empty())
                .then(|| chart("Reads and writes so far", [axis("seconds"), axis("MiB")], series)),
        );
    }
    let how = if points.len() >= MIN_PLOTTED_POINTS {
        format!("in {}", counted(points.len(), "interval"))
    } else {
        "too short to plot".into()
    };
    blocks.push(aside(format!(
        "One run{} with all its processes, {how}. A read that the page cache serves does not reach the disk.",
        context.at(|plan| plan.reference())
    )));
    let disk = match traffic[0].max(traffic[1]) {
        ..MIN_PLOTTED_BYTES => "hardly uses the disk".into(),
        _ => format!("reads {} from disk and writes {}", bytes(traffic[0]), bytes(traffic[1])),
    };
    (
        format!("The run keeps {} cores busy on average, and {disk}.", figure(resources.mean_busy_cores)),
        Tone::Plain,
        blocks,
    )
}
