//! Miss-ratio curves, from the sample of misses that the tracer took for each site.

use stridescope_cache::CacheSpec;
use stridescope_store::facts::{Facts, Site};

use super::finding::Curve;
use super::hot_loop::HotLoop;
use crate::place::{Place, place_of};
use crate::profile::Counts;

/// With fewer sampled misses, a curve would be noise.
const MIN_SAMPLES: f64 = 50.0;
/// The share of the run's time that a nest needs to get a curve.
const MIN_CURVE_SHARE: f64 = 0.1;

pub(super) fn of<'f>(
    facts: &Facts,
    cache: &CacheSpec,
    sites: impl Iterator<Item = &'f Site> + Clone,
    place: Option<Place>,
) -> Option<Curve> {
    let sizes_bytes = facts.curve_sizes_bytes();
    let mut sampled = vec![0.0; 1 + sizes_bytes.len()];
    for site in sites.clone() {
        sampled.iter_mut().zip(&site.curve).for_each(|(sum, count)| *sum += *count as f64);
    }
    let (counts, first_size, all) = (Counts::of(facts, sites), cache.levels()[0].size_bytes, sampled[0]);
    let first_ratio = counts.misses[0] as f64 / counts.accesses.max(1) as f64;
    let larger = sizes_bytes.into_iter().zip(1..).filter(|(size, _)| *size > first_size);
    let points = [(first_size, first_ratio)]
        .into_iter()
        .chain(larger.map(|(size, point)| (size, first_ratio * sampled[point] / all)));
    (all >= MIN_SAMPLES).then(|| Curve { place, points: points.collect() })
}

/// The whole run's, and then each hot nest's.
pub(super) fn of_run(facts: &Facts, cache: &CacheSpec, hot_loops: &[HotLoop], run_cycles: f64) -> Vec<Curve> {
    // The copies of a template or a generic function share one line, and one curve.
    let mut busy_lines: Vec<(Place, Vec<&Site>)> = Vec::new();
    for hot_loop in hot_loops.iter().filter(|hot_loop| hot_loop.cycles >= MIN_CURVE_SHARE * run_cycles) {
        let Some(worst) = hot_loop.worst(hot_loop.kernel.body()) else { continue };
        let (place, sites) =
            (place_of(facts, hot_loop.site(worst)), hot_loop.kernel.body().map(|each| hot_loop.site(each)));
        let is_same =
            |other: &Place| place.line.is_some() && (&other.file, other.line) == (&place.file, place.line);
        match busy_lines.iter_mut().find(|(other, _)| is_same(other)) {
            Some((_, all)) => all.extend(sites),
            None => busy_lines.push((place, sites.collect())),
        }
    }
    let nest_curves = busy_lines
        .into_iter()
        .filter_map(|(place, sites)| of(facts, cache, sites.iter().copied(), Some(place)));
    of(facts, cache, facts.sites.iter(), None).into_iter().chain(nest_curves).collect()
}
