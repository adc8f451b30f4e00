//! The pass's end of the queue to the writing thread.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use stridescope_store::facts::Run;
use stridescope_store::{Database, NewRow, WriteError};

use super::{ProcessReport, Rows};

/// By then a program has been loaded, so the sites of its start are stored while it runs, not after it ends.
const FIRST_CHECKPOINT: Duration = Duration::from_millis(400);

/// A change to the rows that are already stored.
type Amendment = fn(&Database) -> Result<(), WriteError>;

pub(crate) enum Task {
    Append(Vec<NewRow>),
    /// A process's own row, with the id of the sum that it is counted in.
    List(Box<ProcessReport>, Option<u32>),
    Describe(Box<ProcessReport>),
    /// A process that `--function` left without any access. It is not stored, but its ending still counts.
    Note(Box<ProcessReport>),
    Amend(Amendment),
    Commit(Rows, Box<Run>),
}

/// Dropping it stores nothing more, and waits until an unpublished file has been removed.
pub(crate) struct Writer {
    /// First, so that the queue has closed when the thread is waited for.
    tasks: SyncSender<Task>,
    cooldown: Arc<Cooldown>,
    thread: Joined,
}

struct Joined(Option<JoinHandle<Result<(), WriteError>>>);

impl Drop for Joined {
    fn drop(&mut self) {
        _ = self.0.take().map(JoinHandle::join);
    }
}

impl Writer {
    /// `serve` runs on the writing thread until the tasks end.
    pub(crate) fn start(
        serve: impl FnOnce(&Receiver<Task>, &Cooldown) -> Result<(), WriteError> + Send + 'static,
    ) -> Self {
        // A short queue: when the disk is slow the program waits, and memory stays flat.
        let (tasks, queue) = sync_channel(4);
        let cooldown = Arc::new(Cooldown(Mutex::new(Some(Instant::now() + FIRST_CHECKPOINT))));
        let shared = Arc::clone(&cooldown);
        let thread = Joined(Some(std::thread::spawn(move || serve(&queue, &shared))));
        Self { tasks, cooldown, thread }
    }

    /// After a failure the tasks go nowhere, the program runs to its end, and `close` reports the cause.
    pub(super) fn send(&self, task: Task) {
        _ = self.tasks.send(task);
    }

    pub(crate) fn describe(&self, process: ProcessReport) {
        if process.accesses > 0 || !process.timer.times.is_empty() {
            self.send(Task::List(Box::new(process.row()), None));
            self.send(Task::Describe(Box::new(process)));
        }
    }

    pub(crate) fn commit(&self, rows: Rows, run: Run) {
        self.cooldown.set(None);
        self.send(Task::Commit(rows, Box::new(run)));
    }

    pub(crate) fn is_cooling_down(&self) -> bool {
        self.cooldown.0.lock().is_ok_and(|until| until.is_none_or(|until| Instant::now() < until))
    }

    pub(crate) fn close(mut self) -> Result<(), WriteError> {
        drop(self.tasks);
        let result = self.thread.0.take().map_or(Ok(Ok(())), JoinHandle::join);
        result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

/// When the next checkpoint may start; `None` while one is under way.
pub(crate) struct Cooldown(Mutex<Option<Instant>>);

impl Cooldown {
    pub(crate) fn set(&self, value: Option<Instant>) {
        if let Ok(mut until) = self.0.lock() {
            *until = value;
        }
    }
}
