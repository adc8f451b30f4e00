//! Prices a plan by replay. The unchanged nest must first reproduce the measured misses.

use std::sync::OnceLock;

use rayon::prelude::*;
use stridescope_cache::{CacheSpec, LevelSpec};
use stridescope_store::facts::Facts;

use super::code::{Flow, Work};
use super::cost::{self, Pattern, Traffic};
use super::distance::Distances;
use super::edit::Kind;
use super::expansion;
use super::finding::Cause;
use super::hot_loop::HotLoop;
use super::model::{Kernel, Reference, gcd};
use super::occurrence::Occurrence;
use super::pace::{felt_share, leaves_no_gaps, pattern, walk, work_of};
use super::plan::{self, Nest, Plan, Statement, Wording};
use super::prices;
use super::replay::{Replayed, Replayer};
use super::waits::Waits;

/// A replay takes this share of the kernels' accesses, within these limits.
const BUDGET_SHARE: f64 = 0.03;
const BUDGET: (f64, f64) = (1.2e6, 4e6);
/// A replay reproduces a level if it is within this share of the measured misses, or this share of the accesses.
const TOLERANCE: (f64, f64) = (0.3, 0.01);
/// A statement with a smaller share of the kernel's instances is taken to miss as it did.
const MIN_REPLAYED_SHARE: f64 = 0.02;
/// Of the kernel's time, what a loop beside it may lose without a remark.
const MAX_IGNORED_LOSS: f64 = 0.1;

pub(super) struct Experiment<'a> {
    pub(super) hot_loops: Vec<&'a HotLoop<'a>>,
    kernels: Vec<&'a Occurrence<'a>>,
    pub(super) nest: Nest,
    /// The kernels' part of the run's estimated time.
    pub(super) cycles: f64,
    /// The kernels' replay in the old order.
    baseline: OnceLock<(Replayer, Vec<Replayed>)>,
}

/// Of some statements, over the whole run.
#[derive(Debug, Clone, Default)]
pub(super) struct Cost {
    pub(super) traffic: Traffic,
    pub(super) memory_cycles: f64,
    pub(super) cycles: f64,
    /// As if the code were optimised.
    pub(super) optimized_cycles: f64,
    /// The same on a typical machine.
    pub(super) typical_cycles: f64,
    pub(super) typical_memory_cycles: f64,
}

/// For the statements that a plan changes.
#[derive(Debug, Clone)]
pub(super) struct Prediction {
    pub(super) before: Cost,
    pub(super) after: Cost,
    pub(super) sites: Vec<usize>,
    pub(super) nest: Nest,
    /// Whether a loop beside the kernel loses by the plan, until it gets the same change.
    pub(super) needs_neighbours: bool,
}

impl Cost {
    pub(super) fn times(&mut self) -> [&mut f64; 3] {
        [&mut self.cycles, &mut self.optimized_cycles, &mut self.typical_cycles]
    }
}

impl Prediction {
    pub(super) fn typical_speedup(&self) -> f64 {
        self.before.typical_cycles / self.after.typical_cycles
    }

    pub(super) fn speedup(&self) -> f64 {
        self.before.cycles / self.after.cycles
    }

    pub(super) fn optimized_speedup(&self) -> f64 {
        self.before.optimized_cycles / self.after.optimized_cycles
    }
}

/// The bytes between the ends of the references, counting shared ones once.
pub(super) fn footprint<'r>(references: impl IntoIterator<Item = &'r Reference>) -> u64 {
    let mut extents: Vec<(u64, u64)> = references.into_iter().map(|reference| reference.extent).collect();
    extents.sort_unstable();
    let add = |(bytes, reached): (u64, u64), &(first, last): &(u64, u64)| {
        let end = last.saturating_add(1).max(reached);
        (bytes.saturating_add(end - first.max(reached).min(end)), end)
    };
    extents.iter().fold((0, 0), add).0
}

/// A remainder loop or an epilogue gets none of its own, since it is part of another's kernel.
pub(super) fn for_each<'a>(hot_loops: &'a [HotLoop<'a>]) -> Vec<Experiment<'a>> {
    let all: Vec<Experiment> = hot_loops.par_iter().map(|hot_loop| Experiment::new(&[hot_loop])).collect();
    let mut kept: Vec<Experiment> = Vec::new();
    for own in all {
        let site = own.hot_loop().kernel.streams().first().map(|stream| stream.site);
        match kept.iter_mut().find(|other| {
            other
                .nest
                .body()
                .references
                .iter()
                .any(|each| site.is_some_and(|site| each.sites.contains(&site)))
        }) {
            Some(whole) => whole.cycles += own.cycles,
            None => kept.push(own),
        }
    }
    kept
}

impl<'a> Experiment<'a> {
    /// The kernels come in the order in which they run.
    pub(super) fn new(hot_loops: &[&'a HotLoop<'a>]) -> Self {
        let kernels: Vec<&Occurrence> = hot_loops.iter().map(|own| &***own).collect();
        let mut nest = plan::lift(&kernels);
        let (least, bodies) = (MIN_REPLAYED_SHARE * nest.body().run_instances, nest.kernels.clone());
        for (number, own) in nest.statements.iter_mut().enumerate() {
            let each = match (
                bodies.iter().position(|body| *body == number),
                own.leaf.filter(|_| own.run_instances >= least),
            ) {
                (Some(kernel), _) => hot_loops[kernel].work,
                (None, Some((kernel, leaf))) => {
                    let Occurrence { code, kernel: Kernel { nest, .. }, .. } = *kernels[kernel];
                    Work::of(code, Kernel { nest, leaf }, Flow::of_node(code, nest, leaf).as_ref())
                }
                _ => Work::of_accesses(kernels[0].program.facts, own.streams().count()),
            };
            let copies: Vec<i64> = own.loops.iter().map(|node| node.copies).collect();
            own.references.iter_mut().for_each(|reference| reference.assume_sample(copies.clone()));
            own.work = each
                .times(own.run_instances / own.loops.iter().map(|node| node.copies as f64).product::<f64>());
        }
        Self {
            hot_loops: hot_loops.into(),
            kernels,
            nest,
            cycles: hot_loops.iter().map(|own| own.cycles).sum(),
            baseline: OnceLock::new(),
        }
    }

    pub(super) fn hot_loop(&self) -> &'a HotLoop<'a> {
        self.hot_loops[0]
    }

    pub(super) fn kernels(&self) -> &[&'a Occurrence<'a>] {
        &self.kernels
    }

    pub(super) fn facts(&self) -> &'a Facts {
        self.hot_loop().program.facts
    }

    pub(super) fn cache(&self) -> &'a CacheSpec {
        self.hot_loop().program.cache
    }

    pub(super) fn wording(&self) -> Wording<'_> {
        Wording { kernels: &self.kernels, nest: &self.nest }
    }

    fn bodies(&self) -> impl Iterator<Item = &Statement> + Clone {
        self.nest.kernels.iter().map(|number| &self.nest.statements[*number])
    }

    pub(super) fn measured<'r>(&self, references: impl IntoIterator<Item = &'r Reference>) -> Traffic {
        let sites = references.into_iter().flat_map(|reference| &reference.sites);
        Traffic::sum(
            &sites.map(|site| Traffic::of_site(&self.facts().sites[*site])).collect::<Vec<_>>(),
            self.cache().levels().len(),
        )
    }

    fn total<'s>(&self, statements: impl Iterator<Item = &'s Statement>, replayed: &[Replayed]) -> Traffic {
        let levels = self.cache().levels().len();
        let parts = statements
            .zip(replayed)
            .map(|(statement, own)| Traffic::sum(&own.traffic, levels).scaled(statement.run_instances));
        Traffic::sum(&parts.collect::<Vec<_>>(), levels)
    }

    /// The accesses to spend on a replay.
    fn budget(&self) -> u64 {
        let accesses: f64 =
            self.hot_loops.iter().map(|own| own.iterations * own.kernel.streams().len() as f64).sum();
        let sampled = |own: &Statement| own.streams().filter(|each| each.is_sampled()).count();
        let accesses =
            accesses + self.bodies().map(|own| own.work.iterations * sampled(own) as f64).sum::<f64>();
        // Neighbouring elements cost the cache model next to nothing, so a vector counts as one access.
        let body = self.nest.body();
        let width = (body.run_instances * (body.streams().count() - sampled(body)) as f64
            / (self.hot_loop().iterations * self.hot_loop().kernel.streams().len().max(1) as f64))
            .clamp(1.0, 4.0);
        ((BUDGET_SHARE * accesses).clamp(BUDGET.0, BUDGET.1) * width) as u64
    }

    fn baseline(&self) -> &(Replayer, Vec<Replayed>) {
        self.baseline.get_or_init(|| {
            let compiled = self.nest.as_compiled();
            let cold = Replayer { budget: self.budget(), starts_warm: false };
            let measured = self.measured(self.bodies().flat_map(Statement::streams));
            // Whether the caches were warm is told by which start comes closer.
            let error = |(_, replayed): &(Replayer, Vec<Replayed>)| -> f64 {
                self.total(self.bodies(), replayed)
                    .levels
                    .iter()
                    .zip(&measured.levels)
                    .map(|(a, b)| (a - b).abs())
                    .sum()
            };
            let replay =
                |replayer: Replayer| (replayer, replayer.replay(self.cache(), &compiled, &self.nest.kernels));
            let (first, warm) = (
                replay(cold),
                cold.is_whole(&self.nest).then(|| replay(Replayer { starts_warm: true, ..cold })),
            );
            warm.filter(|warm| error(warm) < error(&first)).unwrap_or(first)
        })
    }

    /// The kernels' misses at a level, as replayed and as measured.
    fn misses(&self, level: usize) -> (f64, f64) {
        (
            self.total(self.bodies(), &self.baseline().1).levels[level],
            self.measured(self.bodies().flat_map(Statement::streams)).levels[level],
        )
    }

    pub(super) fn reproduces(&self, level: usize) -> bool {
        let accesses: f64 = self.bodies().map(|own| own.work.iterations * own.streams().count() as f64).sum();
        let (replayed, measured) = self.misses(level);
        accesses > 0.0
            && (replayed - measured).abs() <= TOLERANCE.0 * measured.max(replayed) + TOLERANCE.1 * accesses
    }

    /// A window sees data for the first time that the whole run would have in a large level. So an outer level that
    /// holds all the data, or that the replay does not reproduce, misses no more than it did.
    fn correct(&self, replayed: &mut [Replayed], raw: &Traffic, measured: &Traffic, bytes: u64) {
        let limit = |raw: f64, measured: f64, is_limited: bool| {
            if is_limited && raw > measured { measured / raw } else { 1.0 }
        };
        let mut all: Vec<&mut Traffic> = replayed.iter_mut().flat_map(|own| &mut own.traffic).collect();
        for (level, spec) in self.cache().levels().iter().enumerate().skip(1) {
            let (is_reproduced, (was_replayed, was_measured)) = (self.reproduces(level), self.misses(level));
            let factor =
                limit(raw.levels[level], measured.levels[level], bytes <= spec.size_bytes || !is_reproduced);
            // Misses that other code causes, by evicting the data between invocations, will remain.
            let kept = if !is_reproduced && was_replayed < was_measured {
                measured.levels[level] / raw.levels[0].max(1e-12)
            } else {
                0.0
            };
            for traffic in &mut all {
                traffic.levels[level] = (traffic.levels[level] * factor)
                    .max(kept * traffic.levels[0])
                    .min(traffic.levels[level - 1]);
            }
        }
        let factor = limit(raw.tlb, measured.tlb, bytes <= self.cache().tlb().size_bytes);
        all.iter_mut().for_each(|traffic| traffic.tlb *= factor);
    }

    /// The misses of the references that are not replayed. One that moves beside a stream gains as that does.
    fn of_rare_accesses(&self, statement: &Statement, replayed: Option<&Replayed>) -> Traffic {
        let of_reference = |own: &Reference| {
            let steps = |each: &Reference| {
                each.address.clone().filter(|_| each.is_affine()).map(|address| address.form.coefficients)
            };
            let beside = statement.streams().enumerate().find(|(_, other)| {
                other.may_overlap(own) && steps(own).is_some() && steps(other) == steps(own)
            });
            let mut traffic = self.measured([own]);
            if let Some(((place, stream), replayed)) = beside.zip(replayed) {
                let (before, after) =
                    (self.measured([stream]), replayed.traffic[place].scaled(statement.run_instances));
                let counts = traffic.levels.iter_mut().zip(before.levels.iter().zip(&after.levels));
                for (misses, (before, after)) in counts.chain([(&mut traffic.tlb, (&before.tlb, &after.tlb))])
                {
                    *misses *= ((after + 1.0) / (before + 1.0)).min(1.0);
                }
            }
            traffic
        };
        let rare = statement.references.iter().filter(|own| !own.is_stream());
        Traffic::sum(&Vec::from_iter(rare.map(of_reference)), self.cache().levels().len())
    }

    /// Takes each statement with its replay. One that has none misses as it was measured to.
    fn cost(&self, mut statements: Vec<(&Statement, Option<&Replayed>)>) -> Cost {
        let streams: Vec<&Reference> = statements.iter().flat_map(|(own, _)| own.streams()).collect();
        let (bytes, mut cost, mut traffics) =
            (footprint(streams.iter().copied()), Cost::default(), Vec::new());
        let instructions = statements.iter().map(|(own, _)| own.work.instructions).sum();
        let (both, tlb_pages) =
            ([prices::of(self.facts()), &prices::TYPICAL], self.cache().tlb().lines() as f64);
        statements.sort_by_key(|(own, _)| &own.schedule.positions);
        let share_loop = |a: &Statement, b: &Statement| {
            [a, b].iter().all(|own| own.schedule.dimensions.len() == a.schedule.shared_loops(&b.schedule))
        };
        for together in statements.chunk_by(|a, b| share_loop(a.0, b.0)) {
            let (mut waits, mut works) = ([Waits::default(); 2], Vec::new());
            for &(statement, replayed) in together {
                let run_length = replayed
                    .map_or(statement.loops[statement.innermost()].mean_trips(), |own| own.run_length);
                let traffic_of = |(place, own): (usize, &Reference)| match replayed {
                    Some(all) => all.traffic[place].scaled(statement.run_instances),
                    None => self.measured([own]),
                };
                let all = Vec::from_iter(statement.streams().enumerate().map(traffic_of));
                for ((place, own), traffic) in statement.streams().enumerate().zip(&all) {
                    let is_written = streams.iter().any(|other| other.writes && other.may_overlap(own));
                    let pattern = match leaves_no_gaps(statement, own, &all) {
                        true => Pattern::of_stream(0),
                        false => pattern(statement, own, run_length, instructions),
                    };
                    let walk = walk(statement, place, run_length, cost::line_bytes(self.cache()));
                    let distances = Distances::of_stream(statement, own, bytes as f64, tlb_pages);
                    let felt = felt_share(statement, place, &all, run_length, self.cache().levels()[0].ways);
                    for (waits, prices) in waits.iter_mut().zip(both) {
                        waits.count(pattern, traffic);
                        let further = traffic.further_cycles(prices, pattern, &walk);
                        waits.add(pattern, |own| {
                            felt * (traffic.cycles(prices, &distances, own, is_written) + further)
                        });
                    }
                }
                traffics.extend(all);
                let rest = self.of_rare_accesses(statement, replayed);
                let rare =
                    statement.references.iter().filter(|own| !own.is_stream()).flat_map(|own| &own.sites);
                let distances =
                    Distances::of_sites(self.facts(), rare.map(|site| &self.facts().sites[*site]));
                for (waits, prices) in waits.iter_mut().zip(both) {
                    waits.add(Pattern::Scattered, |own| rest.cycles(prices, &distances, own, false));
                }
                traffics.push(rest);
                works.push(work_of(statement, run_length));
            }
            let work = works.into_iter().reduce(Work::beside).unwrap_or_default();
            let [waits, typical] = waits;
            cost.typical_memory_cycles += typical.cycles();
            cost.typical_cycles += typical.beside(work.repriced(both).optimized_cycles(), both[1]);
            cost.memory_cycles += waits.cycles();
            cost.cycles += waits.beside(work.cycles(), both[0]);
            cost.optimized_cycles += waits.beside(work.optimized_cycles(), both[0]);
        }
        Cost { traffic: Traffic::sum(&traffics, self.cache().levels().len()), ..cost }
    }

    /// Where nothing was measured: each site's misses in a replay, and the kernels' cycles with them. A nest that is short
    /// enough to be replayed whole has its share of the time only by running again and again.
    pub(super) fn modelled(&self) -> (Vec<(usize, Traffic)>, f64) {
        let (nest, least) = (self.nest.as_compiled(), MIN_REPLAYED_SHARE * self.nest.body().run_instances);
        let mut wanted = Vec::from_iter(
            (0..nest.statements.len()).filter(|own| nest.statements[*own].run_instances >= least),
        );
        wanted.sort_by_key(|own| !nest.kernels.contains(own));
        let mut replayed =
            Replayer { budget: self.budget(), starts_warm: true }.replay(self.cache(), &nest, &wanted);
        // A window sees data for the first time that the whole run would find in a large level.
        let bytes = footprint(nest.statements.iter().flat_map(Statement::streams));
        for own in replayed.iter_mut().flat_map(|own| &mut own.traffic) {
            let levels =
                own.levels.iter_mut().zip(self.cache().levels().iter().map(|level| level.size_bytes)).skip(1);
            for (misses, size_bytes) in levels.chain([(&mut own.tlb, self.cache().tlb().size_bytes)]) {
                *misses *= f64::from(bytes > size_bytes);
            }
        }
        let statements = Vec::from_iter(wanted.iter().map(|own| &self.nest.statements[*own]).zip(&replayed));
        let by_site = statements.iter().flat_map(|(statement, own)| {
            statement.streams().zip(&own.traffic).flat_map(|(reference, traffic)| {
                let accesses = |site: &usize| self.facts().sites[*site].accesses as f64;
                let each =
                    statement.run_instances / reference.sites.iter().map(accesses).sum::<f64>().max(1.0);
                reference.sites.iter().map(move |site| (*site, traffic.scaled(each * accesses(site))))
            })
        });
        let bodies =
            statements.iter().take(nest.kernels.len()).map(|(statement, own)| (*statement, Some(*own)));
        (by_site.collect(), self.cost(bodies.collect()).cycles)
    }

    /// What no change can beat. Another order may end the chain of a kernel that steps over lines, and let it use vectors.
    pub(super) fn least_cycles(&self) -> f64 {
        let body = self.nest.body();
        let strides =
            body.streams().any(|own| own.stride(body.innermost()).abs() >= cost::line_bytes(self.cache()));
        let lanes = if strides && body.work.vector_bytes > 0.0 { 2.0 } else { 1.0 };
        Work { chain_cycles: if strides { 0.0 } else { body.work.chain_cycles }, ..body.work }
            .optimized_cycles()
            / lanes
    }

    /// Of the kernels as they are.
    pub(super) fn present_cost(&self) -> Cost {
        self.cost(self.bodies().map(|own| (own, None)).collect())
    }

    /// A loop that is timed to run faster than the model has it has less to gain. Both figures are rough.
    pub(super) fn on_the_clock(&self, speedup: f64) -> f64 {
        let timed = self.facts().run.timer.as_ref().map(|_| self.cycles / self.present_cost().cycles);
        speedup.min(1.0 + (speedup - 1.0) * timed.unwrap_or(1.0).sqrt())
    }

    pub(super) fn predict(&self, plan: &Plan) -> Prediction {
        let nest = plan.apply(&self.nest);
        let changed: Vec<usize> =
            (0..nest.statements.len()).filter(|number| nest.statements[*number].is_changed).collect();
        let least = MIN_REPLAYED_SHARE * self.nest.body().run_instances;
        let mut wanted: Vec<usize> = changed
            .iter()
            .copied()
            .filter(|number| {
                nest.statements[*number].is_moved && nest.statements[*number].run_instances >= least
            })
            .collect();
        wanted.sort_by_key(|number| !nest.kernels.contains(number));
        let originals = |numbers: &[usize]| {
            let is_among =
                |own: &&Statement| numbers.iter().any(|number| nest.statements[*number].origin == own.origin);
            self.nest.statements.iter().filter(is_among).collect::<Vec<_>>()
        };
        let mut replayed = if wanted.is_empty() {
            Vec::new()
        } else {
            self.baseline().0.replay(self.cache(), &nest, &wanted)
        };
        if !wanted.is_empty() {
            let moved = wanted.iter().map(|number| &nest.statements[*number]);
            let (raw, bytes) =
                (self.total(moved.clone(), &replayed), footprint(moved.flat_map(Statement::streams)));
            self.correct(
                &mut replayed,
                &raw,
                &self.measured(originals(&wanted).into_iter().flat_map(Statement::streams)),
                bytes,
            );
        }
        let with_replay = |number: &usize| {
            (
                &nest.statements[*number],
                wanted.iter().position(|own| own == number).map(|place| &replayed[place]),
            )
        };
        let mut before = self.cost(originals(&changed).into_iter().map(|own| (own, None)).collect());
        let mut after = self.cost(changed.iter().map(with_replay).collect());
        // A neighbouring loop that only moves aside has a finding of its own. Only what it gains or loses counts here.
        let is_neighbour = |number: &usize| {
            let own = &nest.statements[*number];
            own.leaf.is_some() && !nest.kernels.contains(&own.origin)
        };
        let beside = Vec::from_iter(
            changed
                .iter()
                .copied()
                .filter(is_neighbour)
                .filter(|_| plan.band().is_some() && !plan.turns_all()),
        );
        // One that walks the same columns loses the lines that the two shared, but only until it is turned too.
        let turned = plan.band().filter(|_| plan.main_step().kind() == Kind::Interchange);
        let (line, body) = (cost::line_bytes(self.cache()), self.nest.body());
        let is_alike = |number: &usize| {
            let own = &nest.statements[*number];
            let walks_columns = |each: &Reference, top: usize| {
                each.walks_rows_in(top, line) && each.stride(own.innermost()).abs() >= line
            };
            turned.is_some_and(|band| {
                let is_shared = |each: &Reference| body.streams().any(|other| other.may_overlap(each));
                own.streams()
                    .any(|each| is_shared(each) && walks_columns(each, body.innermost() - band.outer))
            })
        };
        let (alike, beside): (Vec<usize>, Vec<usize>) = beside.into_iter().partition(is_alike);
        let [[old, new], [mut old_alike, mut new_alike]] = [beside, alike].map(|numbers| {
            [
                self.cost(originals(&numbers).into_iter().map(|own| (own, None)).collect()),
                self.cost(numbers.iter().map(with_replay).collect()),
            ]
        });
        let needs_neighbours =
            new_alike.cycles > old_alike.cycles + MAX_IGNORED_LOSS * (before.cycles - old_alike.cycles);
        for (whole, part) in [(&mut before, &mut old_alike), (&mut after, &mut new_alike)] {
            for (whole, part) in whole.times().into_iter().zip(part.times()) {
                *whole -= part.min(0.98 * *whole);
            }
        }
        let kept = |cycles: fn(&Cost) -> f64| {
            cycles(&old).min(cycles(&new)).min(0.98 * cycles(&before).min(cycles(&after)))
        };
        let kept = [kept(|own| own.cycles), kept(|own| own.optimized_cycles), kept(|own| own.typical_cycles)];
        for ((before, after), kept) in before.times().into_iter().zip(after.times()).zip(kept) {
            *before -= kept;
            *after = *before / cost::tempered(*before / (*after - kept));
        }
        let [own, typical] =
            [prices::of(self.facts()), &prices::TYPICAL].map(|own| expansion::cycles(plan, &self.nest, own));
        after.times().into_iter().zip([own, own, typical]).for_each(|(after, more)| *after += more);
        let sites = originals(&changed)
            .into_iter()
            .flat_map(|own| &own.references)
            .flat_map(|own| own.sites.iter().copied())
            .collect();
        Prediction { before, after, sites, nest, needs_neighbours }
    }

    /// Why the kernel misses, judged by what a change removes.
    pub(super) fn causes(
        &self,
        worst_access: &Reference,
        Prediction { before, after, .. }: &Prediction,
    ) -> Vec<Cause> {
        let (cache, leaf) = (self.cache(), self.nest.body().innermost());
        let (line, stride) = (cost::line_bytes(cache), worst_access.stride(leaf).abs());
        // A stride that is a multiple of many lines uses few sets.
        let overflows = |level: &LevelSpec| {
            let sets_used = level.sets() / gcd((stride / line).into(), level.sets().into()).max(1) as u64;
            let lines = self.nest.body().loops[leaf].mean_trips() as u64;
            stride > line
                && stride % line == 0
                && lines > sets_used * u64::from(level.ways)
                && lines < level.lines()
        };
        let distances = Distances::of_stream(self.nest.body(), worst_access, 0.0, cache.tlb().lines() as f64);
        let saved_tlb = Traffic { levels: Vec::new(), tlb: before.traffic.tlb - after.traffic.tlb }
            .tlb_cycles(prices::of(self.facts()), &distances, Pattern::of_runs(stride, 0.0, 0));
        let mut causes =
            vec![if cache.levels().iter().any(overflows) { Cause::Conflict } else { Cause::Capacity }];
        if stride >= 2 * i64::from(worst_access.size_bytes) && stride >= line {
            causes.insert(0, Cause::UnusedBytes);
        }
        causes.extend((saved_tlb > 0.2 * (before.memory_cycles - after.memory_cycles)).then_some(Cause::Tlb));
        causes
    }
}
