//! Timed runs at several points.

use std::time::{Duration, Instant};

use stridescope_store::study::{Point, Purpose};

use super::stop::attempt;
use super::{Lab, Stop};
use crate::experiment::take_turns;

impl Lab<'_> {
    /// Times each point until it has `runs` runs. A point that fails drops out, and fails the section once the
    /// others are done.
    pub(crate) fn sweep(&mut self, points: &[Point], runs: u32) -> Result<(), Stop> {
        let done = self.study.runs(&[self.section()]);
        let mut missing: Vec<usize> =
            points.iter().map(|point| (runs as usize).saturating_sub(done.at(point).len())).collect();
        // Where builds replace each other, one is used up before the next is made.
        let key = |point| if self.builds.is_in_place() { self.builds.key(point) } else { String::new() };
        let keyed: Vec<(usize, String)> = points.iter().map(key).enumerate().collect();
        let mut failure = None;
        for group in keyed.chunk_by(|a, b| a.1 == b.1) {
            // The reference point is the last, and its time is the first that the forecast needs.
            let indexes: Vec<usize> = group.iter().rev().map(|(index, _)| *index).collect();
            let mut forecast_round = None;
            take_turns(indexes.iter().map(|index| missing[*index]).collect(), |turn, round| {
                if forecast_round.replace(round) != Some(round) {
                    let expected = |(point, runs): (&Point, &usize)| {
                        Some(*runs as f64 * self.durations.run_seconds(point)?)
                    };
                    let left = points.iter().zip(&missing).map(expected).sum::<Option<f64>>();
                    self.sweep_ends = left.map(|left| Instant::now() + Duration::from_secs_f64(left));
                }
                let index = indexes[turn];
                let reason = attempt(self.run(Purpose::Timed, &points[index]))?.err();
                missing[index] = if reason.is_some() { 0 } else { missing[index] - 1 };
                failure = failure.take().or(reason);
                Ok::<_, Stop>(missing[index] > 0)
            })?;
        }
        failure.map_or(Ok(()), |reason| Err(Stop::Failed(reason)))
    }
}
