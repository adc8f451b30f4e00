//! A document's charts, with egui_plot.

use egui::{Align2, Layout, RichText, Ui};
use egui_plot::{
    GridInput, GridMark, HoverPosition, Line, LineStyle, MarkerShape, Plot, Points, Polygon, VLine,
};

use crate::document::scale::round_values;
use crate::document::{Axis, Chart, Marks, Series};
use crate::gui::plot::marked_legend_ui;
use crate::gui::shell::{Request, Shell};

const HEIGHT: f32 = 250.0;
const WIDEST: f32 = 1100.0;
/// A click this near a point means it.
const REACH: f32 = 12.0;
/// Series differ in shape as well as in colour.
const SHAPES: [MarkerShape; 4] =
    [MarkerShape::Circle, MarkerShape::Square, MarkerShape::Diamond, MarkerShape::Up];

/// egui_plot's axes are linear, so a logarithmic one is given logarithms.
fn placed(axis: &Axis, value: f64) -> f64 {
    if axis.is_logarithmic { value.max(1e-300).log10() } else { value }
}

fn value_text(axis: &Axis, position: f64) -> String {
    if let Some((_, name)) =
        axis.ticks.iter().find(|(value, _)| (placed(axis, *value) - position).abs() < 1e-9)
    {
        return name.clone();
    }
    let value = if axis.is_logarithmic { 10f64.powf(position) } else { position };
    if value >= 1e5 {
        return crate::units::count(value.round() as u64);
    }
    let decimals = (3.0 - value.abs().log10().floor()).clamp(0.0, 9.0) as usize;
    match format!("{value:.decimals$}") {
        text if text.contains('.') => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
        text => text,
    }
}

fn grid_marks(axis: &Axis, input: GridInput) -> Vec<GridMark> {
    let (low, high) = input.bounds;
    let values = match axis.ticks.is_empty() {
        true => round_values(axis.is_logarithmic, low, high),
        false => axis.ticks.iter().map(|(value, _)| *value).collect(),
    };
    let positions =
        values.into_iter().map(|value| placed(axis, value)).filter(|at| (low..=high).contains(at));
    // A mark's step sets how strongly it is drawn, and whether there is room for its label.
    positions.map(|value| GridMark { value, step_size: high - low }).collect()
}

pub(in crate::gui) fn chart_ui(ui: &mut Ui, shell: &mut Shell, chart: &Chart) {
    linked_chart_ui(ui, shell, chart, &[]);
}

/// The `marked` series stand out. Returns the one with a point that was clicked.
pub(in crate::gui) fn linked_chart_ui(
    ui: &mut Ui,
    shell: &mut Shell,
    chart: &Chart,
    marked: &[usize],
) -> Option<usize> {
    // Dashed guides are told apart from the rest, so each kind has all the colours.
    let (palette, mut names) = (shell.palette, [Vec::new(), Vec::new()]);
    let colours: Vec<_> = (chart.series.iter())
        .map(|series| match series.marks {
            Marks::Threshold(_) => palette.muted,
            _ => {
                let names = &mut names[usize::from(!matches!(series.marks, Marks::Guide(_)))];
                let known = names.iter().position(|name| *name == &series.name);
                palette.category(known.unwrap_or_else(|| {
                    names.push(&series.name);
                    names.len() - 1
                }))
            }
        })
        .collect();
    let (corner, width) = (ui.cursor().min, ui.available_width().min(WIDEST));
    let is_saved =
        ui.allocate_ui_with_layout([width, 20.0].into(), Layout::right_to_left(egui::Align::Center), |ui| {
            let is_saved =
                ui.small_button("PNG").accessible_name(format!("Save {} as PNG", chart.title)).clicked();
            ui.with_layout(Layout::left_to_right(egui::Align::Center), |ui| {
                ui.label(RichText::new(&chart.title).size(15.0))
            });
            is_saved
        });
    ui.horizontal_wrapped(|ui| {
        for (mark, names) in ["--", "■"].into_iter().zip(&names) {
            let named = names.iter().enumerate().filter(|(_, name)| !name.is_empty());
            marked_legend_ui(ui, mark, named.map(|(index, name)| ((*name).clone(), palette.category(index))));
        }
    });
    let point = |[x, y]: [f64; 2]| [placed(&chart.x, x), placed(&chart.y, y)];
    let points = |points: &[[f64; 2]]| points.iter().copied().map(point).collect::<Vec<_>>();
    let has_bars_in_rows = !chart.y.ticks.is_empty() && !chart.y.is_logarithmic;
    let height = if has_bars_in_rows { 60.0 + 24.0 * chart.y.ticks.len() as f32 } else { HEIGHT };
    let mut plot = Plot::new(&chart.title)
        .width(width)
        .height(height)
        .allow_scroll(false)
        .grid_color(palette.rule)
        .x_axis_label(&chart.x.label)
        .y_axis_label(&chart.y.label)
        .x_grid_spacer(|input| grid_marks(&chart.x, input))
        .y_grid_spacer(|input| grid_marks(&chart.y, input))
        .x_axis_formatter(|mark, _| value_text(&chart.x, mark.value))
        .y_axis_formatter(|mark, _| value_text(&chart.y, mark.value))
        .label_formatter(|hovered| match hovered {
            HoverPosition::NearDataPoint { plot_name, position, .. } => {
                let [x, y] = [(&chart.x, position.x), (&chart.y, position.y)]
                    .map(|(axis, at)| format!("{}: {}", axis.label, value_text(axis, at)));
                Some(format!("{plot_name}\n{x}\n{y}").trim().to_owned())
            }
            HoverPosition::Elsewhere { .. } => None,
        });
    if !chart.y.is_logarithmic && chart.y.ticks.is_empty() {
        plot = plot.include_y(0.0);
    }
    let shown = plot.show(ui, |plot| {
        for (index, (series, colour)) in chart.series.iter().zip(colours).enumerate() {
            let line = |at| Line::new(&series.name, points(at)).color(colour).width(2.0);
            let marks = |at| {
                Points::new(&series.name, points(at))
                    .color(colour)
                    .radius(3.5)
                    .shape(SHAPES[index % SHAPES.len()])
            };
            match &series.marks {
                Marks::Measured(at) => {
                    plot.line(line(at));
                    plot.points(marks(at));
                }
                Marks::Line(at) => plot.line(line(at)),
                Marks::Guide(at) => plot.line(line(at).width(1.5).style(LineStyle::dashed_loose())),
                Marks::Points(at) => {
                    plot.points(marks(at).radius(5.0));
                    let ring = || {
                        marks(at).shape(MarkerShape::Circle).filled(false).radius(10.0).color(palette.text)
                    };
                    marked.contains(&index).then(|| plot.points(ring()));
                }
                Marks::Boxes(boxes) => {
                    for [a, b] in boxes {
                        let corners = points(&[*a, [b[0], a[1]], *b, [a[0], b[1]]]);
                        plot.polygon(
                            Polygon::new(&series.name, corners)
                                .fill_color(colour.gamma_multiply(0.55))
                                .stroke((1.0, colour)),
                        );
                    }
                }
                Marks::Threshold(x) => plot.vline(
                    VLine::new(&series.name, placed(&chart.x, *x))
                        .color(colour)
                        .style(LineStyle::dashed_dense()),
                ),
            }
        }
    });
    let frame = *shown.transform.frame();
    let mut labels = crate::gui::plot::Labels::new(
        ui.painter(),
        frame.intersect(ui.clip_rect()),
        egui::Color32::TRANSPARENT,
    );
    for series in chart.series.iter().filter(|_| ui.clip_rect().contains(frame.center_top())) {
        // Colours run out, so a point that stands for itself has its name beside it.
        if let Marks::Points(all) = &series.marks
            && let [only] = all[..]
        {
            let at = shown.transform.position_from_point(&point(only).into()) + egui::vec2(0.0, 7.0);
            labels.put(at, Align2::CENTER_TOP, &series.name, (crate::gui::theme::SMALL, palette.text), 200.0);
        }
        if let Marks::Threshold(x) = series.marks {
            let at = egui::pos2(
                shown.transform.position_from_point_x(placed(&chart.x, x)) + 8.0,
                frame.top() + 3.0,
            );
            labels.put(at, Align2::LEFT_TOP, &series.name, (crate::gui::theme::SMALL, palette.muted), 160.0);
        }
    }
    let pointer = shown.response.interact_pointer_pos().filter(|_| shown.response.clicked());
    let distance = |(index, series): (usize, &Series)| {
        let (Marks::Points(all), Some(pointer)) = (&series.marks, pointer) else { return None };
        let on_screen = all.iter().map(|at| shown.transform.position_from_point(&point(*at).into()));
        Some((on_screen.map(|at| at.distance(pointer)).reduce(f32::min).filter(|far| *far <= REACH)?, index))
    };
    let clicked = chart.series.iter().enumerate().filter_map(distance).min_by(|a, b| a.0.total_cmp(&b.0));
    shown.response.accessible_name(format!("Chart: {}", chart.title));
    if is_saved.inner {
        let rect = egui::Rect::from_min_max(corner, egui::pos2(corner.x + width, ui.cursor().top()));
        shell.requests.push(Request::SavePicture(chart.title.clone(), rect.intersect(ui.clip_rect())));
    }
    clicked.map(|(_, index)| index)
}
