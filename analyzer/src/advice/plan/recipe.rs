//! A plan as an edit of the source: the same steps, on loops and variables as they are written.

use stridescope_program::rewrite::{self, Declined, LoopAt, Recipe};
use stridescope_program::syntax::{Role, Use};
use stridescope_program::x86::Flow;

use super::{Band, Height, Part, Plan, Step, Wording, other_inputs};
use crate::advice::finding::Rewrite;
use crate::advice::model::Reference;
use crate::advice::occurrence::Occurrence;
use crate::advice::source::SourceLoop;

pub(crate) const NOT_REWRITTEN: &str = "a change of this kind is left to you";

fn loops<'o>(own: &'o Occurrence, band: Band) -> Result<Vec<&'o SourceLoop>, Declined> {
    let names = &own.names()[own.level(band.outer)..=own.level(band.inner)];
    let all: Option<Vec<&SourceLoop>> = names.iter().map(|name| name.source.as_ref()).collect();
    let all = all.ok_or(match names.iter().all(|name| name.line.is_none()) {
        true => "the loops have no source lines; build with -g",
        false => "not every loop of the code is written as a loop: a macro, an iterator or an array expression may make it",
    })?;
    match all.iter().all(|each| each.is_in_function_of(all[0])) {
        true => Ok(all),
        false => Err("the loops lie in different functions".into()),
    }
}

impl Wording<'_> {
    /// Whether no two iterations of the loops from one inward meet in memory.
    pub(super) fn is_parallel(&self, outer: Height) -> bool {
        let (body, top) = (self.nest.body(), self.kernels[0].level(outer));
        // Each step must pass all that the shorter ones reach.
        let is_one_to_one = |own: &Reference| {
            let extent = |level: usize| body.loops[level].range.1 - body.loops[level].range.0;
            let mut steps =
                Vec::from_iter((top..body.loops.len()).map(|level| (own.stride(level).abs(), extent(level))));
            steps.sort_unstable();
            let passes = |reach: i64, (step, extent): (i64, i64)| {
                (step > reach).then(|| reach.saturating_add(step.saturating_mul(extent)))
            };
            own.address.as_ref().is_some_and(|own| own.table.is_some())
                && steps.iter().filter(|(step, _)| *step == 0).count() < 2
                || steps.into_iter().try_fold(0, passes).is_some()
        };
        body.references.iter().filter(|own| own.writes).all(|own| {
            let meets = |other: &Reference| {
                own.array == other.array && own.may_overlap(other) && own.address != other.address
            };
            !own.is_sampled() && is_one_to_one(own) && !body.references.iter().any(meets)
        })
    }

    /// A call that may keep a running index out of the source's sight. The proof has seen to those that the compiler left
    /// as calls, and to what they keep in memory.
    fn unclear_call<'s>(&self, top: &'s SourceLoop, band: Band) -> Option<&'s Use> {
        let (own, calls) = (self.kernels[0], || top.uses().filter(|each| each.role == Role::Call));
        let (code, facts, node) = (own.code, own.program.facts, own.kernel.path()[own.level(band.outer)]);
        let is_real = |call: &Use| {
            let is_here = |at: &usize| {
                let place = code.location(*at).map(|own| &facts.locations[own]);
                place.is_some_and(|own| {
                    own.file.as_ref() == Some(&top.file) && own.line == Some(call.span.start.line)
                })
            };
            let real = code
                .executed_in(own.loop_at(own.level(band.outer)))
                .filter(|at| code.instructions[*at].flow() == Flow::Call);
            real.filter(is_here).count()
                >= calls().filter(|other| other.span.start.line == call.span.start.line).count()
        };
        let keeps_value = own.kernel.nest.references_in(node).any(|each| {
            each.writes
                && own.kernel.nest.is_variable(each, node)
                && code
                    .instruction_of(each.site)
                    .is_none_or(|at| !code.accesses_frame(at) && code.operation(at).stack_step_bytes == 0)
        });
        calls().find(|call| keeps_value || !call.only_stores && !is_real(call))
    }

    /// The step in the source's terms, unless the rewrite takes it by itself or can do without.
    fn rewritten(&self, step: &Step, band: Band, top: &SourceLoop) -> Result<Vec<rewrite::Step>, Declined> {
        let (facts, level) = (self.kernels[0].program.facts, |height: &Height| band.outer - height);
        Ok(vec![match step.clone() {
            Step::ComputeIndex { variable: Some(name) } | Step::Sink { variable: Some(name), .. } => {
                rewrite::Step::Compute(name)
            }
            Step::ExpandScalar { variable: Some(name), .. } => rewrite::Step::Expand(name),
            Step::ExpandArray { variable: Some(name), .. } => rewrite::Step::Save(name),
            Step::ComputeIndex { variable: None }
                if self.kernels[0].written(self.kernels[0].level(band.outer)).is_some()
                    && self.unclear_call(top, band).is_none() =>
            {
                return Ok(Vec::new());
            }
            Step::Separate { lines, .. } if !lines.is_empty() => return Ok(Vec::new()),
            Step::Shift { by_first: false, .. } | Step::Contract { .. } | Step::Fuse { .. } => {
                return Ok(Vec::new());
            }
            Step::Interchange { order } => {
                let mut moved = order.iter().map(level);
                let place = |own: Height| if order.contains(&own) { moved.next() } else { Some(level(&own)) };
                rewrite::Step::Interchange {
                    levels: (band.inner..=band.outer).rev().filter_map(place).collect(),
                }
            }
            Step::Tile { lengths } => rewrite::Step::Tile {
                lengths: lengths.iter().map(|(own, length)| (level(own), *length)).collect(),
            },
            Step::UnrollAndJam { factor } => rewrite::Step::UnrollAndJam { factor },
            Step::Distribute { parts } => {
                let line =
                    |site: usize| top.frame_in(facts, &top.own().span, facts.sites[site].location)?.line;
                rewrite::Step::Distribute {
                    parts: parts
                        .iter()
                        .map(|own: &Part| self.stores(own).filter_map(line).collect())
                        .collect(),
                }
            }
            Step::Pad(all) => {
                let pad = |own: &super::Padding| {
                    let mut accesses =
                        self.nest.body().streams().filter(|each| each.array == Some(own.array));
                    let array = accesses.find_map(|each| {
                        self.kernels[0].program.source.variable_of(facts, &facts.sites[each.site])
                    });
                    let array = array.ok_or("the array's name is not known")?;
                    Ok(rewrite::Step::Pad { array, elements: (own.added_bytes / own.element_bytes).max(1) })
                };
                return all.iter().map(pad).collect();
            }
            Step::Shift { .. } => return Err("the source does not show how the loops' indices align".into()),
            Step::ExpandArray { .. } => {
                return Err("a small array would have to be saved for each iteration".into());
            }
            Step::ComputeIndex { .. }
            | Step::Sink { .. }
            | Step::ExpandScalar { .. }
            | Step::Separate { .. } => {
                return Err(
                    match self
                        .unclear_call(top, band)
                        .or(top.uses().find(|each| each.role == Role::Call))
                        .filter(|each| !each.name.is_empty())
                    {
                        Some(call) => format!(
                            "`{}` at line {} may change variables in ways that the source does not show",
                            call.name, call.span.start.line
                        ),
                        None => "the source does not show all that the loops do; a macro may hide it".into(),
                    },
                );
            }
            _ => return Err(NOT_REWRITTEN.into()),
        }])
    }

    pub(crate) fn rewrite(&self, plan: &Plan) -> Result<Rewrite, Declined> {
        if matches!(
            plan.main_step(),
            Step::Transpose(_)
                | Step::SplitRecord(_)
                | Step::Hoist { .. }
                | Step::Unswitch { .. }
                | Step::Unroll { .. }
        ) {
            return Err(NOT_REWRITTEN.into());
        }
        let band = plan.band().unwrap_or(Band { outer: plan.outermost(), inner: 0 });
        let nests = self.kernels.iter().map(|own| loops(own, band)).collect::<Result<Vec<_>, _>>()?;
        let (first, last) = (nests[0][0], nests[nests.len() - 1][0]);
        if !nests.iter().all(|own| own[0].is_in_function_of(first)) {
            return Err("the loops lie in different functions".into());
        }
        if !nests.iter().all(|own| own[0].is_in_call_of(first)) {
            return Err("the loops lie in different calls of one function".into());
        }
        let steps = plan.steps.iter().map(|step| self.rewritten(step, band, first));
        let mut steps = steps.collect::<Result<Vec<_>, _>>()?.concat();
        if let Step::Fuse { .. } = plan.main_step() {
            let delay = |number: usize| {
                let of_step = |own: &Step| {
                    if let Step::Shift { kernel, iterations, .. } = own {
                        (*kernel == number).then_some(*iterations)
                    } else {
                        None
                    }
                };
                plan.steps.iter().filter_map(of_step).sum()
            };
            steps.push(rewrite::Step::Fuse { delays: (0..nests.len()).map(delay).collect() });
        }
        let at = |own: &&SourceLoop| LoopAt {
            line: own.own().span.start.line,
            variable: own.own().variable.clone(),
        };
        let implied =
            nests.iter().flat_map(|own| own[0].uses()).filter(|each| each.is_implied && each.is_scalar());
        let recipe = Recipe {
            nests: nests.iter().map(|own| own.iter().map(at).collect()).collect(),
            steps,
            hidden: implied.map(|each| each.name.clone()).collect(),
            is_parallel: self.is_parallel(band.outer),
        };
        let inputs = other_inputs::subscript_inputs(&Vec::from_iter(nests.iter().map(|own| own[0])));
        Ok(Rewrite {
            subscript_inputs: inputs.into_iter().map(String::from).collect(),
            file: first.file.clone(),
            lines: first.own().span.start.line..=last.own().span.end.line,
            recipe,
        })
    }
}
