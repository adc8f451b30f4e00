//! Results laid out as sections of text, tables and charts, before a medium is chosen. A report or a
//! comparison is worded once, and HTML, Markdown, the terminal and the window all show the same document.
//!
//! Every string here is plain text, which each medium escapes.

pub(crate) mod html;
pub(crate) mod markdown;
pub(crate) mod placement;
pub(crate) mod scale;
mod table;
pub(crate) mod terminal;

pub(crate) use table::{Align, Cell, Columns, Table};

#[derive(Debug, Clone, Default)]
pub(crate) struct Document {
    pub title: String,
    pub subtitle: String,
    pub sections: Vec<Section>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Section {
    /// The anchor, and the key in JSON.
    pub name: String,
    pub title: String,
    /// One sentence: the result, or why there is none.
    pub conclusion: String,
    pub tone: Tone,
    pub blocks: Vec<Block>,
}

impl Section {
    /// Without a conclusion.
    pub(crate) fn new(name: &str, title: &str, blocks: impl IntoIterator<Item = Block>) -> Self {
        Self { name: name.into(), title: title.into(), blocks: Vec::from_iter(blocks), ..Self::default() }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Tone {
    #[default]
    Plain,
    Muted,
    Good,
    Warning,
    Bad,
}

#[derive(Debug, Clone)]
pub(crate) enum Block {
    Heading(String),
    Paragraph(String, Tone),
    List(Vec<String>),
    /// Shown in a fixed-width font, with its line breaks.
    Code(String),
    Table(Table),
    Chart(Chart),
    Graph(Graph),
    /// Hidden behind its title until the reader opens it.
    Details(String, Vec<Block>),
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Chart {
    pub title: String,
    pub x: Axis,
    pub y: Axis,
    pub series: Vec<Series>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Axis {
    pub label: String,
    pub is_logarithmic: bool,
    /// Named positions, such as categories or cache sizes. Where there are none, the medium picks numbers.
    pub ticks: Vec<(f64, String)>,
}

#[derive(Debug, Clone)]
pub(crate) struct Series {
    /// For the legend; empty to stay out of it.
    pub name: String,
    pub marks: Marks,
}

/// Coordinates are `[x, y]` in the data's own units, also on a logarithmic axis.
#[derive(Debug, Clone)]
pub(crate) enum Marks {
    /// Measurements, each marked, joined by a line.
    Measured(Vec<[f64; 2]>),
    /// A smooth curve or a dense series, without marks.
    Line(Vec<[f64; 2]>),
    /// An ideal or a fit, dashed.
    Guide(Vec<[f64; 2]>),
    Points(Vec<[f64; 2]>),
    /// Filled, from one corner to the opposite one: bars, stacked bars and boxes.
    Boxes(Vec<[[f64; 2]; 2]>),
    /// A vertical line at this x, such as a cache's size.
    Threshold(f64),
}

/// A directed graph, such as a call graph.
#[derive(Debug, Clone, Default)]
pub(crate) struct Graph {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Node {
    /// May have several lines.
    pub label: String,
    /// From 0, drawn blue, to 1, drawn red.
    pub heat: f64,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Edge {
    /// Indexes into [`Graph::nodes`].
    pub from: usize,
    pub to: usize,
    pub label: String,
    pub heat: f64,
}
