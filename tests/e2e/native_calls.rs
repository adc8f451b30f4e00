//! Under the ptrace sampler, a system call returns what it would untraced.

use crate::native::native;
use crate::support::{Folder, succeed, text};

/// Each exercises another way in which a call could be cut short.
const CONDITIONS: [&[&str]; 3] = [&["busy"], &["signals", "threads"], &["busy", "signals"]];

fn check(calls: &[&str], conditions: &[&[&str]]) {
    let folder = Folder::new();
    let program = folder.build("tests/programs/long_calls.c", &[]);
    // A wait that starts again without end must fail the test, and not hang it.
    let trace = |call| {
        let mut command = native(&folder, "ptrace", &["timeout", "--foreground", "120", &program]);
        command.arg(call);
        command
    };
    for call in calls {
        conditions.iter().for_each(|condition| drop(succeed(trace(call).args(*condition))));
    }
}

#[test]
fn a_hundred_megabytes_pass_through_a_pipe_whole() {
    check(&["write", "writev"], &[&[], CONDITIONS[0], CONDITIONS[1]]);
    check(&["read", "sendfile"], &CONDITIONS[2..]);
}

#[test]
fn sockets_terminals_and_devices_move_all_that_is_asked() {
    check(&["write-socket", "sendmsg-socket", "sendfile-socket", "write-terminal"], &CONDITIONS[2..]);
    check(&["recv", "recvmsg", "recvmmsg", "/dev/zero", "/dev/urandom", "getrandom"], &CONDITIONS[2..]);
}

#[test]
fn a_wait_ends_on_time_while_ignored_signals_arrive() {
    check(&["wait-epoll", "wait-signal", "wait-semaphore"], &CONDITIONS[1..]);
    // SAFETY: the call takes no pointer, and fails.
    unsafe { nix::libc::syscall(nix::libc::SYS_pidfd_getfd, -1, -1, 0) };
    if nix::Error::last() != nix::Error::EBADF {
        return crate::support::say_skipped("for sockets and terminals: pidfd_getfd is missing or forbidden");
    }
    check(&["wait-socket", "wait-terminal", "read-terminal"], &CONDITIONS[2..]);
}

#[test]
fn an_ignored_signal_that_arrives_as_a_wait_begins_does_not_end_it() {
    check(&["wait-often"], &[&["threads"]]);
}

#[test]
fn a_signal_with_a_handler_still_ends_a_call() {
    check(&["alarm"], &[&[], CONDITIONS[2]]);
    check(&["alarms"], &[&["threads"]]);
}

#[test]
fn dd_copies_its_whole_blocks() {
    let script = "dd if=/dev/zero bs=32M count=3 2>/dev/null | wc -c";
    let output = succeed(&mut native(&Folder::new(), "ptrace", &["sh", "-c", script]));
    assert_eq!(text(&output.stdout).trim(), (96 << 20).to_string());
}
