//! One walk from a sample: out of the loops that it lies in, through the whole of the outermost, and on through its callers.

mod loops;

use std::hash::BuildHasher;
use std::rc::Rc;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use stridescope_program::emulation::{DeepSnapshot, Machine, Next, Value};
use stridescope_program::x86::{Access, Flow};

use super::nest::{Context, Executed, Invocation, Nest, Survey};
use super::routine::{Routine, Routines};
use super::{Modules, Passed};
use loops::Open;

/// Instructions for a walk's first survey, and for each further one.
const MAX_SURVEY: (u32, u32) = (4_000_000, 1_500_000);
/// For the way to one, and those after which no other is begun.
const MAX_WAY: u32 = 1_000_000;
const MAX_BEFORE_SURVEY: u32 = 1_500_000;
const MAX_CALLERS: usize = 3;
const MAX_CALL_DEPTH: usize = 6;
const MAX_CONTEXT_INSTRUCTIONS: usize = 1 << 18;
/// As in the probe's pass, a loop may be divided if each of its iterations holds this many inner ones.
const LONG_ITERATION: u64 = 1 << 15;

/// Why a walk ends.
pub(super) enum Stop {
    Done,
    NeedsLateVariables,
    /// These loops cannot be part of a nest, so those inside them are to be nests of their own. Unless it is lasting,
    /// that is due to this one sample.
    Divide {
        headers: Vec<u64>,
        is_lasting: bool,
    },
}

/// What is done with the variables of the loop around the sample that the copy of the stack lacks.
#[derive(Clone, Copy, Default, PartialEq)]
enum Late {
    #[default]
    None,
    /// Their first values must follow from the code.
    Forgotten,
    /// They are taken as they were a moment later, which serves for a gain but for no proof.
    Trusted,
}

#[derive(Default)]
pub(super) struct Found {
    pub(super) surveys: Vec<Survey>,
    pub(super) passed: Vec<Passed>,
    /// Of the survey that is under way.
    nests: Vec<Nest>,
    shapes: u32,
}

/// A call that is under way.
struct Frame {
    /// The caller's context, and the call there.
    context: usize,
    call: usize,
    first_loop: usize,
}

pub(super) struct Walk<'w> {
    machine: Machine<'w>,
    routines: &'w mut Routines,
    modules: Modules<'w>,
    divided: &'w FxHashSet<u64>,
    sample: u64,
    contexts: Vec<Context>,
    /// By the caller's context, the call's address and the callee.
    callees: FxHashMap<(usize, u64, usize), usize>,
    frames: Vec<Frame>,
    /// The running function's context, and where its loops start among the open ones.
    context: usize,
    first_loop: usize,
    callers: usize,
    open: Vec<Open>,
    counters: Vec<u64>,
    invocations: Vec<Invocation>,
    /// The executions that the present one stands for.
    weight: u64,
    /// With those that were skipped.
    all_instructions: u64,
    runs: u64,
    /// The last shape's id, and the time of its end.
    previous: Option<(u32, u32)>,
    deadline: u32,
    late: Late,
    has_guessed: bool,
    /// Past the nest that the sample lies in.
    goes_on: bool,
    found: Found,
}

impl<'w> Walk<'w> {
    pub(super) fn new(
        snapshot: &'w mut dyn DeepSnapshot,
        routines: &'w mut Routines,
        modules: Modules<'w>,
        divided: &'w FxHashSet<u64>,
        sample: u64,
    ) -> Self {
        Self {
            machine: Machine::new(snapshot),
            routines,
            modules,
            divided,
            sample,
            contexts: Vec::new(),
            callees: FxHashMap::default(),
            frames: Vec::new(),
            context: 0,
            first_loop: 0,
            callers: 0,
            open: Vec::new(),
            counters: Vec::new(),
            invocations: Vec::new(),
            weight: 1,
            all_instructions: 0,
            runs: 0,
            previous: None,
            deadline: MAX_WAY,
            late: Late::None,
            has_guessed: false,
            goes_on: false,
            found: Found::default(),
        }
    }

    pub(super) fn instructions(&self) -> u32 {
        self.machine.clock()
    }

    pub(super) fn into_found(self) -> Found {
        self.found
    }

    /// By the place in the nest, so that two walks choose alike.
    fn draw(&self, salt: u64) -> u64 {
        let own = self.invocations.last().map_or(&self.counters[..], |own| &self.counters[own.position..]);
        FxBuildHasher.hash_one((salt, own)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40
    }

    fn routine(&self) -> &Rc<Routine> {
        &self.contexts[self.context].routine
    }

    fn add_context(&mut self, number: usize, path: Vec<u64>) -> Option<usize> {
        let routine = Rc::clone(&self.routines[number]);
        let first_number = self.contexts.last().map_or(0, |own| own.first_number + own.instructions.len());
        (first_number < MAX_CONTEXT_INSTRUCTIONS).then_some(())?;
        let instructions = vec![Executed::default(); routine.code.instructions.len()];
        self.contexts.push(Context { number, routine, path, first_number, instructions, is_opaque: false });
        Some(self.contexts.len() - 1)
    }

    /// Takes up a function in which the sample lies, or a call that led to it.
    fn join(&mut self, number: usize, address: u64, is_after_call: bool) -> Result<usize, Stop> {
        self.context = self.add_context(number, Vec::new()).ok_or(Stop::Done)?;
        let at = self.routine().code.index_of(address).ok_or(Stop::Done)?;
        self.join_loops(at.saturating_sub(is_after_call.into()));
        Ok(at)
    }

    /// For a walk that cannot go on. The loops inside the survey's root may do by themselves.
    fn lost(&self, is_lasting: bool) -> Stop {
        let has_inner_loops =
            |position: &usize| self.open.len() > 1 + position || self.open[*position].inner_iterations > 0;
        match (self.invocations.first().map(|own| own.position).filter(has_inner_loops), self.joined()) {
            (Some(position), _) => self.divide(position, is_lasting),
            (_, Some(_)) if self.late == Late::Forgotten => Stop::NeedsLateVariables,
            (_, Some(position)) if has_inner_loops(&position) => self.divide(position, false),
            _ => Stop::Done,
        }
    }

    fn divide(&self, position: usize, is_lasting: bool) -> Stop {
        let (context, index) = self.open[position].key;
        Stop::Divide { headers: self.contexts[context].routine.headers_from(index), is_lasting }
    }

    /// Where a value is needed. A loop whose leap has lost it, such as a time step that swaps buffers, is divided.
    fn blame(&self, value: Value) -> Result<(), Stop> {
        let is_to_blame = |position: &usize| {
            self.invocations.first().is_some_and(|own| own.position <= *position)
                && self.open.get(*position).is_some_and(|own| own.leaps > 0 && own.inner_iterations > 0)
        };
        value.lost_by().filter(is_to_blame).map_or(Ok(()), |position| Err(self.divide(position, true)))
    }

    fn access(&mut self, at: usize, operand: usize, access: &Access) -> Result<(), Stop> {
        let address = self.machine.address_of(access);
        if access.is_plain && address.bits().is_none() {
            self.blame(address)?;
            (!self.machine.has_lost_memory()).then_some(()).ok_or(Stop::Done)?;
        }
        let Some(top) = self.open.last_mut() else { return Ok(()) };
        top.note(address);
        let (key, in_loop, run) = ((self.context, at), top.key, top.run);
        for own in &mut self.invocations {
            let (position, times) = (own.position, self.weight / own.weight);
            let site = own.site(key, operand, in_loop);
            if site.observe(address.bits(), times, run, &self.counters[position..])
                && site.accesses >= LONG_ITERATION / 4
            {
                // A busy site that fitted all through a long iteration has broken in a later one.
                let is_long = |place: &usize| {
                    self.open[*place].key.0 == self.open[position].key.0
                        && (1..=self.open[*place].inner_iterations / LONG_ITERATION)
                            .contains(&self.counters[*place])
                };
                if let Some(long) = (position..self.open.len() - 1).rfind(is_long) {
                    return Err(self.divide(long, true));
                }
            }
        }
        Ok(())
    }

    /// Chooses for a branch on unknown data. It keeps to its loop, and otherwise takes either way that is not rare.
    fn guess(&mut self, routine: &Routine, ways: [Option<usize>; 2], at: usize) -> Result<bool, Stop> {
        self.blame(self.machine.condition())?;
        let [falls, jumps] = ways.map(|to| !routine.is_rare(to));
        if falls != jumps || routine.code.instructions[at].name() == "jp" {
            return Ok(jumps && !falls);
        }
        self.has_guessed |= self.is_between_nests();
        let inside = routine.code.in_loop[at]
            .map(|index| ways.map(|to| to.is_some_and(|to| routine.code.is_in(to, index))));
        Ok(match (inside, self.open.last_mut()) {
            (Some([falls, jumps]), Some(top)) if falls != jumps => {
                top.is_guessed = top.must_leave;
                jumps != top.must_leave
            }
            _ => self.draw(at as u64 + if self.is_between_nests() { self.sample << 20 } else { 0 }) % 2 == 1,
        })
    }

    fn branch(&mut self, routine: &Routine, at: usize, is_taken: Option<bool>) -> Result<usize, Stop> {
        let ways = [Some(at + 1), routine.target(at)];
        let (is_taken, condition) =
            (is_taken.map_or_else(|| self.guess(routine, ways, at), Ok)?, self.machine.condition());
        if let Some(first) = self.invocations.first() {
            let repeating = (first.position..self.open.len()).find(|place| self.counters[*place] > 0);
            let is_bent =
                repeating.is_some_and(|place| condition.is_bent_since(self.open[place].watch.began_at));
            let is_unforeseen = is_bent && !routine.is_rare(ways[usize::from(!is_taken)]);
            let own = &mut self.contexts[self.context].instructions[at];
            (own.ways[usize::from(is_taken)], own.is_unforeseen) = (true, own.is_unforeseen || is_unforeseen);
            self.open.last_mut().filter(|_| is_unforeseen).into_iter().for_each(|top| top.note(condition));
        }
        let stays = |is_taken: bool| {
            ways[usize::from(is_taken)]
                .zip(routine.code.in_loop[at])
                .is_some_and(|(to, index)| routine.code.is_in(to, index))
        };
        let is_taken =
            is_taken ^ (self.is_held(routine.code.in_loop[at]) && !stays(is_taken) && stays(!is_taken));
        ways[usize::from(is_taken)].ok_or_else(|| self.lost(false))
    }

    /// The context of a function that a call reaches, unless it is not followed.
    fn callee(&mut self, caller: usize, call: usize, target: Option<u64>) -> Option<usize> {
        let number = self
            .routines
            .at(target?, self.modules)
            .filter(|own| Some(self.routines[*own].range.start) == target)?;
        let address = self.contexts[caller].routine.code.instructions[call].address();
        if let Some(known) = self.callees.get(&(caller, address, number)) {
            return Some(*known).filter(|own| *own != usize::MAX);
        }
        let mut running = self.frames.iter().map(|own| own.context).chain([self.context]);
        let is_followed = self.frames.len() < MAX_CALL_DEPTH
            && running.all(|own| self.contexts[own].number != number)
            && !self.contexts[caller].routine.calls_math(call);
        let path = [&self.contexts[caller].path[..], &[address]].concat();
        let found = is_followed.then(|| self.add_context(number, path)).flatten();
        self.callees.insert((caller, address, number), found.unwrap_or(usize::MAX));
        found
    }

    fn call(&mut self, at: usize, target: Option<u64>) -> Result<usize, Stop> {
        let Some(callee) = self.callee(self.context, at, target) else {
            let may_return = !self.routine().is_rare(Some(at)) || self.routine().calls_math(at);
            self.previous = None;
            return self
                .machine
                .skip_function()
                .filter(|_| may_return)
                .map(|_| at + 1)
                .ok_or_else(|| self.lost(false));
        };
        self.frames.push(Frame { context: self.context, call: at, first_loop: self.first_loop });
        (self.context, self.first_loop) = (callee, self.open.len());
        Ok(0)
    }

    fn leave(&mut self, address: Option<u64>) -> Result<usize, Stop> {
        self.close_all()?;
        if let Some(Frame { context, call, first_loop }) = self.frames.pop() {
            (self.context, self.first_loop) = (context, first_loop);
            return Ok(call + 1);
        }
        self.callers += 1;
        self.late = Late::None;
        let address = address.filter(|_| self.callers <= MAX_CALLERS).ok_or(Stop::Done)?;
        let number = self.routines.at(address, self.modules).ok_or(Stop::Done)?;
        self.join(number, address, true)
    }

    fn jump(&mut self, routine: &Routine, at: usize, target: Option<u64>) -> Result<usize, Stop> {
        let is_direct = routine.code.instructions[at].flow() == Flow::Jump;
        if let Some(to) =
            if is_direct { routine.target(at) } else { target.and_then(|own| routine.code.index_of(own)) }
        {
            return Ok(to);
        }
        // Otherwise it calls a function as its last act, which it does in no loop.
        if routine.code.in_loop[at].is_some() || target.is_none() {
            return Err(self.lost(false));
        }
        let caller = self.frames.last().map(|own| (own.context, own.call));
        if let Some(callee) = caller.and_then(|(context, call)| self.callee(context, call, target)) {
            self.context = callee;
            return Ok(0);
        }
        (self.contexts[self.context].is_opaque, self.previous) = (true, None);
        let address = self.machine.skip_function();
        self.leave(address)
    }

    fn step(&mut self, routine: &Routine, at: usize) -> Result<usize, Stop> {
        if at >= routine.code.instructions.len() || self.machine.clock() > self.deadline {
            return Err(self.lost(true));
        }
        self.arrive(routine, at)?;
        let operation = routine.code.operation(at);
        if !self.invocations.is_empty() {
            self.all_instructions = self.all_instructions.saturating_add(self.weight);
            let times = &mut self.contexts[self.context].instructions[at].times;
            *times = times.saturating_add(self.weight);
            operation
                .accesses
                .iter()
                .enumerate()
                .try_for_each(|(operand, own)| self.access(at, operand, own))?;
        }
        let context = &mut self.contexts[self.context];
        let copies_vectors = routine.code.in_loop[at].is_none_or(|index| !routine.is_innermost[index]);
        match self.machine.execute(
            operation,
            context.first_number + at,
            &mut context.instructions[at].memos,
            copies_vectors,
        ) {
            Next::On => Ok(at + 1),
            Next::Branch(is_taken) => self.branch(routine, at, is_taken),
            Next::Jump(target) => self.jump(routine, at, target),
            Next::Call(target) => self.call(at, target),
            Next::Return(address) => self.leave(address),
            Next::Trap => Err(self.lost(false)),
        }
    }

    /// `address` is the next instruction to run, in the function with that number.
    pub(super) fn run(&mut self, number: usize, address: u64, trusts_late: bool, goes_on: bool) -> Stop {
        self.goes_on = goes_on;
        let mut next = self.join(number, address, false);
        if let Some(outermost) = self.open.first().map(|own| own.key.1) {
            let routine = Rc::clone(self.routine());
            self.late = match trusts_late {
                true => Late::Trusted,
                false if self.machine.forget_late_variables(&routine.code, outermost) => Late::Forgotten,
                false => Late::None,
            };
        }
        loop {
            let Ok(mut at) = next else { return next.err().unwrap_or(Stop::Done) };
            let (context, routine) = (self.context, Rc::clone(self.routine()));
            next = loop {
                match self.step(&routine, at) {
                    Ok(to) if self.context == context => at = to,
                    other => break other,
                }
            };
        }
    }
}
