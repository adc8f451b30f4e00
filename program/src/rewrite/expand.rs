//! Scalar expansion: a scalar becomes an array on the heap, with an element for each iteration of some loops.

use super::band::Band;
use super::bounds::within;
use super::scope::Scope;
use super::sink::set_apart;
use super::source::Declined;
use super::sum::{Sum, tight};
use super::tokens::is_name;
use super::tree::{Head, Item, Kind};
use crate::syntax::Role;
use crate::syntax::language::Language;

/// So many elements ahead of the first are not worth a subtraction in every subscript.
const MAX_UNUSED: i64 = 4;

/// What goes around the nest.
#[derive(Default)]
pub(super) struct Storage {
    /// Fortran's, which must be local to a thread where there is OpenMP.
    pub(super) declarations: Vec<(String, String)>,
    pub(super) setup: Vec<Item>,
    pub(super) cleanup: Vec<Item>,
}

struct Array {
    name: String,
    /// For each loop, the first and the last index.
    extents: Vec<(Sum, Sum)>,
    element: String,
    is_cast: bool,
}

impl Array {
    /// `levels` are the band's outer ones, from the slowest index to the fastest.
    fn new(scope: &mut Scope, band: &Band, written: &str, levels: &[usize]) -> Result<Self, Declined> {
        let (dialect, loops) =
            (band.dialect, Vec::from_iter(levels.iter().map(|level| &band.controls[*level])));
        let variables = Vec::from_iter(loops.iter().map(|own| &*own.variable));
        let name = scope.fresh(&format!("{written}_{}", variables.join("")));
        let extent = |level: &usize| {
            let own = within(&band.controls[..levels.len()], *level, &[], &[])?;
            let is_near = own.lowest[0].as_constant().is_some_and(|own| (0..=MAX_UNUSED).contains(&own));
            let first = if is_near && !dialect.is_fortran() { Sum::default() } else { own.lowest[0].clone() };
            Ok((first, own.highest[0].clone()))
        };
        let extents = levels.iter().map(extent).collect::<Result<Vec<_>, Declined>>()?;
        let index = loops.iter().zip(&extents).fold(Sum::default(), |outer, (own, (first, last))| {
            let [rows, length] =
                [&outer, &(last.clone() - first).plus(1)].map(|own| tight(dialect, &own.text()));
            let earlier = if outer.terms.is_empty() {
                outer
            } else {
                Sum::term(dialect, &format!("{rows} * {length}"))
            };
            earlier + &(own.as_sum() - first)
        });
        let casts = |own: &&str| scope.source.of(scope.nest).contains(&format!("{own} as usize"));
        let is_cast = dialect.is_rust() && variables.iter().any(casts);
        let element = match dialect.language {
            Language::Fortran => {
                format!("{name}({})", Vec::from_iter(variables.into_iter().rev()).join(", "))
            }
            _ if is_cast => format!("{name}[{} as usize]", tight(dialect, &index.text())),
            _ => format!("{name}[{}]", index.text()),
        };
        Ok(Self { name, extents, element, is_cast })
    }

    /// `first` is a constant that every element starts with.
    fn allocate(
        &self,
        scope: &mut Scope,
        band: &Band,
        kind: &str,
        first: Option<&str>,
        storage: &mut Storage,
    ) {
        let (dialect, name, word) = (band.dialect, &self.name, |word| band.dialect.keyword(word));
        let length = |(first, last): &(Sum, Sum)| {
            let (count, is_c) = ((last.clone() - first).plus(1), dialect.language == Language::C);
            let is_natural = !is_c
                && !count.subtracts()
                && band.controls.iter().all(|own| !own.has_signed_variable || own.bounds.is_none());
            let own = if is_natural { count.text() } else { band.controls[0].clamped(&count, is_c.into()) };
            match (self.is_cast, self.extents.len()) {
                (true, _) => format!("{}.max(0) as usize", tight(dialect, &own)),
                (_, 1) => own
                    .strip_prefix('(')
                    .filter(|_| !is_natural && dialect.is_c_family())
                    .map_or(&*own, |own| &own[..own.len() - 1])
                    .into(),
                _ => tight(dialect, &own),
            }
        };
        let cast = if dialect.is_c_family() && self.extents.len() > 1 { "(size_t)" } else { "" };
        let count = cast.to_owned() + &Vec::from_iter(self.extents.iter().map(length)).join(" * ");
        let line = |text: String| Item::line(dialect.statement(&text));
        match dialect.language {
            Language::Fortran => {
                let range = |(first, last): &(Sum, Sum)| match first.as_constant() {
                    Some(1) => last.text(),
                    _ => format!("{}:{}", first.text(), last.text()),
                };
                let ranges = Vec::from_iter(self.extents.iter().rev().map(range)).join(", ");
                let kind = if kind.is_empty() {
                    word("allocatable")
                } else {
                    format!("{kind}, {}", word("allocatable"))
                };
                storage
                    .declarations
                    .push((kind, format!("{name}({})", vec![":"; self.extents.len()].join(", "))));
                storage.setup.push(line(format!("{} ({name}({ranges}))", word("allocate"))));
                storage.setup.extend(first.map(|value| line(format!("{name} = {value}"))));
                storage.cleanup.push(line(format!("{} ({name})", word("deallocate"))));
            }
            Language::Rust => {
                let kind = if kind.is_empty() { String::new() } else { format!(": Vec<{kind}>") };
                let first = first.unwrap_or("Default::default()");
                storage.setup.push(line(format!("let mut {name}{kind} = vec![{first}; {count}]")));
            }
            Language::Cpp => {
                scope.needs.headers.push("vector");
                storage.setup.push(line(format!("std::vector<{kind}> {name}({count})")));
            }
            Language::C => {
                scope.needs.headers.push("stdlib.h");
                let gap = if kind.ends_with('*') { "" } else { " " };
                storage.setup.push(line(format!("{kind}{gap}*{name} = calloc({count}, sizeof *{name})")));
                storage.setup.push(Item::around(Head::If(format!("!{name}")), vec![line("abort()".into())]));
                storage.cleanup.push(line(format!("free({name})")));
            }
        }
    }
}

/// Empty where the language finds it out.
fn kind_of(scope: &Scope, band: &Band, key: &str) -> Result<String, Declined> {
    let own = band.items().flat_map(|(_, own)| own.declared()).find(|own| own.name == key);
    let is_element = band
        .items()
        .flat_map(|(_, own)| own.uses())
        .any(|each| each.name == key && !each.is_scalar() && each.writes());
    let kind = match own {
        Some(own) => own.kind.clone(),
        None if band.dialect.is_c_family() || scope.declared(key).is_some() => scope.kind(key),
        None => Some(String::new()),
    };
    let is_scalar = |kind: &String| is_name(key) && (!is_element || kind.ends_with('*'));
    kind.filter(is_scalar).ok_or(format!("`{key}` is no scalar whose type is in plain sight"))
}

/// As the nest spells it.
fn written(band: &Band, key: &str) -> String {
    let mut texts = band.items().filter_map(|(_, own)| own.statement()).map(|own| &own.text);
    texts
        .find_map(|text| Some(text[band.dialect.places(text, key).first()?.clone()].to_owned()))
        .unwrap_or(key.into())
}

/// `order` is the new one of the band's levels.
pub(super) fn expand(
    scope: &mut Scope,
    band: &mut Band,
    name: &str,
    order: &[usize],
    storage: &mut Storage,
) -> Result<(), Declined> {
    let (dialect, key) = (band.dialect, band.dialect.key(name));
    let kind = kind_of(scope, band, &key)?;
    scope.check_in_sight(&key)?;
    set_apart(band, &key);
    let depths = Vec::from_iter(band.sections_with(&key).into_iter().map(|own| band.depth_of(own)));
    let Some(&depth) = depths.iter().min() else { return Ok(()) };
    let declarations = band
        .items()
        .flat_map(|(_, own)| own.uses())
        .filter(|each| each.name == key && each.role == Role::Declare);
    let (declarations, is_deeper) =
        (declarations.count(), |own: &usize| (depth + 1..band.innermost()).contains(own));
    // The plan has an element for each iteration of the deeper loop, which would be another program.
    if declarations > 1
        || depths.iter().any(is_deeper)
            && band.items().any(|(own, item)| band.depth_of(own) > depth && item.sets(&key))
    {
        return Err(format!("`{key}` is set at several depths of the nest"));
    }
    let (written, is_live) = (written(band, &key), declarations == 0 && scope.is_used_later(&key));
    let levels = Vec::from_iter(order.iter().copied().filter(|level| *level <= depth));
    let array = Array::new(scope, band, &written, &levels)?;
    let first = band.sections[depth].iter().position(|own| own.mentions(dialect, &key));
    let constant = first
        .map(|at| &band.sections[depth][at])
        .filter(|own| !own.has_comment())
        .and_then(|own| own.value_of(dialect, &key));
    let is_constant = |value: &&str| match dialect.is_c_family() {
        true => *value == "{}" || value.trim_end_matches(['f', 'F', 'L', 'u']).parse() == Ok(0.0),
        false => {
            let value = value.trim_start_matches('-');
            value.starts_with(|own: char| own.is_ascii_digit())
                && !value.contains([' ', '(', '*', '/', '+', '-'])
        }
    };
    let constant = constant.filter(is_constant).map(String::from);
    array.allocate(scope, band, &kind, constant.as_deref(), storage);
    first.filter(|_| constant.is_some()).into_iter().for_each(|at| _ = band.sections[depth].remove(at));
    for section in &mut band.sections {
        section.retain(|own| {
            own.has_comment() || !matches!(own.declared(), [only] if only.name == key && only.value.is_none())
        });
        for item in section {
            match &mut item.kind {
                Kind::Statement(own)
                    if let [only] = &own.declared[..]
                        && only.name == key =>
                {
                    own.text = only
                        .value
                        .as_ref()
                        .map_or(String::new(), |value| format!("{} = {value};", array.element));
                    own.declared.clear();
                }
                _ => *item = item.edited(&|text| dialect.replaced(text, &key, &array.element)),
            }
        }
    }
    let end = band.end_of(depth);
    band.sections[end]
        .extend(is_live.then(|| Item::line(dialect.statement(&format!("{written} = {}", array.element)))));
    scope.needs.unused.push(key);
    Ok(())
}

/// For a scalar that runs on ahead of the inner loops, which then read the copy of their iteration.
pub(super) fn save(
    scope: &mut Scope,
    band: &mut Band,
    name: &str,
    storage: &mut Storage,
) -> Result<(), Declined> {
    let (dialect, key) = (band.dialect, band.dialect.key(name));
    let (kind, written) = (kind_of(scope, band, &key)?, written(band, &key));
    scope.check_in_sight(&key)?;
    let array = Array::new(scope, band, &written, &[0])?;
    array.allocate(scope, band, &kind, None, storage);
    for item in band.sections[1..].iter_mut().flatten() {
        *item = item.edited(&|text| dialect.replaced(text, &key, &array.element));
    }
    band.sections[0].push(Item::line(dialect.statement(&format!("{} = {written}", array.element))));
    Ok(())
}
