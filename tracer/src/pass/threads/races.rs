//! Bytes that one thread of an OpenMP team writes and another reads between the same two barriers.
//!
//! Only accesses that nothing can have ordered count. A thread is *ordered* from its first atomic instruction,
//! lock or unknown runtime call to the next barrier. What it writes from then on is *published*, and orders any
//! thread that touches it, as a flag would.

use rustc_hash::{FxHashMap, FxHashSet};

use super::usage::Usage;
use super::{Access, first_address};
use crate::pass::memory::Spot;

/// A thread's first touches in a phase are all kept. Later ones are kept where they meet those of another,
/// so that the end of one chunk is compared with the start of the next.
const TOUCHES_PER_THREAD: u32 = 1 << 15;
const MAX_TOUCHES: usize = 1 << 19;
const MAX_PUBLISHED_LINES: usize = 1 << 14;
const MAX_PHASE_WORDS: u64 = 1 << 27;
const MAX_FOUND: usize = 1024;
/// Of a line's writes, and of its reads, so many are paired.
const MAX_PAIRED: usize = 64;
/// Each phase is read the first time it runs. Later runs are read while they stay within this allowance.
const FREE_WORDS: u64 = 1 << 21;
const ONE_WORD_IN: u64 = 32;

const NOBODY: u32 = 0;
const SEVERAL: u32 = u32::MAX;

/// One thread's state in a phase.
#[derive(Default)]
pub(super) struct Check {
    pub(super) is_ordered: bool,
    touches: u32,
}

#[derive(Default)]
struct LineUsers {
    writer: u32,
    toucher: u32,
    published: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct Race {
    /// The outlined function.
    pub(crate) region_address: u64,
    pub(crate) write_site: u32,
    pub(crate) read_site: u32,
    /// The first instance: its threads and its data.
    pub(crate) writer: u32,
    pub(crate) reader: u32,
    pub(crate) address: u64,
    pub(crate) spot: Spot,
}

#[derive(Default)]
pub(super) struct Races {
    is_reading: bool,
    lines: FxHashMap<u64, LineUsers>,
    /// The bytes, by line, thread and site.
    touches: FxHashMap<(u64, u32, u32), u64>,
    published_lines: usize,
    phase_words: u64,
    /// Where phases have begun.
    known_phases: FxHashSet<u64>,
    words: u64,
    words_read: u64,
    found: FxHashMap<(u64, u32, u32), Race>,
}

/// The reading of one stretch.
pub(super) struct Reading<'m> {
    races: &'m mut Races,
    thread: u32,
    check: &'m mut Check,
    /// For some sites: a line, and its bytes at which that site has nothing new to tell.
    settled: [(u32, u64, u64); 32],
}

fn admit(owner: &mut u32, thread: u32) {
    *owner = if [NOBODY, thread].contains(owner) { thread } else { SEVERAL };
}

impl Reading<'_> {
    #[inline(always)]
    pub(super) fn note(&mut self, access: Access) {
        let slot = access.site as usize % self.settled.len();
        let (site, line, bytes) = self.settled[slot];
        if site != access.site || line != access.line || access.bytes & !bytes != 0 {
            let was_ordered = self.check.is_ordered;
            let bytes = self.races.note(access, self.thread, self.check);
            if self.check.is_ordered != was_ordered {
                self.settled = Default::default();
            }
            self.settled[slot] = (access.site, access.line, bytes);
        }
    }
}

impl Races {
    pub(super) fn begin_phase(&mut self, address: u64) {
        self.is_reading =
            self.known_phases.insert(address) || self.words_read < FREE_WORDS + self.words / ONE_WORD_IN;
    }

    /// For the rest of the phase. A stretch that is not read might hold an atomic instruction.
    pub(super) fn stop(&mut self) {
        self.is_reading = false;
    }

    pub(super) fn wants(&mut self, words: usize) -> bool {
        self.words += words as u64;
        self.is_reading &= self.phase_words < MAX_PHASE_WORDS;
        if self.is_reading {
            (self.phase_words, self.words_read) =
                (self.phase_words + words as u64, self.words_read + words as u64);
        }
        self.is_reading
    }

    pub(super) fn reading<'m>(&'m mut self, thread: u32, check: &'m mut Check) -> Reading<'m> {
        Reading { races: self, thread, check, settled: Default::default() }
    }

    /// Returns the bytes of the line at which the site need not be noted again in this stretch.
    fn note(&mut self, access: Access, thread: u32, check: &mut Check) -> u64 {
        let Access { line, bytes, site, usage, .. } = access;
        let known = self.lines.get(&line);
        let published = known.map_or(0, |line| line.published);
        check.is_ordered |= usage.is_atomic || published & bytes != 0;
        if check.is_ordered {
            if !usage.writes || !self.is_reading {
                return u64::MAX;
            }
            self.published_lines += usize::from(published == 0);
            self.is_reading = self.published_lines < MAX_PUBLISHED_LINES;
            self.lines.entry(line).or_default().published |= bytes;
            return published | bytes;
        }
        let rival = known.map_or(NOBODY, |line| if usage.writes { line.toucher } else { line.writer });
        let is_wanted = check.touches < TOUCHES_PER_THREAD || ![NOBODY, thread].contains(&rival);
        if !usage.is_own || !is_wanted {
            return !published;
        }
        let owners = self.lines.entry(line).or_default();
        admit(&mut owners.toucher, thread);
        if usage.writes {
            admit(&mut owners.writer, thread);
        }
        self.is_reading &= self.touches.len() < MAX_TOUCHES;
        let touched = self.touches.entry((line, thread, site)).or_default();
        check.touches += u32::from(*touched == 0);
        *touched |= bytes;
        *touched & !published
    }

    /// `region` is `None` where the epoch was no phase of one team.
    pub(super) fn end_epoch(
        &mut self,
        region: Option<u64>,
        usages: &[Usage],
        mut locate: impl FnMut(u64) -> Spot,
    ) {
        (self.is_reading, self.phase_words, self.published_lines) = (false, 0, 0);
        let (lines, touches) = (std::mem::take(&mut self.lines), std::mem::take(&mut self.touches));
        let Some(region_address) = region else { return };
        let is_shared = |line: &LineUsers| line.writer != NOBODY && line.toucher == SEVERAL;
        let mut shared: Vec<_> =
            touches.into_iter().filter(|((line, ..), _)| is_shared(&lines[line])).collect();
        shared.sort_unstable();
        let usage = |site: u32| usages[site as usize];
        for touches in shared.chunk_by(|a, b| a.0.0 == b.0.0) {
            let reads = || touches.iter().filter(|((.., site), _)| usage(*site).reads).take(MAX_PAIRED);
            let writes = touches.iter().filter(|((.., site), _)| usage(*site).writes).take(MAX_PAIRED);
            for &((line, writer, write_site), written) in writes {
                for &((_, reader, read_site), read) in reads() {
                    // Compilers widen loads, and throw the extra bytes away.
                    let is_widened = usage(read_site).size_bytes > usage(write_site).size_bytes;
                    if writer != reader && written & read != 0 && !is_widened && self.found.len() < MAX_FOUND
                    {
                        self.found.entry((region_address, write_site, read_site)).or_insert_with(|| {
                            let address = first_address(line, written & read);
                            let spot = locate(address);
                            Race { region_address, write_site, read_site, writer, reader, address, spot }
                        });
                    }
                }
            }
        }
    }

    pub(super) fn found(&self) -> impl Iterator<Item = Race> {
        self.found.values().copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const READ: u32 = 0;
    const WRITE: u32 = 1;
    const ATOMIC: u32 = 2;

    /// Each step is a thread, a site and a line. Returns the lines of the races.
    fn met(steps: impl IntoIterator<Item = (u32, u32, u64)>) -> Vec<u64> {
        let usages = [READ, WRITE, ATOMIC].map(|site| Usage {
            reads: site != WRITE,
            writes: site != READ,
            is_atomic: site == ATOMIC,
            is_own: true,
            size_bytes: 8,
            ..Usage::default()
        });
        let (mut races, mut checks) = (Races::default(), <[Check; 3]>::default());
        races.begin_phase(1);
        for (thread, site, line) in steps {
            let access = Access { line, bytes: 0xff, site, usage: usages[site as usize], at: 0 };
            races.reading(thread, &mut checks[thread as usize]).note(access);
        }
        races.end_epoch(Some(1), &usages, |_| Spot::default());
        races.found().map(|race| race.address / 64).collect()
    }

    #[test]
    fn a_flag_orders_what_follows_it_but_a_later_reduction_orders_nothing() {
        assert_eq!(met([(1, WRITE, 5), (1, ATOMIC, 9), (2, READ, 5), (2, ATOMIC, 9)]), [5]);
        assert!(met([(1, WRITE, 5), (1, ATOMIC, 9), (2, READ, 9), (2, READ, 5)]).is_empty());
        assert!(met([(1, WRITE, 5), (1, READ, 5), (2, WRITE, 6), (2, READ, 7), (1, READ, 7)]).is_empty());
    }

    #[test]
    fn the_end_of_a_long_chunk_meets_the_start_of_the_next() {
        let last = 4 * u64::from(TOUCHES_PER_THREAD);
        assert_eq!(met([(2, READ, last)].into_iter().chain((1..=last).map(|line| (1, WRITE, line)))), [last]);
    }
}
