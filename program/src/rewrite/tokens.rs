//! The variables in a piece of source text, and their replacement.

use std::ops::Range;

use crate::syntax::language::Language;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Dialect {
    pub(super) language: Language,
    pub(super) is_fixed_form: bool,
    /// Whether Fortran's keywords are written in capitals.
    pub(super) has_capitals: bool,
}

/// In fixed form, the columns of the label and of the continuation mark.
pub(super) const MARGIN: usize = 6;

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

pub(super) fn is_name(text: &str) -> bool {
    text.bytes().all(is_word) && text.starts_with(|first: char| !first.is_ascii_digit())
}

/// Whether a line tells the compiler how to run what follows. PolyBench's `#pragma scop` and the like do not.
pub(super) fn is_directive(line: &str) -> bool {
    let line: String = line.to_ascii_lowercase().split_ascii_whitespace().collect();
    let words =
        ["omp", "acc", "gcc", "clang", "ivdep", "simd", "vector", "novector", "unroll", "nounroll", "loop"];
    match line.strip_prefix("#pragma") {
        Some(rest) => words.iter().any(|word| rest.starts_with(word)),
        None => line.strip_prefix(['!', 'c', '*']).is_some_and(|rest| {
            ["$omp", "$acc", "dir$", "dec$", "gcc$"].iter().any(|word| rest.starts_with(word))
        }),
    }
}

/// The word after the `#` of a preprocessor's line.
pub(super) fn command(line: &str) -> Option<&str> {
    line.trim_ascii_start()
        .strip_prefix('#')?
        .trim_ascii_start()
        .split(|own: char| !own.is_ascii_alphabetic())
        .next()
}

impl Dialect {
    pub(super) fn is_fortran(self) -> bool {
        self.language == Language::Fortran
    }

    pub(super) fn is_rust(self) -> bool {
        self.language == Language::Rust
    }

    pub(super) fn is_c_family(self) -> bool {
        matches!(self.language, Language::C | Language::Cpp)
    }

    pub(super) fn keyword(self, word: &str) -> String {
        if self.has_capitals { word.to_uppercase() } else { word.into() }
    }

    /// The same for all spellings of one name or term.
    pub(super) fn key(self, text: &str) -> String {
        let text: String = text.split_ascii_whitespace().collect();
        if self.is_fortran() { text.to_ascii_lowercase() } else { text }
    }

    pub(super) fn statement(self, text: &str) -> String {
        format!("{text}{}", if self.is_fortran() { "" } else { ";" })
    }

    pub(super) fn is_comment_line(self, line: &str) -> bool {
        self.is_fixed_form && line.starts_with(['c', 'C', '*', '!'])
    }

    /// The length of the comment, string or margin at the start of some text.
    pub(super) fn skipped(self, text: &str) -> Option<usize> {
        let (bytes, line_end) = (text.as_bytes(), || text.find('\n').unwrap_or(text.len()));
        match *bytes {
            [b'!', ..] if self.is_fortran() => Some(line_end()),
            [b'/', b'/', ..] if !self.is_fortran() => Some(line_end()),
            [b'/', b'*', ..] if !self.is_fortran() => Some(text.find("*/").map_or(text.len(), |end| end + 2)),
            [b'\n', ..] if self.is_comment_line(&text[1..]) => {
                Some(text[1..].find('\n').map_or(text.len(), |end| end + 1))
            }
            [b'\n', b' ', b' ', b' ', b' ', b' ', b'!'..=b'~', ..] if self.is_fixed_form => Some(1 + MARGIN),
            // A lifetime or a label.
            [b'\'', own, next, ..] if self.is_rust() && own != b'\\' && next != b'\'' => None,
            [quote @ (b'"' | b'\''), ..] => {
                let mut at = 1;
                while at < bytes.len() && bytes[at] != quote {
                    at += 1 + usize::from(bytes[at] == b'\\' && !self.is_fortran());
                }
                Some((at + 1).min(bytes.len()))
            }
            _ => None,
        }
    }

    /// Words and single marks, without blanks, comments and strings.
    pub(super) fn tokens(self, text: &str) -> Vec<Range<usize>> {
        let (mut all, mut at) = (Vec::new(), 0);
        while let Some(first) = text[at..].chars().next() {
            let word = text[at..].bytes().take_while(|byte| is_word(*byte)).count().max(first.len_utf8());
            let skipped = self.skipped(&text[at..]);
            all.extend((skipped.is_none() && !first.is_ascii_whitespace()).then_some(at..at + word));
            at += skipped.unwrap_or(word);
        }
        all
    }

    /// Without those of members.
    pub(super) fn names(self, text: &str) -> impl Iterator<Item = Range<usize>> {
        self.tokens(text).into_iter().filter(move |own| {
            let before = text[..own.start].trim_ascii_end();
            let is_member = match self.language {
                Language::Fortran => before.ends_with('%'),
                _ if text[..own.start].trim_end_matches([' ', '\t']).ends_with('\n') => false,
                _ => [".", "->", "::"].iter().any(|mark| before.ends_with(mark)) && !before.ends_with(".."),
            };
            is_name(&text[own.clone()]) && !is_member
        })
    }

    pub(super) fn places(self, text: &str, name: &str) -> Vec<Range<usize>> {
        let is_same = |own: &str| own == name || self.is_fortran() && own.eq_ignore_ascii_case(name);
        self.names(text).filter(|own| is_same(&text[own.clone()])).collect()
    }

    pub(super) fn mentions(self, text: &str, name: &str) -> bool {
        !self.places(text, name).is_empty()
    }

    /// `by` binds as tightly as a name does.
    pub(super) fn replaced(self, text: &str, name: &str, by: &str) -> String {
        let mut text = text.to_owned();
        self.places(&text, name).into_iter().rev().for_each(|place| text.replace_range(place, by));
        text
    }

    /// With `amount` added to a variable wherever it is used. A macro may not put its argument in parentheses.
    pub(super) fn shifted(
        self,
        text: &str,
        name: &str,
        amount: i64,
        may_be_macro: &dyn Fn(&str) -> bool,
    ) -> String {
        let (tokens, mut result) = (self.tokens(text), text.to_owned());
        let token = |at: usize| tokens.get(at).map_or("", |own| &text[own.clone()]);
        for place in self.places(text, name).into_iter().rev().filter(|_| amount != 0) {
            let (at, mut depth) = (tokens.partition_point(|own| own.start < place.start), 0);
            let opener = (0..at).rfind(|at| {
                depth +=
                    i32::from(matches!(token(*at), ")" | "]")) - i32::from(matches!(token(*at), "(" | "["));
                depth < 0
            });
            let is_in_macro = opener.is_some_and(|at| {
                token(at) == "(" && is_name(token(at.wrapping_sub(1))) && may_be_macro(token(at - 1))
            });
            // Outside a subscript, the sum before it may be one of floating point.
            let starts_sum = match token(at.wrapping_sub(1)) {
                "+" => opener.is_some_and(|at| token(at) == "["),
                before => matches!(before, "(" | "[" | "," | "="),
            };
            let ends_term = |at: usize| matches!(token(at), "" | ")" | "]" | "," | ";" | "+" | "-");
            let is_bare = starts_sum && ends_term(at + 1) && !is_in_macro;
            let sign = ["-", "", "+"].iter().position(|own| *own == token(at + 1)).filter(|_| is_bare);
            let next =
                sign.zip(token(at + 2).parse::<i32>().ok().filter(|own| own.to_string() == token(at + 2)));
            let (total, end) = match next.filter(|_| ends_term(at + 3)) {
                Some((sign, number)) => (amount + (sign as i64 - 1) * i64::from(number), tokens[at + 2].end),
                None => (amount, place.end),
            };
            let own = &text[place.clone()];
            let sum = match total {
                0 => own.to_owned(),
                ..0 => format!("{own} - {}", -total),
                _ => format!("{own} + {total}"),
            };
            // A name by itself needs no parentheses, unless they are a call's or a statement's.
            let after = tokens.partition_point(|own| own.start < end);
            let is_operand = matches!(token(at.wrapping_sub(2)), "[" | "(" | "+" | "-" | "*" | "=" | ",");
            match total == 0 && token(at.wrapping_sub(1)) == "(" && token(after) == ")" && is_operand {
                true => result.replace_range(tokens[at - 1].start..tokens[after].end, &sum),
                false => {
                    result.replace_range(place.start..end, &if is_bare { sum } else { format!("({sum})") })
                }
            }
        }
        result
    }
}
