//! One recording: its progress, its end, and the program's output.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use egui::{Align, Button, Context, Label, Layout, RichText, ScrollArea, TextStyle, Ui};
use stridescope_store::secrets::Secrets;

use super::printed::Printed;
use crate::gui::channel::{Channel, Job, Order, Report};
use crate::gui::shell::{Request, Shell};
use crate::units::{count, printable, shortened};

/// Drawing takes CPU time from the program, so nothing is animated.
const REFRESH: Duration = Duration::from_millis(250);
/// So that a double click on Stop kills nothing.
const BEFORE_KILL: Duration = Duration::from_secs(1);
pub(super) const RECORDING_FAILED: [&str; 2] = ["The recording failed", "Error"];
const LOST: &str = "the recorder ended without a word, as when memory runs out; \
                    a trace that it had begun opens as of its last checkpoint";

enum Ending {
    Recorded { path: PathBuf, failures: Vec<String> },
    Failed(String),
}

/// Dropping it stops the program.
pub(super) struct Recording {
    command: String,
    secrets: Secrets,
    channel: Arc<Channel>,
    reports: mpsc::Receiver<Report>,
    /// Absent where the program has the terminal.
    printed: Option<Arc<Mutex<Printed>>>,
    started: Instant,
    stopped: Option<Instant>,
    accesses: u64,
    stage: Option<String>,
    notices: Vec<String>,
    ending: Option<Ending>,
}

impl Drop for Recording {
    fn drop(&mut self) {
        self.channel.hang_up();
    }
}

fn collect(ctx: Context, mut output: File) -> Arc<Mutex<Printed>> {
    let printed = Arc::new(Mutex::new(Printed::default()));
    let shared = Arc::clone(&printed);
    std::thread::spawn(move || {
        let mut buffer = [0; 4096];
        while let Ok(length @ 1..) = output.read(&mut buffer) {
            shared.lock().unwrap_or_else(PoisonError::into_inner).push(&buffer[..length]);
            ctx.request_repaint_after(REFRESH);
        }
    });
    printed
}

impl Recording {
    /// Threads do the reading, so a hidden window holds nothing up.
    pub(crate) fn follow(ctx: &Context, job: &Job, channel: Arc<Channel>, output: Option<File>) -> Self {
        let ((sender, reports), shared) = (mpsc::channel(), Arc::clone(&channel));
        std::thread::spawn(move || {
            std::iter::from_fn(|| shared.receive()).for_each(|report| _ = sender.send(report));
            _ = sender.send(Report::Failed(LOST.into()));
        });
        Self {
            command: shortened(&printable(&job.masked().command), 300),
            secrets: job.secrets(),
            channel,
            reports,
            printed: output.map(|output| collect(ctx.clone(), output)),
            started: Instant::now(),
            stopped: None,
            accesses: 0,
            stage: None,
            notices: Vec::new(),
            ending: None,
        }
    }

    pub(crate) fn is_running(&self) -> bool {
        self.ending.is_none()
    }

    /// Takes in the reports, and asks for the trace of a run that has gone well.
    pub(crate) fn update(&mut self, shell: &mut Shell) {
        while self.is_running() {
            match self.reports.try_recv() {
                Ok(Report::Accesses(accesses)) => self.accesses = accesses,
                Ok(Report::Stage(stage)) => self.stage = Some(stage),
                Ok(Report::Notice(notice)) => self.notices.push(notice),
                Ok(Report::Recorded { path, failures }) => {
                    let path = PathBuf::from(path);
                    shell.requests.extend(failures.is_empty().then(|| Request::Open(vec![path.clone()])));
                    self.ending = Some(Ending::Recorded { path, failures });
                }
                Ok(Report::Failed(cause)) => self.ending = Some(Ending::Failed(cause)),
                Err(_) => return shell.ctx.request_repaint_after(REFRESH),
            }
        }
    }

    pub(crate) fn progress_ui(&mut self, ui: &mut Ui, shell: &Shell) {
        shell.palette.card().show(ui, |ui| {
            ui.set_width(ui.available_width());
            ui.horizontal(|ui| {
                ui.heading(if self.stopped.is_some() { "Stopping" } else { "Recording" });
                ui.with_layout(Layout::right_to_left(Align::Center), |ui| self.stop_ui(ui));
            });
            ui.monospace(&self.command);
            let seconds = self.started.elapsed().as_secs_f64();
            let (total, rate) = (count(self.accesses), count((self.accesses as f64 / seconds) as u64));
            let progress = match (&self.stage, self.accesses) {
                (Some(stage), _) => format!("{total} accesses recorded. Now {stage} ({seconds:.0} s in all)"),
                (None, 0) => format!("Running for {seconds:.0} s"),
                _ => format!("{total} accesses recorded in {seconds:.0} s ({rate} a second)"),
            };
            ui.label(RichText::new(progress).size(15.0));
            for notice in &self.notices {
                let colour = shell.palette.tone(crate::document::Tone::Warning);
                ui.colored_label(colour, format!("Warning: {}", printable(notice)));
            }
            ui.label(shell.muted(match self.stopped {
                None => "The trace opens when the program ends. Stop ends it now, as Ctrl-C would, and opens what there is.",
                Some(_) => "The program has been asked to end. If it does not, kill it: the trace is kept all the same.",
            }));
        });
    }

    fn stop_ui(&mut self, ui: &mut Ui) {
        let button = |text| Button::new(RichText::new(text).size(15.0)).min_size(egui::vec2(90.0, 26.0));
        match self.stopped {
            None if ui.add(button("Stop")).clicked() => {
                self.channel.send(&Order::Stop);
                self.stopped = Some(Instant::now());
            }
            Some(at) if at.elapsed() > BEFORE_KILL && ui.add(button("Kill the program")).clicked() => {
                self.channel.send(&Order::Kill);
            }
            _ => {}
        }
    }

    /// Draws nothing after a run that went well.
    pub(crate) fn failure_ui(&self, ui: &mut Ui, shell: &mut Shell) {
        match &self.ending {
            Some(Ending::Failed(cause)) => failure_card(ui, shell, RECORDING_FAILED, [cause], |_, _| {}),
            Some(Ending::Recorded { path, failures }) if !failures.is_empty() => {
                failure_card(ui, shell, ["The program failed", "Warning"], failures, |ui, shell| {
                    let place = if self.printed.is_some() { "below" } else { "in the terminal" };
                    ui.horizontal_wrapped(|ui| {
                        ui.label(format!(
                            "Its output {place} may say why. Mend the command and record again, or"
                        ));
                        if ui.button("Open the trace anyway").clicked() {
                            shell.requests.push(Request::Open(vec![path.clone()]));
                        }
                    });
                });
            }
            _ => {}
        }
    }

    pub(crate) fn output_ui(&self, ui: &mut Ui, shell: &Shell, height: f32) {
        let Some(printed) = &self.printed else {
            if self.is_running() {
                ui.label(shell.muted("The program's input and output are in the terminal that started it."));
            }
            return;
        };
        let printed = printed.lock().unwrap_or_else(PoisonError::into_inner);
        let line = |number| self.secrets.mask_output(&printed.line(number));
        if printed.len() == 0 {
            if !matches!(self.ending, Some(Ending::Failed(_))) {
                ui.label(shell.muted("The program has printed nothing."));
            }
            return;
        }
        ui.horizontal(|ui| {
            ui.label(shell.muted(match printed.has_lost_lines {
                true => format!("The program's output: the last {} lines", printed.len()),
                false => "The program's output".into(),
            }));
            if ui.small_button("Copy").clicked() {
                ui.ctx().copy_text((0..printed.len()).map(|number| line(number) + "\n").collect());
            }
        });
        shell.palette.card().inner_margin(8).show(ui, |ui| {
            ui.spacing_mut().item_spacing.y = 1.0;
            let area = ScrollArea::both().id_salt(self.started).auto_shrink([false, true]);
            let row_height = ui.text_style_height(&TextStyle::Monospace);
            let area = area.max_height(height).min_scrolled_height(height).stick_to_bottom(true);
            area.show_rows(ui, row_height, printed.len(), |ui, rows| {
                rows.for_each(|number| {
                    _ = ui.add(Label::new(RichText::new(line(number)).monospace()).extend())
                });
            });
        });
    }
}

pub(super) fn failure_card<'c>(
    ui: &mut Ui,
    shell: &mut Shell,
    [title, kind]: [&str; 2],
    causes: impl IntoIterator<Item = &'c String>,
    rest: impl FnOnce(&mut Ui, &mut Shell),
) {
    shell.palette.card().stroke(egui::Stroke::new(1.0, shell.palette.red)).show(ui, |ui| {
        ui.set_width(ui.available_width());
        ui.label(RichText::new(title).size(15.0).color(shell.palette.red));
        causes.into_iter().for_each(|cause| _ = ui.label(format!("{kind}: {}", printable(cause.trim_end()))));
        rest(ui, shell);
    });
    ui.add_space(4.0);
}
