//! Finding Valgrind, building the probe, falling back to lackey, and `doctor`.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::lives::{self, PROGRAM, calls_of_work};
use crate::support::{BACKENDS, Folder, has_program, line_of, refusal, say_absent, succeed, text};

const OTHER_VALGRIND: &str = "STRIDESCOPE_TEST_VALGRIND";

/// On a machine whose only programs are those in the folder's `bin`, and that has not built the probe yet.
fn on_bare_machine(folder: &Folder, arguments: &[&str]) -> Command {
    let mut command = folder.stridescope(arguments);
    command.env("PATH", folder.join("bin")).env("XDG_CACHE_HOME", folder.join("cache"));
    command
}

fn install(folder: &Folder, programs: &[&str]) {
    std::fs::create_dir_all(folder.join("bin")).unwrap();
    for program in programs {
        let found = succeed(folder.command("sh").args(["-c", &format!("command -v {program}")]));
        symlink(text(&found.stdout).trim(), folder.join("bin").join(program)).unwrap();
    }
}

/// What `doctor` says about one source, with its cure.
fn diagnosis(folder: &Folder, source: &str) -> String {
    let report = text(&succeed(&mut on_bare_machine(folder, &["doctor"])).stdout);
    let mut lines = report.lines().skip_while(|line| !line.starts_with(source));
    lines.next().into_iter().chain(lines.take_while(|line| line.starts_with(' '))).collect()
}

#[test]
fn without_valgrind_auto_samples_natively_and_the_other_sources_name_the_package() {
    let folder = lives::built();
    let said = text(&succeed(&mut on_bare_machine(&folder, &["trace", PROGRAM])).stderr);
    assert!(
        said.starts_with("warning: using --backend native") && said.contains("Valgrind is not on the PATH"),
        "{said}"
    );
    assert_eq!(folder.json("analyze", &[])["source"], "native");
    assert!(diagnosis(&folder, "native").contains("works: "));
    for backend in BACKENDS {
        let said = refusal(&mut on_bare_machine(&folder, &["run", "--backend", backend, PROGRAM]), 125);
        assert!(said.contains("Valgrind is not on the PATH; run `") && said.contains(" valgrind"), "{said}");
    }
    for source in BACKENDS {
        let said = diagnosis(&folder, source);
        assert!(
            said.split_once("to mend it: ").is_some_and(|(_, cure)| cure.contains(" valgrind")),
            "{said}"
        );
    }
}

#[test]
fn without_a_compiler_auto_falls_back_and_doctors_cure_mends_the_probe() {
    let folder = lives::built();
    install(&folder, &["valgrind"]);
    let said = text(&succeed(&mut on_bare_machine(&folder, &["trace", PROGRAM])).stderr);
    assert!(said.starts_with("warning: using lackey") && said.contains("no C compiler"), "{said}");
    assert_eq!(folder.json("analyze", &[])["source"], "lackey");
    assert_eq!(calls_of_work(&folder), [2]);
    let said = refusal(&mut on_bare_machine(&folder, &["trace", "--backend", "probe", PROGRAM]), 125);
    assert!(said.contains("no C compiler"), "{said}");

    assert!(diagnosis(&folder, "lackey").contains("works: "));
    let said = diagnosis(&folder, "probe");
    assert!(said.split_once("to mend it: ").is_some_and(|(_, cure)| cure.contains(" gcc")), "{said}");
    install(&folder, &["gcc", "as", "ld"]);
    assert!(diagnosis(&folder, "probe").contains("works: "));
}

#[test]
fn runs_that_start_together_share_one_probe_which_is_then_reused() {
    let folder = lives::built();
    install(&folder, &["valgrind", "gcc", "as", "ld"]);
    let trace = || on_bare_machine(&folder, &["trace", "--backend", "probe", "-o", "%p.db", PROGRAM]);
    let runs: Vec<_> = (0..3).map(|_| trace().stderr(Stdio::piped()).spawn().unwrap()).collect();
    for run in runs {
        let name = format!("{}.db", run.id());
        let output = run.wait_with_output().unwrap();
        assert!(output.status.success(), "{}", text(&output.stderr));
        succeed(&mut folder.stridescope(&["analyze", &name]));
    }
    let cached = crate::leftovers::names_in(&folder, "cache/stridescope");
    assert_eq!(cached.iter().filter(|own| !own.starts_with("machine-")).count(), 1);
    std::fs::remove_file(folder.join("bin/gcc")).unwrap();
    succeed(&mut trace());
}

#[test]
fn a_link_to_a_program_of_many_names_is_run_by_its_own_name() {
    let folder = lives::built();
    let real = text(&succeed(folder.command("sh").args(["-c", "command -v valgrind"])).stdout);
    folder.script("multi", &format!(r#"[ "${{0##*/}}" = valgrind ] && exec {} "$@""#, real.trim()));
    install(&folder, &[]);
    symlink("../multi", folder.join("bin/valgrind")).unwrap();
    succeed(&mut on_bare_machine(&folder, &["trace", "--backend", "lackey", PROGRAM]));
    assert_eq!(calls_of_work(&folder), [2]);
}

#[test]
fn a_slow_first_build_of_the_probe_is_announced_once() {
    let folder = lives::built();
    install(&folder, &["gcc", "as", "ld"]);
    // This Valgrind is the system's, but for one more member of its library.
    let imitate = r#"real=$(command -v valgrind) && prefix=$(dirname "$(dirname "$real")") && mkdir lib &&
        ln -s "$prefix/include" "$prefix/libexec" . && printf '#!/bin/sh\nexec %s "$@"' "$real" > bin/valgrind &&
        chmod +x bin/valgrind && cp -r "$prefix/lib/x86_64-linux-gnu/valgrind" lib &&
        echo 'int unused;' | gcc -flto -xc -c -o slim.o - && ar r lib/valgrind/libcoregrind-amd64-linux.a slim.o"#;
    succeed(folder.command("sh").args(["-c", imitate]));
    let trace =
        || text(&succeed(&mut on_bare_machine(&folder, &["trace", "--backend", "probe", PROGRAM])).stderr);
    assert!(trace().starts_with("warning: the probe is compiled once"));
    assert!(!trace().contains("warning"));
}

#[test]
fn the_users_valgrind_options_are_ignored() {
    let folder = lives::built();
    for backend in BACKENDS {
        let mut command = folder.stridescope(&["trace", "--backend", backend, PROGRAM]);
        succeed(command.env("VALGRIND_OPTS", "--leak-check=full"));
    }
}

#[test]
fn both_sources_work_with_a_second_valgrind() {
    let Some(valgrind) = std::env::var_os(OTHER_VALGRIND).map(PathBuf::from) else {
        // Debian has only one, and no package of micromamba.
        return say_absent(&format!("a second Valgrind ({OTHER_VALGRIND})"), || has_program("micromamba"));
    };
    let folder = lives::built();
    let data = folder.build("tests/programs/data.c", &[]);
    let path =
        format!("{}:{}", valgrind.parent().map(Path::display).unwrap(), std::env::var("PATH").unwrap());
    let with_it = |arguments: &[&str]| {
        let mut command = folder.stridescope(arguments);
        command.env("PATH", &path);
        command
    };
    let version = text(&succeed(Command::new(&valgrind).arg("--version")).stdout);
    assert!(text(&succeed(&mut with_it(&["doctor"])).stdout).contains(version.trim()));
    for backend in BACKENDS {
        for (mode, calls, threads) in [("fork", &[3, 1][..], 1), ("exec", &[1, 2], 1), ("threads", &[2], 4)] {
            succeed(&mut with_it(&["trace", "--backend", backend, PROGRAM, mode]));
            assert_eq!(calls_of_work(&folder), calls, "{backend} {mode}");
            assert_eq!(folder.number("SELECT max(threads) FROM processes"), threads);
            assert_eq!(folder.json("analyze", &[])["complete"], true);
        }
        let said = refusal(&mut with_it(&["trace", "--backend", backend, PROGRAM, "avx512"]), 125);
        assert!(said.contains("AVX-512"), "{said}");

        succeed(&mut with_it(&["trace", "--backend", backend, &data]));
        let analysis = folder.json("analyze", &[]);
        let line = |mark| line_of(&analysis, "tests/programs/data.c", mark);
        assert_eq!(line("USE_GLOBAL")["array"], "table");
        assert_eq!(line("USE_STACK")["array"], "local (stack of thread 1)");
        assert_eq!(line("USE_CALLOC")["accesses"], 2000);
        assert_eq!(line("USE_CALLOC")["array"].to_string().contains("zeroed ("), backend == "probe");
    }
}
