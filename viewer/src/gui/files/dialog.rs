//! Chooses a file to open or save, or a folder. It is drawn in the window itself, because a cluster that is reached
//! through `ssh -X` has no desktop to provide one.

use std::path::{Path, PathBuf};

use egui::{Button, Id, Key, Modal, ScrollArea, TextEdit, Ui};

use crate::gui::shell::Shell;

pub(in crate::gui) enum Purpose {
    Open,
    Compare,
    Folder,
    Save(Vec<u8>),
}

pub(in crate::gui) struct Dialog {
    pub purpose: Purpose,
    folder: PathBuf,
    traces: Vec<String>,
    folders: Vec<String>,
    name: String,
    is_new: bool,
    /// Why the last choice did not work.
    pub trouble: Option<String>,
    /// The file that the user has been told exists.
    to_replace: Option<PathBuf>,
}

impl Dialog {
    pub(crate) fn new(purpose: Purpose, folder: &Path, name: String) -> Self {
        let (folder, (traces, folders)) =
            (folder.canonicalize().unwrap_or_else(|_| folder.into()), super::listing(folder));
        Self { purpose, folder, traces, folders, name, is_new: true, trouble: None, to_replace: None }
    }

    fn enter(&mut self, folder: PathBuf) {
        (self.traces, self.folders) = super::listing(&folder);
        self.folder = folder.canonicalize().unwrap_or(folder);
    }

    /// `Some` once the user has decided: the file, or `None` to cancel.
    pub(crate) fn ui(&mut self, shell: &Shell) -> Option<Option<PathBuf>> {
        let modal = Modal::new(Id::unique("file dialog")).show(&shell.ctx, |ui| {
            ui.set_width(520.0);
            let (title, verb) = match self.purpose {
                Purpose::Open => ("Open a trace", "Open"),
                Purpose::Compare => ("Compare with another trace", "Compare"),
                Purpose::Folder => ("The program's working folder", "Choose"),
                Purpose::Save(_) if self.to_replace == Some(self.path()) => ("Save as", "Replace"),
                Purpose::Save(_) => ("Save as", "Save"),
            };
            ui.heading(title);
            ui.add(egui::Label::new(shell.muted(self.folder.to_string_lossy())).truncate());
            let is_picked = shell.palette.card().inner_margin(4).show(ui, |ui| self.entries_ui(ui)).inner;
            let field = TextEdit::singleline(&mut self.name)
                .hint_text("A name or a path")
                .desired_width(f32::INFINITY);
            let field = ui.add(field).accessible_name("File name");
            let is_entered = field.lost_focus() && ui.input(|input| input.key_pressed(Key::Enter));
            if std::mem::take(&mut self.is_new) || is_entered {
                field.request_focus();
            }
            if let Some(trouble) = &self.trouble {
                ui.colored_label(shell.palette.red, trouble);
            }
            let has_choice = !self.name.is_empty() || matches!(self.purpose, Purpose::Folder);
            let buttons =
                ui.horizontal(|ui| [ui.add_enabled(has_choice, Button::new(verb)), ui.button("Cancel")]);
            let [is_confirmed, is_cancelled] = buttons.inner.map(|button| button.clicked());
            match is_picked || is_confirmed || is_entered {
                true => self.confirm().map(Some),
                false => is_cancelled.then_some(None),
            }
        });
        if modal.should_close() { Some(None) } else { modal.inner }
    }

    fn path(&self) -> PathBuf {
        match self.name.strip_prefix("~/").zip(std::env::home_dir()) {
            Some((rest, home)) => home.join(rest),
            None => self.folder.join(&self.name),
        }
    }

    fn confirm(&mut self) -> Option<PathBuf> {
        let path = self.path();
        self.trouble = None;
        if matches!(self.purpose, Purpose::Folder) {
            let folder = path.canonicalize().ok().filter(|path| path.is_dir());
            self.trouble = folder.is_none().then(|| format!("there is no folder {}", path.display()));
            return folder;
        }
        if path.is_dir() {
            self.enter(path);
            self.name.clear();
            return None;
        }
        let would_replace = matches!(self.purpose, Purpose::Save(_)) && path.exists();
        if would_replace && self.to_replace.replace(path.clone()).as_ref() != Some(&path) {
            self.trouble = Some(format!("{} exists; replace it, or choose another name", self.name));
            return None;
        }
        Some(path)
    }

    /// Says whether a trace was clicked.
    fn entries_ui(&mut self, ui: &mut Ui) -> bool {
        let (mut next_folder, mut is_picked) = (None, false);
        ScrollArea::vertical().max_height(240.0).min_scrolled_height(240.0).auto_shrink(false).show(
            ui,
            |ui| {
                ui.with_layout(egui::Layout::top_down_justified(egui::Align::LEFT), |ui| {
                    for name in self
                        .traces
                        .iter()
                        .filter(|_| matches!(self.purpose, Purpose::Open | Purpose::Compare))
                    {
                        if ui.selectable_label(false, name).clicked() {
                            (self.name, is_picked) = (name.clone(), true);
                        }
                    }
                    for name in [".."].into_iter().chain(self.folders.iter().map(String::as_str)) {
                        if ui.selectable_label(false, format!("{name}/")).clicked() {
                            next_folder = Some(self.folder.join(name));
                        }
                    }
                });
            },
        );
        next_folder.into_iter().for_each(|folder| self.enter(folder));
        is_picked
    }
}
