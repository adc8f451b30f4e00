//! The loops tab, and the loop behind an overlap.

use stridescope_viewer::gui::egui::{Key, Modifiers, vec2};

use super::driver::{Driver, MATMUL, adam, matmul};
use crate::hot_loops::add_limits;
use crate::support::{DB, marked_line};

#[test]
fn a_loop_shares_the_selection_with_its_finding_its_point_and_its_source() {
    let (folder, place) = (matmul(), format!("matmul.c:{}", marked_line(MATMUL, "// HOT")));
    add_limits(&folder);
    let mut window = Driver::open(&folder, &[DB]);
    window.click(&["1. Interchange"]);
    window.press(Modifiers::NONE, Key::Num8);
    let marked = window.marked_rows();
    assert!(
        marked.len() == 1 && marked[0].starts_with(&place) && marked[0].ends_with("finding 1 (interchange)"),
        "{marked:#?}"
    );

    window.press(Modifiers::NONE, Key::Escape);
    let chart = window.rect(&["Chart: Roofline"]);
    let mut grid = (0..chart.width() as u32)
        .step_by(15)
        .flat_map(|x| (0..chart.height() as u32).step_by(15).rev().map(move |y| vec2(x as f32, y as f32)));
    let is_point = |at: &_| {
        window.click_at(chart.min + *at);
        window.shows("Selected: loop")
    };
    assert!(grid.find(is_point).is_some());
    window.text(&[&format!("Selected: loop {place}")]);
    window.click(&["Show source"]);
    assert!(window.marked_rows().iter().any(|row| row.contains("// HOT")));
    window.click(&["Loops"]);
    window.click(&["Finding 1: make"]);
    window.text(&["Order of accesses: After the change"]);
}

#[test]
fn an_overlap_names_the_loop_that_carries_its_reuse_and_its_finding() {
    let folder = adam();
    let mut window = Driver::open(&folder, &[DB]);
    window.click(&["Overlaps"]);
    window.click_at(window.rect(&["Sort Overlaps by data"]).center() + vec2(0.0, 20.0));
    window.text(&["The data passes from the loop `i` at fuse_adam.c:", " to the loop `i` at fuse_adam.c:"]);
    window.click(&["Finding 1: "]);
    window.text(&["Selected: finding 1, fuse"]);
}
