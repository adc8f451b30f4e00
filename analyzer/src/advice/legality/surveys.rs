//! What a proof lacks if its shapes come from a timer's samples, and not from every access.

use std::collections::BTreeSet;

use stridescope_store::facts::Site;

use super::coverage::belongs_to;
use super::verdict::{Proved, unknown};
use crate::advice::occurrence::Occurrence;
use crate::advice::plan::{self, Plan};

/// The place of code from the source's nest that lies in another loop, where no survey would have it as part of this.
fn elsewhere(own: &Occurrence, plan: &Plan) -> Option<String> {
    let (code, top) = (own.code, own.level(plan.outermost()));
    let (belongs, header) = (belongs_to(own, plan.outermost()), code.header(own.loop_at(top))?);
    let line = |at: usize| {
        code.location(at).map(|own| (&code.facts.locations[own].file, code.facts.locations[own].line))
    };
    let is_access = |at: &usize| !code.operation(*at).accesses.is_empty() && !code.accesses_frame(*at);
    let known = BTreeSet::from_iter(code.members(own.loop_at(top)).filter(is_access).map(line));
    let is_apart = |at: &usize| {
        code.in_loop[*at].is_some_and(|index| !code.is_in(header, index))
            && code.executions(*at) > 0
            && !known.contains(&line(*at))
            && belongs(&Site { location: code.location(*at), ..Site::default() })
    };
    (0..code.instructions.len()).filter(is_apart).find(is_access).map(|at| code.place(at))
}

fn doubt(own: &Occurrence, plan: &Plan) -> Option<String> {
    let shape = own.kernel.nest.shape;
    if shape.is_partial && own.level(plan.outermost()) == 0 {
        return Some(format!("the samples do not show all the iterations of {}", own.names()[0]));
    }
    if shape.is_read_late {
        return Some(
            "perf's samples lack some of the loops' variables; STRIDESCOPE_SAMPLER=ptrace has them".into(),
        );
    }
    if shape.may_branch_otherwise {
        return Some("the loops have a branch that may go another way between the samples".into());
    }
    let nest = plan.without_contractions().apply(&plan::lift(&[own]));
    let mut changed = nest.statements.iter().filter(|each| each.is_changed).flat_map(|each| &each.references);
    let irregular = changed.find(|each| each.address.is_none() && !each.is_scalar);
    match irregular {
        Some(each) => Some(format!(
            "the samples do not show all that {} accesses",
            own.code.place(own.code.instruction_of(each.site)?)
        )),
        None => elsewhere(own, plan).map(|place| {
            format!(
                "the compiler gave {place} a loop of its own, which was not checked together with the rest"
            )
        }),
    }
}

/// `checked` are the copies that the proof saw.
pub(super) fn show_enough(checked: &[&Occurrence], plan: &Plan) -> Proved {
    if let Some(doubt) = checked.iter().find_map(|own| doubt(own, plan)) {
        return Err(unknown(doubt));
    }
    Ok(Some(match BTreeSet::from_iter(checked.iter().map(|own| own.kernel.nest.shape.id)).len() {
        1 => "samples showed one invocation of the nest, and no other was checked".into(),
        count => {
            format!("samples showed {count} different invocations of the nest, and no others were checked")
        }
    }))
}
