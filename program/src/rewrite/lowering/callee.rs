//! A function that is being inlined, and what its call becomes.

use std::collections::BTreeSet;

use tree_sitter::Node;

use super::names::{declared_in, mentions, renamed, variables};
use crate::rewrite::scope::Scope;
use crate::rewrite::source::{Declined, Edit, Source, ancestors};
use crate::syntax::language::{descendants, is_loop};
use crate::syntax::root_of;
use crate::syntax::{Function, Role};

pub(super) struct Callee<'a> {
    pub(super) source: &'a Source<'a>,
    pub(super) node: Node<'a>,
    pub(super) name: String,
    pub(super) facts: &'a Function,
}

/// What a call becomes.
#[derive(Default)]
pub(super) struct Expansion<'a> {
    /// The statements that set the parameters.
    pub(super) bindings: Vec<String>,
    /// The callee's statements, and the edits that make them the caller's.
    pub(super) statements: Vec<Node<'a>>,
    pub(super) edits: Vec<Edit>,
    /// What stands for the call afterwards.
    pub(super) value: Option<String>,
    /// The names that the callee declares, its parameters among them.
    pub(super) own_names: BTreeSet<String>,
}

impl Callee<'_> {
    pub(super) fn refusal(&self, reason: &str) -> Declined {
        format!("`{}` would have to be inlined, and {reason}", self.name)
    }

    /// Whether it sets a variable, or else a member or an element of it.
    pub(super) fn sets(&self, key: &str) -> bool {
        self.facts.uses.iter().any(|each| each.writes() && root_of(&each.name) == key)
    }

    /// Whether a parameter that is passed by value may not keep that value.
    pub(super) fn changes(&self, key: &str) -> bool {
        let lends = |own: &Node| own.parent().is_some_and(|own| self.source.of(own).starts_with('&'));
        let is_own =
            |name: &str| name == key || name.strip_prefix(key).is_some_and(|rest| rest.starts_with('.'));
        self.facts.uses.iter().any(|each| each.is_scalar() && each.role != Role::Read && is_own(&each.name))
            || mentions(self.source, self.node, key)
                .iter()
                .any(|own| lends(own) && !self.source.dialect.is_rust())
    }

    /// In C, C++ and Rust: a name for one of its variables that hides none of the caller's.
    pub(super) fn local(&self, scope: &mut Scope, call: Node, key: &str) -> String {
        let is_index = |own: Node| {
            is_loop(own)
                && crate::syntax::loops::Header::of(self.source.file, own).bound_names.contains(&key.into())
        };
        let is_scoped = descendants(self.node).any(is_index)
            && mentions(self.source, self.node, key).into_iter().all(|own| ancestors(own).any(is_index));
        let outermost =
            ancestors(call).filter(|own| is_loop(*own) && own.start_byte() >= scope.nest.start_byte()).last();
        let around = outermost.unwrap_or(if is_scoped { call } else { scope.function });
        match mentions(scope.source, around, key).is_empty() {
            true => scope.reserve(key),
            false if key.len() == 1 && is_scoped => scope.fresh_index(),
            false => scope.fresh(key),
        }
    }

    /// Gives each variable that its body declares such a name.
    pub(super) fn rename_locals(&self, scope: &mut Scope, call: Node, body: Node, into: &mut Expansion) {
        let locals = Vec::from_iter(
            declared_in(self.source, body).into_iter().filter(|own| !into.own_names.contains(own)),
        );
        variables(self.source, body).iter().for_each(|own| _ = scope.reserve(self.source.of(*own)));
        for key in locals {
            let new = self.local(scope, call, &key);
            into.edits.extend(
                mentions(self.source, body, &key).into_iter().map(|own| renamed(self.source, own, &new)),
            );
            into.own_names.insert(key);
        }
    }
}
