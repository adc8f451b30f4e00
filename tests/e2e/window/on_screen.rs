//! The real window, on an X server of the test's own.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use stridescope_viewer::gui::Tab;

use super::driver::matmul;
use crate::support::{DB, Folder, refusal, succeed, text, wait_until};

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        // Asked kindly, the server removes its socket.
        _ = nix::sys::signal::kill(nix::unistd::Pid::from_raw(self.0.id() as i32), nix::sys::signal::SIGTERM);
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
        let mut command = folder.stridescope(&["view"]);
        command.args(arguments).env("DISPLAY", &self.display).env_remove("WAYLAND_DISPLAY");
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
    let mut window = Running(screen.view(&folder, &[DB, "--tab", "timeline"]).spawn().unwrap());
    let xdotool = |arguments: &[&str]| {
        text(
            &folder
                .command("xdotool")
                .env("DISPLAY", &screen.display)
                .args(arguments)
                .output()
                .unwrap()
                .stdout,
        )
    };
    let find = || xdotool(&["search", "--onlyvisible", "--name", "stridescope.db - stridescope"]);
    wait_until("the window's title", || !find().is_empty());
    xdotool(&["windowfocus", "--sync", find().trim()]);
    // Nothing tells when the plot is drawn or the dialog is up, so the keys are pressed until the file is right.
    wait_until("a picture of the plot", || {
        _ = std::fs::remove_file(folder.join("stridescope-timeline.png"));
        xdotool(&["key", "ctrl+s", "sleep", "1", "key", "Return", "sleep", "1"]);
        picture(&folder, "stridescope-timeline.png")
            .is_some_and(|([_, height], blue)| (500..680).contains(&height) && blue > 5000)
    });
    xdotool(&["key", "ctrl+q"]);
    let child = std::cell::RefCell::new(&mut window.0);
    wait_until("the window's end", || child.borrow_mut().try_wait().unwrap().is_some());
    assert!(window.0.wait().unwrap().success());
    assert!(std::fs::read_to_string(folder.join("state/stridescope/viewer.json")).unwrap().contains(DB));
    std::mem::forget(window);
}
