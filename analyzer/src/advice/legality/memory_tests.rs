//! The steps and the dependence test against brute force, on small random nests.

use proptest::prelude::*;

use super::*;
use crate::advice::model::{Address, AffineExpr, Node};
use crate::advice::plan::{Band, Part, Plan, Side, Statement, Step};

const SIDE: i64 = 4;

/// Whether it writes, its size, its first element and its steps in elements of 4 bytes.
type Sketch = (bool, u32, i64, Vec<i64>);

fn sketches() -> impl Strategy<Value = Vec<Sketch>> {
    let step = prop::sample::select(vec![0, 0, 1, 1, -1, 2, SIDE, SIDE + 1, SIDE * SIDE, 64]);
    prop::collection::vec(
        (any::<bool>(), prop::sample::select(vec![4, 4, 8]), 0..6i64, prop::collection::vec(step, 3)),
        1..4,
    )
}

/// A nonzero slope makes a third loop start or end at the second one's index.
fn statement(positions: &[i64], slope: i64, sketches: &[Sketch]) -> Statement {
    let depth = positions.len() - 1;
    let node = |level: usize| {
        let mut bounds = [AffineExpr::single(level, 1, 0), AffineExpr::single(level, -1, SIDE - 1)];
        match (level, slope) {
            (2, 1) => bounds[1] = AffineExpr::single(2, -1, 0).with(1, 1),
            (2, -1) => bounds[0] = AffineExpr::single(2, 1, 0).with(1, -1),
            _ => {}
        }
        Node { bounds, is_exact: true, range: (0, SIDE - 1), ..Node::default() }
    };
    let reference = |(site, (writes, size_bytes, first, steps)): (usize, &Sketch)| {
        let form = AffineExpr {
            constant: 4096 + 4 * first,
            coefficients: steps[..depth].iter().map(|step| 4 * step).collect(),
        };
        let (address, extent) = (Some(Address { form, table: None, sampled: None }), (0, u64::MAX));
        Reference {
            site,
            sites: vec![site],
            writes: *writes,
            size_bytes: *size_bytes,
            address,
            extent,
            is_certain: true,
            ..Reference::default()
        }
    };
    let dimensions = (0..depth).map(|level| Dimension::Index { level, shift: 0 }).collect();
    let schedule =
        Schedule { positions: positions.iter().map(|position| 100 * position).collect(), dimensions };
    let references = sketches.iter().enumerate().map(reference).collect();
    Statement {
        loops: (0..depth).map(node).collect(),
        references,
        original: schedule.clone(),
        schedule,
        ..Statement::default()
    }
}

fn nest(statements: Vec<Statement>, kernels: &[usize]) -> Nest {
    let mut nest = Nest::default();
    (nest.statements, nest.kernels) = (statements, kernels.into());
    nest
}

/// Every access, in the old order of its statement, with its statement's number.
fn accesses(nest: &Nest) -> impl Iterator<Item = (usize, [i64; 3], &Reference)> {
    nest.statements.iter().enumerate().flat_map(|(number, own)| {
        let points = (0..SIDE.pow(3)).map(|point| [point / SIDE / SIDE, point / SIDE % SIDE, point % SIDE]);
        let is_inside = |point: &[i64; 3]| {
            own.loops.iter().flat_map(|node| &node.bounds).all(|bound| bound.value(point) >= 0)
                && (own.loops.len() == 3 || point[2] == 0)
        };
        points
            .filter(is_inside)
            .flat_map(move |point| own.references.iter().map(move |reference| (number, point, reference)))
    })
}

/// Whether any two conflicting accesses get a new time that reverses them. `times` gives the old and the new.
fn is_reversed<T: Ord>(nest: &Nest, times: impl Fn(usize, [i64; 3], &Reference) -> [T; 2]) -> bool {
    let timed = |(number, point, reference): (usize, [i64; 3], &Reference)| {
        let first = reference.address.as_ref().unwrap().value(&point);
        (
            times(number, point, reference).map(|time| (time, reference.site)),
            first..first + u64::from(reference.size_bytes),
            reference.writes,
        )
    };
    let all: Vec<_> = accesses(nest).map(timed).collect();
    all.iter().any(|([old, new], bytes, writes)| {
        all.iter().any(|([later, earlier], other, too)| {
            (*writes || *too)
                && old < later
                && earlier < new
                && bytes.start < other.end
                && other.start < bytes.end
        })
    })
}

fn is_blocked(nest: &Nest, steps: &[Step]) -> bool {
    let after = Plan::of(steps).apply(nest);
    let found = conflict(&after, |_| false);
    assert!(!after.has_unplanned_moves && found.as_ref().is_none_or(|conflict| conflict.distance.is_some()));
    found.is_some()
}

#[test]
fn a_conflict_has_its_distance() {
    // a[j][i] = a[j - 2][i + 1], with rows of 64 elements
    let body = statement(&[0; 4], 0, &[(false, 4, 1, vec![999, 64, 1]), (true, 4, 128, vec![999, 64, 1])]);
    let after = Plan::of([Step::Interchange { order: vec![0, 1] }]).apply(&nest(vec![body], &[0]));
    assert_eq!(conflict(&after, |_| false).unwrap().distance, Some(vec![(0, 0), (1, 2), (2, -1)]));
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn interchange(sketches in sketches(), slope in -1..2i64, order in Just(vec![0, 1, 2]).prop_shuffle()) {
        let nest = nest(vec![statement(&[0; 4], slope, &sketches)], &[0]);
        let step = Step::Interchange { order: order.iter().map(|level| 2 - level).collect() };
        prop_assert_eq!(is_blocked(&nest, &[step]), is_reversed(&nest, |_, point, _| [point, [0, 1, 2].map(|place| point[order[place]])]));
    }

    #[test]
    fn interchange_after_moving_the_statements_around_the_inner_loop(parts in [sketches(), sketches(), sketches()], slope in -1..2i64) {
        let around = [&[0, 0, 0][..], &[0, 0, 1, 0], &[0, 0, 2]].into_iter().zip(&parts).map(|(positions, own)| statement(positions, slope, own));
        let (nest, band) = (nest(around.collect(), &[1]), Some(Band { outer: 1, inner: 0 }));
        let [before, after] = [Side::Before, Side::After].map(|side| Step::Separate { band, side, lines: Vec::new() });
        let times = |part: usize, [a, b, c]: [i64; 3], _: &Reference| [[a, b, part as i64, c], [a, part as i64, c, b]];
        prop_assert_eq!(is_blocked(&nest, &[before, after, Step::Interchange { order: vec![0, 1] }]), is_reversed(&nest, times));
    }

    #[test]
    fn tiling_is_cleared_only_if_every_tile_size_is_legal(sketches in sketches(), slope in -1..2i64) {
        let nest = nest(vec![statement(&[0; 4], slope, &sketches)], &[0]);
        let is_illegal = |(rows, columns): (i64, i64)| is_reversed(&nest, |_, [a, b, c], _| [[a, b, c, 0, 0], [a, b / rows, c / columns, b, c]]);
        prop_assert_eq!(is_blocked(&nest, &[Step::Tile { lengths: vec![(1, 2), (0, 2)] }]), [(2, 2), (3, 2), (SIDE, 1)].into_iter().any(is_illegal));
    }

    #[test]
    fn fusion(parts in [sketches(), sketches()], slope in -1..2i64, start in -1..2i64, delay in 0..2i64) {
        let nest = nest(vec![statement(&[0, 0, 0, 0], slope, &parts[0]), statement(&[0, 1, 0, 0], slope, &parts[1])], &[0, 1]);
        let steps = [Step::Shift { kernel: 1, iterations: delay, by_first: false }, Step::Fuse { starts: vec![vec![0, 0], vec![0, start]] }];
        let times = |part: usize, [a, b, c]: [i64; 3], _: &Reference| {
            let part = part as i64;
            [[a, part, b, c], [a, b + part * delay, c + part * start, part]]
        };
        prop_assert_eq!(is_blocked(&nest, &steps), is_reversed(&nest, times));
    }

    #[test]
    fn distribution(sketches in sketches(), slope in -1..2i64, goes_second: [bool; 3]) {
        let nest = nest(vec![statement(&[0; 4], slope, &sketches)], &[0]);
        let part = |second| Part { sites: (0..3).filter(|site| goes_second[*site] == second).collect(), reloaded: Vec::new() };
        let times = |_, [a, b, c]: [i64; 3], own: &Reference| [[a, b, c, 0], [a, b, goes_second[own.site].into(), c]];
        prop_assert_eq!(is_blocked(&nest, &[Step::Distribute { parts: vec![part(false), part(true)] }]), is_reversed(&nest, times));
    }

    #[test]
    fn interchange_over_row_pointers(rows in Just(vec![0i64, 1, 2, 3, 4, 5]).prop_shuffle(), up in 0..3usize, right in 0..3i64) {
        let mut nest = nest(vec![statement(&[0; 4], 0, &[(false, 4, right, vec![0, 0, 1]), (true, 4, 1, vec![0, 0, 1])])], &[0]);
        for (reference, first) in nest.statements[0].references.iter_mut().zip([up, 1]) {
            reference.address.as_mut().unwrap().table = Some((1, rows[first..first + 4].iter().map(|row| 1000 * row).collect()));
        }
        prop_assert_eq!(is_blocked(&nest, &[Step::Interchange { order: vec![0, 1] }]), is_reversed(&nest, |_, [a, b, c], _| [[a, b, c], [a, c, b]]));
    }

    #[test]
    fn interchange_in_buffers_that_come_back(sketches in sketches(), buffers in prop::collection::vec(0..3i64, 4), apart in 0..2i64) {
        let mut nest = nest(vec![statement(&[0; 4], 0, &sketches)], &[0]);
        for reference in &mut nest.statements[0].references {
            let address = reference.address.as_mut().unwrap();
            address.form = address.form.clone().with(0, 0);
            address.table = Some((0, buffers.iter().map(|own| 4 * own * (1 + 1000 * apart)).collect()));
        }
        prop_assert_eq!(is_blocked(&nest, &[Step::Interchange { order: vec![0, 1] }]), is_reversed(&nest, |_, [a, b, c], _| [[a, b, c], [a, c, b]]));
    }
}

#[test]
fn a_store_whose_formula_lags_its_addresses_is_out_of_step() {
    let with_extent = |first: u64, last: u64| {
        let mut own = statement(&[0; 3], 0, &[(true, 4, 0, vec![1, SIDE, 0])]);
        (own.is_changed, own.references[0].extent) = (true, (4096 + first, 4096 + last));
        is_out_of_step(&nest(vec![own], &[0]))
    };
    assert!(with_extent(4, 67) && !with_extent(0, 63) && !with_extent(0, 67));
}
