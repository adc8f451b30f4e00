//! Distribution: the statements of one loop go to several, each with the scalars that it needs.

use super::band::Band;
use super::openmp::Directive;
use super::source::Declined;
use super::tree::{Item, any_mentions, jumps};
use crate::syntax::{Use, takes_in};

/// `parts` has the lines of each new loop's stores.
pub(super) fn distribute(
    top: Item,
    parts: &[Vec<u32>],
    directive: Option<&Directive>,
) -> Result<Vec<Item>, Declined> {
    let band = Band::of(top)?;
    let (body, dialect, line) = (band.body(), band.dialect, band.controls[0].line);
    if jumps(body, dialect) || body.iter().any(Item::has_directive) {
        return Err(format!("the loop at line {line} has a jump or a directive in its body"));
    }
    let uses = || body.iter().flat_map(Item::uses);
    let is_store = |each: &Use| each.writes() && !each.is_scalar();
    let mut homes = Vec::new();
    for item in body {
        let holds = |part: &usize| {
            item.statement().is_some_and(|own| parts[*part].iter().any(|line| own.lines.contains(line)))
        };
        let (own, at) = (Vec::from_iter((0..parts.len()).filter(holds)), item.first_line());
        let reads_stored = item
            .uses()
            .iter()
            .any(|each| !each.is_scalar() && uses().any(|other| is_store(other) && other.name == each.name));
        let sets = || item.uses().iter().filter(|each| each.is_scalar() && each.writes());
        let is_carried =
            sets().any(|set| takes_in(uses().filter(|each| each.is_scalar() && each.name == set.name)));
        homes.push(match own[..] {
            [part] if sets().next().is_none() => Some(part),
            [] if !reads_stored && !is_carried => None,
            [_, _, ..] => {
                return Err(format!("the statement at line {at} would have to be cut into several"));
            }
            _ => return Err(format!("what line {at} computes would be needed in several of the loops")),
        });
    }
    let repeated = directive.map(Directive::repeated).transpose()?;
    let mut is_written = vec![false; body.len()];
    let own_loop = |part: usize| {
        let mut items: Vec<Item> = Vec::new();
        for (at, item) in body.iter().enumerate().rev() {
            let is_needed = item
                .uses()
                .iter()
                .any(|each| item.sets(&each.name) && any_mentions(&items, dialect, &each.name));
            // What no part needs may be used after the loop.
            let is_left = part + 1 == parts.len() && (!is_written[at] || item.declared().is_empty());
            if homes[at].map_or(is_needed || is_left, |own| own == part) {
                items.insert(
                    0,
                    if std::mem::replace(&mut is_written[at], true) { item.bare() } else { item.clone() },
                );
            }
        }
        let own = if part == 0 {
            band.rebuilt(&band.as_written(), items).remove(0)
        } else {
            Item::in_loop(&band.controls[0], items)
        };
        let directive = if part == 0 { directive } else { repeated.as_ref() };
        directive.map_or_else(|| vec![own.clone()], |directive| directive.on(own.clone()))
    };
    Ok((0..parts.len()).flat_map(own_loop).collect())
}
