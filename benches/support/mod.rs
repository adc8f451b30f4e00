//! What a command costs.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};

pub const STRIDESCOPE: &str = env!("CARGO_BIN_EXE_stridescope");

pub struct Cost {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub peak_bytes: i64,
}

/// Runs a command that must succeed.
pub fn measure(folder: &Path, words: &[&str]) -> Result<Cost> {
    let started = Instant::now();
    let mut command = Command::new(words[0]);
    let pid = command
        .args(&words[1..])
        .current_dir(folder)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?
        .id();
    // SAFETY: all zeros is a valid `rusage`, and `wait4` writes only to the two values that it is given.
    let (status, usage) = unsafe {
        let (mut status, mut usage) = (-1, std::mem::zeroed::<nix::libc::rusage>());
        nix::libc::wait4(pid as i32, &raw mut status, 0, &raw mut usage);
        (status, usage)
    };
    ensure!(status == 0, "{words:?} failed");
    let cpu_seconds = [usage.ru_utime, usage.ru_stime]
        .iter()
        .map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6)
        .sum();
    Ok(Cost { seconds: started.elapsed().as_secs_f64(), cpu_seconds, peak_bytes: usage.ru_maxrss * 1024 })
}
