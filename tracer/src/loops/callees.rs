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
/// Calls are *thin* if they run many sites, with few accesses for each.
const MIN_THIN_SITES: usize = 64;
const MAX_THIN_ACCESSES: u64 = 8;
const HINTS: usize = 256;

struct Followed {
    address: u64,
    caller: Option<usize>,
    is_opaque: bool,
    /// Each with its id, and the number of the nest's loops around it.
    loops: Vec<(u32, usize, Runs)>,
}

type Key = (u32, u32);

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
    /// Both by place: a fit, and its call and site.
    fits: Vec<Fit>,
    keys: Vec<Key>,
    places: FxHashMap<Key, u16>,
    /// By a cheap hash of a key, where it was last found. Empty at first.
    hints: Vec<u16>,
    /// The instruction count at which the nest's own latest call began.
    pub(super) called_at: u64,
    /// The nest's loops around the one that made that call.
    pub(super) outer_levels: usize,
    /// The level of one whose latest iteration a formula did not fit. Nothing is fitted until the nest is divided there.
    pub(super) broken_at: Option<usize>,
    /// How many calls it has seen, and its effort and the instruction count at the last review.
    entries: u64,
    pub(super) reviewed: (u64, u64),
    /// The instructions in which it only waited for a later loop of the nest.
    pub(super) waited_instructions: u64,
}

/// The addresses of a call and of those that led to it.
fn outward(calls: &[Followed], call: Option<usize>) -> impl Iterator<Item = u64> + Clone {
    std::iter::successors(call, |own| calls[*own].caller).map(|own| calls[own].address)
}

impl Callees {
    /// For another invocation.
    pub(super) fn restarted(self, root: u32, position: usize, samples_left: u32, forest: &Forest) -> Self {
        let given_up = forest.given_up_calls.iter().filter(|(own, _)| *own == root);
        let opaque = |&(_, address): &(u32, u64)| Followed {
            address,
            caller: None,
            is_opaque: true,
            loops: Vec::new(),
        };
        let calls = given_up.map(opaque).collect();
        let Self { mut fits, mut keys, mut places, mut hints, .. } = self;
        fits.clear();
        keys.clear();
        places.clear();
        hints.resize(HINTS, 0);
        Self { root, position, samples_left, calls, fits, keys, places, hints, ..Self::default() }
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
        self.entries += 1;
        let found = (self.hidden == 0 && address != 0).then(|| self.call_at(address)).flatten();
        match found.filter(|call| !self.calls[*call].is_opaque) {
            Some(call) => self.running = Some(call),
            None => self.hidden += 1,
        }
    }

    fn call_at(&mut self, address: u64) -> Option<usize> {
        let is_same = |own: &Followed| own.address == address && own.caller == self.running;
        self.calls.iter().position(is_same).or_else(|| {
            let outer = outward(&self.calls, self.running);
            // A recursion has no counter.
            self.is_abandoned |= outer.clone().any(|own| own == address);
            (outer.count() < MAX_CALL_DEPTH && self.calls.len() < MAX_CALLS).then_some(())?;
            self.calls.push(Followed { address, caller: self.running, is_opaque: false, loops: Vec::new() });
            Some(self.calls.len() - 1)
        })
    }

    /// Stops following the nest's own call in progress, if it was followed. Returns its address.
    pub(super) fn give_up_call(&mut self) -> Option<u64> {
        let open = Vec::from_iter(std::iter::successors(self.running, |own| self.calls[*own].caller));
        let own = &mut self.calls[*open.last()?];
        (own.is_opaque, self.running, self.hidden) = (true, None, self.hidden + open.len());
        Some(own.address)
    }

    /// The calls and accesses that following has taken time for.
    pub(super) fn effort(&self) -> u64 {
        self.entries + self.fits().map(|fit| fit.accesses).sum::<u64>()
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
        // The sites of a function mostly have consecutive numbers.
        let hint = (site as usize).wrapping_add(call.wrapping_mul(41)) % HINTS;
        if self.keys.get(usize::from(self.hints[hint])) != Some(&(call as u32, site)) {
            self.hints[hint] = self.look_up(call, site, forest)?;
        }
        Some(self.hints[hint].into())
    }

    #[cold]
    fn look_up(&mut self, call: usize, site: u32, forest: &Forest) -> Option<u16> {
        let (key, place) = ((call as u32, site), self.fits.len() as u16);
        if let Some(known) = self.places.get(&key) {
            return Some(*known);
        }
        if !forest.is_users(site) || self.fits.len() == MAX_SITES {
            (self.calls[call].is_opaque, self.running, self.hidden) = (true, self.calls[call].caller, 1);
            return None;
        }
        self.places.insert(key, place);
        self.keys.push(key);
        self.fits.push(Fit::default());
        Some(place)
    }

    #[inline(always)]
    pub(super) fn fit_at(&mut self, place: usize) -> &mut Fit {
        &mut self.fits[place]
    }

    pub(super) fn fits(&self) -> impl Iterator<Item = &Fit> + Clone {
        self.fits.iter()
    }

    pub(super) fn are_thin(&self) -> bool {
        self.fits.len() >= MIN_THIN_SITES
            && self.fits().map(|fit| fit.accesses).sum::<u64>() < MAX_THIN_ACCESSES * self.fits.len() as u64
    }

    /// Takes an access that its fit could not take quickly. `in_loop` is the innermost open loop, of any function.
    /// The nest may be divided at `level`.
    pub(super) fn observe(
        &mut self,
        place: usize,
        address: u64,
        (in_loop, run): (u32, u64),
        counters: &[u64],
        level: Option<usize>,
    ) {
        let fit = &mut self.fits[place];
        if self.broken_at.is_some() {
            return;
        }
        if !fit.belongs_under(in_loop, counters.len()) {
            return self.is_abandoned = true;
        }
        let was_regular = !fit.is_irregular();
        let unbroken = level.filter(|_| was_regular).map(|_| fit.without_table());
        if fit.observe(address, in_loop, run, counters) || !was_regular {
            return;
        }
        match unbroken.filter(|_| fit.is_irregular()) {
            Some(unbroken) => {
                fit.restore(unbroken);
                self.broken_at = level;
            }
            None => fit.start_sample(counters, &mut self.samples_left),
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

    pub(super) fn finish(&mut self, forest: &Forest) -> Option<Vec<Call>> {
        (!self.is_abandoned && !self.is_in_call() && self.broken_at.is_none()).then_some(())?;
        let mut calls: Vec<Option<Call>> = Vec::new();
        for call in 0..self.calls.len() {
            let mut path = Vec::from_iter(outward(&self.calls, Some(call)));
            path.reverse();
            let Followed { caller, is_opaque, ref mut loops, .. } = self.calls[call];
            loops.sort_unstable_by_key(|(id, ..)| *id);
            let finish = |(id, outer, runs): &(u32, usize, Runs)| {
                Some((forest.header_of(*id).1, runs.finish(0, *outer)?))
            };
            let is_followed = !is_opaque && caller.is_none_or(|caller| calls[caller].is_some());
            let loops = loops.iter().filter(|_| is_followed).map(finish).collect::<Option<_>>()?;
            calls.push(is_followed.then(|| Call { path, loops, sites: Vec::new() }));
        }
        for (fit, &(call, site)) in self.fits.iter_mut().zip(&self.keys).filter(|(fit, _)| !fit.is_unseen()) {
            if let Some(call) = &mut calls[call as usize] {
                call.sites.push(fit.finish(site as usize, 0));
            }
        }
        Some(calls.into_iter().flatten().collect())
    }
}
