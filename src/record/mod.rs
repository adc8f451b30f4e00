//! Recording with a window. The window and the tracer are two processes, joined by a socket on the second one's
//! standard input, so that the program gets its own folder, signals and terminal.
//!
//! | Started first | Starts |
//! |---|---|
//! | `view` | `record-helper`, for each press of Record |
//! | `run --view` | `window-helper`, and then traces as `run` always does |

mod family;
mod job;
pub mod launcher;
mod obey;

use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, anyhow, bail};
use nix::sys::signal::Signal;
use stridescope_store::TraceFile;
use stridescope_viewer::gui::channel::{Channel, Job, Order, Report};
use stridescope_viewer::gui::{self, Options};

use crate::trace;

/// The helper's end of the socket, with the job that came on it. The program does not inherit it.
fn take_job() -> anyhow::Result<(Job, Channel)> {
    let channel = Channel(std::io::stdin().as_fd().try_clone_to_owned()?.into());
    nix::unistd::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    Ok((channel.receive().context("only stridescope itself runs this; try `stridescope view`")?, channel))
}

fn prepare(job: &Job) -> anyhow::Result<trace::Args> {
    let (args, mut variables) = job::parse(job)?;
    if !job.folder.trim().is_empty() {
        let folder = job::path(job.folder.trim());
        std::env::set_current_dir(&folder).map_err(|cause| {
            anyhow!("cannot work in {}: {cause}; choose another folder", folder.display())
        })?;
        variables.insert(0, ("PWD".into(), std::env::current_dir()?.to_string_lossy().into()));
    }
    for (name, value) in variables {
        anyhow::ensure!(!value.contains('\0'), "the value of {name} holds a NUL; type it again");
        // SAFETY: there is no other thread yet.
        unsafe { std::env::set_var(name, value) };
    }
    Ok(args)
}

/// `record-helper`. It prints no failure, since the window shows that.
pub fn for_window() -> anyhow::Result<u8> {
    let (job, channel) = take_job()?;
    // The terminal that `view` came from is not the program's.
    nix::unistd::setsid()?;
    let secrets = job.secrets();
    let outcome = match prepare(&job) {
        Ok(args) => obey::trace(channel, None, (args, &secrets), |_| Ok(String::new())).ok(),
        Err(error) => {
            channel.send(&Report::Failed(secrets.mask_output(&error.to_string())));
            None
        }
    };
    Ok(outcome.unwrap_or(crate::TRACING_FAILED))
}

/// Shows the window, with the action that records. Returns when no recorder of its own is left.
pub fn show(options: Options) -> anyhow::Result<()> {
    let launcher = Arc::new(launcher::Launcher::new(std::env::current_exe()?));
    let shown = gui::run(Options { recorder: Some(launcher.clone()), ..options });
    launcher.wait();
    Ok(shown?)
}

/// `window-helper`.
pub fn for_run() -> anyhow::Result<u8> {
    nix::sys::prctl::set_pdeathsig(Signal::SIGTERM)?;
    let (job, channel) = take_job()?;
    let channel = Arc::new(channel);
    let waiting = Some((job, Arc::clone(&channel)));
    if let Err(error) = show(Options { waiting, settings: gui::default_settings(), ..Options::default() }) {
        channel.send(&Order::Abandon(error.to_string()));
    }
    Ok(0)
}

/// The window of `run --view`. Dropping this waits until the user has closed it.
#[derive(Default)]
pub struct Viewer(Option<Child>);

impl Drop for Viewer {
    fn drop(&mut self) {
        _ = self.0.as_mut().map(Child::wait);
    }
}

impl Viewer {
    /// `run --view`. The program starts only when the window is up.
    pub fn run(
        &mut self,
        (args, matches): (trace::Args, &clap::ArgMatches),
        report: impl FnOnce(&TraceFile) -> anyhow::Result<String>,
    ) -> anyhow::Result<u8> {
        // A rank that waited for its window would hold up the job, and one that was stopped would hang it.
        if let Some(rank) = stridescope_tracer::rank_among_several() {
            if rank == 0 {
                crate::complain(
                    "warning: --view opens no window for the ranks of a parallel run; join their traces with \
                     `stridescope merge`, and open that with `stridescope view`\n",
                );
            }
            return trace::run(args, &|_| {}, report);
        }
        let (ours, theirs) = UnixStream::pair()?;
        // In a group of its own, the window outlasts the Ctrl-C that ends the program.
        let window = Command::new(std::env::current_exe()?)
            .arg("window-helper")
            .process_group(0)
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .spawn()
            .map_err(|cause| anyhow!("cannot start the window: {cause}; leave out --view"))?;
        let (window, channel, job) = (self.0.insert(window).id(), Channel(ours), job::of_run(matches));
        channel.send(&job);
        match channel.receive() {
            Some(Order::Begin) => obey::trace(channel, Some(window), (args, &job.secrets()), report),
            Some(Order::Abandon(cause)) => bail!("{cause}; the program was not started: leave out --view"),
            _ => bail!("the window ended before the program was started; leave out --view"),
        }
    }
}
