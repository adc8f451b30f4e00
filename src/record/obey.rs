//! Traces a program for a window: reports the progress, and obeys Stop.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use stridescope_store::TraceFile;
use stridescope_store::secrets::Secrets;
use stridescope_tracer::Progress;
use stridescope_tracer::signals::Interruption;
use stridescope_viewer::gui::channel::{Channel, Order, Report};

use super::family::Family;
use crate::trace;

/// How long a stopped program may take to end, where nobody is left to press Kill.
const GRACE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(50);

struct Control {
    family: Family,
    /// Held from before the program starts, so that an early Stop or Ctrl-C is a message in the window. Absent once
    /// the program is over.
    interruption: Option<Interruption>,
    stopped: Option<Instant>,
}

fn lock(control: &Mutex<Control>) -> MutexGuard<'_, Control> {
    control.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Control {
    fn stop(&mut self) {
        if let Some(interruption) = self.interruption.as_ref().filter(|_| self.stopped.is_none()) {
            self.family.signal(interruption.trigger());
            self.stopped = Some(Instant::now());
        }
    }

    fn kill(&mut self) {
        if self.interruption.is_some() {
            self.family.kill();
        }
    }

    /// After a stop, ends what has outlived the program, such as a script's background jobs. Says whether the
    /// user stopped it, here or in the terminal.
    fn finish(&mut self) -> bool {
        let Some(interruption) = self.interruption.take() else { return false };
        if let Some(stopped) = self.stopped {
            while !self.family.is_gone() && stopped.elapsed() < GRACE {
                std::thread::sleep(POLL);
            }
            self.family.kill();
        }
        // Whoever sent SIGTERM or hung up the terminal wants the whole command to end.
        let is_terminated =
            interruption.check().is_err_and(|by| by.exit_code() != 128 + Signal::SIGINT as u8);
        if is_terminated && self.stopped.is_none() {
            self.family.close_window();
        }
        self.stopped.is_some() || interruption.check().is_err()
    }
}

fn listen(channel: &Channel, control: &Mutex<Control>) {
    while let Some(order) = channel.receive() {
        match order {
            Order::Stop => lock(control).stop(),
            Order::Kill => lock(control).kill(),
            Order::Begin | Order::Abandon(_) => {}
        }
    }
    lock(control).stop();
    std::thread::sleep(GRACE);
    lock(control).kill();
}

/// As [`trace::run`]. `window` is that process's id, if it is a child of this one.
pub fn trace(
    channel: Channel,
    window: Option<u32>,
    (args, secrets): (trace::Args, &Secrets),
    report: impl FnOnce(&TraceFile) -> anyhow::Result<String>,
) -> anyhow::Result<u8> {
    let interruption = Some(Interruption::catch());
    let control = Control { family: Family::new(window), interruption, stopped: None };
    let shared = Arc::new((channel, Mutex::new(control)));
    let listener = Arc::clone(&shared);
    std::thread::spawn(move || listen(&listener.0, &listener.1));
    let (channel, control) = &*shared;
    let observe = |progress: Progress| match progress {
        Progress::Accesses(accesses) => channel.send(&Report::Accesses(accesses)),
        Progress::Stage(stage) => channel.send(&Report::Stage(stage.into())),
        Progress::Notice(notice) | Progress::Hint(notice) => {
            channel.send(&Report::Notice(secrets.mask_output(notice)))
        }
    };
    let outcome = trace::run(args, &observe, |file| {
        channel.send(&Report::recorded(file, lock(control).finish()));
        report(file)
    });
    outcome.inspect_err(|error| {
        lock(control).finish();
        channel.send(&Report::Failed(secrets.mask_output(&error.to_string())));
    })
}
