//! Traces, tries the changes to each hot loop, keeps the best that gains, and starts again.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use stridescope_analyzer::advice::{Advice, Finding, Legality, candidates};
use stridescope_analyzer::patch::{Change, Declined, Patch, assumptions};
use stridescope_store::TraceFile;

use super::bench::{Bench, Stop};
use super::pairs::{MIN_SPEEDUP, Pairs, Verdict};
use super::report::{Attempt, Check, Progress, Report, Settings, Status};
use super::results::Reference;
use super::trial::{Trial, rivals, siblings};

/// For the same loops, in one round.
const MAX_TRIALS: usize = 9;
/// The probe takes about so many times as long as the program, and may take so many seconds.
const PROBE_SLOWDOWN: f64 = 30.0;
const PROBE_SECONDS: f64 = 60.0;
/// Rivals are ranked by their fastest run of as many as fit into so many seconds.
const RANKING_SECONDS: f64 = 1.0;
const RANKING_RUNS: (usize, usize) = (2, 7);
/// Of two rivals, the one with more changed lines must be faster by this share for each.
const PRICE_OF_LINE: f64 = 0.015;
const MIN_GAIN_PER_LINE: f64 = 0.0025;
const ORIGINAL: usize = 0;

pub(super) struct Search<'a> {
    pub(super) settings: &'a Settings,
    pub(super) bench: Bench,
    pub(super) reference: Reference,
    pub(super) report: &'a mut Report,
    pub(super) progress: &'a mut dyn FnMut(Progress, Duration),
    /// The copy with the changes that were kept, and the one to try the next in.
    pub(super) best: usize,
    pub(super) spare: Option<usize>,
    /// Each change that came up, by its loops' text and its words.
    pub(super) seen: BTreeSet<(Vec<u8>, String)>,
}

impl Search<'_> {
    fn tell(&mut self, progress: Progress) {
        (self.progress)(progress, self.bench.time_left());
    }

    fn trace(&mut self, round: usize) -> Result<TraceFile, Stop> {
        let (Settings { tracer, has_backend, .. }, left) = (self.settings, self.bench.time_left());
        let room = PROBE_SECONDS.min(left.as_secs_f64() / 4.0);
        if *has_backend || PROBE_SLOWDOWN * self.reference.seconds() / self.report.speedup < room {
            self.tell(Progress::Tracing {
                round,
                is_native: tracer.iter().any(|own| own == "--backend=native"),
            });
            match self.bench.trace(self.best, tracer, if *has_backend { left } else { left / 2 }) {
                Err(Stop::Failed(..)) if !has_backend => {}
                other => return other,
            }
        }
        self.tell(Progress::Tracing { round, is_native: true });
        self.bench.trace(self.best, &[&tracer[..], &["--backend=native".into()]].concat(), left)
    }

    /// A source file's name in the project.
    fn name_of(&self, file: &str) -> Result<PathBuf, Declined> {
        let (workspace, path) = (&self.bench.workspace, Path::new(file));
        let real = workspace.sources.join(path).canonicalize().unwrap_or(path.into());
        match real.strip_prefix(&workspace.sources) {
            Ok(name) if workspace.project.join(name).is_file() => Ok(name.into()),
            Ok(name) => Err(format!("{} is made by the build", name.display())),
            Err(_) if real.starts_with(&workspace.project) => {
                Err("it was compiled from the original folder; --build must compile the sources in the folder that it runs in".into())
            }
            Err(_) => Err(format!("{file} lies outside this folder")),
        }
    }

    /// An array that an earlier change has made overlaps nothing.
    fn forget_new_arrays(&self, finding: &mut Finding) {
        let name = finding.rewrite.as_ref().ok().and_then(|own| self.name_of(&own.file).ok());
        let Some(original) = name.and_then(|own| self.bench.workspace.original(&own).ok()) else { return };
        let text = String::from_utf8_lossy(&original).to_lowercase();
        let is_new =
            |own: &str| own.starts_with('`') && !text.contains(&own.trim_matches('`').to_lowercase());
        finding.distinct_arrays.retain(|own| !is_new(own) || own.contains(['.', '%', '>']));
        if finding.distinct_arrays.len() < 2 {
            finding.distinct_arrays.clear();
        }
    }

    /// Nothing for a change that has come up before, or that must wait for the next trace.
    fn prepare<'f>(&mut self, finding: &'f Finding, traced: &Patch) -> Option<Result<Trial<'f>, Attempt>> {
        let place =
            finding.outermost_loop.as_ref().filter(|own| own.line.is_some()).unwrap_or(&finding.place);
        let file = finding.rewrite.as_ref().ok().map(|own| &own.file).or(place.file.as_ref());
        let name = file.map_or_else(
            || Err("the loops have no source lines; build with -g".into()),
            |own| self.name_of(own),
        );
        let mut attempt = Attempt {
            file: name.as_ref().map(|own| own.to_string_lossy().into()).ok().or(file.cloned()),
            line: place.line.map(|line| name.as_ref().map_or(line, |name| traced.original_line(name, line))),
            kind: finding.kind,
            change: finding.change.clone(),
            steps: finding.steps.iter().map(|own| own.change.clone()).collect(),
            status: Status::Declined,
            reason: String::new(),
            speedup: None,
            assumptions: assumptions(finding),
            changes_rounding: finding.changes_rounding,
            is_cleared: finding.legality == Legality::NoDependenceSeen,
            check: if self.report.has_results { Check::Untested } else { Check::Independent },
            log: None,
        };
        let found = name.and_then(|name| {
            let rewrite = finding.rewrite.as_ref()?;
            let original = self
                .bench
                .workspace
                .original(&name)
                .map_err(|error| format!("cannot read {}: {error}", name.display()))?;
            Ok((rewrite, name, original))
        });
        attempt.reason = match found {
            Ok((rewrite, name, original)) => {
                let change = Change { rewrite, name: &name, original: &original, traced };
                let patch = self.report.patch.with(&change)?;
                let is_allowed = attempt.is_cleared || self.settings.tries_unproved;
                (!is_allowed || self.seen.insert((change.loops(), rewrite.steps()))).then_some(())?;
                match patch {
                    Ok(_) if !is_allowed => {
                        format!("it is not proved: {}; --unproved tries it", finding.evidence.join("; "))
                    }
                    Ok(patch) => {
                        return Some(Ok(Trial { findings: vec![finding], attempt, name, original, patch }));
                    }
                    Err(reason) => reason,
                }
            }
            Err(reason) => reason,
        };
        Some(Err(attempt))
    }

    fn spare(&mut self) -> Result<usize, Stop> {
        let copy = self.spare.map_or_else(|| self.bench.workspace.duplicate(self.best), Ok)?;
        Ok(*self.spare.insert(copy))
    }

    /// Its seconds, or else what differs.
    fn checked_run(&mut self, copy: usize, may_round: bool) -> Result<Result<f64, String>, Stop> {
        let results = self.bench.run(copy)?;
        let is_rounded = may_round || self.report.kept().any(|own| own.changes_rounding);
        Ok(self.reference.difference(&results, is_rounded).map_or(Ok(results.seconds()), Err))
    }

    /// Runs two copies in turn, until `is_enough`.
    fn in_turn(
        &mut self,
        [old, new]: [usize; 2],
        may_round: bool,
        is_enough: fn(&Pairs) -> bool,
    ) -> Result<Result<Pairs, String>, Stop> {
        let mut pairs = Pairs::default();
        while !is_enough(&pairs) {
            let earlier = pairs.0.len().is_multiple_of(2).then(|| self.bench.run(old)).transpose()?;
            let seconds = match self.checked_run(new, may_round)? {
                Ok(seconds) => seconds,
                Err(difference) => return Ok(Err(difference)),
            };
            pairs.0.push([earlier.map_or_else(|| self.bench.run(old), Ok)?.seconds(), seconds]);
        }
        Ok(Ok(pairs))
    }

    /// Notes a failure or a difference, and passes on the rest.
    fn survived<T>(
        &mut self,
        trial: &Trial,
        result: Result<Result<T, String>, Stop>,
    ) -> Result<Option<T>, Stop> {
        let (status, reason, log) = match result {
            Ok(Ok(value)) => return Ok(Some(value)),
            Ok(Err(difference)) => (Status::Differs, difference, None),
            Err(Stop::Failed(reason, log)) => (Status::Failed, reason, Some(log)),
            Err(stop) => return Err(stop),
        };
        self.report.attempts.push(Attempt { status, reason, log, ..trial.attempt.clone() });
        Ok(None)
    }

    /// The seconds of its fastest run.
    fn screen(&mut self, trial: &Trial, runs: usize) -> Result<Result<f64, String>, Stop> {
        let (copy, mut fastest) = (self.spare()?, f64::MAX);
        self.bench.build(copy, &trial.patch)?;
        for _ in 0..runs {
            match self.checked_run(copy, trial.attempt.changes_rounding)? {
                Ok(seconds) => fastest = fastest.min(seconds),
                difference => return Ok(difference),
            }
        }
        Ok(Ok(fastest))
    }

    /// A mutation test: a comparison that passes a program with some loops left out says nothing of a change to them.
    fn mutation_test(&mut self, mutant: &Patch) -> Result<Check, Stop> {
        let copy = self.spare()?;
        match self.bench.build(copy, mutant).map(|()| self.checked_run(copy, false)) {
            Ok(Ok(Ok(_))) => Ok(Check::Independent),
            Ok(Ok(Err(_)) | Err(Stop::Failed(..))) => Ok(Check::Dependent),
            Err(Stop::Failed(..)) => Ok(Check::Untested),
            Ok(Err(stop)) | Err(stop) => Err(stop),
        }
    }

    /// Times the one that was built last, anew, since the fastest of several was also the luckiest. Says whether it was kept.
    fn confirm(&mut self, trial: &Trial, traced: &Patch) -> Result<bool, Stop> {
        self.tell(Progress::Timing(&trial.attempt));
        let copy = self.spare()?;
        let pairs = self.in_turn([self.best, copy], trial.attempt.changes_rounding, |own| {
            !own.0.is_empty() && own.verdict().is_some()
        });
        let Some(pairs) = self.survived(trial, pairs)? else { return Ok(false) };
        let ([low, speedup, high], count) = (pairs.speedup(), pairs.0.len());
        let lines = trial.patch.changed_lines().saturating_sub(self.report.patch.changed_lines());
        let (status, reason) = match pairs.verdict() {
            Some(Verdict::Faster) if speedup < 1.0 + MIN_GAIN_PER_LINE * lines as f64 => {
                (Status::Slower, format!("that is too little for {lines} changed lines"))
            }
            Some(Verdict::Faster) => {
                (Status::Kept, format!("{low:.2} to {high:.2}x in {count} pairs of runs"))
            }
            Some(Verdict::NoFaster) => (Status::Slower, format!("a change must gain {MIN_SPEEDUP}x")),
            _ => (
                Status::Slower,
                format!("the timing is too noisy to judge: {low:.2} to {high:.2}x in {count} pairs of runs"),
            ),
        };
        self.report.attempts.push(Attempt {
            status,
            reason,
            speedup: Some(speedup),
            ..trial.attempt.clone()
        });
        if status == Status::Kept {
            let changes = Vec::from_iter(trial.changes(traced));
            let mutants = changes.iter().map(|(change, _)| self.report.patch.without_loops(change));
            let mutants = mutants.collect::<Option<Vec<_>>>().filter(|_| self.report.has_results);
            (self.report.patch, self.report.speedup) = (trial.patch.clone(), self.report.speedup * speedup);
            let note = format!("measured {speedup:.2}x{}", if changes.len() > 1 { " together" } else { "" });
            changes.iter().for_each(|(change, finding)| self.report.patch.annotate(change, finding, &note));
            self.spare = Some(std::mem::replace(&mut self.best, copy)).filter(|own| *own != ORIGINAL);
            let checks =
                mutants.iter().flatten().map(|own| self.mutation_test(own)).collect::<Result<Vec<_>, _>>()?;
            if let Some((check, kept)) = checks.into_iter().max().zip(self.report.attempts.last_mut()) {
                kept.check = check;
            }
        }
        Ok(status == Status::Kept)
    }

    /// For changes that each gain too little to be timed alone. Says whether they were kept.
    fn try_together(&mut self, findings: &[&Finding], traced: &Patch) -> Result<bool, Stop> {
        self.bench.workspace.enter(self.best)?;
        let mut joined: Option<Trial> = None;
        for finding in findings {
            match (self.prepare(finding, traced), &mut joined) {
                (Some(Ok(own)), Some(first)) => first.join(own, traced),
                (Some(Ok(own)), None) => joined = Some(own),
                (Some(Err(own)), _) => self.report.decline(own),
                (None, _) => {}
            }
        }
        let Some(trial) = joined else { return Ok(false) };
        let built = self.screen(&trial, 0);
        Ok(self.survived(&trial, built)?.is_some() && self.confirm(&trial, traced)?)
    }

    /// Says whether one of them was kept.
    fn try_rivals(&mut self, findings: &[&Finding], traced: &Patch, advice: &Advice) -> Result<bool, Stop> {
        let (mut trials, mut ranked) = (Vec::<Trial>::new(), Vec::new());
        self.bench.workspace.enter(self.best)?;
        for finding in findings {
            let is_advised = advice
                .findings
                .iter()
                .any(|own| (&own.place, &own.steps) == (&finding.place, &finding.steps));
            match (trials.len() < MAX_TRIALS || is_advised).then(|| self.prepare(finding, traced)).flatten() {
                Some(Ok(own)) if trials.iter().all(|other| other.patch != own.patch) => trials.push(own),
                Some(Err(own)) if is_advised => self.report.decline(own),
                _ => {}
            }
        }
        let runs = if trials.len() > 1 {
            ((RANKING_SECONDS / self.reference.seconds()) as usize).clamp(RANKING_RUNS.0, RANKING_RUNS.1)
        } else {
            0
        };
        for (number, trial) in trials.iter().enumerate() {
            self.tell(Progress::Trying { attempt: &trial.attempt, number: number + 1, count: trials.len() });
            let seconds = self.screen(trial, runs);
            ranked.extend(self.survived(trial, seconds)?.map(|seconds| (seconds, number)));
        }
        let merit = |(seconds, number): &(f64, usize)| {
            seconds * (1.0 + PRICE_OF_LINE * trials[*number].patch.changed_lines() as f64)
        };
        // The bits of positive numbers sort as the numbers do.
        ranked.sort_by_cached_key(|own| merit(own).to_bits());
        let Some(&(fastest, winner)) = ranked.first() else { return Ok(false) };
        // A few runs may have misjudged it, so the smallest that seemed to gain has a second chance.
        let present = self.reference.seconds() / self.report.speedup;
        let others = ranked[1..].iter().filter(|(seconds, _)| *seconds < present).map(|(_, number)| *number);
        let second = others.min_by_key(|own| trials[*own].patch.changed_lines());
        let (mut is_kept, mut built) = (false, trials.len() - 1);
        for number in [winner].into_iter().chain(second) {
            if !is_kept {
                let rebuilt = if number == built { Ok(Ok(0.0)) } else { self.screen(&trials[number], 0) };
                is_kept = self.survived(&trials[number], rebuilt)?.is_some()
                    && self.confirm(&trials[number], traced)?;
                built = number;
                ranked.retain(|(_, own)| *own != number);
            }
        }
        for (seconds, number) in &ranked {
            let reason = format!(
                "it took {:.2} times as long as the change that was chosen for these loops",
                seconds / fastest
            );
            self.report.attempts.push(Attempt {
                status: Status::Slower,
                reason,
                ..trials[*number].attempt.clone()
            });
        }
        Ok(is_kept)
    }

    pub(super) fn run(&mut self) -> Result<(), Stop> {
        for round in 1.. {
            let (file, traced) = (self.trace(round)?, self.report.patch.clone());
            let (mut advice, mut has_gained) = (candidates(file.facts()), false);
            advice.candidates.iter_mut().filter(|_| round > 1).for_each(|own| self.forget_new_arrays(own));
            let blocked =
                advice.findings.iter().filter(|own| own.legality == Legality::Blocked && round == 1);
            for finding in blocked {
                let mut finding = finding.clone();
                finding.rewrite = Err(format!("it is blocked: {}", finding.evidence.join("; ")));
                if let Some(Err(own)) = self.prepare(&finding, &traced) {
                    self.report.decline(own);
                }
            }
            let tried = (siblings(&advice.findings).iter())
                .try_for_each(|own| self.try_together(own, &traced).map(|own| has_gained |= own));
            let tried = tried.and_then(|()| {
                (rivals(&advice.candidates).iter())
                    .try_for_each(|own| self.try_rivals(own, &traced, &advice).map(|own| has_gained |= own))
            });
            self.report.analysis.get_or_insert((file, advice));
            tried?;
            if !has_gained {
                break;
            }
        }
        // Gains that were measured one after another need not multiply.
        if self.report.kept().count() > 1 {
            self.tell(Progress::Summing);
            let whole = self.in_turn([ORIGINAL, self.best], false, |own| own.0.len() >= 5)?;
            self.report.speedup = whole.map_or(self.report.speedup, |own| own.speedup()[1]);
        }
        Ok(())
    }
}
