//! The report of `doctor`.

use stridescope_store::facts::Machine;
use stridescope_tracer::doctor::Checkup;

use crate::units::count;
use crate::wording::figure;

pub fn text(checkup: &Checkup, machine: Option<&Machine>) -> String {
    let line = |name: &str, state: &str| format!("{name:9} {state}\n");
    let cache = checkup.cache.as_ref().map(ToString::to_string);
    let mut text = line("valgrind", checkup.valgrind.as_deref().unwrap_or("not found"));
    text += &line("cache", cache.as_deref().unwrap_or("not described by the kernel; pass --cache"));
    let limits = machine.map(|own| {
        let [bandwidth, flops] = [own.memory_bandwidth, own.flops].map(|rate| figure(rate / 1e9));
        format!("{bandwidth} GB/s from memory and {flops} GFLOP/s, for one thread")
    });
    text += &line(
        "limits",
        limits.as_deref().unwrap_or("not measured, as the machine is busy; try again when it is idle"),
    );
    text.extend(checkup.sampler.map(|sampler| {
        line("timer", if sampler == "perf" { "perf events" } else { "ptrace, in place of perf events" })
    }));
    for (backend, trial) in &checkup.sources {
        let state = match trial {
            Ok(accesses) => format!("works: a trial recorded {} accesses", count(*accesses)),
            Err(problem) => format!("does not work: {}", problem.cause),
        };
        text += &line(backend.name(), &state);
        let cure = trial.as_ref().err().and_then(|problem| problem.cure.as_ref());
        text.extend(cure.map(|cure| line("", &format!("to mend it: {cure}"))));
    }
    text
}
