//! A document as text that fits the terminal. Charts and graphs are left out, and details are open.

use std::fmt;
use std::io::{IsTerminal, stdout};

use anstyle::{AnsiColor, Style};
use terminal_size::terminal_size_of;
use textwrap::{WordSeparator, WordSplitter};
use unicode_width::UnicodeWidthStr;

use super::{Align, Block, Columns, Document, Table, Tone};
use crate::units::{printable, short_array, shortened};

/// For files and pipes, whose prose is not broken, so that it can be searched.
const PIPED_TABLE_WIDTH: usize = 160;
const MIN_WIDTH: usize = 40;
/// Names are cut down to this before a table is split.
const MIN_NAME_WIDTH: usize = 22;
const GAP: usize = 2;

/// At its full width, indented by two spaces.
impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widths = self.widths();
        let headings = self.columns.iter().map(|(heading, _)| heading.as_str()).collect();
        let row =
            |row| (0..widths.len()).map(|column| self.text_without_repeats(row, column)).collect::<Vec<_>>();
        for texts in [headings].into_iter().chain((0..self.rows.len()).map(row)) {
            let mut line = String::new();
            for ((text, width), (_, align)) in
                texts.into_iter().map(printable).zip(&widths).zip(&self.columns)
            {
                let padding = " ".repeat(width - text.width());
                line += &if *align == Align::Left {
                    format!("  {text}{padding}")
                } else {
                    format!("  {padding}{text}")
                };
            }
            writeln!(out, "{}", line.trim_end())?;
        }
        Ok(())
    }
}

impl Table {
    fn widths(&self) -> Vec<usize> {
        let width = |(column, (heading, _)): (usize, &(String, Align))| {
            let texts = (0..self.rows.len()).map(|row| self.text_without_repeats(row, column));
            texts.chain([heading.as_str()]).map(|text| printable(text).width()).max().unwrap_or(0)
        };
        self.columns.iter().enumerate().map(width).collect()
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Screen {
    width: Option<usize>,
    has_colour: bool,
}

impl Screen {
    /// Standard output. `COLUMNS` and `NO_COLOR` are obeyed.
    pub(crate) fn of_stdout() -> Self {
        let variable = |name| std::env::var(name).unwrap_or_default();
        let own = terminal_size_of(stdout()).map_or(0, |(width, _)| width.0.into());
        let width: usize = variable("COLUMNS").parse().unwrap_or(own);
        Self {
            width: (width > 0).then_some(width.max(MIN_WIDTH)),
            has_colour: stdout().is_terminal()
                && variable("NO_COLOR").is_empty()
                && variable("TERM") != "dumb",
        }
    }

    pub(crate) fn plain(width: usize) -> Self {
        Self { width: Some(width), has_colour: false }
    }

    fn styled(self, text: String, style: Style) -> String {
        if self.has_colour && !text.is_empty() {
            format!("{style}{}{style:#}\n", text.trim_end())
        } else {
            text
        }
    }

    /// Breaks at blanks, and indents the further lines to match.
    pub(crate) fn wrapped(self, prefix: &str, text: &str) -> String {
        let indent = " ".repeat(prefix.width());
        let options = textwrap::Options::new(self.width.unwrap_or(usize::MAX))
            .initial_indent(prefix)
            .subsequent_indent(&indent)
            .break_words(false)
            .word_separator(WordSeparator::AsciiSpace)
            .word_splitter(WordSplitter::NoHyphenation);
        if text.is_empty() { String::new() } else { textwrap::fill(&printable(text), options) + "\n" }
    }

    fn paragraph(self, text: &str, tone: Tone) -> String {
        let style = match tone {
            Tone::Plain => Style::new(),
            Tone::Muted => Style::new().dimmed(),
            Tone::Good => AnsiColor::Green.on_default(),
            Tone::Warning => AnsiColor::Yellow.on_default(),
            Tone::Bad => AnsiColor::Red.on_default(),
        };
        self.styled(self.wrapped("  ", text), style)
    }

    /// Long names are cut first. A table that is still too wide is split, and each part repeats the names.
    fn table(self, table: &Table) -> String {
        let limit = self.width.unwrap_or(PIPED_TABLE_WIDTH);
        let mut widths = table.widths();
        let is_name = |column: &usize| table.columns[*column].1 == Align::Left;
        while widths.iter().map(|width| width + GAP).sum::<usize>() > limit {
            let long = (0..widths.len()).filter(|column| is_name(column) && widths[*column] > MIN_NAME_WIDTH);
            let Some(widest) = long.max_by_key(|column| widths[*column]) else { break };
            widths[widest] -= 1;
        }
        let names: Vec<usize> = (0..widths.len().min(2)).take_while(is_name).collect();
        let mut parts = vec![names.clone()];
        for column in names.len()..widths.len() {
            let last = parts.len() - 1;
            let used: usize = parts[last].iter().chain([&column]).map(|each| widths[*each] + GAP).sum();
            match used > limit && parts[last].len() > names.len() {
                true => parts.push([&names[..], &[column]].concat()),
                false => parts[last].push(column),
            }
        }
        let part = |columns: &Vec<usize>| {
            let fitted = |text: &str, column: usize| {
                let is_array = ["array", "data"].contains(&&*table.columns[column].0.to_lowercase());
                (if is_array { short_array } else { shortened })(text, widths[column].max(MIN_NAME_WIDTH))
            };
            let add = |part: Columns<usize>, &at: &usize| {
                let (heading, align) = &table.columns[at];
                part.with(&fitted(heading, at), *align, |row| fitted(table.text_without_repeats(row, at), at))
            };
            columns.iter().fold(Columns::of(0..table.rows.len()), add).table.to_string()
        };
        parts.iter().map(part).collect::<Vec<_>>().join("\n")
    }

    fn block(self, block: &Block) -> String {
        match block {
            Block::Heading(text) => self.styled(self.wrapped("  ", text), Style::new().bold()),
            Block::Paragraph(text, tone) => self.paragraph(text, *tone),
            Block::List(items) => items.iter().map(|item| self.wrapped("  - ", item)).collect(),
            Block::Code(text) => {
                text.lines().map(|line| format!("    {}\n", printable(&line.replace('\t', "    ")))).collect()
            }
            Block::Table(table) => self.table(table),
            Block::Chart(_) | Block::Graph(_) => String::new(),
            Block::Details(title, blocks) => self.wrapped("  ", &format!("{title}:")) + &self.blocks(blocks),
        }
    }

    /// A blank line sets off each table and each heading.
    pub(crate) fn blocks(self, blocks: &[Block]) -> String {
        let (mut out, mut follows_table) = (String::new(), false);
        for block in blocks {
            let (text, is_table) = (self.block(block), matches!(block, Block::Table(_)));
            if !text.is_empty() {
                let stands_apart = is_table || follows_table || matches!(block, Block::Heading(_));
                out += if stands_apart && !out.is_empty() { "\n" } else { "" };
                out += &text;
                follows_table = is_table;
            }
        }
        out
    }

    pub(crate) fn page(self, document: &Document) -> String {
        let heading = |text: &str| self.styled(self.wrapped("", text), Style::new().bold());
        let mut out = heading(&document.title) + &self.wrapped("", &document.subtitle);
        for section in &document.sections {
            let conclusion = Block::Paragraph(section.conclusion.clone(), section.tone);
            out += &format!(
                "\n{}{}",
                heading(&section.title),
                self.blocks(&[&[conclusion], &section.blocks[..]].concat())
            );
        }
        out
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wide_table_is_split_and_loses_no_number() {
        let numbers = || (0..9).map(|column| format!("{column}.25 M (-50%)"));
        let names = Columns::of([()]).left("name", |()| "a_very_long_name".repeat(5));
        let table =
            names.each(numbers().map(|_| "n".into()), |(), column| numbers().nth(column).unwrap()).table;
        for width in [40, 80, 133] {
            let screen = Screen { width: Some(width), has_colour: false };
            let text = screen.table(&table) + &screen.wrapped("  - ", &"word ".repeat(70));
            assert!(text.lines().all(|line| line.width() <= width), "{text}");
            assert!(numbers().all(|number| text.matches(&number).count() == 1), "{text}");
        }
    }
}
