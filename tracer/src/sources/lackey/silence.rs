//! Stops the logging of a process that outlives the trace, which is nearly all of lackey's cost.
//!
//! Lackey has no switch for that. So its formats are emptied in the process's own copy of them, and the options
//! that Valgrind hands on at `exec` are changed.

use std::fs::File;
use std::os::unix::fs::FileExt;

use memchr::memmem;
use object::{Object, ObjectSection};
use stridescope_program::binary::map_file;

const FORMATS: [&[u8]; 4] = [b"I  %08lx,", b" L %08lx,", b" S %08lx,", b" M %08lx,"];
/// With the zeros around them, as they lie among the arguments.
const OPTIONS: [&[u8]; 3] =
    [b"\0--trace-mem=yes\0", b"\0--trace-children=yes\0", b"\0--trace-syscalls=yes\0"];
const NO: &[u8] = b"no\0\0";

/// `None` where the process has ended, or the kernel does not allow it.
pub(super) fn silence(pid: u32) -> Option<()> {
    let process = procfs::process::Process::new(pid as i32).ok()?;
    let file = |name: &str| std::path::PathBuf::from(format!("/proc/{pid}/{name}"));
    let memory = File::options().read(true).write(true).open(file("mem")).ok()?;
    process.exe().ok()?.file_name()?.to_str()?.starts_with("lackey-").then_some(())?;
    let tool = map_file(&file("exe"))?;
    let tool = object::File::parse(&*tool).ok()?;
    let constants = tool.section_by_name(".rodata")?;
    for format in FORMATS {
        let offset = memmem::find(constants.data().ok()?, format)?;
        memory.write_all_at(&[0], constants.address() + offset as u64).ok()?;
    }

    let stat = process.stat().ok()?;
    let (start, end) = stat.arg_start.zip(stat.arg_end)?;
    let mut arguments = vec![0; end.checked_sub(start)? as usize];
    memory.read_exact_at(&mut arguments, start).ok()?;
    // Valgrind's own options come before the program's.
    for option in OPTIONS {
        let value = memmem::find(&arguments, option)? + option.len() - NO.len();
        memory.write_all_at(NO, start + value as u64).ok()?;
    }
    Some(())
}
