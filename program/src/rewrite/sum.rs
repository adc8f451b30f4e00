//! An affine expression over terms of the source, which it keeps as they were written.

use std::ops::{Add, Sub};

use tree_sitter::Node;

use super::source::Source;
use super::tokens::{Dialect, is_name};
use crate::syntax::expressions::operator_of;
use crate::syntax::language::children;

#[derive(Debug, Clone)]
pub(super) struct Term {
    pub(super) key: String,
    pub(super) text: String,
    pub(super) factor: i64,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Sum {
    pub(super) terms: Vec<Term>,
    pub(super) constant: i64,
}

impl PartialEq for Sum {
    fn eq(&self, other: &Self) -> bool {
        (self.clone() - other).as_constant() == Some(0)
    }
}

impl Add<&Sum> for Sum {
    type Output = Self;

    fn add(mut self, other: &Self) -> Self {
        for term in &other.terms {
            match self.terms.iter_mut().find(|own| own.key == term.key) {
                Some(own) => own.factor = own.factor.saturating_add(term.factor),
                None => self.terms.push(term.clone()),
            }
        }
        self.terms.retain(|own| own.factor != 0);
        self.plus(other.constant)
    }
}

impl Sub<&Sum> for Sum {
    type Output = Self;

    fn sub(self, other: &Self) -> Self {
        self + &other.times(-1)
    }
}

/// In parentheses, unless it binds as tightly as a name.
pub(super) fn tight(dialect: Dialect, text: &str) -> String {
    let mut depth = 0;
    let is_tight = dialect.tokens(text).into_iter().map(|own| &text[own]).all(|token| {
        depth += i32::from(matches!(token, "(" | "[")) - i32::from(matches!(token, ")" | "]"));
        depth > 0 || token != "as" && is_name(&format!("_{token}")) || matches!(token, ")" | "]" | "." | ":")
    });
    if is_tight { text.into() } else { format!("({text})") }
}

impl Sum {
    pub(super) fn term(dialect: Dialect, text: &str) -> Self {
        Self { terms: vec![Term { key: dialect.key(text), text: text.into(), factor: 1 }], constant: 0 }
    }

    pub(super) fn of(source: &Source, node: Node) -> Self {
        let (parts, text) = (children(node), source.of(node));
        let whole = || Self::term(source.dialect, text);
        let is_binary = matches!(node.kind(), "binary_expression" | "math_expression");
        match (&parts[..], operator_of(node)) {
            _ if let Some(number) = text.parse::<i32>().ok().filter(|own| own.to_string() == text) => {
                Self::default().plus(number.into())
            }
            ([inner], _) if matches!(node.kind(), "parenthesized_expression" | "initializer_list") => {
                Self::of(source, *inner)
            }
            ([left, right], "+") if is_binary => Self::of(source, *left) + &Self::of(source, *right),
            ([left, right], "-") if is_binary => Self::of(source, *left) - &Self::of(source, *right),
            ([inner], "-") => Self::of(source, *inner).times(-1),
            (_, "*" | "/" | "%" | "**") if is_binary => whole(),
            _ if is_binary || node.kind() == "conditional_expression" => {
                Self::term(source.dialect, &format!("({text})"))
            }
            _ => whole(),
        }
    }

    pub(super) fn plus(mut self, number: i64) -> Self {
        self.constant = self.constant.saturating_add(number);
        self
    }

    pub(super) fn times(&self, factor: i64) -> Self {
        let terms =
            self.terms.iter().map(|own| Term { factor: own.factor.saturating_mul(factor), ..own.clone() });
        Self { terms: terms.collect(), constant: self.constant.saturating_mul(factor) }
    }

    pub(super) fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub(super) fn factor_of(&self, key: &str) -> i64 {
        self.terms.iter().find(|own| own.key == key).map_or(0, |own| own.factor)
    }

    /// What is added, and what is subtracted.
    pub(super) fn sides(&self) -> [Self; 2] {
        [self.clone(), self.times(-1)].map(|Self { mut terms, constant }| {
            terms.retain(|own| own.factor > 0);
            Self { terms, constant: constant.max(0) }
        })
    }

    pub(super) fn subtracts(&self) -> bool {
        self.sides()[1].as_constant() != Some(0)
    }

    pub(super) fn text(&self) -> String {
        let words = |side: &Self| {
            let term = |own: &Term| match own.factor {
                1 => own.text.clone(),
                factor if is_name(&own.text) => format!("{factor} * {}", own.text),
                factor => format!("{factor} * ({})", own.text),
            };
            let constant = (side.constant != 0).then(|| side.constant.to_string());
            Vec::from_iter(side.terms.iter().map(term).chain(constant))
        };
        let [added, subtracted] = self.sides().each_ref().map(words);
        match (added.is_empty(), subtracted.is_empty()) {
            (true, true) => "0".into(),
            (true, false) => format!("-{}", subtracted.join(" - ")),
            _ => [vec![added.join(" + ")], subtracted].concat().join(" - "),
        }
    }
}
