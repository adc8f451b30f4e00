//! What each scalar of the source needs before its loops are reordered. Scalar evolution proves that the values
//! allow it; this finds their names.

use std::sync::Arc;

use stridescope_program::syntax::{self, Role, Subscript, Use};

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
    /// It runs on ahead of the inner loops, which need its value in each iteration of the outermost.
    Save,
    /// It runs on through the nest in some other way.
    Doubt,
}

/// Whether the same elements of an array are used in every iteration of a band.
fn stays_throughout(band: &[&SourceLoop], array: &str) -> bool {
    let mut moving = changed(band[0]);
    moving.extend(band.iter().filter_map(|own| own.own().variable.as_deref()));
    // A header may bind a reference beside its index.
    let is_bound =
        |each: &&Use| each.role == Role::Declare && band.iter().any(|own| own.own().span == each.span);
    moving.extend(band[0].uses().filter(is_bound).map(|each| &*each.name));
    let mut subscripts =
        band[0].uses().filter(|each| each.name == array).filter_map(|each| each.subscript.as_ref());
    subscripts.all(|own| !own.names.iter().any(|name| moving.contains(&name.as_str())))
}

/// A scalar or a fixed element that an iteration of a loop takes from the one before, and that is no mere counter.
pub(super) fn carried(own: &SourceLoop) -> Option<String> {
    let own = &with_fixed_elements_as_scalars(&[own])[0];
    let is_carried = |name: &&str| {
        let uses = || own.uses().filter(|each| each.name == *name && each.is_scalar());
        !is_private(own, name)
            && uses().any(|each| each.role == Role::Read)
            && !uses().filter(|each| each.writes()).all(|each| is_step(own, each))
    };
    changed(own).into_iter().find(is_carried).map(String::from)
}

/// The same loops, with each element that they write and that stays in one place, such as `*sum`, as a scalar.
pub(super) fn with_fixed_elements_as_scalars(loops: &[&SourceLoop]) -> Vec<SourceLoop> {
    let (top, mut function) = (loops[0], (*loops[0].function).clone());
    // One that is also reached as part of a section, or by a short loop, stays an element of its array.
    let is_apart = |own: &&Use| {
        let mut others =
            top.uses().filter(|each| each.name == own.name).filter_map(|each| each.subscript.as_ref());
        let is_single = |other: &Subscript| {
            !other.text.contains(':') && !other.names.iter().any(|name| top.changes(name))
        };
        others.all(is_single) || !stays_throughout(loops, &own.name)
    };
    let written: Vec<&Use> = top.fixed_elements(top).filter(|each| each.writes()).filter(is_apart).collect();
    for each in function
        .uses
        .iter_mut()
        .filter(|each| written.iter().any(|own| (&own.name, &own.subscript) == (&each.name, &each.subscript)))
    {
        let text = each.subscript.take().unwrap_or_default().text;
        each.name = match text.chars().next() {
            None => format!("*{}", each.name),
            Some('(') if text.ends_with(')') => format!("{}{text}", each.name),
            Some(_) => format!("{}[{text}]", each.name),
        };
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

/// The arrays that pass between sections, and are the same in every iteration of the band. A compiler may keep such a
/// one in registers. Each comes with the sections that write it, and the depth of the deepest that uses it.
pub(super) fn scratch_arrays<'s>(
    band: &[&SourceLoop],
    sections: &'s [Section<'s>],
) -> Vec<(&'s str, Vec<&'s Section<'s>>, usize)> {
    let mut found = Vec::<(&str, _, _)>::new();
    let stays = |each: &Use| each.subscript.is_some() && stays_throughout(band, &each.name);
    for store in sections.iter().flat_map(|section| &section.uses).filter(|each| each.writes() && stays(each))
    {
        let with = |is_wanted: fn(&Use) -> bool| {
            let holds = move |own: &&Section| {
                own.uses
                    .iter()
                    .any(|each| each.name == store.name && each.subscript.is_some() && is_wanted(each))
            };
            sections.iter().filter(holds)
        };
        let deepest = with(|_| true).filter(|own| own.side.is_some()).map(|own| own.depth).max();
        if let Some(deepest) = deepest
            .filter(|_| with(|_| true).count() > 1 && found.iter().all(|(name, ..)| *name != store.name))
        {
            found.push((store.name.as_str(), with(Use::writes).collect(), deepest));
        }
    }
    found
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
                Need::Save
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
