//! The layouts of the user's structs from DWARF, and the functions and globals that reach each.

use std::collections::{BTreeMap, BTreeSet};

use gimli::{AttributeValue, UnitOffset};
use serde::{Deserialize, Serialize};

use super::dwarf::{Entry, Unit, find_in_units, is_struct, number};
use super::{Binary, names};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Layout {
    pub name: String,
    pub size_bytes: u64,
    pub alignment_bytes: u64,
    /// In order of offset.
    pub members: Vec<Member>,
    /// Those with a variable that leads to it.
    pub functions: BTreeSet<String>,
    pub globals: BTreeSet<String>,
    /// Whether a type makes it the element of a long array or of a container.
    #[serde(default)]
    pub is_element: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub name: String,
    pub offset_bytes: u64,
    pub size_bytes: u64,
    pub alignment_bytes: u64,
    /// False for a base, a bit field and a flexible array.
    pub is_movable: bool,
}

/// Bounds every walk through types, which damaged DWARF could make circular.
const MAX_DEPTH: usize = 24;
/// From a variable to its struct, through `this` and a container.
const MAX_STRUCT_HOPS: usize = 3;
const POINTER_BYTES: u64 = 8;
/// A shorter array wastes too little to matter.
const MIN_ELEMENTS: u64 = 64;
/// The ends of the names of C++'s and Rust's containers.
const CONTAINERS: [&str; 8] = ["vector", "vec", "deque", "list", "map", "set", "valarray", "span"];

impl<'d> Unit<'_, 'd> {
    /// A function's or a variable's name, as a profile has it.
    fn symbol(self, entry: &Entry<'d>) -> Option<String> {
        let origin = |entry: &Entry<'d>| {
            self.follow(entry, gimli::DW_AT_abstract_origin)
                .or_else(|| self.follow(entry, gimli::DW_AT_specification))
        };
        let mut entries = std::iter::successors(Some(entry.clone()), origin).take(MAX_DEPTH);
        let name = entries
            .find_map(|entry| self.text(&entry, gimli::DW_AT_linkage_name).or_else(|| self.name(&entry)));
        Some(names::readable(&name?))
    }

    /// A type's size and alignment in bytes; `None` where they are only known at run time.
    fn extent(self, entry: &Entry<'d>, depth: usize) -> Option<(u64, u64)> {
        let inner =
            |entry: &Entry<'d>| self.extent(&self.follow(entry, gimli::DW_AT_type)?, depth.checked_sub(1)?);
        let stated = number(entry, gimli::DW_AT_byte_size);
        let (size, alignment) = match entry.tag() {
            gimli::DW_TAG_pointer_type
            | gimli::DW_TAG_reference_type
            | gimli::DW_TAG_rvalue_reference_type => (POINTER_BYTES, POINTER_BYTES),
            gimli::DW_TAG_array_type if entry.attr_value(gimli::DW_AT_data_location).is_some() => {
                return None;
            }
            gimli::DW_TAG_array_type => {
                let (element, alignment) = inner(entry)?;
                let size = self
                    .children(entry)?
                    .iter()
                    .try_fold(element, |size, range| size.checked_mul(self.dimension(range)?.1))?;
                (size, if entry.attr_value(gimli::DW_AT_GNU_vector).is_some() { size } else { alignment })
            }
            gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type => {
                let members = self
                    .members(entry)?
                    .into_iter()
                    .map(|member| self.extent(&member, depth.checked_sub(1)?));
                (
                    stated?,
                    members.map(|extent| Some(extent?.1)).try_fold(1, |most, each| Some(each?.max(most)))?,
                )
            }
            gimli::DW_TAG_string_type => (stated?, 1),
            gimli::DW_TAG_base_type => match entry.attr_value(gimli::DW_AT_encoding) {
                Some(AttributeValue::Encoding(gimli::DW_ATE_complex_float)) => (stated?, stated? / 2),
                _ => (stated?, stated?),
            },
            gimli::DW_TAG_enumeration_type => (stated?, stated?),
            gimli::DW_TAG_ptr_to_member_type => return None,
            _ => inner(entry)?,
        };
        Some((size, number(entry, gimli::DW_AT_alignment).unwrap_or(alignment).max(1)))
    }

    /// The bases and the data members, but for static ones.
    fn members(self, entry: &Entry<'d>) -> Option<Vec<Entry<'d>>> {
        let mut children = self.children(entry)?;
        children.retain(|child| {
            matches!(child.tag(), gimli::DW_TAG_member | gimli::DW_TAG_inheritance)
                && child.attr_value(gimli::DW_AT_declaration).is_none()
        });
        Some(children)
    }

    fn member(self, entry: &Entry<'d>) -> Option<Member> {
        let (size, alignment_bytes) = self.extent(entry, MAX_DEPTH)?;
        let bits = number(entry, gimli::DW_AT_bit_size);
        let (offset_bytes, size_bytes) = match number(entry, gimli::DW_AT_data_bit_offset).zip(bits) {
            Some((first, bits)) => (first / 8, (first % 8).saturating_add(bits).div_ceil(8)),
            None => (number(entry, gimli::DW_AT_data_member_location)?, size),
        };
        let is_base = entry.tag() == gimli::DW_TAG_inheritance;
        let name = self.name(entry).unwrap_or_else(|| if is_base { "(base)" } else { "(unnamed)" }.into());
        let is_movable = bits.is_none() && !is_base && !name.starts_with("_vptr") && size > 0;
        Some(Member { name, offset_bytes, size_bytes, alignment_bytes, is_movable })
    }

    fn is_users(self, entry: &Entry<'d>) -> Option<bool> {
        let AttributeValue::FileIndex(index) = entry.attr_value(gimli::DW_AT_decl_file)? else { return None };
        let header = self.0.line_program.as_ref()?.header();
        let file = header.file(index)?;
        let text = |value| Some(self.0.attr_string(value).ok()?.to_string_lossy().into_owned());
        let folder = std::path::PathBuf::from(file.directory(header).and_then(text).unwrap_or_default());
        Some(!names::is_library_source(&names::without_dots(
            &folder.join(text(file.path_name())?).to_string_lossy(),
        )))
    }

    fn holds_many(self, entry: &Entry<'d>) -> bool {
        if entry.tag() == gimli::DW_TAG_array_type {
            let count = self.children(entry).and_then(|ranges| {
                ranges.iter().try_fold(1u64, |count, range| count.checked_mul(self.dimension(range)?.1))
            });
            return count.is_none_or(|count| count == 0 || count >= MIN_ELEMENTS);
        }
        let name = self.name(entry).unwrap_or_default().to_lowercase();
        name.split_once('<').is_some_and(|(name, _)| CONTAINERS.iter().any(|ending| name.ends_with(ending)))
    }

    /// Collects the user's structs that a type leads to, each with the last typedef on the way, and whether the way
    /// leads through something that holds many.
    fn reach(
        self,
        from: &Entry<'d>,
        (hops, is_element): (usize, bool),
        found: &mut BTreeMap<UnitOffset, (Option<String>, bool)>,
    ) -> Option<()> {
        let types = std::iter::successors(self.follow(from, gimli::DW_AT_type), |entry| {
            self.follow(entry, gimli::DW_AT_type)
        });
        let chain: Vec<Entry> = types.take(MAX_DEPTH).collect();
        let entry = chain.last().filter(|entry| is_struct(entry))?;
        let is_users = self.is_users(entry) == Some(true);
        let is_element = is_element
            || chain[..chain.len() - 1]
                .iter()
                .any(|link| link.tag() == gimli::DW_TAG_array_type && self.holds_many(link));
        if is_users {
            let alias = chain.iter().rfind(|entry| entry.tag() == gimli::DW_TAG_typedef);
            let name = || alias.and_then(|alias| self.name(alias));
            found.entry(entry.offset()).or_insert_with(|| (name(), false)).1 |= is_element;
        }
        // A library's container names its elements in its template's arguments.
        let onward = if is_users { gimli::DW_TAG_member } else { gimli::DW_TAG_template_type_parameter };
        let hops = hops.checked_sub(1)?;
        for child in self.children(entry)?.iter().filter(|child| child.tag() == onward) {
            // Many structs may point to one.
            let is_pointer = self
                .follow(child, gimli::DW_AT_type)
                .is_some_and(|to| to.tag() == gimli::DW_TAG_pointer_type);
            self.reach(child, (hops, (is_element && !is_pointer) || self.holds_many(entry)), found);
        }
        Some(())
    }

    fn layout(self, offset: UnitOffset, alias: Option<String>) -> Option<Layout> {
        let entry = self.0.entry(offset).ok()?;
        let mut members =
            self.members(&entry)?.iter().map(|member| self.member(member)).collect::<Option<Vec<_>>>()?;
        members.sort_by_key(|member| member.offset_bytes);
        let (size_bytes, alignment_bytes) = self.extent(&entry, MAX_DEPTH).filter(|_| !members.is_empty())?;
        let name = self.name(&entry).or(alias).unwrap_or_else(|| "(unnamed)".into());
        Some(Layout { name, size_bytes, alignment_bytes, members, ..Layout::default() })
    }

    fn collect(self, all: &mut Vec<Layout>) -> Option<()> {
        // The functions and the globals, by the type of a variable.
        let mut users: BTreeMap<UnitOffset, (Entry, [BTreeSet<String>; 2])> = BTreeMap::new();
        let (mut entries, mut functions) = (self.0.entries(), Vec::<(isize, Option<String>)>::new());
        while let Some(entry) = entries.next_dfs().ok()? {
            functions.retain(|(depth, _)| *depth < entry.depth());
            match (entry.tag(), entry.attr_value(gimli::DW_AT_type)) {
                (gimli::DW_TAG_subprogram, _) => {
                    let is_defined = entry.attr_value(gimli::DW_AT_declaration).is_none();
                    functions.push((entry.depth(), is_defined.then(|| self.symbol(entry)).flatten()));
                }
                (
                    gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter,
                    Some(AttributeValue::UnitRef(of_type)),
                ) => {
                    let (_, [by_function, by_global]) =
                        users.entry(of_type).or_insert_with(|| (entry.clone(), Default::default()));
                    match functions.last() {
                        Some((_, name)) => by_function.extend(name.clone()),
                        None => by_global.extend(self.symbol(entry)),
                    }
                }
                _ => {}
            }
        }
        let mut indexes: BTreeMap<UnitOffset, Option<usize>> = BTreeMap::new();
        for (variable, [functions, globals]) in
            users.values().filter(|(_, users)| users.iter().any(|set| !set.is_empty()))
        {
            let mut found = BTreeMap::new();
            self.reach(variable, (MAX_STRUCT_HOPS, false), &mut found);
            for (offset, (alias, is_element)) in found {
                let index = *indexes.entry(offset).or_insert_with(|| {
                    let new = self.layout(offset, alias)?;
                    // Each unit that includes a header describes its structs again.
                    let same = all.iter().position(|old| old.name == new.name && old.members == new.members);
                    same.or_else(|| {
                        all.push(new);
                        Some(all.len() - 1)
                    })
                });
                if let Some(index) = index {
                    all[index].functions.extend(functions.iter().cloned());
                    all[index].is_element |= is_element;
                    all[index].globals.extend(globals.iter().cloned());
                }
            }
        }
        Some(())
    }
}

/// `None` without debug information.
pub fn layouts(binary: &Binary) -> Option<Vec<Layout>> {
    let mut all = None;
    find_in_units(binary, |unit| {
        unit.collect(all.get_or_insert_default());
        None::<()>
    });
    all
}
