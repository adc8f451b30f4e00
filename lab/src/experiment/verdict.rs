//! Judges variants that were built from source: which is fastest, and whether all print the same.

use stridescope_analyzer::compare::{Entrant, Pace, Stage, Trial};
use stridescope_analyzer::outputs::{Agreement, Clocks, Expected, Tolerance};
use stridescope_analyzer::spread::{Spread, differ};

use super::MeasuredVariant;

/// Below this, starting the process is much of the time.
const MIN_TELLING_SECONDS: f64 = 0.02;

fn has_run(variant: &MeasuredVariant) -> bool {
    !variant.series.runs.is_empty()
        && variant.failure.as_ref().is_none_or(|failure| failure.stage == Stage::Trace)
}

fn outputs(variant: &MeasuredVariant) -> Vec<String> {
    variant.series.stdouts().map(|output| output.text()).collect()
}

fn clocks(variant: &MeasuredVariant) -> Clocks {
    Clocks::of(variant.series.runs.iter().map(|run| (run.wall_seconds, run.cpu_seconds)))
}

fn expected_of(reference: &MeasuredVariant, tolerance: &Tolerance, warnings: &mut Vec<String>) -> Expected {
    let expected = Expected::new(&outputs(reference), tolerance).taking(clocks(reference));
    let label = &reference.label;
    if let Some((number, line)) = expected.first_unsteady_line() {
        warnings.push(format!(
            "some numbers change between runs of {label}, so they are not checked; the first is on line {number}: {}",
            line.trim()
        ));
    }
    if expected.is_empty() {
        warnings.push(format!(
            "{label} prints nothing to check the results by; make --run print them, as in '{{exe}} && cat result.txt'"
        ));
    }
    if reference.series.stdouts().any(|output| output.is_cut()) {
        warnings
            .push("the output is very long, so only its start and its end are compared line by line".into());
    }
    expected
}

pub fn judge(variants: &[MeasuredVariant], tolerance: &Tolerance) -> Trial {
    let (reference, mut warnings) = (variants.iter().position(has_run), Vec::new());
    let expected = reference.map(|index| expected_of(&variants[index], tolerance, &mut warnings));
    let reference_seconds = reference.map_or(Vec::new(), |index| variants[index].series.wall_seconds());
    let entrant = |(index, variant): (usize, &MeasuredVariant)| {
        let runs = if has_run(variant) { &variant.series.runs[..] } else { &[] };
        let seconds: Vec<f64> = runs.iter().map(|run| run.wall_seconds).collect();
        let spread = Spread::of(&seconds);
        let agreement = |expected: &Expected| match Some(index) == reference {
            true => Agreement::Reference,
            false => expected.judge(&outputs(variant), clocks(variant), None),
        };
        Entrant {
            label: variant.label.clone(),
            build_command: variant.build_command.clone(),
            failure: variant.failure.clone(),
            pace: spread.zip(Spread::of(&reference_seconds)).map(|(own, first)| Pace {
                speedup: first.median / own.median,
                is_beyond_noise: differ(&reference_seconds, &seconds),
            }),
            peak_bytes: runs.iter().map(|run| run.peak_bytes).max(),
            agreement: expected.as_ref().filter(|_| spread.is_some()).map(agreement),
            seconds,
            spread,
        }
    };
    let entrants: Vec<Entrant> = variants.iter().enumerate().map(entrant).collect();
    let right = || {
        let timed =
            entrants.iter().enumerate().filter_map(|(index, each)| Some((index, each.spread?.median)));
        timed.filter(|(index, _)| !matches!(entrants[*index].agreement, Some(Agreement::Differs(_))))
    };
    let fastest = right().min_by(|a, b| a.1.total_cmp(&b.1));
    let winner = fastest.map(|(index, _)| index);
    let is_tie = |index: &usize| {
        winner.is_some_and(|winner| {
            winner != *index && !differ(&entrants[winner].seconds, &entrants[*index].seconds)
        })
    };
    let ties = right().map(|(index, _)| index).filter(is_tie).collect();
    if fastest.is_some_and(|(_, seconds)| seconds < MIN_TELLING_SECONDS) {
        warnings.push("a run takes so little time that starting it counts; give it a larger problem".into());
    }
    let timings = |(variant, entrant): (&MeasuredVariant, &Entrant)| {
        let output = variant.series.stdouts().next()?.text();
        let differs_on = entrant.agreement.as_ref().and_then(Agreement::difference).map(|at| at.line);
        let first = expected.as_ref()?.compare(&output, None).timings.into_iter().next();
        first.filter(|first| Some(first.line) != differs_on)
    };
    warnings.extend(variants.iter().zip(&entrants).find_map(timings).map(|first| {
        let (line, text) = (first.line, first.expected.as_deref().unwrap_or_default().trim());
        format!(
            "some numbers seem to be timings, so they are not checked; the first is on line {line}: {text}"
        )
    }));
    for variant in variants {
        let twin = variant.same_program_as.map(|twin| &variants[twin].label);
        warnings.extend(twin.map(|twin| format!("{} built the very same program as {twin}", variant.label)));
    }
    Trial { entrants, reference, winner, ties, warnings }
}
