//! The variable that receives a heap block, through any wrappers of the allocator.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::mentions::{parts_naming, written};
use crate::binary::variables::{self, Question, Sighting, Subject};
use crate::binary::{Binary, Frame, Lines, key_of, names};
use crate::source_text::SourceText;
use crate::syntax::{Part, Receiver, Via};

/// A binary, and the address of a call in it.
pub type Call<'b> = (&'b Arc<Binary>, u64);

/// Where a block comes to rest.
#[derive(Debug, Clone, PartialEq)]
pub struct Holder {
    pub variable: Option<String>,
    /// The frames in the user's source, from that of the variable outward. Those of wrappers are left out.
    pub frames: Vec<Frame>,
}

/// One frame in the user's source, on the way to the allocator.
struct Link<'b> {
    call: Call<'b>,
    frame: Frame,
    /// How many inlined calls deep it is.
    level: usize,
    /// What lies between it and the link before, if anything does.
    through: Option<Through>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Through {
    Templates,
    /// Code without source, which may keep the block for itself.
    Library,
}

/// Remembers what the debug information and the source say of each call.
#[derive(Default)]
pub struct Blocks {
    sightings: FxHashMap<(usize, u64), Option<Sighting>>,
    /// Also by the level of inlining.
    receivers: FxHashMap<(usize, u64, usize, Via), Option<Receiver>>,
}

/// `chain` starts with the call of the allocator.
fn links<'b>(chain: &[Call<'b>], lines: &mut Lines) -> Vec<Link<'b>> {
    let (mut found, mut through) = (Vec::new(), None);
    for &(binary, address) in chain {
        let frames =
            if binary.is_system_library() { vec![Frame::default()] } else { lines.frames(binary, address) };
        for (level, frame) in (0..frames.len()).rev().zip(frames) {
            if frame.is_users() && frame.line.is_some() {
                found.push(Link { call: (binary, address), frame, level, through: through.take() });
            } else {
                // Rust's allocator is reached through code that has no lines.
                let is_template =
                    frame.file.is_some() || frame.function.is_some_and(|name| name.contains("__r"));
                through = through.max(Some(if is_template { Through::Templates } else { Through::Library }));
            }
        }
    }
    found
}

impl Blocks {
    /// Looks up the calls that are new, with one reading of each binary's debug information.
    fn learn<'b>(&mut self, calls: impl Iterator<Item = Call<'b>>) {
        let mut new = Vec::from_iter(
            calls.filter(|(binary, address)| !self.sightings.contains_key(&(key_of(binary), *address))),
        );
        new.sort_by_key(|(binary, address)| (key_of(binary), *address));
        new.dedup_by_key(|(binary, address)| (key_of(binary), *address));
        for group in new.chunk_by(|a, b| Arc::ptr_eq(a.0, b.0)) {
            let questions = Vec::from_iter(
                group.iter().map(|&(_, address)| Question { address, subject: Subject::Result }),
            );
            let found = variables::sightings(group[0].0, &questions);
            self.sightings
                .extend(group.iter().map(|(binary, address)| (key_of(binary), *address)).zip(found));
        }
    }

    /// `Err` if it takes a look at the debug information that has not been had yet.
    fn receiver(
        &self,
        link: &Link,
        via: Via,
        lines: &Lines,
        sources: &mut SourceText,
    ) -> Result<Option<Receiver>, ()> {
        let Some((file, line)) = link.frame.file.as_ref().zip(link.frame.line) else { return Ok(None) };
        let syntax = sources.parsed(lines, file);
        let sighting =
            || self.sightings.get(&(key_of(link.call.0), link.call.1)).map(Option::as_ref).ok_or(());
        Ok(match syntax.receiver_at(file, line, link.frame.column, via) {
            // A count or a sum may need memory on the way, and holds none.
            Some(Receiver { variable: Some(name), .. })
                if via == Via::Library
                    && sighting()?
                        .and_then(|own| own.scopes.get(link.level))
                        .is_some_and(|own| own.scalars.contains(&name)) =>
            {
                None
            }
            // Within a macro or one of Fortran's statements, only the code shows where the result goes.
            None if via == Via::Result => sighting()?.and_then(|sighting| {
                let count = |parts: &[Part]| {
                    let visible = sighting
                        .candidates
                        .iter()
                        .filter(|own| own.level.is_none_or(|level| level <= link.level));
                    let counts =
                        visible.map(|own| (own, parts_naming(own, parts, names::is_fortran_source(file))));
                    counts
                        .filter_map(|(own, count)| count.filter(|count| *count >= written(&own.path).len()))
                        .max()
                };
                syntax.receiver_among(file, line, count)
            }),
            found => found,
        })
    }

    /// `shared` has the frames that allocate for several callers. `Err` has the call that must be learnt first.
    fn holder<'b>(
        &mut self,
        links: &[Link<'b>],
        shared: &FxHashSet<Frame>,
        lines: &Lines,
        sources: &mut SourceText,
    ) -> Result<Holder, Call<'b>> {
        let allocator = links.first().and_then(|link| link.call.0.callee_at(link.call.1));
        let mut via = if allocator.is_some_and(|own| own.ends_with("posix_memalign")) {
            Via::Argument(0)
        } else {
            Via::Result
        };
        let (mut variable, mut first, mut members) = (None, 0, String::new());
        for (index, link) in links.iter().enumerate() {
            if variable.is_none() {
                first = index;
            }
            via = match link.through {
                Some(Through::Library) => break,
                Some(Through::Templates) => Via::Library,
                None => via,
            };
            let is_shared = shared.contains(&link.frame);
            let key = (key_of(link.call.0), link.call.1, link.level, via);
            if !self.receivers.contains_key(&key) {
                let found = self.receiver(link, via, lines, sources).map_err(|()| link.call)?;
                self.receivers.insert(key, found);
            }
            let Some(receiver) = self.receivers[&key].clone() else {
                // Its callers' lines say more than a helper's.
                first += usize::from(variable.is_none() && is_shared);
                break;
            };
            let is_wrapper =
                receiver.onward.as_ref().is_some_and(|(_, own)| own.is_empty()) && index + 1 < links.len();
            if let Some(name) = receiver.name.filter(|_| !is_wrapper) {
                (variable, first) = (Some(name + &members), index);
            }
            let Some((onward, own)) = receiver.onward.filter(|_| is_wrapper || is_shared) else { break };
            (via, members) = (onward, own + &members);
        }
        Ok(Holder { variable, frames: links.iter().skip(first).map(|link| link.frame.clone()).collect() })
    }

    /// For each chain of calls, innermost first. `is_wanted` picks by index those for which the source is worth parsing.
    pub fn holders(
        &mut self,
        chains: &[Vec<Call>],
        is_wanted: impl Fn(usize) -> bool,
        lines: &mut Lines,
        sources: &mut SourceText,
    ) -> Vec<Holder> {
        let all = Vec::from_iter(chains.iter().map(|chain| links(chain, lines)));
        let mut callers: FxHashMap<&Frame, FxHashSet<&Frame>> = FxHashMap::default();
        for [own, caller] in all.iter().flat_map(|links| links.array_windows()) {
            callers.entry(&own.frame).or_default().insert(&caller.frame);
        }
        let shared = FxHashSet::from_iter(
            callers.into_iter().filter(|(_, own)| own.len() > 1).map(|(own, _)| own.clone()),
        );
        let unnamed = |links: &[Link]| {
            let helpers = links
                .iter()
                .take(links.len().saturating_sub(1))
                .take_while(|own| shared.contains(&own.frame));
            Holder {
                variable: None,
                frames: links[helpers.count()..].iter().map(|own| own.frame.clone()).collect(),
            }
        };
        loop {
            let holder = |(index, links): (usize, &Vec<_>)| match is_wanted(index) {
                true => self.holder(links, &shared, lines, sources),
                false => Ok(unnamed(links)),
            };
            let found = Vec::from_iter(all.iter().enumerate().map(holder));
            if found.iter().all(Result::is_ok) {
                return found.into_iter().flatten().collect();
            }
            self.learn(found.into_iter().filter_map(Result::err));
        }
    }
}

/// Whether the statement at a position has a variable of this name.
pub fn is_mentioned(name: &str, at: &Frame, lines: &Lines, sources: &mut SourceText) -> bool {
    let references = at
        .file
        .as_ref()
        .zip(at.line)
        .map(|(file, line)| sources.parsed(lines, file).references_at(file, line));
    references.into_iter().flatten().any(|own| own.text(own.parts.len()) == name)
}
