//! The hot loop: takes a process's records, one access at a time.

use super::code::{Code, Ending};
use super::filter::Match;
use super::process::Process;
use super::rounds::RoundFinder;
use super::{Recorder, Sample};
use crate::cache::{Job, Search, run_fastest};

/// Set in a word that starts anything but a record.
pub(crate) const EVENT_FLAG: u64 = 1 << 63;
/// Stands for the address of a masked access that did not happen.
pub(super) const NO_ACCESS: u64 = u64::MAX;

struct Reading<'a, const FILTERED: bool> {
    process: &'a mut Process,
    code: &'a Code,
    words: &'a [u64],
    recorder: &'a mut Recorder,
}

impl Process {
    /// Takes `[path][addresses...]` records up to the first event, and returns the words from there on.
    /// `None` means that a record was malformed.
    pub(crate) fn consume<'w>(&mut self, words: &'w [u64], recorder: &mut Recorder) -> Option<&'w [u64]> {
        let before = self.time;
        // Held apart from `self`, so that the compiler knows that nothing changes it.
        let owned_code = self.code.take()?;
        let (process, code) = (&mut *self, &*owned_code);
        let taken = match recorder.filter {
            Some(_) => run_fastest(Reading::<true> { process, code, words, recorder }),
            None => run_fastest(Reading::<false> { process, code, words, recorder }),
        };
        self.code = Some(owned_code);
        recorder.accesses += self.time - before;
        recorder.has_run |= taken > Some(0);
        words.get(taken?..)
    }

    /// Finds an access's array, and makes it a row if its time has come.
    #[cold]
    #[inline(never)]
    pub(super) fn look_closer(
        &mut self,
        site: u32,
        address: u64,
        missed_levels: Option<u8>,
        recorder: &mut Recorder,
    ) {
        let row = missed_levels.filter(|_| self.time == self.next_sample);
        let array = self.memory.array_id_at(address, &mut recorder.ids);
        let site = self.sites.credit(site, array, row.is_some(), &mut recorder.ids);
        if let Some(missed_levels) = row {
            recorder.keep(Sample {
                time: self.time,
                address,
                site,
                array,
                thread: self.thread.number,
                missed_levels,
            });
            self.next_sample = recorder.sampler.next_from(self.time + 1);
        }
    }
}

impl<const FILTERED: bool> Job for Reading<'_, FILTERED> {
    /// The number of words taken.
    type Output = Option<usize>;

    #[inline(always)]
    fn run(self, search: impl Search) -> Option<usize> {
        let Self { process, code, words, recorder } = self;
        let (mut at, mut finder) = (0, RoundFinder::default());
        while let Some(&header) = words.get(at) {
            let Some(path) = code.paths.get(header as usize) else {
                return (header & EVENT_FLAG != 0).then_some(at);
            };
            if path.starts_round
                && let Some(round) = finder.completed_round(header, at, process)
                && let taken @ 1.. = process.take_rounds(code, words, at, round, recorder)
            {
                (at, finder) = (at + taken, RoundFinder::default());
                continue;
            }
            let mut operands = code.operands_of(path);
            let start = at.wrapping_add(1);
            at = start.wrapping_add(operands.len());
            let mut addresses = words.get(start..at)?;
            process.executions[header as usize] += 1;
            let mut selected = true;
            for segment in code.segments_of(path) {
                let (thread, context) = (&mut process.thread, segment.context);
                if FILTERED {
                    thread.calls.top.selected |= context.matches == Match::Function;
                    selected = thread.calls.top.selected || context.matches == Match::Inlined;
                }
                thread.loops.arrive(context.in_loop, context.at_header, &mut process.forest);
                thread.loops.instructions += u64::from(segment.instructions);
                let (own_operands, own_addresses);
                (own_operands, operands) = operands.split_at_checked(segment.accesses as usize)?;
                (own_addresses, addresses) = addresses.split_at_checked(segment.accesses as usize)?;
                for (operand, &address) in own_operands.iter().zip(own_addresses) {
                    if address == NO_ACCESS {
                        continue;
                    }
                    if !selected {
                        // Code outside `--function` still warms and evicts the caches.
                        process.caches.access(
                            address,
                            operand.size_bytes,
                            0,
                            &mut process.unselected,
                            search,
                        );
                        continue;
                    }
                    let missed_levels = process.caches.access(
                        address,
                        operand.size_bytes,
                        operand.site,
                        &mut process.sites.tally,
                        search,
                    );
                    let wants_lookup = process.sites.counters[operand.site as usize].count(address);
                    if wants_lookup || process.time == process.next_sample {
                        process.look_closer(operand.site, address, Some(missed_levels), recorder);
                    }
                    process.time += 1;
                    if process.thread.loops.is_fitting() {
                        process.thread.loops.fit(operand.slot, address, &mut process.forest);
                    }
                }
            }
            match path.ending {
                Ending::Jump => {}
                Ending::Call => process.thread.call(
                    path.last_instruction,
                    words[at - 1],
                    FILTERED && selected,
                    &mut process.forest,
                ),
                Ending::Return => process.thread.unwind(words[at - 1], &mut process.forest),
            }
            if path.starts_round {
                finder.note_runs(process);
            }
        }
        Some(at)
    }
}
