//! A directed graph as inline SVG.

use std::fmt::{self, Formatter};

use super::Escaped;
use crate::document::Graph;
use crate::document::placement::{EDGE_BRIGHTNESS, LINE_HEIGHT, Placement, Route, hex_colour, label_size};

const BORDER: f64 = 6.0;

fn text(out: &mut Formatter<'_>, [x, y]: [f64; 2], text: &str, first_line: &str) -> fmt::Result {
    let top = y - label_size(text)[1] / 2.0;
    text.lines().enumerate().try_for_each(|(index, line)| {
        let (y, style) =
            (top + (index as f64 + 0.75) * LINE_HEIGHT, if index == 0 { first_line } else { "" });
        writeln!(
            out,
            "<text x=\"{x:.1}\" y=\"{y:.1}\" text-anchor=\"middle\" {style}>{}</text>",
            Escaped(line)
        )
    })
}

fn edge(out: &mut Formatter<'_>, route: &Route, heat: f64) -> fmt::Result {
    let (Some([[x, y], ..]), Some([.., before, end])) = (route.curves.first(), route.curves.last()) else {
        return Ok(());
    };
    let (colour, width) = (hex_colour(heat, EDGE_BRIGHTNESS), 1.0 + 1.5 * heat.clamp(0.0, 1.0));
    write!(out, "<path fill=\"none\" stroke=\"{colour}\" stroke-width=\"{width:.1}\" d=\"M{x:.1} {y:.1}C")?;
    route.curves.iter().flat_map(|curve| &curve[1..]).try_for_each(|[x, y]| write!(out, " {x:.1} {y:.1}"))?;
    let degrees = (end[1] - before[1]).atan2(end[0] - before[0]).to_degrees();
    writeln!(
        out,
        "\"/><path fill=\"{colour}\" d=\"M1 0l-10-4.5v9z\" transform=\"translate({:.1} {:.1}) rotate({degrees:.0})\"/>",
        end[0], end[1]
    )
}

pub(super) fn figure(out: &mut Formatter<'_>, graph: &Graph) -> fmt::Result {
    if graph.nodes.is_empty() {
        return Ok(());
    }
    let placement = Placement::of(graph);
    let [low, high] = placement.bounds();
    let [left, top] = low.map(|edge| (edge - BORDER).floor());
    let [width, height] = [0, 1].map(|axis| (high[axis] - low[axis] + 2.0 * BORDER).ceil());
    writeln!(
        out,
        "<figure><svg class=\"graph\" width=\"{width}\" height=\"{height}\" viewBox=\"{left} {top} {width} {height}\">"
    )?;
    placement.edges.iter().try_for_each(|route| edge(out, route, graph.edges[route.edge].heat))?;
    for (node, &([x, y], [width, height])) in graph.nodes.iter().zip(&placement.nodes) {
        writeln!(
            out,
            "<rect x=\"{:.1}\" y=\"{:.1}\" width=\"{width:.1}\" height=\"{height:.1}\" rx=\"5\" fill=\"{}\" stroke=\"{}\"/>",
            x - width / 2.0,
            y - height / 2.0,
            hex_colour(node.heat, 1.0),
            hex_colour(node.heat, EDGE_BRIGHTNESS)
        )?;
        text(out, [x, y], &node.label, "font-weight=\"600\"")?;
    }
    writeln!(out, "<g class=\"halo\">")?;
    placement.labels.iter().try_for_each(|(centre, label)| text(out, *centre, label, ""))?;
    writeln!(out, "</g></svg></figure>")
}
