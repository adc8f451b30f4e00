//! The progress line, as a real terminal shows it.

use crate::lives;
use crate::support::{Folder, succeed, text, wait_until};

/// A shell in a tmux server of its own.
struct Terminal<'f>(&'f Folder);

impl Terminal<'_> {
    fn tmux(&self, arguments: &[&str]) -> String {
        let mut command = self.0.command("tmux");
        command.args(["-S", "./tmux", "-f", "/dev/null"]).args(arguments);
        text(&succeed(&mut command).stdout)
    }

    /// With the lines that have scrolled away.
    fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-p", "-J", "-S", "-"])
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        _ = self.0.command("tmux").args(["-S", "./tmux", "kill-server"]).output();
    }
}

#[test]
fn the_progress_line_leaves_the_programs_output_alone_and_goes_at_ctrl_c() {
    let folder = lives::built();
    // More lines than the screen has, written while the progress line is up.
    folder.script(
        "talk",
        "seq 20; printf unfinished; ./lives endless >/dev/null | { read _ </dev/tty; seq 21 40; }",
    );
    let terminal = Terminal(&folder);
    terminal.tmux(&["new-session", "-d", "-x", "100", "-y", "12", "sh"]);
    terminal.tmux(&["send-keys", &format!("'{}' trace ./talk", env!("CARGO_BIN_EXE_stridescope")), "Enter"]);
    let shows_progress_after = |output: &str| {
        let screen = terminal.screen();
        screen.contains(output) && screen.lines().last().is_some_and(|line| line.starts_with("tracing: "))
    };
    wait_until("the progress line", || shows_progress_after("unfinished"));
    terminal.tmux(&["send-keys", "Enter"]);
    wait_until("the program's last line", || shows_progress_after("\n40"));
    terminal.tmux(&["send-keys", "C-c"]);
    wait_until("the summary", || terminal.screen().contains("SIGINT"));

    let screen = terminal.screen().lines().map(str::trim_end).collect::<Vec<_>>().join("\n");
    let numbers = |range: std::ops::Range<u32>| range.map(|number| format!("{number}\n")).collect::<String>();
    assert!(screen.contains(&format!("{}unfinished\n{}", numbers(1..21), numbers(21..41))), "{screen}");
    assert!(!screen.contains("tracing: "), "{screen}");
    assert_eq!(terminal.tmux(&["display-message", "-p", "#{scroll_region_lower}"]), "11\n");
}
