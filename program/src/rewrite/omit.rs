//! Empties a loop, for a mutation test. Its header and its directives stay, so that the file still builds.

use std::ops::Range;

use tree_sitter::Node;

use super::source::{Declined, Source, line_of};
use super::tokens::MARGIN;
use crate::syntax::language::{Language, children};

/// What to insert where, so that each iteration ends at once.
pub(super) fn omit(source: &Source, node: Node) -> Result<(Range<usize>, String), Declined> {
    let body = node.child_by_field_name("body").map(|own| source.range(own).start);
    let edit = match source.dialect.language {
        // A plain `if` would take an `else` that follows the loop.
        Language::C | Language::Cpp => body.map(|at| (at, "if (1) {} else ".into())),
        Language::Rust => body.map(|at| (at + 1, " if true { continue; }".into())),
        Language::Fortran => {
            let header = children(node).into_iter().find(|own| own.kind() == "do_statement");
            let end = header.and_then(|own| children(own).pop()).map(|own| source.range(own).end);
            end.map(|at| (source.remark(at).end, format!("\n{:MARGIN$}if (.true.) cycle", "")))
        }
    };
    let (at, text) = edit.ok_or_else(|| format!("the loop at line {} has no plain body", line_of(node)))?;
    Ok((at..at, text))
}
