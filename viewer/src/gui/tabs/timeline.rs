//! Time against data address.

use egui::Ui;
use stridescope_analyzer::explore::{Colouring, Explorer, Plane};

use crate::gui::plot::{self, Canvas, Raster, Side, View};
use crate::gui::session::Session;
use crate::gui::shell::{Request, Shell};
use crate::gui::words;
use crate::units::count;

const TIME_RULER_HEIGHT: f32 = 32.0;
const CAPTION_HEIGHT: f32 = 24.0;

#[derive(Default)]
pub(super) struct Timeline {
    raster: Raster,
}

fn colouring_ui(
    ui: &mut Ui,
    shell: &Shell,
    session: &Session,
    explorer: &Explorer,
    colouring: &mut Colouring,
) {
    ui.horizontal_wrapped(|ui| {
        ui.label(shell.muted("Colour by"));
        for option in Colouring::ALL {
            let is_known = !explorer.legend(session.facts(), *option).is_empty();
            if is_known || !option.is_measured() {
                let button =
                    ui.add_enabled(is_known, egui::Button::selectable(option == colouring, option.name()));
                if button.on_disabled_hover_text("The source of this trace does not record it").clicked() {
                    *colouring = *option;
                }
            }
        }
        ui.separator();
        plot::legend_ui(ui, Raster::legend(shell, session, explorer, *colouring));
        if session.selection.is_some() {
            plot::legend_ui(ui, [("not selected".to_owned(), shell.palette.muted.gamma_multiply(0.4))]);
        }
    });
}

impl Timeline {
    pub(crate) fn ui(
        &mut self,
        ui: &mut Ui,
        shell: &mut Shell,
        session: &Session,
        colouring: &mut Colouring,
        view: &mut View,
    ) {
        let Some(explorer) = session.explorer_or_explain(ui, shell) else { return };
        let (facts, top) = (session.facts(), ui.cursor().top());
        colouring_ui(ui, shell, session, &explorer, colouring);
        let whole = ui.available_rect_before_wrap();
        let (whole, caption) = whole.split_top_bottom_at_y(whole.bottom() - CAPTION_HEIGHT);
        let ruler_width = if whole.width() > 900.0 { 224.0 } else { 120.0 };
        let rect =
            whole.with_min_x(whole.left() + ruler_width).with_max_y(whole.bottom() - TIME_RULER_HEIGHT);
        let canvas = Canvas::new(ui, shell, "Timeline plot", whole, rect, view);
        shell.add_plot(whole.with_min_y(top));

        let known = Some(*colouring).filter(|colouring| !explorer.legend(facts, *colouring).is_empty());
        self.raster.paint(shell, session, &explorer, &canvas, Plane::TimeData, known);
        plot::folds(&canvas, shell, Side::Left, explorer.data_axis());
        canvas.finish(shell);
        plot::address_ruler(ui, shell, session, &canvas, Side::Left, explorer.data_axis());
        plot::time_ruler(ui, shell, &canvas, facts, &explorer);
        self.pointer_ui(shell, session, &explorer, &canvas);

        let layout = egui::Layout::left_to_right(egui::Align::Center);
        ui.scope_builder(egui::UiBuilder::new().max_rect(caption).layout(layout), |ui| {
            if view.0[0] != View::default().0[0] && ui.small_button("Filter to this time").clicked() {
                shell.requests.push(Request::FilterTime(view.0[0]));
            }
            let rows = self.raster.rows(&canvas).map_or("Counting the".into(), count);
            let stored = match facts.run.every {
                _ if facts.run.cache.is_none() => " (samples)".to_owned(),
                ..=1 => String::new(),
                every => format!(" (1 access in {every} is stored)"),
            };
            shell.note(ui, format!("{rows} rows in sight{stored}. {}", plot::HINT));
        });
    }

    fn pointer_ui(&self, shell: &mut Shell, session: &Session, explorer: &Explorer, canvas: &Canvas) {
        let Some(pointer) = canvas.hovered() else { return };
        let (facts, bin) = (session.facts(), self.raster.bin_near(canvas, pointer));
        let row = bin.map(|bin| &explorer.rows()[bin.example.row]);
        if canvas.is_clicked() {
            shell.select(row.and_then(|row| words::subject_of(facts, &facts.sites[row.site as usize])));
        }
        let lines = match bin.zip(row) {
            Some((bin, row)) => {
                let [time, _, data] = explorer.place(bin.example.row);
                canvas.painter.circle_stroke(canvas.point([time, data]), 5.0, (1.5, shell.palette.text));
                let crowd =
                    (bin.rows > 1).then(|| format!("one of {} rows here", words::exact(bin.rows.into())));
                words::access(facts, row).into_iter().chain(crowd).collect()
            }
            None => {
                let [time, data] = canvas.position(pointer);
                vec![
                    plot::describe(explorer.data_axis(), data),
                    words::timestamp(facts, explorer.time_at(time)),
                ]
            }
        };
        plot::tooltip(&canvas.response, &lines);
    }
}
