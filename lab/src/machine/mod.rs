//! The machine's limits, which each trace stores: measured once, while nothing else runs, and then kept.

mod load;
pub mod microbenchmarks;
mod prices;

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub use load::Load;
use procfs::{CpuInfo, Current, Meminfo};
use stridescope_cache::CacheSpec;
use stridescope_store::facts::Machine;

use crate::runner::HELPER_COMMAND;

pub(crate) const TASK: &str = "limits";
/// Rises when a figure is added, or is measured in another way.
const VERSION: u32 = 4;

/// A home folder may be shared by different machines.
fn kept_file() -> Option<PathBuf> {
    let (cpus, mut hasher) = (CpuInfo::current().ok()?, DefaultHasher::new());
    let gibibytes = Meminfo::current().ok().map(|memory| memory.mem_total >> 30);
    let caches = CacheSpec::of_host().map(|caches| caches.to_string());
    (VERSION, cpus.model_name(0), cpus.flags(0), cpus.num_cores(), gibibytes, caches).hash(&mut hasher);
    Some(stridescope_tracer::private_cache().ok()?.join(format!("machine-{:016x}.json", hasher.finish())))
}

fn parsed(json: &[u8]) -> Option<Machine> {
    serde_json::from_slice(json).ok().filter(Machine::is_plausible)
}

/// As measured before.
pub fn known() -> Option<Machine> {
    parsed(&std::fs::read(kept_file()?).ok()?)
}

/// Takes a few seconds, in a process of its own that `stridescope` starts. `None` if other work has kept the machine
/// busy, since `earlier` began or meanwhile, or if another process is measuring.
pub fn measure(stridescope: &Path, earlier: &Load, announce: impl FnOnce()) -> Option<Machine> {
    let path = kept_file().filter(|_| earlier.was_quiet())?;
    let lock = File::open(path.parent()?).ok()?;
    // Where there are no locks, two that measure at once find each other busy.
    (!matches!(lock.try_lock(), Err(std::fs::TryLockError::WouldBlock))).then_some(())?;
    announce();
    let load = Load::from_now();
    let printed =
        Command::new(stridescope).args([HELPER_COMMAND, TASK]).stdin(Stdio::null()).output().ok()?;
    let machine = parsed(&printed.stdout).filter(|_| load.was_quiet())?;
    // A torn file does not parse, and is then made again.
    _ = File::create(path).and_then(|mut file| file.write_all(&printed.stdout));
    Some(machine)
}
