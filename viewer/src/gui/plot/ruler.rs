//! The edges of a plot: times, addresses, the names of arrays and functions, and the folds between them.

use egui::{Align2, Color32, Painter, Rangef, Rect, Role, Sense, Shape, Stroke, Ui, pos2, vec2};
use stridescope_analyzer::explore::{Axis, Band, Explorer};
use stridescope_store::facts::Facts;

use super::{Canvas, Labels};
use crate::clusters::names::without_template_arguments;
use crate::document::scale::round_step;
use crate::gui::session::Session;
use crate::gui::shell::Shell;
use crate::gui::{theme, words};
use crate::units::{bytes, shortened};

/// A band or fold that is thinner than this many points is not drawn.
const THINNEST: f32 = 1.5;
const ADDRESS_WIDTH: f32 = 88.0;

#[derive(Clone, Copy, PartialEq)]
pub(in crate::gui) enum Side {
    Bottom,
    Left,
}

impl Side {
    fn axis(self) -> usize {
        usize::from(self == Self::Left)
    }

    fn pixels(self, canvas: &Canvas, span: [f64; 2]) -> Rangef {
        let whole = [canvas.rect.x_range(), canvas.rect.y_range()][self.axis()];
        let [a, b] = span.map(|end| whole.clamp(canvas.pixel(self.axis(), end)));
        Rangef::new(a.min(b), a.max(b))
    }

    /// Where its ruler lies.
    fn beside(self, Canvas { rect, whole, .. }: &Canvas) -> Rect {
        match self {
            Self::Bottom => Rect::from_x_y_ranges(rect.x_range(), rect.bottom()..=whole.bottom()),
            Self::Left => Rect::from_x_y_ranges(whole.left()..=rect.left(), rect.y_range()),
        }
    }

    /// The part of `rect` at these pixels along the axis.
    fn slice(self, rect: Rect, pixels: Rangef) -> Rect {
        match self {
            Self::Bottom => Rect::from_x_y_ranges(pixels, rect.y_range()),
            Self::Left => Rect::from_x_y_ranges(rect.x_range(), pixels),
        }
    }
}

/// Shades the folds across the plot.
pub(in crate::gui) fn folds(canvas: &Canvas, shell: &Shell, side: Side, axis: &Axis) {
    for fold in axis.folds_in(canvas.view.0[side.axis()]) {
        let pixels = side.pixels(canvas, fold.span);
        if pixels.span() >= THINNEST {
            let shade = shell.palette.stripe.gamma_multiply(0.75);
            canvas.painter.rect_filled(side.slice(canvas.rect, pixels), 0, shade);
        }
    }
}

/// A torn edge, the usual sign of a broken axis.
fn zigzag(rect: Rect, side: Side, colour: Color32) -> Shape {
    let (length, sway) = (rect.size()[1 - side.axis()], (rect.size()[side.axis()] / 2.0).min(2.5));
    let corners = (0..=(length / 4.0) as usize).map(|index| {
        let (along, across) = (4.0 * index as f32, if index % 2 == 0 { sway } else { -sway });
        match side {
            Side::Bottom => pos2(rect.center().x + across, rect.top() + along),
            Side::Left => pos2(rect.left() + along, rect.center().y + across),
        }
    });
    Shape::line(corners.collect(), Stroke::new(1.0, colour))
}

/// Addresses next to the plot, and beyond them the names, which can be clicked.
pub(in crate::gui) fn address_ruler(
    ui: &Ui,
    shell: &mut Shell,
    session: &Session,
    canvas: &Canvas,
    side: Side,
    axis: &Axis,
) {
    let rect = side.beside(canvas);
    let (palette, painter, span) = (shell.palette, ui.painter(), canvas.view.0[side.axis()]);
    let (ticks, names) = match side {
        Side::Bottom => rect.split_top_bottom_at_y(rect.top() + 17.0),
        Side::Left if rect.width() < 2.0 * ADDRESS_WIDTH => {
            (Rect::NOTHING, rect.with_max_x(rect.right() - 3.0))
        }
        Side::Left => {
            let (names, ticks) = rect.split_left_right_at_x(rect.right() - ADDRESS_WIDTH);
            (ticks, names)
        }
    };
    let sized = axis.bands_in(span).iter().map(|band| (band, side.pixels(canvas, band.span)));
    let mut bands: Vec<(&Band, Rangef)> = sized.filter(|(_, pixels)| pixels.span() >= THINNEST).collect();
    bands.sort_by(|a, b| b.1.span().total_cmp(&a.1.span()));
    let fill = |band: &Band| match &band.subject {
        Some(subject) if session.highlight.covers(subject) => palette.marked,
        _ => palette.stripe,
    };
    for (band, pixels) in &bands {
        painter.rect_filled(side.slice(names, pixels.shrink(0.5)), 3, fill(band));
    }
    for fold in axis.folds_in(span) {
        let pixels = side.pixels(canvas, fold.span);
        if pixels.span() >= 2.0 * THINNEST {
            painter.add(zigzag(side.slice(names, pixels), side, palette.muted.gamma_multiply(0.7)));
        }
    }
    let mut labels = Labels::new(painter, names, Color32::TRANSPARENT);
    for (band, pixels) in &bands {
        let room = side.slice(names, *pixels);
        if room.width() >= 34.0 && room.height() >= 6.0 {
            let (name, colour) = match &*band.name {
                "" => ("unnamed".into(), palette.muted),
                name => (without_template_arguments(name), palette.text),
            };
            // The name of a thin band reaches over the zigzags beside it.
            labels.backing = if room.height() < 18.0 { fill(band) } else { Color32::TRANSPARENT };
            labels.put(
                room.center(),
                Align2::CENTER_CENTER,
                &name,
                (theme::SMALL, colour),
                room.width() - 8.0,
            );
        }
    }
    if ticks.is_positive() {
        Ticks::new(ui, shell, side, ticks).of_addresses(canvas, axis);
    }

    let response = ui.interact(names, canvas.response.id.with(side.axis()), Sense::CLICK);
    response.widget_info(|| {
        egui::WidgetInfo::labeled(Role::Canvas, true, ["Horizontal axis", "Vertical axis"][side.axis()])
    });
    let Some(position) = response.hover_pos().map(|at| canvas.position(at)[side.axis()]) else { return };
    let band = axis.bands_in([position; 2]).last();
    if response.clicked() {
        shell.select(band.and_then(|band| band.subject.clone()));
    }
    let extent = band.map(|band| {
        let (first, last) = (band.addresses.start(), band.addresses.end());
        format!("seen from {first:#x} to {last:#x}, {}", bytes((last - first).saturating_add(1)))
    });
    super::tooltip(&response, &[describe(axis, position)].into_iter().chain(extent).collect::<Vec<_>>());
}

/// The address and name at a position, or what is folded there.
pub(in crate::gui) fn describe(axis: &Axis, position: f64) -> String {
    let name = axis.bands_in([position; 2]).last().map(|band| &band.name).filter(|name| !name.is_empty());
    let name = name.map(|name| format!(" in {}", shortened(name, words::NAME_WIDTH)));
    match (axis.address_at(position), axis.folds_in([position; 2]).last().map(|fold| fold.bytes)) {
        (Some((_, address)), _) => format!("{address:#x}{}", name.unwrap_or_default()),
        (None, Some(Some(folded))) => format!("{} without a row, folded", bytes(folded)),
        (None, Some(None)) => "between two processes".into(),
        (None, None) => "beyond the last row".into(),
    }
}

/// The labelled marks along one side.
struct Ticks {
    labels: Labels,
    painter: Painter,
    colour: Color32,
    side: Side,
    rect: Rect,
}

impl Ticks {
    fn new(ui: &Ui, shell: &Shell, side: Side, rect: Rect) -> Self {
        let labels = Labels::new(ui.painter(), rect, Color32::TRANSPARENT);
        Self { labels, painter: ui.painter().clone(), colour: shell.palette.muted, side, rect }
    }

    fn put(&mut self, pixel: f32, text: &str) {
        let (root, outward, anchor) = match self.side {
            Side::Bottom => (pos2(pixel, self.rect.top()), vec2(0.0, 3.0), Align2::CENTER_TOP),
            Side::Left => (pos2(self.rect.right(), pixel), vec2(-3.0, 0.0), Align2::RIGHT_CENTER),
        };
        if self.labels.put(root + 1.3 * outward, anchor, text, (theme::TICK, self.colour), f32::INFINITY) {
            self.painter.line_segment([root, root + outward], (1.0, self.colour));
        }
    }

    fn of_addresses(mut self, canvas: &Canvas, axis: &Axis) {
        let along = self.side.axis();
        let ([from, to], length) = (canvas.view.0[along], canvas.rect.size()[along]);
        // Steps that are powers of two keep the ticks in place while the plot is moved.
        let step = ((to - from) * [110.0, 34.0][along] / f64::from(length)).log2().ceil().exp2();
        for index in (from / step).floor() as i64..=(to / step) as i64 {
            let found = axis.round_address_near((index as f64 + 0.5) * step, 0.3 * step);
            if let Some((address, position)) = found.filter(|(_, position)| (from..to).contains(position)) {
                self.put(canvas.pixel(along, position), &format!("{address:#x}"));
            }
        }
    }
}

pub(in crate::gui) fn time_ruler(ui: &Ui, shell: &Shell, canvas: &Canvas, facts: &Facts, rows: &Explorer) {
    let ([first, last], rect) =
        (canvas.view.0[0].map(|end| rows.time_at(end) as f64), Side::Bottom.beside(canvas));
    let step = round_step(((last - first) * 110.0 / f64::from(rect.width())).max(1.0));
    let mut ticks = Ticks::new(ui, shell, Side::Bottom, rect);
    for time in ((first / step).ceil() as u64..=(last / step) as u64).map(|index| index as f64 * step) {
        let pixel = canvas.pixel(0, rows.time_position(time as u64));
        if rect.x_range().contains(pixel) {
            ticks.put(pixel, &words::time_tick(facts, time, step, last));
        }
    }
    let (title, style) = (words::time_title(facts), (theme::SMALL, shell.palette.muted));
    ticks.labels.put(rect.center_bottom(), Align2::CENTER_BOTTOM, title, style, rect.width());
}
