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

/// Eight hex digits at once, one in each byte of a word.
#[inline(always)]
pub(super) fn eight_hex_digits(text: [u8; 8]) -> Option<u64> {
    const EACH: u64 = u64::MAX / 0xff;
    let word = u64::from_be_bytes(text);
    // Sets the top bit of each ASCII byte that lies in the range.
    let within = |bytes: u64, low: u8, high: u8| {
        bytes.wrapping_add(EACH * u64::from(0x80 - low)) & !bytes.wrapping_add(EACH * u64::from(0x7f - high))
    };
    let letters = within(word | (EACH * 0x20), b'a', b'f') & (EACH * 0x80);
    let are_all_hex = (within(word, b'0', b'9') | letters) & !word & (EACH * 0x80) == EACH * 0x80;
    let digits = (word & (EACH * 0xf)).wrapping_add((letters >> 7).wrapping_mul(9));
    let pairs = (digits | digits >> 4) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs | pairs >> 8) & 0x0000_ffff_0000_ffff;
    are_all_hex.then_some((fours | fours >> 16) & 0xffff_ffff)
}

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_in_every_place_reads_as_the_standard_library_reads_it() {
        for (place, byte) in (0..8).flat_map(|place| (0..=u8::MAX).map(move |byte| (place, byte))) {
            let mut text = *b"19afAF07";
            text[place] = byte;
            let digits = str::from_utf8(&text).ok().filter(|_| byte != b'+');
            let expected = digits.and_then(|digits| u64::from_str_radix(digits, 16).ok());
            assert_eq!((hex(text), eight_hex_digits(text)), (expected, expected), "{text:?}");
        }
    }
}
