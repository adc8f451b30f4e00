//! Shows a document's sections.

mod chart;
mod graph;

use std::collections::{HashMap, HashSet};

pub(super) use chart::{chart_ui, linked_chart_ui};
use egui::{CollapsingHeader, Label, RichText, ScrollArea, Ui};
use stridescope_analyzer::explore::Subject;
use stridescope_store::facts::Facts;

use super::grid::Grid;
use super::session::Session;
use super::shell::Shell;
use super::words;
use crate::document::placement::Placement;
use crate::document::{Block, Chart, Document, Graph, Tone};
use crate::wording::place;

const LISTED_ROWS: usize = 18;
/// Longer lines are hard to read.
const TEXT_WIDTH: f32 = 900.0;
const SHOWN_CODE_LINES: usize = 2000;

/// A block, with what it needs from one frame to the next.
enum Part {
    Heading(String),
    Paragraph(String, Tone),
    List(Vec<String>),
    Code(String),
    Table(Box<Grid<Option<Subject>>>),
    Chart(Chart),
    Graph(Graph, Placement),
    Details(String, Vec<Part>),
}

pub(super) struct Page {
    pub title: String,
    pub tone: Tone,
    conclusion: String,
    parts: Vec<Part>,
}

/// What a table's cell may name, so that its row joins the selection.
fn subjects_by_name(facts: &Facts) -> HashMap<String, Subject> {
    let arrays =
        facts.arrays.iter().enumerate().map(|(index, array)| (array.name.clone(), Subject::Array(index)));
    let mut seen = HashSet::new();
    let sites = facts.sites.iter().filter(|site| seen.insert((site.location, site.module)));
    let subjects = sites
        .flat_map(|site| [words::subject_of(facts, site), facts.function_of(site).map(Subject::Function)]);
    let code = subjects.flatten().filter_map(|subject| match &subject {
        Subject::Line(file, line) => Some((place(file, *line), subject)),
        Subject::Function(name) => Some((name.clone(), subject)),
        _ => None,
    });
    arrays.chain(code).collect()
}

fn parts(blocks: Vec<Block>, title: &str, subjects: &HashMap<String, Subject>) -> Vec<Part> {
    let part = |block| match block {
        Block::Heading(text) => Part::Heading(text),
        Block::Paragraph(text, tone) => Part::Paragraph(text, tone),
        Block::List(items) => Part::List(items),
        Block::Code(text) => match text.lines().count().saturating_sub(SHOWN_CODE_LINES) {
            0 => Part::Code(text.trim_end().to_owned()),
            more => {
                let head: Vec<&str> = text.lines().take(SHOWN_CODE_LINES).collect();
                Part::Code(format!(
                    "{}\n… and {more} more lines, which `stridescope report` includes",
                    head.join("\n")
                ))
            }
        },
        Block::Table(mut table) => {
            // A cell that is all code needs no marks around it.
            for cell in table.rows.iter_mut().flatten() {
                let code = cell.text.strip_prefix('`').and_then(|rest| rest.strip_suffix('`'));
                if let Some(code) = code.filter(|code| !code.contains('`')) {
                    cell.text = code.to_owned();
                }
            }
            let keys = table
                .rows
                .iter()
                .map(|row| row.iter().find_map(|cell| subjects.get(&cell.text)).cloned())
                .collect();
            Part::Table(Box::new(Grid::new(title, table, keys)))
        }
        Block::Chart(chart) => Part::Chart(chart),
        Block::Graph(graph) => {
            let placement = Placement::of(&graph);
            Part::Graph(graph, placement)
        }
        Block::Details(title, blocks) => {
            let parts = parts(blocks, &title, subjects);
            Part::Details(title, parts)
        }
    };
    blocks.into_iter().map(part).collect()
}

fn text_ui(ui: &mut Ui, text: RichText) {
    ui.scope(|ui| {
        ui.set_max_width(ui.available_width().min(TEXT_WIDTH));
        ui.add(Label::new(text).wrap());
    });
}

fn parts_ui(ui: &mut Ui, shell: &mut Shell, session: &Session, parts: &mut [Part]) {
    for (index, part) in parts.iter_mut().enumerate() {
        ui.push_id(index, |ui| match part {
            Part::Heading(text) => {
                ui.add_space(4.0);
                text_ui(ui, RichText::new(&*text).size(15.0));
            }
            Part::Paragraph(text, tone) => {
                text_ui(ui, RichText::new(&*text).color(shell.palette.tone(*tone)))
            }
            Part::List(items) => items.iter().for_each(|item| {
                ui.horizontal_top(|ui| {
                    ui.label(shell.muted("•"));
                    ui.vertical(|ui| text_ui(ui, item.into()));
                });
            }),
            Part::Code(text) => {
                shell.palette.card().inner_margin(8).show(ui, |ui| {
                    let label = Label::new(RichText::new(&*text).monospace()).extend();
                    ScrollArea::horizontal().auto_shrink([false, true]).show(ui, |ui| ui.add(label));
                });
            }
            Part::Table(grid) => {
                ui.horizontal_top(|ui| {
                    ui.vertical(|ui| {
                        ui.set_width(grid.natural_width().min(ui.available_width() - 48.0));
                        grid.linked_ui(ui, shell, session, Some(LISTED_ROWS));
                    });
                    grid.export_ui(ui, shell);
                });
            }
            Part::Chart(chart) => chart_ui(ui, shell, chart),
            Part::Graph(graph, placement) => graph::graph_ui(ui, shell, graph, placement),
            Part::Details(title, parts) => {
                _ = CollapsingHeader::new(&*title).show(ui, |ui| parts_ui(ui, shell, session, parts))
            }
        });
        ui.add_space(3.0);
    }
}

impl Page {
    /// One for each section. Rows that name the code or data of `facts` can be selected.
    pub(crate) fn all_of(document: Document, facts: &Facts) -> Vec<Self> {
        let subjects = subjects_by_name(facts);
        let page = |section: crate::document::Section| Self {
            parts: parts(section.blocks, &section.title, &subjects),
            title: section.title,
            tone: section.tone,
            conclusion: section.conclusion,
        };
        document.sections.into_iter().map(page).collect()
    }

    pub(crate) fn ui(&mut self, ui: &mut Ui, shell: &mut Shell, session: &Session) {
        ui.heading(&self.title);
        if !self.conclusion.is_empty() {
            text_ui(ui, RichText::new(&self.conclusion).size(15.0).color(shell.palette.tone(self.tone)));
        }
        ui.add_space(4.0);
        ui.push_id(&self.title, |ui| parts_ui(ui, shell, session, &mut self.parts));
    }
}
