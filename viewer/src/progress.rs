//! A progress line on standard error, where that is a terminal.

use indicatif::ProgressBar;
use stridescope_tracer::Progress;

use crate::units::count;

/// The line shares the terminal with the program. It stays away during short runs, and while the program
/// does little, as at a prompt.
const QUIET_SECONDS: f64 = 0.5;
const MIN_NEW_ACCESSES: u64 = 100_000;

pub struct ProgressLine {
    bar: ProgressBar,
    shown_accesses: u64,
}

impl Default for ProgressLine {
    fn default() -> Self {
        let style = indicatif::ProgressStyle::with_template("{msg}").expect("the template is valid");
        Self { bar: ProgressBar::no_length().with_style(style), shown_accesses: 0 }
    }
}

impl ProgressLine {
    pub fn show(&mut self, progress: Progress) {
        let seconds = self.bar.elapsed().as_secs_f64();
        match progress {
            Progress::Accesses(accesses)
                if seconds > QUIET_SECONDS && accesses > self.shown_accesses + MIN_NEW_ACCESSES =>
            {
                self.shown_accesses = accesses;
                let rate = count((accesses as f64 / seconds) as u64);
                self.bar.set_message(format!(
                    "tracing: {} accesses in {seconds:.0} s ({rate} a second)",
                    count(accesses)
                ));
            }
            Progress::Notice(notice) => self.bar.suspend(|| {
                _ = std::io::Write::write_all(
                    &mut std::io::stderr(),
                    format!("warning: {notice}\n").as_bytes(),
                );
            }),
            _ => {}
        }
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        if self.shown_accesses > 0 {
            self.bar.finish_and_clear();
        }
    }
}
