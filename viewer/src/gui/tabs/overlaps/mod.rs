//! The central plot, and beside it the clusters, the overlaps and the parameters that found them.

mod plot;
mod reuse;

use egui::{Panel, Slider, Ui};
use stridescope_analyzer::clusters::{Cluster, Clustering, Method, Options};
use stridescope_analyzer::explore::Subject;
use stridescope_store::facts::Facts;

use crate::clusters::{self as wording, names};
use crate::document::{Cell, Columns};
use crate::gui::counts;
use crate::gui::grid::Grid;
use crate::gui::plot::Raster;
use crate::gui::session::Session;
use crate::gui::shell::Shell;
use crate::gui::task::Memo;
use crate::gui::words::NAME_WIDTH;
use crate::units::{count, percent};
use crate::wording::{bytes_cell, exact_cell, miss_headings};

const LISTED_OVERLAPS: usize = 5;

#[derive(Default)]
pub(super) struct Overlaps {
    raster: Raster,
    reuse: reuse::Reuse,
    tables: Memo<u64, [Grid<Option<Subject>>; 2]>,
    /// Two plots need the room, so beside them the tables wait to be asked for.
    has_tables_beside_pair: bool,
}

fn cluster_grid(facts: &Facts, clustering: &Clustering) -> Grid<Option<Subject>> {
    let has_misses = clustering.clusters.iter().any(|cluster| !cluster.misses.is_empty());
    let missed = |cluster: &Cluster, level: usize| {
        let (misses, all) = (*cluster.misses.get(level)?, cluster.accesses);
        Some(Cell::number(misses as f64 / all.max(1) as f64, percent(misses, all)))
    };
    let columns = Columns::of(clustering.clusters.iter().enumerate())
        .right("#", |(index, _)| exact_cell(index as f64))
        .left("code", |(_, cluster)| names::place(cluster, NAME_WIDTH))
        .left("data", |(_, cluster)| names::data(cluster, NAME_WIDTH))
        .right("rows", |(_, cluster)| counts::count_cell(cluster.rows))
        .each(miss_headings(facts, "miss").filter(|_| has_misses), |(_, cluster), level| {
            missed(cluster, level).unwrap_or_default()
        })
        .right("range", |(_, cluster)| Cell::number(cluster.bytes as f64, names::range(facts, cluster)))
        .right("when", |(_, own)| {
            Cell::number(*own.time.start() as f64, wording::when(facts, clustering, own))
        })
        .right("density", |(_, own)| Cell::number(own.density.round(), count(own.density as u64)));
    Grid::of("Clusters", columns, |(index, _)| Some(Subject::Cluster(index))).with_bars(3..4)
}

fn overlap_grid(facts: &Facts, clustering: &Clustering) -> Grid<Option<Subject>> {
    let columns = Columns::of(clustering.overlaps.iter().enumerate())
        .left("data", |(_, overlap)| names::shared_data(facts, overlap, NAME_WIDTH))
        .left("shared by", |(_, overlap)| wording::users(clustering, overlap))
        .right("size", |(_, own)| Cell::number(own.shared_bytes as f64, names::shared_size(facts, own)))
        .right("between uses", |(_, overlap)| bytes_cell(overlap.bytes_between))
        .left("stays in", |(_, overlap)| names::still_in(facts, overlap));
    Grid::of("Overlaps", columns, |(index, _)| Some(Subject::Overlap(index)))
}

fn parameters_ui(ui: &mut Ui, shell: &Shell, options: &mut Options) {
    ui.horizontal(|ui| {
        ui.label(shell.muted("Method"));
        ui.selectable_value(&mut options.method, Method::Log, "LoG")
            .on_hover_text("Cuts each axis where its density changes");
        ui.selectable_value(&mut options.method, Method::Octree, "Octree")
            .on_hover_text("Merges neighbouring dense cells");
        ui.checkbox(&mut options.all, "Start-up and stacks")
            .on_hover_text("List them in full, and find overlaps there too");
        if *options != Options::default() && ui.small_button("Reset").clicked() {
            *options = Options::default();
        }
    });
    let sliders = [
        (
            "Scale",
            "Larger values blur finer detail",
            Slider::new(&mut options.scale, 0.1..=1000.0).logarithmic(true),
        ),
        (
            "Density",
            "How many times denser than the background a cluster must be",
            Slider::new(&mut options.min_density, 1.0..=1e5).logarithmic(true),
        ),
        (
            "Size %",
            "The smallest cluster, as a part of the rows",
            Slider::new(&mut options.min_percent, 0.01..=20.0).logarithmic(true),
        ),
        ("Depth", "Rounds of cuts, or levels of the octree", Slider::new(&mut options.depth, 1..=32)),
    ];
    ui.spacing_mut().slider_width = (ui.available_width() / 2.0 - 124.0).clamp(40.0, 160.0);
    egui::Grid::new("parameters").spacing([6.0, 2.0]).show(ui, |ui| {
        for (index, (name, meaning, slider)) in sliders.into_iter().enumerate() {
            let label = ui.label(shell.muted(name)).on_hover_text(meaning);
            ui.add(slider).labelled_by(label.id);
            if index % 2 == 1 {
                ui.end_row();
            }
        }
    });
}

impl Overlaps {
    pub(crate) fn panel_ui(
        &mut self,
        ui: &mut Ui,
        shell: &mut Shell,
        session: &Session,
        options: &mut Options,
        is_pair: bool,
    ) {
        if is_pair {
            ui.checkbox(&mut self.has_tables_beside_pair, "Tables and parameters");
        }
        if is_pair && !self.has_tables_beside_pair {
            return;
        }
        let frame = egui::Frame::new().inner_margin(egui::Margin { left: 10, ..Default::default() });
        let width = (0.39 * ui.available_width()).clamp(380.0, 720.0);
        Panel::right("clusters").frame(frame).default_size(width).min_size(380.0).show(ui, |ui| {
            parameters_ui(ui, shell, options);
            ui.separator();
            let Some(clustering) = session.clusters() else { return };
            if let Some(reason) = wording::why_empty(clustering) {
                ui.label(format!(
                    "No clusters: {}.",
                    reason.replace("--min-density or --min-percent", "density or size")
                ));
                return;
            }
            let [clusters, overlaps] = self.tables.get(session.clustering.version(), || {
                [cluster_grid(session.facts(), clustering), overlap_grid(session.facts(), clustering)]
            });
            if clustering.overlaps.is_empty() {
                ui.label(shell.muted("No overlaps: no two ranges of code share a range of data."));
            } else {
                overlaps.title_ui(ui, shell, |ui, shell| {
                    _ = ui.label(shell.muted("data that several ranges of code reach").small())
                });
                overlaps.linked_ui(ui, shell, session, Some(LISTED_OVERLAPS));
                self.reuse.ui(ui, shell, session);
            }
            ui.add_space(4.0);
            clusters.title_ui(ui, shell, |ui, shell| {
                let covered = percent(clustering.clustered_rows(), clustering.selected_rows);
                ui.label(
                    shell.muted(format!("{} hold {covered} of the rows", clustering.clusters.len())).small(),
                );
            });
            clusters.linked_ui(ui, shell, session, None);
        });
    }
}
