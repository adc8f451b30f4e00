//! A trace of the memory accesses, which is stored beside the study.

use super::{Cost, Lab, Section, Stop};
use crate::sources::valgrind::Valgrind;
use crate::study::Plan;
use crate::study::lab::slowed_by_valgrind;

pub(in crate::study) const SECTION: Section = Section { name: "memory", needs_program: true, cost, measure };

fn cost(plan: &Plan) -> Cost {
    Cost { seconds: 3.0, ..Cost::runs(if plan.trace_size.is_some() { 10 } else { 25 }) }
}

fn measure(lab: &mut Lab) -> Result<(), Stop> {
    let valgrind = Valgrind::find().map_err(|problem| Stop::Unavailable(problem.to_string()))?;
    // Lackey would take hours, which an unattended command must not start.
    crate::sources::probe::build::ensure_built(&valgrind)
        .map_err(|problem| Stop::Unavailable(problem.to_string()))?;
    let (point, path) = (lab.plan().traced(), lab.scratch("trace.db"));
    let mut tracer = lab.stridescope(&["trace", "--backend", "probe", "-o", &path.replace('%', "%%")]);
    tracer.extend(lab.plan().cache.iter().map(|cache| format!("--cache={cache}")).chain(["--".into()]));
    let job = slowed_by_valgrind(lab.job(&point)?).under(tracer);
    lab.run_tool("the traced run", &job, &point)?;
    Ok(lab.writer.add_trace(&path)?)
}
