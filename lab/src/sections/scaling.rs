//! Strong scaling: one problem on more and more threads or ranks.

use std::collections::BTreeSet;

use serde::Serialize;
use stridescope_analyzer::outputs::Agreement;
use stridescope_store::study::{Point, Study};

use super::Timing;
use super::agreement::agreements;
use super::laws::{amdahl, amdahl_limit, fit_parallel_fraction, gustafson, karp_flatt};

const LARGE_MACHINE: u32 = 1024;

#[derive(Debug, Clone, Serialize)]
pub struct Scaling {
    /// The processors that the study could use.
    pub cores: u32,
    /// Rising, from one thread.
    pub points: Vec<Count>,
    /// An index into `points`: the fewest threads that are as fast as any, within the noise. A count whose
    /// output differs is neither that nor fitted.
    pub best: usize,
    /// Fitted to the counts that the machine has cores for; absent unless there are two.
    pub parallel_fraction: Option<f64>,
    pub fitted_counts: usize,
    /// On unlimited processors; absent also where nothing is serial.
    pub amdahl_limit: Option<f64>,
    /// On this machine, and on 1024 processors.
    pub limits: Vec<Limit>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Count {
    pub p: u32,
    #[serde(flatten)]
    pub timing: Timing,
    /// With the output on one thread.
    #[serde(flatten)]
    pub agreement: Agreement,
    /// These three are absent where the output differs.
    pub speedup: Option<f64>,
    pub efficiency: Option<f64>,
    pub karp_flatt: Option<f64>,
    pub ideal_seconds: f64,
    pub fitted_speedup: Option<f64>,
    pub above_cores: bool,
}

#[derive(Debug, Clone, Serialize)]
pub struct Limit {
    pub processors: u32,
    pub amdahl: f64,
    pub gustafson: f64,
}

impl Scaling {
    /// The counts whose output differs from that of one.
    pub fn wrong_counts(&self) -> impl Iterator<Item = &Count> {
        self.points.iter().filter(|count| count.agreement.difference().is_some())
    }

    /// The largest count above one that has cores and the right output, with its speedup.
    pub fn widest(&self) -> Option<(u32, f64)> {
        let mut within = self.points.iter().rev().filter(|count| !count.above_cores && count.p > 1);
        within.find_map(|count| Some((count.p, count.speedup?)))
    }
}

/// The counts in rising order, with the 1 that a speedup is over.
pub(super) fn from_one(counts: &[u32]) -> Vec<u32> {
    counts.iter().copied().chain([1]).collect::<BTreeSet<_>>().into_iter().collect()
}

/// Takes rising counts, of which the first must be 1.
fn scaling(timed: &[(u32, Timing, Agreement)], cores: u32) -> Option<Scaling> {
    let alone = timed.first().filter(|(count, ..)| *count == 1)?.1.seconds;
    let right = || timed.iter().enumerate().filter(|(_, (.., agreement))| agreement.difference().is_none());
    let within: Vec<[f64; 2]> = right()
        .filter(|(_, (count, ..))| *count <= cores)
        .map(|(_, (count, timing, _))| [f64::from(*count), timing.seconds])
        .collect();
    let parallel = fit_parallel_fraction(&within);
    let count = |(p, timing, agreement): &(u32, Timing, Agreement)| {
        let (speedup, processors) =
            (agreement.difference().is_none().then(|| alone / timing.seconds), f64::from(*p));
        Count {
            p: *p,
            timing: timing.clone(),
            speedup,
            agreement: agreement.clone(),
            efficiency: speedup.map(|speedup| speedup / processors),
            karp_flatt: speedup.and_then(|speedup| karp_flatt(speedup, processors)),
            ideal_seconds: alone / processors,
            fitted_speedup: parallel.map(|parallel| amdahl(parallel, processors)),
            above_cores: *p > cores,
        }
    };
    let limit = |processors: u32| {
        let [amdahl, gustafson] =
            [amdahl(parallel?, processors.into()), gustafson(parallel?, processors.into())];
        Some(Limit { processors, amdahl, gustafson })
    };
    let fastest = right().map(|(_, (_, timing, _))| timing).min_by(|a, b| a.seconds.total_cmp(&b.seconds))?;
    // A few runs prove little, so a count that is much slower is never called as fast.
    let is_as_fast =
        |timing: &Timing| !timing.differs_from(fastest) && timing.seconds < 1.1 * fastest.seconds;
    Some(Scaling {
        cores,
        points: timed.iter().map(count).collect(),
        best: right().find(|(_, (_, timing, _))| is_as_fast(timing))?.0,
        parallel_fraction: parallel,
        fitted_counts: within.len(),
        amdahl_limit: parallel.map(amdahl_limit).filter(|limit| limit.is_finite()),
        limits: [cores, LARGE_MACHINE].into_iter().filter_map(limit).collect(),
    })
}

/// The figures of a section whose points differ in `count`, which rises from 1.
pub(super) fn of_sweep(
    study: &Study,
    section: &str,
    points: &[Point],
    count: fn(&Point) -> Option<u32>,
    cores: u32,
) -> Option<Scaling> {
    let runs = study.runs(&[section]);
    let agreements = agreements(&study.plan, &runs, points.first()?, &Vec::from_iter(points));
    let timed = |(point, agreement)| Some((count(point)?, Timing::of(runs.seconds(point))?, agreement));
    scaling(&points.iter().zip(agreements).filter_map(timed).collect::<Vec<_>>(), cores)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_above_the_cores_are_marked_and_kept_out_of_the_fit() {
        let timed = [(1, 10.0), (2, 6.0), (4, 4.0), (8, 9.0)]
            .map(|(count, seconds)| (count, Timing::of(vec![seconds]).unwrap(), Agreement::Agrees));
        let threads = scaling(&timed, 4).unwrap();
        assert!((threads.parallel_fraction.unwrap() - 0.8).abs() < 1e-9);
        let four = &threads.points[threads.best];
        assert_eq!(
            (four.p, four.speedup, four.efficiency, four.above_cores),
            (4, Some(2.5), Some(0.625), false)
        );
        assert!((four.karp_flatt.unwrap() - 0.2).abs() < 1e-9 && threads.points[3].above_cores);
        assert!((threads.limits[1].gustafson - 819.4).abs() < 1e-6);
        assert!(scaling(&timed, 1).unwrap().parallel_fraction.is_none() && scaling(&timed[1..], 4).is_none());
    }
}
