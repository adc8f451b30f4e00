//! What threads do, each and to each other.
//!
//! The hot loop stops wherever control passes between the program and the threading runtime. The *stretch* of
//! records between two stops belongs to one thread in one state, and some stretches are read a second time
//! here. A process with one thread pays for the stops alone.
//!
//! Valgrind runs one thread at a time, so the order of two threads' accesses means nothing. What counts is the
//! *epoch*: a time in which nothing seen makes one thread wait for another. Within it each thread has a clock that
//! its own work moves, and that creating and joining threads carries from one to another.

mod contention;
mod lifecycle;
mod locks;
mod races;
mod team;
mod thread;
mod turns;
mod usage;
mod work;

pub(crate) use contention::SharedWrite;
pub(crate) use races::Race;
pub(super) use thread::Thread;
pub(crate) use work::LoopWork;

use rustc_hash::FxHashMap;
use stridescope_cache::{LINE_BYTES, PrivateCaches};
use stridescope_store::facts::ThreadCounts;

use super::Recorder;
use super::code::{Code, NO_ACCESS};
use super::memory::{Memory, Spot};
use super::runtime_calls::{self, CodeKind, Realm};
use super::sites::Sites;
use crate::loops::Forest;
use usage::Usage;

/// An OpenMP runtime may let its first thread begin before the others exist. It is watched for this long.
const LONE_WORDS: u64 = 1 << 20;

/// One thread's part.
#[derive(Default)]
pub(super) struct SyncState {
    frames: Vec<team::Frame>,
    is_in_runtime: bool,
    /// The number of the last team that it joined, and its place in it.
    membership: Option<(u64, usize)>,
    /// Its instructions at the end of its last stretch.
    instructions: u64,
    epoch: u64,
    /// Its words in that epoch.
    words: u64,
    progress: contention::Progress,
    /// Whether its last stretch ended in a spin-wait.
    was_spinning: bool,
    /// Whether its latest `pthread_create` has made a thread.
    pub(super) has_cloned: bool,
    stack_end: u64,
    check: races::Check,
}

impl SyncState {
    /// The realm whose code ends the present stretch.
    pub(super) fn far_side(&self) -> Realm {
        if self.is_in_runtime { Realm::Program } else { Realm::Runtime }
    }

    fn catch_up(&mut self, epoch: u64) {
        if std::mem::replace(&mut self.epoch, epoch) != epoch {
            (self.words, self.progress, self.check) = Default::default();
        }
    }
}

#[derive(Default)]
pub(super) struct Threads {
    /// By module and by site.
    realms: Vec<Realm>,
    usages: Vec<Usage>,
    epoch: u64,
    /// The thread of the last stretch, and its words since another thread's.
    last_watched: u32,
    slice_words: u64,
    lifecycle: lifecycle::Lifecycle,
    teams: team::Teams,
    work: work::Work,
    flags: turns::Flags,
    contention: contention::Contention,
    races: races::Races,
}

/// The parts of a process that watching its threads needs.
pub(super) struct Watcher<'p> {
    pub(super) threads: &'p mut Threads,
    /// The running one.
    pub(super) thread: &'p mut Thread,
    pub(super) waiting: &'p mut FxHashMap<u64, (Thread, PrivateCaches)>,
    pub(super) threads_started: u32,
    pub(super) memory: &'p mut Memory,
    pub(super) sites: &'p Sites,
    pub(super) forest: &'p Forest,
    pub(super) time: u64,
}

/// Sites are named by their stored ids.
#[derive(Clone, Default)]
pub(crate) struct ThreadsReport {
    pub(crate) counts: Vec<ThreadCounts>,
    pub(crate) loops: Vec<LoopWork>,
    pub(crate) shared_writes: Vec<SharedWrite>,
    pub(crate) races: Vec<Race>,
}

impl ThreadsReport {
    pub(crate) fn renumber(
        &mut self,
        module_of: impl Fn(u32) -> u32,
        site_of: impl Fn(u32) -> u32,
        array_of: impl Fn(u32) -> u32,
    ) {
        self.loops.iter_mut().for_each(|work| work.module = work.module.map(&module_of));
        for write in &mut self.shared_writes {
            (write.site, write.spot.array) = (site_of(write.site), array_of(write.spot.array));
        }
        for race in &mut self.races {
            (race.write_site, race.read_site) = (site_of(race.write_site), site_of(race.read_site));
            race.spot.array = array_of(race.spot.array);
        }
    }

    /// Adds another process's, thread by thread. Its modules, sites and arrays must be this one's.
    pub(crate) fn absorb(&mut self, other: Self) {
        for counts in other.counts {
            let Some(sum) = self.counts.get_mut(counts.number as usize - 1) else {
                self.counts.push(counts);
                continue;
            };
            (sum.accesses, sum.tlb_misses) =
                (sum.accesses + counts.accesses, sum.tlb_misses + counts.tlb_misses);
            sum.instructions += counts.instructions;
            sum.misses.iter_mut().zip(counts.misses).for_each(|(sum, misses)| *sum += misses);
        }
        work::absorb(&mut self.loops, other.loops);
        contention::absorb(&mut self.shared_writes, other.shared_writes);
        let sites = |race: &Race| (race.region_address, race.write_site, race.read_site);
        self.races.extend(other.races);
        self.races.sort_by_key(sites);
        self.races.dedup_by_key(|race| sites(race));
    }
}

/// An access, as far as it lies in its first line.
#[derive(Clone, Copy)]
struct Access {
    line: u64,
    /// A bit for each byte of the line.
    bytes: u64,
    site: u32,
    usage: Usage,
    /// Its place among the stretch's words.
    at: u64,
}

fn first_address(line: u64, bytes: u64) -> u64 {
    line * LINE_BYTES + u64::from(bytes.trailing_zeros())
}

#[inline(always)]
fn for_each_access(code: &Code, usages: &[Usage], words: &[u64], mut visit: impl FnMut(Access)) {
    let mut at = 0;
    while let Some((_, path)) = words.get(at).and_then(|header| code.path_at(*header)) {
        let operands = code.operands_of(path);
        for (operand, &address) in operands.iter().zip(&words[at + 1..]) {
            if address != NO_ACCESS {
                let bytes = u64::MAX >> (64 - operand.size_bytes.clamp(1, 64)) << (address % LINE_BYTES);
                let (site, usage) = (operand.site, usages[operand.site as usize]);
                visit(Access { line: address / LINE_BYTES, bytes, site, usage, at: at as u64 });
            }
        }
        at += 1 + operands.len();
    }
}

impl Watcher<'_> {
    fn realm_of_module(&mut self, module: u32) -> Realm {
        let realms = &mut self.threads.realms;
        realms.extend(self.memory.modules[realms.len()..].iter().map(runtime_calls::realm_of));
        realms[module as usize]
    }

    pub(super) fn code_kind_at(&mut self, address: u64) -> CodeKind {
        let Some(module) = self.memory.module_at(address) else { return CodeKind::default() };
        let realm = self.realm_of_module(module);
        CodeKind::at(address, &self.memory.modules[module as usize], realm)
    }

    fn learn_usages(&mut self) {
        while let Some((key, module)) = self.sites.origin(self.threads.usages.len()) {
            let module = module.map(|index| (index, self.realm_of_module(index)));
            let module = module.map(|(index, realm)| (&self.memory.modules[index as usize], realm));
            self.threads.usages.push(Usage::of(key, module));
        }
    }

    /// Takes a stretch that the hot loop has finished with.
    #[inline]
    pub(super) fn watch(&mut self, code: &Code, words: &[u64], recorder: &mut Recorder) {
        if self.threads_started > 1 || self.threads.teams.is_open() {
            self.watch_stretch(code, words, recorder);
        }
    }

    fn watch_stretch(&mut self, code: &Code, words: &[u64], recorder: &mut Recorder) {
        let (sync, now) = (&mut self.thread.sync, self.thread.loops.instructions());
        let instructions = now - std::mem::replace(&mut sync.instructions, now);
        if sync.is_in_runtime {
            return;
        }
        self.threads.teams.credit(sync, instructions);
        if std::mem::replace(&mut self.threads.last_watched, self.thread.number) != self.thread.number {
            self.threads.slice_words = 0;
            if std::mem::take(&mut sync.was_spinning) {
                self.note_handover(self.thread.slot, false, recorder);
            }
        }
        let slice_words = self.threads.slice_words;
        self.threads.slice_words += words.len() as u64;
        let sync = &mut self.thread.sync;
        sync.catch_up(self.threads.epoch);
        let earlier_words = sync.words;
        sync.words += words.len() as u64;
        if self.threads_started < 2 && (earlier_words > LONE_WORDS || !self.threads.teams.is_first()) {
            return self.threads.races.stop();
        }
        self.learn_usages();
        let Threads { usages, contention, races, teams, flags, epoch, .. } = &mut self.threads;
        let (thread, sync) = (self.thread.number, &mut self.thread.sync);
        sync.was_spinning = turns::end_in_spin(code, usages, words).unwrap_or(sync.was_spinning);
        let progress = &mut sync.progress;
        if let Some(weight) = contention.weight(earlier_words, words.len()) {
            let mut locate = |address: u64| -> Spot { self.memory.spot_at(address, &mut recorder.ids) };
            for_each_access(code, usages, words, |access| {
                progress.locks.note(access);
                if !teams.is_open() {
                    flags.note(access, *epoch, slice_words + access.at < turns::EARLY_WORDS, progress);
                }
                contention.note(access, thread, progress, weight, &mut locate);
            });
        }
        progress.clock += words.len() as u64;
        if races.wants(words.len()) {
            sync.check.is_ordered |= !teams.is_in_body(sync);
            let mut reading = races.reading(thread, &mut sync.check);
            for_each_access(code, usages, words, |access| reading.note(access));
        }
    }

    /// From here to the epoch's end, the running thread may depend on what others did.
    fn order_thread(&mut self) {
        self.thread.sync.catch_up(self.threads.epoch);
        self.thread.sync.check.is_ordered = true;
    }

    /// The same addresses may have been another thread's block. What the runtime allocates, it keeps to itself.
    pub(super) fn note_fresh_memory(&mut self) {
        if !self.thread.sync.is_in_runtime {
            self.order_thread();
        }
    }

    fn end_epoch(&mut self, recorder: &mut Recorder) {
        let Threads { usages, contention, races, teams, epoch, lifecycle, .. } = &mut self.threads;
        lifecycle.end_epoch();
        contention.end_epoch();
        races.end_epoch(teams.body(), usages, |address| self.memory.spot_at(address, &mut recorder.ids));
        teams.end_phase();
        *epoch += 1;
    }
}

impl Threads {
    pub(super) fn report(&self, running: &Thread, sites: &Sites, time: u64) -> ThreadsReport {
        // A site that `--function` left out has no id.
        let id = |site: u32| Some(sites.stored_id(site as usize)).filter(|id| *id != 0);
        let shared_writes = self.contention.found();
        let races = self.races.found().filter_map(|race| {
            Some(Race { write_site: id(race.write_site)?, read_site: id(race.read_site)?, ..race })
        });
        ThreadsReport {
            counts: self.lifecycle.counts_by_thread(running, sites, time),
            loops: self.work.busiest(),
            shared_writes: (shared_writes.into_iter())
                .filter_map(|write| Some(SharedWrite { site: id(write.site)?, ..write }))
                .collect(),
            races: races.collect(),
        }
    }
}
