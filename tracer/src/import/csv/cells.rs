//! The columns of a CSV file, and the values in its cells.

use std::ops::Range;

use csv_core::{ReadFieldResult, ReaderBuilder, Terminator};
use stridescope_store::facts::{AccessType, ServedBy};

use crate::import::words::{decimal, hex, without_0x};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Column {
    Time,
    InstructionAddress,
    DataAddress,
    AccessType,
    Size,
    Thread,
    Process,
    Latency,
    ServedBy,
    TimeUnit,
}

/// Each column's own name, then other names for it. The first four are the main ones, of which only
/// the data address is required.
pub(super) const COLUMNS: [(Column, &[&str]); 10] = [
    (Column::Time, &["time", "timestamp"]),
    (Column::InstructionAddress, &["instruction_address", "instruction", "ip", "pc", "program_counter"]),
    (
        Column::DataAddress,
        &["data_address", "address", "addr", "data_addr", "memory_address", "mem_addr", "vaddr"],
    ),
    (Column::AccessType, &["access_type", "type", "op", "rw", "operation", "access"]),
    (Column::Size, &["size", "size_bytes"]),
    (Column::Thread, &["thread", "tid"]),
    (Column::Process, &["process", "pid"]),
    (Column::Latency, &["latency_cycles", "latency", "weight"]),
    (Column::ServedBy, &["served_by"]),
    (Column::TimeUnit, &["time_unit"]),
];
pub(super) const MAIN_COLUMNS: usize = 4;

impl Column {
    pub(super) fn name(self) -> &'static str {
        COLUMNS[self as usize].1[0]
    }
}

/// Whether two names are the same but for case, spaces and punctuation.
pub(super) fn is_same_name(cell: &[u8], name: &str) -> bool {
    fn letters(text: &[u8]) -> impl Iterator<Item = u8> {
        text.iter().filter(|byte| byte.is_ascii_alphanumeric()).map(u8::to_ascii_lowercase)
    }
    letters(cell).eq(letters(name.as_bytes()))
}

/// The cells of one line. A file is split line by line, since titles and a program's output may have stray quotes.
pub(super) struct Cells {
    parser: csv_core::Reader,
    delimiter: u8,
    unquoted: Vec<u8>,
    places: Vec<Range<usize>>,
}

impl Cells {
    pub(super) fn new(delimiter: u8) -> Self {
        let parser = ReaderBuilder::new().delimiter(delimiter).terminator(Terminator::Any(b'\n')).build();
        Self { parser, delimiter, unquoted: Vec::new(), places: Vec::new() }
    }

    pub(super) fn split(&mut self, line: &[u8]) -> &Self {
        let text = String::from_utf8_lossy(line);
        let mut line = &*text;
        self.parser.reset();
        self.places.clear();
        self.unquoted.resize(line.len() + 1, 0);
        loop {
            // The parser sees a quote only at the very start of a cell.
            line = line.trim_start_matches(|c: char| c.is_whitespace() && c != char::from(self.delimiter));
            let (cell, start) = (line.as_bytes(), self.places.last().map_or(0, |last| last.end));
            let output = &mut self.unquoted[start..];
            let (result, read, mut length) = self.parser.read_field(cell, output);
            let is_last = cell.is_empty() || result != ReadFieldResult::Field { record_end: false };
            // A quote that is never closed stays, so that a cut cell is no value.
            if is_last && self.parser.read_field(b"\n", &mut [0]).2 > 0 {
                length = cell.len();
                output[..length].copy_from_slice(cell);
            }
            self.places.push(start..start + length);
            if is_last {
                return self;
            }
            line = &line[read..];
        }
    }

    /// Without their padding.
    pub(super) fn iter(&self) -> impl Iterator<Item = &[u8]> {
        let cells = self.places.iter().map(|place| str::from_utf8(&self.unquoted[place.clone()]));
        cells.map(|cell| match cell.unwrap_or_default().trim().as_bytes() {
            // The last two are how spreadsheets are told to leave a number alone.
            [b'\'', inner @ .., b'\''] | [b'=', b'"', inner @ .., b'"'] | [b'\'', inner @ ..] => {
                inner.trim_ascii()
            }
            plain => plain,
        })
    }
}

pub(super) fn is_blank(cell: &[u8]) -> bool {
    ["", "-", "null", "na", "n/a", "nan", "none", "\\n"]
        .iter()
        .any(|word| cell.eq_ignore_ascii_case(word.as_bytes()))
}

/// A whole number, also as a table of floating-point numbers prints one, while that is exact.
pub(super) fn whole<T: TryFrom<i128>>(cell: &[u8]) -> Option<T> {
    let number = match cell.iter().position(|byte| b".,".contains(byte)).map(|point| cell.split_at(point)) {
        // Three zeros may be thousands.
        Some((digits, [_, b'0'] | [_, b'0', b'0'])) => {
            decimal(digits).filter(|value: &i128| value.abs() < 1 << 53)?
        }
        _ => decimal(cell)?,
    };
    number.try_into().ok()
}

/// `1.4E+14`, or `14E13`.
pub(super) fn is_scientific(cell: &[u8]) -> bool {
    let number = String::from_utf8_lossy(cell).replace(',', ".");
    number.contains(['e', 'E']) && number.parse::<f64>().is_ok()
}

/// Whether an address without `0x` can only be hexadecimal.
pub(super) fn is_bare_hex(cell: &[u8]) -> bool {
    let is_telling =
        cell.iter().any(u8::is_ascii_alphabetic) && !is_scientific(cell) || matches!(cell, [b'0', _, ..]);
    without_0x(cell).is_none() && hex(cell).is_some() && is_telling
}

/// A negative decimal is a 64-bit pattern, as SQLite prints a kernel address.
pub(super) fn address(cell: &[u8], is_bare_hex: bool) -> Option<u64> {
    match is_bare_hex || without_0x(cell).is_some() {
        true => hex(cell),
        false => whole(cell).or_else(|| whole(cell).map(i64::cast_unsigned)),
    }
}

pub(super) fn access_type(cell: &[u8]) -> Option<AccessType> {
    const NAMES: [(AccessType, &[&str]); 3] = [
        (AccessType::Load, &["load", "l", "read", "r", "ld"]),
        (AccessType::Store, &["store", "s", "write", "w", "st"]),
        (AccessType::Modify, &["modify", "m", "rw", "rmw"]),
    ];
    let has = |names: &[&str]| names.iter().any(|name| cell.eq_ignore_ascii_case(name.as_bytes()));
    NAMES.iter().find(|(_, names)| has(names)).map(|(access_type, _)| *access_type)
}

pub(super) fn served_by(cell: &[u8]) -> Option<ServedBy> {
    ServedBy::ALL.into_iter().find(|level| is_same_name(cell, level.name()))
}
