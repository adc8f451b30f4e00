//! Matches the provenance of an address with that of a function's variables.

use std::cell::RefCell;

use super::locations::{Evaluator, Expressions, Location, expressions};
use super::paths::{Object, Paths, Step};
use super::scopes::{Binding, Globals, Scope, Variable};
use crate::binary::Binary;
use crate::binary::dwarf::Die;
use crate::provenance::{Precision, Provenance, Root, State, Value};

/// How many pointers may lie between a variable and the memory.
const MAX_HOPS: usize = 4;
/// Bounds the search among the places of a pointer that is copied all over.
const MAX_PLACES: usize = 8;
/// In all. A search that is cut short gives no answer.
const MAX_SEARCHED: usize = 400;

#[derive(Clone, Copy)]
pub(crate) enum Subject {
    /// With an address in the binary that it was seen to touch, if any.
    Access { is_store: bool, touched: Option<u64> },
    /// What a call returns.
    Result,
}

#[derive(Clone, Copy)]
pub(crate) struct Question {
    pub(crate) address: u64,
    pub(crate) subject: Subject,
}

/// One way from a variable to the memory.
#[derive(Debug, Clone)]
pub(crate) struct Candidate {
    pub(crate) path: Vec<Step>,
    /// Further members, which lie in that memory itself.
    pub(crate) members: Vec<Step>,
    /// How many inlined calls deep the variable is declared. `None` for a global.
    pub(crate) level: Option<usize>,
    /// Whether nothing else could have given the address.
    pub(crate) is_sure: bool,
    /// Whether it leads to where the address began, and not somewhere further on.
    pub(crate) is_base: bool,
}

/// The names in a function, or in an inlined call.
#[derive(Debug, Default)]
pub(crate) struct Names {
    pub(crate) all: Vec<String>,
    pub(crate) parameters: Vec<String>,
    pub(crate) scalars: Vec<String>,
    /// The others, if the debug information does not tell what they hold.
    pub(crate) lost: Vec<String>,
}

#[derive(Debug)]
pub(crate) struct Sighting {
    pub(crate) candidates: Vec<Candidate>,
    /// Outermost first.
    pub(crate) scopes: Vec<Names>,
    /// The same for all accesses through one pointer. Empty for those to the frame or the binary.
    pub(crate) pointer: Vec<Root>,
    /// Whether the instruction only moves data. Otherwise it has the line of its arithmetic, and the load may have been
    /// written on another.
    pub(crate) is_move: bool,
    pub(crate) only_stores: bool,
}

/// An object that holds an address.
struct Found<'u, 'd> {
    object: Object<'u, 'd>,
    offset: i64,
    level: Option<usize>,
    is_sure: bool,
    is_base: bool,
}

pub(super) struct Function<'f, 'u, 'd> {
    binary: &'f Binary,
    provenance: &'f Provenance<'f>,
    globals: &'f RefCell<Globals<'u, 'd>>,
    paths: &'f Paths<'u, 'd>,
    scope: Scope<'u, 'd>,
    frame_base: Expressions<'d>,
}

/// The bindings at one instruction, each with its level.
type Visible<'u, 'd> = [(usize, Binding<'u, 'd>)];

/// Many variables share such a root, and only their offsets tell them apart.
fn shared_root(value: &Value) -> Option<Root> {
    value.roots.first().copied().filter(|root| matches!(root, Root::Static | Root::Frame(_)))
}

impl<'f, 'u, 'd> Function<'f, 'u, 'd> {
    pub(super) fn new(
        binary: &'f Binary,
        entry: &Die<'u, 'd>,
        provenance: &'f Provenance<'f>,
        globals: &'f RefCell<Globals<'u, 'd>>,
        paths: &'f Paths<'u, 'd>,
    ) -> Self {
        let (scope, frame_base) = (Scope::of(entry.clone()), expressions(entry, gimli::DW_AT_frame_base));
        Self { binary, provenance, globals, paths, scope, frame_base }
    }

    /// What a variable is or points at, before the instruction at `address`.
    fn bind(&self, variable: &Variable<'u, 'd>, address: u64, state: &State) -> Vec<Binding<'u, 'd>> {
        let current = |all: &Expressions<'d>| {
            all.iter().find(|(range, _)| range.as_ref().is_none_or(|own| own.contains(&address))).cloned()
        };
        let Some((range, expression)) = current(&variable.expressions) else { return Vec::new() };
        // A number that moves about is neither memory nor a pointer.
        if range.is_some() && !variable.object.is_compound() {
            return Vec::new();
        }
        let mut evaluator =
            Evaluator { provenance: self.provenance, state, unit: variable.unit, frame_base: None };
        let base = current(&self.frame_base).and_then(|(_, own)| evaluator.evaluate(own).pop());
        evaluator.frame_base = base.map(|(_, Location::Memory(base) | Location::Value(base))| base);
        let mut found = Vec::new();
        for (part, location) in evaluator.evaluate(expression) {
            let value = match location {
                Location::Value(value) => Some(value),
                Location::Memory(address) => {
                    let value = variable
                        .object
                        .is_compound()
                        .then(|| self.provenance.content(state, &address))
                        .flatten();
                    // For a while, a scalar may be found in a spill, or in the element that it was copied from.
                    let is_copy = range.is_some() && !variable.object.is_aggregate();
                    let object = variable.object.clone();
                    found.extend((part.is_none() && !is_copy).then_some(Binding {
                        object,
                        address,
                        is_storage: true,
                    }));
                    value
                }
            };
            let value = value.filter(|own| !own.roots.is_empty());
            let object =
                value.as_ref().and_then(|_| self.paths.pointee(variable.object.clone(), part.unwrap_or(0)));
            found.extend(object.zip(value).map(|(object, address)| Binding {
                object,
                address,
                is_storage: false,
            }));
        }
        found.retain(|own| !own.address.roots.is_empty() && !own.address.roots.contains(&Root::Many));
        found
    }

    /// Optimised code has a location for a pointer only until it has made another from it.
    fn bind_anywhere<'v>(&self, variable: &'v Variable<'u, 'd>) -> &'v [Binding<'u, 'd>] {
        variable.bindings.get_or_init(|| {
            let starts = variable.expressions.iter().filter_map(|(range, _)| range.clone());
            let at = |range: std::ops::Range<u64>| {
                let before =
                    |address| Some(self.bind(variable, range.start, &self.provenance.state_at(address)?));
                // gcc may name a place in the frame a few instructions before it is filled.
                let is_early = |own: &Binding| matches!(own.address.sole_root(), Some(Root::Slot(..)));
                let first = before(range.start)?;
                let last = first.iter().any(is_early).then(|| before(range.end)).flatten();
                Some(last.filter(|own| !own.is_empty()).unwrap_or(first))
            };
            let mut all: Vec<Binding> = Vec::new();
            for new in starts.filter(|_| variable.object.is_compound()).filter_map(at).flatten() {
                if all.iter().all(|old| old.address != new.address || old.object.path != new.object.path) {
                    all.push(new);
                }
            }
            all
        })
    }

    /// The variables around an address in the frame or the binary, and the pointers into those.
    fn find_in_place(&self, root: Root, value: &Value, visible: &Visible<'u, 'd>) -> Vec<Found<'u, 'd>> {
        let is_partial = value.precision == Precision::Partial || value.roots.len() > 1;
        let symbol = self.binary.object_at(value.offset.cast_unsigned()).filter(|_| root == Root::Static);
        let global = symbol.and_then(|own| {
            self.globals.borrow_mut().last_in(own.range.start..=value.offset.cast_unsigned())
        });
        let global = global.map(|(address, object)| {
            (None, Binding { object, address: Value::of(root, address.cast_signed()), is_storage: true })
        });
        let own = visible.iter().filter(|(_, own)| own.address.sole_root() == Some(root));
        let near = Vec::from_iter(own.map(|(level, own)| (Some(*level), own.clone())).chain(global));
        let is_origin = |own: &&Binding| {
            own.object.origin_bytes().map(|bytes| own.address.offset.wrapping_sub(bytes))
                == Some(value.offset)
        };
        let stored = || near.iter().map(|(_, own)| own).filter(|own| own.is_storage);
        let offset =
            stored().filter(|_| is_partial).find(is_origin).map_or(value.offset, |own| own.address.offset);
        let extent = |own: &Binding| {
            let size = own
                .object
                .size()
                .or_else(|| Some((symbol?.range.end.cast_signed()).wrapping_sub(own.address.offset)))?;
            let inside = offset.wrapping_sub(own.address.offset);
            // The constant part of `a[i - 1]` lies before `a`.
            (if is_partial { -size / 4..size } else { 0..size })
                .contains(&inside)
                .then(|| own.address.offset..own.address.offset.saturating_add(size))
        };
        let extents = Vec::from_iter(stored().filter_map(extent));
        let holds = |own: &Binding| match own.object.size().filter(|_| own.is_storage) {
            Some(_) => extent(own).is_some(),
            None => extents.iter().any(|extent| extent.contains(&own.address.offset)),
        };
        let found = near.iter().filter(|(_, own)| holds(own)).map(|(level, own)| Found {
            object: own.object.clone(),
            offset: offset.wrapping_sub(own.address.offset),
            level: *level,
            is_sure: !is_partial,
            is_base: own.is_storage,
        });
        found.collect()
    }

    fn find(
        &self,
        value: &Value,
        visible: &Visible<'u, 'd>,
        state: Option<&State>,
        hops: usize,
        budget: &mut usize,
    ) -> Option<Vec<Found<'u, 'd>>> {
        *budget = budget.checked_sub(1)?;
        let mut found =
            shared_root(value).map_or_else(Vec::new, |root| self.find_in_place(root, value, visible));
        let is_part = |own: &Value| {
            own.sole_root().is_none_or(|root| Some(root) != shared_root(own))
                && own.roots.iter().all(|root| value.roots.contains(root))
        };
        found.extend(visible.iter().filter(|(_, own)| is_part(&own.address)).map(|(level, own)| Found {
            object: own.object.clone(),
            offset: value.offset.wrapping_sub(own.address.offset),
            level: Some(*level),
            is_sure: own.address.roots == value.roots,
            is_base: own.address.precision == Precision::Exact && own.address.offset == 0,
        }));
        let roots = value.roots.iter().filter(|root| hops > 0 && Some(**root) != shared_root(value));
        for (place, added) in
            roots.flat_map(|root| self.provenance.places_of(*root, state).into_iter().take(MAX_PLACES))
        {
            for outer in self.find(&place, visible, state, hops - 1, budget)? {
                found.extend(self.paths.pointee(outer.object, outer.offset).map(|object| Found {
                    object,
                    offset: value.offset.wrapping_sub(added),
                    level: outer.level,
                    is_sure: outer.is_sure && value.roots.len() == 1,
                    is_base: added == 0,
                }));
            }
        }
        Some(found)
    }

    pub(super) fn answer(&self, Question { address, subject }: &Question) -> Option<Sighting> {
        let state = self.provenance.state_at(*address)?;
        let (value, now) = match *subject {
            Subject::Result => (self.provenance.returned(*address)?, None),
            Subject::Access { is_store, touched } => {
                let value = self.provenance.accessed(&state, *address, is_store)?;
                let touched = touched.filter(|_| shared_root(&value) == Some(Root::Static));
                (touched.map_or(value, |own| Value::of(Root::Static, own.cast_signed())), Some(&state))
            }
        };
        let (mut visible, mut scopes) = (Vec::new(), Vec::new());
        for (level, scope) in self.scope.chain(*address).into_iter().enumerate() {
            let mut names = Names { parameters: scope.parameters().into(), ..Names::default() };
            for variable in scope.variables() {
                let mut bindings = self.bind(variable, *address, &state);
                if bindings.is_empty() || now.is_none() {
                    bindings.extend_from_slice(self.bind_anywhere(variable));
                }
                let (name, is_compound) = (variable.name(), variable.object.is_compound());
                names.all.push(name.clone());
                names.scalars.extend((!is_compound).then(|| name.clone()));
                // A small local array without a location has been taken apart, and is in no memory.
                let is_gone = || variable.object.origin_bytes().is_some() && !names.parameters.contains(name);
                names.lost.extend((is_compound && bindings.is_empty() && !is_gone()).then(|| name.clone()));
                visible.extend(bindings.into_iter().map(|own| (level, own)));
            }
            scopes.push(names);
        }
        let candidate = |Found { object, offset, level, is_sure, is_base }| {
            let members = self.paths.members(&object, offset, value.precision == Precision::Partial);
            let is_implicit = object.path.len() == 1 && ["this", "self"].contains(&&*object.path[0].name);
            let members = members.filter(|(_, is_array)| *is_array || is_implicit).map(|(own, _)| own);
            Candidate { path: object.path, members: members.unwrap_or_default(), level, is_sure, is_base }
        };
        let mut budget = MAX_SEARCHED;
        let found = self.find(&value, &visible, now, MAX_HOPS, &mut budget)?;
        let candidates = Vec::from_iter(found.into_iter().map(candidate));
        let pointer = if shared_root(&value).is_some() { Vec::new() } else { value.roots };
        Some(Sighting {
            candidates,
            scopes,
            pointer,
            is_move: self.provenance.is_move(*address),
            only_stores: self.provenance.only_stores(*address),
        })
    }
}
