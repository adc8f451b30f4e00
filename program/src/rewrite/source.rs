//! A parsed file beside its text as written, which the parser saw with some changes.

use std::ops::Range;

use tree_sitter::Node;

use super::tokens::Dialect;
use crate::syntax::language::{File, Language, descendants, is_fixed_form, is_loop, span_of};

/// Why an edit is not made.
pub type Declined = String;

/// A range of the text, and what takes its place.
pub(super) type Edit = (Range<usize>, String);

pub(super) struct Source<'a> {
    pub(super) text: &'a str,
    pub(super) file: &'a File,
    pub(super) dialect: Dialect,
    /// Of each line, and the end of the text.
    starts: Vec<usize>,
}

pub(super) fn line_of(node: Node) -> u32 {
    span_of(node).start.line
}

pub(super) fn ancestors(node: Node) -> impl Iterator<Item = Node> {
    std::iter::successors(node.parent(), Node::parent)
}

/// Replaces some ranges, which do not overlap.
pub(super) fn edited(text: &str, mut edits: Vec<Edit>) -> String {
    let mut text = text.to_owned();
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    edits.into_iter().rev().for_each(|(range, new)| text.replace_range(range, &new));
    text
}

impl<'a> Source<'a> {
    pub(super) fn new(path: &str, text: &'a str, file: &'a File) -> Self {
        let starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1));
        let first_do = descendants(file.tree.root_node()).find(|node| node.kind() == "do_statement");
        let dialect = Dialect {
            language: file.language,
            is_fixed_form: is_fixed_form(path),
            has_capitals: file.language == Language::Fortran
                && first_do.is_some_and(|node| file.text[node.byte_range()].starts_with("DO")),
        };
        Self { text, file, dialect, starts: starts.chain([text.len()]).collect() }
    }

    fn offset(&self, at: tree_sitter::Point) -> usize {
        let start = self.starts[at.row.min(self.starts.len() - 1)];
        self.text.floor_char_boundary((start + at.column).min(self.line_end(start)))
    }

    pub(super) fn line_start(&self, offset: usize) -> usize {
        self.text[..offset].rfind('\n').map_or(0, |at| at + 1)
    }

    pub(super) fn line_end(&self, offset: usize) -> usize {
        self.text[offset..].find('\n').map_or(self.text.len(), |length| offset + length)
    }

    /// Without blanks at its end.
    pub(super) fn range(&self, node: Node) -> Range<usize> {
        let (start, end) = (self.offset(node.start_position()), self.offset(node.end_position()));
        start..start + self.text[start..end].trim_ascii_end().len()
    }

    pub(super) fn of(&self, node: Node) -> &'a str {
        &self.text[self.range(node)]
    }

    pub(super) fn key(&self, node: Node) -> String {
        self.dialect.key(self.of(node))
    }

    /// The comment, if any, that ends the line from an offset on.
    pub(super) fn remark(&self, offset: usize) -> Range<usize> {
        let rest = &self.text[offset..self.line_end(offset)];
        let is_whole = self.dialect.tokens(rest).is_empty() && (!rest.contains("/*") || rest.contains("*/"));
        offset..offset + if is_whole { rest.len() } else { 0 }
    }

    pub(super) fn loops_at(&self, line: u32) -> impl Iterator<Item = Node<'a>> + use<'a> {
        let around = self.file.function_at(line).into_iter().flat_map(descendants);
        around.filter(move |node| is_loop(*node) && line_of(*node) == line)
    }
}
