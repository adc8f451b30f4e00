//! Computes a scalar from the loops' variables wherever it is used.

use super::band::Band;
use super::bounds::is_rectangular;
use super::scope::Scope;
use super::source::Declined;
use super::sum::{Sum, tight};
use super::tree::{Item, Kind, any_mentions};
use crate::syntax::Role;

fn advances(item: &Item, key: &str) -> bool {
    item.uses().iter().any(|each| each.name == key && matches!(each.role, Role::Advance(_)))
}

fn assigns(item: &Item, key: &str) -> bool {
    item.uses().iter().any(|each| each.name == key && each.is_scalar() && each.role == Role::Write)
}

/// Gives each name that is declared together with this one a declaration of its own.
pub(super) fn set_apart(band: &mut Band, key: &str) {
    let split = |own: &Item| {
        if own.declared().iter().any(|own| own.name == key) { own.split() } else { vec![own.clone()] }
    };
    band.sections.iter_mut().for_each(|own| *own = own.iter().flat_map(split).collect());
}

/// What a statement adds to a variable.
fn amount(band: &Band, item: &Item, key: &str) -> Option<Sum> {
    let (dialect, text) = (band.dialect, &item.statement().filter(|own| own.is_simple)?.text);
    let mut own = item.uses().iter().filter(|each| each.name == key && each.is_scalar() && each.writes());
    own.next().filter(|first| !first.is_conditional && own.next().is_none())?;
    let plain = dialect.key(text);
    for (mark, step) in [("++", 1), ("--", -1)].into_iter().filter(|_| dialect.is_c_family()) {
        let is_beside = |at: &std::ops::Range<usize>| {
            text[at.end..].starts_with(mark) || text[..at.start].ends_with(mark)
        };
        if dialect.places(text, key).iter().any(is_beside) {
            return Some(Sum::default().plus(step));
        }
    }
    let (form, sign) =
        [("+=", 1), ("-=", -1), (&format!("={key}+"), 1)].into_iter().find_map(|(form, sign)| {
            plain.strip_prefix(key)?.starts_with(form).then(|| (form.chars().last(), sign))
        })?;
    let rest = text.split_once(form?)?.1.trim_ascii().trim_end_matches(';');
    let varies = |name: &str| dialect.mentions(rest, name);
    let is_fixed = !band.controls.iter().any(|own| varies(&own.variable))
        && !band.items().flat_map(|(_, own)| own.uses()).any(|each| each.writes() && varies(&each.name));
    let sum = rest
        .parse()
        .map_or_else(|_| Sum::term(dialect, &tight(dialect, rest)), |own| Sum::default().plus(own));
    is_fixed.then(|| sum.times(sign))
}

fn product(scope: &Scope, a: &Sum, b: &Sum) -> Sum {
    let dialect = scope.source.dialect;
    // An `int` may not hold what a running index reaches.
    let cast = if dialect.is_c_family() && a.terms.iter().any(|own| scope.is_int(&own.text)) {
        "(long)"
    } else {
        ""
    };
    // Rust converts nothing by itself, and a step that is cast suggests indices of another type.
    let is_cast = dialect.is_rust() && b.text().contains(" as usize");
    match b.as_constant() {
        _ if is_cast => Sum::term(
            dialect,
            &format!("{} as usize * {}", tight(dialect, &a.text()), tight(dialect, &b.text())),
        ),
        Some(factor) if factor.abs() == 1 => a.times(factor),
        _ => Sum::term(
            dialect,
            &format!("{cast}{} * {}", tight(dialect, &a.text()), tight(dialect, &b.text())),
        ),
    }
}

/// For a variable that runs on by a fixed step. Gives what must come before the nest.
fn compute_counter(scope: &mut Scope, band: &mut Band, key: &str) -> Result<Option<Item>, Declined> {
    let (dialect, unclear) =
        (band.dialect, || format!("`{key}` advances in a way for which no formula is written"));
    let steps = Vec::from_iter(band.items().filter(|(_, own)| advances(own, key)));
    let (section, depth) = (steps[0].0, band.depth_of(steps[0].0));
    let each = steps.iter().map(|(own, item)| amount(band, item, key).filter(|_| *own == section));
    let step = each
        .collect::<Option<Vec<Sum>>>()
        .ok_or_else(unclear)?
        .iter()
        .fold(Sum::default(), |all, own| all + own);
    let reset = match Vec::from_iter(band.items().filter(|(_, own)| assigns(own, key)))[..] {
        [] => None,
        [(own, item)] if own < depth && item.value_of(dialect, key).is_some() => Some((own, item.clone())),
        _ => return Err(unclear()),
    };
    let first = reset.as_ref().map_or(0, |(own, _)| own + 1);
    let is_live = reset.as_ref().is_none_or(|(_, own)| own.declared().is_empty()) && scope.is_used_later(key);
    let users = Vec::from_iter(band.sections_with(key).into_iter().filter(|own| own + 1 != first));
    let value = reset.as_ref().and_then(|(_, own)| own.value_of(dialect, key));
    let is_steady = band.items().flat_map(|(_, own)| own.uses()).all(|each| {
        !each.writes() || each.name == key || value.is_none_or(|own| !dialect.mentions(own, &each.name))
    });
    if !is_rectangular(&band.controls[first..=depth])
        || is_live && (reset.is_some() || !is_rectangular(&band.controls))
        || users.iter().any(|own| band.depth_of(*own) < depth)
        || !is_steady
    {
        return Err(unclear());
    }
    let mut rank = Sum::default();
    for own in &band.controls[first..=depth] {
        let (low, high) = own.simple()?;
        let earlier =
            if rank.terms.is_empty() { rank } else { product(scope, &rank, &(high - &low).plus(1)) };
        rank = earlier + &(own.as_sum() - &low);
    }
    let (start, setup) = match value {
        Some(value) => (value.to_owned(), None),
        None => {
            let name = scope.fresh(&format!("{key}_start"));
            let copy = scope.define(&name, key)?;
            (name, Some(copy))
        }
    };
    let is_sum = dialect.tokens(&start).iter().all(|own| !"<>?&|^".contains(&start[own.clone()]));
    let start = Sum::term(dialect, &if is_sum { start } else { tight(dialect, &start) });
    let formula = if start.text() == "0" { Sum::default() } else { start } + &product(scope, &rank, &step);
    for own in users {
        let value = (formula.clone() + &step.times((own > section).into())).text();
        let items = &mut band.sections[own];
        let is_spare = |own: &Item| {
            !is_live
                && !own.has_comment()
                && own.uses().iter().all(|each| each.name != key || each.writes())
                && own.uses().iter().all(|each| each.name == key || !each.writes())
        };
        if let Some(last) =
            items.iter().rposition(|own| own.mentions(dialect, key)).filter(|at| is_spare(&items[*at]))
        {
            items.remove(last);
        }
        let head = reset.iter().flat_map(|(_, own)| own.declared()).next().map_or(key, |own| &own.head);
        let is_changed = items.iter().any(|own| own.sets(key));
        let head = if is_changed { head.into() } else { head.replacen("let mut ", "let ", 1) };
        if any_mentions(items, dialect, key) {
            let mut line = Item::line(dialect.statement(&format!("{head} = {value}")));
            if let (Kind::Statement(own), Some((_, reset))) = (&mut line.kind, &reset) {
                own.declared = reset.declared().into();
            }
            items.insert(0, line);
        }
    }
    if let Some((own, _)) = reset {
        let items = &mut band.sections[own];
        if items
            .iter()
            .filter(|own| own.mentions(dialect, key) && own.declared().iter().all(|own| own.value.is_some()))
            .count()
            == 1
        {
            items.retain(|own| !assigns(own, key));
        }
    }
    Ok(setup)
}

/// The one statement that sets a scalar ahead of the inner loops, as its section and its place there.
fn definition(band: &mut Band, key: &str) -> Result<(usize, usize), Declined> {
    set_apart(band, key);
    let all =
        band.sections.iter().enumerate().flat_map(|(number, own)| (0..own.len()).map(move |at| (number, at)));
    let sets = |&(number, at): &(usize, usize)| {
        assigns(&band.sections[number][at], key) || advances(&band.sections[number][at], key)
    };
    match Vec::from_iter(all.filter(sets))[..] {
        [(number, at)]
            if number < band.innermost()
                && band.sections[number][at].value_of(band.dialect, key).is_some() =>
        {
            Ok((number, at))
        }
        _ => Err(format!("`{key}` is not set by one plain assignment")),
    }
}

/// Moves the assignments of some scalars, and of those that they are made of, to wherever they are used.
fn sink(scope: &Scope, band: &mut Band, mut keys: Vec<String>) -> Result<(), Declined> {
    let (dialect, mut done) = (band.dialect, 0);
    while let Some(key) = keys.get(done).cloned() {
        scope.check_in_sight(&key)?;
        let (section, at) = definition(band, &key)?;
        let value = band.sections[section][at].value_of(dialect, &key).unwrap_or_default();
        let set =
            band.items().flat_map(|(_, own)| own.uses()).filter(|each| each.is_scalar() && each.writes());
        for each in set.filter(|each| dialect.mentions(value, &each.name)) {
            let is_index = band.controls.iter().any(|own| own.key() == each.name);
            keys.extend((!is_index && !keys.contains(&each.name)).then(|| each.name.clone()));
        }
        done += 1;
    }
    let mut all = keys
        .into_iter()
        .map(|key| Ok((definition(band, &key)?, key)))
        .collect::<Result<Vec<_>, Declined>>()?;
    all.sort();
    let all = Vec::from_iter(
        all.into_iter().map(|((section, at), key)| (section, band.sections[section][at].clone(), key)),
    );
    let stored =
        band.items().flat_map(|(_, own)| own.uses()).filter(|each| each.writes() && !each.is_scalar());
    let stored = Vec::from_iter(stored.map(|each| each.name.clone()));
    // The latest first, so that each finds those that use it.
    for (home, item, key) in all.into_iter().rev() {
        let is_live = item.declared().is_empty()
            && band.items().all(|(_, own)| own.declared().iter().all(|own| own.name != key))
            && scope.is_used_later(&key);
        let mut users = Vec::from_iter(band.sections_with(&key).into_iter().filter(|own| *own > home));
        users.extend((is_live && !users.contains(&band.end_of(home))).then_some(band.end_of(home)));
        let may_change = stored.iter().any(|name| *name != key && item.mentions(dialect, name))
            && item.uses().iter().any(|each| !each.is_scalar());
        if users.iter().any(|own| band.depth_of(*own) < home || may_change && *own != band.innermost()) {
            return Err(format!("`{key}` is also used where it could not be computed again"));
        }
        let is_other_use = |own: &Item| own.mentions(dialect, &key) && !own.sets(&key);
        let stays = band.sections[home].iter().any(is_other_use);
        band.sections[home].retain(|own| stays || !assigns(own, &key));
        for own in users {
            let copy = if stays || own != band.innermost() { item.bare() } else { item.clone() };
            band.sections[own].insert(0, copy);
        }
    }
    Ok(())
}

/// Gives what must come before the nest.
pub(super) fn compute(scope: &mut Scope, band: &mut Band, names: &[&str]) -> Result<Vec<Item>, Declined> {
    let (mut setup, mut plain) = (Vec::new(), Vec::new());
    for key in names.iter().map(|name| scope.source.dialect.key(name)) {
        set_apart(band, &key);
        if band.items().any(|(_, own)| advances(own, &key)) {
            scope.check_in_sight(&key)?;
            setup.extend(compute_counter(scope, band, &key)?);
        } else {
            plain.push(key);
        }
    }
    sink(scope, band, plain).map(|()| setup)
}

/// Each section that uses a variable which another declares without a value gets a declaration of its own.
pub(super) fn declare_where_used(band: &mut Band) -> Result<(), Declined> {
    let dialect = band.dialect;
    for home in 0..band.innermost() {
        for own in Vec::from_iter(band.sections[home].iter().flat_map(Item::declared).cloned()) {
            let declares = |item: &Item| item.declared().iter().any(|other| other.name == own.name);
            let is_user = |section: &usize| {
                (home + 1..=band.end_of(home)).contains(section)
                    && !band.sections[*section].iter().any(declares)
            };
            let users = Vec::from_iter(band.sections_with(&own.name).into_iter().filter(is_user));
            if !users.is_empty() && (own.value.is_some() || own.kind.is_none()) {
                return Err(format!("`{}` is declared between the loops and used further in", own.name));
            }
            set_apart(band, if users.is_empty() { "" } else { &own.name });
            let Some(at) = band.sections[home].iter().position(declares).filter(|_| !users.is_empty()) else {
                continue;
            };
            let stays = any_mentions(&band.sections[home][at + 1..], dialect, &own.name);
            let item = if stays { band.sections[home][at].bare() } else { band.sections[home].remove(at) };
            users.into_iter().for_each(|section| band.sections[section].insert(0, item.clone()));
        }
    }
    Ok(())
}
