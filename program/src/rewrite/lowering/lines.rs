//! New lines in place of one statement.

use std::ops::Range;

use tree_sitter::Node;

use crate::rewrite::layout::{DEFAULT_INDENT, Style, indentation, width};
use crate::rewrite::source::{Declined, Edit, Source, ancestors, edited, line_of};
use crate::rewrite::sum::Sum;
use crate::rewrite::tokens::{MARGIN, is_directive};
use crate::syntax::expressions::operator_of;
use crate::syntax::language::{children, is_function, is_loop};

/// What evaluates all its operands, once.
const STRICT: &str = "expression_statement declaration init_declarator let_declaration return_statement \
    return_expression assignment_statement assignment_expression compound_assignment_expr binary_expression \
    math_expression unary_expression parenthesized_expression cast_expression type_cast_expression call_expression \
    argument_list arguments field_expression generic_function tuple_expression array_expression";

/// A statement that has become a loop.
pub(super) struct Replacement {
    pub(super) edit: Edit,
    pub(super) first_line: u32,
    pub(super) header: u32,
    /// In Fortran, the variable that was declared for it, and the extents that it shows to be equal.
    pub(super) index: Option<String>,
    pub(super) extents: Vec<Sum>,
}

/// Some of a file's text, with those edits made that lie in it.
pub(super) fn part(source: &Source, range: Range<usize>, edits: &[Edit]) -> String {
    let inside = edits.iter().filter(|(own, _)| range.start <= own.start && own.end <= range.end);
    let inside = inside.map(|(own, new)| (own.start - range.start..own.end - range.start, new.clone()));
    edited(&source.text[range.clone()], inside.collect())
}

/// Without comments and line breaks.
pub(super) fn one_line(source: &Source, text: &str) -> String {
    let (mut line, mut end) = (String::new(), 0);
    for token in source
        .dialect
        .tokens(text)
        .into_iter()
        .filter(|own| !source.dialect.is_fortran() || &text[own.clone()] != "&")
    {
        let gap = &text[end..token.start];
        line += if !gap.contains('\n') {
            gap
        } else if text[token.clone()] == *"." {
            ""
        } else {
            " "
        };
        line += &text[token.clone()];
        end = token.end;
    }
    if text.contains('\n') { line } else { text.into() }
}

pub(super) fn column_of(source: &Source, offset: usize) -> usize {
    let line = &source.text[source.line_start(offset)..];
    match line
        .split_at_checked(MARGIN)
        .filter(|(margin, _)| source.dialect.is_fixed_form && !margin.contains(['\t', '\n']))
    {
        Some((_, code)) => MARGIN + width(indentation(code)),
        None => width(indentation(line)),
    }
}

fn holds_statements(node: Node) -> bool {
    matches!(
        node.kind(),
        "compound_statement" | "block" | "do_loop" | "block_construct" | "else_clause" | "elseif_clause"
    ) || is_function(node)
        || node.kind() == "if_statement"
            && children(node).last().is_some_and(|own| own.kind() == "end_if_statement")
}

/// The statement that evaluates an expression exactly once.
pub(super) fn statement_of(expression: Node) -> Result<Node, Declined> {
    let mut own = expression;
    for parent in ancestors(expression) {
        if holds_statements(parent) && own.kind() != "parenthesized_expression"
            || is_loop(parent) && parent.child_by_field_name("body") == Some(own)
        {
            return Ok(own);
        }
        if !STRICT.split_whitespace().any(|kind| kind == parent.kind())
            || matches!(operator_of(parent), "&&" | "||")
        {
            break;
        }
        own = parent;
    }
    Err(format!("the loop that line {} makes lies in a condition or a closure", line_of(expression)))
}

/// Starts a loop's body with some statements, each on a line of its own if the body has such lines.
pub(super) fn prepended(source: &Source, node: Node, body: Node, statements: &[String]) -> Vec<Edit> {
    let (range, has_braces) = (source.range(body), holds_statements(body));
    let first = body.named_child(0).filter(|_| has_braces).unwrap_or(body);
    let header_end = source.range(body.prev_sibling().unwrap_or(body)).end;
    let (opening, insert) = (if has_braces { range.start + 1 } else { header_end }, |at, new| (at..at, new));
    let indent = |own: Node| indentation(&source.text[source.line_start(source.range(own).start)..]);
    let (at, gap, closing) = match source.line_end(opening) {
        end if end < source.range(first).start => (
            end,
            format!("\n{}", indent(first)),
            insert(source.remark(range.end).end, format!("\n{}}}", indent(node))),
        ),
        _ => (opening, " ".into(), insert(range.end, " }".into())),
    };
    let added: String = statements.iter().map(|own| format!("{gap}{own}")).collect();
    match (has_braces, at == opening) {
        (true, _) => vec![insert(at, added)],
        (_, true) => vec![insert(at, format!(" {{{added}")), closing],
        _ => vec![insert(opening, " {".into()), insert(at, added), closing],
    }
}

/// Each part starts with a line break, and has the column that it was indented to and its new depth.
#[derive(Default)]
pub(super) struct Lines(Vec<(String, usize, usize)>);

impl Lines {
    pub(super) fn count(&self) -> u32 {
        self.0.iter().map(|(text, ..)| text.matches('\n').count() as u32).sum()
    }

    pub(super) fn push(&mut self, depth: usize, line: impl AsRef<str>) {
        self.push_from(depth, MARGIN, line);
    }

    /// For text whose further lines are indented as for a statement at a column.
    pub(super) fn push_from(&mut self, depth: usize, column: usize, text: impl AsRef<str>) {
        self.0.push((format!("\n{:column$}{}", "", text.as_ref()), column, depth));
    }

    /// For text that starts at the start of a line.
    pub(super) fn push_whole(&mut self, column: usize, text: &str) {
        self.0.push((format!("\n{text}"), column, 0));
    }

    /// The edit, and the number that the first line gets. A comment after the statement goes with the line `remarked`.
    pub(super) fn in_place_of(
        mut self,
        source: &Source,
        statement: Node,
        remarked: usize,
    ) -> Result<(Edit, u32), Declined> {
        let (range, line) = (source.range(statement), line_of(statement));
        let (parent, remark) = (statement.parent().unwrap_or(statement), source.remark(range.end));
        let before = source.text[..range.start].trim_ascii_end().len();
        let starts_line = source.text[before..range.start].contains('\n');
        let above = source.text[..source.line_start(range.start)].lines().next_back().unwrap_or_default();
        let is_lone = is_loop(parent) && !holds_statements(parent);
        let opening = parent
            .children(&mut parent.walk())
            .find(|own| own.kind() == ")")
            .map(|own| source.range(own).end);
        if source.dialect.is_fortran() && (!starts_line || remark.end < source.line_end(range.end))
            || is_directive(above)
        {
            return Err(format!("line {line} has a label, a directive or a second statement"));
        }
        let function = ancestors(statement).find(|own| is_function(*own)).unwrap_or(parent);
        let columns = [statement]
            .into_iter()
            .chain(ancestors(statement).take_while(|own| own.start_byte() >= function.start_byte()));
        let columns = Vec::from_iter(columns.map(|own| column_of(source, source.range(own).start)));
        let unit =
            columns.array_windows().map(|[inner, outer]| inner.saturating_sub(*outer)).find(|own| *own > 0);
        let has_tabs =
            !source.dialect.is_fixed_form && source.text[source.line_start(range.start)..].starts_with('\t');
        let style = Style::plain(source.dialect, unit.unwrap_or(DEFAULT_INDENT), has_tabs);
        let (column, outside) = (
            columns[0] + if starts_line { 0 } else { style.unit },
            column_of(source, source.range(parent).start),
        );
        let last = remarked.min(self.0.len().saturating_sub(1));
        if let Some((text, ..)) =
            self.0.get_mut(last).filter(|(own, ..)| !own.ends_with(source.text[remark.clone()].trim_ascii()))
        {
            *text += &source.text[remark.clone()];
        }
        let moved = |(text, from, depth): &(String, usize, usize)| {
            let (to, rest) = (column + depth * style.unit, text.strip_prefix(&format!("\n{:from$}", "")));
            let text = rest
                .filter(|_| has_tabs)
                .map_or(text.clone(), |rest| format!("\n{}{rest}", style.indent(*from)));
            style.moved(&text, *from, to)
        };
        let text: String = self.0.iter().map(moved).collect();
        let start = if starts_line { source.line_start(range.start) - 1 } else { before };
        let edit = match opening.filter(|_| is_lone) {
            Some(at) => {
                (at..remark.end, format!(" {{{}{text}\n{}}}", &source.text[at..start], style.indent(outside)))
            }
            None if remark.end == source.line_end(range.end) => (start..remark.end, text),
            None => {
                let rest = &source.text[range.end..];
                let next = if rest.trim_ascii_start().starts_with('}') { outside } else { column };
                (start..range.end + indentation(rest).len(), format!("{text}\n{}", style.indent(next)))
            }
        };
        Ok((edit, line + u32::from(!starts_line)))
    }
}
