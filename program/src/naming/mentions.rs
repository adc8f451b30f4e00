//! Compares a way to some memory with what a statement has written.

use crate::binary::variables::{Candidate, Step};
use crate::syntax::Part;

/// `this` need not be written.
pub(super) fn written(steps: &[Step]) -> &[Step] {
    &steps[usize::from(steps.first().is_some_and(|own| own.name == "this"))..]
}

/// Fortran's debug information has names in lower case, however they were written.
pub(super) fn is_same(known: &str, written: &str, ignores_case: bool) -> bool {
    known == written || ignores_case && known.eq_ignore_ascii_case(written)
}

/// How many of the parts name the candidate's memory, if they do.
pub(super) fn parts_naming(candidate: &Candidate, parts: &[Part], ignores_case: bool) -> Option<usize> {
    let path = written(&candidate.path);
    let pairs = path.iter().chain(&candidate.members).zip(parts);
    let common = pairs.take_while(|(step, part)| is_same(&step.name, &part.name, ignores_case)).count();
    let last = parts[..common].last()?;
    if common < path.len() {
        // A container's own brackets, as in `matrix(i, j)`, hide the member that holds the elements.
        return (last.is_indexed && common == parts.len()).then_some(common);
    }
    // The members of an element are part of their array.
    let start = path.len().max(1) - 1;
    Some(parts[start..common].iter().position(|own| own.is_indexed).map_or(common, |at| start + at + 1))
}

/// As the debug information has it.
pub(super) fn text_of(candidate: &Candidate) -> Option<String> {
    let steps = written(&candidate.path).iter().chain(&candidate.members);
    let text = String::from_iter(steps.flat_map(|own| [own.separator, &own.name]).skip(1));
    (!text.is_empty()).then_some(text)
}

pub(super) fn sole(names: impl IntoIterator<Item = String>) -> Option<String> {
    let mut names = names.into_iter();
    names.next().filter(|first| names.all(|other| other == *first))
}
