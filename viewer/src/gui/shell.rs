//! What every part of one frame shares: the colours, the work in progress, and the user's requests.

use std::path::PathBuf;

use egui::{Context, Rect, RichText, Ui};
use stridescope_analyzer::explore::Subject;

use super::tab::Tab;
use super::text::unjoined;
use super::theme::Palette;

pub(super) enum Request {
    /// In the trace on this side.
    Select(usize, Option<Subject>),
    /// The same, and then on this tab.
    Show(usize, Subject, Tab),
    Open(Vec<PathBuf>),
    ChooseFile {
        to_compare: bool,
    },
    /// For the program to run in.
    ChooseFolder,
    /// The name is a suggestion for the file's.
    SavePicture(String, Rect),
    SaveTable(String, Vec<u8>),
    /// As parts of the run.
    FilterTime([f64; 2]),
    Complain(String),
}

pub(super) struct Shell {
    pub ctx: Context,
    pub palette: Palette,
    /// The trace being drawn: 0, or 1 for the second of two.
    pub side: usize,
    pub requests: Vec<Request>,
    pub waiting: Vec<&'static str>,
    /// The plot that "Save picture" saves.
    pub plot: Option<Rect>,
    /// Whether the tab has drawn its main content.
    pub has_picture: bool,
}

impl Shell {
    pub(crate) fn new(ctx: &Context) -> Self {
        let (requests, waiting, palette) = (Vec::new(), Vec::new(), Palette::of(ctx.theme()));
        Self { ctx: ctx.clone(), palette, side: 0, requests, waiting, plot: None, has_picture: false }
    }

    pub(crate) fn select(&mut self, subject: Option<Subject>) {
        self.requests.push(Request::Select(self.side, subject));
    }

    pub(crate) fn show_source(&mut self, subject: Subject) {
        self.show(subject, Tab::Source);
    }

    pub(crate) fn show(&mut self, subject: Subject, tab: Tab) {
        self.requests.push(Request::Show(self.side, subject, tab));
    }

    pub(crate) fn complain(&mut self, message: String) {
        self.requests.push(Request::Complain(message));
    }

    pub(crate) fn wait_for(&mut self, doing: &'static str) {
        self.waiting.push(doing);
    }

    pub(crate) fn add_plot(&mut self, rect: Rect) {
        self.plot = Some(self.plot.map_or(rect, |other| other.union(rect)));
    }

    pub(crate) fn muted(&self, text: impl Into<String>) -> RichText {
        RichText::new(unjoined(&text.into())).color(self.palette.muted)
    }

    /// Small print, cut to the room that is left.
    pub(crate) fn note(&self, ui: &mut Ui, text: impl Into<String>) -> egui::Response {
        ui.add(egui::Label::new(self.muted(text).small()).truncate())
    }

    /// Fills the space that a trace cannot, with the reason.
    pub(crate) fn explain(&self, ui: &mut Ui, title: &str, reason: &str) {
        ui.vertical_centered(|ui| {
            ui.add_space((ui.available_height() / 2.0 - 50.0).clamp(8.0, 260.0));
            ui.set_max_width(ui.available_width().min(620.0));
            ui.heading(title);
            ui.label(self.muted(reason));
        });
    }
}
