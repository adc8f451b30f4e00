//! Strong scaling: one problem on more and more threads.

use serde::Serialize;
use stridescope_tracer::study::Point;

use super::laws::{amdahl, amdahl_limit, fit_parallel_fraction, gustafson, karp_flatt};
use super::{Input, Section, Timing};

const LARGE_MACHINE: u32 = 1024;

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Threads {
    /// The processors that the study could use.
    pub cores: u32,
    /// Rising, from one thread.
    pub points: Vec<Count>,
    /// An index into `points`: the fewest threads that are as fast as any, within the noise.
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
#[non_exhaustive]
pub struct Count {
    pub p: u32,
    #[serde(flatten)]
    pub timing: Timing,
    pub speedup: f64,
    pub efficiency: f64,
    pub karp_flatt: Option<f64>,
    pub ideal_seconds: f64,
    pub fitted_speedup: Option<f64>,
    pub above_cores: bool,
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Limit {
    pub processors: u32,
    pub amdahl: f64,
    pub gustafson: f64,
}

/// Takes rising counts, of which the first must be 1.
pub(super) fn scaling(timed: &[(u32, Timing)], cores: u32) -> Option<Threads> {
    let alone = timed.first().filter(|(count, _)| *count == 1)?.1.seconds;
    let within: Vec<[f64; 2]> = timed
        .iter()
        .filter(|(count, _)| *count <= cores)
        .map(|(count, timing)| [f64::from(*count), timing.seconds])
        .collect();
    let parallel = fit_parallel_fraction(&within);
    let count = |(p, timing): &(u32, Timing)| {
        let (speedup, processors) = (alone / timing.seconds, f64::from(*p));
        Count {
            p: *p,
            timing: timing.clone(),
            speedup,
            efficiency: speedup / processors,
            karp_flatt: karp_flatt(speedup, processors),
            ideal_seconds: alone / processors,
            fitted_speedup: parallel.map(|parallel| amdahl(parallel, processors)),
            above_cores: *p > cores,
        }
    };
    let limit = |processors: u32| {
        Some(Limit {
            processors,
            amdahl: amdahl(parallel?, processors.into()),
            gustafson: gustafson(parallel?, processors.into()),
        })
    };
    let fastest = &timed.iter().min_by(|a, b| a.1.seconds.total_cmp(&b.1.seconds))?.1;
    // A few runs prove little, so a count that is much slower is never called as fast.
    let is_as_fast =
        |timing: &Timing| !timing.differs_from(fastest) && timing.seconds < 1.1 * fastest.seconds;
    Some(Threads {
        cores,
        points: timed.iter().map(count).collect(),
        best: timed.iter().position(|(_, timing)| is_as_fast(timing))?,
        parallel_fraction: parallel,
        fitted_counts: within.len(),
        amdahl_limit: parallel.map(amdahl_limit).filter(|limit| limit.is_finite()),
        limits: [cores, LARGE_MACHINE].into_iter().filter_map(limit).collect(),
    })
}

pub(super) fn section(input: &Input) -> Section<Threads> {
    input.section("threads", |study, points: Vec<Point>| {
        let timed = |point: &Point| Some((point.threads?, Timing::of(study.timings("threads", point))?));
        scaling(&points.iter().filter_map(timed).collect::<Vec<_>>(), study.processors)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_above_the_cores_are_marked_and_kept_out_of_the_fit() {
        let timed = [(1, 10.0), (2, 6.0), (4, 4.0), (8, 9.0)]
            .map(|(count, seconds)| (count, Timing::of(vec![seconds]).unwrap()));
        let threads = scaling(&timed, 4).unwrap();
        assert!((threads.parallel_fraction.unwrap() - 0.8).abs() < 1e-9);
        let four = &threads.points[threads.best];
        assert_eq!((four.p, four.speedup, four.efficiency, four.above_cores), (4, 2.5, 0.625, false));
        assert!((four.karp_flatt.unwrap() - 0.2).abs() < 1e-9 && threads.points[3].above_cores);
        assert!((threads.limits[1].gustafson - 819.4).abs() < 1e-6);
        assert!(scaling(&timed, 1).unwrap().parallel_fraction.is_none() && scaling(&timed[1..], 4).is_none());
    }
}
