//! Recording from the start page. Another process does it, which the command line starts.

mod form;
mod printed;
mod recording;

use std::sync::Arc;

use egui::{Context, Ui};

use super::channel::{Channel, Job, Order, Recorder};
use super::files::Settings;
use super::shell::Shell;
use recording::Recording;

/// Leaves room for the form and a failure above the output.
const ENDED_OUTPUT_HEIGHT: f32 = 114.0;

#[derive(Default)]
pub(super) struct RecordPanel {
    recorder: Option<Arc<dyn Recorder>>,
    pub job: Job,
    /// The one that runs, or the last.
    recording: Option<Recording>,
    /// Why the recorder did not start.
    trouble: Option<String>,
    has_had_focus: bool,
}

impl RecordPanel {
    pub(crate) fn new(recorder: Option<Arc<dyn Recorder>>, remembered: Option<Job>) -> Self {
        let here = || std::env::current_dir().ok()?.into_os_string().into_string().ok();
        let job = remembered.unwrap_or_else(|| Job { folder: here().unwrap_or_default(), ..Job::default() });
        Self { recorder, job, ..Self::default() }
    }

    /// Joins a recorder that has waited for the window.
    pub(crate) fn follow(&mut self, ctx: &Context, job: Job, channel: Arc<Channel>) {
        channel.send(&Order::Begin);
        self.recording = Some(Recording::follow(ctx, &job, channel, None));
        self.job = job;
    }

    pub(crate) fn is_running(&self) -> bool {
        self.recording.as_ref().is_some_and(Recording::is_running)
    }

    pub(crate) fn is_unused(&self) -> bool {
        self.recording.is_none()
    }

    pub(crate) fn update(&mut self, shell: &mut Shell) {
        self.recording.iter_mut().for_each(|recording| recording.update(shell));
    }

    pub(crate) fn take_focus(&mut self) {
        self.has_had_focus = false;
    }

    fn start(&mut self, ctx: &Context, recorder: &dyn Recorder) {
        (self.recording, self.trouble, self.has_had_focus) = (None, None, false);
        match recorder.start() {
            Ok((channel, output)) => {
                channel.send(&self.job);
                self.recording = Some(Recording::follow(ctx, &self.job, Arc::new(channel), Some(output)));
            }
            Err(cause) => {
                let cure = "open the window again, or use `stridescope run` in a terminal";
                self.trouble = Some(format!("cannot start the recorder: {cause}; {cure}"));
            }
        }
        ctx.request_repaint();
    }

    /// `bottom` is where the page ends.
    pub(crate) fn ui(&mut self, ui: &mut Ui, shell: &mut Shell, settings: &mut Settings, bottom: f32) {
        if let Some(recording) = self.recording.as_mut().filter(|recording| recording.is_running()) {
            recording.progress_ui(ui, shell);
            ui.add_space(6.0);
            return recording.output_ui(ui, shell, (bottom - ui.cursor().top() - 60.0).max(80.0));
        }
        self.recording.iter().for_each(|recording| recording.failure_ui(ui, shell));
        if let Some(trouble) = &self.trouble {
            recording::failure_card(ui, shell, recording::RECORDING_FAILED, [trouble], |_, _| {});
        }
        let Some(recorder) = self.recorder.clone() else { return };
        ui.label("Build your program with -g and your usual flags, and record it:");
        let takes_focus = !std::mem::replace(&mut self.has_had_focus, true);
        if form::ui(ui, shell, &mut self.job, takes_focus) {
            settings.note_recorded(&self.job);
            return self.start(&shell.ctx, &*recorder);
        }
        ui.add_space(4.0);
        self.recording.iter().for_each(|recording| recording.output_ui(ui, shell, ENDED_OUTPUT_HEIGHT));
    }
}
