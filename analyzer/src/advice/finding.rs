//! Advice as plain values, in the user's words.

use stridescope_program::rewrite::Declined;

use super::edit::{Edit, Kind};
use super::loop_verdict::Breakdown;
use super::plan::Rewrite;
use crate::place::Place;

/// From best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Legality {
    NoDependenceSeen,
    Unknown,
    Blocked,
}

impl Legality {
    pub fn name(self) -> &'static str {
        match self {
            Self::NoDependenceSeen => "no-dependence-seen",
            Self::Unknown => "unknown",
            Self::Blocked => "blocked",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    /// Lines are fetched for the first time.
    Cold,
    /// Lines are evicted before they are used again, for lack of room.
    Capacity,
    /// Lines evict each other from a few sets, though the cache has room.
    Conflict,
    /// Most of each fetched line goes unused.
    UnusedBytes,
    /// More pages are in use than the TLB holds.
    Tlb,
    /// Needless instructions, not misses.
    Overhead,
    /// Cores take a line from each other.
    Sharing,
    /// The kernel maps and clears pages.
    PageFaults,
}

impl Cause {
    pub fn name(self) -> &'static str {
        match self {
            Self::Cold => "cold",
            Self::Capacity => "capacity",
            Self::Conflict => "conflict",
            Self::UnusedBytes => "unused bytes",
            Self::Tlb => "TLB",
            Self::Overhead => "overhead",
            Self::Sharing => "sharing",
            Self::PageFaults => "page faults",
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Misses {
    /// Per cache level.
    pub levels: Vec<u64>,
    pub tlb: u64,
}

/// A change that was replayed and lost to the one advised.
#[derive(Debug, Clone)]
pub struct Alternative {
    pub kind: Kind,
    pub change: String,
    pub speedup: f64,
    /// `None` where it was not worth checking.
    pub legality: Option<Legality>,
    pub misses_after: Misses,
}

#[derive(Debug, Clone)]
pub struct Finding {
    pub kind: Kind,
    /// What to do, in a few words.
    pub change: String,
    /// The exact change, in order. The last step that is no contraction is of the finding's kind.
    pub steps: Vec<Edit>,
    pub rewrite: Result<Rewrite, Declined>,
    /// What else helps to make it.
    pub details: Vec<String>,
    /// The access that suffers.
    pub place: Place,
    /// The array's name as it is written there.
    pub variable: Option<String>,
    /// The outermost loop to edit.
    pub outermost_loop: Option<Place>,
    /// The calls that lead from that loop's function down to the access, outermost first.
    pub inlined_calls: Vec<Place>,
    /// What that access does wrong.
    pub symptom: String,
    /// Other lines of the same file to show: the loops, and the statements that take part.
    pub related_lines: Vec<u32>,
    /// The main cause first.
    pub causes: Vec<Cause>,
    /// Index into the trace's arrays.
    pub array: Option<usize>,
    pub legality: Legality,
    pub evidence: Vec<String>,
    /// Arrays that did not overlap in this run. In other runs, none that is written may overlap another.
    pub distinct_arrays: Vec<String>,
    /// Whether a sum of floating point is added up in another order.
    pub changes_rounding: bool,
    /// Of the loop nest, not of the program.
    pub speedup: f64,
    /// For unoptimised code, which hides much of the gain: the speed-up once it is optimised.
    pub optimised_speedup: Option<f64>,
    /// On a typical machine, where this one hides much of the gain.
    pub typical_speedup: Option<f64>,
    /// The nest's share of the run's estimated time.
    pub share_of_run: f64,
    /// False where the gain and the misses after the change are estimates.
    pub is_replayed: bool,
    /// For the accesses that the change affects. Counted, or in a timer's trace replayed.
    pub misses_before: Misses,
    pub misses_after: Misses,
    pub alternatives: Vec<Alternative>,
    /// Absent where the change keeps the order of accesses, or no order is known.
    pub sketch: Option<super::Sketch>,
    /// The accesses that the change affects.
    pub(super) sites: Vec<usize>,
}

impl Finding {
    /// The time saved is uncertain by this share, either way.
    const UNCERTAINTY: f64 = 0.5;

    /// The change in one sentence that is safe to follow: its title, or all its steps if it has several.
    pub fn instruction(&self) -> String {
        match &self.steps[..] {
            [] | [_] => self.change.clone(),
            steps => steps.iter().map(|step| &*step.change).collect::<Vec<_>>().join("; "),
        }
    }

    /// `speedup` is its middle.
    pub fn speedup_range(&self) -> (f64, f64) {
        let margin = Self::UNCERTAINTY * (self.speedup - 1.0);
        (self.speedup - margin, self.speedup + margin)
    }

    /// Whether two are changes to the same accesses, of which only one can be made.
    pub fn is_rival_of(&self, other: &Self) -> bool {
        self.sites.iter().any(|site| other.sites.contains(site))
    }

    /// Whether it makes one loop the innermost of all that it holds. Any other interchange names several.
    pub(super) fn turns_all(&self) -> bool {
        self.steps.last().is_some_and(|own| own.kind == Kind::Interchange && own.loops.len() == 1)
    }

    pub fn program_speedup(&self) -> f64 {
        1.0 / (1.0 - self.saving())
    }

    /// The share of the whole run's time that the change would save.
    pub fn saving(&self) -> f64 {
        self.share_of_run * (1.0 - 1.0 / self.speedup)
    }
}

/// The share of accesses that a cache of each size would miss, free of conflicts.
#[derive(Debug, Clone)]
pub struct Curve {
    /// The nest's worst access; `None` for the whole program.
    pub place: Option<Place>,
    /// Sizes in bytes with their miss ratios. The first is the measured first level.
    pub points: Vec<(u64, f64)>,
}

/// A loop, and the CPU time that a timer's samples give to it. Calls that it makes are not included.
#[derive(Debug, Clone)]
pub struct TimedLoop {
    /// The address is its header's.
    pub place: Place,
    pub variable: Option<String>,
    /// 0 for a function's outermost loops.
    pub depth: usize,
    /// With the loops inside it.
    pub nanoseconds: u64,
    /// Of one run, estimated. An unrolled or vectorized loop has fewer than its source.
    pub iterations: Option<u64>,
    /// The different steps of its own accesses, in bytes, longest first.
    pub strides_bytes: Vec<i64>,
}

/// How a finding of a merged trace differs between the ranks.
#[derive(Debug, Clone)]
pub struct RankSpread {
    /// Those that have it, in order.
    pub ranks: Vec<u32>,
    /// How many ranks were looked at.
    pub judged: usize,
    /// The lowest and the highest share of a rank's own time.
    pub share_of_rank: [f64; 2],
    /// The lowest and the highest.
    pub speedup: [f64; 2],
}

#[derive(Debug, Clone, Default)]
pub struct Advice {
    /// The most time saved first; blocked ones last.
    pub findings: Vec<Finding>,
    /// Too small to act on.
    pub notes: Vec<Finding>,
    /// Only from `candidates`: every change that is worth timing, the most promising first.
    pub candidates: Vec<Finding>,
    /// With several ranks: one for each finding, and then one for each note.
    pub spreads: Vec<RankSpread>,
    /// The program's, then each hot nest's.
    pub curves: Vec<Curve>,
    /// What could not be judged, and why.
    pub limits: Vec<String>,
    /// Where a timer ran: the hot functions' loops, slowest nest first, each followed by those inside it.
    pub loops: Vec<TimedLoop>,
    /// Where the time goes.
    pub breakdown: Breakdown,
}
