//! A progress line on standard error, where that is a terminal.
//!
//! The traced program writes to the same terminal at any moment. So the line is kept on the bottom row,
//! outside the region that scrolls, and the cursor always goes back to where the program left it.

use std::io::{IsTerminal, Write, stderr};
use std::time::Instant;

use nix::unistd::{getpgrp, tcgetpgrp};
use stridescope_tracer::Progress;
use terminal_size::terminal_size_of;

use crate::units::{count, without_controls};

/// The line stays away during short runs, and while the program does little, as at a prompt.
const QUIET_SECONDS: f64 = 0.5;
const MIN_NEW_ACCESSES: u64 = 100_000;

const SAVE_CURSOR: &str = "\x1b7";
const RESTORE_CURSOR: &str = "\x1b8";
/// Down and up again: scrolls if the cursor is on the bottom row, and keeps its column.
const MAKE_ROOM: &str = "\x1bD\x1b[A";
const SCROLL_WHOLE_SCREEN: &str = "\x1b[r";
const CLEAR_BELOW: &str = "\x1b[J";

pub struct ProgressLine {
    started: Instant,
    shown_accesses: u64,
    /// The row that the line is on.
    reserved_row: Option<u16>,
}

impl Default for ProgressLine {
    fn default() -> Self {
        Self { started: Instant::now(), shown_accesses: 0, reserved_row: None }
    }
}

/// One write, so that the program's output cannot land inside an escape sequence.
pub(crate) fn write(text: &str) {
    _ = stderr().write_all(text.as_bytes());
}

/// Rows and columns, if standard error is a terminal that this job may draw on.
pub(crate) fn screen_size() -> Option<(u16, u16)> {
    if !stderr().is_terminal() || std::env::var_os("TERM").is_some_and(|name| name == "dumb") {
        return None;
    }
    let in_background = tcgetpgrp(stderr()).is_ok_and(|group| group.as_raw() > 0 && group != getpgrp());
    let (rows, columns) = terminal_size_of(stderr()).map_or((24, 80), |(width, height)| (height.0, width.0));
    (!in_background && rows > 2).then_some((rows, columns))
}

/// The program may have left a line unfinished. A terminal's width of spaces wraps only then, and the return goes
/// back to the first column. Elsewhere the column is not known.
fn on_own_line(hint: &str, columns: Option<u16>) -> String {
    let fresh_line = columns.map_or("\n".into(), |columns| " ".repeat(columns.into()) + "\r");
    format!("{fresh_line}stridescope: {hint}\n")
}

impl ProgressLine {
    pub fn show(&mut self, progress: Progress) {
        let seconds = self.started.elapsed().as_secs_f64();
        match progress {
            Progress::Accesses(accesses)
                if seconds > QUIET_SECONDS && accesses > self.shown_accesses + MIN_NEW_ACCESSES =>
            {
                self.shown_accesses = accesses;
                let (total, rate) = (count(accesses), count((accesses as f64 / seconds) as u64));
                self.draw(&format!("tracing: {total} accesses in {seconds:.0} s ({rate} a second)"));
            }
            Progress::Notice(notice) => write(&format!("warning: {}\n", without_controls(notice))),
            Progress::Hint(hint) => write(&on_own_line(hint, screen_size().map(|(_, columns)| columns))),
            Progress::Stage(stage) => self.draw(stage),
            _ => {}
        }
    }

    fn draw(&mut self, text: &str) {
        let Some((rows, columns)) = screen_size() else { return self.erase() };
        if self.reserved_row != Some(rows) {
            self.erase();
            write(&format!("{MAKE_ROOM}{SAVE_CURSOR}\x1b[1;{}r{RESTORE_CURSOR}", rows - 1));
            self.reserved_row = Some(rows);
        }
        let width = usize::from(columns.saturating_sub(1));
        write(&format!("{SAVE_CURSOR}\x1b[{rows};1H{text:.width$}{CLEAR_BELOW}{RESTORE_CURSOR}"));
    }

    fn erase(&mut self) {
        if self.reserved_row.take().is_some() {
            write(&format!("{SAVE_CURSOR}{SCROLL_WHOLE_SCREEN}{RESTORE_CURSOR}{CLEAR_BELOW}"));
        }
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        self.erase();
    }
}
