//! `--pid` samples a running process, and leaves it as it was.

use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::{Pid, geteuid};

use crate::native::{samplers, seconds_in};
use crate::support::{DB, Folder, refusal, say_skipped, succeed, text, wait_until};

const NOBODY: u32 = 65534;

struct Service(Child);

impl Service {
    fn start(folder: &Folder) -> Self {
        let mut command = folder.command(&folder.build("tests/programs/service.c", &[]));
        command.args(["--password", "swordfish"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut service = Self(command.spawn().unwrap());
        service.order(b'.');
        service
    }

    fn pid(&self) -> String {
        self.0.id().to_string()
    }

    #[track_caller]
    fn order(&mut self, byte: u8) {
        self.0.stdin.as_ref().unwrap().write_all(&[byte]).unwrap();
        self.0.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    }

    fn status(&self, key: &str) -> String {
        let all = std::fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        all.lines().find_map(|line| line.strip_prefix(key)).unwrap().trim().into()
    }

    #[track_caller]
    fn assert_is_unharmed(mut self) {
        wait_until("the tracer's leaving", || self.status("TracerPid:") == "0");
        // A block that was damaged shows once it is read.
        std::thread::sleep(std::time::Duration::from_millis(200));
        self.order(b'.');
        assert_eq!(self.0.wait().unwrap().code(), Some(0));
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

fn attach(folder: &Folder, sampler: &str, pid: &str, options: &[&str]) -> Command {
    let mut command = folder.stridescope(&["trace", "--pid", pid]);
    command.args(options).env("STRIDESCOPE_SAMPLER", sampler);
    command
}

/// Returns once it has stored samples.
fn sampling(folder: &Folder, sampler: &str, service: &Service) -> Child {
    _ = std::fs::remove_file(folder.join(DB));
    let tracer =
        attach(folder, sampler, &service.pid(), &[]).process_group(0).stderr(Stdio::null()).spawn().unwrap();
    wait_until("a checkpoint", || folder.join(DB).exists());
    tracer
}

fn pid_of(child: &Child) -> Pid {
    Pid::from_raw(child.id() as i32)
}

#[test]
fn a_duration_gives_a_whole_trace_with_the_process_s_own_command() {
    for sampler in samplers() {
        let folder = Folder::new();
        let service = Service::start(&folder);
        let said = text(&succeed(&mut attach(&folder, sampler, &service.pid(), &["--duration", "1"])).stderr);
        assert!(said.contains("in 1 s of a running process"), "{said}");
        let found = folder.json("analyze", &[]);
        assert!(
            found["complete"] == true && found["exit_code"].is_null() && found["timer"]["sampler"] == sampler
        );
        assert_eq!(found["command"], serde_json::json!(["./service", "--password", "***"]));
        assert_eq!(found["timer"]["wall_seconds"], 1.0);
        // It computes for half of the time at most, and what it did before does not count.
        assert!((0.01..0.7).contains(&seconds_in(&found, "steady")), "{sampler}: {}", found["lines"]);

        succeed(&mut attach(&folder, sampler, &service.pid(), &["--duration", "1", "--function", "compute"]));
        let found = folder.json("analyze", &[]);
        assert!(seconds_in(&found, "steady") > 0.0 && seconds_in(&found, "consume") == 0.0);
        service.assert_is_unharmed();
    }
}

#[test]
fn a_later_thread_is_sampled_until_ctrl_c_or_the_end() {
    for sampler in samplers() {
        let folder = Folder::new();
        let mut service = Service::start(&folder);
        let mut tracer = sampling(&folder, sampler, &service);
        service.order(b't');
        wait_until("the new thread's samples", || seconds_in(&folder.json("analyze", &[]), "wanted") > 0.0);
        killpg(pid_of(&tracer), Signal::SIGINT).unwrap();
        assert_eq!(tracer.wait().unwrap().code(), Some(0));
        assert!(folder.json("analyze", &[])["window"].is_object(), "it is only a part of the run");
        assert_eq!(folder.json("analyze", &[])["complete"], true);

        let mut tracer = sampling(&folder, sampler, &service);
        assert_eq!([service.0.wait().unwrap().code(), tracer.wait().unwrap().code()], [Some(0); 2]);
        assert_eq!(folder.json("analyze", &[])["complete"], true);
    }
}

#[test]
fn the_process_and_its_new_child_go_on_when_stridescope_is_killed() {
    for sampler in samplers() {
        let folder = Folder::new();
        let mut service = Service::start(&folder);
        for round in 0..4 {
            let mut tracer = sampling(&folder, sampler, &service);
            service.order(if round == 0 { b'f' } else { b'.' });
            std::thread::sleep(std::time::Duration::from_millis(300));
            service.order(b'p');
            killpg(pid_of(&tracer), Signal::SIGKILL).unwrap();
            tracer.wait().unwrap();
            // The write stays blocked for longer than a sampler takes to leave.
            std::thread::sleep(std::time::Duration::from_millis(1200));
            service.order(b'.');
            wait_until("the tracer's leaving", || service.status("TracerPid:") == "0");
        }
        service.assert_is_unharmed();
    }
}

#[test]
fn a_stopped_process_stays_stopped() {
    for sampler in samplers() {
        let folder = Folder::new();
        let mut sleeper = Service(folder.command("sleep").arg("1000").spawn().unwrap());
        kill(pid_of(&sleeper.0), Signal::SIGSTOP).unwrap();
        wait_until("the stop", || sleeper.status("State:").starts_with('T'));
        let said =
            text(&attach(&folder, sampler, &sleeper.pid(), &["--duration", "0.2"]).output().unwrap().stderr);
        if said.contains("ptrace_scope is") {
            say_skipped(&said);
            continue;
        }
        assert!(said.contains("give the id of the process that does the work"), "{said}");
        wait_until("the stop", || sleeper.status("State:").starts_with('T'));
        assert!(sleeper.0.try_wait().unwrap().is_none());
    }
}

#[test]
fn what_cannot_be_sampled_is_explained() {
    let folder = Folder::new();
    let service = Service::start(&folder);
    let said = |pid: &str, options: &[&str]| refusal(&mut attach(&folder, "ptrace", pid, options), 125);
    assert!(said("2147483647", &[]).contains("there is no process 2147483647"));
    assert!(said(&service.pid(), &["--backend", "probe"]).contains("cannot join a running process"));
    let threads = std::fs::read_dir(format!("/proc/{}/task", service.pid())).unwrap();
    let thread = threads
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .find(|tid| *tid != service.pid());
    assert!(said(&thread.unwrap(), &[]).contains(&format!("give --pid {}", service.pid())));
    let zombie = Service(folder.command("true").spawn().unwrap());
    wait_until("its end", || zombie.status("State:").starts_with('Z'));
    assert!(said(&zombie.pid(), &[]).contains("is a zombie"));

    let mut first = sampling(&folder, "ptrace", &service);
    assert!(said(&service.pid(), &["-o", "second.db"]).contains("is being traced by process"));
    kill(pid_of(&first), Signal::SIGTERM).unwrap();
    first.wait().unwrap();

    for options in
        [&["--measure"][..], &["--mpi"], &["--event", "x"], &["--function", "f", "--calls", "1"], &["true"]]
    {
        let output = attach(&folder, "ptrace", &service.pid(), options).output().unwrap();
        assert!(
            output.status.code() == Some(125) && text(&output.stderr).contains("cannot be used with"),
            "{options:?}"
        );
    }
    folder.build("tests/programs/forbid.c", &[]);
    let mut forbidden = folder.command("./forbid");
    forbidden.args(["both", env!("CARGO_BIN_EXE_stridescope"), "trace", "--pid", &service.pid()]);
    assert!(refusal(&mut forbidden, 125).contains("attaching to process"));
    service.assert_is_unharmed();
}

#[test]
fn another_user_s_process_is_refused() {
    if !geteuid().is_root() {
        return say_skipped("only root can start processes of two users");
    }
    let folder = Folder::new();
    let service = Service::start(&folder);
    // The build folder may be closed to other users.
    succeed(folder.command("cp").args([env!("CARGO_BIN_EXE_stridescope"), "stridescope"]));
    succeed(folder.command("chmod").args(["-R", "a+rwX", "."]));
    let mut command = folder.command("./stridescope");
    command.args(["trace", "--pid", &service.pid()]).uid(NOBODY).gid(NOBODY);
    assert!(refusal(&mut command, 125).contains("belongs to root; run stridescope as that user"));
    service.assert_is_unharmed();
}
