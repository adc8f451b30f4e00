//! What each scalar of the source needs before its loops are reordered. Scalar evolution proves that the values
//! allow it; this finds their names.

use std::sync::Arc;

use stridescope_program::syntax::{self, Role, Use};

use super::Side;
use super::between::beside;
use crate::advice::source::SourceLoop;

/// What stands on one side of an inner loop, or else the body.
pub(super) struct Section<'s> {
    /// Counted from the band's outermost loop.
    pub(super) depth: usize,
    pub(super) side: Option<Side>,
    pub(super) uses: Vec<&'s Use>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Need {
    Nothing,
    /// It is a function of the indices.
    Compute,
    /// It is a function of the indices and of elements of arrays.
    Reread,
    /// An element for each iteration of the loops down to this depth.
    Expand(usize),
    /// It runs on through the nest in some other way.
    Doubt,
}

/// The same loops, with each element that they write and that stays in one place, such as `*sum`, as a scalar.
pub(super) fn with_fixed_elements_as_scalars(loops: &[&SourceLoop]) -> Vec<SourceLoop> {
    let (top, mut function) = (loops[0], (*loops[0].function).clone());
    let written: Vec<&Use> = top.fixed_elements(top).filter(|each| each.writes()).collect();
    for each in function
        .uses
        .iter_mut()
        .filter(|each| written.iter().any(|own| (&own.name, &own.subscript) == (&each.name, &each.subscript)))
    {
        let text = each.subscript.take().unwrap_or_default().text;
        each.name =
            if text.is_empty() { format!("*{}", each.name) } else { format!("{}[{text}]", each.name) };
    }
    let function = Arc::new(function);
    loops.iter().map(|own| SourceLoop { function: function.clone(), ..(*own).clone() }).collect()
}

/// In the order in which they run.
pub(super) fn sections<'s>(band: &[&'s SourceLoop]) -> Vec<Section<'s>> {
    let on = |side: Side| {
        let section = move |(depth, [outer, inner]): (usize, &[&'s SourceLoop; 2])| Section {
            depth,
            side: Some(side),
            uses: beside(outer, inner, side).collect(),
        };
        band.array_windows().enumerate().map(section).collect::<Vec<_>>()
    };
    let body = Section { depth: band.len() - 1, side: None, uses: band[band.len() - 1].uses().collect() };
    on(Side::Before).into_iter().chain([body]).chain(on(Side::After).into_iter().rev()).collect()
}

/// Whether each iteration of a loop gives a scalar a value before it reads it.
pub(super) fn is_private(own: &SourceLoop, name: &str) -> bool {
    !syntax::takes_in(own.uses().filter(|each| each.name == name && each.is_scalar()))
}

/// The scalars that the band changes, other than the variables of loops.
pub(super) fn changed(top: &SourceLoop) -> Vec<&str> {
    let is_index = |name: &str| {
        let mut inside = top.function.loops.iter().filter(|each| top.own().span.contains(&each.span.start));
        inside.any(|each| each.variable.as_deref() == Some(name))
    };
    let mut names: Vec<&str> = Vec::new();
    for each in top.uses().filter(|each| each.is_scalar() && each.writes() && !is_index(&each.name)) {
        names.extend((!names.contains(&each.name.as_str())).then_some(each.name.as_str()));
    }
    names
}

pub(super) fn is_subscript(top: &SourceLoop, name: &str) -> bool {
    top.uses()
        .filter_map(|each| each.subscript.as_ref())
        .any(|subscript| subscript.names.iter().any(|own| own == name))
}

/// Whether a use adds the same in every iteration.
pub(super) fn is_step(top: &SourceLoop, each: &Use) -> bool {
    let is_fixed = |name: &String| !name.is_empty() && !top.changes(name);
    matches!(&each.role, Role::Advance(amount) if amount.iter().all(is_fixed)) && !each.is_conditional
}

pub(super) fn need(top: &SourceLoop, sections: &[Section], name: &str) -> Need {
    let own = |section: &Section<'_>| {
        section.uses.iter().filter(|each| each.name == name && each.is_scalar()).count()
    };
    let all = sections.iter().flat_map(|section| section.uses.iter().map(move |each| (section, *each)));
    let uses: Vec<(&Section, &Use)> = all.filter(|(_, each)| each.name == name && each.is_scalar()).collect();
    let using: Vec<&Section> = sections.iter().filter(|section| own(section) > 0).collect();
    let first_in = |section: &Section| {
        uses.iter()
            .map(|(own, each)| (*own, *each))
            .find(|(own, each)| std::ptr::eq(*own, section) && each.role != Role::Declare)
    };
    let writes = || uses.iter().filter(|(_, each)| each.writes());
    let takes_in = |section: &&Section| {
        first_in(section).is_some_and(|(_, first)| first.reads() || first.is_conditional)
    };
    let (is_read, is_stepped) =
        (uses.iter().any(|(_, each)| each.role == Role::Read), writes().all(|(_, each)| is_step(top, each)));
    let deepest =
        using.iter().filter(|section| section.side.is_some()).map(|section| section.depth).max().unwrap_or(0);

    // Does a value come in from an earlier iteration of the outermost loop?
    if !is_private(top, name) {
        let statement_stores = |each: &Use| {
            top.uses()
                .any(|other| other.statement == each.statement && other.subscript.is_some() && other.writes())
        };
        let is_update = |each: &Use| {
            let mut set =
                top.uses().filter(|other| other.statement == each.statement && other.writes()).peekable();
            set.peek().is_some() && set.all(|other| other.name == name)
        };
        let shapes_results = is_subscript(top, name)
            || uses
                .iter()
                .any(|(_, each)| each.role == Role::Read && (statement_stores(each) || !is_update(each)));
        return match &using[..] {
            _ if !is_read => Need::Nothing,
            [only] if only.side.is_some() => Need::Nothing,
            _ if writes().all(|(section, _)| section.side == Some(Side::Before) && section.depth == 0)
                && !is_subscript(top, name) =>
            {
                Need::Expand(0)
            }
            _ if is_stepped => Need::Compute,
            [_] if !shapes_results => Need::Nothing,
            _ => Need::Doubt,
        };
    }
    if !using.iter().skip(1).any(takes_in) {
        return Need::Nothing;
    }
    let Some(&(section, first)) = writes().next().filter(|(section, first)| {
        section.side == Some(Side::Before) && first.role == Role::Write && !first.is_conditional
    }) else {
        return Need::Expand(deepest);
    };
    let statement: Vec<&&Use> =
        section.uses.iter().filter(|each| each.statement == first.statement).collect();
    let is_steady = |each: &&&Use| match each.role {
        Role::Read if each.is_scalar() => {
            each.name != name
                && top
                    .uses()
                    .filter(|other| other.name == each.name && other.is_scalar() && other.writes())
                    .all(|other| {
                        other.span.start < first.span.start
                            && !other.is_conditional
                            && other.role == Role::Write
                            || !changed(top).contains(&&*other.name)
                    })
        }
        Role::Read | Role::Declare | Role::Write => each.is_scalar() || each.role == Role::Read,
        _ => false,
    };
    let is_in_band = first.in_loop.is_some_and(|index| {
        top.function.loops[index].span.contains(&sections[sections.len() / 2].uses[0].span.start)
    });
    // A call may change it, and so may a pointer if the body never names it.
    let may_be_changed =
        top.uses().any(|each| each.role == Role::Call) || using.iter().all(|section| section.side.is_some());
    let reads_elements = statement.iter().any(|each| each.subscript.is_some());
    match writes().count() {
        _ if may_be_changed || !is_in_band || !statement.iter().all(is_steady) => Need::Expand(deepest),
        1 if reads_elements => Need::Reread,
        1 => Need::Compute,
        _ if !reads_elements
            && is_subscript(top, name)
            && writes().skip(1).all(|(_, each)| is_step(top, each)) =>
        {
            Need::Compute
        }
        _ => Need::Expand(deepest),
    }
}
