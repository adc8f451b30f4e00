//! A chart as inline SVG.

use maud::{Markup, html};
use unicode_width::UnicodeWidthStr;

use super::px;
use crate::document::scale::{Scale, label};
use crate::document::{Chart, Marks, Series};
use crate::units::shortened;

/// Okabe and Ito's palette for colour-blind readers. Shapes and dashes differ too, for grey print.
const COLOURS: [&str; 8] =
    ["#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#333333", "#b8a800"];
const SHAPES: [&str; 4] =
    ["m-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0", "m-3.5-3.5h7v7h-7z", "m0-5l4.5 8h-9z", "m0-5l5 5l-5 5l-5-5z"];
const GUIDE_STYLES: [(&str, &str); 4] =
    [("#6b7583", "6 4"), ("#d55e00", "2 3"), ("#009e73", "9 3 2 3"), ("#cc79a7", "12 4")];

const WIDTH: f64 = 780.0;
const PLOT_HEIGHT: f64 = 230.0;
const ROW_HEIGHT: f64 = 26.0;
/// Leaves room for the names of thresholds.
const TOP: f64 = 20.0;
const RIGHT: f64 = WIDTH - 24.0;
const CHARACTER_WIDTH: f64 = 6.8;
const LINE_HEIGHT: f64 = 13.0;
const MAX_TICK_CHARACTERS: usize = 36;
/// A box is never so thin that it vanishes.
const MIN_BOX: f64 = 1.0;

fn text_width(text: &str) -> f64 {
    text.width().min(MAX_TICK_CHARACTERS) as f64 * CHARACTER_WIDTH
}

fn coordinates(marks: &Marks) -> Vec<[f64; 2]> {
    match marks {
        Marks::Measured(points) | Marks::Line(points) | Marks::Guide(points) | Marks::Points(points) => {
            points.clone()
        }
        Marks::Boxes(boxes) => boxes.concat(),
        Marks::Threshold(x) => vec![[*x, f64::NAN]],
    }
}

/// Each series' place among the guides, or among the others. Namesakes share one, and a series without a
/// name looks like the one before it.
fn styles(all: &[Series]) -> Vec<usize> {
    let mut names: [Vec<&str>; 2] = Default::default();
    let style = all.iter().map(|series| {
        let names = &mut names[usize::from(matches!(series.marks, Marks::Guide(_)))];
        let is_new = !series.name.is_empty() && !names.contains(&series.name.as_str());
        if is_new && !matches!(series.marks, Marks::Threshold(_)) {
            names.push(&series.name);
        }
        names.iter().position(|name| *name == series.name).unwrap_or(names.len().saturating_sub(1))
    });
    style.collect()
}

fn colour(style: usize) -> &'static str {
    COLOURS[style % COLOURS.len()]
}

/// Nothing for marks that are not joined.
fn line(marks: &Marks, style: usize, places: impl Iterator<Item = [f64; 2]>) -> Markup {
    let points: String = places.map(|[x, y]| format!("{x:.1},{y:.1} ")).collect();
    let (guide, dashes) = GUIDE_STYLES[style % GUIDE_STYLES.len()];
    html! {
        @if let Marks::Guide(_) = marks {
            polyline fill="none" stroke=(guide) stroke-width="1.5" stroke-dasharray=(dashes) points=(points) {}
        } @else if let Marks::Measured(_) | Marks::Line(_) = marks {
            polyline fill="none" stroke=(colour(style)) stroke-width="2" stroke-linejoin="round" points=(points) {}
        }
    }
}

fn marker([x, y]: [f64; 2], style: usize, hint: &str) -> Markup {
    let path = format!("M{x:.1} {y:.1}{}", SHAPES[style % SHAPES.len()]);
    html! { path d=(path) fill=(colour(style)) { title { (hint) } } }
}

fn rectangle([a, b]: [[f64; 2]; 2], style: usize, hint: &str) -> Markup {
    let [width, height] = [0, 1].map(|axis| px((a[axis] - b[axis]).abs().max(MIN_BOX)));
    html! {
        rect x=(px(a[0].min(b[0]))) y=(px(a[1].min(b[1]))) width=(width) height=(height)
            fill=(colour(style)) fill-opacity="0.7" stroke=(colour(style)) { title { (hint) } }
    }
}

fn legend(all: &[Series], styles: &[usize]) -> Markup {
    html! {
        @for (index, (Series { name, marks }, &style)) in all.iter().zip(styles).enumerate() {
            @let is_repeated = all[..index].iter().any(|earlier| earlier.name == *name);
            @if !name.is_empty() && !is_repeated && !matches!(marks, Marks::Threshold(_)) {
                span {
                    svg width="26" height="12" aria-hidden="true" {
                        (line(marks, style, [[0.0, 6.0], [26.0, 6.0]].into_iter()))
                        @if let Marks::Measured(_) | Marks::Points(_) = marks { (marker([13.0, 6.0], style, "")) }
                        @if let Marks::Boxes(_) = marks { (rectangle([[6.0, 1.0], [22.0, 11.0]], style, "")) }
                    }
                    (name)
                }
            }
        }
    }
}

/// The scales, and where they lie in the picture.
struct Plot {
    x: Scale,
    y: Scale,
    left: f64,
    bottom: f64,
    /// The names of bars that do not fit side by side are slanted, the steeper the closer they stand. This is
    /// the angle's sine.
    slant: Option<f64>,
}

impl Plot {
    fn new(chart: &Chart) -> Self {
        let points: Vec<[f64; 2]> =
            chart.series.iter().flat_map(|series| coordinates(&series.marks)).collect();
        let x = Scale::new(&chart.x, points.iter().map(|point| point[0]), false);
        let y = Scale::new(&chart.y, points.iter().map(|point| point[1]), true);
        let has_boxes = chart.series.iter().any(|series| matches!(series.marks, Marks::Boxes(_)));
        let has_rows = has_boxes && !chart.y.ticks.is_empty() && !chart.y.is_logarithmic;
        let height = if has_rows { ROW_HEIGHT * (y.ticks.len() as f64 + 1.0) } else { PLOT_HEIGHT };
        let left = 34.0 + y.ticks.iter().map(|(_, name)| text_width(name)).fold(30.0, f64::max);
        let mut plot = Self { x, y, left, bottom: TOP + height, slant: None };
        let collide = |pair: &[(f64, String)]| {
            plot.x_at(pair[1].0) - plot.x_at(pair[0].0)
                < (text_width(&pair[0].1) + text_width(&pair[1].1)) / 2.0
        };
        if has_boxes && !chart.x.ticks.is_empty() && plot.x.ticks.windows(2).any(collide) {
            let gaps = plot.x.ticks.windows(2).map(|pair| plot.x_at(pair[1].0) - plot.x_at(pair[0].0));
            plot.slant = Some((LINE_HEIGHT / gaps.fold(WIDTH, f64::min)).clamp(0.5, 0.94));
        }
        plot
    }

    fn x_at(&self, x: f64) -> f64 {
        self.left + self.x.fraction(x) * (RIGHT - self.left)
    }

    fn y_at(&self, y: f64) -> f64 {
        self.bottom - self.y.fraction(y) * (self.bottom - TOP)
    }

    fn place(&self, [x, y]: [f64; 2]) -> Option<[f64; 2]> {
        Some([self.x_at(x), self.y_at(y)]).filter(|place| place.iter().all(|each| each.is_finite()))
    }

    fn height(&self) -> f64 {
        let widest = self.x.ticks.iter().map(|(_, name)| text_width(name)).fold(0.0, f64::max);
        self.bottom + 44.0 + widest * self.slant.unwrap_or(0.0)
    }

    /// The grid line, the place, the anchor and the name of each tick that has room.
    fn ticks(&self) -> Vec<(String, String, &str, &str)> {
        let Self { left, bottom, .. } = *self;
        let (mut ticks, mut free_from, mut free_below) = (Vec::new(), f64::MIN, f64::MAX);
        for (value, name) in &self.x.ticks {
            let (x, half) = (self.x_at(*value), text_width(name) / 2.0);
            let (grid, at) =
                (format!("M{x:.1} {TOP}V{bottom}"), format!("translate({x:.1} {})", bottom + 17.0));
            match self.slant {
                Some(sine) if x >= free_from => {
                    ticks.push((
                        grid,
                        format!("{at} rotate(-{:.0})", sine.asin().to_degrees()),
                        "end",
                        &**name,
                    ));
                    free_from = x + LINE_HEIGHT / sine - 1.0;
                }
                None if x - half >= free_from => {
                    ticks.push((grid, at, "middle", name));
                    free_from = x + half + 4.0;
                }
                _ => {}
            }
        }
        for (value, name) in &self.y.ticks {
            let y = self.y_at(*value);
            if y <= free_below {
                let at = format!("translate({:.1} {:.1})", left - 7.0, y + 4.0);
                ticks.push((format!("M{left:.1} {y:.1}H{RIGHT}"), at, "end", name));
                free_below = y - LINE_HEIGHT;
            }
        }
        ticks
    }

    fn axes(&self, chart: &Chart) -> Markup {
        let Self { left, bottom, .. } = *self;
        let upright = format!("translate(13 {:.1}) rotate(-90)", (TOP + bottom) / 2.0);
        html! {
            @for (grid, at, anchor, name) in self.ticks() {
                path.grid d=(grid) {}
                text.tick transform=(at) text-anchor=(anchor) { (shortened(name, MAX_TICK_CHARACTERS)) }
            }
            path.frame d=(format!("M{left:.1} {TOP}V{bottom}H{RIGHT}")) {}
            text x=(px((left + RIGHT) / 2.0)) y=(px(self.height() - 6.0)) text-anchor="middle" { (chart.x.label) }
            text transform=(upright) text-anchor="middle" { (chart.y.label) }
        }
    }

    fn series(&self, Series { name, marks }: &Series, style: usize) -> Markup {
        let placed = || coordinates(marks).into_iter().filter_map(|point| Some((point, self.place(point)?)));
        let hint = |[x, y]: [f64; 2]| format!("{name} ({}, {})", label(x, 4), label(y, 4));
        // A bar that starts at zero starts at the edge of a logarithmic axis.
        let inside =
            |[x, y]: [f64; 2]| [self.x_at(x).clamp(self.left, RIGHT), self.y_at(y).clamp(TOP, self.bottom)];
        html! {
            (line(marks, style, placed().map(|(_, place)| place)))
            @match marks {
                Marks::Measured(_) | Marks::Points(_) => {
                    @for (point, place) in placed() { (marker(place, style, hint(point).trim_start())) }
                }
                Marks::Boxes(boxes) => @for corners in boxes.iter().map(|corners| corners.map(inside)) {
                    @if corners.as_flattened().iter().all(|each| each.is_finite()) { (rectangle(corners, style, name)) }
                },
                Marks::Threshold(x) if self.x_at(*x).is_finite() => {
                    @let x = self.x_at(*x);
                    path.frame stroke-dasharray="3 3" d=(format!("M{x:.1} {TOP}V{}", self.bottom)) {}
                    text.tick x=(px(x.min(WIDTH - text_width(name) / 2.0))) y=(TOP - 5.0) text-anchor="middle" { (name) }
                }
                _ => {}
            }
        }
    }
}

pub(super) fn figure(chart: &Chart) -> Markup {
    let (plot, styles) = (Plot::new(chart), styles(&chart.series));
    let height = plot.height().ceil();
    html! {
        figure {
            figcaption { (chart.title) }
            div.legend { (legend(&chart.series, &styles)) }
            svg role="img" aria-label=(chart.title) width=(WIDTH) height=(height) viewBox={ "0 0 " (WIDTH) " " (height) } {
                (plot.axes(chart))
                @for (series, style) in chart.series.iter().zip(styles) { (plot.series(series, style)) "\n" }
            }
        }
    }
}
