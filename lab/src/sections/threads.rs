//! The time with each number of threads.

use stridescope_store::facts::is_openmp_runtime;
use stridescope_store::study::{Plan, Point, Study};

use super::scaling::{Scaling, from_one, of_sweep};
use super::{Input, Section};
use crate::runner::{Cost, Lab, Stop, needs};

/// Without a list, a program that uses OpenMP is tried at the powers of two and at all processors.
fn default_counts(lab: &mut Lab) -> Result<Vec<u32>, Stop> {
    let (_, program) = lab.program(&lab.plan().reference())?;
    let libraries =
        program.map(|program| super::system::libraries(lab, &program)).transpose()?.unwrap_or_default();
    let all = lab.study.processors;
    Ok(match libraries.iter().any(|library| is_openmp_runtime(&library.name)) {
        true => (0..all.ilog2()).map(|power| 2 << power).chain([all]).collect(),
        false => Vec::new(),
    })
}

/// Rising, from one thread.
pub(super) fn counts(lab: &mut Lab) -> Result<Vec<u32>, Stop> {
    let listed = lab.plan().threads.clone();
    Ok(from_one(&if listed.is_empty() { default_counts(lab)? } else { listed }))
}

pub(crate) struct Threads;

impl Section<Scaling> for Threads {
    const NAME: &str = "threads";
    const COMPARES_OUTPUTS: bool = true;
    type Data = Vec<Point>;

    fn cost(plan: &Plan) -> Cost {
        Cost::runs(1.3 * plan.threads.len() as f64 * f64::from(plan.sweep_runs()))
    }

    fn measure(lab: &mut Lab, points: &mut Self::Data) -> Result<(), Stop> {
        let (plan, counts) = (lab.plan().clone(), counts(lab)?);
        needs(counts.len() > 1, "a list of `threads` that goes above 1, or a program that uses OpenMP")?;
        points.extend(counts.into_iter().map(|count| Point { threads: Some(count), ..plan.reference() }));
        lab.sweep(points, plan.sweep_runs())
    }

    fn compute(_: &Input, study: &Study, points: Self::Data) -> Option<Scaling> {
        of_sweep(study, Self::NAME, &points, |point| point.threads, study.processors)
    }
}
