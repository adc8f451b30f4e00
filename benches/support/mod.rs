//! What a command costs.

#![allow(unused, reason = "each benchmark uses a part")]

use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

pub const STRIDESCOPE: &str = env!("CARGO_BIN_EXE_stridescope");
/// Rare enough not to disturb a command that fills every core.
const LOOK_EVERY: Duration = Duration::from_millis(50);

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub cpu_seconds: f64,
    /// The sum of the peaks of the process and its children.
    pub peak_bytes: i64,
    pub own_peak_bytes: i64,
}

fn peak_bytes_of(pid: &str) -> Option<i64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(1024 * line.split_whitespace().next()?.parse::<i64>().ok()?)
}

fn peak_bytes_of_children(pid: &str) -> i64 {
    let tasks = std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists = tasks.filter_map(|task| std::fs::read_to_string(task.path().join("children")).ok());
    lists.map(|list| list.split_whitespace().filter_map(peak_bytes_of).sum::<i64>()).sum()
}

/// Runs a command that must succeed.
pub fn measure(folder: &Path, words: &[&str]) -> Result<Cost> {
    let (log, started) = (folder.join("stderr.log"), Instant::now());
    let mut command = Command::new(words[0]);
    command.args(&words[1..]).current_dir(folder).stdin(Stdio::null()).stdout(Stdio::null());
    let child = command.stderr(std::fs::File::create(&log)?).spawn();
    let pid = child.with_context(|| format!("{} does not start; install it", words[0]))?.id();
    let (running, ended) = channel::<()>();
    let watcher = std::thread::spawn(move || {
        let (pid, mut own, mut children) = (pid.to_string(), 0, 0);
        while ended.recv_timeout(LOOK_EVERY) == Err(RecvTimeoutError::Timeout) {
            own = peak_bytes_of(&pid).unwrap_or(own);
            children = peak_bytes_of_children(&pid).max(children);
        }
        (own, children)
    });
    // SAFETY: all zeros is a valid `rusage`, and `wait4` writes only to the two values that it is given.
    let (status, usage) = unsafe {
        let (mut status, mut usage) = (-1, std::mem::zeroed::<nix::libc::rusage>());
        nix::libc::wait4(pid as i32, &raw mut status, 0, &raw mut usage);
        (status, usage)
    };
    let seconds = started.elapsed().as_secs_f64();
    drop(running);
    let (own_peak_bytes, children) = watcher.join().unwrap_or_default();
    ensure!(status == 0, "{words:?} failed:\n{}", std::fs::read_to_string(log)?);
    let cpu_seconds = [usage.ru_utime, usage.ru_stime]
        .iter()
        .map(|time| time.tv_sec as f64 + time.tv_usec as f64 / 1e6)
        .sum();
    let peak_bytes = (usage.ru_maxrss * 1024).max(own_peak_bytes + children);
    Ok(Cost { seconds, cpu_seconds, peak_bytes, own_peak_bytes })
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}
