//! The machine's limits, for `run`, `trace` and `doctor`.

use std::path::Path;

use stridescope_lab::machine::{self, Load};
use stridescope_store::facts::Machine;
use stridescope_tracer::Progress;
use stridescope_tracer::signals::Interruption;

/// As measured before, or now if the machine has been quiet during `load`.
pub fn limits(load: Option<&Load>, show: &mut dyn FnMut(Progress)) -> Option<Machine> {
    let announce = || show(Progress::Stage("measuring this machine's caches, bandwidth and peak, once"));
    machine::known().or_else(|| machine::measure(&std::env::current_exe().ok()?, load?, announce))
}

/// The trace is whole without them, so nothing here fails it. The prices hold only for this machine's own caches.
pub fn add_limits(trace: &Path, has_own_caches: bool, load: Option<&Load>, show: &mut dyn FnMut(Progress)) {
    let _until_stored = Interruption::catch();
    if let Some(mut machine) = limits(load, show) {
        machine.prices.take_if(|_| !has_own_caches);
        _ = stridescope_store::add_machine(trace, &machine);
    }
}
