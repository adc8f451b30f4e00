//! Buffers: arrays of any size that each iteration of an outer loop fills before it reads them, as a line solver does.
//!
//! With a copy of each for every iteration, a block of iterations can go through the loop's whole body together.

use rustc_hash::FxHashMap;

use super::{Dimension, Height, Nest, Statement};
use crate::advice::model::{Address, AffineExpr, Reference, gcd};

/// An iteration with more accesses to one array is not examined.
const MAX_ACCESSES: f64 = (1 << 18) as f64;
/// A load with no formula that reaches further is not examined.
const MAX_EXTENT_BYTES: u64 = 1 << 20;
const COPIES_ADDRESS: i64 = 3 << 51;
/// The copies of two buffers lie so far apart, and so in different cache sets.
const APART_BYTES: i64 = (1 << 40) + 320;

pub(crate) struct Buffer {
    /// Each with its statement's number and its place there.
    references: Vec<(usize, usize)>,
    first_address: u64,
    pub(crate) bytes: u64,
    /// One that writes it.
    pub(crate) site: usize,
}

/// The indices at which a statement runs, in one iteration from the middle of each loop down to `level`.
fn points(statement: &Statement, level: usize) -> Vec<Vec<i64>> {
    statement.loops.iter().enumerate().fold(vec![Vec::new()], |outer, (own, node)| {
        let (first, last) = node.range;
        let values = if own <= level { first.midpoint(last)..=first.midpoint(last) } else { first..=last };
        let all = outer.iter().flat_map(|point| values.clone().map(|index| [&point[..], &[index]].concat()));
        all.filter(|point| own <= level || node.bounds.iter().all(|bound| bound.value(point) >= 0)).collect()
    })
}

impl Nest {
    /// Whether an iteration of a level reads no word of some references before it has written it, if it ever does.
    fn is_filled_first(&self, references: &[(usize, usize)], level: usize) -> bool {
        // A word is so small that no store fills only a part of one.
        let all = references.iter().map(|(number, place)| &self.statements[*number].references[*place]);
        let bounds = all.filter_map(|own| Some((own.size_bytes, &own.address.as_ref()?.form))).flat_map(
            |(size, form)| [size.into(), form.constant].into_iter().chain(form.coefficients.iter().copied()),
        );
        let word_bytes = bounds.fold(0, |word, bytes| gcd(word, bytes.into())).max(1) as u64;
        // For each word, the time of the first read and of the first write.
        let mut firsts: FxHashMap<u64, [Option<Vec<i64>>; 2]> = FxHashMap::default();
        for &(number, place) in references {
            let (statement, own) = (&self.statements[number], &self.statements[number].references[place]);
            // A store that is only assumed fills nothing.
            let does = [own.reads, own.writes && own.frequency > 0.0];
            // A load with no formula may read all of its extent at once.
            let count = if own.address.is_some() { usize::MAX } else { 1 };
            for mut point in points(statement, level).into_iter().take(count) {
                let (first, last) = own.address.as_ref().map_or(own.extent, |address| {
                    let first = address.value(&point);
                    (first, first.saturating_add(u64::from(own.size_bytes) - 1))
                });
                point.push(place as i64);
                let steps = statement.original.positions.iter().zip(point).skip(level + 1);
                let time = Vec::from_iter(steps.flat_map(|(position, index)| [*position, index]));
                for word in first / word_bytes..=last / word_bytes {
                    for (known, does) in firsts.entry(word).or_default().iter_mut().zip(does) {
                        if does && known.as_ref().is_none_or(|own| time < *own) {
                            *known = Some(time.clone());
                        }
                    }
                }
            }
        }
        firsts.values().all(|both| !matches!(both, [Some(read), Some(written)] if read <= written))
    }

    /// Those of the kernel's loop at a height.
    pub(crate) fn buffers(&self, height: Height) -> Vec<Buffer> {
        let level = self.level(height);
        let accesses = |number: usize| {
            let inner = self.statements[number].ranges().into_iter().skip(level + 1);
            inner.map(|(first, last)| (last - first + 1) as f64).product::<f64>()
        };
        let mut sets = self.overlapping(level);
        let stays = |own: &Reference| match own.address {
            Some(_) => own.is_affine() && own.stride(level) == 0,
            None => !own.writes && own.extent.1 - own.extent.0 <= MAX_EXTENT_BYTES,
        };
        sets.retain(|(set, _)| {
            set.iter().all(|(.., own)| stays(own))
                && set.iter().any(|(.., own)| own.moves_from(level))
                && set.iter().map(|(number, ..)| accesses(*number)).sum::<f64>() <= MAX_ACCESSES
        });
        let buffers = sets.into_iter().filter_map(|(set, last)| {
            Some(Buffer {
                references: set.iter().map(|(number, place, _)| (*number, *place)).collect(),
                first_address: set[0].2.extent.0,
                bytes: last - set[0].2.extent.0 + 1,
                site: set
                    .iter()
                    .filter(|(.., own)| own.writes)
                    .max_by_key(|(.., own)| own.is_sweeping())?
                    .2
                    .site,
            })
        });
        buffers.filter(|own| self.is_filled_first(&own.references, level)).collect()
    }

    /// The statements in the kernel's loop at a level.
    pub(crate) fn statements_in(&self, level: usize) -> Vec<usize> {
        let is_inside =
            |own: &usize| self.statements[*own].original.shared_loops(&self.body().original) > level;
        (0..self.statements.len()).filter(is_inside).collect()
    }

    /// Runs the loop at a height innermost in each of its statements: `block` iterations at a time, or all.
    pub(super) fn move_inward(&mut self, height: Height, block: Option<i64>) {
        let level = self.level(height);
        let last = self.body().loops[level].range.1.max(0);
        let copies = block.unwrap_or(last + 1);
        for (buffer, number) in self.buffers(height).iter().zip(0..) {
            let origin = COPIES_ADDRESS + number * APART_BYTES;
            for &(statement, place) in &buffer.references {
                let own = &mut self.statements[statement].references[place];
                // Each iteration's accesses to its own copy keep their order.
                own.is_scalar = true;
                let Some(Address { form, .. }) = &own.address else { continue };
                let offset = form.constant.wrapping_sub_unsigned(buffer.first_address);
                let form = AffineExpr {
                    constant: origin.wrapping_add(offset.wrapping_mul(copies)),
                    coefficients: form.coefficients.iter().map(|step| step.wrapping_mul(copies)).collect(),
                };
                let size = i64::from(own.size_bytes);
                let address = match block {
                    None => Address::affine(form.with(level, size)),
                    // A table's typical step is the one in its middle, which must not be that from block to block.
                    Some(block) => {
                        let entries =
                            (0..(last / (2 * block) + 1) * 2 * block + 2).map(|index| index % block * size);
                        Address { table: Some((level, entries.collect())), ..Address::affine(form) }
                    }
                };
                let extent = (
                    origin as u64,
                    (origin as u64).saturating_add(buffer.bytes.saturating_mul(copies as u64)),
                );
                (own.address, own.extent) = (Some(address), extent);
            }
        }
        for number in self.statements_in(level) {
            let own = &mut self.statements[number].mark_moved().schedule;
            let tile = Dimension::Tile { level, length: copies };
            let index = std::mem::replace(&mut own.dimensions[level], tile);
            own.dimensions.push(index);
            own.positions.push(0);
        }
    }
}
