//! What Valgrind's own messages say about a run that went wrong, or other than it would by itself.

use stridescope_program::valgrind_support::{Feature, Features};
use stridescope_program::x86::Instruction;
use stridescope_store::facts::FailedProcess;

use super::valgrind_limits::Limits;
use crate::lackey_log::line::message_of;

/// Keeps the few facts that matter from a log of any length.
#[derive(Default)]
pub(crate) struct Log {
    unhandled_instruction: Option<Vec<u8>>,
    failure: Option<String>,
    ran_out_of_threads: bool,
    privileged_program: Option<String>,
    pub(crate) rejected_debug_info: bool,
    pub(super) failed_processes: Vec<FailedProcess>,
    /// The processes that their parents saw ended by SIGTERM, SIGINT or SIGHUP.
    pub(super) dismissed: Vec<u32>,
    /// Whether a process ended without Valgrind's last words.
    pub(super) has_lost_process: bool,
    limits: Limits,
    /// Of the code that has run.
    pub(super) features: Features,
}

/// Valgrind reports a fatal signal, and the probe an exit status.
fn failed_process(line: &str) -> Option<FailedProcess> {
    let (pid, message) = line.strip_prefix("==")?.split_once("== ")?;
    let number = |words: &str| message.strip_prefix(words)?.split(' ').next()?.parse().ok();
    let signal = number("Process terminating with default action of signal ");
    FailedProcess::new(pid.parse().ok()?, number("Process exiting with status "), signal)
}

impl Log {
    pub(super) fn read_line(&mut self, line: &str) {
        const FAILURES: [&str; 5] =
            ["valgrind: ", "Valgrind: ", "stridescope: ", "vex: ", "Valgrind's memory management"];
        self.failed_processes.extend(failed_process(line));
        let message = message_of(line);
        self.limits.read_message(message);
        if let Some((_, bytes)) = message.split_once("unhandled instruction bytes:") {
            let byte = |text: &str| u8::from_str_radix(text.strip_prefix("0x")?, 16).ok();
            self.unhandled_instruction = Some(bytes.split_whitespace().filter_map(byte).collect());
        } else if let Some(pid) = message.strip_prefix("dismissed ") {
            self.dismissed.extend(pid.parse::<u32>());
        } else if message.contains("Possibly corrupted debuginfo") {
            self.rejected_debug_info = true;
        } else if message.contains("--max-threads") {
            self.ran_out_of_threads = true;
        } else if let Some((_, path)) = message.split_once("setuid/setgid/setcap executable: ") {
            self.privileged_program.get_or_insert_with(|| path.to_owned());
        } else if FAILURES.iter().any(|start| message.starts_with(start))
            && !message.contains("Unrecognised instruction")
        {
            self.failure.get_or_insert_with(|| message.to_owned());
        }
    }

    /// The cause and the cure, if Valgrind met an instruction that it lacks.
    pub(crate) fn unsupported_instruction(&self) -> Option<String> {
        let mut bytes = self.unhandled_instruction.clone()?;
        bytes.resize(16, 0);
        let instruction = Instruction::at(&bytes, 0);
        let name = instruction.name();
        let what = if instruction.is_avx512() { "AVX-512" } else { "an instruction" };
        // `ud2` and its kin are the program's own way to crash.
        (!instruction.is_invalid() && !name.starts_with("ud")).then(|| {
            format!("the program uses {what} (`{name}`), which Valgrind cannot run; rebuild it with -march=x86-64-v3 in place of -march=native, or use --backend native")
        })
    }

    /// The cause and the cure, if Valgrind refused to start a program.
    pub(crate) fn refused_program(&self) -> Option<String> {
        self.privileged_program.as_deref().map(super::valgrind::refusal_of_privileged)
    }

    /// The ways in which the run may differ from one without Valgrind.
    pub(crate) fn differences(&self) -> impl Iterator<Item = String> {
        let describe = |feature| {
            format!(
                "the program {feature}, which Valgrind cannot run faithfully, so its results may differ; --backend native gives the true ones"
            )
        };
        self.limits
            .warnings(self.features.has(Feature::DataSegment))
            .chain(self.features.descriptions().map(describe))
    }

    /// The cause and the cure, if Valgrind gave up.
    pub(crate) fn failure(&self) -> Option<String> {
        if self.ran_out_of_threads {
            return Some(
                "the program has more threads at once than Valgrind's 499; run it with fewer, or use --backend native".into(),
            );
        }
        if self.has_lost_process && self.limits.has_many_mappings() {
            return Some(
                "the program has more memory mappings than Valgrind's limit of about 30,000; use --backend native".into(),
            );
        }
        Some(format!("Valgrind stopped with \"{}\"; try a newer Valgrind", self.failure.as_ref()?))
    }
}
