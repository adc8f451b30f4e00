//! The report of `doctor`.

use stridescope_tracer::doctor::Checkup;

use crate::units::count;

pub fn text(checkup: &Checkup) -> String {
    let line = |name: &str, state: &str| format!("{name:9} {state}\n");
    let cache = checkup.cache.as_ref().map(ToString::to_string);
    let mut text = line("valgrind", checkup.valgrind.as_deref().unwrap_or("not found"));
    text += &line("cache", cache.as_deref().unwrap_or("not described by the kernel; pass --cache"));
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
