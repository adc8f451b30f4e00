//! The facts behind advice: the code of the hot functions, and how their loop nests ran.

use serde::{Deserialize, Serialize};

use super::Table;

/// No run is this long. Under it, the analyzer's sums and products cannot overflow.
const MAX_COUNT: u64 = 1 << 48;

/// A function with many accesses or misses.
#[derive(Debug, Clone, Default)]
pub struct Function {
    pub process: usize,
    /// In order of address.
    pub instructions: Vec<Instruction>,
    /// Each loop comes after its parent.
    pub loops: Vec<Loop>,
    /// The record types of its compilation unit whose size divides the stride of one of its accesses.
    pub records: Vec<Record>,
    pub shapes: Vec<Shape>,
    /// Whether its compiler, with the flags that it records, vectorizes loops of unknown length when it optimises.
    pub vectorizes: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Instruction {
    pub address: u64,
    pub bytes: Vec<u8>,
    /// The innermost inline frame in the user's code.
    pub location: Option<usize>,
    /// Index into [`Function::loops`] of the innermost loop that holds it.
    pub in_loop: Option<usize>,
    pub executions: u64,
    /// For a call, the function called, where the binary says which.
    pub callee: Option<String>,
}

/// A strongly connected part of the control-flow graph.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Loop {
    /// Its *counter* is 0 on entry, and goes up each time control comes back to this instruction.
    pub header_address: u64,
    pub parent: Option<usize>,
}

/// A struct or class.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub name: String,
    pub size_bytes: u64,
    /// In order of offset.
    pub fields: Vec<Field>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    pub offset_bytes: u64,
}

/// One invocation of a loop nest, standing for all that were equal to it. The accesses of a site that no shape
/// counts were in invocations of which nothing is known.
///
/// Lists of counters and of coefficients run from the nest's root inward.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    /// Unique in its process.
    pub id: u32,
    pub invocations: u64,
    /// Of one invocation, with those of the functions it called.
    pub instructions: u64,
    /// The loops that ran. The first is the root, and each comes after its parent.
    pub loops: Vec<LoopRuns>,
    pub sites: Vec<SiteShape>,
    /// The shapes that ran just before it on its thread.
    pub follows: Vec<Predecessor>,
    /// The calls that were followed all through. Each comes after its caller.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<Call>,
    /// From a timer's sample: it may lack some of the root's iterations.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_partial: bool,
    /// From a timer's sample: a branch that went one way only may go the other in the iterations that were skipped.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub may_branch_otherwise: bool,
    /// From a timer's sample: some of the loops' variables were read a moment after the others.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_read_late: bool,
}

/// What one call instruction of a nest ran, fitted to the nest's counters and then to its callee's own.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// The addresses of the calls that lead to it, from the nest's inward, and its own.
    pub path: Vec<u64>,
    /// The callee's loops, each by its header's address. These and the sites have no index.
    pub loops: Vec<(u64, LoopRuns)>,
    pub sites: Vec<SiteShape>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Predecessor {
    pub shape_id: u32,
    pub times: u64,
    /// The most instructions that ran between the two.
    pub gap_instructions: u64,
}

/// How one loop ran during an invocation. A run's iterations are its last counter plus one.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct LoopRuns {
    /// Index into [`Function::loops`].
    pub index: usize,
    pub runs: u64,
    pub iterations: u64,
    pub fewest_iterations: u64,
    pub most_iterations: u64,
    /// Runs from all through the invocation: the counters of the loops around it, and its iterations.
    pub sampled_runs: Vec<(Vec<u64>, u64)>,
}

/// The addresses of one site during an invocation.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SiteShape {
    /// Index into [`super::Facts::sites`]; in the file, the site's id.
    pub site: usize,
    /// Index into [`Function::loops`] of its innermost loop.
    pub in_loop: usize,
    pub accesses: u64,
    /// In all the invocations that were not kept because they were like this one: the same sites ran, and overlapped
    /// at the same distances in iterations.
    #[serde(default)]
    pub dropped_accesses: u64,
    pub lowest_address: u64,
    pub highest_address: u64,
    /// Every access was checked against it. `None` for an irregular site.
    pub formula: Option<Formula>,
    /// Of an irregular site whose misses matter.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sample: Option<AddressSample>,
}

/// A site's addresses in a box of neighbouring iterations.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct AddressSample {
    /// The box's length along each counter.
    pub sides: Vec<u32>,
    /// Above the lowest address, with the innermost counter running fastest. `None` where the site did not run.
    pub offsets: Vec<Option<u64>>,
}

/// `base + sum of coefficient * counter + table[one counter]`, in wrapping arithmetic.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Formula {
    pub base: u64,
    pub coefficients: Vec<i64>,
    /// Which counter indexes the table, and its entries.
    pub table: Option<(usize, Table)>,
}

impl Formula {
    /// Buffers that take turns are no more.
    pub const MAX_TURNS: usize = 4;

    /// After how many iterations of a level its table repeats, where the entries are buffers that take turns.
    pub fn turns(&self, level: usize) -> Option<usize> {
        let (_, table) = self.table.as_ref().filter(|(indexed, _)| *indexed == level)?;
        (2..=Self::MAX_TURNS.min(table.len().saturating_sub(1)))
            .find(|turns| table.iter().zip(&table[*turns..]).all(|(a, b)| a == b))
    }

    /// Whether a level keeps taking it to other data.
    pub fn leads_on(&self, level: usize) -> bool {
        let is_indexed = self.table.as_ref().is_some_and(|(indexed, _)| *indexed == level);
        self.coefficients.get(level).is_some_and(|step| *step != 0)
            || is_indexed && self.turns(level).is_none()
    }
}

impl Call {
    /// Whether the loops around it lead it to other data, and do not only repeat it.
    pub fn is_led_on(&self) -> bool {
        let outer = self.loops.first().and_then(|(_, runs)| runs.sampled_runs.first());
        let outer = outer.map_or(usize::MAX, |(counters, _)| counters.len());
        let moves = |own: &Formula| (0..outer.min(own.coefficients.len())).any(|level| own.leads_on(level));
        self.sites.iter().any(|site| site.sample.is_some() || site.formula.as_ref().is_some_and(moves))
    }
}

impl Shape {
    /// Its own sites and those of its calls, each with its call's path.
    pub fn all_sites(&self) -> impl Iterator<Item = (&[u64], &SiteShape)> + Clone {
        let called = self.calls.iter().flat_map(|call| call.sites.iter().map(|site| (&call.path[..], site)));
        self.sites.iter().map(|site| (&[][..], site)).chain(called)
    }

    pub fn all_sites_mut(&mut self) -> impl Iterator<Item = (&[u64], &mut SiteShape)> {
        let called = self.calls.iter_mut().flat_map(|Call { path, sites, .. }| {
            let path = &path[..];
            sites.iter_mut().map(move |site| (path, site))
        });
        self.sites.iter_mut().map(|site| (&[][..], site)).chain(called)
    }

    pub fn without_calls(&self) -> Self {
        let (loops, sites, follows) = (self.loops.clone(), self.sites.clone(), self.follows.clone());
        Self { loops, sites, follows, calls: Vec::new(), ..*self }
    }

    /// Whether it agrees with its function's loops, its calls aside. No other shape is written or read.
    pub fn fits(&self, loops: &[Loop]) -> bool {
        check(self, loops).is_some()
    }
}

fn check(shape: &Shape, loops: &[Loop]) -> Option<()> {
    let mut depths: Vec<Option<usize>> = vec![None; loops.len()];
    for (position, runs) in shape.loops.iter().enumerate() {
        let parent = loops.get(runs.index)?.parent;
        let outer = if position == 0 { 0 } else { depths[parent?]? };
        let is_sound = (1..=runs.iterations).contains(&runs.runs)
            && (runs.fewest_iterations..=runs.iterations).contains(&runs.most_iterations)
            && runs.iterations < MAX_COUNT
            && runs.sampled_runs.iter().all(|(counters, _)| counters.len() == outer);
        depths[runs.index].replace(outer + 1).is_none().then_some(()).filter(|()| is_sound)?;
    }
    for site in &shape.sites {
        let depth = (*depths.get(site.in_loop)?)?;
        let is_sound = site.formula.as_ref().is_none_or(|formula| {
            formula.coefficients.len() == depth
                && formula.table.as_ref().is_none_or(|(level, table)| *level < depth && !table.is_empty())
        });
        let is_box = site.sample.as_ref().is_none_or(|AddressSample { sides, offsets }| {
            let cells = sides.iter().try_fold(1usize, |cells, side| cells.checked_mul(*side as usize));
            sides.len() == depth && cells == Some(offsets.len()) && !offsets.is_empty()
        });
        (is_sound && is_box && site.accesses < MAX_COUNT && site.lowest_address <= site.highest_address)
            .then_some(())?;
    }
    (!shape.loops.is_empty()).then_some(())
}
