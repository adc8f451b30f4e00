//! The processor's own counts, beside the simulated ones.

use stridescope_lab::sections::counters::{Counter, Counters};

use super::{Context, Words};
use crate::document::{Block, Cell, Columns, Tone};
use crate::units::count;
use crate::wording::{aside, cell, code, count_cell, figure, listed, rough_share, share, time};

fn number(value: f64) -> String {
    count(value as u64)
}

pub(super) fn words(context: Context, counters: &Counters) -> Words {
    let (counted, missing): (Vec<&Counter>, Vec<_>) =
        counters.events.iter().partition(|counter| counter.count.is_some());
    let scaling = |counter: &Counter| {
        let part = counter.counted_share.filter(|share| *share < 0.99);
        part.map(|share| format!("scaled up from {} of the run", rough_share(share))).unwrap_or_default()
    };
    let events = Columns::of(counted)
        .left("Event", |counter| code(&counter.event, 40))
        .right("Count", |counter| match counter.event.as_str() {
            "task-clock" => cell(counter.count, |milliseconds| time(milliseconds / 1e3)),
            _ => cell(counter.count, number),
        })
        .left("", |counter| Cell::from(scaling(counter)).toned(Tone::Muted));
    let missing = if missing.is_empty() {
        String::new()
    } else {
        format!(" This machine does not count {}.", listed(missing.iter().map(|counter| &counter.event)))
    };
    let mut blocks = vec![
        events.block(),
        aside(format!("One run under `perf stat`{}.{missing}", context.at(|plan| plan.traced()))),
    ];
    if !counters.comparison.is_empty() {
        let mut pairs = Columns::of(&counters.comparison)
            .left("", |pair| &pair.name)
            .right("Simulated", |pair| count_cell(pair.simulated));
        if counters.has_hardware {
            pairs = pairs
                .right("Measured", |pair| cell(pair.measured, number))
                .right("Ratio", |pair| cell(pair.ratio, figure))
                .left("Event", |pair| code(pair.event.unwrap_or_default(), 40));
        }
        let title = if counters.has_hardware { "Simulated and measured" } else { "Simulated instead" };
        blocks.extend([Block::Heading(title.into()), pairs.block()]);
        blocks.extend(counters.has_hardware.then(|| aside("The simulation has no prefetcher and no kernel, and each processor defines its events in its own way, so expect rough agreement.")));
    }
    let branches = counters
        .branch_miss_ratio
        .map_or(String::new(), |ratio| format!(", and mispredicts {} of its branches", share(ratio)));
    let conclusion = match counters.instructions_per_cycle {
        Some(rate) => format!("The program runs {} instructions a cycle{branches}.", figure(rate)),
        None if counters.has_hardware => "The machine counts only some of the hardware's events.".into(),
        None => "This machine offers no hardware counters, so only the kernel's events were counted.".into(),
    };
    (conclusion, if counters.has_hardware { Tone::Plain } else { Tone::Muted }, blocks)
}
