//! Counts for each thread, imbalance, false and true sharing, and data races.

use serde_json::{Value, json};

use crate::corpus::{cases, list};
use crate::support::{DB, Folder, line_of, marked_line, marked_lines, succeed, text};

const SHARING: &str = "tests/programs/sharing.c";
const REGIONS: &str = "tests/programs/regions.c";

fn analysis(folder: &Folder, program: &[&str]) -> Value {
    folder.trace(&[], program);
    folder.json("analyze", &[])
}

fn printed(folder: &Folder, command: &str) -> String {
    let output = text(&succeed(&mut folder.stridescope(&[command, DB])).stdout);
    output.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Among the findings and the notes.
fn false_sharing(analysis: &Value) -> Vec<&Value> {
    let all = list(analysis, "findings").iter().chain(list(analysis, "notes"));
    all.filter(|finding| finding["kind"] == "false-sharing").collect()
}

#[track_caller]
fn loop_at(analysis: &Value, lines: std::ops::RangeInclusive<u64>) -> &Value {
    let is_it = |each: &&Value| each["line"].as_u64().is_some_and(|line| lines.contains(&line));
    list(&analysis["threads"], "loops")
        .iter()
        .find(is_it)
        .unwrap_or_else(|| panic!("{:#}", analysis["threads"]))
}

#[test]
fn false_sharing_is_found_with_its_fields_threads_and_padding_and_not_in_the_twin() {
    let known = [
        ("fs_counters.c", "`packed[0].bytes`", "`packed[1].bytes`", "threads 2, 3 ", "add 56 bytes"),
        ("fs_histogram.c", "`packed[0].bins[0]`", "`packed[1].bins[0]`", "threads 1, 2 ", "add 48 bytes"),
    ];
    for (name, first, second, threads, padding) in known {
        let (folder, case) = (Folder::new(), cases().into_iter().find(|case| case.name() == name).unwrap());
        let program = case.build(&folder, None, &[]);
        let before = analysis(&folder, &[&program, "before", "10000"]);
        assert_eq!(case.fault(&before), None, "{:#}", before["findings"]);
        let said = printed(&folder, "analyze");
        assert!([first, second, threads, padding].iter().all(|part| said.contains(part)), "{said}");
        let after = analysis(&folder, &[&program, "after", "10000"]);
        assert!(false_sharing(&after).is_empty(), "{:#}", after["findings"]);
    }
}

#[test]
fn only_threads_that_keep_writing_different_bytes_of_a_line_at_once_share_it_falsely() {
    let folder = Folder::new();
    let program = folder.build(SHARING, &[]);
    for (pattern, names) in
        [("count", ["`slots[0]`", "`slots[1]`"]), ("fields", ["`books.debits`", "`books.credits`"])]
    {
        let analysis = analysis(&folder, &[&program, pattern]);
        let [finding] = false_sharing(&analysis)[..] else { panic!("{pattern}: {analysis:#}") };
        assert!(
            names.iter().all(|name| finding["details"][0].as_str().unwrap().contains(name)),
            "{finding:#}"
        );
        assert_eq!(analysis["threads"]["true_sharing"], json!([]));
    }
    for pattern in ["read_only", "edges", "busy_edges", "turns", "apart", "same_bytes"] {
        let analysis = analysis(&folder, &[&program, pattern]);
        assert!(false_sharing(&analysis).is_empty(), "{pattern}: {:#?}", false_sharing(&analysis));
        let shared = list(&analysis["threads"], "true_sharing");
        let shared: Vec<Value> =
            shared.iter().map(|each| json!([each["line"], each["data"], each["threads"]])).collect();
        let expected =
            (pattern == "same_bytes").then(|| json!([marked_line(SHARING, "TOTAL"), "`total`", [2, 3]]));
        assert_eq!(shared, Vec::from_iter(expected), "{pattern}");
    }
}

#[test]
fn threads_that_take_turns_share_nothing_and_brief_ones_that_start_together_do() {
    let folder = Folder::new();
    let is_found = |program: &[&str]| !false_sharing(&analysis(&folder, program)).is_empty();
    let program = folder.build("tests/programs/turns.c", &[]);
    for [turns, updates] in [["1", "20000"], ["1", "1000000"], ["20", "20000"]] {
        for how in ["mutex", "spin_lock", "pipe", "futex", "flag", "sleep", "joined", "around"] {
            assert!(!is_found(&[&program, how, turns, updates]), "{how} {turns} {updates}");
        }
        for how in ["together", "brief_lock"] {
            assert!(is_found(&[&program, how, turns, updates]), "{how} {turns} {updates}");
        }
    }
    let program = folder.build("tests/programs/futures.cpp", &[]);
    assert!(is_found(&[&program]) && !is_found(&[&program, "apart"]));
    let program = folder.build("tests/programs/turns.rs", &[]);
    for how in ["together", "channel", "mutex", "scopes"] {
        for updates in ["50000", "1000000"] {
            assert_eq!(is_found(&[&program, how, updates]), how == "together", "Rust's {how} {updates}");
        }
    }
}

#[test]
fn each_thread_has_its_exact_counts_its_share_of_a_loop_and_its_clusters() {
    let folder = Folder::new();
    folder.trace(&["--every", "1"], &[&folder.build(SHARING, &[]), "uneven"]);
    let analysis = folder.json("analyze", &[]);
    let counts = |analysis: &Value| -> Vec<Value> {
        let row = |each: &Value| {
            json!([each["thread"], each["accesses"], each["misses"]["L1"], each["misses"]["L2"]])
        };
        list(&analysis["threads"], "counts").iter().map(row).collect()
    };
    let in_rows: Vec<String> = folder.column(
        "SELECT json_array(thread, count(*), sum(missed_levels > 0), sum(missed_levels > 1)) FROM accesses GROUP BY thread",
    );
    assert!(in_rows.len() == 3 && counts(&analysis).iter().map(Value::to_string).eq(in_rows), "{analysis:#}");
    let sum = |key: &str| {
        list(&analysis["threads"], "counts").iter().map(|each| each[key].as_i64().unwrap()).sum::<i64>()
    };
    assert_eq!(sum("instructions"), folder.number("SELECT instructions FROM processes"));
    assert_eq!(sum("tlb_misses"), analysis["totals"]["tlb_misses"]);
    assert_eq!(line_of(&analysis, SHARING, "UNEVEN")["accesses"], 800_000);

    // Work of 1 and 3 leaves 2 of 6 parts idle.
    let line = marked_line(SHARING, "UNEVEN");
    assert!((loop_at(&analysis, line..=line)["imbalance"].as_f64().unwrap() - 1.0 / 3.0).abs() < 0.001);
    // Threads are numbered as they start, and either may be first.
    let busiest = folder.number("SELECT thread FROM threads ORDER BY accesses DESC");
    assert!(printed(&folder, "analyze").contains(&format!("wait 33% of the time: thread {busiest} runs")));
    let clusters = folder.json("clusters", &[]);
    assert_eq!(clusters["clusters"][0]["threads"][0]["thread"], busiest, "{clusters:#}");

    // A file without the whole stream's counts has them from its rows.
    rusqlite::Connection::open(folder.join(DB)).unwrap().execute("DELETE FROM threads", []).unwrap();
    assert_eq!(counts(&folder.json("analyze", &[])), counts(&analysis));
}

#[test]
fn one_thread_gets_no_word_on_threads() {
    let folder = Folder::new();
    let program = folder.build("samples/heat.c", &["-fopenmp"]);
    succeed(folder.stridescope(&["trace", "--", &program, "50"]).env("OMP_NUM_THREADS", "1"));
    assert_eq!(folder.json("analyze", &[])["threads"], Value::Null);
    assert!(!printed(&folder, "analyze").to_lowercase().contains("threads"));
}

fn lines_of_dependences(analysis: &Value) -> Vec<u64> {
    let found = list(&analysis["threads"], "dependences").iter();
    let mut lines: Vec<u64> = found.map(|each| each["write"]["line"].as_u64().unwrap()).collect();
    lines.sort_unstable();
    lines
}

#[test]
fn openmp_regions_show_their_imbalance_and_only_their_data_races() {
    for (compiler, level) in [("gcc", "-O0"), ("gcc", "-O3"), ("clang", "-O0"), ("clang", "-O2")] {
        let folder = Folder::new();
        let analysis = analysis(&folder, &[&folder.build_with(compiler, REGIONS, &["-fopenmp", level])]);
        let threads = &analysis["threads"];
        assert_eq!(
            lines_of_dependences(&analysis),
            marked_lines(REGIONS, "RACE"),
            "{compiler} {level}: {threads:#}"
        );
        assert_eq!(threads["limits"], json!([]), "{compiler} {level}");
        let imbalance = |mark: &str| {
            let line = marked_line(REGIONS, mark);
            loop_at(&analysis, line..=line + 1)["imbalance"].as_f64().unwrap()
        };
        // The halves of a triangle hold 1 and 3 parts of it.
        assert!(
            (imbalance("TRIANGLE") - 1.0 / 3.0).abs() < 0.02 && imbalance("SQUARE") < 0.02,
            "{threads:#}"
        );
        assert!(list(threads, "loops").iter().any(|each| each["imbalance"].is_null()), "{threads:#}");
    }
}

#[test]
fn a_fortran_dependence_names_its_element_and_needs_the_source() {
    const SOURCE: &str = "tests/programs/regions.f90";
    let folder = Folder::new();
    let found = analysis(&folder, &[&folder.build(SOURCE, &["-fopenmp", "-O0"])]);
    assert_eq!(lines_of_dependences(&found), [marked_line(SOURCE, "RACE")], "{:#}", found["threads"]);
    assert!(printed(&folder, "analyze").contains("writes `shared_data::grid(3, 2)`, and thread"));

    let bare = analysis(&folder, &[&folder.build(SOURCE, &["-fopenmp", "-s"])]);
    assert_eq!(bare["threads"]["dependences"], json!([]));
    assert!(bare["threads"]["limits"][0].as_str().unwrap().contains("needs its source"), "{bare:#}");
}
