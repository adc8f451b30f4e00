//! Carries a native run's times over to a trace of the same program, unless the two runs did different things.

use std::collections::BTreeMap;
use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};
use stridescope_store::facts::{CodeTime, Facts, Function, Run, Timer};
use stridescope_store::{TraceFile, WriteError, add_times, add_warning};

use crate::sources::native::UNDECIDED;

/// With fewer, a loop's share is uncertain by more than a fifth of the run.
const MIN_SAMPLES: u64 = 20;
/// Of the time in the program's own code, the most that may fall where the trace never was.
const MAX_FOREIGN_SHARE: f64 = 0.2;
/// No core gets through more instructions in a nanosecond.
const MAX_INSTRUCTIONS_PER_NANOSECOND: f64 = 40.0;
/// A function may get this many samples too few by chance.
const MISSED_SAMPLES: u64 = 10;

/// How the warning starts.
pub const UNTIMED: &str = "the times are estimates, because";

/// Says in the trace why it has no real times.
pub fn leave_untimed(path: &Path, reason: &str) -> Result<(), WriteError> {
    add_warning(path, &format!("{UNTIMED} {reason}"))
}

/// A function as the binary has it: its module's path and its name.
type Symbol<'f> = (Option<&'f str>, Option<&'f str>);

fn symbol_at(facts: &Facts, module: Option<usize>, location: Option<usize>) -> Symbol<'_> {
    let outermost = std::iter::successors(location, |at| facts.locations[*at].inlined_at).last();
    (
        module.map(|own| &*facts.modules[own].path),
        outermost.and_then(|at| facts.locations[at].function.as_deref()),
    )
}

/// A process that loaded a module, and the bias there.
type Load = (usize, u64);

/// The trace, indexed for the join.
struct Traced<'f> {
    facts: &'f Facts,
    /// Every function has an access, if only to return.
    symbols: FxHashSet<Symbol<'f>>,
    /// By rank and module, the busiest process first.
    loads: BTreeMap<(Option<u32>, &'f str), Vec<Load>>,
    /// By process and address, for the stored functions: which one, and how often the instruction ran.
    instructions: FxHashMap<(usize, u64), (usize, u64)>,
}

impl<'f> Traced<'f> {
    fn of(facts: &'f Facts) -> Self {
        let mut loads: BTreeMap<_, Vec<Load>> = BTreeMap::new();
        for (&(process, module), &bias) in &facts.load_biases {
            let key = (facts.processes[process].rank, &*facts.modules[module].path);
            loads.entry(key).or_default().push((process, bias));
        }
        loads
            .values_mut()
            .for_each(|all| all.sort_by_key(|(process, _)| !facts.processes[*process].accesses));
        let instructions = facts.functions.iter().enumerate().flat_map(|(number, own)| {
            own.instructions.iter().map(move |each| ((own.process, each.address), (number, each.executions)))
        });
        let symbols = facts.sites.iter().map(|site| symbol_at(facts, site.module, site.location)).collect();
        Self { facts, symbols, loads, instructions: instructions.collect() }
    }

    /// The same code in the trace: in a process that has it stored, if there is one.
    fn place_of(&self, timed: &Facts, time: &CodeTime) -> (usize, u64) {
        let rank = timed.processes[time.process].rank;
        let in_module = time.module.and_then(|module| {
            let in_file =
                time.instruction_address.wrapping_sub(*timed.load_biases.get(&(time.process, module))?);
            let loads = self.loads.get(&(rank, &timed.modules[module].path))?.iter();
            let mut places = loads.map(|(process, bias)| (*process, in_file.wrapping_add(*bias)));
            places.clone().find(|place| self.instructions.contains_key(place)).or(places.next())
        });
        in_module.unwrap_or_else(|| {
            let processes = self.facts.processes.iter().enumerate();
            let busiest = processes.max_by_key(|(_, own)| (own.rank == rank, own.accesses));
            (busiest.map_or(0, |(process, _)| process), time.instruction_address)
        })
    }

    /// Takes times that have their places in the trace.
    fn differs(&self, timed: &Facts, timer: &Timer, times: &[CodeTime]) -> bool {
        // Only a trace of every access knows what did not run.
        if self.facts.run.cache.is_none() {
            return false;
        }
        let (mut own, mut foreign, mut spent) = (0, 0, vec![0; self.facts.functions.len()]);
        for time in times {
            let stored = self.instructions.get(&(time.process, time.instruction_address));
            stored.into_iter().for_each(|(function, _)| spent[*function] += time.nanoseconds);
            // A system library picks its code by the CPU, and Valgrind plays another.
            if time.module.is_some_and(|module| !timed.modules[module].is_system_library()) {
                let is_new = !self.symbols.contains(&symbol_at(timed, time.module, time.location));
                own += time.nanoseconds;
                foreign +=
                    time.nanoseconds * u64::from(stored.map_or(is_new, |(_, executions)| *executions == 0));
            }
        }
        foreign as f64 > MAX_FOREIGN_SHARE * own as f64 || self.was_skipped(timer, times, &spent)
    }

    /// Whether the trace ran more of the program's own code than fits in the time that the native run `spent` in each
    /// stored function.
    fn was_skipped(&self, timer: &Timer, times: &[CodeTime], spent: &[u64]) -> bool {
        let least_nanoseconds = |function: &Function| {
            let is_own = |at: usize| self.facts.locations[at].line.is_some();
            let own = function.instructions.iter().filter(|each| each.location.is_some_and(is_own));
            own.map(|each| each.executions as f64).sum::<f64>() / MAX_INSTRUCTIONS_PER_NANOSECOND
        };
        // The times of like processes all go to one of them.
        let timed: FxHashSet<usize> = times.iter().map(|time| time.process).collect();
        let lacks_time = |(function, spent): (&Function, &u64)| {
            timed.contains(&function.process)
                && least_nanoseconds(function) > (spent + MISSED_SAMPLES * timer.period_nanoseconds) as f64
        };
        let all_spent = times.iter().map(|time| time.nanoseconds).sum::<u64>() + 2 * timer.period_nanoseconds;
        self.facts.functions.iter().zip(spent).any(lacks_time)
            || self.facts.functions.iter().map(least_nanoseconds).sum::<f64>() > all_spent as f64
    }
}

fn ending(run: &Run) -> String {
    match (run.exit_code, run.signal) {
        (_, Some(signal)) => format!("was ended by signal {signal}"),
        (Some(code), _) if run.complete => format!("exited with {code}"),
        _ => "was cut short".into(),
    }
}

/// The timer and the times for the trace, or why it gets none.
fn joined(facts: &Facts, timed: &Facts) -> Result<(Timer, Vec<CodeTime>), String> {
    let timer = timed.run.timer.as_ref().ok_or("the native run has no samples")?;
    if !timed.run.complete || timed.run.exit_code != facts.run.exit_code {
        return Err(format!(
            "the native run {}, and the traced one {}",
            ending(&timed.run),
            ending(&facts.run)
        ));
    }
    if timed.run.failed_processes.len() > facts.run.failed_processes.len() {
        return Err("a process of the native run failed".into());
    }
    if timed.run.warnings.iter().any(|warning| warning.starts_with(UNDECIDED)) {
        return Err(
            "too many of the native run's samples do not show whether they are inside the --function".into(),
        );
    }
    let traced = Traced::of(facts);
    let moved = |time: &CodeTime| {
        let (process, instruction_address) = traced.place_of(timed, time);
        CodeTime { process, instruction_address, ..time.clone() }
    };
    let mut times: Vec<CodeTime> = timed.timing.code.iter().map(moved).collect();
    if traced.differs(timed, timer, &times) {
        return Err(
            "the native run took another path through the program; it must do the same in every run".into()
        );
    }
    let samples: u64 = times.iter().map(|time| time.samples).sum();
    if samples < MIN_SAMPLES {
        return Err(format!("the native run gave too few samples ({samples}); give the program more work"));
    }
    times.iter_mut().for_each(|time| time.process = facts.processes[time.process].id as usize);
    Ok((Timer { unknown_addresses: 0, ..timer.clone() }, times))
}

/// Adds the times of a native trace to another of the same run, or else a warning that says why not.
pub fn join_times(path: &Path, timed_path: &Path) -> Result<(), WriteError> {
    let open = |path: &Path| TraceFile::open(path).map_err(|error| error.to_string());
    let found = open(timed_path).and_then(|timed| Ok((joined(open(path)?.facts(), timed.facts())?, timed)));
    match found {
        Ok(((timer, times), timed)) => add_times(path, timed.facts(), &timer, &times),
        Err(reason) => leave_untimed(path, &reason),
    }
}
