//! How clusters look, in every plot that shows them.

use egui::Color32;
use stridescope_analyzer::clusters::Cluster;
use stridescope_analyzer::explore::Subject;
use stridescope_store::facts::{AccessType, Facts};

use super::session::Session;
use super::shell::Shell;

/// What is left of a colour that is not part of the selection.
const DIMMED: f32 = 0.3;

pub(super) fn emphasis(session: &Session, subject: &Subject) -> f32 {
    if session.selection.is_none() || session.highlight.covers(subject) { 1.0 } else { DIMMED }
}

fn has_types(facts: &Facts) -> bool {
    facts.sites.first().is_some_and(|site| !site.lacks_type)
}

/// That of its commonest type of access, and faint outside the selection.
pub(super) fn cluster_colour(shell: &Shell, session: &Session, index: usize, cluster: &Cluster) -> Color32 {
    let commonest = (0..cluster.rows_by_type.len()).rev().max_by_key(|kind| cluster.rows_by_type[*kind]);
    let colour = shell.palette.category(commonest.filter(|_| has_types(session.facts())).unwrap_or(0));
    colour.gamma_multiply(emphasis(session, &Subject::Cluster(index)))
}

pub(super) fn cluster_legend(shell: &Shell, facts: &Facts) -> Vec<(String, Color32)> {
    let names = match has_types(facts) {
        true => {
            AccessType::ALL.map(|kind| format!("mostly {}", super::words::plural(kind).to_lowercase())).into()
        }
        false => vec!["cluster".to_owned()],
    };
    names.into_iter().enumerate().map(|(kind, name)| (name, shell.palette.category(kind))).collect()
}
