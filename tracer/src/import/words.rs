//! Numbers as other tools write them.

/// A hex digit's value, or 0xff.
const DIGITS: [u8; 256] = {
    let (mut table, mut byte) = ([0xff; 256], 0);
    while byte < table.len() {
        if let Some(digit) = (byte as u8 as char).to_digit(16) {
            table[byte] = digit as u8;
        }
        byte += 1;
    }
    table
};

/// The value of the hex digits at the start of `text`, and what follows them. There must be 1 to 16.
#[inline(always)]
pub(super) fn leading_hex(text: &[u8]) -> Option<(u64, &[u8])> {
    let (mut value, mut length) = (0, 0);
    while let Some(digit @ 0..16) = text.get(length).map(|byte| DIGITS[usize::from(*byte)]) {
        value = value << 4 | u64::from(digit);
        length += 1;
    }
    (1..=16).contains(&length).then(|| (value, &text[length..]))
}

pub(super) fn without_0x(text: &[u8]) -> Option<&[u8]> {
    text.strip_prefix(b"0x").or_else(|| text.strip_prefix(b"0X"))
}

/// With or without `0x`, in either case.
pub(super) fn hex(text: impl AsRef<[u8]>) -> Option<u64> {
    let text = text.as_ref();
    leading_hex(without_0x(text).unwrap_or(text)).filter(|(_, rest)| rest.is_empty()).map(|(value, _)| value)
}

pub(super) fn decimal<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.parse().ok()
}
