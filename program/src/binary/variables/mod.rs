//! Which variables lead to the memory that an instruction accesses, or that a call returns.

mod function;
mod locations;
mod paths;
mod scopes;

use std::cell::RefCell;

use super::Binary;
use super::dwarf::Die;
use super::units::with_debug_info;
use crate::provenance::{Image, Provenance};
use function::Function;
pub(crate) use function::{Candidate, Question, Sighting, Subject};
pub(crate) use paths::Step;
use scopes::Globals;

/// Bounds the work on machine-made functions.
const MAX_FUNCTION_BYTES: u64 = 1 << 17;

/// An answer for each question. Those about one function should follow one another.
pub(crate) fn sightings(binary: &Binary, questions: &[Question]) -> Vec<Option<Sighting>> {
    let mut found = Vec::new();
    let linked = |slot: u64| {
        let name = binary.import_at(slot)?;
        Some(binary.objects.iter().find(|own| *own.name == **name)?.range.start)
    };
    let is_final = |call: u64| binary.never_returns(call);
    with_debug_info(binary, |info| {
        let (globals, paths) = (RefCell::new(Globals::of(info)), Default::default());
        let range_of = |own: &Question| binary.function_range_at(own.address);
        for group in questions.chunk_by(|a, b| range_of(a) == range_of(b)) {
            let provenance = range_of(&group[0]).and_then(|range| {
                // Such a part is entered from the middle of its function.
                let is_cold = binary.function_at(range.start).is_some_and(|own| own.name.contains(".cold"));
                (!is_cold && range.end - range.start <= MAX_FUNCTION_BYTES).then_some(())?;
                let entry = Die::root_of(info.unit_holding(range.start)?)?.function_at(range.start)?;
                let fixed = Some(binary.span()).filter(|span| span.start > 0).unwrap_or_default();
                Some((
                    entry,
                    Provenance::of(
                        binary.instructions(range),
                        Image { fixed, linked: &linked, is_final: &is_final },
                    )?,
                ))
            });
            let function = provenance.as_ref().map(|(entry, provenance)| {
                globals.borrow_mut().read(entry.unit);
                Function::new(binary, entry, provenance, &globals, &paths)
            });
            found.extend(group.iter().map(|question| function.as_ref()?.answer(question)));
        }
        Some(())
    });
    found.resize_with(questions.len(), || None);
    found
}
