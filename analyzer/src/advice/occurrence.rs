//! One compiled copy of a source loop, in one of its invocations.
//!
//! Inlining, cloning and versioning make several copies of a loop, and each runs in several shapes. A change to the
//! source changes them all.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use stridescope_cache::CacheSpec;
use stridescope_store::facts::{Facts, Location, Site};

use super::code::{Code, Flow};
use super::loop_names::{self, LoopName};
use super::model::{CompiledNest, Kernel, Reference};
use super::source::{Source, SourceLoop};

/// The trace, with its code decoded and its source parsed.
pub(super) struct Program<'a> {
    pub(super) facts: &'a Facts,
    pub(super) cache: &'a CacheSpec,
    pub(super) source: &'a Source,
    /// For each function.
    pub(super) codes: &'a [Code<'a>],
    pub(super) nests: &'a [Vec<CompiledNest<'a>>],
}

impl<'a> Program<'a> {
    /// The stored function that holds a site, and the site's instruction there.
    pub(super) fn code_of(&self, site: &Site) -> Option<(&'a Code<'a>, usize)> {
        let mut own = self.codes.iter().filter(|code| code.function.process == site.process);
        own.find_map(|code| Some((code, code.index_of(site.instruction_address?)?)))
    }
}

pub(super) struct Occurrence<'a> {
    pub(super) program: &'a Program<'a>,
    pub(super) code: &'a Code<'a>,
    pub(super) kernel: Kernel<'a>,
    /// For each level.
    flows: Vec<OnceLock<Option<Flow>>>,
    names: OnceLock<Vec<LoopName>>,
}

/// The positions of some accesses, without the frames that they were inlined into.
pub(super) fn positions<'r>(
    facts: &Facts,
    references: impl Iterator<Item = &'r Reference>,
) -> BTreeSet<(&str, u32, Option<u32>)> {
    let located = references.filter_map(|reference| facts.location_of(&facts.sites[reference.site]));
    located.filter_map(|at| Some((at.file.as_deref()?, at.line?, at.column))).collect()
}

impl<'a> Occurrence<'a> {
    pub(super) fn new(program: &'a Program<'a>, code: &'a Code<'a>, kernel: Kernel<'a>) -> Self {
        Self {
            program,
            code,
            kernel,
            flows: (0..kernel.depth()).map(|_| OnceLock::new()).collect(),
            names: OnceLock::new(),
        }
    }

    /// The flow of values through one level, unless that is too large to follow.
    pub(super) fn flow(&self, level: usize) -> Option<&Flow> {
        self.flows[level]
            .get_or_init(|| Flow::of_node(self.code, self.kernel.nest, self.kernel.path()[level]))
            .as_ref()
    }

    pub(super) fn names(&self) -> &[LoopName] {
        self.names.get_or_init(|| loop_names::of(self.program.source, self.code, self.kernel))
    }

    /// Plans count loops outward from the leaf, since copies have different loops around them.
    pub(super) fn level(&self, height: usize) -> usize {
        self.kernel.innermost() - height
    }

    pub(super) fn name(&self, height: usize) -> &LoopName {
        &self.names()[self.level(height)]
    }

    /// The call by which the loop at a height was inlined.
    pub(super) fn call(&self, height: usize) -> Option<&'a Location> {
        Some(&self.program.facts.locations[self.name(height).call?])
    }

    /// The index in the function of the loop at a level.
    pub(super) fn loop_at(&self, level: usize) -> usize {
        self.kernel.node(level).index
    }

    /// The source of the levels from `top` to the leaf, if it is understood and nests as the code does.
    pub(super) fn written(&self, top: usize) -> Option<Vec<&SourceLoop>> {
        let loops: Vec<&SourceLoop> =
            self.names()[top..].iter().map(|name| name.source.as_ref()).collect::<Option<_>>()?;
        let nests = loops
            .array_windows()
            .all(|[outer, inner]| outer.is_in_function_of(inner) && inner.own().parent == Some(outer.index));
        (nests && loops[0].own().is_understood).then_some(loops)
    }

    /// A compiler may make two loops of one, as by threading jumps. The outer one is not there to be moved.
    pub(super) fn first_written_level(&self) -> usize {
        let is_part_of_next = |[outer, inner]: &[LoopName; 2]| {
            let span = inner.source.as_ref().map(|own| &own.own().span);
            outer.source.is_none()
                && outer.file == inner.file
                && span
                    .zip(outer.line)
                    .is_some_and(|(span, line)| span.start.line < line && line <= span.end.line)
        };
        self.names().array_windows().rposition(is_part_of_next).map_or(0, |level| level + 1)
    }

    fn is_copy_of(&self, other: &Self) -> bool {
        let sweeps = |own: &Self| {
            positions(
                self.program.facts,
                own.kernel.body().filter(|each| each.moves_from(own.kernel.innermost())),
            )
        };
        let is_same_code = |level: usize| {
            std::ptr::eq(self.code, other.code)
                && level < self.kernel.depth()
                && self.loop_at(self.level(level)) == other.loop_at(other.level(level))
        };
        is_same_code(0)
            || !sweeps(self).is_disjoint(&sweeps(other))
                && self
                    .name(0)
                    .source
                    .as_ref()
                    .zip(other.name(0).source.as_ref())
                    .is_none_or(|(own, theirs)| own == theirs)
    }

    /// Every occurrence of the same source loop in this process, this one included.
    pub(super) fn find_copies(&self) -> Vec<Self> {
        let Program { codes, nests, .. } = self.program;
        let own =
            codes.iter().zip(*nests).filter(|(code, _)| code.function.process == self.code.function.process);
        let all = own.flat_map(|(code, nests)| {
            nests.iter().flat_map(Kernel::all_in).map(|kernel| Self::new(self.program, code, kernel))
        });
        all.filter(|other| other.is_copy_of(self)).collect()
    }
}
