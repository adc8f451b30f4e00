//! Splits the time of N workers into what was productive and the ways in which the rest was lost.

use serde::Serialize;

/// What one rank or thread did, in seconds.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Worker {
    pub number: u32,
    pub computing: f64,
    pub communicating: f64,
    pub waiting: f64,
    pub overlap: Option<f64>,
}

/// `productive + lost` is the whole, and `lost` is `insufficient_parallelism + communication + idle`.
#[derive(Debug, Clone, Copy, Default, Serialize)]
pub struct Parts {
    pub productive_seconds: f64,
    pub lost_seconds: f64,
    /// Computing that a single worker does not need. Absent without such a run; it then counts as productive.
    pub insufficient_parallelism_seconds: Option<f64>,
    pub communication_seconds: f64,
    /// The part of the communication before a partner had arrived.
    pub waiting_seconds: f64,
    pub idle_seconds: f64,
    /// How much less it computed than the busiest worker. It turns up as waiting or as idle time.
    pub imbalance_seconds: f64,
    /// Computing while a request was under way.
    pub overlap_seconds: Option<f64>,
}

#[derive(Debug, Clone, Serialize)]
pub struct WorkerParts {
    /// A rank, or a thread from 1 in order of starting.
    pub number: u32,
    #[serde(flatten)]
    pub parts: Parts,
}

#[derive(Debug, Clone, Serialize)]
pub struct Split {
    /// T: the longest of the workers' times.
    pub execution_seconds: f64,
    /// N x T.
    pub total_seconds: f64,
    pub efficiency: f64,
    /// The sums over the workers.
    #[serde(flatten)]
    pub parts: Parts,
    pub workers: Vec<WorkerParts>,
}

impl Split {
    /// `length` is T, unless a worker took longer. `alone` is the computing time of a single worker.
    pub(super) fn of(workers: &[Worker], length: f64, alone: Option<f64>) -> Option<Self> {
        let length = workers.iter().map(|each| each.computing + each.communicating).fold(length, f64::max);
        let computing: f64 = workers.iter().map(|each| each.computing).sum();
        let busiest = workers.iter().map(|each| each.computing).fold(0.0, f64::max);
        let needless_share = alone.map(|alone| if computing > alone { 1.0 - alone / computing } else { 0.0 });
        let parts = |each: &Worker| {
            let needless = needless_share.map(|share| share * each.computing);
            let productive = each.computing - needless.unwrap_or(0.0);
            let parts = Parts {
                productive_seconds: productive,
                lost_seconds: length - productive,
                insufficient_parallelism_seconds: needless,
                communication_seconds: each.communicating,
                waiting_seconds: each.waiting.min(each.communicating),
                idle_seconds: length - (each.computing + each.communicating),
                imbalance_seconds: busiest - each.computing,
                overlap_seconds: each.overlap.map(|overlap| overlap.min(each.computing)),
            };
            WorkerParts { number: each.number, parts }
        };
        let workers: Vec<WorkerParts> = workers.iter().map(parts).collect();
        let sum = |part: fn(&Parts) -> f64| workers.iter().map(|each| part(&each.parts)).sum();
        let known_sum = |part: fn(&Parts) -> Option<f64>| workers.iter().map(|each| part(&each.parts)).sum();
        let parts = Parts {
            productive_seconds: sum(|parts| parts.productive_seconds),
            lost_seconds: sum(|parts| parts.lost_seconds),
            insufficient_parallelism_seconds: known_sum(|parts| parts.insufficient_parallelism_seconds),
            communication_seconds: sum(|parts| parts.communication_seconds),
            waiting_seconds: sum(|parts| parts.waiting_seconds),
            idle_seconds: sum(|parts| parts.idle_seconds),
            imbalance_seconds: sum(|parts| parts.imbalance_seconds),
            overlap_seconds: known_sum(|parts| parts.overlap_seconds),
        };
        let total_seconds = workers.len() as f64 * length;
        let efficiency = parts.productive_seconds / total_seconds;
        (total_seconds > 0.0).then_some(Self {
            execution_seconds: length,
            total_seconds,
            efficiency,
            parts,
            workers,
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(200))]

        #[test]
        fn the_parts_add_up_to_the_whole(
            times in prop::collection::vec([0.001..9.0, 0.0..9.0, 0.0..9.0], 1..9),
            length in 0.0..20.0,
            alone in prop::option::of(0.0..40.0),
        ) {
            let worker = |&[computing, communicating, waiting]: &[f64; 3]| {
                Worker { computing, communicating, waiting, ..Worker::default() }
            };
            let split = Split::of(&times.iter().map(worker).collect::<Vec<_>>(), length, alone).unwrap();
            let each = split.workers.iter().map(|each| (each.parts, split.execution_seconds));
            for (parts, whole) in each.chain([(split.parts, split.total_seconds)]) {
                let needless = parts.insufficient_parallelism_seconds.unwrap_or(0.0);
                let lost = [needless, parts.communication_seconds, parts.idle_seconds];
                prop_assert!(lost.iter().all(|part| *part >= 0.0) && parts.waiting_seconds <= lost[1]);
                prop_assert!((lost.iter().sum::<f64>() - parts.lost_seconds).abs() < 1e-9);
                prop_assert!((parts.productive_seconds + parts.lost_seconds - whole).abs() < 1e-9);
            }
        }
    }
}
