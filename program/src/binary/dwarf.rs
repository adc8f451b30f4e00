//! One entry of DWARF, whose references may lead into any other unit.

use std::ops::Range;

use gimli::{AttributeValue, DwAt, DwTag, UnitOffset};

use super::names;
use super::units::{Reader, Unit};

pub(super) type Entry<'d> = gimli::DebuggingInformationEntry<Reader<'d>>;

/// Bounds every walk along references, which damaged DWARF could make circular.
pub(super) const MAX_DEPTH: usize = 24;
const FORTRAN: [gimli::DwLang; 5] = [
    gimli::DW_LANG_Fortran77,
    gimli::DW_LANG_Fortran90,
    gimli::DW_LANG_Fortran95,
    gimli::DW_LANG_Fortran03,
    gimli::DW_LANG_Fortran08,
];

pub(super) fn is_fortran(language: Option<gimli::DwLang>) -> bool {
    language.is_some_and(|language| FORTRAN.contains(&language))
}

/// A debugging information entry.
#[derive(Clone)]
pub(super) struct Die<'u, 'd> {
    pub(super) unit: Unit<'u, 'd>,
    pub(super) entry: Entry<'d>,
}

/// Tells an entry from every other.
pub(super) type Key = ((usize, usize), UnitOffset);

impl<'u, 'd> Die<'u, 'd> {
    pub(super) fn root_of(unit: Unit<'u, 'd>) -> Option<Self> {
        Some(Self { unit, entry: unit.own.entry(unit.own.header.root_offset()).ok()? })
    }

    pub(super) fn key(&self) -> Key {
        (self.unit.key(), self.entry.offset())
    }

    pub(super) fn tag(&self) -> DwTag {
        self.entry.tag()
    }

    pub(super) fn value(&self, name: DwAt) -> Option<AttributeValue<Reader<'d>>> {
        self.entry.attr_value(name)
    }

    pub(super) fn has(&self, name: DwAt) -> bool {
        self.entry.attr(name).is_some()
    }

    pub(super) fn number(&self, name: DwAt) -> Option<u64> {
        self.value(name)?.udata_value()
    }

    pub(super) fn text(&self, name: DwAt) -> Option<String> {
        Some(self.unit.own.attr_string(self.value(name)?).ok()?.to_string_lossy().into())
    }

    /// A stub of a type gives way to its definition in a type unit.
    pub(super) fn follow(&self, name: DwAt) -> Option<Self> {
        let step = |from: &Self, name| {
            let (unit, offset) = from.unit.resolve(from.value(name)?)?;
            Some(Self { unit, entry: unit.own.entry(offset).ok()? })
        };
        let found = step(self, name)?;
        Some(step(&found, gimli::DW_AT_signature).unwrap_or(found))
    }

    /// Itself, and then the entries that it is an instance or a definition of.
    pub(super) fn origins(&self) -> impl Iterator<Item = Self> + use<'u, 'd> {
        let origin = |own: &Self| {
            own.follow(gimli::DW_AT_abstract_origin).or_else(|| own.follow(gimli::DW_AT_specification))
        };
        std::iter::successors(Some(self.clone()), origin).take(MAX_DEPTH)
    }

    pub(super) fn name(&self) -> Option<String> {
        self.origins().find_map(|own| own.text(gimli::DW_AT_name))
    }

    pub(super) fn declared_type(&self) -> Option<Self> {
        self.origins().find_map(|own| own.follow(gimli::DW_AT_type))
    }

    /// Its type without typedefs and qualifiers.
    pub(super) fn bare_type(&self) -> Option<Self> {
        const ALIASES: [DwTag; 5] = [
            gimli::DW_TAG_typedef,
            gimli::DW_TAG_const_type,
            gimli::DW_TAG_volatile_type,
            gimli::DW_TAG_restrict_type,
            gimli::DW_TAG_atomic_type,
        ];
        let mut types = std::iter::successors(self.declared_type(), Self::declared_type).take(MAX_DEPTH);
        types.find(|each| !ALIASES.contains(&each.tag()))
    }

    pub(super) fn is_struct(&self) -> bool {
        matches!(self.tag(), gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type)
    }

    /// Also a reference.
    pub(super) fn is_pointer(&self) -> bool {
        matches!(
            self.tag(),
            gimli::DW_TAG_pointer_type | gimli::DW_TAG_reference_type | gimli::DW_TAG_rvalue_reference_type
        )
    }

    pub(super) fn children(&self) -> Vec<Self> {
        let (mut all, unit) = (Vec::new(), self.unit);
        let Ok(mut tree) = unit.own.entries_tree(Some(self.entry.offset())) else { return all };
        let Ok(mut children) = tree.root().map(gimli::EntriesTreeNode::children) else { return all };
        while let Ok(Some(child)) = children.next() {
            all.push(Self { unit, entry: child.entry().clone() });
        }
        all
    }

    /// All inside it, in preorder. Their depth counts from its own.
    pub(super) fn descendants(&self) -> impl Iterator<Item = Self> + use<'u, 'd> {
        let unit = self.unit;
        let mut cursor = unit.own.unit.entries_at_offset(self.entry.offset()).ok();
        let entries = std::iter::from_fn(move || cursor.as_mut()?.next_dfs().ok()?.cloned());
        entries.skip(1).take_while(|entry| entry.depth() > 0).map(move |entry| Self { unit, entry })
    }

    /// The bases and the data members, but for static ones.
    pub(super) fn members(&self) -> Vec<Self> {
        let mut children = self.children();
        children.retain(|child| {
            matches!(child.tag(), gimli::DW_TAG_member | gimli::DW_TAG_inheritance)
                && !child.has(gimli::DW_AT_declaration)
        });
        children
    }

    /// The member of a struct that starts last, but not after `offset`, with its own offset.
    pub(super) fn member_at(&self, offset: u64) -> Option<(u64, Self)> {
        let placed = |member: Self| Some((member.number(gimli::DW_AT_data_member_location)?, member));
        let before = self.members().into_iter().filter_map(placed).filter(|(start, _)| *start <= offset);
        // An empty base or marker shares its offset with what holds the data.
        let size = |member: &Self| member.bare_type().and_then(|own| own.size_bytes());
        before.max_by_key(|(start, member)| (*start, size(member).unwrap_or(u64::MAX)))
    }

    /// Of a bare type, if it is known before the run.
    pub(super) fn size_bytes(&self) -> Option<u64> {
        let (mut own, mut count) = (self.clone(), 1u64);
        for _ in 0..MAX_DEPTH {
            let stated = own.number(gimli::DW_AT_byte_size).or(own.is_pointer().then_some(8));
            if stated.is_some() || own.tag() != gimli::DW_TAG_array_type {
                return stated?.checked_mul(count);
            }
            count =
                own.children().iter().try_fold(count, |all, range| all.checked_mul(range.dimension()?.1))?;
            own = own.bare_type()?;
        }
        None
    }

    /// The addresses of its code.
    pub(super) fn ranges(&self) -> impl Iterator<Item = Range<u64>> + use<'u, 'd> {
        let mut ranges = self.unit.own.die_ranges(&self.entry).ok();
        std::iter::from_fn(move || ranges.as_mut()?.next().ok()?).map(|range| range.begin..range.end)
    }

    pub(super) fn holds(&self, address: u64) -> bool {
        self.ranges().any(|range| range.contains(&address))
    }

    /// The function inside it that has the code at `address`.
    pub(super) fn function_at(&self, address: u64) -> Option<Self> {
        self.descendants().find(|each| each.tag() == gimli::DW_TAG_subprogram && each.holds(address))
    }

    /// Of a variable that stays in one place throughout the run.
    pub(super) fn static_address(&self) -> Option<u64> {
        let expression = self.value(gimli::DW_AT_location)?.exprloc_value()?;
        let mut operations = expression.operations(self.unit.own.encoding());
        let address = match operations.next().ok()?? {
            gimli::Operation::Address { address } => address,
            gimli::Operation::AddressIndex { index } => self.unit.own.address(index).ok()?,
            _ => return None,
        };
        match operations.next().ok()? {
            Some(gimli::Operation::PlusConstant { value }) => address.checked_add(value),
            other => other.is_none().then_some(address),
        }
    }

    /// That of the unit which first declares it. Link-time optimization makes units of mixed code.
    pub(super) fn language(&self) -> Option<gimli::DwLang> {
        match Self::root_of(self.origins().last()?.unit)?.value(gimli::DW_AT_language)? {
            AttributeValue::Language(language) => Some(language),
            _ => None,
        }
    }

    /// Whether it is declared in the user's source, if it names a file.
    pub(super) fn is_users(&self) -> Option<bool> {
        let declared = self.origins().find(|own| own.has(gimli::DW_AT_decl_file))?;
        let AttributeValue::FileIndex(index) = declared.value(gimli::DW_AT_decl_file)? else { return None };
        let unit = declared.unit.skeleton;
        let header = unit.unit.line_program.as_ref()?.header();
        let file = header.file(index)?;
        let text = |value| Some(unit.attr_string(value).ok()?.to_string_lossy().into_owned());
        let folder = std::path::PathBuf::from(file.directory(header).and_then(text).unwrap_or_default());
        let path = folder.join(text(file.path_name())?);
        Some(!names::is_library_source(&names::without_dots(&path.to_string_lossy())))
    }

    /// The first subscript and the length of one dimension of an array. A flexible one has no elements.
    pub(super) fn dimension(&self) -> Option<(i64, u64)> {
        let bound = |name| {
            self.value(name).map(|value| value.udata_value().map(u64::cast_signed).or(value.sdata_value()))
        };
        let usual = || self.language().and_then(gimli::DwLang::default_lower_bound).unwrap_or(0) as i64;
        let first = bound(gimli::DW_AT_lower_bound).unwrap_or_else(|| Some(usual()))?;
        let length = match (bound(gimli::DW_AT_count), bound(gimli::DW_AT_upper_bound)) {
            (Some(count), _) => count?,
            (None, Some(last)) => last?.checked_sub(first)?.checked_add(1)?,
            (None, None) => 0,
        };
        Some((first, length.try_into().ok()?))
    }
}
