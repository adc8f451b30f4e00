//! A program that Valgrind cannot run faithfully goes to the native source, or is told why and what to do.

use crate::support::{BACKENDS, Folder, succeed, text};

const C: &str = "tests/programs/floating.c";
const FORTRAN: &str = "tests/programs/floating.f90";
const LINKINGS: [&[&str]; 3] = [&[], &["-static"], &["-static", "-s"]];

/// The source that `auto` takes for a program that has to print 1, and what is said.
#[track_caller]
fn trace(folder: &Folder, program: &str) -> (String, String) {
    let output = succeed(&mut folder.stridescope(&["trace", program]));
    let said = text(&output.stderr);
    assert_eq!(text(&output.stdout), "1\n", "{said}");
    (folder.json("analyze", &[])["source"].as_str().unwrap().into(), said)
}

/// The last line but for that of a failed exit. The trace must hold it too.
#[track_caller]
fn last_warning(folder: &Folder, arguments: &[&str]) -> String {
    let said = text(&folder.stridescope(&["run"]).args(arguments).output().unwrap().stderr);
    let last = said.lines().last().and_then(|line| line.strip_prefix("warning: "));
    let last = last.unwrap_or_else(|| panic!("{arguments:?}: {said}"));
    assert!(folder.json("analyze", &[])["warnings"].as_array().unwrap().contains(&last.into()));
    assert!(last.contains("--backend native"), "{last}");
    last.into()
}

#[test]
fn auto_goes_native_for_extended_precision_rounding_modes_and_flags() {
    let folder = Folder::new();
    for (source, part, reason) in [
        (C, "-DEXTENDED", "80 bits"),
        (C, "-DLIBRARY_CALL", "80 bits"),
        (C, "-DFESETROUND", "rounding mode"),
        (C, "-DMXCSR", "rounding mode"),
        (FORTRAN, "-DEXTENDED", "80 bits"),
        (FORTRAN, "-DROUNDING", "rounding mode"),
        (C, "-DFLAGS", "exception flags"),
    ] {
        // Without symbols, a call into a library that is linked in has no name.
        let is_nameless = part == "-DROUNDING";
        for linking in [&["-s"], LINKINGS[1], LINKINGS[2]].into_iter().take(if is_nameless { 2 } else { 3 }) {
            let program = folder.build(source, &[&["-cpp", part], linking].concat());
            let (taken, said) = trace(&folder, &program);
            assert!(taken == "native" && said.contains(reason), "{source} {part} {linking:?}: {said}");
        }
    }
}

#[test]
fn the_standard_libraries_own_x87_code_changes_nothing() {
    let folder = Folder::new();
    let check = |compiler, source, flags: &[&str]| {
        let (taken, said) = trace(&folder, &folder.build_with(compiler, source, flags));
        assert!(taken == "probe" && !said.contains("warning"), "{compiler} {source} {flags:?}: {said}");
    };
    for linking in LINKINGS {
        check("gcc", C, linking);
        check("gfortran", FORTRAN, &[&["-cpp"], linking].concat());
    }
    for (compiler, flags) in
        [("g++", &["-O0"][..]), ("g++", LINKINGS[2]), ("clang++", &[]), ("clang++", &["-s"])]
    {
        check(compiler, "tests/programs/random.cpp", flags);
    }
}

#[test]
fn fused_multiply_adds_give_the_bits_of_the_cpu() {
    if !std::arch::is_x86_feature_detected!("fma") {
        return eprintln!("skipped: this CPU has no fused multiply-add");
    }
    let folder = Folder::new();
    for level in ["-O1", "-O3"] {
        let program = folder.build("tests/programs/fused.c", &[level, "-march=haswell"]);
        let native = succeed(&mut folder.command(&program)).stdout;
        for phase in [&[][..], &["--function", "in_singles"]] {
            let mut traced = folder.stridescope(&["trace", "--backend", "probe"]);
            assert_eq!(
                text(&succeed(traced.args(phase).arg(&program)).stdout),
                text(&native),
                "{level} {phase:?}"
            );
        }
    }
}

#[test]
fn a_script_of_system_programs_gets_no_warning() {
    let said = Folder::new().trace(&[], &["sh", "-c", "seq 1 2 9 | awk '{ print $1 / 3 }' | gzip"]);
    assert!(said.contains("missed") && !said.contains("warning"), "{said}");
}

#[test]
fn what_is_met_only_as_it_runs_is_the_last_line() {
    let folder = Folder::new();
    for backend in BACKENDS {
        for (part, reason) in [
            ("-DEXTENDED", "80 bits (`long double` or `real(10)`) in `is_faithful`"),
            ("-DFESETROUND", "rounding mode"),
            ("-DFLUSH", "subnormal"),
            ("-DTRAPS", "never traps"),
        ] {
            let said = last_warning(&folder, &["--backend", backend, &folder.build(C, &[part])]);
            assert!(said.contains(reason), "{backend} {part}: {said}");
        }
    }
    assert!(last_warning(&folder, &[&folder.build(C, &["-ffast-math"])]).contains("-ffast-math"));

    // Here even `main` is in the library.
    let library = folder.build(C, &["-DEXTENDED", "-shared", "-fPIC"]);
    succeed(folder.command("gcc").args([&library, "-o", "user"]));
    assert!(last_warning(&folder, &["./user"]).contains("results may differ"));
    folder.script("script", &folder.build(C, &["-DLIBRARY_CALL"]));
    assert!(last_warning(&folder, &["./script"]).contains("results may differ"));
}

#[test]
fn what_valgrind_refuses_is_named_with_its_limit() {
    let folder = Folder::new();
    let program = folder.build("tests/programs/refused.c", &[]);
    for backend in BACKENDS {
        for (mode, limit) in [
            ("reserve", "refused a mapping of 256 GiB"),
            ("sbrk", "`sbrk` grow the heap by 8 MiB"),
            ("call", "lacks a system call, and made it fail (number 999)"),
            ("spawn", "`posix_spawn` reports success"),
        ] {
            let said = last_warning(&folder, &["--backend", backend, &program, mode]);
            assert!(said.contains(limit), "{backend} {mode}: {said}");
        }
        assert!(!folder.trace(&["--backend", backend], &[&program, "malloc"]).contains("warning"));
    }
    let output = folder.stridescope(&["trace", &program, "mappings"]).output().unwrap();
    let said = text(&output.stderr);
    assert!(said.ends_with("Valgrind's limit of about 30,000; use --backend native\n"), "{said}");
    assert_eq!(output.status.code(), Some(125));
}

#[test]
fn durations_are_no_extended_precision_but_the_users_numbers_in_templates_are() {
    let folder = Folder::new();
    for (compiler, flags, expected) in [
        ("g++", &["-O0", "-DWAIT"][..], "probe"),
        ("g++", &["-O0", "-g0", "-DWAIT"], "probe"),
        ("g++", &["-DWAIT"], "probe"),
        ("g++", &["-s"], "probe"),
        ("clang++", &["-DWAIT"], "probe"),
        ("g++", &["-DACCUMULATE"], "native"),
        ("g++", &["-DACCUMULATE", "-s"], "native"),
        ("g++", &["-DCOMPLEX", "-O0"], "native"),
    ] {
        let (taken, said) =
            trace(&folder, &folder.build_with(compiler, "tests/programs/durations.cpp", flags));
        assert_eq!(taken, expected, "{compiler} {flags:?}: {said}");
        assert_eq!(said.contains("80 bits"), expected == "native", "{compiler} {flags:?}: {said}");
    }
}

#[test]
fn reading_a_long_double_gets_a_warning() {
    let folder = Folder::new();
    let is_told =
        |arguments: &[&str]| last_warning(&folder, arguments).contains("reads a number into 80 bits");
    assert!(is_told(&["--", "printf", "%.0f", "9007199254740993"]));
    for flags in [&["-DSTRTOLD"][..], &["-DSTRTOLD", "-static"], &["-DSCANF"]] {
        assert!(is_told(&[&folder.build(C, flags)]), "{flags:?}");
    }
    assert!(is_told(&["--backend", "lackey", &folder.build(C, &["-DSTRTOLD"])]));
    let said = folder.trace(&[], &["sh", "-c", "seq 0 0.5 2; env printf %d 1; sleep 0.01"]);
    assert!(!said.contains("warning"), "{said}");
}

#[test]
fn a_stack_limit_that_is_set_inside_the_trace_holds() {
    let folder = Folder::new();
    let program = folder.build("tests/programs/stack_limit.c", &[]);
    let script = |limit| format!("ulimit -s {limit}; {program}");
    let (unlimited, ample, small) = (script("unlimited"), script("200000"), script("50000"));
    for command in [&["sh", "-c", &unlimited][..], &["bash", "-c", &ample], &[&program, "32", "200"]] {
        let said = folder.trace(&[], command);
        assert!(!said.contains("warning"), "{command:?}: {said}");
        assert_eq!(folder.number("SELECT count(*) FROM arrays WHERE name LIKE 'memory at 0x1ff%'"), 0);
    }
    for command in [&["sh", "-c", &small][..], &[&program, "50"]] {
        let output = folder.stridescope(&["trace", "--"]).args(command).output().unwrap();
        let said = text(&output.stderr);
        assert!(
            output.status.code() == Some(139) && !said.contains("--backend native"),
            "{command:?}: {said}"
        );
    }
    let said = last_warning(&folder, &["--backend", "lackey", &program, "200"]);
    assert!(said.contains("kept the stack at its first size"), "{said}");
}
