//! Takes a loop back to its first iteration.
//!
//! Scalar evolution gives each variable's first value as a polynomial in values from before the loop. Those may be gone,
//! but the variables that the loop keeps tell enough of them: each gives an equation, in which the iterations so far are
//! one more unknown.

mod equations;

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::value::signed;
use super::{Leap, Machine, Place, Value};
use crate::code::Code;
use crate::evolution::{Graph, Id, Kind, Polynomial, Region, Variable};
use crate::x86::{Flow, Operand, Operation, Register};
use equations::Equations;

/// The iterations so far.
const DONE: Id = Id::MAX;
const MAX_ITERATIONS: i64 = 1 << 36;
const MAX_ROUNDS: usize = 10;
const PROLOGUE_INSTRUCTIONS: usize = 8;

struct Known {
    variable: Variable,
    first_value: Polynomial,
    is_written: bool,
    is_live: bool,
}

/// What the code before a loop leaves in its variables.
pub struct Preheader {
    /// For each way in.
    entries: Vec<Vec<Known>>,
    /// Each with its address and size.
    loads: FxHashMap<Id, (Polynomial, u32)>,
}

/// The instructions that lead to a loop, in the iteration of the one around it.
fn leading_to(code: &Code, index: usize, entry: usize) -> Vec<bool> {
    let mut arriving = vec![Vec::new(); code.instructions.len()];
    (0..arriving.len()).for_each(|from| code.successors(from).for_each(|to| arriving[to].push(from)));
    let (mut found, mut pending) = (vec![false; arriving.len()], Vec::from_iter(code.members(index)));
    while let Some(at) = pending.pop() {
        let earlier = arriving[at].iter().filter(|from| at != entry && !code.is_in(**from, index));
        pending.extend(earlier.filter(|from| !std::mem::replace(&mut found[**from], true)));
    }
    found
}

/// Takes out the rest of each earlier loop that can only be left for ours by an invariant test at its start. gcc makes such
/// a loop for when an inner one has no iterations.
fn skip_empty_variants(code: &Code, index: usize, leading: &mut [bool]) {
    for other in (0..code.loops.len())
        .filter(|own| *own != index && code.loops[*own].parent == code.loops[index].parent)
    {
        let Some(header) = code.header(other).filter(|at| leading[*at]) else { continue };
        let Some(test) = (header..leading.len()).find(|at| code.instructions[*at].flow() != Flow::Next)
        else {
            continue;
        };
        let members = Vec::from_iter(code.members(other));
        let stays = |register: Register| {
            register == Register::FLAGS
                || members.iter().all(|at| !code.operation(*at).written.contains(&register))
        };
        let leaves = |at: &&usize| {
            code.successors(**at).any(|to| !code.is_in(to, other) && (leading[to] || code.is_in(to, index)))
        };
        if (header..=test).all(|at| code.operation(at).read().all(stays))
            && members.iter().all(|at| !code.operation(*at).stores())
            && members.iter().filter(leaves).eq([&test])
        {
            members.iter().filter(|at| !(header..=test).contains(at)).for_each(|at| leading[*at] = false);
        }
    }
}

/// Whether an instruction reads a variable, and whether it writes it.
fn uses(operation: &Operation, variable: Variable) -> [bool; 2] {
    match variable {
        Variable::Register(register) => {
            [operation.read().any(|own| own == register), operation.written.contains(&register)]
        }
        Variable::Slot(first, end) => {
            let bytes = operation.accesses.first().and_then(|own| own.named_bytes()).unwrap_or_default();
            [operation.loads(), operation.stores()].map(|does| does && bytes.start < end && first < bytes.end)
        }
    }
}

/// Whether an iteration may read a variable before it writes it.
fn is_live(code: &Code, index: usize, header: usize, variable: Variable) -> bool {
    let (mut pending, mut seen) = (vec![header], FxHashSet::from_iter([header]));
    while let Some(at) = pending.pop() {
        match uses(code.operation(at), variable) {
            [true, _] => return true,
            [_, true] => {}
            _ => pending.extend(code.successors(at).filter(|to| code.is_in(*to, index) && seen.insert(*to))),
        }
    }
    false
}

fn place_of(variable: Variable, machine: &Machine) -> Option<Place> {
    match variable {
        Variable::Register(register) => register.number().map(Place::Register),
        Variable::Slot(first, end) => {
            let (base, displacement) = crate::x86::Access::named(first);
            let address = machine.registers[base?.number()?].bits()?.wrapping_add(displacement);
            [4, 8]
                .contains(&(end - first))
                .then_some(Place::Memory { address, size_bytes: (end - first) as u32 })
        }
    }
}

/// Polynomials know no width, and a negative `int` is likelier than an address or a count in its range.
fn integer(bits: u64) -> i64 {
    if bits >> 32 == 0 { signed(bits, 4) } else { bits.cast_signed() }
}

impl Preheader {
    pub fn of(code: &Code, index: usize) -> Option<Self> {
        let (header, entry) =
            (code.header(index)?, code.loops[index].parent.map_or(Some(0), |own| code.header(own))?);
        let mut leading = leading_to(code, index, entry);
        skip_empty_variants(code, index, &mut leading);
        leading[entry].then_some(())?;
        let has_frame_pointer = (0..PROLOGUE_INSTRUCTIONS.min(code.instructions.len())).any(|at| {
            code.operation(at).written == [Register::FRAME_POINTER]
                && code.operation(at).inputs == [Operand::Register(Register::STACK_POINTER)]
        });
        let before = || (0..leading.len()).filter(|at| leading[*at]).map(|at| code.operation(at));
        // A callee may have changed what it was given the address of.
        let has_calls = before().any(|own| own.instruction.flow() == Flow::Call);
        let pointed_at =
            FxHashSet::from_iter(before().flat_map(|own| &own.inputs).filter_map(|input| match input {
                Operand::Address(own) if has_calls => Some((own.base, own.displacement)),
                _ => None,
            }));
        let slot = |at: usize| -> Option<Range<u64>> {
            let access =
                code.operation(at).accesses.first().filter(|_| code.operation(at).stack_step_bytes == 0)?;
            let (base, displacement) = (access.address.base?, access.address.displacement);
            let is_in_frame =
                base == Register::STACK_POINTER || has_frame_pointer && base == Register::FRAME_POINTER;
            access.named_bytes().filter(|_| is_in_frame && !pointed_at.contains(&(Some(base), displacement)))
        };
        let follows = |_, to: usize| leading[to] && to != entry;
        let graph =
            Graph::of(&Region { code, entry, follows: &follows, slot: &slot, pure_arguments: &|_| None })?;
        let members = Vec::from_iter(code.members(index));
        let variables = graph.values.iter().map_while(|own| match own.kind {
            Kind::Entry(variable) => Some(variable),
            _ => None,
        });
        let known = |changed: &[(Variable, Id)], (variable, id): (Variable, Id)| {
            let may_be_clobbered = match variable {
                Variable::Register(own) if own == Register::STACK_POINTER || own.number().is_none() => {
                    return None;
                }
                Variable::Register(own) => Register::caller_saved().any(|other| other == own) && has_calls,
                Variable::Slot(..) => false,
            };
            let id = changed.iter().find(|(own, _)| *own == variable).map_or(id, |(_, id)| *id);
            let is_written = members.iter().any(|at| uses(code.operation(*at), variable)[1]);
            let is_live = is_live(code, index, header, variable);
            let first_value = graph.values[id].polynomial.clone();
            (is_live || !is_written && !may_be_clobbered).then_some(Known {
                variable,
                first_value,
                is_written,
                is_live,
            })
        };
        let entries = graph.exits.iter().filter(|exit| exit.to == Some(header));
        let entries = entries
            .map(|exit| variables.clone().zip(0..).filter_map(|own| known(&exit.changed, own)).collect());
        let load = |(id, value): (Id, &crate::evolution::Value)| {
            let address = value.selectors.first().filter(|_| value.kind == Kind::Load)?;
            let size_bytes =
                code.operation(value.at).accesses[0].size_bytes.filter(|own| [4, 8].contains(own))?;
            Some((id, (graph.values[*address].polynomial.clone(), size_bytes)))
        };
        Some(Self {
            entries: entries.collect(),
            loads: graph.values.iter().enumerate().filter_map(load).collect(),
        })
    }

    /// Takes the equations as far as they go. Memory may have changed since, so it is the last resort.
    fn solve(
        &self,
        equations: &mut Equations,
        is_done: impl Fn(&Equations) -> bool,
        wanted: &[Id],
        machine: &mut Machine,
    ) -> Option<()> {
        for _ in 0..MAX_ROUNDS {
            if equations.solve()? {
                continue;
            }
            if is_done(equations) {
                break;
            }
            for id in equations.unknowns().into_iter().chain(wanted.iter().copied()) {
                let Some((address, size_bytes)) =
                    self.loads.get(&id).filter(|_| equations.value_of(id).is_none())
                else {
                    continue;
                };
                let bits =
                    equations.evaluated(address).and_then(|own| machine.memory.read(own, *size_bytes).bits());
                bits.into_iter().for_each(|bits| equations.add(&Polynomial::symbol(id), None, integer(bits)));
            }
        }
        Some(())
    }

    /// Of the variables that the loop carries: all that step, and those others that the equations give.
    fn first_values(
        &self,
        entry: &[Known],
        leap: &Leap,
        machine: &mut Machine,
        uses_dead: bool,
    ) -> Option<Vec<(Place, Option<u64>)>> {
        let (mut equations, mut carried) = (Equations::default(), Vec::new());
        for own in entry.iter().filter(|own| own.is_live || uses_dead) {
            let Some(place) = place_of(own.variable, machine) else { continue };
            let seen = leap.steps.iter().find(|(other, _)| *other == place).map(|(_, step)| *step);
            let now = if own.is_written { seen.flatten() } else { Some(0) }.zip(machine.get(place).bits());
            if let Some((step, bits)) = now {
                equations.add(&own.first_value, Some((DONE, step.cast_signed())), integer(bits));
            }
            carried.extend(
                (own.is_written && now.is_none_or(|(step, _)| step != 0)).then_some((place, own, now)),
            );
        }
        let first_value = |equations: &Equations, (_, own, now): &(Place, &Known, Option<(u64, u64)>)| {
            let rewound = now
                .zip(equations.value_of(DONE))
                .map(|((step, bits), done)| bits.wrapping_sub(step.wrapping_mul(done as u64)));
            rewound.or_else(|| equations.evaluated(&own.first_value))
        };
        let steps = || carried.iter().filter(|(.., now)| now.is_some());
        let wanted = Vec::from_iter(carried.iter().flat_map(|(_, own, _)| own.first_value.symbols()));
        self.solve(
            &mut equations,
            |equations| carried.iter().all(|own| first_value(equations, own).is_some()),
            &wanted,
            machine,
        )?;
        let is_whole_number =
            equations.value_of(DONE).is_some_and(|done| (0..MAX_ITERATIONS).contains(&done));
        (is_whole_number || steps().next().is_none()).then_some(())?;
        let all = Vec::from_iter(carried.iter().map(|own| (own.0, first_value(&equations, own))));
        all.iter().any(|(_, value)| value.is_some()).then_some(all)
    }

    /// At the loop's header. Changes nothing unless where the loop began is certain. Says whether all its variables are known.
    pub fn rewind(&self, leap: &Leap, machine: &mut Machine, depth: usize) -> Option<bool> {
        // Dead variables add equations, but those are more often wrong.
        let of_entry = |own: &Vec<Known>| {
            [false, true].into_iter().find_map(|uses_dead| self.first_values(own, leap, machine, uses_dead))
        };
        let all = Vec::from_iter(self.entries.iter().filter_map(of_entry));
        let values = all.first().filter(|first| all.iter().all(|own| own == *first))?;
        // A variable that the code before the loop does not set, such as a global, has stepped as often as the others.
        let done = values.iter().find_map(|(place, first)| {
            let (_, step) = leap.steps.iter().find(|(own, _)| own == place)?;
            let distance = machine.get(*place).bits()?.wrapping_sub((*first)?);
            distance.cast_signed().checked_div((*step)?.cast_signed())
        });
        done.into_iter().for_each(|done| leap.take(machine, done.cast_unsigned().wrapping_neg(), depth));
        for (place, value) in values.iter().filter_map(|(place, value)| Some((*place, (*value)?))) {
            machine.set(place, Value::known(value));
        }
        Some(values.iter().all(|(_, value)| value.is_some()))
    }
}

impl Machine<'_> {
    /// Forgets the part of the frame that a loop writes and that was read after the sample, since that is from other
    /// iterations than the registers. Says whether there is any.
    pub fn forget_late_variables(&mut self, code: &Code, index: usize) -> bool {
        let stores = code
            .members(index)
            .map(|at| code.operation(at))
            .filter(|own| own.stack_step_bytes == 0 && own.instruction.flow() != Flow::Call);
        let in_frame = stores
            .filter(|own| own.stores() && own.instruction.addresses_frame())
            .filter_map(|own| own.accesses.first());
        let late = Vec::from_iter(in_frame.filter_map(|own| {
            let address = self.address_of(own).bits().filter(|address| self.late_frame.contains(address))?;
            Some((address, own.size_bytes?))
        }));
        for &(address, size_bytes) in &late {
            self.memory.read(address, 4);
            self.memory.forget(address, size_bytes.into());
        }
        !late.is_empty()
    }
}
