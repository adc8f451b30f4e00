//! The ptrace sampler of `--pid`, in a process of its own.
//!
//! A tracer that is killed may leave a thread in the middle of a resumed system call, with registers that are not its
//! own. This one outlives stridescope, however that ends: when its standard input closes, it leaves in good order.
//!
//! Its standard output has messages, each after its length: first why attaching failed, if it did, then batches of
//! events, and last an empty batch.

use std::io::{self, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{ChildStdin, Command, Stdio};
use std::sync::atomic::Ordering;
use std::sync::{Arc, mpsc};

use nix::sys::signal::Signal;
use serde::Serialize;
use serde::de::DeserializeOwned;
use stridescope_store::facts::Phase;

use super::event::{Event, Shared, now};
use super::ptrace::Interrupter;
use super::queue::{self, Producer};
use super::window::Window;
use crate::signals::{self, Interruption};

/// The hidden subcommand that must call [`help_attach`] with its one argument.
pub const ATTACH_COMMAND: &str = "attach-helper";

fn write(output: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    let bytes = postcard::to_stdvec(message).map_err(io::Error::other)?;
    output.write_all(&bytes.len().to_ne_bytes())?;
    output.write_all(&bytes)?;
    output.flush()
}

fn read<T: DeserializeOwned>(input: &mut impl Read) -> io::Result<T> {
    let (mut length, mut bytes) = (0usize.to_ne_bytes(), Vec::new());
    input.read_exact(&mut length)?;
    input.take(usize::from_ne_bytes(length) as u64).read_to_end(&mut bytes)?;
    postcard::from_bytes(&bytes).map_err(io::Error::other)
}

/// Samples the process until standard input closes.
pub fn help_attach(pid: u32) {
    let _until_it_has_left = Interruption::catch();
    signals::handle(Signal::SIGCHLD);
    let (shared, (events, queued), (report, outcome)) =
        (Arc::<Shared>::default(), queue::open(), mpsc::channel());
    shared.has_started.store(true, Ordering::Release);
    let listener = Arc::clone(&shared);
    std::thread::spawn(move || {
        _ = io::copy(&mut io::stdin(), &mut io::sink());
        listener.stop.store(true, Ordering::Release);
    });
    let tracer = std::thread::spawn(move || {
        let attached = Interrupter::attach(pid);
        _ = report.send(attached.as_ref().err().and_then(io::Error::raw_os_error));
        let Ok(mut interrupter) = attached else { return };
        interrupter.serve(&events, &shared, &Window::new(Phase::default(), now()));
        drop(events);
        interrupter.stay(&shared);
    });
    let mut output = io::stdout().lock();
    _ = write(&mut output, &outcome.recv().ok().flatten());
    queued.rest().for_each(|batch| _ = write(&mut output, &batch));
    _ = write(&mut output, &Vec::<Event>::new());
    _ = tracer.join();
}

/// Returns once all threads are traced. Dropping the result ends the sampling, and then `events` closes.
pub(super) fn start(pid: u32, events: Producer) -> io::Result<Option<ChildStdin>> {
    let mut command = Command::new("/proc/self/exe");
    command
        .arg0("stridescope")
        .args([ATTACH_COMMAND, &pid.to_string()])
        .current_dir("/")
        .stderr(Stdio::null());
    // What the terminal or a time limit sends to stridescope's group must not stop or kill it.
    let mut helper = command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let mut input = BufReader::new(helper.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
    let (lifeline, failure) = (helper.stdin.take(), read::<Option<i32>>(&mut input));
    std::thread::spawn(move || {
        let batches = std::iter::from_fn(|| read::<Vec<Event>>(&mut input).ok());
        batches.take_while(|batch| !batch.is_empty()).for_each(move |batch| events.send(batch));
        _ = helper.wait();
    });
    failure?.map_or(Ok(lifeline), |code| Err(io::Error::from_raw_os_error(code)))
}
