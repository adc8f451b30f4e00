//! The shapes that the native source finds by running ahead from its samples, against the probe's, and what is proved by them.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use stridescope_store::TraceFile;
use stridescope_store::facts::{Facts, Shape};

use crate::corpus::list;
use crate::native::{analysis, native, samplers};
use crate::support::{DB, Folder, succeed, text};

/// Static data has the same addresses in every run, since the programs are not position-independent. Valgrind's heap
/// starts above this.
const STATIC_END: u64 = 1 << 24;

/// Marks a shape that begins with the sample's iteration, and so has the same formulas over fewer iterations.
const PARTIAL: &str = "is_partial";

/// All that advice takes from a shape's busy loops and sites. Those of remainders fit by chance, or not.
fn gist(facts: &Facts, headers: &[u64], shape: &Shape) -> BTreeMap<String, Value> {
    let most = shape.all_sites().map(|(_, site)| site.accesses).max().unwrap();
    let busy = shape
        .all_sites()
        .filter(|(_, own)| own.accesses > most / 4 && own.lowest_address < own.highest_address);
    let mut all = BTreeMap::from_iter(shape.is_partial.then(|| (PARTIAL.to_owned(), Value::Null)));
    for (path, own) in busy {
        let site = &facts.sites[own.site];
        let formula = own.formula.as_ref().map(|own| {
            let table = own.table.as_ref().map(|(level, table)| (level, table.to_vec()));
            json!([own.coefficients, table, (own.base < STATIC_END).then_some(own.base)])
        });
        all.insert(
            format!("{path:x?} {:x?} {:?}", site.instruction_address, site.access_type),
            json!(formula),
        );
        let runs = shape.loops.iter().find(|runs| path.is_empty() && runs.index == own.in_loop);
        for runs in runs.into_iter().chain(&shape.loops[..1]) {
            all.insert(
                format!("loop {:x}", headers[runs.index]),
                json!([runs.fewest_iterations, runs.most_iterations]),
            );
        }
    }
    all
}

/// By function: the gist of each of its heaviest shapes.
fn nests(folder: &Folder) -> BTreeMap<String, Vec<BTreeMap<String, Value>>> {
    let file = TraceFile::open(&folder.join(DB)).unwrap();
    let (facts, mut all) = (file.facts(), BTreeMap::new());
    for function in facts.functions.iter().filter(|own| !own.shapes.is_empty()) {
        let mut names = function.instructions.iter().filter_map(|own| facts.function_at(own.location, None));
        let name = names.find(|own| own.contains("nest_"));
        let headers = Vec::from_iter(function.loops.iter().map(|own| own.header_address));
        let most = function.shapes.iter().map(|own| own.instructions).max().unwrap();
        let heavy = function.shapes.iter().filter(|own| own.instructions > most / 2);
        all.extend(name.zip(Some(heavy.map(|own| gist(facts, &headers, own)).collect())));
    }
    all
}

fn uses_red_zone(folder: &Folder, program: &str) -> bool {
    let code = text(&succeed(folder.command("objdump").args(["-d", "--no-show-raw-insn", program])).stdout);
    let nests =
        code.split("\n\n").filter(|own| own.lines().next().is_some_and(|name| name.contains("nest_")));
    nests.flat_map(|own| own.split([' ', ','])).any(|own| own.starts_with("-0x") && own.contains("(%rsp"))
}

#[track_caller]
fn assert_like_the_probes(compiler: &str, source: &str, builds: &[&[&str]], count: usize) {
    for flags in builds {
        let folder = Folder::new();
        let fixed: &[&str] =
            if compiler == "rustc" { &["-Crelocation-model=static"] } else { &["-no-pie", "-fno-inline"] };
        let program =
            folder.build_with(compiler, &format!("tests/programs/{source}"), &[flags, fixed].concat());
        folder.trace(&[], &[&program, "0"]);
        let probed = nests(&folder);
        // Only ptrace's samples have the variables that a leaf function keeps under the stack pointer.
        let sampler = if flags[0].ends_with('0') || uses_red_zone(&folder, &program) {
            "ptrace"
        } else {
            samplers()[0]
        };
        succeed(&mut native(&folder, sampler, &[&program, "0.2"]));
        let sampled = nests(&folder);
        assert_eq!(sampled.len(), count, "{compiler} {flags:?}: {:?}", sampled.keys());
        for (name, own) in &probed {
            // The probe drops the calls of a nest that takes little of its run.
            let is_like = |shape: &BTreeMap<String, Value>| {
                own[0].iter().all(|(key, value)| {
                    match shape.contains_key(PARTIAL) && key.starts_with("loop") {
                        true => shape.get(key).is_some_and(|own| own[1].as_u64() <= value[1].as_u64()),
                        false => shape.get(key) == Some(value),
                    }
                })
            };
            // Unoptimised Rust gets a range's start from a call, which no walk can take back.
            let is_whole = sampled[name].iter().any(|shape| !shape.contains_key(PARTIAL));
            assert!(
                (is_whole || flags[0] == "-Copt-level=0") && sampled[name].iter().all(is_like),
                "{compiler} {flags:?} {name}: {own:?}, not {:?}",
                sampled[name]
            );
        }
        assert!(
            probed.values().filter(|own| own[0].len() > 2).count() + 1 >= count,
            "{compiler} {flags:?}: {probed:?}"
        );
    }
}

const LEVELS: [&[&str]; 4] = [&["-O0"], &["-O1"], &["-O2"], &["-O3"]];

#[test]
fn shapes_from_gcc_equal_the_probes() {
    assert_like_the_probes("gcc", "shapes.c", &LEVELS, 4);
}

#[test]
fn shapes_from_clang_equal_the_probes() {
    assert_like_the_probes("clang", "shapes.c", &LEVELS, 4);
}

#[test]
fn shapes_from_gfortran_equal_the_probes() {
    assert_like_the_probes("gfortran", "shapes.f90", &LEVELS, 2);
}

#[test]
fn shapes_from_rustc_equal_the_probes() {
    let levels: [&[&str]; 4] =
        [&["-Copt-level=0"], &["-Copt-level=1"], &["-Copt-level=2"], &["-Copt-level=3"]];
    assert_like_the_probes("rustc", "shapes.rs", &levels, 2);
}

const TRAPS: &str = "tests/programs/between_samples.c";

#[test]
fn a_dependence_in_few_iterations_or_in_another_invocation_is_not_cleared() {
    let (folder, sampler) = (Folder::new(), samplers()[0]);
    let program = folder.build(TRAPS, &[]);
    for mode in ["apart", "in_place", "one_column", "now_and_then", "first_column"] {
        let found = analysis(&folder, sampler, &[&program, mode]);
        let all = list(&found, "findings").iter().chain(list(&found, "notes"));
        let reorderings =
            Vec::from_iter(all.filter(|own| own["kind"] == "interchange" || own["kind"] == "tile"));
        let is_cleared = reorderings.iter().any(|own| own["legality"] == "no-dependence-seen");
        assert!(!reorderings.is_empty() && is_cleared == (mode == "apart"), "{mode}: {found:#}");
        assert!(
            !is_cleared || reorderings[0]["evidence"].to_string().contains("samples showed one invocation")
        );
    }
}

#[test]
fn a_nest_that_runs_once_is_taken_back_to_its_start() {
    let folder = Folder::new();
    for (level, sampler) in ["-O2", "-O3"].into_iter().zip(samplers()) {
        let found = analysis(&folder, sampler, &[&folder.build(TRAPS, &[level]), "once"]);
        // The clock decides whether it gains enough for a finding.
        let mut all = list(&found, "findings").iter().chain(list(&found, "notes"));
        let finding = all.find(|own| own["kind"] == "interchange").unwrap_or(&Value::Null);
        assert_eq!(
            json!([finding["legality"], finding["is_modelled"]]),
            json!(["no-dependence-seen", true]),
            "{found:#}"
        );
        assert_eq!(found["loops"][0]["iterations"], 1200);
    }
}
