//! A document's graphs, such as the call graph.

use egui::epaint::CubicBezierShape;
use egui::{Align2, Color32, FontId, Rect, Role, ScrollArea, Sense, Shape, Stroke, Ui, Vec2, vec2};

use crate::document::placement::{Placement, heat_colour};
use crate::document::{Edge, Graph};
use crate::gui::shell::Shell;

/// A wide graph shrinks to fit, down to this scale; past it, it scrolls.
const SMALLEST_SCALE: f32 = 0.75;
const MARGIN: f32 = 10.0;

fn colour(heat: f64) -> Color32 {
    let [red, green, blue] = heat_colour(heat);
    Color32::from_rgb(red, green, blue)
}

pub(super) fn graph_ui(ui: &mut Ui, shell: &Shell, graph: &Graph, placement: &Placement) {
    let vector = |[x, y]: [f64; 2]| vec2(x as f32, y as f32);
    let [low, high] = placement.bounds().map(vector);
    let scale = ((ui.available_width() - 2.0 * MARGIN) / (high.x - low.x)).clamp(SMALLEST_SCALE, 1.0);
    ScrollArea::horizontal().show(ui, |ui| {
        let (response, painter) =
            ui.allocate_painter(scale * (high - low) + Vec2::splat(2.0 * MARGIN), Sense::hover());
        response.widget_info(|| {
            egui::WidgetInfo::labeled(Role::Image, true, format!("Graph of {} nodes", graph.nodes.len()))
        });
        painter.rect_filled(response.rect, 4, shell.palette.paper);
        let point = |at: [f64; 2]| response.rect.min + Vec2::splat(MARGIN) + scale * (vector(at) - low);
        let font = FontId::proportional(12.0 * scale);
        for (&Edge { heat, .. }, curves) in graph.edges.iter().zip(&placement.edges) {
            let stroke =
                Stroke::new(1.2 + 2.0 * heat as f32, colour(heat).lerp_to_gamma(shell.palette.muted, 0.3));
            let shape =
                |points| CubicBezierShape::from_points_stroke(points, false, Color32::TRANSPARENT, stroke);
            painter.extend(curves.iter().map(|curve| shape(curve.map(point)).into()));
            if let Some([_, _, from, tip]) = curves.last().map(|curve| curve.map(point)) {
                let back = 8.0 * (from - tip).normalized();
                painter.add(Shape::convex_polygon(
                    vec![tip, tip + back + 0.55 * back.rot90(), tip + back - 0.55 * back.rot90()],
                    stroke.color,
                    Stroke::NONE,
                ));
            }
        }
        for (node, (centre, size)) in graph.nodes.iter().zip(&placement.nodes) {
            painter.rect_filled(
                Rect::from_center_size(point(*centre), scale * vector(*size)),
                5,
                colour(node.heat),
            );
            painter.text(point(*centre), Align2::CENTER_CENTER, &node.label, font.clone(), Color32::BLACK);
        }
        for (centre, label) in &placement.labels {
            painter.text(point(*centre), Align2::CENTER_CENTER, label, font.clone(), shell.palette.muted);
        }
    });
}
