//! What a nest depends on outside its statements, or in another build.

use tree_sitter::Node;

use super::declarations::Declared;
use super::scope::Scope;
use super::source::{Declined, ancestors, line_of};
use super::tokens::{command, is_directive};
use crate::syntax::language::{children, descendants, is_function, is_loop, span_of};
use crate::syntax::loops::Header;

/// An assignment under `#if` may not have been compiled, and so was not checked.
fn optional_assignment(scope: &Scope, top: Node) -> Option<Declined> {
    let (source, mut depth) = (scope.source, 0);
    let (_, line) = source.of(top).lines().zip(line_of(top)..).find(|(text, _)| {
        let word = command(text).unwrap_or_default();
        depth += i32::from(word.starts_with("if")) - i32::from(word == "endif");
        let code: String = source.dialect.tokens(text).into_iter().map(|own| &text[own]).collect();
        let code = ["==", "<=", ">=", "!="].iter().fold(code, |code, test| code.replace(test, ""));
        depth > 0
            && word.is_empty()
            && !is_directive(text)
            && ["=", "++", "--"].iter().any(|own| code.contains(own))
    })?;
    Some(format!("line {line} stands under an `#if`, and only one build was checked"))
}

/// Fortran's statement functions stand before the first statement, and read variables that they are not given.
fn statement_function(scope: &Scope, top: Node) -> Option<Declined> {
    let (source, dialect) = (scope.source, scope.source.dialect);
    let all = children(scope.function).into_iter().skip_while(|own| own.kind() != "assignment_statement");
    let definitions = all.take_while(|own| own.start_byte() < top.start_byte()).map_while(|own| {
        let head = own.named_child(0).filter(|head| head.kind() == "call_expression")?;
        Some((source.of(head.named_child(0)?), source.of(head), source.of(own)))
    });
    let definitions = Vec::from_iter(definitions.filter(|_| dialect.is_fortran()));
    let (name, ..) = definitions.iter().find(|(name, ..)| dialect.mentions(source.of(top), name))?;
    let set = scope.facts.uses.iter().filter(|each| each.is_scalar() && each.writes());
    let own = set.filter(|each| span_of(top).contains(&each.span.start)).find(|each| {
        definitions.iter().any(|(_, head, whole)| {
            dialect.mentions(whole, &each.name) && !dialect.mentions(head, &each.name)
        })
    })?;
    Some(format!("the statement function `{name}` may use `{}` without naming it here", own.name))
}

/// An index that other functions share keeps its last value only as long as no loop is empty.
fn shared_index(scope: &Scope, node: Node) -> Option<Declined> {
    let source = scope.source;
    let name = Header::of(source.file, node).variable?;
    let declaration = |at: Node| Some(Declared::find(source, at, &name)?.declaration.id());
    let own = Declared::find(source, *Header::of(source.file, node).body.first()?, &name)?.declaration;
    ancestors(own).all(|outer| outer != scope.function).then_some(())?;
    let sets_it =
        |outer: Node| is_loop(outer) && Header::of(source.file, outer).variable.as_ref() == Some(&name);
    let reader = descendants(source.file.tree.root_node()).find(|each| {
        each.kind() == "identifier"
            && source.key(*each) == name
            && ancestors(*each).find(|outer| is_function(*outer)).is_some_and(|outer| outer != scope.function)
            && !ancestors(*each).any(|outer| sets_it(outer) || outer.kind().ends_with("declaration"))
            && declaration(*each) == Some(own.id())
    })?;
    Some(format!("line {} may use the value that these loops leave in `{name}`", line_of(reader)))
}

pub(super) fn check(scope: &Scope, nests: &[Vec<Node>]) -> Result<(), Declined> {
    let mut tops = nests.iter().filter_map(|own| own.first().copied());
    tops.find_map(|top| optional_assignment(scope, top).or_else(|| statement_function(scope, top)))
        .or_else(|| nests.iter().flatten().find_map(|own| shared_index(scope, *own)))
        .map_or(Ok(()), Err)
}
