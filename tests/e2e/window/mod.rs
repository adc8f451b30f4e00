//! The window: clicked through with egui_kittest, and opened for real under Xvfb.

#[cfg(feature = "gui-tests")]
mod clicking;
#[cfg(feature = "gui-tests")]
mod driver;
#[cfg(feature = "gui-tests")]
mod files;
#[cfg(feature = "gui-tests")]
mod loops;
#[cfg(feature = "gui-tests")]
mod on_screen;
#[cfg(feature = "gui-tests")]
mod recording;
// The command line's own action.
#[cfg(feature = "gui-tests")]
#[path = "../../../src/record/launcher.rs"]
mod launcher;

use crate::support::{DB, Folder, refusal};

#[test]
fn without_a_display_one_sentence_points_to_the_report() {
    let folder = Folder::new();
    let view = || {
        let mut command = folder.stridescope(&["view", DB]);
        command.env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY").env_remove("WAYLAND_SOCKET");
        command
    };
    let said = refusal(&mut view(), 2);
    let cause = if cfg!(feature = "gui") { "no display" } else { "built without its window" };
    assert!(said.contains(cause) && said.contains("`stridescope report "), "{said}");
    let said = refusal(view().env("WAYLAND_DISPLAY", folder.join("no-such-socket")), 2);
    assert!(said.contains("`stridescope report "), "{said}");
}

#[test]
fn without_a_window_run_view_does_not_start_the_program() {
    let folder = Folder::new();
    for socket in ["".into(), folder.join("no-such-socket")] {
        let mut run = folder.stridescope(&["run", "--view", "--", "touch", "started"]);
        let said = refusal(run.env_remove("DISPLAY").env("WAYLAND_DISPLAY", socket), 125);
        assert!(said.contains("not started") && said.contains("leave out --view"), "{said}");
        assert!(!folder.join("started").exists() && !folder.join(DB).exists());
    }
}

#[cfg(feature = "gui")]
#[test]
fn ranks_are_traced_without_a_window_and_one_says_so() {
    let folder = Folder::new();
    for rank in ["0", "1"] {
        let mut run = folder.stridescope(&["run", "--view", "--", "true"]);
        run.env_remove("DISPLAY").env_remove("WAYLAND_DISPLAY").env("PMI_RANK", rank).env("PMI_SIZE", "2");
        let said = crate::support::text(&crate::support::succeed(&mut run).stderr);
        assert_eq!(said.contains("--view opens no window"), rank == "0", "{said}");
        assert!(folder.join(&format!("stridescope.{rank}.db")).exists());
    }
}

#[cfg(not(feature = "gui-tests"))]
#[test]
#[ignore = "skipped: the window's tests need --features gui-tests, which tests/run.sh passes"]
fn the_window_is_clicked_through() {}
