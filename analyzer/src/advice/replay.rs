//! Generates a nest's addresses again, in the order of its schedules, and runs them through the cache model.
//!
//! A long nest is replayed in windows. They are windows of the *new* order, each after a warm-up: sorting a
//! prefix of the old order would promise reuse that the whole run does not have.

use stridescope_cache::{CacheSpec, Hierarchy, Stream, Tally};

use super::cost::Traffic;
use super::model::Address;
use super::plan::{Dimension, Nest, Statement};
use super::scan::Scan;

/// Points drawn from a domain, from which the windows' starts are chosen.
const DRAWN_POINTS: usize = 96;
/// A run's set-up costs about as much as this many accesses.
const RUN_COST: i64 = 8;
/// Runs of no more instances are queued, as are those whose addresses are not linear, until so many accesses wait.
const SHORT_RUN: u64 = 8;
const QUEUED_ACCESSES: usize = 512;

/// What a replay shows of one statement.
#[derive(Clone, Default)]
pub(super) struct Replayed {
    /// For each of its streams, in one instance.
    pub(super) traffic: Vec<Traffic>,
    /// The mean length of its innermost loop.
    pub(super) run_length: f64,
}

#[derive(Clone, Copy)]
pub(super) struct Replayer {
    /// Accesses to spend on one statement.
    pub(super) budget: u64,
    /// Whether a nest that is replayed whole finds its data as an earlier invocation left it.
    pub(super) starts_warm: bool,
}

/// A loop, or a statement if it has no children.
struct Tree {
    statements: Vec<usize>,
    children: Vec<Tree>,
}

impl Tree {
    /// The statements are sorted by their positions, and share their first `depth` loops.
    fn all(nest: &Nest, statements: &[usize], depth: usize) -> Vec<Self> {
        let schedule = |statement: &usize| &nest.statements[*statement].schedule;
        let tree = |statements: &[usize]| {
            let is_loop = schedule(&statements[0]).dimensions.len() > depth;
            Self {
                statements: statements.into(),
                children: if is_loop { Self::all(nest, statements, depth + 1) } else { Vec::new() },
            }
        };
        statements.chunk_by(|a, b| schedule(a).shared_loops(schedule(b)) > depth).map(tree).collect()
    }
}

/// An instance at which to start: its statement, and its time in each dimension.
type Start<'s> = Option<(usize, &'s [i64])>;

#[derive(Clone)]
struct Counts {
    tally: Tally,
    /// For each statement.
    instances: Vec<u64>,
    runs: Vec<u64>,
}

/// The accesses of one statement.
struct Body<'n> {
    innermost: usize,
    is_linear: bool,
    /// Each stream lacks only its first address.
    streams: Vec<(&'n Address, Stream)>,
}

impl<'n> Body<'n> {
    fn of(statement: &'n Statement, first_row: u32) -> Self {
        let innermost = statement.schedule.innermost().unwrap_or(0);
        let streams = Vec::from_iter(statement.streams().zip(first_row..).filter_map(|(reference, row)| {
            let (address, size_bytes) = (reference.address.as_ref()?, reference.size_bytes);
            Some((address, Stream { address: 0, stride_bytes: address.form.at(innermost), size_bytes, row }))
        }));
        Self {
            innermost,
            is_linear: streams.iter().all(|(address, _)| address.is_linear_in(innermost)),
            streams,
        }
    }
}

struct Machine<'n> {
    /// For each statement.
    bodies: Vec<Body<'n>>,
    scans: Vec<Scan>,
    /// For each statement, its range in each loop that is open.
    ranges: Vec<Vec<(i64, i64)>>,
    /// For each statement, how many of the open loops are at a time within its range.
    depths: Vec<usize>,
    streams: Vec<Stream>,
    /// Single accesses that the counts do not have yet.
    queue: Vec<Stream>,
    caches: Hierarchy,
    counts: Counts,
    /// The accesses left. During a warm-up, `reserve` holds those that will be counted.
    budget: i64,
    reserve: i64,
    /// The counts as the warm-up ended.
    warm: Option<Counts>,
}

impl Machine<'_> {
    fn empty_queue(&mut self) {
        self.caches.sweep(&mut self.queue, 1, &mut self.counts.tally);
        self.queue.clear();
    }

    fn counts(&mut self) -> Counts {
        self.empty_queue();
        self.counts.clone()
    }

    fn has_budget(&mut self) -> bool {
        if self.budget <= 0 && self.reserve > 0 {
            (self.budget, self.warm) = (std::mem::take(&mut self.reserve), Some(self.counts()));
        }
        self.budget > 0
    }

    /// Runs up to `length` instances of each statement that is at its time. Returns how many.
    fn sweep(&mut self, statements: &[usize], depth: usize, mut length: u64) -> u64 {
        let due = statements.iter().filter(|number| self.depths[**number] == depth);
        let due = due.map(|number| (&self.bodies[*number], &self.scans[*number].point));
        let (width, is_linear) =
            due.clone().fold((0, true), |all, (own, _)| (all.0 + own.streams.len(), all.1 && own.is_linear));
        let (cost, budget) = (width.max(1) as u64, self.budget.max(1) as u64);
        if length.saturating_mul(cost) > budget {
            length = budget.div_ceil(cost);
        }
        let streams =
            due.flat_map(|(own, point)| own.streams.iter().map(move |each| (each, own.innermost, point)));
        if is_linear && length > SHORT_RUN {
            self.streams.clear();
            streams.for_each(|((address, own), _, point)| {
                self.streams.push(Stream { address: address.value(point), ..*own })
            });
            self.empty_queue();
            self.caches.sweep(&mut self.streams, length, &mut self.counts.tally);
        } else {
            length = length.min(QUEUED_ACCESSES as u64 / SHORT_RUN);
            let first = self.queue.len();
            let blank = Stream { address: 0, stride_bytes: 0, size_bytes: 0, row: 0 };
            self.queue.resize(first + width * length as usize, blank);
            streams.enumerate().for_each(|(place, ((address, own), innermost, point))| {
                let places = self.queue[first + place..].iter_mut().step_by(width).map(|each| {
                    *each = *own;
                    &mut each.address
                });
                address.write_run(point, innermost, places);
            });
            if self.queue.len() >= QUEUED_ACCESSES {
                self.empty_queue();
            }
        }
        self.budget -= (length * cost) as i64;
        statements
            .iter()
            .filter(|number| self.depths[**number] == depth)
            .for_each(|number| self.counts.instances[*number] += length);
        length
    }

    fn run_loop(&mut self, tree: &Tree, depth: usize, mut start: Start) {
        let (mut first, mut last) = (i64::MAX, i64::MIN);
        let is_innermost = tree.children.iter().all(|child| child.children.is_empty());
        for &number in &tree.statements {
            let (low, high) =
                if self.depths[number] == depth { self.scans[number].range(depth) } else { (1, 0) };
            self.ranges[number][depth] = (low, high);
            if low <= high {
                (first, last) = (first.min(low), last.max(high));
                self.counts.runs[number] += u64::from(self.ranges[number].len() == depth + 1);
            }
        }
        self.budget -= RUN_COST;
        let mut time = start.map_or(first, |(_, times)| times[depth]);
        while time <= last && self.has_budget() {
            let mut until = last + 1;
            for &number in tree
                .statements
                .iter()
                .filter(|number| self.ranges[**number][depth].0 <= self.ranges[**number][depth].1)
            {
                let (low, high) = self.ranges[number][depth];
                until = [low, high + 1].into_iter().filter(|edge| *edge > time).fold(until, i64::min);
                self.depths[number] = depth + usize::from((low..=high).contains(&time));
                self.scans[number].set(depth, time);
            }
            if is_innermost {
                time += self.sweep(&tree.statements, depth + 1, (until - time) as u64) as i64;
            } else {
                self.run(&tree.children, depth + 1, start.take());
                (time, self.budget) = (time + 1, self.budget - 1);
            }
        }
        tree.statements.iter().for_each(|number| self.depths[*number] = self.depths[*number].min(depth));
    }

    fn run(&mut self, trees: &[Tree], depth: usize, mut start: Start) {
        let first = start
            .and_then(|(statement, _)| trees.iter().position(|tree| tree.statements.contains(&statement)));
        for tree in &trees[first.unwrap_or(0)..] {
            match (start.take(), tree.children.is_empty()) {
                _ if !self.has_budget() => return,
                (_, true) => _ = self.sweep(&tree.statements, depth, 1),
                (start, false) => self.run_loop(tree, depth, start),
            }
        }
    }

    /// Goes on from the nest's end to its start, until the budget is spent.
    fn spend(&mut self, trees: &[Tree], mut start: Start, budget: u64) {
        self.budget = budget as i64;
        while self.has_budget() {
            self.run(trees, 0, start.take());
            self.budget -= RUN_COST;
        }
    }
}

/// Where the windows start: evenly through the new order. One will do where all of the domain is alike.
fn window_starts(statement: &Statement) -> Vec<Vec<i64>> {
    let (domain, ranges) = (statement.mean_domain(), statement.ranges());
    let mut state = 1u64;
    let mut draw = |(first, last): &(i64, i64)| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        first + ((u128::from(state) * (last - first + 1) as u128) >> 64) as i64
    };
    let drawn = (0..100 * DRAWN_POINTS).map(|_| ranges.iter().map(&mut draw).collect::<Vec<i64>>());
    let time = |point: Vec<i64>| {
        let along = |dimension: &Dimension| match *dimension {
            Dimension::Index { level, shift } => point[level] + shift,
            Dimension::Tile { level, length } => point[level].div_euclid(length),
        };
        statement.schedule.dimensions.iter().map(along).collect::<Vec<i64>>()
    };
    let inside = drawn.filter(|point| domain.iter().all(|bound| bound.value(point) >= 0));
    let mut times: Vec<Vec<i64>> = inside.take(DRAWN_POINTS).map(time).collect();
    times.sort();
    let windows = if statement.is_rectangular_from(0) { 1 } else { 3 };
    (0..windows)
        .filter_map(|window| times.get((2 * window + 1) * times.len() / (2 * windows)).cloned())
        .collect()
}

impl Counts {
    fn since(&self, earlier: &Self, number: usize, rows: std::ops::Range<usize>) -> (Vec<Traffic>, u64, u64) {
        let traffic = |row: usize| Traffic {
            levels: self
                .tally
                .misses(row)
                .iter()
                .zip(earlier.tally.misses(row))
                .map(|(now, then)| (now - then) as f64)
                .collect(),
            tlb: (self.tally.tlb_misses(row) - earlier.tally.tlb_misses(row)) as f64,
        };
        (
            rows.map(traffic).collect(),
            self.instances[number] - earlier.instances[number],
            self.runs[number] - earlier.runs[number],
        )
    }
}

impl Replayer {
    pub(super) fn is_whole(&self, nest: &Nest) -> bool {
        2.0 * nest.statements.iter().map(|own| own.instances * own.streams().count() as f64).sum::<f64>()
            <= self.budget as f64
    }

    /// One result for each of the `wanted` statements. The others run as well, and use the caches.
    pub(super) fn replay(&self, cache: &CacheSpec, nest: &Nest, wanted: &[usize]) -> Vec<Replayed> {
        let (count, levels) = (nest.statements.len(), cache.levels().len());
        let mut order: Vec<usize> =
            (0..count).filter(|number| nest.statements[*number].streams().next().is_some()).collect();
        order.sort_by_key(|number| &nest.statements[*number].schedule.positions);
        let trees = Tree::all(nest, &order, 0);
        let mut rows = vec![0];
        nest.statements.iter().for_each(|own| rows.push(rows[rows.len() - 1] + own.streams().count() as u32));
        let mut machine = Machine {
            bodies: nest.statements.iter().zip(&rows).map(|(own, row)| Body::of(own, *row)).collect(),
            scans: nest.statements.iter().map(Scan::new).collect(),
            ranges: nest.statements.iter().map(|own| vec![(1, 0); own.schedule.dimensions.len()]).collect(),
            depths: vec![0; count],
            streams: Vec::new(),
            queue: Vec::new(),
            caches: Hierarchy::new(cache),
            counts: Counts {
                tally: Tally::new(levels, rows[count] as usize),
                instances: vec![0; count],
                runs: vec![0; count],
            },
            budget: 0,
            reserve: 0,
            warm: None,
        };
        // Each window's counts: as it starts, once it is warm, and at its end.
        let mut windows: Vec<[Counts; 3]> = Vec::new();
        if self.is_whole(nest) {
            let mut pass = |is_run: bool| {
                machine.budget = if is_run { 4 * self.budget as i64 } else { 0 };
                machine.run(&trees, 0, None);
                machine.counts()
            };
            windows.push([false, self.starts_warm, true].map(&mut pass));
        }
        for &number in wanted.iter().filter(|number| order.contains(number)) {
            let seen: u64 =
                windows.iter().map(|[_, warm, end]| end.instances[number] - warm.instances[number]).sum();
            let share = seen as f64 * nest.statements[number].streams().count() as f64 / self.budget as f64;
            if share > 0.1 || seen as f64 >= 0.5 * nest.statements[number].instances {
                continue;
            }
            let starts = window_starts(&nest.statements[number]);
            for times in &starts {
                let length = self.budget / starts.len() as u64;
                let cold = machine.counts();
                machine.reserve = (length - length / 3) as i64;
                machine.spend(&trees, Some((number, times)), length / 3);
                let warm = machine.warm.take().unwrap_or_else(|| cold.clone());
                windows.push([cold, warm, machine.counts()]);
            }
        }
        let result = |&number: &usize| {
            let rows = rows[number] as usize..rows[number + 1] as usize;
            let from = |first: usize| {
                windows
                    .iter()
                    .map(|window| window[2].since(&window[first], number, rows.clone()))
                    .collect::<Vec<_>>()
            };
            // A short statement among long ones may run only during a warm-up.
            let counted = Some(from(1))
                .filter(|all| all.iter().any(|(_, instances, _)| *instances > 0))
                .unwrap_or_else(|| from(0));
            let (instances, runs) =
                counted.iter().fold((0, 0), |sums, (_, instances, runs)| (sums.0 + instances, sums.1 + runs));
            let traffic = |(place, frequency): (usize, f64)| {
                Traffic::sum(counted.iter().map(|(all, ..)| &all[place]), levels)
                    .scaled(frequency / instances.max(1) as f64)
            };
            let frequencies = nest.statements[number].streams().map(|reference| reference.frequency);
            Replayed {
                traffic: frequencies.enumerate().map(traffic).collect(),
                run_length: (instances as f64 / runs.max(1) as f64).max(1.0),
            }
        };
        wanted.iter().map(result).collect()
    }
}
