//! For the chosen overlap: the loop that carries its reuse, and its finding.

use std::sync::Arc;

use egui::Ui;
use stridescope_analyzer::advice::{Carrier, NamedLoop, carrier};
use stridescope_analyzer::explore::{Subject, ends_of};

use crate::advice::short_place;
use crate::gui::session::Session;
use crate::gui::shell::Shell;
use crate::gui::tab::Tab;
use crate::gui::task::Task;
use crate::units::printable;

#[derive(Default)]
pub(super) struct Reuse {
    /// By the version of the clusters, and the overlap.
    carrier: Task<(u64, usize), Carrier>,
}

fn name(own: &NamedLoop) -> String {
    let variable = own.variable.as_ref().map_or(String::new(), |variable| format!(" `{variable}`"));
    format!("loop{variable} at {}", short_place(&own.place))
}

fn sentence(Carrier { ends, around }: &Carrier) -> String {
    let passes = match ends {
        [Some(from), Some(to)] => format!("The data passes from the {} to the {}. ", name(from), name(to)),
        [Some(only), None] | [None, Some(only)] => {
            format!("The {} shares the data with code outside it. ", name(only))
        }
        [None, None] => String::new(),
    };
    match around {
        Some(around) => format!("{passes}The {} carries the reuse.", name(around)),
        None => format!("{passes}The trace has no loop around both uses."),
    }
}

impl Reuse {
    pub(super) fn ui(&mut self, ui: &mut Ui, shell: &mut Shell, session: &Session) {
        let (Some(Subject::Overlap(index)), Some(clustering)) =
            (session.selection.clone(), session.clusters())
        else {
            return;
        };
        let key = (session.clustering.version(), index);
        self.carrier.want(shell, "Finding the loop", &key, || {
            let (file, all) = (Arc::clone(&session.file), Arc::clone(clustering));
            move || {
                let ends = all.overlaps.get(index).and_then(|own| ends_of(file.facts(), &all.clusters, own));
                ends.map(|(process, ends)| carrier(file.facts(), process, ends)).unwrap_or_default()
            }
        });
        let Some(found) = self.carrier.latest().filter(|_| self.carrier.has(&key)) else { return };
        shell.palette.card().show(ui, |ui| {
            ui.set_width(ui.available_width());
            ui.label(printable(&sentence(found)));
            let findings = session.advice.latest().map_or(&[][..], |advice| &advice.findings);
            let mut own = findings
                .iter()
                .enumerate()
                .filter(|(number, _)| session.highlight.covers(&Subject::Finding(*number)))
                .peekable();
            if own.peek().is_none() && session.advice.latest().is_some() {
                ui.label(shell.muted("It has no finding; the loops tab says why."));
            }
            for (number, finding) in own {
                if ui.link(printable(&format!("Finding {}: {}", number + 1, finding.change))).clicked() {
                    shell.show(Subject::Finding(number), Tab::Findings);
                }
            }
        });
    }
}
