//! Inlining: a callee's statements in place of its call. A file for each language says what its parameters become.

use std::ops::RangeInclusive;

use tree_sitter::Node;

use super::callee::{Callee, Expansion};
use super::lines::{Lines, column_of, part, statement_of};
use super::names::{declared_in, mentions, variables};
use super::target::Target;
use super::{Files, Frame, Parsed, call_in_c, call_in_fortran, call_in_rust};
use crate::rewrite::scope::Scope;
use crate::rewrite::source::{Declined, Edit, Source, ancestors, line_of};
use crate::rewrite::tokens::{command, is_directive};
use crate::syntax::language::{Language, children, descendants, is_function, lines_of, span_of};
use crate::syntax::{Role, called_name, defined_name};

pub(super) struct Inlined {
    pub(super) replacement: Edit,
    /// Its name, if it is defined in the edited file.
    pub(super) callee: Option<String>,
    /// Its lines in the trace, and what takes them to the new text.
    pub(super) traced_lines: RangeInclusive<u32>,
    pub(super) shift: i32,
}

/// The function that holds a frame, as the file has it now, and its lines in the trace.
fn definition<'a>(
    source: &Source<'a>,
    files: &Files,
    frame: &Frame,
) -> Result<(Node<'a>, RangeInclusive<u32>), Declined> {
    let parsed = Parsed::new(files.traced.get_key_value(&frame.file).map(|(path, text)| (&**path, &**text)));
    let traced = parsed.source(&frame.file)?;
    let old = traced.file.function_at(frame.line).filter(|own| is_function(*own));
    let old = old.ok_or("the trace does not hold all of a function that the loops call")?;
    let words = |source: &Source, node: Node| {
        let text = source.of(node);
        let tokens = source.dialect.tokens(text).into_iter();
        (tokens.map(|own| &text[own]).collect::<String>(), lines_of(node).count())
    };
    let (wanted, all) = (words(&traced, old), descendants(source.file.tree.root_node()));
    let same = all.filter(|own| is_function(*own) && words(source, *own) == wanted);
    let node = same.min_by_key(|own| line_of(*own).abs_diff(line_of(old)));
    Ok((node.ok_or("a function that the loops call has changed since the trace")?, lines_of(old)))
}

/// Fails unless the callee's statements mean the same in the caller.
fn check(scope: &Scope, callee: &Callee, expansion: &Expansion) -> Result<(), Declined> {
    let (source, inside) = (callee.source, || expansion.statements.iter().flat_map(|own| descendants(*own)));
    let is_replaced =
        |own: Node| expansion.edits.iter().any(|(range, _)| range.contains(&source.range(own).start));
    let leaves = |own: Node| {
        matches!(own.kind(), "return_statement" | "return_expression" | "try_expression" | "goto_statement")
            && !is_replaced(own)
            || own.kind() == "keyword_statement" && source.key(own).starts_with("return")
    };
    let is_kept = |own: Node| {
        matches!(own.kind(), "storage_class_specifier" | "static_item") && source.of(own) != "register"
    };
    let is_special = |line: &str| is_directive(line) || command(line).is_some();
    let hidden = callee.facts.uses.iter().find(|each| {
        each.is_implied && expansion.own_names.contains(&each.name) && {
            let changes = |own: &Node| {
                expansion
                    .edits
                    .iter()
                    .any(|(range, new)| range.contains(&source.range(*own).start) && *new != each.name)
            };
            let all = mentions(source, callee.node, &each.name);
            all.len() < 2 || all.iter().any(changes)
        }
    });
    let callers = match source.dialect.is_fortran() {
        true => call_in_fortran::declared_in(scope.source, scope.function),
        false => declared_in(scope.source, scope.function)
            .into_iter()
            .chain(call_in_rust::parameters(scope.source, scope.function))
            .collect(),
    };
    let is_inner = ancestors(callee.node).any(|own| own == scope.function);
    let free =
        expansion.statements.iter().flat_map(|own| variables(source, *own)).filter(|own| !is_replaced(*own));
    let shadowed = free
        .map(|own| source.key(own))
        .find(|own| !is_inner && !expansion.own_names.contains(own) && callers.contains(own));
    Err(callee.refusal(&match (hidden, shadowed) {
        _ if callee.node.has_error() || inside().any(is_function) => "it could not be parsed".into(),
        _ if inside().any(leaves) => "it can return early".into(),
        _ if inside().any(is_kept) => "it has a static variable".into(),
        _ if source.of(callee.node).lines().any(is_special) => "it has directives".into(),
        (Some(own), _) => format!("a macro there uses `{}` without naming it", own.name),
        (_, Some(name)) => format!("`{name}` means something else there"),
        _ => return Ok(()),
    }))
}

/// The rest of the statement comes after the callee's, so it must not see what those change.
fn check_order(scope: &Scope, callee: &Callee, call: Node, statement: Node) -> Result<(), Declined> {
    let (source, span, own) = (scope.source, span_of(statement), span_of(call));
    let mut others =
        scope.facts.uses.iter().filter(|each| span.contains(&each.span.start) && each.span != own);
    let stores =
        callee.facts.uses.iter().any(|each| each.role == Role::Call || each.writes() && !each.is_scalar());
    let value = descendants(statement)
        .find_map(|own| own.child_by_field_name("right").or(own.child_by_field_name("value")));
    let is_passed = |name: &str| !mentions(source, call, name).is_empty();
    let comes_first = |each: &crate::syntax::Use| {
        each.role == Role::Call && !(each.span.start <= own.start && own.end <= each.span.end)
            || each.writes() && own.contains(&each.span.start)
            || stores
                && each.subscript.is_some()
                && each.span.end <= own.start
                && value.is_some_and(|value| span_of(value).contains(&each.span.start))
                && is_passed(&each.name)
    };
    match others.any(comes_first) {
        true => Err(callee.refusal(&format!("line {} does more than call it", line_of(statement)))),
        false => Ok(()),
    }
}

/// `frame` lies in the callee.
pub(super) fn inline(
    scope: &mut Scope,
    parsed: &Parsed,
    files: &Files,
    target: Target,
    frame: &Frame,
) -> Result<Inlined, Declined> {
    let (source, all, home) = (scope.source, parsed.sources(), parsed.source(&frame.file)?);
    let (node, traced_lines) = definition(&home, files, frame)?;
    let facts = parsed.syntax.function_at(&frame.file, line_of(node)).unwrap_or_default();
    let callee = Callee {
        source: &home,
        node,
        name: defined_name(home.file, node).unwrap_or_default(),
        facts: &facts,
    };
    let is_here = std::ptr::eq(home.file, source.file);
    let is_header = frame.file.rsplit('.').next().is_some_and(|own| own.starts_with(['h', 'i', 't']));
    if node == scope.function || !is_here && !is_header && !source.dialect.is_fortran() {
        return Err(callee.refusal(if is_here { "it calls itself" } else { "it lies in another file" }));
    }
    let is_call = |own: &Node| {
        matches!(own.kind(), "call_expression" | "subroutine_call")
            && own.named_child(0).is_some_and(|own| called_name(source.file, own) == callee.name)
            && target.meets(statement_of(*own).unwrap_or(*own))
    };
    let [call] = Vec::from_iter(target.nodes().filter(is_call))[..] else {
        return Err(
            callee.refusal(&format!("line {} does not call it once, by its name", target.first_line()))
        );
    };
    let statement = statement_of(call)?;
    let expansion = match source.dialect.language {
        Language::Fortran => call_in_fortran::expand(scope, &all, &callee, call, is_here)?,
        Language::Rust => call_in_rust::expand(scope, &callee, call)?,
        _ => call_in_c::expand(scope, &all, &callee, call)?,
    };
    check(scope, &callee, &expansion)?;
    check_order(scope, &callee, call, statement)?;
    let (Some(&first), Some(&last)) = (expansion.statements.first(), expansion.statements.last()) else {
        return Err(callee.refusal("it has no statements"));
    };
    let comments = std::iter::successors(Some(first), |own| {
        own.prev_named_sibling().filter(|own| own.kind().contains("comment"))
    });
    let starts_line = |own: &Node| {
        home.text[home.line_start(home.range(*own).start)..home.range(*own).start].trim_ascii().is_empty()
    };
    let top = comments.take_while(starts_line).last();
    let (start, end) = (home.range(top.unwrap_or(first)).start, home.line_end(home.range(last).end));
    let end = if lines_of(last).end() < lines_of(node).end() { end } else { home.range(last).end };
    let (mut lines, column) = (Lines::default(), column_of(&home, home.range(first).start));
    expansion.bindings.iter().for_each(|own| lines.push(0, own));
    let offset = lines.count();
    match top {
        Some(_) => lines.push_whole(column, &part(&home, home.line_start(start)..end, &expansion.edits)),
        None => lines.push_from(0, column, part(&home, start..end, &expansion.edits)),
    }
    let is_alone =
        statement == call || statement.kind() == "expression_statement" && call.parent() == Some(statement);
    match expansion.value {
        Some(value) if !is_alone || statement == call && source.dialect.is_rust() => {
            let range = source.range(statement);
            lines.push_from(
                0,
                column_of(source, range.start),
                part(source, range, &[(source.range(call), value)]),
            );
        }
        None if !is_alone => return Err(callee.refusal("its value is not that of its last statement")),
        _ => {}
    }
    let (replacement, first_line) = lines.in_place_of(source, statement, usize::MAX)?;
    let within = line_of(top.unwrap_or(first)) - line_of(node);
    let shift = (first_line + offset).cast_signed() - (traced_lines.start() + within).cast_signed();
    Ok(Inlined { replacement, callee: is_here.then_some(callee.name), traced_lines, shift })
}

/// Removes each of some functions that only its file can call, and no longer does. A compiler would warn of it.
pub(super) fn without_unused(path: &str, mut text: String, names: &[String]) -> String {
    for name in names {
        let parsed = Parsed::new([(path, &*text)]);
        let Ok(source) = parsed.source(path) else { break };
        let is_private = |own: &Node| match source.dialect.language {
            Language::Rust => {
                children(*own).iter().all(|own| own.kind() != "visibility_modifier")
                    && !ancestors(*own)
                        .any(|own| own.kind() == "trait_item" || own.child_by_field_name("trait").is_some())
            }
            Language::Fortran => false,
            _ => {
                own.parent() == Some(source.file.tree.root_node())
                    && children(*own).iter().any(|own| source.of(*own) == "static")
            }
        };
        let all = descendants(source.file.tree.root_node());
        let is_call = |own: &Node| {
            matches!(own.kind(), "identifier" | "field_identifier")
                && source.of(*own) == name
                && (source.text[source.range(*own).end..].starts_with(['(', ':'])
                    && !source.text[source.range(*own).end..].starts_with(": ")
                    || !ancestors(*own).find(|outer| is_function(*outer)).is_some_and(|outer| {
                        declared_in(&source, outer).contains(name)
                            || call_in_rust::parameters(&source, outer).contains(name)
                    }))
        };
        let in_macro = descendants(source.file.tree.root_node())
            .any(|own| own.kind() == "preproc_arg" && source.dialect.mentions(source.of(own), name));
        let [only] = Vec::from_iter(all.filter(is_call))[..] else { continue };
        let is_own = |own: &Node| is_function(*own) && defined_name(source.file, *own).as_ref() == Some(name);
        let Some(function) = ancestors(only).find(is_own).filter(|own| is_private(own) && !in_macro) else {
            continue;
        };
        // An `impl` that held nothing else goes too.
        let block = function.parent().filter(|own| own.named_child_count() == 1).and_then(|own| own.parent());
        let function = block.filter(|own| own.kind() == "impl_item").unwrap_or(function);
        let adjoining = |own: &Node<'_>, above: &Node<'_>| {
            (above.kind().contains("comment") && line_of(*above) > 1 || above.kind() == "attribute_item")
                && lines_of(*above).end() + 1 == line_of(*own)
        };
        let first = std::iter::successors(Some(function), |own| {
            own.prev_named_sibling().filter(|above| adjoining(own, above))
        })
        .last();
        let (start, end) = (
            source.line_start(source.range(first.unwrap_or(function)).start),
            source.line_end(source.range(function).end) + 1,
        );
        let range = match (text[..start].ends_with("\n\n"), text[end..].starts_with('\n')) {
            (_, true) => start..end + 1,
            (true, _) => start - 1..end,
            _ => start..end,
        };
        text.replace_range(range, "");
    }
    text
}
