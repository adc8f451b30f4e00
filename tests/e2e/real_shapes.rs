//! Advice on nests that are no perfect ones in one function, and on the traps that come with them.

use serde_json::{Value, json};

use crate::corpus::{list, top_finding};
use crate::support::{DB, Folder, each, marked_lines, succeed};

const SHAPES: &str = "tests/programs/real_shapes.c";
const TRAPS: &str = "tests/programs/traps/behind_calls.c";
const MISJUDGED: &str = "tests/programs/misjudged.c";
const BUFFERS: &str = "tests/programs/column_buffer.c";
const CLEARED: &str = "no-dependence-seen";

struct Built {
    folder: Folder,
    program: String,
}

impl Built {
    fn new(source: &str, flags: &[&str]) -> Self {
        let folder = Folder::new();
        Self { program: folder.build(source, flags), folder }
    }

    /// Under caches that small arrays overflow.
    fn analysis(&self, case: &str) -> Value {
        self.analysis_under("L1=4K:8:64,L2=64K:8:64", case)
    }

    fn analysis_under(&self, cache: &str, case: &str) -> Value {
        let trace = ["trace", "--cache", cache, "-o", DB, "--", &self.program, case];
        succeed(&mut self.folder.stridescope(&trace));
        self.folder.json("analyze", &[])
    }

    /// Of the findings and notes of one kind.
    fn verdicts(&self, case: &str, kind: &str) -> Vec<Value> {
        let analysis = self.analysis(case);
        let all = list(&analysis, "findings").iter().chain(list(&analysis, "notes"));
        all.filter(|own| own["kind"] == kind).map(|own| own["legality"].clone()).collect()
    }

    /// The top finding, which must be at a line that is marked with the case's name.
    #[track_caller]
    fn top(&self, source: &str, case: &str, kind: &str, legality: &str) -> Value {
        let analysis = self.analysis(case);
        let top = top_finding(&analysis).unwrap_or_else(|| panic!("{case}: {:#}", analysis["notes"]));
        assert_eq!((&top["kind"], &top["legality"]), (&json!(kind), &json!(legality)), "{case}: {top:#}");
        assert!(marked_lines(source, case).contains(&top["line"].as_u64().unwrap()), "{case}: {top:#}");
        top.clone()
    }
}

#[test]
fn a_nest_across_calls_is_replayed_and_proved_whole() {
    for level in ["-O2", "-O3"] {
        let built = Built::new(SHAPES, &[level, "-pthread"]);
        let top = built.top(SHAPES, "CALLEE", "interchange", CLEARED);
        assert_eq!(top["loop"]["function"], "callee");
        assert!(
            top["steps"][0]["change"]
                .as_str()
                .unwrap()
                .starts_with("write out `add_scaled` in place of its call")
        );
        // Two arrays of 301 by 301, of which the callee reaches one.
        let top = built.top(SHAPES, "ACCESSOR", "interchange", CLEARED);
        assert!((170_000..190_000).contains(&top["misses_before"]["L1"].as_u64().unwrap()), "{top:#}");
        built.top(SHAPES, "RECORD", "pad", CLEARED);
    }
}

#[test]
fn calls_by_reference_virtual_calls_and_nested_vectors_are_followed() {
    for (file, flags) in [("column_calls.f90", &["-fno-inline"][..]), ("canvas.cpp", &[]), ("voxels.rs", &[])]
    {
        let source = format!("tests/programs/{file}");
        Built::new(&source, flags).top(&source, "HOT", "interchange", CLEARED);
    }
}

#[test]
fn neither_a_long_call_nor_a_change_of_size_hides_the_accessors_of_a_nest() {
    let source = "tests/programs/pyramid.cpp";
    let analysis = Built::new(source, &[]).analysis("");
    let top = top_finding(&analysis).unwrap_or_else(|| panic!("{analysis:#}"));
    assert_eq!(
        json!([top["change"], top["loop"]["function"]]),
        json!(["make `x` the innermost loop", "gradients"])
    );
    assert!(marked_lines(source, "HOT").contains(&top["line"].as_u64().unwrap()), "{top:#}");
}

#[test]
fn a_routine_that_sweeps_rows_and_then_columns_is_judged_for_each_call() {
    let source = "tests/programs/two_sweeps.c";
    let analysis = Built::new(source, &[]).analysis_under("L1=16K:8:64,L2=256K:8:64", "");
    let top = top_finding(&analysis).unwrap_or_else(|| panic!("{analysis:#}"));
    assert_eq!(top["change"], "make `x` the innermost loop");
    assert_eq!(each(&top["inlined_calls"], "line"), json!(marked_lines(source, "COLUMNS")));
}

#[test]
fn a_loop_moves_inside_all_that_it_holds_only_past_buffers_that_it_fills_first() {
    let built = Built::new(BUFFERS, &[]);
    let top = built.top(BUFFERS, "FILLED", "interchange", "unknown");
    assert_eq!(each(&top["steps"], "kind"), json!(["expand-scalar", "interchange"]));
    assert_eq!(each(&top["steps"], "variable"), json!(["line", null]));
    assert_eq!(json!([top["steps"][1]["loops"], top["steps"][1]["amounts"]]), json!([["x"], [128]]));
    assert_eq!(list(&built.analysis("FILLED"), "findings").len(), 1);
    for case in ["KEPT", "PARTLY", "NEIGHBOUR", "HALVES"] {
        let verdicts = built.verdicts(case, "interchange");
        assert!(!verdicts.is_empty() && verdicts.iter().all(|own| own == "blocked"), "{case}: {verdicts:?}");
    }
}

#[test]
fn sibling_loops_whose_steps_read_alike_each_keep_their_finding() {
    let verdicts = Built::new(BUFFERS, &["-g0"]).verdicts("SIBLINGS", "interchange");
    assert_eq!(verdicts, [CLEARED; 2]);
}

#[test]
fn a_run_within_one_line_does_not_hide_the_stride_around_it() {
    let built = Built::new("tests/programs/pixel_turn.c", &[]);
    let analysis = built.analysis_under("L1=48K:12:64,L2=1M:16:64", "");
    let tile =
        list(&analysis, "findings").iter().chain(list(&analysis, "notes")).find(|own| own["kind"] == "tile");
    let tile = tile.unwrap_or_else(|| panic!("{:#}", analysis["hot_loops"]));
    assert_eq!(tile["steps"].as_array().unwrap().last().unwrap()["amounts"], json!([128, 8]));
}

#[test]
fn a_band_that_ends_early_a_padded_plane_and_a_tensor_are_replayed_rightly() {
    let source = "tests/programs/deep_strides.c";
    let built = Built::new(source, &[]);
    built.top(source, "BAND", "interchange", "unknown");
    let plans = |case: &str, kind: &str| {
        let top = &built.analysis_under("L1=32K:8:64,L2=1M:16:64", case)["findings"][0];
        let mut all = [top].into_iter().chain(list(top, "alternatives"));
        let own = all.find(|own| own["kind"] == kind).unwrap_or_else(|| panic!("{case}: {top:#}"));
        let misses = |own: &Value| own["L1"].as_f64().unwrap();
        assert!(misses(&own["misses_after"]) < 0.4 * misses(&top["misses_before"]), "{case}: {top:#}");
        own["change"].clone()
    };
    assert_eq!(plans("PLANE", "pad"), "pad rows by 8 bytes");
    assert!(plans("TENSOR", "tile").as_str().unwrap().ends_with(" x 8"));
}

#[test]
fn a_gather_that_feeds_a_slow_sum_is_not_priced_as_a_pointer_chase() {
    let built = Built::new(MISJUDGED, &[]);
    let [real, whole] = ["REAL", "WHOLE"].map(|case| {
        let analysis = built.analysis(case);
        let top = top_finding(&analysis).unwrap_or_else(|| panic!("{analysis:#}"));
        top["predicted_speedup"].as_f64().unwrap()
    });
    assert!(real > 2.0 && real <= whole, "{real} {whole}");
}

#[test]
fn a_hoist_names_every_line_that_it_counts_on() {
    let analysis = Built::new(MISJUDGED, &[]).analysis("SUMS");
    let mut all = list(&analysis, "findings").iter().chain(list(&analysis, "notes"));
    let hoist = all.find(|own| own["kind"] == "hoist").unwrap_or_else(|| panic!("{analysis:#}"));
    let step = hoist["steps"][0]["change"].as_str().unwrap();
    let named = marked_lines(MISJUDGED, "SUMS").into_iter().filter(|line| step.contains(&line.to_string()));
    assert_eq!(named.count(), 3, "{step}");
}

#[test]
fn loops_that_a_list_steers_get_a_remedy_that_keeps_their_order() {
    let built = Built::new(MISJUDGED, &[]);
    for (case, change) in [
        ("PATCHES", "move speed, width out of"),
        ("ORDERED", "the other way round"),
        ("DRAIN", "renumber the data"),
        ("SERIES", "prefetch this element"),
    ] {
        let analysis = built.analysis(case);
        let top = top_finding(&analysis).unwrap_or_else(|| panic!("{case}: {:#}", analysis["hot_loops"]));
        assert!(top["change"].as_str().unwrap().contains(change), "{case}: {top:#}");
    }
}

#[test]
fn several_calls_of_one_inlined_sweep_are_named_and_merged_only_where_that_is_legal() {
    let source = "tests/programs/called_sweeps.c";
    for level in ["-O2", "-O3"] {
        let built = Built::new(source, &[level]);
        let analysis = built.analysis("SHEAR");
        let top = top_finding(&analysis).unwrap_or_else(|| panic!("{analysis:#}"));
        let last = list(top, "steps").last().unwrap()["change"].as_str().unwrap();
        assert_eq!(top["legality"], CLEARED, "{top:#}");
        for line in marked_lines(source, "// SHEAR") {
            assert!(last.contains(&format!("via line {line}")), "{last}");
        }
        let patch = succeed(&mut built.folder.stridescope(&["analyze", DB, "--diff"]));
        assert!(patch.stdout.is_empty(), "an edit of the routine would change all its calls");
        for case in ["MIRROR", "RING", "WRAP"] {
            assert!(!built.verdicts(case, "fuse").contains(&json!(CLEARED)), "{case} at {level}");
        }
    }
}

#[test]
fn row_pointers_on_two_levels_a_band_and_swapped_buffers_get_their_interchange() {
    let built = Built::new(SHAPES, &["-pthread"]);
    for (case, legality, loops) in [
        ("LEVELS", CLEARED, json!(["x", "y", "z"])),
        ("BAND", "unknown", json!(["row", "column"])),
        ("SWAPPED", CLEARED, json!(["row", "column"])),
        ("SCRATCH", CLEARED, json!(["row", "column"])),
    ] {
        let top = built.top(SHAPES, case, "interchange", legality);
        assert_eq!(
            top["steps"][0]["loops"].as_array().unwrap().last(),
            loops.as_array().unwrap().last(),
            "{case}: {top:#}"
        );
    }
}

#[test]
fn scratch_that_an_outer_iteration_fills_is_saved_even_if_it_lives_in_registers() {
    for level in ["-O2", "-O3"] {
        let top = Built::new(SHAPES, &[level, "-pthread"]).top(SHAPES, "PICKED", "interchange", CLEARED);
        assert_eq!(each(&top["steps"], "variable"), json!(["from", "weights", null, null]), "{top:#}");
    }
}

#[test]
fn the_loops_around_a_walk_are_swapped_by_a_sample_of_its_addresses() {
    let top = Built::new(SHAPES, &["-pthread"]).top(SHAPES, "WALK", "interchange", CLEARED);
    assert_eq!(top["change"], "move `tree` outside `sample`");
}

#[test]
fn reuse_that_no_plan_reaches_is_given_its_loop_its_arrays_and_its_distance() {
    let built = Built::new(SHAPES, &["-pthread"]);
    let top = built.top(SHAPES, "FRONTS", "reuse", "unknown");
    // Between two uses of a row lie 100 fronts of 6 channels, each with 1 KiB.
    let said = top["details"][0].as_str().unwrap();
    assert!(
        said.starts_with("`front` fetches ") && said.ends_with("after 0.5 to 1 MiB of other data"),
        "{said}"
    );
    // A second level whose size lies between two points of the curve.
    let between = built.analysis_under("L1=4K:8:64,L2=576K:9:64", "FRONTS");
    assert!(
        list(&between, "findings").iter().chain(list(&between, "notes")).any(|own| own["kind"] == "reuse")
    );
}

#[test]
fn the_copies_of_one_statement_are_padded_and_not_split() {
    let analysis = Built::new(SHAPES, &["-pthread"]).analysis("APPENDED");
    assert_eq!(analysis["findings"][0]["kind"], "pad", "{:#}", analysis["findings"]);
}

#[test]
fn a_fiber_keeps_its_loops_when_it_yields_and_when_it_changes_threads() {
    let built = Built::new(SHAPES, &["-pthread"]);
    built.top(SHAPES, "FIBERS", "interchange", "unknown");
    let whole =
        "SELECT count(*) FROM functions, json_each(shapes) WHERE value -> '$.loops[1].iterations' = '90601'";
    assert_eq!(built.folder.number(whole), 2);
}

#[test]
fn a_recursion_is_no_nest() {
    let analysis = Built::new(SHAPES, &["-pthread"]).analysis("RECURSION");
    assert!(
        list(&analysis, "findings").iter().all(|own| own["kind"] == "transpose"),
        "{:#}",
        analysis["findings"]
    );
}

#[test]
fn a_temporary_is_contracted_only_if_nothing_else_uses_it() {
    let top = Built::new(SHAPES, &["-pthread"]).top(SHAPES, "LAGGED", "fuse", CLEARED);
    assert_eq!(each(&top["steps"], "kind"), json!(["shift", "fuse", "contract"]));
    assert_eq!((&top["steps"][2]["variable"], &top["steps"][2]["amounts"]), (&json!("flux"), &json!([2])));
    let built = Built::new(TRAPS, &[]);
    for case in ["flux-read", "flux-saved"] {
        assert_eq!(
            each(&built.analysis(case)["findings"][0]["steps"], "kind"),
            json!(["shift", "fuse"]),
            "{case}"
        );
    }
}

#[test]
fn what_a_callee_a_scratch_array_or_a_file_forbids_is_not_cleared() {
    for level in ["-O2", "-O3"] {
        let built = Built::new(TRAPS, &[level]);
        for case in ["skewed", "stateful", "neighbour", "window", "second-name"] {
            assert_eq!(built.verdicts(case, "interchange"), ["blocked"], "{case} {level}");
        }
        assert_eq!(built.verdicts("relay", "interchange"), ["unknown"], "{level}");
        let rows = ["rows-saved", "rows-moved", "rows-kept"].map(|case| built.verdicts(case, "pad"));
        assert_eq!(rows, [["unknown"], ["unknown"], [CLEARED]], "{level}");
    }
}

#[test]
fn an_element_that_a_callee_names_as_a_scalar_is_read_in_its_loop() {
    for flags in [&["-fno-inline"][..], &[]] {
        let verdicts =
            Built::new("tests/programs/traps/element_argument.f90", flags).verdicts("", "interchange");
        assert!(verdicts.len() == 1 && verdicts[0] != CLEARED, "{flags:?}: {verdicts:?}");
    }
}

#[test]
fn a_statement_that_the_compiler_split_off_stops_the_proof() {
    let built = Built::new("tests/programs/traps/split_by_the_compiler.c", &["-O3"]);
    assert_eq!(built.verdicts("", "tile"), ["unknown"]);
}

#[test]
fn rows_that_were_allocated_one_by_one_are_no_records() {
    let analysis = Built::new(SHAPES, &["-pthread"]).analysis("GHOSTS");
    assert!(analysis["totals"]["misses"]["L2"].as_u64().unwrap() > 50_000);
    assert!(!format!("{}{}", analysis["findings"], analysis["notes"]).contains("\"layout\""), "{analysis:#}");
}

#[test]
fn a_chain_through_memory_leaves_nothing_to_gain_by_unrolling() {
    let built = Built::new(SHAPES, &["-pthread"]);
    assert_eq!(["CHAINED", "UNCHAINED"].map(|case| built.verdicts(case, "unroll").len()), [0, 1]);
}

#[test]
fn loops_are_not_swapped_around_a_large_buffer_that_a_call_fills_each_time() {
    let built = Built::new("tests/programs/refilled_column.c", &[]);
    assert!(["interchange", "tile"].iter().all(|kind| built.verdicts("", kind).is_empty()));
    let lines = built.folder.json("analyze", &[])["lines"].clone();
    assert_eq!(lines[0]["stride"], 2400, "the column walk is there");
}

#[test]
fn a_vector_that_grows_anew_beside_the_last_one_is_scratch() {
    let built = Built::new("tests/programs/regrown.cpp", &[]);
    built.top("tests/programs/regrown.cpp", "REGROWN", "allocation", "unknown");
    assert!(built.verdicts("KEPT", "allocation").is_empty());
}

#[test]
fn a_plan_whose_steps_leave_out_code_that_it_moves_is_not_advised() {
    let source = "tests/programs/factors.c";
    let analysis = Built::new(source, &[]).analysis("");
    let at = |mark: &str| {
        let all = list(&analysis, "findings").iter().chain(list(&analysis, "notes"));
        let own =
            all.filter(|own| own["kind"] == "interchange" && own["line"] == marked_lines(source, mark)[0]);
        Vec::from_iter(own.map(|own| own["legality"].as_str().unwrap()))
    };
    assert_eq!([at("UPPER"), at("LOWER")], [[CLEARED], ["blocked"]]);
}

#[test]
fn an_index_array_without_a_subscript_is_not_named_after_the_data() {
    let source = "tests/programs/corners.rs";
    let top = Built::new(source, &[]).top(source, "HOT", "irregular", "unknown");
    assert!(top["change"].as_str().unwrap().contains("entries of faces"), "{top:#}");
}

#[test]
fn a_change_around_a_chase_has_the_share_of_its_waits() {
    let analysis =
        Built::new("tests/programs/list_frames.c", &[]).analysis_under("L1=48K:12:64,L2=1M:16:64", "");
    let (top, slowest) = (top_finding(&analysis).unwrap(), &analysis["hot_loops"][0]);
    let [own, whole] = [top, slowest].map(|own| own["share_of_run"].as_f64().unwrap());
    assert!(top["kind"] == "interchange" && own > 0.9 * whole && whole > 0.5, "{top:#}{slowest:#}");
}

#[test]
fn two_callers_of_one_accessor_each_keep_their_own_accesses() {
    let source = "tests/programs/two_callers.c";
    let analysis = Built::new(source, &[]).analysis("");
    let findings = list(&analysis, "findings");
    assert_eq!(findings.len(), 1, "{analysis:#}");
    assert_eq!(
        json!([findings[0]["kind"], findings[0]["loop"]["function"]]),
        json!(["interchange", "by_columns"])
    );
    assert_eq!(findings[0]["legality"], CLEARED);
    let row = |function: &str| {
        let own = list(&analysis, "hot_loops").iter().find(|own| own["function"] == function);
        own.and_then(|own| own["outcome"].as_str())
    };
    assert_eq!(["by_columns", "by_rows"].map(row), [Some("finding"), Some("no-gain")]);
}

#[test]
fn coordinate_descent_gets_no_reuse_and_no_step_that_holds_its_inner_loop() {
    let source = "tests/programs/descent.c";
    let analysis = Built::new(source, &[]).analysis_under("L1=48K:12:64,L2=1M:16:64", "");
    let all = Vec::from_iter(list(&analysis, "findings").iter().chain(list(&analysis, "notes")));
    assert!(all.iter().all(|own| own["kind"] != "reuse" && own["legality"] != CLEARED), "{all:#?}");
    let jam = all.iter().find(|own| own["kind"] == "unroll").unwrap_or_else(|| panic!("{all:#?}"));
    let [inner, after] = ["INNER", "AFTER"].map(|mark| marked_lines(source, mark)[0]);
    let step =
        format!("move line {after} into a loop of its own, directly after the loop of line {}", inner - 5);
    assert!(list(jam, "steps").iter().any(|own| own["change"] == step), "{jam:#}");
    assert!(jam["evidence"].to_string().contains(&format!("descent.c:{inner} may touch")), "{jam:#}");
}

#[test]
fn the_fields_of_a_vector_that_has_grown_are_named() {
    let source = "tests/programs/grown_records.cpp";
    let top = Built::new(source, &[]).top(source, "HOT", "layout", "unknown");
    assert_eq!(top["change"], "move charge out of `Cell`, into arrays of their own");
}

#[test]
fn a_statement_that_the_compiler_made_a_memset_of_is_moved_already() {
    let source = "tests/programs/new_arrays.c";
    for level in ["-O2", "-O3"] {
        let built = Built::new(source, &[level]);
        let top = built.top(source, "ZEROED", "interchange", CLEARED);
        let outer = marked_lines(source, "ZEROED")[0] - 3;
        let step = format!(
            "move line {} into a loop of its own, directly before the loop of line {outer}",
            outer + 1
        );
        assert_eq!(top["steps"][0]["change"], step);
    }
}

#[test]
fn an_array_as_large_as_the_image_costs_more_than_its_vectors_gain() {
    let built = Built::new("tests/programs/new_arrays.c", &["-O3"]);
    let analysis = built.analysis_under("L1=48K:12:64,L2=1M:16:64", "BLURRED");
    let best = list(&analysis, "findings").iter().chain(list(&analysis, "notes")).next().unwrap();
    assert!(
        list(best, "steps").iter().all(|own| own["kind"] != "expand-scalar" || own["loops"] == json!(["y"]))
    );
    let whole = list(best, "alternatives")
        .iter()
        .find(|own| own["change"].as_str().unwrap().starts_with("order tap"));
    assert!(whole.unwrap()["predicted_speedup"].as_f64().unwrap() < 1.0, "{best:#}");
}

#[test]
fn of_two_unproved_plans_the_one_that_keeps_the_diagonal_is_advised() {
    let source = "tests/programs/factors.c";
    let analysis = Built::new(source, &[]).analysis("SUMMED");
    let is_lower =
        |own: &&Value| own["line"] == marked_lines(source, "SUMMED")[0] && own["legality"] != "blocked";
    let lower = list(&analysis, "findings").iter().find(is_lower).unwrap_or_else(|| panic!("{analysis:#}"));
    assert_eq!(each(&lower["steps"], "kind"), json!(["expand-scalar", "distribute", "shift", "interchange"]));
}
