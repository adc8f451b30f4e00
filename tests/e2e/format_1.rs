//! A file of format version 1 opens whole.
//!
//! The last stridescope that wrote that format traced `samples/matmul.c` into `tests/fixtures/format-1.db`, and
//! printed the analysis beside it. Neither file is ever made again.

use serde_json::Value;

use crate::support::{DB, Folder, project_file, succeed, text};

#[test]
fn a_file_of_format_1_keeps_its_rows_totals_and_findings_and_is_not_changed() {
    let (folder, original) =
        (Folder::new(), std::fs::read(project_file("tests/fixtures/format-1.db")).unwrap());
    std::fs::write(folder.join(DB), &original).unwrap();
    assert_eq!(folder.number("PRAGMA user_version"), 1);
    let then: Value =
        serde_json::from_slice(&std::fs::read(project_file("tests/fixtures/format-1.json")).unwrap())
            .unwrap();
    let now = folder.json("analyze", &[]);
    for place in ["/totals", "/lines/0"] {
        for (key, value) in then.pointer(place).unwrap().as_object().unwrap() {
            assert_eq!(&now.pointer(place).unwrap()[key], value, "{place}/{key}");
        }
    }
    for key in ["complete", "command", "cache", "every", "miss_ratio_curves"] {
        assert_eq!(now[key], then[key], "{key}");
    }
    // Predicted gains may improve from release to release.
    let findings = |analysis: &Value| {
        let kept = |finding: &Value| {
            ["kind", "line", "array", "legality", "misses_before"].map(|key| finding[key].clone())
        };
        analysis["findings"].as_array().unwrap().iter().map(kept).collect::<Vec<_>>()
    };
    assert_eq!((findings(&now), findings(&then).len()), (findings(&then), 1));

    let exported = text(&succeed(&mut folder.stridescope(&["export", DB, "--format", "csv"])).stdout);
    let stored: Vec<String> = folder.column(
        "SELECT printf('%d,0x%x,0x%x,%s,%d,%d,%d', time, instruction_address, data_address, access_type, size, thread, process)
         FROM accesses",
    );
    assert!(exported.lines().skip(1).eq(&stored) && then["totals"]["rows"] == stored.len());
    assert!(std::fs::read(folder.join(DB)).unwrap() == original);
}
