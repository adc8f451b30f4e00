//! Time, instruction address and data address in three dimensions.

use std::sync::Arc;

use egui::{Align2, Color32, Mesh, Painter, Pos2, Rect, Response, Role, Sense, Stroke, Ui, Vec2, vec2};
use nalgebra::{Matrix3, Rotation3, Vector3};
use stridescope_analyzer::clusters::Filter;
use stridescope_analyzer::explore::{Axis, Colouring, Explorer, Query, Spot, Subject};

use crate::clusters::names::without_template_arguments;
use crate::gui::plot::{self, Labels, Raster, Steering};
use crate::gui::session::Session;
use crate::gui::shell::Shell;
use crate::gui::task::Task;
use crate::gui::{marks, theme, words};
use crate::units::count;

/// Enough to show the shapes, and few enough to project in every frame.
const POINTS: usize = 30_000;
const RADIANS_PER_POINT: f32 = 0.008;
/// Time is the longest side, as windows are wide.
const SIDES: Vec3 = Vec3::new(1.5, 1.0, 1.0);
const UNIT_CUBE: [Vec3; 2] = [Vec3::new(0.0, 0.0, 0.0), Vec3::new(1.0, 1.0, 1.0)];
const NAMED_BANDS: usize = 12;
/// Smaller ones are drawn faintly.
const PROMINENT_CLUSTERS: usize = 12;

type Vec3 = Vector3<f32>;

#[derive(Clone, Copy, PartialEq)]
struct Camera {
    yaw: f32,
    pitch: f32,
    zoom: f32,
    shift: Vec2,
}

impl Default for Camera {
    fn default() -> Self {
        Self { yaw: -0.55, pitch: 0.32, zoom: 1.0, shift: Vec2::ZERO }
    }
}

impl Camera {
    fn steer(&mut self, ui: &Ui, response: &Response) {
        let keys = Steering::read(ui);
        let is_turning = response.dragged_by(egui::PointerButton::Primary);
        let turn = (if is_turning { response.drag_delta() } else { Vec2::ZERO } - keys.shift / 3.0)
            * RADIANS_PER_POINT;
        (self.yaw, self.pitch) = (self.yaw + turn.x, (self.pitch + turn.y).clamp(-1.55, 1.55));
        self.shift += if is_turning { Vec2::ZERO } else { response.drag_delta() };
        let pointer = response.hover_pos().map(|at| at - response.rect.center());
        let zoom =
            (self.zoom * (keys.zoom * pointer.map_or(1.0, |_| plot::wheel_zoom(ui))) as f32).clamp(0.4, 60.0);
        self.shift += (self.shift - pointer.unwrap_or_default()) * (zoom / self.zoom - 1.0);
        self.zoom = zoom;
        if keys.resets || response.double_clicked() {
            *self = Self::default();
        }
    }
}

/// Maps time, code and data, each from 0 to 1, to the screen. Parallel lines stay parallel, so that boxes
/// can be compared by eye.
struct Projection {
    matrix: Matrix3<f32>,
    centre: Pos2,
}

impl Projection {
    fn new(camera: Camera, rect: Rect) -> Self {
        let scale = camera.zoom * ((rect.width() - 260.0) / 1.85).min((rect.height() - 60.0) / 1.5).max(40.0);
        let rotation = Rotation3::new(Vec3::x() * camera.pitch) * Rotation3::new(Vec3::y() * camera.yaw);
        // Data goes up, as in the timeline, and code into the depth.
        let upright =
            Matrix3::from_columns(&[Vec3::x(), -Vec3::z(), Vec3::y()]) * Matrix3::from_diagonal(&SIDES);
        Self { matrix: rotation * upright * scale, centre: rect.center() + camera.shift }
    }

    fn point(&self, at: Vec3) -> Pos2 {
        let turned = self.matrix * at.add_scalar(-0.5);
        self.centre + vec2(turned.x, -turned.y)
    }

    /// The four edges along each axis.
    fn edges(corners: [Vec3; 2], axis: usize) -> [[Vec3; 2]; 4] {
        [0, 1, 2, 3].map(|edge| {
            [0, 1].map(|end| {
                let mut at = corners[end];
                let [a, b] = [(axis + 1) % 3, (axis + 2) % 3];
                (at[a], at[b]) = (corners[edge % 2][a], corners[edge / 2][b]);
                at
            })
        })
    }

    fn paint_box(&self, painter: &Painter, corners: [Vec3; 2], stroke: Stroke) {
        for edge in (0..3).flat_map(|axis| Self::edges(corners, axis)) {
            painter.line_segment(edge.map(|end| self.point(end)), stroke);
        }
    }
}

/// The points, and the number of rows that they stand for.
type Cloud = (Vec<(Vec3, Spot)>, u64);

#[derive(Default)]
pub(super) struct Cube {
    camera: Camera,
    hides_clusters: bool,
    /// By the filter, the version of the highlight, and the rows that are read.
    points: Task<(Filter, u64, usize), Cloud>,
}

impl Cube {
    pub(crate) fn ui(&mut self, ui: &mut Ui, shell: &mut Shell, session: &Session) {
        let Some(explorer) = session.explorer_or_explain(ui, shell) else { return };
        let key = (session.filter.clone(), session.highlight_version, explorer.rows().len());
        self.points.want(shell, "Drawing", &key, || {
            let (file, explorer) = (Arc::clone(&session.file), Arc::clone(&explorer));
            let (filter, highlight) = (session.filter.clone(), Arc::clone(&session.highlight));
            move || {
                let (mut spots, rows) = explorer
                    .sample(Query::new(file.facts(), &filter, &highlight, Colouring::AccessType), POINTS);
                spots.sort_by_key(|spot| spot.is_highlighted);
                let place = |spot: Spot| (Vec3::from(explorer.place(spot.row).map(|at| at as f32)), spot);
                (spots.into_iter().map(place).collect(), rows)
            }
        });
        let latest = self.points.latest().cloned().unwrap_or_default();
        let ((points, rows), top) = (&*latest, ui.cursor().top());
        ui.horizontal_wrapped(|ui| {
            plot::legend_ui(ui, Raster::legend(shell, session, &explorer, Colouring::AccessType));
            ui.separator();
            self.hides_clusters ^= ui.checkbox(&mut !self.hides_clusters, "Clusters as boxes").changed();
            let hint =
                "Drag to turn, scroll to zoom, drag with the right button to move, double-click to reset.";
            ui.label(
                shell
                    .muted(format!("{} of {} rows. {hint}", count(points.len() as u64), count(*rows)))
                    .small(),
            );
        });
        let (response, painter) = ui.allocate_painter(ui.available_size(), Sense::CLICK | Sense::DRAG);
        response.widget_info(|| egui::WidgetInfo::labeled(Role::Canvas, true, "Cube plot"));
        self.camera.steer(ui, &response);
        shell.add_plot(response.rect.with_min_y(top));
        let (projection, palette) = (Projection::new(self.camera, response.rect), shell.palette);
        painter.rect_filled(response.rect, 0, palette.paper);
        projection.paint_box(&painter, UNIT_CUBE, Stroke::new(1.0, palette.rule));

        let pointer = response.hover_pos().filter(|_| !response.dragged());
        let (mut mesh, mut nearest) = (Mesh::default(), (36.0, None));
        let side = if points.len() < 3000 { 3.5 } else { 2.0 };
        let colours = [0, 1, 2, 3].map(|category| palette.category(category).gamma_multiply(0.8));
        let dimmed = session.selection.as_ref().map(|_| palette.muted.gamma_multiply(0.18));
        for (at, spot) in points {
            let (at, colour) = (projection.point(*at), dimmed.filter(|_| !spot.is_highlighted));
            mesh.add_colored_rect(
                Rect::from_center_size(at, Vec2::splat(side)),
                colour.unwrap_or(colours[usize::from(spot.category).min(3)]),
            );
            if let Some(distance) =
                pointer.map(|pointer| pointer.distance_sq(at)).filter(|distance| *distance < nearest.0)
            {
                nearest = (distance, Some((at, spot.row)));
            }
        }
        painter.add(mesh);
        shell.has_picture = self.points.latest().is_some();
        let clusters =
            session.clusters().filter(|_| !self.hides_clusters).into_iter().flat_map(|all| &all.clusters);
        for (index, cluster) in clusters.enumerate().filter(|(_, cluster)| !cluster.is_startup) {
            let spans = explorer.cluster_box(cluster);
            let corners = [0, 1].map(|end| Vec3::from(spans.map(|span| span[end] as f32)));
            let subject = Subject::Cluster(index);
            let strength =
                if index < PROMINENT_CLUSTERS { 0.4 } else { 0.12 } * marks::emphasis(session, &subject);
            let stroke = match session.highlight.covers(&subject) {
                true => Stroke::new(1.6, palette.text),
                false => Stroke::new(1.0, palette.text.gamma_multiply(strength)),
            };
            projection.paint_box(&painter, corners, stroke);
        }
        paint_axes(shell, session, &explorer, &projection, &painter);

        let cluster = nearest.1.and_then(|(_, row)| session.clusters()?.cluster_of(row));
        if let Some((at, row)) = nearest.1 {
            painter.circle_stroke(at, 5.0, (1.5, palette.text));
            let mut lines = words::access(session.facts(), &explorer.rows()[row]);
            lines.extend(cluster.map(|index| format!("in cluster {index}")));
            plot::tooltip(&response, &lines);
        }
        if response.clicked() && !response.double_clicked() {
            let site = nearest.1.map(|(_, row)| &session.facts().sites[explorer.rows()[row].site as usize]);
            shell.select(cluster.map(Subject::Cluster).or_else(|| words::subject_of(session.facts(), site?)));
        }
    }
}

/// The widest bands of an axis, with their names.
fn named_spans(axis: &Axis) -> Vec<([f64; 2], String)> {
    let mut bands: Vec<_> =
        axis.bands_in([0.0, 1.0]).iter().filter(|band| band.span[1] - band.span[0] > 0.02).collect();
    bands.sort_by(|a, b| (b.span[1] - b.span[0]).total_cmp(&(a.span[1] - a.span[0])));
    let name = |band: &stridescope_analyzer::explore::Band| match band.name.is_empty() {
        true => format!("{:#x}", band.addresses.start()),
        false => without_template_arguments(&band.name),
    };
    bands.into_iter().take(NAMED_BANDS).map(|band| (band.span, name(band))).collect()
}

/// Labels go on the edges at the outline: the leftmost upright one, and the lowest of the others.
fn paint_axes(
    shell: &Shell,
    session: &Session,
    explorer: &Explorer,
    projection: &Projection,
    painter: &Painter,
) {
    let (palette, facts, last) = (&shell.palette, session.facts(), *explorer.times().end() as f64);
    let mut labels = Labels::new(painter, painter.clip_rect().shrink(4.0), Color32::TRANSPARENT);
    let tick = |at: f64| ([at; 2], words::time_tick(facts, explorer.time_at(at) as f64, last / 40.0, last));
    let axes = [
        (words::time_title(facts), [0.25, 0.5, 0.75].map(tick).into()),
        (
            if explorer.code_axis().is_empty() { "no instruction addresses" } else { "instructions" },
            named_spans(explorer.code_axis()),
        ),
        ("data", named_spans(explorer.data_axis())),
    ];
    for (axis, (title, spans)) in axes.into_iter().enumerate() {
        let edges = Projection::edges(UNIT_CUBE, axis).map(|edge| edge.map(|end| projection.point(end)));
        let outwardness = |[a, b]: &[Pos2; 2]| if axis == 2 { -(a.x + b.x) } else { a.y + b.y };
        let [from, to] =
            edges.into_iter().max_by(|a, b| outwardness(a).total_cmp(&outwardness(b))).unwrap_or_default();
        let middle = from.lerp(to, 0.5);
        let normal = (to - from).normalized().rot90();
        let outward = if normal.dot(middle - projection.centre) < 0.0 { -normal } else { normal };
        let anchor = match (outward.x < 0.0, axis == 2) {
            (_, true) => Align2::RIGHT_CENTER,
            (true, _) => Align2::RIGHT_TOP,
            (false, _) => Align2::LEFT_TOP,
        };
        let (at, side) = if axis == 2 {
            (to - vec2(0.0, 6.0), Align2::RIGHT_BOTTOM)
        } else {
            (middle + 52.0 * outward, anchor)
        };
        let mut put = |at: Pos2, anchor, text: &str, style| {
            painter.clip_rect().contains(at) && labels.put(at, anchor, text, style, 170.0)
        };
        put(at, side, title, (theme::BODY, palette.text));
        for (span, name) in spans {
            let ends = span.map(|end| from.lerp(to, end as f32) + 4.0 * outward);
            if put(ends[0].lerp(ends[1], 0.5) + 5.0 * outward, anchor, &name, (theme::SMALL, palette.muted)) {
                let mark =
                    if span[0] == span[1] { [ends[0] - 4.0 * outward, ends[0] + outward] } else { ends };
                painter.line_segment(mark, (2.0, palette.muted));
            }
        }
    }
}
