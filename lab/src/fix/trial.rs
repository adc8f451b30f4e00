//! What is built and timed as one, and which changes belong together.

use std::collections::BTreeMap;
use std::path::PathBuf;

use stridescope_analyzer::advice::{Finding, Legality};
use stridescope_analyzer::patch::{Change, Patch};

use super::pairs::MIN_SPEEDUP;
use super::report::Attempt;

pub(super) struct Trial<'f> {
    /// Of one file.
    pub(super) findings: Vec<&'f Finding>,
    pub(super) attempt: Attempt,
    pub(super) name: PathBuf,
    pub(super) original: Vec<u8>,
    pub(super) patch: Patch,
}

impl<'f> Trial<'f> {
    pub(super) fn changes<'t>(
        &'t self,
        traced: &'t Patch,
    ) -> impl Iterator<Item = (Change<'t>, &'t Finding)> {
        self.findings.iter().filter_map(move |own| {
            let rewrite = own.rewrite.as_ref().ok()?;
            Some((Change { rewrite, name: &self.name, original: &self.original, traced }, *own))
        })
    }

    /// Takes in another's change, unless that edits the same loops.
    pub(super) fn join(&mut self, other: Self, traced: &Patch) {
        let Some(Ok(patch)) = other.changes(traced).next().and_then(|(own, _)| self.patch.with(&own)) else {
            return;
        };
        let (attempt, is_first) = (&mut self.attempt, self.findings.len() == 1);
        attempt.change += &format!(
            "{} {}",
            if is_first { ", and likewise at" } else { "," },
            other.attempt.line.unwrap_or(0)
        );
        attempt.changes_rounding |= other.attempt.changes_rounding;
        if attempt.assumptions != other.attempt.assumptions {
            attempt.assumptions = "each hunk says what it assumes, and whether rounding changes".into();
        }
        self.patch = patch;
        self.findings.extend(other.findings);
    }
}

/// The cleared findings of each function that has several which would each be lost in the noise.
pub(super) fn siblings(all: &[Finding]) -> Vec<Vec<&Finding>> {
    let is_small = |own: &&Finding| {
        own.legality == Legality::NoDependenceSeen && 1.0 / (1.0 - own.saving()) < MIN_SPEEDUP
    };
    let mut groups: BTreeMap<_, Vec<&Finding>> = BTreeMap::new();
    for own in all.iter().filter(is_small) {
        if let (Ok(rewrite), Some(place)) = (&own.rewrite, &own.outermost_loop) {
            groups.entry((&rewrite.file, &place.function)).or_default().push(own);
        }
    }
    groups.values_mut().for_each(|group| group.sort_by_key(|own| own.place.line));
    groups.into_values().filter(|group| group.len() > 1).collect()
}

/// The changes to the same accesses belong together.
pub(super) fn rivals(all: &[Finding]) -> Vec<Vec<&Finding>> {
    let mut groups: Vec<Vec<&Finding>> = Vec::new();
    for own in all {
        match groups.iter_mut().find(|group| group[0].is_rival_of(own)) {
            Some(group) => group.push(own),
            None => groups.push(vec![own]),
        }
    }
    groups
}
