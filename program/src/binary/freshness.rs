//! Whether a source file is still the one that a binary was built from.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use gimli::{DebugInfoOffset, Section, UnitRef};
use rustc_hash::FxHashMap;

use super::units::{DebugInfo, Reader, with_debug_info};
use super::{Binary, declarations, names, object_file};

/// Reproducible builds date their files to 1970 or 1980, which says nothing.
const EARLIEST_REAL_SECONDS: i64 = 20 * 365 * 24 * 3600;

/// A header may be part of thousands of units. Only so many are examined.
const MAX_UNITS: usize = 4;

#[derive(Default)]
pub(super) struct Source {
    /// MD5. clang writes it in DWARF 5, and gcc and rustc do not.
    checksum: Option<[u8; 16]>,
    /// The units that name the file, and their numbers for it.
    units: Vec<(DebugInfoOffset, Vec<u64>)>,
}

/// By path.
pub(super) type Sources = FxHashMap<String, Source>;

#[derive(Debug, Clone)]
pub(crate) enum Staleness {
    /// By its checksum, or the places of its functions.
    Changed,
    /// By its time, than the binary or object file of this name.
    Newer(String),
}

fn path_of(text: Option<Reader>) -> PathBuf {
    text.map_or(String::new(), |text| text.to_string_lossy().into()).into()
}

fn add_sources(unit: UnitRef<Reader>, into: &mut Sources) -> Option<()> {
    let (header, offset) = (unit.line_program.as_ref()?.header(), unit.header.debug_info_offset()?);
    let text = |value| Some(path_of(Some(unit.attr_string(value).ok()?)));
    for (index, file) in (u64::from(header.version() < 5)..).zip(header.file_names()) {
        let mut path = path_of(unit.comp_dir);
        // Folder 0 is the compilation's own.
        path.extend(file.directory(header).filter(|_| file.directory_index() != 0).and_then(text));
        path.push(text(file.path_name())?);
        let source = into.entry(names::without_dots(&path.to_string_lossy())).or_default();
        source.checksum = Some(*file.md5()).filter(|sum| *sum != [0; 16]).or(source.checksum);
        match source.units.last_mut() {
            Some((last, indices)) if *last == offset => indices.push(index),
            _ => source.units.push((offset, vec![index])),
        }
    }
    Some(())
}

fn sources(binary: &Binary) -> Sources {
    let mut found = Sources::default();
    with_debug_info(binary, |DebugInfo { dwarf, .. }| {
        let mut headers = dwarf.units();
        while let Some(header) = headers.next().ok()? {
            if let Ok(unit) = dwarf.unit(header) {
                add_sources(unit.unit_ref(dwarf), &mut found);
            }
        }
        Some(())
    });
    found
}

/// Whether any of the unit's code comes from the file, and not only declarations.
fn has_code(unit: UnitRef<Reader>, indices: &[u64]) -> bool {
    let Some(mut rows) = unit.line_program.clone().map(|program| program.rows()) else { return false };
    std::iter::from_fn(|| Some(rows.next_row().ok()??.1.file_index())).any(|index| indices.contains(&index))
}

fn is_newer(file: &Metadata, built: (i64, i64)) -> bool {
    built.0 > EARLIEST_REAL_SECONDS && written(file) > built
}

/// The time of its content. A file from a machine whose clock is ahead cannot have changed since it arrived.
fn written(file: &Metadata) -> (i64, i64) {
    (file.mtime(), file.mtime_nsec()).min((file.ctime(), file.ctime_nsec()))
}

impl Binary {
    /// The name of the unit's object file, if the source file is newer.
    fn older_object(&self, unit: UnitRef<Reader>, file: &Metadata) -> Option<String> {
        let line_tables = unit.dwarf.debug_line.reader().slice();
        let mut objects = object_file::candidates(&path_of(unit.comp_dir), &path_of(unit.name)).into_iter();
        let older = objects.find(|path| {
            path.metadata().is_ok_and(|object| is_newer(file, (object.mtime(), object.mtime_nsec())))
                && object_file::is_linked(path, &self.bytes, line_tables) == Some(true)
        })?;
        Some(older.file_name()?.to_string_lossy().into())
    }

    /// A relink or a copy makes the binary newer than an edit that it lacks.
    fn staleness_in_units(&self, source: &Source, file: &Metadata, content: &[u8]) -> Option<Staleness> {
        with_debug_info(self, |DebugInfo { dwarf, .. }| {
            source.units.iter().take(MAX_UNITS).find_map(|(offset, indices)| {
                let unit = dwarf.unit(dwarf.debug_info.header_from_offset(*offset).ok()?).ok()?;
                let unit = unit.unit_ref(dwarf);
                has_code(unit, indices).then_some(())?;
                match declarations::have_moved(unit, indices, content) {
                    Some(true) => Some(Staleness::Changed),
                    _ => self.older_object(unit, file).map(Staleness::Newer),
                }
            })
        })
    }

    pub(crate) fn staleness(&self, path: &str, file: &Metadata, content: &[u8]) -> Option<Staleness> {
        let source = self.sources.get_or_init(|| sources(self)).get(path);
        match source.and_then(|source| source.checksum) {
            Some(sum) => (md5::compute(content).0 != sum).then_some(Staleness::Changed),
            None if is_newer(file, self.built) => Some(Staleness::Newer(self.file_name())),
            None if names::is_library_source(path) => None,
            None => self.staleness_in_units(source?, file, content),
        }
    }
}
