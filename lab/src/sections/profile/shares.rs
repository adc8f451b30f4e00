//! A profile in shares of the whole: its functions, call graph and hot lines.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use serde::Serialize;
use stridescope_store::facts::Facts;
use stridescope_store::study::profile as stored;

use crate::sections::share;

const MAX_LINES: usize = 20;
/// A trace has hundreds of functions that only start the program.
const MIN_TRACED_SHARE: f64 = 0.001;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    Perf,
    Gprof,
    /// Its shares are of the recorded accesses, and it has no times.
    Trace,
}

#[derive(Debug, Clone, Serialize)]
pub struct Profile {
    pub source: Source,
    pub seconds: Option<f64>,
    pub samples: Option<u64>,
    /// The largest own share first.
    pub functions: Vec<FunctionShare>,
    pub edges: Vec<CallEdge>,
    /// Hottest first.
    pub lines: Vec<HotLine>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct FunctionShare {
    pub name: String,
    pub self_share: f64,
    /// With what it called.
    pub total_share: Option<f64>,
    pub self_seconds: Option<f64>,
    pub total_seconds: Option<f64>,
    pub calls: Option<u64>,
}

#[derive(Debug, Clone, Serialize)]
pub struct CallEdge {
    /// Indexes into the functions.
    pub caller: usize,
    pub callee: usize,
    pub share: Option<f64>,
    pub calls: Option<u64>,
}

#[derive(Debug, Clone, Serialize)]
pub struct HotLine {
    pub file: String,
    pub line: u32,
    pub function: Option<String>,
    pub share: f64,
    pub text: Option<String>,
    pub assembly: Vec<HotInstruction>,
}

#[derive(Debug, Clone, Serialize)]
pub struct HotInstruction {
    /// In the program's file, as `0x...`.
    pub address: String,
    pub text: String,
    /// Absent for a neighbour that belongs to another line.
    pub share: Option<f64>,
    /// Whether instructions are left out between it and the one before.
    pub follows_gap: bool,
}

impl FunctionShare {
    /// What its place in the graph is worth.
    pub fn weight(&self) -> f64 {
        self.total_share.unwrap_or(self.self_share)
    }
}

impl Profile {
    /// `stored` counts seconds, but for a trace's accesses. Calls are counted by `counted`.
    pub(super) fn new(source: Source, stored: &stored::Profile, counted: &stored::Profile) -> Self {
        let (share, seconds) =
            (|part| share(part, stored.seconds), |value| (source != Source::Trace).then_some(value));
        let counts: BTreeMap<_, _> = counted.functions.iter().map(|each| (&each.name, each.calls)).collect();
        let edge_counts: BTreeMap<_, _> =
            counted.calls.iter().map(|call| ((&call.caller, &call.callee), call.count)).collect();
        let function = |each: &stored::Function| FunctionShare {
            name: each.name.clone(),
            self_share: share(each.self_seconds),
            total_share: each.total_seconds.map(share),
            self_seconds: seconds(each.self_seconds),
            total_seconds: each.total_seconds,
            calls: counts.get(&each.name).copied().flatten(),
        };
        let mut functions: Vec<FunctionShare> = stored.functions.iter().map(function).collect();
        functions.sort_by(|a, b| {
            b.self_share
                .total_cmp(&a.self_share)
                .then(b.weight().total_cmp(&a.weight()))
                .then(b.calls.cmp(&a.calls))
        });
        let indexes: BTreeMap<_, _> =
            functions.iter().enumerate().map(|(index, each)| (&each.name, index)).collect();
        let edge = |call: &stored::Call| {
            let calls = edge_counts.get(&(&call.caller, &call.callee)).copied().flatten();
            let (caller, callee) = (*indexes.get(&call.caller)?, *indexes.get(&call.callee)?);
            Some(CallEdge { caller, callee, share: call.seconds.map(share), calls })
        };
        let line = |at: &stored::LineTime| {
            let ends = at.assembly.iter().map(|each| Some(each.address.wrapping_add(each.bytes.into())));
            let instruction =
                |(each, previous_end): (&stored::InstructionTime, Option<u64>)| HotInstruction {
                    address: format!("{:#x}", each.address),
                    text: each.text.clone(),
                    share: each.seconds.map(share),
                    follows_gap: previous_end.is_some_and(|end| end != each.address),
                };
            let assembly = at.assembly.iter().zip([None].into_iter().chain(ends)).map(instruction).collect();
            let stored::LineTime { file, line, function, text, .. } = at.clone();
            HotLine { file, line, function, share: share(at.seconds), text, assembly }
        };
        Self {
            source,
            seconds: seconds(stored.seconds),
            samples: stored.samples,
            edges: stored.calls.iter().filter_map(edge).collect(),
            lines: stored.lines.iter().take(MAX_LINES).map(line).collect(),
            functions,
        }
    }

    /// Indexes of at most `limit` functions that have `min_share` with what they call, or lead to one that has.
    pub fn heaviest(&self, limit: usize, min_share: f64) -> Vec<usize> {
        let weight = |index: &usize| self.functions[*index].weight();
        // Where no time was measured at all, the calls are still worth seeing.
        let min_share = if self.seconds == Some(0.0) { 0.0 } else { min_share };
        let mut indexes: Vec<usize> =
            (0..self.functions.len()).filter(|index| weight(index) >= min_share).collect();
        indexes.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
        if indexes.len() == self.functions.len() && indexes.len() <= limit {
            return indexes;
        }
        let mut chosen = Vec::new();
        for index in indexes.into_iter().take(limit) {
            let path = self.path_from(&chosen, index);
            if chosen.len() + path.len() <= limit {
                chosen.extend(path);
            }
        }
        chosen
    }

    /// The shortest chain of calls that joins a function to the chosen ones, or else the function alone. gprof
    /// gives a member of a cycle only its own time, so a link in the chain may weigh nothing.
    fn path_from(&self, chosen: &[usize], function: usize) -> Vec<usize> {
        let (mut paths, mut seen) = (VecDeque::from([vec![function]]), BTreeSet::from([function]));
        while let Some(mut path) = paths.pop_front() {
            if chosen.contains(&path[0]) {
                return path.split_off(1);
            }
            let callers = self.edges.iter().filter(|edge| edge.callee == path[0] && seen.insert(edge.caller));
            paths.extend(callers.map(|edge| [&[edge.caller], &path[..]].concat()));
        }
        vec![function]
    }
}

/// Accesses by function and by line, and the calls that the stored hot functions made.
pub(super) fn of_trace(facts: &Facts) -> Option<Profile> {
    let (mut accesses, mut by_line, mut counts) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
    for site in &facts.sites {
        *accesses.entry(facts.function_of(site).unwrap_or_else(|| "[unknown]".into())).or_insert(0.0) +=
            site.accesses as f64;
        if let Some((at, (file, line))) =
            facts.location_of(site).and_then(|at| Some((at, at.file.as_ref().zip(at.line)?)))
        {
            *by_line.entry((file, line, &at.function)).or_insert(0.0) += site.accesses as f64;
        }
    }
    let seconds = Some(accesses.values().sum()).filter(|all| *all > 0.0)?;
    let mut profile = stored::Profile { seconds, ..stored::Profile::default() };
    accesses.retain(|_, count| *count >= MIN_TRACED_SHARE * profile.seconds);
    for instruction in
        facts.functions.iter().flat_map(|function| &function.instructions).filter(|each| each.executions > 0)
    {
        let caller = instruction.location.and_then(|location| facts.locations[location].function.as_ref());
        if let Some((caller, callee)) =
            caller.zip(instruction.callee.as_ref()).filter(|(_, callee)| accesses.contains_key(*callee))
        {
            let count: &mut u64 = counts.entry((caller, callee)).or_default();
            *count = count.saturating_add(instruction.executions);
        }
    }
    for ((caller, callee), count) in counts {
        accesses.entry(caller.clone()).or_default();
        let (caller, callee) = (caller.clone(), callee.clone());
        profile.calls.push(stored::Call { caller, callee, seconds: None, count: Some(count) });
    }
    for (name, self_seconds) in accesses {
        profile.functions.push(stored::Function { name, self_seconds, ..stored::Function::default() });
    }
    for ((file, line, function), seconds) in by_line {
        let text =
            facts.source_lines.get(file).and_then(|lines| lines.get(&line)).map(|text| text.trim().into());
        let (file, function) = (file.clone(), function.clone());
        profile.lines.push(stored::LineTime {
            file,
            line,
            function,
            seconds,
            text,
            ..stored::LineTime::default()
        });
    }
    profile.lines.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    Some(Profile::new(Source::Trace, &profile, &profile))
}
