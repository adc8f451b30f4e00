//! Buffers that take turns, as two do that a time step swaps. Each turn becomes a shape in which the step only repeats.

use stridescope_store::facts::{Formula, Function, Shape};

/// What a formula adds in each turn of a level, if it only takes turns there.
fn offsets(formula: &Formula, level: usize, turns: usize, is_brief: bool) -> Option<Vec<i64>> {
    let table = formula.table.as_ref().filter(|(indexed, _)| *indexed == level).map(|(_, table)| table);
    let step = formula.coefficients.get(level).copied().unwrap_or(0);
    // In as few iterations as there are turns, any two places lie on a line.
    (is_brief
        || !formula.leads_on(level) && formula.turns(level).is_none_or(|own| turns.is_multiple_of(own)))
    .then_some(())?;
    let offset = |turn: usize| {
        table.map_or(0, |own| own[turn.min(own.len() - 1)]).wrapping_add(step.wrapping_mul(turn as i64))
    };
    Some((0..turns).map(offset).collect())
}

/// The level along which some sites take turns and none leads on, with each site's offsets.
fn cycle(shape: &Shape) -> Option<(usize, Vec<Option<Vec<i64>>>)> {
    let formulas = || shape.sites.iter().filter_map(|site| site.formula.as_ref());
    let turning = |own: &Formula| {
        let (level, _) = own.table.as_ref().filter(|(level, _)| level + 1 < own.coefficients.len())?;
        Some((*level, own.turns(*level)?))
    };
    let (level, turns) = formulas().filter_map(turning).max_by_key(|(_, turns)| *turns)?;
    let is_brief = level == 0 && shape.loops[0].most_iterations <= turns as u64;
    // An irregular site might show the step as a loop to move, which these shapes could not judge.
    shape.sites.iter().all(|site| site.sample.is_none()).then_some(())?;
    let all = shape.sites.iter().map(|site| {
        site.formula.as_ref().map_or(Some(None), |own| offsets(own, level, turns, is_brief).map(Some))
    });
    Some((level, all.collect::<Option<_>>()?))
}

/// The first turn keeps all the counts, and the others are there for the proof.
fn in_turn(shape: &Shape, level: usize, offsets: &[Option<Vec<i64>>], turn: usize, id: u32) -> Shape {
    let mut own = if turn == 0 { shape.clone() } else { Shape { id, invocations: 0, ..shape.clone() } };
    for (site, offsets) in own.sites.iter_mut().zip(offsets) {
        site.dropped_accesses *= u64::from(turn == 0);
        let Some((formula, offsets)) = site.formula.as_mut().zip(offsets.as_ref()) else { continue };
        formula.table.take_if(|(indexed, _)| *indexed == level);
        formula.coefficients.get_mut(level).into_iter().for_each(|step| *step = 0);
        let beyond = |end: Option<&i64>| offsets[turn].wrapping_sub(*end.unwrap_or(&0));
        formula.base = formula.base.wrapping_add_signed(offsets[turn]);
        site.lowest_address = site.lowest_address.wrapping_add_signed(beyond(offsets.iter().min()));
        site.highest_address =
            site.highest_address.wrapping_add_signed(beyond(offsets.iter().max())).max(site.lowest_address);
    }
    own
}

pub(super) fn has_any(function: &Function) -> bool {
    function.shapes.iter().any(|shape| cycle(shape).is_some())
}

pub(super) fn split(function: &mut Function) {
    let mut spare_ids = (0..=u32::MAX).rev();
    for shape in std::mem::take(&mut function.shapes) {
        let Some((level, offsets)) = cycle(&shape) else {
            function.shapes.push(shape);
            continue;
        };
        let turns = 0..offsets.iter().flatten().map(Vec::len).max().unwrap_or(1);
        function
            .shapes
            .extend(turns.zip(&mut spare_ids).map(|(turn, id)| in_turn(&shape, level, &offsets, turn, id)));
    }
}
