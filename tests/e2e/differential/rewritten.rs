//! Makes the cleared plans with the product's own rewrites, and runs them on other sizes than the traced one.

use std::collections::BTreeMap;
use std::path::Path;

use stridescope_analyzer::advice::{Finding, Legality, candidates};
use stridescope_analyzer::patch::{Change, Patch};
use stridescope_store::TraceFile;

use super::Outcome;
use crate::support::{DB, Folder, succeed, text};

/// A nest's calls add 4 and 8, and those of neighbouring loops 14. So each gets 0, 1, 2, and sizes that no tile divides.
const SIZES: [&str; 9] = ["-14", "-13", "-12", "-8", "-7", "-6", "-3", "29", "57"];
/// The most plans to make for one kernel.
const MAX_PLANS: usize = 3;

fn hashes(folder: &Folder, source: &[u8]) -> Vec<String> {
    std::fs::write(folder.join("rewritten.c"), source).unwrap();
    succeed(folder.command("gcc").args(["-w", "-ffp-contract=off", "rewritten.c", "-lm", "-o", "rewritten"]));
    let run = |size: &&str| {
        let printed = text(
            &succeed(folder.command("./rewritten").args(["check", size]).env("MALLOC_PERTURB_", "77")).stdout,
        );
        Vec::from_iter(printed.lines().map(|line| format!("{line} at size {size}")))
    };
    SIZES.iter().flat_map(run).collect()
}

impl Outcome {
    /// The folder holds `original.c` and its trace.
    pub(super) fn add_rewrites(&mut self, folder: &Folder, command: &str) {
        let (file, original) =
            (TraceFile::open(&folder.join(DB)).unwrap(), std::fs::read(folder.join("original.c")).unwrap());
        let (advice, mut by_kernel) = (candidates(file.facts()), BTreeMap::<_, Vec<&Finding>>::new());
        for own in advice
            .candidates
            .iter()
            .filter(|own| own.legality == Legality::NoDependenceSeen && own.rewrite.is_ok())
        {
            by_kernel.entry(&own.outermost_loop.as_ref().unwrap().function).or_default().push(own);
        }
        // One of each kind comes before a second size of tile.
        for all in by_kernel.values_mut() {
            let kinds = Vec::from_iter(all.iter().map(|own| own.kind));
            let mut earlier = (0..).map(|at| kinds[..at].iter().filter(|own| **own == kinds[at]).count());
            all.sort_by_cached_key(|_| earlier.next());
        }
        let (mut expected, name) = (None, Path::new("original.c"));
        for number in 0..MAX_PLANS {
            let mut patch = Patch::default();
            for finding in by_kernel.values().filter_map(|all| all.get(number)) {
                let change = Change {
                    rewrite: finding.rewrite.as_ref().unwrap(),
                    name,
                    original: &original,
                    traced: &Patch::default(),
                };
                match patch.with(&change).unwrap() {
                    Ok(with) => (patch, self.rewritten) = (with, self.rewritten + 1),
                    Err(reason) => self.declined.push(reason),
                }
            }
            let Some(edited) = patch.files.get(name) else { continue };
            let (expected, found) =
                (expected.get_or_insert_with(|| hashes(folder, &original)), hashes(folder, &edited.current));
            let wrong = expected.iter().zip(&found).find(|(expected, found)| expected != found);
            self.faults.extend(wrong.map(|(own, _)| {
                format!("{own} with {command}: other results after\n{}", text(&patch.unified("")))
            }));
        }
    }
}
