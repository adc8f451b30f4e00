//! What one invocation of a nest has done so far.

use stridescope_store::facts::Shape;

use super::MAX_DEPTH;
use super::fit::Fit;
use super::forest::Forest;
use super::runs::Runs;

const MIN_HOPELESS_SITES: usize = 3;

/// Reused from one invocation to the next, since most are short.
#[derive(Clone, Default)]
pub(super) struct Invocation {
    pub(super) root: u32,
    /// The root's place on the loop stack.
    pub(super) position: usize,
    pub(super) first_instruction: u64,
    /// The root's count of suspensions when it began.
    pub(super) suspensions: u32,
    /// Set when the nest is too deep to fit, or was not followed all through. It then yields no shape.
    pub(super) is_abandoned: bool,
    /// Its root had come round before the window opened.
    pub(super) lacks_start: bool,
    /// A loop whose sites are mostly irregular. Fitting goes on only while the program keeps missing.
    pub(super) hopeless: Option<u32>,
    /// How many more of its sites may have their addresses recorded.
    pub(super) samples_left: u32,
    /// Settled as it begins, since its calls are followed from the first or not at all.
    pub(super) may_follow_calls: bool,
    /// By slot.
    pub(super) fits: Vec<Fit>,
    /// The slots that have been seen, in order.
    pub(super) seen: Vec<u16>,
    /// By loop, counted from the root.
    runs: Vec<Runs>,
}

impl Invocation {
    pub(super) fn reset(&mut self) {
        self.seen.drain(..).for_each(|slot| self.fits[slot as usize] = Fit::default());
        self.runs.clear();
        (self.is_abandoned, self.lacks_start, self.hopeless) = (false, false, None);
    }

    pub(super) fn count_run(
        &mut self,
        id: u32,
        outer_counters: impl FnOnce() -> [u64; MAX_DEPTH],
        iterations: u64,
    ) {
        let Some(index) = id.checked_sub(self.root).map(|index| index as usize) else {
            return self.is_abandoned = true;
        };
        if index >= self.runs.len() {
            self.runs.resize_with(index + 1, Runs::default);
        }
        self.runs[index].count(outer_counters, iterations);
    }

    pub(super) fn seen_fits(&self) -> impl Iterator<Item = &Fit> + Clone {
        self.seen.iter().map(|slot| &self.fits[usize::from(*slot)])
    }

    /// Whether so many of a loop's own sites are irregular that fitting the rest is a waste.
    pub(super) fn is_mostly_irregular(&self, id: u32) -> bool {
        let own = self.seen_fits().filter(|fit| fit.in_loop == id);
        let irregular = own.clone().filter(|fit| fit.is_irregular()).count();
        irregular >= MIN_HOPELESS_SITES && 4 * irregular >= own.count()
    }

    /// Sites are the process's own indexes. `None` if what was followed contradicts the function's loops.
    pub(super) fn take_shape(&mut self, forest: &Forest, instructions: u64) -> Option<Shape> {
        let root = &forest.nodes[self.root as usize];
        let in_function = |id: u32| Some(id.checked_sub(root.first_of_function)? as usize);
        let loops = (self.root..).zip(&self.runs).filter(|(_, runs)| runs.has_run()).map(|(id, runs)| {
            runs.finish(in_function(id)?, forest.nodes[id as usize].depth.checked_sub(root.depth)? as usize)
        });
        let slots = forest.sites.get(&root.outermost)?;
        let sites = self.seen.iter().map(|&slot| {
            let fit = &mut self.fits[usize::from(slot)];
            let (site, in_loop) = *slots.get(usize::from(slot))?;
            (fit.in_loop == in_loop).then_some(())?;
            Some(fit.finish(site as usize, in_function(in_loop)?))
        });
        let (loops, sites) = (loops.collect::<Option<_>>()?, sites.collect::<Option<_>>()?);
        Some(Shape { invocations: 1, instructions, loops, sites, ..Shape::default() })
            .filter(|shape| shape.fits(forest.loops_around(self.root)))
    }
}
