//! One module for each section of a study, which measures it and computes its figures.
//!
//! The figures serialize under the names that `report --json` prints, so fields are added but never renamed.

mod agreement;
pub mod baseline;
pub mod counters;
pub mod efficiency;
pub mod footprint;
mod laws;
pub mod memory;
pub mod model;
pub mod optimization;
pub mod profile;
pub(crate) mod ranks;
pub mod resources;
pub mod sanity;
pub mod scaling;
pub mod sizes;
pub mod stability;
pub mod system;
pub(crate) mod threads;
mod timing;
pub mod trend;
pub mod vectorization;

use serde::Serialize;
use serde::de::DeserializeOwned;
use stridescope_analyzer::advice::Advice;
use stridescope_analyzer::clusters::Clustering;
use stridescope_store::facts::Facts;
use stridescope_store::study::{Plan, Status, Study};
pub use timing::Timing;

use crate::runner::{Cost, Lab, Step, Stop};

/// In the order of measuring. A broken program shows early, and the profile comes before what ranks by it.
pub(crate) const STEPS: &[Step] = &[
    system::System::STEP,
    sanity::Sanity::STEP,
    stability::Stability::STEP,
    optimization::Optimization::STEP,
    sizes::Sizes::STEP,
    threads::Threads::STEP,
    ranks::Ranks::STEP,
    model::Model::STEP,
    efficiency::Efficiency::STEP,
    profile::Hotspots::STEP,
    resources::Resources::STEP,
    footprint::Footprint::STEP,
    counters::Counters::STEP,
    vectorization::Vectorization::STEP,
    baseline::Baseline::STEP,
    memory::Memory::STEP,
];

/// A study stores what `measure` finds, and a report is computed from that, perhaps on another machine.
pub(crate) trait Section<Figures = Self> {
    const NAME: &str;
    const NEEDS_PROGRAM: bool = true;
    /// Whether it compares the outputs of its points, so that a few of each are stored whole.
    const COMPARES_OUTPUTS: bool = false;
    const STORES_TRACE: bool = false;
    const STEP: Step = Step {
        name: Self::NAME,
        needs_program: Self::NEEDS_PROGRAM,
        compares_outputs: Self::COMPARES_OUTPUTS,
        stores_trace: Self::STORES_TRACE,
        cost: Self::cost,
        measure: |lab| {
            let mut data = Self::Data::default();
            let ending = Self::measure(lab, &mut data);
            lab.finish_section(ending, &data)
        },
    };
    /// What it stores besides its commands.
    type Data: Default + Serialize + DeserializeOwned;

    fn cost(_: &Plan) -> Cost {
        Cost::runs(1)
    }

    /// What is in `data` at the end is stored, even if the section fails.
    fn measure(lab: &mut Lab, data: &mut Self::Data) -> Result<(), Stop>;

    /// `None` where too little was measured.
    fn compute(input: &Input, study: &Study, data: Self::Data) -> Option<Figures>;

    fn stored(study: &Study) -> Option<Self::Data> {
        study.section(Self::NAME)?.read().ok()
    }

    /// A section that can also draw on a plain trace, or judges its own figures, says so here.
    fn report(input: &Input) -> Reported<Figures> {
        Self::of_study(input)
    }

    fn of_study(input: &Input) -> Reported<Figures> {
        let name = Self::NAME;
        let Some((study, measured)) = input.study.and_then(|study| Some((study, study.section(name)?)))
        else {
            let reason = match input.study {
                None => "this file holds only a trace; `stridescope study` measures the rest",
                Some(study) if study.imported_from.is_some() => "this file holds only an imported profile",
                Some(study) if study.plan.includes(name) => {
                    "the study has not got this far; the same command resumes it"
                }
                Some(_) => "left out with --only",
            };
            return Reported::absent(name, reason);
        };
        let (status, reason, result) = match measured.read().map(|data| Self::compute(input, study, data)) {
            Err(cause) => {
                let reason = format!("its stored data cannot be used ({cause}); repeat the study");
                (Status::Failed, Some(reason), None)
            }
            Ok(None) if measured.status == Status::Ok => {
                (Status::Unavailable, Some("nothing was measured".into()), None)
            }
            Ok(result) => (measured.status, measured.reason.clone(), result),
        };
        Reported { name, status, reason, was_attempted: true, result }
    }
}

/// What the figures are computed from.
pub(crate) struct Input<'a> {
    pub study: Option<&'a Study>,
    /// Absent for a study that traced nothing.
    pub facts: Option<&'a Facts>,
    pub advice: &'a Advice,
    pub clustering: &'a Clustering,
    pub threads: &'a stridescope_analyzer::threads::Threads,
}

/// A section as a report shows it.
#[derive(Debug, Clone)]
pub struct Reported<T> {
    pub name: &'static str,
    pub status: Status,
    /// Given unless the status is `Ok`.
    pub reason: Option<String>,
    /// False where nobody tried to measure it.
    pub was_attempted: bool,
    /// A section that failed may still have the figures of its good runs.
    pub result: Option<T>,
}

impl<T> Reported<T> {
    pub(crate) fn ok(name: &'static str, result: T) -> Self {
        Self { name, status: Status::Ok, reason: None, was_attempted: true, result: Some(result) }
    }

    pub(crate) fn absent(name: &'static str, reason: &str) -> Self {
        Self {
            name,
            status: Status::Unavailable,
            reason: Some(reason.into()),
            was_attempted: false,
            result: None,
        }
    }
}

/// `part` as a share of `whole`, or 0 of nothing.
fn share(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { (part / whole).clamp(0.0, 1.0) } else { 0.0 }
}
