//! Nothing may flow from one of the loops to fuse, through the code between them, into a later one.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use stridescope_program::evolution::{Kind, Recurrence, Uses, Variable};
use stridescope_program::x86::{self, Register};
use stridescope_store::facts::{AccessType, Site};

use super::control::flow;
use super::coverage::belongs_to;
use super::verdict::{Objection, Proved, blocked, unknown};
use crate::advice::code::{Code, frames};
use crate::advice::model::Reference;
use crate::advice::occurrence::Occurrence;
use crate::advice::plan::{Height, rotated_in};

/// Beyond this many instructions, two loops are no neighbours.
const MAX_INSTRUCTIONS: usize = 4000;

/// An instruction, by its function's number and its own.
type At = (usize, usize);

/// What holds a result of an earlier loop, and where that came from.
#[derive(Clone, Default, PartialEq)]
struct Taint {
    registers: BTreeMap<Register, At>,
    /// Bytes of frames, by function and name.
    frames: BTreeMap<(usize, u64), At>,
    arrays: BTreeMap<usize, At>,
}

struct Gap<'s> {
    codes: &'s [Code<'s>],
    height: Height,
    /// The loops before the gap, and the one after it.
    earlier: &'s [&'s Occurrence<'s>],
    next: &'s Occurrence<'s>,
    /// The loads in the gap, of what the earlier loops write.
    early_reads: RefCell<BTreeSet<At>>,
}

impl Taint {
    fn add(&mut self, other: &Self) {
        other.registers.iter().for_each(|(key, from)| _ = self.registers.entry(*key).or_insert(*from));
        other.frames.iter().for_each(|(key, from)| _ = self.frames.entry(*key).or_insert(*from));
        other.arrays.iter().for_each(|(key, from)| _ = self.arrays.entry(*key).or_insert(*from));
    }
}

fn arrays_of(site: &Site) -> impl Iterator<Item = usize> {
    site.arrays.iter().map(|(array, _)| *array)
}

impl Gap<'_> {
    fn number(&self, own: &Occurrence) -> usize {
        self.codes.iter().position(|code| std::ptr::eq(code, own.code)).unwrap_or(0)
    }

    fn top(&self, own: &Occurrence) -> usize {
        own.loop_at(own.level(self.height))
    }

    fn holds(&self, own: &Occurrence, (function, at): At) -> bool {
        function == self.number(own) && own.code.is_in(at, self.top(own))
    }

    fn last(&self) -> &Occurrence<'_> {
        self.earlier[self.earlier.len() - 1]
    }

    fn place(&self, (function, at): At) -> String {
        self.codes[function].place(at)
    }

    /// Control is followed out of the earlier loop's function, and into the next one's.
    fn successors(&self, (function, at): At) -> Vec<At> {
        let (code, start) =
            (&self.codes[function], |own: &Occurrence| Some(own.code.instructions[0].address()));
        let (target, is_apart) =
            (code.instructions[at].branch_target(), !std::ptr::eq(self.last().code, self.next.code));
        match code.instructions[at].flow() {
            x86::Flow::Call | x86::Flow::Jump if is_apart && target == start(self.next) => {
                vec![(self.number(self.next), 0)]
            }
            x86::Flow::Call if is_apart && target == start(self.last()) => Vec::new(),
            x86::Flow::Return if is_apart && function == self.number(self.last()) => {
                let callers = self
                    .codes
                    .iter()
                    .enumerate()
                    .filter(|(_, other)| other.function.process == code.function.process);
                let returns = |(number, other): (usize, &Code)| {
                    let calls = (0..other.instructions.len()).filter(|call| {
                        other.is_call(*call)
                            && other.instructions[*call].branch_target() == start(self.last())
                    });
                    calls.flat_map(|call| other.taken_from(call)).map(|to| (number, to)).collect::<Vec<_>>()
                };
                callers.flat_map(returns).collect()
            }
            _ => code.taken_from(at).map(|to| (function, to)).collect(),
        }
    }

    /// The edges of the ways from the earlier loop's end to the next one's start.
    fn edges(&self) -> Result<BTreeSet<(At, At)>, Objection> {
        let (mut edges, mut seen) = (BTreeSet::new(), BTreeSet::new());
        let mut pending: Vec<At> = self
            .last()
            .code
            .executed_in(self.top(self.last()))
            .map(|at| (self.number(self.last()), at))
            .collect();
        while let Some(from) = pending.pop().filter(|_| seen.len() < MAX_INSTRUCTIONS) {
            for to in self.successors(from).into_iter().filter(|to| !self.holds(self.last(), *to)) {
                edges.insert((from, to));
                pending.extend((!self.holds(self.next, to) && seen.insert(to)).then_some(to));
            }
        }
        let mut arriving: BTreeSet<At> =
            edges.iter().map(|(_, to)| *to).filter(|to| self.holds(self.next, *to)).collect();
        while let earlier @ [_, ..] = &edges
            .iter()
            .filter(|(from, to)| arriving.contains(to) && !arriving.contains(from))
            .map(|edge| edge.0)
            .collect::<Vec<_>>()[..]
        {
            arriving.extend(earlier);
        }
        edges.retain(|(_, to)| arriving.contains(to));
        if edges.is_empty() || !pending.is_empty() {
            Err(unknown("the trace does not hold the code between the loops"))
        } else {
            Ok(edges)
        }
    }

    /// The arrays that some loops access, or only those that they write.
    fn arrays(&self, loops: &[&Occurrence], only_written: bool) -> BTreeSet<usize> {
        let of_loop = |own: &&Occurrence| {
            let references = own.kernel.nest.references_in(own.kernel.path()[own.level(self.height)]);
            let in_frame = |site: usize| {
                own.code
                    .instruction_of(site)
                    .is_some_and(|at| own.code.accesses_frame(at) || own.code.is_call(at))
            };
            references
                .filter(|each| (each.writes || !only_written) && !in_frame(each.site))
                .filter_map(|each| each.array)
                .collect::<Vec<_>>()
        };
        loops.iter().flat_map(of_loop).collect()
    }

    /// All that the earlier loops' functions access, where the next loop has another. A compiler loads scalars early.
    fn read_ahead(&self) -> BTreeSet<usize> {
        let codes =
            self.earlier.iter().map(|own| own.code).filter(|code| !std::ptr::eq(*code, self.next.code));
        let of_code = |code: &Code| {
            let own =
                (0..code.instructions.len()).filter(|at| !code.accesses_frame(*at) && !code.is_call(*at));
            own.flat_map(|at| code.sites_at(at))
                .flat_map(|site| arrays_of(&code.facts.sites[*site]))
                .collect::<Vec<_>>()
        };
        codes.flat_map(of_code).collect()
    }

    /// Adds what the last loop before the gap leaves in its variables.
    fn leave(&self, taint: &mut Taint) -> Result<(), Objection> {
        let (own, function) = (self.last(), self.number(self.last()));
        let flow = flow(own, own.level(self.height))?;
        let graph = &flow.graph;
        let exits =
            graph.exits.iter().filter(|exit| exit.to.is_some_and(|to| own.code.was_taken(exit.from, to)));
        let changed: Vec<(Variable, usize)> = exits.flat_map(|exit| exit.changed.iter().copied()).collect();
        let uses = Uses::new(graph, own.code, flow.live_out(own.code));
        for (variable, value) in changed {
            let runs_on = |id: usize| {
                uses.is_live(id)
                    && uses.recurrence(id) != Recurrence::Induction
                    && graph.origins([value]).contains(id)
            };
            let from = (graph.depends_on_data(value) || graph.carried_by(flow.index).any(runs_on))
                .then(|| (function, graph.values[graph.original(value)].at));
            match (variable, from) {
                (Variable::Register(register), Some(from)) => _ = taint.registers.insert(register, from),
                (Variable::Register(register), None) => _ = taint.registers.remove(&register),
                (Variable::Slot(first, _), _) => flow
                    .stores_to(own.code, first)
                    .for_each(|store| self.store((function, store), from, taint)),
            }
        }
        Ok(())
    }

    fn store(&self, (function, at): At, from: Option<At>, taint: &mut Taint) {
        let code = &self.codes[function];
        for byte in code
            .operation(at)
            .accesses
            .iter()
            .filter(|_| code.accesses_frame(at))
            .filter_map(|access| access.named_bytes())
            .flatten()
        {
            _ = if let Some(from) = from {
                taint.frames.insert((function, byte), from)
            } else {
                taint.frames.remove(&(function, byte))
            };
        }
        let arrays = code.sites_at(at).iter().flat_map(|site| arrays_of(&code.facts.sites[*site]));
        taint.arrays.extend(arrays.filter_map(|array| Some((array, from?))));
    }

    /// The result of an earlier loop that an instruction's load may read.
    fn loaded(&self, (function, at): At, taint: &Taint) -> Option<At> {
        let code = &self.codes[function];
        match code
            .operation(at)
            .accesses
            .first()
            .filter(|_| code.operation(at).loads())?
            .named_bytes()
            .filter(|_| code.accesses_frame(at))
        {
            Some(mut bytes) => bytes.find_map(|byte| taint.frames.get(&(function, byte)).copied()),
            None => code
                .sites_at(at)
                .iter()
                .flat_map(|site| arrays_of(&code.facts.sites[*site]))
                .find_map(|array| taint.arrays.get(&array).copied()),
        }
    }

    fn execute(&self, here @ (function, at): At, taint: &mut Taint) -> Result<(), Objection> {
        let (code, operation) = (&self.codes[function], self.codes[function].operation(at));
        let sites = || {
            code.sites_at(at)
                .iter()
                .map(|site| &code.facts.sites[*site])
                .filter(|_| !code.accesses_frame(at) && !code.is_call(at))
        };
        let is_remainder = sites().any(|site| self.is_earlier(site));
        let touches =
            |arrays: BTreeSet<usize>| sites().flat_map(arrays_of).any(|array| arrays.contains(&array));
        let reads_results = operation.loads() && touches(self.arrays(self.earlier, true));
        let arguments = code.is_call(at).then(|| code.pure_arguments(at)).flatten();
        if code.is_call(at)
            && arguments.is_none()
            && self.successors(here).iter().all(|(own, _)| *own == function)
        {
            return Err(unknown(format!(
                "{} makes a call between the loops, whose effects were not checked",
                self.place(here)
            )));
        }
        let is_preheader = sites().any(belongs_to(self.next, self.height))
            || sites().all(|site| code.facts.location_of(site).is_none_or(|at| at.line.is_none()));
        if !is_remainder
            && operation.stores()
            && touches(&self.arrays(self.earlier, false) | &self.read_ahead())
        {
            return Err(unknown(format!("{} writes to the loops' data between them", self.place(here))));
        }
        let read = operation
            .read()
            .chain(arguments.clone().into_iter().flatten())
            .find_map(|register| taint.registers.get(&register).copied());
        let from = read.or(self.loaded(here, taint)).or(reads_results.then_some(here));
        self.early_reads
            .borrow_mut()
            .extend((reads_results && !is_remainder && !is_preheader).then_some(here));
        if operation.instruction.flow() == x86::Flow::ConditionalJump
            && from.is_some()
            && !self.is_remainder(here)
        {
            return Err(unknown(format!(
                "at {} a result of the earlier loop decides what runs before the later one",
                self.place(here)
            )));
        }
        let written = if code.is_call(at) {
            &Register::RESULTS[..usize::from(arguments.is_some()) * Register::RESULTS.len()]
        } else {
            &operation.written[..]
        };
        for register in written.iter().filter(|own| **own != Register::STACK_POINTER) {
            _ = if let Some(from) = from {
                taint.registers.insert(*register, from)
            } else {
                taint.registers.remove(register)
            };
        }
        if operation.stores() && operation.stack_step_bytes == 0 && !code.is_call(at) && !is_remainder {
            self.store(here, from, taint);
        }
        Ok(())
    }

    /// Whether an instruction stems from the source of an earlier loop.
    fn is_remainder(&self, (function, at): At) -> bool {
        let site = Site { location: self.codes[function].location(at), ..Site::default() };
        self.is_earlier(&site)
    }

    /// The next loop may be another call of the same source.
    fn is_earlier(&self, site: &Site) -> bool {
        let is_in_next_call = self
            .next
            .call(self.height)
            .is_some_and(|call| frames(self.next.program.facts, site.location).any(|at| at == call));
        self.earlier.iter().any(|own| belongs_to(own, self.height)(site))
            && !(is_in_next_call && belongs_to(self.next, self.height)(site))
    }

    /// Carries the taint through the gap.
    fn cross(&self, taint: &Taint) -> Result<Taint, Objection> {
        let (edges, mut arriving) = (self.edges()?, Taint::default());
        let mut before: BTreeMap<At, Taint> = BTreeMap::new();
        let mut pending: Vec<(At, Taint)> = edges
            .iter()
            .filter(|(from, _)| self.holds(self.last(), *from))
            .map(|(_, to)| (*to, taint.clone()))
            .collect();
        while let Some((here, mut state)) = pending.pop() {
            if self.holds(self.next, here) {
                arriving.add(&state);
                continue;
            }
            if let Some(known) = before.get(&here) {
                let arrived = std::mem::replace(&mut state, known.clone());
                state.add(&arrived);
                if state == *known {
                    continue;
                }
            }
            before.insert(here, state.clone());
            self.execute(here, &mut state)?;
            pending.extend(
                edges
                    .range((here, (0, 0))..)
                    .take_while(|(from, _)| *from == here)
                    .map(|(_, to)| (*to, state.clone())),
            );
        }
        Ok(arriving)
    }

    /// The next loop must start from nothing that an earlier one gives.
    fn enter(&self, taint: &Taint) -> Result<(), Objection> {
        let (own, function) = (self.next, self.number(self.next));
        let flow = flow(own, own.level(self.height))?;
        let (graph, uses) = (
            &flow.graph,
            Uses::new(
                &flow.graph,
                own.code,
                flow.live_out(own.code).into_iter().filter(|out| out.is_certain).collect(),
            ),
        );
        // Such a value is an element, and the dependence test has judged its read.
        let primed: Vec<usize> = rotated_in(own.code, flow, flow.index)
            .into_iter()
            .map(|(id, _)| graph.values[id].inputs[0])
            .collect();
        let used = (0..graph.values.len())
            .filter(|id| uses.is_live(*id) && !(primed.contains(id) && uses.users(*id).len() == 1));
        let of_entry = |id: usize| match graph.values[id].kind {
            Kind::Entry(Variable::Register(register)) => taint.registers.get(&register).copied(),
            Kind::Entry(Variable::Slot(first, _)) => {
                let mut readers = graph.slots.iter().filter(|(_, bytes)| bytes.contains(&first));
                readers.find_map(|(at, _)| self.loaded((function, *at), taint))
            }
            _ => None,
        };
        primed
            .iter()
            .filter_map(|id| of_entry(*id))
            .for_each(|load| _ = self.early_reads.borrow_mut().remove(&load));
        let from_memory = || {
            graph
                .effects
                .iter()
                .filter(|(_, effect)| effect.loaded.is_some())
                .find_map(|(at, _)| self.loaded((function, *at), taint))
        };
        let is_sum = |id: &usize| {
            matches!(graph.values[*id].kind, Kind::Carried(..))
                && matches!(uses.recurrence(*id), Recurrence::Reduction { .. })
        };
        let mut others =
            used.clone().filter(|id| uses.users(*id).is_empty() || !uses.users(*id).iter().all(is_sum));
        match ({ used }.find_map(of_entry), from_memory()) {
            (Some(from), _) if others.all(|id| of_entry(id).is_none()) => Err(unknown(format!(
                "the later loop goes on from the result at {}, whose order would change",
                self.place(from)
            ))),
            (Some(from), _) => Err(blocked(format!(
                "the later loop uses a value from {}, which needs the earlier loop to have ended",
                self.place(from)
            ))),
            (_, Some(from)) => Err(unknown(format!(
                "the later loop may read a value from {}, which needs the earlier loop to have ended",
                self.place(from)
            ))),
            _ => self.early_reads.borrow().first().map_or(Ok(()), |at| {
                Err(unknown(format!("{} reads the loops' data between them", self.place(*at))))
            }),
        }
    }

    /// What a loop's source accesses before the compiled loop starts, or in one place throughout, is no part of the
    /// dependence test. No other loop may write it, nor use it if it is written.
    fn check_fixed(&self, own: &Occurrence, others: &[&Occurrence]) -> Result<(), Objection> {
        let (code, top, facts) = (own.code, own.level(self.height), own.code.facts);
        let (nest, node, belongs) = (own.kernel.nest, own.kernel.path()[top], belongs_to(own, self.height));
        let variables = |each: &Occurrence| {
            let (nest, node) = (each.kernel.nest, each.kernel.path()[each.level(self.height)]);
            let is_own = |site: usize| {
                each.code
                    .instruction_of(site)
                    .is_some_and(|at| each.code.accesses_frame(at) || each.code.is_call(at))
            };
            // Its prologue and its remainder reach a little further.
            let widened = |one: &Reference| {
                let bytes = 2 * one.stride(each.level(self.height)).unsigned_abs();
                Reference {
                    extent: (one.extent.0.saturating_sub(bytes), one.extent.1.saturating_add(bytes)),
                    ..one.clone()
                }
            };
            nest.references_in(node).filter(move |one| !is_own(one.site)).map(widened).collect::<Vec<_>>()
        };
        let theirs: Vec<_> = others.iter().flat_map(|other| variables(other)).collect();
        let mut fixed = variables(own).into_iter().filter(|one| nest.is_variable(one, node));
        let met = fixed
            .find(|one| {
                theirs.iter().any(|other| {
                    (one.writes || other.writes) && one.array == other.array && one.may_overlap(other)
                })
            })
            .map(|one| one.site);

        let first = code.executed_in(self.top(own)).map(|at| code.rank(at)).min().unwrap_or(0);
        let may_be_hoisted =
            own.written(top).is_none_or(|loops| loops[0].fixed_elements(loops[0]).next().is_some());
        let is_ahead = |at: usize| {
            code.rank(at) < first
                && !code.accesses_frame(at)
                && code.in_loop[at] == code.loops[self.top(own)].parent
        };
        let is_met = |number: &usize| {
            let site = &facts.sites[*number];
            let in_header = own.written(top).is_some_and(|loops| loops[0].holds(facts, site.location));
            let is_own = belongs(site)
                || in_header
                || site.access_type == AccessType::Load
                    && facts.location_of(site).is_none_or(|at| at.line.is_none());
            let meeting = self.arrays(others, site.access_type == AccessType::Load);
            is_own
                && (may_be_hoisted || site.access_type != AccessType::Load)
                && arrays_of(site).any(|array| meeting.contains(&array))
        };
        let ahead = (0..code.instructions.len())
            .filter(|at| code.executions(*at) > 0 && is_ahead(*at))
            .flat_map(|at| code.sites_at(at))
            .copied()
            .find(is_met);
        match met.or(ahead).and_then(|site| code.instruction_of(site)) {
            Some(at) => Err(unknown(format!(
                "{} uses an element outside its loop's sweep, which another of the loops may reach",
                code.place(at)
            ))),
            None => Ok(()),
        }
    }
}

/// For loops in the order in which they run.
pub(super) fn keeps_apart(sequence: &[&Occurrence], height: Height) -> Proved {
    let mut taint = Taint::default();
    let gap = |place: usize| Gap {
        codes: sequence[0].program.codes,
        height,
        earlier: &sequence[..place],
        next: sequence[place],
        early_reads: Default::default(),
    };
    for own in (1..sequence.len()).map(gap) {
        own.leave(&mut taint)?;
        taint = own.cross(&taint)?;
        own.enter(&taint)?;
    }
    for (place, own) in sequence.iter().enumerate() {
        gap(1).check_fixed(own, &[&sequence[..place], &sequence[place + 1..]].concat())?;
    }
    Ok(None)
}
