//! Runs a region once, on symbols in place of numbers.

use rustc_hash::FxHashMap;

use super::control::Control;
use super::{Effect, Exit, Graph, Id, Kind, MAX_INSTRUCTIONS, Polynomial, Region, Value, Variable};
use crate::x86::{Address, Condition, Flow, Operand, Operation, Operator, Register};

/// Each variable's value.
type State = Vec<Id>;

struct Builder<'r> {
    region: &'r Region<'r>,
    control: &'r Control,
    graph: Graph,
    /// Sorted. Value `n` is the entry value of variable `n`.
    variables: Vec<Variable>,
    /// The first value that each computation gave, so that the copies which compilers make are equal.
    numbered: FxHashMap<(String, Vec<Polynomial>), Id>,
    /// At the end of each block so far.
    states: Vec<State>,
}

/// Every register, and the slots cut where any access to them starts or ends.
fn variables(graph: &Graph) -> Vec<Variable> {
    let mut cuts: Vec<u64> = graph.slots.values().flat_map(|slot| [slot.start, slot.end]).collect();
    cuts.sort_unstable();
    cuts.dedup();
    let used =
        cuts.array_windows().filter(|[first, _]| graph.slots.values().any(|slot| slot.contains(first)));
    Register::all()
        .map(Variable::Register)
        .chain(used.map(|&[first, end]| Variable::Slot(first, end)))
        .collect()
}

impl Graph {
    /// `None` if the region is too large.
    pub fn of(region: &Region) -> Option<Self> {
        let control = Control::of(region);
        let members = || control.blocks.iter().flat_map(|block| &block.instructions).copied();
        (members().count() <= MAX_INSTRUCTIONS).then_some(())?;
        let has_slot = |at: &usize| {
            let operation = region.code.operation(*at);
            operation.accesses.len() == 1 && operation.instruction.flow() != Flow::Call
        };
        let slot = |at| Some((at, (region.slot)(at).filter(|slot| !slot.is_empty())?));
        let graph = Self { slots: members().filter(has_slot).filter_map(slot).collect(), ..Self::default() };
        let (variables, numbered) = (variables(&graph), FxHashMap::default());
        let mut builder =
            Builder { region, control: &control, graph, variables, numbered, states: Vec::new() };
        builder.run();
        Some(builder.graph)
    }
}

impl Builder<'_> {
    fn run(&mut self) {
        let (control, code) = (self.control, self.region.code);
        let entry: State = (0..self.variables.len())
            .map(|number| {
                self.push(Kind::Entry(self.variables[number]), self.region.entry, Vec::new(), Vec::new())
            })
            .collect();
        let mut headers = Vec::new();
        for (number, block) in control.blocks.iter().enumerate() {
            let (earlier, latches): (Vec<usize>, Vec<usize>) =
                block.predecessors.iter().partition(|from| **from < number);
            let mut state = if number == 0 { entry.clone() } else { self.join(&earlier, number, None) };
            let first = block.instructions[0];
            let holds_latches =
                |index: &usize| latches.iter().all(|from| code.is_in(control.blocks[*from].last(), *index));
            if !latches.is_empty() {
                // A cycle that is no known loop, as in damaged code, may change anything.
                let index = code.loops_from(code.in_loop[first]).find(holds_latches);
                let changed = self.written_in(index);
                for &variable in &changed {
                    let kind = Kind::Carried(self.variables[variable], index.unwrap_or(usize::MAX));
                    state[variable] = self.push(kind, first, vec![state[variable]], Vec::new());
                }
                headers.push((number, latches, changed, state.clone()));
            }
            block.instructions.iter().for_each(|at| self.execute(*at, &mut state));
            self.leave(block.last(), &state);
            self.states.push(state);
        }
        for (header, latches, changed, carried) in headers {
            let next = self.join(&latches, header, Some(&changed));
            changed
                .iter()
                .for_each(|variable| self.graph.values[carried[*variable]].inputs.push(next[*variable]));
        }
        for branch in &control.branches {
            let runs = control
                .blocks
                .iter()
                .zip(0..)
                .filter(|(_, block)| branch.sides.iter().any(|side| side[*block]));
            let controlled = runs.flat_map(|(block, _)| &block.instructions).copied().collect();
            self.graph.effects.entry(control.blocks[branch.block].last()).or_default().controlled =
                controlled;
        }
    }

    fn written_in(&self, index: Option<usize>) -> Vec<usize> {
        let members = self.control.blocks.iter().flat_map(|block| &block.instructions).copied();
        let mut written = Vec::new();
        for at in members.filter(|at| index.is_none_or(|index| self.region.code.is_in(*at, index))) {
            let operation = self.region.code.operation(at);
            written.extend(operation.written.iter().map(|register| register.ordinal()));
            written.extend(self.slots_of(at).filter(|_| operation.stores()));
        }
        written.sort_unstable();
        written.dedup();
        written
    }

    /// The variables that an instruction's access covers.
    fn slots_of(&self, at: usize) -> std::ops::Range<usize> {
        let place =
            |byte: u64| self.variables.partition_point(|variable| *variable < Variable::Slot(byte, 0));
        self.graph.slots.get(&at).map_or(0..0, |slot| place(slot.start)..place(slot.end))
    }

    fn leave(&mut self, from: usize, state: &State) {
        let (code, instruction) = (self.region.code, self.region.code.instructions[from]);
        let unfollowed = code.successors(from).filter(|to| !(self.region.follows)(from, *to)).map(Some);
        let ways = usize::from(instruction.flow() == Flow::ConditionalJump) + 1;
        for to in unfollowed.chain((code.successors(from).count() < ways).then_some(None)) {
            let changed = state.iter().enumerate().filter(|(variable, value)| variable != *value);
            let changed = changed.map(|(variable, value)| (self.variables[variable], *value)).collect();
            self.graph.exits.push(Exit { from, to, changed });
        }
    }

    /// Compilers go on from the value that ended an inner loop, which is the bound that it was compared with.
    fn state_on_edge(&self, from: usize, to: usize) -> State {
        let (code, graph, mut state) = (self.region.code, &self.graph, self.states[from].clone());
        let (branch, target) = (self.control.blocks[from].last(), self.control.blocks[to].instructions[0]);
        let equality = if target == branch + 1 { Condition::NotEqual } else { Condition::Equal };
        if let Some(left) = code.in_loop[branch].filter(|index| !code.is_in(target, *index))
            && code.instructions[branch].condition() == Some(equality)
            && let Some(test) = graph.effects[&branch].condition.map(|test| &graph.values[test])
            && let (Kind::Operation(Operator::Compare), &[a, b]) = (test.kind, &test.inputs[..])
        {
            let is_inside = |id: Id| {
                let value = &graph.values[id];
                !matches!(value.kind, Kind::Entry(_) | Kind::Constant(_)) && code.is_in(value.at, left)
            };
            let [a, b] = [a, b].map(|id| graph.original(id));
            let (moving, bound) = if is_inside(a) { (a, b) } else { (b, a) };
            if is_inside(moving) && !is_inside(bound) {
                state
                    .iter_mut()
                    .filter(|value| graph.original(**value) == moving)
                    .for_each(|value| *value = bound);
            }
        }
        state
    }

    /// The state where several edges meet. `wanted` lists the variables that matter, if not all do.
    fn join(&mut self, sources: &[usize], to: usize, wanted: Option<&[usize]>) -> State {
        let arriving: Vec<State> = sources.iter().map(|from| self.state_on_edge(*from, to)).collect();
        let deciding = if sources.len() > 1 { self.control.deciding(sources, to) } else { Vec::new() };
        let mut state = arriving[0].clone();
        for variable in
            (0..state.len()).filter(|variable| wanted.is_none_or(|wanted| wanted.contains(variable)))
        {
            let values = &self.graph.values;
            let is_same = |a: Id, b: Id| a == b || values[a].polynomial == values[b].polynomial;
            if arriving.iter().all(|other| is_same(other[variable], state[variable])) {
                continue;
            }
            let value_from = |source: &usize| {
                arriving[sources.iter().position(|own| own == source).unwrap_or(0)][variable]
            };
            let sole = |side: &[usize]| {
                Some(value_from(&side[0]))
                    .filter(|first| side.iter().all(|own| is_same(value_from(own), *first)))
            };
            let open: Vec<_> = deciding.iter().filter(|(_, sides)| sole(&sides.concat()).is_none()).collect();
            let selectors =
                open.iter().filter_map(|(branch, _)| self.graph.effects[branch].condition).collect();
            let at = open.last().map_or(self.control.blocks[to].instructions[0], |(branch, _)| *branch);
            let two_way = match open[..] {
                [(_, [skipped, taken])] if skipped.len() + taken.len() == sources.len() => {
                    sole(skipped).zip(sole(taken))
                }
                _ => None,
            };
            let (condition, inputs) = match two_way {
                Some((skipped, taken)) => {
                    (self.region.code.instructions[at].condition(), vec![skipped, taken])
                }
                None => (None, sources.iter().map(value_from).collect()),
            };
            state[variable] = self.push(Kind::Choice(condition), at, inputs, selectors);
        }
        state
    }

    fn push(&mut self, kind: Kind, at: usize, inputs: Vec<Id>, selectors: Vec<Id>) -> Id {
        let id = self.graph.values.len();
        let polynomial = match kind {
            Kind::Constant(value) => Polynomial::constant(value),
            Kind::Reload => self.graph.values[inputs[0]].polynomial.clone(),
            _ => Polynomial::symbol(id),
        };
        self.graph.values.push(Value { kind, at, inputs, selectors, polynomial, is_narrow: false });
        id
    }

    fn constant(&mut self, value: u64, at: usize) -> Id {
        self.push(Kind::Constant(value), at, Vec::new(), Vec::new())
    }

    fn sum_or_product(&self, operator: Operator, inputs: &[Id]) -> Option<Polynomial> {
        let values = &self.graph.values;
        let (first, rest) = inputs.split_first()?;
        rest.iter().try_fold(values[*first].polynomial.clone(), |so_far, input| {
            match (operator, &values[*input]) {
                (Operator::Add, next) => so_far.plus(1, &next.polynomial),
                (Operator::Subtract | Operator::Compare, next) => so_far.minus(&next.polynomial),
                (Operator::Multiply, next) => so_far.times(&next.polynomial),
                (Operator::ShiftLeft, Value { kind: Kind::Constant(bits), .. }) => {
                    so_far.times(&Polynomial::constant(1 << (bits % 64)))
                }
                _ => None,
            }
        })
    }

    /// Gives a value the symbol of the first that was computed in the same way.
    fn number(&mut self, id: Id) -> Id {
        let (values, instruction) =
            (&self.graph.values, self.region.code.instructions[self.graph.values[id].at]);
        let from = values[id]
            .inputs
            .iter()
            .chain(&values[id].selectors)
            .map(|input| values[*input].polynomial.clone());
        let name = if values[id].kind == Kind::Load { String::new() } else { instruction.name() };
        let first = *self.numbered.entry((name, from.collect())).or_insert(id);
        self.graph.values[id].polynomial = Polynomial::symbol(first);
        id
    }

    fn compute(&mut self, operator: Operator, at: usize, inputs: Vec<Id>, width_bytes: usize) -> Id {
        use Operator::{Add, Compare, Copy, Multiply, ShiftLeft, Subtract};
        let is_ring =
            matches!(operator, Copy | Add | Subtract | Compare | Multiply | ShiftLeft) && width_bytes >= 4;
        // A carry is no integer.
        let has_carry = self.region.code.operation(at).inputs.contains(&Operand::Register(Register::FLAGS));
        let polynomial = self.sum_or_product(operator, &inputs).filter(|_| is_ring && !has_carry);
        let addends = inputs.iter().flat_map(|input| self.graph.values[*input].polynomial.plain_addends());
        for addend in addends.filter(|_| width_bytes == 4).collect::<Vec<_>>() {
            self.graph.values[addend].is_narrow = true;
        }
        let id = self.push(Kind::Operation(operator), at, inputs, Vec::new());
        match polynomial {
            Some(polynomial) => self.graph.values[id].polynomial = polynomial,
            None => _ = self.number(id),
        }
        id
    }

    fn address(&mut self, address: Address, at: usize, state: &State, width_bytes: usize) -> Id {
        let mut terms = Vec::from_iter(address.base.map(|base| state[base.ordinal()]));
        terms.extend(address.index.map(|index| match (state[index.ordinal()], address.scale) {
            (index, 1) => index,
            (index, scale) => {
                let scale = self.constant(scale, at);
                self.compute(Operator::Multiply, at, vec![index, scale], width_bytes)
            }
        }));
        terms.push(self.constant(address.displacement, at));
        self.compute(Operator::Add, at, terms, width_bytes)
    }

    fn load(&mut self, at: usize, address: Option<Id>, state: &State) -> Id {
        match (address, &state[self.slots_of(at)]) {
            (None, [whole]) => self.push(Kind::Reload, at, vec![*whole], Vec::new()),
            (None, pieces) => self.push(Kind::Operation(Operator::Shuffle), at, pieces.into(), Vec::new()),
            (Some(address), _) => {
                let id = self.push(Kind::Load, at, Vec::new(), vec![address]);
                self.number(id)
            }
        }
    }

    fn call(&mut self, at: usize, operation: &Operation, state: &mut State) -> Effect {
        let pure = (self.region.pure_arguments)(at);
        let any = || [&Register::INTEGER_ARGUMENTS[..], &Register::FLOAT_ARGUMENTS].concat();
        let registers = pure.clone().unwrap_or_else(any).into_iter().chain(operation.read());
        let registers = registers.filter(|register| *register != Register::STACK_POINTER);
        let arguments: Vec<Id> = registers.map(|register| state[register.ordinal()]).collect();
        let kind = if pure.is_some() { Kind::Operation(Operator::Other) } else { Kind::Call };
        // Code reads any other register after a call only if it knows that the callee keeps it.
        for register in Register::RESULTS {
            state[register.ordinal()] = self.push(kind, at, arguments.clone(), Vec::new());
        }
        Effect { arguments: if pure.is_some() { Vec::new() } else { arguments }, ..Effect::default() }
    }

    fn execute(&mut self, at: usize, state: &mut State) {
        let operation = self.region.code.operation(at);
        if operation.instruction.flow() == Flow::Call {
            let effect = self.call(at, operation, state);
            self.graph.effects.insert(at, effect);
            return;
        }
        let mut effect = Effect::default();
        let access = operation.accesses.first().filter(|_| !self.graph.slots.contains_key(&at));
        effect.address = access.map(|access| {
            let sum = self.address(access.address, at, state, 8);
            if access.is_plain {
                sum
            } else {
                self.push(Kind::Operation(Operator::Other), at, vec![sum], Vec::new())
            }
        });
        let loaded = operation.loads().then(|| self.load(at, effect.address, state));
        let value = |input: &Operand| match *input {
            Operand::Register(register) => Some(state[register.ordinal()]),
            Operand::Memory => loaded,
            Operand::Constant(value) => Some(self.constant(value, at)),
            Operand::Address(address) => Some(self.address(address, at, state, operation.width_bytes)),
        };
        let inputs: Vec<Id> = operation.inputs.iter().filter_map(value).collect();
        let result = match (operation.operator, &inputs[..]) {
            (_, [test]) if operation.instruction.flow() == Flow::ConditionalJump => {
                *effect.condition.insert(*test)
            }
            (Operator::Select, &[kept, moved, test]) => {
                self.push(Kind::Choice(operation.instruction.condition()), at, vec![kept, moved], vec![test])
            }
            // `lea` has already added.
            (Operator::Add, [_]) => self.compute(Operator::Copy, at, inputs, operation.width_bytes),
            (_, []) => self.push(Kind::Operation(Operator::Other), at, inputs, Vec::new()),
            (Operator::Select, _) => self.compute(Operator::Other, at, inputs, operation.width_bytes),
            (operator, _) => self.compute(operator, at, inputs, operation.width_bytes),
        };
        for (&register, place) in operation.written.iter().zip(0..) {
            state[register.ordinal()] = if register == Register::STACK_POINTER
                && operation.stack_step_bytes != 0
            {
                let step = self.constant(operation.stack_step_bytes.cast_unsigned(), at);
                self.compute(Operator::Add, at, vec![state[register.ordinal()], step], 8)
            } else if register == Register::FLAGS || operation.target == Some(Operand::Register(register)) {
                result
            } else {
                let which = self.constant(place, at);
                self.compute(Operator::Other, at, vec![result, which], 8)
            };
        }
        let pieces = self.slots_of(at);
        for piece in pieces.clone().filter(|_| operation.stores()) {
            state[piece] = match pieces.len() {
                1 => result,
                _ => self.push(Kind::Operation(Operator::Shuffle), at, vec![result], Vec::new()),
            };
        }
        effect.loaded = loaded.filter(|_| access.is_some());
        effect.stored = access.filter(|_| operation.stores()).map(|_| result);
        self.graph.effects.insert(at, effect);
    }
}
