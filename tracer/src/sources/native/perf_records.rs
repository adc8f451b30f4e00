//! The records in a ring of perf events. The layouts are those of perf_event_open(2).

use nix::libc;
use perf_event_open_sys::bindings as sys;
use rustc_hash::FxHashMap;

use super::event::{Event, Kind, Mapping, TimerSample};
use crate::c_string::until_nul;

/// A prime, so that it keeps no step with the kernel's tick or the program's own timers.
pub(super) const PERIOD_NANOSECONDS: u64 = 500_009;
/// After so long, a thread's id may belong to another.
const CLAIM_NANOSECONDS: u64 = 1_000_000_000;
const MAX_CLAIMS: usize = 1 << 14;

/// A thread that starts while the timers are being attached may inherit one and get its own too. In each ring, only
/// the timer that reports it first counts.
#[derive(Default)]
pub(super) struct Claims {
    /// By thread: the timer, and the time of its latest record.
    timers: FxHashMap<u32, (u64, u64)>,
}

impl Claims {
    /// Takes a record that has its timer's identifier, and returns it without, if it counts.
    pub(super) fn admit(&mut self, record: &[u64]) -> Option<Vec<u64>> {
        let kind = *record.first()? as u32;
        let (at, &ids, &time) = match record {
            [_, _, ids, time, ..] if kind == sys::PERF_RECORD_SAMPLE => (1, ids, time),
            [.., ids, time, _] => (record.len() - 1, ids, time),
            _ => return None,
        };
        let is_recent = |latest: u64| time < latest.saturating_add(CLAIM_NANOSECONDS);
        if self.timers.len() > MAX_CLAIMS {
            self.timers.retain(|_, (_, latest)| is_recent(*latest));
        }
        if kind != sys::PERF_RECORD_LOST {
            let claim = self.timers.entry(halves(ids).1).or_insert((record[at], time));
            (claim.0 == record[at] || !is_recent(claim.1)).then_some(())?;
            *claim = (record[at], time);
        }
        Some([&record[..at], &record[at + 1..]].concat())
    }
}

pub(super) fn records(mut words: &[u64]) -> impl Iterator<Item = &[u64]> {
    std::iter::from_fn(move || words.split_off(..((*words.first()? >> 48) as usize / 8).max(1)))
}

fn halves(word: u64) -> (u32, u32) {
    (word as u32, (word >> 32) as u32)
}

pub(super) fn decode(record: &[u64]) -> Option<Event> {
    let [header, ids, body @ .., last] = record else { return None };
    let ((pid, second_id), mut time) = (halves(*ids), *last);
    let kind = match (*header as u32, body) {
        (sys::PERF_RECORD_SAMPLE, &[at, abi, ax, bx, cx, dx, si, di, bp, sp, ip, ref rest @ ..]) => {
            time = at;
            let (&[r8, r9, r10, r11, r12, r13, r14, r15], rest) = rest.split_first_chunk()?;
            let registers = [ax, cx, dx, bx, sp, bp, si, di, r8, r9, r10, r11, r12, r13, r14, r15];
            // The room for the stack, the stack, and last how much of it could be copied.
            let stack: &[u8] = bytemuck::cast_slice(rest.get(1..).unwrap_or_default());
            Kind::Sample(Box::new(TimerSample {
                tid: second_id,
                instruction_address: ip,
                nanoseconds: PERIOD_NANOSECONDS,
                registers: (abi as u32 == sys::PERF_SAMPLE_REGS_ABI_64).then_some(registers),
                stack_address: sp,
                stack: stack.get(..*last as usize)?.to_vec(),
                is_deep: false,
            }))
        }
        (sys::PERF_RECORD_MMAP2, &[start, length, file_offset, _, _, _, protection, ref name @ ..]) => {
            Kind::Map(Mapping {
                range: start..start.saturating_add(length),
                file_offset,
                is_executable: protection & libc::PROT_EXEC as u64 != 0,
                name: until_nul(name).into(),
            })
        }
        (sys::PERF_RECORD_COMM, name) if halves(*header).1 & sys::PERF_RECORD_MISC_COMM_EXEC != 0 => {
            Kind::Exec { name: until_nul(name).to_string_lossy().into() }
        }
        (sys::PERF_RECORD_FORK, [tids, ..]) if pid == second_id => {
            Kind::Thread { tid: halves(*tids).0, creator: Some(halves(*tids).1) }
        }
        (sys::PERF_RECORD_FORK, _) => Kind::Fork { parent: second_id },
        (sys::PERF_RECORD_EXIT, [tids, ..]) => Kind::Exit { tid: halves(*tids).0 },
        // These begin with a time, so the thread is only in the trailer.
        (kind @ (sys::PERF_RECORD_THROTTLE | sys::PERF_RECORD_UNTHROTTLE), [.., ids]) => {
            let (pid, tid) = halves(*ids);
            return Some(Event {
                time,
                pid,
                kind: Kind::Throttle { tid, is_over: kind == sys::PERF_RECORD_UNTHROTTLE },
            });
        }
        (sys::PERF_RECORD_LOST, [count, ..]) => Kind::Lost(*count),
        _ => return None,
    };
    Some(Event { time, pid, kind })
}

/// Deep samples carry no time, so neither their loss nor their throttling matters.
pub(super) fn decode_deep(record: &[u64]) -> Option<Event> {
    let mut event = decode(record)?;
    let Kind::Sample(sample) = &mut event.kind else { return None };
    (sample.nanoseconds, sample.is_deep) = (0, true);
    Some(event)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_sample_after_throttling_stands_for_the_pause_too() {
        let (ids, mut throttling) = (8 << 32 | 7, super::super::throttling::Throttling::default());
        let mut pause = |from: u64, to: u64| {
            for (kind, time) in [(5, from), (6, to)] {
                let Some(Event { time, pid: 7, kind: Kind::Throttle { tid, is_over } }) =
                    decode(&[kind | 48 << 48, time, 1, 2, ids, time])
                else {
                    panic!("record {kind} is misread")
                };
                throttling.note(tid, time, is_over);
            }
            [9, 8, 8].map(|tid| throttling.take_missed_nanoseconds(tid))
        };
        assert_eq!(pause(1_000_000, 4_000_000), [0, 3_000_000, 0]);
        // The thread slept, which is not CPU time.
        assert_eq!(pause(5_000_000, 900_000_000), [0, 0, 0]);
    }

    #[test]
    fn a_thread_with_two_timers_counts_once() {
        let mut claims = Claims::default();
        let mut admit = |timer: u64, tid: u64, time: u64| claims.admit(&[9, timer, tid << 32 | 7, time]);
        assert_eq!(admit(40, 8, 100), Some(vec![9, 8 << 32 | 7, 100]));
        let later = [(41, 8, 200), (41, 9, 300), (40, 8, 400), (41, 8, 400 + CLAIM_NANOSECONDS)];
        assert_eq!(
            later.map(|(timer, tid, time)| admit(timer, tid, time).is_some()),
            [false, true, true, true]
        );
    }

    proptest! {
        #![proptest_config(crate::seeded(300))]

        #[test]
        fn records_of_any_content_are_all_visited(bodies in prop::collection::vec((0u64..12, prop::collection::vec(prop_oneof![0u64..300, any::<u64>()], 0..60)), 0..6)) {
            let framed = |(kind, body): &(u64, Vec<u64>)| [&[kind | (8 + 8 * body.len() as u64) << 48], &body[..]].concat();
            let words: Vec<u64> = bodies.iter().flat_map(framed).collect();
            prop_assert_eq!(records(&words).map(decode).collect::<Vec<_>>().len(), bodies.len());
        }
    }
}
