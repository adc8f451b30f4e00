//! What the calls of one invocation have done so far, fitted to its counters as if they were inlined.
//!
//! A callee's own nests are fitted as well, each by itself. A call that leaves the user's code is not followed.

use rustc_hash::FxHashMap;
use stridescope_store::facts::Call;

use super::MAX_DEPTH;
use super::fit::Fit;
use super::forest::Forest;
use super::runs::Runs;

const MAX_CALLS: usize = 48;
const MAX_CALL_DEPTH: usize = 4;
const MAX_SITES: usize = 1024;

struct Followed {
    path: Vec<u64>,
    caller: Option<usize>,
    is_opaque: bool,
    /// Each with its id, and the number of the nest's loops around it.
    loops: Vec<(u32, usize, Runs)>,
}

#[derive(Default)]
pub(super) struct Callees {
    /// The invocation's root, and its place on the loop stack.
    pub(super) root: u32,
    pub(super) position: usize,
    /// Set when it can yield nothing.
    pub(super) is_abandoned: bool,
    samples_left: u32,
    calls: Vec<Followed>,
    /// The innermost followed call in progress, and how many that are not followed lie inside it.
    running: Option<usize>,
    hidden: usize,
    /// Each with its call and its site.
    fits: Vec<(usize, u32, Fit)>,
    places: FxHashMap<(usize, u32), usize>,
    /// The instruction count at which the nest's own latest call began.
    pub(super) called_at: u64,
}

impl Callees {
    pub(super) fn new(root: u32, position: usize, samples_left: u32) -> Self {
        Self { root, position, samples_left, ..Self::default() }
    }

    /// Whether the running function is a followed callee.
    #[inline(always)]
    pub(super) fn is_following(&self) -> bool {
        self.running.is_some() && self.hidden == 0
    }

    pub(super) fn is_in_call(&self) -> bool {
        self.running.is_some() || self.hidden > 0
    }

    /// An address of 0 is a signal's, or another stack's.
    pub(super) fn enter(&mut self, address: u64) {
        let found = (self.hidden == 0 && address != 0).then(|| self.call_at(address)).flatten();
        match found.filter(|call| !self.calls[*call].is_opaque) {
            Some(call) => self.running = Some(call),
            None => self.hidden += 1,
        }
    }

    fn call_at(&mut self, address: u64) -> Option<usize> {
        let is_same = |own: &Followed| own.caller == self.running && own.path.last() == Some(&address);
        self.calls.iter().position(is_same).or_else(|| {
            let outer = self.running.map_or(&[][..], |caller| &self.calls[caller].path);
            // A recursion has no counter.
            self.is_abandoned |= outer.contains(&address);
            (outer.len() < MAX_CALL_DEPTH && self.calls.len() < MAX_CALLS).then_some(())?;
            let path = [outer, &[address]].concat();
            self.calls.push(Followed { path, caller: self.running, is_opaque: false, loops: Vec::new() });
            Some(self.calls.len() - 1)
        })
    }

    pub(super) fn leave(&mut self) {
        match self.hidden.checked_sub(1) {
            Some(hidden) => self.hidden = hidden,
            None => self.running = self.running.and_then(|call| self.calls[call].caller),
        }
    }

    /// The place of a site's fit under the running call, if that is followed.
    #[inline(always)]
    pub(super) fn place_of(&mut self, site: u32, forest: &Forest) -> Option<usize> {
        let call = self.running.filter(|_| self.hidden == 0)?;
        self.places.get(&(call, site)).copied().or_else(|| self.add_site(call, site, forest))
    }

    #[cold]
    fn add_site(&mut self, call: usize, site: u32, forest: &Forest) -> Option<usize> {
        if !forest.is_users(site) || self.fits.len() == MAX_SITES {
            (self.calls[call].is_opaque, self.running, self.hidden) = (true, self.calls[call].caller, 1);
            return None;
        }
        self.places.insert((call, site), self.fits.len());
        self.fits.push((call, site, Fit::default()));
        Some(self.fits.len() - 1)
    }

    #[inline(always)]
    pub(super) fn fit_at(&mut self, place: usize) -> &mut Fit {
        &mut self.fits[place].2
    }

    pub(super) fn fits(&self) -> impl Iterator<Item = &Fit> + Clone {
        self.fits.iter().map(|(.., fit)| fit)
    }

    /// Takes an access that its fit could not take quickly. `in_loop` is the innermost open loop, of any function.
    pub(super) fn observe(&mut self, place: usize, address: u64, in_loop: u32, run: u64, counters: &[u64]) {
        let fit = &mut self.fits[place].2;
        if !fit.belongs_under(in_loop, counters.len()) {
            return self.is_abandoned = true;
        }
        let was_regular = !fit.is_irregular();
        if !fit.observe(address, in_loop, run, counters) && was_regular {
            fit.start_sample(counters, &mut self.samples_left);
        }
    }

    /// A loop of the running callee has ended. `outer` of the nest's loops lie around it.
    pub(super) fn count_run(
        &mut self,
        id: u32,
        outer: usize,
        counters: impl FnOnce() -> [u64; MAX_DEPTH],
        iterations: u64,
    ) {
        let Some(call) = self.running else { return };
        let loops = &mut self.calls[call].loops;
        let place = loops.iter().position(|(own, ..)| *own == id).unwrap_or_else(|| {
            loops.push((id, outer, Runs::default()));
            loops.len() - 1
        });
        self.is_abandoned |= outer >= MAX_DEPTH || loops[place].1 != outer;
        loops[place].2.count(counters, iterations);
    }

    pub(super) fn finish(self, forest: &Forest) -> Option<Vec<Call>> {
        (!self.is_abandoned && !self.is_in_call()).then_some(())?;
        let mut calls: Vec<Option<Call>> = Vec::new();
        for Followed { path, caller, is_opaque, mut loops } in self.calls {
            loops.sort_unstable_by_key(|(id, ..)| *id);
            let finish = |(id, outer, runs): &(u32, usize, Runs)| {
                Some((forest.header_of(*id).1, runs.finish(0, *outer)?))
            };
            let loops = loops.iter().map(finish).collect::<Option<_>>()?;
            let is_followed = !is_opaque && caller.is_none_or(|caller| calls[caller].is_some());
            calls.push(is_followed.then(|| Call { path, loops, sites: Vec::new() }));
        }
        for (call, site, fit) in self.fits.into_iter().filter(|(.., fit)| !fit.is_unseen()) {
            if let Some(call) = &mut calls[call] {
                call.sites.push(fit.finish(site as usize, 0));
            }
        }
        Some(calls.into_iter().flatten().collect())
    }
}
