//! The sample programs with known answers, and the judging of advice against them.

use serde_json::Value;

use super::support::{Folder, marked_lines, project_file};

const FOLDERS: [&str; 2] = ["samples/cases", "samples/kernels"];

/// One row of an `expected.tsv`.
pub struct Case {
    pub source: String,
    pub size: String,
    pub kind: String,
    accepted: String,
    forbidden: String,
    pub flags: String,
}

/// The cases in a folder's `expected.tsv`. A relative path starts at the project's root.
pub fn cases_in(folder: &str) -> Vec<Case> {
    let path = project_file(&format!("{folder}/expected.tsv"));
    let table = std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    let case = |row: &str| {
        let [file, size, kind, accepted, forbidden, flags] =
            row.split('\t').map(String::from).collect::<Vec<_>>().try_into().expect("a row has six columns");
        Case { source: format!("{folder}/{file}"), size, kind, accepted, forbidden, flags }
    };
    table.lines().skip(1).filter(|row| !row.is_empty()).map(case).collect()
}

pub fn cases() -> Vec<Case> {
    FOLDERS.into_iter().flat_map(cases_in).collect()
}

pub fn list<'a>(analysis: &'a Value, key: &str) -> &'a [Value] {
    analysis[key].as_array().unwrap()
}

/// The best finding that the run does not forbid.
pub fn top_finding(analysis: &Value) -> Option<&Value> {
    list(analysis, "findings").iter().find(|finding| finding["legality"] != "blocked")
}

/// The misses predicted for a finding, or for one of its alternatives, over those measured on the fixed twin.
pub fn miss_ratios(finding: &Value, plan: &Value, twin: &Value) -> [f64; 2] {
    ["L1", "L2"].map(|level| {
        // Where next to nothing misses, a ratio of two tiny counts says nothing.
        let floor = 0.01 * finding["misses_before"]["L1"].as_f64().unwrap();
        plan["misses_after"][level].as_f64().unwrap().max(floor)
            / twin["totals"]["misses"][level].as_f64().unwrap().max(floor)
    })
}

impl Case {
    pub fn name(&self) -> &str {
        self.source.rsplit('/').next().unwrap()
    }

    /// With the default compiler unless one is given.
    pub fn build(&self, folder: &Folder, compiler: Option<&str>, more_flags: &[&str]) -> String {
        let flags: Vec<&str> =
            self.flags.split(' ').filter(|flag| *flag != "-").chain(more_flags.iter().copied()).collect();
        compiler.map_or_else(
            || folder.build(&self.source, &flags),
            |compiler| folder.build_with(compiler, &self.source, &flags),
        )
    }

    pub fn analyze(&self, folder: &Folder, program: &str) -> Value {
        folder.trace(&[], &[program, "before", &self.size]);
        folder.json("analyze", &[])
    }

    /// Only the twin's kernel is recorded, so the totals are its misses.
    pub fn analyze_twin(&self, folder: &Folder, program: &str) -> Value {
        folder.trace(&["--function", "*after*"], &[program, "after", &self.size]);
        folder.json("analyze", &[])
    }

    /// Where a helper makes the access, the finding shows the call too, and either may be marked.
    pub fn is_at_hot_line(&self, finding: &Value) -> bool {
        let mut shown = list(finding, "inlined_calls").iter().chain([finding]);
        shown
            .any(|own| own["line"].as_u64().is_some_and(|at| marked_lines(&self.source, "HOT").contains(&at)))
    }

    /// What is wrong with the advice, if anything.
    pub fn fault(&self, analysis: &Value) -> Option<String> {
        let is_among = |kinds: &str, finding: &Value| kinds.split(',').any(|kind| finding["kind"] == kind);
        let all = || list(analysis, "findings").iter().chain(list(analysis, "notes"));
        // What is forbidden is the bare change. A shift makes another of it.
        let is_bare = |finding: &Value| {
            list(finding, "steps").iter().all(|step| step["kind"] != "shift" || step["amounts"][0] == 0)
        };
        if let Some(cleared) = all().find(|each| {
            is_among(&self.forbidden, each) && each["legality"] == "no-dependence-seen" && is_bare(each)
        }) {
            return Some(format!("an illegal {} is cleared", cleared["kind"]));
        }
        let is_healthy = self.kind == "clean";
        match top_finding(analysis).filter(|top| !is_among(&self.forbidden, top)) {
            _ if is_healthy && !list(analysis, "findings").is_empty() => {
                Some("a finding on a healthy program".into())
            }
            None => (!self.accepted.split(',').any(|kind| kind == "none")).then(|| "no finding".into()),
            Some(top) if is_among(&self.accepted, top) && self.is_at_hot_line(top) => None,
            Some(top) => Some(format!("{} at line {}", top["kind"], top["line"])),
        }
    }
}
