//! From a variable through its members to the memory that they point at.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use crate::binary::dwarf::{Die, Key, MAX_DEPTH, is_fortran};

/// Rust's types name no file, so those of its library that hold pointers are known by their names.
const RUST_HOLDERS: &str = "Vec VecDeque RawVec RawVecInner String Box Rc RcInner Arc ArcInner Unique NonNull Iter IterMut Cell RefCell UnsafeCell";

/// A variable, or a member with what the source puts before it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Step {
    pub(crate) separator: &'static str,
    pub(crate) name: String,
}

/// Memory that some steps lead to.
#[derive(Clone)]
pub(super) struct Object<'u, 'd> {
    pub(super) path: Vec<Step>,
    /// Bare. There may be many of it in a row.
    pub(super) of_type: Option<Die<'u, 'd>>,
    /// What stands before one of its members.
    pub(super) separator: &'static str,
}

/// A member of a struct. Its name is left out if it belongs to a library.
#[derive(Clone)]
struct Member<'u, 'd> {
    start: i64,
    name: Option<String>,
    of_type: Die<'u, 'd>,
}

#[derive(Default)]
pub(super) struct Paths<'u, 'd> {
    members: RefCell<FxHashMap<(Key, i64), Option<Member<'u, 'd>>>>,
}

/// The name of a type of Rust's, without its arguments.
fn rust_name(of_type: &Die) -> Option<String> {
    let name = of_type.name().filter(|_| of_type.language() == Some(gimli::DW_LANG_Rust))?;
    name.split('<').next().map(String::from)
}

fn is_users(owner: &Die) -> bool {
    let is_holder = |name: String| {
        name.starts_with(['&', '*']) || name.contains("::") || RUST_HOLDERS.split(' ').any(|own| own == name)
    };
    owner.is_users() != Some(false) && !rust_name(owner).is_some_and(is_holder)
}

fn is_descriptor(of_type: &Die) -> bool {
    of_type.tag() == gimli::DW_TAG_array_type && of_type.has(gimli::DW_AT_data_location)
}

fn size_of(of_type: &Die) -> Option<i64> {
    of_type.size_bytes()?.try_into().ok().filter(|size| *size > 0)
}

/// Whether an offset with an unknown index added could as well belong to what follows: `b[i - 1]` starts in `a`.
fn is_near_end(offset: i64, size: i64) -> bool {
    offset >= size - size / 4
}

impl<'u, 'd> Object<'u, 'd> {
    pub(super) fn of(variable: &Die<'u, 'd>) -> Option<Self> {
        let separator = if is_fortran(variable.language()) { "%" } else { "." };
        let path = vec![Step { separator: "", name: variable.name()? }];
        Some(Self { path, of_type: variable.bare_type(), separator })
    }

    pub(super) fn size(&self) -> Option<i64> {
        size_of(self.of_type.as_ref().filter(|own| !is_descriptor(own))?)
    }

    pub(super) fn is_aggregate(&self) -> bool {
        self.of_type.as_ref().is_some_and(|own| own.is_struct() || own.tag() == gimli::DW_TAG_array_type)
    }

    /// Whether it may be, or lead to, an array.
    pub(super) fn is_compound(&self) -> bool {
        self.is_aggregate() || self.of_type.as_ref().is_some_and(Die::is_pointer)
    }

    /// How far before an array of Fortran's its element with all subscripts 0 would lie.
    pub(super) fn origin_bytes(&self) -> Option<i64> {
        let array = self.of_type.as_ref().filter(|own| own.tag() == gimli::DW_TAG_array_type)?;
        let add = |(origin, stride): (i64, i64), range: &Die| {
            let (first, count) = range.dimension()?;
            Some((
                origin.checked_add(first.checked_mul(stride)?)?,
                stride.checked_mul(count.try_into().ok()?)?,
            ))
        };
        Some(array.children().iter().try_fold((0, size_of(&array.bare_type()?)?), add)?.0)
    }

    fn enter(&mut self, member: Member<'u, 'd>) {
        if let Some(name) = member.name {
            self.path.push(Step { separator: self.separator, name });
            self.separator = if self.separator == "->" { "." } else { self.separator };
        }
        self.of_type = Some(member.of_type);
    }
}

impl<'u, 'd> Paths<'u, 'd> {
    fn member(&self, owner: &Die<'u, 'd>, offset: i64) -> Option<Member<'u, 'd>> {
        let read = || {
            let (start, member) = owner.member_at(offset.try_into().ok()?)?;
            let is_written = |name: &String| !name.starts_with("__") && name != "_data" && is_users(owner);
            Some(Member {
                start: start.cast_signed(),
                name: member.name().filter(is_written),
                of_type: member.bare_type()?,
            })
        };
        self.members.borrow_mut().entry((owner.key(), offset)).or_insert_with(read).clone()
    }

    /// What the pointer at `offset` in an object points at.
    pub(super) fn pointee(&self, mut object: Object<'u, 'd>, mut offset: i64) -> Option<Object<'u, 'd>> {
        // A `Vec` keeps its pointer without a type.
        let mut element = None;
        for _ in 0..MAX_DEPTH {
            let own = object.of_type.clone()?;
            if is_descriptor(&own) {
                return (offset == 0).then(|| Object { of_type: own.bare_type(), ..object });
            } else if own.tag() == gimli::DW_TAG_array_type {
                object.of_type = own.bare_type();
                continue;
            }
            offset = offset.rem_euclid(size_of(&own)?);
            if own.is_pointer() {
                let is_arrow = own.tag() == gimli::DW_TAG_pointer_type
                    && object.separator == "."
                    && ![Some(gimli::DW_LANG_Rust), Some(gimli::DW_LANG_Go)].contains(&own.language());
                let separator = if is_arrow { "->" } else { object.separator };
                return (offset == 0).then(|| Object {
                    of_type: element.or_else(|| own.bare_type()),
                    separator,
                    ..object
                });
            }
            own.is_struct().then_some(())?;
            if rust_name(&own).is_some_and(|name| name == "Vec") {
                let is_argument = |child: &Die| child.tag() == gimli::DW_TAG_template_type_parameter;
                element =
                    own.children().into_iter().find(is_argument).and_then(|argument| argument.bare_type());
            }
            let mut member = self.member(&own, offset)?;
            // Go's slices and strings.
            member
                .name
                .take_if(|_| own.name().is_some_and(|name| name.starts_with("[]") || name == "string"));
            offset -= member.start;
            object.enter(member);
        }
        None
    }

    /// The members that lead, without a pointer, to what holds `offset`, and whether that is an array.
    pub(super) fn members(
        &self,
        object: &Object<'u, 'd>,
        mut offset: i64,
        is_partial: bool,
    ) -> Option<(Vec<Step>, bool)> {
        let mut inner = Object { path: Vec::new(), ..object.clone() };
        for _ in 0..MAX_DEPTH {
            let (own, size) = (inner.of_type.clone()?, inner.size());
            (offset >= 0 && size.is_none_or(|size| offset < size)).then_some(())?;
            if !own.is_struct() {
                let is_array = own.tag() == gimli::DW_TAG_array_type && !is_descriptor(&own);
                let is_sure = !is_partial || is_array && !size.is_some_and(|size| is_near_end(offset, size));
                return is_sure.then_some((inner.path, is_array));
            }
            let member = self.member(&own, offset)?;
            offset -= member.start;
            inner.enter(member);
        }
        None
    }
}
