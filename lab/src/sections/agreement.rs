//! Whether the points of a sweep print the same results.

use stridescope_analyzer::outputs::{Agreement, Clocks, Difference, Expected, Tolerance};
use stridescope_store::study::{Plan, Point, Runs};

pub(super) fn tolerance(plan: &Plan) -> Tolerance {
    let mut tolerance = Tolerance::default();
    tolerance.relative = plan.tolerance.unwrap_or(tolerance.relative);
    tolerance.absolute = plan.absolute_tolerance.unwrap_or(tolerance.absolute);
    tolerance.ignored.clone_from(&plan.ignore);
    tolerance
}

/// What a program prints at one point, to check other runs by.
pub(super) struct Reference {
    expected: Expected,
    /// From this line on, its own runs have other lines, so those of others prove nothing.
    unsteady_from: Option<usize>,
}

impl Reference {
    pub(crate) fn new<S: AsRef<str>>(outputs: &[S], clocks: Clocks, plan: &Plan) -> Self {
        let expected = Expected::new(outputs, &tolerance(plan)).taking(clocks);
        let unsteady_from = expected.judge(outputs, clocks, None).difference().map(|at| at.line);
        Self { expected, unsteady_from }
    }

    pub(crate) fn judge<S: AsRef<str>>(
        &self,
        outputs: &[S],
        clocks: Clocks,
        counts: Option<[u32; 2]>,
    ) -> Agreement {
        let is_unsteady =
            |at: &Difference| self.unsteady_from.is_some_and(|line| at.from_end || at.line >= line);
        let agreement = self.expected.judge(outputs, clocks, counts);
        if agreement.difference().is_some_and(is_unsteady) { Agreement::Unchecked } else { agreement }
    }
}

/// How each point's output compares with the reference's.
pub(super) fn agreements(plan: &Plan, runs: &Runs, reference: &Point, points: &[&Point]) -> Vec<Agreement> {
    let clocks = |point: &Point| Clocks::of(runs.at(point).iter().map(|run| (run.seconds, run.cpu_seconds)));
    let expected = Reference::new(&runs.outputs(reference), clocks(reference), plan);
    let judge = |point: &&Point| {
        let counts = [reference.threads.zip(point.threads), reference.ranks.zip(point.ranks)];
        let counts = counts.into_iter().flatten().find(|(a, b)| a != b).map(<[u32; 2]>::from);
        if *point == reference {
            Agreement::Reference
        } else {
            expected.judge(&runs.outputs(point), clocks(point), counts)
        }
    };
    points.iter().map(judge).collect()
}
