//! Padding: a longer row in the one declaration of an array that is only ever used by elements or rows.

use std::ops::Range;

use tree_sitter::Node;

use super::declarations::{Declared, name_in};
use super::scope::Scope;
use super::source::{Declined, Source, ancestors, line_of};
use super::sum::Sum;
use crate::syntax::language::{children, descendants, is_function};

/// The extents that give an array its shape, the fastest first.
fn extents<'t>(source: &Source, declared: Declared<'t>, uses: &[Node<'t>]) -> Vec<Node<'t>> {
    if source.dialect.is_c_family() {
        let all =
            std::iter::successors(Some(declared.declarator), |own| own.child_by_field_name("declarator"));
        let all = all.take_while(|own| own.kind() != "identifier");
        let size =
            |own: Node<'t>| own.child_by_field_name("size").filter(|_| own.kind() == "array_declarator");
        return all.map(size).collect::<Option<_>>().unwrap_or_default();
    }
    let allocations = uses.iter().filter_map(Node::parent).filter(|own| own.kind() == "sized_allocation");
    let sized = match Vec::from_iter(allocations)[..] {
        [] if !declared.has_word(source, "allocatable") && !declared.has_word(source, "pointer") => {
            declared.declarator
        }
        [only] => only,
        _ => return Vec::new(),
    };
    children(sized).into_iter().find(|own| own.kind() == "size").map_or_else(Vec::new, children)
}

/// Whether a mention of the array means the same with longer rows.
fn is_harmless(source: &Source, name: Node, rank: usize) -> bool {
    let Some(parent) = name.parent() else { return false };
    if source.dialect.is_c_family() {
        let subscripts = ancestors(name)
            .take_while(|own| own.kind() == "subscript_expression" && own.start_byte() == name.start_byte());
        let has_depth = |own: Node, depth: usize| {
            descendants(own).take(depth).filter(|own| own.kind() == "subscript_expression").count() == depth
        };
        // A row stays in one piece. A fixed one may stand for all that follow.
        let is_row = |own: Node| {
            let index = source.of(own).rsplit('[').next().unwrap_or_default();
            has_depth(own, rank - 1)
                && index.trim_ascii_start().starts_with(|own: char| own.is_ascii_lowercase())
                && ancestors(own).all(|own| own.kind() != "sizeof_expression")
        };
        let whole = subscripts.last().filter(|own| has_depth(*own, rank) || is_row(*own));
        return whole.and_then(|own| own.parent()).is_some_and(|own| !source.of(own).starts_with('&'));
    }
    let parts = children(parent);
    match parent.kind() {
        "sized_allocation" | "deallocate_statement" => true,
        "assignment_statement" => parts[0] == name && parts[1].kind() == "number_literal",
        // An element that is passed on may stand for the rest of the array.
        "call_expression" => {
            let is_passed = ancestors(parent).nth(1).is_some_and(|own| own.kind() == "subroutine_call");
            !is_passed
                && parts
                    .get(1)
                    .and_then(|list| list.named_child(0))
                    .is_some_and(|first| !source.of(first).contains(':'))
        }
        _ => false,
    }
}

pub(super) fn pad(scope: &Scope, name: &str, elements: i64) -> Result<(Range<usize>, String), Declined> {
    let (source, dialect) = (scope.source, scope.source.dialect);
    let unclear =
        || format!("`{name}` is not declared with all its extents, in plain sight and for this file alone");
    let declared = scope
        .declared(name)
        .filter(|own| own.declaration.kind() != "parameter_declaration")
        .ok_or_else(unclear)?;
    let root = source.file.tree.root_node();
    let is_program = descendants(root).any(|own| {
        own.kind() == "program"
            || own.kind() == "function_declarator" && name_in(own).is_some_and(|own| source.of(own) == "main")
    });
    let is_local = ancestors(declared.declaration).any(is_function);
    let is_own = |own: &Node| {
        own.kind() == "identifier"
            && source.key(*own) == dialect.key(name)
            && Some(*own) != name_in(declared.declarator)
            && Declared::find(source, *own, name).is_none_or(|other| other.declarator == declared.declarator)
    };
    let home = declared.declaration.parent().filter(|_| is_local).unwrap_or(root);
    let uses = Vec::from_iter(descendants(home).filter(is_own));
    let extents = extents(source, declared, &uses);
    let is_private =
        is_local || is_program || ["static", "private"].iter().any(|word| declared.has_word(source, word));
    let in_macro =
        descendants(root).any(|own| own.kind() == "preproc_arg" && dialect.mentions(source.of(own), name));
    if extents.len() < 2 || !is_private || declared.has_word(source, "extern") || in_macro {
        return Err(unclear());
    }
    if let Some(own) = uses.iter().find(|own| !is_harmless(source, **own, extents.len())) {
        return Err(format!(
            "line {} uses `{name}` as a whole, and would see its longer rows",
            line_of(*own)
        ));
    }
    let last = if extents[0].kind() == "extent_specifier" {
        children(extents[0]).pop().ok_or_else(unclear)?
    } else {
        extents[0]
    };
    Ok((source.range(last), format!("{} + {elements}", Sum::of(source, last).text())))
}
