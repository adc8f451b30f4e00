//! Forward substitution. A bound that a statement between the loops computes is written into the header, which can then move.

use tree_sitter::Node;

use super::lines::one_line;
use super::names::{is_same_kind, kind_of, mentions, variables};
use crate::rewrite::declarations::{Declared, declarators};
use crate::rewrite::scope::Scope;
use crate::rewrite::source::{Edit, Source};
use crate::rewrite::sum::tight;
use crate::syntax::expressions::operator_of;
use crate::syntax::language::{children, descendants, span_of};
use crate::syntax::loops::Header;
use crate::syntax::{Role, Use};

/// The variable that a statement sets, and its value, if it does nothing else.
fn definition(statement: Node) -> Option<(Node, Node)> {
    let own = match statement.kind() {
        "declaration" => <[Node; 1]>::try_from(declarators(statement)).ok()?[0],
        "expression_statement" => statement
            .named_child(0)
            .filter(|own| own.kind() == "assignment_expression" && operator_of(*own) == "=")?,
        "let_declaration" => {
            return statement.child_by_field_name("pattern").zip(statement.child_by_field_name("value"));
        }
        "assignment_statement" => statement,
        _ => return None,
    };
    <[Node; 2]>::try_from(children(own)).ok().map(<(Node, Node)>::from)
}

/// As the variable holds it, or nothing if that is not known.
fn converted<'t>(scope: &Scope, all: &[Source], name: Node<'t>, value: Node<'t>) -> Option<String> {
    let (source, dialect) = (scope.source, scope.source.dialect);
    let text = one_line(source, source.of(value));
    let kind_at = |own: Node<'t>| Declared::find(source, own, source.of(own));
    if dialect.is_fortran() {
        let is_integer = |own: Node<'t>| {
            own.parent().is_some_and(|list| {
                list.kind() == "argument_list"
                    && list.prev_sibling().is_some_and(|callee| source.key(callee) == "size")
            }) || ["size", "min", "max"].contains(&&*source.key(own))
                || kind_at(own).is_some_and(|own| own.has_word(source, "integer"))
        };
        return (is_integer(name)
            && !text.contains('.')
            && variables(source, value).into_iter().all(is_integer))
        .then_some(text);
    }
    let written = kind_at(name).filter(|_| dialect.is_c_family());
    match written.and_then(|own| own.declaration.child_by_field_name("type")).map(|own| source.of(own)) {
        None => dialect.is_rust().then_some(text),
        Some(kind) if kind == "auto" || kind_of(all, value).is_some_and(|own| is_same_kind(&own, kind)) => {
            Some(text)
        }
        Some(kind) => Some(format!("({kind}){}", tight(dialect, &text))),
    }
}

/// For one name in the header of a loop that lies in `outer`.
pub(super) fn freed(scope: &Scope, all: &[Source], outer: &[Node], node: Node) -> Option<Vec<Edit>> {
    let (source, top) = (scope.source, span_of(*outer.first()?));
    let body_start = Header::of(source.file, node).body.first()?.start_byte();
    let uses = || scope.facts.uses.iter().filter(|each| top.contains(&each.span.start));
    let indices = Vec::from_iter(outer.iter().flat_map(|own| Header::of(source.file, *own).bound_names));
    let statements = outer.iter().flat_map(|own| Header::of(source.file, *own).body);
    statements.filter(|own| own.end_byte() <= node.start_byte()).find_map(|statement| {
        let (name, value) = definition(statement).filter(|(name, _)| name.kind() == "identifier")?;
        let (key, span) = (source.key(name), span_of(value));
        let in_header = Vec::from_iter(
            mentions(source, node, &key).into_iter().filter(|own| own.start_byte() < body_start),
        );
        let changes = |each: &Use| {
            !indices.contains(&each.name) && uses().any(|other| other.writes() && other.name == each.name)
        };
        let mut read = uses().filter(|each| span.contains(&each.span.start));
        let is_steady = read.all(|each| each.role == Role::Read && !changes(each))
            && uses().filter(|each| each.name == key && each.writes()).count() == 1
            && !descendants(value)
                .any(|own| ["initializer_list", "argument_list"].contains(&own.kind()) && own == value);
        (is_steady && !in_header.is_empty() && scope.check_in_sight(&key).is_ok()).then_some(())?;
        let text = converted(scope, all, name, value)?;
        let is_whole = |own: &Node| {
            own.parent()
                .is_some_and(|own| ["loop_control_expression", "init_declarator"].contains(&own.kind()))
        };
        let is_cast =
            text.starts_with('(') && source.dialect.is_c_family() && !source.of(value).starts_with('(');
        let edit = |own: &Node| {
            (
                source.range(*own),
                if is_cast || is_whole(own) { text.clone() } else { tight(source.dialect, &text) },
            )
        };
        let mut edits = Vec::from_iter(in_header.iter().map(edit));
        let range = source.range(statement);
        let line = source.line_start(range.start) - 1..source.line_end(range.end);
        let is_spare = matches!(statement.kind(), "declaration" | "let_declaration")
            && mentions(source, statement.parent()?, &key).len() == in_header.len() + 1
            && source.text[line.clone()].trim_ascii() == source.of(statement);
        edits.extend(is_spare.then(|| (line, String::new())));
        Some(edits)
    })
}
