//! A loop's verdict in the words that every medium uses.

use stridescope_analyzer::advice::{
    Advice, Basis, Bottleneck, Bound, Breakdown, Legality, LoopVerdict, Outcome, Scope,
};
use stridescope_store::facts::Facts;

use crate::advice::short_place;
use crate::units::{bytes, count};
use crate::wording::{counted, listed, rough_share};

pub(crate) const TITLE: &str = "Where the time goes";
/// A source that gives a smaller share of a loop's bytes is not named.
const MIN_SOURCE_SHARE: f64 = 0.05;
/// Nor is a part of the rest that would round to nothing.
const MIN_REST_SHARE: f64 = 0.005;

/// Where the shares come from.
pub(crate) fn basis(facts: &Facts, breakdown: &Breakdown) -> &'static str {
    match breakdown.basis {
        Basis::Measured => "measured CPU time",
        Basis::Modelled
            if ["probe", "lackey"].contains(&&*facts.run.source) && !facts.run.command.is_empty() =>
        {
            "estimated; --measure times it"
        }
        Basis::Modelled => "estimated from the misses",
        Basis::Sampled if facts.sites.iter().any(|site| site.measured.timed_samples > 0) => {
            "by the latency of the sampled accesses"
        }
        Basis::Sampled => "by the number of sampled accesses",
    }
}

/// `flux.f90:88`, or a function's name.
pub(crate) fn name(own: &LoopVerdict) -> String {
    match own.scope {
        Scope::Loop => short_place(&own.place),
        Scope::Function => own.place.function.clone().unwrap_or("code without a name".into()),
        Scope::Kernel => "kernel".into(),
    }
}

/// What the name leaves out.
pub(crate) fn whereabouts(own: &LoopVerdict) -> String {
    match own.scope {
        Scope::Loop => own.place.function.as_ref().map_or(String::new(), |function| format!("in {function}")),
        Scope::Function if own.place.line.is_some() => format!("at {}", short_place(&own.place)),
        _ => String::new(),
    }
}

/// `91% of 12 GB/s`.
pub(crate) fn bandwidth(own: &LoopVerdict) -> Option<String> {
    let (_, usage) = own.bandwidth?;
    Some(format!("{} of {:.0} GB/s", rough_share(usage.share()), usage.limit / 1e9))
}

/// `4% of peak`.
pub(crate) fn peak(own: &LoopVerdict) -> Option<String> {
    let share = own.peak?.share();
    Some(format!("{} of peak", if share < 0.005 { "under 1%".into() } else { rough_share(share) }))
}

pub(crate) fn bound(breakdown: &Breakdown, own: &LoopVerdict) -> String {
    let Some(bottleneck) = own.bottleneck else { return "-".into() };
    match bottleneck.bound() {
        Bound::MemoryBandwidth => {
            let cache = own.bandwidth.and_then(|(source, _)| breakdown.sources.split_last()?.1.get(source));
            let usage =
                bandwidth(own).map(|usage| cache.map_or(usage.clone(), |cache| format!("{cache}: {usage}")));
            format!("memory bandwidth{}", usage.map_or(String::new(), |usage| format!(" ({usage})")))
        }
        Bound::MemoryLatency => format!("memory latency: {}", bottleneck.name()),
        Bound::Compute => format!("compute: {}", bottleneck.name()),
        Bound::Kernel if bottleneck == Bottleneck::PageFaults => "page faults".into(),
        Bound::Kernel => "system calls, or huge pages".into(),
    }
}

/// `L2 310 MiB, memory 1.8 GiB`, or the kernel's faults.
pub(crate) fn traffic(breakdown: &Breakdown, own: &LoopVerdict) -> Option<String> {
    let least = (MIN_SOURCE_SHARE * own.fetched_bytes.iter().sum::<f64>()).max(1.0);
    let sources = breakdown.sources.iter().zip(&own.fetched_bytes).filter(|(_, fetched)| **fetched >= least);
    let sources =
        Vec::from_iter(sources.map(|(source, fetched)| format!("{source} {}", bytes(*fetched as u64))));
    match own.page_faults {
        Some(faults) => Some(format!("{} faults", count(faults))),
        None if own.fetched_bytes.is_empty() => None,
        None if sources.is_empty() => Some("all from the first level".into()),
        None => Some(format!("from {}", sources.join(", "))),
    }
}

/// The share of its arithmetic in vectors, and their width.
pub(crate) fn vectors(own: &LoopVerdict) -> [String; 2] {
    let width = own.vector_bytes.map_or(String::new(), |bytes| format!("{}-bit", 8 * bytes));
    match own.vector_share {
        Some(share) if share >= MIN_REST_SHARE => [rough_share(share), width],
        Some(_) => ["scalar".into(), String::new()],
        None if width.is_empty() => ["-".into(), width],
        None => ["integer".into(), width],
    }
}

pub(crate) fn findings(advice: &Advice, indexes: &[usize]) -> String {
    let describe = |index: &usize| {
        let finding = advice.findings.get(*index)?;
        let blocked = if finding.legality == Legality::Blocked { ", blocked" } else { "" };
        Some(format!("finding {} ({}{blocked})", index + 1, finding.kind.name()))
    };
    indexes.iter().filter_map(describe).collect::<Vec<_>>().join(", ")
}

pub(crate) fn what_to_do(advice: &Advice, own: &LoopVerdict) -> String {
    match &own.outcome {
        Outcome::Findings(indexes) => findings(advice, indexes),
        Outcome::NoGain(reason) => format!("nothing: {reason}"),
        Outcome::NotAnalysed(reason) => format!("not analysed: {reason}"),
    }
}

/// The time that the first `shown` loops leave, if that is any.
pub(crate) fn rest(breakdown: &Breakdown, shown: usize) -> Option<String> {
    let more = breakdown.loops.get(shown..).unwrap_or_default();
    let parts = [
        (
            more.iter().map(|own| own.share_of_run).sum(),
            format!("{} (--lines {})", counted(more.len(), "more row"), breakdown.loops.len()),
        ),
        (breakdown.rest.smaller_loops, "smaller loops".into()),
        (breakdown.rest.other_code, "other code of the program".into()),
        (breakdown.rest.system, "the system".into()),
    ];
    let parts = parts.into_iter().filter(|(share, _)| *share >= MIN_REST_SHARE);
    Some(listed(parts.map(|(share, what)| format!("{} in {what}", rough_share(share)))))
        .filter(|all| !all.is_empty())
}

/// Why no loop is set against the machine's limits, where the trace could have had them.
pub(crate) fn why_no_limits(facts: &Facts) -> Option<&'static str> {
    (facts.run.machine.is_none() && !facts.run.command.is_empty()).then_some(
        "this trace lacks the machine's limits; `stridescope doctor` measures them when it is idle",
    )
}
