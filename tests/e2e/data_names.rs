//! Data is named by its symbol, its allocation site or its thread.

use serde_json::Value;

use crate::support::{Folder, line_of, marked_line, succeed};

struct Traced {
    folder: Folder,
    source: String,
    analysis: Value,
}

impl Traced {
    fn new(backend: &str, file: &str, flags: &[&str]) -> Self {
        let (folder, source) = (Folder::new(), format!("tests/programs/{file}"));
        let program = folder.build(&source, flags);
        // A line is named after the array that it misses most, and in this cache every array misses.
        succeed(&mut folder.stridescope(&["trace", "--backend", backend, "--cache", "L1=1K:2:64", &program]));
        Self { analysis: folder.json("analyze", &[]), folder, source }
    }

    #[track_caller]
    fn line(&self, mark: &str) -> &Value {
        line_of(&self.analysis, &self.source, mark)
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
        assert_eq!(traced.line("USE_STACK")["array"], "stack of thread 1");
        assert_eq!(traced.line("USE_GLOBAL")["array"], "table");
        traced.check_block("USE_MALLOC", "GET_MALLOC", "plain", 16_000);
        traced.check_block("USE_AGAIN", "GET_AGAIN", "again", 16_000);
        traced.check_block("USE_CALLOC", "GET_CALLOC", "zeroed", 16_000);
        traced.check_block("USE_REALLOC", "GET_REALLOC", "grown", 1_600_000);
        traced.check_block("USE_ALIGNED", "GET_ALIGNED", "heap at", 16_000);
        traced.check_block("USE_MMAP", "GET_MMAP", "mapped", 1 << 16);
    }
}

#[test]
fn lackey_names_globals_and_stacks_and_does_not_guess_at_the_heap() {
    let traced = Traced::new("lackey", "data.c", &[]);
    assert_eq!(traced.line("USE_STACK")["array"], "stack of thread 1");
    assert_eq!(traced.line("USE_GLOBAL")["array"], "table");
    assert_eq!(traced.line("USE_MALLOC")["array"], Value::Null);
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
