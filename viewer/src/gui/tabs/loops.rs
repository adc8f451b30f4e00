//! Where the time goes: the hot loops, their roofline, and the verdict on the one that is selected.

use egui::{RichText, ScrollArea, Ui};
use stridescope_analyzer::advice::{Advice, Bound, LoopVerdict, Outcome, Scope};
use stridescope_analyzer::explore::Subject;

use crate::breakdown::page::{Roofline, roofline};
use crate::breakdown::words::{self, TITLE};
use crate::document::{Cell, Columns, Tone};
use crate::gui::document::linked_chart_ui;
use crate::gui::grid::Grid;
use crate::gui::session::Session;
use crate::gui::shell::Shell;
use crate::gui::tab::Tab;
use crate::gui::task::Memo;
use crate::gui::text::unjoined;
use crate::units::printable;
use crate::wording::{capitalised, rough_share, sentence, time};

const LISTED_LOOPS: usize = 8;
const CARD_WIDTH: f32 = 400.0;

#[derive(Default)]
pub(super) struct Loops {
    grid: Memo<u64, Grid<Option<Subject>>>,
    roofline: Memo<u64, Result<Roofline, &'static str>>,
}

fn grid(advice: &Advice) -> Grid<Option<Subject>> {
    let tone = |own: &LoopVerdict| match own.outcome {
        Outcome::Findings(_) => Tone::Warning,
        Outcome::NoGain(_) => Tone::Plain,
        Outcome::NotAnalysed(_) => Tone::Muted,
    };
    let columns = Columns::of(advice.breakdown.loops.iter().enumerate())
        .left("loop", |(_, own)| words::name(own))
        .left("where", |(_, own)| words::whereabouts(own).unwrap_or_default())
        .right("time", |(_, own)| Cell::number(own.share_of_run, rough_share(own.share_of_run)))
        .left("bound by", |(_, own)| words::bound(&advice.breakdown, own))
        .left("arithmetic", |(_, own)| words::vectors(own).unwrap_or_default())
        .left("what to do", |(_, own)| Cell::from(words::what_to_do(advice, own)).toned(tone(own)));
    Grid::of(TITLE, columns, |(index, _)| Some(Subject::Loop(index))).with_bars(2..3)
}

fn card_ui(ui: &mut Ui, shell: &mut Shell, advice: &Advice, index: usize) {
    let (breakdown, own) = (&advice.breakdown, &advice.breakdown.loops[index]);
    ui.add(egui::Label::new(RichText::new(printable(&words::name(own))).size(17.0)).wrap());
    let variable = own.variable.as_ref().map(|variable| format!("the loop over `{variable}`"));
    let place = Vec::from_iter(variable.into_iter().chain(words::whereabouts(own))).join(" ");
    if !place.is_empty() {
        ui.label(shell.muted(printable(&capitalised(&place))));
    }
    let seconds = own.seconds.map_or(String::new(), |seconds| format!(", {}", time(seconds)));
    let bandwidth = words::bandwidth(breakdown, own).filter(|_| own.bound() != Some(Bound::MemoryBandwidth));
    let rows = [
        ("Time", Some(format!("{} of the run{seconds}", rough_share(own.share_of_run)))),
        ("Bound by", own.bottleneck.map(|_| words::bound(breakdown, own))),
        (if own.scope == Scope::Kernel { "Work" } else { "Fetches" }, words::traffic(breakdown, own)),
        ("Bandwidth", bandwidth),
        ("Arithmetic", words::vectors(own)),
        ("Rate", words::peak(own)),
    ];
    egui::Grid::new("verdict").spacing([10.0, 3.0]).max_col_width(CARD_WIDTH - 110.0).show(ui, |ui| {
        for (name, value) in rows.into_iter().filter_map(|(name, value)| Some((name, value?))) {
            ui.label(shell.muted(name));
            ui.add(egui::Label::new(value).wrap());
            ui.end_row();
        }
    });
    ui.separator();
    if own.findings().is_empty() {
        ui.label(unjoined(&sentence(&words::what_to_do(advice, own))));
    }
    for (number, finding) in
        own.findings().iter().filter_map(|number| Some((*number, advice.findings.get(*number)?)))
    {
        if ui.link(printable(&format!("Finding {}: {}", number + 1, finding.change))).clicked() {
            shell.show(Subject::Finding(number), Tab::Findings);
        }
    }
}

impl Loops {
    pub(crate) fn ui(&mut self, ui: &mut Ui, shell: &mut Shell, session: &Session) {
        let Some(advice) = session.advice.latest() else {
            return shell.explain(ui, "Finding the hot loops", "They are being replayed in other orders.");
        };
        let (facts, breakdown, version) = (session.facts(), &advice.breakdown, session.advice.version());
        shell.has_picture = true;
        if breakdown.loops.is_empty() {
            return shell.explain(
                ui,
                "No hot loop",
                "No loop or function has a notable share of this run. Trace a longer one.",
            );
        }
        let is_marked = |index: &usize| session.highlight.covers(&Subject::Loop(*index));
        ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
            ui.set_max_width(ui.available_width() - 8.0);
            let grid = self.grid.get(version, || grid(advice));
            grid.title_ui(ui, shell, |ui, shell| {
                _ = shell.note(ui, capitalised(words::basis(facts, breakdown)))
            });
            grid.linked_ui(ui, shell, session, Some(LISTED_LOOPS.min(breakdown.loops.len())));
            let more = (breakdown.loops.len() > LISTED_LOOPS)
                .then(|| format!("Scroll for all {} rows.", breakdown.loops.len()));
            let rest = words::rest(breakdown, usize::MAX).map(|rest| format!("The rest is {rest}."));
            shell.note(ui, Vec::from_iter(more.into_iter().chain(rest)).join(" "));
            ui.add_space(6.0);
            ui.horizontal_top(|ui| {
                ui.vertical(|ui| {
                    ui.set_width((ui.available_width() - CARD_WIDTH - 40.0).max(CARD_WIDTH));
                    match self.roofline.get(version, || roofline(facts, breakdown)) {
                        Ok(Roofline { chart, loops, explanation }) => {
                            let roofs = chart.series.len() - loops.len();
                            let marked = Vec::from_iter(
                                (roofs..)
                                    .zip(&*loops)
                                    .filter(|(_, own)| is_marked(own))
                                    .map(|(series, _)| series),
                            );
                            if let Some(series) = linked_chart_ui(ui, shell, chart, &marked) {
                                shell.select(Some(Subject::Loop(loops[series - roofs])));
                            }
                            ui.label(shell.muted(&*explanation).small());
                        }
                        Err(reason) => _ = ui.label(shell.muted(sentence(&format!("no roofline: {reason}")))),
                    }
                });
                shell.palette.card().show(ui, |ui| {
                    ui.vertical(|ui| {
                        ui.set_width(CARD_WIDTH);
                        card_ui(ui, shell, advice, (0..breakdown.loops.len()).find(is_marked).unwrap_or(0));
                    })
                });
            });
        });
    }
}
