//! What a rule proposes for a kernel, and the choice among the proposals.

use stridescope_store::facts::Facts;

use super::cost;
use super::edit::Kind;
use super::experiment::{Experiment, Prediction};
use super::finding::{Alternative, Cause, Finding, Legality, Misses};
use super::legality::{self, Verdict};
use super::model::Reference;
use super::plan::{NOT_REWRITTEN, Plan, Remedy, Step};
use super::rank;
use super::sketch::Sketch;
use crate::place::Place;

/// Below this speed-up, a change is not worth checking or mentioning.
pub(super) const MIN_SPEEDUP: f64 = 1.1;
const MAX_ALTERNATIVES: usize = 4;

#[derive(Clone)]
pub(super) struct Proposal {
    /// They differ only in how they prepare for the last step. The simplest comes first.
    pub(super) plans: Vec<Plan>,
    /// Of the first.
    pub(super) prediction: Prediction,
    pub(super) details: Vec<String>,
    pub(super) place: Place,
    pub(super) array: Option<usize>,
    pub(super) symptom: String,
    pub(super) causes: Vec<Cause>,
    pub(super) sketch: Option<Sketch>,
    /// Whether it changes what a function offers its callers: it turns calls that each pass over the same data into one,
    /// gives an accessor a second length of row, or takes a field of a record or the copies of a statement apart.
    pub(super) changes_interface: bool,
}

impl Proposal {
    /// `worst_access` belongs to the last of the experiment's kernels.
    pub(super) fn new(experiment: &Experiment, plans: Vec<Plan>, worst_access: &Reference) -> Self {
        let place = experiment.hot_loops[experiment.hot_loops.len() - 1].place_of_subscript(worst_access);
        let (prediction, array, causes) =
            (experiment.predict(&plans[0]), worst_access.array, vec![Cause::Overhead]);
        Self {
            plans,
            prediction,
            details: Vec::new(),
            place,
            array,
            symptom: String::new(),
            causes,
            sketch: None,
            changes_interface: false,
        }
    }

    /// For a plan that takes the kernel's accesses in another order.
    pub(super) fn of_reordering(experiment: &Experiment, plans: Vec<Plan>, worst_access: &Reference) -> Self {
        let own = Self::new(experiment, plans, worst_access);
        let (stride, line) =
            (worst_access.stride(experiment.nest.body().innermost()), cost::line_bytes(experiment.cache()));
        Self {
            symptom: match stride.abs() >= line {
                true => {
                    format!("steps {stride} bytes, uses {} of each {line} fetched", worst_access.size_bytes)
                }
                false => "fetches again what an earlier pass had fetched".into(),
            },
            causes: experiment.causes(worst_access, &own.prediction),
            sketch: Sketch::of_reordering(worst_access, &own.prediction.nest.body().schedule),
            ..own
        }
    }

    pub(super) fn kind(&self) -> Kind {
        self.plans[0].main_step().kind()
    }

    /// Whether the steps of one of its plans name all the code that it moves. Others are not safe to follow.
    pub(super) fn is_fully_worded(&self, experiment: &Experiment) -> bool {
        !self.prediction.nest.has_unplanned_moves
            || self.plans[1..].iter().any(|own| !own.apply(&experiment.nest).has_unplanned_moves)
    }

    fn typical_speedup(&self) -> Option<f64> {
        let (own, typical) = (self.prediction.optimized_speedup(), self.prediction.typical_speedup());
        rank::hidden_gain(self.kind(), &self.causes, own, typical)
    }

    fn is_worth_judging(&self) -> bool {
        self.typical_speedup().unwrap_or(self.prediction.optimized_speedup()) >= MIN_SPEEDUP
    }

    fn turns_stream(&self) -> bool {
        let body = self.prediction.nest.body();
        body.order().innermost() != Some(body.innermost()) && !self.causes.contains(&Cause::UnusedBytes)
    }

    /// A more intrusive change must gain more to be preferred.
    fn merit(&self) -> f64 {
        let effort = match self.kind() {
            _ if self.changes_interface => 3.0,
            // Another innermost loop may run slower, so it must earn its place where this one uses its lines.
            Kind::Interchange if self.turns_stream() => 1.6,
            Kind::Interchange => 1.0 + 0.05 * self.plans[0].outermost().saturating_sub(1) as f64,
            Kind::Pad => 1.3,
            _ => 1.8,
        };
        (self.prediction.optimized_speedup() - 1.0) / effort
    }

    /// The first of its plans that is cleared, or else the first of the least doubtful.
    pub(super) fn judge(&self, experiment: &Experiment) -> (usize, Verdict) {
        let mut best = (0, legality::judge(experiment, &self.plans[0]));
        for (number, plan) in self.plans.iter().enumerate().skip(1) {
            let verdict =
                (best.1.legality != Legality::NoDependenceSeen).then(|| legality::judge(experiment, plan));
            // A result that stays on the diagonal is complete in time, where one that moves away may not be.
            let is_safer = |own: &Verdict| {
                plan.keeps_diagonal()
                    && !self.plans[best.0].keeps_diagonal()
                    && [own.legality, best.1.legality] == [Legality::Unknown; 2]
            };
            best = verdict
                .filter(|own| own.legality < best.1.legality || is_safer(own))
                .map_or(best, |verdict| (number, verdict));
        }
        best
    }

    pub(super) fn finding(
        &self,
        experiment: &Experiment,
        (number, verdict): (usize, Verdict),
        run_cycles: f64,
    ) -> Finding {
        let (plan, wording) = (&self.plans[number], experiment.wording());
        let repeated = (number > 0).then(|| experiment.predict(plan));
        let Prediction { before, after, sites, .. } = repeated.as_ref().unwrap_or(&self.prediction);
        let loops = experiment.hot_loops.iter().flat_map(|own| {
            let top =
                if self.kind() == Kind::Interchange { own.kernel.top() } else { own.kernel.innermost() };
            &own.names()[top.min(own.level(
                plan.outermost().max(usize::from(self.kind() == Kind::Pad)).min(own.kernel.innermost()),
            ))..]
        });
        let statements =
            experiment.hot_loops.iter().zip(&experiment.nest.kernels).take(experiment.hot_loops.len() - 1);
        let statements = statements.filter_map(|(own, body)| {
            Some(own.place_of(own.worst(experiment.nest.statements[*body].streams())?))
        });
        let lines = loops
            .map(|name| (name.file.clone(), name.line))
            .chain(statements.map(|place| (place.file, place.line)));
        Finding {
            kind: self.kind(),
            change: wording.headline(plan),
            steps: wording.edits(plan),
            rewrite: wording.rewrite(plan),
            details: self.details.clone(),
            related_lines: lines
                .filter(|(file, _)| *file == self.place.file)
                .filter_map(|(_, line)| line)
                .collect(),
            place: self.place.clone(),
            variable: None,
            outermost_loop: Some(experiment.hot_loop().name(plan.outermost()).place()),
            inlined_calls: Vec::new(),
            symptom: self.symptom.clone(),
            causes: self.causes.clone(),
            array: self.array,
            legality: verdict.legality,
            evidence: verdict.evidence,
            distinct_arrays: verdict.distinct_arrays,
            changes_rounding: verdict.changes_rounding,
            speedup: experiment.on_the_clock(before.cycles / after.cycles),
            optimised_speedup: (experiment.hot_loop().work.optimized_share < 1.0)
                .then(|| before.optimized_cycles / after.optimized_cycles),
            typical_speedup: self.typical_speedup().map(|own| experiment.on_the_clock(own)),
            share_of_run: (experiment.cycles * before.cycles / experiment.present_cost().cycles / run_cycles)
                .min(1.0),
            is_replayed: true,
            misses_before: before.traffic.rounded(),
            misses_after: after.traffic.rounded(),
            alternatives: Vec::new(),
            sketch: self.sketch.clone(),
            sites: sites.clone(),
        }
    }
}

/// The best change that the run allows; and a better one that it forbids, if there is one.
pub(super) fn choose(experiment: &Experiment, mut proposals: Vec<Proposal>, run_cycles: f64) -> Vec<Finding> {
    proposals.sort_by(|a, b| {
        b.is_worth_judging().cmp(&a.is_worth_judging()).then(b.merit().total_cmp(&a.merit()))
    });
    // Down the list until one is cleared.
    let mut verdicts: Vec<(usize, Verdict)> = Vec::new();
    let first_with = |verdicts: &[(usize, Verdict)], legality| {
        verdicts.iter().position(|(_, verdict)| verdict.legality == legality)
    };
    for proposal in proposals.iter().take_while(|own| own.is_worth_judging()) {
        if first_with(&verdicts, Legality::NoDependenceSeen).is_none() {
            verdicts.push(proposal.judge(experiment));
        }
    }
    let cleared = first_with(&verdicts, Legality::NoDependenceSeen);
    let is_far_better = |own: &usize, other: Option<usize>| {
        other.is_none_or(|other| proposals[*own].merit() > 1.5 * proposals[other].merit())
    };
    // An open dependence may rule a reordering out, while other storage only needs more edits.
    let doubtful = || (0..verdicts.len()).filter(|own| verdicts[*own].1.legality == Legality::Unknown);
    let saving = |own: usize| 1.0 - 1.0 / proposals[own].prediction.optimized_speedup();
    let is_near_best = |own: &usize| doubtful().all(|other| saving(*own) > 0.75 * saving(other));
    // The fewer loops a plan takes in, the fewer dependences it can reverse.
    let is_of_storage = |own: &usize| matches!(proposals[*own].kind(), Kind::Transpose | Kind::Pad);
    let risk = |own: &usize| (!is_of_storage(own), proposals[*own].plans[0].outermost());
    let rivals = doubtful().filter(|own| {
        is_of_storage(own)
            || doubtful().next().is_some_and(|best| proposals[best].kind() == proposals[*own].kind())
    });
    let unknown = rivals
        .filter(is_near_best)
        .min_by_key(risk)
        .or(doubtful().next())
        .filter(|own| is_far_better(own, cleared));
    let blocked =
        first_with(&verdicts, Legality::Blocked).filter(|own| is_far_better(own, unknown.or(cleared)));
    let finding_of = |index: usize| {
        let alternative = |(other, proposal): (usize, &Proposal)| Alternative {
            kind: proposal.kind(),
            change: experiment.wording().label(&proposal.plans[0]),
            speedup: experiment.on_the_clock(proposal.prediction.speedup()),
            legality: verdicts.get(other).map(|(_, verdict)| verdict.legality),
            misses_after: proposal.prediction.after.traffic.rounded(),
        };
        let others = proposals.iter().enumerate().filter(|(other, _)| *other != index).take(MAX_ALTERNATIVES);
        Finding {
            alternatives: others.map(alternative).collect(),
            ..proposals[index].finding(experiment, verdicts[index].clone(), run_cycles)
        }
    };
    [cleared, unknown, blocked].into_iter().flatten().map(finding_of).collect()
}

/// For a plan of one step that is not replayed. Its rule adds the symptom and an estimate of the gain.
pub(super) fn unreplayed(facts: &Facts, remedy: Remedy, place: Place) -> Finding {
    let (edit, plan) = (remedy.edit(), Plan::of([Step::Remedy(Box::new(remedy))]));
    let verdict = legality::judge_unreplayed(facts, &plan);
    Finding {
        kind: edit.kind,
        change: edit.change.clone(),
        steps: vec![edit],
        rewrite: Err(NOT_REWRITTEN.into()),
        details: Vec::new(),
        place,
        variable: None,
        outermost_loop: None,
        inlined_calls: Vec::new(),
        symptom: String::new(),
        related_lines: Vec::new(),
        causes: Vec::new(),
        array: None,
        legality: verdict.legality,
        evidence: verdict.evidence,
        distinct_arrays: verdict.distinct_arrays,
        changes_rounding: verdict.changes_rounding,
        speedup: 1.0,
        optimised_speedup: None,
        typical_speedup: None,
        share_of_run: 0.0,
        is_replayed: false,
        misses_before: Misses::default(),
        misses_after: Misses::default(),
        alternatives: Vec::new(),
        sketch: None,
        sites: Vec::new(),
    }
}
