//! Reads the part of a file that an edit replaces.

use std::ops::Range;

use tree_sitter::Node;

use super::control::Control;
use super::declarations;
use super::layout::{DEFAULT_INDENT, Style, indentation, width};
use super::openmp::Directive;
use super::scope::Scope;
use super::source::{Declined, Source, edited, line_of};
use super::tokens::MARGIN;
use super::tree::{Compound, Head, Item, Kind, Shell, Statement};
use crate::syntax::language::{children, descendants, is_function, is_loop, lines_of, span_of};
use crate::syntax::loops::Header;

pub(super) struct Region {
    range: Range<usize>,
    column: usize,
    /// Whether it may become several statements.
    is_in_block: bool,
    /// How many loops it holds around those to edit, since they have no braces or share a label.
    depth: usize,
    items: Vec<Item>,
    style: Style,
    pub(super) directive: Option<Directive>,
}

struct Reader<'a> {
    scope: &'a Scope<'a>,
    source: &'a Source<'a>,
    /// Those to take apart, and their variables.
    loops: Vec<Node<'a>>,
    variables: Vec<String>,
    style: Style,
}

fn closer(node: Node) -> Option<Node> {
    children(node).pop().filter(|own| node.kind() == "do_loop" && own.kind().starts_with("end_do"))
}

fn is_labelled(node: Node) -> bool {
    closer(node).is_some_and(|own| own.kind() == "end_do_label_loop_statement")
}

fn shares_label(node: Node) -> bool {
    closer(node).and_then(|own| own.named_child(0)).is_some_and(|own| own.kind() == "do_label_virtual")
}

fn braces(node: Node) -> Option<Node> {
    node.child_by_field_name("body").filter(|own| matches!(own.kind(), "compound_statement" | "block"))
}

/// In Rust, a loop is wrapped in a statement.
fn as_statement(node: Node) -> Node {
    node.parent().filter(|own| own.kind() == "expression_statement").unwrap_or(node)
}

impl<'a> Reader<'a> {
    fn statements(&self, node: Node<'a>) -> Vec<Node<'a>> {
        let mut all = Header::of(self.source.file, node).body;
        all.retain(|own| own.kind() != "preproc_call" && Some(*own) != closer(node));
        all
    }

    /// That of its line's first word, after any label.
    fn column(&self, offset: usize) -> usize {
        let line = &self.source.text[self.source.line_start(offset)..offset];
        let is_margin =
            |own: char| own == ' ' || own == '\t' || self.source.dialect.is_fortran() && own.is_ascii_digit();
        width(&line[..line.len() - line.trim_start_matches(is_margin).len()])
    }

    /// A labelled loop's end is not where the parser has it.
    fn end(&self, node: Node) -> usize {
        let (source, end) = (self.source, self.source.range(node).end);
        let Some(closer) = closer(node).filter(|_| is_labelled(node)) else { return end };
        let start = source.line_start(source.range(closer).start);
        start
            + source
                .dialect
                .tokens(&source.text[start..source.line_end(start)])
                .last()
                .map_or(0, |own| own.end)
    }

    fn learn_style(&mut self) {
        let source = self.source;
        for node in self.loops.clone().into_iter().rev() {
            let (column, body) = (self.column(source.range(node).start), self.statements(node));
            let inset =
                body.first().map_or(0, |own| self.column(source.range(*own).start).saturating_sub(column));
            let brace = braces(node).map(|own| source.range(own).start);
            let lone = brace.filter(|at| source.text[source.line_start(*at)..*at].trim_ascii().is_empty());
            let offset = lone.map(|at| self.column(at).saturating_sub(column));
            self.style.lone_brace = offset.map(|offset| [offset, inset]).or(self.style.lone_brace);
            self.style.always_braces |= brace.is_some() && body.len() == 1;
            self.style.unit = Some(inset.saturating_sub(offset.unwrap_or(0)))
                .filter(|own| *own > 0)
                .unwrap_or(self.style.unit);
            if let Some(word) = closer(node).filter(|_| !is_labelled(node)).map(|own| source.of(own)) {
                self.style.end_do =
                    word[..word.to_ascii_lowercase().find("do").map_or(0, |at| at + 2)].into();
            }
        }
    }

    /// `from` is where the text before them ends. Gives where the last ends.
    fn items(
        &self,
        nodes: &[Node<'a>],
        mut from: usize,
        column: usize,
    ) -> Result<(Vec<Item>, usize), Declined> {
        let (source, mut items) = (self.source, Vec::new());
        for &whole in nodes {
            let node = whole
                .named_child(0)
                .filter(|own| self.loops.contains(own) && as_statement(*own) == whole)
                .unwrap_or(whole);
            let (start, line) = (source.range(whole).start, line_of(whole));
            let lead = match source.text[from.min(start)..start].rsplit_once('\n') {
                // The label of a loop's last statement goes with the loop's.
                Some((above, indent)) if source.dialect.is_fortran() => {
                    format!(
                        "{}\n{}",
                        above.trim_start_matches([' ', ';']),
                        indent.replace(|own: char| own.is_ascii_digit(), " ")
                    )
                }
                Some((above, indent)) => format!("{above}\n{indent}"),
                None if source.text[from.min(start)..start].contains("/*") => {
                    format!("\n{}{}", self.style.indent(column), source.text[from..start].trim_start())
                }
                None => format!("\n{}", self.style.indent(column)),
            };
            let end = self.end(whole);
            let kind = match self.loops.contains(&node) {
                true => Kind::Compound(self.compound(node, column)?.into()),
                false
                    if node.kind() == "statement_label"
                        || shares_label(node)
                        || node.kind() == "labeled_statement" =>
                {
                    return Err(format!("line {line} has a label, which would have to move"));
                }
                false => Kind::Statement(self.statement(node, start..end)),
            };
            let trail = source.remark(end);
            // A loop may end on the line of its body or of the loop around it, whose comment is written once.
            let is_shared = self.loops.contains(&node) && (shares_label(node) || self.ends_in_body(node));
            from = trail.end;
            items.push(Item {
                lead,
                trail: if is_shared { String::new() } else { source.text[trail].into() },
                column,
                kind,
            });
        }
        Ok((items, from))
    }

    fn ends_in_body(&self, node: Node<'a>) -> bool {
        let reaches_end = |last: &Node<'a>| match shares_label(*last) {
            true => self.ends_in_body(*last),
            false => self.end(*last) >= self.end(node),
        };
        self.statements(node).last().is_some_and(reaches_end)
    }

    fn statement(&self, node: Node, range: Range<usize>) -> Statement {
        let span = span_of(node);
        let uses = self.scope.facts.uses.iter().filter(|each| span.contains(&each.span.start));
        let kinds = ["expression_statement", "assignment_statement", "declaration", "let_declaration"];
        Statement {
            text: self.source.text[range].into(),
            lines: lines_of(node),
            uses: uses.cloned().collect(),
            declared: declarations::read(self.source, node),
            is_simple: kinds.contains(&node.kind()) && descendants(node).all(|own| own.kind() != "block"),
        }
    }

    /// `siblings` is the column of the statements beside it.
    fn compound(&self, node: Node<'a>, siblings: usize) -> Result<Compound, Declined> {
        let (source, range, statements) = (self.source, self.source.range(node), self.statements(node));
        let (mut control, place) = Control::read(source, node, &self.variables)?;
        self.scope.describe(&mut control, &self.variables);
        let opened = match braces(node) {
            Some(block) => source.range(block).start + 1,
            None if source.dialect.is_fortran() => place.end,
            None => place.end + source.text[place.end..].find(')').map_or(0, |at| at + 1),
        };
        let (remark, first) =
            (source.remark(opened), statements.first().map_or(range.end, |own| source.range(*own).start));
        let is_one_line = !source.text[opened..first].contains('\n');
        let column = if is_one_line { siblings + self.style.unit } else { self.column(first) };
        let (body, from) = self.items(&statements, remark.end, column)?;
        let close = match braces(node) {
            Some(block) => source.range(block).end - 1,
            None => closer(node).map_or(from, |own| source.range(own).start),
        };
        let (tail, indent) = source.text[from.min(close)..close].rsplit_once('\n').unwrap_or_default();
        let has_close = braces(node).is_some() || source.dialect.is_fortran();
        let is_plain = !is_one_line && !is_labelled(node) && (!has_close || from <= source.line_start(close));
        let shell = is_plain.then(|| Shell {
            before: source.text[range.start..place.start].into(),
            after: source.text[place.end..opened].into(),
            close: if has_close {
                format!("\n{indent}{}", &source.text[close..range.end])
            } else {
                String::new()
            },
            inset: column.saturating_sub(siblings),
        });
        Ok(Compound {
            head: Head::Loop(control),
            shell,
            remark: source.text[remark.clone()].into(),
            tail: tail.into(),
            body,
            ranges: [place, remark],
        })
    }
}

/// Fails on what the parser, or a move, might get wrong.
fn check(source: &Source, node: Node) -> Result<(), Declined> {
    let is_unclear = |own: &Node| own.is_error() || own.is_missing() || is_function(*own);
    let is_long_string = |own: &Node| own.kind().ends_with("string_literal") && lines_of(*own).count() > 1;
    let unclear = descendants(node)
        .find(|own| is_unclear(own) || is_long_string(own))
        .or(node.has_error().then_some(node));
    match unclear {
        Some(own) => {
            Err(format!("line {} could not be parsed; a macro may hide its structure", line_of(own)))
        }
        None if ["goto", "go"].iter().any(|word| source.dialect.mentions(source.of(node), word)) => {
            Err(format!("the loop at line {} has a `goto`", line_of(node)))
        }
        None => Ok(()),
    }
}

impl Region {
    /// Each nest has its loops from the outermost inward, and the nests follow each other.
    pub(super) fn read<'a>(scope: &'a Scope<'a>, nests: &[Vec<Node<'a>>]) -> Result<Self, Declined> {
        let (source, dialect) = (scope.source, scope.source.dialect);
        let tops = Vec::from_iter(nests.iter().map(|own| as_statement(own[0])));
        let (first, last) = (tops[0], tops[tops.len() - 1]);
        let siblings = first.parent().map_or_else(Vec::new, children);
        if !tops.iter().all(|own| siblings.contains(own)) || !tops.is_sorted_by_key(Node::start_byte) {
            return Err("the loops do not follow each other in one block".into());
        }
        let is_between = |own: &Node| (first.start_byte()..=last.start_byte()).contains(&own.start_byte());
        let mut roots = Vec::from_iter(
            siblings.into_iter().filter(|own| is_between(own) && own.kind() != "preproc_call"),
        );
        let (mut loops, mut depth) = (nests.concat(), 0);
        while let Some(parent) = last_parent(&roots) {
            (roots, depth) = (vec![parent], depth + 1);
            loops.insert(0, parent);
        }
        roots.iter().try_for_each(|own| check(source, *own))?;
        let directive = Directive::of(source, nests[0][0])?;
        let whole = source.range(roots[0]).start..source.range(roots[roots.len() - 1]).end;
        let indents = || source.text[source.line_start(whole.start)..whole.end].lines().map(indentation);
        let has_tabs = !dialect.is_fixed_form
            && indents().any(|own| own.contains('\t'))
            && indents().all(|own| !own.starts_with(' '));
        let style = Style::plain(dialect, DEFAULT_INDENT, has_tabs);
        let variables =
            nests.iter().flatten().filter_map(|own| Header::of(source.file, *own).variable).collect();
        let mut reader = Reader { scope, source, loops, variables, style };
        reader.learn_style();
        let column = reader.column(whole.start).max(if dialect.is_fixed_form { MARGIN } else { 0 });
        let line_start = source.line_start(whole.start);
        let starts_line = line_start > 0 && source.text[line_start..whole.start].trim_ascii().is_empty();
        let start = if starts_line { line_start - 1 } else { whole.start };
        let (items, end) = reader.items(&roots, start, column)?;
        let is_in_block = dialect.is_fortran()
            || roots[0].parent().is_some_and(|own| {
                matches!(own.kind(), "compound_statement" | "block") || own.kind().starts_with("preproc")
            });
        if directive.is_some() && (depth > 0 || nests.len() > 1) {
            return Err(format!(
                "the directive above line {} would have to hold for other loops too",
                line_of(first)
            ));
        }
        let range = directive.as_ref().map_or(start..end, |own| own.range.start - 1..own.range.end);
        Ok(Self { range, column, is_in_block, depth, items, style: reader.style, directive })
    }

    fn inside(items: &mut Vec<Item>, depth: usize) -> (&mut Vec<Item>, Range<usize>) {
        let is_loop = |own: &Item| matches!(own.kind, Kind::Compound(_));
        let range = items.iter().position(is_loop).unwrap_or(0)
            ..items.iter().rposition(is_loop).map_or(0, |last| last + 1);
        if depth == 0 {
            return (items, range);
        }
        match &mut items[range.start].kind {
            Kind::Compound(own) => Self::inside(&mut own.body, depth - 1),
            _ => unreachable!("each loop around the nests was read as one"),
        }
    }

    /// The nests, and what stands between them.
    pub(super) fn nests(&mut self) -> Vec<Item> {
        let (items, range) = Self::inside(&mut self.items, self.depth);
        items[range].into()
    }

    /// The file with other statements in place of the nests.
    pub(super) fn replaced(mut self, source: &Source, new: Vec<Item>) -> String {
        let (items, range) = Self::inside(&mut self.items, self.depth);
        items.splice(range, new);
        let is_loop = matches!(&self.items[..], [Item { kind: Kind::Compound(own), .. }] if matches!(own.head, Head::Loop(_)));
        if !self.is_in_block && !is_loop {
            self.items = vec![Item::around(Head::Block, self.items)];
        }
        let text = self.style.text(&self.items, self.column);
        let text = if source.text[self.range.start..].starts_with('\n') { &text } else { text.trim_start() };
        edited(source.text, vec![(self.range, text.into())])
    }
}

/// The loop that must be written anew if these statements in it are.
fn last_parent<'t>(statements: &[Node<'t>]) -> Option<Node<'t>> {
    let last = *statements.last()?;
    let is_lone =
        |parent: &Node| parent.child_by_field_name("body") == Some(last) && parent.kind().starts_with("for_");
    last.parent().filter(|parent| is_loop(*parent) && (is_lone(parent) || shares_label(last)))
}
