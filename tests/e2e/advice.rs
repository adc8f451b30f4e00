//! Advice on the sample programs, against their known answers and their fixed twins.

use serde_json::{Value, json};

use crate::corpus::{Case, cases, list, miss_ratios, top_finding};
use crate::support::{DB, Folder, each, marked_line, refusal, succeed, text};

/// No proof clears their twins' changes: one reads at a loaded offset, one reverses a sum, `memcpy` fills the third, and
/// the last one's caller might need what is left in its buffers.
const UNPROVED: [&str; 4] = ["lander_payload.rs", "arc_peeling.f90", "bridge_modes.f90", "heat_columns.c"];

fn case(name: &str) -> Case {
    cases().into_iter().find(|case| case.name() == name).unwrap()
}

fn of_kind(kinds: &[&str]) -> Vec<Case> {
    let chosen: Vec<Case> = cases().into_iter().filter(|case| kinds.contains(&case.kind.as_str())).collect();
    assert!(!chosen.is_empty());
    chosen
}

#[test]
fn a_triangular_solve_keeps_its_division_on_the_diagonal() {
    let (case, folder) = (case("survey_adjust.c"), Folder::new());
    let analysis = case.analyze(&folder, &case.build(&folder, None, &[]));
    let steps = &analysis["findings"][0]["steps"];
    assert_eq!(each(steps, "kind"), json!(["expand-scalar", "distribute", "shift", "interchange"]));
    assert_eq!(
        json!([steps[2]["lines"], steps[2]["amounts"]]),
        json!([[marked_line(&case.source, "HOT") + 1], [1]])
    );
}

#[track_caller]
fn rightly_advised(case: &Case, folder: &Folder, program: &str) -> Value {
    let analysis = case.analyze(folder, program);
    assert_eq!(case.fault(&analysis), None, "{}: {:#}", case.name(), analysis["findings"]);
    analysis
}

/// The advice is right, and the twin no longer gets it. Replayed misses are within 25% of the twin's, and
/// estimated ones within 2.5x.
fn check_fixes(cases: Vec<Case>) {
    for case in cases.into_iter().filter(|case| !UNPROVED.contains(&case.name())) {
        let folder = Folder::new();
        let program = case.build(&folder, None, &[]);
        let (analysis, twin) =
            (rightly_advised(&case, &folder, &program), case.analyze_twin(&folder, &program));
        let top = top_finding(&analysis).unwrap();
        assert!(
            list(&twin, "findings").iter().all(|again| again["kind"] != top["kind"]),
            "{}: {:#}",
            case.name(),
            twin["findings"]
        );
        let is_replayed = !top["details"].to_string().contains("is an estimate");
        assert_eq!(
            top["legality"],
            if is_replayed { "no-dependence-seen" } else { "unknown" },
            "{}: {top:#}",
            case.name()
        );
        // The twin may make another change than the best, which is then among the alternatives.
        let plans =
            [top].into_iter().chain(list(top, "alternatives")).filter(|own| own["kind"] == *case.kind);
        let ratios: Vec<_> = plans.map(|plan| miss_ratios(top, plan, &twin)).collect();
        let bounds = if is_replayed { 0.75..=1.25 } else { 0.4..=2.5 };
        assert!(
            ratios.iter().any(|own| own.iter().all(|ratio| bounds.contains(ratio))),
            "{}: {ratios:?} {top:#}",
            case.name()
        );
    }
}

#[test]
fn interchange_in_c() {
    check_fixes(of_kind(&["interchange"]).into_iter().filter(|case| case.name().ends_with(".c")).collect());
}

#[test]
fn interchange_in_other_languages() {
    check_fixes(of_kind(&["interchange"]).into_iter().filter(|case| !case.name().ends_with(".c")).collect());
}

#[test]
fn a_column_walk_whose_interchange_is_not_cleared_still_gets_advice() {
    for (name, kind) in UNPROVED.into_iter().zip(["interchange", "transpose", "pad"]) {
        let (case, folder) = (case(name), Folder::new());
        let program = case.build(&folder, None, &[]);
        let (analysis, twin) =
            (rightly_advised(&case, &folder, &program), case.analyze_twin(&folder, &program));
        let top = top_finding(&analysis).unwrap();
        assert!(top["kind"] == kind && top["legality"] == "unknown", "{name}: {top:#}");
        assert!(
            list(&twin, "findings").iter().all(|own| own["kind"] != kind),
            "{name}: {:#}",
            twin["findings"]
        );
    }
}

#[test]
fn tiling_and_fusion() {
    check_fixes(of_kind(&["tile", "fuse"]));
}

#[test]
fn distribution_padding_layout_and_irregular_access() {
    check_fixes(of_kind(&["distribute", "pad", "layout", "irregular"]));
}

#[test]
fn transposition_prefetch_and_allocation() {
    for case in of_kind(&["transpose", "prefetch", "allocation"]) {
        let folder = Folder::new();
        let program = case.build(&folder, None, &[]);
        let (analysis, twin) =
            (rightly_advised(&case, &folder, &program), case.analyze_twin(&folder, &program));
        let top = top_finding(&analysis).unwrap();
        assert!(list(&twin, "findings").is_empty(), "{}: {:#}", case.name(), twin["findings"]);
        let [share, own, whole] =
            ["share_of_run", "predicted_speedup", "program_speedup"].map(|key| top[key].as_f64().unwrap());
        assert!((1.0 / whole - (1.0 - share + share / own)).abs() < 1e-9, "{top:#}");
    }
}

#[test]
fn a_shuffle_is_no_pointer_chase() {
    let (case, folder) = (case("sparse_matvec.cpp"), Folder::new());
    let analysis = case.analyze(&folder, &case.build(&folder, None, &[]));
    let shuffle =
        list(&analysis, "hot_loops").iter().find(|own| own["function"].to_string().contains("std::shuffle"));
    assert!(shuffle.is_none_or(|own| own["bottleneck"] != "pointer chasing"), "{shuffle:#?}");
    assert!(!analysis["notes"].to_string().contains("lay the nodes out"), "{:#}", analysis["notes"]);
}

#[test]
fn a_finding_names_its_variable_and_the_loop_to_edit() {
    for (name, variable, lines_above) in [("rank2_update.c", "a", 2), ("seen_filter.c", "flags", 1)] {
        let (case, folder) = (case(name), Folder::new());
        let top = &case.analyze(&folder, &case.build(&folder, None, &[]))["findings"][0];
        let line = top["line"].as_u64().unwrap() - lines_above;
        assert_eq!(top["loop"], serde_json::json!({"file": top["file"], "line": line, "function": "before"}));
        assert_eq!(top["variable"], variable, "{name}");
    }
}

#[test]
fn an_access_that_has_the_line_of_a_call_is_not_named_after_it() {
    let (case, folder) = (case("swarm_alerts.rs"), Folder::new());
    let top = &rightly_advised(&case, &folder, &case.build(&folder, None, &[]))["findings"][0];
    // Whole fields would have to move, and those are most of the record.
    assert_eq!((&top["kind"], &top["variable"]), (&"interchange".into(), &Value::Null));
}

#[test]
fn the_search_goes_on_past_a_blocked_order_and_over_many_row_pointers() {
    let folder = Folder::new();
    folder.trace(&[], &[&folder.build("tests/programs/hard_to_find.c", &[])]);
    let analysis = folder.json("analyze", &[]);
    let cleared = list(&analysis, "findings").iter().filter(|own| own["legality"] == "no-dependence-seen");
    let mut orders: Vec<String> =
        cleared.map(|own| own["steps"].as_array().unwrap().last().unwrap()["loops"].to_string()).collect();
    orders.sort();
    assert_eq!(orders, [r#"["from","to"]"#, r#"["row","field"]"#], "{:#}", analysis["findings"]);
}

#[test]
fn misses_that_no_replay_covers_are_named_with_the_reason() {
    let folder = Folder::new();
    folder.trace(&[], &[&folder.build("tests/programs/one_call_each.c", &[])]);
    let limits = folder.json("analyze", &[])["limits"].to_string();
    assert!(limits.contains("one_call_each.c:9: its loop lies in a caller"), "{limits}");
}

#[test]
fn healthy_programs_get_no_findings() {
    for case in of_kind(&["clean"]) {
        let folder = Folder::new();
        rightly_advised(&case, &folder, &case.build(&folder, None, &[]));
    }
}

#[test]
fn each_trap_is_shown_with_what_forbids_it() {
    for (name, legality, reason) in [
        ("trap_carry.cpp", "blocked", "carried in a variable from one iteration of `col`"),
        ("thermal_noise.rs", "blocked", "carried in a variable"),
        ("slant_transport.f90", "blocked", "in an earlier iteration of"),
        ("motion_trail.c", "blocked", "would reverse the two"),
        ("first_saturated.cpp", "unknown", "can be left early"),
    ] {
        let (case, folder) = (case(name), Folder::new());
        let analysis = rightly_advised(&case, &folder, &case.build(&folder, None, &[]));
        let mut all = list(&analysis, "findings").iter().chain(list(&analysis, "notes"));
        let finding = all.find(|own| own["kind"] != "transpose").unwrap();
        assert!(
            finding["legality"] == legality && finding["evidence"].to_string().contains(reason),
            "{name}: {finding:#}"
        );
    }
}

#[test]
fn keeping_the_last_match_is_never_cleared() {
    let folder = Folder::new();
    folder.trace(&[], &[&folder.build("tests/programs/last_match.c", &[])]);
    let analysis = folder.json("analyze", &[]);
    let exchanges: Vec<_> =
        list(&analysis, "findings").iter().filter(|finding| finding["kind"] == "interchange").collect();
    assert_eq!(exchanges.len(), 2, "{:#}", analysis["findings"]);
    for finding in exchanges {
        assert!(
            finding["legality"] == "unknown" && finding["evidence"].to_string().contains("which one is last"),
            "{finding:#}"
        );
    }
}

#[test]
fn needless_instructions_are_notes_unless_they_cost_much() {
    for (name, level, kind, key) in [
        ("trapezoid.c", "-O1", "hoist", "findings"),
        ("apply_window.cpp", "-O2", "unswitch", "notes"),
        ("photon_count.c", "-O2", "unroll", "notes"),
    ] {
        let (case, folder) = (case(name), Folder::new());
        let analysis = rightly_advised(&case, &folder, &case.build(&folder, None, &[level]));
        let is_expected = |note: &Value| note["kind"] == kind && case.is_at_hot_line(note);
        assert!(list(&analysis, key).iter().any(is_expected), "{name}: {:#}", analysis[key]);
    }
}

#[test]
fn other_compilers_and_levels_get_the_same_advice() {
    for (name, compiler, level) in [
        ("rank2_update.c", "gcc", "-O0"),
        ("motion_trail.c", "gcc", "-O0"),
        ("slant_transport.f90", "gfortran", "-O3"),
        ("edge_strength.c", "gcc", "-O3"),
        ("edit_distance.cpp", "clang++", "-O3"),
        ("layout_particles.c", "clang", "-O2"),
    ] {
        let (case, folder) = (case(name), Folder::new());
        rightly_advised(&case, &folder, &case.build(&folder, Some(compiler), &[level]));
    }
}

#[test]
fn a_layout_finding_names_the_fields() {
    let (case, folder) = (case("layout_particles.c"), Folder::new());
    for flags in [&[][..], &["-funroll-loops"]] {
        folder.trace(&[], &[&case.build(&folder, None, flags), "before", "50000"]);
        let analysis = folder.json("analyze", &[]);
        assert_eq!(
            analysis["findings"][0]["change"],
            "move x, vx out of `particle`, into arrays of their own"
        );
        assert_eq!(analysis["findings"][0]["details"][1], "cold fields: y, z, vy, vz, fx, fy and 8 more");
    }
}

#[test]
fn an_interchange_says_that_a_statement_between_the_loops_must_move() {
    let folder = Folder::new();
    folder.trace(&[], &[&folder.build("tests/programs/column_sums.f90", &[])]);
    let finding = &folder.json("analyze", &[])["findings"][0];
    assert_eq!(finding["kind"], "interchange");
    assert!(finding["steps"].to_string().contains("into a loop of its own"), "{finding}");
}

#[test]
fn the_report_leads_with_a_diagnostic_on_the_source_and_has_the_curve() {
    let folder = Folder::new();
    folder.trace(&[], &[&folder.build("samples/heat.c", &["-fopenmp"]), "1000"]);
    let report = text(&succeed(&mut folder.stridescope(&["analyze", DB])).stdout);
    let hot = marked_line("samples/heat.c", "HOT");
    for expected in [
        "\n1. interchange: make `x` the innermost loop",
        &format!("--> heat.c:{hot}:"),
        "| for (long x = 1;",
        "steps 8000 bytes, uses 8 of each 64",
        "order x, y -> y, x",
    ] {
        assert!(report.contains(expected), "no {expected:?} in\n{report}");
    }
    // The two plates take 16 MB.
    let analysis = folder.json("analyze", &[]);
    let ratio_at = |bytes: u64| {
        list(&analysis["miss_ratio_curves"][1], "points")
            .iter()
            .find(|point| point["bytes"] == bytes)
            .unwrap()["miss_ratio"]
            .as_f64()
            .unwrap()
    };
    assert!(ratio_at(4 << 20) > 5.0 * ratio_at(64 << 20), "{:#}", analysis["miss_ratio_curves"]);
}

#[test]
fn without_debug_information_advice_goes_by_function_and_address() {
    let folder = Folder::new();
    folder.trace(&[], &[&folder.build("samples/heat.c", &["-g0"]), "800"]);
    let report = text(&succeed(&mut folder.stridescope(&["analyze", DB])).stdout);
    for expected in [
        "1. interchange: make loop #1 (at 0x",
        "798 trips of 8 bytes) the innermost",
        " in step\n",
        "building with -g would add",
    ] {
        assert!(report.contains(expected), "no {expected:?} in\n{report}");
    }
}

#[test]
fn wild_control_flow_leaves_the_loop_stack_whole() {
    let folder = Folder::new();
    let source = "tests/programs/wild_flow.cpp";
    folder.trace(&[], &[&folder.build(source, &[])]);
    let analysis = folder.json("analyze", &[]);
    let top = top_finding(&analysis).unwrap();
    assert_eq!(
        (&top["kind"], &top["line"]),
        (&"interchange".into(), &marked_line(source, "HOT").into()),
        "{top:#}"
    );
    assert_eq!(top["details"][0], "order column, row -> row, column");
}

#[test]
fn the_shares_of_separate_loops_add_up_to_the_run_at_most() {
    let folder = Folder::new();
    folder.trace(&[], &[&folder.build("tests/programs/four_stalls.c", &["-fno-tree-vectorize"])]);
    let analysis = folder.json("analyze", &[]);
    let all: Vec<&Value> = list(&analysis, "findings").iter().chain(list(&analysis, "notes")).collect();
    let share_in = |function: &str| {
        let finding = all.iter().find(|finding| finding["function"] == function);
        finding.unwrap_or_else(|| panic!("nothing on {function}: {all:#?}"))["share_of_run"].as_f64().unwrap()
    };
    let shares = ["walk_first", "walk_second", "scale", "count"].map(share_in);
    assert!((0.8..=1.0).contains(&shares.iter().sum::<f64>()), "{shares:?}");
    assert!((shares[0] - shares[1]).abs() < 0.02, "{shares:?}");
}

#[test]
fn samples_alone_get_no_advice_and_contradictory_shapes_are_refused() {
    let folder = Folder::new();
    folder.trace(&[], &[&folder.build("samples/heat.c", &[]), "300"]);
    let db = rusqlite::Connection::open(folder.join(DB)).unwrap();
    db.execute_batch("UPDATE run SET value = 'null' WHERE key = 'cache'; DELETE FROM site_misses").unwrap();
    let analysis = folder.json("analyze", &[]);
    assert!(
        list(&analysis, "findings").is_empty()
            && analysis["limits"].to_string().contains("holds only samples"),
        "{analysis:#}"
    );

    db.execute_batch("UPDATE functions SET loops = '[]'").unwrap();
    assert!(
        refusal(&mut folder.stridescope(&["analyze", DB]), 2).contains("its loops contradict each other")
    );
}

#[test]
fn a_time_step_that_notes_a_result_is_not_moved() {
    let folder = Folder::new();
    folder.trace(&[], &[&folder.build("tests/programs/recorded_steps.c", &[])]);
    let analysis = folder.json("analyze", &[]);
    let all = [list(&analysis, "findings"), list(&analysis, "notes")].concat();
    assert_eq!(Vec::from_iter(all.iter().map(|own| &own["kind"])), ["fuse"], "{all:#?}");
}

#[test]
fn sibling_loops_that_share_a_helper_each_get_advice() {
    let folder = Folder::new();
    folder.trace(&[], &[&folder.build("tests/programs/down_and_up.f90", &[])]);
    let analysis = folder.json("analyze", &[]);
    let mut lines = Vec::from_iter(list(&analysis, "findings").iter().map(|own| own["line"].as_u64()));
    lines.sort_unstable();
    assert_eq!(lines, [Some(15), Some(18)], "{:#}", analysis["findings"]);
}
