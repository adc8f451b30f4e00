//! The layouts of the user's structs from DWARF, and the functions and globals that reach each.

use std::collections::{BTreeMap, BTreeSet};

use gimli::AttributeValue;
use serde::{Deserialize, Serialize};

use super::dwarf::{Die, Key, MAX_DEPTH};
use super::units::find_in_units;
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

/// From a variable to its struct, through `this` and a container.
const MAX_STRUCT_HOPS: usize = 3;
const POINTER_BYTES: u64 = 8;
/// A shorter array wastes too little to matter.
const MIN_ELEMENTS: u64 = 64;
/// The ends of the names of C++'s and Rust's containers.
const CONTAINERS: [&str; 8] = ["vector", "vec", "deque", "list", "map", "set", "valarray", "span"];

/// The user's structs that a type leads to, each with the last typedef on the way, and whether the way leads through
/// something that holds many.
type Reached<'u, 'd> = BTreeMap<Key, (Die<'u, 'd>, Option<String>, bool)>;

impl<'u, 'd> Die<'u, 'd> {
    /// A function's or a variable's name, as a profile has it.
    fn symbol(&self) -> Option<String> {
        let own =
            |entry: Self| entry.text(gimli::DW_AT_linkage_name).or_else(|| entry.text(gimli::DW_AT_name));
        Some(names::readable(&self.origins().find_map(own)?))
    }

    /// A type's size and alignment in bytes; `None` where they are only known at run time.
    fn extent(&self, depth: usize) -> Option<(u64, u64)> {
        let inner = || self.declared_type()?.extent(depth.checked_sub(1)?);
        let stated = self.number(gimli::DW_AT_byte_size);
        let (size, alignment) = match self.tag() {
            _ if self.is_pointer() => (POINTER_BYTES, POINTER_BYTES),
            gimli::DW_TAG_array_type if self.has(gimli::DW_AT_data_location) => return None,
            gimli::DW_TAG_array_type => {
                let (element, alignment) = inner()?;
                let size = self
                    .children()
                    .iter()
                    .try_fold(element, |size, range| size.checked_mul(range.dimension()?.1))?;
                (size, if self.has(gimli::DW_AT_GNU_vector) { size } else { alignment })
            }
            gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type => {
                let members = self.members().into_iter().map(|member| member.extent(depth.checked_sub(1)?));
                (
                    stated?,
                    members.map(|extent| Some(extent?.1)).try_fold(1, |most, each| Some(each?.max(most)))?,
                )
            }
            gimli::DW_TAG_string_type => (stated?, 1),
            gimli::DW_TAG_base_type => match self.value(gimli::DW_AT_encoding) {
                Some(AttributeValue::Encoding(gimli::DW_ATE_complex_float)) => (stated?, stated? / 2),
                _ => (stated?, stated?),
            },
            gimli::DW_TAG_enumeration_type => (stated?, stated?),
            gimli::DW_TAG_ptr_to_member_type => return None,
            _ => inner()?,
        };
        Some((size, self.number(gimli::DW_AT_alignment).unwrap_or(alignment).max(1)))
    }

    fn member(&self) -> Option<Member> {
        let (size, alignment_bytes) = self.extent(MAX_DEPTH)?;
        let bits = self.number(gimli::DW_AT_bit_size);
        let (offset_bytes, size_bytes) = match self.number(gimli::DW_AT_data_bit_offset).zip(bits) {
            Some((first, bits)) => (first / 8, (first % 8).saturating_add(bits).div_ceil(8)),
            None => (self.number(gimli::DW_AT_data_member_location)?, size),
        };
        let is_base = self.tag() == gimli::DW_TAG_inheritance;
        let name = self.name().unwrap_or_else(|| if is_base { "(base)" } else { "(unnamed)" }.into());
        let is_movable = bits.is_none() && !is_base && !name.starts_with("_vptr") && size > 0;
        Some(Member { name, offset_bytes, size_bytes, alignment_bytes, is_movable })
    }

    fn holds_many(&self) -> bool {
        if self.tag() == gimli::DW_TAG_array_type {
            let count =
                self.children().iter().try_fold(1u64, |count, range| count.checked_mul(range.dimension()?.1));
            return count.is_none_or(|count| count == 0 || count >= MIN_ELEMENTS);
        }
        let name = self.name().unwrap_or_default().to_lowercase();
        name.split_once('<').is_some_and(|(name, _)| CONTAINERS.iter().any(|ending| name.ends_with(ending)))
    }

    fn reach(&self, (hops, is_element): (usize, bool), found: &mut Reached<'u, 'd>) -> Option<()> {
        let chain: Vec<Self> =
            std::iter::successors(self.declared_type(), Self::declared_type).take(MAX_DEPTH).collect();
        let entry = chain.last().filter(|entry| entry.is_struct())?;
        let is_users = entry.is_users() == Some(true);
        let is_element = is_element
            || chain[..chain.len() - 1]
                .iter()
                .any(|link| link.tag() == gimli::DW_TAG_array_type && link.holds_many());
        if is_users {
            let alias = || chain.iter().rfind(|entry| entry.tag() == gimli::DW_TAG_typedef)?.name();
            found.entry(entry.key()).or_insert_with(|| (entry.clone(), alias(), false)).2 |= is_element;
        }
        // A library's container names its elements in its template's arguments.
        let onward = if is_users { gimli::DW_TAG_member } else { gimli::DW_TAG_template_type_parameter };
        let hops = hops.checked_sub(1)?;
        for child in entry.children().iter().filter(|child| child.tag() == onward) {
            // Many structs may point to one.
            let is_pointer = child.declared_type().is_some_and(|to| to.tag() == gimli::DW_TAG_pointer_type);
            child.reach((hops, (is_element && !is_pointer) || entry.holds_many()), found);
        }
        Some(())
    }

    fn layout(&self, alias: Option<String>) -> Option<Layout> {
        let mut members = self.members().iter().map(Self::member).collect::<Option<Vec<_>>>()?;
        members.sort_by_key(|member| member.offset_bytes);
        let (size_bytes, alignment_bytes) = self.extent(MAX_DEPTH).filter(|_| !members.is_empty())?;
        let name = self.name().or(alias).unwrap_or_else(|| "(unnamed)".into());
        Some(Layout { name, size_bytes, alignment_bytes, members, ..Layout::default() })
    }
}

fn collect(root: &Die, all: &mut Vec<Layout>) {
    // The functions and the globals, by the type of a variable.
    let mut users: BTreeMap<Key, (Die, [BTreeSet<String>; 2])> = BTreeMap::new();
    let mut functions = Vec::<(isize, Option<String>)>::new();
    for own in root.descendants() {
        functions.retain(|(depth, _)| *depth < own.entry.depth());
        match own.tag() {
            gimli::DW_TAG_subprogram => {
                let is_defined = !own.has(gimli::DW_AT_declaration);
                functions.push((own.entry.depth(), is_defined.then(|| own.symbol()).flatten()));
            }
            gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter
                if let Some(of_type) = own.follow(gimli::DW_AT_type) =>
            {
                let (_, [by_function, by_global]) =
                    users.entry(of_type.key()).or_insert_with(|| (own.clone(), Default::default()));
                match functions.last() {
                    Some((_, name)) => by_function.extend(name.clone()),
                    None => by_global.extend(own.symbol()),
                }
            }
            _ => {}
        }
    }
    let mut indexes: BTreeMap<Key, Option<usize>> = BTreeMap::new();
    for (variable, [functions, globals]) in
        users.values().filter(|(_, users)| users.iter().any(|set| !set.is_empty()))
    {
        let mut found = Reached::new();
        variable.reach((MAX_STRUCT_HOPS, false), &mut found);
        for (key, (entry, alias, is_element)) in found {
            let index = *indexes.entry(key).or_insert_with(|| {
                let new = entry.layout(alias)?;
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
}

/// `None` without debug information.
pub fn layouts(binary: &Binary) -> Option<Vec<Layout>> {
    let mut all = None;
    find_in_units(binary, |unit| {
        collect(&Die::root_of(unit)?, all.get_or_insert_default());
        None::<()>
    });
    all
}
