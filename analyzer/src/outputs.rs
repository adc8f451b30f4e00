//! Whether two runs printed the same results: the same words, and numbers within a tolerance.
//!
//! Blanks only separate, since a number's width moves its neighbours. Blank lines at the end do not count.

use std::collections::BTreeSet;

#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Tolerance {
    /// A share of the larger of two numbers.
    pub relative: f64,
    /// For results that are rounding noise around zero.
    pub absolute: f64,
    /// Otherwise two whole numbers, which are counts and checksums, must be equal.
    pub covers_whole_numbers: bool,
    /// Lines that hold one of these are left out.
    pub ignored: Vec<String>,
}

impl Default for Tolerance {
    fn default() -> Self {
        Self { relative: 1e-6, absolute: 1e-12, covers_whole_numbers: false, ignored: Vec::new() }
    }
}

#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Difference {
    /// From 1, in the expected output.
    pub line: usize,
    /// `None` where that output has ended.
    pub expected: Option<String>,
    pub found: Option<String>,
    /// As a share of the larger, where two numbers differ.
    pub relative: Option<f64>,
}

/// What a program printed, over one or more runs.
#[derive(Debug, Clone)]
pub(crate) struct Expected {
    lines: Vec<(usize, String)>,
    /// The line's index and the token's, of the numbers that changed from run to run.
    unsteady: BTreeSet<(usize, usize)>,
    tolerance: Tolerance,
}

/// The first place where `found` disagrees with `expected`.
pub(crate) fn first_difference(expected: &[u8], found: &[u8], tolerance: &Tolerance) -> Option<Difference> {
    Expected::new(expected, tolerance).first_difference(found)
}

impl Expected {
    pub fn new(output: &[u8], tolerance: &Tolerance) -> Self {
        Self { lines: lines(output, tolerance), unsteady: BTreeSet::new(), tolerance: tolerance.clone() }
    }

    /// Takes another run of the same program. The numbers that changed, such as timings, are no longer checked.
    pub fn learn(&mut self, rerun: &[u8]) {
        for (index, ((_, line), (_, again))) in
            self.lines.iter().zip(lines(rerun, &self.tolerance)).enumerate()
        {
            let pairs = tokens(line).zip(tokens(&again)).enumerate();
            let changed = pairs.filter(|(_, (a, b))| matches!(self.tolerance.judge(a, b), Err(Some(_))));
            self.unsteady.extend(changed.map(|(place, _)| (index, place)));
        }
    }

    /// The lines that hold a number which is no longer checked, each after its line number.
    pub fn unsteady_lines(&self) -> Vec<(usize, String)> {
        let indexes: BTreeSet<usize> = self.unsteady.iter().map(|(index, _)| *index).collect();
        indexes.into_iter().map(|index| self.lines[index].clone()).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn first_difference(&self, output: &[u8]) -> Option<Difference> {
        let found = lines(output, &self.tolerance);
        (0..self.lines.len().max(found.len())).find_map(|index| {
            let [expected, found] = [&self.lines, &found].map(|lines| lines.get(index).map(|(_, text)| text));
            let relative = match expected.zip(found) {
                Some((expected, found)) => self.judge_line(index, expected, found).err()?,
                None => None,
            };
            let after_the_last = self.lines.last().map_or(1, |(number, _)| number + 1);
            let line = self.lines.get(index).map_or(after_the_last, |(number, _)| *number);
            Some(Difference { line, expected: expected.cloned(), found: found.cloned(), relative })
        })
    }

    fn judge_line(&self, index: usize, expected: &str, found: &str) -> Result<(), Option<f64>> {
        if expected == found {
            return Ok(());
        }
        for (place, (a, b)) in tokens(expected).zip(tokens(found)).enumerate() {
            match self.tolerance.judge(a, b) {
                Err(Some(_)) if self.unsteady.contains(&(index, place)) => {}
                verdict => verdict?,
            }
        }
        if tokens(expected).count() == tokens(found).count() { Ok(()) } else { Err(None) }
    }
}

impl Tolerance {
    /// Two numbers that disagree give their relative difference.
    fn judge(&self, a: &str, b: &str) -> Result<(), Option<f64>> {
        if a == b {
            return Ok(());
        }
        let (x, y) = number(a).zip(number(b)).ok_or(None)?;
        let (gap, size) = ((x - y).abs(), x.abs().max(y.abs()));
        let is_whole = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit() || b"+-".contains(&byte));
        let agree = match is_whole(a) && is_whole(b) && !self.covers_whole_numbers {
            // Past 2^53, equal values may stand for different digits.
            true => gap == 0.0 && size < 2f64.powi(53),
            false => gap <= self.absolute.max(self.relative * size),
        };
        if agree { Ok(()) } else { Err(Some(gap / size)) }
    }
}

/// Numbered from 1. Bytes that are not UTF-8 are spelt out, so that they still differ.
fn lines(output: &[u8], tolerance: &Tolerance) -> Vec<(usize, String)> {
    let text: String = output
        .utf8_chunks()
        .map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii()))
        .collect();
    let is_kept = |line: &str| !tolerance.ignored.iter().any(|mark| line.contains(mark));
    let mut lines: Vec<_> = (1..)
        .zip(text.lines())
        .filter(|(_, line)| is_kept(line))
        .map(|(at, line)| (at, line.to_owned()))
        .collect();
    while lines.pop_if(|(_, line): &mut (usize, String)| line.trim().is_empty()).is_some() {}
    lines
}

/// Fortran writes `D` for `E`.
fn number(token: &str) -> Option<f64> {
    token.replace(['d', 'D'], "e").parse().ok().filter(|value: &f64| value.is_finite())
}

/// The length of the number that starts the text, or 0.
fn number_length(text: &[u8]) -> usize {
    let one_of =
        |at: usize, set: &[u8]| at + usize::from(text.get(at).is_some_and(|byte| set.contains(byte)));
    let digits = |at: usize| at + text[at..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let start = one_of(0, b"+-");
    let end = digits(one_of(digits(start), b"."));
    if !text[start..end].iter().any(u8::is_ascii_digit) {
        return 0;
    }
    let marked = one_of(end, b"eEdD");
    let exponent = one_of(marked, b"+-");
    if marked > end && digits(exponent) > exponent { digits(exponent) } else { end }
}

/// Numbers, words and single marks. Digits in a name or a hexadecimal number stay part of that word.
fn tokens(mut line: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        line = line.trim_start();
        let first = line.chars().next()?;
        let word = line.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(line.len());
        let length = match number_length(line.as_bytes()) {
            0 => word.max(first.len_utf8()),
            length if length < word && line[length..word].contains(|c: char| c.is_ascii_digit()) => word,
            _ if line.starts_with("0x") => word,
            length => length,
        };
        let token;
        (token, line) = line.split_at(length);
        Some(token)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn differing_line(a: &str, b: &str) -> Option<usize> {
        first_difference(a.as_bytes(), b.as_bytes(), &Tolerance::default()).map(|found| found.line)
    }

    #[test]
    fn rounding_and_layout_agree() {
        for (a, b) in [
            ("sum=1.00000001e3,", "sum= 1000.0,\r\n\n"),
            ("0.1D+01 -0.0", "1.0 0.0"),
            ("error 1e-15", "error -3e-14"),
            ("nan 2.50000001ms", "nan 2.5ms"),
        ] {
            assert_eq!(differing_line(a, b), None, "{a}");
        }
    }

    #[test]
    fn results_differ() {
        for (a, b) in [
            ("1.0", "1.001"),
            ("1.0", "nan"),
            ("1.0", "-1.0"),
            ("1.0", "1.0 2.0"),
            ("1.0", ""),
            ("10000000", "10000001"),
            ("18446744073709551615", "18446744073709551614"),
            ("12345678e0a1", "12345679e0a1"),
        ] {
            assert_eq!(differing_line(&format!("ok\n{a}"), &format!("ok\n{b}")), Some(2), "{a} and {b}");
        }
        assert!(first_difference(b"\xfe", b"\xff", &Tolerance::default()).is_some());
    }

    #[test]
    fn only_the_number_that_varies_by_itself_is_excused() {
        let mut expected = Expected::new(b"sum 4.0 in 0.51 s", &Tolerance::default());
        expected.learn(b"sum 4.0 in 0.53 s");
        assert_eq!(expected.first_difference(b"sum 4.0 in 0.1 s"), None);
        assert_eq!(expected.first_difference(b"sum 5.0 in 0.1 s").unwrap().relative, Some(0.2));
        assert_eq!(expected.unsteady_lines().len(), 1);
    }
}
