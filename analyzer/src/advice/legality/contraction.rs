//! A temporary can shrink if fused loops read only what they have just written, and nothing else uses it.

use stridescope_store::facts::Site;

use super::coverage::belongs_to;
use super::storage::is_allocators;
use super::verdict::{Proved, unknown};
use crate::advice::model::{AffineExpr, Reference};
use crate::advice::occurrence::Occurrence;
use crate::advice::plan::{self, Dimension, Nest, Plan, Statement, Step};

/// In a fused nest: for how many iterations of the level `top` an array's elements live. `None` unless one store
/// fills it row after row, and later statements read only what that has written.
pub(crate) fn window(nest: &Nest, array: usize, top: usize) -> Option<i64> {
    let all = nest
        .statements
        .iter()
        .enumerate()
        .flat_map(|(number, own)| own.references.iter().map(move |each| (number, own, each)));
    let (stores, loads): (Vec<_>, Vec<_>) =
        all.filter(|(.., own)| own.array == Some(array)).partition(|(.., own)| own.writes);
    let [(writer, writing, store)] = stores[..] else { return None };
    let (form, row_bytes) = (&store.address.as_ref().filter(|_| store.is_affine())?.form, store.stride(top));
    let is_plain =
        |own: &Statement| own.is_rectangular_from(0) && own.loops[top..].iter().all(|node| node.is_exact);
    // The first and the last byte that it reaches while `top` has its first index.
    let columns = |statement: &Statement, own: &Reference| {
        let (low, high) =
            AffineExpr { constant: own.constant(), ..form.clone() }.with(top, 0).range(&statement.ranges());
        (low, high + i64::from(own.size_bytes) - 1)
    };
    let shift = |own: &Statement| {
        if let Dimension::Index { shift, .. } = own.schedule.dimensions[top] { shift } else { 0 }
    };
    let ((start, end), inner) = (columns(writing, store), writing.innermost());
    let is_dense =
        inner <= top + 1 && store.stride(inner) == i64::from(store.size_bytes) && end - start < row_bytes;
    let is_once = (0..top).all(|level| store.stride(level) == 0) && store.is_certain && !store.reads;
    (is_dense && is_once && is_plain(writing) && nest.kernels.contains(&writer)).then_some(())?;
    let age = |&(reader, reading, load): &(usize, &Statement, &Reference)| {
        let is_alike = load.is_affine() && load.address.as_ref()?.form.coefficients == form.coefficients;
        (is_alike
            && is_plain(reading)
            && nest.kernels.contains(&reader)
            && reading.schedule.positions > writing.schedule.positions)
            .then_some(())?;
        let (low, high) = columns(reading, load);
        let ahead = (low - start).div_euclid(row_bytes);
        let (written, read) = (writing.loops[top].range, reading.loops[top].range);
        (high - ahead * row_bytes <= end && written.0 <= read.0 + ahead && read.1 + ahead <= written.1)
            .then_some(())?;
        Some(shift(reading) - shift(writing) - ahead).filter(|age| *age >= 0)
    };
    Some(loads.iter().map(age).collect::<Option<Vec<_>>>()?.into_iter().max()? + 1)
}

/// For each invocation of the fused loops.
pub(super) fn judge(sequences: &[Vec<&Occurrence>], plan: &Plan) -> Vec<Proved> {
    let fusion = plan.without_contractions();
    let of_step = |step: &Step| {
        let (&Step::Contract { array, iterations, .. }, first) = (step, sequences.first()?) else {
            return None;
        };
        let (facts, height) = (first[0].program.facts, plan.outermost());
        let (whole, fused) =
            (&facts.arrays[array], Vec::from_iter(first.iter().map(|own| belongs_to(own, height))));
        let is_foreign = |site: &Site| {
            site.arrays.iter().any(|(own, _)| *own == array)
                && !is_allocators(facts, site)
                && !fused.iter().any(|holds| holds(site))
        };
        let fits = |own: &Vec<&Occurrence>| {
            window(&fusion.apply(&plan::lift(own)), array, own[0].level(height))
                .is_some_and(|own| own <= iterations)
        };
        Some(
            match whole.transferred_bytes == Some(0)
                && !facts.run.is_partial()
                && !facts.sites.iter().any(is_foreign)
                && sequences.iter().all(fits)
            {
                true => Ok(Some(format!("nothing but these loops used {} in this run", whole.name))),
                false => Err(unknown(format!("other code may need all of {}", whole.name))),
            },
        )
    };
    plan.steps.iter().filter_map(of_step).collect()
}
