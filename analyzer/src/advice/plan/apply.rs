//! Takes a plan's steps on a nest.

use super::nest::SPACING;
use super::{Band, Dimension, Height, Nest, Padding, Part, Plan, Side, Split, Statement, Step, Table};
use crate::advice::code::Work;
use crate::advice::model::{Address, AffineExpr, Reference};

/// Arrays that a plan makes or enlarges are put this far apart, which keeps their cache sets.
const FRESH_BYTES: i64 = 1 << 33;
const EXPANDED_ADDRESS: i64 = 1 << 52;
/// Of an element of a scalar that became an array.
pub(crate) const EXPANDED_BYTES: i64 = 8;

impl Plan {
    pub(crate) fn apply(&self, nest: &Nest) -> Nest {
        let mut nest = nest.clone();
        self.steps.iter().for_each(|step| nest.take(step));
        nest
    }
}

impl Statement {
    pub(super) fn mark_moved(&mut self) -> &mut Self {
        (self.is_moved, self.is_changed) = (true, true);
        self
    }

    /// With some of its work. Every part keeps a place for each reference, so that their old order still shows.
    fn part(&self, reference: impl Fn(&Reference) -> Reference) -> Self {
        let mut own = Self { references: self.references.iter().map(reference).collect(), ..self.clone() };
        let share = own.streams().count() as f64 / self.streams().count().max(1) as f64;
        own.work.instructions = self.work.instructions * share + 2.0 * self.work.iterations;
        own.work.floor_cycles *= share;
        own.mark_moved();
        own
    }
}

impl Nest {
    /// With the copies of each outer loop that the compiler unrolled jammed again.
    pub(crate) fn as_compiled(&self) -> Self {
        let mut nest = self.clone();
        for Statement { loops, schedule, .. } in &mut nest.statements {
            for (level, own) in loops[..loops.len() - 1].iter().enumerate().filter(|(_, own)| own.copies > 1)
            {
                let index = std::mem::replace(
                    &mut schedule.dimensions[level],
                    Dimension::Tile { level, length: own.copies },
                );
                schedule.dimensions.push(index);
                schedule.positions.push(0);
            }
        }
        nest
    }

    fn take(&mut self, step: &Step) {
        match step {
            // The addresses are known in terms of the indices already.
            Step::ComputeIndex { .. } | Step::Separate { band: None, .. } => {}
            // A buffer may be another in each invocation, so they are sought where the loop moves.
            Step::ExpandBuffer { .. } => {}
            Step::MoveInward { height, block } => self.move_inward(*height, *block),
            Step::Sink { band, .. } => self.sink(*band),
            Step::ExpandScalar { over, .. } => self.expand(over),
            Step::ExpandArray { site, over, .. } => {
                site.iter().for_each(|site| self.expand_array(*site, *over))
            }
            Step::Separate { band: Some(band), side, .. } => self.separate(*band, *side),
            Step::KeepOnDiagonal { side, .. } => self.keep_on_diagonal(*side),
            Step::SplitOff { sites, side, .. } => self.split_off(sites, *side),
            Step::Interchange { order } => {
                self.reorder(step, |nest, _| order.iter().map(|height| nest.index(*height)).collect())
            }
            Step::Tile { lengths } => self.reorder(step, |nest, present| {
                let tiles = lengths
                    .iter()
                    .map(|&(height, length)| Dimension::Tile { level: nest.level(height), length });
                let (outer, inner) = present.split_at(present.len().saturating_sub(lengths.len()));
                outer.iter().copied().chain(tiles).chain(inner.iter().copied()).collect()
            }),
            Step::UnrollAndJam { factor } => self.jam(step, *factor),
            Step::Distribute { parts } => self.distribute(parts),
            Step::Shift { kernel, iterations, .. } => self.delays.push((*kernel, *iterations)),
            Step::Fuse { starts } => self.fuse(starts),
            Step::Pad(paddings) => {
                paddings.iter().zip(1..).for_each(|(padding, number)| self.pad(padding, number))
            }
            Step::Contract { array, .. } => self.contract(*array),
            Step::Remedy(_) => {}
            Step::SplitRecord(split) => self.split_record(split),
            Step::Transpose(table) => self.transpose(table),
            // Only a value that is stored and loaded again lengthens the chain.
            Step::Hoist { sites, stores } => self.lighten(sites.len() as f64, |work| {
                let shorter =
                    work.chain_cycles - f64::from(*stores) * Work::FORWARDING_CYCLES * work.iterations;
                shorter.max(work.chain_cycles.min(work.add_cycles * work.iterations))
            }),
            // A test and a jump for each.
            Step::Unswitch { branches } => {
                self.lighten(2.0 * branches.len() as f64, |work| work.chain_cycles)
            }
            Step::Unroll { factor } => self
                .lighten(Work::OVERHEAD_INSTRUCTIONS * (1.0 - 1.0 / *factor as f64), |work| {
                    work.chain_cycles
                }),
        }
    }

    pub(crate) fn level(&self, height: Height) -> usize {
        self.body().innermost() - height
    }

    fn index(&self, height: Height) -> Dimension {
        Dimension::Index { level: self.level(height), shift: 0 }
    }

    /// Takes some instructions out of each iteration of the leaf, and gives it another chain.
    fn lighten(&mut self, instructions: f64, chain_cycles: impl Fn(&Work) -> f64) {
        let Statement { work, is_changed, .. } = &mut self.statements[self.kernels[0]];
        *work = Work {
            instructions: work.instructions - instructions * work.iterations,
            chain_cycles: chain_cycles(work),
            ..*work
        };
        *is_changed = true;
    }

    /// The statements in a band's outermost loop but not in its innermost, each with the side that it stands on.
    fn between(&self, kernel: usize, band: Band) -> Vec<(usize, Side)> {
        let body = &self.statements[self.kernels[kernel]];
        let (top, bottom) = (body.innermost() - band.outer, body.innermost() - band.inner);
        let side = |(number, other): (usize, &Statement)| {
            let shared = other.schedule.shared_loops(&body.schedule);
            let is_before = other.schedule.positions[shared] < body.schedule.positions[shared];
            (top + 1..=bottom)
                .contains(&shared)
                .then_some((number, if is_before { Side::Before } else { Side::After }))
        };
        self.statements.iter().enumerate().filter_map(side).collect()
    }

    /// Where a statement stands that lies directly in the kernel's loop at a level, or in another loop there.
    pub(super) fn side_of(&self, number: usize, level: usize) -> Option<Side> {
        let (own, body) = (&self.statements[number].original, &self.body().original);
        (own.shared_loops(body) == level + 1 && body.dimensions.len() > level + 1).then(|| {
            if own.positions[level + 1] < body.positions[level + 1] { Side::Before } else { Side::After }
        })
    }

    /// The reads after the statements ahead go to the copies. In another invocation the array may lie elsewhere.
    fn expand_array(&mut self, site: usize, over: Height) {
        let top = self.level(over);
        let Some((readers, extent)) = self.saved_by(site, top) else { return };
        for (number, place) in readers {
            let own = &mut self.statements[number].references[place];
            own.is_scalar = true;
            if let Some(Address { form, .. }) = &mut own.address {
                *form = AffineExpr { constant: form.constant.wrapping_add(EXPANDED_ADDRESS), ..form.clone() }
                    .with(top, extent);
            }
        }
    }

    fn separate(&mut self, band: Band, side: Side) {
        let top = self.level(band.outer);
        for (number, _) in self.between(0, band).into_iter().filter(|(_, own)| *own == side) {
            // That leaves room for a part of the body beside the nest.
            self.statements[number].mark_moved().schedule.positions[top] +=
                if side == Side::Before { -2 } else { 2 };
        }
    }

    fn keep_on_diagonal(&mut self, side: Side) {
        let (top, Some(shift)) = (self.level(1), self.diagonal(side)) else { return };
        let inner = self.body().schedule.positions[top + 1];
        for (number, _) in
            self.between(0, Band { outer: 1, inner: 0 }).into_iter().filter(|(_, own)| *own == side)
        {
            let own = &mut self.statements[number].mark_moved().schedule;
            own.dimensions[top] = Dimension::Index { level: top, shift };
            own.positions[top + 1] -= inner;
            self.on_diagonal.push(number);
        }
    }

    fn split_off(&mut self, sites: &[usize], side: Side) {
        let (body, top) = (self.body().clone(), self.level(1));
        let [mut own, rest] = [true, false].map(|is_split| {
            body.part(|own| match sites.contains(&own.site) == is_split {
                true => own.clone(),
                false => Reference { site: own.site, is_scalar: true, ..Reference::default() },
            })
        });
        let has_chain = |store: &Reference| {
            store.stride(top + 1) == 0 || own.streams().any(|load| store.feeds(load, top + 1))
        };
        if own.references.iter().any(|each| each.writes)
            && !own.references.iter().filter(|each| each.writes).any(has_chain)
        {
            own.work.chain_cycles = 0.0;
        }
        own.schedule.positions[top] += if side == Side::Before { -1 } else { 1 };
        self.statements[self.kernels[0]] = rest;
        self.statements.push(own);
    }

    fn sink(&mut self, band: Band) {
        let (body, bottom) = (self.body().clone(), self.level(band.inner));
        for (mut number, _) in self.between(0, band).into_iter().filter(|(_, side)| *side == Side::Before) {
            let own = &self.statements[number];
            if own.leaf.is_some() || own.references.iter().all(|reference| reference.writes) {
                continue;
            }
            // Where stores stay behind, any of the reads may stay with them or sink, so each is in both places.
            if own.references.iter().any(|reference| reference.writes) {
                let read = |each: &Reference| match each.writes {
                    true => Reference { site: each.site, is_scalar: true, ..Reference::default() },
                    false => Reference { frequency: 0.0, sites: Vec::new(), ..each.clone() },
                };
                let references = own.references.iter().map(read).collect();
                number = self.statements.len();
                self.statements.push(Statement { references, work: Work::default(), ..own.clone() });
            }
            let own = &mut self.statements[number];
            let growth = body.loops[bottom].iterations as f64 / own.instances;
            (own.instances, own.run_instances) = (own.instances * growth, own.run_instances * growth);
            own.loops = body.loops[..=bottom].into();
            own.schedule.dimensions = body.schedule.dimensions[..=bottom].into();
            own.mark_moved().schedule.positions = [&body.schedule.positions[..=bottom], &[-SPACING]].concat();
        }
    }

    /// The new array has an element for each iteration of some loops, and the body updates it.
    fn expand(&mut self, over: &[Height]) {
        let (mut form, mut bytes) = (AffineExpr::default(), EXPANDED_BYTES);
        for level in over.iter().rev().map(|height| self.level(*height)) {
            let (first, last) = self.body().loops[level].range;
            (form, bytes) =
                (form.with(level, bytes), bytes.saturating_mul(last - first + 1).min(FRESH_BYTES));
        }
        let body = &mut self.statements[self.kernels[0]];
        form.constant = EXPANDED_ADDRESS + body.references.len() as i64 * (FRESH_BYTES + 1024);
        let extent = (form.constant as u64, (form.constant + bytes) as u64);
        let Some(site) = body.references.first().map(|first| first.site) else { return };
        let address = Some(Address::affine(form));
        let size_bytes = EXPANDED_BYTES as u32;
        body.references.push(Reference {
            site,
            writes: true,
            size_bytes,
            address,
            extent,
            frequency: 1.0,
            is_scalar: true,
            ..Reference::default()
        });
    }

    /// Replaces the dimensions of a step's band.
    fn reorder(&mut self, step: &Step, replaced: impl Fn(&Self, &[Dimension]) -> Vec<Dimension>) {
        let Some(band) = step.band() else { return };
        let in_band = |dimension: &Dimension| {
            (self.level(band.outer)..=self.level(band.inner)).contains(&dimension.level())
        };
        let dimensions = &self.body().schedule.dimensions;
        let (Some(first), Some(last)) =
            (dimensions.iter().position(in_band), dimensions.iter().rposition(in_band))
        else {
            return;
        };
        let (new, body) = (replaced(self, &dimensions[first..=last]), self.body().schedule.clone());
        for (number, statement) in self.statements.iter_mut().enumerate() {
            let (shared, own) = (statement.schedule.shared_loops(&body), &mut statement.schedule);
            if self.on_diagonal.contains(&number) {
                continue;
            } else if shared > last {
                own.positions.splice(first + 1..=last, vec![0; new.len() - 1]);
                own.dimensions.splice(first..=last, new.iter().copied());
            } else if shared > first {
                own.positions[first] += (own.positions[shared] - body.positions[shared]).signum();
                self.has_unplanned_moves |=
                    statement.references.iter().any(|reference| reference.moves_from(first));
            } else {
                continue;
            }
            statement.mark_moved();
        }
    }

    fn jam(&mut self, step: &Step, factor: i64) {
        let (outer, leaf) = (self.level(1), self.level(0));
        let shared =
            self.body().streams().filter(|own| own.stride(leaf) != 0 && own.stride(outer) == 0).count();
        self.reorder(step, |nest, _| {
            vec![Dimension::Tile { level: outer, length: factor }, nest.index(0), nest.index(1)]
        });
        let saved = (Work::OVERHEAD_INSTRUCTIONS + shared as f64) * (1.0 - 1.0 / factor as f64);
        // A sum over both loops stays one chain.
        let stores = self.statements.iter().flat_map(|own| own.streams()).filter(|own| own.writes);
        let chains = if { stores }.any(|own| own.stride(outer) != 0) { factor as f64 } else { 1.0 };
        self.lighten(saved, |work| work.chain_cycles / chains);
        // The copies are straight code, and the order of their accesses hardly changes the misses.
        self.statements.iter_mut().for_each(|statement| statement.is_moved = false);
    }

    fn distribute(&mut self, parts: &[Part]) {
        let body = self.body().clone();
        let is_among =
            |sites: &[usize], reference: &Reference| reference.sites.iter().any(|site| sites.contains(site));
        let is_placed = |reference: &Reference| parts.iter().any(|part| is_among(&part.sites, reference));
        self.has_unplanned_moves |=
            body.references.iter().any(|own| own.writes && !own.is_scalar && !is_placed(own));
        for (number, part) in parts.iter().enumerate() {
            let reference = |own: &Reference| match own {
                _ if is_among(&part.sites, own) => own.clone(),
                _ if is_among(&part.reloaded, own) => {
                    Reference { writes: false, reads: true, is_certain: false, ..own.clone() }
                }
                _ if !own.writes && !is_placed(own) => Reference { is_certain: false, ..own.clone() },
                _ => Reference { site: own.site, is_scalar: true, ..Reference::default() },
            };
            let mut own = body.part(reference);
            own.schedule.positions[body.innermost()] += number as i64;
            if number == 0 { self.statements[self.kernels[0]] = own } else { self.statements.push(own) }
        }
    }

    fn fuse(&mut self, starts: &[Vec<i64>]) {
        let (levels, first) = (starts[0].len(), self.body().schedule.clone());
        let band = Band { outer: levels - 1, inner: 0 };
        self.has_unplanned_moves |=
            (0..self.kernels.len()).any(|kernel| !self.between(kernel, band).is_empty());
        let (top, last) = (
            first.dimensions.len() - levels,
            self.statements[self.kernels[self.kernels.len() - 1]].schedule.clone(),
        );
        for (_, own) in
            self.statements.iter_mut().enumerate().filter(|(number, _)| !self.kernels.contains(number))
        {
            let is_between = own.schedule.shared_loops(&first) == top
                && (first.positions[top]..last.positions[top]).contains(&own.schedule.positions[top]);
            if is_between && top > 0 {
                own.mark_moved().schedule.positions[top] = first.positions[top] - 1;
            }
        }
        for (kernel, starts) in starts.iter().enumerate() {
            let delay: i64 =
                self.delays.iter().filter(|(own, _)| *own == kernel).map(|(_, iterations)| iterations).sum();
            let own = &mut self.statements[self.kernels[kernel]].mark_moved().schedule;
            own.positions = [&first.positions[..first.dimensions.len()], &[kernel as i64]].concat();
            for (level, start) in (top..).zip(starts) {
                own.dimensions[level] =
                    Dimension::Index { level, shift: start + if level == top { delay } else { 0 } };
            }
        }
    }

    fn rewrite(&mut self, is_stored: impl Fn(&Reference) -> bool, rewritten: impl Fn(&mut Reference)) {
        for statement in self.statements.iter_mut().filter(|own| own.streams().any(&is_stored)) {
            statement.mark_moved().references.iter_mut().filter(|own| is_stored(own)).for_each(&rewritten);
        }
    }

    /// What is left is small, so its few rows are taken for one.
    fn contract(&mut self, array: usize) {
        let body = self.body();
        let own = || {
            self.kernels
                .iter()
                .flat_map(|own| self.statements[*own].streams())
                .filter(|own| own.array == Some(array))
        };
        let first = own().map(|own| own.extent.0).min().unwrap_or(0);
        let level = (0..body.loops.len()).find(|level| own().any(|own| own.stride(*level) != 0)).unwrap_or(0);
        self.rewrite(
            |own| own.array == Some(array),
            |own| {
                let row_bytes = own.stride(level).unsigned_abs().max(1);
                let Some(Address { form, .. }) = &mut own.address else { return };
                let constant =
                    (first + form.constant.cast_unsigned().abs_diff(first) % row_bytes).cast_signed();
                (*form, own.extent) =
                    (AffineExpr { constant, ..form.clone() }.with(level, 0), (first, first + row_bytes));
                // A scalar misses nothing.
                if !own.is_stream() {
                    own.sites.clear();
                }
            },
        );
    }

    fn pad(&mut self, &Padding { array, row_bytes, added_bytes, .. }: &Padding, number: i64) {
        let is_stored = |own: &Reference| own.array == Some(array) && own.is_affine();
        let origin = self.body().streams().find(|own| is_stored(own)).map_or(0, Reference::constant);
        let stretched = |bytes: i64| bytes + (bytes + row_bytes / 2).div_euclid(row_bytes) * added_bytes;
        self.rewrite(is_stored, |own| {
            let Some(Address { form, .. }) = &mut own.address else { return };
            form.coefficients.iter_mut().for_each(|step| *step = stretched(*step));
            form.constant = origin + stretched(form.constant - origin) + number * FRESH_BYTES;
        });
    }

    fn transpose(&mut self, &Table { array, origin, rows, row_bytes, element_bytes, .. }: &Table) {
        let moved = |row: i64, bytes: i64| {
            row.wrapping_mul(element_bytes)
                .wrapping_add(bytes.wrapping_sub(row.wrapping_mul(row_bytes)).wrapping_mul(rows))
        };
        let place = |address: i64| {
            let offset = address.wrapping_sub_unsigned(origin);
            moved(offset.div_euclid(row_bytes), offset).wrapping_add_unsigned(origin)
        };
        self.rewrite(
            |own| own.array == Some(array),
            |own| {
                let Some(Address { form, table, sampled }) = &mut own.address else { return };
                let step = |bytes: i64| moved((bytes + row_bytes / 2).div_euclid(row_bytes), bytes);
                if let Some((sample, _)) = sampled {
                    *sample = sample.rearranged(origin, rows * row_bytes, place, step).into();
                }
                if let Some((_, entries)) = table {
                    let moved = |entry: &i64| place(form.constant + entry).wrapping_sub(place(form.constant));
                    *entries = entries.iter().map(moved).collect();
                }
                form.constant = place(form.constant);
                form.coefficients.iter_mut().for_each(|own| *own = step(*own));
            },
        );
    }

    /// The hot bytes of each record are packed.
    fn split_record(&mut self, Split { extent, is_hot, .. }: &Split) {
        let hot_before = |offset: i64| is_hot[..offset as usize].iter().filter(|byte| **byte).count() as i64;
        let (origin, record_bytes) = (extent.0.cast_signed(), is_hot.len() as i64);
        let hot_bytes = hot_before(record_bytes);
        let is_stored = |own: &Reference| {
            let Some(Address { form, table, sampled: None }) = &own.address else { return false };
            let entries = table.as_ref().map_or(&[0][..], |(_, entries)| entries);
            let first = entries.first().copied().unwrap_or(0);
            let mut steps =
                entries.iter().map(|entry| entry - first).chain(form.coefficients.iter().copied());
            steps.all(|step| step % record_bytes == 0)
                && own.extent.0 <= extent.1
                && extent.0 <= own.extent.1
                && is_hot[(form.constant + first - origin).rem_euclid(record_bytes) as usize]
        };
        self.rewrite(is_stored, |own| {
            let packed = |address: i64| {
                let offset = address - origin;
                FRESH_BYTES
                    + origin
                    + offset.div_euclid(record_bytes) * hot_bytes
                    + hot_before(offset.rem_euclid(record_bytes))
            };
            own.extent =
                (packed(own.extent.0.cast_signed()) as u64, packed(own.extent.1.cast_signed()) as u64);
            let Some(Address { form, table, .. }) = &mut own.address else { return };
            if let Some((_, entries)) = table {
                *entries = entries
                    .iter()
                    .map(|entry| packed(form.constant + entry) - packed(form.constant))
                    .collect();
            }
            form.constant = packed(form.constant);
            form.coefficients.iter_mut().for_each(|step| *step = *step / record_bytes * hot_bytes);
        });
    }
}
