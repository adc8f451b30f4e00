//! A finding's steps, as an edit of one source file.

use std::ops::RangeInclusive;

use stridescope_program::rewrite::{Declined, Extent, Files, Recipe, Step, rewrite};

use super::deferred::Deferred;

#[derive(Debug, Clone, PartialEq)]
pub struct Rewrite {
    pub file: String,
    /// Of the loops to edit, or of the statements that make them.
    pub lines: RangeInclusive<u32>,
    /// The variables whose values pick the elements of a written array. Other values may make two of those one.
    pub subscript_inputs: Vec<String>,
    /// For the loops as they stand, and for where that fails.
    pub(super) recipe: Result<Recipe, Declined>,
    pub(super) deferred: Option<Deferred>,
}

impl Rewrite {
    /// For a file in which the loops have moved down.
    pub(crate) fn moved(&self, lines: i64) -> Self {
        let recipe = self.recipe.clone().map(|own| own.moved(lines));
        Self { recipe, deferred: self.deferred.as_ref().map(|own| own.moved(lines)), ..self.clone() }
    }

    /// The edit that keeps the same loops from running.
    pub(crate) fn omitting(&self) -> Self {
        let recipe = self.recipe.clone().map(|own| Recipe { steps: vec![Step::Omit], ..own });
        Self { recipe, deferred: self.deferred.as_ref().map(Deferred::omitting), ..self.clone() }
    }

    /// The same for two edits that do the same to the same text, wherever that stands.
    pub fn steps(&self) -> String {
        let own = self.moved(-i64::from(*self.lines.start()));
        format!("{:?} {:?}", own.recipe, own.deferred.map(|own| own.main))
    }

    /// The files that the loops may need, with those lines that the trace holds.
    pub(crate) fn excerpts(&self) -> impl Iterator<Item = (&String, &String)> {
        self.deferred.iter().flat_map(|own| own.excerpts.iter())
    }

    pub(crate) fn made_in(
        &self,
        text: &str,
        extent: Extent,
        files: impl Fn() -> Files,
    ) -> Result<String, Declined> {
        let direct = self.recipe.clone().and_then(|own| rewrite(&self.file, text, extent, &own));
        match (direct, &self.deferred) {
            (Err(reason), Some(own)) => own
                .made_in(&self.file, text, extent, &files())
                .map_err(|other| if self.recipe.is_ok() { reason } else { other }),
            (result, _) => result,
        }
    }
}
