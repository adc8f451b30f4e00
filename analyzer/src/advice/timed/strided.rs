//! Advice for a loop that fetches a line for each element, and has lost the line by the time an outer loop
//! comes back for its neighbour.
//!
//! No miss was counted, so three things must agree: the steps, the loop's length against the cache, and the
//! samples, which must gather at the strided accesses.

use stridescope_cache::LevelSpec;
use stridescope_store::facts::{Step, Timing};

use super::{Steps, Timed};
use crate::advice::finding::{Cause, Finding, Kind};
use crate::advice::legality::Sampled;
use crate::advice::loop_names::LoopName;
use crate::advice::plan::Remedy;
use crate::advice::proposal::unreplayed;

const MIN_SAMPLES: u64 = 20;
/// Of the loop's time, what must fall on the strided accesses.
const MIN_STALLED_SHARE: f64 = 0.25;
/// A slow load's time lands on it or, as several instructions finish at once, just after it.
const SKID_INSTRUCTIONS: usize = 2;
/// A loop whose lines would fit the cache must fill the sets that they fall in this many times over.
const MIN_SET_OVERFLOW: u64 = 2;

/// An access of the loop.
#[derive(Clone, Copy)]
struct Stream<'t> {
    at: usize,
    steps: &'t Steps,
    /// The copies of it in an unrolled loop, as far as the source's positions tell.
    copies: u64,
    /// The same with every access that moves alike, which is too many for a stencil but never too few.
    most_copies: u64,
}

impl Stream<'_> {
    fn bytes(&self, level: usize) -> Option<u64> {
        match self.steps[level]? {
            Step::Bytes(bytes) => Some(bytes.unsigned_abs()),
            Step::NextPointer => Some(u64::MAX),
        }
    }

    fn is_strided(&self, line_bytes: u64) -> bool {
        self.bytes(0).is_some_and(|bytes| bytes / self.most_copies >= line_bytes)
    }

    /// Whether the level's loop takes it to a neighbouring element.
    fn creeps(&self, level: usize, line_bytes: u64) -> bool {
        self.bytes(level).is_some_and(|bytes| (1..=line_bytes / 2).contains(&bytes))
    }

    fn stride_bytes(&self) -> Option<i64> {
        let Some(Step::Bytes(bytes)) = self.steps[0] else { return None };
        Some(if bytes % self.copies as i64 == 0 { bytes / self.copies as i64 } else { bytes })
    }

    /// The lines of the cache that it can use: a stride with a large power of two in it meets few sets.
    fn room(&self, cache: &LevelSpec) -> u64 {
        let power = self.stride_bytes().map_or(1, |bytes| 1 << bytes.trailing_zeros().min(32));
        cache.lines() / (power / u64::from(cache.line_bytes)).clamp(1, cache.sets())
    }
}

fn streams<'t>(timed: &'t Timed, index: usize) -> Vec<Stream<'t>> {
    let moving: Vec<(usize, &Steps)> =
        timed.own(index).filter_map(|at| Some((at, timed.steps(at)?))).collect();
    let stream = |&(at, steps): &(usize, &'t Steps)| {
        let alike = || moving.iter().filter(move |(_, other)| *other == steps).map(|(other, _)| *other);
        let origin =
            |at: usize| (timed.code.function.instructions[at].location, timed.code.operation(at).stores());
        let namesakes = |at: usize| alike().filter(|other| origin(*other) == origin(at)).count();
        // Two accesses of a stencil can share a position too, but unrolling copies every one.
        let copies = alike().map(namesakes).min().filter(|_| timed.place(at).column.is_some()).unwrap_or(1);
        Stream { at, steps, copies: copies as u64, most_copies: alike().count() as u64 }
    };
    moving.iter().map(stream).collect()
}

/// A loop, and the loop around it that would serve its strided accesses better.
struct Candidate<'t> {
    timed: &'t Timed<'t>,
    /// The loop, and then those around it.
    path: Vec<usize>,
    streams: Vec<Stream<'t>>,
    cache: &'t LevelSpec,
    /// The better loop's position in `path`.
    level: usize,
}

impl Candidate<'_> {
    fn line_bytes(&self) -> u64 {
        self.cache.line_bytes.into()
    }

    /// The lines that a stream fetches before it comes back to the first.
    fn lines_until_reuse(&self, stream: &Stream) -> f64 {
        let sweeps = (0..self.level).filter(|level| stream.bytes(*level) >= Some(self.line_bytes()));
        let iterations = sweeps.map(|level| self.timed.iterations(self.path[level]).unwrap_or(1) as f64);
        stream.copies as f64 * iterations.product::<f64>()
    }

    /// The streams that lose lines which the better loop would use.
    fn sufferers(&self) -> impl Iterator<Item = &Stream<'_>> {
        self.streams.iter().filter(|stream| {
            let room = self.cache.lines().min(MIN_SET_OVERFLOW * stream.room(self.cache));
            stream.is_strided(self.line_bytes())
                && stream.creeps(self.level, self.line_bytes())
                && self.lines_until_reuse(stream) >= room as f64
        })
    }

    fn stalled_nanoseconds(&self) -> u64 {
        let follows = |at: &usize| {
            self.sufferers().any(|stream| (stream.at..=stream.at + SKID_INSTRUCTIONS).contains(at))
        };
        self.timed.own(self.path[0]).filter(follows).map(|at| self.timed.times[at].1).sum()
    }

    /// Whether a stream that is well served now would take long steps, or unknown ones, in the better loop.
    fn spoils_another(&self) -> bool {
        let is_served =
            |stream: &&Stream| stream.bytes(0) != Some(0) && !stream.is_strided(self.line_bytes());
        let would_stride =
            |stream: &Stream| stream.bytes(self.level).is_none_or(|bytes| bytes >= self.line_bytes());
        self.streams.iter().filter(is_served).any(would_stride)
    }

    /// Whether each iteration of the better loop fills the same buffer again, which no reordering survives.
    fn refills_a_buffer(&self) -> bool {
        let Timed { code, .. } = self.timed;
        let refills = |inner: usize| {
            let level =
                self.timed.path_to(inner).iter().rev().position(|index| *index == self.path[self.level])?;
            let own = streams(self.timed, inner);
            let is_updated = |stream: &Stream| {
                own.iter().any(|other| other.steps == stream.steps && code.operation(other.at).loads())
            };
            let starts_again = |stream: &&Stream| {
                (1..Timing::LEVELS).contains(&level)
                    && stream.bytes(0) != Some(0)
                    && stream.bytes(level) == Some(0)
            };
            own.iter().filter(starts_again).find(|stream| !is_updated(stream)).map(drop)
        };
        (0..code.function.loops.len()).any(|inner| refills(inner).is_some())
    }

    fn finding(&self, stalled_share: f64, share_of_run: f64) -> Option<Finding> {
        let (timed, line_bytes) = (self.timed, self.line_bytes());
        let worst = self.sufferers().max_by_key(|stream| timed.times[stream.at].1)?;
        let is_conflict = self.lines_until_reuse(worst) < self.cache.lines() as f64;
        let names: Vec<LoopName> = timed.names(self.path[0]).into_iter().rev().collect();
        let refills = self.refills_a_buffer();
        let (inner, outer) = (&names[0], &names[self.level]);
        let (remedy, catch) = match (self.spoils_another() || refills, is_conflict) {
            (_, false) if refills => return None,
            (false, _) => (Remedy::MakeInnermost { outer: outer.clone() }, ""),
            (true, false) => (
                Remedy::Tile { outer: outer.clone(), inner: inner.clone() },
                ", but as the innermost loop it would give another access the long steps",
            ),
            (true, true) => (
                Remedy::PadRows { bytes: line_bytes },
                ", but the rows share so few sets that each line is gone by then",
            ),
        };
        let (place, process) = (timed.place(worst.at), timed.code.function.process);
        let site =
            timed.facts.sites.iter().find(|site| {
                site.process == process && site.instruction_address == place.instruction_address
            });
        let step =
            worst.stride_bytes().map_or("goes to another row".into(), |bytes| format!("steps {bytes} bytes"));
        let used = site
            .and_then(|site| site.size_bytes)
            .map(|size| format!(", uses {size} of each {line_bytes} fetched"));
        let loops = Sampled { code: timed.code, loops: &self.path[..=self.level], names: &names };
        Some(Finding {
            sketch: (remedy.kind() == Kind::Interchange).then(crate::advice::Sketch::of_column_walk),
            details: vec![
                format!("{outer} steps it by only {} bytes{catch}", worst.bytes(self.level)?),
                format!(
                    "{inner} takes about {} steps at a time, and {:.0}% of its time falls at such accesses",
                    timed.iterations(self.path[0])?.saturating_mul(worst.copies),
                    100.0 * stalled_share
                ),
            ],
            related_lines: names[..=self.level]
                .iter()
                .filter(|name| name.file == place.file)
                .filter_map(|name| name.line)
                .collect(),
            symptom: step + &used.unwrap_or_default(),
            causes: vec![Cause::UnusedBytes, if is_conflict { Cause::Conflict } else { Cause::Capacity }],
            array: site.and_then(|site| site.arrays.first()).map(|(array, _)| *array),
            share_of_run,
            outermost_loop: Some(outer.place()),
            ..unreplayed(timed.facts, remedy, Some(loops), place)
        })
    }
}

pub(super) fn find(timed: &Timed, index: usize, cache: &LevelSpec, run_nanoseconds: u64) -> Option<Finding> {
    let (samples, nanoseconds) =
        timed.own(index).fold((0, 0), |sums, at| (sums.0 + timed.times[at].0, sums.1 + timed.times[at].1));
    if samples < MIN_SAMPLES || nanoseconds == 0 {
        return None;
    }
    let (path, streams): (Vec<usize>, _) =
        (timed.path_to(index).into_iter().rev().collect(), streams(timed, index));
    let candidate = |level| Candidate { timed, path: path.clone(), streams: streams.clone(), cache, level };
    // Of equals the last is taken, which is the nearest loop.
    let best = (1..path.len().min(Timing::LEVELS))
        .rev()
        .map(candidate)
        .max_by_key(|each| (each.stalled_nanoseconds(), !each.spoils_another()))?;
    let stalled_share = best.stalled_nanoseconds() as f64 / nanoseconds as f64;
    (stalled_share >= MIN_STALLED_SHARE)
        .then(|| best.finding(stalled_share, nanoseconds as f64 / run_nanoseconds as f64))?
}
