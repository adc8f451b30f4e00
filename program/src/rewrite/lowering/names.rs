//! The names that some code declares and uses, and their types where those are in plain sight.

use tree_sitter::Node;

use crate::rewrite::declarations::{Declared, declarators, name_in};
use crate::rewrite::source::{Edit, Source, ancestors};
use crate::syntax::expressions::operator_of;
use crate::syntax::language::{children, descendants, is_function};

/// Without the names of members, of keyword arguments, and those in paths.
pub(super) fn variables<'t>(source: &Source, within: Node<'t>) -> Vec<Node<'t>> {
    let is_variable = |own: &Node| {
        let (parent, before) =
            (own.parent().unwrap_or(*own), source.text[..source.range(*own).start].trim_ascii_end());
        matches!(own.kind(), "identifier" | "self" | "this")
            && !matches!(parent.kind(), "qualified_identifier" | "scoped_identifier")
            && !(parent.kind() == "keyword_argument" && parent.named_child(0) == Some(*own))
            && !(parent.kind() == "token_tree" && before.ends_with('.') && !before.ends_with(".."))
    };
    descendants(within).filter(is_variable).collect()
}

pub(super) fn mentions<'t>(source: &Source, within: Node<'t>, key: &str) -> Vec<Node<'t>> {
    variables(source, within).into_iter().filter(|own| source.key(*own) == key).collect()
}

/// In C, C++ and Rust.
pub(super) fn declared_in(source: &Source, within: Node) -> Vec<String> {
    let of_node = |node: Node<'_>| -> Vec<String> {
        let names = match node.kind() {
            "declaration" | "for_range_loop" | "parameter_declaration" => {
                declarators(node).into_iter().filter_map(name_in).collect()
            }
            "closure_parameters" => variables(source, node),
            "let_declaration" | "for_expression" | "let_condition" | "match_arm" => {
                node.child_by_field_name("pattern").map_or_else(Vec::new, |own| variables(source, own))
            }
            _ => Vec::new(),
        };
        // In a pattern, a capital starts a variant or a constant.
        let is_new = |own: &String| !source.dialect.is_rust() || !own.starts_with(char::is_uppercase);
        names.into_iter().map(|own| source.key(own)).filter(is_new).collect()
    };
    let mut all = Vec::from_iter(descendants(within).flat_map(of_node));
    all.sort();
    all.dedup();
    all
}

pub(super) fn renamed(source: &Source, mention: Node, new: &str) -> Edit {
    let is_short = mention.parent().is_some_and(|own| own.kind() == "shorthand_field_initializer");
    (source.range(mention), if is_short { format!("{}: {new}", source.of(mention)) } else { new.into() })
}

/// Whether it is a variable, or a member or an element of one, that is found without a call.
pub(super) fn is_place(source: &Source, node: Node) -> bool {
    let is_plain = |own: Node| {
        !matches!(
            own.kind(),
            "call_expression" | "update_expression" | "assignment_expression" | "range_expression"
        ) || source.dialect.is_fortran()
    };
    let kinds = "identifier self field_expression subscript_expression index_expression derived_type_member_expression";
    kinds.split(' ').any(|kind| kind == node.kind()) && descendants(node).all(is_plain)
}

/// What a Rust reference comes to where it is used, if it points at a place.
pub(super) fn borrowed(source: &Source, mention: Node, place: &str, borrow: &str) -> Edit {
    let parent = mention.parent().unwrap_or(mention);
    let is_first = parent.named_child(0) == Some(mention);
    match (parent.kind(), operator_of(parent)) {
        ("unary_expression", "*") => (source.range(parent), place.into()),
        ("field_expression" | "index_expression", _) if is_first => (source.range(mention), place.into()),
        ("binary_expression" | "unary_expression", "+" | "-" | "*" | "/")
        | ("compound_assignment_expr", _) => (source.range(mention), place.into()),
        ("token_tree", _) => (source.range(mention), format!("({borrow}{place})")),
        _ => renamed(source, mention, &format!("{borrow}{place}")),
    }
}

/// The type that all the fields of one name have, in C, C++ or Rust.
pub(super) fn kind_of_field(all: &[Source], name: &str) -> Option<String> {
    let in_file = |source: &Source| {
        let is_own = |own: &Node| own.kind() == "field_identifier" && source.of(*own) == name;
        let kind = |own: Node| {
            let declaration = ancestors(own).take(3).find(|outer| outer.kind() == "field_declaration")?;
            let is_plain = own.parent() == Some(declaration);
            Some(
                is_plain
                    .then(|| Some(source.of(declaration.child_by_field_name("type")?).to_owned()))
                    .flatten(),
            )
        };
        Vec::from_iter(descendants(source.file.tree.root_node()).filter(is_own).filter_map(kind))
    };
    let mut kinds = Vec::from_iter(all.iter().flat_map(in_file));
    kinds.dedup();
    <[_; 1]>::try_from(kinds).ok().and_then(|[only]| only)
}

/// Of a Rust variable: the type of its latest declaration, or else its first value.
fn kind_in_rust(source: &Source, mention: Node) -> Option<String> {
    let (function, name) = (ancestors(mention).find(|own| is_function(*own))?, source.of(mention));
    let declares = |own: &Node| {
        own.end_byte() <= mention.start_byte()
            && own.child_by_field_name("pattern").is_some_and(|own| !mentions(source, own, name).is_empty())
    };
    let latest = descendants(function).filter(declares).last()?;
    let is_whole = latest.child_by_field_name("pattern")?.kind() == "identifier";
    let kind = latest.child_by_field_name("type").or(latest.child_by_field_name("value"));
    kind.filter(|_| is_whole).map(|own| source.of(own).into())
}

/// In C, C++ or Rust. `all[0]` holds the expression.
pub(super) fn kind_of(all: &[Source], expression: Node) -> Option<String> {
    let (source, parts) = (&all[0], children(expression));
    match expression.kind() {
        "identifier" if source.dialect.is_rust() => kind_in_rust(source, expression),
        "identifier" => {
            let name = source.of(expression);
            let is_index = |own: &Node| {
                own.kind() == "for_range_loop" && declared_in(source, *own).iter().any(|own| own == name)
            };
            match Declared::find(source, expression, name)
                .filter(|_| !ancestors(expression).any(|own| is_index(&own)))
            {
                Some(own) if own.target().kind() == "reference_declarator" => {
                    own.declaration.child_by_field_name("type").map(|own| source.of(own).into())
                }
                Some(own) => own.kind(source),
                None => kind_of_field(all, name),
            }
        }
        "field_expression" => kind_of_field(all, source.of(*parts.last()?)),
        "number_literal" => source.of(expression).parse::<i32>().ok().map(|_| "int".into()),
        "parenthesized_expression" => kind_of(all, *parts.first()?),
        "binary_expression"
            if source.dialect.is_c_family() && ["+", "-", "*", "/"].contains(&operator_of(expression)) =>
        {
            let [left, right] = [parts.first()?, parts.last()?].map(|own| kind_of(all, *own));
            match [left?, right?] {
                [own, other] | [other, own]
                    if ["int", "long", "size_t"].contains(&&*own) && (other == own || other == "int") =>
                {
                    Some(own)
                }
                _ => None,
            }
        }
        "call_expression" if source.key(expression).ends_with(".size()") => Some("size_t".into()),
        _ => None,
    }
}

/// Whether two types of C are spelled alike.
pub(super) fn is_same_kind(own: &str, other: &str) -> bool {
    let plain = |kind: &str| kind.replace("std::", "").replace("const ", "").replace(' ', "");
    plain(own) == plain(other)
}
