//! Strong scaling: one problem on more and more ranks.

use stridescope_tracer::study::Point;
use stridescope_tracer::study::sections::ranks::Sweep;

use super::threads::{Threads, scaling};
use super::{Input, Section, Timing};

/// The same figures as for threads.
pub type Ranks = Threads;

pub(super) fn section(input: &Input) -> Section<Ranks> {
    input.section("ranks", |study, sweep: Sweep| {
        let timed = |point: &Point| Some((point.ranks?, Timing::of(study.timings("ranks", point))?));
        scaling(&sweep.points.iter().filter_map(timed).collect::<Vec<_>>(), sweep.cores)
    })
}
