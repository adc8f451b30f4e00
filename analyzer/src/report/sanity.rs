//! Whether the program builds, runs and repeats itself.

use serde::Serialize;
use stridescope_tracer::study::Purpose;
use stridescope_tracer::study::sections::sanity::Memcheck;

use super::{Input, Section};
use crate::outputs::{Tolerance, first_difference};

const NAME: &str = "sanity";
const MAX_TIMINGS: usize = 20;
/// A bare `time` also names a simulation's clock, so it counts only in a line with one number.
const CLOCK_WORDS: [&str; 12] = [
    "elapsed", "wall", "runtime", "seconds", "secs", "sec", "ms", "took", "gflops", "mflops", "gflop",
    "mflop",
];

/// A check that could not be made is `None`.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Sanity {
    pub builds: Option<bool>,
    pub runs: Option<bool>,
    pub same_output: Option<bool>,
    /// Byte for byte, rather than within the tolerance.
    pub is_identical: bool,
    pub is_silent: bool,
    pub tolerance: f64,
    pub difference: Option<Difference>,
    /// Lines that differ, but only in one number that seems to be a time or a rate.
    pub timings: Vec<Difference>,
    pub memcheck: Option<Memcheck>,
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Difference {
    pub line: usize,
    /// Absent where that run's output had ended.
    pub first: Option<String>,
    pub second: Option<String>,
}

fn is_timing(first: &str, second: &str) -> bool {
    let lower = first.to_lowercase();
    let has = |names: &[&str]| lower.split(|c: char| !c.is_alphabetic()).any(|word| names.contains(&word));
    let numbers = first.split_whitespace().filter(|word| word.contains(|c: char| c.is_ascii_digit())).count();
    let changes = first.split_whitespace().zip(second.split_whitespace()).filter(|(a, b)| a != b).count();
    changes == 1 && (has(&CLOCK_WORDS) || (numbers == 1 && (has(&["time"]) || lower.contains("b/s"))))
}

/// The timings, and the first difference that is not one.
fn compare(first: &str, second: &str, mut tolerance: Tolerance) -> (Vec<Difference>, Option<Difference>) {
    let mut timings = Vec::new();
    while let Some(at) = first_difference(first.as_bytes(), second.as_bytes(), &tolerance) {
        let difference = Difference { line: at.line, first: at.expected.clone(), second: at.found.clone() };
        let numeric =
            at.expected.zip(at.found).filter(|_| at.relative.is_some() && timings.len() < MAX_TIMINGS);
        let Some((a, b)) = numeric.filter(|(a, b)| is_timing(a, b)) else {
            return (timings, Some(difference));
        };
        tolerance.ignored.extend([a, b]);
        timings.push(difference);
    }
    (timings, None)
}

fn fault(sanity: &Sanity) -> Option<String> {
    let errors = sanity.memcheck.as_ref().and_then(|memcheck| memcheck.errors.as_ref()?.first());
    let error = errors.map(|error| format!("Memcheck found a fault in {}: {}", error.place, error.message));
    error.or(sanity
        .difference
        .as_ref()
        .map(|at| format!("two runs print different output, from line {}", at.line)))
}

pub(super) fn section(input: &Input) -> Section<Sanity> {
    let section = input.section(NAME, |study, memcheck: Option<Memcheck>| {
        let of = |purpose| study.commands_of(NAME).filter(move |command| command.purpose == purpose);
        // A resumed study may have begun the section twice.
        let runs: Vec<_> = of(Purpose::Check).collect();
        let runs = &runs[runs.len().saturating_sub(2)..];
        let mut tolerance = Tolerance::default();
        tolerance.relative = study.plan.tolerance.unwrap_or(tolerance.relative);
        tolerance.ignored.clone_from(&study.plan.ignore);
        let outputs = match runs {
            [first, second] if first.failure.is_none() && second.failure.is_none() => {
                Some((&first.stdout, &second.stdout))
            }
            _ => None,
        };
        let (timings, difference) =
            outputs.map(|(first, second)| compare(first, second, tolerance.clone())).unwrap_or_default();
        Some(Sanity {
            builds: study.plan.build.as_ref().map(|_| !runs.is_empty()),
            runs: (!runs.is_empty()).then_some(outputs.is_some()),
            same_output: outputs.map(|_| difference.is_none()),
            is_identical: outputs.is_some_and(|(first, second)| first == second),
            is_silent: outputs.is_some_and(|(first, second)| first.is_empty() && second.is_empty()),
            tolerance: tolerance.relative,
            difference,
            timings,
            memcheck,
        })
    });
    section.failing_if(fault)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_clock_may_differ_and_a_result_may_not() {
        let lines = |first, second| {
            let (timings, difference) = compare(first, second, Tolerance::default());
            (timings.iter().map(|at| at.line).collect::<Vec<_>>(), difference.map(|at| at.line))
        };
        assert_eq!(
            lines("time 0.5\nsum 7\nstep 3 took 12 ms", "time 0.6\nsum 7\nstep 3 took 13 ms"),
            (vec![1, 3], None)
        );
        assert_eq!(lines("Elapsed: 1.5s\nsum 7", "Elapsed: 1.7s\nsum 8"), (vec![1], Some(2)));
        assert_eq!(lines("time 0.5 energy 3.1", "time 0.5 energy 3.2"), (vec![], Some(1)));
        assert_eq!(lines("sum 7 in 2.0 seconds", "sum 8 in 2.1 seconds"), (vec![], Some(1)));
    }
}
