//! Whole studies of small programs, with real compilers, perf, gprof and Valgrind.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::{CACHE, Folder, each, marked_line, project_file, succeed, text};

const PARTICLES: &str = "tests/programs/particles.c";
pub const SECTIONS: [&str; 14] = [
    "summary",
    "system",
    "baseline",
    "sanity",
    "footprint",
    "stability",
    "optimization",
    "sizes",
    "threads",
    "profile",
    "resources",
    "counters",
    "vectorization",
    "memory",
];

pub fn configure(folder: &Folder, settings: &str) {
    std::fs::write(folder.join("stridescope.toml"), settings).unwrap();
}

/// Runs a study, and returns its report's sections.
#[track_caller]
pub fn study(folder: &Folder, arguments: &[&str]) -> Value {
    succeed(folder.stridescope(&["study"]).args(arguments));
    folder.json("report", &[])["sections"].take()
}

#[track_caller]
pub fn find<'a>(list: &'a Value, key: &str, value: impl Into<Value>) -> &'a Value {
    let value = value.into();
    list.as_array()
        .unwrap()
        .iter()
        .find(|item| item[key] == value)
        .unwrap_or_else(|| panic!("no {value} in {list}"))
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

fn has_perf(folder: &Folder) -> bool {
    if crate::support::lacks("perf", "linux-perf") {
        return false;
    }
    let works = folder
        .command("perf")
        .args(["stat", "-e", "task-clock", "true"])
        .output()
        .is_ok_and(|run| run.status.success());
    if !works {
        crate::support::say_skipped("in part: perf may not watch programs");
    }
    works
}

fn particles(compiler: &str, settings: &str) -> Folder {
    let folder = Folder::new();
    std::fs::copy(project_file(PARTICLES), folder.join("particles.c")).unwrap();
    configure(&folder, &format!("build = '{compiler} -g {{flags}} particles.c -o {{exe}}'\n{settings}"));
    folder
}

#[test]
fn a_user_who_may_not_watch_the_kernel_gets_a_profile() {
    if crate::support::lacks("perf", "linux-perf") {
        return;
    }
    let folder = particles("gcc", "run = '{exe} 160000'");
    // In a namespace of users, even root has only an ordinary user's rights.
    folder.script("ordinary", "exec unshare --map-root-user \"$@\"");
    let trial =
        folder.command("./ordinary").args(["perf", "stat", "-e", "task-clock", "true"]).output().unwrap();
    if !trial.status.success() {
        return crate::support::say_skipped(&format!("no perf for ordinary users: {}", text(&trial.stderr)));
    }
    succeed(&mut folder.stridescope_under("./ordinary", &["study", "--only", "profile"]));
    let profile = &folder.json("report", &[])["sections"]["profile"];
    assert_eq!(profile["lines"][0]["line"], marked_line(PARTICLES, "HOT"), "{profile}");
}

#[test]
fn a_full_study_fills_every_section_and_a_browser_shows_them() {
    let settings = "run = '{exe} {size}'\nflags = ['-O0', '-O3']\nsizes = [20000, 80000, 160000]\nthreads = [2, 1]\n\
                    repeats = 3\nsweep_repeats = 2\ntrace_size = 20000";
    let folder = particles("gcc", &format!("{settings}\ncache = '{CACHE}'"));
    let (report, has_perf) = (study(&folder, &[]), has_perf(&folder));
    for name in SECTIONS.into_iter().filter(|name| has_perf || *name != "counters") {
        assert_eq!(report[name]["status"], "ok", "{name}: {}", report[name]["reason"]);
        assert!(name == "summary" || report[name]["commands"][0]["command"].is_string(), "{name}");
    }
    assert_eq!(
        each(&report["stability"]["commands"], "purpose"),
        json!(["build", "warm-up", "timed", "timed", "timed"])
    );
    assert_eq!(
        report["stability"]["run_seconds"].as_array().unwrap()[..],
        each(&report["stability"]["commands"], "seconds").as_array().unwrap()[2..]
    );
    assert_eq!(each(&report["optimization"]["points"], "flags"), json!(["-O0", "-O3"]));
    assert_eq!(
        (&report["optimization"]["is_one_program"], &report["sanity"]["is_identical"]),
        (&json!(false), &json!(true))
    );

    let two = find(&report["threads"]["points"], "p", 2);
    let speedup = number(&report["threads"]["points"][0]["seconds"]) / number(&two["seconds"]);
    assert!(
        (number(&two["speedup"]) - speedup).abs()
            + (number(&two["karp_flatt"]) - (2.0 / speedup - 1.0)).abs()
            < 1e-9
    );

    // An element is a struct of 48 bytes and an int.
    let sizes = &report["sizes"];
    assert!(sizes["exponent"].is_f64() && sizes["data_exponent"] == 1.0, "{sizes}");
    assert!((number(&sizes["points"][2]["data_bytes"]) / 160_000.0 - 52.0).abs() < 6.0, "{sizes}");

    let structs = &report["footprint"]["structs"];
    let particle = ["name", "size_bytes", "hole_bytes", "padding_bytes", "reordered_bytes"]
        .map(|key| structs[0][key].clone());
    assert_eq!(json!(particle), json!(["Particle", 48, 13, 7, 32]));

    let profile = &report["profile"];
    assert_eq!(
        (&profile["functions"][0]["name"], &profile["functions"][0]["calls"]),
        (&json!("push"), &json!(40))
    );
    if has_perf {
        assert_eq!(profile["lines"][0]["line"], marked_line(PARTICLES, "HOT"));
        assert!(profile["lines"][0]["assembly"].to_string().contains("divsd"));
        assert!(number(&find(&profile["functions"], "name", "simulate")["total_share"]) > 0.5);
        assert!(number(&find(&report["counters"]["events"], "event", "page-faults")["count"]) > 0.0);
    }
    check_loops(&report);
    assert!(
        number(&report["baseline"]["peak_flops"]) > 0.0 && report["baseline"]["latency"][0]["bytes"] == 4096
    );
    if !crate::support::lacks("hpcc", "hpcc") {
        assert!(number(&report["baseline"]["hpcc"]["HPL_Tflops"]) > 0.0);
    }

    // The same file serves the commands that read a trace.
    assert_eq!(folder.json("analyze", &[])["totals"], report["memory"]["totals"]);
    assert!(number(&report["memory"]["totals"]["accesses"]) > 2.0 * 40.0 * 20_000.0);
    let kept: Vec<_> = std::fs::read_dir(folder.join(".stridescope")).unwrap().flatten().collect();
    assert!(kept.len() == 2 && kept.iter().all(|entry| entry.path().is_file()), "{kept:?}");
    crate::report::check_in_browser(&folder, &SECTIONS);
}

#[track_caller]
fn check_loops(report: &Value) {
    let loops = &report["vectorization"]["loops"];
    assert_eq!(
        (&loops[0]["line"], &loops[0]["vectorized"]),
        (&marked_line(PARTICLES, "CARRIED").into(), &json!(false)),
        "{loops}"
    );
    assert_ne!(loops[0]["reason"], "");
    assert_eq!(find(loops, "line", marked_line(PARTICLES, "PLAIN"))["vectorized"], true);
}

#[test]
fn clang_reports_its_loops_and_memcheck_its_faults() {
    let folder =
        particles("clang -gdwarf-4", "run = '{exe} {size} faulty'\nflags = '-O2'\nsizes = [100, 50000]");
    let report = study(&folder, &["--only", "sanity,vectorization,memory", "--memcheck"]);
    check_loops(&report);
    let errors = &report["sanity"]["memcheck"]["errors"];
    assert_eq!(
        (&report["sanity"]["status"], each(errors, "kind")),
        (&json!("failed"), json!(["uninitialised", "out-of-bounds"]))
    );
    assert_eq!(errors[0]["place"], format!("main (particles.c:{})", marked_line(PARTICLES, "UNSET")));
    assert_eq!(
        (&report["stability"]["status"], &report["threads"]["points"]),
        (&json!("unavailable"), &json!([]))
    );
}

#[test]
fn fortran_and_cpp_have_their_structs_and_loops_read() {
    let fortran = "program p\n  type cell\n    integer(1) :: kind\n    real(8) :: mass(3)\n    integer(2) :: id\n  end type\n  \
                   type(cell), allocatable :: cells(:)\n  real, allocatable :: a(:)\n  n = 1000 + command_argument_count()\n  \
                   allocate(cells(n), a(n))\n  do i = 1, n\n    a(i) = 2.0 * i\n  end do\n  do k = 1, 20000\n    \
                   cells%mass(2) = sqrt(a + k)\n  end do\n  print *, cells(n)%mass(2)\nend\n";
    let cpp = "#include <vector>\nstruct Cell { char kind; double mass[3]; short id; static int all; };\n\
               int main(int n, char **) {\n  std::vector<Cell> cells(1000 + n);\n  for (int k = 0; k < 20000; k++)\n    \
               for (auto &cell : cells) cell.mass[1] += k;\n  return cells[n].mass[1] < 0;\n}\n";
    for (compiler, file, source, name) in
        [("gfortran", "p.f90", fortran, "cell"), ("g++", "p.cpp", cpp, "Cell")]
    {
        let folder = Folder::new();
        std::fs::write(folder.join(file), source).unwrap();
        configure(&folder, &format!("build = '{compiler} -g -O3 {file} -o {{exe}}'\nrun = '{{exe}}'"));
        let report = study(&folder, &["--only", "footprint,vectorization"]);
        let cell = find(&report["footprint"]["structs"], "name", name);
        assert_eq!(
            ["size_bytes", "hole_bytes", "reordered_bytes"].map(|key| cell[key].as_u64()),
            [40, 7, 32].map(Some)
        );
        assert_eq!(report["vectorization"]["status"], "ok", "{}", report["vectorization"]);
        assert!(
            compiler != "gfortran"
                || find(&report["vectorization"]["loops"], "line", 11)["vectorized"] == true
        );
    }
}

#[test]
fn a_built_program_needs_no_configuration() {
    let folder = Folder::new();
    let program = folder.build("samples/matmul.c", &["-fopenmp"]);
    let report =
        study(&folder, &["--only", "sanity,optimization,sizes,threads,vectorization", "--", &program, "20"]);
    let statuses =
        ["sanity", "optimization", "sizes", "vectorization"].map(|name| report[name]["status"].clone());
    assert_eq!(statuses, ["ok", "unavailable", "unavailable", "unavailable"]);
    if std::thread::available_parallelism().unwrap().get() > 1 {
        assert_eq!(report["threads"]["points"][1]["p"], 2);
        find(&report["threads"]["commands"], "command", "OMP_NUM_THREADS=2 ./matmul 20");
    }
}

#[test]
fn an_openmp_region_and_an_inlined_while_loop_get_their_time() {
    let folder = Folder::new();
    std::fs::copy(project_file("samples/mandelbrot.c"), folder.join("mandelbrot.c")).unwrap();
    configure(&folder, &std::fs::read_to_string(project_file("samples/mandelbrot.toml")).unwrap());
    let report = study(&folder, &["--only", "profile,vectorization"]);
    let profile = &report["profile"];
    let gprof = if profile["source"] == "gprof" { profile } else { &profile["gprof"] };
    assert_eq!(gprof["functions"][0]["name"], "render._omp_fn.0");
    if has_perf(&folder) {
        assert_eq!(report["vectorization"]["loops"][0]["line"], marked_line("samples/mandelbrot.c", "while"));
    }
}

#[test]
fn a_section_varies_one_list_and_values_stay_data() {
    let folder = Folder::new();
    let project = folder.join("it's $(touch x) 100%");
    std::fs::create_dir(&project).unwrap();
    let settings = r#"
        build = '''printf '#!/bin/sh\necho "%s|$1|$OMP_NUM_THREADS" >> log\n' {flags} > {exe} && chmod +x {exe}'''
        run = "{exe} {size}"
        flags = ["-a", "-b"]
        sizes = ["; touch x", "two words"]
        threads = [3, 2]
        repeats = 1"#;
    std::fs::write(project.join("a.toml"), format!("\u{feff}{}", settings.replace('\n', "\r\n"))).unwrap();
    let report = study(
        &folder,
        &["--only", "optimization,sizes,threads", "-c", &project.join("a.toml").to_string_lossy()],
    );
    let log = std::fs::read_to_string(project.join("log")).unwrap();
    let expected = ["-a|two words|2", "-b|two words|2", "-b|; touch x|2", "-b|two words|1", "-b|two words|3"];
    assert_eq!(log.lines().collect::<BTreeSet<_>>(), expected.into());
    assert!(report["sizes"]["status"] == "ok" && report["sizes"]["exponent"].is_null());
    assert!(!project.join("x").exists() && !folder.join("x").exists());
}

#[test]
fn make_builds_each_flag_set_afresh_in_place() {
    let folder = Folder::new();
    std::fs::write(folder.join("Makefile"), "app:\n\techo 'echo $(F) >> log' > app\n").unwrap();
    configure(&folder, "build = 'make F={flags}'\nrun = 'sh app'\nflags = ['a b', 'c']\nrepeats = 2");
    study(&folder, &["--only", "optimization"]);
    assert_eq!(std::fs::read_to_string(folder.join("log")).unwrap(), "a b\na b\nc\nc\n");
}

#[test]
fn resources_count_the_children_s_writes() {
    let report = study(
        &Folder::new(),
        &["--only", "resources", "--", "sh", "-c", "head -c 3000000 /dev/zero > out; sleep 0.3; true"],
    );
    let written = number(&report["resources"]["total"]["written_bytes"]);
    assert!((3e6..3.1e6).contains(&written), "{}", report["resources"]);
}

#[test]
fn later_studies_of_the_same_command_show_a_trend() {
    let folder = Folder::new();
    let of = |word| study(&folder, &["--only", "stability", "--", "echo", word]);
    let (first, other, second) = (of("a"), of("b"), of("a"));
    assert_eq!(
        [&first, &other, &second].map(|report| report["trend"]["status"].clone()),
        ["unavailable", "unavailable", "ok"]
    );
    assert_eq!(each(&second["trend"]["points"], "run_seconds").as_array().unwrap().len(), 2);
    assert!(
        (number(&second["trend"]["points"][0]["seconds"]) - number(&first["stability"]["seconds"])).abs()
            < 1e-12
    );
    assert!(
        text(&succeed(&mut folder.stridescope(&["report", "-o", "-"])).stdout)
            .contains("<section id=\"trend\">")
    );
}
