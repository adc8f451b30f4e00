//! One sample as `perf script` prints it. Any field may be missing, but the order is always this:
//!
//! `comm pid/tid [cpu] time: period event: addr sym (dso) data_src |words| weight ins_lat ip sym (dso)
//! registers branches ilen: insn: phys_addr data_page_size code_page_size`
//!
//! The numbers after the event are bare, and right-aligned in 16 columns. Only `ip` has a space before those.

use super::columns::{FIELD_WIDTH, Word, without_details, words_of};
use super::{MemorySample, without_empty_columns};
use crate::import::words::hex;

/// The bits that a physical address shares with its virtual one.
const IN_PAGE: u64 = 0xfff;

#[derive(Debug, Default, PartialEq)]
pub(super) struct SampleLine<'l> {
    pub(super) sample: MemorySample<'l>,
    pub(super) event: &'l str,
    pub(super) has_address: bool,
    /// A last number that is either, which only the other lines can tell.
    pub(super) instruction_or_physical: Option<u64>,
    /// How many of the numbers and the file's name are there in full, which gives a cut line away.
    pub(super) whole_fields: usize,
}

/// `13166.196585:`, in nanoseconds.
fn time(word: &str) -> Option<u64> {
    let (seconds, fraction) =
        word.strip_suffix(':')?.split_once('.').filter(|(_, part)| matches!(part.len(), 6 | 9))?;
    let nanoseconds = fraction.parse::<u64>().ok()? * if fraction.len() == 6 { 1000 } else { 1 };
    seconds
        .parse::<u64>()
        .ok()?
        .checked_mul(1_000_000_000)?
        .checked_add(nanoseconds)
        .filter(|time| *time < 1 << 62)
}

/// `pid/tid`, or one number, which by default is the thread's.
fn ids(word: &str) -> Option<(Option<u32>, Option<u32>)> {
    let id = |text: &str| text.parse::<i32>().ok().map(|id| u32::try_from(id).ok());
    match word.split_once('/') {
        Some((pid, tid)) => id(pid).zip(id(tid)),
        None => Some((None, id(word)?)),
    }
}

/// Reads the fields before the address, and returns how many words they take.
fn read_prefix<'l>(line: &'l str, words: &[Word<'l>], parsed: &mut SampleLine<'l>) -> Option<usize> {
    let time_at = words.iter().position(|word| time(word.text).is_some());
    let is_event =
        |at: &usize| words[*at].text.ends_with(':') && words.get(at + 1).is_some_and(Word::is_number);
    let after_time = time_at.map_or(0, |at| at + 1);
    let event_at = (after_time..words.len()).take(if time_at.is_some() { 2 } else { 6 }).find(is_event);
    let first_field = || {
        // Lost indentation takes the first field's padding with it.
        let is_first = |word: &Word| {
            word.start == 0 && word.is_address() && (!word.is_decimal() || word.text.len() >= 8)
        };
        (after_time..words.len())
            .find(|at| words[*at].is_number() && words[*at].fills_field() || is_first(&words[*at]))
    };
    let length = event_at.map(|at| at + 1).or_else(first_field).or(time_at.map(|_| after_time))?;
    parsed.sample.time = time_at.and_then(|at| time(words[at].text));
    parsed.event = event_at.map_or("", |at| words[at].text.trim_end_matches(':'));
    let mut before = &words[..time_at.or(event_at).unwrap_or(length)];
    let is_cpu = |word: &Word| word.text.starts_with('[') && word.text.ends_with(']');
    if time_at.is_none()
        && let [.., earlier, period] = before
        && period.is_decimal()
        && (is_cpu(earlier) || ids(earlier.text).is_some())
    {
        before.split_off_last();
    }
    if before.last().is_some_and(is_cpu) {
        before.split_off_last();
    }
    if let Some(found) = before.last().and_then(|word| ids(word.text)) {
        (parsed.sample.pid, parsed.sample.tid) = found;
        before.split_off_last();
    }
    parsed.sample.program = before.last().map_or("", |last| line[..last.end()].trim_start());
    Some(length)
}

/// The words of the data source: its bits, then perf's wording of them.
fn data_source_in(words: &[Word]) -> Option<std::ops::Range<usize>> {
    let snoop = words.iter().position(|word| word.text.contains("|SNP"));
    let bits = match words.iter().position(|word| word.text == "|OP") {
        Some(at) => at.checked_sub(1)?,
        None => words[..snoop?]
            .iter()
            .rposition(|word| word.is_number() && (word.text.len() > 2 || word.gap > 1))?,
    };
    let last_bar =
        words.iter().rposition(|word| ["|LCK", "|BLK", "|TLB"].iter().any(|bar| word.text.contains(bar)));
    let after = last_bar.map_or(words.len(), |at| at.max(bits) + 1);
    Some(bits..(after..words.len()).find(|at| words[*at].is_number()).unwrap_or(words.len()))
}

/// Whether a line goes on with the sample above it: a frame, a source line, or the fields that follow those.
pub(super) fn is_continuation(line: &str) -> bool {
    let words = words_of(line);
    let is_place = |word: &Word| {
        word.text.ends_with(']')
            || word.text.rsplit_once(':').is_some_and(|(_, line)| line.parse::<u32>().is_ok())
    };
    match without_details(&words) {
        [] => true,
        [first, ..] => first.start == 2 && is_place(first) || first.fills_field() && is_frame(line),
    }
}

/// Reads `weight ins_lat ip phys_addr`, of which any may be missing. The padding of a data source's words hides the
/// width of the first.
fn read_numbers(
    mut numbers: &[Word],
    has_symbol: bool,
    has_source: bool,
    parsed: &mut SampleLine,
) -> Option<()> {
    let data_address = parsed.sample.data_address;
    let has_width =
        |at: usize, width| numbers[at].width() == width && (at > 0 || !has_source || width == FIELD_WIDTH);
    let mut instruction = match has_symbol {
        true => numbers.len().checked_sub(1),
        false => (0..numbers.len()).find(|at| has_width(*at, FIELD_WIDTH + 1)),
    };
    if instruction.is_none() {
        let is_physical = |word: &Word| {
            word.is_address()
                && hex(word.text)
                    .is_some_and(|value| value != data_address && (value ^ data_address) & IN_PAGE == 0)
        };
        let last = match numbers {
            [before @ .., last] if is_physical(last) => {
                let may_be_instruction =
                    !has_width(before.len(), FIELD_WIDTH) && !before.iter().any(Word::is_address);
                parsed.instruction_or_physical = hex(last.text).filter(|_| may_be_instruction);
                // A listing's first data source is not padded.
                if may_be_instruction && last.width() == FIELD_WIDTH + 1 {
                    parsed.sample.instruction_address = hex(last.text)?;
                }
                before.len()
            }
            [.., before, last] if last.text == "0" && before.is_address() => numbers.len() - 1,
            _ => numbers.len(),
        };
        instruction =
            last.checked_sub(1).filter(|at| numbers[*at].is_address() && !has_width(*at, FIELD_WIDTH));
        numbers = &numbers[..last];
    }
    if let Some(at) = instruction {
        parsed.sample.instruction_address = hex(numbers[at].text)?;
        numbers = &numbers[..at];
    }
    if let Some(weight) = numbers.first() {
        parsed.sample.weight = weight.text.parse().ok()?;
    }
    Some(())
}

/// Whether an indented line is a frame of a call chain: an offset, and no time, event or data source.
pub(super) fn is_frame(line: &str) -> bool {
    let words = words_of(line);
    words.first().is_some_and(|word| hex(word.text).is_some())
        && !words.get(1).is_some_and(Word::is_number)
        && parse(line).is_none()
}

/// A sample whose instruction is the first frame of the call chain below it.
pub(super) fn parse_with_frame<'l>(line: &'l str, frame: &'l str) -> Option<SampleLine<'l>> {
    let (mut parsed, frame) = (parse_fields(line, true)?, without_empty_columns(frame).trim_start());
    let (address, names) = frame.split_at(frame.find(char::is_whitespace).unwrap_or(frame.len()));
    (parsed.sample.instruction_address, parsed.sample.is_frame) = (hex(address)?, true);
    (parsed.sample.symbol, parsed.sample.module) = symbol_and_module(names);
    Some(parsed)
}

/// A C++ symbol has spaces and brackets, and a path may too.
fn symbol_and_module(names: &str) -> (&str, &str) {
    let file_at = [" (/", " (["].iter().filter_map(|start| names.rfind(start)).max();
    let (symbol, module) = names.split_at(file_at.unwrap_or(names.len()));
    (symbol.trim(), module.rsplit_once(')').map_or("", |(module, _)| &module[2..]))
}

pub(super) fn parse(line: &str) -> Option<SampleLine<'_>> {
    parse_fields(line, false)
}

fn parse_fields(line: &str, has_chain: bool) -> Option<SampleLine<'_>> {
    let line = without_empty_columns(line);
    let (words, mut parsed) = (words_of(line), SampleLine::default());
    let words = without_details(&words);
    let (prefix, fields) = words.split_at(read_prefix(line, words, &mut parsed)?);
    let first = fields.first().filter(|word| word.is_number())?;
    let source = data_source_in(fields);
    // A page fault's address is followed by its own symbol.
    let after_symbol =
        || (1..fields.len()).find(|at| fields[*at].is_number() && (*at == 1 || fields[*at].fills_field()));
    let rest =
        &fields[source.clone().map(|source| source.end).or_else(after_symbol).unwrap_or(fields.len())..];
    parsed.has_address = match &source {
        Some(source) => source.start > 0,
        // The first number may be the instruction's address, and a short one is a weight.
        None => {
            let is_wider = |by: usize| {
                (first.gap > 1 || prefix.is_empty())
                    && first.width() == FIELD_WIDTH + usize::from(!prefix.is_empty()) + by
            };
            // Only `pid/tid` is padded on the right.
            let is_aligned =
                prefix.last().is_none_or(|word| word.text.ends_with(':') || !word.text.contains('/'));
            let has_instruction =
                has_chain || rest.iter().any(|word| word.is_number() && word.width() != FIELD_WIDTH);
            let is_address =
                has_instruction || is_aligned && if rest.is_empty() { is_wider(0) } else { !is_wider(1) };
            is_address && (first.is_address() || first.text == "0")
        }
    };
    let is_anchored = has_chain || source.is_some() || parsed.sample.time.is_some();
    let has_lost_source = source.is_none() && line.contains("SNP ")
        || fields.iter().any(|word| word.text.len() > 3 && word.text.ends_with("|OP"));
    if has_lost_source || !is_anchored && !rest.first().is_some_and(Word::fills_field) {
        return None;
    }

    let sample = &mut parsed.sample;
    sample.data_address = hex(first.text).filter(|_| parsed.has_address).unwrap_or(0);
    sample.data_source = source.as_ref().and_then(|source| hex(fields[source.start].text)).unwrap_or(0);
    let (numbers, mut names) =
        rest.split_at(rest.iter().position(|word| !word.is_number()).unwrap_or(rest.len()));
    if names.first().is_some_and(Word::is_joined_number) {
        return None;
    }
    let is_whole = |word: &&Word| word.fills_field() || word.gap == 1 || !names.is_empty();
    parsed.whole_fields = usize::from(source.is_some()) + numbers.iter().filter(is_whole).count();
    if names.last().is_some_and(|last| last.is_number() && last.gap > 1 && last.fills_field()) {
        names.split_off_last();
    }
    read_numbers(numbers, !names.is_empty(), source.is_some(), &mut parsed)?;
    if let Some((first, last)) = names.first().zip(names.last()) {
        let sample = &mut parsed.sample;
        (sample.symbol, sample.module) = symbol_and_module(&line[first.start - 1..last.end()]);
        parsed.whole_fields += 1 + usize::from(!sample.module.is_empty());
    }
    Some(parsed)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: &str = "     10468100442 |OP LOAD|LVL L2 hit|SNP None|TLB L1 or L2 hit|LCK No|BLK  N/A";

    #[test]
    fn each_choice_of_fields_gives_what_it_has() {
        let (address, ip) = (format!("{:16x}", 0x7ffc_1000), format!(" {:16x}", 0x40_1000));
        for (line, tid, weight, symbol) in [
            (format!("{address}{ip}"), None, 0, ""),
            (format!("  812 {address} [unknown] (//anon){ip} add (/bin/a b)"), Some(812), 0, "add"),
            (
                format!(
                    "  my prog 2 811/812 [003] 5.000001: 97 cpu/x,y=3/P: {address}{SOURCE}{:16}{:16}{ip}",
                    57, 9
                ),
                Some(812),
                57,
                "",
            ),
            (
                format!("5.000001: {address}{SOURCE}{:16}{ip} f<a, 1>(int (*)()) const (/a)", 57),
                None,
                57,
                "f<a, 1>(int (*)()) const",
            ),
            (
                format!("812 5.000001: page-faults:u: {address} table+0x8{:16}{ip} main+0x1", 0),
                Some(812),
                0,
                "main+0x1",
            ),
            (
                format!(
                    "812 5.000001: memory: {address}        88000182 L1 miss|SNP N/A|TLB Walker hit|LCK No{ip}"
                ),
                Some(812),
                0,
                "",
            ),
            (
                "a 812 5.000001: 1 e: 7ffc1000 10468100442 |OP LOAD|SNP None|LCK No 57 401000 add (/a)"
                    .into(),
                Some(812),
                57,
                "add",
            ),
        ] {
            let sample = parse(&line).unwrap_or_else(|| panic!("{line}")).sample;
            assert_eq!((sample.data_address, sample.instruction_address), (0x7ffc_1000, 0x40_1000), "{line}");
            assert_eq!((sample.tid, sample.weight, sample.symbol), (tid, weight, symbol), "{line}");
        }
    }

    #[test]
    fn marks_after_the_last_column_change_nothing() {
        let start = format!("7/7 5.000001: e: {:16x}{SOURCE}{:16} {:16x}", 0x7ffc_1000, 57, 0x40_1000);
        for symbol in ["", "main", "operator|", "a::operator||", "operator,"] {
            for marks in ["", " |", "\t;;", " , ,"] {
                let line = format!("{start} {symbol}{marks}");
                let MemorySample { instruction_address, weight, symbol: found, .. } =
                    parse(&line).unwrap().sample;
                assert_eq!((instruction_address, weight, found), (0x40_1000, 57, symbol), "{line}");
            }
        }
        assert_eq!(parse(&format!("{start}|")), parse(&start));
        assert_eq!(parse(&format!("{start} main;;")).unwrap().sample.symbol, "main");
        assert_eq!(parse(&format!("{start}|note")), None);
        assert_eq!(parse(&start.replace(" |OP", "|OP")), None);
    }

    #[test]
    fn other_numbers_are_not_taken_for_a_data_address() {
        for line in [
            format!("{SOURCE}              47"),
            format!(
                "  ls 14753 [011]  3678.072400:          1        memory:{SOURCE} ffffa7c22b4b2a00 [unknown]"
            ),
            "a  9629 11454.494549:          1 page-faults:      55a8bc5d017a main+0xda (/bin/a)".into(),
            "11454.494549:               57           401000".into(),
        ] {
            assert!(!parse(&line).unwrap().has_address, "{line}");
        }
        assert_eq!(parse("checksum: 123456 654321"), None);
    }
}
