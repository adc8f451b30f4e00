//! The variables that the statements of one line mention, as they are written.

use tree_sitter::Node;

use super::Span;
use super::expressions::operator_of;
use super::language::{
    File, Language, MAX_DEPTH, children, descendants, is_function, is_loop, lines_of, span_of,
};

/// The kinds of node whose parts are statements, or stand alone as a condition does.
const COMPOUND: &str = "translation_unit source_file ERROR compound_statement block if_statement if_expression \
                        else_clause elseif_clause switch_statement case_statement select_case_statement match_arm \
                        match_expression labeled_statement preproc_if preproc_ifdef preproc_else preproc_elif \
                        block_construct associate_statement where_statement elsewhere_clause forall_statement \
                        field_initializer_list field_declaration_list declaration_list module";

/// A variable or a member.
#[derive(Debug, Clone, Default)]
pub(crate) struct Part {
    /// What stands before it: `.`, `->`, `%` or nothing.
    pub(crate) separator: String,
    pub(crate) name: String,
    /// Whether brackets follow it, also those of a call.
    pub(crate) is_indexed: bool,
    /// Whether `*` or `->` is applied to it.
    pub(crate) is_followed: bool,
}

/// Such as `mesh->cells[i].x`. A leading `this` is left out.
#[derive(Debug, Clone)]
pub(crate) struct Reference {
    pub(crate) parts: Vec<Part>,
    pub(crate) reads: bool,
    pub(crate) writes: bool,
    /// `None` in Fortran, whose compilers give the column of the statement and not of the access.
    pub(crate) span: Option<Span>,
    /// The name of the function that it is handed to whole, and its place among the arguments.
    pub(crate) argument: Option<(String, usize)>,
}

impl Reference {
    /// The text of its first `count` parts, from after the last subscript among them: `p(1)%density` is `density`.
    pub(crate) fn text(&self, count: usize) -> String {
        let parts = &self.parts[..count];
        let first =
            parts[..count.saturating_sub(1)].iter().rposition(|own| own.is_indexed).map_or(0, |at| at + 1);
        let texts = parts[first..].iter().flat_map(|own| [&*own.separator, &own.name]);
        texts.skip(1).collect()
    }
}

/// The operand that a node goes on from, if it picks a part of that or stands for it.
fn base_of<'t>(file: &File, node: Node<'t>) -> Option<Node<'t>> {
    let parts = children(node);
    match node.kind() {
        "field_expression"
        | "derived_type_member_expression"
        | "subscript_expression"
        | "index_expression"
        | "call_expression"
        | "sized_allocation" => parts.first().copied(),
        "parenthesized_expression" if parts.len() == 1 => Some(parts[0]),
        "cast_expression" => node.child_by_field_name("value"),
        "pointer_expression" | "unary_expression"
            if operator_of(node) == "*" && file.language != Language::Fortran =>
        {
            parts.first().copied()
        }
        _ => None,
    }
}

pub(super) fn parts_of(file: &File, node: Node) -> Option<Vec<Part>> {
    let mut chain =
        Vec::from_iter(std::iter::successors(Some(node), |own| base_of(file, *own)).take(MAX_DEPTH));
    let written = |own: Node| {
        file.text.get(own.byte_range()).map(|text| text.rsplit("::").next().unwrap_or(text).trim().to_owned())
    };
    let root = chain.pop()?;
    let is_name =
        ["identifier", "this", "self", "qualified_identifier", "scoped_identifier"].contains(&root.kind());
    let mut parts = vec![Part { name: written(root).filter(|_| is_name)?, ..Part::default() }];
    for link in chain.into_iter().rev() {
        let last = parts.last_mut()?;
        match link.kind() {
            "field_expression" | "derived_type_member_expression" => {
                let separator = operator_of(link).to_owned();
                last.is_followed |= separator == "->";
                parts.push(Part { separator, name: written(*children(link).last()?)?, ..Part::default() });
            }
            "pointer_expression" | "unary_expression" => last.is_followed = true,
            "parenthesized_expression" | "cast_expression" => {}
            _ => last.is_indexed = true,
        }
    }
    parts.drain(..usize::from(parts.len() > 1 && root.kind() == "this"));
    Some(parts)
}

pub(super) fn is_assignment(node: Node) -> bool {
    ["assignment_expression", "compound_assignment_expr", "assignment_statement", "update_expression"]
        .contains(&node.kind())
}

/// The last name in what a call calls.
pub(super) fn callee_of(file: &File, call: Node) -> Option<String> {
    let names = descendants(call.named_child(0)?)
        .take_while(|own| !own.kind().ends_with("argument_list") && own.kind() != "type_arguments");
    Some(file.text_of(names.filter(|own| own.kind().ends_with("identifier")).last()?))
}

pub(super) fn is_argument_list(node: Node) -> bool {
    ["argument_list", "arguments"].contains(&node.kind())
}

/// Whether it takes the address of its operand.
pub(super) fn is_address(node: Node) -> bool {
    node.kind() == "reference_expression" || node.kind() == "pointer_expression" && operator_of(node) == "&"
}

fn argument_of(file: &File, node: Node) -> Option<(String, usize)> {
    // A macro around an argument usually just casts or dereferences it.
    let is_macro = |call: Node| {
        let has_one = children(call)
            .into_iter()
            .find(|own| is_argument_list(*own))
            .is_some_and(|list| children(list).len() == 1);
        has_one && callee_of(file, call).is_some_and(|name| !name.contains(char::is_lowercase))
    };
    (!is_macro(node)).then_some(())?;
    let mut node = node.parent().filter(|own| is_address(*own)).unwrap_or(node);
    loop {
        let list = node.parent().filter(|own| is_argument_list(*own))?;
        let call = list.parent()?;
        if !is_macro(call) {
            return Some((callee_of(file, call)?, children(list).iter().position(|own| *own == node)?));
        }
        node = call;
    }
}

pub(super) fn reference(file: &File, node: Node) -> Option<Reference> {
    let assignment = node.parent().filter(|own| is_assignment(*own) && own.named_child(0) == Some(node));
    Some(Reference {
        parts: parts_of(file, node)?,
        reads: assignment.is_none_or(|own| operator_of(own) != "="),
        writes: assignment.is_some(),
        span: (file.language != Language::Fortran).then(|| span_of(node)),
        argument: argument_of(file, node),
    })
}

/// The simple statements, and the parts of headers, that have some of their text on a line.
pub(super) fn statements_at(file: &File, line: u32) -> Vec<Node<'_>> {
    let is_compound = |node: Node| {
        is_function(node) || is_loop(node) || COMPOUND.split_whitespace().any(|kind| kind == node.kind())
    };
    let (mut found, root) = (Vec::new(), file.tree.root_node());
    let mut pending = vec![(root, root)];
    while let Some((node, statement)) = pending.pop() {
        let inner = Vec::from_iter(children(node).into_iter().filter(|own| lines_of(*own).contains(&line)));
        let is_compound = is_compound(node);
        if inner.is_empty() && !is_compound && !found.contains(&statement) {
            found.push(statement);
        }
        pending.extend(inner.into_iter().map(|own| (own, if is_compound { own } else { statement })));
    }
    found
}

/// The longest expressions in some statements that name a place.
pub(super) fn places_in<'t>(file: &'t File, statements: Vec<Node<'t>>) -> impl Iterator<Item = Node<'t>> {
    let is_whole = |node: &Node| node.parent().is_none_or(|outer| base_of(file, outer) != Some(*node));
    let is_named = |node: &Node| {
        node.kind().ends_with("identifier")
            || ["this", "self"].contains(&node.kind())
            || base_of(file, *node).is_some()
    };
    statements.into_iter().flat_map(descendants).filter(is_named).filter(is_whole)
}

pub(super) fn at(file: &File, line: u32) -> Vec<Reference> {
    places_in(file, statements_at(file, line)).filter_map(|node| reference(file, node)).collect()
}
