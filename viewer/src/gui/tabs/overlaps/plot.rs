//! Data addresses across, instruction addresses up: clusters as boxes, overlaps as bands, and a bar for each
//! range along both axes.

use egui::{Align2, Color32, Pos2, Rangef, Rect, Sense, Stroke, StrokeKind, Ui, vec2};
use stridescope_analyzer::clusters::Clustering;
use stridescope_analyzer::explore::{Explorer, Plane, Subject};

use super::Overlaps;
use crate::clusters::names;
use crate::gui::plot::{self, Canvas, Labels, Side, View, at_least};
use crate::gui::session::Session;
use crate::gui::shell::Shell;
use crate::gui::{marks, theme, words};

const BARS_DEPTH: f32 = 46.0;
const DATA_RULER_HEIGHT: f32 = 39.0;
const CAPTION_HEIGHT: f32 = 20.0;
const SMALLEST_BOX: f32 = 5.0;
/// Those with less at stake are drawn faintly.
const PROMINENT_OVERLAPS: usize = 5;

/// Something drawn that can be pointed at.
struct Target {
    rect: Rect,
    subject: Subject,
}

impl Overlaps {
    pub(crate) fn plot_ui(&mut self, ui: &mut Ui, shell: &mut Shell, session: &Session, view: &mut View) {
        let Some(explorer) = session.explorer_or_explain(ui, shell) else { return };
        if explorer.code_axis().is_empty() {
            let reason = "This plot needs them, and the file that was imported has none. The timeline shows its data addresses.";
            return shell.explain(ui, "No instruction addresses", reason);
        }
        let top = ui.cursor().top();
        ui.horizontal_wrapped(|ui| {
            plot::legend_ui(ui, marks::cluster_legend(shell, session.facts()));
            plot::legend_ui(
                ui,
                [("overlap".to_owned(), shell.palette.purple), ("rows".to_owned(), shell.palette.muted)],
            );
            ui.label(shell.muted("Bars: the rows of each range").small());
        });
        let whole = ui.available_rect_before_wrap();
        let (whole, caption) =
            whole.with_max_x(whole.right() - 6.0).split_top_bottom_at_y(whole.bottom() - CAPTION_HEIGHT);
        let ruler_width = if whole.width() > 700.0 { 180.0 } else { 96.0 };
        let rect = Rect::from_min_max(
            whole.min + vec2(ruler_width, BARS_DEPTH),
            whole.max - vec2(BARS_DEPTH, DATA_RULER_HEIGHT),
        );
        let canvas = Canvas::new(ui, shell, "Overlap plot", whole, rect, view);
        shell.add_plot(whole.with_min_y(top));

        self.raster.paint(shell, session, &explorer, &canvas, Plane::DataCode, None);
        for (side, axis) in [(Side::Bottom, explorer.data_axis()), (Side::Left, explorer.code_axis())] {
            plot::folds(&canvas, shell, side, axis);
            plot::address_ruler(ui, shell, session, &canvas, side, axis);
        }
        for (at, anchor, title) in [
            (rect.left_top() - vec2(6.0, 4.0), Align2::RIGHT_BOTTOM, "instructions"),
            (rect.left_bottom() + vec2(-6.0, DATA_RULER_HEIGHT - 4.0), Align2::RIGHT_BOTTOM, "data"),
        ] {
            ui.painter().text(at, anchor, title, theme::SMALL, shell.palette.muted);
        }
        let mut targets = Vec::new();
        if let Some(clustering) = session.clusters() {
            targets.extend(paint_clusters(shell, session, &explorer, clustering, &canvas));
            let strips = [
                rect.with_min_y(whole.top()).with_max_y(rect.top() - 3.0),
                rect.with_max_x(whole.right()).with_min_x(rect.right() + 3.0),
            ];
            for (axis, strip) in strips.into_iter().enumerate() {
                let bars = paint_bars(ui, shell, session, &explorer, &canvas, axis, strip);
                let response = ui.interact(strip, canvas.response.id.with(("bars", axis)), Sense::CLICK);
                let name = ["Data bars", "Instruction bars"][axis];
                response.widget_info(|| egui::WidgetInfo::labeled(egui::Role::Canvas, true, name));
                if let Some(subject) = response.hover_pos().and_then(|at| smallest_at(&bars, at)) {
                    plot::tooltip(&response, &words::details(session, subject));
                    response.clicked().then(|| shell.select(Some(subject.clone())));
                }
            }
        }
        canvas.finish(shell);
        if let Some(pointer) = canvas.hovered() {
            let (subject, [data, code]) = (smallest_at(&targets, pointer), canvas.position(pointer));
            let mut lines = subject.map(|subject| words::details(session, subject)).unwrap_or_default();
            lines.push(format!("here: data {}", plot::describe(explorer.data_axis(), data)));
            lines.push(format!("here: instruction {}", plot::describe(explorer.code_axis(), code)));
            plot::tooltip(&canvas.response, &lines);
            if canvas.is_clicked() {
                shell.select(subject.cloned());
            }
        }
        let layout = egui::Layout::left_to_right(egui::Align::BOTTOM);
        ui.scope_builder(egui::UiBuilder::new().max_rect(caption).layout(layout), |ui| {
            shell.note(ui, plot::HINT)
        });
    }
}

/// Clusters come before the overlaps that they lie in.
fn smallest_at(targets: &[Target], at: Pos2) -> Option<&Subject> {
    let size = |target: &Target| (matches!(target.subject, Subject::Overlap(_)), target.rect.area() as u64);
    targets
        .iter()
        .filter(|target| target.rect.contains(at))
        .min_by_key(|target| size(target))
        .map(|target| &target.subject)
}

fn paint_clusters(
    shell: &Shell,
    session: &Session,
    explorer: &Explorer,
    clustering: &Clustering,
    canvas: &Canvas,
) -> Vec<Target> {
    let (palette, mut targets) = (&shell.palette, Vec::new());
    let boxes: Vec<Rect> = (clustering.clusters.iter().map(|cluster| explorer.cluster_box(cluster)))
        .map(|[_, code, data]| at_least(canvas.area([data, code]), SMALLEST_BOX))
        .collect();
    for (index, overlap) in clustering.overlaps.iter().enumerate().rev() {
        let (subject, process) = (Subject::Overlap(index), clustering.clusters[overlap.clusters[0]].process);
        let across = at_least(
            canvas.area([explorer.data_axis().span(process, &overlap.data), [0.0; 2]]),
            SMALLEST_BOX,
        );
        let members = overlap.clusters.iter().fold(Rect::NOTHING, |all, member| all.union(boxes[*member]));
        let rect = Rect::from_x_y_ranges(across.x_range(), members.y_range());
        let is_minor = index >= PROMINENT_OVERLAPS && !session.highlight.covers(&subject);
        let colour = palette
            .purple
            .gamma_multiply(marks::emphasis(session, &subject) * if is_minor { 0.25 } else { 1.0 });
        canvas.painter.rect(rect, 0, colour.gamma_multiply(0.2), (2.0, colour), StrokeKind::Outside);
        targets.push(Target { rect: rect.expand(2.0), subject });
    }
    for (index, (cluster, rect)) in clustering.clusters.iter().zip(&boxes).enumerate().rev() {
        let subject = Subject::Cluster(index);
        let colour = marks::cluster_colour(shell, session, index, cluster);
        // The loader's one box spans most of the plot, and would tint it all.
        let fill = if cluster.is_startup { Color32::TRANSPARENT } else { colour.gamma_multiply(0.42) };
        let stroke = if session.highlight.covers(&subject) {
            Stroke::new(2.0, palette.text)
        } else {
            Stroke::new(1.0, colour)
        };
        canvas.painter.rect(*rect, 1, fill, stroke, StrokeKind::Inside);
        targets.push(Target { rect: *rect, subject });
    }
    let mut labels = Labels::new(&canvas.painter, canvas.rect.shrink(3.0), palette.paper.gamma_multiply(0.8));
    for (index, (cluster, rect)) in clustering.clusters.iter().zip(&boxes).enumerate() {
        let rect = rect.intersect(canvas.rect);
        if rect.width() >= 16.0 && rect.height() >= 9.0 {
            let place =
                if rect.width() >= 64.0 { format!(" {}", names::place(cluster, 40)) } else { String::new() };
            let colour = if marks::emphasis(session, &Subject::Cluster(index)) < 1.0 {
                palette.muted
            } else {
                palette.text
            };
            labels.put(
                rect.center(),
                Align2::CENTER_CENTER,
                &format!("#{index}{place}"),
                (theme::SMALL, colour),
                rect.width().max(30.0) - 6.0,
            );
        }
    }
    targets
}

/// Each cluster's range along one axis, as tall as its rows. Ranges that overlap are stacked.
fn paint_bars(
    ui: &Ui,
    shell: &Shell,
    session: &Session,
    explorer: &Explorer,
    canvas: &Canvas,
    axis: usize,
    strip: Rect,
) -> Vec<Target> {
    let (mut bars, painter) = (Vec::<(usize, Rangef, [u64; 2])>::new(), ui.painter_at(strip));
    let clusters = session.clusters().map_or(&[][..], |clustering| &clustering.clusters);
    for (index, cluster) in clusters.iter().enumerate() {
        let [a, b] = explorer.cluster_box(cluster)[2 - axis].map(|end| canvas.pixel(axis, end));
        let pixels = Rangef::point(a.midpoint(b)).expand((a - b).abs().max(3.0) / 2.0);
        if pixels.intersects([strip.x_range(), strip.y_range()][axis]) && !cluster.is_startup {
            let under = bars.iter().filter(|(_, other, _)| other.intersects(pixels.shrink(1.0)));
            let base = under.map(|(.., rows)| rows[1]).max().unwrap_or(0);
            bars.push((index, pixels, [base, base + cluster.rows]));
        }
    }
    let tallest = bars.iter().map(|(.., rows)| rows[1]).max().unwrap_or(1) as f32;
    let draw = |(index, pixels, rows): (usize, Rangef, [u64; 2])| {
        let [low, high] = rows.map(|rows| rows as f32 / tallest * (strip.size()[1 - axis] - 2.0));
        let (high, subject) = (high.max(low + 1.5), Subject::Cluster(index));
        let rect = match axis {
            0 => Rect::from_x_y_ranges(pixels, strip.bottom() - high..=strip.bottom() - low),
            _ => Rect::from_x_y_ranges(strip.left() + low..=strip.left() + high, pixels),
        };
        let colour = marks::cluster_colour(shell, session, index, &clusters[index]);
        painter.rect(rect, 0, colour, (0.5, shell.palette.panel), StrokeKind::Outside);
        Target { rect: at_least(rect, SMALLEST_BOX), subject }
    };
    bars.into_iter().map(draw).collect()
}
