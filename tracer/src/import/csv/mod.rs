//! CSV with the columns of the `accesses` view. Rows are stored as they are, so an export reads back the same.
//!
//! The file holds every access, and so gets misses, if its times count up by one or it has none.

mod cells;
mod overflow;
mod table;

use rustc_hash::FxHashMap;
use stridescope_store::Database;
use stridescope_store::facts::TimeUnit;

use super::context::Context;
use super::lines::lines_of;
use super::{Format, ImportError, Input, Lines};
use crate::pass::sampled::{Access, SampleOptions, SampleRecorder};
use cells::Cells;
use overflow::Overflow;
use table::{Rejected, Table};

pub(super) const FORMAT: Format = Format { name: "csv", score, read };

/// The header that names the most main columns, and the lines after it.
fn best_header(head: &[u8]) -> Option<(Table, impl Iterator<Item = &[u8]>)> {
    const MAX_LINES_ABOVE: usize = 1000;
    let headers = lines_of(head).take(MAX_LINES_ABOVE).enumerate();
    let headers = headers.filter_map(|(index, line)| Some((index, Table::with_header(line)?)));
    let (index, table) = headers.min_by_key(|(_, table)| table.missing().count())?;
    Some((table, lines_of(head).skip(index + 1)))
}

/// A pasted `perf script -F time,ip,addr` looks like a header too, but has no rows below it.
fn score(head: &[u8]) -> usize {
    let Some((table, below)) = best_header(head) else { return 0 };
    let mut cells = Cells::new(table.delimiter);
    1 + below.filter(|line| !matches!(table.row(cells.split(line)), Err(Rejected::Foreign))).count()
}

/// Tells from the times whether accesses are missing.
#[derive(Default)]
struct Clock {
    last: Option<u64>,
    last_by_process: FxHashMap<u32, u64>,
    has_gaps: bool,
    runs_backwards: bool,
    /// Set by a latency or a level in a file without times. Only a CPU's samples have those.
    has_samples: bool,
    rows: u64,
}

impl Clock {
    /// Gives a row without a time its number.
    fn see(&mut self, access: &mut Access) {
        self.rows += 1;
        let Some(time) = access.time else {
            access.time = Some(self.rows - 1);
            self.has_samples |= access.latency_cycles.is_some() || access.served_by.is_some();
            return;
        };
        let follows_any = self.last.replace(time).is_some_and(|last| last + 1 == time);
        if let Some(last) = self.last_by_process.insert(access.pid, time) {
            self.has_gaps |= last + 1 != time && !follows_any;
            self.runs_backwards |= time < last;
        }
    }

    fn why_no_misses(&self, is_full: bool) -> Option<&'static str> {
        if self.runs_backwards {
            Some("the rows are not in order of time, so misses are left out; sort the file by time")
        } else if self.has_gaps && !is_full {
            Some(
                "the times have gaps, so the rows count as samples and get no misses; if they are every access, add --full",
            )
        } else if self.has_samples && !is_full {
            Some(
                "the rows have measurements, so they count as samples and get no misses; if they are every access, add --full",
            )
        } else {
            None
        }
    }
}

fn read_rows(
    lines: &mut Lines,
    table: &Table,
    context: &mut Context,
    recorder: &mut SampleRecorder,
) -> Result<(), ImportError> {
    let (mut clock, mut overflow, mut shortest) = (Clock::default(), Overflow::default(), None);
    let mut cells = Cells::new(table.delimiter);
    while let Some(line) = lines.next()? {
        match table.row(cells.split(line.text)) {
            Ok(mut row) if !line.may_be_cut || row.extent >= shortest.unwrap_or(0) => {
                shortest = Some(row.extent.min(shortest.unwrap_or(usize::MAX)));
                if row.is_in_nanoseconds {
                    context.run.time_unit = TimeUnit::Nanoseconds;
                }
                clock.see(&mut row.access);
                if clock.why_no_misses(context.options.is_full).is_some() {
                    recorder.forget_misses();
                }
                overflow.add(row.access, context, recorder)?;
            }
            Err(Rejected::Invalid(problem)) if !line.may_be_cut || !table.fails_only_at_end(&cells) => {
                return Err(lines.refuse(problem));
            }
            Err(Rejected::Blank) => {}
            _ => lines.skip(),
        }
    }
    context.run.warnings.extend(clock.why_no_misses(context.options.is_full).map(String::from));
    overflow.finish(context, recorder)
}

fn read(input: Input, database: Database, context: &mut Context) -> Result<(), ImportError> {
    let no_header =
        || input.unusable("has no header; start it with time,instruction_address,data_address,access_type");
    let (mut table, mut below) = best_header(input.head()).ok_or_else(no_header)?;
    let mut cells = Cells::new(table.delimiter);
    table.is_bare_hex = below.any(|line| table.shows_bare_hex(cells.split(line)));
    drop(below);
    let mut lines = input.into_lines();
    while let Some(line) = lines.next()? {
        match Table::with_header(line.text) {
            Some(header) if header.missing().eq(table.missing()) => break,
            _ => lines.skip(),
        }
    }
    if let Some(problem) = table.problem() {
        return Err(lines.refuse(problem));
    }
    context.run.warnings.extend(table.warning());
    let every = Some(context.options.every.map_or(1, Into::into));
    let options = SampleOptions { every, is_verbatim: true, ..context.with_cache() };
    context.record(database, options, |context, recorder| {
        read_rows(&mut lines, &table, context, recorder)?;
        lines.report_to(&mut context.run);
        match recorder.accesses() {
            0 => Err(lines
                .unusable("has a header but no rows like 0,0x401000,0x7ffc1000,load; check what wrote it")),
            _ => Ok(()),
        }
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::import::testing::{accesses, check_format, imported};

    const HEADER: &str = "time,instruction_address,data_address,access_type";

    proptest! {
        #![proptest_config(crate::seeded(32))]

        #[test]
        fn tables_read_back_however_they_are_saved_or_damaged(
            accesses in accesses(),
            order in Just([0, 1, 2, 4, 5, 6, 7]).prop_shuffle(),
            delimiter in "[,;\t]|, ",
            quote in "\"?",
            is_decimal: bool,
            seed: u64,
        ) {
            // A cut in a last cell of digits cannot be seen, so the type comes last.
            let line = |cells: [String; 8]| {
                let ordered = order.iter().chain(&[3]).map(|at| format!("{quote}{}{quote}", cells[*at]));
                ordered.collect::<Vec<_>>().join(&delimiter)
            };
            let address = |value: u64| if is_decimal { value.cast_signed().to_string() } else { format!("{value:#x}") };
            let row = |access: &Access| line([
                access.time.unwrap().to_string(),
                address(access.instruction_address),
                address(access.data_address),
                ["R", "W", "M"][access.access_type.unwrap() as usize].into(),
                access.size_bytes.unwrap().to_string(),
                access.thread.unwrap().to_string(),
                access.latency_cycles.unwrap().to_string(),
                access.served_by.unwrap().name().into(),
            ]);
            let names = ["Time", "Instruction Address", "DATA_ADDRESS", "access_type", "size", "tid", "latency_cycles", "served_by"];
            let rows: Vec<String> = accesses.iter().map(row).collect();
            check_format(&(line(names.map(String::from)) + "\n"), &rows, "", &accesses, seed);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(8))]

        #[test]
        fn rows_keep_their_fields_and_order_among_many_processes(accesses in accesses(), pids in prop::collection::vec(any::<u32>(), 150)) {
            let mut text = "pid,ip,addr,op,size,tid,latency,served_by,time\n".to_owned();
            let mut expected = Vec::new();
            for (time, (pid, access)) in (0..).zip(pids.repeat(3).iter().zip(accesses.iter().cycle())) {
                let Access { instruction_address: ip, data_address, .. } = *access;
                let [size, thread, latency] = [access.size_bytes, access.thread, access.latency_cycles].map(Option::unwrap);
                let (kind, level) = (access.access_type.unwrap().name(), access.served_by.unwrap().name());
                text += &format!("{pid},{ip},{data_address},{kind},{size},{thread},{latency},{level},{time}\n");
                expected.push(Access { time: Some(time), ..*access });
            }
            let (run, rows) = imported(text.as_bytes()).unwrap();
            prop_assert!(run.cache.is_some());
            prop_assert_eq!(rows, expected);
        }
    }

    #[test]
    fn what_is_ambiguous_is_refused_with_its_line() {
        for (row, cause) in [
            ("1,0x10,1.4E+14,load", "scientific notation"),
            ("1,0x10,\"1,4E+14\",load", "scientific notation"),
            ("1,4.2E+6,1.4E+14,load", "scientific notation"),
            ("1,0x10,\"4,198,400\",load", "not an address"),
            ("1,0x10,4,198,load", "not an access type"),
            ("1,0x10,,load", "not an address"),
            ("1.5,0x10,0x20,load", "not a whole number"),
            ("1,0x10,0x20,fetch", "not an access type"),
        ] {
            let said = imported(format!("{HEADER}\n\n0,0x10,0x20,load\n{row}\n").as_bytes())
                .err()
                .unwrap()
                .to_string();
            assert!(said.contains("line 4: ") && said.contains(cause), "{row}: {said}");
        }
        let unended = imported(format!("{HEADER}\n1,0x10,1.4E+14,load").as_bytes());
        assert!(unended.is_err_and(|error| error.to_string().contains("line 2: ")));
        let said = imported(b"time,ip,access_type\n0,1,R\n").err().unwrap().to_string();
        assert!(said.contains("line 1: the header lacks data_address"), "{said}");
    }

    #[test]
    fn without_times_the_order_of_the_rows_is_the_time() {
        let (run, rows) =
            imported(b"PC,ACCESS,ADDRESS,SIZE\n8000,WRITE,8002a0b0,8\n8004,READ,8002a0b8,4\n").unwrap();
        let rows: Vec<_> =
            rows.iter().map(|row| (row.time, row.instruction_address, row.data_address)).collect();
        assert_eq!(rows, [(Some(0), 0x8000, 0x8002_a0b0), (Some(1), 0x8004, 0x8002_a0b8)]);
        assert!(run.cache.is_some() && run.complete && run.warnings.is_empty(), "{run:?}");

        for (text, has_misses, warning) in [
            ("op;addr\nR;0x20\nW;0x28\n", true, ""),
            ("address,size\n0x20,4\n0x28,4\n", true, ""),
            ("addr,latency\n0x20,40\n0x28,7\n", false, "--full"),
            ("tick,ip,addr,op\n5,1,0x20,R\n9,1,0x28,R\n", true, "`tick` is ignored; if it holds the time,"),
        ] {
            let (run, rows) = imported(text.as_bytes()).unwrap();
            assert_eq!(rows.iter().map(|row| row.data_address).collect::<Vec<_>>(), [0x20, 0x28], "{text}");
            assert_eq!(
                (run.cache.is_some(), run.warnings.is_empty()),
                (has_misses, warning.is_empty()),
                "{text}"
            );
            assert!(run.warnings.concat().contains(warning), "{run:?}");
        }
    }

    #[test]
    fn padding_and_quotes_leave_the_cells_in_their_columns() {
        for row in [
            &b"\"a, \"\"b\"\"\",0x20,R"[..],
            b"  \"a, b\" , \"0x20\" , R",
            b"5\" disk,=\"0x20\",'R'",
            b"caf\xe9,0x20,R,,",
            "\u{a0}\"a, b\",\u{a0}0x20\u{2009},R\u{a0}".as_bytes(),
        ] {
            let (run, rows) = imported(&[b"note,addr,op\n", row, b"\n"].concat()).unwrap();
            assert!(
                run.complete && rows.len() == 1 && rows[0].data_address == 0x20,
                "{}",
                row.escape_ascii()
            );
        }
    }

    #[test]
    fn one_letter_makes_all_bare_addresses_hexadecimal() {
        let first =
            |rows: &str| imported(format!("{HEADER}\n{rows}\n").as_bytes()).unwrap().1[0].data_address;
        assert_eq!(first("0,401000,1000,R\n1,401004,1008,R"), 1000);
        assert_eq!(first("0,401000,1000,R\n1,40100c,1008,R"), 0x1000);
    }

    #[test]
    fn only_times_that_count_up_by_one_get_misses() {
        let has_misses = |times: [u64; 3]| {
            let rows: String = times.map(|time| format!("{time},0x10,0x20,R\n")).concat();
            let (run, accesses) = imported(format!("{HEADER}\n{rows}").as_bytes()).unwrap();
            assert!(accesses.is_sorted_by_key(|access| access.time));
            run.cache.is_some()
        };
        assert_eq!([[0, 1, 2], [5, 6, 7], [0, 1, 3], [2, 1, 0]].map(has_misses), [true, true, false, false]);
    }
}
