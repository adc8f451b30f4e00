//! `compare` on stored traces of real builds.

use serde_json::{Value, json};

use crate::support::{CACHE, Folder, marked_line, project_file, refusal, succeed, text};

const COLUMNS: &str = "samples/columns.c";
const REWRITES: &str = "tests/programs/rewrites.c";

impl Folder {
    /// Builds with `command`, which is a compiler and its flags, and traces into `db`.
    fn trace_build(&self, db: &str, command: &str, source: &str, arguments: &[&str]) {
        let words: Vec<&str> = command.split(' ').collect();
        let program = self.build_with(words[0], source, &words[1..]);
        self.trace(&["-o", db], &[&[program.as_str()], arguments].concat());
    }

    fn comparison(&self, files: &[&str]) -> Value {
        serde_json::from_str(&self.comparison_text(&[files, &["--json"]].concat())).unwrap()
    }

    fn comparison_text(&self, arguments: &[&str]) -> String {
        text(&succeed(self.stridescope(&["compare"]).args(arguments).env_remove("COLUMNS")).stdout)
    }

    /// Traces one binary of `samples/` as `before.db` and `after.db`, and compares the two.
    fn twins(&self, source: &str, size: &str) -> Value {
        let program = self.build(source, &[]);
        self.trace(&["-o", "before.db"], &[&program, "before", size]);
        self.trace(&["-o", "after.db"], &[&program, "after", size]);
        self.comparison(&["before.db", "after.db"])
    }
}

#[track_caller]
fn entry<'c>(list: &'c Value, key: &str, value: impl Into<Value>) -> &'c Value {
    let value = value.into();
    let found = list.as_array().unwrap().iter().find(|each| each[key] == value);
    found.unwrap_or_else(|| panic!("no {key} is {value} in {list:#}"))
}

#[track_caller]
fn nest<'c>(comparison: &'c Value, source: &str, mark: &str) -> &'c Value {
    entry(&comparison["nests"], "line", marked_line(source, mark))
}

fn kinds(nest: &Value, trace: usize) -> Vec<&str> {
    nest["changes"][trace].as_array().unwrap().iter().map(|change| change["kind"].as_str().unwrap()).collect()
}

/// A trace's entry in a list, as a multiple of the first trace's.
fn ratio(list: &Value, trace: usize) -> f64 {
    list[trace].as_f64().unwrap() / list[0].as_f64().unwrap()
}

#[test]
fn a_column_walk_that_gcc_interchanges_loses_its_finding_and_the_gate_sees_the_way_back() {
    let folder = Folder::new();
    folder.trace_build("a.db", "gcc -fno-tree-vectorize", COLUMNS, &[]);
    folder.trace_build("b.db", "gcc -fno-tree-vectorize -floop-interchange", COLUMNS, &[]);
    let found = folder.comparison(&["a.db", "b.db"]);
    let hot = nest(&found, COLUMNS, "HOT");
    assert_eq!((kinds(hot, 1), &hot["stride"]), (vec!["interchanged"], &json!([4800, 8])));
    assert_eq!(hot["changes"][1][0]["order"], json!([["x", "y"], ["y", "x"]]));
    assert_eq!(hot["footprint"], json!([5_760_000, 5_760_000]));
    assert_eq!(kinds(nest(&found, COLUMNS, "TOTAL"), 1), ["unchanged"]);
    let finding = entry(&found["findings"], "kind", "interchange");
    assert_eq!((&finding["line"], &finding["present"]), (&hot["line"], &json!([true, false])));
    assert_eq!((&finding["status"][1], &found["functions"][0]["name"]), (&json!("fixed"), &json!("fall")));

    assert!(folder.comparison_text(&["a.db", "b.db", "--fail-above", "5"]).contains("Gate passed"));
    let back =
        folder.stridescope(&["compare", "b.db", "a.db", "--fail-above", "50", "--json"]).output().unwrap();
    let said: Value = serde_json::from_slice(&back.stdout).unwrap();
    assert_eq!(
        (back.status.code(), &entry(&said["findings"], "kind", "interchange")["status"][1]),
        (Some(1), &json!("new"))
    );
    let growth = said["gate"]["growth_percent"].as_f64().unwrap();
    assert!((growth / 100.0 + 1.0 - ratio(&said["totals"]["misses"]["L1"], 1)).abs() < 1e-9);
    folder.comparison_text(&["b.db", "a.db", "--fail-above", &format!("{}%", growth + 0.01)]);

    let markdown = folder.comparison_text(&["a.db", "b.db", "--markdown", "--html", "page.html"]);
    let page = std::fs::read_to_string(folder.join("page.html")).unwrap();
    assert!(
        markdown.contains("| --: |") && markdown.contains("interchanged from x, y to y, x"),
        "{markdown}"
    );
    assert!(
        page.contains("interchanged from x, y to y, x") && page.contains("<svg") && !page.contains(" src=")
    );
    let narrow = text(&succeed(folder.stridescope(&["compare", "a.db", "b.db"]).env("COLUMNS", "72")).stdout);
    assert!(narrow.lines().all(|line| line.chars().count() <= 72), "{narrow}");
}

#[test]
fn optimising_removes_the_stack_traffic_and_functions_match_through_inlining_and_compilers() {
    let folder = Folder::new();
    for (db, command) in [("0.db", "gcc -O0"), ("2.db", "gcc -O2"), ("clang.db", "clang -O2")] {
        folder.trace_build(db, command, COLUMNS, &[]);
    }
    let found = folder.comparison(&["0.db", "2.db", "clang.db"]);
    for trace in [1, 2] {
        assert!(ratio(&found["totals"]["stack_accesses"], trace) < 0.02, "{:#}", found["totals"]);
        assert!(ratio(&entry(&found["arrays"], "kind", "stack")["accesses"], trace) < 0.01);
        let total = nest(&found, COLUMNS, "TOTAL");
        assert!(kinds(total, trace).contains(&"registers") && total["matched_by"] == "position", "{total:#}");
        let misses = &entry(&found["functions"], "name", "total")["misses"]["L1"];
        assert!((ratio(misses, trace) - 1.0).abs() < 0.02, "{misses}");
    }
    for list in ["accesses", "bytes_moved"] {
        let sum: u64 =
            found["functions"].as_array().unwrap().iter().map(|row| row[list][2].as_u64().unwrap()).sum();
        assert_eq!(found["totals"][list][2], sum);
    }
}

#[test]
fn each_rewrite_of_a_loop_gets_its_own_name() {
    let folder = Folder::new();
    let scalar = "gcc -O1 -fno-tree-vectorize";
    folder.trace_build("0.db", scalar, REWRITES, &[]);
    folder.trace_build("1.db", "gcc -O3", REWRITES, &[]);
    folder.trace_build("2.db", &format!("{scalar} -funroll-loops"), REWRITES, &[]);
    folder.trace_build("3.db", &format!("{scalar} -DQUALIFIER=restrict"), REWRITES, &[]);
    folder.trace_build("4.db", "clang -O2", REWRITES, &[]);
    folder.trace_build("5.db", "gcc -O0", REWRITES, &[]);
    let found = folder.comparison(&["0.db", "1.db", "2.db", "3.db", "4.db", "5.db"]);
    let [scale, clear, accumulate, shift] =
        ["SCALE", "CLEAR", "ACCUMULATE", "SHIFT"].map(|mark| nest(&found, REWRITES, mark));
    for trace in [1, 4] {
        let change = entry(&scale["changes"][trace], "kind", "vectorized");
        assert_eq!((&change["bytes"], &change["lanes"]), (&json!(16), &json!(4)));
        assert!(
            ratio(&scale["accesses"], trace) < 0.26
                && (ratio(&scale["bytes_moved"], trace) - 1.0).abs() < 0.01
        );
        assert_eq!(
            (kinds(clear, trace), &clear["changes"][trace][0]["function"]),
            (vec!["library-call"], &json!("memset"))
        );
    }
    assert_eq!((kinds(scale, 1), &scale["stride"]), (vec!["vectorized"], &json!([4, 4, 4, 4, 4, 4])));
    assert_eq!((kinds(scale, 2), &scale["changes"][2][0]["factor"]), (vec!["unrolled"], &json!(8)));
    assert_eq!((kinds(scale, 3), kinds(accumulate, 3)), (vec!["unchanged"], vec!["hoisted"]));
    assert_eq!(entry(&shift["changes"][5], "kind", "rolled")["factor"], 3);
    assert!(
        folder
            .comparison_text(&["0.db", "1.db"])
            .contains("vectorized 4 wide (16 bytes), moving the same data")
    );

    let back = folder.comparison(&["1.db", "0.db"]);
    assert_eq!(kinds(nest(&back, REWRITES, "SCALE"), 1), ["scalar"]);
    assert_eq!(kinds(nest(&back, REWRITES, "CLEAR"), 1), ["own-loop"]);
}

#[test]
fn the_samples_fixed_twins_confirm_the_predictions() {
    for (source, size, kind, change) in [
        ("samples/cases/ic_colnorm.c", "1000", "interchange", "interchanged"),
        ("samples/cases/fuse_adam.c", "400000", "fuse", "fused"),
    ] {
        let found = Folder::new().twins(source, size);
        assert_eq!(kinds(&found["nests"][0], 1), [change], "{:#}", found["nests"]);
        let finding = entry(&found["findings"], "kind", kind);
        assert_eq!((&finding["status"][1], &found["warnings"]), (&json!("fixed"), &json!([])));
        let [before, predicted, measured] =
            ["before", "predicted", "measured"].map(|key| finding["misses"][1][key]["L1"].as_f64().unwrap());
        assert!(measured < 0.5 * before && (predicted / measured - 1.0).abs() < 0.1, "{finding:#}");
    }
}

#[test]
fn tiling_padding_splitting_and_hoisting_by_hand_are_named() {
    for (source, size, change) in [
        ("samples/cases/tile_transpose.c", "600", "tiled"),
        ("samples/kernels/haar_wavelet.c", "256", "restrided"),
        ("samples/cases/layout_particles.c", "20000", "restrided"),
        ("samples/kernels/species_update.c", "1000", "distributed"),
        ("samples/kernels/trapezoid.c", "300", "hoisted"),
    ] {
        let found = Folder::new().twins(source, size);
        assert_eq!(kinds(&found["nests"][0], 1), [change], "{:#}", found["nests"]);
    }
}

#[test]
fn a_repeating_loop_that_moves_inward_is_an_interchange_and_not_a_tiling() {
    let folder = Folder::new();
    folder.trace_build("a.db", "gcc -DPASSES=4 -fno-tree-vectorize", COLUMNS, &[]);
    folder.trace_build("b.db", "gcc -DPASSES=4 -fno-tree-vectorize -floop-interchange", COLUMNS, &[]);
    assert_eq!(kinds(nest(&folder.comparison(&["a.db", "b.db"]), COLUMNS, "HOT"), 1), ["interchanged"]);
}

#[test]
fn a_fusion_that_rewords_one_statement_is_still_one_fusion() {
    let (folder, source) = (Folder::new(), "samples/cases/fuse_adam.c");
    let original = std::fs::read_to_string(project_file(source)).unwrap();
    let copy = folder.join("fuse_adam.c");
    std::fs::write(&copy, original.replace("m[i]);\n    }", "m[i]) * 1;\n    }")).unwrap();
    let found = folder.twins(copy.to_str().unwrap(), "50000");
    let fused = &found["nests"][0];
    assert_eq!((&fused["changes"][1][0]["loops"], &fused["matched_by"]), (&json!(3), &json!("arrays")));
}

#[test]
fn stripped_programs_are_matched_by_their_data() {
    let folder = Folder::new();
    folder.trace_build("a.db", "gcc -O1 -s", REWRITES, &["20000"]);
    folder.trace_build("b.db", "gcc -O3 -s", REWRITES, &["20000"]);
    let found = folder.comparison(&["a.db", "b.db"]);
    let scale = entry(&found["nests"], "bytes_per_access", json!([4.0, 16.0]));
    assert_eq!((kinds(scale, 1), &found["warnings"]), (vec!["vectorized"], &json!([])));
}

#[test]
fn programs_that_share_only_a_header_are_unrelated() {
    let folder = Folder::new();
    folder.trace_build("a.db", "gcc", "samples/kernels/covariance.c", &["after", "200"]);
    folder.trace_build("b.db", "gcc", "samples/kernels/tensor_contract.c", &["after", "40"]);
    assert_eq!(folder.comparison(&["a.db", "b.db"])["traces"][1]["related"], false);
}

#[test]
fn two_traces_of_one_binary_show_no_change() {
    let folder = Folder::new();
    let program = folder.build("samples/matmul.c", &[]);
    for db in ["a.db", "b.db"] {
        folder.trace(&["-o", db], &[&program, "128"]);
    }
    let said = folder.comparison_text(&["a.db", "b.db", "--fail-above", "0.1"]);
    assert!(said.contains("no change in accesses or misses") && !said.contains("warning"), "{said}");
    let found = folder.comparison(&["a.db", "b.db"]);
    let nests = found["nests"].as_array().unwrap();
    assert!(!nests.is_empty() && nests.iter().all(|nest| kinds(nest, 1) == ["unchanged"]), "{nests:#?}");
    assert_eq!(found["findings"][0]["status"], json!(["remains", "remains"]));
}

#[test]
fn an_edit_that_moves_every_line_in_another_folder_changes_nothing() {
    let folder = Folder::new();
    let original = std::fs::read_to_string(project_file(REWRITES)).unwrap();
    // By one line, so that each allocation takes the next one's line number; and the kernels by many more.
    let edited = format!("\n{}", original.replace("KERNEL void clear", "\n\n\n\n\nKERNEL void clear"));
    std::fs::create_dir(folder.join("new tree")).unwrap();
    let copy = folder.join("new tree/renamed.c");
    std::fs::write(&copy, edited.replace("    ", "\t").replace('\n', "\r\n")).unwrap();
    folder.trace_build("a.db", "gcc -O1", REWRITES, &[]);
    folder.trace_build("b.db", "gcc -O1", copy.to_str().unwrap(), &[]);
    let found = folder.comparison(&["a.db", "b.db"]);
    for (mark, moved) in [("SCALE", 1), ("CLEAR", 6), ("ACCUMULATE", 6), ("SHIFT", 6)] {
        let own = nest(&found, REWRITES, mark);
        assert_eq!((kinds(own, 1), &own["matched_by"]), (vec!["unchanged"], &json!("position")));
        assert_eq!(own["places"][1]["line"], marked_line(REWRITES, mark) + moved);
    }
    let is_own = |array: &&Value| array["name"].as_str().unwrap().contains("rewrites.c");
    let arrays: Vec<&Value> = found["arrays"].as_array().unwrap().iter().filter(is_own).collect();
    assert!(
        arrays.len() >= 5 && arrays.iter().all(|array| ratio(&array["accesses"], 1) == 1.0),
        "{arrays:#?}"
    );
    assert_eq!(found["warnings"], json!([]));
}

#[test]
fn only_the_comparable_is_compared_and_the_gate_refuses_the_rest() {
    let folder = Folder::new();
    folder.trace_build("a.db", "gcc", "samples/matmul.c", &["200"]);
    let trace = |db: &str, options: &[&str]| {
        succeed(folder.stridescope(&["trace", "-o", db]).args(options).args(["--", "./matmul", "200"]))
    };
    trace("l2.db", &["--cache", "L1=48K:12:64,L2=2M:16:64"]);
    trace("part.db", &["--cache", CACHE, "--function", "multiply"]);
    trace("sampled.db", &["--backend", "native"]);
    for (db, levels, reason) in [
        ("l2.db", json!(["L1"]), "caches differ"),
        ("sampled.db", json!([]), "samples"),
        ("part.db", json!(["L1", "L2"]), "--function"),
    ] {
        let found = folder.comparison(&["a.db", db]);
        assert!(found["levels"] == levels && found["warnings"][0].as_str().unwrap().contains(reason), "{db}");
        assert!(entry(&found["functions"], "name", "multiply")["share"][1].as_f64().unwrap() > 0.0);
        assert!(found["findings"].as_array().unwrap().iter().all(|finding| finding["status"][1] != "fixed"));
        assert!(
            refusal(&mut folder.stridescope(&["compare", "a.db", db, "--fail-above", "5"]), 2)
                .contains(reason)
        );
    }
    assert_eq!(folder.comparison(&["a.db", "sampled.db"])["totals"]["accesses"][1], Value::Null);

    folder.trace_build("other.db", "gcc", REWRITES, &["20000"]);
    assert!(folder.comparison_text(&["a.db", "other.db"]).contains("unrelated programs"));
    let refused = |arguments: &[&str]| refusal(folder.stridescope(&["compare"]).args(arguments), 2);
    assert!(refused(&["a.db"]).contains("two trace files"));
    assert!(refused(&["a.db", "matmul"]).contains("matmul"));
    assert!(refused(&["a.db", "l2.db", "--html", "a.db"]).contains("left alone"));
}
