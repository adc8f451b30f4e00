//! The steps that prepare for another, in the rewriter's terms, and what keeps them from it.

use std::collections::BTreeSet;

use stridescope_program::rewrite::{self, Declined};
use stridescope_program::syntax::{Role, Use};

use super::{Plan, Side, Step};
use crate::advice::source::SourceLoop;

/// What the code shows of the calls in some loops.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Calls {
    /// The functions that the compiler did not inline.
    pub(super) real: BTreeSet<String>,
    /// Whether the loops keep a variable in memory that is not their function's.
    pub(super) keep_value: bool,
}

impl Calls {
    /// One that may keep a running index out of the source's sight. The proof has seen to those that the compiler left
    /// as calls, and to what they keep in memory.
    pub(super) fn unclear<'s>(&self, top: &'s SourceLoop) -> Option<&'s Use> {
        let mut all = top.uses().filter(|each| each.role == Role::Call);
        all.find(|call| self.keep_value || !call.only_stores && !self.real.contains(&call.name))
    }
}

pub(super) fn unclear_source(call: Option<&Use>) -> Declined {
    match call.filter(|each| !each.name.is_empty()) {
        Some(call) => format!("`{}` may change variables in ways that the source does not show", call.name),
        None => "the source does not show all that the loops do; a macro may hide it".into(),
    }
}

/// A step that makes another legal, in the source's terms, or nothing where the rewrite takes it by itself. `None` for
/// a step of another kind. Without `calls`, part of the nest is not in plain sight.
pub(super) fn preparation(
    step: &Step,
    top: &SourceLoop,
    calls: Option<&Calls>,
) -> Option<Result<Vec<rewrite::Step>, Declined>> {
    Some(match step.clone() {
        Step::ComputeIndex { variable: Some(name) } | Step::Sink { variable: Some(name), .. } => {
            Ok(vec![rewrite::Step::Compute(name)])
        }
        Step::ExpandScalar { variable: Some(name), .. } => Ok(vec![rewrite::Step::Expand(name)]),
        Step::ExpandArray { variable: Some(name), .. } => Ok(vec![rewrite::Step::Save(name)]),
        Step::ComputeIndex { .. } if calls.is_some_and(|own| own.unclear(top).is_none()) => Ok(Vec::new()),
        Step::SplitOff { side, lines, .. } => {
            Ok(vec![rewrite::Step::SplitOff { lines, is_after: side == Side::After }])
        }
        Step::Separate { lines, .. } if !lines.is_empty() => Ok(Vec::new()),
        Step::Shift { by_first: false, .. } | Step::Contract { .. } | Step::Fuse { .. } => Ok(Vec::new()),
        Step::Shift { .. } => Err("the source does not show how the loops' indices align".into()),
        Step::ExpandArray { .. } => Err("a small array would have to be saved for each iteration".into()),
        Step::ComputeIndex { .. } | Step::Sink { .. } | Step::ExpandScalar { .. } | Step::Separate { .. } => {
            let call = calls.and_then(|own| own.unclear(top));
            Err(unclear_source(call.or(top.uses().find(|each| each.role == Role::Call))))
        }
        _ => return None,
    })
}

/// For each of so many kernels to merge.
pub(super) fn delays(plan: &Plan, count: usize) -> Vec<i64> {
    let mut all = vec![0; count];
    for step in &plan.steps {
        if let Step::Shift { kernel, iterations, .. } = step {
            all[*kernel] += iterations;
        }
    }
    all
}

/// The variables that the macros in some loops use without being given them.
pub(super) fn hidden<'s>(tops: impl Iterator<Item = &'s SourceLoop>) -> Vec<String> {
    let implied = tops.flat_map(SourceLoop::uses).filter(|each| each.is_implied && each.is_scalar());
    implied.map(|each| each.name.clone()).collect()
}
