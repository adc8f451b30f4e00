//! An access, with its address as a function of the indices.

use std::sync::Arc;

use stridescope_store::facts::Table;

use super::AffineExpr;
use super::sample::{Axis, Sample, divided};

/// A reference that runs in fewer of its loop's iterations is left out of replays.
const MIN_FREQUENCY: f64 = 0.2;

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Address {
    pub(crate) form: AffineExpr,
    /// Row pointers: the level whose index selects an entry, and the entries to add.
    pub(crate) table: Option<(usize, Table)>,
    /// Where a sample stands in for a formula, with the indices that each counter covers. The form is then only typical.
    pub(crate) sampled: Option<(Arc<Sample>, Vec<i64>)>,
}

impl Address {
    pub(crate) fn affine(form: AffineExpr) -> Self {
        Self { form, table: None, sampled: None }
    }

    /// Whether each step along a level adds the same.
    pub(crate) fn is_linear_in(&self, level: usize) -> bool {
        self.sampled.is_none() && self.table.as_ref().is_none_or(|(indexed, _)| *indexed != level)
    }

    pub(crate) fn value(&self, indices: &[i64]) -> u64 {
        let mut value = 0;
        self.write_run(indices, 0, [&mut value].into_iter());
        value
    }

    /// Writes its values from some indices on, as one level's index rises.
    #[inline]
    pub(crate) fn write_run<'v>(
        &self,
        indices: &[i64],
        level: usize,
        values: impl Iterator<Item = &'v mut u64>,
    ) {
        if let Some((sample, copies)) = &self.sampled {
            let at = sample
                .along(level, indices.iter().zip(copies).map(|(index, copies)| divided(*index, *copies).0));
            let (first, copies) = (indices[level], copies.get(level).copied().unwrap_or(1));
            return values.zip(first..).for_each(|(value, index)| *value = at(divided(index, copies).0));
        }
        let (first, stride) = (self.form.value(indices), self.form.at(level));
        for (value, step) in values.zip(0i64..) {
            let entry = self.table.as_ref().map_or(0, |(indexed, table)| {
                let index = indices[*indexed] + if *indexed == level { step } else { 0 };
                table[(index.max(0) as usize).min(table.len() - 1)]
            });
            *value = first.wrapping_add(stride.wrapping_mul(step)).wrapping_add(entry).cast_unsigned();
        }
    }

    /// The step for one iteration of a level. For a table it is a typical step.
    pub(crate) fn stride(&self, level: usize) -> i64 {
        match &self.table {
            Some((indexed, table)) if *indexed == level && table.len() > 1 => {
                table[table.len() / 2] - table[table.len() / 2 - 1]
            }
            _ => self.form.at(level),
        }
    }

    pub(crate) fn moves_within(&self, mut levels: impl Iterator<Item = usize>) -> bool {
        levels.any(|level| {
            self.form.at(level) != 0 || self.table.as_ref().is_some_and(|(indexed, _)| *indexed == level)
        })
    }
}

/// One access in a nest.
#[derive(Debug, Clone, Default)]
pub(crate) struct Reference {
    pub(crate) site: usize,
    /// The sites whose misses are its own: that one, or its copies, or none if it is only assumed.
    pub(crate) sites: Vec<usize>,
    /// Its innermost loop.
    pub(crate) node: usize,
    pub(crate) reads: bool,
    pub(crate) writes: bool,
    pub(crate) size_bytes: u32,
    /// `None` if it is irregular.
    pub(crate) address: Option<Address>,
    /// Of an irregular one.
    pub(crate) sample: Option<Arc<Sample>>,
    /// Its first and last byte.
    pub(crate) extent: (u64, u64),
    /// Its accesses for each iteration of its loop: at most 1, but for a block operation.
    pub(crate) frequency: f64,
    /// Whether it is known to run in every iteration.
    pub(crate) is_certain: bool,
    /// Whether it stands for a scalar, which no dependence through memory involves.
    pub(crate) is_scalar: bool,
    pub(crate) array: Option<usize>,
    pub(crate) on_stack: bool,
}

impl Reference {
    /// Its address at the first value of each index. 0 if it is irregular.
    pub(crate) fn constant(&self) -> i64 {
        self.address.as_ref().map_or(0, |address| address.form.constant)
    }

    pub(crate) fn is_affine(&self) -> bool {
        self.address.as_ref().is_some_and(|address| address.table.is_none() && address.sampled.is_none())
    }

    pub(crate) fn is_sampled(&self) -> bool {
        self.address.as_ref().is_some_and(|address| address.sampled.is_some())
    }

    /// Gives an irregular one its sample for an address. `copies` has a number for each of its loops.
    pub(crate) fn assume_sample(&mut self, copies: Vec<i64>) {
        let Some(sample) = self.sample.clone().filter(|own| own.axes.len() == copies.len()) else { return };
        // Each copy in an unrolled loop stays at its address until its next turn.
        self.frequency = (self.frequency * copies.iter().map(|own| *own as f64).product::<f64>()).min(1.0);
        let coefficients =
            sample.axes.iter().zip(&copies).map(|(axis, copies)| axis.step_bytes / copies).collect();
        let form = AffineExpr { constant: self.extent.0.cast_signed(), coefficients };
        self.address = Some(Address { sampled: Some((sample, copies)), ..Address::affine(form) });
    }

    /// Whether it jumps about along a level.
    pub(crate) fn is_scattered_in(&self, level: usize) -> bool {
        self.sample.as_ref().and_then(|own| own.axes.get(level)).is_some_and(|axis| !axis.is_regular)
    }

    /// The same, or a table of addresses sends it to and fro.
    pub(crate) fn jumps_about_in(&self, level: usize) -> bool {
        let table = self.address.as_ref().and_then(|own| own.table.as_ref()).filter(|(own, _)| *own == level);
        let turns = |entries: &Table| {
            let middle = entries[entries.len() / 2..].windows(3).take(64);
            middle.filter(|own| (own[0] < own[1]) != (own[1] < own[2])).count()
        };
        self.is_scattered_in(level) || table.is_some_and(|(_, entries)| turns(entries) >= 8)
    }

    /// Whether a level steps it by a formula, or steadily onward.
    pub(crate) fn is_stepped_by(&self, level: usize) -> bool {
        let axis = self.sample.as_ref().and_then(|own| own.axes.get(level));
        axis.map_or_else(
            || self.address.as_ref().is_some_and(|address| address.moves_within(level..level + 1)),
            Axis::leads_on,
        )
    }

    /// Whether it moves through memory often enough to replay.
    pub(crate) fn is_stream(&self) -> bool {
        self.address.is_some() && self.moves_from(0) && self.frequency >= MIN_FREQUENCY
    }

    /// Whether it moves with the innermost of its loops.
    pub(crate) fn is_sweeping(&self) -> bool {
        self.address
            .as_ref()
            .is_some_and(|address| self.moves_from(address.form.coefficients.len().saturating_sub(1)))
    }

    /// Whether it stores what a load reads in the next iteration of a level.
    pub(crate) fn feeds(&self, load: &Self, level: usize) -> bool {
        let (Some(written), Some(read)) = (&self.address, &load.address) else { return false };
        self.writes
            && !load.writes
            && self.stride(level) != 0
            && written.form.coefficients == read.form.coefficients
            && self.constant().wrapping_sub(load.constant()) == self.stride(level)
    }

    /// Makes it access what it did some iterations of a level before.
    pub(crate) fn delay(&mut self, level: usize, iterations: i64) {
        let bytes = self.stride(level).saturating_mul(iterations);
        self.extent = (
            self.extent.0.saturating_sub(bytes.max(0) as u64),
            self.extent.1.saturating_add(bytes.min(0).unsigned_abs()),
        );
        match &mut self.address {
            Some(Address { table: Some((indexed, table)), .. }) if *indexed == level => {
                *table =
                    (0..table.len()).map(|entry| table[entry.saturating_sub(iterations as usize)]).collect();
            }
            Some(address) => address.form.constant -= bytes,
            None => {}
        }
    }

    pub(crate) fn stride(&self, level: usize) -> i64 {
        self.address.as_ref().map_or(0, |address| address.stride(level))
    }

    /// Whether a level's step is within a line, so that its loop walks along the rows.
    pub(crate) fn walks_rows_in(&self, level: usize, line_bytes: i64) -> bool {
        (1..line_bytes).contains(&self.stride(level).abs())
    }

    /// Whether its address changes anywhere in the levels from `top` inward.
    pub(crate) fn moves_from(&self, top: usize) -> bool {
        self.is_sampled()
            || self
                .address
                .as_ref()
                .is_none_or(|address| address.moves_within(top..address.form.coefficients.len()))
    }

    pub(crate) fn may_overlap(&self, other: &Self) -> bool {
        self.extent.0 <= other.extent.1 && other.extent.0 <= self.extent.1
    }
}
