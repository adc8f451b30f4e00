//! The processor's own counts from one run under `perf stat`, beside the simulated ones.

use serde::{Deserialize, Serialize};
use stridescope_analyzer::profile::Counts;
use stridescope_store::facts::Facts;
use stridescope_store::study::Study;

use super::{Input, Section};
use crate::runner::{Lab, Stop};

const EVENTS: [&str; 13] = [
    "task-clock",
    "context-switches",
    "cpu-migrations",
    "page-faults",
    "cycles",
    "instructions",
    "branches",
    "branch-misses",
    "L1-dcache-loads",
    "L1-dcache-load-misses",
    "cache-references",
    "cache-misses",
    "dTLB-load-misses",
];
const FATAL_SIGNALS: [&str; 7] = [
    "Segmentation fault",
    "Aborted",
    "Killed",
    "Terminated",
    "Bus error",
    "Illegal instruction",
    "Floating point exception",
];

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Counter {
    pub event: String,
    /// Absent where the machine cannot count it. `task-clock` is in milliseconds.
    pub count: Option<f64>,
    /// The share of the run during which it was counted; perf scales the count up to the whole.
    pub counted_share: Option<f64>,
}

/// Lines are `COUNT;UNIT;EVENT;NANOSECONDS;PERCENT;...`. An event may gain `:u`, and on a processor with two
/// kinds of core it has a line for each, as `cpu_core/cycles/`.
fn parse(report: &str) -> Vec<Counter> {
    let number = |text: &str| text.replace(',', ".").parse::<f64>().ok().filter(|number| number.is_finite());
    let counter = |event: &str| {
        let reading = |line: &str| {
            let [count, unit, name, _, percent, ..] = line.split(';').collect::<Vec<_>>()[..] else {
                return None;
            };
            name.split([':', '/']).any(|part| part == event).then_some(())?;
            let is_in_nanoseconds = event == "task-clock" && unit != "msec";
            Some((number(count)? * if is_in_nanoseconds { 1e-6 } else { 1.0 }, number(percent)? / 100.0))
        };
        let (sum, share) = report
            .lines()
            .filter_map(reading)
            .fold((0.0, 0.0), |(sum, all), (count, share)| (sum + count * share, all + share));
        let counted_share = (share > 0.0).then_some(f64::min(share, 1.0));
        Counter { event: event.into(), count: counted_share.map(|_| sum / share), counted_share }
    };
    EVENTS.map(counter).into()
}

#[derive(Debug, Clone, Serialize)]
pub struct Counters {
    pub events: Vec<Counter>,
    /// False on most virtual machines, where only the kernel's own events are counted.
    pub has_hardware: bool,
    pub instructions_per_cycle: Option<f64>,
    pub branch_miss_ratio: Option<f64>,
    /// Empty without a trace that has a cache model.
    pub comparison: Vec<EventComparison>,
}

#[derive(Debug, Clone, Serialize)]
pub struct EventComparison {
    /// Such as `L1 misses`.
    pub name: String,
    pub simulated: u64,
    /// The nearest of perf's events, if there is one.
    pub event: Option<&'static str>,
    pub measured: Option<f64>,
    /// Measured over simulated.
    pub ratio: Option<f64>,
}

fn count(events: &[Counter], event: &str) -> Option<f64> {
    events.iter().find(|counter| counter.event == event)?.count
}

fn comparison(events: &[Counter], facts: &Facts) -> Vec<EventComparison> {
    let (totals, levels) = (Counts::of(facts, &facts.sites), facts.level_names());
    let misses = levels.iter().zip(totals.misses).enumerate().map(|(index, (level, misses))| {
        let event = match index {
            0 => Some("L1-dcache-load-misses"),
            _ => (index + 1 == levels.len()).then_some("cache-misses"),
        };
        (format!("{level} misses"), misses, event)
    });
    let instructions =
        facts.processes.iter().try_fold(0u64, |sum, process| sum.checked_add(process.instructions?));
    let instructions = instructions.map(|count| ("instructions".into(), count, Some("instructions")));
    let tlb =
        (!levels.is_empty()).then(|| ("TLB misses".into(), totals.tlb_misses, Some("dTLB-load-misses")));
    let pair = |(name, simulated, event): (String, u64, Option<&'static str>)| {
        let measured = event.and_then(|event| count(events, event));
        let ratio = measured.filter(|_| simulated > 0).map(|count| count / simulated as f64);
        EventComparison { name, simulated, event, measured, ratio }
    };
    instructions.into_iter().chain(misses).chain(tlb).map(pair).collect()
}

impl Section for Counters {
    const NAME: &str = "counters";
    type Data = Vec<Counter>;

    fn measure(lab: &mut Lab, events: &mut Self::Data) -> Result<(), Stop> {
        super::profile::require_perf(lab)?;
        let (point, report) = (lab.plan().traced(), lab.scratch("counters.txt"));
        let job =
            lab.job(&point)?.under(["perf", "stat", "-x;", "-e", &EVENTS.join(","), "-o", &report, "--"]);
        let outcome = lab.run_tool("the run under perf", &job, &point)?;
        // perf stat exits with 0 after a fatal signal, which it only names.
        let program = &lab.job(&point)?.words[0];
        let stderr = outcome.stderr.text();
        let said = stderr.lines().next_back().and_then(|line| line.strip_prefix(program)?.strip_prefix(": "));
        if let Some(signal) = said.filter(|said| FATAL_SIGNALS.contains(said)) {
            return Err(Stop::Failed(format!("the run under perf was killed: {signal}")));
        }
        *events = parse(&lab.ask(&["cat", &report])?);
        Ok(())
    }

    fn compute(input: &Input, _: &Study, events: Self::Data) -> Option<Self> {
        let ratio =
            |part, whole| Some(count(&events, part)? / count(&events, whole).filter(|whole| *whole > 0.0)?);
        events.iter().any(|counter| counter.count.is_some()).then(|| Counters {
            has_hardware: count(&events, "cycles") > Some(0.0) || count(&events, "instructions") > Some(0.0),
            instructions_per_cycle: ratio("instructions", "cycles"),
            branch_miss_ratio: ratio("branch-misses", "branches"),
            comparison: input.facts.map(|facts| comparison(&events, facts)).unwrap_or_default(),
            events: events.clone(),
        })
    }
}

#[cfg(test)]
mod tests {
    use stridescope_store::facts::Site;

    use super::*;

    #[test]
    fn the_first_and_last_levels_meet_their_events() {
        let (mut facts, mut site) = (Facts::default(), Site::default());
        facts.run.cache = Some("L1=1K:1:64,L2=4K:1:64,L3=8K:1:64".parse().unwrap());
        site.misses = vec![100, 50, 10];
        facts.sites.push(site);
        let events = [("L1-dcache-load-misses", 120.0), ("cache-misses", 5.0)]
            .map(|(event, count)| Counter { event: event.into(), count: Some(count), counted_share: None });
        let ratios: Vec<_> = comparison(&events, &facts).into_iter().map(|pair| pair.ratio).collect();
        assert_eq!(ratios, [None, Some(1.2), None, Some(0.5), None]);
    }

    #[test]
    fn counts_survive_suffixes_commas_and_two_kinds_of_core() {
        let counters = super::parse(
            "# started on a day\n\n12,50;msec;task-clock:u;12500000;100,00;0,9;CPUs utilized\n\
             1000;;cpu_core/cycles/u;9375000;75.00;;\n600;;cpu_atom/cycles/u;3125000;25.00;;\n\
             <not supported>;;branches;0;100.00;;\n40;;branch-misses;6250000;50.00;;\n",
        );
        let counted: Vec<_> = counters
            .iter()
            .filter_map(|each| Some((&*each.event, each.count?, each.counted_share?)))
            .collect();
        assert_eq!(
            counted,
            [("task-clock", 12.5, 1.0), ("cycles", 900.0, 1.0), ("branch-misses", 40.0, 0.5)]
        );
    }
}
