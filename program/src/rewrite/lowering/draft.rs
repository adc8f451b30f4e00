//! A file on its way through the passes, and where each of the nests' loops has got to in it.

use tree_sitter::Node;

use super::lines::Replacement;
use super::sections::Extents;
use super::target::Target;
use super::{Files, Level, Lowering, Parsed, arrays, containers, headers, inline, iterators};
use crate::rewrite::recipe::LoopAt;
use crate::rewrite::scope::Scope;
use crate::rewrite::source::{Declined, Edit, Source, edited, line_of};
use crate::rewrite::tokens::is_directive;
use crate::rewrite::{find, surroundings};
use crate::syntax::language::{Language, is_loop};
use crate::syntax::loops::Header;

/// Each call on the way to a loop takes one, and so does each name in its header.
const MAX_PASSES: usize = 24;

#[derive(Clone)]
struct Cursor<'l> {
    level: &'l Level,
    /// How many of its calls were inlined.
    depth: usize,
    /// Unknown once the statement around it has become a loop.
    line: Option<u32>,
    is_written: bool,
    found: Option<Option<String>>,
}

pub(super) struct Draft<'l> {
    pub(super) path: &'l str,
    pub(super) text: String,
    /// The functions of this file that were inlined.
    pub(super) inlined: Vec<String>,
    files: &'l Files,
    cursors: Vec<Vec<Cursor<'l>>>,
    extents: Extents,
    /// The variable that was made for each level. Nests to merge share it.
    made: Vec<Option<String>>,
}

enum Progress {
    Found(LoopAt),
    /// With the first line of the callee, in the trace and in the new text.
    Inlined(inline::Inlined),
    Lowered(Replacement),
    Edited(Vec<Edit>),
}

fn written_loop<'t>(source: &Source, target: Target<'t>, variable: &Option<String>) -> Option<Node<'t>> {
    let is_here = |own: &Node| is_loop(*own) && target.line.is_none_or(|line| line_of(*own) == line);
    let all = Vec::from_iter(target.nodes().filter(is_here));
    let named = all.iter().find(|own| Header::of(source.file, **own).variable == *variable);
    let holds_all = |own: &&Node| all.iter().all(|other| own.byte_range().contains(&other.start_byte()));
    named.filter(|_| target.line.is_some()).or(all.first().filter(holds_all)).copied()
}

impl<'l> Draft<'l> {
    /// With `indexes`, a loop over a container or an iterator gets an index too.
    pub(super) fn of(
        path: &'l str,
        text: &str,
        lowering: &'l Lowering,
        files: &'l Files,
        indexes: bool,
    ) -> Result<Self, Declined> {
        let cursor = |level: &'l Level| Cursor {
            level,
            depth: 0,
            line: level.frames.first().map(|own| own.line),
            is_written: level.is_written,
            found: None,
        };
        let mut own = Self {
            path,
            text: text.into(),
            inlined: Vec::new(),
            files,
            cursors: lowering.nests.iter().map(|own| own.iter().map(cursor).collect()).collect(),
            extents: Extents::default(),
            made: vec![None; lowering.depth],
        };
        for nest in 0..own.cursors.len() {
            for level in 0..lowering.depth {
                for _ in 0..MAX_PASSES {
                    if own.cursors[nest][level].found.is_none() {
                        own.advance(nest, level, indexes)?;
                    }
                }
                own.cursors[nest][level].found.as_ref().ok_or("the loops lie too many calls apart")?;
            }
        }
        Ok(own)
    }

    pub(super) fn parsed(&self) -> Parsed<'_> {
        let others = self.files.others.iter().map(|(path, text)| (&**path, &**text));
        Parsed::new([(self.path, &*self.text)].into_iter().chain(others))
    }

    pub(super) fn nests(&self) -> Vec<Vec<LoopAt>> {
        let found = |own: &Cursor| Some(LoopAt { line: own.line?, variable: own.found.clone()? });
        self.cursors.iter().map(|own| own.iter().map_while(found).collect()).collect()
    }

    /// Takes one pass, and gives with it what Fortran must declare for it.
    fn pass(&self, nest: usize, level: usize, indexes: bool) -> Result<(Progress, Vec<Edit>), Declined> {
        let (parsed, cursor) = (self.parsed(), &self.cursors[nest][level]);
        let (source, all) = (parsed.source(self.path)?, parsed.sources());
        let outer = find(&source, &self.nests()[nest])?;
        let line = cursor.line.or(outer.last().map(|own| line_of(*own))).unwrap_or_default();
        let function = source.file.function_at(line).ok_or(format!("line {line} lies in no function"))?;
        let is_same_statement = |own: &&Cursor| !own.is_written && own.level.frames.len() == own.depth + 1;
        let target = Target {
            within: outer.last().copied().unwrap_or(function),
            line: cursor.line,
            depth: self.cursors[nest][level..].iter().take_while(is_same_statement).count(),
        };
        let facts = parsed.syntax.function_at(self.path, line).unwrap_or_default();
        let first = target.nodes().find(|own| line_of(*own) >= line).unwrap_or(target.within);
        let mut scope = Scope::new(&source, outer.first().copied().unwrap_or(first), &facts, &[]);
        let index = self.made[level].as_deref();
        let progress = if let Some(frame) = cursor.level.frames.get(cursor.depth + 1) {
            Progress::Inlined(inline::inline(&mut scope, &parsed, self.files, target, frame)?)
        } else if cursor.is_written {
            let node = written_loop(&source, target, &cursor.level.variable)
                .ok_or(format!("line {line} has no such loop; a macro may hide it"))?;
            let indexed = match source.dialect.language {
                Language::Rust if indexes => iterators::indexed(&mut scope, node)?,
                Language::Cpp if indexes => containers::indexed(&mut scope, &all, node)?,
                _ => None,
            };
            match indexed.or_else(|| headers::freed(&scope, &all, &outer, node)) {
                Some(edits) => Progress::Edited(edits),
                None => Progress::Found(LoopAt {
                    line: line_of(node),
                    variable: Header::of(source.file, node).variable,
                }),
            }
        } else {
            Progress::Lowered(match source.dialect.language {
                Language::Fortran => arrays::lowered(&mut scope, &all, target, index, &self.extents)?,
                Language::Rust => iterators::lowered(&mut scope, target)?,
                _ => return Err(format!("a macro or a library makes the loop at line {line}")),
            })
        };
        // Each thread has its own index, but would share any other new variable.
        let has_others = !matches!(&progress, Progress::Lowered(own) if own.header == own.first_line);
        if has_others && !scope.needs.declarations.is_empty() && source.of(function).lines().any(is_directive)
        {
            return Err("its OpenMP directives would have to name new variables".into());
        }
        Ok((progress, surroundings::edits(&scope, source.text)))
    }

    fn advance(&mut self, nest: usize, level: usize, indexes: bool) -> Result<(), Declined> {
        let (progress, declarations) = self.pass(nest, level, indexes)?;
        let own = self.cursors[nest][level].clone();
        match progress {
            Progress::Found(LoopAt { line, variable }) => {
                self.cursors[nest][level] = Cursor { line: Some(line), found: Some(variable), ..own };
            }
            Progress::Edited(edits) => self.edit(edits),
            Progress::Inlined(inline::Inlined { replacement, callee, traced_lines, shift }) => {
                self.edit(vec![replacement]);
                self.inlined.extend(callee);
                let frames = &own.level.frames;
                for each in self.cursors.iter_mut().flatten().filter(|each| each.depth == own.depth) {
                    if let Some(next) = each.level.frames.get(own.depth + 1)
                        && each.level.frames.starts_with(&frames[..=own.depth])
                        && next.file == frames[own.depth + 1].file
                        && traced_lines.contains(&next.line)
                    {
                        (each.depth, each.line) = (each.depth + 1, next.line.checked_add_signed(shift));
                    }
                }
            }
            Progress::Lowered(Replacement { edit, header, index, extents, .. }) => {
                self.edit(vec![edit]);
                self.extents.learn(extents);
                self.made[level] = index.or(self.made[level].take());
                self.cursors[nest][level] = Cursor { line: Some(header), is_written: true, ..own };
                self.cursors[nest][level + 1..].iter_mut().for_each(|each| each.line = None);
            }
        }
        self.edit(declarations);
        Ok(())
    }

    fn edit(&mut self, mut edits: Vec<Edit>) {
        edits.sort_by_key(|(range, _)| std::cmp::Reverse(range.start));
        let breaks = |text: &str| text.matches('\n').count() as u32;
        for (range, new) in &edits {
            let [first, last] = [range.start, range.end].map(|at| breaks(&self.text[..at]) + 1);
            for line in self.cursors.iter_mut().flatten().flat_map(|own| &mut own.line) {
                let end = first + breaks(new);
                *line = if *line >= last.max(first + 1) { *line - last + end } else { end.min(*line) };
            }
        }
        self.text = edited(&self.text, edits);
    }
}
