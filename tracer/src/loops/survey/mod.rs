//! Shapes without a trace: the loops around a timer's sample are run ahead on a copy of its registers and stack.
//!
//! `walk` follows the code and leaps over most iterations, `nest` fits what it passes as the probe's pass would, and
//! `agreement` keeps what two samples have shown alike.

mod agreement;
mod nest;
mod routine;
mod walk;

use rustc_hash::{FxHashMap, FxHashSet};
use stridescope_program::binary::Loaded;
use stridescope_program::emulation::DeepSnapshot;
use stridescope_program::x86::Access;
use stridescope_store::facts::Shape;

use super::FunctionReport;
use nest::Survey;
use routine::Routines;
use walk::{Stop, Walk};

/// Instructions to run ahead: at first, and for each further sample with a stack.
const BUDGET: (u64, u64) = (16_000_000, 4_000);
/// A loop's first samples are all used, and then ever fewer.
const FIRST_SAMPLES: u32 = 4;
/// After those, samples count only if they are this far apart, so that the walks spread over the run.
const GAP_NANOSECONDS: u64 = 9_000_000;
const ENOUGH_WALKS: u32 = 2;
/// Samples of one loop that came too late for its variables, and for which others are walked from.
const MAX_LATE_SAMPLES: u32 = 32;
const MAX_TRIES: usize = 6;
/// A loop is divided for good once this many samples have asked for it.
const DIVIDING_VOTES: u32 = 2;
const MAX_SURVEYS: usize = 1024;

/// The module that holds an address, with its index.
pub(crate) type Modules<'m> = &'m dyn Fn(u64) -> Option<(u32, Loaded)>;

/// An access that a walk has passed.
pub(crate) struct Passed {
    pub(crate) instruction_address: u64,
    pub(crate) access: Access,
    pub(crate) data_address: Option<u64>,
}

/// Of one loop.
#[derive(Default)]
struct Samples {
    counted: u32,
    /// When the last of those was taken.
    time: u64,
    late: u32,
}

/// One process's.
#[derive(Default)]
pub(crate) struct Surveyor {
    routines: Routines,
    /// By the header of the sample's loop, or its function's start.
    samples: FxHashMap<u64, Samples>,
    /// By a loop's header.
    dividing_votes: FxHashMap<u64, u32>,
    /// By a loop's header: those that have given it a shape.
    walks: FxHashMap<u64, u32>,
    all_samples: u64,
    spent: u64,
    surveys: Vec<Survey>,
}

impl Surveyor {
    /// The function of a sample that is to be walked from, its key in `samples`, and the samples there so far.
    fn wants(&mut self, time: u64, address: u64, modules: Modules) -> Option<(usize, u64, u32)> {
        self.all_samples += 1;
        let left = (BUDGET.0 + BUDGET.1 * self.all_samples).checked_sub(self.spent)?;
        (self.surveys.len() < MAX_SURVEYS).then_some(())?;
        let number = self.routines.at(address, modules)?;
        let routine = &self.routines[number];
        let place =
            routine.loops.innermost_at(address).map(|index| routine.loops.loops[index].header_address);
        let is_known = place.and_then(|own| self.walks.get(&own)).is_some_and(|walks| *walks >= ENOUGH_WALKS);
        let key = place.unwrap_or(routine.range.start);
        let own = self.samples.entry(key).or_default();
        (own.counted < FIRST_SAMPLES || time >= own.time + GAP_NANOSECONDS).then_some(())?;
        (own.counted, own.time) = (own.counted + 1, time);
        let count = own.counted;
        // A large program has many loops with a sample or two, which must leave enough for the hot ones.
        let least = if 2 * left > BUDGET.0 && !is_known { 1 } else { FIRST_SAMPLES };
        (count >= least && (count <= FIRST_SAMPLES || count.is_power_of_two()))
            .then_some((number, key, count))
    }

    /// `address` is the next instruction to run. Gives the accesses whose places in the list the new shapes have for sites.
    pub(crate) fn look_ahead(
        &mut self,
        time: u64,
        address: u64,
        snapshot: &mut dyn DeepSnapshot,
        modules: Modules,
    ) -> Option<(Vec<Passed>, Vec<&mut Shape>)> {
        let (routine, key, samples) = self.wants(time, address, modules)?;
        let for_good = self.dividing_votes.iter().filter(|(_, votes)| **votes >= DIVIDING_VOTES);
        let (mut divided, first) =
            (FxHashSet::from_iter(for_good.map(|(header, _)| *header)), self.surveys.len());
        let (mut passed, mut best, mut trusts_late) = (Vec::new(), Vec::new(), false);
        let mut is_late = false;
        for _ in 0..MAX_TRIES {
            let mut walk = Walk::new(snapshot, &mut self.routines, modules, &divided, self.all_samples);
            // The first walk is short, so that the second, which must confirm it, comes while the data is still there.
            let stop = walk.run(routine, address, trusts_late, samples > 1);
            self.spent += u64::from(walk.instructions());
            let found = walk.into_found();
            if found.surveys.len() >= best.len() {
                (passed, best) = (found.passed, found.surveys);
            }
            match stop {
                Stop::Divide { headers, is_lasting } => {
                    is_late |= best.is_empty() && snapshot.has_returned();
                    for header in headers.into_iter().filter(|header| divided.insert(*header)) {
                        *self.dividing_votes.entry(header).or_default() += u32::from(is_lasting && !is_late);
                    }
                }
                Stop::NeedsLateVariables => trusts_late = true,
                Stop::Done => break,
            }
        }
        if let Some(own) = self.samples.get_mut(&key).filter(|own| is_late && own.late < MAX_LATE_SAMPLES) {
            (own.counted, own.late) = (own.counted - 1, own.late + 1);
        }
        let headers = best.iter().filter(|_| !is_late).flat_map(|own| &own.nests).flat_map(|nest| {
            let loops = &self.routines[nest.routine].stored_loops;
            nest.shape.loops.iter().map(|runs| loops[runs.index].header_address)
        });
        FxHashSet::from_iter(headers)
            .into_iter()
            .for_each(|header| *self.walks.entry(header).or_default() += 1);
        self.surveys.extend(best);
        let shapes =
            self.surveys[first..].iter_mut().flat_map(|own| &mut own.nests).map(|own| &mut own.shape);
        Some((passed, shapes.collect()))
    }

    /// Other code may be loaded at these addresses.
    pub(crate) fn forget_code(&mut self, addresses: &std::ops::Range<u64>) {
        self.routines.forget(addresses);
    }

    /// Gives the sampled functions their shapes and counts, and adds the others that have any.
    pub(crate) fn complete(&self, functions: &mut Vec<FunctionReport>) {
        for (number, shapes, counts) in agreement::by_routine(&self.surveys, &self.routines) {
            let routine = &self.routines[number];
            let is_same = |own: &FunctionReport| (own.module, &own.range) == (routine.module, &routine.range);
            let place = functions.iter().position(is_same).unwrap_or_else(|| {
                functions.push(FunctionReport::timed(
                    routine.range.clone(),
                    routine.module,
                    routine.loops.clone(),
                    0.0,
                ));
                functions.len() - 1
            });
            let stretch = |(at, times): (usize, u64)| {
                let address = routine.code.instructions[at].address();
                (address, address, times)
            };
            functions[place].stretches = counts.into_iter().map(stretch).collect();
            functions[place].shapes = shapes;
        }
    }
}
