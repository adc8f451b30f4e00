//! How much of the ranks' or threads' time was productive, and where the rest went: one sampled run, and another
//! with a single rank or thread.

mod split;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use split::Worker;
pub use split::{Parts, Split, WorkerParts};
use stridescope_analyzer::ranks::{MpiProfile, seconds, waiting};
use stridescope_store::TraceFile;
use stridescope_store::facts::{Facts, MpiRank, Team, absent_ranks};
use stridescope_store::study::{Plan, Point, Study};

use super::scaling::from_one;
use super::{Input, Reported, Section};
use crate::runner::{Cost, Lab, Stop, attempt, mpi_compiler, needs};

/// What a trace says about the time of its ranks or threads.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Recorded {
    mpi: Vec<MpiRank>,
    team: Option<Team>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Recordings {
    parallel: Recorded,
    alone: Option<Recorded>,
}

impl Recordings {
    pub(super) fn mean_message_bytes(&self) -> Option<f64> {
        let sends =
            || self.parallel.mpi.iter().flat_map(|rank| &rank.sites).filter(|site| site.sent_bytes > 0);
        let calls: f64 = sends().map(|site| site.calls as f64).sum();
        (calls > 0.0).then(|| sends().map(|site| site.sent_bytes as f64).sum::<f64>() / calls)
    }
}

fn record(lab: &mut Lab, point: &Point) -> Result<Recorded, Stop> {
    let options: &[&str] =
        if point.ranks.is_some() { &["--backend=native", "--mpi"] } else { &["--backend=native"] };
    let path = lab.trace(point, options, std::convert::identity)?;
    let file = TraceFile::open(path.as_ref()).map_err(|error| Stop::Failed(error.to_string()))?;
    let facts: &Facts = file.facts();
    let mut team = facts.team().filter(|_| point.ranks.is_none());
    // A thread that never ran left no sample.
    if let (Some(team), Some(count)) = (&mut team, point.threads) {
        team.threads.resize(team.threads.len().max(count as usize), [0; 2]);
    }
    Ok(Recorded { mpi: facts.mpi.clone(), team })
}

#[derive(Debug, Clone, Serialize)]
pub struct Efficiency {
    /// From `MPI_Init` to `MPI_Finalize`; for threads, the whole program.
    #[serde(flatten)]
    pub whole: Split,
    pub intervals: Vec<Interval>,
    /// The ranks that are missing or did not finish. The figures leave them out.
    pub absent_ranks: Vec<u32>,
    /// Whether the waiting in the later calls is inferred from that in the first.
    pub waiting_is_extrapolated: bool,
    /// Absent where the workers are OpenMP's threads.
    pub mpi: Option<MpiProfile>,
}

/// A part of the run that the program marked with `MPI_Pcontrol`.
#[derive(Debug, Clone, Serialize)]
pub struct Interval {
    pub number: u32,
    /// Where it was first opened.
    pub file: Option<String>,
    pub line: Option<u32>,
    /// The most on any rank.
    pub entries: u64,
    #[serde(flatten)]
    pub split: Split,
}

fn is_measured(rank: &MpiRank) -> bool {
    rank.is_finalized && rank.nanoseconds.is_some()
}

/// A rank's part in an interval, or in the whole run. One that never enters an interval is idle there.
fn worker(rank: &MpiRank, waiting: &[f64], interval: Option<u32>) -> Worker {
    let (mask, nanoseconds) = match interval {
        None => (0, rank.nanoseconds.unwrap_or(0)),
        Some(number) => match rank.intervals.iter().zip(0..64).find(|(each, _)| each.number == number) {
            Some((own, bit)) => (1 << bit, own.nanoseconds),
            None => (u64::MAX, 0),
        },
    };
    let mut worker = Worker { number: rank.rank, ..Worker::default() };
    let mut overlap = 0.0;
    for (index, site) in rank.sites.iter().enumerate().filter(|(_, site)| site.intervals & mask == mask) {
        worker.communicating += seconds(site.nanoseconds);
        worker.waiting += waiting.get(index).unwrap_or(&0.0);
        overlap += seconds(site.overlap_nanoseconds);
    }
    // Several threads may be in MPI at once.
    let communicating = worker.communicating.min(seconds(nanoseconds));
    Worker {
        communicating,
        computing: seconds(nanoseconds) - communicating,
        overlap: Some(overlap),
        ..worker
    }
}

fn of_ranks(ranks: &[MpiRank], alone: Option<&MpiRank>) -> Option<Efficiency> {
    let waiting = waiting::by_site(ranks);
    let measured = || ranks.iter().zip(&waiting).filter(|(rank, _)| is_measured(rank));
    let split = |interval: Option<u32>| {
        let workers: Vec<Worker> =
            measured().map(|(rank, waiting)| worker(rank, waiting, interval)).collect();
        let alone = alone.filter(|rank| is_measured(rank)).map(|rank| worker(rank, &[], interval).computing);
        Split::of(&workers, 0.0, alone.filter(|computing| *computing > 0.0))
    };
    let mut marked = BTreeMap::new();
    for (rank, each) in measured().flat_map(|(rank, _)| rank.intervals.iter().map(move |each| (rank, each))) {
        let (_, entries) = marked.entry(each.number).or_insert((rank.sites.get(each.site)?, 0));
        *entries = each.entries.max(*entries);
    }
    let intervals = marked.into_iter().filter_map(|(number, (site, entries))| {
        Some(Interval {
            number,
            file: site.file.clone(),
            line: site.line,
            entries,
            split: split(Some(number))?,
        })
    });
    Some(Efficiency {
        whole: split(None)?,
        intervals: intervals.collect(),
        absent_ranks: absent_ranks(ranks.first()?.size, measured().map(|(rank, _)| rank.rank)),
        waiting_is_extrapolated: ranks
            .iter()
            .flat_map(|rank| &rank.sites)
            .any(|site| site.unlogged_nanoseconds > 0),
        mpi: Some(MpiProfile::with(ranks, &waiting)),
    })
}

fn of_threads(team: &Team, alone: Option<&Team>) -> Option<Efficiency> {
    // Samples do not say why a thread is in the runtime. What even the least affected spends there is taken to
    // be the runtime's own cost, and the rest to be waiting.
    let overhead = team.threads.iter().map(|[_, in_runtime]| *in_runtime).min()?;
    let worker = |(number, &[own, in_runtime]): (u32, &[u64; 2])| Worker {
        number,
        computing: seconds(own),
        communicating: seconds(in_runtime),
        waiting: seconds(in_runtime - overhead),
        overlap: None,
    };
    let workers: Vec<Worker> = (1..).zip(&team.threads).map(worker).collect();
    let alone = alone.map(|team| team.threads.iter().map(|[own, _]| seconds(*own)).sum());
    Some(Efficiency {
        whole: Split::of(&workers, seconds(team.wall_nanoseconds), alone)?,
        intervals: Vec::new(),
        absent_ranks: Vec::new(),
        waiting_is_extrapolated: false,
        mpi: None,
    })
}

fn of_trace(facts: &Facts) -> Result<Efficiency, &'static str> {
    let launch = facts.run.launch.clone().unwrap_or_default();
    let timed = "it needs a trace made with `--backend native`, and for an MPI program with `--mpi` too";
    match &facts.mpi[..] {
        [] if launch.size > Some(1) || facts.ranks().len() > 1 => Err(timed),
        [] => {
            let team =
                Some(facts.team().ok_or(timed)?).filter(|team| team.uses_openmp && team.threads.len() > 1);
            let serial = "the trace shows neither MPI calls nor several OpenMP threads";
            team.and_then(|team| of_threads(&team, None)).ok_or(serial)
        }
        ranks if ranks.iter().all(|rank| rank.nanoseconds.is_none()) => Err(timed),
        [only] if only.size > 1 && launch.merged.is_empty() => {
            Err("this file holds one rank of several; `stridescope merge` joins them")
        }
        ranks => of_ranks(ranks, None).ok_or("no rank reached MPI_Finalize"),
    }
}

impl Section for Efficiency {
    const NAME: &str = "efficiency";
    type Data = Recordings;

    fn cost(plan: &Plan) -> Cost {
        Cost::runs(if plan.ranks.is_empty() && plan.threads.is_empty() { 0 } else { 3 })
    }

    fn measure(lab: &mut Lab, runs: &mut Self::Data) -> Result<(), Stop> {
        let (reference, counts) = (lab.plan().reference(), from_one(&lab.plan().ranks));
        // With more workers than cores, their time in the kernel's queue would spoil the split.
        let [parallel, alone] = if let [_, fewest, ..] = counts[..] {
            mpi_compiler()?;
            let cores = super::ranks::cores(lab)?.max(fewest);
            [counts.into_iter().rfind(|count| *count <= cores), Some(1)]
                .map(|ranks| Point { ranks, ..reference.clone() })
        } else {
            let counts = super::threads::counts(lab)?.into_iter();
            let threads = counts.filter(|count| (2..=lab.study.processors).contains(count)).max();
            needs(threads.is_some(), "a list of `ranks`, or an OpenMP program and two or more cores")?;
            [threads, Some(1)].map(|threads| Point { threads, ..reference.clone() })
        };
        runs.parallel = record(lab, &parallel)?;
        // Some programs refuse to run on one rank.
        runs.alone = attempt(record(lab, &alone))?.ok();
        Ok(())
    }

    fn compute(_: &Input, _: &Study, runs: Self::Data) -> Option<Self> {
        let alone = runs.alone.unwrap_or_default();
        match &runs.parallel.team {
            Some(team) => of_threads(team, alone.team.as_ref()),
            None => of_ranks(&runs.parallel.mpi, alone.mpi.first()),
        }
    }

    fn report(input: &Input) -> Reported<Self> {
        match input.facts.filter(|_| input.study.is_none()).map(of_trace) {
            Some(Ok(efficiency)) => Reported::ok(Self::NAME, efficiency),
            Some(Err(reason)) => Reported::absent(Self::NAME, reason),
            None => Self::of_study(input),
        }
    }
}

#[cfg(test)]
mod tests {
    use stridescope_store::facts::{MpiEvent, MpiInterval, MpiRole, MpiSite};

    use super::*;

    /// A rank that lasts `length`, with a call for each `(role, entered, returned)`, all in milliseconds.
    fn rank(rank: u32, length: u64, calls: &[(MpiRole, u64, u64)]) -> MpiRank {
        let call = |(site, &(role, entered, returned)): (usize, &(MpiRole, u64, u64))| {
            let [entered, returned] = [entered, returned].map(|time| time * 1_000_000);
            let event = MpiEvent { site, role, posted: entered, entered, returned, ..MpiEvent::default() };
            (MpiSite { calls: 1, nanoseconds: returned - entered, ..MpiSite::default() }, event)
        };
        let ((sites, events), nanoseconds) =
            (calls.iter().enumerate().map(call).unzip(), Some(length * 1_000_000));
        MpiRank { rank, size: 2, is_finalized: true, nanoseconds, sites, events, ..MpiRank::default() }
    }

    fn uneven() -> [MpiRank; 2] {
        let barriers = |arrival| [(MpiRole::Lockstep, 0, 0), (MpiRole::Lockstep, arrival, 1000)];
        [rank(0, 1000, &barriers(1000)), rank(1, 1000, &barriers(500))]
    }

    #[test]
    fn ranks_that_work_a_second_and_half_a_second_lose_half_a_second() {
        let Split { execution_seconds, efficiency, parts, workers, .. } =
            of_ranks(&uneven(), None).unwrap().whole;
        assert_eq!(
            (execution_seconds, efficiency, parts.productive_seconds, parts.lost_seconds),
            (1.0, 0.75, 1.5, 0.5)
        );
        assert_eq!([parts.communication_seconds, parts.waiting_seconds, parts.imbalance_seconds], [0.5; 3]);
        assert_eq!((parts.idle_seconds, parts.insufficient_parallelism_seconds), (0.0, None));
        assert_eq!([workers[0].parts.lost_seconds, workers[1].parts.lost_seconds], [0.0, 0.5]);
    }

    #[test]
    fn a_run_on_one_rank_shows_the_work_that_was_repeated() {
        let whole = of_ranks(&uneven(), Some(&rank(0, 1125, &[]))).unwrap().whole;
        assert_eq!((whole.efficiency, whole.parts.insufficient_parallelism_seconds), (0.5625, Some(0.375)));
    }

    #[test]
    fn a_rank_outside_an_interval_is_idle_and_an_unfinished_one_is_named() {
        let (mut ranks, mut interval) = (uneven(), MpiInterval::default());
        (interval.number, interval.nanoseconds) = (7, 750_000_000);
        ranks[1].intervals.push(interval);
        ranks[1].sites[1].intervals = 1;
        let parts = of_ranks(&ranks, None).unwrap().intervals[0].split.parts;
        assert_eq!(
            [parts.productive_seconds, parts.communication_seconds, parts.idle_seconds],
            [0.25, 0.5, 0.75]
        );
        ranks[0].is_finalized = false;
        assert_eq!(of_ranks(&ranks, None).unwrap().absent_ranks, [0]);
    }

    #[test]
    fn threads_spin_in_the_runtime_or_sleep() {
        let threads = vec![[875_000_000, 125_000_000], [375_000_000, 375_000_000]];
        let team = Team { wall_nanoseconds: 1_000_000_000, threads, ..Team::default() };
        let Split { efficiency, parts, .. } = of_threads(&team, None).unwrap().whole;
        assert_eq!(
            [efficiency, parts.communication_seconds, parts.waiting_seconds, parts.idle_seconds],
            [0.625, 0.5, 0.25, 0.25]
        );
    }
}
