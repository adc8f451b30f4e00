//! The flat profiles, the miss-ratio curve, and the sections of the report.

use std::sync::Arc;

use egui::{Panel, ScrollArea, Ui};
use stridescope_analyzer::clusters;
use stridescope_analyzer::explore::{Subject, Tables};
use stridescope_lab::report;
use stridescope_store::facts::Facts;

use crate::document::{Block, Columns, Document, Tone};
use crate::gui::counts::{self, with_counts};
use crate::gui::document::{Page, chart_ui};
use crate::gui::grid::Grid;
use crate::gui::session::Session;
use crate::gui::shell::Shell;
use crate::gui::task::{Memo, Task};
use crate::report::memory::curve_chart;
use crate::wording::bytes_cell;

const LISTED_ROWS: usize = 9;

#[derive(Default)]
pub(super) struct Report {
    profiles: Profiles,
    document: Task<(), Result<Document, String>>,
    pages: Memo<(), Vec<Page>>,
    /// `None` for the profiles.
    page: Option<usize>,
}

/// By function, by array and by line.
#[derive(Default)]
struct Profiles(Memo<u64, [Grid<Option<Subject>>; 3]>);

fn profiles(facts: &Facts, tables: &Tables) -> [Grid<Option<Subject>>; 3] {
    let functions = Columns::of(&tables.functions)
        .left("function", |(name, _)| name.as_deref().unwrap_or("unknown code"));
    let (functions, of_functions) = with_counts(functions, facts, |(_, counts)| Some(counts));
    let array = |index: &Option<usize>| index.map(|index| &facts.arrays[index]);
    let arrays = Columns::of(&tables.arrays)
        .left("array", |(index, _)| array(index).map_or("unnamed data", |array| &array.name))
        .right("size", |(index, _)| array(index).map(|array| bytes_cell(array.bytes)).unwrap_or_default());
    let (arrays, of_arrays) = with_counts(arrays, facts, |(_, counts)| Some(counts));
    [
        Grid::of("By function", functions, |(name, _)| name.clone().map(Subject::Function))
            .with_bars(of_functions),
        Grid::of("By array", arrays, |(index, _)| index.map(Subject::Array)).with_bars(of_arrays),
        counts::line_grid("By line", facts, &tables.profile.lines),
    ]
}

impl Report {
    pub(crate) fn ui(&mut self, ui: &mut Ui, shell: &mut Shell, session: &Session) {
        // The report is about the whole run, so the session's clusters serve only while nothing narrows them.
        let clusters = session.clusters().filter(|_| session.clustering.has(&clusters::Options::default()));
        if let Some(advice) = session.advice.latest().filter(|_| session.clustering.version() > 0) {
            self.document.want(shell, "Writing the report", &(), || {
                let (file, advice, clusters) =
                    (Arc::clone(&session.file), Arc::clone(advice), clusters.cloned());
                move || {
                    let report = match clusters {
                        Some(clusters) => report::Report::with(&file, &advice, &clusters).map_err(Into::into),
                        None => report::Report::of(&file),
                    };
                    report
                        .map(|report| crate::report::document(&file, &report))
                        .map_err(|error: clusters::Error| error.to_string())
                }
            });
        }
        let mut pages = match self.document.latest().map(AsRef::as_ref) {
            Some(Ok(document)) => {
                self.pages.get((), || Page::all_of(document.clone(), session.facts())).iter_mut().collect()
            }
            _ => Vec::new(),
        };
        self.page = self.page.or((!session.has_trace()).then_some(0));
        let frame = egui::Frame::new().inner_margin(egui::Margin { right: 8, ..Default::default() });
        Panel::left("sections").frame(frame).exact_size(150.0).resizable(false).show(ui, |ui| {
            ScrollArea::vertical().show(ui, |ui| {
                ui.with_layout(egui::Layout::top_down_justified(egui::Align::LEFT), |ui| {
                    if session.has_trace() {
                        ui.selectable_value(&mut self.page, None, "Memory profile");
                    }
                    for (index, page) in pages.iter().enumerate() {
                        let tone = if page.tone == Tone::Muted { Tone::Muted } else { Tone::Plain };
                        ui.selectable_value(
                            &mut self.page,
                            Some(index),
                            egui::RichText::new(&page.title).color(shell.palette.tone(tone)),
                        );
                    }
                    if let Some(Err(error)) = self.document.latest().map(AsRef::as_ref) {
                        ui.colored_label(shell.palette.red, error);
                    }
                });
            });
        });
        egui::Frame::new().inner_margin(egui::Margin { left: 10, ..Default::default() }).show(ui, |ui| {
            ScrollArea::vertical().id_salt(self.page).auto_shrink(false).show(ui, |ui| {
                ui.set_max_width(ui.available_width() - 8.0);
                match self.page.map(|index| pages.get_mut(index)) {
                    Some(page) => page.into_iter().for_each(|page| page.ui(ui, shell, session)),
                    None => self.profiles.ui(ui, shell, session),
                }
            });
        });
    }
}

impl Profiles {
    fn ui(&mut self, ui: &mut Ui, shell: &mut Shell, session: &Session) {
        let (facts, Some(tables)) = (session.facts(), session.tables.latest()) else { return };
        let [functions, arrays, lines] = self.0.get(session.tables.version(), || profiles(facts, tables));
        let rows = if ui.ctx().content_rect().height() > 900.0 { 2 * LISTED_ROWS } else { LISTED_ROWS };
        let grid_ui = |ui: &mut Ui, shell: &mut Shell, grid: &mut Grid<Option<Subject>>, note: &str| {
            grid.title_ui(ui, shell, |ui, shell| _ = shell.note(ui, counts::basis(session, note)));
            grid.linked_ui(ui, shell, session, Some(rows));
        };
        ui.columns_const(|[left, right]| {
            grid_ui(left, shell, functions, "Double-click a row for its source.");
            grid_ui(right, shell, arrays, "An access to several arrays is shared among them.");
        });
        ui.add_space(8.0);
        match session.advice.latest().map(|advice| curve_chart(facts, advice)) {
            Some(Some(Block::Chart(chart))) => chart_ui(ui, shell, &chart),
            Some(_) => {
                let reason = match facts.run.cache {
                    None => "it needs every access, and this trace holds only samples",
                    Some(_) => "the run had too few misses to draw one",
                };
                ui.label(shell.muted(format!("No miss-ratio curve: {reason}.")));
            }
            None => {}
        }
        ui.add_space(8.0);
        grid_ui(ui, shell, lines, "");
    }
}
