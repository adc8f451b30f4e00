//! The variables that some code can see: its function's, those of the calls inlined there, and the globals.

use std::cell::OnceCell;

use super::locations::{Expressions, expressions};
use super::paths::Object;
use crate::binary::dwarf::{Die, MAX_DEPTH};
use crate::binary::units::{DebugInfo, Unit};
use crate::provenance::Value;

/// Memory that a variable is, or points at.
#[derive(Clone)]
pub(super) struct Binding<'u, 'd> {
    pub(super) object: Object<'u, 'd>,
    pub(super) address: Value,
    /// Whether the variable is that memory.
    pub(super) is_storage: bool,
}

pub(super) struct Variable<'u, 'd> {
    pub(super) object: Object<'u, 'd>,
    pub(super) unit: Unit<'u, 'd>,
    pub(super) expressions: Expressions<'d>,
    /// Wherever its location is known.
    pub(super) bindings: OnceCell<Vec<Binding<'u, 'd>>>,
}

/// A function, or one inlined call.
pub(super) struct Scope<'u, 'd> {
    entry: Die<'u, 'd>,
    ranges: Vec<std::ops::Range<u64>>,
    contents: OnceCell<Contents<'u, 'd>>,
}

#[derive(Default)]
struct Contents<'u, 'd> {
    variables: Vec<Variable<'u, 'd>>,
    parameters: Vec<String>,
    calls: Vec<Scope<'u, 'd>>,
}

/// Hands over the variables and inlined calls in an entry, and in the blocks and namespaces there.
fn gather<'u, 'd>(entry: &Die<'u, 'd>, depth: usize, take: &mut impl FnMut(Die<'u, 'd>)) {
    for child in entry.children() {
        match child.tag() {
            gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter | gimli::DW_TAG_inlined_subroutine => {
                take(child)
            }
            gimli::DW_TAG_lexical_block
            | gimli::DW_TAG_common_block
            | gimli::DW_TAG_namespace
            | gimli::DW_TAG_module
                if depth < MAX_DEPTH =>
            {
                gather(&child, depth + 1, take);
            }
            _ => {}
        }
    }
}

impl<'u, 'd> Variable<'u, 'd> {
    /// `None` for one that the compiler made up.
    fn of(entry: &Die<'u, 'd>) -> Option<Self> {
        let object = Object::of(entry)?;
        let name = &object.path[0].name;
        let is_made_up = name.starts_with("__")
            || name.contains(['.', '~'])
            || name == "iter" && entry.language() == Some(gimli::DW_LANG_Rust);
        let located = entry.origins().find(|own| own.has(gimli::DW_AT_location)).unwrap_or(entry.clone());
        let expressions = expressions(&located, gimli::DW_AT_location);
        (!is_made_up).then(|| Self { object, unit: located.unit, expressions, bindings: OnceCell::new() })
    }

    pub(super) fn name(&self) -> &String {
        &self.object.path[0].name
    }
}

impl<'u, 'd> Scope<'u, 'd> {
    pub(super) fn of(entry: Die<'u, 'd>) -> Self {
        Self { ranges: entry.ranges().collect(), entry, contents: OnceCell::new() }
    }

    fn contents(&self) -> &Contents<'u, 'd> {
        self.contents.get_or_init(|| {
            let mut own = Contents { parameters: self.read_parameters(), ..Contents::default() };
            gather(&self.entry, 0, &mut |child| match child.tag() {
                gimli::DW_TAG_inlined_subroutine => own.calls.push(Self::of(child)),
                _ => own.variables.extend(Variable::of(&child)),
            });
            // What is static, or was optimised away, is only in the description that all copies share.
            if let Some(shared) = self.entry.follow(gimli::DW_AT_abstract_origin) {
                gather(&shared, 0, &mut |child| {
                    let is_new = |new: &Variable| {
                        own.variables.iter().all(|old| old.name() != new.name())
                            && child.tag() != gimli::DW_TAG_inlined_subroutine
                    };
                    own.variables.extend(Variable::of(&child).filter(is_new));
                });
            }
            own
        })
    }

    pub(super) fn variables(&self) -> &[Variable<'u, 'd>] {
        &self.contents().variables
    }

    /// The names of its parameters, in their order.
    pub(super) fn parameters(&self) -> &[String] {
        &self.contents().parameters
    }

    fn read_parameters(&self) -> Vec<String> {
        let shared = self.entry.follow(gimli::DW_AT_abstract_origin).unwrap_or(self.entry.clone());
        let is_written =
            |own: &Die| own.tag() == gimli::DW_TAG_formal_parameter && !own.has(gimli::DW_AT_artificial);
        shared.children().into_iter().filter(is_written).map(|own| own.name().unwrap_or_default()).collect()
    }

    /// Itself, and then the calls that are inlined in one another at `address`.
    pub(super) fn chain(&self, address: u64) -> Vec<&Self> {
        let holds = |call: &&Self| call.ranges.iter().any(|range| range.contains(&address));
        std::iter::successors(Some(self), |outer| outer.contents().calls.iter().find(holds)).collect()
    }
}

/// Reads one unit after another, as far as it takes.
pub(super) struct Globals<'u, 'd> {
    unread: Box<dyn Iterator<Item = Unit<'u, 'd>> + 'u>,
    known: std::collections::BTreeMap<u64, Die<'u, 'd>>,
}

impl<'u, 'd> Globals<'u, 'd> {
    pub(super) fn of(info: &'u DebugInfo<'d>) -> Self {
        Self { unread: Box::new(info.units()), known: Default::default() }
    }

    pub(super) fn read(&mut self, unit: Unit<'u, 'd>) {
        let Some(root) = Die::root_of(unit) else { return };
        gather(&root, 0, &mut |own| self.known.extend(own.static_address().map(|address| (address, own))));
    }

    /// The variable that starts last in a range of addresses, with its own.
    pub(super) fn last_in(
        &mut self,
        addresses: std::ops::RangeInclusive<u64>,
    ) -> Option<(u64, Object<'u, 'd>)> {
        loop {
            if let Some((address, own)) = self.known.range(addresses.clone()).next_back() {
                return Some((*address, Object::of(own)?));
            }
            let unit = self.unread.next()?;
            self.read(unit);
        }
    }
}
