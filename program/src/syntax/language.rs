//! Parsing, and the kinds of node that mean the same in the four grammars.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use tree_sitter::{Node, Parser, Tree};

use super::preprocess::{blank_macros_of_constructors, choose_arms, end_with_continue, free_form};
use super::{Point, Span};

/// A trace that claims a later line is damaged.
const MAX_LINES: u32 = 1 << 22;
/// Bounds the recursion on machine-made source.
pub(super) const MAX_DEPTH: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Language {
    C,
    Cpp,
    Fortran,
    Rust,
}

pub(crate) struct File {
    pub(crate) language: Language,
    pub(crate) text: String,
    pub(crate) tree: Tree,
    lines: BTreeSet<u32>,
}

pub(crate) fn is_fixed_form(path: &str) -> bool {
    path.rsplit_once('.')
        .is_some_and(|(_, own)| ["f", "for", "ftn", "f77", "fpp"].contains(&&*own.to_lowercase()))
}

/// Of a line, without the sequence number that fixed form may have in columns 73 to 80.
pub fn code_length(path: &str, line: &[u8]) -> usize {
    let is_number = |tail: &[u8]| {
        tail.len() == 8
            && tail[7].is_ascii_digit()
            && tail.iter().all(|own| own.is_ascii_alphanumeric() || *own == b' ')
    };
    match line.trim_ascii_end().split_at_checked(72) {
        Some((code, tail)) if is_fixed_form(path) && is_number(tail) => code.trim_ascii_end().len(),
        _ => line.len(),
    }
}

pub(crate) fn is_function(node: Node) -> bool {
    let kinds =
        ["function_definition", "function_item", "subroutine", "function", "program", "module_procedure"];
    node.is_named() && kinds.contains(&node.kind())
}

pub(crate) fn is_loop(node: Node) -> bool {
    match node.kind() {
        "for_statement" | "for_range_loop" | "for_expression" | "while_expression" | "loop_expression"
        | "do_loop" => true,
        // In Fortran these are parts of a loop's header.
        "while_statement" | "do_statement" => node.child_by_field_name("body").is_some(),
        _ => false,
    }
}

pub(crate) fn children(node: Node) -> Vec<Node> {
    node.named_children(&mut node.walk()).filter(|child| !child.kind().contains("comment")).collect()
}

/// A node and all inside it, in the order of the text.
pub(crate) fn descendants(node: Node) -> impl Iterator<Item = Node> {
    let mut pending = vec![node];
    std::iter::from_fn(move || {
        let next = pending.pop()?;
        pending.extend(children(next).into_iter().rev());
        Some(next)
    })
}

pub(crate) fn span_of(node: Node) -> Span {
    let point = |at: tree_sitter::Point| Point { line: at.row as u32 + 1, column: at.column as u32 + 1 };
    point(node.start_position())..point(node.end_position())
}

pub(crate) fn lines_of(node: Node) -> RangeInclusive<u32> {
    super::lines_of(&span_of(node))
}

fn assigned_zero(node: Node, text: &str) -> Option<usize> {
    (node.kind() == "pure_virtual_clause")
        .then(|| Some(node.start_byte() + text[node.byte_range()].find('0')?))?
}

impl File {
    pub(super) fn parse<'t>(
        path: &str,
        numbered: impl Iterator<Item = (u32, &'t str)>,
        with_code: Option<&BTreeSet<u32>>,
    ) -> Option<Self> {
        let extension = path.rsplit_once('.')?.1;
        let is_fixed_form = is_fixed_form(path);
        let (language, grammar) = match &*extension.to_lowercase() {
            _ if extension == "c" => (Language::C, tree_sitter_c::LANGUAGE),
            "c" | "h" | "cc" | "cpp" | "cxx" | "c++" | "hh" | "hpp" | "hxx" | "inl" | "ipp" | "tpp"
            | "tcc" | "cu" => (Language::Cpp, tree_sitter_cpp::LANGUAGE),
            "rs" => (Language::Rust, tree_sitter_rust::LANGUAGE),
            "f90" | "f95" | "f03" | "f08" | "f18" => (Language::Fortran, tree_sitter_fortran::LANGUAGE),
            _ => is_fixed_form.then_some((Language::Fortran, tree_sitter_fortran::LANGUAGE))?,
        };
        let (mut all, mut lines) = (Vec::new(), BTreeSet::new());
        for (number, text) in numbered.filter(|(number, _)| (1..MAX_LINES).contains(number)) {
            all.resize(all.len().max(number as usize), String::new());
            all[number as usize - 1] = text[..code_length(path, text.as_bytes())].replace('\n', " ");
            lines.insert(number);
        }
        if let Some(with_code) = with_code.filter(|_| language != Language::Rust) {
            choose_arms(&mut all, |line| with_code.contains(&line));
        }
        if language == Language::Cpp {
            blank_macros_of_constructors(&mut all);
        }
        if is_fixed_form {
            free_form(&mut all);
        }
        if language == Language::Fortran {
            end_with_continue(&mut all);
        }
        let (text, mut parser) = (all.join("\n") + "\n", Parser::new());
        parser.set_language(&grammar.into()).ok()?;
        let mut tree = parser.parse(&text, None)?;
        // The grammar takes `a(i, j) = 0;` for a pure virtual function, but not with another digit.
        let zeros = Vec::from_iter(descendants(tree.root_node()).filter_map(|own| assigned_zero(own, &text)));
        if !zeros.is_empty() {
            let mut other = text.clone().into_bytes();
            zeros.into_iter().for_each(|at| other[at] = b'1');
            tree = parser.parse(&other, None)?;
        }
        Some(Self { language, tree, text, lines })
    }

    /// Without blanks, and in lower case where case does not matter.
    pub(super) fn text_of(&self, node: Node) -> String {
        let text: String = self.text.get(node.byte_range()).unwrap_or_default().split_whitespace().collect();
        if self.language == Language::Fortran { text.to_lowercase() } else { text }
    }

    /// Whether every line of a node is at hand.
    pub(super) fn has_all_of(&self, node: Node) -> bool {
        lines_of(node).all(|line| self.lines.contains(&line))
    }

    /// A macro that stands for a loop's header reads as a function that is defined inside another.
    pub(super) fn is_understood(&self, node: Node) -> bool {
        self.has_all_of(node) && !node.has_error() && !descendants(node).any(is_function)
    }

    /// In an excerpt that lacks the function's head, the outermost loop stands for it.
    pub(crate) fn function_at(&self, line: u32) -> Option<Node<'_>> {
        let (mut node, mut function, mut outermost_loop) = (self.tree.root_node(), None, None);
        while let Some(inner) = children(node).into_iter().find(|child| lines_of(*child).contains(&line)) {
            function = (is_function(inner) && (function.is_none() || self.language != Language::C))
                .then_some(inner)
                .or(function);
            outermost_loop = outermost_loop.or(is_loop(inner).then_some(inner));
            node = inner;
        }
        function.or(outermost_loop)
    }

    pub(crate) fn names_in(&self, node: Node) -> Vec<String> {
        let is_name = |each: &Node| matches!(each.kind(), "identifier" | "field_identifier");
        descendants(node).filter(is_name).map(|each| self.text_of(each)).collect()
    }

    pub(super) fn names_in_loops(&self, function: Node) -> BTreeSet<String> {
        let mut end = 0;
        let is_outermost = |node: &Node| {
            is_loop(*node) && node.start_byte() >= end && std::mem::replace(&mut end, node.end_byte()) < end
        };
        descendants(function).filter(is_outermost).flat_map(|each| self.names_in(each)).collect()
    }

    pub(super) fn includes(&self) -> Vec<String> {
        let paths = descendants(self.tree.root_node()).filter(|node| node.kind() == "preproc_include");
        let quoted = |node: Node| {
            Some(
                self.text_of(node.child_by_field_name("path")?)
                    .strip_prefix('"')?
                    .strip_suffix('"')?
                    .to_owned(),
            )
        };
        paths.filter_map(quoted).collect()
    }
}
