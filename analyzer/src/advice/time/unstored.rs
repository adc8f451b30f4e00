//! The functions of which a trace has accesses or times, but no code.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use stridescope_store::facts::{Facts, Measured, ServedBy, SiteRole};

use super::counted;
use super::part::{Owner, Part, Times};
use crate::advice::code::{Work, frames};
use crate::advice::cost;
use crate::advice::loop_verdict::Bottleneck;
use crate::place::{Place, is_in_system_library};

/// Loads that wait this long on average have left the core's own caches.
const SLOW_LOAD_CYCLES: f64 = 40.0;
/// And so have they if this share of the samples was served from afar.
const MIN_FAR_SHARE: f64 = 0.2;

fn waits_for_loads(measured: &Measured) -> bool {
    let served = |is_counted: fn(ServedBy) -> bool| {
        measured.levels().filter(|(own, _)| is_counted(*own)).map(|(_, samples)| samples as f64).sum::<f64>()
    };
    let far = served(|own| (ServedBy::L3..=ServedBy::RemoteMemory).contains(&own));
    measured
        .mean_latency_cycles()
        .map_or(far > MIN_FAR_SHARE * served(|_| true), |mean| mean >= SLOW_LOAD_CYCLES)
}

/// A part in the making, with the weight of each of its locations.
type Gathered = (Part, BTreeMap<Option<usize>, f64>);

#[derive(Default)]
struct Functions {
    all: Vec<Gathered>,
    by_name: BTreeMap<Option<String>, usize>,
    by_position: FxHashMap<(Option<usize>, Option<usize>), usize>,
}

impl Functions {
    /// Inlined code belongs to the function that it lies in.
    fn at(
        &mut self,
        facts: &Facts,
        process: usize,
        location: Option<usize>,
        module: Option<usize>,
    ) -> &mut Gathered {
        let number = *self.by_position.entry((location, module)).or_insert_with(|| {
            let outermost = frames(facts, location).filter_map(|at| at.function.clone()).last();
            let function = outermost.or_else(|| facts.function_at(None, module));
            *self.by_name.entry(function.clone()).or_insert_with(|| {
                self.all.push((
                    Part::new(Owner::Unstored(Place { function, ..Place::default() }), process),
                    BTreeMap::new(),
                ));
                self.all.len() - 1
            })
        });
        &mut self.all[number]
    }
}

pub(super) fn parts(facts: &Facts, stored: &[Part], times: Times) -> Vec<Part> {
    let taken: FxHashSet<usize> = stored.iter().flat_map(|own| own.sites.iter().copied()).collect();
    let (mut functions, has_latency) =
        (Functions::default(), facts.sites.iter().any(|site| site.measured.timed_samples > 0));
    let work = |site: usize| {
        let own = &facts.sites[site];
        SiteRole::work_of(own.role, own.accesses, own.size_bytes.unwrap_or(0)) as f64
    };
    let weight = |site: usize| match &facts.run.cache {
        _ if facts.run.times().is_some() => 0.0,
        Some(_) => work(site) + cost::site_cycles(facts, &facts.sites[site]),
        None if has_latency => facts.sites[site].measured.latency_cycles as f64,
        None => work(site),
    };
    let mut all_work = 0.0;
    for (number, site) in
        facts.sites.iter().enumerate().filter(|(number, site)| site.accesses > 0 && !taken.contains(number))
    {
        let (part, weights) = functions.at(facts, site.process, site.location, site.module);
        part.sites.push(number);
        part.instructions.extend(site.instruction_address.map(|address| (site.process, address)));
        part.is_library |= is_in_system_library(facts, site);
        *weights.entry(site.location).or_default() += weight(number);
        all_work += work(number);
    }
    let mut times = Vec::from_iter(times.0);
    times.sort_unstable_by_key(|(key, _)| *key);
    for time in times.into_iter().flat_map(|(_, all)| all) {
        let (part, weights) = functions.at(facts, time.process, time.location, time.module);
        part.add_time(facts, time, 1.0);
        part.instructions.push((time.process, time.instruction_address));
        *weights.entry(time.location).or_default() += time.nanoseconds as f64;
    }
    // The instructions that no stored function has are shared out by the accesses.
    let left = cost::run_instructions(facts) - stored.iter().map(|own| own.executed).sum::<f64>();
    let per_access = (left / all_work.max(1.0)).max(1.0);
    let finish = |(mut part, weights): Gathered| {
        let busiest = weights
            .iter()
            .max_by(|a, b| a.1.total_cmp(b.1))
            .and_then(|(location, _)| frames(facts, *location).last());
        if let (Owner::Unstored(place), Some(at)) = (&mut part.owner, busiest) {
            (place.file, place.line) = (at.file.clone(), at.line);
        }
        let mut measured = Measured::default();
        part.sites.iter().for_each(|site| measured.add(&facts.sites[*site].measured));
        part.verdict = waits_for_loads(&measured).then_some(Bottleneck::SlowLoads);
        part.cycles = weights.values().sum();
        if facts.run.cache.is_some() {
            let own_work: f64 = part.sites.iter().map(|site| work(*site)).sum();
            part.is_idle |= !part.sites.is_empty()
                && part.sites.iter().all(|site| facts.sites[*site].role == Some(SiteRole::Waiting));
            part.computing = (Work::cycles_to_issue(facts, per_access * own_work), None);
            counted::add_misses(facts, &mut part);
            part.is_counted = !part.sites.is_empty();
        }
        part
    };
    functions.all.into_iter().map(finish).collect()
}
