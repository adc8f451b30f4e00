//! The source and the machine code, with the counts of each line.

use std::ops::Range;

use egui::{ComboBox, Panel, Ui};
use stridescope_analyzer::explore::{CodeLine, Listing, SourceFile, Subject, Tables, Usage};
use stridescope_store::facts::{Facts, Site, file_name};

use crate::document::{Cell, Columns, Tone};
use crate::gui::counts;
use crate::gui::grid::Grid;
use crate::gui::session::Session;
use crate::gui::shell::Shell;
use crate::gui::task::Memo;
use crate::gui::text::language_of;
use crate::gui::words;
use crate::units::{printable, short_array, shortened};
use crate::wording::exact_cell;

const OFFERED_FILES: usize = 200;

/// An instruction's address and source line.
type CodeKey = (u64, Option<Subject>);

#[derive(Default)]
pub(super) struct Source {
    /// Indexes into the tables' files and listings; `None` where the selection has none.
    file: Option<usize>,
    listing: Option<usize>,
    /// The versions of the tables and of the highlight that were last followed.
    followed: Option<[u64; 2]>,
    source_grid: Memo<(u64, usize), Grid<Option<Subject>>>,
    code_grid: Memo<(u64, usize), Grid<CodeKey>>,
}

/// The columns that source and machine code share, and which of them hold counts.
fn usage_columns<'u, T: Copy>(
    rows: impl IntoIterator<Item = T>,
    facts: &Facts,
    usage: impl Fn(T) -> Option<&'u Usage>,
) -> (Columns<T>, Range<usize>) {
    let (columns, counted) = counts::with_counts(Columns::of(rows), facts, |row| Some(&usage(row)?.counts));
    let array = |row| usage(row)?.array_name.as_deref().map(|name| short_array(name, 26));
    let stride = |own: &Usage| counts::stride_cell(own.stride_bytes, &own.counts);
    let columns = columns.right("stride", |row| usage(row).map(stride).unwrap_or_default());
    (columns.left("array", |row| array(row).unwrap_or_default()), counted)
}

fn line_cell(number: Option<u32>) -> Cell {
    number.map(|number| exact_cell(f64::from(number)).toned(Tone::Muted)).unwrap_or_default()
}

fn source_grid(facts: &Facts, file: &SourceFile) -> Grid<Option<Subject>> {
    // `None` stands for lines that are left out.
    let mut rows = Vec::from_iter(file.lines.first().map(Some));
    for [before, line] in file.lines.array_windows() {
        let has_gap = before.number + 1 < line.number && (line.text.is_some() || before.text.is_some());
        rows.extend(has_gap.then_some(None).into_iter().chain([Some(line)]));
    }
    let (columns, counted) = usage_columns(rows, facts, |line| line?.usage.as_ref());
    let columns = columns.right("line", |line| line_cell(line.map(|line| line.number))).left(
        "source",
        |line| match line.map(|line| &line.text) {
            Some(Some(text)) => text.replace('\t', "    ").into(),
            Some(None) => Cell::from("(text not stored)").toned(Tone::Muted),
            None => Cell::from("…").toned(Tone::Muted),
        },
    );
    let grid = Grid::of("Source", columns, |line| Some(Subject::Line(file.path.clone(), line?.number)));
    grid.with_bars(counted).with_code(language_of(&file.path))
}

fn code_grid(facts: &Facts, listing: &Listing) -> Grid<CodeKey> {
    let place = |line: &CodeLine| {
        line.location.map(|at| &facts.locations[at]).and_then(|at| at.file.clone().zip(at.line))
    };
    let tone = |line: &CodeLine| {
        if line.executions == 0 && line.usage.is_none() { Tone::Muted } else { Tone::Plain }
    };
    let (columns, counted) = usage_columns(&listing.lines, facts, |line| line.usage.as_ref());
    let columns = columns
        .right("line", |line| line_cell(place(line).map(|(_, number)| number)))
        .right("runs", |line| {
            if line.executions == 0 { Cell::default() } else { counts::count_cell(line.executions) }
        })
        .right("address", |line| {
            Cell::number(line.address as f64, format!("{:#x}", line.address)).toned(Tone::Muted)
        })
        .left("instruction", |line| Cell::from("│ ".repeat(line.depth) + &line.text).toned(tone(line)));
    let key = |line: &CodeLine| (line.address, place(line).map(|(file, number)| Subject::Line(file, number)));
    Grid::of("Machine code", columns, key).with_bars(counted).with_code("")
}

fn choice_ui<'n>(
    ui: &mut Ui,
    name: &str,
    chosen: &mut Option<usize>,
    names: impl Iterator<Item = &'n str> + Clone,
) {
    let shown = |name: &str| shortened(&printable(name), 70);
    let current = chosen.and_then(|index| names.clone().nth(index)).map_or("Choose".into(), shown);
    let choice = ComboBox::from_id_salt(name).selected_text(current).height(400.0).show_ui(ui, |ui| {
        for (index, name) in names.take(OFFERED_FILES).enumerate() {
            ui.selectable_value(chosen, Some(index), shown(name));
        }
    });
    choice.response.accessible_name(name);
}

/// Where the tab should look: at the selection, or else at the worst line.
struct Focus<'f> {
    line: Option<Subject>,
    site: Option<&'f Site>,
}

impl<'f> Focus<'f> {
    fn of(session: &'f Session, tables: &Tables) -> Self {
        let facts = session.facts();
        let site = session.highlight.worst_site().map(|site| &facts.sites[site]);
        let line = match &session.selection {
            Some(line @ Subject::Line(..)) => Some(line.clone()),
            Some(_) => site.and_then(|site| words::subject_of(facts, site)),
            None => tables.profile.lines.iter().find_map(|line| {
                let file = line.file.clone().filter(|file| facts.source_lines.contains_key(file));
                Some(Subject::Line(file?, line.line?))
            }),
        };
        Self { line, site }
    }

    fn is_at(&self, facts: &Facts, listing: &Listing, line: &CodeLine) -> bool {
        match (self.site, &self.line) {
            (Some(site), _) => {
                site.process == listing.process && site.instruction_address == Some(line.address)
            }
            (None, Some(Subject::Line(file, number))) => (line.location.map(|at| &facts.locations[at]))
                .is_some_and(|at| at.line == Some(*number) && at.file.as_ref() == Some(file)),
            _ => false,
        }
    }
}

impl Source {
    pub(crate) fn ui(&mut self, ui: &mut Ui, shell: &mut Shell, session: &Session) {
        let (facts, version) = (session.facts(), session.tables.version());
        let Some(tables) = session.tables.latest() else { return };
        if tables.files.is_empty() && tables.listings.is_empty() {
            let reason = "This trace holds neither. Build the program with -g and trace it again, or import with --exe.";
            return shell.explain(ui, "No source or machine code", reason);
        }
        let versions = [version, session.highlight_version];
        let focus = (self.followed.replace(versions) != Some(versions)).then(|| Focus::of(session, tables));
        if let Some(focus) = &focus {
            let is_own =
                |file: &SourceFile| matches!(&focus.line, Some(Subject::Line(path, _)) if *path == file.path);
            let holds =
                |listing: &Listing| listing.lines.iter().any(|line| focus.is_at(facts, listing, line));
            let first = |count: usize| (session.selection.is_none() && count > 0).then_some(0);
            self.file = tables.files.iter().position(is_own);
            self.listing = tables.listings.iter().position(holds).or(first(tables.listings.len()));
        }
        let frame = egui::Frame::new().inner_margin(egui::Margin { top: 6, ..Default::default() });
        let share = if facts.source_lines.is_empty() { 0.75 } else { 0.45 };
        Panel::bottom("machine code")
            .frame(frame)
            .resizable(true)
            .default_size(share * ui.available_height())
            .min_size(100.0)
            .show(ui, |ui| {
                self.code_ui(ui, shell, session, tables, focus.as_ref());
                ui.allocate_space(ui.available_size());
            });

        let paths = tables.files.iter().map(|file| file_name(&file.path));
        let Some(index) = self.file else {
            ui.horizontal(|ui| {
                ui.label(egui::RichText::new("Source").size(15.0));
                choice_ui(ui, "Source file", &mut self.file, paths);
            });
            return shell.explain(
                ui,
                "No source for this code",
                "Build the program with -g, and trace it where its source files are.",
            );
        };
        let grid = self.source_grid.get((version, index), || source_grid(facts, &tables.files[index]));
        grid.title_ui(ui, shell, |ui, shell| {
            choice_ui(ui, "Source file", &mut self.file, paths);
            let note =
                counts::basis(session, "Strides are in bytes, and belong to each line's worst access.");
            shell.note(ui, note).on_hover_text(&tables.files[index].path);
        });
        if let Some(focus) = &focus {
            grid.reveal(|key| key.is_some() && *key == focus.line);
        }
        let is_marked = |key: &Option<Subject>| session.marks(key);
        if let Some((line, _)) = grid.rows_ui(ui, shell, None, is_marked) {
            shell.select(line.clone());
        }
    }

    fn code_ui(
        &mut self,
        ui: &mut Ui,
        shell: &mut Shell,
        session: &Session,
        tables: &Tables,
        focus: Option<&Focus>,
    ) {
        let (facts, names) = (session.facts(), tables.listings.iter().map(|listing| listing.name.as_str()));
        let Some(index) = self.listing else {
            ui.horizontal(|ui| {
                ui.label(egui::RichText::new("Machine code").size(15.0));
                choice_ui(ui, "Function", &mut self.listing, names);
            });
            let reason = "A trace keeps the code of the functions that have 1% of its accesses or misses.";
            return shell.explain(ui, "No machine code here", reason);
        };
        let listing = &tables.listings[index];
        let grid = self.code_grid.get((session.tables.version(), index), || code_grid(facts, listing));
        grid.title_ui(ui, shell, |ui, shell| {
            choice_ui(ui, "Function", &mut self.listing, names);
            ui.label(shell.muted("Each upright line is a loop.").small());
        });
        let focused =
            focus.and_then(|focus| listing.lines.iter().find(|line| focus.is_at(facts, listing, line)));
        if let Some(address) = focused
            .filter(|_| session.selection.is_some())
            .map(|line| line.address)
            .or(listing.worst_address.filter(|_| grid.is_new()))
        {
            grid.reveal(|(own, _)| *own == address);
        }
        let is_marked = |(address, line): &CodeKey| {
            session.highlight.covers_instruction(listing.process, *address)
                || line.is_some() && *line == session.selection
        };
        if let Some(((_, line), _)) = grid.rows_ui(ui, shell, None, is_marked) {
            shell.select(line.clone().or_else(|| Some(Subject::Function(listing.name.clone()))));
        }
    }
}
