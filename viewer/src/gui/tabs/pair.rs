//! Two traces together: the compare tab, and what ties their plots and selections to each other.

use std::sync::Arc;

use egui::{ScrollArea, Ui};
use stridescope_analyzer::compare::{Comparison, compare_advised};
use stridescope_analyzer::explore::{Link, Plane, Subject};

use crate::gui::document::Page;
use crate::gui::plot::View;
use crate::gui::session::Session;
use crate::gui::shell::Shell;
use crate::gui::task::{Memo, Task};

#[derive(Default)]
pub(super) struct TracePair {
    comparison: Task<(), Comparison>,
    pages: Memo<(), Vec<Page>>,
    /// For data, and for code.
    links: Option<[Link; 2]>,
}

impl TracePair {
    pub(crate) fn update(&mut self, shell: &mut Shell, sessions: &[Session]) {
        let [first, second] = sessions else { return };
        let [Some(old), Some(new)] = [first, second].map(|session| session.advice.latest()) else { return };
        let is_compared = self.comparison.want(shell, "Comparing", &(), || {
            let files = [first, second].map(|session| Arc::clone(&session.file));
            let advice = [old, new].map(Arc::clone);
            move || compare_advised(&[&files[0], &files[1]], &[&advice[0], &advice[1]])
        });
        if let Some((first, second)) =
            first.explorer().zip(second.explorer()).filter(|_| is_compared && self.links.is_none())
        {
            let is_same = |a: &Subject, b: &Subject| self.counterpart(0, a).as_ref() == Some(b);
            let axes = [[first.data_axis(), second.data_axis()], [first.code_axis(), second.code_axis()]];
            self.links = Some(axes.map(|axes| Link::new(axes, is_same)));
        }
    }

    pub(crate) fn ui(&mut self, ui: &mut Ui, shell: &mut Shell, sessions: &[Session]) {
        if sessions.len() < 2 {
            return shell.explain(
                ui,
                "One trace is open",
                "Choose File, then Compare with; or run: stridescope view A.db B.db",
            );
        }
        let Some(comparison) = self.comparison.latest() else {
            return shell.explain(
                ui,
                "Comparing",
                "The two traces' functions, loops and arrays are being matched.",
            );
        };
        let pages =
            self.pages.get((), || Page::all_of(crate::compare::document(comparison), sessions[0].facts()));
        shell.side = 0;
        ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
            ui.set_max_width(ui.available_width() - 8.0);
            for page in pages {
                page.ui(ui, shell, &sessions[0]);
                ui.separator();
            }
        });
    }

    /// Time is carried as a part of each run.
    pub(crate) fn carry(&self, plane: Plane, side: usize, view: View) -> View {
        let Some([data, code]) = &self.links else { return view };
        let links = if plane == Plane::DataCode { [Some(data), Some(code)] } else { [None, Some(data)] };
        View([0, 1].map(|axis| {
            let carried = view.0[axis].map(|end| links[axis].map_or(end, |link| link.carry(side, end)));
            if carried[0] < carried[1] { carried } else { view.0[axis] }
        }))
    }

    pub(crate) fn counterpart(&self, side: usize, subject: &Subject) -> Option<Subject> {
        match subject {
            Subject::Function(_) => Some(subject.clone()),
            Subject::Array(array) => {
                let row =
                    self.comparison.latest()?.arrays.iter().find(|row| row.indexes[side] == Some(*array))?;
                row.indexes[1 - side].map(Subject::Array)
            }
            _ => None,
        }
    }
}
