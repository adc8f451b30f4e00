//! A plan as an edit of the source: the same steps, on loops and variables as they are written.

use std::collections::BTreeSet;

use stridescope_program::rewrite::{self, Declined, LoopAt, Recipe};
use stridescope_program::syntax::Role;
use stridescope_program::x86::Flow;

use super::deferred::Deferred;
use super::translation::{Calls, delays, hidden, preparation};
use super::{Band, Height, Part, Plan, Rewrite, Step, Wording, other_inputs};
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

impl<'a> Wording<'a> {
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

    fn calls(&self, band: Band) -> Calls {
        let mut all = Calls::default();
        let mut inlined = BTreeSet::new();
        for own in self.kernels {
            let (code, facts, top) = (own.code, own.program.facts, own.level(band.outer));
            let real =
                code.executed_in(own.loop_at(top)).filter(|at| code.instructions[*at].flow() == Flow::Call);
            let real = Vec::from_iter(real.filter_map(|at| Some(&facts.locations[code.location(at)?])));
            for source in own.names()[top..].iter().filter_map(|name| name.source.as_ref()) {
                let calls = || source.uses().filter(|each| each.role == Role::Call);
                for call in calls() {
                    let line = call.span.start.line;
                    let here = real
                        .iter()
                        .filter(|own| own.file.as_ref() == Some(&source.file) && own.line == Some(line));
                    let is_real =
                        here.count() >= calls().filter(|other| other.span.start.line == line).count();
                    if is_real { &mut all.real } else { &mut inlined }.insert(call.name.clone());
                }
            }
            let node = own.kernel.path()[top];
            all.keep_value |= own.kernel.nest.references_in(node).any(|each| {
                each.writes
                    && own.kernel.nest.is_variable(each, node)
                    && code
                        .instruction_of(each.site)
                        .is_none_or(|at| !code.accesses_frame(at) && code.operation(at).stack_step_bytes == 0)
            });
        }
        Calls { real: &all.real - &inlined, ..all }
    }

    /// A step that gains, in the source's terms. `top` is only needed to split a loop.
    pub(super) fn rewritten(
        &self,
        step: &Step,
        band: Band,
        top: Option<&SourceLoop>,
    ) -> Result<Vec<rewrite::Step>, Declined> {
        let (facts, level) = (self.kernels[0].program.facts, |height: &Height| band.outer - height);
        Ok(vec![match step.clone() {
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
                    |site: usize| top?.frame_in(facts, &top?.own().span, facts.sites[site].location)?.line;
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
            _ => return Err(NOT_REWRITTEN.into()),
        }])
    }

    /// For loops that stand in the source as the plan has them.
    fn recipe(&self, plan: &Plan, band: Band, calls: &Calls) -> Result<Recipe, Declined> {
        let nests = self.kernels.iter().map(|own| loops(own, band)).collect::<Result<Vec<_>, _>>()?;
        let first = nests[0][0];
        if !nests.iter().all(|own| own[0].is_in_call_of(first)) {
            return Err("the loops lie in different functions, or calls of one".into());
        }
        let is_written = self.kernels[0].written(self.kernels[0].level(band.outer)).is_some();
        let one = |step: &Step| {
            preparation(step, first, is_written.then_some(calls))
                .unwrap_or_else(|| self.rewritten(step, band, Some(first)))
        };
        let mut steps = plan.steps.iter().map(one).collect::<Result<Vec<_>, _>>()?.concat();
        if let Step::Fuse { .. } = plan.main_step() {
            steps.push(rewrite::Step::Fuse { delays: delays(plan, nests.len()) });
        }
        let at = |own: &&SourceLoop| LoopAt {
            line: own.own().span.start.line,
            variable: own.own().variable.clone(),
        };
        Ok(Recipe {
            nests: nests.iter().map(|own| own.iter().map(at).collect()).collect(),
            steps,
            hidden: hidden(nests.iter().map(|own| own[0])),
            is_parallel: self.is_parallel(band.outer),
        })
    }

    pub(crate) fn rewrite(&self, plan: &Plan) -> Result<Rewrite, Declined> {
        if plan.keeps_diagonal()
            || matches!(
                plan.main_step(),
                Step::Transpose(_)
                    | Step::MoveInward { .. }
                    | Step::SplitRecord(_)
                    | Step::Hoist { .. }
                    | Step::Unswitch { .. }
                    | Step::Unroll { .. }
            )
        {
            return Err(NOT_REWRITTEN.into());
        }
        let band = plan.band().unwrap_or(Band { outer: plan.outermost(), inner: 0 });
        let calls = self.calls(band);
        let (recipe, deferred) = (self.recipe(plan, band, &calls), Deferred::of(self, plan, band, calls));
        let top = |own: &&'a Occurrence| own.name(band.outer).source.as_ref();
        let tops = Vec::from_iter(self.kernels.iter().filter_map(top));
        let (file, lines) = match (&recipe, &deferred, &tops[..]) {
            (Ok(_), _, [first, ..]) => {
                (first.file.clone(), first.own().span.start.line..=tops[tops.len() - 1].own().span.end.line)
            }
            (_, Some(own), _) => own.place(),
            _ => return Err(recipe.err().unwrap_or_default()),
        };
        let called = self.kernels.iter().flat_map(|own| own.names()[own.level(band.outer)..].array_windows());
        let called = called.filter_map(|[outer, inner]| {
            inner
                .source
                .as_ref()
                .filter(|own| outer.source.as_ref().is_none_or(|outer| !own.is_in_function_of(outer)))
        });
        let inputs = other_inputs::subscript_inputs(&Vec::from_iter(tops.iter().copied().chain(called)));
        Ok(Rewrite {
            subscript_inputs: inputs.into_iter().map(String::from).collect(),
            file,
            lines,
            recipe,
            deferred,
        })
    }
}
