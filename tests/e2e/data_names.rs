//! Data is named as the source has it at the access, and by its symbol, its allocation site or its thread.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::{
    DB, Folder, each, lacks, line_of, marked_line, project_file, say_uninstalled, succeed, text,
};

struct Traced {
    folder: Folder,
    source: String,
    analysis: Value,
}

impl Traced {
    fn new(backend: &str, file: &str, flags: &[&str]) -> Self {
        Self::of(backend, file, |folder, source| folder.build(source, flags))
    }

    fn of(backend: &str, file: &str, build: impl FnOnce(&Folder, &str) -> String) -> Self {
        let (folder, source) = (Folder::new(), format!("tests/programs/{file}"));
        let program = build(&folder, &source);
        // A line is named after the array that it misses most, and in this cache every array misses.
        succeed(&mut folder.stridescope(&["trace", "--backend", backend, "--cache", "L1=1K:2:64", &program]));
        Self { analysis: folder.json("analyze", &[]), folder, source }
    }

    #[track_caller]
    fn line(&self, mark: &str) -> &Value {
        line_of(&self.analysis, &self.source, mark)
    }

    /// The comment after each mark lists the names that the line's accesses must have. They may have no other.
    #[track_caller]
    fn check_accesses(&self, marks: &str) {
        let code = std::fs::read_to_string(project_file(&self.source)).unwrap();
        for mark in marks.split(' ') {
            let line = marked_line(&self.source, &format!(" {mark} "));
            let (_, listed) = code.lines().nth(line as usize - 1).unwrap().split_once(mark).unwrap();
            let found: Vec<String> = self.folder.column(&format!(
                "SELECT variable FROM sites JOIN locations ON locations.id = location
                 WHERE line = {line} AND file LIKE '%{}' AND accesses > 100 AND variable IS NOT NULL",
                self.source
            ));
            let found = BTreeSet::from_iter(found.iter().map(String::as_str));
            assert_eq!(found, listed.split_whitespace().collect(), "{mark}");
        }
    }

    /// The blocks that each marked line allocates, by their variables.
    #[track_caller]
    fn check_blocks(&self, expected: &[(&str, &str)]) {
        for (mark, variables) in expected {
            let found: Vec<String> = self.folder.column(&format!(
                "SELECT DISTINCT coalesce(variable, name) FROM arrays JOIN locations ON locations.id = location
                 WHERE line = {} AND file LIKE '%{}' ORDER BY bytes, 1",
                marked_line(&self.source, mark),
                self.source
            ));
            assert_eq!(found.join(" "), *variables, "{mark}");
        }
    }

    /// The line `used` touches a block of `bytes` called `noun`, which the line `got` allocated.
    #[track_caller]
    fn check_block(&self, used: &str, got: &str, noun: &str, bytes: i64) {
        let name = self.line(used)["array"].as_str().unwrap();
        let place = format!("{}:{}", self.source.rsplit('/').next().unwrap(), marked_line(&self.source, got));
        assert_eq!(name.replace(['(', ')'], ""), format!("{noun} {place}"));
        assert_eq!(self.folder.number(&format!("SELECT bytes FROM arrays WHERE name = '{name}'")), bytes);
    }
}

#[test]
fn each_kind_of_c_memory_has_its_name_and_size() {
    for flags in [&[][..], &["-O0"], &["-static"]] {
        let traced = Traced::new("probe", "data.c", flags);
        assert!(traced.line("USE_STACK")["array"].as_str().unwrap().ends_with(" (stack of thread 1)"));
        assert_eq!(traced.line("USE_GLOBAL")["array"], "table");
        traced.check_block("USE_MALLOC", "GET_MALLOC", "plain", 16_000);
        traced.check_block("USE_AGAIN", "GET_AGAIN", "again", 16_000);
        traced.check_block("USE_CALLOC", "GET_CALLOC", "zeroed", 16_000);
        traced.check_block("USE_REALLOC", "GET_REALLOC", "grown", 1_600_000);
        traced.check_block("USE_ALIGNED", "GET_ALIGNED", "aligned", 16_000);
        traced.check_block("USE_MMAP", "GET_MMAP", "mapped", 1 << 16);
    }
}

#[test]
fn lackey_names_globals_and_stacks_and_the_heap_only_by_the_access() {
    let traced = Traced::new("lackey", "data.c", &[]);
    assert_eq!(traced.line("USE_STACK")["array"], "local (stack of thread 1)");
    assert_eq!(traced.line("USE_GLOBAL")["array"], "table");
    assert_eq!(traced.line("USE_MALLOC")["array"], "plain");
}

#[test]
fn cpp_blocks_and_inlined_library_code_belong_to_the_users_lines() {
    let traced = Traced::new("probe", "containers.cpp", &[]);
    traced.check_block("USE_VECTOR", "GET_VECTOR", "cells", 16_000);
    traced.check_block("USE_NEW", "GET_NEW", "raw", 16_000);
    assert_eq!(traced.line("USE_VECTOR")["function"], "grid::total<double>");
    assert!(traced.line("USE_VECTOR")["accesses"].as_u64() >= Some(1000));
    let in_header = "SELECT sum(accesses) FROM sites JOIN locations ON locations.id = innermost_location
                     WHERE file LIKE '%/stl_numeric.h'";
    assert!(traced.folder.number(in_header) >= 1000, "the inline frames are kept too");
}

#[test]
fn rust_blocks_and_inlined_library_code_belong_to_the_users_lines() {
    let traced = Traced::new("probe", "vectors.rs", &[]);
    traced.check_block("USE_VEC", "GET_VEC", "cells", 16_000);
    assert_eq!(traced.line("USE_VEC")["function"], "vectors::total");
    assert!(traced.line("USE_VEC")["accesses"].as_u64() >= Some(1000));
}

#[test]
fn one_fortran_allocate_names_each_of_its_arrays() {
    let traced = Traced::new("probe", "fields.f90", &["-fno-inline"]);
    traced.check_block("USE_HEAT", "GET_BOTH", "heat", 16_000);
    traced.check_block("USE_FLOW", "GET_BOTH", "flow", 24_000);
    assert_eq!(traced.line("USE_HEAT")["function"], "physics::settle");
}

const C_BLOCKS: [(&str, &str); 5] = [
    ("GET_MACRO", "a"),
    ("GET_WRAPPED", "b"),
    ("GET_OUT", "c"),
    ("GET_MEMBER", "mesh->heat"),
    ("GET_ROWS", "weights"),
];

#[test]
fn c_arrays_have_the_name_at_the_access_and_blocks_the_one_behind_their_wrappers() {
    for (compiler, flags) in [("gcc", &[][..]), ("gcc", &["-O3", "-no-pie"]), ("clang", &[])] {
        let traced =
            Traced::of("probe", "names.c", |folder, source| folder.build_with(compiler, source, flags));
        traced.check_accesses("CROSSED SEVERAL MEMBERS NESTED SWAPPED STACK");
        traced.check_blocks(&C_BLOCKS);
        let wrapped = marked_line(&traced.source, "GET_WRAPPED");
        assert_eq!(
            traced.line("CROSSED")["array"],
            format!("a (names.c:{wrapped})"),
            "the block is `b` in main"
        );
        assert_eq!(traced.line("SEVERAL")["array"], "target", "no one allocation is right for it");
    }
}

#[test]
fn jemallocs_blocks_are_named_whether_it_is_linked_or_preloaded() {
    let library = text(&succeed(Folder::new().command("gcc").arg("-print-file-name=libjemalloc.so")).stdout);
    if !library.starts_with('/') {
        return say_uninstalled("libjemalloc-dev");
    }
    for flags in [&["-ljemalloc"][..], &["-l:libjemalloc_pic.a"]] {
        Traced::new("probe", "names.c", flags).check_blocks(&C_BLOCKS);
    }
    let preloaded = Traced::of("probe", "names.c", |folder, source| {
        folder.script(
            "preloaded",
            &format!("LD_PRELOAD={} exec {}", library.trim(), folder.build(source, &[])),
        );
        "./preloaded".into()
    });
    assert!(preloaded.folder.number("SELECT count(*) FROM modules WHERE path LIKE '%jemalloc%'") > 0);
    preloaded.check_blocks(&C_BLOCKS);
}

#[test]
fn cpp_containers_and_members_are_named_wherever_the_types_are_kept() {
    for (compiler, flags) in [
        ("g++", &[][..]),
        ("clang++", &["-gsplit-dwarf"]),
        ("g++", &["-flto"]),
        ("g++", &["-fdebug-types-section"]),
    ] {
        let traced =
            Traced::of("probe", "names.cpp", |folder, source| folder.build_with(compiler, source, flags));
        traced.check_accesses("IMPLICIT OPERATOR RANGE NESTED");
        traced.check_blocks(&[
            ("GET_RESIZED", "old"),
            ("GET_RESET", "scratch"),
            ("GET_OBJECT", "left.data"),
            ("GET_TEMPLATE", "factors"),
        ]);
    }
}

#[test]
fn rusts_vectors_and_slices_are_named() {
    let traced = Traced::new("probe", "names.rs", &[]);
    traced.check_accesses("FIELDS SLICES");
    traced.check_blocks(&[("GET_FIELD", "heat"), ("GET_COLLECTED", "order")]);
}

#[test]
fn gos_slices_are_named() {
    if !lacks("go", "golang-go") {
        Traced::of("probe", "names.go", |folder, _| crate::symbols::build_go(folder))
            .check_accesses("PROJECT");
    }
}

#[test]
fn fortrans_dummies_components_and_common_blocks_are_named() {
    let traced = Traced::new("probe", "names.f90", &["-fno-inline"]);
    traced.check_accesses("SHAPED COMPONENTS EXPLICIT COMMON");
    traced.check_blocks(&[("GET_LIST", "a b"), ("GET_COMPONENTS", "chunk%energy chunk%mass")]);
    assert!(traced.line("COMMON")["array"].as_str().unwrap().ends_with(" (/state/)"));
    assert_eq!(traced.line("GET_FILLED")["function"], "driver");
}

#[test]
fn fortrans_allocatables_and_automatic_arrays_keep_their_names_whole_in_the_terminal() {
    let folder = Folder::new();
    folder.trace(
        &["--function", "relax"],
        &[&folder.build("tests/programs/fortran_names.f90", &["-fno-inline"])],
    );
    let blocks = "SELECT variable FROM arrays WHERE location IS NOT NULL AND bytes > 1e6 ORDER BY 1";
    assert_eq!(folder.column::<String>(blocks), ["density", "pressure", "speed", "work"]);
    let analysis = folder.json("analyze", &[]);
    let hot = line_of(&analysis, "tests/programs/fortran_names.f90", "HOT");
    assert_eq!(hot["function"], "relax");
    assert!(
        ["density (", "work ("].iter().any(|name| hot["array"].as_str().unwrap().starts_with(name)),
        "{hot}"
    );
    for columns in ["80", "120"] {
        let said = text(&succeed(folder.stridescope(&["analyze", DB]).env("COLUMNS", columns)).stdout);
        let shown = &said[said.find("Worst lines").unwrap()..];
        assert!(["pressure", "density", "work"].iter().all(|name| shown.contains(name)), "{said}");
        assert!(!shown.contains("..") && !shown.contains("heap at"), "{said}");
    }
}

#[test]
fn a_finding_points_at_the_member_and_calls_it_so_under_the_probe_and_natively() {
    const SOURCE: &str = "tests/programs/names.cpp";
    let folder = Folder::new();
    let (program, line) = (folder.build(SOURCE, &[]), marked_line(SOURCE, "IMPLICIT"));
    folder.trace(&["--function", "step"], &[&program, "1024"]);
    let finding = &folder.json("analyze", &[])["findings"][0];
    let code = std::fs::read_to_string(project_file(SOURCE)).unwrap();
    let column = code.lines().nth(line as usize - 1).unwrap().find("old[").unwrap() as u64 + 1;
    assert_eq!((&finding["line"], &finding["variable"]), (&json!(line), &json!("old")));
    assert!((column..column + "old[i * n + j]".len() as u64).contains(&finding["column"].as_u64().unwrap()));
    assert_eq!(finding["array"], format!("old (names.cpp:{})", marked_line(SOURCE, "GET_RESIZED")));

    folder.trace(&["--backend", "native", "--function", "step"], &[&program, "3072"]);
    let analysis = folder.json("analyze", &[]);
    assert_eq!(
        line_of(&analysis, SOURCE, "IMPLICIT")["array"],
        "old",
        "{:#}",
        each(&analysis["lines"], "array")
    );
}
