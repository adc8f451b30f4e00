//! The compiler's verdict on each loop.

use stridescope_lab::sections::vectorization::{Loop, Vectorization};

use super::{Context, Words};
use crate::document::{Block, Cell, Columns, Tone};
use crate::units::shortened;
use crate::wording::{aside, cell, counted, place, rough_share, share, source, warning};

const OPEN_ROWS: usize = 12;
const MAX_ROWS: usize = 500;
/// A scalar loop with less of the run is nothing to worry about.
const HOT_SHARE: f64 = 0.1;

/// A part of a compiler's reason, and what it means for the source.
const GLOSSARY: [(&str, &str); 14] = [
    ("strided", "it does not walk memory in order"),
    ("access pattern", "it does not walk memory in order, or holds another loop"),
    ("control flow", "it has a branch or an early exit"),
    ("number of iterations", "its trip count is unknown when it starts"),
    ("loop iterations", "its trip count is unknown when it starts"),
    ("nested loops", "only inner loops are vectorized"),
    ("clobbers memory", "it calls a function"),
    ("call instruction", "it calls a function"),
    ("alias", "two pointers may overlap; `restrict` says that they do not"),
    ("depend", "an iteration may need an earlier one's result"),
    ("reorder floating", "a sum may not be reordered without -ffast-math"),
    ("unsupported use", "a value is carried from one iteration to the next"),
    ("not profitable", "the compiler expects no gain"),
    ("not beneficial", "the compiler expects no gain"),
];

fn is_worrying(each: &Loop) -> bool {
    !each.vectorized && each.share.is_some_and(|share| share >= HOT_SHARE)
}

fn meaning(each: &Loop) -> Option<&'static str> {
    GLOSSARY
        .iter()
        .find(|(part, _)| !each.vectorized && each.reason.contains(part))
        .map(|(_, meaning)| *meaning)
}

fn rows(loops: &[Loop]) -> Block {
    let reason = |each: &Loop| {
        shortened(each.reason.trim_end_matches(['.', ';']), 220)
            + &meaning(each).map_or(String::new(), |meaning| format!(" ({meaning})"))
    };
    Columns::of(loops)
        .left("Loop", |each| format!("{}:{}", place(&each.file, each.line), each.column))
        .right("Share", |each| cell(each.share, share))
        .left("Vectorized", |each| match each.vectorized {
            true => Cell::from("yes").toned(Tone::Good),
            false => Cell::from("no").toned(if is_worrying(each) { Tone::Warning } else { Tone::Muted }),
        })
        .left("Source", |each| source(each.text.as_deref(), 24))
        .left("The compiler says", reason)
        .block()
}

pub(super) fn words(_: Context, Vectorization { loops, ranked_by, is_cut, .. }: &Vectorization) -> Words {
    let tally = format!(
        "The compiler vectorized {} of {}",
        loops.iter().filter(|each| each.vectorized).count(),
        counted(loops.len(), "loop")
    );
    let hottest = loops.first().and_then(|top| Some((top, top.share.filter(|share| *share > 0.0)?)));
    let ending = hottest.map_or(String::new(), |(top, share)| {
        let verdict = if top.vectorized { "including" } else { "but not" };
        format!(
            ", {verdict} the hottest, at {} with {} of the {}",
            place(&top.file, top.line),
            rough_share(share),
            ranked_by.unwrap_or_default()
        )
    });
    let (open, rest) = loops.split_at(loops.len().min(OPEN_ROWS));
    let mut blocks = vec![rows(open)];
    if !rest.is_empty() {
        blocks.push(Block::Details(
            counted(rest.len(), "more loop"),
            vec![rows(&rest[..rest.len().min(MAX_ROWS)])],
        ));
    }
    blocks.push(aside(match ranked_by {
        Some(measure) => format!("A share is of the {measure}, on the lines indented under the loop and outside its inner loops. A compiler gives its last reason, which need not be the only one, and gcc may place an outer loop on the line of its inner one."),
        None => "Without perf or a trace, the loops are in the order of the source.".into(),
    }));
    blocks.extend(
        is_cut.then(|| warning("The compiler's report was too long to keep, so some loops are missing.")),
    );
    (
        format!("{tally}{ending}."),
        if loops.iter().any(is_worrying) { Tone::Warning } else { Tone::Plain },
        blocks,
    )
}
