//! What a change does: the order of accesses in miniature, and the misses, before and after.

use egui::{Align2, Color32, Rect, Role, Sense, Stroke, Ui, Vec2, WidgetInfo, vec2};
use stridescope_analyzer::advice::{Finding, Kind, Sketch};
use stridescope_store::facts::Facts;

use crate::gui::shell::Shell;
use crate::gui::theme;
use crate::units::count;

const GAP: f32 = 14.0;
const BAR_HEIGHT: f32 = 14.0;

fn path_ui(
    ui: &mut Ui,
    shell: &Shell,
    (title, colour): (&str, Color32),
    path: &[[usize; 2]],
    cells: Vec2,
    size: Vec2,
) {
    ui.vertical(|ui| {
        ui.label(title);
        let (response, painter) = ui.allocate_painter(size, Sense::hover());
        response
            .widget_info(|| WidgetInfo::labeled(Role::Image, true, format!("Order of accesses: {title}")));
        painter.rect_filled(response.rect, 4, shell.palette.panel);
        let (rect, cell) = (response.rect.shrink(6.0), response.rect.shrink(6.0).size() / cells);
        for row in (0..=cells.y as usize).filter(|_| cell.y >= 8.0) {
            painter.hline(rect.x_range(), rect.top() + row as f32 * cell.y, (1.0, shell.palette.stripe));
        }
        let point = |[x, y]: &[usize; 2]| rect.min + (vec2(*x as f32, *y as f32) + Vec2::splat(0.5)) * cell;
        let strength = |step: usize| colour.gamma_multiply(1.0 - 0.65 * step as f32 / path.len() as f32);
        for (step, [from, to]) in path.array_windows().enumerate().rev() {
            let is_jump = from[0].abs_diff(to[0]).max(from[1].abs_diff(to[1])) > 1;
            let stroke = if is_jump {
                Stroke::new(1.0, strength(step).gamma_multiply(0.35))
            } else {
                Stroke::new(2.0, strength(step))
            };
            painter.line_segment([point(from), point(to)], stroke);
        }
        for (step, at) in path.iter().enumerate() {
            painter.circle_filled(point(at), 2.4, strength(step));
        }
        path.iter()
            .take(1)
            .for_each(|first| _ = painter.circle_stroke(point(first), 5.0, (1.5, shell.palette.text)));
    });
}

pub(super) fn sketch_ui(ui: &mut Ui, shell: &Shell, finding: &Finding, sketch: Option<&Sketch>) {
    let Some(sketch) = sketch else {
        ui.label(shell.muted(match finding.kind {
            Kind::Hoist | Kind::Unswitch | Kind::Unroll => {
                "This change saves instructions, not misses, so there is no order to draw."
            }
            Kind::Interchange | Kind::Tile | Kind::Irregular | Kind::Reuse => {
                "The trace holds too little of this access to draw its order."
            }
            Kind::Prefetch | Kind::Allocation => {
                "This change saves waiting, and keeps the order of the accesses."
            }
            _ => "This change moves data, and keeps the order of the accesses.",
        }));
        return;
    };
    let extent = |axis: usize| {
        sketch.before.iter().chain(&sketch.after).map(|at| at[axis] + 1).max().unwrap_or(0).max(8) as f32
    };
    let width = (ui.available_width() - GAP) / 2.0;
    let (cells, size) = (vec2(extent(0), extent(1)), vec2(width, 0.8 * width));
    ui.horizontal_top(|ui| {
        ui.spacing_mut().item_spacing.x = GAP;
        path_ui(ui, shell, ("Now", shell.palette.orange), &sketch.before, cells, size);
        path_ui(ui, shell, ("After the change", shell.palette.blue), &sketch.after, cells, size);
    });
    ui.label(shell.muted(format!("{}. In miniature; the path starts at the ring.", sketch.caption)).small());
}

/// A pair of bars for each level that matters, all on one scale.
pub(super) fn misses_ui(ui: &mut Ui, shell: &Shell, facts: &Facts, finding: &Finding) {
    let levels = crate::advice::changed_misses(facts, finding);
    let most = levels.iter().flat_map(|(_, misses)| *misses).max().unwrap_or(0).max(1);
    for (level, [before, after]) in levels {
        let (response, painter) =
            ui.allocate_painter(vec2(ui.available_width(), 2.0 * BAR_HEIGHT), Sense::hover());
        let said = format!("{level} misses: {} now, {} after the change", count(before), count(after));
        response.widget_info(|| WidgetInfo::labeled(Role::Image, true, &said));
        let (name, bars) = response.rect.split_left_right_at_x(response.rect.left() + 76.0);
        painter.text(
            name.left_center(),
            Align2::LEFT_CENTER,
            format!("{level} misses"),
            theme::BODY,
            shell.palette.text,
        );
        for (row, misses, colour) in [(0.0, before, shell.palette.orange), (1.0, after, shell.palette.blue)] {
            let length = ((bars.width() - 50.0) * misses as f32 / most as f32).max(1.5);
            let bar = Rect::from_min_size(
                bars.min + vec2(0.0, row * BAR_HEIGHT + 1.5),
                vec2(length, BAR_HEIGHT - 3.0),
            );
            painter.rect_filled(bar, 2, colour);
            painter.text(
                bar.right_center() + vec2(5.0, 0.0),
                Align2::LEFT_CENTER,
                count(misses),
                theme::SMALL,
                shell.palette.text,
            );
        }
        let [before, after] = [before, after].map(crate::gui::words::exact);
        response.on_hover_text(format!("{before} measured; {after} predicted after the change"));
    }
}
