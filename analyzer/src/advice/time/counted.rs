//! Prices the parts of a trace that counted every instruction and miss.

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use stridescope_store::facts::{Facts, SiteRole};

use super::bottleneck;
use super::part::{MIN_TRIPS, Owner, Part};
use crate::advice::code::{Code, Flow};
use crate::advice::cost::{self, MIN_DENSITY, Pattern, stream_of};
use crate::advice::hot_loop::HotLoop;
use crate::advice::loop_verdict::Bottleneck;

/// A loop with a smaller share of the instructions is not looked at closely.
const MIN_STUDIED_SHARE: f64 = 0.002;
const MAX_LOOP_SITES: usize = 256;
/// Out-of-order execution overlaps about this many runs of a short loop.
const OVERLAPPED_RUNS: f64 = 2.0;

/// The strides and arrays of the accesses that together leave out no line, as the copies in an unrolled loop do.
fn unrolled_streams(
    facts: &Facts,
    sites: &[usize],
    line_bytes: f64,
) -> FxHashSet<(Option<i64>, Option<usize>)> {
    let mut groups: FxHashMap<_, (u64, u64)> = FxHashMap::default();
    for site in sites.iter().map(|site| &facts.sites[*site]) {
        let (misses, steps) = groups.entry(stream_of(site)).or_default();
        (*misses, *steps) = (misses.saturating_add(site.misses[0]), site.accesses.max(*steps));
    }
    let is_dense = |((stride, _), (misses, steps)): &((Option<i64>, _), (u64, u64))| {
        stride.is_some_and(|own| {
            line_bytes * *misses as f64 >= MIN_DENSITY * own.unsigned_abs() as f64 * *steps as f64
        })
    };
    groups.into_iter().filter(is_dense).map(|(key, _)| key).collect()
}

/// Adds the misses of its sites, and gives it its time.
pub(super) fn add_misses(facts: &Facts, part: &mut Part) {
    let Some(cache) = &facts.run.cache else { return };
    let line_bytes = cost::line_bytes(cache) as f64;
    let unrolled = unrolled_streams(facts, &part.sites, line_bytes);
    // A function whose loops are not known may have thousands.
    let neighbours = if part.sites.len() <= MAX_LOOP_SITES { &part.sites[..] } else { &[] };
    part.fetched = vec![[0.0; 2]; cache.levels().len()];
    for site in
        part.sites.iter().map(|site| &facts.sites[*site]).filter(|site| site.role != Some(SiteRole::Waiting))
    {
        let cause = match Pattern::of_site(site) {
            own if own.prefetched() > 0.5 || unrolled.contains(&stream_of(site)) => Bottleneck::Streams,
            Pattern::Regular { .. } => Bottleneck::LongStrides,
            _ => Bottleneck::ScatteredAccesses,
        };
        *part.waits.entry(cause).or_default() += cost::site_cycles_among(facts, site, neighbours);
        for (source, [all, streamed]) in part.fetched.iter_mut().enumerate() {
            let lines = site.misses[source].saturating_sub(site.misses.get(source + 1).copied().unwrap_or(0));
            *all += line_bytes * lines as f64;
            *streamed += line_bytes * lines as f64 * f64::from(cause == Bottleneck::Streams);
        }
    }
    (part.cycles, part.is_counted) = (cost::overlapped(part.computing.0, part.waiting_cycles()), true);
}

/// Instructions are also counted outside `--function`. The accesses, which are not, tell what share of them was recorded.
fn recorded_share(code: &Code) -> f64 {
    let counts = |at: usize| {
        code.sites_at(at)
            .iter()
            .map(move |site| (code.facts.sites[*site].accesses as f64, code.own_executions(at)))
    };
    let (accesses, executions) = (0..code.instructions.len())
        .flat_map(counts)
        .fold((0.0, 0.0), |sum, own| (sum.0 + own.0, sum.1 + own.1));
    (accesses / f64::max(executions, 1.0)).min(1.0)
}

/// How often an instruction counts as work.
fn work(code: &Code, at: usize, share: f64) -> f64 {
    let site =
        code.sites_at(at).first().map(|site| &code.facts.sites[*site]).filter(|site| site.role.is_some());
    let of_role =
        site.map(|own| SiteRole::work_of(own.role, own.accesses, own.size_bytes.unwrap_or(0)) as f64);
    of_role.unwrap_or(share * code.executions(at) as f64)
}

fn price_part(
    code: &Code,
    part: &mut Part,
    in_loop: Option<usize>,
    kernel: Option<&HotLoop>,
    [least, recorded]: [f64; 2],
) {
    let facts = code.facts;
    let is_waiting = |site: &usize| facts.sites[*site].role == Some(SiteRole::Waiting);
    part.is_idle |= !part.sites.is_empty() && part.sites.iter().all(is_waiting);
    if part.is_idle || part.code.is_empty() {
        return add_misses(facts, part);
    }
    let executed =
        Vec::from_iter(part.code.iter().map(|&(at, share)| (at, work(code, at, share * recorded))));
    executed.iter().for_each(|(at, times)| part.operations.count(&code.instructions[*at], *times));
    part.executed = executed.iter().map(|(_, times)| times).sum();
    let mut chain = (0.0, Bottleneck::Instructions);
    if let Some((index, header)) = in_loop.and_then(|index| Some((index, code.header(index)?))) {
        let iterations = executed.iter().find(|(at, _)| *at == header).map_or(0.0, |(_, times)| *times);
        let runs = (part.executed >= least).then(|| code.entries(index)).flatten().unwrap_or(0) as f64;
        part.is_short = (code.executions(header) as f64) < MIN_TRIPS * runs;
        let is_innermost = code.loops.iter().all(|other| other.parent != Some(index));
        let matters = is_innermost && part.executed >= least;
        let (cycles, cause) = match kernel {
            // The kernel also knows the chains through memory.
            Some(own) => match bottleneck::chain(own.flow(own.kernel.innermost())) {
                (cycles, cause) if cycles >= own.work.chain_cycles => (cycles, cause),
                _ => (own.work.chain_cycles, Bottleneck::DependencyChain),
            },
            None => {
                let (cycles, cause) =
                    bottleneck::chain(matters.then(|| Flow::of_loop(code, index)).flatten().as_ref());
                (cycles / if part.is_short { OVERLAPPED_RUNS } else { 1.0 }, cause)
            }
        };
        chain = (iterations * cycles.max(1.0), cause);
    }
    part.computing = bottleneck::computing(code, &executed, chain);
    add_misses(facts, part);
}

pub(super) fn price(facts: &Facts, codes: &[Code], kernels: &[HotLoop], parts: &mut [Part]) {
    let by_leaf: FxHashMap<_, &HotLoop> = kernels
        .iter()
        .rev()
        .map(|own| ((std::ptr::from_ref(own.code).addr(), own.loop_at(own.kernel.innermost())), own))
        .collect();
    let least = MIN_STUDIED_SHARE * cost::run_instructions(facts);
    let recorded = Vec::from_iter(
        codes.iter().map(|code| facts.run.function.as_ref().map_or(1.0, |_| recorded_share(code))),
    );
    parts.par_iter_mut().for_each(|part| {
        if let Owner::Stored { function, in_loop } = part.owner {
            let code = &codes[function];
            let kernel = in_loop.and_then(|index| by_leaf.get(&(std::ptr::from_ref(code).addr(), index)));
            price_part(code, part, in_loop, kernel.copied(), [least, recorded[function]]);
        }
    });
}
