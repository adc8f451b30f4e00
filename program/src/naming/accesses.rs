//! The name of the data at an access.

use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::mentions::{is_same, parts_naming, sole, text_of};
use crate::binary::variables::{self, Candidate, Question, Sighting, Step, Subject};
use crate::binary::{Binary, Frame, Lines, names};
use crate::source_text::SourceText;
use crate::syntax::{Point, Reference};

/// Addresses are the binary's own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Access {
    pub address: u64,
    pub is_store: bool,
    /// An address in the binary's data that it touched, if it did.
    pub touched: Option<u64>,
}

/// An access in its statement.
struct Case {
    sighting: Sighting,
    /// The innermost frame in the user's code, and how many inlined calls deep that is.
    frame: Frame,
    level: usize,
    references: Rc<[Reference]>,
    is_store: bool,
    is_fortran: bool,
}

/// A candidate as a reference writes it, with that many of its parts.
type Mention<'c> = (&'c Candidate, &'c Reference, usize);

/// Keeps those that are preferred, if there are any.
fn prefer<T>(all: &mut Vec<T>, is_preferred: impl Fn(&T) -> bool) {
    if all.iter().any(&is_preferred) {
        all.retain(is_preferred);
    }
}

/// The array that a reference picks an element of.
fn array_of(reference: &Reference) -> Option<String> {
    let last = reference.parts.iter().position(|own| own.is_indexed)?;
    Some(reference.text(last + 1))
}

impl Case {
    fn declares(&self, name: &str) -> bool {
        self.sighting.scopes[self.level].all.iter().any(|own| own == name)
    }

    /// Whether the statement could mean this variable by its name: its own, or one from outside that nothing hides.
    fn sees(&self, candidate: &Candidate) -> bool {
        candidate.level == Some(self.level)
            || candidate.level < Some(self.level) && !self.declares(&candidate.path[0].name)
    }

    fn is_at_column(&self, reference: &Reference) -> bool {
        let point = self.frame.line.zip(self.frame.column).map(|(line, column)| Point { line, column });
        reference.span.as_ref().zip(point).is_some_and(|(span, point)| span.contains(&point))
    }

    fn has_role(&self, reference: &Reference) -> bool {
        if self.is_store { reference.writes } else { reference.reads }
    }

    fn mentions(&self) -> Vec<Mention<'_>> {
        let candidates = self.sighting.candidates.iter().filter(|own| self.sees(own));
        let pairs = candidates.flat_map(|own| self.references.iter().map(move |reference| (own, reference)));
        let mut all = Vec::from_iter(pairs.filter_map(|(own, reference)| {
            Some((own, reference, parts_naming(own, &reference.parts, self.is_fortran)?))
        }));
        if self.is_store && self.references.iter().any(|own| own.writes && array_of(own).is_some()) {
            all.retain(|(_, reference, _)| reference.writes);
        }
        prefer(&mut all, |(_, reference, _)| self.has_role(reference));
        prefer(&mut all, |(_, reference, count)| {
            reference.parts[count - 1].is_indexed || reference.parts[count - 1].is_followed
        });
        prefer(&mut all, |(own, ..)| own.is_sure);
        prefer(&mut all, |(own, reference, count)| {
            !own.members.is_empty() && reference.parts[count - 1].is_indexed
        });
        prefer(&mut all, |(_, reference, _)| self.is_at_column(reference));
        all
    }

    /// The one variable at a level that the address is sure to come from.
    fn declared_at(&self, level: Option<usize>, needs_base: bool) -> Option<String> {
        let is_meant = |own: &&Candidate| {
            own.level == level && own.is_sure && self.sees(own) && (own.is_base || !needs_base)
        };
        // A variable that the statement does not name only happens to point into the same block.
        let is_stray = |own: &&Candidate| {
            let names_it =
                |each: &Reference| is_same(&own.path[0].name, &each.parts[0].name, self.is_fortran);
            level == Some(self.level)
                && own.path[0].name != "this"
                && self.references.iter().any(|each| self.has_role(each) && array_of(each).is_some())
                && !self.references.iter().any(names_it)
        };
        let mut all =
            Vec::from_iter(self.sighting.candidates.iter().filter(is_meant).filter(|own| !is_stray(own)));
        prefer(&mut all, |own| own.is_base);
        let shortest = all.iter().map(|own| own.path.len()).min()?;
        sole(all.into_iter().filter(|own| own.path.len() == shortest).filter_map(text_of))
    }

    /// Whether it goes through a pointer that none of the statement's own variables is known to hold.
    fn is_unexplained(&self) -> bool {
        let explains = |own: &Candidate| own.level.is_none_or(|level| level == self.level);
        !self.sighting.pointer.is_empty()
            && !self.sighting.candidates.iter().any(explains)
            && self.mentions().is_empty()
    }

    /// The arrays that it may mean, and whose variables the debug information has lost.
    fn lost_arrays(&self) -> impl Iterator<Item = String> {
        let lost = &self.sighting.scopes[self.level].lost;
        let is_lost =
            |own: &&Reference| lost.iter().any(|name| is_same(name, &own.parts[0].name, self.is_fortran));
        self.references.iter().filter(|own| self.has_role(own)).filter(is_lost).filter_map(array_of)
    }

    /// `peers` are the accesses of the same line.
    fn name(&self, peers: &[&Self]) -> Option<String> {
        let unexplained = || peers.iter().filter(|own| own.is_store == self.is_store && own.is_unexplained());
        let mentions = self.mentions();
        // A lost variable that no other access stands for may point into the same block.
        let is_at_column = mentions.iter().any(|(_, reference, _)| self.is_at_column(reference));
        if !self.is_unexplained()
            && !is_at_column
            && self.lost_arrays().next().is_some()
            && unexplained().next().is_none()
            && !self.sighting.pointer.is_empty()
        {
            return None;
        }
        let is_cursor = |(own, reference, count): &Mention| {
            let last = &reference.parts[count - 1];
            !(last.is_indexed || own.is_base && (last.is_followed || !own.members.is_empty()))
        };
        let walked =
            mentions.iter().all(is_cursor).then(|| self.declared_at(Some(self.level), true)).flatten();
        let written = || sole(mentions.iter().map(|(_, reference, count)| reference.text(*count)));
        let by_elimination = || {
            let is_alone = unexplained().all(|own| own.sighting.pointer == self.sighting.pointer);
            let is_in_place =
                self.is_store || self.sighting.is_move || self.sighting.scopes[self.level].lost.len() == 1;
            sole(self.lost_arrays()).filter(|_| self.is_unexplained() && is_alone && is_in_place)
        };
        // Among several arrays in one block, the one at its start is no better than the others.
        let declared = |level| self.declared_at(level, false).filter(|_| mentions.iter().all(is_cursor));
        let mut outward = [None].into_iter().chain((0..self.level).rev().map(Some));
        walked
            .or_else(written)
            .or_else(|| declared(Some(self.level)))
            .or_else(by_elimination)
            .or_else(|| outward.find_map(declared))
    }
}

/// A parameter of an inlined call often has no location. It leads wherever the argument for it does.
fn pass_arguments(
    sighting: &mut Sighting,
    level: usize,
    callee: &Frame,
    call: &[Reference],
    is_fortran: bool,
) {
    let name = callee
        .function
        .as_deref()
        .and_then(|own| own.split('<').next()?.rsplit("::").next())
        .unwrap_or_default();
    let inner = &mut sighting.scopes[level + 1];
    let arguments = call.iter().filter_map(|own| {
        let (_, place) = own.argument.as_ref().filter(|(function, _)| is_same(name, function, is_fortran))?;
        Some((inner.parameters.get(*place)?.clone(), own))
    });
    let arguments = Vec::from_iter(arguments);
    let mut passed = Vec::new();
    for (parameter, reference) in arguments.iter().filter(|(name, _)| inner.lost.contains(name)) {
        // The line may call the function twice.
        if arguments.iter().filter(|(other, _)| other == parameter).count() > 1 {
            continue;
        }
        for outer in sighting.candidates.iter().filter(|own| own.level.is_none_or(|own| own == level)) {
            let (path, parts) = (super::mentions::written(&outer.path), &reference.parts);
            if parts.len() <= path.len()
                && parts.iter().zip(path).all(|(part, step)| is_same(&step.name, &part.name, is_fortran))
            {
                let first = Step { separator: "", name: parameter.clone() };
                let path = [first].into_iter().chain(path[parts.len()..].iter().cloned()).collect();
                passed.push(Candidate { path, level: Some(level + 1), ..outer.clone() });
            }
        }
    }
    let is_known = |reference: &Reference| {
        let root = &reference.parts[0].name;
        !sighting.scopes[level].lost.iter().any(|name| is_same(name, root, is_fortran))
    };
    let known = Vec::from_iter(arguments.iter().filter(|(_, own)| is_known(own)).map(|(name, _)| name));
    sighting.scopes[level + 1].lost.retain(|name| !known.contains(&name));
    sighting.candidates.extend(passed);
}

/// A name for each access, where one is sure. They are sorted by address.
pub fn of_accesses(
    binary: &Arc<Binary>,
    accesses: &[Access],
    lines: &mut Lines,
    sources: &mut SourceText,
) -> Vec<Option<String>> {
    let question = |&Access { address, is_store, touched }| Question {
        address,
        subject: Subject::Access { is_store, touched },
    };
    let sightings = variables::sightings(binary, &Vec::from_iter(accesses.iter().map(question)));
    let mut known: FxHashMap<(Arc<str>, u32), Rc<[Reference]>> = FxHashMap::default();
    let mut case = |access: &Access, mut sighting: Sighting| {
        let mut frames = lines.frames(binary, access.address);
        frames.reverse();
        let level =
            frames.iter().rposition(Frame::is_users).filter(|_| frames.len() == sighting.scopes.len())?;
        let mut references_of = |frame: &Frame| {
            let place = frame.file.clone().zip(frame.line).filter(|_| frame.is_users());
            let read = |(file, line): &(Arc<str>, u32)| {
                sources.parsed(lines, file).references_at(file, *line).into()
            };
            place.map(|place| Rc::clone(known.entry(place).or_insert_with_key(read))).unwrap_or_default()
        };
        let is_fortran = frames[level].file.as_deref().is_some_and(names::is_fortran_source);
        for outer in 0..level {
            if !sighting.scopes[outer + 1].lost.is_empty() {
                pass_arguments(
                    &mut sighting,
                    outer,
                    &frames[outer + 1],
                    &references_of(&frames[outer]),
                    is_fortran,
                );
            }
        }
        let (references, frame) = (references_of(&frames[level]), frames.swap_remove(level));
        // Some sources do not tell stores from loads.
        let is_store = access.is_store || sighting.only_stores;
        Some(Case { sighting, frame, level, references, is_store, is_fortran })
    };
    let cases =
        Vec::from_iter(accesses.iter().zip(sightings).map(|(access, sighting)| case(access, sighting?)));
    let mut by_line: FxHashMap<_, Vec<&Case>> = FxHashMap::default();
    let line_of = |own: &Case| (own.frame.file.clone(), own.frame.line);
    cases.iter().flatten().for_each(|own| by_line.entry(line_of(own)).or_default().push(own));
    cases.iter().map(|own| own.as_ref().and_then(|own| own.name(&by_line[&line_of(own)]))).collect()
}
