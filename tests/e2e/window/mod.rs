//! The window: clicked through with egui_kittest, and opened for real under Xvfb.

#[cfg(feature = "gui-tests")]
mod clicking;
#[cfg(feature = "gui-tests")]
mod driver;
#[cfg(feature = "gui-tests")]
mod files;
#[cfg(feature = "gui-tests")]
mod on_screen;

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

#[cfg(not(feature = "gui-tests"))]
#[test]
#[ignore = "skipped: the window's tests need --features gui-tests, which tests/run.sh passes"]
fn the_window_is_clicked_through() {}
