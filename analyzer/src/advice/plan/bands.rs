//! Bands: a loop that starts at a maximum or a minimum of an outer index, as in `i = max(0, j - width)`.
//!
//! Its counter starts at 0 wherever it starts, so each of its addresses has a table along the outer loop. With the
//! start added to the counter they are affine again, within bounds that are too wide.

use super::draft::Draft;
use crate::advice::model::{Address, AffineExpr};

/// The start moves by no more in one iteration of the outer loop.
const MAX_SLOPE: i64 = 2;

/// How many steps of `step_bytes` each entry lies from the first, if what remains is small.
fn starts(table: &[i64], step_bytes: i64) -> Option<Vec<i64>> {
    let steps =
        table.array_windows().map(|[own, next]| ((next - own) as f64 / step_bytes as f64).round() as i64);
    let add = |sum: &mut i64, steps: i64| {
        *sum += steps;
        Some(*sum)
    };
    steps
        .clone()
        .all(|own| own.abs() <= MAX_SLOPE)
        .then(|| [0].into_iter().chain(steps.scan(0, add)).collect())
}

fn straightened(address: &Address, outer: usize, level: usize, starts: &[i64]) -> Option<Address> {
    let (_, table) =
        address.table.as_ref().filter(|(indexed, table)| *indexed == outer && table.len() == starts.len())?;
    let rest =
        Vec::from_iter(table.iter().zip(starts).map(|(entry, start)| entry - start * address.form.at(level)));
    let step = rest.get(1)? - rest[0];
    rest.array_windows().all(|[own, next]| next - own == step).then_some(())?;
    let form = AffineExpr { constant: address.form.constant + rest[0], ..address.form.clone() };
    Some(Address::affine(form.with(outer, step)))
}

impl Draft<'_> {
    /// For a leaf whose start is not known from the source.
    pub(super) fn straighten_band(&mut self, node: usize) -> Option<()> {
        let (level, own) = (self.node(node).level(), self.node(node));
        let moving = || self.nest.references_in(node).filter(|own| own.moves_from(level));
        let longest =
            moving().filter_map(|own| own.address.as_ref()).max_by_key(|own| own.form.at(level).abs())?;
        let (outer, table) = longest.table.as_ref().filter(|(outer, _)| *outer < level && !own.is_exact)?;
        let starts = starts(table, Some(longest.form.at(level)).filter(|step| *step != 0)?)?;
        let straight = moving().map(|own| straightened(own.address.as_ref()?, *outer, level, &starts));
        let mut straight = straight.collect::<Option<Vec<_>>>()?.into_iter();
        (0..level).all(|other| own.bounds.iter().all(|bound| bound.at(other) == 0)).then_some(())?;
        let (least, greatest) = (*starts.iter().min()?, *starts.iter().max()?);
        for own in self.nest.references.iter_mut().filter(|own| own.node == node && own.moves_from(level)) {
            own.address = straight.next();
        }
        let [lower, upper] = &mut self.nest.nodes[node].bounds;
        lower.constant -= least * lower.at(level);
        upper.constant -= greatest * upper.at(level);
        Some(())
    }
}
