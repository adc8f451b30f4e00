//! Allocation: large scratch that is freed and mapped again, so that each use of a page faults.

use stridescope_cache::PAGE_BYTES;
use stridescope_store::facts::{AccessType, Array, Facts, Site};

use crate::advice::code::Work;
use crate::advice::cost::{self, FAULT_CYCLES, Traffic};
use crate::advice::finding::{Cause, Finding};
use crate::advice::plan::Remedy;
use crate::advice::proposal::unreplayed;
use crate::advice::time::RunTime;
use crate::place::{is_in_system_library, place_of};

/// An array that is mapped again fewer times is no scratch of a step.
const MIN_ROUNDS: u64 = 3;

/// The tracer follows the policy that glibc has by default.
fn has_other_policy(facts: &Facts) -> bool {
    let is_allocator =
        |path: &str| stridescope_store::facts::file_name(path).contains("alloc") && path.contains(".so");
    let tunes = |name: &String| {
        ["mallopt", "_rjem_", "je_malloc", "mi_malloc", "tc_malloc"].iter().any(|word| name.contains(word))
    };
    facts.modules.iter().any(|module| is_allocator(&module.path))
        || facts.locations.iter().filter_map(|at| at.function.as_ref()).any(tunes)
}

/// The finding comes with its cycles, and `time` gets the faults.
pub(crate) fn find(facts: &Facts, time: &mut RunTime) -> Option<(Finding, f64)> {
    let rounds = facts.run.recorded_calls.map_or(MIN_ROUNDS, |calls| calls.clamp(1, MIN_ROUNDS));
    // Its size may be that of two steps' blocks, where each is made beside the last.
    let is_scratch = |(_, own): &(usize, &Array)| own.remapped_bytes >= (rounds * own.bytes / 2).max(1);
    let scratch = facts.arrays.iter().enumerate().filter(is_scratch);
    let using = |array: usize| {
        facts.sites.iter().filter(move |site| site.arrays.iter().any(|(own, _)| *own == array))
    };
    // A page that nothing touches does not fault.
    let faults = |(array, own): (usize, &Array)| {
        let stores = using(array).filter(|site| site.access_type != AccessType::Load);
        let written = stores.flat_map(|site| {
            site.arrays
                .iter()
                .filter(|(own, _)| *own == array)
                .map(|(_, count)| count.saturating_mul(site.size_bytes.unwrap_or(1).into()))
        });
        (own.remapped_bytes.min(written.fold(0, u64::saturating_add)) / PAGE_BYTES, array)
    };
    let mut arrays: Vec<(u64, usize)> = scratch.map(faults).collect();
    arrays.sort_unstable_by(|a, b| b.cmp(a));
    let pages: u64 = arrays.iter().map(|(pages, _)| pages).sum();
    let first_use = arrays.first().and_then(|(_, array)| {
        using(*array).max_by_key(|site| {
            (!is_in_system_library(facts, site), site.access_type != AccessType::Load, site.misses.last())
        })
    });
    let first_use = first_use.filter(|_| pages > 0 && !has_other_policy(facts))?;

    let is_affected =
        |site: &&Site| site.arrays.iter().any(|(own, _)| arrays.iter().any(|(_, array)| array == own));
    let sites: Vec<&Site> = facts.sites.iter().filter(is_affected).collect();
    let issuing = Work::cycles_to_issue(
        facts,
        cost::INSTRUCTIONS_PER_ACCESS * sites.iter().map(|site| site.accesses as f64).sum::<f64>(),
    );
    let work = cost::overlapped(issuing, sites.iter().map(|site| cost::site_cycles(facts, site)).sum())
        .clamp(1.0, time.cycles());
    let (lost, traffic) =
        (pages as f64 * FAULT_CYCLES, Vec::from_iter(sites.iter().copied().map(Traffic::of_site)));
    // Scratch that is kept still faults once.
    let once = arrays.iter().map(|(pages, array)| (facts.arrays[*array].bytes / PAGE_BYTES).min(*pages));
    let kept = work + once.sum::<u64>() as f64 * FAULT_CYCLES;
    let misses = Traffic::sum(&traffic, first_use.misses.len()).rounded();
    let names: Vec<String> = arrays.iter().map(|(_, array)| facts.arrays[*array].name.clone()).collect();
    let finding = Finding {
        details: vec![
            format!("freed and mapped again: {}", names.join(", ")),
            format!(
                "about {pages} page faults by glibc's default policy; `perf stat -e page-faults` counts the real ones"
            ),
        ],
        symptom: "touches pages that were given back to the kernel".into(),
        causes: vec![Cause::PageFaults],
        array: Some(arrays[0].1),
        speedup: (kept + lost) / kept,
        misses_before: misses.clone(),
        misses_after: misses,
        ..unreplayed(facts, Remedy::KeepScratch, place_of(facts, first_use))
    };
    time.add_faults(pages, lost);
    Some((finding, work + lost))
}
