//! The headers of a band's loops after an interchange and a tiling.

use super::bounds::{check_sign, check_terms, constraints, depends_on, pruned, within};
use super::control::{Bounds, Control};
use super::scope::Scope;
use super::source::Declined;
use super::sum::Sum;

#[derive(Default)]
pub(super) struct Order {
    /// Each with its old level, outermost first.
    pub(super) loops: Vec<(Control, usize)>,
    /// The loops over tiles, which stand before `loops[tiles_at]`.
    pub(super) tiles: Vec<Control>,
    pub(super) tiles_at: usize,
    /// What must hold before the outermost header may be evaluated.
    pub(super) conditions: Vec<String>,
}

/// A loop over the starts of another's tiles, and the constraints that keep that within one.
pub(super) fn strips(
    scope: &mut Scope,
    control: &Control,
    bounds: Bounds,
    length: i64,
) -> Result<(Control, [Sum; 2]), Declined> {
    if bounds.step < 0 {
        return Err(format!("the loop at line {} counts down", control.line));
    }
    let step = bounds.step * length;
    let outer = scope.outer_loop(control)?.over(Bounds { step, ..bounds });
    let inside = [control.as_sum() - &outer.as_sum(), (outer.as_sum() - &control.as_sum()).plus(step - 1)];
    Ok((outer, inside))
}

/// Whether a header takes an element, or divides by a variable.
fn may_fail(Control { text, dialect, .. }: &Control) -> bool {
    let tokens = Vec::from_iter(dialect.tokens(text).into_iter().map(|own| text[own].to_ascii_lowercase()));
    let divides = |[mark, next]: &[String; 2]| {
        let marks: &[&str] = if dialect.is_fortran() { &["/", "mod", "modulo"] } else { &["/", "%"] };
        marks.contains(&&**mark) && !next.starts_with(|own: char| own.is_ascii_digit())
    };
    ["[", ".at(", ".front(", ".back("].iter().any(|own| text.contains(own))
        || tokens.array_windows().any(divides)
}

impl Order {
    /// `levels` is the new order, and `tiles` has a length for some of them.
    pub(super) fn of(
        scope: &mut Scope,
        old: &[Control],
        levels: &[usize],
        tiles: &[(usize, i64)],
    ) -> Result<Self, Declined> {
        if !tiles.is_empty() || !levels.is_sorted() {
            check_terms(old, |name| scope.kind(name).map(|own| own.trim_start_matches("const ").into()))?;
        }
        let length = |level: usize| tiles.iter().find(|(own, _)| *own == level).map(|(_, length)| *length);
        let tiles_at = levels.iter().position(|own| length(*own).is_some()).unwrap_or(0);
        let (mut order, mut known, mut inside) =
            (Self { tiles_at, ..Self::default() }, Vec::new(), vec![Vec::new(); old.len()]);
        for (place, &level) in levels.iter().enumerate() {
            for (&tiled, length) in
                levels.iter().filter_map(|own| Some((own, length(*own)?))).filter(|_| place == tiles_at)
            {
                let bounds = within(old, tiled, &levels[..place], &known)?;
                let (outer, own) = strips(scope, &old[tiled], bounds, length)?;
                known.extend(constraints(&outer));
                inside[tiled] = own.into();
                order.tiles.push(outer);
            }
            let mut control = old[level].clone();
            let is_tied = old.iter().any(|other| depends_on(&control, other) || depends_on(other, &control));
            if is_tied || !inside[level].is_empty() {
                let bounds = within(old, level, &levels[..place], &known)?;
                let all = [inside[level].clone(), constraints(&control.over(bounds.clone()))].concat();
                let bounds = pruned(&control, all, &known, bounds.step);
                if control.bounds.as_ref() != Some(&bounds) {
                    control = control.over(bounds);
                    check_sign(&control, old).or_else(|reason| {
                        if control.text.contains(" : 0)") { Err(reason) } else { Ok(()) }
                    })?;
                }
            }
            known.extend(constraints(&control));
            order.loops.push((control, level));
        }
        order.guard(old, !tiles.is_empty()).map(|()| order)
    }

    /// A header that moves out of a loop is evaluated even if that loop is empty.
    fn guard(&mut self, old: &[Control], is_tiled: bool) -> Result<(), Declined> {
        for place in 0..self.loops.len() {
            let level = self.loops[place].1;
            let left = (0..level)
                .filter(|outer| is_tiled || self.loops[place..].iter().any(|(_, own)| own == outer));
            let (left, control) = (Vec::from_iter(left.map(|outer| &old[outer])), &mut self.loops[place].0);
            let is_new = |own: &Sum| !old[..level].iter().any(|outer| outer.computed.contains(own));
            if !left.is_empty()
                && let Some(bounds) = control.bounds.clone().filter(|_| !control.is_signed)
                && control.computed.iter().any(|own| own.subtracts() && is_new(own))
                && check_sign(control, old).is_ok()
            {
                control.computed.retain(|own| !is_new(own));
                *control = control.over(bounds);
            }
            let may_fail = may_fail(control);
            for outer in left.into_iter().filter(|_| may_fail) {
                let is_apart = old.iter().all(|other| !depends_on(outer, other));
                let Bounds { lowest, highest, .. } =
                    outer.counted().ok().filter(|_| is_apart).ok_or_else(|| {
                        format!(
                            "the header at line {} might fail where the loop around it is empty",
                            control.line
                        )
                    })?;
                let condition = outer.at_most(&lowest[0], &highest[0]);
                self.conditions.extend((!self.conditions.contains(&condition)).then_some(condition));
            }
        }
        Ok(())
    }
}
