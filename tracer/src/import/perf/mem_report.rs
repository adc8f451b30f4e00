//! The text of `perf mem report -D`: `pid tid 0xIP 0xADDR weight 0xDSRC dso:symbol`. It has no times.

use stridescope_store::Database;

use super::{Event, MemorySample, without_empty_columns};
use crate::import::context::Context;
use crate::import::lines::lines_of;
use crate::import::words::{hex, without_0x};
use crate::import::{Format, ImportError, Input};

pub(in crate::import) const FORMAT: Format = Format { name: "perf-mem-report", score, read };

/// What `-x` may have put between the fields, and the no-break space of pasted text.
const SEPARATORS: [char; 6] = [' ', ',', ';', '\t', '|', '\u{a0}'];

/// A slip in one of perf's formats puts `016` before the first row's address. No other row has a leading
/// zero, unless all addresses are padded to 16 digits.
fn data_address(word: &str, is_padded: bool) -> Option<u64> {
    let digits = without_0x(word.as_bytes())?;
    hex(digits.strip_prefix(b"016").filter(|_| !is_padded || digits.len() != 16).unwrap_or(digits))
}

fn sample(line: &str) -> Option<MemorySample<'_>> {
    let mut rest = without_empty_columns(line);
    let mut word = || {
        let (word, after) = rest.trim_start_matches(SEPARATORS).split_once(SEPARATORS)?;
        rest = after;
        Some(word)
    };
    let id = |word: &str| word.parse::<i32>().ok().map(|id| u32::try_from(id).ok());
    let (pid, tid, instruction, address) =
        (id(word()?)?, id(word()?)?, without_0x(word()?.as_bytes())?, word()?);
    // `-p` and `--data-page-size` add fields before the weight.
    let weight = std::iter::from_fn(&mut word).take(3).find_map(|word| word.parse().ok())?;
    let data_source = hex(without_0x(word()?.as_bytes())?)?;
    let (module, symbol) = rest.trim().split_once(':')?;
    Some(MemorySample {
        pid,
        tid,
        instruction_address: hex(instruction)?,
        data_address: data_address(address, instruction.len() == 16 && instruction[0] == b'0')?,
        data_source,
        weight,
        symbol,
        module,
        ..MemorySample::default()
    })
}

fn is_header(line: &str) -> bool {
    line.contains("PID, TID, IP, ADDR")
}

fn score(head: &[u8]) -> usize {
    let lines = lines_of(head).map(String::from_utf8_lossy);
    // The header counts double, since it has enough of the names to pass for a CSV file's.
    lines.map(|line| usize::from(sample(&line).is_some()) + 2 * usize::from(is_header(&line))).sum()
}

fn read(input: Input, database: Database, context: &mut Context) -> Result<(), ImportError> {
    super::store(input.name.clone(), database, context, |session, recorder, run| {
        let mut lines = input.into_lines();
        while let Some(line) = lines.next()? {
            let text = String::from_utf8_lossy(line.text);
            match sample(&text).filter(|sample| !sample.symbol.is_empty()) {
                Some(sample) => session.take(Event::Sample(sample), recorder),
                None if text.trim_start().starts_with('#') => {}
                None => lines.skip(),
            }
        }
        lines.report_to(run);
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::import::testing::{accesses, check_format, data_source_of};
    use crate::pass::sampled::Access;

    proptest! {
        #![proptest_config(crate::seeded(24))]

        #[test]
        fn reports_read_back_however_they_are_saved_or_damaged(mut accesses in accesses(), gap in "[ ,]", seed: u64) {
            let line = |(index, access): (usize, &mut Access)| {
                (access.time, access.size_bytes) = (None, None);
                let slip = if index == 0 && gap == " " { "016" } else { "" };
                let Access { instruction_address: ip, data_address, .. } = *access;
                let (tid, weight) = (access.thread.unwrap(), access.latency_cycles.unwrap());
                format!("7 {tid} {ip:#x} 0x{slip}{data_address:x} {weight} {:#x} /no/a:f", data_source_of(access)).replace(' ', &gap)
            };
            let lines: Vec<String> = accesses.iter_mut().enumerate().map(line).collect();
            check_format("# PID, TID, IP, ADDR, LOCAL WEIGHT, DSRC, SYMBOL\n", &lines, "", &accesses, seed);
        }
    }

    #[test]
    fn a_physical_address_is_passed_over() {
        let found = sample("7 8 0x401000 0x7ffc1000 0x00000001234000 57 0x10468100442 /bin/a:b::c").unwrap();
        assert_eq!((found.data_address, found.weight, found.symbol), (0x7ffc_1000, 57, "b::c"));
    }
}
