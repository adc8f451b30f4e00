//! The statements to edit, as text with its comments. Only the loops that a change is about are taken apart.

use std::ops::{Range, RangeInclusive};

use super::control::Control;
use super::tokens::{Dialect, MARGIN, is_directive};
use crate::syntax::{Role, Use};

#[derive(Debug, Clone)]
pub(super) struct Item {
    /// The blank lines, comments and indentation before it. It starts with a line break.
    pub(super) lead: String,
    /// The comment on its last line.
    pub(super) trail: String,
    /// Where it and its siblings were indented to.
    pub(super) column: usize,
    pub(super) kind: Kind,
}

#[derive(Debug, Clone)]
pub(super) enum Kind {
    Statement(Statement),
    Compound(Box<Compound>),
    /// Whole lines, which are never indented anew.
    Verbatim(String),
}

#[derive(Debug, Clone)]
pub(super) struct Statement {
    pub(super) text: String,
    pub(super) lines: RangeInclusive<u32>,
    pub(super) uses: Vec<Use>,
    pub(super) declared: Vec<Declarator>,
    /// Whether it is one assignment or declaration, with nothing inside.
    pub(super) is_simple: bool,
}

#[derive(Debug, Clone)]
pub(super) struct Declarator {
    pub(super) name: String,
    /// As a declaration by itself, up to its value.
    pub(super) head: String,
    pub(super) value: Option<String>,
    /// Its type as a variable that may change, if it is a scalar and that is written.
    pub(super) kind: Option<String>,
}

#[derive(Debug, Clone)]
pub(super) enum Head {
    Loop(Control),
    If(String),
    Block,
}

#[derive(Debug, Clone)]
pub(super) struct Compound {
    pub(super) head: Head,
    /// Without one, it is written in the style of the nest.
    pub(super) shell: Option<Shell>,
    /// The comment on the header's line, and the lines of comment after the last statement.
    pub(super) remark: String,
    pub(super) tail: String,
    pub(super) body: Vec<Item>,
    /// In the file, those of the control and of the remark.
    pub(super) ranges: [Range<usize>; 2],
}

/// What is written around a loop's control and its body.
#[derive(Debug, Clone)]
pub(super) struct Shell {
    pub(super) before: String,
    pub(super) after: String,
    /// Empty where the body is a lone statement without braces.
    pub(super) close: String,
    /// How much deeper the body is indented.
    pub(super) inset: usize,
}

impl Item {
    pub(super) fn new(kind: Kind) -> Self {
        // Further left, fixed form would take it for a label or a comment.
        Self { lead: format!("\n{:MARGIN$}", ""), trail: String::new(), column: MARGIN, kind }
    }

    pub(super) fn line(text: String) -> Self {
        Self::new(Kind::Statement(Statement {
            text,
            lines: 0..=0,
            uses: Vec::new(),
            declared: Vec::new(),
            is_simple: true,
        }))
    }

    pub(super) fn around(head: Head, body: Vec<Self>) -> Self {
        let body = without_gap(body);
        let (remark, tail, ranges) = Default::default();
        Self::new(Kind::Compound(Box::new(Compound { head, shell: None, remark, tail, body, ranges })))
    }

    pub(super) fn in_loop(control: &Control, body: Vec<Self>) -> Self {
        Self::around(Head::Loop(control.clone()), body)
    }

    pub(super) fn statement(&self) -> Option<&Statement> {
        if let Kind::Statement(own) = &self.kind { Some(own) } else { None }
    }

    pub(super) fn uses(&self) -> &[Use] {
        self.statement().map_or(&[], |own| &own.uses)
    }

    pub(super) fn declared(&self) -> &[Declarator] {
        self.statement().map_or(&[], |own| &own.declared)
    }

    pub(super) fn first_line(&self) -> u32 {
        self.statement().map_or(0, |own| *own.lines.start())
    }

    /// Whether it sets or declares a scalar.
    pub(super) fn sets(&self, key: &str) -> bool {
        self.uses().iter().any(|each| each.name == key && each.is_scalar() && each.role != Role::Read)
    }

    pub(super) fn mentions(&self, dialect: Dialect, name: &str) -> bool {
        self.has_text(&|text| dialect.mentions(text, name))
    }

    /// The same, but also as the name of a member.
    pub(super) fn has_word(&self, dialect: Dialect, word: &str) -> bool {
        self.has_text(&|text| dialect.tokens(text).into_iter().any(|own| dialect.key(&text[own]) == word))
    }

    fn has_text(&self, is_wanted: &dyn Fn(&str) -> bool) -> bool {
        match &self.kind {
            Kind::Statement(own) => is_wanted(&own.text),
            Kind::Compound(own) => {
                let head = match &own.head {
                    Head::Loop(control) => &control.text,
                    Head::If(condition) => condition,
                    Head::Block => "",
                };
                is_wanted(head) || own.body.iter().any(|each| each.has_text(is_wanted))
            }
            Kind::Verbatim(_) => false,
        }
    }

    /// Changes a statement's text.
    pub(super) fn edited(&self, edit: &dyn Fn(&str) -> String) -> Self {
        let mut item = self.clone();
        if let Kind::Statement(own) = &mut item.kind {
            own.text = edit(&own.text);
            own.declared.iter_mut().flat_map(|each| &mut each.value).for_each(|value| *value = edit(value));
        }
        item
    }

    /// The lines above it, as an item of their own.
    pub(super) fn take_comments(&mut self) -> Option<Self> {
        let lines = self.lead.drain(..self.lead.rfind('\n')?).collect::<String>();
        Some(Self::new(Kind::Verbatim(lines.strip_prefix('\n')?.into())))
    }

    pub(super) fn has_comment(&self) -> bool {
        !self.lead.trim_ascii().is_empty() || !self.trail.trim_ascii().is_empty()
    }

    pub(super) fn has_directive(&self) -> bool {
        self.lead.lines().any(is_directive)
    }

    /// The value that it gives a scalar, if it does nothing else.
    pub(super) fn value_of(&self, dialect: Dialect, key: &str) -> Option<&str> {
        let own = self.statement().filter(|own| own.is_simple)?;
        own.uses.iter().all(|each| each.name == key || each.role == Role::Read).then_some(())?;
        if let [only] = &own.declared[..] {
            return only.value.as_deref().filter(|_| only.name == key);
        }
        let (name, value) = own.text.split_once('=')?;
        (dialect.key(name) == key).then(|| value.trim_ascii().trim_end_matches(';'))
    }

    /// For a second copy: without comments, but with directives.
    pub(super) fn bare(&self) -> Self {
        let is_kept = |line: &&str| is_directive(line);
        let (above, indent) = self.lead.rsplit_once('\n').unwrap_or_default();
        let directives: String = above.split('\n').filter(is_kept).map(|line| format!("\n{line}")).collect();
        let indent = &indent[..indent.len() - indent.trim_ascii_start().len()];
        Self { lead: format!("{directives}\n{indent}"), trail: String::new(), ..self.clone() }
    }

    /// One declaration for each name that it declares.
    pub(super) fn split(&self) -> Vec<Self> {
        let Some(whole) =
            self.statement().filter(|own| own.declared.len() > 1 && !own.declared[0].head.is_empty())
        else {
            return vec![self.clone()];
        };
        let part = |(number, own): (usize, &Declarator)| {
            let value = own.value.as_ref().map_or(String::new(), |value| format!(" = {value}"));
            let is_others = |each: &Use| {
                each.role != Role::Read
                    && each.name != own.name
                    && whole.declared.iter().any(|other| other.name == each.name)
            };
            let statement = Statement {
                text: format!("{}{value};", own.head),
                uses: whole.uses.iter().filter(|each| !is_others(each)).cloned().collect(),
                declared: vec![own.clone()],
                ..whole.clone()
            };
            Self { kind: Kind::Statement(statement), ..if number == 0 { self.clone() } else { self.bare() } }
        };
        whole.declared.iter().enumerate().map(part).collect()
    }
}

pub(super) fn any_mentions(items: &[Item], dialect: Dialect, name: &str) -> bool {
    items.iter().any(|own| own.mentions(dialect, name))
}

/// Whether a statement may skip the rest of its iteration, or go elsewhere.
pub(super) fn jumps(items: &[Item], dialect: Dialect) -> bool {
    let words = if dialect.is_fortran() { &["cycle", "goto", "go"][..] } else { &["continue", "goto"] };
    words.iter().any(|word| any_mentions(items, dialect, word))
}

/// In a block of their own if they declare anything.
pub(super) fn scoped(items: Vec<Item>) -> Vec<Item> {
    if items.iter().all(|own| own.declared().is_empty()) {
        items
    } else {
        vec![Item::around(Head::Block, items)]
    }
}

/// Without blank lines before the first.
pub(super) fn without_gap(mut items: Vec<Item>) -> Vec<Item> {
    if let Some(first) = items.first_mut() {
        let blank = first.lead.len() - first.lead.trim_ascii_start().len();
        first.lead.drain(..first.lead[..blank].rfind('\n').unwrap_or(0));
    }
    items
}
