//! The loops of C, C++, Fortran and Rust source, and the names that they read and write.
//!
//! Machine code shows what a loop does. Only the source shows how it was written, and so what an edit must mind:
//! `out[k++]` and `out[j * n + i]` compile alike.

mod definitions;
pub(crate) mod expressions;
mod fortran_calls;
pub(crate) mod language;
pub(crate) mod loops;
pub(crate) mod preprocess;
mod receivers;
mod references;
mod sections;
mod summaries;
#[cfg(test)]
mod tests;
mod walk;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Range, RangeInclusive};

use definitions::Definitions;
pub use definitions::is_math_function;
pub use expressions::Linear;
pub(crate) use expressions::called_name;
use language::File;
pub use language::code_length;
pub(crate) use receivers::{Receiver, Via};
pub(crate) use references::{Part, Reference};
pub(crate) use sections::overlaps;
pub(crate) use summaries::defined_name;

/// Lines and columns count from 1, and columns in bytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Point {
    pub line: u32,
    pub column: u32,
}

pub type Span = Range<Point>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Role {
    Read,
    Write,
    Declare,
    /// `x += e` and its kin, with the names in `e`.
    Advance(Vec<String>),
    /// A call or a macro that may change variables.
    Call,
    /// `return`, `goto`, or a `break` of its loop or one around that.
    Jump,
}

/// What picks an element of an array.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Subscript {
    pub text: String,
    pub names: Vec<String>,
    /// Those that are added or subtracted as they are, as `j` is in `i * n + j`.
    pub plain: Vec<String>,
}

/// One mention of a name.
#[derive(Debug, Clone)]
pub struct Use {
    /// With its members, as in `mesh.next`.
    pub name: String,
    pub role: Role,
    /// Set for an element of an array, or what a pointer points at.
    pub subscript: Option<Subscript>,
    pub span: Span,
    /// The statement of its innermost loop that holds it. For a use in a loop's header, that header.
    pub statement: Span,
    /// Index into [`Function::loops`]. A loop's first values are computed outside it.
    pub in_loop: Option<usize>,
    /// Whether it may be skipped in an iteration of that loop.
    pub is_conditional: bool,
    /// The innermost arm of a condition that holds it, within that loop.
    pub arm: Option<Span>,
    /// Whether it stands in the definition of a macro or a function that is used here.
    pub is_implied: bool,
    /// For a call: whether it changes only elements of arrays.
    pub only_stores: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Loop {
    pub span: Span,
    /// What the header holds comes before this.
    pub body_start: Point,
    pub parent: Option<usize>,
    pub variable: Option<String>,
    /// Whether the variable ends with the loop.
    pub is_scoped: bool,
    /// The variable's first value, its bound and its step, where the header shows them.
    pub start: Option<Linear>,
    pub limit: Option<Linear>,
    pub step: Option<i64>,
    /// Whether an iteration of its parent may skip it.
    pub is_conditional: bool,
    /// Whether an OpenMP directive stands before it.
    pub has_directive: bool,
    /// Whether all its lines were at hand, and were parsed without an error.
    pub is_understood: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Function {
    pub span: Span,
    /// Each comes after its parent.
    pub loops: Vec<Loop>,
    /// In the order of evaluation.
    pub uses: Vec<Use>,
    /// Fortran's array assignments that may read an element which they also write, in another place.
    pub overlapping: Vec<Span>,
}

impl Use {
    pub fn writes(&self) -> bool {
        matches!(self.role, Role::Write | Role::Advance(_))
    }

    pub fn reads(&self) -> bool {
        matches!(self.role, Role::Read | Role::Advance(_))
    }

    pub fn is_scalar(&self) -> bool {
        self.subscript.is_none() && !matches!(self.role, Role::Call | Role::Jump)
    }
}

/// Whether some uses of one scalar, in their order, may read a value that none of them gave it.
pub fn takes_in<'u>(uses: impl IntoIterator<Item = &'u Use>) -> bool {
    let mut set_in: Vec<&Option<Span>> = Vec::new();
    uses.into_iter().any(|each| {
        let covers = |arm: &&Option<Span>| arm.as_ref().is_none_or(|arm| arm.contains(&each.span.start));
        set_in.extend((!each.reads()).then_some(&each.arm));
        !set_in.iter().any(covers)
    })
}

/// Whether a span holds a position. Compilers may give no column, or one just past a statement's end.
pub fn holds(span: &Span, line: u32, column: Option<u32>) -> bool {
    match column {
        Some(column) => (span.start..=span.end).contains(&Point { line, column }),
        None => (span.start.line..=span.end.line).contains(&line),
    }
}

/// Some spans end with their line break.
pub fn lines_of(Span { start, end }: &Span) -> RangeInclusive<u32> {
    start.line..=(end.line - u32::from(end.column == 1)).max(start.line)
}

/// The variable that a member belongs to: `a` for `a.x`, `a->x` and `a%x`.
pub(crate) fn root_of(name: &str) -> &str {
    name.split(['.', '-', '%']).next().unwrap_or(name)
}

impl Function {
    /// A loop, and then those around it.
    pub fn loops_from(&self, innermost: Option<usize>) -> impl Iterator<Item = usize> {
        std::iter::successors(innermost, |index| self.loops[*index].parent)
    }

    pub fn loop_at(&self, line: u32, column: Option<u32>) -> Option<usize> {
        let holding = |column| self.loops.iter().rposition(|each| holds(&each.span, line, column));
        holding(column)
            .filter(|index| {
                holding(None).is_some_and(|any| any == *index || self.loops[any].span.start.line == line)
            })
            .or(holding(None))
    }

    /// Whether the first use of a scalar after a loop reads it, unless the loop declares it.
    pub fn reads_after(&self, index: usize, name: &str) -> bool {
        let (span, named) = (&self.loops[index].span, || {
            self.uses.iter().filter(|each| each.is_scalar() && each.name == name)
        });
        let is_local = |each: &Use| {
            each.role == Role::Declare && (self.loops[index].body_start..span.end).contains(&each.span.start)
        };
        !named().any(is_local) && named().find(|each| each.span.start >= span.end).is_some_and(Use::reads)
    }

    /// Whether something outside a loop may read the value that it leaves in its variable.
    pub fn reads_index_of(&self, index: usize) -> bool {
        let own = &self.loops[index];
        let Some(name) = own.variable.as_ref().filter(|_| !own.is_scoped) else { return false };
        let is_read_again = |outer: usize| {
            self.uses_in(outer).find(|each| each.is_scalar() && each.name == *name).is_some_and(Use::reads)
        };
        self.reads_after(index, name) || self.loops_from(own.parent).any(is_read_again)
    }

    /// The uses in a loop and in those inside it.
    pub fn uses_in(&self, index: usize) -> impl Iterator<Item = &Use> + Clone {
        self.uses.iter().filter(move |each| self.loops_from(each.in_loop).any(|around| around == index))
    }
}

/// Some source files, or those lines of them that a trace holds.
#[derive(Default)]
pub struct Syntax {
    files: BTreeMap<String, File>,
    definitions: Definitions,
}

impl Syntax {
    /// Lines that are left out count as blank. A file in another language is ignored. The lines `with_code`, if they
    /// are known, tell which arms of conditional compilation were taken.
    pub fn add<'t>(
        &mut self,
        path: &str,
        lines: impl Iterator<Item = (u32, &'t str)>,
        with_code: Option<&BTreeSet<u32>>,
    ) {
        self.parse(path, lines, with_code);
        self.summarize(path);
    }

    /// The quicker half of `add`, which is enough to name data.
    pub(crate) fn parse<'t>(
        &mut self,
        path: &str,
        lines: impl Iterator<Item = (u32, &'t str)>,
        with_code: Option<&BTreeSet<u32>>,
    ) {
        self.files.extend(File::parse(path, lines, with_code).map(|file| (path.into(), file)));
    }

    pub(crate) fn summarize(&mut self, path: &str) {
        if let Some(file) = self.files.get(path) {
            summaries::collect(path, file, &mut self.definitions);
        }
    }

    pub(crate) fn file(&self, path: &str) -> Option<&File> {
        self.files.get(path)
    }

    pub(crate) fn references_at(&self, path: &str, line: u32) -> Vec<Reference> {
        self.files.get(path).map_or_else(Vec::new, |file| references::at(file, line))
    }

    /// What gets the block that a call allocates.
    pub(crate) fn receiver_at(
        &self,
        path: &str,
        line: u32,
        column: Option<u32>,
        via: Via,
    ) -> Option<Receiver> {
        receivers::of_call(self.files.get(path)?, line, column, via)
    }

    /// The same, given how many parts of each place on the line would name the block.
    pub(crate) fn receiver_among(
        &self,
        path: &str,
        line: u32,
        count: impl Fn(&[Part]) -> Option<usize>,
    ) -> Option<Receiver> {
        receivers::among(self.files.get(path)?, line, count)
    }

    /// The names in a file's `#include "..."` lines.
    pub fn includes(&self, path: &str) -> Vec<String> {
        self.files.get(path).map_or_else(Vec::new, File::includes)
    }

    /// The bytes of the function that holds a line, which tell it from the file's other functions and are quicker to find.
    pub fn function_bytes_at(&self, path: &str, line: u32) -> Option<Range<usize>> {
        Some(self.files.get(path)?.function_at(line)?.byte_range())
    }

    /// The innermost function that holds a line.
    pub fn function_at(&self, path: &str, line: u32) -> Option<Function> {
        let file = self.files.get(path)?;
        Some(walk::function(file, file.function_at(line)?, &self.definitions))
    }

    /// What must be kept to understand a line later: its function, and the macros and functions that the loops
    /// there use.
    pub fn lines_needed(&self, path: &str, line: u32) -> Vec<(String, RangeInclusive<u32>)> {
        let Some((file, node)) = self.files.get(path).and_then(|file| Some((file, file.function_at(line)?)))
        else {
            return Vec::new();
        };
        let own = (path.to_owned(), language::lines_of(node));
        [own].into_iter().chain(self.definitions.behind(file.names_in_loops(node))).collect()
    }
}
