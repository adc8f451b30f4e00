//! Writes out a nest that the source only implies, so that it can be changed. No pass here reorders anything.
//!
//! `inline` brings a callee's loops to their call, `arrays` makes loops of Fortran's array expressions, `iterators` of
//! Rust's chains and `containers` of C++'s range loops, and `headers` frees bounds of the scalars that they use.

mod arrays;
mod call_in_c;
mod call_in_fortran;
mod call_in_rust;
mod callee;
mod containers;
mod draft;
mod headers;
mod inline;
mod iterators;
mod lines;
mod names;
mod sections;
mod sequence;
mod target;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use super::recipe::{LoopAt, Recipe};
use super::source::{Declined, Source, line_of};
use super::{Extent, find, layout, rewrite};
use crate::syntax::language::span_of;
use crate::syntax::{Function, Syntax};
use draft::Draft;

/// A line in one call of a function.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Frame {
    pub file: String,
    pub line: u32,
}

/// One compiled loop.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Level {
    /// The calls that lead to it from the function to edit, and then its own line.
    pub frames: Vec<Frame>,
    /// Whether it is written as a loop, and with what variable.
    pub is_written: bool,
    pub variable: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Lowering {
    /// Each down to its leaf.
    pub nests: Vec<Vec<Level>>,
    /// How many levels of each are to be changed.
    pub depth: usize,
}

impl Lowering {
    /// For a file in which the loops have moved down.
    pub fn moved(&self, lines: i64) -> Self {
        let mut own = self.clone();
        let firsts = own.nests.iter_mut().flatten().filter_map(|level| level.frames.first_mut());
        firsts.for_each(|frame| frame.line = (i64::from(frame.line) + lines) as u32);
        own
    }
}

/// Source files by their paths.
#[derive(Default)]
pub struct Files {
    /// The lines that the trace holds, to which frames refer.
    pub traced: BTreeMap<String, String>,
    /// Those that may define or declare what the loops use, as they are now. The file to edit is not among them.
    pub others: BTreeMap<String, String>,
}

/// Some files, parsed.
struct Parsed<'t> {
    texts: Vec<(&'t str, &'t str)>,
    syntax: Syntax,
}

impl<'t> Parsed<'t> {
    fn new(texts: impl IntoIterator<Item = (&'t str, &'t str)>) -> Self {
        let mut own = Self { texts: texts.into_iter().collect(), syntax: Syntax::default() };
        own.texts.iter().for_each(|(path, text)| own.syntax.add(path, (1..).zip(text.split('\n')), None));
        own
    }

    fn source(&self, path: &str) -> Result<Source<'_>, Declined> {
        let text = self.texts.iter().find(|(own, _)| *own == path).map(|(_, text)| text);
        let (text, file) =
            text.zip(self.syntax.file(path)).ok_or_else(|| format!("the source of {path} is not at hand"))?;
        Ok(Source::new(path, text, file))
    }

    fn sources(&self) -> Vec<Source<'_>> {
        self.texts.iter().filter_map(|(path, _)| self.source(path).ok()).collect()
    }
}

/// The steps for some nests of a function, each with its loops' indices there.
type Planner<'p> = &'p dyn Fn(Function, &[Vec<usize>]) -> Result<Recipe, Declined>;

fn changed(draft: &Draft, extent: Extent, plan: Planner) -> Result<String, Declined> {
    let (parsed, nests): (_, Vec<Vec<LoopAt>>) = (draft.parsed(), draft.nests());
    let source = parsed.source(draft.path)?;
    let nodes = nests.iter().map(|own| find(&source, own)).collect::<Result<Vec<_>, _>>()?;
    let function = parsed.syntax.function_at(draft.path, line_of(nodes[0][0])).unwrap_or_default();
    let index = |node: &tree_sitter::Node| function.loops.iter().position(|own| own.span == span_of(*node));
    let indices: Option<Vec<Vec<usize>>> = nodes.iter().map(|own| own.iter().map(index).collect()).collect();
    let recipe = plan(function, &indices.ok_or("the loops lie in different functions")?)?;
    rewrite(draft.path, &draft.text, extent, &Recipe { nests, ..recipe })
}

/// Like [`rewrite`], for loops that must be written out first. Only then is it known what steps they need.
pub fn rewrite_lowered(
    path: &str,
    text: &str,
    extent: Extent,
    lowering: &Lowering,
    files: &Files,
    plan: Planner,
) -> Result<String, Declined> {
    let attempt = |indexes: bool| {
        let draft = Draft::of(path, text, lowering, files, indexes)?;
        let new = changed(&draft, extent, plan)?;
        Ok(if extent == Extent::Whole { inline::without_unused(path, new, &draft.inlined) } else { new })
    };
    // A loop over a container is left as it is where that will do.
    let new: String = attempt(false).or_else(|_: Declined| attempt(true))?;
    let dialect = Parsed::new([(path, text)]).source(path)?.dialect;
    Ok(if dialect.is_fortran() { layout::continued(dialect, text, &new) } else { new })
}
