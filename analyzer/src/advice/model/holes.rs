//! Completes a box of recorded addresses, for an access whose condition seldom held there but mostly does later, as
//! `i >= offset[k]` does.

/// The cells of each line along one level. `distance` is that between neighbours in a line.
fn lines(
    cells: usize,
    side: usize,
    distance: usize,
) -> impl Iterator<Item = impl Iterator<Item = usize> + Clone> {
    let firsts = (0..cells).filter(move |cell| (cell / distance).is_multiple_of(side));
    firsts.map(move |first| (0..side).map(move |place| first + place * distance))
}

/// Continues each line from its nearest address by the level's median step, the outermost level first. Where no line has
/// two addresses, `assumed_step` gives that step.
pub(super) fn fill(
    offsets: &mut [Option<i64>],
    sides: &[usize],
    unit: i64,
    assumed_step: impl Fn(usize) -> i64,
) {
    for (level, &side) in sides.iter().enumerate() {
        let known = |line: &mut dyn Iterator<Item = usize>| {
            Vec::from_iter(line.zip(0i64..).filter_map(|(cell, place)| Some((place, offsets[cell]?))))
        };
        let all = lines(offsets.len(), side, sides[level + 1..].iter().product());
        let all = Vec::from_iter(all.map(|line| (known(&mut line.clone()), line)));
        let step_of = |known: &[(i64, i64)]| {
            let [first, .., last] = known else { return None };
            Some((last.1 - first.1) / (last.0 - first.0))
        };
        let mut steps = Vec::from_iter(all.iter().filter_map(|(known, _)| step_of(known)));
        steps.sort_unstable();
        let step = steps.get(steps.len() / 2).copied().unwrap_or_else(|| assumed_step(level)) / unit * unit;
        for (known, line) in all {
            for (cell, place) in line.zip(0i64..) {
                let nearest = known.iter().min_by_key(|(own, _)| own.abs_diff(place));
                offsets[cell] =
                    nearest.map(|(own, offset)| offset.wrapping_add(step.wrapping_mul(place - own)));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_holes_continue_the_steps_of_the_recorded_addresses() {
        let whole = Vec::from_iter((0..12).map(|cell| Some(cell / 4 * 8 + cell % 4 * 1000)));
        for (recorded, assumed) in [(&[5, 9, 11][..], 0), (&[5, 9], 1000)] {
            let mut offsets =
                Vec::from_iter((0..12).map(|cell| whole[cell].filter(|_| recorded.contains(&cell))));
            fill(&mut offsets, &[3, 4], 8, |_| assumed);
            assert_eq!(offsets, whole);
        }
    }
}
