//! Where the source has the accesses that the code has between a kernel's loops.
//!
//! A compiler moves loads up and stores down, out of loops, and drops those that repeat. So an access may stand for
//! several in the source. Each that cannot be ruled out is assumed, and a plan must be legal with all of them.

use stridescope_program::syntax::Use;

use super::Side;
use super::draft::Draft;
use crate::advice::model::Reference;
use crate::advice::occurrence::Occurrence;
use crate::advice::source::SourceLoop;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Home {
    /// Directly in a level's loop, on one side of the next.
    Beside(usize, Side),
    Body,
}

impl Home {
    /// Within an iteration of the outermost loop.
    fn order(self) -> (i8, isize) {
        match self {
            Self::Beside(level, Side::Before) => (0, level.cast_signed()),
            Self::Body => (1, 0),
            Self::Beside(level, Side::After) => (2, -level.cast_signed()),
        }
    }
}

/// The uses that stand directly in `outer`, or in its other loops, on one side of `inner`.
pub(super) fn beside<'s>(
    outer: &'s SourceLoop,
    inner: &'s SourceLoop,
    side: Side,
) -> impl Iterator<Item = &'s Use> + Clone {
    outer.uses().filter(move |each| {
        let is_inside = outer.function.loops_from(each.in_loop).any(|index| index == inner.index);
        // A header's step runs last.
        let is_step =
            each.in_loop == Some(outer.index) && each.span.start < outer.own().body_start && each.writes();
        let is_after = each.span.start >= inner.own().span.end || is_step;
        !is_inside && is_after == (side == Side::After)
    })
}

/// The homes of a reference at a level. The first is the likeliest.
pub(super) fn homes(
    draft: &Draft,
    occurrence: &Occurrence,
    reference: &Reference,
    level: usize,
    side: Side,
) -> Vec<Home> {
    let leaf = occurrence.kernel.innermost();
    let own = Home::Beside(level, side);
    let across = match (side, reference.writes) {
        (Side::Before, false) => Some(Home::Beside(level, Side::After)),
        (Side::After, true) => Some(Home::Beside(level, Side::Before)),
        _ => None,
    };
    let deeper =
        (level + 1..leaf).flat_map(|inner| [Side::Before, Side::After].map(|side| Home::Beside(inner, side)));
    let mut all: Vec<Home> = [own, Home::Body].into_iter().chain(deeper).chain(across).collect();
    // The outer loops may lie in a caller, and the source of the inner ones still tells what stands in those.
    let Some((top, loops)) = (level..=leaf).find_map(|top| Some((top, occurrence.written(top)?))) else {
        return all;
    };

    let uses_at = |home: Home| -> Vec<&Use> {
        match home {
            Home::Body => loops[leaf - top].fixed_elements(loops[usize::from(top == level)]).collect(),
            Home::Beside(at, _) if at < top => Vec::new(),
            Home::Beside(at, side) => beside(loops[at - top], loops[at - top + 1], side)
                .filter(|each| each.subscript.is_some())
                .collect(),
        }
    };
    let has_call = |home: Home| {
        home == Home::Body && loops[0].uses().any(|each| each.role == stridescope_program::syntax::Role::Call)
    };
    // A name without a subscript may stand for an element: a Fortran argument, a C++ reference.
    let (innermost, location) = (loops[leaf - top], draft.location(reference));
    let body = innermost.own().body_start..innermost.own().span.end;
    let is_alias = reference.stride(level) != 0 && innermost.frame_in(draft.facts, &body, location).is_some();
    all.retain(|home| {
        has_call(*home)
            || *home == Home::Body && is_alias
            || matches!(home, Home::Beside(at, _) if *at < top)
            || uses_at(*home).iter().any(|each| if reference.writes { each.writes() } else { each.reads() })
    });
    let is_written_at = |home: &Home| {
        uses_at(*home).iter().any(|each| loops[0].frame_in(draft.facts, &each.statement, location).is_some())
    };
    if let Some(place) =
        all.iter().position(is_written_at).filter(|_| !draft.rotated.contains(&reference.site))
    {
        let home = all.remove(place);
        // Of two equal loads the first stays, and of two equal stores the last.
        all.retain(|other| (other.order() < home.order()) == reference.writes);
        all.insert(0, home);
    }
    if all.is_empty() { vec![Home::Body] } else { all }
}
