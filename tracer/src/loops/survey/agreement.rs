//! Which surveys to believe. Memory that is read after a sample may have changed, so another sample must show the same.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use stridescope_store::facts::{Formula, Shape, SiteShape};

use super::nest::{Nest, Survey};
use super::routine::Routines;
use crate::loops::shapes::{Shapes, is_equal};

impl Nest {
    /// Its function, and its root there.
    fn root(&self) -> (usize, usize) {
        (self.routine, self.shape.loops[0].index)
    }
}

impl Survey {
    fn own(&self) -> &Nest {
        &self.nests[self.nests.len() - 1]
    }
}

/// The sites that both have, each with its like.
fn pairs<'s>(own: &'s Shape, other: &'s Shape) -> impl Iterator<Item = (&'s SiteShape, &'s SiteShape)> {
    let others = FxHashMap::from_iter(other.all_sites().map(|(path, site)| ((path, site.site), site)));
    own.all_sites().filter_map(move |(path, site)| Some((site, *others.get(&(path, site.site))?)))
}

/// Whether the accesses step alike. Another invocation may have other arrays and lengths.
fn agrees(own: &Nest, other: &Nest) -> bool {
    // A loop that has run once shows no step, and rows that lie evenly need no table.
    let is_alike = |a: &Formula, b: &Formula| {
        a.coefficients.iter().zip(&b.coefficients).all(|(a, b)| a == b || *a == 0 || *b == 0)
    };
    let (mut alike, mut unlike) = (0u64, 0u64);
    for (a, b) in (own.root() == other.root()).then(|| pairs(&own.shape, &other.shape)).into_iter().flatten()
    {
        let is_same = a.formula.as_ref().zip(b.formula.as_ref()).is_none_or(|(a, b)| is_alike(a, b));
        let count = if is_same { &mut alike } else { &mut unlike };
        *count = count.saturating_add(a.accesses);
    }
    // The few accesses of a remainder may fit anything.
    alike / 16 > unlike
}

fn covers(whole: &Shape, part: &Shape) -> bool {
    let holds = |(a, b): (&SiteShape, &SiteShape)| {
        b.formula.is_none() || a.lowest_address <= b.lowest_address && b.highest_address <= a.highest_address
    };
    pairs(whole, part).filter(|(a, _)| a.accesses > whole.loops[0].iterations / 2).all(holds)
}

/// Whether one has addresses that the other's sample did not give, and not the other way round.
fn knows_more(own: &Shape, other: &Shape) -> bool {
    let lacks = |(a, b): (&SiteShape, &SiteShape)| a.highest_address == 0 && b.highest_address > 0;
    pairs(other, own).any(lacks) && !pairs(own, other).any(lacks)
}

/// Whether a survey adds nothing to another.
fn is_part_of(own: &Survey, other: &Survey, routines: &Routines) -> bool {
    let nest = own.own();
    let ((routine, root), is_same_walk) = (nest.root(), own.sample == other.sample);
    other.nests.iter().enumerate().any(|(place, each)| {
        let is_called = place + 1 < other.nests.len();
        match each.root() {
            same if same == nest.root() => {
                is_same_walk && is_called
                    || knows_more(&each.shape, &nest.shape)
                    || nest.shape.is_read_late && !each.shape.is_read_late
                    || each.shape.is_read_late <= nest.shape.is_read_late
                        && nest.shape.is_partial
                        && covers(&each.shape, &nest.shape)
                    || !is_same_walk && is_equal(&each.shape, &nest.shape)
            }
            (number, index) => {
                number == routine && routines[routine].code.loops_from(Some(root)).any(|own| own == index)
            }
        }
    })
}

/// The surveys that hold, without repeats.
fn believed<'s>(surveys: &'s [Survey], routines: &Routines) -> Vec<&'s Survey> {
    let is_confirmed = |own: &&Survey| {
        let others =
            surveys.iter().filter(|other| other.sample != own.sample && (own.is_trusted || other.is_trusted));
        others.flat_map(|other| &other.nests).any(|nest| agrees(own.own(), nest))
    };
    let mut all = Vec::from_iter(surveys.iter().filter(is_confirmed));
    // The walks that saw the most come first, since they show which nest follows which.
    let mut sizes: FxHashMap<u64, usize> = FxHashMap::default();
    all.iter().for_each(|own| *sizes.entry(own.sample).or_default() += own.nests.len());
    all.sort_by_key(|own| (std::cmp::Reverse(sizes[&own.sample]), own.sample));
    let mut kept: Vec<&Survey> = Vec::new();
    for own in all {
        if !kept.iter().any(|other| is_part_of(own, other, routines)) {
            kept.retain(|other| !is_part_of(other, own, routines));
            kept.push(own);
        }
    }
    kept
}

/// Instructions, each with how often it ran.
type Counts = Vec<(usize, u64)>;

/// For each function that has any: its number, its shapes, and the counts within them.
pub(super) fn by_routine(surveys: &[Survey], routines: &Routines) -> Vec<(usize, Vec<Shape>, Counts)> {
    let (believed, mut shapes) = (believed(surveys, routines), Shapes::default());
    let mut roots: BTreeMap<(usize, usize), u32> = BTreeMap::new();
    for walk in believed.chunk_by(|a, b| a.sample == b.sample) {
        let numbered = walk.iter().flat_map(|own| &own.nests).map(|nest| {
            let next = roots.len() as u32;
            (*roots.entry(nest.root()).or_insert(next), nest.shape.clone())
        });
        shapes.absorb(numbered.collect());
    }
    let mut counts: BTreeMap<usize, BTreeMap<usize, u64>> = BTreeMap::new();
    for (&(routine, at), times) in believed.iter().flat_map(|own| &own.counts) {
        let count = counts.entry(routine).or_default().entry(at).or_default();
        *count = count.saturating_add(*times);
    }
    let of_routine = |(routine, counts): (usize, BTreeMap<usize, u64>)| {
        let own = roots.range((routine, 0)..(routine + 1, 0)).flat_map(|(_, root)| shapes.of_root(*root));
        (routine, own.cloned().collect(), counts.into_iter().collect())
    };
    counts.into_iter().map(of_routine).collect()
}
