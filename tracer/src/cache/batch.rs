//! The hot loops: a batch of accesses goes through the first level, and then its misses through the rest.

use std::cell::Cell;

use super::curve::Curve;
use super::first::FirstLevel;
use super::misses::{Miss, Misses};
use super::{Hierarchy, Job, Search, Stream, Tally, run_fastest};

/// Accesses on their way through the first level.
pub(crate) struct Batch<'a> {
    first: &'a mut FirstLevel,
    misses: &'a mut Misses,
    clock: u32,
    /// An access within an aligned block of this size lies in one line of every level.
    plain_bytes: u64,
}

impl<'a> Batch<'a> {
    /// For at most [`super::BATCH`] accesses, after which [`Hierarchy::settle`] must be called.
    #[inline(always)]
    pub(crate) fn new(caches: &'a mut Hierarchy) -> Self {
        let Hierarchy { first, misses, smallest_line_bytes, .. } = caches;
        let plain_bytes = first.reach_bytes.min(*smallest_line_bytes);
        Self { clock: first.clock, first, misses, plain_bytes }
    }

    /// Takes most of the accesses that hit. The rest must go to [`Self::take`].
    #[inline(always)]
    pub(crate) fn hits_by_hint(&mut self, address: u64, size_bytes: u8) -> bool {
        self.first.hits_by_hint(&mut self.clock, address, size_bytes)
    }

    #[inline(always)]
    pub(crate) fn take(&mut self, address: u64, size_bytes: u8, row: u32, search: impl Search) {
        if address ^ address.wrapping_add(u64::from(size_bytes) - 1) >= self.plain_bytes {
            self.clock = take_spanning(self.first, self.misses, self.clock, address, size_bytes, row);
        } else if self.first.misses(&mut self.clock, address, search) {
            self.misses.push(Miss { address, row, size_bytes });
        }
    }

    #[inline(always)]
    pub(crate) fn finish(self) {
        self.first.set_clock(self.clock);
    }
}

/// Returns the clock.
#[cold]
#[inline(never)]
fn take_spanning(
    first: &mut FirstLevel,
    misses: &mut Misses,
    mut clock: u32,
    address: u64,
    size_bytes: u8,
    row: u32,
) -> u32 {
    struct Spanning<'a>(&'a mut FirstLevel, &'a mut u32, Miss);

    impl Job for Spanning<'_> {
        type Output = bool;

        #[inline(always)]
        fn run(self, search: impl Search) -> bool {
            self.0.misses_any(self.1, self.2.address, self.2.last_address(), search)
        }
    }

    let miss = Miss { address, row, size_bytes };
    if run_fastest(Spanning(first, &mut clock, miss)) {
        misses.push(miss);
        misses.any_spans = true;
    }
    clock
}

/// With `SKIPS`, no stream may step further than [`SHORT_STRIDE_BYTES`].
pub(super) struct Sweep<'a, const SKIPS: bool> {
    pub(super) caches: &'a mut Hierarchy,
    pub(super) streams: &'a mut [Stream],
    pub(super) rounds: u64,
}

/// Streams that step no further stay on each line long enough for skipping to pay.
pub(super) const SHORT_STRIDE_BYTES: u64 = 8;

/// How many more of a stream's accesses surely lie in the line of its last one.
#[inline(always)]
fn repeats_of_line(stream: &Stream, line_bytes: u64) -> u64 {
    let offset =
        stream.address.wrapping_sub(stream.stride_bytes.cast_unsigned()) & line_bytes.wrapping_sub(1);
    let room = match stream.stride_bytes {
        0 => return u64::MAX,
        ..0 => offset,
        1.. => line_bytes.wrapping_sub(offset).wrapping_sub(stream.size_bytes.into()),
    };
    room >> stream.stride_bytes.unsigned_abs().next_power_of_two().trailing_zeros()
}

impl<const SKIPS: bool> Job for Sweep<'_, SKIPS> {
    type Output = ();

    #[inline(always)]
    fn run(self, search: impl Search) {
        let Self { caches, streams, mut rounds } = self;
        let mut batch = Batch::new(caches);
        while rounds > 0 {
            rounds -= 1;
            let mut have_all_hit = SKIPS;
            for stream in &mut *streams {
                let (address, size_bytes) = (stream.address, stream.size_bytes as u8);
                if !batch.hits_by_hint(address, size_bytes) {
                    batch.take(address, size_bytes, stream.row, search);
                    have_all_hit = false;
                }
                stream.address = address.wrapping_add_signed(stream.stride_bytes);
            }
            // The same lines in the same order hit again, and leave each set's order as it is.
            if have_all_hit {
                let repeats = streams.iter().map(|stream| repeats_of_line(stream, batch.first.reach_bytes));
                let skipped = repeats.fold(rounds, u64::min);
                streams.iter_mut().for_each(|stream| stream.address = stream.address_in_round(skipped));
                rounds -= skipped;
            }
        }
        batch.finish();
    }
}

pub(super) struct Settling<'a> {
    pub(super) caches: &'a mut Hierarchy,
    pub(super) tally: &'a mut Tally,
}

impl Job for Settling<'_> {
    type Output = u8;

    #[inline(always)]
    fn run(self, search: impl Search) -> u8 {
        let Self { caches: Hierarchy { first, outer, tlb, misses, curve, .. }, tally } = self;
        let (count, any_spans) = (std::mem::take(&mut misses.count), std::mem::take(&mut misses.any_spans));
        let mut missing = Cell::from_mut(&mut misses.all[..count]).as_slice_of_cells();
        if let Some(curve) = curve {
            let line_shift = first.line_shift;
            for miss in missing.iter().map(Cell::get) {
                let line = miss.last_address().wrapping_shr(line_shift);
                if Curve::samples(line) {
                    tally.count_on_curve(miss.row, curve.missed_points(line));
                }
            }
        }
        let (mut counter, mut tlb_misses) = (tally.counter(0), 0);
        let counted = &mut tlb_misses;
        tlb.sift(missing, any_spans, search, move |miss| {
            counter(miss.row);
            *counted += 1;
        });
        tally.add_to_total(0, tlb_misses);
        let mut level = 0;
        while !missing.is_empty() {
            let mut counter = tally.counter(level + 1);
            missing.iter().for_each(move |miss| counter(miss.get().row));
            tally.add_to_total(level + 1, missing.len());
            let mut kept = 0;
            if let Some(next) = outer.get_mut(level) {
                next.sift(missing, any_spans, search, |miss| {
                    missing[kept].set(miss);
                    kept += 1;
                });
            }
            (missing, level) = (&missing[..kept], level + 1);
        }
        level as u8
    }
}
