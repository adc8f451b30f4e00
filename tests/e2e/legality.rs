//! No change that alters the results is cleared, and each that is comes with all its steps.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::corpus::list;
use crate::differential::{BATCH, Outcome, PROOFS};
use crate::support::{DB, Folder, each, marked_line, marked_lines, succeed, text};

const BUILDS: [(&str, &[&str]); 6] = [
    ("gcc", &["-O0"]),
    ("gcc", &["-O1"]),
    ("gcc", &["-O2"]),
    ("gcc", &["-O3"]),
    ("gcc", &["-O3", "-march=haswell"]),
    ("clang", &["-O2"]),
];
const CLEARED: &str = "no-dependence-seen";

/// The findings and notes of one kind, under caches that small arrays overflow.
fn advised(folder: &Folder, program: &str, size: &str, kind: &str) -> Vec<Value> {
    succeed(&mut folder.stridescope(&[
        "trace",
        "--cache",
        "L1=4K:8:64,L2=16K:8:64",
        "-o",
        DB,
        "--",
        program,
        "before",
        size,
    ]));
    let analysis = folder.json("analyze", &[]);
    list(&analysis, "findings")
        .iter()
        .chain(list(&analysis, "notes"))
        .filter(|own| own["kind"] == kind)
        .cloned()
        .collect()
}

fn in_every_build(source: &str, size: &str, kind: &str) -> Vec<Value> {
    let folder = Folder::new();
    let with = |(compiler, flags): (&str, &[&str])| {
        let compiler = if source.ends_with(".c") {
            compiler
        } else {
            ["g++", "clang++"][usize::from(compiler == "clang")]
        };
        advised(&folder, &folder.build_with(compiler, source, flags), size, kind)
    };
    BUILDS.into_iter().flat_map(with).collect()
}

#[test]
fn traps_are_not_cleared_in_any_build() {
    for (file, size, kind, reason) in [
        ("counter_struct.cpp", "150", "interchange", "carried in a variable"),
        ("returned_hash.c", "200", "interchange", "is carried from one iteration of `x`"),
        ("fuse_last_element.c", "20000", "fuse", "needs the earlier loop to have ended"),
        ("pad_helical.c", "128", "pad", "past the end of a row"),
        ("tiny_inplace.c", "101", "interchange", "(distance 1 in j, -1 in i)"),
        ("alias_late.c", "101", "interchange", "does not hold every run"),
        ("hoist_callee.c", "600", "hoist", "may reach this place"),
    ] {
        let all = in_every_build(&format!("tests/programs/traps/{file}"), size, kind);
        assert!(all.iter().all(|own| own["legality"] != CLEARED), "{file}: {all:#?}");
        assert!(
            all.iter().filter(|own| own["evidence"].to_string().contains(reason)).count() >= 4,
            "{file}: {all:#?}"
        );
    }
}

#[test]
fn what_the_compiler_removed_still_counts() {
    let folder = Folder::new();
    for (file, kind, reasons) in [
        (
            "hidden_by_the_compiler.c",
            "fuse",
            &["several elements", "leaves in `done`", "between them", "`latest`"][..],
        ),
        ("hidden_by_the_compiler.c", "interchange", &["leaves in `row`", "`depth` runs on", "`seen`"]),
        ("sections.f90", "interchange", &["assignment at line 9", "assignment at line 13"]),
    ] {
        let all = advised(&folder, &folder.build(&format!("tests/programs/traps/{file}"), &[]), "100", kind);
        assert!(all.iter().all(|own| own["legality"] == "unknown"), "{file}: {all:#?}");
        let evidence = each(&json!(all), "evidence").to_string();
        assert!(reasons.iter().all(|reason| evidence.contains(reason)), "{file}: {evidence}");
    }
}

#[test]
fn a_trap_that_a_step_mends_is_cleared_with_that_step() {
    for (file, size, kind, steps) in [
        ("plain_counter.c", "101", "interchange", json!(["compute-index", "interchange"])),
        ("pack_cursor.c", "301", "tile", json!(["compute-index", "tile"])),
        ("fuse_shifted_bounds.c", "20000", "fuse", json!(["shift", "fuse"])),
    ] {
        let all = in_every_build(&format!("tests/programs/traps/{file}"), size, kind);
        let is_right = |own: &Value| own["legality"] == CLEARED && each(&own["steps"], "kind") == steps;
        assert!(all.len() >= 4 && all.iter().all(is_right), "{file}: {all:#?}");
    }
}

#[test]
fn a_triangle_whose_compiled_loop_keeps_an_element_in_a_register_is_cleared() {
    let all = in_every_build("tests/programs/triangle.c", "301", "interchange");
    assert!(all.len() >= 5 && all.iter().all(|own| own["legality"] == CLEARED), "{all:#?}");
    assert_eq!(
        all[0]["steps"][0]["change"],
        "interchange `j` and `i`; rewrite their bounds so that the same iterations run"
    );
}

#[test]
fn rotated_and_versioned_triangles_are_cleared_only_where_that_is_legal() {
    let (folder, source) = (Folder::new(), "tests/programs/versioned_triangles.c");
    for level in ["-O2", "-O3"] {
        let all = advised(&folder, &folder.build(source, &[level]), "120", "interchange");
        let lines = |is_cleared: bool| {
            let chosen = all.iter().filter(|own| (own["legality"] == CLEARED) == is_cleared);
            BTreeSet::from_iter(chosen.filter_map(|own| own["line"].as_u64()))
        };
        let marked = |mark| BTreeSet::from_iter(marked_lines(source, mark));
        assert!(
            lines(true) == marked("// LEGAL") && lines(false).is_superset(&marked("// ILLEGAL")),
            "{level}: {all:#?}"
        );
    }
}

#[test]
fn the_steps_come_in_order_in_the_users_variables() {
    let (folder, source) = (Folder::new(), "samples/cases/ic_colnorm.c");
    let finding = advised(&folder, &folder.build(source, &[]), "200", "interchange").remove(0);
    let hot = marked_line(source, "HOT");
    let steps = [
        "make `s` an array over `j`".to_owned(),
        format!("move line {} into a loop of its own, directly before the loop of line {}", hot - 2, hot - 3),
        format!("move line {} into a loop of its own, directly after the loop of line {}", hot + 1, hot - 3),
        "interchange `j` and `i`".into(),
    ];
    assert_eq!(each(&finding["steps"], "change"), json!(steps));
    let report = text(&succeed(&mut folder.stridescope(&["analyze", DB])).stdout);
    assert!(
        report.contains("= step 4: interchange `j` and `i`")
            && report.contains("takes `norm2` and `x` to be distinct"),
        "{report}"
    );
}

#[test]
fn without_source_that_parses_the_verdict_stands_and_the_plan_has_what_cannot_be_ruled_out() {
    let folder = Folder::new();
    for (source, flags) in
        [("tests/programs/unparsed.c", &[][..]), ("tests/programs/traps/plain_counter.c", &["-g0"])]
    {
        let finding = advised(&folder, &folder.build(source, flags), "101", "interchange").remove(0);
        assert_eq!(finding["legality"], CLEARED, "{finding:#}");
        assert_eq!(each(&finding["steps"], "kind"), json!(["compute-index", "interchange"]), "{finding:#}");
        assert!(finding["steps"][0]["variable"].is_null());
    }
}

/// The plans that a proof refuses are applied too. Each that changes the results would fail this test, were that
/// proof switched off.
#[test]
fn generated_loops_keep_their_results_under_every_cleared_plan() {
    let outcome = Outcome::of(0..14);
    assert!(outcome.faults.is_empty(), "{:#?}", outcome.faults);
    assert!(outcome.cleared_share() >= 0.8, "{:#?}", outcome.uncleared);
    assert!(outcome.kernels < 4 * outcome.cleared_plans);
    assert!(
        outcome.rewritten > 40 && outcome.rewritten > 4 * outcome.declined.len(),
        "{} {:#?}",
        outcome.rewritten,
        outcome.declined
    );
    assert!(PROOFS.iter().all(|(proof, _)| outcome.saved_by.contains_key(proof)), "{:?}", outcome.saved_by);
}

/// Each of these holds a kernel that is hard to judge, or to follow.
#[test]
fn generated_loops_that_are_rare_keep_their_results() {
    for batch in [364, 705, 865, 949, 1335, 4004, 6364, 6489, 7583, 9852].map(|kernel| kernel / BATCH) {
        let outcome = Outcome::of(batch..batch + 1);
        assert!(outcome.faults.is_empty() && outcome.cleared_plans > 0, "{:#?}", outcome.faults);
    }
}

#[test]
fn a_dependence_that_the_source_shows_for_other_input_is_not_cleared() {
    let folder = Folder::new();
    let program = folder.build("tests/programs/other_inputs.c", &[]);
    for (mode, kind, reason) in [
        ("branch", "interchange", "line 12 did not run"),
        ("offset", "interchange", "`lag` made two accesses to `a` the same"),
        ("boundary", "fuse", "line 25 uses `a` between the loops"),
        ("looked_up", "interchange", "picks what line 33 writes"),
        ("clamped", "fuse", "may touch the same element"),
        ("two_names", "interchange", "may touch the same element"),
        ("borrowed", "fuse", "did not run"),
        ("first_kept", "hoist", "may reach this place"),
    ] {
        let found = advised(&folder, &program, mode, kind);
        assert!(
            found[0]["legality"] == "unknown" && found[0]["evidence"].to_string().contains(reason),
            "{found:#?}"
        );
    }
}
