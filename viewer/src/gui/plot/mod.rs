//! A plot's frame: the part of the axes in sight, and how the pointer and the keys move it.
//!
//! Positions run from 0 to 1 as `f64`, which resolves one byte in a terabyte; pixels come last.

mod labels;
mod raster;
mod ruler;

use egui::{
    Color32, Key, Painter, PointerButton, Pos2, Rect, Response, Role, Sense, Stroke, StrokeKind, Ui, Vec2,
};
pub(super) use labels::Labels;
pub(super) use raster::Raster;
pub(super) use ruler::{Side, address_ruler, describe, folds, time_ruler};

use super::shell::Shell;
use super::{keys, theme};

pub(super) const HINT: &str =
    "Zigzags fold empty addresses; each range has its own scale. Scroll to zoom, double-click for all.";
const SMALLEST_SPAN: f64 = 1e-12;
const ZOOM_PER_SCROLLED_POINT: f32 = 0.006;
const KEY_ZOOM: f64 = 1.6;
const KEY_STEP_POINTS: f32 = 60.0;

/// The spans in sight, horizontal then vertical.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct View(pub [[f64; 2]; 2]);

impl Default for View {
    fn default() -> Self {
        // The margin keeps the outermost rows off the frame.
        Self([[-0.006, 1.006], [-0.01, 1.01]])
    }
}

impl View {
    fn set(&mut self, axis: usize, [from, to]: [f64; 2]) {
        let [least, most] = Self::default().0[axis];
        let width = (to - from).max(SMALLEST_SPAN);
        let from = from.min(most - width).max(least);
        self.0[axis] = if width >= most - least { [least, most] } else { [from, from + width] };
    }

    fn zoom(&mut self, axis: usize, factor: f64, fixed: f64) {
        let [from, to] = self.0[axis];
        let factor = factor.min((to - from) / SMALLEST_SPAN);
        self.set(axis, [from, to].map(|end| fixed + (end - fixed) / factor));
    }
}

/// What the keys ask of a plot this frame.
#[derive(Default)]
pub(super) struct Steering {
    /// As if dragged by this much.
    pub shift: Vec2,
    pub zoom: f64,
    pub resets: bool,
}

impl Steering {
    pub(crate) fn read(ui: &Ui) -> Self {
        let is_free = keys::are_free(ui.ctx()) && ui.memory(|memory| memory.focused().is_none());
        let times = |key| {
            ui.input_mut(
                |input| if is_free { input.count_and_consume_key(egui::Modifiers::NONE, key) } else { 0 },
            ) as f32
        };
        let shift = Vec2::new(
            times(Key::ArrowLeft) - times(Key::ArrowRight),
            times(Key::ArrowUp) - times(Key::ArrowDown),
        );
        Self {
            shift: KEY_STEP_POINTS * shift,
            zoom: KEY_ZOOM.powf((times(Key::Plus) + times(Key::Equals) - times(Key::Minus)).into()),
            resets: times(Key::Num0) > 0.0,
        }
    }
}

/// The zoom that the wheel or two fingers ask for.
pub(super) fn wheel_zoom(ui: &Ui) -> f64 {
    ui.input(|input| (input.smooth_scroll_delta().y * ZOOM_PER_SCROLLED_POINT).exp() * input.zoom_delta())
        .into()
}

pub(super) struct Canvas {
    pub rect: Rect,
    /// With the rulers.
    whole: Rect,
    pub view: View,
    pub response: Response,
    pub painter: Painter,
}

impl Canvas {
    /// Takes this frame's input. `whole` includes the rulers, over which the wheel zooms along one axis.
    pub(crate) fn new(
        ui: &Ui,
        shell: &mut Shell,
        name: &str,
        whole: Rect,
        rect: Rect,
        view: &mut View,
    ) -> Self {
        let response = ui.interact(rect, ui.scope_id().with(name), Sense::CLICK | Sense::DRAG);
        response.widget_info(|| egui::WidgetInfo::labeled(Role::Canvas, true, name));
        let mut canvas = Self { rect, whole, view: *view, response, painter: ui.painter_at(rect) };
        canvas.steer(ui);
        *view = canvas.view;
        canvas.painter.rect_filled(rect, 0, shell.palette.paper);
        shell.add_plot(whole);
        canvas
    }

    fn steer(&mut self, ui: &Ui) {
        let (keys, rect) = (Steering::read(ui), self.rect);
        let pointer = ui.ctx().pointer_hover_pos().filter(|_| ui.rect_contains_pointer(self.whole));
        let dragged = if self.response.dragged_by(PointerButton::Secondary) {
            Vec2::ZERO
        } else {
            self.response.drag_delta()
        };
        let (moved_centre, fixed) =
            (self.position(rect.center() - dragged - keys.shift), pointer.map(|at| self.position(at)));
        let is_along =
            pointer.map_or([false; 2], |at| [rect.x_range().contains(at.x), rect.y_range().contains(at.y)]);
        for axis in [0, 1] {
            let [from, to] = self.view.0[axis];
            if (dragged + keys.shift)[axis] != 0.0 {
                self.view.set(axis, [from, to].map(|end| end + moved_centre[axis] - f64::midpoint(from, to)));
            }
            if keys.zoom != 1.0 {
                self.view.zoom(axis, keys.zoom, moved_centre[axis]);
            }
            if let Some(fixed) = fixed.filter(|_| is_along[axis] && wheel_zoom(ui) != 1.0) {
                self.view.zoom(axis, wheel_zoom(ui), fixed[axis]);
            }
        }
        let id = self.response.id;
        if self.response.drag_started_by(PointerButton::Secondary) {
            let origin = ui.input(|input| input.pointer.press_origin());
            ui.data_mut(|data| data.insert_temp(id, origin));
        }
        if self.response.drag_stopped() {
            if let Some(chosen) = self.chosen_box().filter(|chosen| chosen.size().min_elem() > 4.0) {
                let (low, high) = (self.position(chosen.left_bottom()), self.position(chosen.right_top()));
                [0, 1].into_iter().for_each(|axis| self.view.set(axis, [low[axis], high[axis]]));
            }
            ui.data_mut(|data| data.remove::<Option<Pos2>>(id));
        }
        if keys.resets || self.response.double_clicked() {
            self.view = View::default();
        }
    }

    /// The box that the right button is dragging.
    fn chosen_box(&self) -> Option<Rect> {
        let origin =
            self.response.ctx.data(|data| data.get_temp::<Option<Pos2>>(self.response.id)).flatten()?;
        Some(Rect::from_two_pos(origin, self.response.interact_pointer_pos()?))
    }

    /// Once, since a double click shows all.
    pub(crate) fn is_clicked(&self) -> bool {
        self.response.clicked() && !self.response.double_clicked()
    }

    /// The pointer, unless it is dragging.
    pub(crate) fn hovered(&self) -> Option<Pos2> {
        self.response.hover_pos().filter(|_| !self.response.dragged())
    }

    pub(crate) fn position(&self, at: Pos2) -> [f64; 2] {
        let shares =
            [(at.x - self.rect.left()) / self.rect.width(), (self.rect.bottom() - at.y) / self.rect.height()];
        [0, 1].map(|axis| {
            self.view.0[axis][0] + f64::from(shares[axis]) * (self.view.0[axis][1] - self.view.0[axis][0])
        })
    }

    /// The screen coordinate along one axis. What lies far outside is brought near, where `f32` still works.
    pub(crate) fn pixel(&self, axis: usize, position: f64) -> f32 {
        let [from, to] = self.view.0[axis];
        let share = ((position - from) / (to - from)).clamp(-2.0, 3.0) as f32;
        [self.rect.left() + share * self.rect.width(), self.rect.bottom() - share * self.rect.height()][axis]
    }

    pub(crate) fn point(&self, [x, y]: [f64; 2]) -> Pos2 {
        Pos2::new(self.pixel(0, x), self.pixel(1, y))
    }

    pub(crate) fn area(&self, [x, y]: [[f64; 2]; 2]) -> Rect {
        Rect::from_two_pos(self.point([x[0], y[0]]), self.point([x[1], y[1]]))
    }

    /// Draws what belongs on top of everything else.
    pub(crate) fn finish(&self, shell: &Shell) {
        let palette = &shell.palette;
        if let Some(chosen) = self.chosen_box() {
            let fill = palette.text.gamma_multiply(0.1);
            self.painter.rect(chosen, 0, fill, (1.0, palette.text), StrokeKind::Inside);
        }
        self.painter.rect_stroke(self.rect, 0, Stroke::new(1.0, palette.rule), StrokeKind::Inside);
    }
}

/// At least `side` wide and high, about the same centre.
pub(super) fn at_least(rect: Rect, side: f32) -> Rect {
    Rect::from_center_size(rect.center(), rect.size().max(Vec2::splat(side)))
}

pub(super) fn legend_ui(ui: &mut Ui, entries: impl IntoIterator<Item = (String, Color32)>) {
    marked_legend_ui(ui, "■", entries);
}

pub(super) fn marked_legend_ui(
    ui: &mut Ui,
    mark: &str,
    entries: impl IntoIterator<Item = (String, Color32)>,
) {
    for (name, colour) in entries {
        let mut job = egui::text::LayoutJob::default();
        let name = super::text::short_label(&name, 24).replace(' ', "\u{a0}");
        job.append(&format!("{mark}\u{a0}"), 0.0, egui::TextFormat::simple(theme::SMALL, colour));
        job.append(&name, 0.0, egui::TextFormat::simple(theme::SMALL, ui.visuals().text_color()));
        ui.add(egui::Label::new(job).extend().selectable(false));
    }
}

pub(super) fn tooltip(response: &Response, lines: &[String]) {
    if !lines.is_empty() {
        response.clone().on_hover_ui_at_pointer(|ui| {
            ui.add(egui::Label::new(lines.join("\n")).extend().selectable(false));
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn zooming_keeps_the_point_under_the_pointer_and_stays_within_the_axes() {
        let mut view = View([[0.2, 0.6], [0.0, 1.0]]);
        view.zoom(0, 2.0, 0.3);
        assert!((view.0[0][0] - 0.25).abs() < 1e-12 && (view.0[0][1] - 0.45).abs() < 1e-12);
        (0..99).for_each(|_| view.zoom(0, 10.0, 0.3));
        assert!(view.0[0][0] <= 0.3 && 0.3 < view.0[0][1]);
        (0..99).for_each(|_| view.zoom(0, 0.1, 0.9));
        assert_eq!(view.0[0], View::default().0[0]);
    }
}
