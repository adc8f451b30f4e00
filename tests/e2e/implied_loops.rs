//! Loops that calls, array expressions and iterators hide are patched, and give the same bits at every size.

use crate::support::{DB, Folder, project_file, succeed, text};

const TRACED_SIZE: &str = "1100";
const SIZES: [&str; 7] = ["0", "1", "2", "7", "33", "130", TRACED_SIZE];

/// `checks` are further flags, for the builds that are compared.
fn check(ending: &str, compiler: &[&str], checks: &[&str], kernels: usize) {
    let (folder, name) = (Folder::new(), format!("implied_loops.{ending}"));
    std::fs::copy(project_file(&format!("tests/programs/{name}")), folder.join(&name)).unwrap();
    let build = |flags: &[&str]| {
        succeed(folder.command(compiler[0]).args(&compiler[1..]).args(flags).args([&name, "-o", "k"]));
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
    let findings = folder.json("analyze", &[])["findings"].as_array().unwrap().len();
    assert!(findings == kernels && declined.is_empty(), "{findings} findings\n{declined}\n{patch}");
    std::fs::write(folder.join("p"), &patch).unwrap();
    succeed(folder.command("sh").args(["-c", "patch -p1 --fuzz=0 < p"]));
    assert!(results() == expected, "{patch}");
}

const STRICT_C: [&str; 5] =
    ["-Wall", "-Wextra", "-Werror", "-fsanitize=address,undefined", "-fno-sanitize-recover"];

#[test]
fn in_c() {
    check("c", &["gcc", "-O2"], &STRICT_C, 4);
}

#[test]
fn in_cpp() {
    check("cpp", &["g++", "-O2"], &STRICT_C, 3);
}

#[test]
fn in_fortran() {
    check("f90", &["gfortran", "-O2"], &["-Wall", "-Werror", "-fcheck=all"], 5);
}

#[test]
fn in_rust() {
    check("rs", &["rustc", "--edition=2024", "-O"], &["-Dwarnings", "-Coverflow-checks"], 5);
}
