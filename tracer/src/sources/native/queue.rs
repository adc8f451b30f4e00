//! The events on their way from a sampler's thread. A sampler never waits, since the program may be waiting for it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, Sender, TryRecvError, channel};

use super::event::{Event, Kind};

/// Beyond this, samples keep only the top of their stacks.
const CROWDED_BYTES: usize = 96 << 20;
const TOP_BYTES: usize = 512;
/// Many seconds' worth, which covers the reading of a large program's symbols. Beyond it, samples are lost.
const FULL_BYTES: usize = 256 << 20;

#[derive(Clone)]
pub(super) struct Producer {
    sender: Sender<Vec<Event>>,
    bytes: Arc<AtomicUsize>,
}

pub(super) struct Consumer {
    receiver: Receiver<Vec<Event>>,
    bytes: Arc<AtomicUsize>,
}

pub(super) fn open() -> (Producer, Consumer) {
    let ((sender, receiver), bytes) = (channel(), Arc::default());
    (Producer { sender, bytes: Arc::clone(&bytes) }, Consumer { receiver, bytes })
}

fn size_of_batch(batch: &[Event]) -> usize {
    let of_sample = |event: &Event| match &event.kind {
        Kind::Sample(sample) => size_of_val(&**sample) + sample.stack.len(),
        _ => 0,
    };
    size_of_val(batch) + batch.iter().map(of_sample).sum::<usize>()
}

impl Producer {
    pub(super) fn send(&self, mut batch: Vec<Event>) {
        let queued = self.bytes.load(Ordering::Relaxed);
        if queued > CROWDED_BYTES {
            let (mut lost, last) = (0, batch.last().map(|event| (event.time, event.pid)));
            batch.retain_mut(|event| {
                let Kind::Sample(sample) = &mut event.kind else { return true };
                (sample.stack, sample.is_deep) =
                    (sample.stack.iter().take(TOP_BYTES).copied().collect(), false);
                lost += u64::from(sample.nanoseconds > 0 && queued > FULL_BYTES);
                sample.nanoseconds > 0 && queued <= FULL_BYTES
            });
            batch.extend(last.filter(|_| lost > 0).map(|(time, pid)| Event {
                time,
                pid,
                kind: Kind::Lost(lost),
            }));
            batch.shrink_to_fit();
        }
        if !batch.is_empty() {
            self.bytes.fetch_add(size_of_batch(&batch), Ordering::Relaxed);
            _ = self.sender.send(batch);
        }
    }
}

impl Consumer {
    fn taken(&self, batch: Vec<Event>) -> Vec<Event> {
        self.bytes.fetch_sub(size_of_batch(&batch), Ordering::Relaxed);
        batch
    }

    /// The batches that are there now. `None` once the sampler has ended and all have been taken.
    pub(super) fn ready(&self) -> Option<impl Iterator<Item = Vec<Event>>> {
        let first = self.receiver.try_recv();
        matches!(first, Ok(_) | Err(TryRecvError::Empty)).then_some(())?;
        let batches: Vec<_> = first.into_iter().chain(self.receiver.try_iter()).collect();
        Some(batches.into_iter().map(|batch| self.taken(batch)))
    }

    /// All batches, until the sampler has ended.
    pub(super) fn rest(&self) -> impl Iterator<Item = Vec<Event>> {
        self.receiver.iter().map(|batch| self.taken(batch))
    }
}

#[cfg(test)]
mod tests {
    use super::super::event::{DEEP_STACK_BYTES, TimerSample};
    use super::*;

    #[test]
    fn a_reader_that_falls_behind_costs_stacks_before_it_costs_time() {
        const SAMPLES: usize = 2 * CROWDED_BYTES / DEEP_STACK_BYTES as usize;
        let (producer, consumer) = open();
        for _ in 0..SAMPLES {
            let stack = vec![0; DEEP_STACK_BYTES as usize];
            let sample = TimerSample {
                tid: 1,
                instruction_address: 0,
                nanoseconds: 1,
                registers: None,
                stack_address: 0,
                stack,
                is_deep: true,
            };
            producer.send(vec![Event { time: 0, pid: 1, kind: Kind::Sample(Box::new(sample)) }]);
        }
        let events: Vec<Event> = consumer.ready().unwrap().flatten().collect();
        assert!(size_of_batch(&events) < CROWDED_BYTES + CROWDED_BYTES / 10);
        assert_eq!(events.iter().filter(|event| matches!(event.kind, Kind::Sample(_))).count(), SAMPLES);
        assert_eq!(consumer.bytes.load(Ordering::Relaxed), 0);
    }
}
