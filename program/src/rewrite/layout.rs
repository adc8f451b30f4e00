//! Writes a tree as text, indented and braced as its nest is.

use std::collections::BTreeSet;

use super::tokens::{Dialect, MARGIN};
use super::tree::{Compound, Head, Item, Kind};

pub(super) const DEFAULT_INDENT: usize = 4;
const TAB: usize = 8;
const FIXED_COLUMNS: usize = 72;
const FREE_COLUMNS: usize = 132;

#[derive(Debug, Clone)]
pub(super) struct Style {
    pub(super) dialect: Dialect,
    /// One level of indentation.
    pub(super) unit: usize,
    pub(super) has_tabs: bool,
    /// For a brace on a line of its own: how far it is indented, and the body.
    pub(super) lone_brace: Option<[usize; 2]>,
    /// Whether even a single statement gets braces.
    pub(super) always_braces: bool,
    pub(super) end_do: String,
}

/// The width of the text before something on its line.
pub(super) fn width(text: &str) -> usize {
    text.chars().fold(0, |width, own| if own == '\t' { (width / TAB + 1) * TAB } else { width + 1 })
}

pub(super) fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

impl Style {
    pub(super) fn plain(dialect: Dialect, unit: usize, has_tabs: bool) -> Self {
        let (always_braces, end_do) = (dialect.is_rust(), dialect.keyword("end do"));
        Self { dialect, unit, has_tabs, lone_brace: None, always_braces, end_do }
    }

    pub(super) fn indent(&self, column: usize) -> String {
        let tabs = if self.has_tabs { column / TAB } else { 0 };
        "\t".repeat(tabs) + &" ".repeat(column - tabs * TAB)
    }

    /// Moves each line but the first. A line's end that is still to come counts as text.
    pub(super) fn moved(&self, text: &str, from: usize, to: usize) -> String {
        let count = text.matches('\n').count();
        let line = |(number, line): (usize, &str)| {
            let is_blank = line.trim_ascii().is_empty() && number < count;
            if number == 0
                || from == to
                || is_blank
                || line.starts_with('#')
                || self.dialect.is_comment_line(line)
            {
                return line.to_owned();
            }
            let margin = line.get(..MARGIN).filter(|own| self.dialect.is_fixed_form && !own.contains('\t'));
            let (margin, rest) = line.split_at(margin.map_or(0, str::len));
            let column = (margin.len() + width(indentation(rest)) + to).saturating_sub(from);
            format!(
                "{margin}{}{}",
                self.indent(column.saturating_sub(margin.len())),
                &rest[indentation(rest).len()..]
            )
        };
        Vec::from_iter(text.split('\n').enumerate().map(line)).join("\n")
    }

    /// Each starts with a line break.
    pub(super) fn text(&self, items: &[Item], column: usize) -> String {
        let item = |own: &Item| {
            let moved = |text: &str| self.moved(text, own.column, column);
            match &own.kind {
                Kind::Verbatim(lines) => format!("\n{lines}"),
                Kind::Statement(statement) => moved(&format!("{}{}{}", own.lead, statement.text, own.trail)),
                Kind::Compound(inner) => {
                    moved(&own.lead) + &self.compound(inner, column, &moved) + &own.trail
                }
            }
        };
        items.iter().map(item).collect()
    }

    fn compound(&self, own: &Compound, column: usize, moved: &dyn Fn(&str) -> String) -> String {
        let Compound { head, remark, tail, body, .. } = own;
        let is_lone = match &body[..] {
            [only] => only.declared().is_empty() && tail.is_empty(),
            _ => false,
        };
        if let (Some(shell), Head::Loop(control)) = (&own.shell, head)
            && (is_lone || !shell.close.is_empty())
        {
            let header = moved(&format!("{}{}{}{remark}", shell.before, control.text, shell.after));
            return header
                + &self.text(body, column + shell.inset)
                + &moved(&format!("{tail}{}", shell.close));
        }
        let (dialect, word) = (self.dialect, |word: &str| self.dialect.keyword(word));
        let (header, close) = match head {
            Head::Loop(control) if dialect.is_fortran() => {
                (format!("{} {}", word("do"), control.text), self.end_do.clone())
            }
            Head::If(test) if dialect.is_fortran() => {
                (format!("{} ({test}) {}", word("if"), word("then")), word("end if"))
            }
            Head::Block if dialect.is_fortran() => (word("block"), word("end block")),
            Head::Loop(control) if dialect.is_rust() => (format!("for {}", control.text), "}".into()),
            Head::If(test) if dialect.is_rust() => (format!("if {test}"), "}".into()),
            Head::Loop(control) => (format!("for ({})", control.text), "}".into()),
            Head::If(test) => (format!("if ({test})"), "}".into()),
            Head::Block => ("{".into(), "}".into()),
        };
        let line = |inset: usize, text: &str| format!("\n{}{text}", self.indent(column + inset));
        let inside = |inset: usize| self.text(body, column + inset) + &moved(tail);
        match self.lone_brace {
            _ if dialect.is_fortran() || matches!(head, Head::Block) => {
                format!("{header}{remark}{}{}", inside(self.unit), line(0, &close))
            }
            _ if is_lone && !self.always_braces => format!("{header}{remark}{}", inside(self.unit)),
            Some([brace, inset]) => {
                format!("{header}{remark}{}{}{}", line(brace, "{"), inside(inset), line(brace, "}"))
            }
            None => format!("{header} {{{remark}{}{}", inside(self.unit), line(0, "}")),
        }
    }
}

/// Continues each new line of Fortran that is longer than a compiler reads.
pub(super) fn continued(dialect: Dialect, old: &str, new: &str) -> String {
    let code_end = |line: &str| {
        dialect.tokens(line).last().filter(|_| !dialect.is_comment_line(line)).map_or(0, |own| own.end)
    };
    let standard = if dialect.is_fixed_form { FIXED_COLUMNS } else { FREE_COLUMNS };
    let (known, limit) =
        (BTreeSet::from_iter(old.lines()), old.lines().map(code_end).fold(standard, usize::max));
    let mut text = String::new();
    for whole in new.split_inclusive('\n') {
        let (mut line, is_known) = (whole.to_owned(), known.contains(whole.trim_end_matches('\n')));
        let indent = width(indentation(whole)).clamp(MARGIN, limit / 2) + 4;
        while !is_known && code_end(&line) > limit {
            let tokens = dialect.tokens(&line).into_iter();
            let fitting = tokens.map(|own| own.start).filter(|at| (indent + 2..limit - 2).contains(at));
            let is_gap = |at: &usize| line[..*at].ends_with([' ', ',', '(']);
            let is_sign =
                |at: &usize| line[*at..].starts_with(['+', '-']) && line[..*at].ends_with([')', ' ']);
            let Some(at) = fitting.clone().rfind(is_sign).or(fitting.clone().rfind(is_gap)) else { break };
            text += line[..at].trim_ascii_end();
            text += if dialect.is_fixed_form { "\n" } else { " &\n" };
            line = format!("{:indent$}{}", if dialect.is_fixed_form { "     &" } else { "" }, &line[at..]);
        }
        text += &line;
    }
    text
}
