//! Finds compiled loops in the source that the trace holds.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use rustc_hash::{FxHashMap, FxHashSet};
use stridescope_program::syntax::{self, Function, Point, Span, Syntax, Use};
use stridescope_program::x86::Flow;
use stridescope_store::facts::{AccessType, Array, Facts, Location, Site};

use super::code::{Code, frames};
use crate::place::Place;

/// OpenMP's loops are placed at their directive, so many lines above at most.
const DIRECTIVE_LINES: u32 = 2;

/// A file, and a number in it.
type Line = (String, u32);

pub(crate) struct Source {
    syntax: Syntax,
    functions: Mutex<Parsed>,
}

#[derive(Default)]
struct Parsed {
    by_line: FxHashMap<Line, Option<Arc<Function>>>,
    by_bytes: FxHashMap<(String, Range<usize>), Option<Arc<Function>>>,
}

/// One loop as it is written.
#[derive(Debug, Clone)]
pub(super) struct SourceLoop {
    pub(super) file: String,
    pub(super) function: Arc<Function>,
    pub(super) index: usize,
    /// The location where this copy of its function was inlined.
    pub(super) call: Option<usize>,
}

impl PartialEq for SourceLoop {
    fn eq(&self, other: &Self) -> bool {
        (&self.file, &self.own().span) == (&other.file, &other.own().span)
    }
}

impl SourceLoop {
    pub(super) fn own(&self) -> &syntax::Loop {
        &self.function.loops[self.index]
    }

    pub(super) fn uses(&self) -> impl Iterator<Item = &Use> + Clone {
        self.function.uses_in(self.index)
    }

    pub(super) fn is_in_function_of(&self, other: &Self) -> bool {
        (&self.file, &self.function.span) == (&other.file, &other.function.span)
    }

    pub(super) fn is_in_call_of(&self, other: &Self) -> bool {
        self.is_in_function_of(other) && self.call == other.call
    }

    /// The frame of some code that lies within a span of this loop's file.
    pub(super) fn frame_in<'f>(
        &self,
        facts: &'f Facts,
        span: &Span,
        location: Option<usize>,
    ) -> Option<&'f Location> {
        let lies_in = |at: &&Location| {
            at.file.as_ref() == Some(&self.file)
                && at.line.is_some_and(|line| syntax::holds(span, line, at.column))
        };
        frames(facts, location).find(lies_in)
    }

    pub(super) fn holds(&self, facts: &Facts, location: Option<usize>) -> bool {
        self.frame_in(facts, &self.own().span, location).is_some()
    }

    /// Whether it sets a scalar, or has it as a loop's variable.
    pub(super) fn changes(&self, name: &str) -> bool {
        self.uses().any(|each| each.name == name && each.is_scalar() && each.role != syntax::Role::Read)
    }

    /// Its accesses to elements that stay the same throughout a run of `outer`. A compiler may move those out.
    pub(super) fn fixed_elements<'a>(&'a self, outer: &'a Self) -> impl Iterator<Item = &'a Use> {
        let changing = outer.uses().filter(|each| each.is_scalar() && each.role != syntax::Role::Read);
        let changing = FxHashSet::from_iter(changing.map(|each| &each.name));
        self.uses().filter(move |each| {
            each.subscript.as_ref().is_some_and(|own| !own.names.iter().any(|name| changing.contains(name)))
        })
    }
}

/// The lines of a file that a trace holds, with the others blank.
pub(crate) fn excerpt(lines: &BTreeMap<u32, String>) -> String {
    let last = lines.keys().copied().filter(|line| *line < 1 << 22).max().unwrap_or(0);
    (1..=last).flat_map(|line| [lines.get(&line).map_or("", String::as_str), "\n"]).collect()
}

/// The instruction that closes a loop.
fn back_edge(code: &Code, index: usize) -> Option<usize> {
    let header = code.header(index)?;
    let leaves = |at: &usize| {
        code.in_loop[*at] == Some(index) && code.successors(*at).any(|next| !code.is_in(next, index))
    };
    let closes = |at: &usize| {
        code.successors(*at).any(|next| next == header)
            && code.instructions[*at].flow() == Flow::ConditionalJump
    };
    let is_taken_exit = |at: &usize| leaves(at) && code.successors(*at).all(|next| code.executions(next) > 0);
    let own = || code.executed_in(index);
    let exit = own().filter(is_taken_exit).max_by_key(|at| (closes(at), code.executions(*at)));
    exit.or_else(|| own().find(closes)).or(Some(header))
}

pub(super) fn location_of_loop(code: &Code, index: usize) -> Option<usize> {
    code.location(back_edge(code, index)?)
}

impl Source {
    pub(crate) fn of(facts: &Facts) -> Self {
        let mut syntax = Syntax::default();
        for (file, lines) in &facts.source_lines {
            let with_code =
                facts.locations.iter().filter(|at| at.file.as_ref() == Some(file)).filter_map(|at| at.line);
            syntax.add(
                file,
                lines.iter().map(|(number, text)| (*number, text.as_str())),
                Some(&with_code.collect()),
            );
        }
        Self { syntax, functions: Mutex::default() }
    }

    pub(super) fn function_at(&self, at: &Location) -> Option<Arc<Function>> {
        let (file, line) = at.file.as_deref().zip(at.line)?;
        let Parsed { by_line, by_bytes } = &mut *self.functions.lock().ok()?;
        let parse = || {
            let known = by_bytes.entry((file.into(), self.syntax.function_bytes_at(file, line)?));
            known.or_insert_with(|| self.syntax.function_at(file, line).map(Arc::new)).clone()
        };
        by_line.entry((file.into(), line)).or_insert_with(parse).clone()
    }

    /// The files that hold a line's function, and the macros and functions that its loops use.
    pub(super) fn files_behind(&self, file: &str, line: u32) -> impl Iterator<Item = String> {
        self.syntax.lines_needed(file, line).into_iter().map(|(file, _)| file)
    }

    /// The frames of some code that lie in the source at hand, outermost first. That of a closure stands for its function's.
    pub(super) fn own_frames<'f>(&self, facts: &'f Facts, location: Option<usize>) -> Vec<&'f Location> {
        let mut all =
            Vec::from_iter(frames(facts, location).filter_map(|at| Some((at, self.function_at(at)?))));
        all.dedup_by(|(_, own), (_, inner)| Arc::ptr_eq(own, inner));
        all.into_iter().rev().map(|(at, _)| at).collect()
    }

    /// Where the function that holds some code was inlined. A closure has a frame of its own, inside its function's.
    pub(super) fn call_of(&self, facts: &Facts, at: &Location) -> Option<usize> {
        let function = self.function_at(at)?;
        let is_own = |frame: &&Location| {
            frame.file == at.file && frame.line.is_some_and(|line| syntax::holds(&function.span, line, None))
        };
        frames(facts, at.inlined_at).filter(is_own).last().unwrap_or(at).inlined_at
    }

    /// The loops around some code, innermost first, also where it was inlined.
    fn loops_around(&self, facts: &Facts, location: Option<usize>) -> Vec<SourceLoop> {
        let in_frame = |at: &Location| {
            let (function, file) = (self.function_at(at)?, at.file.clone()?);
            let around = function.loops_from(function.loop_at(at.line?, at.column));
            let call = self.call_of(facts, at);
            Some(
                around
                    .map(|index| SourceLoop { file: file.clone(), function: function.clone(), index, call })
                    .collect::<Vec<_>>(),
            )
        };
        // A closure's frame lies in the same loops as its function's.
        let mut all: Vec<SourceLoop> = Vec::new();
        for own in frames(facts, location).filter_map(in_frame).flatten() {
            all.extend(all.iter().all(|other| *other != own || other.call != own.call).then_some(own));
        }
        all
    }

    /// For compiled loops that lie in one another, outermost first.
    pub(super) fn loops_of(&self, code: &Code, loops: &[usize]) -> Vec<Option<SourceLoop>> {
        let tests: Vec<Option<usize>> = loops.iter().map(|index| location_of_loop(code, *index)).collect();
        let body = loops
            .last()
            .into_iter()
            .flat_map(|leaf| code.executed_in(*leaf).filter(|at| code.in_loop[*at] == Some(*leaf)));
        let mut locations: Vec<Option<usize>> = body.map(|at| code.location(at)).collect();
        locations.sort_unstable();
        locations.dedup();
        let tested = self.loops_around(code.facts, tests.last().copied().flatten()).into_iter().next();
        let chains = locations.into_iter().map(|location| self.loops_around(code.facts, location));
        let chain = chains
            .filter(|chain| tested.as_ref().is_none_or(|own| chain.contains(own)))
            .max_by_key(Vec::len)
            .unwrap_or_default();
        let place_of = |test: &Option<usize>| {
            self.loops_around(code.facts, *test)
                .iter()
                .find_map(|own| chain.iter().position(|other| other == own))
        };
        let mut places: Vec<Option<usize>> = tests.iter().map(place_of).collect();
        // A loop that a macro or an array expression makes lies in a statement of the loop that the next test closes.
        let closes = |level: usize, place: usize| {
            let own = chain[place].own();
            let line = chain[place].frame_in(code.facts, &own.span, tests[level]).and_then(|at| at.line);
            line.is_some_and(|line| {
                line == own.span.start.line || line == own.span.end.line && own.body_start.line < line
            })
        };
        for level in 1..loops.len() {
            let is_outer = |place: &usize| {
                (0..level).any(|outer| places[outer] == Some(*place) && closes(outer, *place))
            };
            places[level] = places[level]
                .filter(|place| closes(level, *place) || !is_outer(place) || chain.len() >= loops.len());
        }
        // A test that has no line, or has another loop's, belongs to the next loop outward if that is free.
        for level in (0..loops.len()).rev() {
            let at = tests[level].map(|at| &code.facts.locations[at]);
            let Some(next) = places.get(level + 1).map_or(Some(0), |inner| inner.map(|inner| inner + 1))
            else {
                continue;
            };
            let is_above = |own: &SourceLoop| {
                let first = own.own().span.start.line;
                at.and_then(|at| at.line).is_some_and(|line| {
                    own.own().has_directive && (first.saturating_sub(DIRECTIVE_LINES)..first).contains(&line)
                })
            };
            let is_taken = places[level].is_some() && places[level + 1..].contains(&places[level]);
            if is_taken || at.is_none_or(|at| at.line.is_none()) || chain.get(next).is_some_and(is_above) {
                places[level] =
                    Some(next).filter(|next| !places.contains(&Some(*next)) || places[level] == Some(*next));
            }
        }
        places.into_iter().map(|place| chain.get(place?).cloned()).collect()
    }

    /// The same for a site, which its stored variable or its column may tell from the others of its statement.
    pub(super) fn variable_of(&self, facts: &Facts, site: &Site) -> Option<String> {
        let at = facts.location_of(site)?;
        let (function, line) = (self.function_at(at)?, at.line?);
        let elements = || {
            function
                .uses
                .iter()
                .filter(|each| each.subscript.is_some() && syntax::holds(&each.statement, line, None))
        };
        // In another function, the name that a block was allocated under may mean something else.
        let is_local =
            |own: &&Array| own.location.is_none_or(|own| facts.locations[own].function == at.function);
        let array = site.arrays.first().map(|(array, _)| &facts.arrays[*array]).filter(is_local);
        let stored = site.variable.as_ref().or(array.and_then(|own| own.variable.as_ref()));
        let is_stored = |each: &&Use| stored.is_some_and(|own| own.eq_ignore_ascii_case(&each.name));
        let point = at.column.map(|column| Point { line, column });
        let mut around = elements().filter(|each| point.is_some_and(|point| each.span.contains(&point)));
        // Within a subscript that reads an array, the column may be that of arithmetic on either.
        let is_plain = |own: &&Use| {
            elements().all(|other| other.span == own.span || !own.span.contains(&other.span.start))
        };
        let named = elements().find(is_stored).or_else(|| around.find(is_plain));
        let is_on_line = |other: &Site| {
            facts.location_of(other).is_some_and(|own| (&own.file, own.line) == (&at.file, at.line))
        };
        let is_update = |other: &Site| {
            other.access_type != AccessType::Load
                && other.arrays.first().is_some_and(|(array, _)| {
                    facts.arrays[*array].blocks == 1 && site.arrays.iter().all(|(own, _)| own == array)
                })
                && is_on_line(other)
        };
        let is_written = || site.access_type != AccessType::Load || facts.sites.iter().any(is_update);
        let name = named.map(|each| each.name.clone()).or_else(|| {
            self.array_at(facts, site.location, is_written()).filter(|_| site.stride_bytes != Some(0))
        })?;
        // An iterator reads its array without a subscript, so the line's only one may be another array's.
        let has_name = |other: &&Site| other.variable.as_ref() == Some(&name) && is_on_line(other);
        let is_apart = |other: &Site| {
            other.arrays.iter().all(|(array, _)| site.arrays.iter().all(|(own, _)| own != array))
        };
        let mut namesakes = facts.sites.iter().filter(has_name).peekable();
        let is_taken = namesakes.peek().is_some() && namesakes.all(is_apart);
        (!is_taken).then_some(name)
    }

    /// Where a line has the one element of an array that a site can mean, unless the place is in one already. A load that
    /// is part of an instruction of arithmetic has the operator's column.
    pub(super) fn column_of(&self, place: &Place, array: &str, site: &Site) -> Option<u32> {
        let (file, line) = (place.file.clone(), place.line?);
        let function = self.function_at(&Location { file, line: Some(line), ..Location::default() })?;
        let is_meant = |each: &&Use| {
            each.subscript.is_some()
                && each.span.start.line == line
                && each.name.trim_start_matches("this->").eq_ignore_ascii_case(array)
                && if site.access_type == AccessType::Load { each.reads() } else { each.writes() }
        };
        let elements = Vec::from_iter(function.uses.iter().filter(is_meant));
        let is_inside =
            |each: &&Use| place.column.is_some_and(|column| each.span.contains(&Point { line, column }));
        let first = elements
            .first()
            .filter(|first| elements.iter().all(|other| other.subscript == first.subscript))?;
        (!elements.iter().any(is_inside)).then_some(first.span.start.column)
    }

    /// The array that an access names, where its statement leaves no doubt.
    pub(super) fn array_at(&self, facts: &Facts, location: Option<usize>, writes: bool) -> Option<String> {
        let at = &facts.locations[location?];
        let (function, line) = (self.function_at(at)?, at.line?);
        let column = at
            .column
            .filter(|_| function.uses.iter().any(|each| syntax::holds(&each.statement, line, at.column)));
        let elements = function.uses.iter().filter(|each| {
            each.subscript.is_some()
                && (each.writes() || !writes)
                && syntax::holds(&each.statement, line, column)
        });
        let sole = |mut names: Vec<&str>| {
            names.dedup();
            <[&str; 1]>::try_from(names).ok().map(|[name]| name.to_owned())
        };
        sole(elements.map(|each| each.name.as_str()).collect())
            .filter(|_| at.inlined_at.is_none() || function.loop_at(line, at.column).is_some())
    }
}
