//! Other people's files, against their published or independently counted answers.
//!
//! Their licences keep them out of the project. A test says that it skipped unless
//! `STRIDESCOPE_TEST_FORMATS` names a folder that has its file.

use serde_json::{Value, json};

use crate::import::{check_round_trip, import};
use crate::support::{Folder, published_file, refusal, succeed, text};

fn published(name: &str) -> Option<String> {
    published_file(name).map(|path| path.display().to_string())
}

/// Loads, stores and modifies.
fn types(folder: &Folder) -> [i64; 3] {
    let sum = |name| format!("SELECT coalesce(sum(accesses), 0) FROM sites WHERE access_type = '{name}'");
    ["load", "store", "modify"].map(|name| folder.number(&sum(name)))
}

#[test]
fn cachelab_traces_have_their_published_misses() {
    for (name, records, (set_bits, ways, line_bits), hits, misses, evictions) in [
        ("yi2.trace", [9, 6, 1], (1, 1, 1), 9, 8, 6),
        ("yi.trace", [4, 1, 2], (4, 2, 4), 4, 5, 2),
        ("dave.trace", [2, 3, 0], (2, 1, 4), 2, 3, 1),
        ("trans.trace", [156, 42, 20], (2, 1, 3), 167, 71, 67),
        ("trans.trace", [156, 42, 20], (2, 2, 3), 201, 37, 29),
        ("trans.trace", [156, 42, 20], (2, 4, 3), 212, 26, 10),
        ("trans.trace", [156, 42, 20], (5, 1, 5), 231, 7, 0),
        ("transpose-f1.trace", [4090, 4089, 0], (5, 1, 5), 6266, 1913, 1881),
        ("long-dataonly.trace.xz", [230_025, 37_963, 0], (5, 1, 5), 246_213, 21_775, 21_743),
    ] {
        let (Some(file), folder) = (published(&format!("cachelab-{name}")), Folder::new()) else { return };
        let cache = format!("L1={}:{ways}:{}", ways << (set_bits + line_bits), 1 << line_bits);
        succeed(&mut folder.stridescope(&["import", &file, "--cache", &cache, "--every", "1"]));
        assert_eq!(types(&folder), records, "{name}");
        let found = folder.number("SELECT sum(misses) FROM site_misses");
        // The published hits count a modify twice.
        let found_hits = folder.number("SELECT accesses FROM processes") + records[2] - found;
        assert_eq!((found_hits, found), (hits, misses), "{name} with {cache}");
        // A miss evicts unless it fills an empty way, and the rows say how many ways were ever filled.
        let filled = folder.number(&format!(
            "SELECT sum(filled) FROM (SELECT min({ways}, count(DISTINCT data_address >> {line_bits})) AS filled
             FROM accesses GROUP BY (data_address >> {line_bits}) % (1 << {set_bits}))"
        ));
        assert_eq!(found - filled, evictions, "{name} with {cache}");
    }
}

#[test]
fn text_traces_and_page_fault_files_have_their_records() {
    for (name, records, threads, is_complete) in [
        ("local-lackey-3.19-tiny.log", [16, 16, 16], 0, true),
        ("pinatrace-full.out.xz", [26_312, 14_196, 0], 0, true),
        ("pinatrace-head5000.out", [1982, 3018, 0], 0, false),
        ("pinatrace-tid-variant.out", [62, 1, 0], 4, true),
        ("riscv-no-time.csv", [85, 17, 0], 0, true),
        ("cc1.din", [1571, 829, 0], 0, true),
        ("intel-perf7-mem-record.txt", [2, 3, 0], 1, true),
    ] {
        let (Some(file), folder) = (published(name), Folder::new()) else { return };
        let analysis = import(&folder, &file, &[]);
        assert_eq!((types(&folder), &analysis["complete"]), (records, &is_complete.into()), "{name}");
        assert_eq!(folder.number("SELECT count(DISTINCT thread) FROM accesses"), threads, "{name}");
        assert!(!analysis["warnings"].to_string().contains("skipped"), "{name}");
        if name.starts_with("intel") {
            // The file is not in order of time.
            assert_eq!(
                folder.column::<Option<i64>>("SELECT latency_cycles FROM accesses"),
                [None, Some(318), Some(162), None, Some(158)]
            );
            assert_eq!(folder.column::<i64>("SELECT time FROM accesses LIMIT 2"), [0, 2_805_000]);
            assert_eq!(analysis["lines"][0]["function"], "__strlen_evex");
        } else if name.starts_with("local") {
            assert_eq!(folder.number("SELECT instructions FROM processes"), 250);
        }
        check_round_trip(&folder);
    }
    let (Some(file), folder) = (published("local-page-faults.script.txt"), Folder::new()) else { return };
    let analysis = import(&folder, &file, &[]);
    assert_eq!(analysis["totals"]["rows"], 65);
    // The other 37 lines are side-band events: none is skipped, both forks are threads, and the last name holds.
    assert!(!analysis["warnings"].to_string().contains("skipped"));
    assert_eq!(folder.column::<String>("SELECT program || ' ' || threads FROM processes"), ["a 3"]);
    assert_eq!(
        folder.column::<String>("SELECT path FROM modules ORDER BY path"),
        [
            "/home/user/a",
            "/usr/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2",
            "/usr/lib/x86_64-linux-gnu/libc.so.6",
            "kernel"
        ]
    );
    assert_eq!(
        folder.number("SELECT count(access_type) + count(latency_cycles) + count(served_by) FROM accesses"),
        0
    );
}

#[test]
fn the_pebs_recording_reads_alike_in_its_four_forms() {
    let mut first: Option<Vec<String>> = None;
    for form in ["perf.data.gz", "script.txt", "script-default.txt", "mem-D.txt"] {
        let (Some(file), folder) = (published(&format!("intel-skylake-loadlat.{form}")), Folder::new())
        else {
            return;
        };
        let analysis = import(&folder, &file, &[]);
        let totals = &analysis["totals"];
        assert_eq!(
            (types(&folder), &totals["latency"]["total_cycles"]),
            ([14, 0, 0], &1725.into()),
            "{form}"
        );
        assert_eq!(totals["served_by"], json!({"L1": 4, "LFB": 5, "L2": 1, "L3": 4}), "{form}");
        assert_eq!((&totals["misses"], &analysis["complete"]), (&Value::Null, &true.into()), "{form}");
        assert_eq!(folder.number("SELECT count(DISTINCT thread) FROM accesses"), 12);
        assert_eq!(folder.number("SELECT count(*) FROM accesses WHERE data_address < 0"), 8);
        assert_eq!(folder.number("SELECT data_address FROM accesses"), 0x55ff_ba5c_da08, "{form}");
        let rows = folder.column("SELECT json_array(thread, instruction_address, data_address, latency_cycles, served_by) FROM accesses ORDER BY 1");
        assert_eq!(first.get_or_insert_with(|| rows.clone()), &rows, "{form}");
        let latency = |line: &Value| line["latency"]["total_cycles"].as_u64();
        assert!(analysis["lines"].as_array().unwrap().iter().rev().is_sorted_by_key(latency));
        let report = text(&succeed(&mut folder.stridescope(&["analyze"])).stdout);
        assert!(
            report.starts_with("14 samples") && report.contains("mean latency 123 cycles, served by LFB 36%"),
            "{report}"
        );
        assert_eq!(report.contains("[machdocd]"), form != "script.txt", "{report}");
        check_round_trip(&folder);
    }
}

#[test]
fn listings_without_addresses_are_refused_with_the_perf_command() {
    for name in
        ["intel-data_src-weight", "amd-ibs-data_src", "arm-spe-before-op-field", "arm-spe-with-op-field"]
    {
        let Some(file) = published(&format!("{name}.txt")) else { return };
        let said = refusal(&mut Folder::new().stridescope(&["import", &file]), 2);
        assert!(
            said.contains("no sample with a data address")
                && said.contains("`perf script --ns -G -F pid,tid,time,event,addr,"),
            "{said}"
        );
    }
}
