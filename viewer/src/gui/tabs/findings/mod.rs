//! The ranked advice. One finding is open, with its source and what its change does; the worst lines follow.

mod pictures;

use egui::{Align, Layout, RichText, ScrollArea, Sense, Ui, vec2};
use stridescope_analyzer::advice::{Finding, Kind, Legality, Sketch};
use stridescope_analyzer::explore::Subject;

use crate::advice;
use crate::document::Tone;
use crate::excerpt::Excerpt;
use crate::gui::grid::Grid;
use crate::gui::session::Session;
use crate::gui::shell::Shell;
use crate::gui::task::Memo;
use crate::gui::text::{code_job, language_of, unjoined};
use crate::gui::{counts, theme};
use crate::units::{printable, shortened};
use crate::wording::capitalised;

const LISTED_LINES: usize = 12;

#[derive(Default)]
pub(super) struct Findings {
    worst_lines: Memo<u64, Grid<Option<Subject>>>,
    /// By the finding, and by whether the rows were there.
    sketch: Memo<(usize, bool), Option<Sketch>>,
    diff: Memo<usize, Option<(&'static str, String)>>,
}

fn sentence(text: &str) -> String {
    printable(&capitalised(text))
}

fn verdict(finding: &Finding) -> (&'static str, Tone) {
    match finding.legality {
        Legality::NoDependenceSeen => ("no dependence seen", Tone::Good),
        Legality::Unknown if finding.kind == Kind::Irregular => ("needs other data", Tone::Warning),
        Legality::Unknown => ("check first", Tone::Warning),
        Legality::Blocked => ("blocked", Tone::Bad),
    }
}

impl Findings {
    pub(crate) fn ui(&mut self, ui: &mut Ui, shell: &mut Shell, session: &Session) {
        ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
            ui.set_max_width(ui.available_width() - 8.0);
            ui.horizontal_wrapped(|ui| {
                ui.monospace(shortened(&printable(&session.facts().run.command.join(" ")), 70));
                ui.label(shell.muted(&session.headline[0]));
            });
            for warning in &session.headline[1..] {
                ui.colored_label(shell.palette.tone(Tone::Warning), unjoined(&sentence(warning)));
            }
            ui.add_space(2.0);
            self.advice_ui(ui, shell, session);
            shell.has_picture = session.advice.latest().is_some();
            ui.add_space(6.0);
            let Some(tables) = session.tables.latest() else { return };
            let grid = self.worst_lines.get(session.tables.version(), || {
                counts::line_grid("Worst lines", session.facts(), &tables.profile.worst_lines(LISTED_LINES))
            });
            grid.title_ui(ui, shell, |ui, shell| {
                _ = ui.label(shell.muted(counts::basis(session, "Click one for its source.")).small())
            });
            let is_marked = |key: &Option<Subject>| session.marks(key);
            if let Some((Some(subject), _)) = grid.rows_ui(ui, shell, Some(LISTED_LINES), is_marked) {
                shell.show_source(subject.clone());
            }
        });
    }

    fn advice_ui(&mut self, ui: &mut Ui, shell: &mut Shell, session: &Session) {
        let plain_card = |ui: &mut Ui, title: &str, text: &str| {
            shell.palette.card().show(ui, |ui| {
                ui.set_width(ui.available_width());
                ui.heading(title);
                ui.label(shell.muted(text));
            });
        };
        let Some(advice) = session.advice.latest() else {
            return plain_card(
                ui,
                "Looking for changes that pay",
                "The hot loops are being replayed in other orders.",
            );
        };
        if advice.findings.is_empty() {
            let (title, text) = match (session.facts().functions.is_empty(), advice.limits.first()) {
                (true, Some(limit)) => ("No advice from this trace", sentence(limit) + "."),
                _ => ("No findings", sentence(advice::why_none(session.facts())) + "."),
            };
            plain_card(ui, title, &text);
        }
        let is_marked = |index: usize| session.highlight.covers(&Subject::Finding(index));
        let open = (0..session.findings().count())
            .find(|index| is_marked(*index))
            .or((!advice.findings.is_empty()).then_some(0));
        for (index, finding) in session.findings().enumerate() {
            if index == advice.findings.len() {
                ui.label(shell.muted("Notes: too small to act on"));
            }
            let stroke = if is_marked(index) { (2.0, shell.palette.blue) } else { (1.0, shell.palette.rule) };
            shell.palette.card().stroke(stroke).inner_margin(egui::Margin::symmetric(12, 8)).show(ui, |ui| {
                ui.set_width(ui.available_width());
                heading_ui(ui, shell, index, finding, open == Some(index));
                if open == Some(index) {
                    let sketch = self.sketch.get((index, session.explorer().is_some()), || {
                        session.explorer().map_or(finding.sketch.clone(), |explorer| {
                            explorer.sketch(session.facts(), finding)
                        })
                    });
                    body_ui(ui, shell, session, (index, finding), sketch.as_ref());
                    if let Some((title, hunks)) =
                        self.diff.get(index, || advice::diff(session.facts(), finding))
                    {
                        diff_ui(ui, shell, title, hunks);
                    }
                }
            });
        }
        let is_said = advice.findings.is_empty() && session.facts().functions.is_empty();
        for limit in advice.limits.iter().skip(usize::from(is_said)) {
            ui.label(shell.muted(sentence(limit) + "."));
        }
        if session.filter != Default::default() && session.findings().next().is_some() {
            ui.label(shell.muted("Findings are about the whole run, whatever the filters."));
        }
    }
}

fn heading_ui(ui: &mut Ui, shell: &mut Shell, index: usize, finding: &Finding, is_open: bool) {
    let size = if is_open { 19.0 } else { 15.0 };
    ui.allocate_ui_with_layout(
        vec2(ui.available_width(), size + 6.0),
        Layout::right_to_left(Align::Center),
        |ui| {
            let (verdict, tone) = verdict(finding);
            let colour = shell.palette.tone(tone);
            egui::Frame::new()
                .stroke((1.0, colour))
                .corner_radius(9)
                .inner_margin(egui::Margin::symmetric(8, 2))
                .show(ui, |ui| {
                    ui.label(RichText::new(verdict).small().color(colour))
                        .on_hover_text(sentence(&advice::legality(finding)));
                });
            ui.label(shell.muted(format!("{:.0}% of the run", 100.0 * finding.share_of_run)));
            let would = if finding.legality == Legality::Blocked { "would be " } else { "" };
            ui.label(RichText::new(format!("{would}{} faster", advice::gain(finding))).size(size));
            ui.add_space(8.0);
            let link = ui.link(RichText::new(advice::short_place(&finding.place)).size(15.0));
            if link.on_hover_text("Show the source").clicked() {
                shell.show_source(Subject::Finding(index));
            }
            ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
                let title = format!(
                    "{}. {}: {}",
                    index + 1,
                    sentence(finding.kind.name()),
                    printable(&finding.change)
                );
                let label = egui::Label::new(RichText::new(title).size(size))
                    .truncate()
                    .selectable(false)
                    .sense(Sense::click());
                if ui.add(label).on_hover_cursor(egui::CursorIcon::PointingHand).clicked() {
                    shell.select(Some(Subject::Finding(index)));
                }
            });
        },
    );
}

fn body_ui(
    ui: &mut Ui,
    shell: &mut Shell,
    session: &Session,
    (index, finding): (usize, &Finding),
    sketch: Option<&Sketch>,
) {
    let facts = session.facts();
    let pictures_width = (0.3 * ui.available_width()).clamp(280.0, 520.0);
    ui.horizontal_top(|ui| {
        ui.vertical(|ui| {
            ui.set_width(ui.available_width() - pictures_width - 20.0);
            let [loops, excerpt] = Excerpt::of(facts, finding);
            for (number, call) in finding.inlined_calls.iter().enumerate() {
                ui.label(shell.muted(printable(&advice::long_place(call))));
                let is_clicked =
                    |loops: &Excerpt| ui.push_id("loops", |ui| excerpt_ui(ui, shell, loops)).inner;
                if let Some((file, line)) = call.file.clone().zip(call.line)
                    && loops.as_ref().filter(|_| number == 0).is_some_and(is_clicked)
                {
                    shell.show_source(Subject::Line(file, line));
                }
            }
            if !finding.inlined_calls.is_empty() {
                ui.label(shell.muted(printable(&advice::long_place(&finding.place))));
            }
            if excerpt.as_ref().is_some_and(|excerpt| excerpt_ui(ui, shell, excerpt)) {
                shell.show_source(Subject::Finding(index));
            }
            ui.add_space(2.0);
            let function =
                finding.place.function.iter().map(|name| format!("function: {}", shortened(name, 90)));
            for remark in function.chain(advice::remarks(facts, finding, excerpt.is_some(), None)) {
                ui.horizontal_top(|ui| {
                    ui.label(shell.muted("•"));
                    ui.add(egui::Label::new(sentence(&remark).replace(" -> ", " → ")).wrap());
                });
            }
        });
        ui.add_space(8.0);
        ui.vertical(|ui| {
            pictures::sketch_ui(ui, shell, finding, sketch);
            pictures::misses_ui(ui, shell, facts, finding);
        });
    });
}

fn diff_ui(ui: &mut Ui, shell: &Shell, title: &str, hunks: &str) {
    ui.horizontal(|ui| {
        ui.label(shell.muted(sentence(title)));
        if ui.small_button("Copy").clicked() {
            ui.ctx().copy_text(hunks.into());
        }
    });
    egui::Frame::new().fill(shell.palette.panel).corner_radius(4).inner_margin(8).show(ui, |ui| {
        ScrollArea::horizontal().id_salt("diff").auto_shrink([false, true]).show(ui, |ui| {
            (ui.spacing_mut().item_spacing, ui.spacing_mut().interact_size.y) = (vec2(0.0, 2.0), 0.0);
            for line in hunks.lines() {
                let text = match line.chars().next() {
                    Some('+') => RichText::new(line).color(shell.palette.tone(Tone::Good)),
                    Some('-') => RichText::new(line).color(shell.palette.tone(Tone::Bad)),
                    _ => shell.muted(line),
                };
                ui.add(egui::Label::new(text.monospace()).extend());
            }
        });
    });
}

/// Says whether it was clicked.
fn excerpt_ui(ui: &mut Ui, shell: &Shell, excerpt: &Excerpt) -> bool {
    let (palette, language) =
        (&shell.palette, language_of(excerpt.place.file.as_deref().unwrap_or_default()));
    let gutter = excerpt.lines.last().map_or(0, |(number, _)| number.to_string().len());
    let frame = egui::Frame::new().fill(palette.panel).corner_radius(4).inner_margin(8);
    let shown = frame.show(ui, |ui| {
        let scroll = ScrollArea::horizontal().auto_shrink([false, true]).show(ui, |ui| {
            (ui.spacing_mut().item_spacing, ui.spacing_mut().interact_size.y) = (vec2(0.0, 2.0), 0.0);
            let line_ui = |ui: &mut Ui, number: String, text: egui::WidgetText| {
                let line = ui.horizontal(|ui| {
                    ui.add(
                        egui::Label::new(shell.muted(format!("{number:>gutter$}  ")).monospace())
                            .selectable(false),
                    );
                    ui.add(egui::Label::new(text).extend().selectable(false));
                });
                line.response.rect
            };
            let (mut previous, mut is_clicked) = (None, false);
            for (number, text) in &excerpt.lines {
                if previous.replace(*number).is_some_and(|previous| previous + 1 < *number) {
                    line_ui(ui, String::new(), shell.muted("…").monospace().into());
                }
                let backing = ui.painter().add(egui::Shape::Noop);
                let rect = line_ui(ui, number.to_string(), code_job(ui, text, language).into());
                let response = ui
                    .interact(rect, ui.scope_id().with(number), Sense::CLICK)
                    .accessible_name(format!("Line {number}"));
                is_clicked |= response.on_hover_cursor(egui::CursorIcon::PointingHand).clicked();
                if excerpt.place.line == Some(*number) {
                    ui.painter().set(
                        backing,
                        egui::Shape::rect_filled(rect.expand(1.0), 2, palette.orange.gamma_multiply(0.18)),
                    );
                    let columns =
                        ui.clip_rect().width() / ui.fonts_mut(|fonts| fonts.glyph_width(&theme::CODE, ' '));
                    let mark = excerpt.mark((columns as usize).saturating_sub(gutter + 4));
                    line_ui(
                        ui,
                        String::new(),
                        RichText::new(mark).monospace().color(palette.tone(Tone::Warning)).into(),
                    );
                }
            }
            is_clicked
        });
        scroll.inner
    });
    shown.inner
}
