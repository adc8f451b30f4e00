//! False sharing: threads that are alive together keep writing different bytes of one line.

use std::collections::{BTreeMap, BTreeSet};

use stridescope_cache::LINE_BYTES;
use stridescope_store::facts::{AccessType, Datum, Facts, SharedWrite, Site};

use crate::advice::code::Work;
use crate::advice::cost::{self, Traffic};
use crate::advice::finding::{Cause, Finding};
use crate::advice::loop_verdict::Bottleneck;
use crate::advice::plan::{Isolation, Remedy};
use crate::advice::proposal::unreplayed;
use crate::advice::time::RunTime;
use crate::place::place_of;
use crate::threads::numbered;
use crate::threads::sharing::{Group, name_of};

/// Cycles for an update of a line that stays in the core, and what it adds when other cores want the line too.
/// An atomic update waits for the line. Plain ones queue in the store buffer, and go out several to a transfer.
const ATOMIC_CYCLES: (f64, f64) = (18.0, 90.0);
const PLAIN_CYCLES: (f64, f64) = (5.0, 14.0);
/// Stores that are never loaded again hardly wait at all.
const STORE_ONLY_CYCLES: f64 = 1.0;
/// Under this, the threads only brush against each other, as at the edges of their chunks.
const MIN_SPEEDUP: f64 = 1.15;
const MAX_NAMES: usize = 4;

/// The instructions of the loop nest around a site, with its calls. `None` for a site in no fitted nest.
fn nest_instructions(facts: &Facts, site: usize) -> Option<f64> {
    let mut shapes = facts.functions.iter().flat_map(|function| &function.shapes);
    shapes.find_map(|shape| {
        let fitted = shape.sites.iter().find(|fitted| fitted.site == site && fitted.accesses > 0)?;
        Some(shape.instructions as f64 / fitted.accesses as f64 * facts.sites[site].accesses as f64)
    })
}

/// The work among which the updates happen: their nests, or failing that all that their threads do.
fn instructions_around(facts: &Facts, group: &Group) -> f64 {
    let mut busiest_by_function = BTreeMap::new();
    for write in &group.0 {
        busiest_by_function.entry(facts.function_of(&facts.sites[write.site])).or_insert(write.site);
    }
    let in_nests: Option<f64> =
        busiest_by_function.values().map(|site| nest_instructions(facts, *site)).sum();
    let (process, threads) = (facts.sites[group.0[0].site].process, group.threads());
    let own =
        facts.threading.threads.iter().filter(|it| it.process == process && threads.contains(&it.number));
    in_nests.unwrap_or_else(|| own.map(|thread| thread.instructions as f64).sum())
}

/// Each thread's lowest write, with the last address that it writes; in order of address, and each place once.
fn parts<'f>(group: &Group<'f>) -> Vec<(&'f SharedWrite, u64)> {
    let mut by_thread: BTreeMap<u32, (&SharedWrite, u64)> = BTreeMap::new();
    for &write in &group.0 {
        let last =
            (write.datum.address | (LINE_BYTES - 1)).saturating_sub(write.bytes.leading_zeros().into());
        let (lowest, end) = by_thread.entry(write.thread).or_insert((write, last));
        *lowest = if write.datum.address < lowest.datum.address { write } else { lowest };
        *end = last.max(*end);
    }
    let mut parts: Vec<_> = by_thread.into_values().collect();
    parts.sort_by_key(|(write, _)| write.datum.address);
    parts.dedup_by_key(|(write, _)| write.datum.address);
    parts
}

/// The change, and its particulars.
fn isolation(parts: &[(&SharedWrite, u64)]) -> (Isolation, String) {
    let pairs =
        || parts.iter().zip(&parts[1..]).map(|((low, end), (high, _))| (&low.datum, *end, &high.datum));
    let distance = pairs().map(|(low, _, high)| high.address - low.address).min();
    let Some(distance) = distance.filter(|_| pairs().all(|(_, end, high)| end < high.address)) else {
        return (
            Isolation::Deal,
            format!("their elements alternate: deal them out in blocks of at least {LINE_BYTES} bytes"),
        );
    };
    let block = |datum: &Datum| datum.address.wrapping_sub(datum.offset_bytes);
    let padding = distance.next_multiple_of(LINE_BYTES) - distance;
    if padding == 0 || pairs().any(|(low, _, high)| block(low) != block(high)) {
        return (
            Isolation::Align { bytes: LINE_BYTES },
            format!(
                "they start {distance} bytes apart: use `alignas({LINE_BYTES})`, or `aligned_alloc` on the heap"
            ),
        );
    }
    (
        Isolation::Pad { to_bytes: distance + padding },
        format!(
            "they start {distance} bytes apart: add {padding} bytes of padding between them, as `alignas({LINE_BYTES})` does"
        ),
    )
}

/// Whether the writing function loads from the array about as often, rather than keep the value in a register.
fn is_read_back(facts: &Facts, write: &SharedWrite) -> bool {
    let own = &facts.sites[write.site];
    let loads = |site: &&Site| {
        site.access_type != AccessType::Store
            && site.arrays.iter().any(|(array, _)| Some(*array) == write.datum.array)
            && facts.function_of(site) == facts.function_of(own)
    };
    facts.sites.iter().filter(loads).any(|site| site.accesses >= own.accesses / 2)
}

/// A group that is worth a finding, with the cycles of the work around it.
struct Priced<'f> {
    group: Group<'f>,
    sites: Vec<&'f Site>,
    /// As the run's estimate has it, which knows neither the updates' latency nor the sharing.
    counted: f64,
    alone: f64,
    shared: f64,
}

fn priced<'f>(facts: &'f Facts, group: Group<'f>) -> Option<Priced<'f>> {
    let (atomic, plain) = (group.updates(true) as f64, group.updates(false) as f64);
    let sites: BTreeSet<usize> = group.0.iter().map(|write| write.site).collect();
    let sites: Vec<&Site> = sites.into_iter().map(|site| &facts.sites[site]).collect();
    let issuing = Work::cycles_to_issue(facts, instructions_around(facts, &group));
    let counted = cost::overlapped(issuing, sites.iter().map(|site| cost::site_cycles(facts, site)).sum());
    let alone = counted.max(plain * PLAIN_CYCLES.0) + atomic * ATOMIC_CYCLES.0;
    let plain_cycles = if is_read_back(facts, group.0[0]) { PLAIN_CYCLES.1 } else { STORE_ONLY_CYCLES };
    let shared = alone + plain * plain_cycles + atomic * ATOMIC_CYCLES.1;
    (group.threads().len() > 1 && shared > MIN_SPEEDUP * alone).then_some(Priced {
        group,
        sites,
        counted,
        alone,
        shared,
    })
}

fn finding(facts: &Facts, priced: &Priced) -> Finding {
    let Priced { group, alone, shared, .. } = priced;
    let (busiest, parts, threads) = (group.0[0], parts(group), group.threads());
    let sites = || priced.sites.iter().copied();
    let part = |(write, _): &(&SharedWrite, u64)| {
        format!("thread {} writes {}", write.thread, name_of(facts, &write.datum))
    };
    let mut named: Vec<String> = parts.iter().take(MAX_NAMES).map(part).collect();
    named.extend((parts.len() > MAX_NAMES).then(|| "and so on".into()));
    let (place, (how, particulars)) = (place_of(facts, &facts.sites[busiest.site]), isolation(&parts));
    let arrays = parts.iter().filter_map(|(write, _)| write.datum.array).collect();
    let lines = sites().filter_map(|site| facts.location_of(site)).filter(|at| at.file == place.file);
    let misses =
        Traffic::sum(&sites().map(Traffic::of_site).collect::<Vec<_>>(), facts.level_names().len()).rounded();
    Finding {
        details: vec![
            named.join(", "),
            format!("{particulars}; or let each thread work in a local variable, and store it once"),
            "the gain assumes that these threads run at once on different cores, and varies widely between CPUs".into(),
        ],
        related_lines: lines.filter_map(|at| at.line).collect::<BTreeSet<_>>().into_iter().collect(),
        symptom: format!("threads {} keep writing different bytes of one line", numbered(threads)),
        causes: vec![Cause::Sharing],
        array: busiest.datum.array,
        speedup: shared / alone,
        // The cache model has no coherence, so its misses stay as they are.
        misses_before: misses.clone(),
        misses_after: misses,
        ..unreplayed(facts, Remedy::Isolate { how, arrays }, place)
    }
}

/// Each finding comes with its cycles, and `time` gets the cost of the sharing.
pub(crate) fn find(facts: &Facts, time: &mut RunTime) -> Vec<(Finding, f64)> {
    let all: Vec<Priced> =
        Group::all(facts, false).into_iter().filter_map(|group| priced(facts, group)).collect();
    all.iter().for_each(|own| {
        time.add_wait(own.group.0[0].site, Bottleneck::FalseSharing, own.shared - own.counted)
    });
    all.iter().map(|priced| (finding(facts, priced), priced.shared)).collect()
}
