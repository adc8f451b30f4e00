//! Whether other work has been using the machine.

use std::time::Instant;

use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use procfs::{CurrentSI, KernelStats};

/// Of all the processors' time.
const MAX_OTHERS_SHARE: f64 = 0.2;

/// The CPU time of all other processes, from some moment on.
pub struct Load {
    began: Instant,
    others_seconds: Option<f64>,
}

/// Their time so far, and the number of processors.
fn others() -> Option<(f64, usize)> {
    let KernelStats { total, cpu_time, .. } = KernelStats::current().ok()?;
    let all = total.user_ms() + total.nice_ms() + total.system_ms() + total.steal_ms().unwrap_or(0);
    let own = |who| getrusage(who).map(|usage| (usage.user_time() + usage.system_time()).num_milliseconds());
    let own = own(UsageWho::RUSAGE_SELF).ok()? + own(UsageWho::RUSAGE_CHILDREN).ok()?;
    Some(((all as f64 - own as f64) / 1e3, cpu_time.len()))
}

impl Load {
    pub fn from_now() -> Self {
        Self { began: Instant::now(), others_seconds: others().map(|(seconds, _)| seconds) }
    }

    /// False also where the kernel does not tell. This process's children must have ended.
    pub(super) fn was_quiet(&self) -> bool {
        self.others_seconds.zip(others()).is_some_and(|(before, (now, processors))| {
            now - before <= MAX_OTHERS_SHARE * processors as f64 * self.began.elapsed().as_secs_f64()
        })
    }
}
