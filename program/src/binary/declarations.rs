//! Whether a source file's functions are still where the debug information has them.

use gimli::{AttributeValue, UnitRef};

use super::dwarf::Entry;
use super::units::Reader;

/// The compilers of other languages do not give the column of the name.
const LANGUAGES: [&str; 2] = ["GNU C", "clang"];

fn is_word_part(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || *byte == b'_'
}

/// The word that starts at exactly this byte.
fn word_at(line: &[u8], start: usize) -> Option<&[u8]> {
    let (before, rest) = line.split_at_checked(start)?;
    let word = rest.split(|byte| !is_word_part(byte)).next()?;
    (!word.is_empty() && !before.last().is_some_and(is_word_part)).then_some(word)
}

/// A name that is merely missing, or has another word in its place, may be a macro's work.
fn has_moved(lines: &[&[u8]], name: &[u8], line: usize, column: usize) -> bool {
    let declared = lines.get(line).copied().unwrap_or_default();
    word_at(declared, column).is_none()
        && memchr::memmem::find(declared, name).is_none()
        && lines.iter().any(|other| word_at(other, column) == Some(name))
}

/// The name, and the line and column from 0, of a function that is written in one of these files.
fn declaration<'d>(
    unit: UnitRef<Reader<'d>>,
    entry: &Entry<'d>,
    files: &[u64],
) -> Option<(&'d [u8], usize, usize)> {
    (entry.tag() == gimli::DW_TAG_subprogram && entry.attr(gimli::DW_AT_artificial).is_none())
        .then_some(())?;
    let AttributeValue::FileIndex(file) = entry.attr_value(gimli::DW_AT_decl_file)? else { return None };
    files.contains(&file).then_some(())?;
    let place = |name| (entry.attr_value(name)?.udata_value()? as usize).checked_sub(1);
    let name = unit.attr_string(entry.attr_value(gimli::DW_AT_name)?).ok()?.slice();
    Some((word_at(name, 0)?, place(gimli::DW_AT_decl_line)?, place(gimli::DW_AT_decl_column)?))
}

/// `files` are the unit's numbers for the file with this content.
pub(super) fn have_moved(unit: UnitRef<Reader>, files: &[u64], content: &[u8]) -> Option<bool> {
    let mut entries = unit.entries();
    let producer = unit.attr_string(entries.next_dfs().ok()??.attr_value(gimli::DW_AT_producer)?).ok()?;
    LANGUAGES.iter().find(|language| producer.to_string_lossy().contains(**language))?;
    // The compiler also ends a line at a lone carriage return.
    let has_lone_return = memchr::memchr_iter(b'\r', content).any(|at| content.get(at + 1) != Some(&b'\n'));
    (!has_lone_return).then_some(())?;
    let lines: Vec<_> = content.split(|byte| *byte == b'\n').collect();
    // Such a directive numbers the lines anew.
    let renumbers = |line: &&[u8]| {
        let directive = line.trim_ascii_start().strip_prefix(b"#").unwrap_or_default().trim_ascii_start();
        directive.starts_with(b"line") || directive.first().is_some_and(u8::is_ascii_digit)
    };
    (!lines.iter().any(renumbers)).then_some(())?;
    while let Some(entry) = entries.next_dfs().ok()? {
        if declaration(unit, entry, files)
            .is_some_and(|(name, line, column)| has_moved(&lines, name, line, column))
        {
            return Some(true);
        }
    }
    Some(false)
}
