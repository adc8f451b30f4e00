//! Turns the call stacks that `perf script` prints into a profile. perf only unwinds: names and lines come
//! from the same code as a trace's, so that the sections agree.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use stridescope_program::binary::{Binary, Frame, Lines};
use stridescope_program::source_text::SourceText;
use stridescope_program::x86::{self, Disassembler};
use stridescope_store::facts::file_name;
use stridescope_store::study::profile::{
    Call, Function, InstructionTime, LineTime, MIN_QUOTED_SHARE, Profile,
};

const LINES_WITH_ASSEMBLY: usize = 5;
const MAX_LINES: usize = 2000;
const MAX_INSTRUCTIONS: usize = 32;
/// Of its line's time.
const MIN_BUSY_SHARE: f64 = 0.01;
const BEFORE_BUSY: usize = 4;
const AFTER_BUSY: usize = 2;

/// One address of a stack.
#[derive(Clone, Default)]
struct StackFrame {
    /// The user's inline frames, or else the one symbol; innermost first.
    names: Vec<Arc<str>>,
    is_library: bool,
    /// The innermost of the user's frames, and where its instruction is.
    source: Option<(Frame, Arc<Binary>, u64)>,
}

#[derive(Default)]
struct Symbolizer {
    binaries: FxHashMap<String, Option<Arc<Binary>>>,
    /// Each file's executable mappings, with their offsets in it.
    mappings: FxHashMap<String, Vec<(Range<u64>, u64)>>,
    lines: Lines,
    known: FxHashMap<(String, u64), StackFrame>,
}

fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).ok()
}

impl Symbolizer {
    /// Reads `PID/TID: [0xSTART(0xLENGTH) @ OFFSET ...]: r-xp PATH`.
    fn note_mapping(&mut self, line: &str) -> Option<()> {
        let (numbers, rest) = line.split_once(": [")?.1.split_once("]: ")?;
        let (_, path) = rest.split_once(' ').filter(|(rights, _)| rights.contains('x'))?;
        let mut numbers = numbers.split(['(', ')', '@', ' ']).filter(|word| !word.is_empty()).map(hex);
        let (start, length, offset) = (numbers.next()??, numbers.next()??, numbers.next()??);
        self.mappings.entry(path.into()).or_default().push((start..start.saturating_add(length), offset));
        Some(())
    }

    /// Some versions of perf print a frame's offset in its file, and others its address.
    fn place(&mut self, path: &str, printed: u64) -> StackFrame {
        let mapping =
            self.mappings.get(path).into_iter().flatten().find(|(range, _)| range.contains(&printed));
        let offset = mapping.map_or(printed, |(range, offset)| (printed - range.start).wrapping_add(*offset));
        let key = (path.to_owned(), offset);
        if !self.known.contains_key(&key) {
            let place = self.look_up(path, offset).unwrap_or_else(|| {
                let name =
                    if path.contains("kernel") && printed >> 63 == 1 { "kernel" } else { file_name(path) };
                let names = vec![format!("[{}]", name.trim_matches(['[', ']'])).into()];
                StackFrame { names, is_library: true, source: None }
            });
            self.known.insert(key.clone(), place);
        }
        self.known[&key].clone()
    }

    fn look_up(&mut self, path: &str, offset: u64) -> Option<StackFrame> {
        let opened =
            self.binaries.entry(path.into()).or_insert_with(|| Binary::open(Path::new(path)).map(Arc::new));
        let binary = opened.clone()?;
        // The bias of a mapping at address 0 is minus the address in the file.
        let address = binary.bias_of_code_mapping(0, offset)?.wrapping_neg();
        // A command with a redirection runs under a shell, which is no more the user's than a library is.
        let is_shell = ["sh", "dash", "bash"].contains(&file_name(path));
        if binary.is_system_library() || binary.is_loader() || is_shell {
            binary.function_at(address)?;
            let names = vec![self.lines.symbol_frame(&binary, address).function?];
            return Some(StackFrame { names, is_library: true, source: None });
        }
        let frames = self.lines.frames(&binary, address);
        let own: Vec<&Frame> = frames.iter().filter(|frame| frame.is_users()).collect();
        let mut names: Vec<Arc<str>> = own.iter().filter_map(|frame| frame.function.clone()).collect();
        if names.is_empty() {
            names.push(frames.last()?.function.clone()?);
        }
        let is_library =
            &*names[0] == "_start" || (own.is_empty() && frames.iter().any(|frame| frame.file.is_some()));
        let source = own.first().map(|frame| ((*frame).clone(), binary, address));
        Some(StackFrame { names, is_library, source })
    }
}

/// The functions of a stack, innermost first. Libraries are many frames deep and not the user's to change, so
/// only the one that the user's code called is kept, and the one that was running.
fn path_of(stack: &[StackFrame]) -> Vec<Arc<str>> {
    let entry = stack.iter().position(|place| !place.is_library).and_then(|first| first.checked_sub(1));
    let kept = stack
        .iter()
        .enumerate()
        .filter(|(depth, place)| *depth == 0 || Some(*depth) == entry || !place.is_library);
    let mut names: Vec<Arc<str>> = kept.flat_map(|(_, place)| place.names.clone()).collect();
    names.dedup();
    names
}

/// The file, the line and the function.
type LineKey = (Arc<str>, u32, Option<Arc<str>>);

#[derive(Default)]
struct LineTally {
    seconds: f64,
    binary: Option<Arc<Binary>>,
    by_address: BTreeMap<u64, f64>,
}

#[derive(Default)]
struct Tally {
    profile: Profile,
    /// Self and total seconds.
    functions: BTreeMap<Arc<str>, (f64, f64)>,
    calls: BTreeMap<(Arc<str>, Arc<str>), f64>,
    lines: BTreeMap<LineKey, LineTally>,
}

impl Tally {
    fn add(&mut self, stack: &[StackFrame], seconds: f64) {
        let path = path_of(stack);
        let Some(running) = path.first() else { return };
        self.profile.seconds += seconds;
        *self.profile.samples.get_or_insert(0) += 1;
        self.functions.entry(running.clone()).or_default().0 += seconds;
        // A recursive function is on the stack many times, and counts once.
        for name in BTreeSet::from_iter(&path) {
            self.functions.entry(name.clone()).or_default().1 += seconds;
        }
        for pair in BTreeSet::from_iter(path.windows(2)) {
            *self.calls.entry((pair[1].clone(), pair[0].clone())).or_default() += seconds;
        }
        if let Some((Frame { file: Some(file), line: Some(line), function, .. }, binary, address)) =
            &stack[0].source
        {
            let hot = self.lines.entry((file.clone(), *line, function.clone())).or_default();
            hot.seconds += seconds;
            if Arc::ptr_eq(hot.binary.get_or_insert_with(|| binary.clone()), binary) {
                *hot.by_address.entry(*address).or_default() += seconds;
            }
        }
    }

    fn finish(self, lines: &mut Lines) -> Profile {
        let mut hottest: Vec<_> = self.lines.into_iter().collect();
        hottest.sort_by(|a, b| b.1.seconds.total_cmp(&a.1.seconds));
        let mut sources = SourceText::default();
        let line = |(rank, ((file, line, function), hot)): (usize, (LineKey, LineTally))| LineTime {
            text: sources
                .line_as_built(lines, &file, line)
                .filter(|_| hot.seconds >= MIN_QUOTED_SHARE * self.profile.seconds)
                .map(|text| format!("{:.200}", text.trim())),
            assembly: (rank < LINES_WITH_ASSEMBLY)
                .then(|| assembly(&hot, lines))
                .flatten()
                .unwrap_or_default(),
            file: file.to_string(),
            line,
            function: function.map(|name| name.to_string()),
            seconds: hot.seconds,
        };
        let function = |(name, (own, total)): (Arc<str>, _)| Function {
            name: name.to_string(),
            self_seconds: own,
            total_seconds: Some(total),
            calls: None,
        };
        let call = |((caller, callee), seconds): ((Arc<str>, Arc<str>), _)| Call {
            caller: caller.to_string(),
            callee: callee.to_string(),
            seconds: Some(seconds),
            count: None,
        };
        Profile {
            functions: self.functions.into_iter().map(function).collect(),
            calls: self.calls.into_iter().map(call).collect(),
            lines: hottest.into_iter().take(MAX_LINES).enumerate().map(line).collect(),
            ..self.profile
        }
    }
}

/// The line's busy instructions with their neighbours, of whichever line: the one before is often to blame.
fn assembly(hot: &LineTally, lines: &mut Lines) -> Option<Vec<InstructionTime>> {
    let (binary, (&hottest, _)) =
        (hot.binary.as_ref()?, hot.by_address.iter().max_by(|a, b| a.1.total_cmp(b.1))?);
    let range = binary.function_range_at(hottest)?;
    let mut line_at = |address| {
        lines.frames(binary, address).into_iter().find(Frame::is_users).map(|at| (at.file, at.line))
    };
    let line = line_at(hottest);
    let decoded = x86::decode(binary.bytes_at(range.start)?, range.start);
    let all: Vec<_> = decoded.take_while(|each| each.address() < range.end).collect();
    let seconds_of = |each: &x86::Instruction| {
        hot.by_address.range(each.address()..each.next_address()).fold(0.0, |sum, (_, seconds)| sum + seconds)
    };
    let busy = (0..all.len()).filter(|index| seconds_of(&all[*index]) >= MIN_BUSY_SHARE * hot.seconds);
    let around: BTreeSet<usize> =
        busy.flat_map(|index| index.saturating_sub(BEFORE_BUSY)..=index + AFTER_BUSY).collect();
    let mut shown: Vec<_> = around.into_iter().filter_map(|index| all.get(index)).collect();
    shown.sort_by_key(|each| each.address().abs_diff(hottest));
    shown.truncate(MAX_INSTRUCTIONS);
    shown.sort_by_key(|each| each.address());
    let mut disassembler = Disassembler::readable();
    let describe = |each: &x86::Instruction| {
        let is_own = line_at(each.address()) == line;
        InstructionTime {
            address: each.address(),
            bytes: each.length_bytes() as u8,
            text: disassembler.text(each),
            seconds: is_own.then(|| seconds_of(each)),
        }
    };
    Some(shown.into_iter().map(describe).collect())
}

/// Takes the output of `perf script -F period,ip,dso --show-mmap-events`, where periods are nanoseconds.
pub(super) fn profile(script: &str) -> Profile {
    let (mut symbolizer, mut tally) = (Symbolizer::default(), Tally::default());
    let (mut stack, mut seconds) = (Vec::new(), 0.0);
    for line in script.lines().chain([""]) {
        let frame =
            line.strip_prefix('\t').and_then(|frame| frame.trim().strip_suffix(')')?.split_once(" ("));
        if let Some((address, path)) = frame {
            // A frame that perf could not unwind is noise.
            let address = hex(address).filter(|_| stack.is_empty() || path != "[unknown]");
            stack.extend(address.map(|address| symbolizer.place(path, address)));
            continue;
        }
        tally.add(&std::mem::take(&mut stack), seconds);
        match line.trim().parse::<u64>() {
            Ok(nanoseconds) => seconds = nanoseconds as f64 * 1e-9,
            Err(_) => drop(symbolizer.note_mapping(line)),
        }
    }
    tally.finish(&mut symbolizer.lines)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn library_frames_fold_and_recursion_counts_once() {
        let place = |name: &str| StackFrame {
            names: vec![name.into()],
            is_library: name.starts_with('_'),
            source: None,
        };
        let mut tally = Tally::default();
        tally.add(
            &["_exp_inner", "_exp_middle", "_exp", "even", "odd", "even", "_sort", "main", "_start"]
                .map(place),
            1.0,
        );
        tally.add(&["even", "main"].map(place), 2.0);
        let times: Vec<_> = tally.functions.iter().map(|(name, times)| (&**name, *times)).collect();
        let expected = [
            ("_exp", (0.0, 1.0)),
            ("_exp_inner", (1.0, 1.0)),
            ("even", (2.0, 3.0)),
            ("main", (0.0, 3.0)),
            ("odd", (0.0, 1.0)),
        ];
        assert_eq!(times, expected);
        assert_eq!(tally.calls[&("main".into(), "even".into())], 3.0);
    }
}
