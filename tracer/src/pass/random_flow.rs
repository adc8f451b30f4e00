//! Drives the loop stack and the fitter with a random program, for a property test and for `fuzz/`.
//!
//! The program has nests of any depth, tiny and long runs, branches, early exits, recursion and long jumps. Its
//! regular sites have known coefficients, which every fitted formula must match.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use stridescope_program::loops::Loops;
use stridescope_program::x86;
use stridescope_store::facts::AccessType;

use super::{Ending, Item, Process, Recorder, Writer};

const FUNCTIONS: u64 = 3;
const FUNCTION_BYTES: u64 = 1 << 16;
const MAX_NESTING: usize = 11;
const MAX_CALLS: u64 = 80;
const STEPS: u64 = 60_000;
/// Every instruction is this long: a conditional jump, or a move that stands for anything else.
const LENGTH: u64 = 6;

#[derive(Clone, Copy)]
enum Step {
    /// The header of a loop at this depth, whose runs have up to so many iterations.
    Header {
        depth: usize,
        most_trips: u64,
    },
    /// Back to the header while iterations are left.
    Latch {
        depth: usize,
        header: usize,
    },
    /// Forward, one time in so many.
    Branch {
        one_in: u64,
        target: usize,
    },
    Access {
        depth: usize,
        is_regular: bool,
    },
    Call {
        function: u64,
    },
    Return,
}

/// Takes each choice from the input while that lasts, so that a fuzzer can steer the program's form.
struct Choices<'i> {
    input: &'i [u8],
    state: u64,
}

impl Choices<'_> {
    fn below(&mut self, limit: u64) -> u64 {
        let given = self.input.split_off_first().map(|byte| u64::from(*byte));
        self.state = (self.state ^ given.unwrap_or(0)).wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
        given.filter(|_| limit <= 256).unwrap_or(self.state >> 33) % limit
    }

    fn among<T: Copy>(&mut self, all: &[T]) -> T {
        all[self.below(all.len() as u64) as usize]
    }
}

/// `exits` has, for the function and each open loop, the branches that leave it.
fn add_statements(steps: &mut Vec<Step>, exits: &mut Vec<Vec<usize>>, choices: &mut Choices) {
    let (depth, aim) = (exits.len() - 1, |steps: &mut Vec<Step>, branch: usize| {
        let end = steps.len();
        if let Step::Branch { target, .. } = &mut steps[branch] {
            *target = end;
        }
    });
    for _ in 0..=choices.below(4) + u64::from(depth == 0) {
        let (here, has_room) = (steps.len(), steps.len() < 90);
        match choices.below(10) {
            0..=3 if has_room && depth < MAX_NESTING => {
                steps.push(Step::Header { depth, most_trips: choices.among(&[1, 2, 3, 6, 20, 300]) });
                exits.push(Vec::new());
                steps.push(Step::Access { depth: depth + 1, is_regular: true });
                add_statements(steps, exits, choices);
                steps.push(Step::Latch { depth, header: here });
                exits.pop().into_iter().flatten().for_each(|branch| aim(steps, branch));
            }
            4 if has_room => {
                steps.push(Step::Branch { one_in: choices.among(&[2, 3, 100]), target: 0 });
                add_statements(steps, exits, choices);
                aim(steps, here);
            }
            5 => {
                exits[choices.below(depth as u64 + 1) as usize].push(here);
                steps.push(Step::Branch { one_in: choices.among(&[2, 10, 1000]), target: 0 });
            }
            6 => steps.extend([
                Step::Branch { one_in: choices.among(&[1, 2, 2, 50]), target: here + 2 },
                Step::Call { function: choices.below(FUNCTIONS) },
            ]),
            7 => steps.extend([Step::Access { depth, is_regular: false }; 3]),
            _ => steps.push(Step::Access { depth, is_regular: true }),
        }
    }
    if depth == 0 {
        std::mem::take(&mut exits[0]).into_iter().for_each(|branch| aim(steps, branch));
    }
}

fn address_of(function: u64, step: usize) -> u64 {
    (function + 1) * FUNCTION_BYTES + step as u64 * LENGTH
}

fn machine_code(steps: &[Step]) -> Vec<u8> {
    let encode = |(at, step): (usize, &Step)| match *step {
        Step::Latch { header: target, .. } | Step::Branch { target, .. } => {
            let [a, b, c, d] = ((target as i32 - at as i32 - 1) * LENGTH as i32).to_le_bytes();
            [0x0f, 0x85, a, b, c, d]
        }
        Step::Return => [0xc3, 0x90, 0x90, 0x90, 0x90, 0x90],
        _ => [0x41, 0xb8, 0, 0, 0, 0],
    };
    steps.iter().enumerate().flat_map(encode).collect()
}

fn coefficient(depth: usize) -> i64 {
    8 + 72 * depth as i64 * depth as i64
}

#[derive(Default)]
struct Frame {
    function: u64,
    at: usize,
    /// For each depth: the counter and the run's iterations.
    loops: [(u64, u64); MAX_NESTING],
    is_repeating: bool,
}

/// Gathers instructions into blocks, as Valgrind does, and feeds their records to the pass.
struct Feeder {
    process: Process,
    recorder: Recorder,
    headers: FxHashMap<Vec<Item>, u64>,
    items: Vec<Item>,
    addresses: Vec<u64>,
    words: Vec<u64>,
    accesses: u64,
}

impl Feeder {
    fn access(&mut self, address: u64) {
        self.items.push(Item::Access { access_type: AccessType::Load, size_bytes: 8 });
        self.addresses.push(address);
        self.accesses += 1;
    }

    fn exit(&mut self, ending: Ending) {
        self.items.push(Item::Exit(ending));
        let header = self.headers.get(&self.items).copied().unwrap_or_else(|| {
            let header = self.process.define_block(&self.items, &mut self.recorder);
            *self.headers.entry(self.items.clone()).or_insert(header)
        });
        self.items.clear();
        self.words.push(header);
        self.words.append(&mut self.addresses);
    }

    fn feed(&mut self) {
        assert_eq!(self.process.consume(&self.words, &mut self.recorder), Some(&[][..]));
        self.words.clear();
    }

    fn resume_tracking(&mut self) {
        let Process { code, backoff, forest, .. } = &mut self.process;
        code.iter().for_each(|code| backoff.resume_tracking(code, forest, true));
    }
}

fn execute(functions: &[Vec<Step>], feeder: &mut Feeder, choices: &mut Choices) {
    let mut frames: Vec<Frame> = Vec::new();
    let return_slot = |depth: usize| (1 << 40) - 64 * depth as u64;
    for _ in 0..STEPS {
        let depth = frames.len();
        let Some(frame) = frames.last_mut() else {
            frames.push(Frame { function: choices.below(FUNCTIONS), ..Frame::default() });
            continue;
        };
        let (address, step) =
            (address_of(frame.function, frame.at), functions[frame.function as usize][frame.at]);
        feeder.items.push(Item::Instruction { address });
        frame.at += 1;
        match step {
            Step::Header { depth, .. } if std::mem::take(&mut frame.is_repeating) => {
                frame.loops[depth].0 += 1
            }
            Step::Header { depth, most_trips } => frame.loops[depth] = (0, 1 + choices.below(most_trips)),
            Step::Latch { depth, header } => {
                frame.is_repeating = frame.loops[depth].0 + 1 < frame.loops[depth].1;
                frame.at = if frame.is_repeating { header } else { frame.at };
                feeder.exit(Ending::Jump);
            }
            Step::Branch { one_in, target } if choices.below(one_in) == 0 => {
                frame.at = target;
                feeder.exit(Ending::Jump);
            }
            Step::Branch { .. } => {}
            Step::Access { is_regular: false, .. } => feeder.access(8 * choices.below(1 << 20)),
            Step::Access { depth, .. } => {
                let terms = (0..depth).map(|depth| frame.loops[depth].0 * coefficient(depth) as u64);
                feeder.access((address << 20) + terms.sum::<u64>());
            }
            Step::Call { .. } if depth as u64 >= MAX_CALLS => {}
            Step::Call { function } => {
                feeder.access(return_slot(depth + 1));
                feeder.exit(Ending::Call);
                frames.push(Frame { function, ..Frame::default() });
            }
            Step::Return => {
                // Now and then several frames go at once, as by `longjmp`.
                let left =
                    if choices.below(200) == 0 { 1 + choices.below(depth as u64) as usize } else { depth };
                feeder.access(return_slot(left));
                feeder.exit(Ending::Return);
                frames.truncate(left - 1);
            }
        }
        if feeder.items.is_empty() && choices.below(2000) == 0 {
            feeder.feed();
            if choices.below(8) == 0 {
                feeder.resume_tracking();
            }
        }
    }
    feeder.exit(Ending::Jump);
    feeder.feed();
}

/// Runs the program that the input chooses. Returns how many formulas it checked, and panics at a wrong one.
pub fn follow(input: &[u8]) -> usize {
    let choices = &mut Choices { input, state: 1 };
    let cache = "L1=1K:2:64,L2=4K:4:64".parse().expect("a sound description");
    let mut recorder = Recorder::new(cache, None, None, Writer::start(|_, _| Ok(())));
    let mut process = Process::new(1, None, String::new(), &mut recorder);
    process.start_thread(1, &mut recorder);
    let mut add_function = |function: u64| {
        let mut steps = Vec::new();
        add_statements(&mut steps, &mut vec![Vec::new()], choices);
        steps.push(Step::Return);
        let (range, code) =
            (address_of(function, 0)..address_of(function, steps.len()), machine_code(&steps));
        let loops = Loops::of_code(x86::decode(&code, range.start), &range);
        process.forest.add_function(range, 0, Arc::new(loops));
        steps
    };
    let functions: Vec<Vec<Step>> = (0..FUNCTIONS).map(&mut add_function).collect();
    let (headers, items, addresses, words) = Default::default();
    let mut feeder = Feeder { process, recorder, headers, items, addresses, words, accesses: 0 };
    // Loops may be suspended from the start.
    (0..super::backoff::TRACKED_PERIODS).for_each(|_| feeder.resume_tracking());
    execute(&functions, &mut feeder, choices);

    let Feeder { mut process, mut recorder, accesses, .. } = feeder;
    process.end_threads(&mut recorder);
    let report = process.report(&recorder);
    assert_eq!(report.sites.iter().map(|site| site.accesses).sum::<u64>(), accesses);
    let mut checked = 0;
    for fitted in report.functions.iter().flat_map(|function| &function.shapes).flat_map(|shape| &shape.sites)
    {
        let site = report.sites.iter().find(|site| site.id as usize == fitted.site).expect("a site that ran");
        let (function, offset) =
            (site.instruction_address / FUNCTION_BYTES, site.instruction_address % FUNCTION_BYTES);
        let step = functions[function as usize - 1][(offset / LENGTH) as usize];
        if let (Step::Access { depth, is_regular: true }, Some(formula)) = (step, &fitted.formula) {
            // A counter that never moved leaves its coefficient at 0.
            let mut levels = formula.coefficients.iter().rev().zip((0..depth).rev());
            let is_right = levels.all(|(found, depth)| [0, coefficient(depth)].contains(found));
            assert!(is_right && formula.table.is_none(), "{formula:?} at depth {depth}");
            checked += 1;
        }
    }
    checked
}

#[cfg(test)]
mod tests {
    #[test]
    fn random_control_flow_never_ends_a_run_or_gives_a_wrong_formula() {
        let follow = |seed: u32| super::follow(&seed.wrapping_mul(0x9e37_79b9).to_le_bytes());
        let fruitful = (0..400).map(follow).filter(|checked| *checked > 0).count();
        assert!(fruitful > 100, "only {fruitful} programs had a regular nest");
    }
}
