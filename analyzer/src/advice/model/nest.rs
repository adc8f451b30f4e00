//! One shape, turned from counters into source indices.

use stridescope_store::facts::{AccessType, Facts, Function, Shape, SiteShape};

use super::sample::Sample;
use super::trips::Trips;
use super::{Address, AffineExpr, Reference};

/// No array is this large; the bound keeps all later arithmetic in range.
const MAX_STEP_BYTES: u64 = 1 << 47;

/// One loop.
#[derive(Debug, Clone, Default)]
pub(crate) struct Node {
    /// Index into the function's loops.
    pub(crate) index: usize,
    /// The nodes from the root to this one. A node's level is its place in such a path.
    pub(crate) path: Vec<usize>,
    /// Both are at least zero for the indices that run.
    pub(crate) bounds: [AffineExpr; 2],
    /// False where the bounds also admit iterations that did not run.
    pub(crate) is_exact: bool,
    pub(crate) runs: u64,
    /// Without each run's last, where that one only tests and leaves.
    pub(crate) iterations: u64,
    /// The least and greatest index.
    pub(crate) range: (i64, i64),
    /// How many values of the index one compiled iteration covers.
    pub(crate) copies: i64,
}

impl Node {
    pub(crate) fn level(&self) -> usize {
        self.path.len() - 1
    }

    pub(crate) fn mean_trips(&self) -> f64 {
        self.iterations as f64 / self.runs as f64
    }
}

pub(crate) struct CompiledNest<'f> {
    pub(crate) function: &'f Function,
    pub(crate) shape: &'f Shape,
    /// In the order in which they run; the first is the root.
    pub(crate) nodes: Vec<Node>,
    /// In the order in which they first ran.
    pub(crate) references: Vec<Reference>,
}

fn address_of(site: &SiteShape) -> Option<Address> {
    let formula = site.formula.as_ref()?;
    let mut steps =
        formula.coefficients.iter().chain(formula.table.iter().flat_map(|(_, table)| table.iter()));
    let is_sane = steps.all(|step| step.unsigned_abs() < MAX_STEP_BYTES)
        && formula.base.cast_signed().unsigned_abs() < 1 << 60;
    let form =
        AffineExpr { constant: formula.base.cast_signed(), coefficients: formula.coefficients.clone() };
    is_sane.then(|| Address { table: formula.table.clone(), ..Address::affine(form) })
}

impl<'f> CompiledNest<'f> {
    pub(crate) fn new(facts: &Facts, function: &'f Function, shape: &'f Shape) -> Self {
        let mut nest = Self::by_counters(facts, function, shape);
        (0..nest.nodes.len()).for_each(|node| nest.recover_index(node, |_| None));
        nest
    }

    /// Whether a condition keeps a loop, or one around it, from running where its bounds would have it run.
    fn is_skipped(&self, node: usize) -> bool {
        self.nodes[node].path.array_windows().any(|[outer, inner]| {
            let (outer, inner) = (&self.nodes[*outer], &self.nodes[*inner]);
            inner.runs < outer.iterations && (0..inner.level()).all(|level| inner.bounds[1].at(level) == 0)
        })
    }

    /// With each loop's counter for its index, and no ranges yet.
    pub(crate) fn by_counters(facts: &Facts, function: &'f Function, shape: &'f Shape) -> Self {
        let node_of = |index: usize| shape.loops.iter().position(|runs| runs.index == index);
        let mut nest = Self { function, shape, nodes: Vec::new(), references: Vec::new() };
        for (id, runs) in shape.loops.iter().enumerate() {
            let parent = function.loops[runs.index].parent.and_then(node_of).filter(|parent| *parent < id);
            let path = [parent.map_or(&[][..], |parent| &nest.nodes[parent].path), &[id]].concat();
            let level = path.len() - 1;
            // Where the test comes first, the last iteration holds none of the loop's real work.
            let moving =
                |site: &&SiteShape| site.in_loop == runs.index && site.lowest_address != site.highest_address;
            let inner =
                shape.loops.iter().filter(|inner| function.loops[inner.index].parent == Some(runs.index));
            let work = inner.map(|inner| inner.runs).max().or(shape
                .sites
                .iter()
                .filter(moving)
                .map(|site| site.accesses)
                .max());
            let lag = u64::from(work == Some(runs.iterations - runs.runs));
            let Trips { form, denominator, is_exact } = Trips::of(runs);
            let upper = AffineExpr { constant: form.constant - denominator * (1 + lag as i64), ..form }
                .with(level, -denominator);
            let (index, iterations) = (runs.index, (runs.iterations - lag * runs.runs).max(1));
            let bounds = [AffineExpr::single(level, 1, 0), upper];
            nest.nodes.push(Node {
                index,
                path,
                bounds,
                is_exact,
                runs: runs.runs,
                iterations,
                range: (0, 0),
                copies: 1,
            });
        }
        for fitted in &shape.sites {
            let (site, Some(node)) = (&facts.sites[fitted.site], node_of(fitted.in_loop)) else { continue };
            let size_bytes = site.size_bytes.unwrap_or(1).clamp(1, 512);
            let holds = |array: &usize| {
                (facts.arrays[*array].first_address..=facts.arrays[*array].last_address)
                    .contains(&fitted.lowest_address)
            };
            let array = site
                .arrays
                .iter()
                .map(|(array, _)| *array)
                .find(holds)
                .or(site.arrays.first().map(|(array, _)| *array));
            let frequency = fitted.accesses as f64 / nest.nodes[node].iterations as f64;
            let trips =
                || Vec::from_iter(nest.nodes[node].path.iter().map(|own| nest.nodes[*own].mean_trips()));
            let sample = Sample::of(
                fitted,
                size_bytes,
                frequency,
                &if fitted.sample.is_some() { trips() } else { Vec::new() },
                nest.references.iter().filter_map(|own| own.sample.as_deref()),
            );
            nest.references.push(Reference {
                site: fitted.site,
                sites: vec![fitted.site],
                node,
                reads: site.access_type != AccessType::Store,
                is_certain: fitted.accesses >= nest.nodes[node].iterations && !nest.is_skipped(node),
                is_scalar: false,
                writes: site.access_type != AccessType::Load,
                size_bytes,
                address: address_of(fitted),
                sample: sample.map(Into::into),
                extent: (
                    fitted.lowest_address,
                    fitted.highest_address.saturating_add(u64::from(size_bytes) - 1),
                ),
                frequency,
                array,
                on_stack: array.is_some_and(|array| facts.arrays[array].is_stack()),
            });
        }
        nest
    }

    /// Adds another shape's loops, as further roots.
    pub(crate) fn append(&mut self, mut other: Self) {
        let first = self.nodes.len();
        other.nodes.iter_mut().flat_map(|node| &mut node.path).for_each(|node| *node += first);
        other.references.iter_mut().for_each(|reference| reference.node += first);
        self.nodes.append(&mut other.nodes);
        self.references.append(&mut other.references);
    }

    /// Whether a reference stays in one place during each run of a loop, and no other there can come to meet it.
    pub(crate) fn is_variable(&self, reference: &Reference, node: usize) -> bool {
        let level = self.nodes[node].level();
        let motion = |own: &Reference| {
            own.address.as_ref().map(|address| {
                ((0..level).map(|outer| address.form.at(outer)).collect::<Vec<_>>(), address.table.clone())
            })
        };
        let keeps_its_distance =
            |other: &Reference| !other.moves_from(level) && motion(other) == motion(reference);
        let mut meeting = self
            .references_in(node)
            .filter(|other| (other.writes || reference.writes) && other.may_overlap(reference));
        !reference.moves_from(level) && meeting.all(keeps_its_distance)
    }

    pub(crate) fn is_inside(&self, node: usize, ancestor: usize) -> bool {
        self.nodes[node].path.contains(&ancestor)
    }

    pub(crate) fn references_in(&self, ancestor: usize) -> impl Iterator<Item = &Reference> + Clone {
        self.references.iter().filter(move |reference| self.is_inside(reference.node, ancestor))
    }

    /// The range of each index, from the root to a node.
    pub(crate) fn ranges(&self, node: usize) -> Vec<(i64, i64)> {
        self.nodes[node].path.iter().map(|id| self.nodes[*id].range).collect()
    }

    /// In `for (i = j + 1; i < n; i++)` the counter is `i - j - 1`, and exchanging counters would walk along
    /// diagonals. Unless `slope` tells how the first index moves with an outer level's, the source's index is
    /// taken to be the one that makes the addresses simplest.
    pub(crate) fn recover_index(&mut self, node: usize, slope: impl Fn(usize) -> Option<i64>) {
        let level = self.nodes[node].level();
        for outer in 0..level {
            let [lower, upper] = &self.nodes[node].bounds;
            let (known, guess) = (slope(outer), -(upper.at(outer) + lower.at(outer)));
            let slope = known.unwrap_or(guess);
            let addresses = || self.references_in(node).filter_map(|reference| reference.address.as_ref());
            let clutter = |slope: i64| -> f64 {
                addresses()
                    .map(|address| {
                        ((address.form.at(outer) - slope * address.form.at(level)).abs() as f64).ln_1p()
                    })
                    .sum()
            };
            let has_table = addresses()
                .any(|address| address.table.as_ref().is_some_and(|(indexed, _)| *indexed == level));
            if slope.abs() != 1 || known.is_none() && clutter(slope) >= clutter(0) {
                continue;
            }
            if upper.at(level) != -1 || has_table {
                self.nodes[node].is_exact &= known.is_none();
                continue;
            }
            let inside: Vec<bool> = (0..self.nodes.len()).map(|other| self.is_inside(other, node)).collect();
            let bounds = self
                .nodes
                .iter_mut()
                .zip(&inside)
                .filter(|(_, inside)| **inside)
                .flat_map(|(node, _)| &mut node.bounds);
            let addresses = self
                .references
                .iter_mut()
                .filter(|reference| inside[reference.node])
                .flat_map(|reference| &mut reference.address);
            bounds
                .chain(addresses.map(|address| &mut address.form))
                .for_each(|form| form.skew(level, outer, slope));
            let is_rolled = self.nodes.iter().all(|own| own.copies == 1);
            let trips = self.shape.loops.get(node).map_or(1, |own| own.most_iterations as i64);
            for own in self.references.iter_mut().filter(|own| is_rolled && inside[own.node]) {
                let Some(sample) = own.sample.as_mut().filter(|sample| level < sample.axes.len()) else {
                    continue;
                };
                *sample = sample.skewed(level, outer, slope, trips, own.size_bytes.into()).into();
            }
        }
        let (outer, [lower, upper]) = (&self.ranges(node)[..level], &self.nodes[node].bounds);
        let (first, last) = (lower.range(outer).1.saturating_neg(), upper.range(outer).1 / -upper.at(level));
        let bounded = |index: i64| index.clamp(-1 << 48, 1 << 48);
        self.nodes[node].range = (bounded(first), bounded(last.max(first)));
    }
}
