//! What is shown and selected as a user goes through real traces.

use stridescope_viewer::gui::egui::{Key, Modifiers, PointerButton, Vec2, vec2};

use super::driver::{Driver, MATMUL, adam, matmul};
use crate::ranks::two_ranks;
use crate::support::{DB, Folder, marked_line, succeed};

fn rows_in(caption: &str) -> Option<f64> {
    let number = caption.split_once(" rows in sight")?.0;
    number
        .strip_suffix(" K")
        .map_or(number.parse().ok(), |thousands| Some(1e3 * thousands.parse::<f64>().ok()?))
}

fn rows_in_sight(window: &Driver) -> f64 {
    rows_in(&window.text(&["rows in sight"])).unwrap()
}

#[test]
fn the_worst_problem_comes_first_and_one_click_reaches_its_line_in_every_tab() {
    let (folder, line) = (matmul(), marked_line(MATMUL, "// HOT"));
    let (mut window, place) = (Driver::open(&folder, &[DB]), format!("matmul.c:{line}"));
    let finding = &folder.json("analyze", &[])["findings"][0];
    window.text(&["1. Interchange", finding["change"].as_str().unwrap()]);
    window.text(&["L1 misses", "now", "after the change"]);
    window.text(&["Order of accesses: After the change"]);

    window.click(&[&place]);
    window.text(&[&format!("Selected: finding 1, interchange at {place}")]);
    let marked = window.marked_rows();
    assert!(marked[0].contains("mul") || marked[0].contains("mov"), "{marked:#?}");
    let source: Vec<_> = marked.iter().filter(|row| row.contains("// HOT")).collect();
    assert!(source.len() == 1 && source[0].contains("| 2048 | b (matmul.c"), "{marked:#?}");

    window.click(&["Overlaps"]);
    let marked = window.marked_rows();
    assert!(marked.iter().any(|row| row.contains(&place)), "{marked:#?}");
    assert!(marked.iter().all(|row| row.contains("b (matmul.c")), "{marked:#?}");

    window.press(Modifiers::NONE, Key::Num6);
    let marked = window.marked_rows();
    assert!(marked[0].starts_with("multiply") && marked[1].starts_with("b (matmul.c"), "{marked:#?}");
    window.text(&["Chart: Miss ratio by cache size"]);
    window.press(Modifiers::NONE, Key::Escape);
    assert!(window.marked_rows().is_empty() && !window.shows("Selected:"));
}

#[test]
fn an_array_chosen_in_the_report_marks_its_clusters_and_its_lines() {
    let folder = matmul();
    let mut window = Driver::open(&folder, &[DB]);
    window.click(&["Report"]);
    window.click(&["a (matmul.c", "KiB"]);
    window.text(&["Selected: array a (matmul.c"]);
    window.click(&["Overlaps"]);
    let marked = window.marked_rows();
    assert!(!marked.is_empty() && marked.iter().all(|row| row.contains("a (matmul.c")), "{marked:#?}");
    window.click(&["Show source"]);
    assert!(window.marked_rows().iter().any(|row| row.contains("// HOT")));
}

#[test]
fn overlaps_and_clusters_are_those_of_the_command_line_and_follow_the_parameters() {
    let folder = adam();
    let mut window = Driver::open(&folder, &[DB]);
    window.click(&["Overlaps"]);
    for (button, method) in [("Octree", "octree"), ("LoG", "log")] {
        window.click(&[button]);
        let clusters = folder.json("clusters", &["--method", method])["clusters"].as_array().unwrap().len();
        assert!(window.text(&["of the rows", " hold "]).starts_with(&format!("{clusters} hold")));
    }
    let overlap = folder.json("clusters", &[])["overlaps"][0].clone();
    let first_row = window.rect(&["Sort Overlaps by data"]).center() + vec2(0.0, 20.0);
    window.click_at(first_row);
    window.text(&["Selected: overlap on"]);
    let marked: Vec<u64> =
        window.marked_rows().iter().filter_map(|row| row.split(' ').next()?.parse().ok()).collect();
    let members: Vec<u64> = serde_json::from_value(overlap["clusters"].clone()).unwrap();
    assert!(
        marked.len() >= 2 && marked.iter().all(|cluster| members.contains(cluster)),
        "{marked:?} {members:?}"
    );

    let numbers = |window: &Driver| -> Vec<u64> {
        window.texts().iter().filter_map(|row| row.split_once(" | ")?.0.parse().ok()).collect()
    };
    window.click(&["Sort Clusters by #"]);
    let all = numbers(&window);
    assert!(all.is_sorted_by(|a, b| a > b) && all.len() > 5);

    window.click_at(window.rect(&["Size %"]).right_center() + vec2(100.0, 0.0));
    assert!((1..all.len()).contains(&numbers(&window).len()), "{:?}", numbers(&window));
    assert!(!window.shows("Selected:"), "new clusters must not inherit a number");
}

#[test]
fn a_box_in_the_plot_tells_its_exact_ranges_and_is_selected_by_a_click() {
    let folder = matmul();
    let mut window = Driver::open(&folder, &[DB]);
    window.click(&["Overlaps"]);
    let plot = window.rect(&["Overlap plot"]);
    let mut grid =
        (1..8).flat_map(|x| (1..8).map(move |y| plot.min + plot.size() * vec2(x as f32, y as f32) / 8.0));
    let at = grid.find(|at| {
        window.hover(*at);
        window.shows("cluster 0, multiply")
    });
    let cluster = &folder.json("clusters", &[])["clusters"][0];
    window.text(&[
        "cluster 0",
        &format!("data {} to {}", cluster["data"][0].as_str().unwrap(), cluster["data"][1].as_str().unwrap()),
    ]);
    window.click_at(at.unwrap());
    window.text(&["Selected: cluster 0, multiply"]);
}

#[test]
fn the_timeline_zooms_down_to_accesses_that_are_in_the_file() {
    let folder = matmul();
    let mut window = Driver::open(&folder, &[DB]);
    window.click(&["Timeline"]);
    let (plot, all) =
        (window.rect(&["Timeline plot"]), folder.number("SELECT count(*) FROM accesses") as f64);
    assert!((rows_in_sight(&window) / all - 1.0).abs() < 0.005);
    window.click(&["misses"]);
    window.text(&["■ L1 miss"]);

    for _ in 0..2 {
        let half = vec2(0.04 * plot.width(), 0.49 * plot.height());
        window.drag(PointerButton::Secondary, plot.center() - half, plot.center() + half);
    }
    assert!((0.003..0.008).contains(&(rows_in_sight(&window) / all)), "{}", rows_in_sight(&window));
    let mut path = (0..400).map(|step| plot.left_bottom() + vec2(0.5 * plot.width(), -7.0 * step as f32));
    let at = path.find(|at| {
        window.hover(*at);
        window.shows(" bytes at 0x")
    });
    let tip = window.text(&[" bytes at 0x"]);
    let after =
        |mark: &str| tip.split(mark).nth(1).unwrap().split(['\n', ' ']).next().unwrap().replace(',', "");
    let stored: Vec<String> = folder.column(&format!(
        "SELECT printf('%x', data_address) FROM accesses WHERE time = {}",
        after("\naccess ")
    ));
    assert_eq!(stored, [after(" bytes at 0x")]);
    window.click_at(at.unwrap());
    window.text(&[&format!("Selected: line matmul.c:{}", marked_line(MATMUL, "// HOT"))]);

    let zoomed = rows_in_sight(&window);
    window.click(&["Filter to this time"]);
    window.press(Modifiers::NONE, Key::Num0);
    assert!((1.0..1.1).contains(&(rows_in_sight(&window) / zoomed)));
    window.click(&["Report"]);
    window.text(&["Estimated from the rows"]);
}

#[test]
fn filters_narrow_the_plots_to_the_rows_that_sql_finds() {
    let folder = matmul();
    let mut window = Driver::open(&folder, &[DB]);
    let expect = |window: &Driver, condition: &str| {
        let from = "accesses JOIN sites ON sites.id = site LEFT JOIN locations ON locations.id = location";
        let rows = folder.number(&format!("SELECT count(*) FROM {from} WHERE {condition}")) as f64;
        assert!(rows > 0.0 && (rows_in_sight(window) / rows - 1.0).abs() < 0.01, "{condition}: {rows}");
    };
    window.click(&["Timeline"]);
    window.click(&["Loads"]);
    expect(&window, "sites.access_type != 'load'");
    window.click(&["Thread"]);
    window.click(&["Thread 2"]);
    expect(&window, "sites.access_type != 'load' AND thread = 2");
    window.click(&["Clear filters"]);
    window.press(Modifiers::COMMAND, Key::F);
    window.fill("mai?");
    expect(&window, "function = 'main'");
    window.click(&["Report"]);
    assert!(window.shows("main | ") && !window.texts().iter().any(|row| row.starts_with("multiply")));
}

#[test]
fn the_cube_turns_and_its_points_select_clusters() {
    let folder = matmul();
    let mut window = Driver::open(&folder, &[DB]);
    window.click(&["Cube"]);
    let plot = window.rect(&["Cube plot"]);
    let mut path = (0..60).map(|step| plot.center_top() + Vec2::DOWN * 10.0 * step as f32);
    let found = path.find(|at| {
        window.hover(*at);
        window.shows("in cluster")
    });
    let (at, tip) = (found.unwrap(), window.text(&["in cluster"]));
    window.click_at(at);
    window.text(&[&format!("Selected: cluster {},", tip.rsplit(' ').next().unwrap())]);
    window.drag(PointerButton::Primary, plot.center(), plot.center() + vec2(150.0, 40.0));
    window.hover(at);
    assert!(!window.shows(&tip));
    window.press(Modifiers::NONE, Key::Num0);
    window.text(&[&tip]);
}

#[test]
fn a_tab_that_the_trace_cannot_fill_says_why() {
    let folder = Folder::new();
    std::fs::write(folder.join("data.trace"), " L 1000,8\n S 1008,8\n L 2000,4\n").unwrap();
    succeed(&mut folder.stridescope(&["import", "data.trace", "-o", DB]));
    let mut window = Driver::open(&folder, &[DB]);
    for (tab, said) in [
        ("Overlaps", "No instruction addresses"),
        ("Overlaps", "too few rows (3)"),
        ("Timeline", "3 rows in sight"),
        ("Cube", "3 of 3 rows"),
        ("Source", "No source or machine code"),
        ("Report", "No miss-ratio curve"),
    ] {
        window.click(&[tab]);
        window.text(&[said]);
    }
    rusqlite::Connection::open(folder.join(DB)).unwrap().execute("DELETE FROM samples", []).unwrap();
    window.press(Modifiers::NONE, Key::F5);
    for tab in ["Overlaps", "Timeline", "Cube"] {
        window.click(&[tab]);
        window.text(&["No accesses to plot"]);
    }
}

#[test]
fn two_traces_are_compared_and_their_plots_zoom_and_select_together() {
    let folder = matmul();
    folder.trace(&["-o", "fixed.db"], &[&folder.build(MATMUL, &["-fopenmp"]), "256", "fixed"]);
    let mut window = Driver::open(&folder, &[DB, "fixed.db"]);
    window.text(&["interchange", "fixed"]);
    window.click(&["Timeline"]);
    let rows = |window: &Driver| Vec::from_iter(window.texts().iter().filter_map(|text| rows_in(text)));
    let (all, left) = (rows(&window), window.rect(&["Timeline plot"]));
    window.drag(
        PointerButton::Secondary,
        left.center_top() + vec2(0.0, 1.0),
        left.right_bottom() - vec2(1.0, 1.0),
    );
    assert!(
        rows(&window).len() == 2
            && rows(&window).iter().zip(all).all(|(now, all)| (0.45..0.55).contains(&(now / all))),
        "{:?}",
        rows(&window)
    );

    window.click(&["Report"]);
    window.click(&["b (matmul.c", "KiB"]);
    window.click(&["fixed.db"]);
    window.text(&["Selected: array b (matmul.c"]);
    window.text(&["multiply_fixed | "]);
}

#[test]
fn a_native_trace_shows_time_and_a_finding_with_its_gain() {
    let folder = Folder::new();
    let program = folder.build(MATMUL, &[]);
    folder.trace(&["--backend", "native"], &[&program, "640"]);
    let mut window = Driver::open(&folder, &[DB]);
    window.text(&["1. Interchange"]);
    assert!(window.shows("faster") && window.shows("no dependence seen"), "{:#?}", window.texts());
    window.click(&["Source"]);
    window.text(&["Sort Source by time"]);
    window.text(&["s | ", "| 5120 | ", "// HOT"]);
}

#[test]
fn a_study_shows_its_sections_and_says_where_it_has_no_trace() {
    let folder = Folder::new();
    let program = folder.build(MATMUL, &[]);
    succeed(&mut folder.stridescope(&[
        "study",
        "-o",
        DB,
        "--only",
        "system,stability",
        "--",
        &program,
        "100",
    ]));
    let mut window = Driver::open(&folder, &[DB]);
    window.click(&["Stability"]);
    window.text(&["Chart: "]);
    window.click(&["Timeline"]);
    window.text(&["No trace in this file"]);
}

#[test]
fn a_merged_trace_shows_the_chosen_rank_alone() {
    let folder = Folder::new();
    let program = folder.build(MATMUL, &[]);
    succeed(&mut two_ranks(&folder, &[], &[&program, "20"]));
    let mut window = Driver::open(&folder, &["app.1.db"]);
    window.click(&["Timeline"]);
    let alone = rows_in_sight(&window);
    succeed(&mut folder.stridescope(&["merge", "app.0.db", "app.1.db", "-o", DB]));
    let mut window = Driver::open(&folder, &[DB]);
    window.click(&["Timeline"]);
    assert!(rows_in_sight(&window) > alone);
    window.click(&["Rank"]);
    window.click(&["Rank 1"]);
    assert_eq!(rows_in_sight(&window), alone);
}

#[test]
fn a_large_trace_ends_up_plotted_whole() {
    let folder = Folder::new();
    folder.trace(&["--every", "1"], &[&folder.build(MATMUL, &[]), "54"]);
    let (mut window, all) =
        (Driver::open(&folder, &[DB]), folder.number("SELECT count(*) FROM accesses") as f64);
    window.click(&["Timeline"]);
    // Reading again on a plot goes through the first look.
    window.press(Modifiers::NONE, Key::F5);
    assert!(
        all > 450_000.0
            && (rows_in_sight(&window) / all - 1.0).abs() < 0.005
            && !window.shows("A first look")
    );
}
