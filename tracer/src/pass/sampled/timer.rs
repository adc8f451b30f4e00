//! A timer's samples of the registers: their time, and the accesses and steps that the code around them shows.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;
use stridescope_program::binary::Loaded;
use stridescope_program::loops::Loops;
use stridescope_program::operands::{self, Evidence, Moment, SampledCode, Snapshot};
use stridescope_program::x86;
use stridescope_store::facts::{AccessType, LoopLength, Step, Timing};

use super::Access;
use super::footprint::Footprint;
use super::space::Space;
use crate::loops::FunctionReport;
use crate::pass::filter::{FunctionFilter, Match};
use crate::pass::{ProcessReport, TimeReport};

const _: () = assert!(operands::LEVELS == Timing::LEVELS);

/// Decoded code takes some 70 bytes an instruction. Past this many, the functions with little time are dropped.
const MAX_INSTRUCTIONS: usize = 1 << 20;
const KEPT_FROM_ONE_IN: u64 = 500;
/// Steps and lengths are taken from so many of a function's samples, and then from one in so many. Those come in bursts,
/// since a pace needs neighbours.
const STUDIED: (u64, u64) = (1500, 8);
const BURST: u64 = 32;

#[derive(Clone, Copy)]
pub(crate) struct Tick {
    pub(crate) time: u64,
    pub(crate) pid: u32,
    pub(crate) thread: u32,
    /// The next instruction to run.
    pub(crate) instruction_address: u64,
    /// The CPU time that it stands for.
    pub(crate) nanoseconds: u64,
    /// No caller matches `--function`, so only the instructions of an inlined copy count.
    pub(crate) needs_own_match: bool,
}

impl Access {
    pub(super) fn of_operand(instruction_address: u64, operand: &x86::Access) -> Self {
        let access_type = Some(match operand.access_type {
            x86::AccessType::Load => AccessType::Load,
            x86::AccessType::Store => AccessType::Store,
            x86::AccessType::Modify => AccessType::Modify,
        });
        Self { instruction_address, access_type, size_bytes: operand.size_bytes, ..Self::default() }
    }
}

/// What became of a tick.
#[derive(Default)]
pub(crate) struct Taken {
    pub(crate) is_selected: bool,
    pub(crate) unknown_addresses: u64,
}

struct SampledFunction {
    range: Range<u64>,
    code: SampledCode,
    evidence: Evidence,
    /// By instruction.
    footprints: BTreeMap<usize, Footprint>,
    samples: u64,
    nanoseconds: u64,
}

/// One process's part.
#[derive(Default)]
pub(super) struct Ticks {
    /// By thread, module and instruction address.
    times: BTreeMap<(u32, Option<u32>, u64), TimeReport>,
    /// By module and first address.
    functions: FxHashMap<(u32, u64), SampledFunction>,
    /// By thread.
    ticks: FxHashMap<u32, u64>,
    instructions: usize,
    nanoseconds: u64,
}

impl Ticks {
    fn function_at(&mut self, address: u64, index: u32, module: &Loaded) -> Option<&mut SampledFunction> {
        let range = module.function_range_at(address)?;
        if self.instructions > MAX_INSTRUCTIONS {
            self.functions.retain(|_, function| function.nanoseconds > self.nanoseconds / KEPT_FROM_ONE_IN);
            self.instructions = 0;
        }
        Some(self.functions.entry((index, range.start)).or_insert_with(|| {
            let instructions: Vec<_> = module.instructions(&range).collect();
            self.instructions += instructions.len();
            let code = SampledCode::new(&instructions, Loops::of_function(module, &range));
            SampledFunction {
                range,
                code,
                evidence: Evidence::default(),
                footprints: BTreeMap::new(),
                samples: 0,
                nanoseconds: 0,
            }
        }))
    }

    /// Returns the accesses around the tick, with `None` for one whose address is unknown. Returns nothing at
    /// all for a tick outside `--function`.
    pub(super) fn add(
        &mut self,
        tick: Tick,
        snapshot: Option<&mut impl Snapshot>,
        space: &Space,
        mut filter: Option<&mut FunctionFilter>,
    ) -> Option<Vec<Option<Access>>> {
        let (mut address, mut accesses) = (tick.instruction_address, Vec::new());
        let ordinal = *self.ticks.entry(tick.thread).and_modify(|count| *count += 1).or_default();
        let index = space.memory.module_at(address);
        let module = index.map(|index| (index, &space.memory.modules[index as usize]));
        let decodable = module.filter(|_| snapshot.is_some());
        let function = decodable.and_then(|(index, module)| self.function_at(address, index, module));
        let next = function.and_then(|function| Some((function.code.code.index_of(address)?, function)));
        if let Some((next, function)) = &next {
            address = function.code.address_of(function.code.culprit(*next));
        }
        let mut selects = |address: u64| {
            filter.as_mut().is_none_or(|filter| {
                module.is_some_and(|(_, module)| filter.classify(module, address) != Match::No)
            })
        };
        selects(address).then_some(())?;
        if let Some(((next, function), snapshot)) = next.zip(snapshot) {
            let code = &function.code;
            function.nanoseconds += tick.nanoseconds;
            let moment = Moment { thread: tick.thread, ordinal, nanoseconds: tick.nanoseconds };
            function.samples += 1;
            if function.samples < STUDIED.0 || (function.samples / BURST).is_multiple_of(STUDIED.1) {
                code.study(next, snapshot, moment, &mut function.evidence);
            }
            let sightings = code.sightings(next, snapshot.registers());
            for (at, address) in sightings.iter().filter_map(|seen| Some((seen.instruction, seen.address?))) {
                function.footprints.entry(at).or_default().add(address);
            }
            let sightings = sightings.into_iter();
            accesses.extend(sightings.filter(|seen| selects(code.address_of(seen.instruction))).map(
                |seen| {
                    let operand = code.accesses(seen.instruction)[seen.operand];
                    Some(Access {
                        time: Some(tick.time),
                        pid: tick.pid,
                        thread: Some(tick.thread),
                        data_address: seen.address?,
                        ..Access::of_operand(code.address_of(seen.instruction), &operand)
                    })
                },
            ));
        }
        let time = self.times.entry((tick.thread, index, address)).or_insert_with(|| TimeReport {
            thread: tick.thread,
            instruction_address: address,
            module: index,
            label: index.is_none().then(|| space.label_at(address)).flatten(),
            ..TimeReport::default()
        });
        time.samples += 1;
        time.nanoseconds += tick.nanoseconds;
        self.nanoseconds += tick.nanoseconds;
        Some(accesses)
    }

    pub(super) fn complete(&self, report: &mut ProcessReport) {
        let timer = &mut report.timer;
        timer.times = self.times.values().cloned().collect();
        for (&(module, _), SampledFunction { range, code, evidence, footprints, nanoseconds, .. }) in
            &self.functions
        {
            let stored = |step| match step {
                operands::Step::Bytes(bytes) => Step::Bytes(bytes),
                operands::Step::NextPointer => Step::NextPointer,
            };
            timer.steps.extend(
                evidence.steps().map(|(at, level, step)| ((code.address_of(at), level), stored(step))),
            );
            let header = |index: usize| code.loops.loops[index].header_address;
            let length = |(index, iterations): (usize, u64)| {
                (header(index), LoopLength { iterations, picoseconds: evidence.picoseconds(index) })
            };
            timer.lengths.extend(evidence.iterations().map(length));
            timer.footprints.extend(footprints.iter().map(|(at, own)| (code.address_of(*at), own.bytes())));
            let share = *nanoseconds as f64 / self.nanoseconds.max(1) as f64;
            report.functions.push(FunctionReport::timed(range.clone(), module, code.loops.clone(), share));
        }
        for site in &mut report.sites {
            if let Some(Step::Bytes(bytes)) = timer.steps.get(&(site.instruction_address, 0)) {
                site.stride_bytes = Some(*bytes);
            }
        }
    }
}
