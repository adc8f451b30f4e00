//! What happened to a loop between two builds.

use std::collections::BTreeSet;

use super::loops::Loop;
use super::side::Side;
use super::walk::{Stream, Vector, Walk};
use super::{ArrayRow, order};

/// How one array's step from element to element changed.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Step {
    pub array: String,
    pub before_bytes: i64,
    pub after_bytes: i64,
}

/// `is_undone` marks the reverse: the baseline had it, and this trace does not.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Change {
    /// The loops' variables before and after, where the source tells them.
    Interchanged {
        order: Option<[Vec<String>; 2]>,
        step: Option<Step>,
    },
    Tiled {
        is_undone: bool,
    },
    /// `None` stands for scalar code.
    Vectorized {
        before: Option<Vector>,
        after: Option<Vector>,
        moves_same_data: bool,
    },
    /// Beyond the vector's width.
    Unrolled {
        factor: u64,
        is_undone: bool,
    },
    /// The loop around the innermost was unrolled, and the copies merged.
    Jammed {
        factor: u64,
        is_undone: bool,
    },
    /// The innermost loop became straight code.
    UnrolledFully {
        trips: u64,
        is_undone: bool,
    },
    Fused {
        loops: usize,
    },
    Distributed {
        loops: usize,
    },
    /// The arrays whose loads, and whose stores, left the innermost loop.
    Hoisted {
        loads: Vec<String>,
        stores: Vec<String>,
        is_undone: bool,
    },
    /// Its accesses to local variables on the stack fell or rose steeply.
    Stack {
        before: u64,
        after: u64,
    },
    LibraryCall {
        function: String,
        is_partial: bool,
        is_undone: bool,
    },
    /// The same order, through data that is laid out differently.
    Restrided(Step),
    /// The same code, run more or less often.
    Iterations {
        ratio: f64,
    },
    /// The same shape and the same counts.
    Unchanged,
    /// No change of shape was seen, but the counts differ.
    SameShape,
    Gone,
    New,
    /// Its statements ran in both, but one trace has no shape for them.
    Unknown,
}

impl Change {
    pub fn name(&self) -> &'static str {
        let either = |is_undone: &bool, done, undone| if *is_undone { undone } else { done };
        match self {
            Self::Interchanged { .. } => "interchanged",
            Self::Tiled { is_undone } => either(is_undone, "tiled", "untiled"),
            Self::Vectorized { after, .. } => either(&after.is_none(), "vectorized", "scalar"),
            Self::Unrolled { is_undone, .. } | Self::UnrolledFully { is_undone, .. } => {
                either(is_undone, "unrolled", "rolled")
            }
            Self::Jammed { is_undone, .. } => either(is_undone, "jammed", "unjammed"),
            Self::Fused { .. } => "fused",
            Self::Distributed { .. } => "distributed",
            Self::Hoisted { is_undone, .. } => either(is_undone, "hoisted", "unhoisted"),
            Self::Stack { before, after } => either(&(after > before), "registers", "stack"),
            Self::LibraryCall { is_undone, .. } => either(is_undone, "library-call", "own-loop"),
            Self::Restrided(_) => "restrided",
            Self::Iterations { .. } => "iterations",
            Self::Unchanged => "unchanged",
            Self::SameShape => "same-shape",
            Self::Gone => "gone",
            Self::New => "new",
            Self::Unknown => "unknown",
        }
    }
}

/// One loop in the baseline and in another trace.
pub(super) struct Pair<'p> {
    pub(super) sides: [&'p Side<'p>; 2],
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
        let permutation = order::permutation(old, new);
        let keeps_innermost =
            permutation.as_ref().is_none_or(|order| order[order.len() - 1] == order.len() - 1);
        let mut changes: Vec<Change> = [
            tiled(old, new, false).or_else(|| tiled(new, old, true)),
            permutation.as_ref().map(|order| self.interchanged(order)),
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
        if !(0.9..1.1).contains(&ratio) && is_more_work && !self.is_regrouped {
            changes.push(Change::Iterations { ratio });
        }
        changes
    }

    fn interchanged(&self, order: &[usize]) -> Change {
        let (variables, levels) = (self.loops[0].variables(self.sides[0].facts), &self.walks()[0].levels);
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
        let changed = |from: usize| {
            let (own, other) = (walks[from], walks[1 - from]);
            own.sweeps().filter_map(move |stream| {
                let partners = || other.sweeps().filter(|partner| partner.key() == stream.key());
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
        let change = |level: usize| {
            let (before, after) = old[level].zip(new[level])?;
            let (factor, is_undone) = ((before.max(after) / before.min(after)) as u64, after < before);
            let fall =
                if is_undone { new_iterations / old_iterations } else { old_iterations / new_iterations };
            (factor > 1 && fall >= 1.5).then_some(match level {
                0 => Change::Unrolled { factor, is_undone },
                _ => Change::Jammed { factor, is_undone },
            })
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
            if !row.name.starts_with("data of ") && row.indexes[self.sides[to].index].is_some() {
                if *writes { &mut stores } else { &mut loads }.push(row.name.clone());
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
