//! `fix` and `analyze --diff` on projects as people have them.
//!
//! No test depends on what a change really gains: the run command sleeps while the source has its loops in the old order.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{CACHE, DB, Folder, each, json_of, lacks, project_file, succeed, text};

pub const PATCH: &str = "stridescope.patch";
pub const BUILD: &str = "gcc -O2 -g walk.c -o walk";
/// Whether `walk.c` is as it was.
pub const IS_OLD: &str = "cmp -s walk.c walk.old";

pub fn source() -> String {
    std::fs::read_to_string(project_file("tests/programs/column_walk.c")).unwrap()
}

pub fn project() -> Folder {
    let folder = Folder::new();
    ["walk.c", "walk.old"].iter().for_each(|name| std::fs::write(folder.join(name), source()).unwrap());
    folder
}

/// The first change is the last that gains, which ends the search.
pub fn slow_while_old(program: &str) -> String {
    format!("{program}; if {IS_OLD}; then sleep 0.5; fi")
}

pub fn fix(folder: &Folder, build: &str, run: &str) -> Command {
    folder.stridescope(&["fix", "--cache", CACHE, "--build", build, "--run", run])
}

/// Each file's checksum and time.
pub fn state(folder: &Folder) -> BTreeMap<String, String> {
    let list = "find . ! -type d -printf '%p %T@ ' -exec cksum {} \\;";
    let printed = text(&succeed(folder.command("sh").args(["-c", list])).stdout);
    printed
        .lines()
        .filter_map(|line| line.split_once(' '))
        .map(|(name, rest)| (name.into(), rest.into()))
        .collect()
}

pub fn with_status<'r>(result: &'r Value, status: &str) -> Vec<&'r Value> {
    result["changes"].as_array().unwrap().iter().filter(|own| own["status"] == status).collect()
}

fn read(folder: &Folder, name: &str) -> String {
    std::fs::read_to_string(folder.join(name)).unwrap()
}

fn apply(folder: &Folder, patch: &str) {
    succeed(folder.command("sh").args(["-c", &format!("patch -p1 --fuzz=0 < {patch}")]));
}

#[test]
fn the_patch_applies_keeps_the_results_and_is_all_that_is_written() {
    let folder = project();
    std::fs::write(
        folder.join("Makefile"),
        format!(
            "{0}/walk: {0}/walk.c\n\tgcc -O2 -g $< -o $@\n",
            folder.join("").display().to_string().trim_end_matches('/')
        ),
    )
    .unwrap();
    succeed(folder.command("make").arg("-s"));
    let (before, expected) = (state(&folder), succeed(&mut folder.command("./walk")).stdout);
    let result = json_of(&mut fix(&folder, "make", &slow_while_old("./walk; ./walk log.txt")));
    let (mut after, kept) = (state(&folder), with_status(&result, "kept"));
    assert!(after.remove("./stridescope.patch").is_some() && after == before, "{after:#?}");
    assert!(
        result["patch"] == PATCH && result["speedup"].as_f64() > Some(1.0) && result["is_checked"] == true,
        "{result:#}"
    );
    assert_eq!(json!([kept[0]["file"], kept[0]["line"]]), json!(["walk.c", 10]));
    assert_eq!(each(&result["not_compared"], "line"), json!([1, 2]));
    assert!(result["notes"][0].as_str().unwrap().contains("absolute path stands in Makefile"), "{result:#}");

    let patch = read(&folder, PATCH);
    let headers = Vec::from_iter(patch.lines().filter(|line| line.starts_with("@@")));
    assert!(
        headers
            .iter()
            .all(|own| own.contains("`grid` and `weight` do not overlap; rounding does not change")),
        "{patch}"
    );
    apply(&folder, PATCH);
    succeed(folder.command("make").arg("-s"));
    assert!(read(&folder, "walk.c") != source() && succeed(&mut folder.command("./walk")).stdout == expected);
}

#[test]
fn output_that_does_not_depend_on_the_loops_checks_nothing() {
    let folder = project();
    let result = json_of(&mut fix(&folder, BUILD, &slow_while_old("./walk >/dev/null 2>&1; echo size 1500")));
    assert_eq!(
        json!([result["patch"], result["is_checked"], with_status(&result, "kept")[0]["is_checked"]]),
        json!([PATCH, false, false])
    );
    assert!(result["notes"].to_string().contains("the same without the loops at walk.c:10"), "{result:#}");
    assert!(!read(&folder, PATCH).contains("if (1)"));
}

#[test]
fn a_mutant_that_does_not_build_checks_nothing() {
    let (folder, build) = (project(), format!("! grep -q 'if (1)' walk.c && {BUILD}"));
    let result = json_of(&mut fix(&folder, &build, &slow_while_old("./walk")));
    assert_eq!(json!([result["patch"], result["is_checked"]]), json!([PATCH, false]));
    assert!(result["notes"].to_string().contains("may not depend on the loops at walk.c:10"), "{result:#}");
}

#[test]
fn small_slips_of_one_function_are_findings_and_are_timed_together() {
    let folder = Folder::new();
    for name in ["walk.c", "walk.old"] {
        std::fs::copy(project_file("tests/programs/small_slips.c"), folder.join(name)).unwrap();
    }
    let result = json_of(&mut fix(&folder, BUILD, &slow_while_old("./walk")));
    let kept = with_status(&result, "kept");
    assert_eq!(
        json!([kept.len(), kept[0]["line"], kept[0]["change"], result["is_checked"]]),
        json!([1, 9, "make `j` the innermost loop, and likewise at 11, 13, 15, 17, 19", true])
    );
    apply(&folder, PATCH);
    assert_eq!(read(&folder, "walk.c").matches("i < n; i++)\n        for (int j").count(), 6);
}

#[test]
fn cmake_builds_in_the_copy_though_its_folder_was_made_for_the_original() {
    if lacks("cmake", "cmake") {
        return;
    }
    let folder = project();
    std::fs::write(
        folder.join("CMakeLists.txt"),
        "cmake_minimum_required(VERSION 3.10)\nproject(w C)\nadd_executable(walk walk.c)\n",
    )
    .unwrap();
    succeed(
        folder
            .command("sh")
            .args(["-c", "cmake -B build -DCMAKE_BUILD_TYPE=RelWithDebInfo && cmake --build build"]),
    );
    let mut before = state(&folder);
    let said = text(
        &succeed(fix(&folder, "cmake --build build", &slow_while_old("build/walk")).arg("--apply")).stdout,
    );
    let mut after = state(&folder);
    assert!(
        said.contains("Wrote and applied stridescope.patch")
            && before.remove("./walk.c") != after.remove("./walk.c"),
        "{said}"
    );
    assert!(after.remove("./stridescope.patch").is_some() && after == before);
    succeed(folder.command("sh").args(["-c", &format!("patch -R -p1 < {PATCH} && {IS_OLD}")]));
}

#[test]
fn cargo_builds_a_rust_patch() {
    let folder = Folder::new();
    let main = "fn main() {\n    let n = std::hint::black_box(1000);\n    let mut a = vec![1.0f64; n * n];\n    for _ in 0..6 {\n\
                \x20       for j in 0..n {\n            for i in 0..n {\n                a[i * n + j] += j as f64;\n            }\n        }\n    }\n\
                \x20   println!(\"{}\", a[n + 7]);\n}\n";
    let manifest = "[package]\nname = \"w\"\nedition = \"2024\"\n[[bin]]\nname = \"w\"\npath = \"w.rs\"\n[profile.release]\ndebug = true\n";
    [("Cargo.toml", manifest), ("w.rs", main), ("w.old", main)]
        .iter()
        .for_each(|(name, text)| std::fs::write(folder.join(name), text).unwrap());
    let run = "target/release/w; if cmp -s w.rs w.old; then sleep 0.5; fi";
    let result = json_of(
        fix(&folder, "cargo build --release --offline", run).env("CARGO_TARGET_DIR", folder.join("target")),
    );
    assert!(
        with_status(&result, "kept").iter().any(|own| own["file"] == "w.rs")
            && !folder.join("target").exists(),
        "{result:#}"
    );
}

#[test]
fn the_unmeasured_patch_keeps_encoding_and_line_ends_and_waits_for_a_fresh_trace() {
    let (folder, name) = (Folder::new(), "my walk.c");
    let saved = |text: &str| {
        Vec::from_iter(
            text.trim_end().replace('\n', "\r\n").replace("Each", "\u{e9}ach").chars().map(|own| own as u8),
        )
    };
    std::fs::write(folder.join(name), saved(&source())).unwrap();
    succeed(folder.command("gcc").args(["-O2", "-g", name, "-o", "walk"]));
    folder.trace(&[], &["./walk"]);
    let diff = || succeed(&mut folder.stridescope(&["analyze", DB, "--diff"]));
    std::fs::write(folder.join("p"), diff().stdout).unwrap();
    let page = text(&succeed(&mut folder.stridescope(&["report", DB, "-o", "page.html"])).stderr)
        + &read(&folder, "page.html");
    assert!(page.contains("+    for (int i = 0; i &lt; N; i++)\n"), "{:?}", page.split("<pre>").nth(1));

    apply(&folder, "p");
    let [columns, rows] = ["for (int j = 0; j < N; j++) // Each column.", "for (int i = 0; i < N; i++)"];
    let swapped =
        source().replace(columns, "?").replace(rows, columns).replacen("    ?", &format!("    {rows}"), 1);
    assert!(std::fs::read(folder.join(name)).unwrap() == saved(&swapped));
    let stale = diff();
    assert!(
        stale.stdout.is_empty() && text(&stale.stderr).contains("has changed since the trace"),
        "{stale:?}"
    );
}

#[test]
fn a_hunk_names_a_leading_dimension_however_it_is_spelt_and_used_elsewhere() {
    let folder = Folder::new();
    let source = "double a[1 << 20];\n__attribute__((noipa)) void add(int n, int LDA)\n{\n    for (int k = 0; k < LDA; k++)\n\
                  \x20       a[k] = k;\n    for (int j = 0; j < n; j++)\n        for (int i = 0; i < n; i++)\n\
                  \x20           a[i * LDA + j] += i;\n}\nint main(void) { add(1000, 1001), add(1000, 1001); }\n";
    std::fs::write(folder.join("add.c"), source).unwrap();
    succeed(folder.command("gcc").args(["-O2", "-g", "add.c", "-o", "add"]));
    folder.trace(&[], &["./add"]);
    let patch = text(&succeed(&mut folder.stridescope(&["analyze", DB, "--diff"])).stdout);
    assert!(patch.contains("no value of `LDA` makes two elements one"), "{patch}");
}

#[test]
fn a_blocked_change_is_declined_and_no_patch_is_written() {
    let folder = project();
    let blocked = source()
        .replace("i = 0; i < N", "i = 1; i < N")
        .replace("j < N;", "j < N - 1;")
        .replace("weight[i][j] + i", "0.5 * grid[i - 1][j + 1] + weight[i][j]");
    std::fs::write(folder.join("walk.c"), blocked).unwrap();
    let result = json_of(&mut fix(&folder, "gcc -O2 -g walk.c -o {exe}", "{exe}"));
    assert!(
        result["patch"].is_null() && result["speedup"] == 1.0 && !folder.join(PATCH).exists(),
        "{result:#}"
    );
    let declined = with_status(&result, "declined");
    assert!(
        declined
            .iter()
            .any(|own| own["kind"] == "interchange" && own["reason"].to_string().contains("blocked")),
        "{result:#}"
    );
}
