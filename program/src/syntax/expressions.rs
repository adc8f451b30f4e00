//! Expressions that name a place, and sums.

use std::collections::BTreeMap;

use tree_sitter::Node;

use super::language::{File, Language, MAX_DEPTH, children, descendants};

/// A constant and multiples of terms. Whatever is no sum is one term, known by its text.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Linear {
    pub constant: i64,
    pub terms: BTreeMap<String, i64>,
    /// The names inside terms that are not just a name.
    pub hidden: Vec<String>,
}

impl Linear {
    pub(super) fn of(file: &File, node: Node) -> Self {
        let (mut sum, mut pending) = (Self::default(), vec![(node, 1i64)]);
        while let Some((node, sign)) = pending.pop() {
            let (parts, text) = (children(node), file.text_of(node));
            match (&parts[..], operator_of(node)) {
                ([inner], _) if node.kind() == "parenthesized_expression" => pending.push((*inner, sign)),
                ([left, right], "+") => pending.extend([(*left, sign), (*right, sign)]),
                ([left, right], "-") => pending.extend([(*left, sign), (*right, -sign)]),
                ([inner], "-") => pending.push((*inner, -sign)),
                _ => match text.parse::<i32>() {
                    Ok(number) => sum.constant += sign * i64::from(number),
                    Err(_) => {
                        sum.hidden.extend(file.names_in(node).into_iter().filter(|name| *name != text));
                        *sum.terms.entry(text).or_default() += sign;
                    }
                },
            }
        }
        sum
    }

    pub(super) fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }
}

/// The first token of an expression that is not an operand.
pub(crate) fn operator_of(node: Node<'_>) -> &str {
    node.children(&mut node.walk()).find(|child| !child.is_named()).map_or("", |token| token.kind())
}

/// The function that the first part of a call names.
pub(crate) fn called_name(file: &File, callee: Node) -> String {
    let is_name = |each: &Node| {
        matches!(each.kind(), "identifier" | "field_identifier" | "primitive_type" | "type_member")
    };
    let is_method = callee.kind() == "field_expression";
    let own = descendants(callee).take_while(|each| is_method || each.kind() != "template_argument_list");
    own.filter(is_name).last().map_or_else(String::new, |name| file.text_of(name))
}

/// Whether the tokens of a Rust macro, or those given to one, only compute with scalars.
pub(super) fn is_arithmetic(file: &File, tokens: Node) -> bool {
    let text = file.text_of(tokens);
    let calls = text
        .as_bytes()
        .array_windows()
        .any(|[last, next]| *next == b'(' && (last.is_ascii_alphanumeric() || *last == b'_'));
    !calls
        && !text.contains(['=', '[', '!', '&', '?', ';'])
        && !["return", "break", "continue"].iter().any(|own| text.contains(own))
}

/// A variable, a member of one, or an element of either.
pub(super) struct Place<'t> {
    /// Up to the first subscript.
    pub(super) name: String,
    /// The variable that it starts from.
    pub(super) root: String,
    pub(super) is_element: bool,
    /// What must be evaluated to find it.
    pub(super) parts: Vec<Node<'t>>,
}

impl<'t> Place<'t> {
    /// `indexes` says whether a call of a name is in truth a subscript.
    pub(super) fn of(file: &File, node: Node<'t>, indexes: &dyn Fn(&str) -> bool) -> Option<Self> {
        Self::within(file, node, indexes, MAX_DEPTH)
    }

    fn within(file: &File, node: Node<'t>, indexes: &dyn Fn(&str) -> bool, depth: usize) -> Option<Self> {
        let parts = children(node);
        let base = || Self::within(file, *parts.first()?, indexes, depth.checked_sub(1)?);
        let element = |base: Option<Self>| {
            let Self { name, root, parts: earlier, .. } = base.unwrap_or_else(|| {
                // As in `*p++` and `(a + n)[i]`.
                let name = file.names_in(node).into_iter().next().unwrap_or_default();
                Self { root: name.clone(), name, is_element: true, parts: parts[..parts.len().min(1)].into() }
            });
            Self {
                name,
                root,
                is_element: true,
                parts: earlier.into_iter().chain(parts.iter().skip(1).copied()).collect(),
            }
        };
        match node.kind() {
            "identifier" | "this" | "self" | "qualified_identifier" | "scoped_identifier" => {
                let name = file.text_of(node);
                Some(Self { root: name.clone(), name, is_element: false, parts: Vec::new() })
            }
            "parenthesized_expression" if parts.len() == 1 => base(),
            "field_expression" | "derived_type_member_expression" => Some(match base() {
                Some(base) if base.is_element => base,
                Some(base) => Self { name: file.text_of(node), ..base },
                None => Self { parts: parts[..1].into(), ..element(None) },
            }),
            "subscript_expression" | "index_expression" => Some(element(base())),
            "pointer_expression" | "unary_expression"
                if operator_of(node) == "*" && file.language != Language::Fortran =>
            {
                Some(element(base()))
            }
            "call_expression" => base().filter(|base| indexes(&base.name)).map(|base| element(Some(base))),
            _ => None,
        }
    }
}
