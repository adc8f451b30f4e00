//! The edits above a changed nest: headers to include, variables to declare, and those that are no longer used.

use tree_sitter::Node;

use super::declarations::{declarators, name_in};
use super::layout::indentation;
use super::scope::Scope;
use super::source::{Edit, Source, ancestors};
use crate::syntax::language::{children, descendants};

const INTEGERS: &str = "integer :: ";
const MAX_JOINED_COLUMN: usize = 40;

/// After the last `#include` that is always compiled, or else at the start.
fn includes(scope: &Scope) -> Option<Edit> {
    let (source, mut wanted) = (scope.source, scope.needs.headers.clone());
    wanted.dedup();
    wanted.retain(|name| !source.text.contains(&format!("<{name}>")));
    let lines: String = wanted.iter().map(|name| format!("#include <{name}>\n")).collect();
    let is_guard =
        |own: Node| own.kind() == "translation_unit" || ancestors(scope.function).any(|outer| outer == own);
    let all = descendants(source.file.tree.root_node()).filter(|own| own.kind() == "preproc_include");
    let all = Vec::from_iter(
        all.filter(|own| own.end_byte() <= scope.function.start_byte() && ancestors(*own).all(is_guard)),
    );
    let last = all.iter().rfind(|own| source.of(**own).contains('<')).or(all.last());
    let at = last.map_or(0, |own| source.line_end(source.range(*own).end) + 1);
    (!lines.is_empty()).then_some((at..at, lines))
}

/// After the last declaration of the procedure.
fn declarations(scope: &Scope) -> Option<Edit> {
    let source = scope.source;
    let kinds = [
        "variable_declaration",
        "variable_modification",
        "implicit_statement",
        "use_statement",
        "include_statement",
    ];
    let before = Vec::from_iter(
        children(scope.function).into_iter().filter(|own| own.end_byte() <= scope.nest.start_byte()),
    );
    let last = before.iter().rfind(|own| kinds.contains(&own.kind()));
    let model = source.range(*last.or(before.get(1)).unwrap_or(&scope.nest)).start;
    let indent = if source.dialect.is_fixed_form {
        "      "
    } else {
        indentation(&source.text[source.line_start(model)..])
    };
    let at = source.line_end(source.range(*last.or(before.first())?).end);
    // Further indices join a short line of plain integers.
    let line = source.text[source.line_start(at)..at].trim_ascii();
    let has_room = line.len() < MAX_JOINED_COLUMN
        && scope.needs.unused.is_empty()
        && line.strip_prefix(INTEGERS).is_some_and(|own| !own.contains(['!', '=', ';', '(']));
    let mut all = Vec::from_iter(scope.needs.declarations.iter().map(|own| {
        match own.strip_prefix(INTEGERS).filter(|_| has_room) {
            Some(names) => format!(", {names}"),
            None => format!("\n{indent}{own}"),
        }
    }));
    all.sort_by_key(|own| own.starts_with('\n'));
    Some((at..at, all.concat()))
}

/// Takes some variables out of one declaration.
fn without(source: &Source, declaration: Node, is_unused: impl Fn(&Node) -> bool) -> Option<Edit> {
    let (all, whole) = (declarators(declaration), source.range(declaration));
    let kept = Vec::from_iter(all.iter().filter(|own| !is_unused(own)).map(|own| source.of(*own)));
    let (start, end) = (source.line_start(whole.start), source.line_end(whole.end));
    let is_alone = source.text[start..end].trim_ascii() == source.of(declaration);
    match kept.len() {
        count if count == all.len() || source.of(declaration).contains('\n') => None,
        0 if is_alone => Some((start - 1..end, String::new())),
        0 => {
            let before = source.text[start..whole.start].trim_ascii_end();
            let is_second = source.dialect.is_c_family() && before.ends_with(';');
            is_second.then(|| (start + before.len()..whole.end, String::new()))
        }
        _ => Some((source.range(all[0]).start..source.range(all[all.len() - 1]).end, kept.join(", "))),
    }
}

/// `new` is the file with the nest changed. All these edits come before that.
pub(super) fn edits(scope: &Scope, new: &str) -> Vec<Edit> {
    let (source, function) = (scope.source, scope.source.range(scope.function));
    let text = &new[function.start..function.end + new.len() - source.text.len()];
    let is_unused = |declarator: &Node| {
        let has_value =
            declarator.child_by_field_name("value").is_some_and(|own| own.kind() != "number_literal");
        name_in(*declarator).map(|own| source.key(own)).is_some_and(|key| {
            // To Fortran's tokens, a directive is a comment.
            let is_in_directive =
                |line: &str| line.contains('$') && source.dialect.mentions(&line.replace('!', " "), &key);
            scope.needs.unused.contains(&key)
                && !has_value
                && !text.lines().any(is_in_directive)
                && source.dialect.places(text, &key).len() == 1
        })
    };
    let all = scope.needs.unused.iter().filter_map(|name| scope.declared(name)).map(|own| own.declaration);
    let mut all =
        Vec::from_iter(all.filter(|own| {
            function.contains(&source.range(*own).start) && own.kind() != "parameter_declaration"
        }));
    all.sort_by_key(Node::start_byte);
    all.dedup();
    let removed = all.into_iter().filter_map(|own| without(source, own, is_unused));
    removed.chain(declarations(scope).filter(|(_, text)| !text.is_empty())).chain(includes(scope)).collect()
}
