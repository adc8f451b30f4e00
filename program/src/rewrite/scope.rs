//! What the function around a nest says of its variables, and what an edit adds to that function.

use tree_sitter::Node;

use super::control::{Control, is_unsigned};
use super::declarations::Declared;
use super::source::{Declined, Source, ancestors};
use super::tokens::is_name;
use super::tree::Item;
use crate::syntax::language::{Language, children, descendants, is_function, span_of};
use crate::syntax::{Function, Use, takes_in};

/// What must be done outside the nest.
#[derive(Default)]
pub(super) struct Needs {
    /// Lines for the end of Fortran's specification part.
    pub(super) declarations: Vec<String>,
    pub(super) headers: Vec<&'static str>,
    /// Variables that may have lost their last use.
    pub(super) unused: Vec<String>,
}

pub(super) struct Scope<'a> {
    pub(super) source: &'a Source<'a>,
    pub(super) function: Node<'a>,
    /// The outermost loop to edit.
    pub(super) nest: Node<'a>,
    pub(super) facts: &'a Function,
    /// The variables that the nest's macros use without being given them.
    pub(super) hidden: &'a [String],
    pub(super) needs: Needs,
    made: Vec<String>,
}

const SIGNED: [&str; 9] =
    ["int", "long", "signed", "ptrdiff_t", "ssize_t", "int32_t", "int64_t", "intptr_t", "register"];
const NARROW: [&str; 6] = ["char", "short", "int8_t", "int16_t", "uint8_t", "uint16_t"];

impl<'a> Scope<'a> {
    pub(super) fn new(source: &'a Source, nest: Node<'a>, facts: &'a Function, hidden: &'a [String]) -> Self {
        let function = ancestors(nest).find(|own| is_function(*own)).unwrap_or(nest);
        Self { source, function, nest, facts, hidden, needs: Needs::default(), made: Vec::new() }
    }

    pub(super) fn declared(&self, name: &str) -> Option<Declared<'a>> {
        Declared::find(self.source, self.nest, name)
    }

    pub(super) fn kind(&self, name: &str) -> Option<String> {
        self.declared(name)?.kind(self.source)
    }

    pub(super) fn kind_of(&self, control: &Control) -> Option<String> {
        control.declared.clone().or_else(|| self.kind(&control.variable))
    }

    pub(super) fn is_int(&self, name: &str) -> bool {
        let inside = descendants(self.nest)
            .filter(|own| self.source.dialect.mentions(self.source.of(*own), name))
            .last();
        Declared::find(self.source, inside.unwrap_or(self.nest), name)
            .and_then(|own| own.kind(self.source))
            .is_some_and(|own| own == "int")
    }

    /// A statement that makes a new variable a copy of another.
    pub(super) fn define(&mut self, name: &str, other: &str) -> Result<Item, Declined> {
        let (kind, unknown) = (self.kind(other), || format!("the type of `{other}` is not in plain sight"));
        Ok(Item::line(match self.source.dialect.language {
            Language::Rust => format!("let {name} = {other};"),
            Language::Cpp => format!("const auto {name} = {other};"),
            Language::C => format!("{} {name} = {other};", kind.ok_or_else(unknown)?).replace("* ", "*"),
            Language::Fortran => {
                kind.iter().for_each(|kind| self.declare(kind, name));
                format!("{name} = {other}")
            }
        }))
    }

    /// Whether a term of a bound is plainly of a signed type. A member, a call or a macro may be of any.
    fn has_sign(&self, term: &str, indices: &[String]) -> bool {
        let is_signed_type = |kind: String| {
            kind.split_whitespace()
                .all(|word| word == "const" || SIGNED.contains(&word.trim_start_matches("std::")))
        };
        let mut tokens = self.source.dialect.tokens(term).into_iter().map(|own| &term[own]);
        tokens.all(|own| match is_name(own) {
            true => {
                SIGNED.contains(&own)
                    || indices.iter().any(|index| index == own)
                    || self.kind(own).is_some_and(is_signed_type)
            }
            false => !own.contains(['u', 'U']),
        })
    }

    /// Notes what the types of a loop's variable and bounds allow. `indices` are the nest's variables.
    pub(super) fn describe(&self, control: &mut Control, indices: &[String]) {
        let Some(kind) = self.kind_of(control).filter(|_| control.dialect.is_c_family()) else { return };
        let words = || kind.trim_start_matches("std::").split_whitespace();
        // A template's type may be any of those.
        let is_parameter = |word: &str| {
            let mut lists = ancestors(self.function).filter(|own| own.kind() == "template_declaration");
            let has = |list: Node| control.dialect.mentions(self.source.of(list), word);
            !SIGNED.contains(&word)
                && !is_unsigned(word)
                && lists.any(|own| own.child_by_field_name("parameters").is_some_and(has))
        };
        // One unsigned term makes the whole comparison unsigned.
        let mut terms = control.computed.iter().flat_map(|own| &own.terms);
        control.has_signed_variable = words().all(|word| SIGNED.contains(&word));
        control.is_signed = control.has_signed_variable && terms.all(|own| self.has_sign(&own.text, indices));
        if words().any(|word| NARROW.contains(&word) || ["float", "double"].contains(&word))
            || kind.ends_with('*')
            || words().any(is_parameter)
        {
            control.bounds = None;
        }
    }

    /// A name that the file does not have yet.
    pub(super) fn fresh(&mut self, wanted: &str) -> String {
        self.first_free(&[wanted.into()])
    }

    pub(super) fn fresh_index(&mut self) -> String {
        self.first_free(&["i", "j", "k", "m"].map(|own| self.source.dialect.keyword(own)))
    }

    /// Keeps a name from being taken for a fresh one.
    pub(super) fn reserve(&mut self, name: &str) -> String {
        self.made.push(name.into());
        name.into()
    }

    fn first_free(&mut self, wanted: &[String]) -> String {
        let (source, dialect) = (self.source, self.source.dialect);
        let others = descendants(source.file.tree.root_node())
            .filter(|own| is_function(*own) && *own != self.function);
        let is_around = |own: &Node| ancestors(self.function).any(|outer| outer == *own);
        // The variables of other functions do not matter, but their names do.
        let apart =
            others.filter(|own| !is_around(own) && !ancestors(*own).any(|outer| outer == self.function));
        let bodies =
            Vec::from_iter(apart.map(|own| source.range(own)).map(|own| source.line_end(own.start)..own.end));
        let is_free = |name: &String| {
            let places = dialect.places(source.text, name);
            !self.made.contains(name)
                && places.iter().all(|own| bodies.iter().any(|body| body.contains(&own.start)))
        };
        let mut names = wanted.iter().cloned().chain((2..).map(|number| format!("{}{number}", wanted[0])));
        let name = names.find(is_free).unwrap_or_default();
        self.reserve(&name)
    }

    /// A new loop over the starts of another's tiles.
    pub(super) fn outer_loop(&mut self, control: &Control) -> Result<Control, Declined> {
        let (name, dialect, kind) = (&control.variable, control.dialect, self.kind_of(control));
        let name = self.fresh(&if name.len() == 1 {
            name.repeat(2)
        } else {
            format!("{name}_{}", dialect.keyword("tile"))
        });
        if dialect.is_fortran() {
            let kind = kind.clone().unwrap_or_else(|| dialect.keyword("integer"));
            self.declare(&kind, &name);
        } else if dialect.is_c_family() && kind.is_none() {
            return Err(format!("the type of `{}` is not in plain sight", control.variable));
        }
        Ok(control.renamed(&name, kind.filter(|_| dialect.is_c_family())))
    }

    /// In Fortran.
    pub(super) fn declare(&mut self, kind: &str, declarator: &str) {
        let is_old = self.source.dialect.is_fixed_form && !kind.contains(',');
        let head = format!("{kind} {}", if is_old { "" } else { ":: " });
        match self.needs.declarations.iter_mut().find(|own| own.starts_with(&head)) {
            Some(known) => *known += &format!(", {declarator}"),
            None => self.needs.declarations.push(head + declarator),
        }
    }

    /// Whether the value that the nest leaves in a variable from outside it may be used.
    pub(super) fn is_used_later(&self, name: &str) -> bool {
        let (dialect, key, span) = (self.source.dialect, self.source.dialect.key(name), span_of(self.nest));
        let is_own = |each: &&Use| each.is_scalar() && each.name == key;
        let around = self
            .facts
            .loops
            .iter()
            .rposition(|own| own.span == span)
            .and_then(|own| self.facts.loops[own].parent);
        let is_automatic = dialect.is_rust()
            || self.declared(name).is_some_and(|own| own.is_automatic(self.source, self.function));
        !is_automatic
            || takes_in(self.facts.uses.iter().filter(|each| each.span.start >= span.end).filter(is_own))
            || self.facts.loops_from(around).any(|outer| takes_in(self.facts.uses_in(outer).filter(is_own)))
    }

    /// Fails unless all that the nest does with a variable is done under its name.
    pub(super) fn check_in_sight(&self, name: &str) -> Result<(), Declined> {
        let (source, dialect) = (self.source, self.source.dialect);
        let mentions = |node: &Node| dialect.mentions(source.of(*node), name);
        let takes_address = |own: Node| match own.kind() {
            "pointer_expression" | "reference_expression" => {
                source.of(own).starts_with('&')
                    && children(own).last().is_some_and(|inner| source.of(*inner) == name)
            }
            "lambda_expression" | "closure_expression" => mentions(&own),
            _ => false,
        };
        let outside =
            || descendants(self.function).filter(|own| !self.nest.byte_range().contains(&own.start_byte()));
        let is_called = |own: &Node| {
            let called = own.named_child(0).and_then(|head| head.child_by_field_name("name"));
            is_function(*own)
                && called.is_some_and(|called| dialect.mentions(source.of(self.nest), source.of(called)))
        };
        let is_global = dialect.is_c_family()
            && self.declared(name).is_some_and(|own| !own.is_automatic(source, self.function));
        let is_declared_inside = self.facts.uses.iter().any(|each| {
            each.name == name
                && each.role == crate::syntax::Role::Declare
                && span_of(self.nest).contains(&each.span.start)
        }) && self.declared(name).is_none();
        let is_hidden = self.hidden.contains(&dialect.key(name))
            || is_global
            || !is_declared_inside && outside().any(takes_address)
            || outside().skip(1).filter(is_called).any(|own| mentions(&own));
        if is_hidden {
            Err(format!("a macro, a pointer or a callee may use `{name}` without naming it here"))
        } else {
            Ok(())
        }
    }

    /// With an amount added to a loop's variable.
    pub(super) fn shifted(&self, text: &str, name: &str, amount: i64) -> String {
        let dialect = self.source.dialect;
        dialect
            .shifted(text, name, amount, &|callee| dialect.is_c_family() && self.declared(callee).is_none())
    }
}
