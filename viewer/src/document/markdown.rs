//! A document as GitHub-flavoured Markdown, for a pull request. Charts and graphs are left out.

use super::{Align, Block, Document, Table, Tone};
use crate::units::printable;

pub(crate) fn page(document: &Document) -> String {
    let mut parts = vec![format!("## {}", escaped(&document.title)), escaped(&document.subtitle)];
    for section in &document.sections {
        parts.push(format!("### {}", escaped(&section.title)));
        parts.push(toned(&section.conclusion, section.tone));
        parts.extend(section.blocks.iter().map(block));
    }
    joined(parts) + "\n"
}

fn joined(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// Stays text at the start of a line, in a paragraph and in a table's cell.
fn escaped(text: &str) -> String {
    let chars: Vec<char> = printable(text.trim()).chars().collect();
    let mut out = String::new();
    for (at, c) in chars.iter().enumerate() {
        let ends_a_word = chars.get(at + 1).is_none_or(|next| *next == ' ');
        let is_markup = match c {
            '\\' | '`' | '*' | '[' | ']' | '<' | '|' | '~' | '&' | '$' | '#' => true,
            '_' => {
                at == 0
                    || !chars[at - 1].is_alphanumeric()
                    || !chars.get(at + 1).is_some_and(|c| c.is_alphanumeric())
            }
            '>' => at == 0,
            '-' | '+' | '=' => at == 0 && (ends_a_word || chars[1] == *c),
            '.' | ')' => at > 0 && ends_a_word && chars[..at].iter().all(char::is_ascii_digit),
            _ => false,
        };
        out.extend(is_markup.then_some('\\').into_iter().chain([*c]));
        // Otherwise a symbol such as `@plt` would notify whoever has that name.
        if *c == '@' {
            out += "&#8203;";
        }
    }
    out
}

fn toned(text: &str, tone: Tone) -> String {
    match (escaped(text), tone) {
        (text, Tone::Bad | Tone::Warning) if !text.is_empty() => format!("**{text}**"),
        (text, _) => text,
    }
}

fn table(table: &Table) -> String {
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let rule = |(_, align): &(String, Align)| if *align == Align::Left { "---" } else { "--:" }.to_owned();
    let head = [
        table.columns.iter().map(|(name, _)| escaped(name)).collect(),
        table.columns.iter().map(rule).collect(),
    ];
    let rows = (0..table.rows.len()).map(|row| {
        let cells = table.rows[row].iter().enumerate();
        cells.map(|(column, cell)| toned(table.text_without_repeats(row, column), cell.tone)).collect()
    });
    head.into_iter().chain(rows).map(line).collect::<Vec<_>>().join("\n")
}

fn block(block: &Block) -> String {
    match block {
        Block::Heading(text) => format!("#### {}", escaped(text)),
        Block::Paragraph(text, tone) => toned(text, *tone),
        Block::List(items) => {
            items.iter().map(|item| format!("- {}", escaped(item))).collect::<Vec<_>>().join("\n")
        }
        Block::Code(text) => {
            let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
            let fence = "`".repeat(longest_run.max(2) + 1);
            let lines: String =
                text.lines().map(|line| printable(&line.replace('\t', "    ")) + "\n").collect();
            format!("{fence}text\n{lines}{fence}")
        }
        Block::Table(own) => table(own),
        Block::Chart(_) | Block::Graph(_) => String::new(),
        Block::Details(title, blocks) => {
            let title = printable(title).replace('&', "&amp;").replace('<', "&lt;");
            format!(
                "<details><summary>{title}</summary>\n\n{}\n\n</details>",
                joined(blocks.iter().map(self::block))
            )
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_logs_stay_text() {
        assert_eq!(escaped("operator|<T*> __a_b\n"), r"operator\|\<T\*> \_\_a_b");
        assert_eq!(["- x", "1. x", "-O2", "1.5 M"].map(escaped), [r"\- x", r"1\. x", "-O2", "1.5 M"]);
        assert_eq!(block(&Block::Code("```\n# x".into())), "````text\n```\n# x\n````");
    }
}
