//! The processor's own counts, beside the simulated ones.

use stridescope_lab::sections::counters::{Counter, Counters, EventComparison};

use super::{Context, Words};
use crate::document::{Block, Cell, Tone};
use crate::units::count;
use crate::wording::{aside, cell, code, figure, listed, rough_share, share, table, time};

fn number(value: f64) -> String {
    count(value as u64)
}

pub(super) fn words(context: Context, counters: &Counters) -> Words {
    let (counted, missing): (Vec<&Counter>, Vec<_>) =
        counters.events.iter().partition(|counter| counter.count.is_some());
    let row = |counter: &&Counter| {
        let count = if counter.event == "task-clock" {
            cell(counter.count, |milliseconds| time(milliseconds / 1e3))
        } else {
            cell(counter.count, number)
        };
        let part = counter
            .counted_share
            .filter(|share| *share < 0.99)
            .map(|share| format!("scaled up from {} of the run", rough_share(share)));
        [code(&counter.event, 40).into(), count, Cell::from(part.unwrap_or_default()).toned(Tone::Muted)]
    };
    let missing = if missing.is_empty() {
        String::new()
    } else {
        format!(" This machine does not count {}.", listed(missing.iter().map(|counter| &counter.event)))
    };
    let mut blocks = vec![
        table(&["Event", "Count>", ""], counted.iter().map(row)),
        aside(format!("One run under `perf stat`{}.{missing}", context.at(|plan| plan.traced()))),
    ];
    let pair = |pair: &EventComparison| {
        let measured = [
            cell(pair.measured, number),
            cell(pair.ratio, figure),
            code(pair.event.unwrap_or_default(), 40).into(),
        ];
        [Cell::from(&pair.name), cell(pair.simulated as f64, number)]
            .into_iter()
            .chain(measured.into_iter().filter(|_| counters.has_hardware))
    };
    if !counters.comparison.is_empty() {
        let headings = ["", "Simulated>", "Measured>", "Ratio>", "Event"];
        let (title, columns) =
            if counters.has_hardware { ("Simulated and measured", 5) } else { ("Simulated instead", 2) };
        blocks.extend([
            Block::Heading(title.into()),
            table(&headings[..columns], counters.comparison.iter().map(pair)),
        ]);
        blocks.extend(counters.has_hardware.then(|| aside("The simulation has no prefetcher and no kernel, and each processor defines its events in its own way, so expect rough agreement.")));
    }
    let branches = counters
        .branch_miss_ratio
        .map_or(String::new(), |ratio| format!(", and mispredicts {} of its branches", share(ratio)));
    match counters.instructions_per_cycle {
        Some(rate) => (
            format!("The program runs {} instructions a cycle{branches}.", figure(rate)),
            Tone::Plain,
            blocks,
        ),
        None if counters.has_hardware => {
            ("The machine counts only some of the hardware's events.".into(), Tone::Plain, blocks)
        }
        None => (
            "This machine offers no hardware counters, so only the kernel's events were counted.".into(),
            Tone::Muted,
            blocks,
        ),
    }
}
