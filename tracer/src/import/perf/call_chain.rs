//! The call chains that `perf script` prints below its samples, in place of the instruction's address.
//!
//! The first frame is that instruction. Many versions of perf print a frame as an offset in its file.

use rustc_hash::FxHashMap;
use stridescope_program::binary::Loaded;
use stridescope_store::facts::file_name;

use super::MemorySample;
use super::sample_line::is_frame;
use crate::import::{ImportError, Lines};
use crate::pass::sampled::SampleRecorder;

const INLINED: &str = " (inlined)";
/// No file has this much code, and position-independent code is loaded above it.
const MAX_OFFSET: u64 = 1 << 32;

/// Takes the first frame of a chain that starts on the next line. Tabs are lost in pasting, but without one only
/// the line above, `needs_frame`, tells a frame from a sample.
pub(super) fn first_frame(lines: &mut Lines, needs_frame: bool) -> Result<Option<String>, ImportError> {
    let mut frame: Option<String> = None;
    while frame.as_ref().is_none_or(|frame| frame.ends_with(INLINED)) {
        let next = lines.peek()?;
        if !next.starts_with(b"\t") && !needs_frame {
            break;
        }
        let next = String::from_utf8_lossy(next).replace('\u{a0}', " ");
        // Inlined functions come first, each with the address of the one that holds it.
        let is_same = |frame: &String| frame.split_whitespace().next() == next.split_whitespace().next();
        if !is_frame(&next) || !frame.as_ref().is_none_or(is_same) {
            break;
        }
        lines.next()?;
        frame = Some(next);
    }
    Ok(frame.map(|frame| frame.trim_end_matches(INLINED).into()))
}

/// Turns frames into addresses.
#[derive(Default)]
pub(super) struct Offsets {
    /// From `--exe`, at the addresses that it was linked for.
    program: Option<Loaded>,
    /// A number for each file that no mapping has placed.
    unplaced: FxHashMap<String, u32>,
    has_offsets: bool,
}

impl Offsets {
    pub(super) fn with_program(program: Option<Loaded>) -> Self {
        Self { program, ..Self::default() }
    }

    /// The instruction's address, or else its offset and the number of its file.
    pub(super) fn place(
        &mut self,
        sample: &MemorySample,
        pid: u32,
        recorder: &mut SampleRecorder,
    ) -> (u64, Option<u32>) {
        let (offset, file) =
            (sample.instruction_address, Some(sample.module).filter(|name| !name.is_empty()));
        if !sample.is_frame || !(1..MAX_OFFSET).contains(&offset) {
            return (offset, None);
        } else if let Some(address) = recorder.address_of_code(pid, file, offset) {
            return (address, None);
        }
        self.has_offsets = true;
        let Some(file) = file else { return (offset, None) };
        if let Some(program) =
            self.program.as_ref().filter(|program| program.binary.file_name() == file_name(file))
        {
            recorder.load(pid, program.clone());
            return (
                offset.wrapping_sub(program.binary.bias_of_code_mapping(offset, offset).unwrap_or(0)),
                None,
            );
        }
        let next = self.unplaced.len() as u32;
        (offset, Some(*self.unplaced.entry(file.into()).or_insert(next)))
    }

    pub(super) fn warning(&self) -> Option<String> {
        self.has_offsets.then(|| {
            "instruction addresses come from call chains, which may give them as offsets in their files; `perf script -G` prints them whole".into()
        })
    }
}
