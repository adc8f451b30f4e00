//! The time with each number of ranks.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use stridescope_store::study::{Plan, Point, Study};

use super::scaling::{Scaling, from_one, of_sweep};
use super::{Input, Section};
use crate::experiment::Job;
use crate::runner::{Cost, Lab, Stop, attempt, needs};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Sweep {
    points: Vec<Point>,
    /// How many ranks can run at once.
    cores: u32,
}

/// Asks the launcher how many hosts the most ranks land on. Each is taken to be like this one.
pub(super) fn cores(lab: &mut Lab) -> Result<u32, Stop> {
    let point = Point { ranks: lab.plan().ranks.iter().copied().max(), ..Point::default() };
    let names = attempt(lab.launch("the count of hosts", Job::new(["uname", "-n"]), &point))?;
    // A launcher may print a label before each line.
    let names = names.iter().flat_map(|text| text.lines()).filter_map(|line| line.split_whitespace().last());
    let hosts = names.collect::<BTreeSet<_>>().len().max(1) as u32;
    Ok((hosts * lab.study.processors / lab.plan().reference().threads.unwrap_or(1)).max(1))
}

pub(crate) struct Ranks;

impl Section<Scaling> for Ranks {
    const NAME: &str = "ranks";
    const COMPARES_OUTPUTS: bool = true;
    type Data = Sweep;

    fn cost(plan: &Plan) -> Cost {
        Cost::runs(1.3 * plan.ranks.len() as f64 * f64::from(plan.sweep_runs()))
    }

    fn measure(lab: &mut Lab, sweep: &mut Self::Data) -> Result<(), Stop> {
        let plan = lab.plan().clone();
        let at = |count| Point { ranks: Some(count), ..plan.reference() };
        let points: Vec<Point> = from_one(&plan.ranks).into_iter().map(at).collect();
        needs(points.len() > 1, "a `launcher`, and a list of `ranks` that goes above 1")?;
        *sweep = Sweep { points, cores: cores(lab)? };
        lab.sweep(&sweep.points, plan.sweep_runs())
    }

    fn compute(_: &Input, study: &Study, sweep: Self::Data) -> Option<Scaling> {
        of_sweep(study, Self::NAME, &sweep.points, |point| point.ranks, sweep.cores)
    }
}
