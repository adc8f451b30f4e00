//! A part of the run: one loop's own instructions, a function's outside its loops, or the kernel.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use stridescope_cache::CacheSpec;
use stridescope_program::x86::Instruction;
use stridescope_store::facts::{CodeTime, Facts, Machine};

use crate::advice::code::Code;
use crate::advice::cost;
use crate::advice::loop_verdict::{Bottleneck, Bound};
use crate::place::{Place, is_in_system_library, real_address};

/// A loop with fewer iterations is a statement of the loop around it.
pub(super) const MIN_TRIPS: f64 = 10.0;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Owner {
    Stored {
        function: usize,
        in_loop: Option<usize>,
    },
    /// A function whose code the trace lacks, at its busiest line.
    Unstored(Place),
    Kernel,
}

/// Floating-point and packed integer arithmetic.
#[derive(Debug, Clone, Default)]
pub(super) struct Operations {
    pub(super) flops: f64,
    pub(super) vector_flops: f64,
    /// With two in single precision counted as one, since a vector holds twice as many.
    pub(super) double_flops: f64,
    /// The instructions of each width in bytes.
    pub(super) vectors: BTreeMap<u32, f64>,
}

impl Operations {
    pub(super) fn count(&mut self, instruction: &Instruction, times: f64) {
        let Some(own) = instruction.arithmetic() else { return };
        let flops = times * f64::from(own.flops);
        self.flops += flops;
        self.double_flops += flops * f64::from(own.element_bytes) / 8.0;
        if let Some(bytes) = own.vector_bytes {
            self.vector_flops += flops;
            *self.vectors.entry(bytes).or_default() += times;
        }
    }

    pub(super) fn add(mut self, other: &Self) -> Self {
        other.vectors.iter().for_each(|(bytes, times)| *self.vectors.entry(*bytes).or_default() += times);
        Self {
            flops: self.flops + other.flops,
            vector_flops: self.vector_flops + other.vector_flops,
            double_flops: self.double_flops + other.double_flops,
            ..self
        }
    }
}

#[derive(Debug, Clone)]
pub(super) struct Part {
    pub(super) owner: Owner,
    pub(super) process: usize,
    /// In its stored function: each instruction, with the share of its counts and times that is this copy's.
    pub(super) code: Vec<(usize, f64)>,
    /// Processes and real addresses.
    pub(super) instructions: Vec<(usize, u64)>,
    pub(super) sites: Vec<usize>,
    pub(super) is_library: bool,
    pub(super) is_short: bool,
    /// A spin-wait, or the runtime of OpenMP or MPI.
    pub(super) is_idle: bool,
    pub(super) nanoseconds: f64,
    pub(super) samples: u64,
    pub(super) threads: BTreeSet<u32>,
    /// By the model. In a trace of sampled accesses, their latency or their number.
    pub(super) cycles: f64,
    /// The cycles that it would take if every access hit, and what sets them where its code is known.
    pub(super) computing: (f64, Option<Bottleneck>),
    /// The cycles of its misses.
    pub(super) waits: BTreeMap<Bottleneck, f64>,
    /// Set where its bottleneck does not follow from those two.
    pub(super) verdict: Option<Bottleneck>,
    /// Bytes from each source: all of them, and those in streams.
    pub(super) fetched: Vec<[f64; 2]>,
    /// The instructions that ran.
    pub(super) executed: f64,
    pub(super) operations: Operations,
    /// Whether its bytes and operations are known in number, and not only in proportion.
    pub(super) is_counted: bool,
}

/// The simulated caches, or those that a timer's run had.
pub(super) fn cache_of(facts: &Facts) -> Option<&CacheSpec> {
    facts.run.cache.as_ref().or(facts.run.timer.as_ref().and_then(|timer| timer.cache.as_ref()))
}

/// What each of so many threads gets from one of the `sources`.
pub(super) fn bandwidth(machine: &Machine, source: usize, sources: usize, threads: u32) -> f64 {
    let of_cache = machine.cache_bandwidths.get(source).filter(|_| source + 1 < sources);
    of_cache.copied().unwrap_or(machine.memory_bandwidth_among(threads))
}

impl Part {
    pub(super) fn new(owner: Owner, process: usize) -> Self {
        Self {
            owner,
            process,
            code: Vec::new(),
            instructions: Vec::new(),
            sites: Vec::new(),
            is_library: false,
            is_short: false,
            is_idle: false,
            nanoseconds: 0.0,
            samples: 0,
            threads: BTreeSet::new(),
            cycles: 0.0,
            computing: (0.0, None),
            waits: BTreeMap::new(),
            verdict: None,
            fetched: Vec::new(),
            executed: 0.0,
            operations: Operations::default(),
            is_counted: false,
        }
    }

    pub(super) fn add_time(&mut self, facts: &Facts, time: &CodeTime, share: f64) {
        self.nanoseconds += share * time.nanoseconds as f64;
        self.samples += time.samples;
        self.threads.insert(time.thread);
        let module = time.module.map(|module| &facts.modules[module]);
        self.is_library |= module.is_some_and(|own| own.is_system_library());
        self.is_idle |= module.is_some_and(|own| own.is_parallel_runtime());
    }

    /// The cycles of each kind of miss, with the streams as fast as this machine serves them.
    fn waits_on(&self, machine: Option<&Machine>) -> impl Iterator<Item = (Bottleneck, f64)> + Clone {
        let streaming = machine.filter(|_| self.is_counted).map(|machine| {
            let seconds = |(source, [_, bytes]): (usize, &[f64; 2])| {
                bytes / bandwidth(machine, source, self.fetched.len(), 1)
            };
            machine.cycles_per_second * self.fetched.iter().enumerate().map(seconds).sum::<f64>()
        });
        self.waits.iter().map(move |(cause, cycles)| {
            (*cause, streaming.filter(|_| *cause == Bottleneck::Streams).unwrap_or(*cycles))
        })
    }

    pub(super) fn waiting_cycles(&self) -> f64 {
        self.waits.values().sum()
    }

    pub(super) fn seconds_on(&self, machine: &Machine) -> f64 {
        cost::overlapped(self.computing.0, self.waits_on(Some(machine)).map(|(_, cycles)| cycles).sum())
            / machine.cycles_per_second
    }

    pub(super) fn bottleneck(&self, machine: Option<&Machine>) -> Option<Bottleneck> {
        let waits = self.waits_on(machine);
        match waits.clone().map(|(_, cycles)| cycles).sum::<f64>() > self.computing.0 {
            _ if self.is_idle => None,
            _ if self.verdict.is_some() => self.verdict,
            true => heaviest(waits),
            false => self.computing.1,
        }
    }
}

/// Of the bound with the most weight, the heaviest bottleneck.
pub(super) fn heaviest(weights: impl Iterator<Item = (Bottleneck, f64)>) -> Option<Bottleneck> {
    let (mut causes, mut bounds) = (BTreeMap::<Bottleneck, f64>::new(), BTreeMap::<Bound, f64>::new());
    for (cause, weight) in weights {
        *causes.entry(cause).or_default() += weight;
        *bounds.entry(cause.bound()).or_default() += weight;
    }
    let rank = |(cause, weight): &(Bottleneck, f64)| (bounds[&cause.bound()], *weight);
    let all = causes.into_iter().filter(|(_, weight)| *weight > 0.0);
    all.max_by(|a, b| rank(a).partial_cmp(&rank(b)).unwrap_or(std::cmp::Ordering::Equal))
        .map(|(cause, _)| cause)
}

/// The times that no part has taken yet, by process and address.
pub(super) struct Times<'f>(pub(super) FxHashMap<(usize, u64), Vec<&'f CodeTime>>);

impl<'f> Times<'f> {
    pub(super) fn of(facts: &'f Facts) -> Self {
        let mut all: FxHashMap<_, Vec<_>> = FxHashMap::default();
        facts
            .timing
            .code
            .iter()
            .for_each(|time| all.entry((time.process, time.instruction_address)).or_default().push(time));
        Self(all)
    }
}

/// For each function in turn: its code outside loops, and then each loop's. None is priced yet.
pub(super) fn of_codes(codes: &[Code], times: &mut Times) -> Vec<Part> {
    // An inlined copy of a callee takes its share from the original.
    let mut copied: FxHashMap<(usize, u64), f64> = FxHashMap::default();
    for code in codes {
        for at in (0..code.instructions.len()).filter(|at| code.frame(*at) > 0) {
            *copied
                .entry((code.function.process, real_address(code.instructions[at].address())))
                .or_default() += code.share(at);
        }
    }
    let mut all = Vec::new();
    for (function, code) in codes.iter().enumerate() {
        let (facts, process, first) = (code.facts, code.function.process, all.len());
        let loops = [None].into_iter().chain((0..code.loops.len()).map(Some));
        all.extend(loops.map(|in_loop| Part::new(Owner::Stored { function, in_loop }, process)));
        for at in 0..code.instructions.len() {
            let key = (process, real_address(code.instructions[at].address()));
            let taken = copied.get(&key).copied().unwrap_or(0.0);
            let share =
                if code.frame(at) > 0 { code.share(at) / taken.max(1.0) } else { (1.0 - taken).max(0.0) };
            let (part, timed) =
                (&mut all[first + code.in_loop[at].map_or(0, |index| index + 1)], times.0.get(&key));
            timed.into_iter().flatten().for_each(|time| part.add_time(facts, time, share));
            part.sites.extend(code.sites_at(at));
            if share > 0.0 && (code.executions(at) > 0 || timed.is_some()) {
                part.code.push((at, share));
                part.instructions.push(key);
            }
        }
        let is_library = |own: &Part| {
            own.is_library || own.sites.iter().any(|site| is_in_system_library(facts, &facts.sites[*site]))
        };
        let is_library = all[first..].iter().any(is_library);
        all[first..].iter_mut().for_each(|own| own.is_library = is_library);
    }
    all.iter().flat_map(|own| &own.instructions).for_each(|key| _ = times.0.remove(key));
    all
}
