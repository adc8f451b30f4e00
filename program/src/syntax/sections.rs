//! Fortran's array assignments. Each reads its whole right side before it writes, which a loop does not.

use tree_sitter::Node;

use super::expressions::Linear;
use super::language::{File, children, descendants};

/// The array that an expression names, and its subscripts unless it is the whole array.
fn reference<'t>(file: &File, node: Node<'t>) -> (String, Option<Vec<Node<'t>>>) {
    match children(node)[..] {
        [name, list] if node.kind() == "call_expression" => (file.text_of(name), Some(children(list))),
        _ => (file.text_of(node), None),
    }
}

/// Whether an assignment that stands for a loop may read one element where it writes another.
pub(crate) fn overlaps(file: &File, assignment: Node) -> bool {
    let [left, right] = children(assignment)[..] else { return false };
    let (array, written) = reference(file, left);
    let is_forall =
        std::iter::successors(assignment.parent(), Node::parent).any(|own| own.kind() == "forall_statement");
    let is_section = |own: &Node| is_forall || own.kind() == "extent_specifier";
    let is_apart = |(own, other): (&Node, &Node)| {
        let (first, second) = (Linear::of(file, *own), Linear::of(file, *other));
        !is_section(own)
            && !is_section(other)
            && first.terms == second.terms
            && first.constant != second.constant
    };
    let is_aligned = |(own, other): (&Node, &Node)| {
        file.text_of(*own) == file.text_of(*other) || !is_section(own) && !is_section(other)
    };
    let mut reads = descendants(right).map(|node| reference(file, node)).filter(|(name, _)| *name == array);
    reads.any(|(_, read)| match (&written, read) {
        (Some(written), Some(read)) => {
            let pairs = || written.iter().zip(&read);
            written.iter().any(is_section) && !pairs().any(is_apart) && !pairs().all(is_aligned)
        }
        (None, Some(read)) => read.iter().any(|own| file.text_of(*own) != ":"),
        (_, None) => false,
    })
}
