//! Where a pass looks for what to change.

use tree_sitter::Node;

use crate::rewrite::source::line_of;
use crate::syntax::language::{descendants, lines_of};

#[derive(Clone, Copy)]
pub(super) struct Target<'t> {
    pub(super) within: Node<'t>,
    pub(super) line: Option<u32>,
    /// How many loops the statement there must make.
    pub(super) depth: usize,
}

impl<'t> Target<'t> {
    pub(super) fn nodes(self) -> impl Iterator<Item = Node<'t>> {
        descendants(self.within).skip(1)
    }

    pub(super) fn meets(self, node: Node) -> bool {
        self.line.is_none_or(|line| lines_of(node).contains(&line))
    }

    pub(super) fn first_line(self) -> u32 {
        self.line.unwrap_or(line_of(self.within))
    }
}
