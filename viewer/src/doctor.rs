//! The report of `doctor`.

use std::fmt::Write;

use stridescope_tracer::doctor::Checkup;

use crate::units::count;

pub fn text(checkup: &Checkup) -> String {
    let mut text = format!("valgrind  {}\n", checkup.valgrind.as_deref().unwrap_or("not found"));
    let cache = checkup.cache.as_ref().map(ToString::to_string);
    _ = writeln!(
        text,
        "cache     {}",
        cache.as_deref().unwrap_or("not described by the kernel; pass --cache")
    );
    if let Some(sampler) = checkup.sampler {
        _ = writeln!(
            text,
            "timer     {}",
            if sampler == "perf" { "perf events" } else { "ptrace, in place of perf events" }
        );
    }
    for (backend, trial) in &checkup.sources {
        _ = match trial {
            Ok(accesses) => {
                writeln!(text, "{:9} works: a trial recorded {} accesses", backend.name(), count(*accesses))
            }
            Err(problem) => writeln!(text, "{:9} does not work: {}", backend.name(), problem.cause),
        };
        if let Some(cure) = trial.as_ref().err().and_then(|problem| problem.cure.as_ref()) {
            _ = writeln!(text, "          to mend it: {cure}");
        }
    }
    text
}
