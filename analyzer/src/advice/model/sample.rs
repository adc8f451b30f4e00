//! An irregular access's addresses for a replay: those that were recorded in a box of iterations, and beyond it the
//! same again, moved on as far as they drift within the box. No proof uses them.

use rustc_hash::FxHashSet;
use stridescope_cache::LINE_BYTES;
use stridescope_store::facts::SiteShape;

use super::holes;

/// A level steps an access regularly if this share of its steps are equal.
const MIN_EQUAL_SHARE: f64 = 0.75;
/// A box with a smaller share of the accesses that the run would give it is not typical of the run.
const MIN_RECORDED_SHARE: f64 = 0.5;

/// How an access moves with one level.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Axis {
    side: i64,
    /// From one box to the next.
    drift_bytes: i64,
    /// Its median step.
    pub(crate) step_bytes: i64,
    pub(crate) is_regular: bool,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Sample {
    pub(crate) axes: Vec<Axis>,
    /// Whether it is of a triangle whose rows grow steadily.
    pub(crate) is_packed: bool,
    offsets: Vec<i64>,
    lowest_address: u64,
    span_bytes: i64,
}

/// `div_euclid` and `rem_euclid`, which take most of a replay's time where they are not spared.
#[inline]
pub(super) fn divided(number: i64, divisor: i64) -> (i64, i64) {
    match divisor {
        1 => (number, 0),
        _ if (0..divisor).contains(&number) => (0, number),
        _ => (number.div_euclid(divisor), number.rem_euclid(divisor)),
    }
}

impl Axis {
    /// Whether its steps add up, and do not only go to and fro.
    pub(super) fn leads_on(&self) -> bool {
        self.step_bytes != 0
            && (self.is_regular || 2 * (self.drift_bytes / self.side).abs() > self.step_bytes.abs())
    }
}

/// `distance` is that between neighbours along the axis.
fn axis(offsets: &[Option<i64>], side: usize, distance: usize, unit: i64) -> Axis {
    let slabs = || offsets.chunks(side * distance);
    let apart = |iterations: usize| {
        let pairs = slabs().flat_map(move |slab| slab.iter().zip(&slab[iterations * distance..]));
        pairs.filter_map(|(own, later)| Some((*later)? - (*own)?))
    };
    let mut steps: Vec<i64> = apart(1).collect();
    let step_bytes = match steps.len() {
        0 => 0,
        count => *steps.select_nth_unstable_by_key(count / 2, |step| (step.abs(), *step)).1,
    };
    let equal = steps.iter().filter(|step| **step == step_bytes).count();
    let is_regular = equal as f64 >= MIN_EQUAL_SHARE * steps.len() as f64;
    let half = side.div_ceil(2);
    let (sum, count) = apart(half).fold((0.0, 0.0), |(sum, count), step| (sum + step as f64, count + 1.0f64));
    let lines = |is_early: bool| {
        let halves = slabs().map(|slab| slab.split_at(half * distance));
        halves
            .flat_map(move |(early, late)| if is_early { early } else { late })
            .flatten()
            .map(|own| own / LINE_BYTES as i64)
    };
    let comes_back = || {
        let early: FxHashSet<i64> = lines(true).collect();
        2 * lines(false).filter(|line| early.contains(line)).count() > lines(false).count()
    };
    let mean = match is_regular && step_bytes != 0 {
        true => step_bytes as f64,
        false if comes_back() => 0.0,
        false => sum / count.max(1.0) / half as f64,
    };
    Axis { side: side as i64, drift_bytes: (mean * side as f64) as i64 / unit * unit, step_bytes, is_regular }
}

impl Sample {
    /// It drifts as any of the `earlier` ones does that moves alike, so that the fields of a record stay together.
    /// `trips` are those of its loops.
    pub(super) fn of<'s>(
        site: &SiteShape,
        size_bytes: u32,
        frequency: f64,
        trips: &[f64],
        earlier: impl Iterator<Item = &'s Self>,
    ) -> Option<Self> {
        let stored = site.sample.as_ref()?;
        let span_bytes =
            i64::try_from(site.highest_address - site.lowest_address).ok().filter(|own| *own < 1 << 48)?
                + i64::from(size_bytes);
        let offset = |own: &Option<u64>| own.map(|own| (own % span_bytes as u64) as i64);
        let (mut sides, mut offsets): (Vec<usize>, Vec<Option<i64>>) = (
            stored.sides.iter().map(|side| *side as usize).collect(),
            stored.offsets.iter().map(offset).collect(),
        );
        // Recording began somewhere within the outermost loop's first iteration.
        if sides[0] > 2 {
            offsets.drain(..offsets.len() / sides[0]);
            sides[0] -= 1;
        }
        if (offsets.iter().flatten().count() as f64)
            < MIN_RECORDED_SHARE * frequency.min(1.0) * offsets.len() as f64
        {
            holes::fill(&mut offsets, &sides, size_bytes.into(), |level| {
                (span_bytes as f64 / trips.get(level).map_or(1.0, |own| own.max(1.0))) as i64
            });
        }
        let along = |level: usize| {
            axis(&offsets, sides[level], sides[level + 1..].iter().product(), size_bytes.into())
        };
        let (mut axes, first) =
            (Vec::from_iter((0..sides.len()).map(along)), offsets.iter().find_map(|own| *own)?);
        let overlaps = |own: &&Self| {
            own.lowest_address.abs_diff(site.lowest_address) < span_bytes.min(own.span_bytes).unsigned_abs()
        };
        for (own, other) in earlier.filter(overlaps).flat_map(|other| other.axes.iter().enumerate()) {
            let Some(own) = axes.get_mut(own) else { continue };
            let drift = other.drift_bytes * own.side / other.side;
            own.drift_bytes = if drift.abs_diff(own.drift_bytes) < drift.unsigned_abs() / 8 {
                drift
            } else {
                own.drift_bytes
            };
        }
        // Where it did not run, it stays where it was, and so misses nothing.
        let stay = |last: &mut i64, own: &Option<i64>| {
            Some(*last).map(|before| *own.as_ref().unwrap_or(&before)).inspect(|now| *last = *now)
        };
        Some(Self {
            axes,
            is_packed: false,
            offsets: offsets.iter().scan(first, stay).collect(),
            lowest_address: site.lowest_address,
            span_bytes,
        })
    }

    /// The same accesses, where a level's index is its counter plus `slope` times an outer level's, and takes `trips` values.
    pub(super) fn skewed(&self, level: usize, outer: usize, slope: i64, trips: i64, unit: i64) -> Self {
        let sides = Vec::from_iter(self.axes.iter().map(|axis| axis.side as usize));
        let distance = |level: usize| sides[level + 1..].iter().product::<usize>();
        let place = |cell: usize, level: usize| (cell / distance(level) % sides[level]) as i64;
        let recorded = |cell: usize| {
            let shift = slope * place(cell, outer);
            let is_inside = (0..sides[level] as i64).contains(&(place(cell, level) - shift));
            is_inside.then(|| self.offsets[(cell as i64 - shift * distance(level) as i64) as usize])
        };
        let mut offsets = Vec::from_iter((0..self.offsets.len()).map(recorded));
        holes::fill(&mut offsets, &sides, unit, |_| 0);
        let axes = |offsets: &[Option<i64>]| {
            Vec::from_iter((0..sides.len()).map(|own| axis(offsets, sides[own], distance(own), unit)))
        };
        // A packed triangle's rows grow, so the box's are not typical. No row may reach into the next.
        let starts =
            Vec::from_iter(offsets.iter().step_by(distance(level)).take(sides[level]).flatten().copied());
        let steps = Vec::from_iter(starts.array_windows().map(|[own, next]| next - own));
        let growths = Vec::from_iter(steps.array_windows().map(|[own, next]| next - own));
        let is_packed =
            growths.first().is_some_and(|first| *first != 0 && growths.iter().all(|own| own == first));
        if is_packed {
            let row_bytes = 2 * (self.span_bytes / trips.max(1) / unit) * unit;
            for (cell, offset) in offsets.iter_mut().enumerate() {
                let row = place(cell, level);
                *offset = offset.map(|own| own - starts[row as usize] + row * row_bytes);
            }
        }
        let (axes, offsets) = (axes(&offsets), offsets.iter().map(|own| own.unwrap_or(0)).collect());
        Self { axes, is_packed, offsets, ..*self }
    }

    /// The same accesses, to an array of `bytes` from `origin` whose addresses and steps are given anew.
    pub(crate) fn rearranged(
        &self,
        origin: u64,
        bytes: i64,
        address: impl Fn(i64) -> i64,
        step: impl Fn(i64) -> i64,
    ) -> Self {
        let axis = |own: &Axis| Axis {
            drift_bytes: step(own.drift_bytes),
            step_bytes: step(own.step_bytes),
            ..*own
        };
        let offset =
            |own: &i64| address(own.wrapping_add_unsigned(self.lowest_address)).wrapping_sub_unsigned(origin);
        Self {
            axes: self.axes.iter().map(axis).collect(),
            is_packed: false,
            offsets: self.offsets.iter().map(offset).collect(),
            lowest_address: origin,
            span_bytes: bytes.max(1),
        }
    }

    /// The address for each counter of one level, while the others stay as given.
    #[inline]
    pub(super) fn along(&self, level: usize, counters: impl Iterator<Item = i64>) -> impl Fn(i64) -> u64 {
        let (mut first_cell, mut distance, mut drift) = (0, 0, 0i64);
        for (own, (axis, counter)) in self.axes.iter().zip(counters).enumerate() {
            let (boxes, place) = divided(if own == level { 0 } else { counter }, axis.side);
            (first_cell, distance) =
                (first_cell * axis.side + place, distance * axis.side + i64::from(own == level));
            drift = drift.wrapping_add(boxes.wrapping_mul(axis.drift_bytes));
        }
        let (side, drift_bytes) = self.axes.get(level).map_or((1, 0), |axis| (axis.side, axis.drift_bytes));
        let drift = divided(drift, self.span_bytes).1;
        move |counter| {
            let (boxes, place) = divided(counter, side);
            let offset = self.offsets[(first_cell + place * distance) as usize]
                .wrapping_add(drift.wrapping_add(boxes.wrapping_mul(drift_bytes)));
            let near = if offset >= self.span_bytes { offset - self.span_bytes } else { offset };
            self.lowest_address.wrapping_add_signed(divided(near, self.span_bytes).1)
        }
    }
}

#[cfg(test)]
mod tests {
    use stridescope_store::facts::AddressSample;

    use super::*;

    #[test]
    fn beyond_its_box_an_access_goes_on_as_it_drifts() {
        // Each step of the outer loop goes to the next table, and the inner one jumps about in it.
        let offsets =
            (0..9 * 8).map(|cell| Some(cell / 8 * 4096 + [0, 40, 8, 24][cell as usize % 4])).collect();
        let sample = Some(AddressSample { sides: vec![9, 8], offsets });
        let site =
            SiteShape { lowest_address: 1 << 20, highest_address: 2 << 20, sample, ..SiteShape::default() };
        let sample = Sample::of(&site, 8, 1.0, &[], [].into_iter()).unwrap();
        assert_eq!(sample.axes.iter().map(|axis| axis.is_regular).collect::<Vec<_>>(), [true, false]);
        for (level, counter) in [(0, 99), (1, 21)] {
            assert_eq!(sample.along(level, [99, 21].into_iter())(counter), (1 << 20) + 100 * 4096 + 40);
        }
    }
}
