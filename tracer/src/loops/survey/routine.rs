//! The functions of the user's that walks have entered, decoded.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ops::{Index, Range};
use std::rc::Rc;
use std::sync::Arc;

use stridescope_program::binary::Loaded;
use stridescope_program::code::Code;
use stridescope_program::emulation::Preheader;
use stridescope_program::loops::{Loops, MAX_FUNCTION_BYTES};
use stridescope_program::syntax::is_math_function;
use stridescope_program::x86::Flow;
use stridescope_store::facts::Loop;

use super::Modules;

/// Decoded code takes some 100 bytes an instruction.
const MAX_INSTRUCTIONS: usize = 1 << 18;
const MAX_STEPS_TO_FAILURE: usize = 32;

pub(super) struct Routine {
    pub(super) range: Range<u64>,
    pub(super) module: u32,
    loaded: Loaded,
    pub(super) code: Code,
    pub(super) loops: Arc<Loops>,
    pub(super) stored_loops: Vec<Loop>,
    /// By loop.
    pub(super) headers: Vec<usize>,
    pub(super) is_innermost: Vec<bool>,
    preheaders: Vec<OnceCell<Option<Preheader>>>,
    /// By instruction.
    targets: Vec<OnceCell<Option<usize>>>,
    is_rare: Vec<OnceCell<bool>>,
}

impl Routine {
    fn new(range: Range<u64>, module: u32, loaded: &Loaded) -> Self {
        let loops = Loops::of_function(loaded, &range);
        let placed = loaded.instructions(&range).map(|each| (each, loops.innermost_at(each.address())));
        let (code, all) = (Code::new(placed, loops.loops.clone()), 0..loops.loops.len());
        Self {
            headers: all.clone().map(|index| code.header(index).unwrap_or(usize::MAX)).collect(),
            is_innermost: all
                .clone()
                .map(|index| code.loops.iter().all(|own| own.parent != Some(index)))
                .collect(),
            preheaders: all.map(|_| OnceCell::new()).collect(),
            targets: vec![OnceCell::new(); code.instructions.len()],
            is_rare: vec![OnceCell::new(); code.instructions.len()],
            stored_loops: crate::loops::forest::stored(&loops),
            loops: loops.into(),
            loaded: loaded.clone(),
            range,
            module,
            code,
        }
    }

    pub(super) fn preheader(&self, index: usize) -> Option<&Preheader> {
        self.preheaders[index].get_or_init(|| Preheader::of(&self.code, index)).as_ref()
    }

    /// Of a direct jump within the function.
    pub(super) fn target(&self, at: usize) -> Option<usize> {
        *self.targets[at].get_or_init(|| self.code.target(at))
    }

    fn file_address(&self, at: usize) -> u64 {
        self.loaded.file_address(self.code.instructions[at].address())
    }

    pub(super) fn calls_math(&self, at: usize) -> bool {
        self.loaded.binary.callee_at(self.file_address(at)).is_some_and(|name| is_math_function(&name))
    }

    /// Whether code goes straight to a failure, or to the call of `sqrt` that only sets `errno`. So does `None`, which
    /// stands for the function's cold part.
    pub(super) fn is_rare(&self, start: Option<usize>) -> bool {
        let leads_nowhere = |mut at: usize| {
            for _ in 0..MAX_STEPS_TO_FAILURE {
                at = match self.code.instructions.get(at).map_or(Flow::Trap, |own| own.flow()) {
                    Flow::Next => at + 1,
                    Flow::Jump => self.target(at)?,
                    Flow::Call => {
                        let (binary, call) = (&self.loaded.binary, self.file_address(at));
                        let is_root = binary.callee_at(call).is_some_and(|name| name.starts_with("sqrt"));
                        return Some(is_root || binary.never_returns(call));
                    }
                    flow => return Some(flow == Flow::Trap),
                };
            }
            Some(false)
        };
        let known = start.and_then(|at| Some((at, self.is_rare.get(at)?)));
        known.is_none_or(|(at, cell)| *cell.get_or_init(|| leads_nowhere(at).unwrap_or(true)))
    }

    /// The headers of a loop and of those around it.
    pub(super) fn headers_from(&self, index: usize) -> Vec<u64> {
        self.code.loops_from(Some(index)).map(|own| self.code.loops[own].header_address).collect()
    }
}

#[derive(Default)]
pub(super) struct Routines {
    all: Vec<Rc<Routine>>,
    by_start: BTreeMap<u64, usize>,
    instructions: usize,
}

impl Index<usize> for Routines {
    type Output = Rc<Routine>;

    fn index(&self, number: usize) -> &Rc<Routine> {
        &self.all[number]
    }
}

impl Routines {
    /// The number of the one that holds an address.
    pub(super) fn at(&mut self, address: u64, modules: Modules) -> Option<usize> {
        let before = self.by_start.range(..=address).next_back().map(|(_, number)| *number);
        before.filter(|number| self.all[*number].range.contains(&address)).or_else(|| {
            let (module, loaded) = modules(address).filter(|(_, own)| !own.binary.is_system_library())?;
            let range =
                loaded.function_range_at(address).filter(|own| own.end - own.start <= MAX_FUNCTION_BYTES)?;
            (self.instructions < MAX_INSTRUCTIONS).then_some(())?;
            self.by_start.insert(range.start, self.all.len());
            self.all.push(Routine::new(range, module, &loaded).into());
            self.instructions += self.all[self.all.len() - 1].code.instructions.len();
            Some(self.all.len() - 1)
        })
    }

    pub(super) fn forget(&mut self, addresses: &Range<u64>) {
        self.by_start.retain(|start, _| !addresses.contains(start));
    }
}
