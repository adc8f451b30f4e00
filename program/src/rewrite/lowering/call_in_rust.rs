//! What the parameters and the result of an inlined Rust function become.

use tree_sitter::Node;

use super::callee::{Callee, Expansion};
use super::lines::{one_line, part};
use super::names::{borrowed, is_place, mentions, renamed, variables};
use crate::rewrite::scope::Scope;
use crate::rewrite::source::{Declined, Source, ancestors};
use crate::syntax::language::{children, descendants};

fn parameter_list(function: Node) -> Vec<Node> {
    function.child_by_field_name("parameters").map_or_else(Vec::new, children)
}

/// Their names. Nothing in another language.
pub(super) fn parameters(source: &Source, function: Node) -> Vec<String> {
    let patterns = parameter_list(function).into_iter().filter_map(|own| own.child_by_field_name("pattern"));
    patterns.flat_map(|own| variables(source, own)).map(|own| source.key(own)).collect()
}

/// The place that an expression borrows, and how.
pub(super) fn borrow<'t>(source: &Source, node: Node<'t>) -> Option<(Node<'t>, &'static str)> {
    let place = node.child_by_field_name("value").filter(|_| node.kind() == "reference_expression")?;
    Some((place, if source.of(node).starts_with("&mut ") { "&mut " } else { "&" }))
}

/// Whether a mention is of a variable that hides the parameter of its name. `None` in a pattern's arm or condition.
fn is_hidden(source: &Source, mention: Node) -> Option<bool> {
    let binds = |node: Node, field: &str| {
        node.child_by_field_name(field)
            .is_some_and(|own| !mentions(source, own, &source.key(mention)).is_empty())
    };
    let is_in = |node: Node, field: &str| {
        node.child_by_field_name(field).is_some_and(|own| own.byte_range().contains(&mention.start_byte()))
    };
    let hides = |own: Node| match own.kind() {
        "for_expression" => Some(binds(own, "pattern") && !is_in(own, "value")),
        "closure_expression" => Some(binds(own, "parameters")),
        "let_declaration" => Some(is_in(own, "pattern")),
        "block" => Some(children(own).into_iter().any(|each| {
            each.kind() == "let_declaration"
                && each.end_byte() <= mention.start_byte()
                && binds(each, "pattern")
        })),
        "let_condition" | "match_arm" if binds(own, "pattern") => None,
        _ => Some(false),
    };
    ancestors(mention)
        .take_while(|own| own.kind() != "function_item")
        .try_fold(false, |any, own| Some(any | hides(own)?))
}

/// `annotation` gives a type as it may be written in the caller, with its colon.
fn bind(
    scope: &mut Scope,
    callee: &Callee,
    call: Node,
    [parameter, argument, body]: [Node; 3],
    annotation: &dyn Fn(Option<Node>) -> String,
    into: &mut Expansion,
) -> Result<(), Declined> {
    let (source, home) = (scope.source, callee.source);
    let name = parameter.child_by_field_name("pattern").filter(|own| own.kind() == "identifier");
    let key = home.key(name.ok_or_else(|| callee.refusal("a parameter of it is a pattern"))?);
    let (mut uses, text) = (mentions(home, body, &key), one_line(source, source.of(argument)));
    let is_mutable = children(parameter)[0].kind() == "mutable_specifier";
    let is_steady = !is_mutable && uses.iter().all(|own| is_hidden(home, *own).is_some());
    into.own_names.insert(key.clone());
    // A binding of its own would keep a borrow alive, which a merged loop may need too.
    let hidden = Vec::from_iter(uses.extract_if(.., |own| is_steady && is_hidden(home, *own) == Some(true)));
    if !hidden.is_empty() {
        let new = scope.fresh(&key);
        into.edits.extend(hidden.iter().map(|own| renamed(home, *own, &new)));
    }
    match borrow(source, argument).filter(|(place, _)| is_steady && is_place(source, *place)) {
        Some((place, how)) => {
            into.edits.extend(uses.iter().map(|own| borrowed(home, *own, source.of(place), how)))
        }
        None if is_steady && argument.kind() == "identifier" => {
            into.edits.extend(uses.iter().map(|own| renamed(home, *own, &text)))
        }
        None if uses.is_empty() => {}
        None => {
            let (new, kind) =
                (callee.local(scope, call, &key), annotation(parameter.child_by_field_name("type")));
            into.bindings.push(format!("let {}{new}{kind} = {text};", if is_mutable { "mut " } else { "" }));
            into.edits.extend(uses.iter().map(|own| renamed(home, *own, &new)));
        }
    }
    Ok(())
}

pub(super) fn expand<'a>(
    scope: &mut Scope,
    callee: &Callee<'a>,
    call: Node,
) -> Result<Expansion<'a>, Declined> {
    let (source, home, node) = (scope.source, callee.source, callee.node);
    let body = node.child_by_field_name("body").ok_or_else(|| callee.refusal("it could not be parsed"))?;
    let around =
        |own: Node<'_>, kind: &str| ancestors(own).find(|outer| outer.kind() == kind).map(|own| own.id());
    let block = ancestors(node).find(|own| own.kind() == "impl_item");
    let other_block = block.filter(|_| around(node, "impl_item") != around(scope.function, "impl_item"));
    let lists = [Some(node), other_block]
        .into_iter()
        .flatten()
        .filter_map(|own| own.child_by_field_name("type_parameters"));
    let mut foreign = Vec::from_iter(
        lists.flat_map(children).filter_map(|own| own.child_by_field_name("name")).map(|own| home.key(own)),
    );
    foreign.extend(other_block.map(|_| "Self".into()));
    let is_foreign = |own: Node| descendants(own).any(|own| foreign.contains(&home.key(own)));
    let is_of_trait = around(node, "trait_item").is_some()
        || block.is_some_and(|own| own.child_by_field_name("trait").is_some());
    if is_foreign(body) || is_of_trait || around(node, "mod_item") != around(scope.function, "mod_item") {
        return Err(
            callee.refusal("it belongs to a trait or another module, or uses its own type parameters")
        );
    }
    let annotation = |kind: Option<Node>| {
        let is_plain = |own: &Node| {
            !is_foreign(*own)
                && !home.of(*own).contains('\'')
                && !home.dialect.mentions(home.of(*own), "impl")
        };
        kind.filter(is_plain).map_or(String::new(), |own| format!(": {}", home.of(own)))
    };
    let (mut parameters, mut own) =
        (parameter_list(node), Expansion { statements: children(body), ..Expansion::default() });
    variables(home, node).iter().for_each(|own| _ = scope.reserve(home.of(*own)));
    if let Some(first) =
        parameters.first().filter(|own| own.kind() == "self_parameter").map(|own| home.key(*own))
    {
        let receiver = call
            .named_child(0)
            .and_then(|own| own.child_by_field_name("value"))
            .filter(|own| is_place(source, *own));
        let uses = mentions(home, body, "self");
        let is_base = |own: &Node| {
            own.parent().is_some_and(|outer| matches!(outer.kind(), "field_expression" | "index_expression"))
        };
        let receiver = receiver.filter(|_| first != "mutself" && uses.iter().all(is_base));
        let text = source.of(receiver.ok_or_else(|| callee.refusal("it uses `self` as a whole"))?);
        own.edits.extend(uses.iter().map(|own| (home.range(*own), one_line(source, text))));
        parameters.remove(0);
    }
    let arguments = call.child_by_field_name("arguments").map_or_else(Vec::new, children);
    for (parameter, argument) in parameters.into_iter().zip(arguments) {
        bind(scope, callee, call, [parameter, argument, body], &annotation, &mut own)?;
    }
    callee.rename_locals(scope, call, body, &mut own);
    let Some(&last) = own.statements.last() else { return Ok(own) };
    let range = home.range(last);
    let has_end = home.of(last).ends_with([';', '}'])
        && matches!(last.kind(), "expression_statement" | "let_declaration");
    match node.child_by_field_name("return_type") {
        None => own.edits.extend((!has_end).then(|| (range.end..range.end, ";".into()))),
        Some(_) if last.kind() == "identifier" => {
            own.value = Some(part(home, range, &own.edits));
            own.statements.pop();
        }
        kind => {
            let name = scope.fresh("result");
            own.edits.insert(0, (range.start..range.start, format!("let {name}{} = ", annotation(kind))));
            own.edits.push((range.end..range.end, ";".into()));
            own.value = Some(name);
        }
    }
    Ok(own)
}
