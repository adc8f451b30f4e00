//! The writing thread: gives the pass's results their names and stores them, off the hot thread.

mod arrays;
mod failures;
mod functions;
mod losses;
mod perf_map;
mod positions;
mod related;
mod stored;
mod threads;
mod variables;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use stridescope_program::naming::Blocks;
use stridescope_store::facts::Run;
use stridescope_store::{Database, WriteError};

use crate::pass::{Cooldown, Label, ProcessReport, Task, TimerReport, Writer};
use perf_map::PerfMaps;
use positions::{Position, Positions};
use variables::Variables;

/// No two checkpoints come closer.
const CHECKPOINT_GAP: Duration = Duration::from_millis(1000);
/// After a checkpoint, the thread rests this many times as long as it worked, but never longer than the run
/// has lasted: a kill of the tracer then loses at most about half of it.
const REST_PER_WORK: u32 = 30;
/// Naming the data at each access would hold up a shorter run at its checkpoints.
const NAMES_AFTER: Duration = Duration::from_secs(30);
/// Parsing a system library's DWARF can take longer than a whole short run. It is done once the library has
/// this share of a process's accesses or misses; its functions are named in any case.
const SYSTEM_LIBRARY_SHARE: f64 = 0.2;

pub(crate) fn start(database: Database) -> Writer {
    start_with(database, None)
}

/// For a program that runs now, on this machine. Only then can a perf map be its own.
pub(crate) fn start_live(database: Database) -> Writer {
    start_with(database, Some(PerfMaps::new()))
}

fn start_with(database: Database, perf_maps: Option<PerfMaps>) -> Writer {
    let names = Names { variables: Variables::default(), blocks: Blocks::default(), perf_maps };
    Writer::start(move |queue, cooldown| serve(database, names, queue, cooldown))
}

/// What is remembered from one checkpoint to the next.
struct Names {
    variables: Variables,
    blocks: Blocks,
    perf_maps: Option<PerfMaps>,
}

fn serve(
    mut database: Database,
    mut names: Names,
    queue: &Receiver<Task>,
    cooldown: &Cooldown,
) -> Result<(), WriteError> {
    let (mut positions, mut stored) = (Positions::default(), FxHashMap::default());
    let (born, mut last_description) = (Instant::now(), Duration::ZERO);
    let mut losses = BTreeSet::new();
    let mut processes = failures::Processes::default();
    for task in queue {
        let started = Instant::now();
        match task {
            Task::Append(samples) => database.append_rows(&samples)?,
            Task::List(process, counted_in) => {
                database.put_process(&stored::process(&process), process.parent, counted_in)?;
                processes.note(&process);
            }
            Task::Describe(process) => {
                if !process.is_running || born.elapsed() > NAMES_AFTER {
                    names.variables.update(&process, &mut positions);
                }
                describe(&process, &mut names, &mut positions, &mut stored, &database)?;
                losses.extend(losses::of(&process));
                last_description = started.elapsed();
            }
            Task::Note(process) => processes.note(&process),
            Task::Amend(amendment) => amendment(&database)?,
            Task::Commit(rows, mut run) => {
                // The source's own warnings are the graver ones, and the last is read first.
                run.warnings.splice(..0, losses.iter().chain(&positions.sources.warnings).cloned());
                processes.judge(&mut run);
                if rows.jittered {
                    database.clear_rows()?;
                }
                database.append_rows(&rows.samples)?;
                database.commit(&Run { every: rows.every, jittered: rows.jittered, ..*run })?;
                let rest = (REST_PER_WORK * (last_description + started.elapsed())).min(born.elapsed());
                cooldown.set(Some(Instant::now() + rest.max(CHECKPOINT_GAP)));
            }
        }
    }
    Ok(())
}

/// For each module, whether its source lines are worth reading.
fn modules_that_matter(process: &ProcessReport) -> Vec<bool> {
    let mut counts = vec![[0; 2]; process.modules.len()];
    let mut totals = [0; 2];
    for site in &process.sites {
        for (kind, count) in [site.work(), site.misses.first().copied().unwrap_or(0)].into_iter().enumerate()
        {
            totals[kind] += count;
            if let Some(module) = site.module {
                counts[module as usize][kind] += count;
            }
        }
    }
    let is_busy = |own: [u64; 2]| {
        // Tracing so many takes several times as long as parsing the C library's lines.
        const MIN_ACCESSES: u64 = 50_000_000;
        own[0] >= MIN_ACCESSES
            && own.iter().zip(totals).any(|(own, total)| *own as f64 > SYSTEM_LIBRARY_SHARE * total as f64)
    };
    process
        .modules
        .iter()
        .zip(counts)
        .map(|(module, own)| !module.binary.is_system_library() || is_busy(own))
        .collect()
}

/// While this stays the same, so does all that is stored of a site.
#[derive(Clone, PartialEq)]
struct SiteState {
    accesses: u64,
    /// A timer's samples of other instructions can change it.
    stride_bytes: Option<i64>,
    /// `None` without a module.
    with_lines: Option<bool>,
    variable: Option<Arc<str>>,
    generated_function: Option<Arc<str>>,
}

/// `stored` has what the file holds, by site id.
fn describe(
    process: &ProcessReport,
    names: &mut Names,
    positions: &mut Positions,
    stored: &mut FxHashMap<u32, SiteState>,
    database: &Database,
) -> Result<(), WriteError> {
    let matters = modules_that_matter(process);
    let generated = names.perf_maps.as_mut().map(|maps| maps.names(process)).unwrap_or_default();
    let mut position_of = |module: Option<u32>, address: u64, label: &Option<Label>| {
        let label =
            generated.get(&address).map(|name| Label::generated(Some(name.clone()))).or(label.clone());
        let position = module.map(|index| {
            let module = &process.modules[index as usize];
            positions.store(&module.binary, module.file_address(address), matters[index as usize], database)
        });
        position
            .or_else(|| Some(positions.store_label(label.as_ref()?, database)))
            .unwrap_or(Ok(Position::default()))
    };
    for site in &process.sites {
        // Most sites run only at the start, and are the same at every checkpoint.
        let with_lines = site.module.map(|module| matters[module as usize]);
        let (accesses, stride_bytes, variable) =
            (site.accesses, site.stride_bytes, names.variables.of(process, site));
        let generated_function = generated.get(&site.instruction_address).cloned();
        let state =
            SiteState { accesses, stride_bytes, with_lines, variable: variable.clone(), generated_function };
        if stored.insert(site.id, state.clone()) == Some(state) {
            continue;
        }
        let position = position_of(site.module, site.instruction_address, &site.label)?;
        let facts = stored::site(process.id, site, position, variable.as_deref());
        database.put_site(site.id, &facts, position.innermost_location)?;
    }
    let TimerReport { times, steps, footprints, lengths } = &process.timer;
    let times = times.iter().map(|time| {
        Ok(stored::time(process.id, time, position_of(time.module, time.instruction_address, &time.label)?))
    });
    database.put_timer(process.id, &times.collect::<Result<Vec<_>, _>>()?, steps, footprints, lengths)?;
    for module in &process.modules {
        positions
            .id_of(&module.binary)
            .map(|id| database.put_load_bias(process.id, id, module.bias))
            .transpose()?;
    }
    functions::store(process, positions, database)?;
    threads::store(process, positions, database)?;
    arrays::store(process, &mut names.blocks, &names.variables, positions, database)
}
