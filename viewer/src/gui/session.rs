//! One open trace: what the analyzer has made of it so far, and what is selected in it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use egui::{ProgressBar, Ui};
use stridescope_analyzer::advice::{Advice, Finding, advise};
use stridescope_analyzer::clusters::{self, Clustering, Filter};
use stridescope_analyzer::explore::{Explorer, Highlight, Subject, Tables};
use stridescope_analyzer::profile::Profile;
use stridescope_analyzer::threads::Threads;
use stridescope_store::TraceFile;
use stridescope_store::facts::Facts;

use super::criteria::Criteria;
use super::shell::Shell;
use super::tab::Tab;
use super::task::Task;
use crate::threads::dependence_sentence;
use crate::units::count;

/// The report has them all.
const LISTED_DEPENDENCES: usize = 3;

pub(super) struct Session {
    pub file: Arc<TraceFile>,
    /// The totals in one line, and then the warnings; empty for a study that traced nothing.
    pub headline: Vec<String>,
    pub ranks: Vec<u32>,
    pub filter: Filter,
    pub advice: Task<(), Advice>,
    pub tables: Task<Filter, Tables>,
    pub clustering: Task<clusters::Options, Option<Arc<Clustering>>>,
    rows: Task<(), Result<Arc<Explorer>, String>>,
    /// Some of the rows of a large trace, to plot until all are read.
    preview: Task<(), Option<Arc<Explorer>>>,
    rows_read: Arc<AtomicU64>,
    pub selection: Option<Subject>,
    pub highlight: Arc<Highlight>,
    /// Goes up whenever the highlight changes.
    pub highlight_version: u64,
    /// The versions of the advice and the clusters that the highlight knows.
    highlighted: [u64; 2],
}

/// What a session starts from; it is slow, so it is made on another thread.
pub(super) fn open(path: &std::path::Path) -> Result<(Arc<TraceFile>, Vec<String>), String> {
    let file = TraceFile::open_any(path).map_err(|error| error.to_string())?;
    let headline = match file.has_trace().map_err(|error| error.to_string())? {
        true => crate::summary::headline(&file, &Profile::of(file.facts())),
        false => String::new(),
    };
    let mut lines: Vec<String> = headline.lines().map(str::to_owned).collect();
    if !file.facts().threading.threads.is_empty() {
        let dependences = Threads::of(&file).map_err(|error| error.to_string())?.dependences;
        lines.extend(
            dependences.iter().take(LISTED_DEPENDENCES).map(|found| dependence_sentence(file.facts(), found)),
        );
    }
    Ok((Arc::new(file), lines))
}

impl Session {
    pub(crate) fn new((file, headline): (Arc<TraceFile>, Vec<String>)) -> Self {
        Self {
            ranks: file.facts().ranks(),
            file,
            headline,
            filter: Filter::default(),
            advice: Task::default(),
            tables: Task::default(),
            clustering: Task::default(),
            rows: Task::default(),
            preview: Task::default(),
            rows_read: Arc::default(),
            selection: None,
            highlight: Arc::default(),
            highlight_version: 0,
            highlighted: [0; 2],
        }
    }

    /// Starts afresh but for the advice, which does not depend on the rows.
    pub(crate) fn forget_rows(&mut self) {
        let advice = std::mem::take(&mut self.advice);
        *self = Self { advice, ..Self::new((Arc::clone(&self.file), self.headline.clone())) };
    }

    pub(crate) fn facts(&self) -> &Facts {
        self.file.facts()
    }

    pub(crate) fn has_trace(&self) -> bool {
        !self.headline.is_empty()
    }

    pub(crate) fn name(&self) -> String {
        self.file.path().file_name().unwrap_or_default().to_string_lossy().into()
    }

    pub(crate) fn explorer(&self) -> Option<&Arc<Explorer>> {
        self.rows.latest()?.as_ref().as_ref().ok()
    }

    pub(crate) fn clusters(&self) -> Option<&Arc<Clustering>> {
        self.clustering.latest()?.as_ref().as_ref()
    }

    /// Whether a table's row about this belongs to the selection.
    pub(crate) fn marks(&self, subject: &Option<Subject>) -> bool {
        subject.as_ref().is_some_and(|subject| self.highlight.covers(subject))
    }

    /// The findings, followed by the notes.
    pub(crate) fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.advice.latest().into_iter().flat_map(|advice| advice.findings.iter().chain(&advice.notes))
    }

    /// Reads and replays, beginning with what the tab on show needs.
    fn load(&mut self, shell: &mut Shell, rank: Option<u32>, shows_rows: bool) {
        let shared = || Arc::clone(&self.file);
        let previews = shows_rows && Explorer::is_worth_a_preview(&self.file) && !self.rows.has(&());
        if previews {
            self.preview.want(shell, "Reading the rows", &(), || {
                let file = shared();
                move || Explorer::preview(&file, rank).ok().map(Arc::new)
            });
        }
        let may_read = if shows_rows { !previews || self.preview.has(&()) } else { self.advice.has(&()) };
        if may_read || self.rows.has_begun() {
            self.rows.want(shell, "Reading the rows", &(), || {
                let (file, rows_read) = (shared(), Arc::clone(&self.rows_read));
                move || {
                    Explorer::load(&file, rank, &rows_read).map(Arc::new).map_err(|error| error.to_string())
                }
            });
        }
        if !shows_rows || self.rows.has(&()) || self.advice.has_begun() {
            self.advice.want(shell, "Replaying the hot loops", &(), || {
                let file = shared();
                move || advise(file.facts())
            });
        }
        if !self.rows.has_begun() {
            shell.wait_for("Reading the rows");
        }
    }

    /// Asks for whatever is missing or out of date.
    pub(crate) fn update(
        &mut self,
        shell: &mut Shell,
        criteria: &Criteria,
        options: &clusters::Options,
        tab: Tab,
    ) {
        self.load(shell, criteria.rank, matches!(tab, Tab::Overlaps | Tab::Timeline | Tab::Cube));
        let shared = || Arc::clone(&self.file);
        let explorer = self.explorer().cloned();
        self.filter = criteria.filter(explorer.as_deref());
        self.tables.want(shell, "Adding up the profile", &self.filter, || {
            let (file, filter, explorer) = (shared(), self.filter.clone(), explorer.clone());
            move || {
                Tables::of(file.facts(), &filter, explorer.as_ref().map_or(&[], |explorer| explorer.rows()))
            }
        });
        if let Some(explorer) = explorer {
            let mut options = options.clone();
            options.filter = self.filter.clone();
            self.clustering.want(shell, "Finding clusters", &options, || {
                let (file, options) = (shared(), options.clone());
                move || clusters::cluster(file.facts(), explorer.rows(), &options).ok().map(Arc::new)
            });
        }
        let versions = [self.advice.version(), self.clustering.version()];
        if versions != self.highlighted {
            // New clusters have new numbers.
            let is_gone = |subject: &Subject| {
                versions[1] != self.highlighted[1]
                    && matches!(subject, Subject::Cluster(_) | Subject::Overlap(_))
            };
            let kept = self.selection.clone().filter(|subject| !is_gone(subject));
            self.highlighted = versions;
            self.select(kept);
        }
    }

    pub(crate) fn select(&mut self, subject: Option<Subject>) {
        if subject.is_some() || self.selection.is_some() {
            let advice = self.advice.latest().map(AsRef::as_ref);
            let highlight =
                subject.as_ref().map(|subject| Highlight::of(self.facts(), subject, advice, self.clusters()));
            (self.selection, self.highlight) = (subject, Arc::new(highlight.unwrap_or_default()));
            self.highlight_version += 1;
        }
    }

    /// The rows to plot. Until there are any, `ui` is filled with the progress or the reason.
    pub(crate) fn explorer_or_explain(&self, ui: &mut Ui, shell: &Shell) -> Option<Arc<Explorer>> {
        match self.rows.latest().map(AsRef::as_ref) {
            Some(Ok(explorer)) if !explorer.rows().is_empty() => return Some(Arc::clone(explorer)),
            Some(Ok(_)) => shell.explain(
                ui,
                "No accesses to plot",
                "This file stores no rows. Trace a longer run, with a smaller --every or a wider --function.",
            ),
            Some(Err(error)) => shell.explain(ui, "The rows cannot be read", error),
            None => {
                let (read, all) = (self.rows_read.load(Ordering::Relaxed), self.file.row_count());
                let progress = format!("{} of {}", count(read), count(all));
                let bar = ProgressBar::new(read as f32 / all.max(1) as f32)
                    .desired_width(240.0)
                    .desired_height(6.0);
                let bar_ui = |ui: &mut Ui| ui.add(bar.fill(shell.palette.blue)).accessible_name("Progress");
                let preview = self.preview.latest().and_then(|preview| Option::clone(preview));
                if let Some(preview) = preview.filter(|preview| !preview.rows().is_empty()) {
                    ui.horizontal(|ui| {
                        bar_ui(ui);
                        ui.label(format!("A first look, while the rows are read: {progress}"));
                    });
                    return Some(preview);
                }
                shell.explain(ui, "Reading the rows", &progress);
                ui.vertical_centered(bar_ui);
            }
        }
        None
    }
}
