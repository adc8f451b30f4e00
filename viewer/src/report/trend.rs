//! This study beside the earlier ones.

use stridescope_lab::sections::trend::{Entry, Trend};

use super::{Context, Words};
use crate::agreement;
use crate::document::{Columns, Marks, Tone};
use crate::wording::{aside, axis, cell, chart, code, date, rough_share, ticked, time};

const MAX_ROWS: usize = 12;

fn tone(entry: &Entry) -> Tone {
    match entry.change() {
        Some(ratio) if ratio > 1.0 => Tone::Warning,
        Some(_) => Tone::Good,
        None => Tone::Plain,
    }
}

pub(super) fn words(_: Context, Trend { points, difference, .. }: &Trend) -> Words {
    let [.., before, now] = &points[..] else { return Words::default() };
    let ratio = now.ratio.unwrap_or(1.0);
    let then = format!("the {} of {}", time(before.timing.seconds), date(&before.started));
    let change = match () {
        () if !now.is_changed => format!("which the noise does not tell from {then}"),
        () if ratio > 1.0 => format!("{} more than {then}", rough_share(ratio - 1.0)),
        () => format!("{} less than {then}", rough_share(1.0 - ratio)),
    };
    let cause =
        if now.is_changed && now.is_same_program { ", though the program's file is the same" } else { "" };
    let numbered = || points.iter().zip((1..).map(f64::from));
    let medians = numbered().map(|(entry, number)| [number, entry.timing.seconds]).collect();
    let runs = numbered()
        .flat_map(|(entry, number)| entry.timing.run_seconds.iter().map(move |seconds| [number, *seconds]));
    let days = numbered()
        .map(|(entry, number)| (number, entry.started.replace('T', " ").chars().take(16).skip(5).collect()));
    let program = |(index, entry): (usize, &Entry)| match index.checked_sub(1).map(|before| &points[before]) {
        None => "",
        Some(_) if entry.is_same_program => "the same",
        Some(before) if before.build != entry.build => "built another way",
        Some(_) => "changed",
    };
    let percent = |ratio| format!("{:+.0}%", 100.0 * (ratio - 1.0));
    let table = Columns::of(points.iter().enumerate().rev().take(MAX_ROWS))
        .left("Study", |(_, entry)| date(&entry.started))
        .left("Flags", |(_, entry)| code(entry.flags.as_deref().unwrap_or_default(), 50))
        .left("Program", program)
        .times(|(_, entry)| &entry.timing)
        .right("Change", |(_, entry)| cell(entry.ratio, percent).toned(tone(entry)));
    let series = [("each run", Marks::Points(runs.collect())), ("median", Marks::Measured(medians))];
    let mut blocks = vec![
        chart("Time, study by study", [ticked(axis("study (UTC)"), days), axis("seconds")], series),
        table.block(),
        aside(
            "These studies ran the same command at the same size and threads on this machine. Each is kept in the folder `.stridescope`.",
        ),
    ];
    blocks
        .extend(difference.iter().flat_map(|at| agreement::both_lines("The study before", "This study", at)));
    let (results, tone) =
        difference.as_ref().map_or(("", tone(now)), |_| (" Its results have changed since.", Tone::Warning));
    (format!("A run now takes {}, {change}{cause}.{results}", time(now.timing.seconds)), tone, blocks)
}
