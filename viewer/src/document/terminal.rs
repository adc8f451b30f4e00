//! A document as text that fits the terminal. Charts and graphs are left out, and details are open.

use std::io::IsTerminal;

use nix::libc;
use unicode_width::UnicodeWidthStr;

use super::{Align, Block, Document, Table, Tone};
use crate::units::{printable, shortened};

/// For files and pipes, whose prose is not broken, so that it can be searched.
const PIPED_TABLE_WIDTH: usize = 160;
const MIN_WIDTH: usize = 40;
/// Names are cut down to this before a table is split.
const MIN_NAME_WIDTH: usize = 22;
const GAP: usize = 2;

/// Rows and columns; zeros for a file, or for a terminal that nobody has sized.
pub(crate) fn window_size(descriptor: libc::c_int) -> (u16, u16) {
    let mut size = libc::winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: the call only queries the terminal, and `size` is the structure that the request fills.
    unsafe { libc::ioctl(descriptor, libc::TIOCGWINSZ, &raw mut size) };
    (size.ws_row, size.ws_col)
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
        let width: usize = variable("COLUMNS").parse().unwrap_or(window_size(libc::STDOUT_FILENO).1.into());
        Self {
            width: (width > 0).then_some(width.max(MIN_WIDTH)),
            has_colour: std::io::stdout().is_terminal()
                && variable("NO_COLOR").is_empty()
                && variable("TERM") != "dumb",
        }
    }

    pub(crate) fn plain(width: usize) -> Self {
        Self { width: Some(width), has_colour: false }
    }

    fn styled(self, text: String, code: Option<u8>) -> String {
        match code.filter(|_| self.has_colour && !text.is_empty()) {
            Some(code) => format!("\x1b[{code}m{}\x1b[0m\n", text.trim_end()),
            None => text,
        }
    }

    /// Breaks at blanks, and indents the further lines to match.
    pub(crate) fn wrapped(self, prefix: &str, text: &str) -> String {
        let (mut out, mut used) = (prefix.to_owned(), prefix.width());
        for (index, word) in printable(text).split(' ').enumerate() {
            if index > 0 && self.width.is_some_and(|width| used + 1 + word.width() > width) {
                used = prefix.width();
                out += &format!("\n{:used$}", "");
            } else if index > 0 {
                used += 1;
                out.push(' ');
            }
            used += word.width();
            out += word;
        }
        if text.is_empty() { String::new() } else { out + "\n" }
    }

    fn paragraph(self, text: &str, tone: Tone) -> String {
        let code = match tone {
            Tone::Plain => None,
            Tone::Muted => Some(2),
            Tone::Good => Some(32),
            Tone::Warning => Some(33),
            Tone::Bad => Some(31),
        };
        self.styled(self.wrapped("  ", text), code)
    }

    /// Long names are cut first. A table that is still too wide is split, and each part repeats the names.
    fn table(self, table: &Table) -> String {
        let limit = self.width.unwrap_or(PIPED_TABLE_WIDTH);
        let text = |row, column| table.text_without_repeats(row, column);
        let natural = |column: usize| {
            (0..table.rows.len())
                .map(|row| text(row, column).width())
                .fold(table.columns[column].0.width(), usize::max)
        };
        let mut widths: Vec<usize> = (0..table.columns.len()).map(natural).collect();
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
            let fitted =
                |text: &str, column: usize| shortened(&printable(text), widths[column].max(MIN_NAME_WIDTH));
            let heads = columns.iter().map(|at| (fitted(&table.columns[*at].0, *at), table.columns[*at].1));
            let mut out = crate::table::Table::new(heads);
            (0..table.rows.len())
                .for_each(|row| out.push(columns.iter().map(|at| fitted(text(row, *at), *at))));
            out.to_string()
        };
        parts.iter().map(part).collect::<Vec<_>>().join("\n")
    }

    fn block(self, block: &Block) -> String {
        match block {
            Block::Heading(text) => self.styled(self.wrapped("  ", text), Some(1)),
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
        let heading = |text: &str| self.styled(self.wrapped("", text), Some(1));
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
        let table = Table {
            columns: [("name".into(), Align::Left)]
                .into_iter()
                .chain(numbers().map(|_| ("n".into(), Align::Right)))
                .collect(),
            rows: vec![["a_very_long_name".repeat(5)].into_iter().chain(numbers()).map(Into::into).collect()],
        };
        for width in [40, 80, 133] {
            let screen = Screen { width: Some(width), has_colour: false };
            let text = screen.table(&table) + &screen.wrapped("  - ", &"word ".repeat(70));
            assert!(text.lines().all(|line| line.width() <= width), "{text}");
            assert!(numbers().all(|number| text.matches(&number).count() == 1), "{text}");
        }
    }
}
