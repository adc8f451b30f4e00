//! A loop's verdict in the words that every medium uses.

use stridescope_analyzer::advice::{
    Advice, Basis, Bottleneck, Bound, Breakdown, Legality, LoopVerdict, Outcome, Scope,
};
use stridescope_store::facts::Facts;
use stridescope_tracer::UNTIMED;

use crate::advice::short_place;
use crate::units::{bytes, count};
use crate::wording::{counted, listed, rough_share};

pub(crate) const TITLE: &str = "Where the time goes";
/// A source that gives a smaller share of a loop's bytes is not named.
const MIN_SOURCE_SHARE: f64 = 0.05;
const MIN_SOURCE_BYTES: f64 = 65536.0;
/// Nor is a part of the rest that would round to nothing.
const MIN_REST_SHARE: f64 = 0.005;

/// Where the shares come from.
pub(crate) fn basis(facts: &Facts, breakdown: &Breakdown) -> &'static str {
    match breakdown.basis {
        Basis::Measured => "measured CPU time",
        Basis::Modelled if facts.run.warnings.iter().any(|own| own.starts_with(UNTIMED)) => {
            "estimated, for the reason in the warning"
        }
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
pub(crate) fn whereabouts(own: &LoopVerdict) -> Option<String> {
    match own.scope {
        Scope::Loop => own.place.function.as_ref().map(|function| format!("in {function}")),
        _ => own.place.line.map(|_| format!("at {}", short_place(&own.place))),
    }
}

/// `91% of 12 GB/s`, or `40% of L2's 80 GB/s`.
pub(crate) fn bandwidth(breakdown: &Breakdown, own: &LoopVerdict) -> Option<String> {
    let (source, usage) = own.bandwidth?;
    let cache =
        breakdown.sources.split_last()?.1.get(source).map_or(String::new(), |name| format!("{name}'s "));
    Some(format!("{} of {cache}{:.0} GB/s", rough_share(usage.share()), usage.limit / 1e9))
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
            format!(
                "memory bandwidth{}",
                bandwidth(breakdown, own).map_or(String::new(), |used| format!(" ({used})"))
            )
        }
        Bound::MemoryLatency => format!("memory latency: {}", bottleneck.name()),
        Bound::Compute => format!("compute: {}", bottleneck.name()),
        Bound::Kernel if bottleneck == Bottleneck::PageFaults => "page faults".into(),
        Bound::Kernel if own.scope == Scope::Kernel => "system calls, or huge pages".into(),
        Bound::Kernel => "system calls".into(),
    }
}

/// `310 MiB from L2, 1.8 GiB from memory`, or the kernel's faults.
pub(crate) fn traffic(breakdown: &Breakdown, own: &LoopVerdict) -> Option<String> {
    let least = (MIN_SOURCE_SHARE * own.fetched_bytes.iter().sum::<f64>()).max(MIN_SOURCE_BYTES);
    let sources = breakdown.sources.iter().zip(&own.fetched_bytes).filter(|(_, fetched)| **fetched >= least);
    let sources =
        Vec::from_iter(sources.map(|(source, fetched)| format!("{} from {source}", bytes(*fetched as u64))));
    match own.page_faults {
        Some(faults) => Some(format!("{} page faults", count(faults))),
        None if own.fetched_bytes.is_empty() => None,
        None if sources.is_empty() => Some("hardly any misses".into()),
        None => Some(format!("{}{}", if breakdown.is_counted { "" } else { "about " }, sources.join(", "))),
    }
}

/// How much of its arithmetic is vector code, and how wide.
pub(crate) fn vectors(own: &LoopVerdict) -> Option<String> {
    match (own.vector_share, own.vector_bytes.map(|bytes| 8 * bytes)) {
        (Some(share), Some(bits)) if share >= MIN_REST_SHARE => {
            Some(format!("{} in {bits}-bit vectors", rough_share(share)))
        }
        (Some(_), _) => Some("scalar".into()),
        (None, bits) => bits.map(|bits| format!("integers in {bits}-bit vectors")),
    }
}

/// All that its bound leaves unsaid.
pub(crate) fn figures(breakdown: &Breakdown, own: &LoopVerdict) -> Vec<String> {
    let waits = own.bound() == Some(Bound::MemoryLatency);
    let used = bandwidth(breakdown, own).filter(|_| waits);
    let peak = peak(own).filter(|_| own.bound() == Some(Bound::Compute));
    [traffic(breakdown, own), used, vectors(own), peak].into_iter().flatten().collect()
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
