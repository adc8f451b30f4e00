//! Fusion: neighbouring nests become one, each perhaps some iterations behind the first.

use super::band::Band;
use super::bounds::{check_sign, is_rectangular};
use super::control::{Bounds, Control};
use super::scope::Scope;
use super::source::Declined;
use super::sum::Sum;
use super::tokens::Dialect;
use super::tree::{Head, Item, Kind, any_mentions, jumps, scoped};
use crate::syntax::root_of;
use crate::syntax::{Role, Use};

/// A shorter body is repeated for the first and the last iterations, which leaves the merged loop free of tests.
const MAX_REPEATED_LINES: usize = 6;

struct Member {
    band: Band,
    /// The comments that stood above it.
    above: Option<Item>,
    delay: i64,
}

/// Gives a nest the variables of the first.
fn rename(scope: &mut Scope, band: &mut Band, first: &[Control]) -> Result<(), Declined> {
    for (level, wanted) in first.iter().enumerate() {
        let (own, dialect) = (band.controls[level].clone(), band.dialect);
        if own.bound_names == wanted.bound_names {
            continue;
        }
        let is_taken = !band.sections_with(&wanted.variable).is_empty()
            || band.controls.iter().any(|other| dialect.mentions(&other.text, &wanted.variable));
        if is_taken || !is_rectangular(&band.controls) {
            return Err(format!(
                "the loop at line {} cannot take the variable `{}`",
                own.line, wanted.variable
            ));
        }
        scope.check_in_sight(&own.variable)?;
        band.edit(&|text| dialect.replaced(text, &own.variable, &wanted.variable));
        let mut renamed = wanted.clone();
        renamed.computed.clone_from(&own.computed);
        renamed.is_signed &= own.is_signed;
        band.controls[level] = renamed.over(own.counted()?.clone());
        scope.needs.unused.push(own.key());
    }
    Ok(())
}

/// One after another. A body gets a block of its own if a later one uses a name that it declares.
fn joined(members: &[Member], bodies: Vec<Vec<Item>>) -> Vec<Item> {
    let body = |(number, own): (usize, &Vec<Item>)| {
        let is_used = |name: &str| {
            bodies[number + 1..].iter().any(|later| any_mentions(later, members[0].band.dialect, name))
        };
        let clashes = own.iter().flat_map(Item::declared).any(|each| is_used(&each.name));
        let mut items = if clashes { scoped(own.clone()) } else { own.clone() };
        if let (Some(Item { kind: Kind::Verbatim(lines), .. }), Some(first)) =
            (&members[number].above, items.first_mut())
        {
            let indent = first.lead.rsplit('\n').next().unwrap_or_default();
            let keeps_margin = |line: &str| {
                line.trim_ascii().is_empty()
                    || members[0].band.dialect.is_comment_line(line)
                    || line.starts_with('#')
            };
            let line = |own: &str| {
                if keeps_margin(own) {
                    format!("\n{own}")
                } else {
                    format!("\n{indent}{}", own.trim_ascii_start())
                }
            };
            first.lead = lines.split('\n').map(line).collect::<String>() + &first.lead;
        }
        items
    };
    bodies.iter().enumerate().flat_map(body).collect()
}

/// The least and the greatest of some sums that differ by constants.
fn ends(sums: &[Sum]) -> Result<[Sum; 2], Declined> {
    let gaps: Option<Vec<i64>> = sums.iter().map(|own| (own.clone() - &sums[0]).as_constant()).collect();
    let gaps = gaps.ok_or("the loops' bounds differ by more than a constant")?;
    Ok([gaps.iter().min(), gaps.iter().max()].map(|gap| sums[0].clone().plus(*gap.unwrap_or(&0))))
}

/// Merges only the outermost loops, whose bounds or delays differ.
fn shifted(scope: &Scope, members: &[Member]) -> Result<Vec<Item>, Declined> {
    let (first, mut control) = (&members[0].band, members[0].band.controls[0].clone());
    control.computed.extend(members.iter().flat_map(|own| own.band.controls[0].computed.clone()));
    let range = |own: &Member| {
        own.band.controls[0].simple().map(|(low, high)| (low.plus(own.delay), high.plus(own.delay)))
    };
    let (lows, highs): (Vec<Sum>, Vec<Sum>) = members.iter().map(range).collect::<Result<_, _>>()?;
    let is_alike = |own: &Member| own.band.controls[0].is_signed == control.is_signed;
    let (are_apart, [start, all_start]) = (ends(&highs).is_err(), ends(&lows)?);
    let [one_end, end] = ends(&highs).or_else(|reason| {
        let mut limits = Vec::new();
        let each = highs.iter().map(|own| own.clone().plus((!control.dialect.is_fortran()).into()));
        each.for_each(|own| limits.extend((!limits.contains(&own)).then_some(own)));
        let last = Sum::term(control.dialect, &control.extreme(&limits, "max"));
        let last = last.plus(-i64::from(!control.dialect.is_fortran()));
        if members.iter().all(is_alike) { Ok([last.clone(), last]) } else { Err(reason) }
    })?;
    if members.iter().any(|own| own.delay != 0 && !is_rectangular(&own.band.controls)) {
        return Err("an inner loop's bounds change with the loop to delay".into());
    }
    members.iter().try_for_each(|own| check_sign(&own.band.controls[0], &own.band.controls))?;
    control.is_signed = members.iter().all(|own| own.band.controls[0].is_signed);
    scope.check_in_sight(&control.variable)?;
    let inside = |own: &Member| {
        let body = own
            .band
            .body()
            .iter()
            .map(|item| item.edited(&|text| scope.shifted(text, &control.variable, -own.delay)));
        own.band.rebuilt(&own.band.as_written()[1..], body.collect())
    };
    let lines = members
        .iter()
        .flat_map(|own| own.band.body())
        .filter_map(Item::statement)
        .map(|own| own.lines.clone().count());
    if are_apart || first.innermost() > 0 || lines.sum::<usize>() > MAX_REPEATED_LINES {
        let guarded = |(own, (low, high)): (&Member, (&Sum, &Sum))| {
            let tests = [
                (*low != start).then(|| control.at_most(low, &control.as_sum())),
                (*high != end).then(|| control.at_most(&control.as_sum(), high)),
            ];
            match &Vec::from_iter(tests.into_iter().flatten())[..] {
                [] => inside(own),
                all => vec![Item::around(Head::If(control.all_of(all)), inside(own))],
            }
        };
        let bodies = members.iter().zip(lows.iter().zip(&highs)).map(guarded).collect();
        return Ok(vec![Item::in_loop(
            &control.between(start.clone(), end.clone()),
            joined(members, bodies),
        )]);
    }
    let part = |own: &Member, lowest: &[&Sum], highest: &[&Sum]| {
        let back = |sums: &[&Sum]| sums.iter().map(|sum| (*sum).clone().plus(-own.delay)).collect();
        let bounds = Bounds { lowest: back(lowest), highest: back(highest), step: 1 };
        Item::in_loop(&control.over(bounds), own.band.body().iter().map(Item::bare).collect())
    };
    let all = || members.iter().zip(lows.iter().zip(&highs));
    let (before, after) = (all_start.clone().plus(-1), one_end.clone().plus(1));
    let early = all()
        .filter(|(_, (low, _))| **low != all_start)
        .map(|(own, (low, high))| part(own, &[low], &[high, &before]));
    let late = all()
        .filter(|(_, (_, high))| **high != one_end)
        .map(|(own, (_, high))| part(own, &[&after, &all_start], &[high]));
    let merged = first.rebuilt(
        &[(control.between(all_start.clone(), one_end.clone()), 0)],
        joined(members, members.iter().map(inside).collect()),
    );
    Ok(early.chain(merged).chain(late).collect())
}

fn uses_in(item: &Item) -> Vec<&Use> {
    match &item.kind {
        Kind::Compound(own) => own.body.iter().flat_map(uses_in).collect(),
        _ => item.uses().iter().collect(),
    }
}

fn is_part_of(name: &str, whole: &str) -> bool {
    name.strip_prefix(whole).is_some_and(|rest| rest.starts_with(['.', '-', '%']))
}

/// Whether one of two items sets what the other names. Unless `with_elements`, only scalars count.
fn meet(items: [&Item; 2], dialect: Dialect, with_elements: bool) -> bool {
    [[0, 1], [1, 0]].into_iter().any(|[own, other]| {
        let set = uses_in(items[own])
            .into_iter()
            .filter(|each| each.writes() && (with_elements || each.is_scalar()));
        let is_local = |at: usize, name: &str| {
            let declares = |each: &&Use| each.name == name && each.role == Role::Declare;
            items[at].statement().is_none() && uses_in(items[at]).iter().any(declares)
        };
        // One member of a record leaves its others alone.
        let is_other_member = |set: &Use, root: &str| {
            let (all, member) = (uses_in(items[other]), set.name.rsplit(['.', '>', '%']).next());
            set.is_scalar()
                && root != set.name
                && member.is_some_and(|own| !items[other].has_word(dialect, own))
                && all.iter().all(|each| {
                    each.role != Role::Call && !each.is_implied && !is_part_of(&set.name, &each.name)
                })
        };
        { set }.any(|each| {
            let name = root_of(&each.name);
            items[other].mentions(dialect, name)
                && !is_local(own, name)
                && !is_local(other, name)
                && !is_other_member(each, name)
        })
    })
}

/// The nests, the statements between them that move ahead, and those that must wait for an earlier nest.
fn sorted(items: Vec<Item>, dialect: Dialect) -> Result<[Vec<Item>; 3], Declined> {
    let [mut nests, mut ahead, mut behind]: [Vec<Item>; 3] = Default::default();
    for item in items {
        let waiting = behind.iter().find(|own| meet([own, &item], dialect, true));
        match (&item.kind, waiting) {
            (Kind::Compound(_), Some(own)) => {
                return Err(format!(
                    "line {} needs one loop's result before the next starts",
                    own.first_line()
                ));
            }
            (Kind::Compound(_), None) => nests.push(item),
            (_, None) if !nests.iter().any(|own| meet([own, &item], dialect, false)) => ahead.push(item),
            _ if item.uses().iter().any(|each| each.role == Role::Call) => {
                return Err(format!("the call at line {} would have to move", item.first_line()));
            }
            _ => behind.push(item),
        }
    }
    Ok([nests, ahead, behind])
}

/// `items` are the nests and what stands between them.
pub(super) fn fuse(scope: &mut Scope, items: Vec<Item>, delays: &[i64]) -> Result<Vec<Item>, Declined> {
    if let Some(own) = items.iter().position(Item::has_directive) {
        return Err(format!("a directive stands before statement {} of those to merge", own + 1));
    }
    let [nests, mut ahead, behind] = sorted(items, scope.source.dialect)?;
    let mut members: Vec<Member> = Vec::new();
    for (mut item, delay) in nests.into_iter().zip(delays) {
        let above = item.take_comments();
        let mut band = Band::of(item)?;
        let (line, dialect) = (band.controls[0].line, band.dialect);
        if !band.is_perfect() || jumps(band.body(), dialect) {
            return Err(format!(
                "the loop at line {line} holds more than its inner loop, or can skip part of an iteration"
            ));
        }
        let later = ahead.iter().filter(|own| own.first_line() > line).flat_map(Item::declared);
        if let Some(own) = { later }.find(|own| {
            !band.sections_with(&own.name).is_empty()
                || band.controls.iter().any(|each| each.reads(&own.name))
        }) {
            return Err(format!("`{}` is declared again between the loops", own.name));
        }
        members.first().map(|first| rename(scope, &mut band, &first.band.controls)).transpose()?;
        members.push(Member { band, above, delay: *delay });
    }
    ahead.splice(..0, members[0].above.take());
    let first = &members[0].band;
    let is_same = |(own, other): (&Control, &Control)| {
        own.dialect.key(&own.text) == own.dialect.key(&other.text)
            || own.bounds.is_some() && own.bounds == other.bounds
    };
    let merged = match members
        .iter()
        .all(|own| own.delay == 0 && own.band.controls.iter().zip(&first.controls).all(is_same))
    {
        true => first.rebuilt(
            &first.as_written(),
            joined(&members, members.iter().map(|own| own.band.body().into()).collect()),
        ),
        false => shifted(scope, &members)?,
    };
    Ok([ahead, merged, behind].concat())
}
