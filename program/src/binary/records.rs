//! Struct layouts from DWARF.

use gimli::AttributeValue;

use super::Binary;
use super::dwarf::{Unit, find_in_units, is_struct, number};

/// A struct or class.
#[derive(Debug, Clone, PartialEq)]
pub struct Record {
    pub name: String,
    pub size_bytes: u64,
    /// Names and offsets, in order of offset.
    pub fields: Vec<(String, u64)>,
}

const MAX_RECORDS: usize = 64;

/// The records of a wanted size in the compilation unit that holds `address`.
pub fn records_near(binary: &Binary, address: u64, is_wanted: impl Fn(u64) -> bool) -> Option<Vec<Record>> {
    find_in_units(binary, |unit| unit.holds(address).then(|| records_of(unit, &is_wanted)))?
}

fn records_of(unit: Unit, is_wanted: impl Fn(u64) -> bool) -> Option<Vec<Record>> {
    let (mut found, mut typedefs) = (Vec::new(), Vec::new());
    let mut entries = unit.0.entries();
    while let Some(entry) = entries.next_dfs().ok()? {
        let size = number(entry, gimli::DW_AT_byte_size).filter(|size| is_struct(entry) && is_wanted(*size));
        found.extend(size.map(|size| (entry.clone(), size)));
        if let (gimli::DW_TAG_typedef, Some(AttributeValue::UnitRef(target))) =
            (entry.tag(), entry.attr_value(gimli::DW_AT_type))
        {
            typedefs.push((target, entry.offset()));
        }
    }
    let mut records = Vec::new();
    for (entry, size_bytes) in found {
        let typedef = || typedefs.iter().find(|(target, _)| *target == entry.offset());
        let (name, alias) = (unit.name(&entry), || unit.name(&unit.0.entry(typedef()?.1).ok()?));
        let field = |child| {
            let offset_bytes = number(child, gimli::DW_AT_data_member_location)?;
            Some((unit.name(child).unwrap_or_else(|| "(base)".into()), offset_bytes))
        };
        let mut fields: Vec<_> = unit.children(&entry)?.iter().filter_map(field).collect();
        fields.sort_by_key(|(_, offset_bytes)| *offset_bytes);
        let record =
            Record { name: name.or_else(alias).unwrap_or_else(|| "(unnamed)".into()), size_bytes, fields };
        if record.fields.len() > 1 && !records.contains(&record) {
            records.push(record);
        }
    }
    // The standard libraries' own types are many, and their names give them away.
    records.sort_by_key(|record| record.name.starts_with('_') || record.name.contains('<'));
    records.truncate(MAX_RECORDS);
    Some(records)
}
