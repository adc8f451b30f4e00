//! A file's bytes as lines, edited without a change to its encoding or its line ends.

use std::ops::RangeInclusive;

use encoding_rs::mem::{decode_latin1, encode_latin1_lossy};
use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices};
use stridescope_program::syntax::code_length;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// With their ends.
pub(super) fn lines(bytes: &[u8]) -> Vec<&[u8]> {
    bytes.split_inclusive(|byte| *byte == b'\n').collect()
}

pub(super) fn without_end(line: &[u8]) -> &[u8] {
    let line = line.strip_suffix(b"\n").unwrap_or(line);
    line.strip_suffix(b"\r").unwrap_or(line)
}

pub(super) fn differences(old: &[&[u8]], new: &[&[u8]]) -> Vec<DiffOp> {
    capture_diff_slices(Algorithm::Patience, old, new)
}

/// `edit` sees a character for each byte, which keeps any encoding, and a line feed after each line. A line of fixed
/// form that it changes loses its sequence number.
pub(super) fn edited<E>(
    path: &str,
    bytes: &[u8],
    edit: impl FnOnce(&str) -> Result<String, E>,
) -> Result<Vec<u8>, E> {
    let (mark, rest) =
        bytes.split_at(if bytes.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 });
    let whole = lines(rest);
    let old =
        Vec::from_iter(whole.iter().copied().map(without_end).map(|own| &own[..code_length(path, own)]));
    let text = edit(&(decode_latin1(&old.join(&b'\n')) + "\n"))?;
    let new = encode_latin1_lossy(&text);
    let new = Vec::from_iter(lines(&new).into_iter().map(without_end));
    let mut result = mark.to_vec();
    for (tag, from, to) in differences(&old, &new).iter().map(DiffOp::as_tag_tuple) {
        let has_return = whole.get(from.start.saturating_sub(1)).is_some_and(|own| own.ends_with(b"\r\n"));
        let end: &[u8] = if has_return { b"\r\n" } else { b"\n" };
        match tag {
            DiffTag::Equal => result.extend(whole[from].concat()),
            _ => result.extend(new[to].iter().flat_map(|own| [own, end].concat())),
        }
    }
    Ok(result)
}

/// Where a line of one text lies in another, or else the change that took its place.
pub(super) fn line_in(from: &[u8], to: &[u8], line: u32) -> u32 {
    let (all, index) = (differences(&lines(from), &lines(to)), (line as usize).saturating_sub(1));
    let place = all.iter().map(DiffOp::as_tag_tuple).find(|(_, old, _)| old.contains(&index));
    place.map_or(line, |(_, old, new)| {
        (new.start + (index - old.start).min(new.len().saturating_sub(1))) as u32 + 1
    })
}

pub(super) fn excerpt<'b>(bytes: &'b [u8], range: &RangeInclusive<u32>) -> Vec<&'b [u8]> {
    (1..).zip(lines(bytes)).filter(|(number, _)| range.contains(number)).map(|(_, line)| line).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_changed_line_loses_its_sequence_number() {
        let card = |code: &str, number: u32| format!("{code:72}ABC{number:05}\n");
        let edited =
            super::edited("a.f", (card("      X = 1", 10) + &card("      END", 20)).as_bytes(), |text| {
                Ok::<_, ()>(text.replace("1\n", "2\n"))
            });
        assert_eq!(edited, Ok(("      X = 2\n".to_owned() + &card("      END", 20)).into()));
    }
}
