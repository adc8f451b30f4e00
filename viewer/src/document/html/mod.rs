//! A document as one page that needs nothing else: no script, no font and no network.

mod chart;
mod graph;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{Align, Block, Document, Table, Tone};

/// Even a slip in escaping could then neither run a script nor fetch anything.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";
/// A shorter document needs no table of contents.
const MIN_SECTIONS_FOR_CONTENTS: usize = 3;

pub(crate) fn page(Document { title, subtitle, sections }: &Document) -> String {
    let page = html! {
        (DOCTYPE) "\n"
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY); "\n"
                link rel="icon" href="data:,";
                title { (title) }
                style { "\n" (PreEscaped(include_str!("page.css"))) }
            }
            body {
                header { h1 { (title) } p { (prose(subtitle)) } } "\n"
                @if sections.len() >= MIN_SECTIONS_FOR_CONTENTS {
                    nav aria-label="Contents" {
                        @for each in sections { a.(class(each.tone)) href={ "#" (each.name) } { (each.title) } "\n" }
                    }
                }
                main {
                    @for each in sections {
                        section id=(each.name) {
                            h2 { (each.title) } "\n"
                            @if !each.conclusion.is_empty() { p.conclusion.(class(each.tone)) { (prose(&each.conclusion)) } }
                            (blocks(&each.blocks))
                        }
                    }
                }
                footer { "Made by stridescope " (env!("CARGO_PKG_VERSION")) }
            }
        } "\n"
    };
    // HTML has no escape for control characters.
    page.0.replace('\r', "").replace(|c: char| c.is_control() && c != '\n' && c != '\t', "\u{fffd}")
}

/// Whether a file that begins so is a page of ours, of any version.
pub fn is_page(start: &str) -> bool {
    start.starts_with("<!DOCTYPE html>")
        && start.contains(&format!("{POLICY}\">\n<link rel=\"icon\" href=\"data:,\">"))
}

/// A sentence, in which a pair of backticks marks code.
fn prose(text: &str) -> Markup {
    let parts = if text.matches('`').count() % 2 == 1 { vec![text] } else { text.split('`').collect() };
    html! { @for (index, part) in parts.iter().enumerate() { @if index % 2 == 0 { (part) } @else { code { (part) } } } }
}

/// A coordinate of a picture.
fn px(value: f64) -> String {
    format!("{value:.1}")
}

fn class(tone: Tone) -> &'static str {
    match tone {
        Tone::Plain => "plain",
        Tone::Muted => "muted",
        Tone::Good => "good",
        Tone::Warning => "warning",
        Tone::Bad => "bad",
    }
}

fn blocks(all: &[Block]) -> Markup {
    html! {
        @for block in all {
            @match block {
                Block::Heading(text) => h3 { (prose(text)) },
                Block::Paragraph(text, tone) => p.(class(*tone)) { (prose(text)) },
                Block::List(items) => ul { @for item in items { li { (prose(item)) } } },
                Block::Code(text) => pre { "\n" (text.trim_end()) },
                Block::Table(each) => (table(each)),
                Block::Chart(each) => (chart::figure(each)),
                Block::Graph(each) => @if !each.nodes.is_empty() { (graph::figure(each)) },
                Block::Details(title, inner) => details { summary { (prose(title)) } (blocks(inner)) },
            }
            "\n"
        }
    }
}

fn table(Table { columns, rows }: &Table) -> Markup {
    let sides = || columns.iter().map(|(_, align)| if *align == Align::Right { "right" } else { "left" });
    html! {
        div.table { table {
            @if columns.iter().any(|(heading, _)| !heading.is_empty()) {
                thead { tr { @for ((heading, _), side) in columns.iter().zip(sides()) { th.(side) { (heading) } } } }
            }
            tbody {
                @for row in rows {
                    tr { @for (cell, side) in row.iter().zip(sides()) {
                        td.(side).(class(cell.tone)) { (prose(&cell.text)) }
                    } } "\n"
                }
            }
        } }
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Axis, Chart, Edge, Graph, Marks, Node, Section, Series};
    use super::*;

    fn page_of(text: &str, blocks: Vec<Block>) -> String {
        let text = || text.to_owned();
        let section = Section { name: text(), title: text(), conclusion: text(), blocks, tone: Tone::Bad };
        page(&Document { title: text(), subtitle: text(), sections: vec![section; 3] })
    }

    #[test]
    fn text_stays_text_in_every_place() {
        let text = || "\"'><x>&\x1b`<x>`".to_owned();
        let axis = Axis { label: text(), is_logarithmic: false, ticks: vec![(1.0, text())] };
        let series =
            [Marks::Measured(vec![[1.0, 1.0]]), Marks::Points(vec![[2.0, 1.0]]), Marks::Threshold(1.0)];
        let series = series.map(|marks| Series { name: text(), marks }).into();
        let nodes = vec![Node { label: text(), heat: 1.0 }; 2];
        let edges = [(0, 1), (1, 0), (1, 1)].map(|(from, to)| Edge { from, to, label: text(), heat: 0.5 });
        let blocks = vec![
            Block::Heading(text()),
            Block::Paragraph(text(), Tone::Good),
            Block::List(vec![text()]),
            Block::Details(text(), vec![Block::Code(text())]),
            Block::Table(Table { columns: vec![(text(), Align::Left)], rows: vec![vec![text().into()]] }),
            Block::Chart(Chart { title: text(), x: axis.clone(), y: axis, series }),
            Block::Graph(Graph { nodes, edges: edges.into() }),
        ];
        let html = page_of(&text(), blocks);
        assert!(html.contains("&quot;'&gt;&lt;x&gt;&amp;\u{fffd}<code>&lt;x&gt;</code>"));
        assert!(!html.contains("<x") && !html.contains("\"'") && !html.contains('\x1b'));
    }

    #[test]
    fn close_names_stand_steeper_and_those_with_no_room_are_left_out() {
        let angles_of = |count: u32| {
            let ticks = (0..count).map(|at| (at.into(), "a name too long to lie flat".into())).collect();
            let marks = Marks::Boxes(vec![[[0.0, 0.0], [count.into(), 1.0]]]);
            let (x, series) =
                (Axis { ticks, ..Axis::default() }, vec![Series { name: String::new(), marks }]);
            let html = page_of(
                "",
                vec![Block::Chart(Chart { title: String::new(), x, y: Axis::default(), series })],
            );
            let html = html.split("</svg>").find(|part| part.contains("rotate")).unwrap();
            let angles = html.split("rotate(-").skip(1).map(|rest| rest[..2].parse::<u32>().unwrap());
            // The name of the other axis stands upright.
            angles.filter(|angle| *angle < 90).collect::<Vec<_>>()
        };
        assert_eq!(angles_of(10), [30; 10]);
        let (close, crowded) = (angles_of(40), angles_of(200));
        assert!(close.len() == 40 && close[0] > 45, "{close:?}");
        assert!((35..60).contains(&crowded.len()), "{crowded:?}");
    }

    #[test]
    fn odd_numbers_and_empty_pictures_leave_no_trace() {
        let odd = vec![[0.0, f64::NAN], [-1.0, 2.0], [3.0, f64::INFINITY], [5.0, 5.0]];
        for is_logarithmic in [false, true] {
            let axis = Axis { is_logarithmic, ..Axis::default() };
            let chart = |marks| {
                let series = vec![Series { name: String::new(), marks }];
                Block::Chart(Chart { title: String::new(), x: axis.clone(), y: axis.clone(), series })
            };
            let blocks = vec![
                chart(Marks::Measured(odd.clone())),
                chart(Marks::Line(Vec::new())),
                chart(Marks::Boxes(vec![[[0.0, 0.0], [0.0, 0.0]], [[0.0, 0.0], [2.0, 2.0]]])),
                Block::Graph(Graph::default()),
            ];
            let html = page_of("", blocks);
            assert!(html.contains("<svg") && !html.contains("NaN") && !html.contains("inf"));
        }
    }
}
