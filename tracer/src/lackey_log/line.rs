//! One line of lackey's log.

use stridescope_store::facts::AccessType;

/// The text after `==PID== ` or `--PID-- `.
pub(crate) fn message_of(line: &str) -> &str {
    let after = |mark: &str| Some(line.strip_prefix(mark)?.split_once(mark)?.1);
    after("==").or_else(|| after("--")).unwrap_or(line).trim()
}

#[derive(Debug, PartialEq)]
pub(crate) enum Record {
    Instruction { address: u64 },
    Access { access_type: AccessType, address: u64, size_bytes: u32 },
}

/// The lines of Valgrind's own that say something about the program.
#[derive(Debug, PartialEq)]
pub(crate) enum Message<'l> {
    /// A program starts, at first or after `exec`.
    Command(&'l str),
    ReadingSymbols(&'l str),
    /// Where the file just named has its `.text`.
    TextLoaded {
        in_file: u64,
        address: u64,
    },
    Unloaded {
        address: u64,
    },
    ThreadRuns {
        slot: u64,
        is_new: bool,
    },
    /// The closing summary.
    End,
}

/// `I  0401aba3,5` or ` L 04a17de0,8`.
pub(crate) fn record(line: &str) -> Option<Record> {
    let (kind, operands) = line.trim().split_once(' ')?;
    let (address, size) = operands.trim_start().split_once(',')?;
    let &[letter] = kind.as_bytes() else { return None };
    record_of(letter, u64::from_str_radix(address, 16).ok()?, size.parse::<u16>().ok()?.into())
}

#[inline(always)]
pub(crate) fn record_of(letter: u8, address: u64, size_bytes: u32) -> Option<Record> {
    let access_type = match letter {
        b'I' => return Some(Record::Instruction { address }),
        b'L' => AccessType::Load,
        b'S' => AccessType::Store,
        b'M' => AccessType::Modify,
        _ => return None,
    };
    Some(Record::Access { access_type, address, size_bytes })
}

/// A system call's line, and the message that broke into it.
pub(crate) fn split_call(line: &str) -> Option<(&str, &str)> {
    let pid = line.strip_prefix("SYSCALL[")?.split_once(',')?.0;
    let start = ["--", "=="].iter().filter_map(|mark| line.find(&format!("{mark}{pid}{mark} "))).min()?;
    Some(line.split_at(start))
}

fn leading_hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text.split(|c: char| !c.is_ascii_hexdigit()).next()?, 16).ok()
}

pub(crate) fn message(line: &str) -> Option<Message<'_>> {
    let text = message_of(line);
    if let Some(command) = text.strip_prefix("Command: ") {
        Some(Message::Command(command.split(' ').next()?))
    } else if let Some(path) = text.strip_prefix("Reading syms from ") {
        Some(Message::ReadingSymbols(path))
    } else if let Some(rest) = text.strip_prefix("svma 0x") {
        Some(Message::TextLoaded {
            in_file: leading_hex(rest)?,
            address: leading_hex(rest.split_once("avma 0x")?.1)?,
        })
    } else if let Some(range) = text.strip_prefix("Discarding syms at 0x") {
        Some(Message::Unloaded { address: leading_hex(range)? })
    } else if let Some((slot, event)) = text.strip_prefix("SCHED[").and_then(|rest| rest.split_once("]:")) {
        let slot = slot.parse().ok().filter(|_| event.contains("acquired lock"))?;
        Some(Message::ThreadRuns { slot, is_new: event.contains("starting new thread") })
    } else {
        text.starts_with("Exit code:").then_some(Message::End)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_are_read_and_other_lines_are_not() {
        assert_eq!(record("I  0401aba3,5"), Some(Record::Instruction { address: 0x401_aba3 }));
        let modify =
            Record::Access { access_type: AccessType::Modify, address: 0x1f_ff00_0518, size_bytes: 8 };
        assert_eq!(record(" M 1fff000518,8"), Some(modify));
        for other in
            ["", "I", " L 10", " X 10,4", "==7== I 10,4", "### unhandled dwarf2 abbrev form code 0x25"]
        {
            assert_eq!(record(other), None);
        }
    }

    #[test]
    fn messages_give_mappings_and_threads() {
        assert_eq!(message("--7-- Reading syms from /a b/c.so"), Some(Message::ReadingSymbols("/a b/c.so")));
        assert_eq!(
            message("--7--    svma 0x0000001120, avma 0x0000109120"),
            Some(Message::TextLoaded { in_file: 0x1120, address: 0x10_9120 })
        );
        let started = "--7--   SCHED[2]:  acquired lock (thread_wrapper(starting new thread))";
        assert_eq!(message(started), Some(Message::ThreadRuns { slot: 2, is_new: true }));
        assert_eq!(message("--7--   SCHED[2]: releasing lock (VG_(vg_yield)) -> VgTs_Yielding"), None);
    }
}
