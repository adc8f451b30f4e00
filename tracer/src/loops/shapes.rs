//! The shapes that each nest has taken. Equal invocations are counted, not stored.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use stridescope_store::facts::{Call, Predecessor, Shape, SiteShape, Table};

const MAX_SHAPES_PER_NEST: usize = 12;
const MAX_PREDECESSORS: usize = 4;
/// Bounds the memory of all tables together: 8 bytes an entry.
const MAX_TABLE_ENTRIES: usize = 4 << 20;
const MAX_SAMPLED_ENTRIES: usize = 1 << 20;

#[derive(Clone)]
struct Kept {
    shape: Shape,
    /// Equal for invocations in which the same sites ran, and overlapped at the same distances.
    aliasing: u64,
}

#[derive(Clone, Default)]
pub(super) struct Shapes {
    nests: FxHashMap<u32, Vec<Kept>>,
    last_id: u32,
    tables: Tables,
    sampled_entries: usize,
}

/// A distance in bytes as iterations of a site's loops, from the longest step down, and the bytes left over.
/// That stays the same when the problem grows.
fn in_iterations(mut bytes: i64, site: &SiteShape) -> Vec<i64> {
    let mut steps: Vec<i64> = site
        .formula
        .iter()
        .flat_map(|formula| &formula.coefficients)
        .map(|step| step.saturating_abs())
        .collect();
    steps.sort_unstable_by(|a, b| b.cmp(a));
    let take = |step: i64| {
        let count = bytes.saturating_add(step / 2).checked_div_euclid(step).unwrap_or(0);
        bytes = bytes.wrapping_sub(count.wrapping_mul(step));
        count
    };
    let mut counts: Vec<i64> = steps.into_iter().map(take).collect();
    counts.push(bytes);
    counts
}

fn aliasing_of(shape: &Shape) -> u64 {
    let mut sites: Vec<&SiteShape> = shape.all_sites().map(|(_, site)| site).collect();
    sites.sort_unstable_by_key(|site| (site.lowest_address, site.site));
    let start = |site: &SiteShape| site.formula.as_ref().map_or(site.lowest_address, |formula| formula.base);
    let (mut hash, mut widest) = (0u64, None::<&SiteShape>);
    for site in sites {
        let met = widest.filter(|other| site.lowest_address <= other.highest_address);
        let distance = met.map(|other| {
            (other.site, in_iterations(start(site).wrapping_sub(start(other)).cast_signed(), other))
        });
        hash = hash.wrapping_add(
            FxBuildHasher.hash_one((site.site, site.formula.is_some(), distance)).rotate_left(29),
        );
        widest = met.filter(|other| other.highest_address >= site.highest_address).or(Some(site));
    }
    hash
}

pub(super) fn is_equal(own: &Shape, other: &Shape) -> bool {
    let key = |site: &SiteShape| (site.site, site.accesses, site.lowest_address, site.highest_address);
    let doubts = |shape: &Shape| [shape.is_partial, shape.may_branch_otherwise, shape.is_read_late];
    let run_alike = |(own, other): (&Call, &Call)| (&own.path, &own.loops) == (&other.path, &other.loops);
    own.loops == other.loops
        && doubts(own) == doubts(other)
        && own.all_sites().count() == other.all_sites().count()
        && own.calls.iter().zip(&other.calls).all(run_alike)
        && own
            .all_sites()
            .zip(other.all_sites())
            .all(|((_, own), (_, other))| key(own) == key(other) && own.formula == other.formula)
}

/// Counts a shape's dropped accesses for another, and `times` its own.
fn add_dropped(kept: &mut Shape, other: &Shape, times: u64) {
    // Both have their sites in much the same order, so each search starts where the last one ended.
    let (count, mut others) = (other.all_sites().count(), other.all_sites().cycle());
    for (path, site) in kept.all_sites_mut() {
        let same =
            others.by_ref().take(count).find(|(own_path, own)| own.site == site.site && *own_path == path);
        site.dropped_accesses += same.map_or(0, |(_, own)| own.dropped_accesses + times * own.accesses);
    }
}

fn weight(shape: &Shape) -> u64 {
    let called = shape.calls.iter().flat_map(|call| &call.loops).map(|(_, runs)| runs);
    // Only one that has its samples can be replayed.
    let is_sampled = shape.all_sites().any(|(_, site)| site.sample.is_some());
    (shape.invocations + u64::from(is_sampled))
        * shape.loops.iter().chain(called).map(|runs| runs.iterations).sum::<u64>()
}

fn sampled_entries(shape: &Shape) -> usize {
    shape.all_sites().filter_map(|(_, site)| site.sample.as_ref()).map(|sample| sample.offsets.len()).sum()
}

/// The tables of the kept shapes, each once. A matrix's row pointers serve many sites, shapes and threads.
#[derive(Clone, Default)]
struct Tables {
    all: FxHashSet<Table>,
    entries: usize,
}

impl Tables {
    /// A formula whose table finds no room is lost.
    fn share(&mut self, shape: &mut Shape) {
        for (_, site) in shape.all_sites_mut() {
            let Some((_, table)) = site.formula.as_mut().and_then(|own| own.table.as_mut()) else { continue };
            if let Some(known) = self.all.get(table) {
                *table = known.clone();
                continue;
            }
            if self.entries + table.len() > MAX_TABLE_ENTRIES {
                self.all.retain(Table::is_shared);
                self.entries = self.all.iter().map(|own| own.len()).sum();
            }
            if self.entries + table.len() > MAX_TABLE_ENTRIES {
                site.formula = None;
            } else {
                self.entries += table.len();
                self.all.insert(table.clone());
            }
        }
    }
}

fn follow(shape: &mut Shape, earlier: Predecessor) {
    if let Some(known) = shape.follows.iter_mut().find(|known| known.shape_id == earlier.shape_id) {
        known.times += earlier.times;
        known.gap_instructions = known.gap_instructions.max(earlier.gap_instructions);
    } else if shape.follows.len() < MAX_PREDECESSORS {
        shape.follows.push(earlier);
    }
}

impl Shapes {
    /// Returns the id under which the invocation was counted. `previous` is a shape's id and the gap since.
    pub(super) fn add(&mut self, root: u32, shape: Shape, previous: Option<(u32, u64)>) -> Option<u32> {
        let kept = self.keep(root, shape)?;
        if let Some((shape_id, gap_instructions)) = previous {
            follow(kept, Predecessor { shape_id, times: 1, gap_instructions });
        }
        Some(kept.id)
    }

    /// Adds the shapes of another process, each with its root.
    pub(super) fn absorb(&mut self, shapes: Vec<(u32, Shape)>) {
        let (mut new_ids, mut links) = (FxHashMap::default(), Vec::new());
        for (root, mut shape) in shapes {
            let (old_id, follows) = (shape.id, std::mem::take(&mut shape.follows));
            if let Some(kept) = self.keep(root, shape) {
                new_ids.insert(old_id, kept.id);
                links.extend(follows.into_iter().map(|earlier| (root, kept.id, earlier)));
            }
        }
        for (root, id, earlier) in links {
            let kept = self.nests.get_mut(&root).into_iter().flatten();
            let shape = kept.map(|kept| &mut kept.shape).find(|shape| shape.id == id);
            if let Some((shape, &shape_id)) = shape.zip(new_ids.get(&earlier.shape_id)) {
                follow(shape, Predecessor { shape_id, ..earlier });
            }
        }
    }

    /// The shape under which the invocations were counted, unless it was the one to be dropped.
    fn keep(&mut self, root: u32, mut shape: Shape) -> Option<&mut Shape> {
        let nest = self.nests.entry(root).or_default();
        if let Some(index) = nest.iter().position(|kept| is_equal(&kept.shape, &shape)) {
            let known = &mut nest[index].shape;
            known.invocations += shape.invocations;
            add_dropped(known, &shape, 0);
            return Some(known);
        }
        let aliasing = aliasing_of(&shape);
        // Most invocations of a busy nest end here.
        let is_full = nest.len() == MAX_SHAPES_PER_NEST
            && nest.iter().all(|kept| weight(&kept.shape) >= weight(&shape));
        if let Some(like) = nest.iter_mut().find(|kept| is_full && kept.aliasing == aliasing) {
            add_dropped(&mut like.shape, &shape, shape.invocations);
            return None;
        }
        // One sample serves a nest, until an invocation is much longer.
        let is_sampled = |kept: &Kept| {
            kept.shape.all_sites().any(|(_, site)| site.sample.is_some())
                && 2 * weight(&kept.shape) > weight(&shape)
        };
        if nest.iter().any(is_sampled) || self.sampled_entries + sampled_entries(&shape) > MAX_SAMPLED_ENTRIES
        {
            shape.all_sites_mut().for_each(|(_, site)| site.sample = None);
        }
        self.tables.share(&mut shape);
        self.last_id += 1;
        self.sampled_entries += sampled_entries(&shape);
        shape.id = self.last_id;
        nest.push(Kept { aliasing, shape });
        self.sampled_entries -= drop_surplus(nest).as_ref().map_or(0, sampled_entries);
        nest.last_mut().map(|kept| &mut kept.shape).filter(|shape| shape.id == self.last_id)
    }

    pub(super) fn of_root(&self, root: u32) -> impl Iterator<Item = &Shape> {
        self.nests.get(&root).into_iter().flatten().map(|kept| &kept.shape)
    }
}

/// Drops the lightest shape, if possible one that is like another, which then stands for it.
fn drop_surplus(nest: &mut Vec<Kept>) -> Option<Shape> {
    (nest.len() > MAX_SHAPES_PER_NEST).then_some(())?;
    let is_unique = |kept: &Kept| nest.iter().filter(|other| other.aliasing == kept.aliasing).count() == 1;
    let heaviest = nest.iter().map(|kept| weight(&kept.shape)).max()?;
    let worth = |kept: &Kept| (is_unique(kept) || weight(&kept.shape) == heaviest, weight(&kept.shape));
    let dropped = nest.remove((0..nest.len()).rev().min_by_key(|index| worth(&nest[*index]))?);
    if let Some(like) = nest.iter_mut().find(|kept| kept.aliasing == dropped.aliasing) {
        add_dropped(&mut like.shape, &dropped.shape, dropped.shape.invocations);
    }
    Some(dropped.shape)
}
