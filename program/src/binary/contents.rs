//! What an ELF file says of itself: the sizes of its sections, its compilers and its code's symbols.

use std::path::Path;

use object::{Object, ObjectSection, ObjectSymbol, SectionKind, SymbolKind};
use serde::{Deserialize, Serialize};

use super::map_file;

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct SectionSizes {
    pub code_bytes: u64,
    pub data_bytes: u64,
    /// These take room in memory, and none in the file.
    pub zeroed_bytes: u64,
    pub debug_bytes: u64,
}

pub fn section_sizes(program: &Path) -> Option<SectionSizes> {
    let (bytes, mut parts) = (map_file(program)?, SectionSizes::default());
    for section in object::File::parse(&*bytes).ok()?.sections() {
        let part = match section.kind() {
            _ if section.name().is_ok_and(|name| name.starts_with(".debug")) => &mut parts.debug_bytes,
            SectionKind::Text => &mut parts.code_bytes,
            SectionKind::Data | SectionKind::ReadOnlyData | SectionKind::ReadOnlyString => {
                &mut parts.data_bytes
            }
            kind if kind.is_bss() => &mut parts.zeroed_bytes,
            _ => continue,
        };
        *part = part.saturating_add(section.size());
    }
    Some(parts)
}

/// The compilers that signed the program.
pub fn compilers(program: &Path) -> Option<Vec<String>> {
    let bytes = map_file(program)?;
    let comment = object::File::parse(&*bytes).ok()?.section_by_name(".comment")?.data().ok()?;
    Some(
        encoding_rs::UTF_8
            .decode(comment)
            .0
            .split('\0')
            .filter(|text| !text.is_empty())
            .map(str::to_owned)
            .collect(),
    )
}

/// The address and name of each function, and of the linker's `etext`, at which the last one ends.
pub fn code_symbols(program: &Path) -> Option<Vec<(u64, String)>> {
    let bytes = map_file(program)?;
    let elf = object::File::parse(&*bytes).ok()?;
    let is_code = |symbol: &object::Symbol| symbol.kind() == SymbolKind::Text || symbol.name() == Ok("etext");
    let symbols = elf.symbols().filter(|symbol| symbol.address() > 0 && is_code(symbol));
    Some(symbols.filter_map(|symbol| Some((symbol.address(), symbol.name().ok()?.into()))).collect())
}
