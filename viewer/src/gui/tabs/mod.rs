//! The tabs. Each is a function of a session and of its own few options.

mod cube;
mod findings;
mod loops;
mod overlaps;
mod pair;
mod report;
mod source;
mod timeline;

use egui::Ui;
use stridescope_analyzer::clusters;
use stridescope_analyzer::explore::{Colouring, Plane, Subject};

use super::plot::View;
use super::session::Session;
use super::shell::Shell;
use super::tab::Tab;

/// The state of every tab, for one trace.
#[derive(Default)]
struct Views {
    findings: findings::Findings,
    loops: loops::Loops,
    overlaps: overlaps::Overlaps,
    timeline: timeline::Timeline,
    cube: cube::Cube,
    source: source::Source,
    report: report::Report,
}

#[derive(Default)]
pub(super) struct Tabs {
    pub clustering: clusters::Options,
    colouring: Colouring,
    sides: [Views; 2],
    overlap_views: [View; 2],
    timeline_views: [View; 2],
    pair: pair::TracePair,
}

impl Tabs {
    pub(crate) fn ui(&mut self, ui: &mut Ui, shell: &mut Shell, tab: Tab, sessions: &[Session], side: usize) {
        self.pair.update(shell, sessions);
        shell.side = side;
        let (session, own) = (&sessions[side], &mut self.sides[side]);
        if tab != Tab::Report && !session.has_trace() {
            let reason = "This study did not run its `memory` section. The report tab has the sections that it did run.";
            return shell.explain(ui, "No trace in this file", reason);
        }
        ui.push_id(tab.name(), |ui| match tab {
            Tab::Findings => own.findings.ui(ui, shell, session),
            Tab::Loops => own.loops.ui(ui, shell, session),
            Tab::Cube => own.cube.ui(ui, shell, session),
            Tab::Source => own.source.ui(ui, shell, session),
            Tab::Report => own.report.ui(ui, shell, session),
            Tab::Compare => self.pair.ui(ui, shell, sessions),
            Tab::Overlaps | Tab::Timeline => {}
        });
        let plane = match tab {
            Tab::Overlaps => {
                let own = &mut self.sides[side].overlaps;
                own.panel_ui(ui, shell, session, &mut self.clustering, sessions.len() > 1);
                Plane::DataCode
            }
            Tab::Timeline => Plane::TimeData,
            _ => return,
        };
        ui.columns(sessions.len(), |columns| {
            for (side, (ui, session)) in columns.iter_mut().zip(sessions).enumerate() {
                shell.side = side;
                let layout = egui::Layout::top_down(egui::Align::LEFT);
                ui.scope_builder(egui::UiBuilder::new().id_salt(side).layout(layout), |ui| {
                    if sessions.len() > 1 {
                        ui.label(egui::RichText::new(session.name()).size(15.0));
                    }
                    self.plot_ui(ui, shell, session, plane);
                });
            }
        });
    }

    /// Moving one trace's plot moves the other's to the same data.
    fn plot_ui(&mut self, ui: &mut Ui, shell: &mut Shell, session: &Session, plane: Plane) {
        let (side, own) = (shell.side, &mut self.sides[shell.side]);
        let views = if plane == Plane::DataCode { &mut self.overlap_views } else { &mut self.timeline_views };
        let before = views[side];
        match plane {
            Plane::DataCode => own.overlaps.plot_ui(ui, shell, session, &mut views[side]),
            Plane::TimeData => own.timeline.ui(ui, shell, session, &mut self.colouring, &mut views[side]),
        }
        if views[side] != before {
            views[1 - side] = self.pair.carry(plane, side, views[side]);
            ui.ctx().request_repaint();
        }
    }

    /// What a subject of one trace is in the other.
    pub(crate) fn counterpart(&self, side: usize, subject: &Subject) -> Option<Subject> {
        self.pair.counterpart(side, subject)
    }
}
