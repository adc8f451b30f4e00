//! A directed graph as inline SVG.

use maud::{Markup, html};

use super::px;
use crate::document::Graph;
use crate::document::placement::{EDGE_BRIGHTNESS, LINE_HEIGHT, Placement, hex_colour, label_size};

const BORDER: f64 = 6.0;

fn text([x, y]: [f64; 2], text: &str, has_title: bool) -> Markup {
    let top = y - label_size(text)[1] / 2.0;
    html! {
        @for (index, line) in text.lines().enumerate() {
            text x=(px(x)) y=(px(top + (index as f64 + 0.75) * LINE_HEIGHT)) text-anchor="middle"
                font-weight=[(has_title && index == 0).then_some(600)] { (line) }
        }
    }
}

fn edge(curves: &[[[f64; 2]; 4]], heat: f64) -> Option<Markup> {
    let ([[x, y], ..], [.., before, end]) = (curves.first()?, curves.last()?);
    let (colour, width) = (hex_colour(heat, EDGE_BRIGHTNESS), 1.0 + 1.5 * heat.clamp(0.0, 1.0));
    let points = curves.iter().flat_map(|curve| &curve[1..]).map(|[x, y]| format!(" {x:.1} {y:.1}"));
    let degrees = (end[1] - before[1]).atan2(end[0] - before[0]).to_degrees();
    let tip = format!("translate({:.1} {:.1}) rotate({degrees:.0})", end[0], end[1]);
    let path = format!("M{x:.1} {y:.1}C{}", points.collect::<String>());
    Some(html! {
        path fill="none" stroke=(colour) stroke-width=(px(width)) d=(path) {}
        path fill=(colour) d="M1 0l-10-4.5v9z" transform=(tip) {}
    })
}

pub(super) fn figure(graph: &Graph) -> Markup {
    let placement = Placement::of(graph);
    let [low, high] = placement.bounds();
    let [left, top] = low.map(|edge| (edge - BORDER).floor());
    let [width, height] = [0, 1].map(|axis| (high[axis] - low[axis] + 2.0 * BORDER).ceil());
    let edges = placement.edges.iter().zip(&graph.edges).filter_map(|(curves, own)| edge(curves, own.heat));
    html! {
        figure { svg.graph width=(width) height=(height) viewBox=(format!("{left} {top} {width} {height}")) {
            @for edge in edges { (edge) }
            @for (node, &([x, y], [width, height])) in graph.nodes.iter().zip(&placement.nodes) {
                rect x=(px(x - width / 2.0)) y=(px(y - height / 2.0)) width=(px(width)) height=(px(height)) rx="5"
                    fill=(hex_colour(node.heat, 1.0)) stroke=(hex_colour(node.heat, EDGE_BRIGHTNESS)) {}
                (text([x, y], &node.label, true))
            }
            g.halo { @for (centre, label) in &placement.labels { (text(*centre, label, false)) } }
        } }
    }
}
