//! Makes a change to the loops of C, C++, Fortran or Rust source, or says why not. Whether the change keeps the results
//! is for the caller to know.
//!
//! `region` reads the statements to replace as a `tree`, `band` takes a nest apart, a file for each step changes that,
//! and `layout` writes it again. Loops that a call, an array expression or an iterator hides go through `lowering` first.

mod band;
mod bounds;
mod control;
mod declarations;
mod distribute;
mod expand;
mod fuse;
mod jam;
mod layout;
mod lowering;
mod omit;
mod openmp;
mod order;
mod out_of_sight;
mod pad;
mod recipe;
mod region;
mod reorder;
mod scope;
mod sink;
mod source;
mod sum;
mod surroundings;
#[cfg(test)]
mod tests;
mod tokens;
mod tree;

use tree_sitter::Node;

use crate::syntax::Syntax;
use crate::syntax::loops::Header;
pub use lowering::{Files, Frame, Level, Lowering, rewrite_lowered};
pub use recipe::{LoopAt, Recipe, Step};
use region::Region;
use scope::Scope;
pub use source::Declined;
use source::{Source, ancestors, edited};

/// How much of a file its text is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Whole,
    /// Its other lines are blank, so what it includes is not known.
    Excerpt,
}

fn find<'a>(source: &Source<'a>, nest: &[LoopAt]) -> Result<Vec<Node<'a>>, Declined> {
    let mut found: Vec<Node> = Vec::new();
    for LoopAt { line, variable } in nest {
        let is_inside = |own: &Node| {
            found.last().is_none_or(|outer| {
                Header::of(source.file, *outer).body.iter().any(|each| {
                    each == own
                        || each.kind() == "expression_statement" && ancestors(*own).next() == Some(*each)
                })
            })
        };
        let all = Vec::from_iter(
            source.loops_at(*line).filter(|own| Header::of(source.file, *own).variable == *variable),
        );
        match (all.len(), &Vec::from_iter(all.into_iter().filter(is_inside))[..]) {
            (_, [only]) => found.push(*only),
            (0, _) => return Err(format!("line {line} has no such loop; a macro may hide it")),
            (_, []) => {
                return Err(format!("the loop at line {line} stands in a condition or a block of its own"));
            }
            _ => return Err(format!("line {line} has several loops that could be meant")),
        }
    }
    Ok(found)
}

/// Gives the whole file.
fn take_steps<'a>(
    scope: &mut Scope<'a>,
    nests: &[Vec<Node<'a>>],
    recipe: &Recipe,
) -> Result<String, Declined> {
    let source = scope.source;
    if !matches!(recipe.steps.last(), Some(Step::Pad { .. } | Step::Omit)) {
        out_of_sight::check(scope, nests)?;
    }
    Ok(match recipe.steps.last() {
        Some(Step::Pad { .. }) => {
            let each = recipe.steps.iter().filter_map(|own| match own {
                Step::Pad { array, elements } => Some(pad::pad(scope, array, *elements)),
                _ => None,
            });
            edited(source.text, each.collect::<Result<_, _>>()?)
        }
        Some(Step::Omit) => {
            let each = nests.iter().filter_map(|own| own.last()).map(|own| omit::omit(source, *own));
            edited(source.text, each.collect::<Result<_, _>>()?)
        }
        Some(Step::Fuse { delays }) => {
            let mut region = Region::read(scope, nests)?;
            let items = fuse::fuse(scope, region.nests(), delays)?;
            region.replaced(source, items)
        }
        Some(Step::Distribute { parts }) => {
            let mut region = Region::read(scope, nests)?;
            let items = distribute::distribute(region.nests().remove(0), parts, region.directive.as_ref())?;
            region.replaced(source, items)
        }
        _ => {
            let region = Region::read(scope, nests)?;
            reorder::reorder(scope, region, recipe)?
        }
    })
}

/// The lines of `text` end with a line feed alone.
pub fn rewrite(path: &str, text: &str, extent: Extent, recipe: &Recipe) -> Result<String, Declined> {
    let mut syntax = Syntax::default();
    syntax.add(path, (1..).zip(text.split('\n')), None);
    let file = syntax.file(path).ok_or("the file is not C, C++, Fortran or Rust")?;
    let source = Source::new(path, text, file);
    let nests = recipe.nests.iter().map(|own| find(&source, own)).collect::<Result<Vec<_>, _>>()?;
    let first = *nests.first().and_then(|own| own.first()).ok_or("the change names no loop")?;
    let facts = syntax.function_at(path, source::line_of(first)).unwrap_or_default();
    let mut scope = Scope::new(&source, first, &facts, &recipe.hidden);
    let new = take_steps(&mut scope, &nests, recipe)?;
    scope.needs.headers.retain(|_| extent == Extent::Whole);
    let new = edited(&new, surroundings::edits(&scope, &new));
    Ok(if source.dialect.is_fortran() { layout::continued(source.dialect, text, &new) } else { new })
}
