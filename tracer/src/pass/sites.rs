//! Exact counts for each site of one process.

use std::ops::Range;

use rustc_hash::FxHashMap;
use stridescope_cache::Tally;
use stridescope_store::facts::{AccessType, Measured, SiteRole};

use super::Ids;
use super::code::SiteKey;
use crate::pass::Label;

/// Finding an address's array is too slow for every access. A site is reviewed at growing intervals, up to
/// about half this one, and the accesses in between are credited to the array found then.
const REVIEW_INTERVAL: u64 = 4096;

/// The steps and the arrays remembered for each site.
const MAX_STRIDES: usize = 4;
const MAX_ARRAYS: usize = 32;

/// What every access updates. Four fit a cache line.
#[derive(Clone, Default)]
#[repr(align(16))]
pub(super) struct Counters {
    last_address: u64,
    /// The step that is being counted. A review picks another if this one has become rare.
    stride: i32,
    /// The high half counts down to the next review, which is due below zero. The low half counts the step.
    counts: i32,
}

const ONE_ACCESS: i32 = 1 << 16;

impl Counters {
    /// Returns the step from the last address if it is time for a review.
    #[inline(always)]
    pub(super) fn count(&mut self, address: u64) -> Option<u64> {
        let step = address.wrapping_sub(std::mem::replace(&mut self.last_address, address));
        self.counts = self.counts.wrapping_add(i32::from(step == self.stride()).wrapping_sub(ONE_ACCESS));
        (self.counts < 0).then_some(step)
    }

    #[inline(always)]
    fn stride(&self) -> u64 {
        i64::from(self.stride).cast_unsigned()
    }

    fn until_review(&self) -> i64 {
        (self.counts >> 16).into()
    }

    fn stride_count(&self) -> u64 {
        (self.counts as u16).into()
    }
}

#[derive(Clone, Default)]
struct Details {
    key: SiteKey,
    module: Option<u32>,
    role: Option<SiteRole>,
    /// The stored id; 0 until the site first runs.
    id: u32,
    rows: u64,
    /// The latest array found, and the site's accesses then. Its entry in `arrays` has those up to `credited`.
    latest: Option<(u32, u64)>,
    credited: u64,
    /// Stored array ids with their accesses, the latest one found last.
    arrays: Vec<(u32, u64)>,
    /// The site's accesses when `until_review` reaches zero, and at its last review.
    review_at: u64,
    reviewed: u64,
    /// Counts of the step since the last review that would not fit the site's counters.
    stride_surplus: u64,
    /// The commonest steps, each with its count.
    strides: [(u64, u64); MAX_STRIDES],
}

impl Details {
    fn new(key: SiteKey, module: Option<u32>) -> Self {
        Self { key, module, ..Self::default() }
    }

    fn accesses(&self, counters: &Counters) -> u64 {
        self.review_at.wrapping_sub(counters.until_review().cast_unsigned())
    }
}

/// A new step takes the place of the rarest.
fn add_stride(strides: &mut [(u64, u64); MAX_STRIDES], step: u64, times: u64) {
    // Unused entries hold the step 0 too, so of several that match, the first is always taken.
    if let Some(entry) = strides.iter_mut().min_by_key(|(known, count)| (*known != step).then_some(*count)) {
        *entry = (step, times + if entry.0 == step { entry.1 } else { 0 });
    }
}

/// A step is counted only once it has been picked, so a third of all accesses is proof enough.
fn main_stride(counters: &Counters, details: &Details) -> Option<i64> {
    let mut strides = details.strides;
    add_stride(&mut strides, counters.stride(), counters.stride_count() + details.stride_surplus);
    let (step, count) = strides.into_iter().max_by_key(|(_, count)| *count)?;
    (count >= 2 && 3 * count >= details.accesses(counters)).then_some(step.cast_signed())
}

/// An instruction address or a size of 0 is unknown.
#[derive(Clone, Default)]
pub(crate) struct SiteReport {
    pub(crate) id: u32,
    pub(crate) instruction_address: u64,
    pub(crate) access_type: AccessType,
    pub(crate) size_bytes: u32,
    pub(crate) module: Option<u32>,
    pub(crate) role: Option<SiteRole>,
    pub(crate) accesses: u64,
    pub(crate) misses: Vec<u64>,
    pub(crate) tlb_misses: u64,
    pub(crate) curve: Vec<u64>,
    pub(crate) stride_bytes: Option<i64>,
    pub(crate) rows: Option<u64>,
    pub(crate) arrays: Vec<(u32, u64)>,
    pub(crate) last_address: u64,
    pub(crate) lacks_type: bool,
    /// Stands in for a module that cannot be read.
    pub(crate) label: Option<Label>,
    pub(crate) measured: Measured,
}

impl SiteReport {
    /// Adds the same site of another process.
    pub(super) fn absorb(&mut self, other: Self) {
        if other.accesses > self.accesses {
            self.stride_bytes = other.stride_bytes;
        }
        (self.accesses, self.tlb_misses) =
            (self.accesses + other.accesses, self.tlb_misses + other.tlb_misses);
        (self.role, self.rows) = (self.role.or(other.role), self.rows.zip(other.rows).map(|(a, b)| a + b));
        for (sums, counts) in [(&mut self.misses, other.misses), (&mut self.curve, other.curve)] {
            sums.resize(sums.len().max(counts.len()), 0);
            sums.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
        }
        for (array, accesses) in other.arrays {
            match self.arrays.iter().position(|(known, _)| *known == array) {
                Some(index) => self.arrays[index].1 += accesses,
                None if self.arrays.len() < MAX_ARRAYS => self.arrays.push((array, accesses)),
                None => {}
            }
        }
    }

    /// Its accesses, as a measure of time.
    pub(crate) fn work(&self) -> u64 {
        SiteRole::work_of(self.role, self.accesses, self.size_bytes)
    }
}

/// The default has no cache levels.
#[derive(Clone)]
pub(super) struct Sites {
    pub(super) counters: Vec<Counters>,
    details: Vec<Details>,
    pub(super) tally: Tally,
    by_key: FxHashMap<SiteKey, u32>,
}

impl Default for Sites {
    fn default() -> Self {
        Self::new(0)
    }
}

impl Sites {
    pub(super) fn new(levels: usize) -> Self {
        let by_key = FxHashMap::default();
        Self { counters: Vec::new(), details: Vec::new(), tally: Tally::new(levels, 0), by_key }
    }

    pub(super) fn find(&self, key: &SiteKey) -> Option<u32> {
        self.by_key.get(key).copied()
    }

    pub(super) fn index_of(&mut self, key: SiteKey, module: Option<u32>) -> u32 {
        *self.by_key.entry(key).or_insert_with(|| {
            self.counters.push(Counters::default());
            self.details.push(Details::new(key, module));
            self.tally.add_row();
            self.counters.len() as u32 - 1
        })
    }

    /// Other code may be loaded at these addresses; its sites will be new ones.
    pub(super) fn forget_code(&mut self, addresses: &Range<u64>) {
        self.by_key.retain(|key, _| !addresses.contains(&key.instruction_address));
    }

    /// Those of the chosen sites, in order and each once.
    pub(super) fn instruction_addresses(&self, is_chosen: impl Fn(usize) -> bool) -> Vec<u64> {
        let chosen = (0..self.details.len()).filter(|site| is_chosen(*site));
        let mut addresses: Vec<u64> = chosen.map(|site| self.details[site].key.instruction_address).collect();
        addresses.sort_unstable();
        addresses.dedup();
        addresses
    }

    /// For a module that was found after its code had run.
    pub(super) fn assign_module(&mut self, addresses: &Range<u64>, module: Option<u32>) {
        let inside = self.details.iter_mut().filter(|site| addresses.contains(&site.key.instruction_address));
        inside.for_each(|site| site.module = site.module.or(module));
    }

    pub(super) fn restart_counts(&mut self) {
        self.counters.fill(Counters::default());
        self.tally.clear();
        for details in &mut self.details {
            *details = Details { role: details.role, ..Details::new(details.key, details.module) };
        }
    }

    pub(super) fn set_role(&mut self, site: u32, role: SiteRole) {
        self.details[site as usize].role.get_or_insert(role);
    }

    /// A site's key and module.
    pub(super) fn origin(&self, site: usize) -> Option<(SiteKey, Option<u32>)> {
        self.details.get(site).map(|details| (details.key, details.module))
    }

    /// A site's accesses, and then its misses in each level.
    pub(super) fn counts(&self, site: usize) -> impl Iterator<Item = u64> {
        let accesses = self.details[site].accesses(&self.counters[site]);
        [accesses].into_iter().chain(self.tally.misses(site).iter().copied())
    }

    pub(super) fn stored_id(&self, site: usize) -> u32 {
        self.details[site].id
    }

    /// Counts `times` accesses, each the same step from its predecessor as this one is.
    pub(super) fn count_times(&mut self, site: u32, address: u64, times: u64) {
        let counters = &mut self.counters[site as usize];
        let step = address.wrapping_sub(std::mem::replace(&mut counters.last_address, address));
        let (is_counted, details) = (step == counters.stride(), &mut self.details[site as usize]);
        // The countdown stops just below zero.
        let surplus = times.saturating_sub((counters.until_review() + 1).cast_unsigned());
        counters.counts += (times - surplus) as i32 * (i32::from(is_counted) - ONE_ACCESS);
        details.review_at += surplus;
        if is_counted {
            details.stride_surplus += surplus;
        } else if i32::try_from(step.cast_signed()).is_ok() {
            add_stride(&mut details.strides, step, times);
        }
    }

    /// Sets the last address after `count_times`, and says whether it is time for a review.
    pub(super) fn move_to(&mut self, site: u32, address: u64) -> bool {
        let counters = &mut self.counters[site as usize];
        counters.last_address = address;
        counters.counts < 0
    }

    /// Picks the step to count, given the latest one, and sets the time of the next review.
    pub(super) fn review(&mut self, site: u32, step: u64) {
        let (counters, details) = (&mut self.counters[site as usize], &mut self.details[site as usize]);
        let accesses = details.accesses(counters);
        let count = counters.stride_count() + std::mem::take(&mut details.stride_surplus);
        add_stride(&mut details.strides, counters.stride(), count);
        if 2 * count < accesses - std::mem::replace(&mut details.reviewed, accesses) {
            // A step of gigabytes is a jump between arrays, not a stride.
            counters.stride = i32::try_from(step.cast_signed()).unwrap_or(counters.stride);
        }
        // The varying part keeps the reviews from falling in step with a loop.
        let interval = accesses.min(REVIEW_INTERVAL);
        let gap = interval / 4 + (((accesses.wrapping_mul(0x9e37_79b9) >> 16 & 0xffff) * interval) >> 17);
        (details.review_at, counters.counts) = (accesses + gap, gap as i32 * ONE_ACCESS);
    }

    /// Credits the accesses since the last lookup to an array, and returns the site's stored id.
    pub(super) fn credit(&mut self, site: u32, array: u32, is_row: bool, ids: &mut Ids) -> u32 {
        let (counters, details) = (&mut self.counters[site as usize], &mut self.details[site as usize]);
        if details.id == 0 {
            ids.site += 1;
            details.id = ids.site;
        }
        details.rows += u64::from(is_row);
        let accesses = details.accesses(counters);
        // Most sites keep to one array, and their list is seldom in the cache.
        match details.latest.replace((array, accesses)).zip(details.arrays.last_mut()) {
            Some(((latest, _), _)) if latest == array => return details.id,
            Some(((_, found_at), (_, count))) => {
                *count += found_at - std::mem::replace(&mut details.credited, found_at)
            }
            None => {}
        }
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
        details.arrays.push((array, earlier + accesses - details.credited));
        details.credited = accesses;
        details.id
    }

    pub(super) fn report(&self, with_rows: bool) -> Vec<SiteReport> {
        let all = self.counters.iter().zip(&self.details).zip(0..);
        all.filter(|((counters, details), _)| details.accesses(counters) > 0 || details.id != 0)
            .map(|((counters, details), row)| {
                let mut arrays = details.arrays.clone();
                if let Some((_, latest)) = arrays.last_mut() {
                    *latest += details.accesses(counters) - details.credited;
                }
                arrays.retain(|(array, _)| *array != 0);
                SiteReport {
                    id: details.id,
                    instruction_address: details.key.instruction_address,
                    access_type: details.key.access_type,
                    size_bytes: details.key.size_bytes,
                    module: details.module,
                    role: details.role,
                    accesses: details.accesses(counters),
                    misses: self.tally.misses(row).into(),
                    tlb_misses: self.tally.tlb_misses(row),
                    curve: self.tally.curve(row),
                    stride_bytes: main_stride(counters, details),
                    rows: with_rows.then_some(details.rows),
                    arrays,
                    last_address: counters.last_address,
                    ..SiteReport::default()
                }
            })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn main_stride(addresses: impl Iterator<Item = u64>) -> Option<i64> {
        let mut sites = Sites::new(1);
        let site = sites.index_of(
            SiteKey { instruction_address: 0, access_type: AccessType::Load, size_bytes: 8, ordinal: 0 },
            None,
        );
        for address in addresses {
            if let Some(step) = sites.counters[0].count(address) {
                sites.review(site, step);
            }
        }
        sites.report(false)[0].stride_bytes
    }

    #[test]
    fn the_main_stride_is_the_inner_loops() {
        assert_eq!(
            main_stride((0..50).flat_map(|column| (0..3).map(move |row| 4096 * row + 8 * column))),
            Some(4096)
        );
        assert_eq!(main_stride((0..50).rev().map(|index| 8 * index)), Some(-8));
        assert_eq!(main_stride((0..50).map(|index| index * index)), None);
        assert_eq!(main_stride((0..100_000).map(|index| 8 * (index / 400))), Some(0));
    }
}
