//! The ranks of a parallel run, and what `--mpi` recorded of them.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Facts, Process, Run, Site, Timer, file_name, named_enum};

/// What the launcher said about the run.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Launch {
    /// How many ranks it started.
    pub size: Option<u32>,
    /// The same on all ranks, and different in another run.
    pub job: Option<String>,
    /// The rank of a file that one rank wrote.
    pub rank: Option<u32>,
    /// The ranks of a merged file, in order.
    pub merged: Vec<MergedRank>,
}

/// What differs between the runs of a merged file's ranks.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct MergedRank {
    pub rank: u32,
    pub complete: bool,
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    pub every: u64,
}

impl Launch {
    /// More than any machine has. It bounds the work that a damaged file can cause.
    pub const MAX_SIZE: u32 = 1 << 24;

    /// The ranks that a merged file lacks.
    pub fn absent_ranks(&self) -> Vec<u32> {
        let Some(last) = self.merged.last() else { return Vec::new() };
        absent_ranks(self.size.unwrap_or(last.rank), self.merged.iter().map(|each| each.rank))
    }
}

/// The ranks under `size` that are not `present`.
pub fn absent_ranks(size: u32, present: impl IntoIterator<Item = u32>) -> Vec<u32> {
    let present: BTreeSet<u32> = present.into_iter().collect();
    (0..size.min(Launch::MAX_SIZE)).filter(|rank| !present.contains(rank)).collect()
}

/// `rank 3`, or `ranks 0-2, 7`. Takes them in rising order.
pub fn named_ranks(ranks: &[u32]) -> String {
    let stretch = |run: &[u32]| match run {
        [first, _, .., last] => format!("{first}-{last}"),
        _ => run.iter().map(u32::to_string).collect::<Vec<_>>().join(", "),
    };
    let stretches: Vec<String> = ranks.chunk_by(|a, b| b.wrapping_sub(*a) == 1).map(stretch).collect();
    format!("rank{} {}", if ranks.len() == 1 { "" } else { "s" }, stretches.join(", "))
}

/// One rank's MPI calls. Where it ran under Valgrind, all its times are 0.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct MpiRank {
    pub rank: u32,
    /// Of `MPI_COMM_WORLD`.
    pub size: u32,
    pub host: String,
    /// From the end of `MPI_Init` to the start of `MPI_Finalize`, or to the last call. `None` without times.
    pub nanoseconds: Option<u64>,
    pub is_finalized: bool,
    pub intervals: Vec<MpiInterval>,
    pub sites: Vec<MpiSite>,
    /// The first of the run.
    pub events: Vec<MpiEvent>,
}

/// A part of the run that the program marked with `MPI_Pcontrol`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct MpiInterval {
    pub number: u32,
    /// Index into [`MpiRank::sites`] of the call that first opened it.
    pub site: usize,
    pub entries: u64,
    pub nanoseconds: u64,
}

/// The calls of one MPI function from one instruction, while one set of intervals was open.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct MpiSite {
    pub function: String,
    /// The function that made the calls.
    pub caller: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    /// A bit for each index into [`MpiRank::intervals`].
    pub intervals: u64,
    pub calls: u64,
    /// A non-blocking operation's bytes belong to the call that started it.
    pub sent_bytes: u64,
    pub received_bytes: u64,
    pub nanoseconds: u64,
    /// The part in probes, and in tests that found nothing.
    pub polling_nanoseconds: u64,
    /// The part, apart from polling, after the events had filled their room.
    pub unlogged_nanoseconds: u64,
    /// The time outside MPI just before these calls, where a request was under way.
    pub overlap_nanoseconds: u64,
}

named_enum! {
    /// In the order of the wrapper's numbers.
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
    #[serde(rename_all = "lowercase")]
    pub enum MpiRole {
        #[default]
        Send = "send",
        Receive = "receive",
        Collective = "collective",
        /// A collective that no rank leaves before all have entered it.
        Lockstep = "lockstep",
    }
}

/// A rank's part in one message or collective. Times are nanoseconds on its host's wall clock.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct MpiEvent {
    /// Index into [`MpiRank::sites`] of the call that completed it.
    pub site: usize,
    pub role: MpiRole,
    /// A hash of the communicator's members, and of a message's sender, receiver and tag. The n-th events
    /// that the ranks post on a channel belong together.
    pub channel: u64,
    /// When this rank started it.
    pub posted: u64,
    /// The span of the call that completed it.
    pub entered: u64,
    pub returned: u64,
}

/// The threads of a timer's busiest process.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Team {
    pub uses_openmp: bool,
    pub wall_nanoseconds: u64,
    /// In order of starting: the CPU time outside the OpenMP runtime, and inside it.
    pub threads: Vec<[u64; 2]>,
}

/// Whether a library's file is an OpenMP runtime.
pub fn is_openmp_runtime(path: &str) -> bool {
    ["libgomp", "libomp", "libiomp"].iter().any(|runtime| file_name(path).starts_with(runtime))
}

/// Whether a library's file is part of an MPI implementation, or a transport that one polls.
pub fn is_mpi_runtime(path: &str) -> bool {
    const STEMS: [&str; 12] = [
        "libmpi.",
        "libmpi_",
        "libmpich",
        "libmpifort",
        "libopen-pal",
        "libopen-rte",
        "mca_",
        "libucp.",
        "libuct",
        "libucs.",
        "libfabric",
        "libpsm",
    ];
    STEMS.iter().any(|stem| file_name(path).starts_with(stem))
}

impl Facts {
    /// The ranks that have a process here, in order.
    pub fn ranks(&self) -> Vec<u32> {
        let ranks: BTreeSet<u32> = self.processes.iter().filter_map(|process| process.rank).collect();
        ranks.into_iter().collect()
    }

    /// The accesses that one row of a process stands for. Each rank chooses its own step.
    pub fn every_of(&self, process: usize) -> u64 {
        let rank = self.processes.get(process).and_then(|process| process.rank);
        let mut merged = self.run.launch.iter().flat_map(|launch| &launch.merged);
        merged.find(|each| Some(each.rank) == rank).map_or(self.run.every, |each| each.every)
    }

    /// The facts with nothing counted for the other ranks. Sites, arrays and processes keep their indexes.
    pub fn of_rank(&self, rank: u32) -> Self {
        let is_own = |process: usize| self.processes[process].rank == Some(rank);
        let process = |(index, process): (usize, &Process)| match is_own(index) {
            true => process.clone(),
            false => Process { accesses: 0, instructions: Some(0), ..process.clone() },
        };
        let site = |site: &Site| match is_own(site.process) {
            true => site.clone(),
            false => Site { process: site.process, misses: vec![0; site.misses.len()], ..Site::default() },
        };
        let mut timing = self.timing.clone();
        timing.code.retain(|time| is_own(time.process));
        let mut threading = self.threading.clone();
        threading.threads.retain(|thread| is_own(thread.process));
        threading.loops.retain(|parallel| is_own(parallel.process));
        threading.shared_writes.retain(|write| is_own(self.sites[write.site].process));
        threading.races.retain(|race| is_own(self.sites[race.write_site].process));
        let own_part = |timer: &Option<Timer>| Some(timer.as_ref()?.of_one_in(self.ranks().len()));
        // Every field is named, so that a new one with facts of processes is filtered by `is_own` too.
        Self {
            run: Run {
                timer: own_part(&self.run.timer),
                timed_run: own_part(&self.run.timed_run),
                ..self.run.clone()
            },
            load_biases: self.load_biases.clone(),
            processes: self.processes.iter().enumerate().map(process).collect(),
            modules: self.modules.clone(),
            locations: self.locations.clone(),
            sites: self.sites.iter().map(site).collect(),
            arrays: self.arrays.clone(),
            functions: self.functions.iter().filter(|function| is_own(function.process)).cloned().collect(),
            source_lines: self.source_lines.clone(),
            timing,
            threading,
            mpi: self.mpi.iter().filter(|each| each.rank == rank).cloned().collect(),
        }
    }

    /// `None` without a timer's samples.
    pub fn team(&self) -> Option<Team> {
        let mut processes: BTreeMap<usize, BTreeMap<u32, [u64; 2]>> = BTreeMap::new();
        for time in &self.timing.code {
            let is_runtime = time.module.is_some_and(|module| is_openmp_runtime(&self.modules[module].path));
            let thread = processes.entry(time.process).or_default().entry(time.thread).or_default();
            thread[usize::from(is_runtime)] += time.nanoseconds;
        }
        let threads =
            processes.into_values().max_by_key(|threads| threads.values().flatten().sum::<u64>())?;
        // Threads that sleep while they wait may leave no sample in the runtime.
        let code = self.functions.iter().flat_map(|function| &function.instructions);
        let calls_runtime = code
            .filter_map(|instruction| instruction.callee.as_deref())
            .any(|callee| ["omp_", "GOMP_", "__kmpc_"].iter().any(|prefix| callee.starts_with(prefix)));
        Some(Team {
            uses_openmp: calls_runtime || threads.values().any(|[_, in_runtime]| *in_runtime > 0),
            wall_nanoseconds: self.run.timer.as_ref()?.wall_nanoseconds,
            threads: threads.into_values().collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_are_named_in_stretches() {
        assert_eq!(named_ranks(&absent_ranks(10, [3, 6, 8])), "ranks 0-2, 4, 5, 7, 9");
        assert_eq!(named_ranks(&[3]), "rank 3");
    }
}
