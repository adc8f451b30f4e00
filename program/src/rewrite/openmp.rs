//! The directive on a nest's outermost loop.

use std::ops::Range;

use tree_sitter::Node;

use super::source::{Declined, Source, ancestors, line_of};
use super::tokens::{command, is_directive};
use super::tree::{Item, Kind};
use crate::syntax::language::is_loop;
use crate::syntax::preprocess::ends_with_directive;

/// Clauses that rely on which thread runs an iteration, on their order, or on the loop being the innermost.
const DECLINED: [&str; 6] = ["simd", "ordered", "lastprivate", "linear", "nowait", "inscan"];

#[derive(Debug, Clone)]
pub(super) struct Directive {
    /// Its lines, and those that end it in Fortran.
    pub(super) opening: String,
    closing: Option<String>,
    /// The lines between it and its loop: blanks, comments, and the `#endif` of a guard. Each starts with a line break.
    gap: String,
    /// From its first line to the end of its last.
    pub(super) range: Range<usize>,
}

fn words(text: &str) -> Vec<String> {
    let parts = text.split(|own: char| !own.is_ascii_alphanumeric() && own != '_');
    parts.filter(|own| !own.is_empty()).map(str::to_ascii_lowercase).collect()
}

fn collapsed(text: &str) -> usize {
    let all = words(text);
    let count = all
        .iter()
        .position(|own| own == "collapse")
        .map(|at| all.get(at + 1).and_then(|own| own.parse().ok()));
    count.map_or(1, |own| own.unwrap_or(usize::MAX))
}

/// The lines of directives that stand above a statement, with nothing but a gap between.
fn lines_above(source: &Source, node: Node) -> Option<Range<usize>> {
    let (mut end, mut found) = (source.line_start(source.range(node).start).checked_sub(1)?, None);
    let is_aside = |line: &str| {
        let is_remark = source.dialect.tokens(line).is_empty() || source.dialect.is_comment_line(line);
        is_remark && !is_directive(line) || command(line).is_some_and(|own| own == "endif")
    };
    while is_aside(&source.text[source.line_start(end)..end]) {
        end = source.line_start(end).checked_sub(1)?;
    }
    let mut start = end + 1;
    while start > 0 {
        let above = source.line_start(start - 1);
        let line = &source.text[above..start - 1];
        if is_directive(line) && !words(line).contains(&"end".into()) {
            found = Some(above);
        } else if above == 0 || !source.text[..above - 1].ends_with('\\') {
            break;
        }
        start = above;
    }
    Some(found?..end)
}

/// Whether no other directive can take the place of these lines, under another `#if`.
fn is_sole(source: &Source, lines: &Range<usize>, gap: &str) -> bool {
    let before = || source.text[..lines.start].lines();
    let guard =
        before().rev().filter_map(command).find(|own| own.starts_with(['i', 'e']) && *own != "include");
    match gap.lines().filter_map(command).count() {
        0 => true,
        1 => guard.is_some_and(|own| own.starts_with("if")) && !ends_with_directive(before()),
        _ => false,
    }
}

impl Directive {
    pub(super) fn of(source: &Source, node: Node) -> Result<Option<Self>, Declined> {
        let (range, line) = (source.range(node), line_of(node));
        let above = |node: Node| Some(&source.text[lines_above(source, node)?]);
        let mut around = ancestors(node).filter(|own| is_loop(*own)).zip(1..);
        if around.any(|(outer, distance)| above(outer).is_some_and(|own| collapsed(own) > distance)) {
            return Err(format!(
                "an OpenMP directive collapses the loop at line {line} with the one around it"
            ));
        }
        let Some(lines) = lines_above(source, node) else {
            return match ends_with_directive(source.text[..source.line_start(range.start)].lines()) {
                true => Err(format!("the OpenMP directive for line {line} is not directly above it")),
                false => Ok(None),
            };
        };
        let (start, gap) = (lines.start, &source.text[lines.end..source.line_start(range.start) - 1]);
        if !is_sole(source, &lines, gap) {
            return Err(format!("the preprocessor chooses among directives for line {line}"));
        }
        let opening = &source.text[lines];
        let end = source.line_end(range.end);
        let next =
            source.text.get(end + 1..).and_then(|rest| rest.lines().find(|own| !own.trim_ascii().is_empty()));
        let closing = next.filter(|own| {
            is_directive(own) && words(own).contains(&"end".into()) && words(own).contains(&"do".into())
        });
        let all = words(&format!("{opening} {}", closing.unwrap_or_default()));
        // Of several directives, the earlier ones open a region.
        let is_own = |own: &str| words(own).iter().any(|word| word == "for" || word == "do");
        let skipped: usize = opening.split_inclusive('\n').take_while(|own| !is_own(own)).map(str::len).sum();
        let kind = words(&opening[skipped..])
            .into_iter()
            .skip_while(|own| own != "omp")
            .skip(1)
            .find(|own| own != "parallel");
        if !matches!(kind.as_deref(), Some("for" | "do"))
            || DECLINED.iter().any(|word| all.contains(&(*word).into()))
        {
            return Err(format!(
                "the directive above line {line} might not hold for the loops that would result"
            ));
        }
        let end = closing.map_or(source.remark(range.end).end, |own| {
            end + source.text[end..].find(own).unwrap_or(0) + own.len()
        });
        Ok(Some(Self {
            opening: opening[skipped..].into(),
            closing: closing.map(String::from),
            gap: gap.into(),
            range: start + skipped..end,
        }))
    }

    /// How many loops it shares out.
    pub(super) fn depth(&self) -> usize {
        collapsed(&self.opening)
    }

    /// In C, only the variable of the loop directly under it is private by itself.
    pub(super) fn make_private(&mut self, source: &Source, name: &str) {
        if !source.dialect.mentions(&self.opening, name) {
            let end = source.dialect.tokens(&self.opening).last().map_or(0, |own| own.end);
            match self.opening.find(" private(") {
                Some(at) => self.opening.insert_str(at + " private(".len(), &format!("{name}, ")),
                None => self.opening.insert_str(end, &format!(" private({name})")),
            }
        }
    }

    /// Takes a variable that the loop no longer has out of a clause that lists others too, or drops its `private`.
    pub(super) fn forget(&mut self, source: &Source, name: &str) {
        let Some(own) = source.dialect.places(&self.opening, name).pop() else { return };
        let (before, after) = (self.opening[..own.start].trim_end(), self.opening[own.end..].trim_start());
        let rest = match (before.strip_suffix(','), after.strip_prefix(','), before.strip_suffix(" private("))
        {
            (Some(before), ..) => Some(format!("{before}{after}")),
            (_, Some(after), _) => Some(format!("{before}{}", after.trim_start_matches(' '))),
            (.., Some(before)) => after.strip_prefix(')').map(|after| format!("{before}{after}")),
            _ => None,
        };
        self.opening = rest.unwrap_or_else(|| self.opening.clone());
    }

    /// For a further loop. A guard cannot be repeated from its end alone.
    pub(super) fn repeated(&self) -> Result<Self, Declined> {
        match self.gap.lines().any(|own| command(own).is_some()) {
            true => {
                Err("its OpenMP directive stands under an `#if`, and would be needed several times".into())
            }
            false => Ok(Self { gap: String::new(), ..self.clone() }),
        }
    }

    pub(super) fn on(&self, item: Item) -> Vec<Item> {
        let lines = |text: &String| Item::new(Kind::Verbatim(text.clone()));
        [lines(&format!("{}{}", self.opening, self.gap)), item]
            .into_iter()
            .chain(self.closing.iter().map(lines))
            .collect()
    }
}
