//! Exact counts for each site of one process.

use std::hint::select_unpredictable;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::Ids;
use super::code::SiteKey;
use crate::cache::Tally;
use crate::facts::AccessType;

/// Finding an address's array is too slow for every access. A site looks at growing intervals up to about
/// this one, and credits the accesses in between to what it finds.
const LOOKUP_INTERVAL: u64 = 512;

/// What every access updates.
#[derive(Clone, Default)]
pub(super) struct Counters {
    last_address: u64,
    /// The main stride is found by majority vote (Boyer and Moore, 1981).
    stride: u64,
    stride_count: u64,
    other_strides: u64,
    pub(super) accesses: u64,
    next_lookup: u64,
}

impl Counters {
    /// Says whether it is time to look up the array.
    #[inline(always)]
    pub(super) fn count(&mut self, address: u64) -> bool {
        self.count_times(address, 1);
        self.accesses > self.next_lookup
    }

    /// Counts `times` accesses, each the same step from its predecessor as this one is.
    #[inline(always)]
    pub(super) fn count_times(&mut self, address: u64, times: u64) {
        let step = address.wrapping_sub(std::mem::replace(&mut self.last_address, address));
        if step == self.stride {
            self.stride_count += times;
        } else {
            self.other_strides += times;
            let outvoted = self.other_strides > self.stride_count;
            self.stride = select_unpredictable(outvoted, step, self.stride);
            self.stride_count = select_unpredictable(outvoted, times, self.stride_count);
            self.other_strides = select_unpredictable(outvoted, 0, self.other_strides);
        }
        self.accesses += times;
    }

    /// Sets the last address after `count_times`, and says whether it is time to look up the array.
    pub(super) fn move_to(&mut self, address: u64) -> bool {
        self.last_address = address;
        self.accesses > self.next_lookup
    }

    /// The vote counts only since its last change of leader, so a third of all steps is proof enough.
    fn main_stride(&self) -> Option<i64> {
        (self.stride_count >= 2 && 3 * self.stride_count >= self.accesses)
            .then_some(self.stride.cast_signed())
    }
}

#[derive(Clone)]
struct Details {
    key: SiteKey,
    module: Option<u32>,
    /// The stored id; 0 until the site first runs.
    id: u32,
    rows: u64,
    credited: u64,
    /// Stored array ids with their accesses, the latest one found last.
    arrays: Vec<(u32, u64)>,
}

pub(crate) struct SiteReport {
    pub(crate) id: u32,
    pub(crate) instruction_address: u64,
    pub(crate) access_type: AccessType,
    pub(crate) size_bytes: u32,
    pub(crate) module: Option<u32>,
    pub(crate) accesses: u64,
    pub(crate) misses: Vec<u64>,
    pub(crate) tlb_misses: u64,
    pub(crate) curve: Vec<u64>,
    pub(crate) stride_bytes: Option<i64>,
    pub(crate) rows: Option<u64>,
    pub(crate) arrays: Vec<(u32, u64)>,
}

#[derive(Clone)]
pub(super) struct Sites {
    pub(super) counters: Vec<Counters>,
    details: Vec<Details>,
    pub(super) tally: Tally,
    by_key: FxHashMap<SiteKey, u32>,
}

impl Sites {
    pub(super) fn new(levels: usize) -> Self {
        let by_key = FxHashMap::default();
        Self { counters: Vec::new(), details: Vec::new(), tally: Tally::new(levels, 0), by_key }
    }

    pub(super) fn index_of(&mut self, key: SiteKey, module: Option<u32>) -> u32 {
        *self.by_key.entry(key).or_insert_with(|| {
            self.counters.push(Counters::default());
            self.details.push(Details { key, module, id: 0, rows: 0, credited: 0, arrays: Vec::new() });
            self.tally.add_row();
            self.counters.len() as u32 - 1
        })
    }

    /// Other code may be loaded at these addresses; its sites will be new ones.
    pub(super) fn forget_code(&mut self, addresses: &Range<u64>) {
        self.by_key.retain(|key, _| !addresses.contains(&key.instruction_address));
    }

    pub(super) fn restart_counts(&mut self) {
        self.counters.fill(Counters::default());
        self.tally.clear();
        for details in &mut self.details {
            *details = Details { id: 0, rows: 0, credited: 0, arrays: Vec::new(), ..*details };
        }
    }

    pub(super) fn stored_id(&self, site: usize) -> u32 {
        self.details[site].id
    }

    /// Credits the accesses since the last lookup to an array, and returns the site's stored id.
    pub(super) fn credit(&mut self, site: u32, array: u32, is_row: bool, ids: &mut Ids) -> u32 {
        const MAX_ARRAYS: usize = 32;
        let (counters, details) = (&mut self.counters[site as usize], &mut self.details[site as usize]);
        if details.id == 0 {
            ids.site += 1;
            details.id = ids.site;
        }
        details.rows += u64::from(is_row);
        let known = details.arrays.iter().rposition(|(other, _)| *other == array);
        let smallest = || (0..details.arrays.len()).min_by_key(|index| details.arrays[*index].1);
        let earlier = match known {
            Some(index) => details.arrays.remove(index).1,
            None => {
                if let Some(index) = (details.arrays.len() == MAX_ARRAYS).then(smallest).flatten() {
                    details.arrays.remove(index);
                }
                0
            }
        };
        details.arrays.push((array, earlier + counters.accesses - details.credited));
        details.credited = counters.accesses;
        // The varying part keeps the lookups from falling in step with a loop.
        let interval = counters.accesses.min(LOOKUP_INTERVAL);
        counters.next_lookup =
            counters.accesses + interval / 2 + (counters.accesses.wrapping_mul(0x9e37_79b9) >> 16) % interval;
        details.id
    }

    pub(super) fn report(&self, with_rows: bool) -> Vec<SiteReport> {
        let all = self.counters.iter().zip(&self.details).zip(0..);
        all.filter(|((counters, _), _)| counters.accesses > 0)
            .map(|((counters, details), row)| {
                let mut arrays = details.arrays.clone();
                if let Some((_, latest)) = arrays.last_mut() {
                    *latest += counters.accesses - details.credited;
                }
                arrays.retain(|(array, _)| *array != 0);
                SiteReport {
                    id: details.id,
                    instruction_address: details.key.instruction_address,
                    access_type: details.key.access_type,
                    size_bytes: details.key.size_bytes,
                    module: details.module,
                    accesses: counters.accesses,
                    misses: self.tally.misses(row),
                    tlb_misses: self.tally.tlb_misses(row),
                    curve: self.tally.curve(row),
                    stride_bytes: counters.main_stride(),
                    rows: with_rows.then_some(details.rows),
                    arrays,
                }
            })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn main_stride(addresses: impl Iterator<Item = u64>) -> Option<i64> {
        let mut counters = Counters::default();
        addresses.for_each(|address| _ = counters.count(address));
        counters.main_stride()
    }

    #[test]
    fn the_main_stride_is_the_inner_loops() {
        assert_eq!(
            main_stride((0..50).flat_map(|column| (0..3).map(move |row| 4096 * row + 8 * column))),
            Some(4096)
        );
        assert_eq!(main_stride((0..50).rev().map(|index| 8 * index)), Some(-8));
        assert_eq!(main_stride((0..50).map(|index| index * index)), None);
    }
}
