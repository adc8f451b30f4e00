//! Fits one site's addresses to the counters of the loops around it, and checks every access.
//!
//! A coefficient is learnt when its counter first differs from the first access's. An address that does
//! not fit starts a table, if just one counter has reached a new height; otherwise the site is irregular.

use stridescope_cache::LINE_BYTES;
use stridescope_store::facts::{Formula, SiteShape, Table};

use super::MAX_DEPTH;
use super::recording::Recording;

/// Rows of a matrix, not elements of a gather.
const MAX_SCATTERED_ENTRIES: u64 = 1 << 15;
/// Rows that were allocated one after the other may be more.
const MAX_TABLE_ENTRIES: u64 = Table::MAX_ENTRIES as u64;
const ENTRIES_FOR_EACH_DESCENT: usize = 16;
const MIN_ROW_BYTES: i64 = 32;

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Unseen,
    Regular,
    Irregular,
    /// Irregular, and its addresses are being recorded.
    Sampled,
}

/// All that `try_quickly` needs lies in its first cache line.
#[derive(Clone, Default)]
#[repr(C, align(64))]
pub(super) struct Fit {
    /// While the innermost loop's run is this one, the address is `run_base + step * counter`.
    run: u64,
    run_base: u64,
    step: u64,
    last_counter: u64,
    pub(super) accesses: u64,
    bounds: (u64, u64),
    state: State,
    /// A bit for each level whose coefficient has been learnt. The others are 0.
    known: u8,
    /// The innermost loop at its first access, and that loop's depth in the nest.
    pub(super) in_loop: u32,
    depth: usize,
    first_address: u64,
    table: Option<(usize, Vec<i64>)>,
    recording: Option<Box<Recording>>,
    first_counters: [u64; MAX_DEPTH],
    highest_counters: [u64; MAX_DEPTH],
    coefficients: [i64; MAX_DEPTH],
}

const _: () = assert!(MAX_DEPTH <= u8::BITS as usize);

impl Fit {
    fn coefficient(&self, level: usize) -> Option<i64> {
        (self.known >> level & 1 != 0).then_some(self.coefficients[level])
    }

    /// Returns the earlier one, or 0.
    fn set_coefficient(&mut self, level: usize, coefficient: i64) -> i64 {
        self.known |= 1 << level;
        std::mem::replace(&mut self.coefficients[level], coefficient)
    }

    #[inline(always)]
    fn address_in_run(&self, counter: u64) -> u64 {
        self.run_base.wrapping_add(self.step.wrapping_mul(counter))
    }

    pub(super) fn is_irregular(&self) -> bool {
        matches!(self.state, State::Irregular | State::Sampled)
    }

    /// The step of the innermost loop in which it moves by a formula.
    pub(super) fn stride_bytes(&self) -> Option<u64> {
        let step = |level: usize| match &self.table {
            Some((indexed, _)) if *indexed == level => Some(LINE_BYTES),
            _ => self.coefficient(level).filter(|step| *step != 0).map(i64::unsigned_abs),
        };
        (0..self.depth).rev().find_map(step).filter(|_| !self.is_irregular())
    }

    pub(super) fn wastes_lines(&self) -> bool {
        self.stride_bytes().is_some_and(|bytes| bytes >= LINE_BYTES)
    }

    /// Starts to record an irregular site that has loops to reorder, if its nest may record another.
    pub(super) fn start_sample(&mut self, counters: &[u64], samples_left: &mut u32) {
        if self.state == State::Irregular && counters.len() > 1 && *samples_left > 0 {
            *samples_left -= 1;
            (self.state, self.recording) = (State::Sampled, Some(Recording::new(counters).into()));
        }
    }

    pub(super) fn is_unseen(&self) -> bool {
        self.state == State::Unseen
    }

    /// Takes an access if that needs only the innermost loop. Runs are numbered from 1.
    #[inline(always)]
    pub(super) fn try_quickly(&mut self, address: u64, run: u64, counter: u64) -> bool {
        if self.run == run && address == self.address_in_run(counter) {
            self.last_counter = counter;
        } else if self.state == State::Irregular || self.state == State::Sampled && self.run == run {
            self.widen(address);
        } else {
            return false;
        }
        self.accesses += 1;
        true
    }

    /// Takes `count` accesses that carry on in a line from those before them, up to the given last one.
    pub(super) fn try_extend(&mut self, last_address: u64, run: u64, last_counter: u64, count: u64) -> bool {
        let taken = self.try_quickly(last_address, run, last_counter);
        self.accesses += if taken { count - 1 } else { 0 };
        taken
    }

    pub(super) fn level_of_table(&self) -> Option<usize> {
        self.table.as_ref().filter(|_| !self.is_irregular()).map(|(level, _)| *level)
    }

    /// The outer level that indexes its table, if that has as many entries as a replay needs.
    pub(super) fn level_of_full_table(&self) -> Option<usize> {
        let (level, table) = self.table.as_ref().filter(|_| !self.is_irregular())?;
        (level + 1 < self.depth && table.len() as u64 >= MAX_SCATTERED_ENTRIES).then_some(*level)
    }

    /// Whether its table's latest entry is an index into the data that it was already walking, and no other buffer.
    pub(super) fn has_moved_within_its_array(&self) -> bool {
        let entries =
            self.table.as_ref().filter(|_| !self.is_irregular()).and_then(|(_, table)| table.last_chunk());
        entries.is_some_and(|[before, last]| last.abs_diff(*before) < (self.bounds.1 - self.bounds.0) / 4)
    }

    /// A copy for `restore`. A table only grows, so its length stands for it.
    pub(super) fn without_table(&mut self) -> (Self, Option<usize>) {
        let table = self.table.take();
        let copy = (self.clone(), table.as_ref().map(|(_, entries)| entries.len()));
        self.table = table;
        copy
    }

    pub(super) fn restore(&mut self, (earlier, entries): (Self, Option<usize>)) {
        let table = self.table.take().zip(entries).map(|((level, mut table), entries)| {
            table.truncate(entries);
            (level, table)
        });
        *self = Self { table, ..earlier };
    }

    fn widen(&mut self, address: u64) {
        self.bounds = (self.bounds.0.min(address), self.bounds.1.max(address));
    }

    /// Notes what the quick path did not.
    fn catch_up(&mut self) {
        self.widen(self.address_in_run(self.last_counter));
        let highest = &mut self.highest_counters[self.depth - 1];
        *highest = self.last_counter.max(*highest);
    }

    fn start(&mut self, address: u64, counters: &[u64]) {
        self.first_address = address;
        self.first_counters[..counters.len()].copy_from_slice(counters);
        self.highest_counters = self.first_counters;
    }

    /// Whether an access under these loops can be compared with the earlier ones.
    pub(super) fn belongs_under(&self, in_loop: u32, depth: usize) -> bool {
        self.is_unseen() || (self.in_loop, self.depth) == (in_loop, depth)
    }

    /// Takes any access under the site's loops. Says whether it continued the formula as it was, with at most a
    /// new coefficient.
    pub(super) fn observe(&mut self, address: u64, in_loop: u32, run: u64, counters: &[u64]) -> bool {
        self.accesses += 1;
        if let Some(recording) = self.recording.as_mut().filter(|_| self.state == State::Sampled) {
            // The rest of a run that has left the box takes the quick path.
            (self.run, self.step, self.run_base) =
                (if recording.take(address, counters) { 0 } else { run }, 0, self.bounds.0);
            self.state = if recording.is_over() { State::Irregular } else { State::Sampled };
            self.widen(address);
            return false;
        }
        let fitted = if self.is_unseen() {
            (self.state, self.in_loop, self.depth) = (State::Regular, in_loop, counters.len());
            self.bounds = (address, address);
            self.start(address, counters);
            true
        } else {
            self.catch_up();
            self.explain(address, counters)
        };
        self.widen(address);
        let innermost = self.depth - 1;
        self.last_counter = counters[innermost];
        self.highest_counters
            .iter_mut()
            .zip(counters)
            .for_each(|(highest, counter)| *highest = *counter.max(highest));
        let is_linear =
            self.state == State::Regular && self.table.as_ref().is_none_or(|(level, _)| *level != innermost);
        let step = self.coefficient(innermost).filter(|_| is_linear);
        (self.run, self.step) = step.map_or((0, 0), |step| (run, step.cast_unsigned()));
        self.run_base = address.wrapping_sub(self.step.wrapping_mul(self.last_counter));
        fitted
    }

    fn explain(&mut self, address: u64, counters: &[u64]) -> bool {
        if self.is_irregular() {
            return false;
        }
        let mut residue = address.wrapping_sub(self.first_address).cast_signed();
        let (mut unknown, mut unknowns) = ((0, 0), 0);
        for (level, counter) in counters.iter().enumerate() {
            let distance = counter.wrapping_sub(self.first_counters[level]).cast_signed();
            match self.coefficient(level) {
                Some(coefficient) => residue = residue.wrapping_sub(coefficient.wrapping_mul(distance)),
                None if distance != 0 => (unknown, unknowns) = ((level, distance), unknowns + 1),
                None => {}
            }
        }
        let mut wants_entry = None;
        if let Some((level, table)) = &self.table {
            match table.get(counters[*level] as usize) {
                Some(entry) => residue = residue.wrapping_sub(*entry),
                None => wants_entry = Some(*level),
            }
        }
        match (unknowns, wants_entry) {
            (0, None) if residue == 0 => return true,
            (0, Some(level)) if self.add_entry(counters[level], residue) => return true,
            (0, None) if self.start_table(counters, residue) => return false,
            (1, None) if residue.checked_rem(unknown.1) == Some(0) => {
                self.set_coefficient(unknown.0, residue / unknown.1);
                return true;
            }
            // Two counters moved before either was known, as under a condition. One access goes unchecked.
            (2.., None) if self.accesses == 2 => {
                self.start(address, counters);
                return true;
            }
            _ => {}
        }
        self.state = State::Irregular;
        false
    }

    fn add_entry(&mut self, counter: u64, entry: i64) -> bool {
        let Some((_, table)) = self.table.as_mut().filter(|_| counter < MAX_TABLE_ENTRIES) else {
            return false;
        };
        let is_checked =
            counter >= MAX_SCATTERED_ENTRIES && (table.len() as u64).next_power_of_two() <= counter;
        table.resize(counter as usize + 1, entry);
        let is_row = |[own, next]: &&[i64; 2]| next.saturating_sub(*own) >= MIN_ROW_BYTES;
        !is_checked
            || (table.len() - table.array_windows().filter(is_row).count()) * ENTRIES_FOR_EACH_DESCENT
                <= table.len()
    }

    fn start_table(&mut self, counters: &[u64], residue: i64) -> bool {
        let mut risen = (0..self.depth).filter(|level| counters[*level] > self.highest_counters[*level]);
        let (Some(level), None, None, 2..) = (risen.next(), risen.next(), &self.table, self.depth) else {
            return false;
        };
        if counters[level] >= MAX_TABLE_ENTRIES {
            return false;
        }
        let (coefficient, first) = (self.set_coefficient(level, 0), self.first_counters[level]);
        let entry = |counter: u64| coefficient.wrapping_mul(counter.wrapping_sub(first).cast_signed());
        self.table = Some((level, (0..counters[level]).map(entry).collect()));
        self.add_entry(counters[level], entry(counters[level]).wrapping_add(residue))
    }

    /// As `finish`, where iterations were skipped. Those at the corners were not, but any row of a table may be the last.
    pub(super) fn finish_sparse(&mut self, site: usize, in_loop: usize) -> SiteShape {
        let mut shape = self.finish(site, in_loop);
        if let Some(Formula { base, coefficients, table: Some((_, table)) }) = &shape.formula {
            let spans = coefficients
                .iter()
                .zip(self.highest_counters)
                .map(|(step, last)| step.wrapping_mul(last as i64));
            let end = |pick: fn(i64, i64) -> i64| {
                let entry = table.iter().copied().reduce(pick).unwrap_or(0);
                spans
                    .clone()
                    .fold(base.wrapping_add_signed(entry), |sum, span| sum.wrapping_add_signed(pick(span, 0)))
            };
            (shape.lowest_address, shape.highest_address) =
                (end(i64::min).min(shape.lowest_address), end(i64::max).max(shape.highest_address));
        }
        shape
    }

    /// It must be reset afterwards.
    pub(super) fn finish(&mut self, site: usize, in_loop: usize) -> SiteShape {
        self.catch_up();
        let coefficients = &self.coefficients[..self.depth];
        let terms = coefficients
            .iter()
            .zip(self.first_counters)
            .map(|(coefficient, counter)| coefficient.cast_unsigned().wrapping_mul(counter));
        let base = terms.fold(self.first_address, u64::wrapping_sub);
        let table = self.table.take().map(|(level, entries)| (level, entries.into_iter().collect()));
        SiteShape {
            site,
            in_loop,
            accesses: self.accesses,
            dropped_accesses: 0,
            lowest_address: self.bounds.0,
            highest_address: self.bounds.1,
            formula: (self.state == State::Regular).then(|| Formula {
                base,
                coefficients: coefficients.into(),
                table,
            }),
            sample: self
                .recording
                .take()
                .and_then(|recording| recording.finish(self.bounds.0, self.accesses)),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Over `outer` in 0..9, and `inner` in 0..`trips(outer)`.
    fn fitted(trips: impl Fn(u64) -> u64, address: impl Fn(u64, u64) -> u64) -> Option<Formula> {
        let mut fit = Fit::default();
        for outer in 0..9 {
            for inner in 0..trips(outer) {
                if !fit.try_quickly(address(outer, inner), outer + 1, inner) {
                    fit.observe(address(outer, inner), 2, outer + 1, &[outer, inner]);
                }
            }
        }
        fit.finish(0, 0).formula
    }

    fn evaluate(formula: &Formula, counters: [u64; 2]) -> u64 {
        let entry = formula.table.as_ref().map_or(0, |(level, table)| table[counters[*level] as usize]);
        let terms = formula
            .coefficients
            .iter()
            .zip(counters)
            .map(|(coefficient, counter)| coefficient * counter as i64);
        formula.base.wrapping_add_signed(entry + terms.sum::<i64>())
    }

    #[test]
    fn a_triangle_is_affine_and_a_product_is_not() {
        let triangle = fitted(|outer| outer, |outer, inner| 1000 + 80 * outer - 8 * inner).unwrap();
        assert_eq!(triangle, Formula { base: 1000, coefficients: vec![80, -8], table: None });
        assert_eq!(fitted(|_| 9, |outer, inner| outer * inner), None);
    }

    #[test]
    fn a_long_table_fits_only_if_it_holds_rows() {
        assert!(fitted(|_| 70_000, |outer, inner| 96 * inner + inner / 1000 + 4 * outer).is_some());
        assert!(fitted(|_| 70_000, |outer, inner| 96 * (inner * 7919 % 10_007) + 4 * outer).is_none());
    }

    proptest! {
        #![proptest_config(crate::seeded(300))]

        #[test]
        fn row_pointers_fit_in_either_order_and_one_stray_access_does_not(
            rows in prop::collection::vec(0u64..1 << 40, 9), by_column: bool, stray in (2u64..9, 2u64..9),
        ) {
            let address = |outer: u64, inner: u64| match by_column {
                true => rows[inner as usize] + 8 * outer,
                false => rows[outer as usize] + 8 * inner,
            };
            let formula = fitted(|_| 9, address).unwrap();
            for (outer, inner) in (0..9).flat_map(|outer| (0..9).map(move |inner| (outer, inner))) {
                prop_assert_eq!(evaluate(&formula, [outer, inner]), address(outer, inner));
            }
            prop_assert_eq!(fitted(|_| 9, |outer, inner| address(outer, inner) + u64::from((outer, inner) == stray)), None);
        }
    }
}
