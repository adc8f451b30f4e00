//! The flag sets, compared.

use serde::Serialize;
use stridescope_tracer::study::Purpose;
use stridescope_tracer::study::sections::optimization::Variant;

use super::{Input, Section, Timing};

const NAME: &str = "optimization";

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Optimization {
    /// Those that ran, in the configuration's order.
    pub points: Vec<FlagSet>,
    /// An index into `points`.
    pub fastest: usize,
    /// Every flag set gave the same file, which suggests that the build ignores them.
    pub is_one_program: bool,
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct FlagSet {
    pub flags: String,
    #[serde(flatten)]
    pub timing: Timing,
    /// Over the first flag set.
    pub speedup: f64,
    /// Whether the fastest beats it by more than the noise.
    pub is_slower: bool,
    pub build_seconds: Option<f64>,
    pub program_bytes: Option<u64>,
}

pub(super) fn section(input: &Input) -> Section<Optimization> {
    input.section(NAME, |study, variants: Vec<Variant>| {
        let timed: Vec<_> = variants
            .iter()
            .filter_map(|each| Some((each, Timing::of(study.timings(NAME, &each.point))?)))
            .collect();
        let fastest = (0..timed.len()).min_by(|a, b| timed[*a].1.seconds.total_cmp(&timed[*b].1.seconds))?;
        let is_same_file = |a: &Variant, b: &Variant| a.checksum.is_some() && a.checksum == b.checksum;
        let flag_set = |(variant, timing): &(&Variant, Timing)| FlagSet {
            flags: variant.point.flags.clone().unwrap_or_default(),
            speedup: timed[0].1.seconds / timing.seconds,
            is_slower: timing.differs_from(&timed[fastest].1) && !is_same_file(variant, timed[fastest].0),
            timing: timing.clone(),
            build_seconds: (study
                .commands_of(NAME)
                .filter(|build| build.purpose == Purpose::Build && build.point == variant.point))
            .last()
            .map(|build| build.seconds),
            program_bytes: variant.program_bytes,
        };
        let is_one_program =
            timed.len() > 1 && timed.iter().all(|(variant, _)| is_same_file(variant, timed[0].0));
        Some(Optimization { points: timed.iter().map(flag_set).collect(), fastest, is_one_program })
    })
}
