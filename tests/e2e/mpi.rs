//! `--mpi`, and the report's sections on parallel runs, with the real MPICH.

use serde_json::{Value, json};

use crate::ranks::{JACOBI, merge, two_ranks};
use crate::support::{Folder, marked_line, project_file, refusal, succeed, text};

const TIMED: &[&str] = &["--mpi", "--backend", "native"];
const UNEVEN: &str = "tests/programs/mpi/uneven.c";

fn record(folder: &Folder, program: &[&str]) {
    succeed(&mut two_ranks(folder, TIMED, program));
    merge(folder, &["app.0.db", "app.1.db"]);
}

/// `FUNCTION CALLS SENT RECEIVED` for each function that a rank called, but for the polling ones.
fn calls(folder: &Folder, rank: u32) -> String {
    let sql = format!(
        "SELECT printf('%s %d %d %d', substr(function, 5), sum(calls), sum(sent_bytes), sum(received_bytes))
         FROM mpi_calls WHERE rank = {rank} AND function <> 'MPI_Test' GROUP BY function ORDER BY function"
    );
    folder.column::<String>(&sql).join(", ")
}

#[track_caller]
fn check_sums(split: &Value) {
    let part = |name: &str| split[format!("{name}_seconds")].as_f64().unwrap_or(0.0);
    let whole = split["workers"].as_array().unwrap().len() as f64 * part("execution");
    let lost = part("insufficient_parallelism") + part("communication") + part("idle");
    assert!(whole > 0.0 && (part("productive") + lost - whole).abs() < 1e-9, "{split}");
    assert!((lost - part("lost")).abs() < 1e-9 && part("waiting") <= part("communication"), "{split}");
}

#[test]
fn calls_and_bytes_from_c_are_exact() {
    let (folder, source) = (Folder::new(), "tests/programs/mpi/calls.c");
    record(&folder, &[&folder.build_with("mpicc", source, &[])]);
    let expected = |bcast: &str, gatherv: &str, ireduce: &str, recv: &str, send: &str| {
        format!(
            "Allreduce 1 24 24, Alltoall 1 24 24, Barrier 1 0 0, Bcast 1 {bcast}, Comm_split 1 0 0, Gatherv 1 {gatherv}, \
             Imrecv 1 0 4, Irecv 1 0 12, Ireduce 1 {ireduce}, Isend 2 16 0, Mprobe 1 0 0, {recv}Recv_init 1 0 0, \
             Request_free 2 0 0, Send {send}, Send_init 1 0 0, Sendrecv 1 16 16, Startall 2 64 64, Wait 1 0 0, \
             Waitall 1 0 0, Waitany 4 0 0"
        )
    };
    assert_eq!(calls(&folder, 0), expected("56 0", "8 28", "48 0", "", "6 400 0"));
    assert_eq!(calls(&folder, 1), expected("0 56", "20 0", "48 48", "Recv 5 0 400, ", "1 0 0"));
    let line = folder.number("SELECT line FROM mpi_calls WHERE sent_bytes = 400 AND caller = 'main'");
    assert_eq!(line as u64, marked_line(source, "FIVE SENDS"));
    // Each message and collective is seen from both sides.
    assert_eq!(
        folder.number(
            "SELECT count(*) FROM (SELECT 1 FROM mpi_events GROUP BY channel HAVING sum(2 * rank - 1))"
        ),
        0
    );
}

#[test]
fn the_native_findings_of_the_ranks_are_combined() {
    let folder = Folder::new();
    record(&folder, &[&folder.build_with("mpicc", "tests/programs/mpi/columns.c", &[])]);
    let finding = &folder.json("analyze", &[])["findings"][0];
    assert_eq!(
        json!([finding["kind"], finding["legality"], finding["spread"]["ranks"]]),
        json!(["interchange", "no-dependence-seen", [0, 1]])
    );
}

#[test]
fn neighbourhood_collectives_and_window_epochs_are_communication() {
    let folder = Folder::new();
    record(&folder, &[&folder.build_with("mpicc", "tests/programs/mpi/neighbours.c", &[])]);
    for (rank, along_edge) in [(0, "12 0"), (1, "0 12")] {
        let expected = format!(
            "Cart_create 1 0 0, Ineighbor_allgather 1 16 32, Neighbor_alltoall 1 80 80, Neighbor_alltoallv 1 {along_edge}, \
             Put 1 32 0, Wait 1 0 0, Win_flush_all 1 0 0, Win_lock_all 1 0 0, Win_unlock_all 1 0 0"
        );
        assert_eq!(calls(&folder, rank), expected);
    }
}

#[test]
fn both_fortran_modules_are_counted_once_at_the_programs_lines() {
    let (folder, source) = (Folder::new(), "tests/programs/mpi/calls.F90");
    for flags in [&[][..], &["-DMODERN"]] {
        record(&folder, &[&folder.build_with("mpif90", source, flags)]);
        let expected =
            "Allreduce 1 16 16, Barrier 1 0 0, Irecv 3 0 240, Pcontrol 2 0 0, Send 3 240 0, Wait 3 0 0";
        assert_eq!([calls(&folder, 0), calls(&folder, 1)], [expected; 2], "{flags:?}");
        for (function, mark) in [("MPI_Send", "! SEND"), ("MPI_Barrier", "! BARRIER")] {
            let line = folder.number(&format!("SELECT line FROM mpi_calls WHERE function = '{function}'"));
            assert_eq!(line as u64, marked_line(source, mark), "{flags:?}");
        }
        assert_eq!(folder.json("report", &[])["sections"]["efficiency"]["intervals"][0]["number"], 4);
    }
}

#[test]
fn the_time_of_the_run_and_of_each_interval_adds_up() {
    let folder = Folder::new();
    record(&folder, &[&folder.build_with("mpicc", UNEVEN, &[]), "0.3", "late"]);
    let section = &folder.json("report", &[])["sections"]["efficiency"];
    let [first, second] = &section["intervals"].as_array().unwrap()[..] else { panic!("{section}") };
    [section, first, second].into_iter().for_each(check_sums);
    assert_eq!(first["line"], marked_line(UNEVEN, "OPENS"));
    // A busy machine only lengthens these.
    let seconds = |split: &Value, rank: usize, part: &str| split["workers"][rank][part].as_f64().unwrap();
    assert!(
        seconds(first, 0, "productive_seconds") >= 0.299 && seconds(first, 1, "productive_seconds") >= 0.149
    );
    assert!(seconds(second, 1, "overlap_seconds") >= 0.029 && seconds(second, 0, "overlap_seconds") == 0.0);
    assert!(section["waiting_seconds"].as_f64().unwrap() > 0.0);
    let page = text(&succeed(&mut folder.stridescope(&["report", "-o", "-"])).stdout);
    assert!(page.contains(">rank 1<") && page.contains("Interval 2"));

    merge(&folder, &["app.1.db"]);
    assert_eq!(folder.json("report", &[])["sections"]["efficiency"]["absent_ranks"], json!([0]));
}

#[test]
fn a_rank_that_is_killed_keeps_its_calls_and_is_named() {
    let folder = Folder::new();
    let program = folder.build_with("mpicc", UNEVEN, &[]);
    assert!(!two_ranks(&folder, TIMED, &[&program, "0.05", "die"]).output().unwrap().status.success());
    let said = merge(&folder, &["app.0.db", "app.1.db"]);
    assert!(said.contains("rank 1 did not reach MPI_Finalize") && said.contains("rank 0"), "{said}");
    assert_eq!(calls(&folder, 1), "Barrier 2 0 0, Pcontrol 2 0 0");
}

#[test]
fn a_launcher_inside_the_trace_needs_no_merge() {
    let folder = Folder::new();
    folder.trace(
        TIMED,
        &["mpirun", "-n", "2", &folder.build_with("mpicc", "samples/mpi/trapezoid.c", &[]), "9000000"],
    );
    assert_eq!([calls(&folder, 0), calls(&folder, 1)], ["Reduce 1 8 8", "Reduce 1 8 0"]);
    check_sums(&folder.json("report", &[])["sections"]["efficiency"]);
}

#[test]
fn a_missing_broken_or_foreign_mpicc_is_explained() {
    let folder = Folder::new();
    assert!(folder.trace(TIMED, &["true"]).contains("saw no MPI_Init"));
    let trace = |program: &str| folder.stridescope(&["trace", "--mpi", "--", program]);
    assert!(refusal(trace("true").env("MPICC", "./none"), 125).contains("MPICC is `./none`"));
    folder.script("broken", "echo 'error: no mpi.h' >&2; exit 1");
    assert!(refusal(trace("true").env("MPICC", "./broken"), 125).contains("no mpi.h"));

    // A program may name only a language's bindings, or only a library that uses MPI.
    let library = |name: &str, needs: &[&str]| {
        let mut command = folder.command("gcc");
        command.arg(project_file("tests/programs/plugin.c")).args(["-shared", "-fPIC", "-Wl,--no-as-needed"]);
        succeed(command.args(["-o", name]).args(needs));
    };
    library("./libmpi.so.40", &[]);
    library("./libmpi_usempif08.so.40", &[]);
    library("./libsolver.so", &["./libmpi.so.40"]);
    for name in ["./libmpi.so.40", "./libmpi_usempif08.so.40", "./libsolver.so"] {
        let program = folder.build("samples/matmul.c", &["-Wl,--no-as-needed", name]);
        assert!(refusal(&mut trace(&program), 125).contains("another MPI library"), "{name}");
        assert!(refusal(trace("env").arg(&program), 125).contains("another MPI library"), "{name}");
    }
}

#[test]
fn the_wrapper_writes_to_no_file_but_its_record() {
    let folder = Folder::new();
    let program = folder.build_with("mpicc", "samples/mpi/trapezoid.c", &[]);
    // The second has the record's size.
    let script = format!(
        "echo notes > small; cp small large; truncate -r $STRIDESCOPE_MPI_RECORD large
         for file in small large; do STRIDESCOPE_MPI_RECORD=$file {program} 100 || exit; done"
    );
    assert!(folder.trace(TIMED, &["sh", "-c", &script]).contains("saw no MPI_Init"));
    assert_eq!(std::fs::read(folder.join("small")).unwrap(), b"notes\n");
    let start = succeed(folder.command("head").args(["-c", "64", "large"])).stdout;
    assert_eq!(start, [&b"notes\n"[..], &[0; 58]].concat());
}

#[test]
fn openmp_threads_get_the_same_split() {
    let folder = Folder::new();
    folder.trace(&["--backend", "native"], &[&folder.build("samples/heat.c", &["-fopenmp"]), "1500"]);
    let section = &folder.json("report", &[])["sections"]["efficiency"];
    assert_eq!(section["workers"].as_array().map(Vec::len), Some(2), "{section}");
    check_sums(section);
}

#[test]
fn a_study_sweeps_ranks_through_its_launcher() {
    if std::thread::available_parallelism().unwrap().get() < 2 {
        return crate::support::say_skipped("the model needs two cores");
    }
    let folder = Folder::new();
    std::fs::copy(project_file(JACOBI), folder.join("jacobi.c")).unwrap();
    let plan = r#"
        build = "mpicc -O2 -g jacobi.c -o {exe}"
        run = "{exe} {size} 4"
        launcher = "mpirun -n {ranks}"
        ranks = [2]
        sizes = [100, 200, 400]
        repeats = 1
        predict_counts = [8]
        target = { latency = 1e-6, power = 2 }
    "#;
    std::fs::write(folder.join("stridescope.toml"), plan).unwrap();
    succeed(&mut folder.stridescope(&["study", "--only", "ranks,efficiency,model"]));
    let sections = &folder.json("report", &[])["sections"];
    let [ranks, efficiency, model] = ["ranks", "efficiency", "model"].map(|name| &sections[name]);
    for section in [ranks, efficiency, model] {
        assert_eq!(section["status"], "ok", "{}", section["reason"]);
    }
    assert_eq!([&ranks["points"][0]["p"], &ranks["points"][1]["p"]], [1, 2]);
    check_sums(efficiency);
    assert!(efficiency["insufficient_parallelism_seconds"].is_number());
    assert_eq!((model["points"].as_array().unwrap().len(), &model["forms_differ"]), (6, &json!(false)));
    assert!(model["conclusion"].as_str().unwrap().contains("held-out"));
    let printed: String =
        folder.column("SELECT stdout FROM study_commands WHERE stdout LIKE 'pingpong%'").remove(0);
    assert_eq!(printed.lines().count(), 12);
    // On a busy machine every message takes one time slice.
    assert_ne!(model["network"]["latency_seconds"].is_number(), model["network_note"].is_string());
    assert!(model["predictions"][0]["p"] == 8 && model["predictions"][0]["on_target"]["seconds"].is_number());

    std::fs::write(folder.join("stridescope.toml"), plan.replace("-n {ranks}", "-n 2")).unwrap();
    assert!(refusal(&mut folder.stridescope(&["study"]), 2).contains("put {ranks} in `launcher`"));
}
