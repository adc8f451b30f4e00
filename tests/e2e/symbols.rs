//! Accesses find their function and line however the program was linked, and do without where they must.

use crate::support::{BACKENDS, DB, Folder, each, lacks, line_of, project_file, succeed, text};

const CALLER: &str = "tests/programs/caller.c";
const PLUGIN: &str = "tests/programs/plugin.c";
/// The stores of one sweep.
const N: u64 = 3000;

fn build_whole(folder: &Folder, compiler: &str, flags: &[&str]) -> String {
    folder.build_with(compiler, CALLER, &[&[project_file(PLUGIN).to_str().unwrap()], flags].concat())
}

#[track_caller]
fn check_sweep(folder: &Folder, mark: &str, array: &str) {
    let analysis = folder.json("analyze", &[]);
    let line = line_of(&analysis, PLUGIN, mark);
    assert_eq!(line["function"], "sweep");
    assert_eq!(line["array"], array);
    assert_eq!(line["accesses"], N);
    assert_eq!(analysis["complete"], true);
}

#[track_caller]
fn check_both_sources(folder: &Folder, program: &str) {
    for backend in BACKENDS {
        folder.trace(&["--backend", backend], &[program]);
        check_sweep(folder, "FIRST_SWEEP", "first_cells");
    }
}

#[test]
fn lines_are_found_in_pie_non_pie_and_static_programs() {
    for linking in ["-pie", "-no-pie", "-static", "-static-pie"] {
        let folder = Folder::new();
        check_both_sources(&folder, &build_whole(&folder, "gcc", &["-fPIE", linking]));
    }
}

#[test]
fn lines_are_found_in_a_shared_library() {
    let folder = Folder::new();
    let library = folder.build(PLUGIN, &["-shared", "-fPIC"]);
    check_both_sources(&folder, &folder.build(CALLER, &[&library]));
}

#[test]
fn a_library_loaded_where_another_was_keeps_its_own_lines() {
    let folder = Folder::new();
    for (name, flag) in [("first.so", "-DFIRST"), ("second.so", "-DSECOND")] {
        let library = folder.build(PLUGIN, &["-shared", "-fPIC", flag]);
        std::fs::rename(folder.join(&library), folder.join(name)).unwrap();
    }
    let loader = folder.build("tests/programs/loader.c", &["-ldl"]);
    for backend in BACKENDS {
        let mut command = folder.stridescope(&["trace", "--backend", backend]);
        let addresses = text(&succeed(command.args([&loader, "./first.so", "./second.so"])).stdout);
        assert_eq!(addresses.lines().next(), addresses.lines().nth(1), "the range is reused");
        check_sweep(&folder, "FIRST_SWEEP", "first_cells");
        // The loader clears the start of this array in both libraries, so its name needs the library's.
        check_sweep(&folder, "SECOND_SWEEP", "second_cells in second.so");
    }
}

#[test]
fn a_separate_debug_file_is_used_unless_it_is_stale() {
    let folder = Folder::new();
    let program = build_whole(&folder, "gcc", &[]);
    let objcopy = |arguments: &[&str]| succeed(folder.command("objcopy").args(arguments));
    objcopy(&["--only-keep-debug", "--compress-debug-sections", &program, "lines.debug"]);
    objcopy(&["--strip-all", "--add-gnu-debuglink=lines.debug", &program, "stripped"]);
    check_both_sources(&folder, "./stripped");

    objcopy(&["--only-keep-debug", &build_whole(&folder, "gcc", &["-DSECOND"]), "lines.debug"]);
    folder.trace(&[], &["./stripped"]);
    assert_eq!(folder.number("SELECT count(*) FROM locations WHERE file LIKE '%plugin.c'"), 0);
}

/// Valgrind 3.19 refuses to start such a program, though it only warns about one source file.
#[test]
fn clangs_dwarf_5_with_two_source_files_works() {
    let folder = Folder::new();
    check_both_sources(&folder, &build_whole(&folder, "clang", &["-gdwarf-5"]));
    let traced = folder.join(&folder.column::<String>("SELECT program FROM processes")[0]);
    assert_eq!(traced.canonicalize().unwrap(), folder.join("caller").canonicalize().unwrap());
}

#[test]
fn a_stripped_program_is_counted_by_function_with_a_hint() {
    for linking in ["-pie", "-static"] {
        let folder = Folder::new();
        let program = build_whole(&folder, "gcc", &["-s", linking]);
        for backend in BACKENDS {
            let said =
                text(&succeed(&mut folder.stridescope(&["run", "--backend", backend, &program])).stderr);
            assert!(said.contains("building it with -g"), "{said}");
            let analysis = folder.json("analyze", &[]);
            // The sweep's stores and its return.
            let sweep = analysis["lines"].as_array().unwrap().iter().find(|line| line["accesses"] == N + 1);
            let sweep = sweep.unwrap_or_else(|| panic!("{backend} {linking}: {said}"));
            assert!(sweep["function"].as_str().unwrap().starts_with("caller+0x") && sweep["file"].is_null());
            assert_eq!(sweep["stride"], 8);
        }
    }
}

/// The functions of the lines that have many accesses, or any time.
fn busy_functions(folder: &Folder) -> Vec<String> {
    let analysis = folder.json("analyze", &[]);
    let is_busy =
        |line: &&serde_json::Value| line["accesses"].as_u64() > Some(N) || analysis["timer"].is_object();
    let names = analysis["lines"]
        .as_array()
        .unwrap()
        .iter()
        .filter(is_busy)
        .filter_map(|line| line["function"].as_str());
    Vec::from_iter(std::collections::BTreeSet::from_iter(names.map(String::from)))
}

#[test]
fn fortrans_procedures_are_chosen_and_shown_as_they_are_written() {
    let folder = Folder::new();
    let program = folder.build("tests/programs/names.f90", &["-fno-inline"]);
    for (backend, pattern, shown) in [
        ("probe", "Scale", "scale"),
        ("lackey", "SHIFT", "shift"),
        ("probe", "scale_", "scale"),
        ("probe", "Blend", "kernels::blend"),
        ("probe", "Kernels::H*", "kernels::heat"),
    ] {
        folder.trace(&["--backend", backend, "--function", pattern], &[&program]);
        assert_eq!(busy_functions(&folder), [shown], "{pattern}");
    }
    assert_ne!(folder.json("clusters", &["--function", "HEAT"])["clusters"], serde_json::json!([]));
    let program = folder.build("tests/programs/fortran_names.f90", &["-fno-inline"]);
    folder.script("often", &format!("for run in 1 2 3 4 5 6 7 8; do {program}; done"));
    folder.trace(&["--backend", "native", "--function", "Relax"], &["./often"]);
    // What it calls counts too, so a sample may fall in the C library or the loader.
    let timed = busy_functions(&folder);
    assert!(timed.contains(&"relax".into()) && !timed.contains(&"names".into()), "{timed:?}");
}

pub fn build_go(folder: &Folder) -> String {
    let mut command = folder.command("go");
    command.env("GOCACHE", concat!(env!("CARGO_TARGET_TMPDIR"), "/go"));
    succeed(command.args(["build", "-o", "names"]).arg(project_file("tests/programs/names.go")));
    "./names".into()
}

#[test]
fn gos_functions_and_methods_are_chosen_and_shown_as_they_are_written() {
    if lacks("go", "golang-go") {
        return;
    }
    let folder = Folder::new();
    let program = build_go(&folder);
    for (pattern, shown) in
        [("main.project", "main.project"), ("project", "main.project"), ("Grid.Step", "main.(*Grid).Step")]
    {
        folder.trace(&["--function", pattern], &[&program]);
        assert_eq!(busy_functions(&folder), [shown], "{pattern}");
    }
    let mut counted = folder.stridescope(&["trace", "--function", "project", "--calls", "1", &program]);
    let output = counted.output().unwrap();
    assert!(output.status.code() == Some(125) && text(&output.stderr).contains("goroutines"));
}

#[test]
fn generated_code_is_called_so_and_named_by_its_own_perf_map_only() {
    const NAMED: &str = "JS:*fill cells.js:3";
    let folder = Folder::new();
    let program = folder.build("tests/programs/generated.c", &[]);
    for (backend, map, shown) in [
        ("probe", "fresh", NAMED),
        ("lackey", "fresh", NAMED),
        ("native", "fresh", NAMED),
        ("probe", "none", "[generated code]"),
        ("probe", "stale", "[generated code]"),
        ("native", "stale", "[generated code]"),
    ] {
        let path =
            text(&succeed(&mut folder.stridescope(&["trace", "--backend", backend, &program, map])).stdout);
        assert_eq!(std::fs::remove_file(path.trim()).is_ok(), map != "none");
        let functions = each(&folder.json("analyze", &[])["lines"], "function");
        assert_eq!(functions[0], shown, "{backend} {map}");
    }
}

#[test]
fn the_fields_of_findings_are_found_wherever_the_types_are_kept() {
    let dwz = (!lacks("dwz", "dwz")).then_some(("", "cp $1 twin && dwz -m shared.debug $1 twin"));
    let builds = [
        ("-flto", ""),
        ("-gsplit-dwarf", ""),
        ("-gsplit-dwarf -gdwarf-4", "dwp -e $1 && rm *.dwo"),
        ("-fdebug-types-section", ""),
        ("-fdebug-types-section -gdwarf-4", ""),
    ];
    for (flags, afterwards) in builds.into_iter().chain(dwz) {
        for (name, size, expected) in [
            ("layout_particles.c", "100000", "hot fields: x"),
            ("fs_counters.c", "10000", "`packed[1].bytes`"),
        ] {
            let folder = Folder::new();
            let program =
                folder.build(&format!("samples/cases/{name}"), &Vec::from_iter(flags.split_whitespace()));
            succeed(folder.command("sh").args(["-c", afterwards, "sh", &program]));
            folder.trace(&[], &[&program, "before", size]);
            let said = text(&succeed(&mut folder.stridescope(&["analyze", DB])).stdout);
            assert!(said.contains(expected), "{flags} {afterwards}: {said}");
        }
    }
}
