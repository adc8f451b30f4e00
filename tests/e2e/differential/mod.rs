//! Generates loops in C, traces them, applies each plan that is advised, and compares the results.

mod apply;
mod features;
mod generate;
mod rewritten;
mod tree;

use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::Value;

use super::support::{DB, Folder, succeed, text};
use tree::{Kernel, program};

/// Without debug information, only a function of its own names a kernel.
const BUILDS: [&str; 7] = [
    "gcc -O0 -g",
    "gcc -O1 -g",
    "gcc -O2 -g",
    "gcc -O3 -g",
    "gcc -O3 -march=haswell -g",
    "clang -O2 -g",
    "gcc -O2 -g0 -DINLINE=APART",
];
/// So many kernels share one executable and one trace.
pub const BATCH: usize = 8;
/// The kernels' small matrices overflow it.
const CACHE: &str = "L1=4K:8:64,L2=16K:8:64";
/// Each part of the proof, and words that its objections have.
pub const PROOFS: [(&str, &[&str]); 5] = [
    ("memory", &["(distance ", "may touch the same element", "do not follow the loops"]),
    ("scalars", &["is carried", "which one is last"]),
    ("exits", &["left early"]),
    ("calls", &["whose effects were not checked"]),
    ("code between loops", &["needs the earlier loop to have ended"]),
];

#[derive(Default)]
pub struct Outcome {
    pub kernels: usize,
    pub cleared_plans: usize,
    /// The cleared plans that the product's rewrites made, and why they declined the others.
    pub rewritten: usize,
    pub declined: Vec<String>,
    /// Cleared plans that changed the results, or could not be followed.
    pub faults: Vec<String>,
    /// For each build: the kernels that are legal by construction, and how many of them were cleared.
    pub legal: BTreeMap<&'static str, (usize, usize)>,
    pub uncleared: Vec<String>,
    /// For each part of the proof: the plans that only it refused, and that do change the results.
    pub saved_by: BTreeMap<&'static str, usize>,
}

fn build(folder: &Folder, command: &str, name: &str, kernels: &mut [Kernel]) -> BTreeMap<String, String> {
    let (source, mut words) = (format!("{name}.c"), command.split(' '));
    std::fs::write(folder.join(&source), program(kernels)).unwrap();
    succeed(folder.command(words.next().unwrap()).args(words).args([
        "-w",
        "-ffp-contract=off",
        &source,
        "-lm",
        "-o",
        name,
    ]));
    let hashes = text(&succeed(folder.command(&format!("./{name}")).arg("check")).stdout);
    hashes
        .lines()
        .filter_map(|line| line.split_once(' '))
        .map(|(name, hash)| (name.into(), hash.into()))
        .collect()
}

impl Outcome {
    /// Of the legal kernels.
    pub fn cleared_share(&self) -> f64 {
        let (all, cleared) = self.legal.values().fold((0, 0), |sums, own| (sums.0 + own.0, sums.1 + own.1));
        cleared as f64 / all as f64
    }

    fn add_batch(&mut self, batch: usize) {
        let (folder, command) = (Folder::new(), BUILDS[batch % BUILDS.len()]);
        let mut kernels: Vec<Kernel> = (batch * BATCH..(batch + 1) * BATCH).map(generate::kernel).collect();
        let expected = build(&folder, command, "original", &mut kernels);
        succeed(&mut folder.stridescope(&["trace", "--cache", CACHE, "-o", DB, "--", "./original"]));
        self.add_rewrites(&folder, command);
        let analysis = folder.json("analyze", &[]);
        let findings: Vec<&Value> = ["findings", "notes"]
            .iter()
            .flat_map(|key| analysis[key].as_array().unwrap())
            .filter(|own| apply::reorders(own))
            .collect();
        let is_cleared = |finding: &Value| finding["legality"] == "no-dependence-seen";
        let (mut variants, mut origins) = (Vec::new(), Vec::new());
        for kernel in &kernels {
            let own: Vec<&Value> =
                findings.iter().copied().filter(|finding| finding["function"] == *kernel.name).collect();
            let about = format!("{} {:?} with {command}", kernel.name, kernel.features);
            if kernel.is_legal {
                let has_cleared =
                    own.iter().any(|finding| is_cleared(finding) && finding["kind"] != "unroll");
                let counts = self.legal.entry(command).or_default();
                *counts = (counts.0 + 1, counts.1 + usize::from(has_cleared));
                self.uncleared.extend((!has_cleared).then(|| {
                    format!("{about}: {}", own.first().map_or(&Value::Null, |own| &own["evidence"]))
                }));
            }
            for &finding in &own {
                self.cleared_plans += usize::from(is_cleared(finding));
                match apply::applied(kernel, finding, &own) {
                    Some(variant) => {
                        variants.push(Kernel { name: format!("v{}", variants.len()), ..variant })
                    }
                    None if is_cleared(finding) => {
                        self.faults.push(format!("{about}: cannot follow {}", finding["steps"]))
                    }
                    None => {}
                }
                origins.resize(variants.len(), (kernel, finding, about.clone()));
            }
        }
        let hashes = build(&folder, "gcc -O0", "changed", &mut variants);
        for (_, (_, finding, about)) in variants
            .iter()
            .zip(origins)
            .filter(|(variant, (kernel, ..))| hashes[&variant.name] != expected[&kernel.name])
        {
            self.faults.extend(
                is_cleared(finding).then(|| format!("{about}: other results after {}", finding["steps"])),
            );
            let evidence = finding["evidence"].as_array().unwrap();
            let is_alone = |words: &[&str]| {
                evidence.iter().all(|reason| words.iter().any(|word| reason.as_str().unwrap().contains(word)))
            };
            PROOFS
                .iter()
                .filter(|(_, words)| !is_cleared(finding) && is_alone(words))
                .for_each(|(proof, _)| *self.saved_by.entry(proof).or_default() += 1);
        }
        self.kernels += kernels.len();
    }

    /// A batch's number is its seed.
    pub fn of(batches: Range<usize>) -> Self {
        let mut outcome = Self::default();
        batches.for_each(|batch| outcome.add_batch(batch));
        outcome
    }
}
