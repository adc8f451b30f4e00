//! Gathers the parts into the loops that are listed.

use std::collections::BTreeMap;

use super::part::{Owner, Part, heaviest};
use super::run_time::RunTime;
use crate::advice::code::{Code, frames};
use crate::advice::loop_names;
use crate::advice::loop_verdict::{Bottleneck, Rest, Scope};
use crate::advice::source::Source;
use crate::place::{Place, real_address};

/// Every loop with this share of the time is listed.
pub(super) const MIN_SHARE: f64 = 0.02;
/// Smaller ones follow until the list has this much of the time, but none with less than the second.
const COVERED_SHARE: (f64, f64) = (0.8, 0.005);
/// A loop with less of its process's time counts for the loop around it.
const MIN_OWN_SHARE: f64 = 0.01;
/// A smaller loop is not looked up in the source.
const MIN_NAMED_SHARE: f64 = 0.001;

pub(super) struct Row {
    pub(super) scope: Scope,
    pub(super) place: Place,
    pub(super) variable: Option<String>,
    pub(super) parts: Vec<usize>,
    pub(super) share: f64,
    pub(super) bottleneck: Option<Bottleneck>,
}

impl Row {
    fn new(scope: Scope, place: Place, parts: Vec<usize>) -> Self {
        Self { scope, place, variable: None, parts, share: 0.0, bottleneck: None }
    }

    pub(super) fn parts<'t>(&self, time: &'t RunTime) -> impl Iterator<Item = &'t Part> + Clone {
        self.parts.iter().map(|number| &time.parts[*number])
    }
}

/// A compiler makes several copies of one loop, and processes run the same one.
pub(crate) fn is_same_row((scope, a): (Scope, &Place), (other, b): (Scope, &Place)) -> bool {
    scope == other
        && match scope {
            Scope::Loop if a.line.is_some() => (&a.file, a.line) == (&b.file, b.line),
            Scope::Loop => a == b,
            _ => a.function == b.function,
        }
}

fn function_place(code: &Code) -> Place {
    let first = (0..code.instructions.len()).find_map(|at| frames(code.facts, code.location(at)).last());
    let instruction_address = code.instructions.first().map(|own| real_address(own.address()));
    let place = Place { instruction_address, ..Place::default() };
    let module = || {
        (0..code.instructions.len())
            .find_map(|at| code.facts.function_of(&code.facts.sites[*code.sites_at(at).first()?]))
    };
    let place = first.map_or(place.clone(), |at| place.moved_to(at));
    Place { column: None, function: place.function.clone().or_else(module), ..place }
}

/// `first` is the part with the function's code outside loops, which those of its loops follow.
fn of_function(
    time: &RunTime,
    source: &Source,
    code: &Code,
    first: usize,
    own_share: impl Fn(&[usize]) -> f64,
) -> Vec<Row> {
    let count = code.loops.len();
    if time.parts[first].is_library {
        return vec![Row::new(Scope::Function, function_place(code), (first..=first + count).collect())];
    }
    let mut members: Vec<Vec<usize>> = (0..count).map(|index| vec![first + 1 + index]).collect();
    let (mut rows, mut inclusive) =
        (vec![Row::new(Scope::Function, function_place(code), vec![first])], vec![0.0; count]);
    for index in (0..count).rev() {
        let (own, parent) = (std::mem::take(&mut members[index]), code.loops[index].parent);
        let share = own_share(&own);
        inclusive[index] += own_share(&own[..1]);
        parent.into_iter().for_each(|parent| inclusive[parent] += inclusive[index]);
        match parent.filter(|_| share < MIN_OWN_SHARE || time.parts[own[0]].is_short) {
            Some(parent) => members[parent].extend(own),
            None if share < MIN_NAMED_SHARE => rows.push(Row::new(Scope::Loop, Place::default(), own)),
            None => {
                // A loop is named best from inside, so follow the time inward.
                let slowest_in = |outer: &usize| {
                    let inner = (0..count)
                        .filter(|inner| code.loops[*inner].parent == Some(*outer) && inclusive[*inner] > 0.0);
                    inner.max_by(|a, b| inclusive[*a].total_cmp(&inclusive[*b]))
                };
                let mut path =
                    Vec::from_iter(code.loops_from(std::iter::successors(Some(index), slowest_in).last()));
                path.reverse();
                let depth = code.loops_from(parent).count();
                let name = loop_names::of_loops(source, code, &path, |_| String::new()).swap_remove(depth);
                let place = Place {
                    function: name.place().function.or(rows[0].place.function.clone()),
                    ..name.place()
                };
                rows.push(Row { variable: name.variable, ..Row::new(Scope::Loop, place, own) });
            }
        }
    }
    rows
}

fn bottleneck(time: &RunTime, row: &Row) -> Option<Bottleneck> {
    let machine = time.facts.run.machine.as_ref();
    // A system library picks its code by the CPU, so a second run's times may lie beside the code that was counted.
    let weight = |own: &Part| {
        if own.is_library && time.facts.run.cache.is_some() { own.cycles } else { time.weight(own) }
    };
    let known = row.parts(time).filter_map(|own| Some((own.bottleneck(machine)?, weight(own))));
    let all: f64 = row.parts(time).map(weight).sum();
    heaviest(known.clone()).filter(|_| 2.0 * known.map(|(_, weight)| weight).sum::<f64>() >= all)
}

/// Slowest first, and what they leave.
pub(super) fn of(time: &RunTime, source: &Source) -> (Vec<Row>, Rest) {
    // The times of like processes may all be given to one, and the others must be gathered in the same way.
    let mut totals: BTreeMap<usize, [f64; 2]> = BTreeMap::new();
    for part in &time.parts {
        let [cycles, nanoseconds] = totals.entry(part.process).or_default();
        (*cycles, *nanoseconds) = (*cycles + part.cycles, *nanoseconds + part.nanoseconds);
    }
    let own_share = |numbers: &[usize]| {
        let (parts, [cycles, nanoseconds]) =
            (numbers.iter().map(|own| &time.parts[*own]), totals[&time.parts[numbers[0]].process]);
        match nanoseconds > 0.0 {
            true => parts.map(|own| own.nanoseconds).sum::<f64>() / nanoseconds,
            false => parts.map(|own| own.cycles).sum::<f64>() / cycles.max(1.0),
        }
    };
    let (mut rows, whole) = (Vec::<Row>::new(), time.whole());
    let mut by_function: BTreeMap<Option<String>, usize> = BTreeMap::new();
    for (number, part) in time.parts.iter().enumerate() {
        let found = match &part.owner {
            Owner::Stored { function, in_loop: None } => {
                of_function(time, source, &time.codes[*function], number, own_share)
            }
            Owner::Stored { .. } => Vec::new(),
            Owner::Unstored(place) => vec![Row::new(Scope::Function, place.clone(), vec![number])],
            Owner::Kernel => vec![Row::new(Scope::Kernel, Place::default(), vec![number])],
        };
        for row in found {
            let same = match row.scope {
                Scope::Function => Some(*by_function.entry(row.place.function.clone()).or_insert(rows.len()))
                    .filter(|at| *at < rows.len()),
                _ => rows
                    .iter()
                    .position(|known| is_same_row((known.scope, &known.place), (row.scope, &row.place))),
            };
            match same {
                Some(known) => rows[known].parts.extend(row.parts),
                None => rows.push(row),
            }
        }
    }
    rows.iter_mut()
        .for_each(|row| row.share = row.parts(time).map(|own| time.weight(own)).sum::<f64>() / whole);
    rows.sort_by(|a, b| b.share.total_cmp(&a.share));
    let (mut listed, mut rest, mut covered) = (Vec::new(), Rest::default(), 0.0);
    for row in rows {
        let is_named = row.scope != Scope::Loop || row.place != Place::default();
        if is_named && row.share >= if covered < COVERED_SHARE.0 { COVERED_SHARE.1 } else { MIN_SHARE } {
            covered += row.share;
            listed.push(Row { bottleneck: bottleneck(time, &row), ..row });
            continue;
        }
        *match row.scope {
            Scope::Loop => &mut rest.smaller_loops,
            Scope::Function if !row.parts(time).any(|own| own.is_library) => &mut rest.other_code,
            _ => &mut rest.system,
        } += row.share;
    }
    (listed, rest)
}
