//! The hot loops as blocks of a document: their table, and the roofline chart.

use stridescope_analyzer::advice::{Advice, Basis, Breakdown, LoopVerdict};
use stridescope_store::facts::Facts;

use super::words::{self, TITLE};
use crate::document::{Block, Cell, Chart, Columns, Marks, Series};
use crate::units::shortened;
use crate::wording::{aside, logarithmic, rough_share, sentence};

/// As many as there are colours to tell them by.
const MAX_LOOPS: usize = 8;
/// In operations for each byte. A loop that hardly misses is drawn at the upper end.
const INTENSITIES: [f64; 2] = [1.0 / 64.0, 64.0];

pub(crate) struct Roofline {
    /// The roofs come first, and then one series for each of `loops`.
    pub(crate) chart: Chart,
    /// Indexes into the hot loops.
    #[cfg_attr(not(feature = "gui"), expect(dead_code))]
    pub(crate) loops: Vec<usize>,
    /// How to read it.
    pub(crate) explanation: String,
}

/// Or why there is none.
pub(crate) fn roofline(facts: &Facts, breakdown: &Breakdown) -> Result<Roofline, &'static str> {
    let machine = facts
        .run
        .machine
        .as_ref()
        .ok_or(words::why_no_limits(facts).unwrap_or("an imported trace lacks the machine's limits"))?;
    let point = |(index, own): (usize, &LoopVerdict)| {
        Some((index, [own.intensity()?.clamp(INTENSITIES[0], INTENSITIES[1]), own.peak?.per_second / 1e9]))
    };
    let points = Vec::from_iter(breakdown.loops.iter().enumerate().filter_map(point).take(MAX_LOOPS));
    (!points.is_empty()).then_some(()).ok_or("no hot loop has floating-point arithmetic at a known rate")?;
    let caches = breakdown
        .sources
        .iter()
        .zip(&machine.cache_bandwidths)
        .take(breakdown.sources.len().saturating_sub(1));
    let roofs = caches.map(|(name, rate)| (&**name, *rate)).chain([("memory", machine.memory_bandwidth)]);
    let roof = |(name, rate): (&str, f64)| {
        let ridge = (machine.flops / rate).clamp(INTENSITIES[0], INTENSITIES[1]);
        let corners =
            [INTENSITIES[0], ridge, INTENSITIES[1]].map(|x| [x, (x * rate).min(machine.flops) / 1e9]);
        Series { name: format!("{name}, {:.0} GB/s", rate / 1e9), marks: Marks::Guide(corners.into()) }
    };
    let plotted = |(index, point): &(usize, [f64; 2])| {
        let own = &breakdown.loops[*index];
        let name = format!("{} ({})", shortened(&words::name(own), 32), rough_share(own.share_of_run));
        Series { name, marks: Marks::Points(vec![*point]) }
    };
    let rates = if breakdown.basis == Basis::Measured { "measured" } else { "estimated" };
    Ok(Roofline {
        chart: Chart {
            title: "Roofline".into(),
            x: logarithmic("operations for each byte that misses the first level"),
            y: logarithmic("GFLOP/s of one thread"),
            series: roofs.map(roof).chain(points.iter().map(plotted)).collect(),
        },
        loops: points.into_iter().map(|(index, _)| index).collect(),
        explanation: format!(
            "A loop near a slope is bound by that level's bandwidth, and one far below them all by latency or by its \
             instructions. The flat roof is {:.0} GFLOP/s in double precision. The rates are {rates}, and loops without \
             floating-point arithmetic are left out.",
            machine.flops / 1e9
        ),
    })
}

/// Empty where the trace has nothing to share out.
pub(crate) fn blocks(facts: &Facts, advice: &Advice) -> Vec<Block> {
    let breakdown = &advice.breakdown;
    if breakdown.loops.is_empty() {
        return Vec::new();
    }
    let name = |own: &LoopVerdict| {
        Vec::from_iter(
            [words::name(own)].into_iter().chain(words::whereabouts(own)).map(|part| shortened(&part, 44)),
        )
        .join(" ")
    };
    let table = Columns::of(&breakdown.loops)
        .left("Loop", name)
        .right("Time", |own| Cell::number(own.share_of_run, rough_share(own.share_of_run)))
        .left("Bound by", |own| words::bound(breakdown, own))
        .left("Figures", |own| words::figures(breakdown, own).join("; "))
        .left("What to do", |own| words::what_to_do(advice, own));
    let rest =
        words::rest(breakdown, usize::MAX).map_or(String::new(), |rest| format!(" The rest is {rest}."));
    let mut blocks = vec![
        Block::Heading(TITLE.into()),
        table.block(),
        aside(format!("Shares: {}.{rest}", words::basis(facts, breakdown))),
    ];
    match roofline(facts, breakdown) {
        Ok(Roofline { chart, explanation, .. }) => blocks.extend([Block::Chart(chart), aside(explanation)]),
        Err(reason) => blocks.push(aside(sentence(&format!("no roofline: {reason}")))),
    }
    blocks
}
