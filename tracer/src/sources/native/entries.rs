//! Where a process's calls of `--function` begin, or why they cannot be counted.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use stridescope_program::binary::Binary;
use stridescope_program::function_pattern::{FunctionPattern, Language};

use super::inspect;

/// The fourth debug register waits for a return, or for the loader.
pub(super) const MAX_ENTRIES: usize = 3;
/// The loader calls it for debuggers, whenever its list of libraries changes.
const LOADER_HOOK: &str = "_dl_debug_state";
/// The ways out of a call that pass over its return.
const ESCAPES: [&str; 3] = ["_Unwind_RaiseException", "longjmp", "__longjmp_chk"];

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Entry {
    pub(super) address: u64,
    /// The function jumps to its own first instruction, so that reaching that need not be a call.
    pub(super) is_loop_header: bool,
}

#[derive(Default, PartialEq)]
pub(super) struct Entries {
    pub(super) matches: Vec<Entry>,
    pub(super) escapes: Vec<u64>,
    pub(super) loader_hook: Option<u64>,
}

pub(super) struct Finder {
    text: String,
    pattern: FunctionPattern,
    /// By path and inode, with the file's own addresses.
    files: FxHashMap<(PathBuf, u64), Option<(Binary, Entries)>>,
}

impl Finder {
    pub(super) fn new(pattern: &str) -> Self {
        Self { text: pattern.into(), pattern: FunctionPattern::new(pattern), files: FxHashMap::default() }
    }

    pub(super) fn refusal(&self, cause: &str, cure: &str) -> String {
        format!(
            "the calls of `{}` cannot be counted, because {cause}; {cure}, or use --delay and --duration",
            self.text
        )
    }

    fn read(&self, path: &Path) -> Result<Option<(Binary, Entries)>, String> {
        let Some(binary) = Binary::open(path) else { return Ok(None) };
        let accepts = |name: &str| self.pattern.accepts(name, Language::of_binary(&binary));
        let functions = binary.functions_named(accepts);
        if binary.has_go() && !functions.is_empty() {
            return Err(
                self.refusal("Go moves its stacks between threads", "leave out --skip-calls and --calls")
            );
        }
        if let Some(host) = (!binary.is_system_library()).then(|| binary.function_inlining(accepts)).flatten()
        {
            let cure = "mark it `noinline`, name a function that is not inlined, try --backend probe";
            return Err(self.refusal(&format!("it is inlined into `{host}`"), cure));
        }
        let matches = functions.iter().map(|function| Entry {
            address: function.range.start,
            is_loop_header: binary
                .instructions(function.range.clone())
                .any(|each| each.jump_target() == Some(function.range.start)),
        });
        let entries = Entries {
            matches: matches.collect(),
            escapes: ESCAPES.iter().filter_map(|name| Some(binary.function_named(name)?.start)).collect(),
            loader_hook: binary.function_named(LOADER_HOOK).map(|code| code.start),
        };
        Ok(Some((binary, entries)))
    }

    /// In all that the process has mapped now.
    pub(super) fn find(&mut self, pid: u32, tid: u32) -> Result<Entries, String> {
        let (mut all, mut in_system) = (Entries::default(), Vec::new());
        for mapping in inspect::mappings(pid, tid).iter().filter(|mapping| mapping.is_executable) {
            let path = Path::new(&mapping.name);
            let Some(file) = path.metadata().ok().filter(|_| path.is_absolute()) else { continue };
            let key = (path.to_owned(), file.ino());
            if !self.files.contains_key(&key) {
                self.files.insert(key.clone(), self.read(path)?);
            }
            let Some((binary, own)) = &self.files[&key] else { continue };
            let Some(bias) = binary.bias_of_code_mapping(mapping.range.start, mapping.file_offset) else {
                continue;
            };
            let placed =
                |address: u64| Some(address.wrapping_add(bias)).filter(|at| mapping.range.contains(at));
            let list = if binary.is_system_library() { &mut in_system } else { &mut all.matches };
            list.extend(
                own.matches
                    .iter()
                    .filter_map(|entry| Some(Entry { address: placed(entry.address)?, ..*entry })),
            );
            all.escapes.extend(own.escapes.iter().copied().filter_map(placed));
            all.loader_hook = own.loader_hook.and_then(placed).or(all.loader_hook);
        }
        // The C library has functions with names such as `step`, which must not crowd out the program's.
        let count = if all.matches.is_empty() { in_system.len() } else { all.matches.len() };
        if count > MAX_ENTRIES {
            let cause = format!("{count} functions match, and the CPU can watch {MAX_ENTRIES}");
            return Err(self.refusal(&cause, "give a narrower pattern or one function's symbol"));
        }
        all.matches.extend(in_system.into_iter().take(MAX_ENTRIES - all.matches.len()));
        Ok(all)
    }
}
