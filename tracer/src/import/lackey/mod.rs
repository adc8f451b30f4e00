//! The log of `valgrind --tool=lackey --trace-mem=yes`, or just its data lines.

mod follow;

use std::sync::mpsc::SyncSender;

use super::lines::lines_of;
use super::words::{decimal, eight_hex_digits, hex, leading_hex};
use super::{Format, ImportError, Lines};
use crate::lackey_log::line::{Record, message, record_of};

pub(super) const FORMAT: Format = Format { name: "lackey", score, read: follow::read };

const BATCH_RECORDS: usize = 4096;
const BANNER: &str = "Lackey, an example Valgrind tool";
const NO_ACCESSES: &str =
    "has no accesses; make a log with `valgrind --tool=lackey --trace-mem=yes --log-file=lackey.log PROGRAM`";

/// A line exactly as lackey writes most, and what follows it.
#[inline(always)]
fn plain_record(text: &[u8]) -> Option<(Record, &[u8])> {
    let (front, rest) = text.split_first_chunk::<11>()?;
    let [first, second, b' ', digits @ ..] = *front else { return None };
    let start = eight_hex_digits(digits)?;
    // Testing for the usual length lets the CPU go on to the next line before these digits are decoded.
    let (address, rest) = match rest {
        [b',', ..] => (start, rest),
        _ => {
            let (end, after) = leading_hex(rest)?;
            let more = Some(rest.len() - after.len()).filter(|more| *more <= 8)?;
            (start << (4 * more) | end, after)
        }
    };
    let (size, rest) = match rest {
        [b',', ones @ b'0'..=b'9', b'\n', rest @ ..]
        | [b',', ones @ b'0'..=b'9', b'\r', b'\n', rest @ ..] => (ones - b'0', rest),
        [b',', tens @ b'0'..=b'9', ones @ b'0'..=b'9', b'\n', rest @ ..] => {
            (10 * (tens - b'0') + (ones - b'0'), rest)
        }
        _ => return None,
    };
    match [first, second] {
        [b'I', b' '] => Some((Record::Instruction { address }, rest)),
        [b' ', letter] => Some((record_of(letter, address, size.into())?, rest)),
        _ => None,
    }
}

/// A record in any spacing, also after output that the program left without a newline.
fn record(line: &[u8]) -> Option<Record> {
    let comma = memchr::memrchr(b',', line)?;
    let (front, size) = (line[..comma].trim_ascii_end(), decimal::<u16>(line[comma + 1..].trim_ascii())?);
    let (front, address) = front.split_at(front.iter().rposition(u8::is_ascii_whitespace)? + 1);
    let (letter, before) = front.trim_ascii_end().split_last()?;
    let is_spliced =
        address.len() >= 8 && matches!(front, [.., b'I', b' ', b' '] | [.., b' ', b'L' | b'S' | b'M', b' ']);
    (before.trim_ascii().is_empty() || is_spliced).then(|| record_of(*letter, hex(address)?, size.into()))?
}

fn score(head: &[u8]) -> usize {
    lines_of(head).filter(|line| record(line).is_some() || line.ends_with(BANNER.as_bytes())).count()
}

/// Records, and the message of Valgrind's that follows them, if one does.
type Batch = (Vec<Record>, Option<String>);

/// Reads the whole log, and notes whether it is complete.
fn scan(
    lines: &mut Lines,
    batches: &SyncSender<Batch>,
    warnings: &mut Vec<String>,
) -> Result<(), ImportError> {
    let (mut records, mut records_at_last_message) = (0, 0);
    let (mut has_banner, mut first_pid, mut has_forked) = (false, None, false);
    let mut batch = Vec::new();
    let send = |batch: &mut Vec<Record>, message| _ = batches.send((std::mem::take(batch), message));
    loop {
        if batch.len() >= BATCH_RECORDS {
            send(&mut batch, None);
            batch.reserve(4 * BATCH_RECORDS);
        }
        let (mut rest, mut count) = (lines.buffered(), 0);
        while let Some((record, after)) = plain_record(rest) {
            batch.push(record);
            (rest, count) = (after, count + 1);
        }
        records += count;
        lines.advance(count, lines.buffered().len() - rest.len());
        let Some(line) = lines.next()? else { break };
        // A log with a banner ends with a summary, so a record at its very end may have lost a digit.
        if let Some(record) = record(line.text).filter(|_| !(line.may_be_cut && has_banner)) {
            batch.push(record);
            records += 1;
            continue;
        }
        let text = String::from_utf8_lossy(line.text.trim_ascii_start());
        let between = |mark| text.strip_prefix(mark)?.split_once(mark);
        let pid = |(stamp, _): (&str, _)| stamp.rsplit(' ').next()?.parse::<u32>().ok();
        let Some(pid) = between("==").or_else(|| between("--")).and_then(pid) else {
            lines.skip();
            continue;
        };
        has_banner |= text.ends_with(BANNER);
        has_forked |= *first_pid.get_or_insert(pid) != pid;
        if text.starts_with("==") {
            records_at_last_message = records;
        }
        if message(&text).is_some() {
            send(&mut batch, Some(text.into()));
        }
    }
    send(&mut batch, None);
    if has_banner && records_at_last_message < records {
        lines.mark_cut();
    }
    if has_forked {
        warnings.push(
            "the log holds several processes, whose records cannot be told apart; give Valgrind --log-file=lackey.%p".into(),
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::import::testing::{accesses, check_format};
    use crate::pass::sampled::Access;

    proptest! {
        #![proptest_config(crate::seeded(32))]

        #[test]
        fn logs_read_back_however_they_are_saved_or_damaged(mut accesses in accesses(), has_code: bool, seed: u64) {
            let mut records = Vec::new();
            for access in &mut accesses {
                let Access { instruction_address, data_address, access_type, size_bytes, .. } = *access;
                let code = if has_code { format!("I  {instruction_address:08x},3\n") } else { String::new() };
                let instruction_address = if has_code { instruction_address } else { 0 };
                *access = Access { instruction_address, data_address, access_type, size_bytes, ..Access::default() };
                let letter = ['L', 'S', 'M'][access_type.unwrap() as usize];
                records.push(format!("{code} {letter} {data_address:08x},{}", size_bytes.unwrap()));
            }
            check_format(&format!("==7== {BANNER}\n"), &records, "==7== Exit code: 0\n", &accesses, seed);
        }

        #[test]
        fn the_quick_parser_agrees_with_the_tolerant_one(line in "(I | [LSMX]) [0-9a-fA-Fg]{0,18},[0-9]{0,3}") {
            if let Some((quick, rest)) = plain_record(format!("{line}\n").as_bytes()) {
                prop_assert!(rest.is_empty());
                prop_assert_eq!(Some(quick), record(line.as_bytes()));
            }
        }
    }

    #[test]
    fn a_record_is_found_after_the_programs_output_but_not_in_it() {
        assert_eq!(record(b"partialI  0493da70,6"), Some(Record::Instruction { address: 0x493_da70 }));
        assert!(record(b"50% L 04a17de0,8").is_some());
        for output in ["TOTAL 10,4", "size L 10,4", "rows 100,200", "1,2"] {
            assert_eq!(record(output.as_bytes()), None, "{output}");
        }
    }
}
