//! The trace's findings, miss-ratio curves, clusters and overlaps.

use serde_json::Value;
use stridescope_analyzer::advice::{Advice, Legality};
use stridescope_analyzer::profile::Line;
use stridescope_lab::sections::memory::{Memory, Span};
use stridescope_store::facts::Facts;

use super::{Context, Words};
use crate::advice::{InFull, findings, gain, short_place};
use crate::clusters::{names, users, when, why_empty};
use crate::document::{Block, Cell, Columns, Marks, Tone};
use crate::units::{count, percent, short_array};
use crate::wording::{
    aside, axis, bar, bytes_cell, chart, code, count_cell, exact_cell, logarithmic, miss_headings, or_dash,
    place, round_bytes, rows, sentence, ticked, warning,
};

const MAX_ROWS: usize = 8;
const NAME_WIDTH: usize = 34;
/// Shared data is marked by a band of this much of a row, under its box.
const BAND: f64 = 0.18;

/// `L1 50.1%, L2 49.8%`.
pub(super) fn miss_rates(context: Context, memory: &Memory) -> Option<String> {
    let totals = &memory.profile.totals;
    let levels = context.file.facts().level_names().into_iter().zip(&totals.misses);
    let rates: Vec<String> =
        levels.map(|(level, misses)| format!("{level} {}", percent(*misses, totals.accesses))).collect();
    (!rates.is_empty()).then(|| format!("{} of {} accesses", rates.join(", "), count(totals.accesses)))
}

fn worst_lines(facts: &Facts, memory: &Memory) -> Block {
    let source = |line: &Line| line.file.as_deref().zip(line.line).map(|(file, line)| place(file, line));
    Columns::of(&memory.profile.worst_lines(MAX_ROWS))
        .left("Line", |line| or_dash(source(line).or_else(|| crate::summary::instruction(line))))
        .left("Function", |line| code(line.function.as_deref().unwrap_or_default(), NAME_WIDTH))
        .left("Array", |line| {
            or_dash(line.array_name.as_ref().map(|own| short_array(&own.to_string(), NAME_WIDTH)))
        })
        .right("Stride", |line| exact_cell(line.stride_bytes.map(|stride| stride as f64)))
        .right("Accesses", |line| count_cell(line.counts.accesses))
        .each(miss_headings(facts, "misses"), |line, level| count_cell(line.counts.misses[level]))
        .block()
}

pub(crate) fn curve_chart(facts: &Facts, advice: &Advice) -> Option<Block> {
    let sizes = advice.curves.first()?.points.iter().map(|(bytes, _)| (*bytes as f64, round_bytes(*bytes)));
    let levels = facts.run.cache.iter().flat_map(|cache| cache.levels());
    let levels = levels.map(|level| (level.name.clone(), Marks::Threshold(level.size_bytes as f64)));
    let curves = advice.curves.iter().map(|curve| {
        let points = curve.points.iter().map(|(bytes, ratio)| [*bytes as f64, 100.0 * ratio]).collect();
        (curve.place.as_ref().map_or("whole run".into(), short_place), Marks::Measured(points))
    });
    let axes =
        [ticked(logarithmic("cache size"), sizes.skip(1).step_by(2)), axis("percent of accesses missed")];
    Some(chart("Miss ratio by cache size", axes, levels.chain(curves)))
}

/// One row for each piece of code, over the data that it touches.
fn overlap_plot(memory: &Memory) -> Option<Block> {
    let clusters = &memory.clustering.clusters;
    let code = |span: &Span| names::code(&clusters[span.cluster], NAME_WIDTH);
    let mut codes: Vec<String> = Vec::new();
    for name in memory.plotted.iter().map(code) {
        if !codes.contains(&name) {
            codes.push(name);
        }
    }
    let boxes = |spans: &[Span]| {
        let place =
            |span: &Span| Some(bar(codes.iter().position(|name| *name == code(span))?, span.from, span.to));
        let mut boxes: Vec<_> = spans.iter().filter_map(place).collect();
        // Boxes that overlap are joined, since two would be drawn darker than one.
        boxes.sort_by(|[a, _], [b, _]| a[1].total_cmp(&b[1]).then(a[0].total_cmp(&b[0])));
        boxes.dedup_by(|[from, to], [start, end]| {
            let joins = from[1] == start[1] && from[0] <= end[0];
            end[0] = if joins { end[0].max(to[0]) } else { end[0] };
            joins
        });
        boxes
    };
    let regions = memory
        .regions
        .iter()
        .map(|region| ((region.from + region.to) / 2.0, names::data(&clusters[region.cluster], 24)));
    let under = |[low, high]: [[f64; 2]; 2]| [[low[0], low[1] - BAND], [high[0], low[1]]];
    let bands: Vec<_> = boxes(&memory.shared).into_iter().map(under).collect();
    let shared = (!bands.is_empty()).then_some(("also touched by other code", Marks::Boxes(bands)));
    let series = [("touched", Marks::Boxes(boxes(&memory.plotted)))].into_iter().chain(shared);
    let axes = [ticked(axis("data addresses, with the gaps folded"), regions), rows(codes.clone())];
    (!codes.is_empty()).then(|| chart("Overlaps: which code touches which data", axes, series))
}

fn clusters(facts: &Facts, memory: &Memory) -> Vec<Block> {
    let clustering = &memory.clustering;
    if let Some(reason) = why_empty(clustering) {
        return vec![aside(format!("No clusters: {reason}."))];
    }
    let largest = Columns::of(clustering.clusters.iter().take(MAX_ROWS))
        .left("Code", |cluster| names::code(cluster, NAME_WIDTH + 8))
        .left("Data", |cluster| names::data(cluster, NAME_WIDTH))
        .right("Range", |cluster| names::range(facts, cluster))
        .right("When", |cluster| when(facts, clustering, cluster))
        .right("Accesses", |cluster| percent(cluster.rows, clustering.selected_rows));
    let overlaps = Columns::of(clustering.overlaps.iter().take(MAX_ROWS))
        .left("Shared data", |overlap| names::shared_data(facts, overlap, NAME_WIDTH))
        .right("Size", |overlap| {
            Cell::number(overlap.shared_bytes as f64, names::shared_size(facts, overlap))
        })
        .left("Used by", |overlap| users(clustering, overlap))
        .right("Touched in between", |overlap| bytes_cell(overlap.bytes_between))
        .left("Reused from", |overlap| names::still_in(facts, overlap));
    let mut blocks = vec![Block::Heading("Clusters".into()), largest.block()];
    blocks.extend(overlap_plot(memory));
    blocks.extend((!clustering.overlaps.is_empty()).then(|| overlaps.block()));
    blocks.push(aside("A cluster is a dense region of time, code and data. Code that shares data is the first place to look for fusion and tiling."));
    blocks
}

pub(super) fn words(context: Context, memory: &Memory) -> Words {
    let (facts, advice) = (context.file.facts(), &memory.advice);
    let open = || advice.findings.iter().filter(|finding| finding.legality != Legality::Blocked);
    let finding = open().next().map(|best| {
        let more = match open().count() - 1 {
            0 => String::new(),
            1 => ", and there is 1 more finding".into(),
            more => format!(", and there are {more} more findings"),
        };
        let factor = gain(best);
        let (at, change) = (short_place(&best.place), best.instruction());
        format!("The loop at {at} should run {factor} faster after one change ({change}){more}.")
    });
    let (conclusion, tone) = match &finding {
        Some(sentence) => (&**sentence, Tone::Warning),
        None if !memory.threads.dependences.is_empty() => {
            ("Threads use the same data with nothing to order them, so results may vary.", Tone::Bad)
        }
        None if !advice.findings.is_empty() => {
            ("A change would gain, but a dependence in this run forbids it.", Tone::Plain)
        }
        None if !advice.limits.is_empty() || !facts.run.has_succeeded() => {
            ("There is no finding, but not everything could be judged.", Tone::Plain)
        }
        None => ("No change to the memory accesses is predicted to gain enough to advise it.", Tone::Good),
    };
    let mut blocks: Vec<Block> =
        crate::summary::warnings(facts).iter().map(|text| warning(sentence(text))).collect();
    if context.report.study.is_some() && facts.run.cache.is_none() {
        blocks.push(warning("Valgrind cannot run this build, so it was sampled natively, which gives no miss counts. `-march=x86-64-v3` avoids that."));
    }
    if !(advice.findings.is_empty() && advice.notes.is_empty() && advice.limits.is_empty()) {
        blocks.push(Block::Code(findings(facts, advice, InFull::Findings)));
    }
    let threads = crate::threads::blocks(facts, &memory.threads, 2 * MAX_ROWS);
    blocks.extend((!threads.is_empty()).then(|| Block::Heading("Threads".into())).into_iter().chain(threads));
    blocks.extend([Block::Heading("Worst lines".into()), worst_lines(facts, memory)]);
    if let Some((rates, cache)) = miss_rates(context, memory).zip(facts.run.cache.as_ref()) {
        let at = context.at(|plan| plan.traced());
        blocks.push(aside(format!("Missed{at}: {rates}. The simulated caches are `{cache}`.")));
    }
    blocks.extend(curve_chart(facts, advice).into_iter().chain(clusters(facts, memory)));
    (conclusion.into(), tone, blocks)
}

/// The keys of `analyze --json`, with the clusters and the overlaps.
pub(super) fn json(context: Context, memory: &Memory) -> Value {
    let mut all = crate::json::analysis(context.file, &memory.profile, &memory.advice);
    let mut found = crate::clusters::json(context.file.facts(), &memory.clustering);
    for key in ["method", "clusters", "overlaps"] {
        all[key] = found[key].take();
    }
    all["threads"] = crate::threads::json(context.file.facts(), &memory.threads);
    all
}
