//! `--backend perf-mem` and perf's files, with the real perf. Page faults stand in for a PMU's events.

use std::os::unix::fs::symlink;
use std::process::{Output, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value;

use crate::import::{check_round_trip, import};
use crate::support::{Folder, line_of, refusal, succeed, text, wait_until};

const SOURCE: &str = "tests/programs/faults.c";
const PAGES: u64 = 300;
const FAULTS: [&str; 5] = ["trace", "--backend", "perf-mem", "--event", "page-faults"];
const ROWS: &str =
    "SELECT json_array(time, instruction_address, data_address, thread) FROM accesses ORDER BY 1";

/// A folder with the program, if perf may record here.
fn prepared() -> Option<Folder> {
    if crate::support::lacks("perf", "linux-perf") {
        return None;
    }
    let folder = Folder::new();
    let trial = folder
        .command("perf")
        .args(["record", "-BN", "-e", "page-faults", "-o", "/dev/null", "true"])
        .output();
    if !trial.as_ref().is_ok_and(|trial| trial.status.success()) {
        crate::support::say_skipped(&format!("perf cannot record page faults here: {trial:?}"));
        return None;
    }
    folder.build(SOURCE, &[]);
    Some(folder)
}

fn perf(folder: &Folder, arguments: &str) -> Output {
    let mut command = folder.command("sh");
    command.args(["-c", &format!("perf {arguments}")]).env("HOME", folder.join("")).output().unwrap()
}

/// The program's thread and its child each touch every page of an array once.
#[track_caller]
fn check_faults(analysis: &Value) {
    for (mark, array) in [("in the thread", "table"), ("in the child", "block")] {
        let line = line_of(analysis, SOURCE, mark);
        assert!(line["accesses"] == PAGES && line["array"].as_str().unwrap().starts_with(array), "{line}");
    }
}

#[test]
fn samples_are_named_through_the_mappings_of_each_process() {
    let Some(folder) = prepared() else { return };
    let output =
        folder.stridescope(&FAULTS).args(["--", "./faults", "-v", "it's $HOME", ""]).output().unwrap();
    assert_eq!((output.status.code(), text(&output.stdout)), (Some(4), "[-v][it's $HOME][]".into()));
    let said = text(&output.stderr);
    assert!(
        said.lines().count() == 2 && said.contains("warning: the program exited with status 4"),
        "{said}"
    );
    let analysis = folder.json("analyze", &[]);
    check_faults(&analysis);
    assert!(
        analysis["complete"] == true && analysis["exit_code"] == 4 && analysis["totals"]["misses"].is_null()
    );
    assert_eq!(folder.column::<String>("SELECT program || threads FROM processes"), ["faults2", "faults1"]);
    assert_eq!(folder.number("SELECT min(time) FROM accesses"), 0);
    check_round_trip(&folder);

    folder.stridescope(&FAULTS).args(["--every", "10", "./faults"]).output().unwrap();
    let samples =
        line_of(&folder.json("analyze", &[]), SOURCE, "in the thread")["accesses"].as_u64().unwrap();
    assert!((PAGES / 20..=PAGES / 10 + 1).contains(&samples), "{samples}");
}

/// perf reads the PMUs from `SYSFS_PATH`, so `perf mem record` itself can run with faults as its "loads".
#[test]
fn perf_mem_record_runs_the_program_with_its_own_arguments() {
    let Some(folder) = prepared() else { return };
    let pmu = folder.join("sys/bus/event_source/devices/cpu");
    let files = [("type", "1"), ("format/event", "config:0-7"), ("format/ldlat", "config1:0-15")];
    for (name, content) in
        files.into_iter().chain([("events/mem-loads", "event=2"), ("events/mem-stores", "event=7")])
    {
        std::fs::create_dir_all(pmu.join(name).parent().unwrap()).unwrap();
        std::fs::write(pmu.join(name), format!("{content}\n")).unwrap();
    }
    std::fs::create_dir(folder.join("sys/devices")).unwrap();
    symlink(&pmu, folder.join("sys/devices/cpu")).unwrap();
    symlink("/sys/devices/system", folder.join("sys/devices/system")).unwrap();
    let listing = folder
        .command("perf")
        .args(["mem", "record", "-e", "list"])
        .env("SYSFS_PATH", folder.join("sys"))
        .output()
        .unwrap();
    if !text(&listing.stderr).contains("ldlat-loads") {
        return crate::support::say_skipped("this perf does not take the made-up PMU for Intel's");
    }
    let mut command =
        folder.stridescope(&["trace", "--backend", "perf-mem", "--every", "1", "./faults", "-v", "-e", "-K"]);
    let output = command.env("SYSFS_PATH", folder.join("sys")).output().unwrap();
    assert_eq!(
        (output.status.code(), text(&output.stdout)),
        (Some(4), "[-v][-e][-K]".into()),
        "{}",
        text(&output.stderr)
    );
    check_faults(&folder.json("analyze", &[]));
}

#[test]
fn a_recording_reads_alike_in_all_its_forms() {
    let Some(folder) = prepared() else { return };
    let perf = |arguments: &str| perf(&folder, arguments);
    let record = "record -N -e page-faults -c 1 -d";
    perf(&format!("{record} -W -o perf.data ./faults"));
    check_faults(&import(&folder, "perf.data", &[]));
    let rows: Vec<String> = folder.column(ROWS);
    for (listing, options) in [
        (
            "script --ns -F pid,tid,time,event,addr,data_src,weight,ip --show-mmap-events --show-task-events",
            &[][..],
        ),
        ("script --ns -F +addr --show-mmap-events --show-task-events --header", &[]),
        ("script --ns -F comm,tid,time,addr,weight,ip,sym,dso", &["--exe", "faults"]),
        ("script -F addr,ip", &["--exe", "faults"]),
        ("mem report -D", &["--exe", "faults"]),
    ] {
        perf(&format!("{listing} > listing"));
        let analysis = import(&folder, "listing", options);
        assert_eq!(analysis["totals"]["rows"], rows.len(), "{listing}");
        assert!(!listing.contains("--ns") || folder.column::<String>(ROWS) == rows, "{listing}");
        assert!(!analysis["warnings"].to_string().contains("skipped"), "{listing}");
        if options.is_empty() {
            check_faults(&analysis);
        }
    }
    for options in [
        "-z -g --user-callchains -o other.data ./faults",
        "--call-graph dwarf,64 --user-callchains -e major-faults -W -o - ./faults > other.data",
    ] {
        perf(&format!("{record} {options}"));
        let analysis = import(&folder, "other.data", &[]);
        assert_eq!(analysis["complete"], true, "{options}");
        check_faults(&analysis);
    }

    perf(
        "record -N -e page-faults -c 1 -g --user-callchains -o bare.data ./faults; perf script -i bare.data > bare.txt",
    );
    for file in ["bare.data", "bare.txt"] {
        let said = refusal(&mut folder.stridescope(&["import", file]), 2);
        assert!(said.contains("`perf mem record -- PROGRAM`"), "{said}");
    }

    // Once the program is rebuilt, only the old build may name its code.
    std::fs::rename(folder.join("faults"), folder.join("old")).unwrap();
    folder.build(SOURCE, &["-O0"]);
    assert!(!import(&folder, "perf.data", &[])["lines"].to_string().contains("faults.c"));
    assert!(
        refusal(&mut folder.stridescope(&["import", "perf.data", "--exe", "faults"]), 2)
            .contains("not the build")
    );
    check_faults(&import(&folder, "perf.data", &["--exe", "old"]));
}

/// Prints perf.data, imports the text, and returns each row's two addresses.
#[track_caller]
fn listed(folder: &Folder, arguments: &str, options: &[&str]) -> Vec<(i64, i64)> {
    let printed = perf(folder, &format!("script {arguments} > listing"));
    assert!(printed.status.success(), "{arguments}: {}", text(&printed.stderr));
    let said = text(&succeed(folder.stridescope(&["import", "listing"]).args(options)).stderr);
    assert!(!said.contains("skipped") && !said.contains("incomplete"), "{arguments}: {said}");
    addresses(folder)
}

fn addresses(folder: &Folder) -> Vec<(i64, i64)> {
    let column = |name| folder.column::<i64>(&format!("SELECT coalesce({name}, 0) FROM accesses"));
    let mut rows: Vec<_> = column("data_address").into_iter().zip(column("instruction_address")).collect();
    rows.sort_unstable();
    rows
}

#[test]
fn the_first_frame_of_a_call_chain_is_the_instruction() {
    let Some(folder) = prepared() else { return };
    for (flags, chains) in [("-pie", "-g"), ("-no-pie", "-g --user-callchains")] {
        folder.build(SOURCE, &[flags]);
        perf(&folder, &format!("record -N -e page-faults:u -c 1 -d -W {chains} -o perf.data ./faults"));
        import(&folder, "perf.data", &[]);
        let (truth, line) = (
            addresses(&folder),
            "SELECT DISTINCT line FROM sites JOIN locations ON locations.id = location WHERE file LIKE '%faults.c' ORDER BY 1",
        );
        let lines: Vec<i64> = folder.column(line);
        let mapped = "--no-inline -F +addr --show-mmap-events --show-task-events";
        assert_eq!(listed(&folder, mapped, &[]), truth, "{chains}");

        // Without the mappings, an offset in the file is all there is.
        let in_page = |rows: &[(i64, i64)]| {
            let mut rows: Vec<_> = rows.iter().map(|(data, code)| (*data, code & 0xfff)).collect();
            rows.sort_unstable();
            rows
        };
        for fields in ["addr,ip", "tid,time,addr,data_src,ip", "addr,weight,ip,sym,insn", "+addr"] {
            let rows = listed(&folder, &format!("--no-inline -F {fields}"), &[]);
            assert_eq!(in_page(&rows), in_page(&truth), "{chains} {fields}");
        }
        listed(&folder, "--no-inline -F +addr", &["--exe", "faults"]);
        assert!(!lines.is_empty() && folder.column::<i64>(line) == lines, "{chains}");
    }
}

#[test]
fn the_columns_after_the_instruction_are_not_taken_for_it() {
    let Some(folder) = prepared() else { return };
    let record = "record -N -e page-faults:u -c 1 -d -W -I --phys-data --data-page-size --code-page-size -o perf.data ./faults";
    if perf(&folder, record).status.code() != Some(4) {
        return crate::support::say_skipped("perf may not record physical addresses here");
    }
    import(&folder, "perf.data", &[]);
    let truth = addresses(&folder);
    for fields in [
        "addr,ip,phys_addr",
        "pid,tid,addr,data_src,ip,phys_addr",
        "time,addr,data_src,weight,ins_lat,ip,phys_addr,data_page_size",
        "comm,tid,time,addr,ip,sym,phys_addr",
        "time,addr,ip,iregs,insnlen,insn,phys_addr,code_page_size",
        "+addr,+phys_addr,+data_page_size",
    ] {
        assert_eq!(listed(&folder, &format!("-F {fields}"), &[]), truth, "{fields}");
        assert_eq!(folder.number("SELECT count(latency_cycles) FROM accesses"), 0, "{fields}");
        assert_eq!(folder.number("SELECT count(*) FROM locations WHERE function LIKE '% %'"), 0, "{fields}");
    }
    let without_code: Vec<_> = truth.iter().map(|(data, _)| (*data, 0)).collect();
    for fields in ["addr,phys_addr", "time,addr,weight,phys_addr", "addr,data_src,phys_addr"] {
        assert_eq!(listed(&folder, &format!("-F {fields}"), &[]), without_code, "{fields}");
    }
    for fields in ["ip,phys_addr", "pid,tid,ip,phys_addr", "time,event,ip,sym,phys_addr"] {
        perf(&folder, &format!("script -F {fields} > listing"));
        let said = refusal(&mut folder.stridescope(&["import", "listing"]), 2);
        assert!(said.contains("no sample with a data address"), "{fields}: {said}");
    }
}

#[test]
fn the_folder_of_a_threaded_recording_is_read_whole() {
    let Some(folder) = prepared() else { return };
    for options in ["-z", ""] {
        let record = format!("record --threads {options} -N -e page-faults -c 1 -d -o run{options} ./faults");
        if perf(&folder, &record).status.code() != Some(4) {
            return crate::support::say_skipped("this perf has no --threads");
        }
        let analysis = import(&folder, &format!("run{options}"), &[]);
        check_faults(&analysis);
        assert_eq!(analysis["complete"], true);
    }
    let whole = addresses(&folder);
    assert_eq!(listed(&folder, "-i run -F addr,ip", &[]), whole);
    import(&folder, "run/data", &[]);
    assert_eq!(addresses(&folder), whole);
    std::fs::copy(folder.join("run/data"), folder.join("data")).unwrap();
    assert!(refusal(&mut folder.stridescope(&["import", "data"]), 2).contains("whole folder"));
}

#[test]
fn processes_that_have_exited_keep_their_samples_and_names() {
    let Some(folder) = prepared() else { return };
    let script = "./faults; i=0; while [ $i -lt 300 ]; do (:); i=$((i + 1)); done";
    perf(&folder, &format!("record -N -e page-faults -c 1 -d -o perf.data sh -c '{script}'"));
    let printed = text(&perf(&folder, "script -F pid").stdout);
    let analysis = import(&folder, "perf.data", &[]);
    check_faults(&analysis);
    assert_eq!(analysis["totals"]["accesses"], printed.lines().count());
    assert!(folder.number("SELECT count(*) FROM processes") > 300);
    assert_eq!(folder.number("SELECT count(*) FROM processes WHERE coalesce(program, '') = ''"), 0);
}

#[test]
fn a_stopped_run_is_kept_and_leaves_nothing_else() {
    let Some(folder) = prepared() else { return };
    std::fs::create_dir(folder.join("tmp")).unwrap();
    let mut command = folder.stridescope(&FAULTS);
    command.args(["--", "sh", "-c", "./faults; echo $$ > pid; mv pid began; exec sleep 600"]);
    let mut child = command.env("TMPDIR", folder.join("tmp")).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the program", || folder.join("began").exists());
    kill(Pid::from_raw(child.id() as i32), Signal::SIGTERM).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(128 + 15));
    let analysis = folder.json("analyze", &[]);
    check_faults(&analysis);
    assert_eq!(analysis["complete"], false);
    assert_eq!(std::fs::read_dir(folder.join("tmp")).unwrap().count(), 0);
    let pid = std::fs::read_to_string(folder.join("began")).unwrap();
    assert!(kill(Pid::from_raw(pid.trim().parse().unwrap()), None).is_err());
}

#[test]
fn a_machine_that_cannot_sample_gets_the_cause_and_the_alternative() {
    let folder = Folder::new();
    let said = |arguments: &[&str], variable: &str| {
        let mut command = folder.stridescope(&["trace", "--backend", "perf-mem"]);
        refusal(command.args(arguments).args(["/bin/touch", "ran"]).env(variable, folder.join("")), 125)
    };
    assert!(said(&[], "PATH").contains("perf is not on the PATH; run `"));
    assert!(said(&["--function", "main"], "UNUSED").contains("--backend probe"));
    if prepared().is_some() {
        assert!(said(&[], "SYSFS_PATH").contains("no PMU"));
        assert!(said(&["--event", "no-such-event"], "UNUSED").contains("`perf list`"));
    }
    folder.script("perf", "echo 'perf_event_paranoid setting is 4:' >&2; exit 255");
    let forbidden = said(&[], "PATH");
    assert!(forbidden.contains("paranoid is 4") && forbidden.contains("--backend native"), "{forbidden}");
    let doctor = text(&succeed(folder.stridescope(&["doctor"]).env("PATH", folder.join(""))).stdout);
    assert!(doctor.contains("to mend it: sudo sysctl kernel.perf_event_paranoid=2"), "{doctor}");
    assert!(!folder.join("ran").exists() && !folder.join("stridescope.db").exists());
}
