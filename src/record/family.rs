//! The processes of the traced program. Ctrl-C reaches them as a process group, but Stop cannot: the group may
//! also hold the script that ran stridescope, and the rest of its pipeline.

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getsid};
use procfs::process::{Process, Stat, all_processes};
use stridescope_store::scratch::SWEEPER;

pub struct Family {
    /// A child that is no part of the program.
    window: Option<i32>,
    /// All that were ever seen, by id and time of birth, since a parent's end hides the descent.
    known: Vec<(i32, u64)>,
}

fn has_argument(stat: &Stat, argument: &str) -> bool {
    let words = Process::new(stat.pid).and_then(|process| process.cmdline());
    words.is_ok_and(|words| words.iter().any(|word| word == argument))
}

impl Family {
    pub fn new(window: Option<u32>) -> Self {
        Self { window: window.map(|pid| pid as i32), known: Vec::new() }
    }

    /// This process's descendants, and the orphans in a group that it leads.
    fn living(&mut self) -> Vec<Stat> {
        let (own, session) = (Pid::this().as_raw(), getsid(None).map_or(0, Pid::as_raw));
        let all = all_processes().into_iter().flatten().filter_map(|process| process.ok()?.stat().ok());
        let mut others: Vec<Stat> = all.filter(|stat| stat.pid != own).collect();
        let in_session: Vec<i32> =
            others.iter().filter(|stat| stat.session == session).map(|stat| stat.pid).collect();
        let is_root = |stat: &mut Stat| match stat.ppid == own {
            true => Some(stat.pid) != self.window && !(stat.comm == "sh" && has_argument(stat, SWEEPER)),
            false => {
                self.known.contains(&(stat.pid, stat.starttime))
                    || stat.pgrp == own && !in_session.contains(&stat.ppid)
            }
        };
        let mut members: Vec<Stat> = others.extract_if(.., is_root).collect();
        let mut next = 0;
        while let Some(parent) = members.get(next).map(|stat| stat.pid) {
            members.extend(others.extract_if(.., |stat| stat.ppid == parent));
            next += 1;
        }
        // A leader that has ended before its threads is a zombie too.
        members.retain(|stat| stat.state != 'Z' || stat.num_threads > 1);
        self.known.extend(members.iter().map(|stat| (stat.pid, stat.starttime)));
        self.known.sort_unstable();
        self.known.dedup();
        members
    }

    pub fn close_window(&self) {
        _ = self.window.map(|window| kill(Pid::from_raw(window), Signal::SIGTERM));
    }

    pub fn is_gone(&mut self) -> bool {
        self.living().is_empty()
    }

    /// Repeats until no new process turns up, since one may have forked after it was listed.
    fn reach_all(&mut self, signal: Signal, is_spared: impl Fn(&Stat) -> bool) -> Vec<Pid> {
        let mut reached = Vec::new();
        loop {
            let living = self.living().into_iter().filter(|stat| !is_spared(stat));
            let found = living.map(|stat| Pid::from_raw(stat.pid)).filter(|pid| !reached.contains(pid));
            let found = Vec::from_iter(found);
            if found.is_empty() {
                return reached;
            }
            found.iter().for_each(|pid| _ = kill(*pid, signal));
            reached.extend(found);
        }
    }

    /// All stand still meanwhile, so that a child that is just starting gets it, and none that a handler starts.
    pub fn signal(&mut self, signal: Signal) {
        let all = self.reach_all(Signal::SIGSTOP, |_| false);
        for signal in [signal, Signal::SIGCONT] {
            all.iter().for_each(|pid| _ = kill(*pid, signal));
        }
    }

    /// Spares perf, which has the trace still to write, and ends with the program.
    pub fn kill(&mut self) {
        self.reach_all(Signal::SIGKILL, |stat| {
            stat.ppid == Pid::this().as_raw()
                && stat.comm.starts_with("perf")
                && ["record", "script"].iter().any(|command| has_argument(stat, command))
        });
    }
}
