//! The outcome of a proof, with its reasons in the user's words.

use crate::advice::finding::Legality;

const MAX_REASONS: usize = 4;
/// How the caveat of a reordered sum ends.
pub(super) const ROUNDING: &str = "so its rounding will change";

/// Why one part of a proof failed.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Objection {
    legality: Legality,
    reason: String,
}

impl Objection {
    pub(super) fn is_blocking(&self) -> bool {
        self.legality == Legality::Blocked
    }

    /// For one that rests on what could not be shown itself.
    pub(super) fn into_doubt(self) -> Self {
        if self.is_blocking() { unknown(format!("it may be that {}", self.reason)) } else { self }
    }
}

/// The part could not be shown.
pub(super) fn unknown(reason: impl Into<String>) -> Objection {
    Objection { legality: Legality::Unknown, reason: reason.into() }
}

/// The run shows that it is false.
pub(super) fn blocked(reason: impl Into<String>) -> Objection {
    Objection { legality: Legality::Blocked, reason: reason.into() }
}

/// One part of a proof. If it holds, it may have a caveat.
pub(super) type Proved = Result<Option<String>, Objection>;

#[derive(Debug, Clone)]
pub(crate) struct Verdict {
    pub(crate) legality: Legality,
    pub(crate) evidence: Vec<String>,
    pub(crate) distinct_arrays: Vec<String>,
    pub(crate) changes_rounding: bool,
}

impl Verdict {
    /// A plan is cleared only if its proof has parts, and all of them hold.
    pub(super) fn of(parts: Vec<Proved>) -> Self {
        let legality_of = |part: &Proved| {
            part.as_ref().map_or_else(|objection| objection.legality, |_| Legality::NoDependenceSeen)
        };
        let legality = parts.iter().map(legality_of).max().unwrap_or(Legality::Unknown);
        let changes_rounding = parts.iter().flatten().flatten().any(|caveat| caveat.ends_with(ROUNDING));
        let mut evidence = Vec::new();
        for reason in parts
            .into_iter()
            .filter(|part| legality_of(part) == legality)
            .filter_map(|part| part.unwrap_or_else(|own| Some(own.reason)))
        {
            evidence.extend((evidence.len() < MAX_REASONS && !evidence.contains(&reason)).then_some(reason));
        }
        Self { legality, evidence, distinct_arrays: Vec::new(), changes_rounding }
    }
}
