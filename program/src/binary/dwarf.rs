//! What every reader of DWARF's types needs.

use std::borrow::Cow;

use gimli::{AttributeValue, EndianSlice, LittleEndian, UnitRef};
use object::{Object, ObjectSection};

use super::{Binary, map_file};

pub(super) type Reader<'d> = EndianSlice<'d, LittleEndian>;
pub(super) type Entry<'d> = gimli::DebuggingInformationEntry<Reader<'d>>;

/// A compilation unit.
#[derive(Clone, Copy)]
pub(super) struct Unit<'u, 'd>(pub UnitRef<'u, Reader<'d>>);

pub(super) fn with_dwarf<T>(
    binary: &Binary,
    read: impl FnOnce(&gimli::Dwarf<Reader>) -> Option<T>,
) -> Option<T> {
    let bytes = map_file(binary.dwarf_path.as_ref()?)?;
    let elf = object::File::parse(&*bytes).ok()?;
    let load = |id: gimli::SectionId| {
        elf.section_by_name(id.name()).map_or(Ok(Cow::default()), |section| section.uncompressed_data())
    };
    let sections = gimli::DwarfSections::load(load).ok()?;
    read(&sections.borrow(|section| EndianSlice::new(section, LittleEndian)))
}

/// Visits the units until `visit` has an answer, or one is damaged.
pub(super) fn find_in_units<T>(binary: &Binary, mut visit: impl FnMut(Unit) -> Option<T>) -> Option<T> {
    with_dwarf(binary, |dwarf| {
        let mut headers = dwarf.units();
        let mut units = std::iter::from_fn(|| dwarf.unit(headers.next().ok()??).ok());
        units.find_map(|unit| visit(Unit(unit.unit_ref(dwarf))))
    })
}

pub(super) fn number(entry: &Entry, name: gimli::DwAt) -> Option<u64> {
    entry.attr_value(name)?.udata_value()
}

pub(super) fn is_struct(entry: &Entry) -> bool {
    matches!(entry.tag(), gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type)
}

impl<'d> Unit<'_, 'd> {
    pub(super) fn holds(self, address: u64) -> bool {
        self.0.unit_ranges().is_ok_and(|mut ranges| {
            std::iter::from_fn(|| ranges.next().ok()?)
                .any(|range| (range.begin..range.end).contains(&address))
        })
    }

    pub(super) fn follow(self, entry: &Entry<'d>, name: gimli::DwAt) -> Option<Entry<'d>> {
        let AttributeValue::UnitRef(offset) = entry.attr_value(name)? else { return None };
        self.0.entry(offset).ok()
    }

    pub(super) fn text(self, entry: &Entry<'d>, name: gimli::DwAt) -> Option<String> {
        Some(self.0.attr_string(entry.attr_value(name)?).ok()?.to_string_lossy().into())
    }

    pub(super) fn children(self, entry: &Entry<'d>) -> Option<Vec<Entry<'d>>> {
        let (mut tree, mut all) = (self.0.entries_tree(Some(entry.offset())).ok()?, Vec::new());
        let mut children = tree.root().ok()?.children();
        while let Some(child) = children.next().ok()? {
            all.push(child.entry().clone());
        }
        Some(all)
    }

    pub(super) fn name(self, entry: &Entry<'d>) -> Option<String> {
        self.text(entry, gimli::DW_AT_name)
    }

    pub(super) fn language(self) -> Option<gimli::DwLang> {
        let root = self.0.entry(self.0.header.root_offset()).ok()?;
        let AttributeValue::Language(language) = root.attr_value(gimli::DW_AT_language)? else { return None };
        Some(language)
    }

    /// The first subscript and the length of one dimension of an array. A flexible one has no elements.
    pub(super) fn dimension(self, range: &Entry<'d>) -> Option<(i64, u64)> {
        let bound = |name| {
            range
                .attr_value(name)
                .map(|value| value.udata_value().map(u64::cast_signed).or(value.sdata_value()))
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
