//! The real window, on an X server of the test's own.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{SigHandler, Signal, kill, killpg};
use nix::unistd::Pid;
use stridescope_viewer::gui::Tab;

use super::driver::matmul;
use super::recording::{assert_none_is_left, write_endless_script};
use crate::support::{DB, Folder, refusal, succeed, text, wait_until};

const OPENED: &str = "stridescope.db - stridescope";

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        // Asked kindly, the server removes its socket.
        _ = kill(Pid::from_raw(self.0.id() as i32), Signal::SIGTERM);
        _ = self.0.wait();
    }
}

struct Screen {
    display: String,
    _server: Running,
}

impl Screen {
    fn start() -> Self {
        let mut command = Command::new("Xvfb");
        command.args(["-displayfd", "1", "-screen", "0", "1400x900x24", "-nolisten", "tcp", "-noreset"]);
        let mut server = Running(
            command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().expect("tests/run.sh installs Xvfb"),
        );
        let mut number = String::new();
        BufReader::new(server.0.stdout.take().unwrap()).read_line(&mut number).unwrap();
        Self { display: format!(":{}", number.trim()), _server: server }
    }

    fn view(&self, folder: &Folder, arguments: &[&str]) -> Command {
        self.stridescope(folder, &[&["view"], arguments].concat())
    }

    fn xdotool(&self, arguments: &[&str]) -> String {
        text(&Command::new("xdotool").env("DISPLAY", &self.display).args(arguments).output().unwrap().stdout)
    }

    /// Waits for a window with this title, and gives it the keyboard.
    fn focus(&self, title: &str) {
        let find = || self.xdotool(&["search", "--onlyvisible", "--name", title]);
        wait_until(title, || !find().is_empty());
        self.xdotool(&["windowfocus", "--sync", find().trim()]);
    }

    /// Closes the window, and returns the command's exit code.
    fn quit(&self, mut command: Running) -> Option<i32> {
        wait_until("the window's end", || {
            self.xdotool(&["key", "ctrl+q", "sleep", "0.2"]);
            command.0.try_wait().unwrap().is_some()
        });
        let code = command.0.wait().unwrap().code();
        std::mem::forget(command);
        code
    }

    fn stridescope(&self, folder: &Folder, arguments: &[&str]) -> Command {
        let mut command = folder.stridescope(arguments);
        command.env("DISPLAY", &self.display).env_remove("WAYLAND_DISPLAY");
        command.env("XDG_STATE_HOME", folder.join("state"));
        command
    }
}

/// Its size, and how many of its pixels are plainly blue.
fn picture(folder: &Folder, name: &str) -> Option<([u32; 2], usize)> {
    let mut reader =
        png::Decoder::new(std::io::Cursor::new(std::fs::read(folder.join(name)).ok()?)).read_info().ok()?;
    let mut pixels = vec![0; reader.output_buffer_size()?];
    let frame = reader.next_frame(&mut pixels).ok()?;
    let blue = pixels.chunks(3).filter(|rgb| rgb[2] > rgb[0].saturating_add(60)).count();
    Some(([frame.width, frame.height], blue))
}

#[test]
fn a_screenshot_shows_the_loaded_tab_and_a_bad_file_fails() {
    let (screen, folder) = (Screen::start(), matmul());
    let mut seen = Vec::new();
    for tab in [Tab::Findings, Tab::Overlaps, Tab::Timeline] {
        succeed(
            &mut screen
                .view(&folder, &[DB, "--tab", tab.name(), "--screenshot", "tab.png", "--theme", "dark"]),
        );
        let (size, blue) = picture(&folder, "tab.png").unwrap();
        assert_eq!(size, [1280, 720]);
        seen.push(blue);
    }
    // Loads are drawn blue, and fill much of both plots.
    assert!(seen[0] > 500 && seen[1].min(seen[2]) > 4 * seen[0], "{seen:?}");
    assert!(!folder.join("state").exists());
    let said = refusal(&mut screen.view(&folder, &["absent.db", "--screenshot", "error.png"]), 2);
    assert!(said.contains("cannot open absent.db") && picture(&folder, "error.png").is_some(), "{said}");
    let said = refusal(&mut screen.view(&folder, &[DB, "--screenshot", "missing/tab.png"]), 2);
    assert!(said.contains("cannot write missing/tab.png"), "{said}");
    let said = refusal(&mut screen.view(&folder, &["--screenshot", DB]), 2);
    assert!(said.contains("left alone") && folder.number("SELECT count(*) FROM accesses") > 0, "{said}");
}

#[test]
fn real_keys_save_a_plot_and_quit() {
    let (screen, folder) = (Screen::start(), matmul());
    let window = Running(screen.view(&folder, &[DB, "--tab", "timeline"]).spawn().unwrap());
    screen.focus(OPENED);
    // Nothing tells when the plot is drawn or the dialog is up, so the keys are pressed until the file is right.
    wait_until("a picture of the plot", || {
        _ = std::fs::remove_file(folder.join("stridescope-timeline.png"));
        screen.xdotool(&["key", "ctrl+s", "sleep", "1", "key", "Return", "sleep", "1"]);
        picture(&folder, "stridescope-timeline.png")
            .is_some_and(|([_, height], blue)| (500..680).contains(&height) && blue > 5000)
    });
    assert_eq!(screen.quit(window), Some(0));
    assert!(std::fs::read_to_string(folder.join("state/stridescope/viewer.json")).unwrap().contains(DB));
}

fn wait_for_the_script(folder: &Folder) {
    let pids = || std::fs::read_to_string(folder.join("pids")).unwrap_or_default();
    wait_until("the script's child", || pids().lines().count() == 2);
}

#[test]
fn run_view_opens_the_trace_and_keeps_the_terminal_the_options_and_the_exit_code() {
    let (screen, folder) = (Screen::start(), Folder::new());
    let file = |name| std::fs::File::create(folder.join(name)).unwrap();
    let read = |name| std::fs::read_to_string(folder.join(name)).unwrap();
    std::fs::write(folder.join("in"), "typed\n").unwrap();
    let mut run = screen.stridescope(&folder, &["run", "--every", "7", "--view", "--json", "--", "cat", "-"]);
    run.stdin(std::fs::File::open(folder.join("in")).unwrap()).stdout(file("out")).stderr(file("err"));
    let run = Running(run.spawn().unwrap());
    screen.focus(OPENED);
    assert_eq!(screen.quit(run), Some(0));
    assert!(read("out") == "typed\n" && read("err").contains(r#""complete": true"#), "{}", read("err"));
    let settings: serde_json::Value = serde_json::from_str(&read("state/stridescope/viewer.json")).unwrap();
    assert_eq!([&settings["job"]["command"], &settings["job"]["options"]], ["cat -", "--every 7"]);

    for (program, said, code) in [("false", "exited with status 1", 1), ("./absent", "no program", 127)] {
        let mut run = screen.stridescope(&folder, &["run", "--view", "--", program]);
        let run = Running(run.stderr(file("err")).spawn().unwrap());
        wait_until(said, || read("err").contains(said));
        screen.focus("^stridescope$");
        assert_eq!(screen.quit(run), Some(code));
    }
}

#[test]
fn run_view_ends_the_program_on_a_signal_and_when_the_window_closes() {
    let screen = Screen::start();
    for (signal, title, code) in [
        (None, Some("^stridescope$"), 130),
        (Some(Signal::SIGINT), Some(OPENED), 130),
        (Some(Signal::SIGTERM), None, 143),
    ] {
        let folder = Folder::new();
        write_endless_script(&folder, "");
        let mut run = screen.stridescope(&folder, &["run", "--view", "--", "./waits"]);
        // SAFETY: one system call, which undoes what a shell does to the tests if they run in the background.
        unsafe {
            run.pre_exec(|| Ok(nix::sys::signal::signal(Signal::SIGINT, SigHandler::SigDfl).map(drop)?))
        };
        let mut run =
            Running(run.process_group(0).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        wait_for_the_script(&folder);
        killpg(Pid::from_raw(run.0.id() as i32), signal).unwrap();
        match title {
            Some(title) => screen.focus(title),
            None => wait_until("the command's end", || run.0.try_wait().unwrap().is_some()),
        }
        assert_eq!(screen.quit(run), Some(code));
        assert_none_is_left(&folder);
    }
}

#[test]
fn the_last_command_is_recorded_and_a_killed_window_leaves_a_whole_trace() {
    let (screen, folder) = (Screen::start(), Folder::new());
    write_endless_script(&folder, "");
    let job = serde_json::json!({ "job": { "command": "./waits" } });
    std::fs::create_dir_all(folder.join("state/stridescope")).unwrap();
    std::fs::write(folder.join("state/stridescope/viewer.json"), job.to_string()).unwrap();
    let window = Running(screen.view(&folder, &[]).spawn().unwrap());
    screen.focus("^stridescope$");
    wait_until("the program's start", || {
        screen.xdotool(&["key", "Return", "sleep", "0.3"]);
        folder.join("pids").exists()
    });
    wait_for_the_script(&folder);
    drop(window);
    wait_until("the finished trace", || {
        let output = folder.stridescope(&["analyze", DB]).output().unwrap();
        text(&output.stdout).contains("the trace is incomplete: the program")
    });
    assert_none_is_left(&folder);
}
