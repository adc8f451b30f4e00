//! The rows of a plot as a picture, made on another thread.
//!
//! Moving the plot only stretches the last picture, over one of the whole trace, until a new one is ready.

use std::sync::Arc;

use egui::{Color32, ColorImage, Pos2, Rect, TextureHandle, TextureOptions, pos2};
use stridescope_analyzer::clusters::Filter;
use stridescope_analyzer::explore::{Bin, Colouring, Density, Explorer, Plane, Query};

use super::{Canvas, View};
use crate::gui::session::Session;
use crate::gui::shell::Shell;
use crate::gui::task::Task;
use crate::gui::theme::Palette;

const BIN_POINTS: f32 = 2.0;
/// Up to this many rows are drawn as single dots.
const FEW_ROWS: u64 = 4000;
/// More rows than this are only binned again once the plot has rested, so that moving it costs next to nothing.
const ROWS_BINNED_IN_MOTION: usize = 300_000;
const REST_SECONDS: f64 = 0.08;
/// How far from the pointer a row is still found.
const REACH_BINS: usize = 3;
const DRAWING: &str = "Drawing";

#[derive(Clone, PartialEq)]
struct Recipe {
    /// Tells a preview from the whole trace.
    rows: usize,
    plane: Plane,
    view: View,
    size: [usize; 2],
    filter: Filter,
    /// `None` draws all rows in grey.
    colouring: Option<Colouring>,
    highlight_version: Option<u64>,
    palette: Palette,
}

impl Recipe {
    fn colour(&self, bin: &Bin, strength: f32) -> Color32 {
        let is_dimmed = self.highlight_version.is_some() && !bin.example.is_highlighted;
        match self.colouring {
            None => self.palette.muted.gamma_multiply(strength * if is_dimmed { 0.25 } else { 0.6 }),
            Some(_) if is_dimmed => self.palette.muted.gamma_multiply(0.3 * strength),
            Some(colouring) => {
                colour_of(&self.palette, colouring, bin.example.category.into()).gamma_multiply(strength)
            }
        }
    }

    fn image(&self, density: &Density) -> ColorImage {
        let fullest = (density.most_rows as f32).ln().max(1.0);
        let pixel = |bin: &Bin| match bin.rows {
            0 => Color32::TRANSPARENT,
            rows => self.colour(bin, 0.6 + 0.4 * (rows as f32).ln() / fullest),
        };
        ColorImage::new(
            [density.bins.ncols(), density.bins.nrows()],
            density.bins.iter().map(pixel).collect(),
        )
    }
}

fn colour_of(palette: &Palette, colouring: Colouring, category: usize) -> Color32 {
    if colouring.is_ordered() { palette.severity(category) } else { palette.category(category) }
}

struct Picture {
    rows: usize,
    view: View,
    density: Density,
    texture: TextureHandle,
    dots: Vec<([f64; 2], Color32)>,
}

impl Picture {
    fn paint(&self, canvas: &Canvas, shell: &Shell) {
        let seen = [0, 1].map(|axis| {
            let (own, wanted) = (self.view.0[axis], canvas.view.0[axis]);
            [own[0].max(wanted[0]), own[1].min(wanted[1])]
        });
        if seen.iter().any(|[from, to]| from >= to) {
            return;
        }
        let share = |axis: usize, end: usize| {
            let [from, to] = self.view.0[axis];
            ((seen[axis][end] - from) / (to - from)) as f32
        };
        canvas.painter.rect_filled(canvas.area(seen), 0, shell.palette.paper);
        if self.dots.is_empty() {
            let part = Rect::from_min_max(pos2(share(0, 0), share(1, 1)), pos2(share(0, 1), share(1, 0)));
            canvas.painter.image(self.texture.id(), canvas.area(seen), part, Color32::WHITE);
        }
        let radius = if self.dots.len() < 600 { 3.2 } else { 2.0 };
        for (at, colour) in &self.dots {
            canvas.painter.circle_filled(canvas.point(*at), radius, *colour);
        }
    }
}

#[derive(Default)]
pub(in crate::gui) struct Raster {
    whole: Task<Recipe, Picture>,
    zoomed: Task<Recipe, Picture>,
    /// Of the explorer that was last painted.
    rows: usize,
    /// The view, and since when it has been so.
    rest: Option<(View, f64)>,
}

impl Raster {
    pub(crate) fn legend(
        shell: &Shell,
        session: &Session,
        explorer: &Explorer,
        colouring: Colouring,
    ) -> Vec<(String, Color32)> {
        let names = explorer.legend(session.facts(), colouring).into_iter();
        names.map(|(category, name)| (name, colour_of(&shell.palette, colouring, category.into()))).collect()
    }

    pub(crate) fn paint(
        &mut self,
        shell: &mut Shell,
        session: &Session,
        explorer: &Arc<Explorer>,
        canvas: &Canvas,
        plane: Plane,
        colouring: Option<Colouring>,
    ) {
        self.rows = explorer.rows().len();
        let whole = Recipe {
            rows: self.rows,
            plane,
            view: View::default(),
            size: [canvas.rect.width(), canvas.rect.height()]
                .map(|points| (points / BIN_POINTS).clamp(1.0, 2000.0) as usize),
            filter: session.filter.clone(),
            colouring,
            highlight_version: session.selection.as_ref().map(|_| session.highlight_version),
            palette: shell.palette,
        };
        let (zoomed, ctx) = (Recipe { view: canvas.view, ..whole.clone() }, shell.ctx.clone());
        let work = |recipe: &Recipe| {
            let (recipe, ctx, explorer) = (recipe.clone(), ctx.clone(), Arc::clone(explorer));
            let (file, highlight) = (Arc::clone(&session.file), Arc::clone(&session.highlight));
            move || {
                let query = Query::new(
                    file.facts(),
                    &recipe.filter,
                    &highlight,
                    recipe.colouring.unwrap_or_default(),
                );
                let density = explorer.density(query, plane, recipe.view.0, recipe.size);
                let dot = |bin: &Bin| {
                    let [time, _, data] = explorer.place(bin.example.row);
                    ([time, data], recipe.colour(bin, 1.0))
                };
                let has_dots = plane == Plane::TimeData && density.rows <= FEW_ROWS;
                let dots = density
                    .bins
                    .iter()
                    .take_while(|_| has_dots)
                    .filter(|bin| bin.rows > 0)
                    .map(dot)
                    .collect();
                let texture = ctx.load_texture("rows", recipe.image(&density), TextureOptions::NEAREST);
                Picture { rows: recipe.rows, view: recipe.view, density, texture, dots }
            }
        };
        let now = ctx.input(|input| input.time);
        let (_, since) = *self
            .rest
            .insert(self.rest.filter(|(view, _)| *view == canvas.view).unwrap_or((canvas.view, now)));
        let is_cheap = explorer.density_cost(plane, canvas.view.0) <= ROWS_BINNED_IN_MOTION;
        self.whole.want(shell, DRAWING, &whole, || work(&whole));
        if zoomed == whole {
            self.zoomed = Task::default();
        } else if is_cheap || now - since >= REST_SECONDS {
            self.zoomed.want(shell, DRAWING, &zoomed, || work(&zoomed));
        } else {
            self.zoomed.collect(shell, DRAWING);
            shell.wait_for(DRAWING);
        }
        for picture in [self.whole.latest(), self.zoomed.latest()].into_iter().flatten() {
            picture.paint(canvas, shell);
            shell.has_picture = true;
        }
    }

    fn current(&self, canvas: &Canvas) -> Option<&Picture> {
        let pictures = [self.zoomed.latest(), self.whole.latest()].into_iter().flatten();
        pictures.map(AsRef::as_ref).find(|picture| picture.view == canvas.view && picture.rows == self.rows)
    }

    /// The rows in sight, once they are counted.
    pub(crate) fn rows(&self, canvas: &Canvas) -> Option<u64> {
        self.current(canvas).map(|picture| picture.density.rows)
    }

    /// The nearest bin with a row.
    pub(crate) fn bin_near(&self, canvas: &Canvas, at: Pos2) -> Option<Bin> {
        let bins = &self.current(canvas)?.density.bins;
        let x = ((at.x - canvas.rect.left()) / canvas.rect.width() * bins.ncols() as f32) as usize;
        let y = ((canvas.rect.bottom() - at.y) / canvas.rect.height() * bins.nrows() as f32) as usize;
        let around = |centre: usize| centre.saturating_sub(REACH_BINS)..=centre + REACH_BINS;
        let near = around(y).flat_map(|row| around(x).map(move |column| [row, column]));
        let filled = near.filter(|index| bins.get(*index).is_some_and(|bin| bin.rows > 0));
        filled
            .min_by_key(|[row, column]| row.abs_diff(y).pow(2) + column.abs_diff(x).pow(2))
            .map(|index| bins[index])
    }
}
