//! Struct layouts from DWARF.

use rustc_hash::FxHashSet;

use super::Binary;
use super::dwarf::Die;
use super::units::{Unit, with_debug_info};

/// A struct or class.
#[derive(Debug, Clone, PartialEq)]
pub struct Record {
    pub name: String,
    pub size_bytes: u64,
    /// Names and offsets, in order of offset.
    pub fields: Vec<(String, u64)>,
}

const MAX_RECORDS: usize = 64;

/// The records of a wanted size that the compilation unit of the code at `address` knows.
pub fn records_near(binary: &Binary, address: u64, is_wanted: impl Fn(u64) -> bool) -> Option<Vec<Record>> {
    with_debug_info(binary, |info| {
        Some(records_of(&Die::root_of(info.unit_holding(address)?)?, address, is_wanted))
    })
}

/// Visits a unit's entries, and those of the units that its types were moved to: by `-flto`, `-fdebug-types-section`
/// or dwz.
fn visit_with_types<'u, 'd>(root: &Die<'u, 'd>, address: u64, mut visit: impl FnMut(&Die<'u, 'd>)) {
    let function = root.function_at(address);
    let code = function.iter().cloned().chain(function.iter().flat_map(Die::descendants));
    let mut pending: Vec<Unit> = code.flat_map(|own| own.origins()).map(|origin| origin.unit).collect();
    pending.push(root.unit);
    let mut seen = FxHashSet::default();
    while let Some(unit) = pending.pop() {
        let root = Die::root_of(unit).filter(|_| seen.insert(unit.key()));
        for entry in root.iter().flat_map(Die::descendants) {
            let import =
                entry.value(gimli::DW_AT_import).filter(|_| entry.tag() == gimli::DW_TAG_imported_unit);
            let references = [entry.value(gimli::DW_AT_type), entry.value(gimli::DW_AT_signature), import];
            let others = references.into_iter().filter_map(|reference| Some(unit.resolve(reference?)?.0));
            pending.extend(others.filter(|other| !seen.contains(&other.key())));
            visit(&entry);
        }
    }
}

fn records_of(root: &Die, address: u64, is_wanted: impl Fn(u64) -> bool) -> Vec<Record> {
    let (mut found, mut typedefs) = (Vec::new(), Vec::new());
    visit_with_types(root, address, |entry| {
        let size = entry.number(gimli::DW_AT_byte_size).filter(|size| entry.is_struct() && is_wanted(*size));
        found.extend(size.map(|size| (entry.clone(), size)));
        if entry.tag() == gimli::DW_TAG_typedef {
            typedefs.extend(entry.declared_type().filter(Die::is_struct).map(|to| (to.key(), entry.clone())));
        }
    });
    let mut records = Vec::new();
    for (entry, size_bytes) in found {
        let alias = || typedefs.iter().find(|(target, _)| *target == entry.key())?.1.name();
        let field = |child: &Die| {
            let offset_bytes = child.number(gimli::DW_AT_data_member_location)?;
            Some((child.name().unwrap_or_else(|| "(base)".into()), offset_bytes))
        };
        let mut fields: Vec<_> = entry.children().iter().filter_map(field).collect();
        fields.sort_by_key(|(_, offset_bytes)| *offset_bytes);
        let name = entry.name().or_else(alias).unwrap_or_else(|| "(unnamed)".into());
        let record = Record { name, size_bytes, fields };
        if record.fields.len() > 1 && !records.contains(&record) {
            records.push(record);
        }
    }
    // The standard libraries' own types are many, and their names give them away.
    records.sort_by_key(|record| record.name.starts_with('_') || record.name.contains('<'));
    records.truncate(MAX_RECORDS);
    records
}
