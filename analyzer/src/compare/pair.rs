//! Finds what happened to one loop between two builds.

use std::collections::BTreeSet;

use stridescope_store::facts::ArrayKind;

use super::indexed_trace::IndexedTrace;
use super::loops::Loop;
use super::walk::{Level, Stream, Vector, Walk};
use super::{ArrayRow, Change, Step, order};

/// One loop in the baseline and in another trace.
pub(super) struct Pair<'p> {
    pub(super) sides: [&'p IndexedTrace<'p>; 2],
    pub(super) loops: [&'p Loop; 2],
    pub(super) arrays: &'p [ArrayRow],
    /// Whether either is fused or split, so that its totals are not the other's.
    pub(super) is_regrouped: bool,
}

impl Pair<'_> {
    fn walks(&self) -> [&Walk; 2] {
        self.loops.map(|each| &each.main().walk)
    }

    fn name(&self, array: Option<usize>) -> String {
        array.map_or("an array".into(), |array| self.arrays[array].name.clone())
    }

    pub(super) fn changes(&self) -> Vec<Change> {
        let [old, new] = self.walks();
        let fully = |from, to, is_undone| {
            order::unrolled_away(from, to).map(|trips| Change::UnrolledFully { trips, is_undone })
        };
        if let Some(unrolled) = fully(old, new, false).or_else(|| fully(new, old, true)) {
            return [Some(unrolled), self.vectorized(), self.stack()].into_iter().flatten().collect();
        }
        let tiled = |from, to, is_undone| order::is_tiled(from, to).then_some(Change::Tiled { is_undone });
        // Inlining shows or hides the repeating loops, so they count only where both have them.
        let whole = [old, new].map(|walk| {
            if old.repeats.len() == new.repeats.len() { walk.with_repeats() } else { walk.clone() }
        });
        let permutation = order::permutation(&whole[0], &whole[1]);
        let keeps_innermost =
            permutation.as_ref().is_none_or(|order| order[order.len() - 1] == order.len() - 1);
        let mut changes: Vec<Change> = [
            tiled(old, new, false).or_else(|| tiled(new, old, true)),
            permutation.as_ref().map(|order| self.interchanged(&whole[0].levels, order)),
            self.step().filter(|_| permutation.is_none()).map(Change::Restrided),
            self.vectorized(),
        ]
        .into_iter()
        .flatten()
        .collect();
        changes.extend(self.unrolled());
        changes.extend(
            [false, true].into_iter().filter(|_| keeps_innermost).filter_map(|undone| self.hoisted(undone)),
        );
        changes.extend(self.stack());
        let ratio = new.iterations / old.iterations;
        let is_more_work = (0.9..1.1).contains(&(self.loops[1].bytes() / self.loops[0].bytes() / ratio));
        if !(0.9..1.1).contains(&ratio) && is_more_work && changes.is_empty() && !self.is_regrouped {
            changes.push(Change::Iterations { ratio });
        }
        changes
    }

    fn interchanged(&self, levels: &[Level], order: &[usize]) -> Change {
        let variables = self.loops[0].variables(self.sides[0]);
        let before: Option<Vec<String>> =
            levels[levels.len() - order.len()..].iter().map(|level| variables[level.depth].clone()).collect();
        let after = |before: &[String]| order.iter().map(|level| before[*level].clone()).collect();
        Change::Interchanged {
            order: before.map(|before| [before.clone(), after(&before)]),
            step: self.step(),
        }
    }

    /// The step that changed, of the stream that suffers most in either build.
    fn step(&self) -> Option<Step> {
        let walks = self.walks();
        // Whether elements or whole vectors were counted is no difference: both leave no gap.
        let is_dense =
            |walk: &Walk, stream: &Stream| walk.step(stream).unsigned_abs() <= walk.access_bytes.into();
        // After a change of layout the arrays are other ones.
        let by_array = order::share_an_array(walks[0], walks[1]);
        let key = move |stream: &Stream| (stream.array.filter(|_| by_array), stream.writes);
        let changed = |from: usize| {
            let (own, other) = (walks[from], walks[1 - from]);
            own.sweeps().filter_map(move |stream| {
                let partners = || other.sweeps().filter(|partner| key(partner) == key(stream));
                let is_same = |partner: &Stream| {
                    other.step(partner).abs() == own.step(stream).abs()
                        || is_dense(own, stream) && is_dense(other, partner)
                        || self.is_in_proportion(from, stream, partner)
                };
                let partner = partners().next().filter(|_| !partners().any(is_same))?;
                let badness = stream.sites.iter().map(|site| self.sides[from].badness(*site)).max();
                let mut steps = [own.step(stream), other.step(partner)];
                steps.rotate_left(from);
                Some((badness, stream.array, steps))
            })
        };
        let (_, array, [before_bytes, after_bytes]) = changed(0).chain(changed(1)).max()?;
        Some(Step { array: self.name(array), before_bytes, after_bytes })
    }

    /// Whether the stride grew as the iterations fell, as in a loop that was unrolled in a way not recognised.
    fn is_in_proportion(&self, from: usize, stream: &Stream, partner: &Stream) -> bool {
        let [own, other] = [from, 1 - from]
            .map(|side| &self.walks()[side].levels)
            .map(|levels| levels[levels.len() - 1].trips);
        let ratio = (stream.inner_stride() as f64 * own / (partner.inner_stride() as f64 * other)).abs();
        stream.inner_stride() == partner.inner_stride()
            || !(0.7..1.4).contains(&(own / other)) && (0.8..1.25).contains(&ratio)
    }

    /// A loop that only moves data takes its lanes from the scalar build's elements.
    fn vectors(&self) -> [Option<Vector>; 2] {
        let walks = self.walks();
        [0, 1].map(|side| {
            let (own, other) = (walks[side].vector?, walks[1 - side]);
            let element_bytes =
                other.vector.map_or(Some(other.access_bytes), |vector| Some(vector.bytes / vector.lanes?));
            Some(Vector { lanes: own.lanes.or(element_bytes.map(|bytes| (own.bytes / bytes).max(1))), ..own })
        })
    }

    fn vectorized(&self) -> Option<Change> {
        let [before, after] = self.vectors();
        let moves_same_data = (0.9..1.1).contains(&(self.loops[1].bytes() / self.loops[0].bytes()));
        (before.map(|vector| vector.bytes) != after.map(|vector| vector.bytes))
            .then_some(Change::Vectorized { before, after, moves_same_data })
    }

    /// Believed only where the iterations fell or rose to match.
    fn unrolled(&self) -> Vec<Change> {
        let [old, new] = self.walks().map(|walk| {
            let lanes = walk.vector.and_then(|vector| vector.lanes).map_or(1, i64::from);
            let inner = walk.copies(walk.innermost());
            let outer = walk.innermost().checked_sub(1).map(|level| walk.copies(level));
            // The lanes run along the innermost loop, or else along the one around it.
            match inner >= lanes {
                true => [Some(inner / lanes), outer],
                false => [Some(inner), outer.map(|outer| (outer / lanes).max(1))],
            }
        });
        let [old_iterations, new_iterations] = self.walks().map(|walk| walk.iterations);
        let [old_lanes, new_lanes] =
            self.vectors().map(|vector| vector.and_then(|vector| vector.lanes).map_or(1.0, f64::from));
        // How many times fewer iterations there are than the vectors account for.
        let fall = old_iterations * old_lanes / (new_iterations * new_lanes);
        let change = |level: usize| {
            let (before, after) = old[level].zip(new[level])?;
            let (factor, is_undone) = ((before.max(after) / before.min(after)) as u64, after < before);

            (factor > 1 && fall.powi(if is_undone { -1 } else { 1 }) >= 0.7 * factor as f64).then_some(
                match level {
                    0 => Change::Unrolled { factor, is_undone },
                    _ => Change::Jammed { factor, is_undone },
                },
            )
        };
        (0..2).filter_map(change).collect()
    }

    fn hoisted(&self, is_undone: bool) -> Option<Change> {
        let fixed = |walk: &Walk| -> BTreeSet<(Option<usize>, bool)> {
            let own = walk.streams.iter().filter(|stream| stream.is_inside && stream.inner_stride() == 0);
            own.map(Stream::key).collect()
        };
        let (from, to) = (usize::from(is_undone), usize::from(!is_undone));
        let (mut loads, mut stores) = (Vec::new(), Vec::new());
        for (array, writes) in fixed(self.walks()[from]).difference(&fixed(self.walks()[to])) {
            // A compiler's constants are not the programmer's data, and what the other build lacks was not moved.
            let Some(row) = array.map(|array| &self.arrays[array]) else { continue };
            let own = row.indexes[self.sides[from].index].map(|index| &self.sides[from].facts.arrays[index]);
            if own.is_some_and(|own| !own.is_constant_pool()) && row.indexes[self.sides[to].index].is_some() {
                if *writes { &mut stores } else { &mut loads }.push(
                    if row.kind == ArrayKind::Stack { "a variable on the stack" } else { &row.name }
                        .to_owned(),
                );
            }
        }
        (loads.len() + stores.len() > 0 && !self.is_regrouped).then_some(Change::Hoisted {
            loads,
            stores,
            is_undone,
        })
    }

    fn stack(&self) -> Option<Change> {
        let [before, after] =
            self.loops.map(|each| each.bodies.iter().map(|body| body.walk.stack_accesses).sum::<f64>());
        let iterations = self.walks()[usize::from(after > before)].iterations;
        let is_steep = before.min(after) <= 0.25 * before.max(after) && before.max(after) >= 0.5 * iterations;
        (is_steep && !self.is_regrouped)
            .then_some(Change::Stack { before: before as u64, after: after as u64 })
    }
}
