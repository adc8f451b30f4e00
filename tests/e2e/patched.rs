//! Loops that calls, array expressions, iterators and other idioms hide are patched, and give the same bits at every size.

use crate::support::{DB, Folder, project_file, succeed, text};

const TRACED_SIZE: &str = "1100";
const SIZES: [&str; 7] = ["0", "1", "2", "7", "33", "130", TRACED_SIZE];

/// `checks` are further flags, for the builds that are compared.
fn check(name: &str, compiler: &[&str], checks: &[&str], kernels: usize) {
    let folder = Folder::new();
    std::fs::copy(project_file(&format!("tests/programs/{name}")), folder.join(name)).unwrap();
    let build = |flags: &[&str]| {
        succeed(folder.command(compiler[0]).args([name, "-o", "k"]).args(&compiler[1..]).args(flags));
    };
    let results = || {
        build(checks);
        SIZES.map(|size| {
            text(&succeed(folder.command("./k").arg(size).env("ASAN_OPTIONS", "detect_leaks=0")).stdout)
        })
    };
    let expected = results();
    build(&["-g"]);
    folder.trace(&[], &["./k", TRACED_SIZE]);
    let diff = succeed(&mut folder.stridescope(&["analyze", DB, "--diff"]));
    let (patch, declined) = (text(&diff.stdout), text(&diff.stderr));
    let analysis = folder.json("analyze", &[]);
    let all = analysis["findings"].as_array().unwrap();
    let cleared = all.iter().filter(|own| own["legality"] == "no-dependence-seen").count();
    let patched = all.len() - declined.matches("no patch for").count();
    assert!(cleared == kernels && patched == kernels, "{cleared} are cleared\n{declined}\n{patch}");
    std::fs::write(folder.join("p"), &patch).unwrap();
    succeed(folder.command("sh").args(["-c", "patch -p1 --fuzz=0 < p"]));
    assert!(results() == expected, "{patch}");
}

const STRICT_C: [&str; 5] =
    ["-Wall", "-Wextra", "-Werror", "-fsanitize=address,undefined", "-fno-sanitize-recover"];

#[test]
fn in_c() {
    check("implied_loops.c", &["gcc", "-O2", "-lm"], &STRICT_C, 4);
}

#[test]
fn in_cpp() {
    check("implied_loops.cpp", &["g++", "-O2"], &STRICT_C, 3);
    check("idioms.cpp", &["g++", "-O2"], &STRICT_C, 5);
}

#[test]
fn in_fortran() {
    for (name, kernels) in [("implied_loops.f90", 5), ("idioms.f90", 2)] {
        check(name, &["gfortran", "-O2"], &["-Wall", "-Werror", "-fcheck=all"], kernels);
    }
}

#[test]
fn in_rust() {
    for (name, kernels) in [("implied_loops.rs", 5), ("idioms.rs", 3)] {
        check(name, &["rustc", "--edition=2024", "-O"], &["-Dwarnings", "-Coverflow-checks"], kernels);
    }
}
