//! Judges the parts of a timer's samples. No miss was counted, so the steps, the data's size, the loop's pace and the
//! places where the samples gather must tell.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use stridescope_cache::{CacheSpec, LevelSpec};
use stridescope_program::evolution::{Kind, Polynomial};
use stridescope_program::x86::Operator;
use stridescope_store::facts::{Facts, LoopLength, Step};

use super::bottleneck;
use super::part::{MIN_TRIPS, Owner, Part, cache_of, heaviest};
use crate::advice::code::{Code, Flow};
use crate::advice::cost::{self, Pattern, Traffic};
use crate::advice::distance::{Distances, room_bytes};
use crate::advice::loop_verdict::Bottleneck;
use crate::advice::prices;
use crate::place::real_address;

/// Smaller parts are not judged.
const MIN_SHARE: f64 = 0.002;
/// Fewer do not show how far the addresses range, so all data would seem to fit the first level.
const MIN_SAMPLES: u64 = 4;
/// An access with no step is blamed only if this share of the time falls on such accesses, or just after them.
const MIN_STALLED_SHARE: f64 = 0.4;
const SKID_INSTRUCTIONS: usize = 2;
/// A loop that takes at most so many times as long as its arithmetic is not waiting for memory.
const MAX_COMPUTE_FACTOR: f64 = 1.3;
/// One that takes this many times as long is, unless its misses would cost as many times less.
const MIN_MEMORY_FACTOR: f64 = 3.0;
/// A count of iterations that would need so many times the loop's time comes from a length that was misread.
const MAX_HASTE: f64 = 8.0;
/// Assumed where the trace lacks the machine's limits.
const CYCLES_PER_NANOSECOND: f64 = 3.0;
/// Accesses of one pointer that lie further apart are in different rows.
const ROW_BYTES: u64 = 256;

struct Sampled<'s> {
    code: &'s Code<'s>,
    cache: &'s CacheSpec,
    /// The part's loop, and then those around it.
    path: Vec<usize>,
    /// For each instruction of the function.
    nanoseconds: &'s [f64],
}

/// The accesses through one pointer.
#[derive(Default)]
struct Stream {
    /// Each offset, with the size there.
    accesses: BTreeMap<u64, u64>,
    footprint_bytes: u64,
    /// The pages that it goes through before it comes back to one, where each iteration takes it to another.
    pages: u64,
    writes: bool,
}

impl Stream {
    /// The length of each stretch of accesses with no gap wider than `gap_bytes`.
    fn stretches(&self, gap_bytes: u64) -> Vec<u64> {
        let all = Vec::from_iter(
            self.accesses.iter().map(|(offset, size)| (*offset, offset.saturating_add(*size))),
        );
        all.chunk_by(|a, b| b.0.saturating_sub(a.1) < gap_bytes)
            .map(|own| own[own.len() - 1].1 - own[0].0)
            .collect()
    }
}

impl Sampled<'_> {
    fn key(&self, at: usize) -> (usize, u64) {
        (self.code.function.process, real_address(self.code.instructions[at].address()))
    }

    fn length(&self, index: usize) -> Option<LoopLength> {
        self.code.facts.timing.lengths.get(&self.key(self.code.header(index)?)).copied()
    }

    fn step(&self, at: usize, level: usize) -> Option<Step> {
        *self.code.facts.timing.steps.get(&self.key(at))?.get(level)?
    }

    fn line_bytes(&self) -> u64 {
        cost::line_bytes(self.cache) as u64
    }

    fn page_bytes(&self) -> u64 {
        self.cache.tlb().line_bytes.into()
    }

    /// The data that an access goes through before a loop around it comes back to the same lines.
    fn footprint(&self, at: usize) -> u64 {
        let all = self.code.facts.timing.footprints.get(&self.key(at)).copied().unwrap_or(0);
        let mut bytes = 1u64;
        for (level, index) in self.path.iter().enumerate() {
            let (step, length) = match (self.step(at, level), self.length(*index)) {
                (Some(Step::Bytes(step)), length) => (step.unsigned_abs(), length),
                (Some(Step::NextPointer), length) => (u64::MAX, length),
                (None, _) => return all,
            };
            match length {
                _ if bytes > 1 && step < self.line_bytes() => return bytes.min(all),
                _ if step == 0 => {}
                Some(length) => {
                    bytes = step.min(bytes.max(room_bytes(step) as u64)).saturating_mul(length.iterations)
                }
                None => return all,
            }
        }
        all
    }

    /// The cycles for so many lines and pages out of so much data, and which of the sources gives them.
    fn fetch(
        &self,
        [lines, tlb]: [f64; 2],
        data_bytes: u64,
        pattern: Pattern,
        writes: bool,
    ) -> Option<(f64, usize)> {
        let holds =
            |(level, own): (usize, &LevelSpec)| data_bytes <= cost::usable_bytes(self.code.facts, level, own);
        let missed =
            self.cache.levels().iter().enumerate().position(holds).unwrap_or(self.cache.levels().len());
        let levels =
            (0..self.cache.levels().len().max(2)).map(|level| if level < missed { lines } else { 0.0 });
        Some((
            Traffic { levels: levels.collect(), tlb }.cycles(
                prices::of(self.code.facts),
                &Distances::all(data_bytes as f64),
                pattern,
                writes,
            ),
            missed.checked_sub(1)?,
        ))
    }

    /// The accesses that have a step, by that and by their address less its constant part.
    fn streams(&self, part: &Part, flow: Option<&Flow>) -> Vec<(u64, Stream)> {
        let mut all: Vec<((u64, Option<Polynomial>), Stream)> = Vec::new();
        for &(at, _) in &part.code {
            let step = match self.step(at, 0) {
                Some(Step::Bytes(0)) | None => continue,
                Some(Step::Bytes(bytes)) => bytes.unsigned_abs(),
                Some(Step::NextPointer) => u64::MAX,
            };
            let Some(access) = self.code.operation(at).accesses.first() else { continue };
            let address = flow.and_then(|Flow { graph, .. }| {
                Some(graph.values[graph.effects.get(&at)?.address?].polynomial.split_constant())
            });
            let (pointer, offset) = address.unzip();
            let key = (step, pointer);
            let number = all.iter().position(|(known, _)| *known == key).unwrap_or_else(|| {
                all.push((key, Stream::default()));
                all.len() - 1
            });
            let stream = &mut all[number].1;
            // Offsets may be negative.
            let offset = offset.unwrap_or(access.address.displacement).wrapping_add(1 << 62);
            stream.accesses.insert(offset, access.size_bytes.unwrap_or(1).into());
            stream.footprint_bytes = stream.footprint_bytes.max(self.footprint(at));
            let length = self.path.first().and_then(|index| self.length(*index));
            stream.pages = length.filter(|_| step >= self.page_bytes()).map_or(0, |own| own.iterations);
            stream.writes |= self.code.operation(at).stores();
        }
        all.into_iter().map(|((step, _), stream)| (step, stream)).collect()
    }

    /// Adds one iteration's misses of the accesses that have a step.
    fn add_streams(&self, part: &mut Part, flow: Option<&Flow>) {
        let (line, streams) = (self.line_bytes(), self.streams(part, flow));
        let data_bytes = streams.iter().map(|(_, own)| own.footprint_bytes).fold(0, u64::saturating_add);
        for (step, stream) in &streams {
            let touched =
                stream.stretches(line).iter().map(|bytes| (bytes.div_ceil(line) * line) as f64).sum::<f64>();
            let bytes = (stream.stretches(ROW_BYTES).len() as f64 * *step as f64).min(touched);
            // An unrolled stream steps far, and leaves out no line.
            let (cause, pattern) = match touched >= *step as f64 {
                true => (Bottleneck::Streams, Pattern::of_stream(1)),
                false => (Bottleneck::LongStrides, Pattern::of_stream((*step).min(1 << 40) as i64)),
            };
            // A small table stays in the first level beside large streams.
            let data_bytes =
                if 4 * stream.footprint_bytes < self.cache.levels()[0].size_bytes { 0 } else { data_bytes };
            let counts = [bytes / line as f64, f64::from(stream.pages > self.cache.tlb().lines())];
            let Some((cycles, source)) = self.fetch(counts, data_bytes, pattern, stream.writes) else {
                continue;
            };
            *part.waits.entry(cause).or_default() += cycles;
            part.fetched[source][0] += bytes;
            part.fetched[source][1] += bytes * f64::from(cause == Bottleneck::Streams);
        }
    }

    /// Whether much of a part's time falls on the instructions that are meant, or just after them.
    fn stalls_at(&self, part: &Part, is_meant: impl Fn(usize) -> bool) -> bool {
        let follows = |at: &usize| (at.saturating_sub(SKID_INSTRUCTIONS)..=*at).any(&is_meant);
        let stalled: f64 =
            part.code.iter().map(|(at, _)| *at).filter(follows).map(|at| self.nanoseconds[at]).sum();
        stalled >= MIN_STALLED_SHARE * part.nanoseconds
    }

    /// The same for those with no step. Returns false if they stall the loop, and the code does not show why.
    fn add_lookups(&self, part: &mut Part, flow: Option<&Flow>) -> bool {
        let is_far = |at: &usize| {
            self.step(*at, 0).is_none() && self.footprint(*at) > self.cache.levels()[0].size_bytes
        };
        let lookups = Vec::from_iter(part.code.iter().map(|(at, _)| *at).filter(is_far));
        if !self.stalls_at(part, |at| lookups.contains(&at)) {
            return true;
        }
        if self.stalls_at(part, |at| lookups.contains(&at) && self.code.instructions[at].is_block_operation())
        {
            part.verdict = Some(Bottleneck::Streams);
        }
        let data_bytes = lookups.iter().map(|at| self.footprint(*at)).max().unwrap_or(0);
        let graph = flow.map(|flow| &flow.graph);
        let loads_behind = |at: &usize| {
            let (graph, address) = graph.zip(graph?.effects.get(at)?.address)?;
            let loads = Vec::from_iter(
                graph.origins([address]).iter().filter(|id| graph.values[*id].kind == Kind::Load),
            );
            let chases =
                |load: &usize| graph.origins(graph.values[*load].selectors.iter().copied()).contains(*load);
            Some((
                graph.carried_by(*self.path.first()?).any(|own| graph.origins([address]).contains(own)),
                loads.iter().any(chases),
            ))
        };
        let origins = Vec::from_iter(lookups.iter().filter_map(loads_behind).filter(|(moves, _)| *moves));
        let (cause, pattern) = match origins.iter().any(|(_, chases)| *chases) {
            true => (Bottleneck::PointerChasing, Pattern::Chased),
            false => (Bottleneck::ScatteredAccesses, Pattern::Scattered),
        };
        let Some((cycles, source)) = self.fetch([1.0, 0.0], data_bytes, pattern, false) else { return true };
        *part.waits.entry(cause).or_default() += if origins.is_empty() { 0.0 } else { cycles };
        // How many of them miss is not known. Those that the second level serves explain no long wait.
        part.is_counted = false;
        !origins.is_empty() || source == 0
    }

    /// The iterations of the part's loop in the whole run, from its own pace or that of a loop around it.
    fn iterations(&self) -> Option<f64> {
        let mut within = 1.0;
        for index in &self.path {
            // The pace includes the time in callees, and that of the instructions does not.
            self.code.executed_in(*index).all(|at| !self.code.is_call(at)).then_some(())?;
            let length = self.length(*index)?;
            if let Some(picoseconds) = length.picoseconds.filter(|own| *own > 0) {
                let nanoseconds: f64 = self.code.executed_in(*index).map(|at| self.nanoseconds[at]).sum();
                return Some(within * 1e3 * nanoseconds / picoseconds as f64);
            }
            within *= length.iterations as f64;
        }
        None
    }

    fn judge(&self, part: &mut Part) {
        let (code, index) = (self.code, self.path.first().copied());
        let flow = index.and_then(|index| Flow::of_loop(code, index));
        let is_innermost = code.loops.iter().all(|other| index.is_some() && other.parent != index);
        let chain = bottleneck::chain(flow.as_ref().filter(|_| is_innermost));
        part.computing = bottleneck::computing(code, &part.code, chain);
        let cycles = cycles_per_nanosecond(code.facts) * part.nanoseconds;
        let iterations = self.iterations().filter(|own| own * part.computing.0 <= MAX_HASTE * cycles);
        (part.fetched, part.is_counted) = (vec![[0.0; 2]; self.cache.levels().len()], iterations.is_some());
        self.add_streams(part, flow.as_ref());
        // Code that is hardly ever run counts for the instructions, and would hide the divider.
        if part.computing.1 == Some(Bottleneck::Instructions)
            && self.stalls_at(part, |at| code.operation(at).operator == Operator::Divide)
        {
            part.computing.1 = Some(Bottleneck::Divisions);
        }
        let is_explained = self.add_lookups(part, flow.as_ref()) && part.samples >= MIN_SAMPLES;
        // Branches skip instructions, so only straight code is known to take as long as all of them.
        let branches = part.code.iter().filter(|(at, _)| code.successors(*at).count() > 1).count();
        match iterations {
            Some(iterations)
                if branches <= 1 && cycles <= MAX_COMPUTE_FACTOR * iterations * part.computing.0 =>
            {
                part.verdict = part.computing.1
            }
            Some(iterations)
                if cycles >= MIN_MEMORY_FACTOR * iterations * part.computing.0
                    && MIN_MEMORY_FACTOR * part.waiting_cycles() >= part.computing.0 =>
            {
                part.verdict = heaviest(part.waits.iter().map(|(cause, cycles)| (*cause, *cycles)))
            }
            _ if self.stalls_at(part, |at| code.instructions[at].name() == "syscall") => {
                part.verdict = Some(Bottleneck::SystemCalls)
            }
            _ if !is_explained && part.waiting_cycles() <= part.computing.0 => part.computing.1 = None,
            _ => {}
        }
        let times =
            iterations.unwrap_or(cycles / cost::overlapped(part.computing.0, part.waiting_cycles()).max(1.0));
        part.computing.0 *= times;
        part.waits.values_mut().chain(part.fetched.as_flattened_mut()).for_each(|own| *own *= times);
        part.code.iter().for_each(|(at, _)| part.operations.count(&code.instructions[*at], times));
    }
}

pub(super) fn cycles_per_nanosecond(facts: &Facts) -> f64 {
    facts.run.machine.as_ref().map_or(CYCLES_PER_NANOSECOND, |own| own.cycles_per_second / 1e9)
}

pub(super) fn judge(facts: &Facts, codes: &[Code], parts: &mut [Part]) {
    let Some(cache) = cache_of(facts) else { return };
    let (mut by_address, mut of_process) = (FxHashMap::<_, f64>::default(), vec![0.0; facts.processes.len()]);
    for time in &facts.timing.code {
        of_process[time.process] += time.nanoseconds as f64;
        *by_address.entry((time.process, time.instruction_address)).or_default() += time.nanoseconds as f64;
    }
    let of_code = |code: &Code| {
        let key = |at: usize| (code.function.process, real_address(code.instructions[at].address()));
        Vec::from_iter(
            (0..code.instructions.len()).map(|at| code.share(at) * by_address.get(&key(at)).unwrap_or(&0.0)),
        )
    };
    let times = Vec::from_iter(codes.iter().map(of_code));
    parts.par_iter_mut().for_each(|part| {
        let Owner::Stored { function, in_loop } = part.owner else { return };
        let code = &codes[function];
        let sampled =
            Sampled { code, cache, path: code.loops_from(in_loop).collect(), nanoseconds: &times[function] };
        part.is_short = in_loop
            .and_then(|index| sampled.length(index))
            .is_some_and(|own| (own.iterations as f64) < MIN_TRIPS);
        if part.nanoseconds > MIN_SHARE * of_process[part.process] {
            sampled.judge(part);
        }
    });
}
