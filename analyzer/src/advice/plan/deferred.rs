//! A plan for loops that the rewriter must write out first. The proof cleared it with every step that could not be ruled
//! out. Which of those the loops need, and by what names, shows once they are written.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use stridescope_program::rewrite::{
    self, Declined, Extent, Files, Frame, Level, Lowering, Recipe, rewrite_lowered,
};
use stridescope_program::syntax::Function;
use stridescope_store::facts::Location;

use super::neighbours::{against_merging, is_as_long, may_cover_several, start_after};
use super::prepare::{early_exit, from_source, index_left, last_values, other_comes_last};
use super::translation::{Calls, delays, hidden, preparation, unclear_source};
use super::{Band, Nest, Plan, Step, Wording};
use crate::advice::occurrence::Occurrence;
use crate::advice::source::{SourceLoop, excerpt, location_of_loop};

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Deferred {
    lowering: Lowering,
    /// The steps that gain.
    pub(super) main: Vec<rewrite::Step>,
    pub(super) excerpts: Arc<BTreeMap<String, String>>,
    calls: Calls,
    band: Band,
    is_parallel: bool,
    is_rectangular: bool,
    /// Whether the reads that stand between the loops move into the body, unless it makes no difference.
    sinks: Option<bool>,
    /// Whether the delays of a fusion count from each loop's first iteration.
    by_first: bool,
}

fn level(own: &Occurrence, level: usize) -> Option<Level> {
    let (facts, source, name) = (own.program.facts, own.program.source, &own.names()[level]);
    let frame = |at: &Location| Some(Frame { file: at.file.clone()?, line: at.line? });
    let frames_of =
        |location| Vec::from_iter(source.own_frames(facts, location).into_iter().filter_map(frame));
    let frames = match &name.source {
        Some(own) => {
            [frames_of(own.call), vec![Frame { file: own.file.clone(), line: own.own().span.start.line }]]
                .concat()
        }
        None => {
            let test = frames_of(location_of_loop(own.code, own.loop_at(level)));
            let body = own.kernel.body().map(|each| frames_of(facts.sites[each.site].location));
            // The test of an array expression's loop may have the line of the loop around it.
            let outer =
                own.names()[..level].iter().filter_map(|own| own.source.as_ref()).map(|own| &own.own().span);
            let is_outer = |at: &Frame| {
                outer.clone().any(|span| {
                    span.start.line < span.end.line && [span.start.line, span.end.line].contains(&at.line)
                })
            };
            let nearest = body.filter(|own| own.len() >= test.len().max(1)).min_by_key(Vec::len);
            nearest.filter(|_| test.last().is_none_or(is_outer)).unwrap_or(test)
        }
    };
    let variable = name.source.as_ref().and_then(|own| own.own().variable.clone());
    (!frames.is_empty()).then_some(Level { frames, is_written: name.source.is_some(), variable })
}

/// Each kernel's levels from the band inward, as the function sees them that holds or calls all of them.
fn levels(kernels: &[&Occurrence], band: Band) -> Option<Vec<Vec<Level>>> {
    let of_kernel = |own: &&Occurrence| {
        let top = own.level(band.outer);
        let all = Vec::from_iter((top..own.kernel.depth()).map_while(|each| level(own, each)));
        // One statement's loops are written from the outermost inward.
        let above = top.checked_sub(1).and_then(|above| level(own, above));
        (all.len() > band.outer - band.inner && above.is_none_or(|own| own.is_written || own != all[0]))
            .then_some(all)
    };
    let mut nests = Option::<Vec<_>>::from_iter(kernels.iter().map(of_kernel))?;
    let first = nests[0][0].frames.clone();
    let shared = |own: &Level| {
        own.frames
            .iter()
            .zip(&first)
            .take_while(|(own, other)| own == other)
            .count()
            .min(own.frames.len() - 1)
    };
    let root = nests.iter().flatten().map(shared).min()?;
    nests.iter_mut().flatten().for_each(|own| _ = own.frames.drain(..root));
    let source = kernels[0].program.source;
    let function = |at: &Frame| {
        let place = Location { file: Some(at.file.clone()), line: Some(at.line), ..Location::default() };
        source.function_at(&place).map(|own| Arc::as_ptr(&own))
    };
    nests.iter().flatten().all(|own| function(&own.frames[0]) == function(&first[root])).then_some(nests)
}

/// Whether the nest writes anything that it reads between its loops.
fn changes_what_it_reads(nest: &Nest) -> bool {
    let all = || nest.statements.iter().flat_map(|own| &own.references);
    let between =
        nest.statements.iter().filter(|own| !std::ptr::eq(*own, nest.body())).flat_map(|own| &own.references);
    between.filter(|own| !own.writes).any(|read| all().any(|own| own.writes && own.may_overlap(read)))
}

impl Deferred {
    pub(super) fn of(wording: &Wording, plan: &Plan, band: Band, calls: Calls) -> Option<Self> {
        let (kernels, has) = (wording.kernels, |is: fn(&Step) -> bool| plan.steps.iter().any(is));
        let reorders = |own: &&Step| {
            matches!(own, Step::Interchange { .. } | Step::Tile { .. } | Step::UnrollAndJam { .. })
        };
        let main = match plan.main_step() {
            _ if plan.split_sites().is_some() => return None,
            Step::Fuse { .. } => vec![rewrite::Step::Fuse { delays: delays(plan, kernels.len()) }],
            own if reorders(&own) && !has(|own| matches!(own, Step::ExpandArray { site: Some(_), .. })) => {
                let each =
                    plan.steps.iter().filter(reorders).map(|own| wording.rewritten(own, band, None).ok());
                each.collect::<Option<Vec<_>>>()?.concat()
            }
            _ => return None,
        };
        let (nests, program) = (levels(kernels, band)?, kernels[0].program);
        let files = nests
            .iter()
            .flatten()
            .flat_map(|own| &own.frames)
            .flat_map(|own| program.source.files_behind(&own.file, own.line));
        let mut excerpts = BTreeMap::new();
        for (file, lines) in files.filter_map(|own| program.facts.source_lines.get_key_value(&own)) {
            excerpts.entry(file.clone()).or_insert_with(|| excerpt(lines));
        }
        Some(Self {
            lowering: Lowering { nests, depth: band.outer - band.inner + 1 },
            main,
            excerpts: excerpts.into(),
            calls,
            band,
            is_parallel: wording.is_parallel(band.outer),
            is_rectangular: wording.nest.body().is_rectangular_from(kernels[0].level(band.outer)),
            sinks: changes_what_it_reads(wording.nest).then(|| has(|own| matches!(own, Step::Sink { .. }))),
            by_first: has(|own| matches!(own, Step::Shift { by_first: true, .. })),
        })
    }

    /// The file to edit, and the lines there that lead to the loops.
    pub(super) fn place(&self) -> (String, RangeInclusive<u32>) {
        let lines = || self.lowering.nests.iter().flatten().map(|own| own.frames[0].line);
        (
            self.lowering.nests[0][0].frames[0].file.clone(),
            lines().min().unwrap_or(0)..=lines().max().unwrap_or(0),
        )
    }

    pub(super) fn moved(&self, lines: i64) -> Self {
        Self { lowering: self.lowering.moved(lines), ..self.clone() }
    }

    pub(super) fn omitting(&self) -> Self {
        Self { main: vec![rewrite::Step::Omit], ..self.clone() }
    }

    fn for_reordering(&self, loops: &[&SourceLoop]) -> Result<Vec<rewrite::Step>, Declined> {
        let mut plan = from_source(loops, self.band, self.sinks.unwrap_or(true));
        plan.doubts
            .extend(last_values(loops[0]).next().filter(|_| !self.is_rectangular).map(other_comes_last));
        if self.sinks == Some(true) && !plan.steps.iter().any(|own| matches!(own, Step::Sink { .. })) {
            plan.doubts.push("what is read between the loops would have to move into the body".into());
        }
        plan.doubts.into_iter().next().map_or(Ok(()), Err)?;
        let steps = plan.steps.iter().filter_map(|own| preparation(own, loops[0], Some(&self.calls)));
        Ok([steps.collect::<Result<Vec<_>, _>>()?.concat(), self.main.clone()].concat())
    }

    fn for_fusion(&self, nests: &[Vec<&SourceLoop>], delays: &[i64]) -> Result<Vec<rewrite::Step>, Declined> {
        let (mut doubts, mut delays) = (Vec::new(), delays.to_vec());
        for (number, loops) in nests.iter().enumerate() {
            doubts.extend(early_exit(loops).or_else(|| index_left(loops)));
            doubts.extend(self.calls.unclear(loops[0]).map(|own| unclear_source(Some(own))));
            doubts.extend(nests[..number].iter().flat_map(|earlier| against_merging(earlier[0], loops[0])));
            let start = |(own, first): (&&SourceLoop, &&SourceLoop)| {
                start_after(own, first).filter(|_| {
                    number == 0
                        || !may_cover_several(own) && !may_cover_several(first)
                        || is_as_long(own, first)
                })
            };
            match Option::<Vec<i64>>::from_iter(loops.iter().zip(&nests[0]).map(start)).as_deref() {
                _ if !self.by_first => {}
                Some([outer, inner @ ..]) if inner.iter().all(|own| *own == 0) => delays[number] -= outer,
                _ => doubts.push("the source does not show how the loops' indices align".into()),
            }
        }
        doubts.into_iter().next().map_or(Ok(vec![rewrite::Step::Fuse { delays }]), Err)
    }

    pub(super) fn made_in(
        &self,
        path: &str,
        text: &str,
        extent: Extent,
        files: &Files,
    ) -> Result<String, Declined> {
        let plan = |function: Function, nests: &[Vec<usize>]| {
            let function = Arc::new(function);
            let at = |index: &usize| SourceLoop {
                file: path.into(),
                function: function.clone(),
                index: *index,
                call: None,
            };
            let nests = Vec::from_iter(nests.iter().map(|own| Vec::from_iter(own.iter().map(at))));
            let nests = Vec::from_iter(nests.iter().map(Vec::from_iter));
            let steps = match &self.main[..] {
                _ if nests.iter().any(|own| !own[0].own().is_understood) => return Err(unclear_source(None)),
                [rewrite::Step::Omit] => self.main.clone(),
                [rewrite::Step::Fuse { delays }] => self.for_fusion(&nests, delays)?,
                _ => self.for_reordering(&nests[0])?,
            };
            let hidden = hidden(nests.iter().map(|own| own[0]));
            Ok(Recipe { nests: Vec::new(), steps, hidden, is_parallel: self.is_parallel })
        };
        rewrite_lowered(path, text, extent, &self.lowering, files, &plan)
    }
}
