//! The same run, again and again.

use super::{Cost, Lab, Section, Stop};
use crate::study::Purpose;

pub(super) const SECTION: Section =
    Section { name: "stability", needs_program: true, cost: |plan| Cost::runs(plan.repeats + 1), measure };

fn measure(lab: &mut Lab) -> Result<(), Stop> {
    let point = lab.plan().reference();
    lab.run(Purpose::WarmUp, &point)?;
    lab.sweep(&[point], lab.plan().repeats)
}
