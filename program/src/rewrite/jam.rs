//! Unroll-and-jam: several iterations of the outer loop in each of the inner one, and a loop for the remainder.

use super::band::Band;
use super::bounds::depends_on;
use super::scope::Scope;
use super::source::Declined;
use super::sum::{Sum, tight};
use super::tree::{Item, jumps, scoped};

pub(super) fn jam(scope: &Scope, band: &Band, factor: i64) -> Result<Vec<Item>, Declined> {
    let ([outer, inner], dialect) = (&band.controls[..], band.dialect) else {
        return Err("it takes two loops".into());
    };
    let (first, last) = outer.simple()?;
    if depends_on(inner, outer) {
        return Err(format!("the bounds at line {} change with `{}`", inner.line, outer.variable));
    }
    if outer.text.contains('?') || ["min", "MIN"].iter().any(|word| outer.text.contains(&format!("{word}(")))
    {
        return Err(format!(
            "the loop at line {} runs within a tile, whose remainder would be hard to read",
            outer.line
        ));
    }
    if jumps(band.body(), dialect) {
        return Err(format!("an iteration of the loop at line {} can end early", inner.line));
    }
    scope.check_in_sight(&outer.variable)?;
    let copy = |number: i64| {
        let items = band.body().iter().map(|own| if number == 0 { own.clone() } else { own.bare() });
        scoped(items.map(|own| own.edited(&|text| scope.shifted(text, &outer.variable, number))).collect())
    };
    let whole = outer.in_whole_steps(first.clone(), last.clone(), factor);
    let mut items = band.rebuilt(&[(whole, 0), (inner.clone(), 1)], (0..factor).flat_map(copy).collect());
    // A negative count has a negative remainder, which leaves the loop empty.
    let count = (last.clone() - &first).plus(1);
    let count = if outer.is_signed || !count.subtracts() { count.text() } else { outer.clamped(&count, 0) };
    let remainder = match dialect.is_fortran() {
        true => format!("{}({count}, {factor})", dialect.keyword("mod")),
        false => format!("{} % {factor}", tight(dialect, &count)),
    };
    let (start, mut rest) = (last.clone().plus(1) - &Sum::term(dialect, &remainder), outer.clone());
    rest.computed.push(start.clone());
    let body = Item::in_loop(inner, band.body().iter().map(Item::bare).collect());
    items.push(Item::in_loop(&rest.between(start, last), vec![body]));
    Ok(items)
}
