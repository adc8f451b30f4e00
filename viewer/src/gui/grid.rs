//! A table that sorts, scrolls, marks the selection and exports itself. Only the rows in sight are drawn.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::Arc;

use egui::text::TextWrapping;
use egui::{Align2, Galley, Layout, Rect, Response, Role, ScrollArea, Sense, Ui, WidgetInfo, pos2, vec2};
use stridescope_analyzer::explore::Subject;
use unicode_width::UnicodeWidthStr;

use super::session::Session;
use super::shell::{Request, Shell};
use super::text::{code_job, fitted, unjoined};
use super::{files, theme};
use crate::document::{Align, Cell, Columns, Table, Tone};
use crate::units::printable;

const ROW_HEIGHT: f32 = 20.0;
const PADDING: f32 = 6.0;
/// Wide enough for most characters of either font.
const CHARACTER_WIDTH: f32 = 7.4;
/// A column of text gives way down to this width before the table scrolls sideways.
const NARROWEST_TEXT: f32 = 112.0;
const LONGEST_TEXT: usize = 400;

/// `K` says what each row is about.
pub(super) struct Grid<K> {
    title: String,
    table: Table,
    keys: Vec<K>,
    natural_widths: Vec<f32>,
    /// The greatest value of each column that has bars behind its numbers.
    bars: Vec<Option<f64>>,
    /// The column that holds code, and its language.
    code: Option<(usize, String)>,
    order: Vec<usize>,
    /// The column, and whether it descends.
    sorting: Option<(usize, bool)>,
    in_sight: Range<usize>,
    to_reveal: Option<usize>,
    followed_highlight: u64,
}

fn compare(a: &Cell, b: &Cell) -> Ordering {
    match (a.value, b.value) {
        (Some(a), Some(b)) => a.total_cmp(&b),
        _ => a.value.is_some().cmp(&b.value.is_some()).then_with(|| a.text.cmp(&b.text)),
    }
}

impl<K> Grid<K> {
    pub(crate) fn new(title: &str, table: Table, keys: Vec<K>) -> Self {
        let Table { columns, rows } = &table;
        let width = |(column, (heading, _)): (usize, &(String, Align))| {
            let longest =
                rows.iter().map(|row| row[column].text.width()).max().unwrap_or(0).min(LONGEST_TEXT);
            (longest as f32 + 0.4).max(heading.width() as f32 * 0.8 + 0.8) * CHARACTER_WIDTH + 2.0 * PADDING
        };
        Self {
            title: title.into(),
            natural_widths: columns.iter().enumerate().map(width).collect(),
            bars: vec![None; columns.len()],
            code: None,
            order: (0..rows.len()).collect(),
            table,
            keys,
            sorting: None,
            in_sight: 0..0,
            to_reveal: None,
            followed_highlight: 0,
        }
    }

    pub(crate) fn of<T>(title: &str, columns: Columns<T>, key: impl FnMut(T) -> K) -> Self {
        Self::new(title, columns.table, columns.items.into_iter().map(key).collect())
    }

    pub(crate) fn with_bars(mut self, columns: Range<usize>) -> Self {
        for column in columns {
            self.bars[column] = self.table.rows.iter().filter_map(|row| row[column].value).reduce(f64::max);
        }
        self
    }

    /// The last column holds code.
    pub(crate) fn with_code(self, language: &str) -> Self {
        Self { code: Some((self.table.columns.len() - 1, language.to_owned())), ..self }
    }

    /// Whether it has yet to be drawn.
    pub(crate) fn is_new(&self) -> bool {
        self.in_sight == (0..0)
    }

    /// Scrolls to the first row that is wanted, unless one is in sight.
    pub(crate) fn reveal(&mut self, is_wanted: impl Fn(&K) -> bool) {
        let is_wanted = |row: &usize| is_wanted(&self.keys[*row]);
        if !self.order[self.in_sight.clone()].iter().any(is_wanted) {
            self.to_reveal = self.order.iter().position(is_wanted);
        }
    }

    /// Code takes the spare room; text gives way when there is too little, the widest first.
    fn widths(&self, available: f32) -> Vec<f32> {
        let is_text = |column: usize| self.table.columns[column].1 == Align::Left;
        let capped = |cap: f32| {
            (self.natural_widths.iter().enumerate())
                .map(move |(column, width)| if is_text(column) { width.min(cap) } else { *width })
        };
        let caps = std::iter::successors(Some(available), |cap| Some(cap - 8.0))
            .take_while(|cap| *cap > NARROWEST_TEXT);
        let cap =
            caps.into_iter().find(|cap| capped(*cap).sum::<f32>() <= available).unwrap_or(NARROWEST_TEXT);
        let mut widths: Vec<f32> = capped(cap).collect();
        let spare = (available - widths.iter().sum::<f32>()).max(0.0);
        match &self.code {
            Some((column, _)) => widths[*column] += spare,
            None => widths
                .iter_mut()
                .for_each(|width| *width += (spare / self.natural_widths.len() as f32).min(40.0)),
        }
        widths
    }

    fn sort_by(&mut self, column: usize) {
        let first_descends = self.table.columns[column].1 == Align::Right;
        self.sorting = match self.sorting {
            Some((own, descends)) if own == column => {
                (descends == first_descends).then_some((column, !descends))
            }
            _ => Some((column, first_descends)),
        };
        self.order.sort_unstable();
        if let Some((column, descends)) = self.sorting {
            let cell = |row: &usize| &self.table.rows[*row][column];
            self.order
                .sort_by(|a, b| if descends { compare(cell(b), cell(a)) } else { compare(cell(a), cell(b)) });
        }
    }

    /// The title, whatever `beside` adds, and the button that exports the table.
    pub(crate) fn title_ui(&self, ui: &mut Ui, shell: &mut Shell, beside: impl FnOnce(&mut Ui, &mut Shell)) {
        ui.horizontal(|ui| {
            ui.label(egui::RichText::new(&self.title).size(15.0));
            ui.with_layout(Layout::right_to_left(egui::Align::Center), |ui| {
                self.export_ui(ui, shell);
                ui.with_layout(Layout::left_to_right(egui::Align::Center), |ui| beside(ui, shell));
            });
        });
    }

    /// The button that saves the table as it is sorted.
    pub(crate) fn export_ui(&self, ui: &mut Ui, shell: &mut Shell) {
        let export = ui.small_button("CSV").accessible_name(format!("Save {} as CSV", self.title));
        if export.on_hover_text("Save this table").clicked() {
            let rows = self.order.iter().map(|row| &self.table.rows[*row][..]);
            shell
                .requests
                .push(Request::SaveTable(self.title.clone(), files::csv(&self.table.columns, rows)));
        }
    }

    pub(crate) fn natural_width(&self) -> f32 {
        self.natural_widths.iter().sum::<f32>() + 2.0 * PADDING
    }

    /// Without `most_rows` it fills the height. Returns the row that was clicked, and whether twice.
    pub(crate) fn rows_ui(
        &mut self,
        ui: &mut Ui,
        shell: &Shell,
        most_rows: Option<usize>,
        is_marked: impl Fn(&K) -> bool,
    ) -> Option<(&K, bool)> {
        let widths = self.widths(ui.available_width() - PADDING);
        let (size, mut clicked) = (vec2(widths.iter().sum(), ROW_HEIGHT), None);
        ScrollArea::horizontal().id_salt(&self.title).auto_shrink([false, true]).show(ui, |ui| {
            ui.spacing_mut().item_spacing.y = 0.0;
            if self.table.columns.iter().any(|(heading, _)| !heading.is_empty()) {
                self.heading_ui(ui, shell, &widths);
            }
            let height = most_rows.map_or(ui.available_height() - PADDING, |rows| rows as f32 * ROW_HEIGHT);
            let mut area = ScrollArea::vertical()
                .id_salt((&self.title, "rows"))
                .max_height(height)
                .min_scrolled_height(height);
            if let Some(row) = self.to_reveal.take() {
                area = area.vertical_scroll_offset((row as f32 * ROW_HEIGHT - height / 2.5).max(0.0));
            }
            area.show_rows(ui, ROW_HEIGHT, self.order.len(), |ui, places| {
                self.in_sight =
                    (places.start + 1).min(places.end.saturating_sub(2))..places.end.saturating_sub(2);
                for place in places {
                    let (row, (rect, response)) =
                        (self.order[place], ui.allocate_exact_size(size, Sense::click()));
                    let is_marked = is_marked(&self.keys[row]);
                    let cells = self.table.rows[row]
                        .iter()
                        .map(|cell| cell.text.trim())
                        .filter(|text| !text.is_empty());
                    let label = || cells.clone().collect::<Vec<_>>().join(" | ");
                    response.widget_info(|| WidgetInfo::selected(Role::Button, true, is_marked, label()));
                    let fill = match (is_marked, response.hovered()) {
                        (true, _) => shell.palette.marked,
                        (_, true) => shell.palette.stripe,
                        _ => shell.palette.paper,
                    };
                    ui.painter().rect_filled(rect, 0, fill);
                    if response.clicked() {
                        clicked = Some((row, response.double_clicked()));
                    }
                    self.cells_ui(ui, shell, row, &widths, response);
                }
            });
        });
        clicked.map(|(row, twice)| (&self.keys[row], twice))
    }

    fn heading_ui(&mut self, ui: &mut Ui, shell: &Shell, widths: &[f32]) {
        let (whole, _) = ui.allocate_exact_size(vec2(widths.iter().sum(), ROW_HEIGHT), Sense::hover());
        ui.painter().rect_filled(whole, 0, shell.palette.stripe);
        for (column, rect) in cell_rects(whole, widths).enumerate() {
            let (heading, align) = &self.table.columns[column];
            let response = ui.interact(rect, ui.scope_id().with((&self.title, column)), Sense::click());
            response.widget_info(|| {
                WidgetInfo::labeled(Role::Button, true, format!("Sort {} by {heading}", self.title))
            });
            let arrow = self
                .sorting
                .filter(|(own, _)| *own == column)
                .map_or("", |(_, down)| if down { "▾" } else { "▴" });
            let colour = if response.hovered() { shell.palette.text } else { shell.palette.muted };
            put(
                ui,
                rect,
                *align,
                fitted(
                    ui.painter(),
                    &format!("{heading}{arrow}"),
                    (theme::SMALL, colour),
                    rect.width() - PADDING,
                ),
            );
            if response.on_hover_text("Sort by this column").clicked() {
                self.sort_by(column);
            }
        }
    }

    fn cells_ui(&self, ui: &Ui, shell: &Shell, row: usize, widths: &[f32], response: Response) {
        let mut tip = None;
        for (column, (rect, cell)) in cell_rects(response.rect, widths).zip(&self.table.rows[row]).enumerate()
        {
            if let Some((value, most)) = cell.value.zip(self.bars[column]).filter(|(value, _)| *value > 0.0) {
                let bar = rect.shrink2(vec2(2.0, 2.0));
                let bar = bar.with_min_x(bar.right() - bar.width() * (value / most) as f32);
                ui.painter().rect_filled(bar, 2, shell.palette.orange.gamma_multiply(0.33));
            }
            let text: String = printable(&cell.text).chars().take(LONGEST_TEXT).collect();
            let colour = shell.palette.tone(cell.tone);
            let galley = match self.code.as_ref().filter(|(own, _)| *own == column) {
                Some((_, language)) => {
                    let mut job = code_job(ui, &text, language);
                    job.wrap = TextWrapping::truncate_at_width(rect.width() - PADDING);
                    job.sections
                        .iter_mut()
                        .filter(|_| cell.tone != Tone::Plain)
                        .for_each(|part| part.format.color = colour);
                    ui.painter().layout_job(job)
                }
                None => fitted(
                    ui.painter(),
                    &unjoined(&text),
                    (theme::BODY, colour),
                    rect.width() - 2.0 * PADDING,
                ),
            };
            let is_cut = galley.elided || galley.text() != unjoined(&text) && galley.text() != text;
            put(ui, rect, self.table.columns[column].1, galley);
            if response.hover_pos().is_some_and(|at| rect.contains(at)) {
                let is_rounded = |value: &f64| *value >= 1000.0 && value.fract() == 0.0 && text.contains(' ');
                tip = cell
                    .value
                    .filter(is_rounded)
                    .map(|value| super::words::exact(value as u64))
                    .or(is_cut.then_some(text));
            }
        }
        if let Some(tip) = tip {
            response.on_hover_text_at_pointer(tip);
        }
    }
}

impl Grid<Option<Subject>> {
    /// Rows that share the session's selection: a click selects, and a double click shows the source.
    pub(crate) fn linked_ui(
        &mut self,
        ui: &mut Ui,
        shell: &mut Shell,
        session: &Session,
        most_rows: Option<usize>,
    ) {
        let is_marked = |key: &Option<Subject>| session.marks(key);
        if std::mem::replace(&mut self.followed_highlight, session.highlight_version)
            != session.highlight_version
        {
            self.reveal(is_marked);
        }
        match self.rows_ui(ui, shell, most_rows, is_marked) {
            Some((Some(subject), true)) => shell.show_source(subject.clone()),
            Some((subject, _)) => shell.select(subject.clone()),
            None => {}
        }
    }
}

fn cell_rects(row: Rect, widths: &[f32]) -> impl Iterator<Item = Rect> {
    widths.iter().scan(row.left(), move |left, width| {
        *left += width;
        Some(Rect::from_min_max(pos2(*left - width, row.top()), pos2(*left, row.bottom())))
    })
}

fn put(ui: &Ui, cell: Rect, align: Align, galley: Arc<Galley>) {
    let anchor = if align == Align::Left { Align2::LEFT_CENTER } else { Align2::RIGHT_CENTER };
    let at = anchor.align_size_within_rect(galley.size(), cell.shrink2(vec2(PADDING, 0.0))).min;
    ui.painter().galley(at, galley, ui.visuals().text_color());
}
