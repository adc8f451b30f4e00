//! The page that shows while no trace is open.

use std::path::{Path, PathBuf};

use egui::{RichText, ScrollArea, Ui};

use super::files::{self, Settings};
use super::record::RecordPanel;
use super::shell::{Request, Shell};

const LISTED_TRACES: usize = 8;
const WIDTH: f32 = 760.0;

#[derive(Default)]
pub(super) struct StartPage {
    pub record: RecordPanel,
    traces_here: Option<Vec<PathBuf>>,
}

impl StartPage {
    /// For when the user comes back to it.
    pub(crate) fn refresh(&mut self) {
        self.traces_here = None;
        self.record.take_focus();
    }

    pub(crate) fn ui(&mut self, ui: &mut Ui, shell: &mut Shell, settings: &mut Settings) {
        let (side, bottom) =
            (((ui.available_width() - WIDTH) / 2.0).clamp(0.0, 2000.0), ui.max_rect().bottom());
        ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
            ui.horizontal(|ui| {
                ui.add_space(side);
                ui.vertical(|ui| {
                    ui.set_max_width(WIDTH.min(ui.available_width()));
                    ui.add_space(8.0);
                    ui.label(RichText::new("stridescope").size(32.0));
                    let purpose = "Which loop wastes the cache, how to change it, and what that gains.";
                    if self.record.is_unused() {
                        ui.label(shell.muted(purpose).size(15.0));
                        ui.add_space(10.0);
                    }
                    self.record.ui(ui, shell, settings, bottom);
                    match self.record.is_running() {
                        true => self.traces_here = None,
                        false => self.traces_ui(ui, shell, &settings.recent),
                    }
                });
            });
        });
    }

    fn traces_ui(&mut self, ui: &mut Ui, shell: &mut Shell, recent: &[PathBuf]) {
        let list = || files::listing(Path::new(".")).0.into_iter().map(PathBuf::from).collect();
        let here = self.traces_here.get_or_insert_with(list);
        ui.separator();
        ui.horizontal(|ui| {
            ui.label("If you have a trace already, drop it on this window, or");
            if ui.button("Open a trace…").clicked() {
                shell.requests.push(Request::ChooseFile { to_compare: false });
            }
        });
        let lists = [("Recent", recent), ("In the current folder", &here[..])];
        ui.columns(2, |columns| {
            for (ui, (title, paths)) in columns.iter_mut().zip(lists.iter().filter(|list| !list.1.is_empty()))
            {
                ui.with_layout(egui::Layout::top_down(egui::Align::LEFT), |ui| {
                    ui.label(shell.muted(*title));
                    for path in paths.iter().take(LISTED_TRACES) {
                        if ui.link(path.to_string_lossy()).clicked() {
                            shell.requests.push(Request::Open(vec![path.clone()]));
                        }
                    }
                });
            }
        });
    }
}
