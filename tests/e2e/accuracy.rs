//! Counts and misses against Cachegrind, and the two sources against each other.

use crate::support::{BACKENDS, DB, Folder, line_of, succeed};

const PATTERNS: &str = "tests/programs/patterns.c";

/// Cachegrind's data accesses and first-level data misses, with the tests' cache.
fn cachegrind(folder: &Folder, program: &[&str]) -> [u64; 2] {
    let mut command = folder.command("valgrind");
    command.args(["--tool=cachegrind", "--cache-sim=yes", "--cachegrind-out-file=cachegrind.out"]);
    succeed(command.args(["--I1=32768,8,64", "--D1=49152,12,64", "--LL=1048576,16,64"]).args(program));
    let profile = std::fs::read_to_string(folder.join("cachegrind.out")).unwrap();
    let words = |key| profile.lines().find_map(|line| line.strip_prefix(key)).unwrap().split_whitespace();
    [["Dr", "Dw"], ["D1mr", "D1mw"]].map(|events| {
        let counts = words("events:").zip(words("summary:")).filter(|(event, _)| events.contains(event));
        counts.map(|(_, count)| count.parse::<u64>().unwrap()).sum()
    })
}

fn totals(folder: &Folder) -> [u64; 2] {
    let totals = &folder.json("analyze", &[])["totals"];
    [&totals["accesses"], &totals["misses"]["L1"]].map(|count| count.as_u64().unwrap())
}

/// Accesses within 1% and misses within 3%. `--nocapture` shows the figures.
#[track_caller]
fn assert_close(name: &str, ours: [u64; 2], theirs: [u64; 2]) {
    let [accesses, misses] = [0, 1].map(|index| 100.0 * (ours[index] as f64 / theirs[index] as f64 - 1.0));
    println!("{name}: accesses {accesses:+.3}%, L1 misses {misses:+.3}% ({ours:?} against {theirs:?})");
    assert!(accesses.abs() <= 1.0 && misses.abs() <= 3.0, "{name} disagrees");
}

#[track_caller]
fn check_against_cachegrind(folder: &Folder, program: &[&str]) {
    folder.trace(&["--backend", "probe"], program);
    assert_close(&program.join(" "), totals(folder), cachegrind(folder, program));
}

#[track_caller]
fn check_sample(source: &str, arguments: &[&str]) {
    let folder = Folder::new();
    check_against_cachegrind(&folder, &[&[&*folder.build(source, &[])], arguments].concat());
}

#[test]
fn c_agrees_with_cachegrind() {
    check_sample("samples/matmul.c", &["128"]);
    check_sample("samples/heat.c", &["256"]);
    check_sample("samples/mandelbrot.c", &["500"]);
}

#[test]
fn cpp_agrees_with_cachegrind() {
    check_sample("samples/kernels/box_blur.cpp", &["before", "300"]);
}

#[test]
fn fortran_agrees_with_cachegrind() {
    check_sample("samples/kernels/symmetrize.f90", &["before", "400"]);
}

#[test]
fn rust_agrees_with_cachegrind() {
    check_sample("samples/kernels/dilate.rs", &["before", "300"]);
}

#[test]
fn block_operations_agree_with_cachegrind() {
    check_sample("tests/programs/blocks.c", &["300"]);
}

#[test]
fn gzip_agrees_with_cachegrind() {
    let folder = Folder::new();
    let numbers: String = (0..20_000u32).map(|number| format!("{}\n", number * 7919 % 10_007)).collect();
    std::fs::write(folder.join("numbers"), numbers).unwrap();
    check_against_cachegrind(&folder, &["gzip", "-c", "numbers"]);
}

#[test]
fn probe_and_lackey_agree_on_an_ordinary_program() {
    let folder = Folder::new();
    let program = folder.build("samples/matmul.c", &[]);
    let [probe, lackey] = BACKENDS.map(|backend| {
        folder.trace(&["--backend", backend], &[&program, "32"]);
        let hot = line_of(&folder.json("analyze", &[]), "samples/matmul.c", "HOT").clone();
        (totals(&folder), [hot["accesses"].clone(), hot["function"].clone()])
    });
    assert_close("probe against lackey", probe.0, lackey.0);
    assert_eq!(probe.1, lackey.1);
}

/// The probe's reader takes a regular loop in one step, while lackey's sees one instruction at a time.
#[test]
fn probe_and_lackey_agree_exactly_on_every_site_line_and_row() {
    const SITES: &str =
        "SELECT json_array(instruction_address, access_type, size, accesses, stride, tlb_misses,
            (SELECT json_group_array(json_array(level, misses)) FROM site_misses WHERE site = sites.id))
        FROM sites ORDER BY 1";
    const ROWS: &str =
        "SELECT json_array(time, instruction_address, data_address, access_type, missed_levels)
        FROM accesses ORDER BY time";
    let folder = Folder::new();
    for (level, options) in [
        ("-O1", ["--cache", "L1=2K:2:64,L2=8K:4:64,TLB=16K:2:4K", "--function", "*"]),
        ("-O3", ["--cache", "L1=6K:12:64,L2=32K:16:64", "-o", DB]),
        ("-O2", ["--cache", "L1=4K:8:32,L2=48K:3:128", "--function=c*", "--skip-calls=1"]),
    ] {
        let program = folder.build(PATTERNS, &[level, "-static", "-nostdlib", "-fno-stack-protector"]);
        let [probe, lackey] = BACKENDS.map(|backend| {
            let mut command = folder.stridescope(&["trace", "--backend", backend, "--every", "101"]);
            succeed(command.args(options).arg(&program));
            (folder.column::<String>(SITES), folder.column::<String>(ROWS), folder.json("analyze", &[]))
        });
        assert!(probe.0.len() > 10 && probe.1.len() > 100);
        for (ours, theirs) in [(&probe.0, &lackey.0), (&probe.1, &lackey.1)] {
            ours.iter().zip(theirs).for_each(|(ours, theirs)| assert_eq!(ours, theirs, "{level}"));
            assert_eq!(ours.len(), theirs.len(), "{level}");
        }
        assert_eq!(probe.2["lines"], lackey.2["lines"], "{level}");
        assert!(line_of(&probe.2, PATTERNS, "COLUMNS")["misses"]["L1"].as_u64() > Some(1000), "{level}");
    }
}
