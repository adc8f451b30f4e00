//! The bounds of loops in another order, by Fourier-Motzkin elimination.

use super::control::{Bounds, Control, is_unsigned};
use super::source::Declined;
use super::sum::{Sum, Term};

/// Elimination can square their number at each step.
const MAX_CONSTRAINTS: usize = 200;

/// What follows from some sums, each at least zero, without one of their terms.
fn eliminated(constraints: &[Sum], key: &str) -> Vec<Sum> {
    let with = |sign: i64| constraints.iter().filter(move |own| own.factor_of(key).signum() == sign);
    let joined = |low: &Sum, high: &Sum| low.times(-high.factor_of(key)) + &high.times(low.factor_of(key));
    let pairs = with(1).flat_map(|low| with(-1).map(move |high| joined(low, high)));
    with(0).cloned().chain(pairs).take(MAX_CONSTRAINTS).collect()
}

/// Whether a sum is at least zero wherever some others are.
pub(super) fn implies(known: &[Sum], sum: &Sum) -> bool {
    let mut all = [known, &[sum.times(-1).plus(-1)]].concat();
    while let Some(key) = all.iter().find_map(|own| Some(own.terms.first()?.key.clone())) {
        all = eliminated(&all, &key);
    }
    all.iter().any(|own| own.constant < 0)
}

pub(super) fn constraints(control: &Control) -> Vec<Sum> {
    let Some(Bounds { lowest, highest, .. }) = &control.bounds else { return Vec::new() };
    let above = lowest.iter().map(|own| control.as_sum() - own);
    above.chain(highest.iter().map(|own| own.clone() - &control.as_sum())).collect()
}

pub(super) fn depends_on(inner: &Control, outer: &Control) -> bool {
    outer.bound_names.iter().any(|name| inner.reads(name))
}

pub(super) fn is_rectangular(loops: &[Control]) -> bool {
    loops.iter().all(|inner| loops.iter().all(|outer| !depends_on(inner, outer)))
}

/// Each loop that depends on another, or that one depends on, must count by ones between sums of their variables.
fn check(loops: &[Control]) -> Result<(), Declined> {
    for (inner, outer) in loops.iter().flat_map(|inner| loops.iter().map(move |outer| (inner, outer))) {
        if depends_on(inner, outer) {
            let sums = constraints(inner);
            let mut terms = sums.iter().flat_map(|own| &own.terms);
            let is_affine = terms.all(|own| match own.key == outer.key() {
                true => own.factor.abs() == 1,
                false => !inner.dialect.mentions(&own.text, &outer.variable),
            });
            if !is_affine || inner.counted()?.step.abs() != 1 || outer.counted()?.step.abs() != 1 {
                let (line, name) = (inner.line, &outer.variable);
                return Err(format!("the bounds at line {line} do not just add or subtract `{name}`"));
            }
        }
    }
    Ok(())
}

/// Drops the bounds that the others, and the loops outside, imply.
pub(super) fn pruned(control: &Control, mut own: Vec<Sum>, outside: &[Sum], step: i64) -> Bounds {
    let key = control.key();
    for at in (0..own.len()).rev() {
        let (candidate, sign) = (own.remove(at), |own: &Sum| own.factor_of(&key));
        let alike = own.iter().filter(|other| sign(other) == sign(&candidate));
        if alike.clone().next().is_none()
            || !implies(&Vec::from_iter(outside.iter().chain(alike).cloned()), &candidate)
        {
            own.insert(at, candidate);
        }
    }
    let with = |sign: i64| own.iter().filter(move |own| own.factor_of(&control.key()) == sign);
    Bounds {
        lowest: with(1).map(|own| control.as_sum() - own).collect(),
        highest: with(-1).map(|own| own.clone() + &control.as_sum()).collect(),
        step,
    }
}

/// The bounds of one of a nest's loops where only those `outside` stand around it. They may be wider than it needs,
/// unless all the others are outside.
pub(super) fn within(
    loops: &[Control],
    level: usize,
    outside: &[usize],
    known: &[Sum],
) -> Result<Bounds, Declined> {
    check(loops)?;
    let (control, step) = (&loops[level], loops[level].counted()?.step);
    let inside = (0..loops.len()).filter(|other| *other != level && !outside.contains(other));
    let written = Vec::from_iter(loops.iter().flat_map(constraints));
    let all = inside.rev().fold(written.clone(), |all, other| eliminated(&all, &loops[other].key()));
    let mut own = Vec::new();
    for sign in [1, -1] {
        let side = || all.iter().filter(|own| own.factor_of(&control.key()) == sign);
        let count = own.len();
        // What only follows from them saves empty loops, and is not worth a `min`.
        own.extend(side().filter(|own| written.contains(own)).cloned());
        if own.len() == count {
            let line = control.line;
            own.push(
                side().next().ok_or(format!("no bound could be found for the loop at line {line}"))?.clone(),
            );
        }
    }
    Ok(pruned(control, own, known, step))
}

/// A bound that is held at zero, lest it wrap around, is right only for a variable that counts up and is never negative.
pub(super) fn check_sign(control: &Control, loops: &[Control]) -> Result<(), Declined> {
    let known = Vec::from_iter(loops.iter().flat_map(constraints));
    let counts_up = control.bounds.as_ref().is_none_or(|own| own.step > 0);
    let is_safe =
        control.is_signed || control.dialect.is_rust() || counts_up && implies(&known, &control.as_sum());
    match is_safe || control.declared.as_deref().is_some_and(is_unsigned) {
        true => Ok(()),
        false => Err(format!(
            "whether `{}` at line {} can be negative is not plain",
            control.variable, control.line
        )),
    }
}

/// Unsigned sums wrap around, so a term that may be negative cannot move to the other side of a comparison.
pub(super) fn check_terms(
    loops: &[Control],
    kind_of: impl Fn(&str) -> Option<String>,
) -> Result<(), Declined> {
    let Some(unsigned) = loops.iter().find(|own| own.dialect.is_c_family() && !own.is_signed) else {
        return Ok(());
    };
    let kind = unsigned.declared.clone().or_else(|| kind_of(&unsigned.variable));
    let is_index = |term: &&Term| loops.iter().any(|own| own.key() == term.key);
    let is_alike = |term: &Term| {
        is_unsigned(&term.text)
            || kind_of(&term.text).is_some_and(|own| is_unsigned(&own) || Some(own) == kind)
    };
    let sums = Vec::from_iter(loops.iter().flat_map(constraints));
    let tied = sums.iter().filter(|own| own.terms.iter().filter(is_index).count() > 1);
    match tied.flat_map(|own| &own.terms).find(|term| !is_index(term) && !is_alike(term)) {
        Some(term) => {
            Err(format!("`{}` may be negative, and `{}` may have no sign", term.text, unsigned.variable))
        }
        None => Ok(()),
    }
}
