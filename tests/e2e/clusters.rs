//! `clusters` on real traces.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::{DB, Folder, marked_lines, succeed, text};

const METHODS: [&str; 2] = ["log", "octree"];

fn traced(source: &str, arguments: &[&str]) -> Folder {
    let folder = Folder::new();
    let program = folder.build(source, &[]);
    folder.trace(&[], &[&[program.as_str()], arguments].concat());
    folder
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn address(value: &Value) -> u64 {
    u64::from_str_radix(value.as_str().unwrap().strip_prefix("0x").unwrap(), 16).unwrap()
}

#[test]
fn the_matrix_multiply_gives_its_three_arrays() {
    let folder = traced("samples/matmul.c", &["128"]);
    for method in METHODS {
        let found = folder.json("clusters", &["--method", method]);
        assert_eq!(found["method"], method);
        assert!(list(&found["clusters"]).len() <= 10, "{found:#}");
        let in_multiply = list(&found["clusters"]).iter().filter(|c| c["functions"][0]["name"] == "multiply");
        let mut arrays = Vec::new();
        for cluster in in_multiply {
            assert_eq!(cluster["lines"][0]["line"], marked_lines("samples/matmul.c", "HOT")[0]);
            let [array] = list(&cluster["arrays"]) else { panic!("{cluster:#}") };
            let bytes = address(&cluster["data"][1]) - address(&cluster["data"][0]);
            assert!((126 << 10..128 << 10).contains(&bytes), "{cluster:#}");
            let miss_rate = cluster["misses"]["L1"].as_f64().unwrap() / cluster["accesses"].as_f64().unwrap();
            arrays.push((array["name"].as_str().unwrap().split(' ').next().unwrap(), miss_rate > 0.5));
        }
        arrays.sort_unstable();
        assert_eq!(arrays, [("a", false), ("b", true), ("c", false)], "{method}");
    }
}

#[test]
fn loops_that_could_be_fused_overlap() {
    const SOURCE: &str = "samples/cases/fuse_adam.c";
    let folder = traced(SOURCE, &["before", "200000"]);
    let [scale, accumulate, update] =
        ["g[i] = 0.5", "m[i] = 0.9", "w[i] -="].map(|mark| marked_lines(SOURCE, mark)[0]);
    for method in METHODS {
        let found = folder.json("clusters", &["--method", method, "--function", "before"]);
        let mut sharing = Vec::new();
        for overlap in list(&found["overlaps"]) {
            // Each vector is 1.6 MB, so it has left the 1 MB L2 before the next loop returns to it.
            assert_eq!(overlap["fits"]["L2"], false);
            let members = list(&overlap["clusters"])
                .iter()
                .map(|index| &found["clusters"][index.as_u64().unwrap() as usize]);
            let lines: Vec<u64> =
                members.map(|cluster| cluster["lines"][0]["line"].as_u64().unwrap()).collect();
            sharing.push((&overlap["array"].as_str().unwrap()[..1], lines));
        }
        assert_eq!(sharing[0], ("g", vec![scale, accumulate, update]), "{method}");
        sharing[1..].sort_unstable();
        assert_eq!(sharing[1..], [("m", vec![accumulate, update]), ("w", vec![scale, update])], "{method}");
    }

    let both = folder.json("clusters", &["--agreement", "--function", "before"]);
    assert_eq!(Vec::from_iter(list(&both["matches"]).iter().map(|pair| &pair["agrees"])), [true; 7]);
    let stores =
        folder.json("clusters", &["--function", "before", "--access-type", "store", "--thread", "1"]);
    let written =
        list(&stores["clusters"]).iter().map(|cluster| cluster["lines"][0]["line"].as_u64().unwrap());
    assert_eq!(BTreeSet::from_iter(written), [scale, accumulate, update].into());
    assert_eq!(list(&stores["overlaps"]).len(), 0);

    let printed = |args: &[&str]| text(&succeed(&mut folder.stridescope(args)).stdout);
    let summary = printed(&["analyze", DB, "--all"]);
    let summary = &summary[summary.find("Clusters").unwrap()..];
    assert!(summary[summary.find("Overlaps").unwrap()..].contains("g (fuse_adam.c:"), "{summary}");
    assert!(!summary.contains("0x") && summary.lines().all(|line| line.chars().count() <= 110), "{summary}");
    assert!(printed(&["clusters", DB]).contains(&format!("before fuse_adam.c:{update}")));
    assert!(printed(&["clusters", DB, "--agreement"]).starts_with("The methods agree on "));
    assert!(printed(&["clusters", DB, "--time", "..0", "--thread", "2"]).contains("passes the filters"));
}

#[test]
fn a_bad_option_is_refused_by_name_before_the_file_is_read() {
    let folder = Folder::new();
    for (option, value) in [
        ("--scale", "0"),
        ("--scale", "nan"),
        ("--min-density", "-1"),
        ("--min-percent", "200"),
        ("--depth", "99"),
        ("--depth", "-1"),
        ("--limit", "0"),
        ("--time", "9..3"),
        ("--time", "soon"),
        ("--thread", "0"),
        ("--access-type", "read"),
        ("--method", "kmeans"),
    ] {
        let output = folder.stridescope(&["clusters", DB, option, value]).output().unwrap();
        let message = text(&output.stderr);
        assert_eq!(output.status.code(), Some(2), "{message}");
        assert!(message.lines().next().is_some_and(|line| line.contains(option)), "{message}");
    }
}
