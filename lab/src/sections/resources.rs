//! CPU, memory and input and output during one run, read from /proc.

use std::collections::BTreeMap;
use std::time::Duration;

use nix::time::{clock_getcpuclockid, clock_gettime};
use nix::unistd::Pid;
use procfs::process::{Io, Process, all_processes};
use procfs::{FromRead, ProcResult};
use serde::{Deserialize, Serialize};
use stridescope_store::study::{Purpose, Study};

use super::{Input, Section};
use crate::runner::{Lab, Stop};

/// Beyond this, every other sample is dropped and the interval doubles.
const MAX_SAMPLES: usize = 400;
/// A last interval that is much shorter than the others would give a wild rate, so it joins the one before.
const MIN_INTERVAL_SECONDS: f64 = 0.01;

/// The program with all its processes. All but the memory count from the start.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Usage {
    pub seconds: f64,
    pub cpu_seconds: f64,
    /// Absent in the last sample, which is taken after the end.
    pub resident_bytes: Option<u64>,
    /// What reached a disk or came from one.
    pub disk_read_bytes: u64,
    pub disk_written_bytes: u64,
    /// Through any file or pipe, also where the page cache served it.
    pub read_bytes: u64,
    pub written_bytes: u64,
}

impl Usage {
    fn traffic(&mut self) -> [&mut u64; 4] {
        [
            &mut self.disk_read_bytes,
            &mut self.disk_written_bytes,
            &mut self.read_bytes,
            &mut self.written_bytes,
        ]
    }
}

/// In the order of [`Usage::traffic`]. A process's count includes the children that it has waited for.
fn traffic_of(io: ProcResult<Io>) -> [u64; 4] {
    io.map(|io| [io.read_bytes, io.write_bytes, io.rchar, io.wchar]).unwrap_or_default()
}

/// What this process has counted that this thread did not do itself.
fn traffic_of_children() -> [i128; 4] {
    let (own, all) = ["/proc/thread-self/io", "/proc/self/io"].map(Io::from_file).map(traffic_of).into();
    std::array::from_fn(|index| i128::from(all[index]) - i128::from(own[index]))
}

#[derive(Default)]
struct Watcher {
    /// Whether each process that has been seen descends from the program.
    belongs: BTreeMap<i32, bool>,
    interval: Duration,
    samples: Vec<Usage>,
}

impl Watcher {
    fn members(&mut self, root: i32) -> Vec<Process> {
        let known = std::mem::take(&mut self.belongs);
        let is_member = |process: &Process| {
            let is_parent = |pid| known.get(&pid).or(self.belongs.get(&pid)) == Some(&true);
            let descends = || process.stat().is_ok_and(|stat| stat.pgrp == root || is_parent(stat.ppid));
            let belongs = known.get(&process.pid).copied().unwrap_or_else(descends);
            self.belongs.insert(process.pid, belongs);
            belongs
        };
        all_processes().into_iter().flatten().flatten().filter(is_member).collect()
    }

    fn sample(&mut self, root: i32, elapsed: Duration) {
        let last = self.samples.last().copied().unwrap_or_default();
        // The first look would find the program not yet loaded.
        if elapsed.as_secs_f64() < last.seconds + self.interval.as_secs_f64() {
            return;
        }
        let mut sample = Usage { seconds: elapsed.as_secs_f64(), ..Usage::default() };
        for process in self.members(root) {
            let Ok(stat) = process.stat() else { continue };
            let own = clock_getcpuclockid(Pid::from_raw(process.pid)).and_then(clock_gettime);
            let children = (stat.cutime + stat.cstime) as f64 / procfs::ticks_per_second() as f64;
            sample.cpu_seconds += own.map_or(0.0, |own| Duration::from(own).as_secs_f64()) + children;
            // A process that is ending has no pages.
            if stat.rss > 0 {
                *sample.resident_bytes.get_or_insert(0) += stat.rss * procfs::page_size();
            }
            sample.traffic().into_iter().zip(traffic_of(process.io())).for_each(|(sum, bytes)| *sum += bytes);
        }
        self.push(sample);
        if self.samples.len() > MAX_SAMPLES {
            self.samples = self.samples.iter().step_by(2).copied().collect();
            self.interval = elapsed / self.samples.len() as u32;
        }
    }

    /// A process that has just ended is for a moment in nobody's count, so no count may fall.
    fn push(&mut self, mut sample: Usage) {
        let mut last = self.samples.last().copied().unwrap_or_default();
        sample.cpu_seconds = sample.cpu_seconds.max(last.cpu_seconds);
        sample.traffic().into_iter().zip(last.traffic()).for_each(|(now, before)| *now = (*now).max(*before));
        self.samples.push(sample);
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Resources {
    /// Over the whole run.
    pub total: Usage,
    pub mean_busy_cores: f64,
    /// The largest that was sampled, over all of its processes.
    pub peak_resident_bytes: Option<u64>,
    pub points: Vec<Interval>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Interval {
    pub from_seconds: f64,
    pub busy_cores: f64,
    /// At its end.
    #[serde(flatten)]
    pub end: Usage,
}

impl Section for Resources {
    const NAME: &str = "resources";
    type Data = Vec<Usage>;

    fn measure(lab: &mut Lab, samples: &mut Self::Data) -> Result<(), Stop> {
        let point = lab.plan().reference();
        let job = lab.job(&point)?;
        let mut watcher = Watcher { interval: Duration::from_millis(10), ..Watcher::default() };
        let before = traffic_of_children();
        let outcome = lab.run_watched("the run", (&job, Purpose::Tool, &point), &mut |running| {
            watcher.sample(running.pid as i32, running.elapsed);
        })?;
        let mut last =
            Usage { seconds: outcome.wall_seconds, cpu_seconds: outcome.cpu_seconds, ..Usage::default() };
        for ((bytes, after), before) in last.traffic().into_iter().zip(traffic_of_children()).zip(before) {
            *bytes = (after - before).max(0) as u64;
        }
        watcher.samples.retain(|sample| sample.seconds < last.seconds);
        watcher.push(last);
        *samples = watcher.samples;
        Ok(())
    }

    fn compute(_: &Input, _: &Study, mut samples: Self::Data) -> Option<Self> {
        let peak_resident_bytes = samples.iter().filter_map(|sample| sample.resident_bytes).max();
        let total = samples.pop().filter(|total| total.seconds > 0.0)?;
        samples.retain(|sample| sample.seconds + MIN_INTERVAL_SECONDS < total.seconds);
        let samples = [&[Usage::default()], &samples[..], &[total]].concat();
        let interval = |&[start, end]: &[Usage; 2]| Interval {
            from_seconds: start.seconds,
            busy_cores: (end.cpu_seconds - start.cpu_seconds) / (end.seconds - start.seconds),
            end,
        };
        let points = samples.array_windows().map(interval).collect();
        let mean_busy_cores = total.cpu_seconds / total.seconds;
        Some(Self { total, mean_busy_cores, peak_resident_bytes, points })
    }
}
