//! Builds programs and runs stridescope, each test in a folder of its own.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

/// A fixed cache, so that results do not depend on the machine.
pub const CACHE: &str = "L1=48K:12:64,L2=1M:16:64";
pub const DB: &str = "stridescope.db";
pub const BACKENDS: [&str; 2] = ["probe", "lackey"];

pub struct Folder(tempfile::TempDir);

pub fn project_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into()
}

/// Runs a command that must succeed.
#[track_caller]
pub fn succeed(command: &mut Command) -> Output {
    let output =
        command.output().unwrap_or_else(|error| panic!("{command:?}: {error}; tests/run.sh installs it"));
    assert!(output.status.success(), "{command:?}: {}\n{}", output.status, text(&output.stderr));
    output
}

/// Runs a command that must fail with `code` and one sentence of its own, and returns that sentence.
#[track_caller]
pub fn refusal(command: &mut Command, code: i32) -> String {
    let output = command.output().unwrap();
    let said = text(&output.stderr);
    assert_eq!(output.status.code(), Some(code), "{command:?}: {said}");
    let own: Vec<&str> = said.lines().filter(|line| !line.starts_with("valgrind: ")).collect();
    assert!(own.len() == 1 && own[0].starts_with("stridescope: "), "{command:?}: {said}");
    said
}

/// Says why a test cannot run. It is written past the test harness, which hides what a passing test prints.
pub fn say_skipped(reason: &str) {
    _ = writeln!(std::io::stderr(), "skipped: {reason}");
}

pub fn has_program(name: &str) -> bool {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&folders).any(|folder| folder.join(name).is_file())
}

/// Skips for want of something that `tests/run.sh` installs. Under `.ci/run` that is a failure, if it can be had.
pub fn say_absent(what: &str, can_be_had: impl FnOnce() -> bool) {
    let is_strict = std::env::var_os("STRIDESCOPE_TEST_STRICT").is_some();
    assert!(!(is_strict && can_be_had()), "tests/run.sh must install {what}");
    say_skipped(&format!("{what} is not installed; tests/run.sh installs it where it can"));
}

/// The same, for a Debian package.
pub fn say_uninstalled(package: &str) {
    say_absent(package, || {
        let entry = Command::new("apt-cache").args(["show", package]).output();
        let is_offered = entry.is_ok_and(|entry| text(&entry.stdout).contains("\nFilename: "));
        is_offered && (nix::unistd::geteuid().is_root() || has_program("sudo"))
    });
}

/// Whether a program is missing, which is then reported with its Debian package.
pub fn lacks(program: &str, package: &str) -> bool {
    let is_missing = !has_program(program);
    if is_missing {
        say_uninstalled(package);
    }
    is_missing
}

/// A file or folder of other people's, whose licence keeps it out of the project.
pub fn published_file(name: &str) -> Option<PathBuf> {
    const FOLDER: &str = "STRIDESCOPE_TEST_FORMATS";
    let path =
        std::env::var_os(FOLDER).map(|folder| Path::new(&folder).join(name)).filter(|path| path.exists());
    if path.is_none() {
        say_skipped(&format!("{FOLDER} names no folder of other tools' files that has `{name}`"));
    }
    path
}

/// The deadline only turns a hang into a failure.
#[track_caller]
pub fn wait_until(what: &str, mut has_happened: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !has_happened() {
        assert!(Instant::now() < deadline, "{what} never came");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// The numbers of the lines that hold `mark`.
pub fn marked_lines(source: &str, mark: &str) -> Vec<u64> {
    let code = std::fs::read_to_string(project_file(source)).unwrap();
    (1..).zip(code.lines()).filter(|(_, line)| line.contains(mark)).map(|(number, _)| number).collect()
}

/// The one line that holds `mark`.
#[track_caller]
pub fn marked_line(source: &str, mark: &str) -> u64 {
    let [line] = marked_lines(source, mark)[..] else { panic!("{source} must have one line with {mark}") };
    line
}

/// What the command prints when `--json` is added.
#[track_caller]
pub fn json_of(command: &mut Command) -> Value {
    serde_json::from_slice(&succeed(command.arg("--json")).stdout).unwrap()
}

/// The same member of every item. A `/` in `key` leads into a member's own.
#[track_caller]
pub fn each(list: &Value, key: &str) -> Value {
    let items = list.as_array().unwrap_or_else(|| panic!("{list} is no list"));
    items.iter().map(|item| item.pointer(&format!("/{key}")).cloned()).collect()
}

/// The entry of an analysis for the line that holds `mark`.
#[track_caller]
pub fn line_of<'a>(analysis: &'a Value, source: &str, mark: &str) -> &'a Value {
    let number = marked_line(source, mark);
    let is_it = |line: &&Value| {
        line["line"] == number && line["file"].as_str().is_some_and(|file| file.ends_with(source))
    };
    let found = analysis["lines"].as_array().unwrap().iter().find(is_it);
    found.unwrap_or_else(|| panic!("no access is counted at {source}:{number}"))
}

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn join(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).stdin(Stdio::null());
        command.env("OMP_NUM_THREADS", "2").env("OMP_WAIT_POLICY", "passive");
        command.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
        command
    }

    /// Builds a source file of the project with `-O2 -g` and then `flags`. Returns `./NAME`.
    pub fn build(&self, source: &str, flags: &[&str]) -> String {
        let compiler = match source.rsplit('.').next().unwrap() {
            "c" => "gcc",
            "cpp" => "g++",
            "f90" => "gfortran",
            _ => "rustc",
        };
        self.build_with(compiler, source, flags)
    }

    pub fn build_with(&self, compiler: &str, source: &str, flags: &[&str]) -> String {
        let program = format!("./{}", Path::new(source).file_stem().unwrap().display());
        let mut command = self.command(compiler);
        command.arg(project_file(source)).args(["-g", "-o", &program]);
        match compiler {
            "rustc" => command.args(["--edition=2024", "-O"]).args(flags),
            _ => command.arg("-O2").args(flags).args(["-lm", "-pthread"]),
        };
        succeed(&mut command);
        program
    }

    pub fn stridescope(&self, args: &[&str]) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_stridescope"));
        command.args(args);
        command
    }

    /// `launcher` gets the binary and its arguments.
    pub fn stridescope_under(&self, launcher: &str, args: &[&str]) -> Command {
        let mut command = self.command(launcher);
        command.arg(env!("CARGO_BIN_EXE_stridescope")).args(args);
        command
    }

    /// A shell writes it: a file that this process had open could be inherited by another test's child, and
    /// so be too busy to run.
    pub fn script(&self, name: &str, body: &str) {
        let write = r#"printf '#!/bin/sh\n%s\n' "$2" > "$1" && chmod +x "$1""#;
        succeed(self.command("sh").args(["-c", write, "sh", name, body]));
    }

    /// Traces into [`DB`] with the fixed cache, and returns what was printed on standard error.
    #[track_caller]
    pub fn trace(&self, options: &[&str], program: &[&str]) -> String {
        text(
            &succeed(self.stridescope(&["trace", "--cache", CACHE]).args(options).arg("--").args(program))
                .stderr,
        )
    }

    /// The output of `COMMAND DB --json OPTIONS...`.
    #[track_caller]
    pub fn json(&self, command: &str, options: &[&str]) -> Value {
        json_of(self.stridescope(&[command, DB]).args(options))
    }

    /// The first column of a query on [`DB`].
    #[track_caller]
    pub fn column<T: rusqlite::types::FromSql>(&self, sql: &str) -> Vec<T> {
        let db = rusqlite::Connection::open(self.join(DB)).unwrap();
        let mut query = db.prepare(sql).unwrap();
        query.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
    }

    #[track_caller]
    pub fn number(&self, sql: &str) -> i64 {
        self.column(sql)[0]
    }
}
