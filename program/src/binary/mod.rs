//! Executables and shared libraries on disk. All addresses here are the file's own, before loading.

pub mod contents;
mod debug_file;
mod declarations;
mod dwarf;
mod endings;
mod entries;
mod freshness;
mod languages;
pub mod layouts;
mod lines;
mod members;
pub mod names;
mod object_file;
mod producer;
mod records;
mod units;
pub mod unwind;
pub(crate) mod variables;

use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use gimli::UnwindSection;
use memmap2::Mmap;
use object::{
    Object, ObjectSection, ObjectSegment, ObjectSymbol, ObjectSymbolTable, RelocationTarget, SymbolKind,
};
use rustc_hash::FxHashMap;

use crate::x86::{self, Instruction};

pub(crate) use freshness::Staleness;
pub use lines::{Frame, Lines};
pub use members::members_at;
pub use producer::{may_reorder_loops, vectorized};
pub use records::{Record, records_near};

const PAGE_BYTES: u64 = 4096;

pub struct Symbol {
    pub range: Range<u64>,
    pub name: Box<str>,
}

/// The shapes of allocator call that the probe understands.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Allocator {
    Malloc,
    Calloc,
    Realloc,
    Memalign,
    PosixMemalign,
    Free,
}

impl Allocator {
    fn named(symbol: &str) -> Option<Self> {
        // What jemalloc, Rust's build of it, tcmalloc, mimalloc and oneTBB put before their own names.
        const PREFIXES: [&str; 5] = ["je_", "_rjem_", "tc_", "mi_", "scalable_"];
        let name = PREFIXES.iter().find_map(|prefix| symbol.strip_prefix(prefix)).unwrap_or(symbol);
        // C++'s operators count because those define them without calling malloc. Placement forms take a pointer.
        let is_operator = |stems: [&str; 2], endings: &[&str]| {
            let rest = stems.iter().find_map(|stem| name.strip_prefix(stem));
            rest.is_some_and(|rest| endings.contains(&rest.trim_end_matches("RKSt9nothrow_t")))
        };
        Some(match name {
            _ if is_operator(["_Znwm", "_Znam"], &["", "St11align_val_t"]) => Self::Malloc,
            _ if is_operator(["_ZdlPv", "_ZdaPv"], &["", "m", "St11align_val_t", "mSt11align_val_t"]) => {
                Self::Free
            }
            "malloc" | "valloc" | "pvalloc" | "mallocx" => Self::Malloc,
            "zalloc" | "malloc_aligned" | "zalloc_aligned" if symbol.starts_with("mi_") => Self::Malloc,
            "calloc" => Self::Calloc,
            "realloc" | "rallocx" => Self::Realloc,
            "memalign" | "aligned_alloc" => Self::Memalign,
            "posix_memalign" => Self::PosixMemalign,
            "free" | "free_sized" | "dallocx" | "sdallocx" => Self::Free,
            _ => return None,
        })
    }
}

struct Segment {
    addresses: Range<u64>,
    file_bytes: Range<u64>,
    executable: bool,
}

pub struct Binary {
    pub path: PathBuf,
    /// The file that holds the DWARF: this one, or a separate debug file.
    pub dwarf_path: Option<PathBuf>,
    pub allocators: Vec<(Allocator, u64)>,
    pub text_address: Option<u64>,
    bytes: Mmap,
    /// In seconds and nanoseconds.
    built: (i64, i64),
    sources: OnceLock<freshness::Sources>,
    languages: languages::Languages,
    segments: Vec<Segment>,
    functions: Vec<Symbol>,
    objects: Vec<Symbol>,
    /// Function bounds from the unwind tables, which survive stripping.
    unwind_ranges: OnceLock<Vec<Range<u64>>>,
    /// The symbol that the loader puts in each slot of the global offset table.
    imports: OnceLock<FxHashMap<u64, String>>,
}

pub fn map_file(path: &Path) -> Option<Mmap> {
    path.is_file().then_some(())?;
    // SAFETY: the mapping is only read, and linkers and package managers replace a binary rather than
    // rewrite it in place.
    unsafe { Mmap::map(&std::fs::File::open(path).ok()?).ok() }
}

impl Binary {
    /// `None` for anything but a readable ELF file.
    pub fn open(path: &Path) -> Option<Self> {
        let bytes = map_file(path)?;
        let elf = object::File::parse(&*bytes).ok()?;
        let separate = debug_file::find(path, &elf);
        let separate_bytes = separate.as_deref().and_then(map_file);
        let separate_elf = separate_bytes.as_deref().and_then(|bytes| object::File::parse(bytes).ok());

        let (mut functions, mut objects, mut allocators) = (Vec::new(), Vec::new(), Vec::new());
        let symbols = elf
            .symbols()
            .chain(elf.dynamic_symbols())
            .chain(separate_elf.iter().flat_map(|elf| elf.symbols()));
        for symbol in symbols.filter(|symbol| !symbol.is_undefined() && symbol.size() > 0) {
            let Ok(name) = symbol.name() else { continue };
            let entry =
                (symbol.address(), symbol.size(), symbol.is_local(), name.split('@').next().unwrap_or(name));
            match symbol.kind() {
                SymbolKind::Text => {
                    allocators
                        .extend(Allocator::named(entry.3).map(|allocator| (allocator, symbol.address())));
                    functions.push(entry);
                }
                SymbolKind::Data => objects.push(entry),
                _ => {}
            }
        }
        allocators.sort_by_key(|(_, address)| *address);
        allocators.dedup_by_key(|(_, address)| *address);
        let segments = elf.segments().map(|segment| {
            let (offset, length) = segment.file_range();
            Segment {
                addresses: segment.address()..segment.address().saturating_add(segment.size()),
                file_bytes: offset..offset.saturating_add(length),
                executable: segment.permissions().executable(),
            }
        });
        // Stripping a program, or splitting off its DWARF, makes one of the two files later than the build.
        let files = [path].into_iter().chain(separate.as_deref()).filter_map(|path| path.metadata().ok());
        Some(Self {
            path: path.into(),
            built: files.map(|file| (file.mtime(), file.mtime_nsec())).min().unwrap_or_default(),
            sources: OnceLock::new(),
            languages: languages::Languages::of(separate_elf.as_ref().unwrap_or(&elf)),
            dwarf_path: if elf.has_debug_symbols() { Some(path.into()) } else { separate },
            allocators,
            text_address: elf.section_by_name(".text").map(|text| text.address()),
            segments: segments.collect(),
            functions: one_name_each(functions),
            objects: one_name_each(objects),
            unwind_ranges: OnceLock::new(),
            imports: OnceLock::new(),
            bytes,
        })
    }

    pub fn file_name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn is_loader(&self) -> bool {
        self.file_name().starts_with("ld-")
    }

    /// Whether it belongs to the system or a compiler, and so is not the user's to edit.
    pub fn is_system_library(&self) -> bool {
        const RUNTIMES: [&str; 6] = ["libc.so", "libstdc++", "libc++", "libgfortran", "libgomp", "libomp"];
        let name = self.file_name();
        name.contains(".so")
            && ["/lib", "/lib64", "/usr/lib", "/usr/lib64"].iter().any(|root| self.path.starts_with(root))
            || RUNTIMES.iter().any(|runtime| name.starts_with(runtime))
    }

    /// Whether it is a program, and not one of the system's.
    pub fn is_users_program(&self) -> bool {
        const ROOTS: [&str; 7] =
            ["/bin", "/sbin", "/lib", "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/libexec"];
        !self.file_name().contains(".so") && !ROOTS.iter().any(|root| self.path.starts_with(root))
    }

    /// The load bias, given that the code at `file_offset` was mapped at `address`.
    pub fn bias_of_code_mapping(&self, address: u64, file_offset: u64) -> Option<u64> {
        let segment = self.segments.iter().find(|segment| {
            segment.executable
                && (segment.file_bytes.start & !(PAGE_BYTES - 1)..segment.file_bytes.end)
                    .contains(&file_offset)
        })?;
        let unloaded =
            segment.addresses.start.wrapping_add(file_offset).wrapping_sub(segment.file_bytes.start);
        Some(address.wrapping_sub(unloaded))
    }

    pub fn span(&self) -> Range<u64> {
        let addresses = || self.segments.iter().map(|segment| &segment.addresses);
        addresses().map(|range| range.start).min().unwrap_or(0)
            ..addresses().map(|range| range.end).max().unwrap_or(0)
    }

    /// The file's bytes from `address` to the end of its segment.
    pub fn bytes_at(&self, address: u64) -> Option<&[u8]> {
        let segment = self.segments.iter().find(|segment| segment.addresses.contains(&address))?;
        let start = segment.file_bytes.start.checked_add(address - segment.addresses.start)?;
        self.bytes.get(start as usize..segment.file_bytes.end as usize)
    }

    pub fn instruction_at(&self, address: u64) -> Option<Instruction> {
        Some(Instruction::at(self.bytes_at(address)?, address))
    }

    /// The bytes at these addresses, as far as the file has them.
    fn code(&self, range: Range<u64>) -> &[u8] {
        let bytes = self.bytes_at(range.start).unwrap_or_default();
        &bytes[..bytes.len().min(range.end.saturating_sub(range.start) as usize)]
    }

    pub fn instructions(&self, range: Range<u64>) -> impl Iterator<Item = Instruction> {
        x86::decode(self.code(range.clone()), range.start)
    }

    pub fn function_at(&self, address: u64) -> Option<&Symbol> {
        containing(&self.functions, address, |symbol| &symbol.range)
    }

    pub fn object_at(&self, address: u64) -> Option<&Symbol> {
        containing(&self.objects, address, |symbol| &symbol.range)
    }

    pub fn function_range_at(&self, address: u64) -> Option<Range<u64>> {
        let named = self.function_at(address).map(|symbol| &symbol.range);
        named.or_else(|| containing(self.unwind_ranges(), address, |range| range)).cloned()
    }

    pub fn function_named(&self, name: &str) -> Option<Range<u64>> {
        self.functions.iter().find(|symbol| &*symbol.name == name).map(|symbol| symbol.range.clone())
    }

    pub fn unwind_ranges(&self) -> &[Range<u64>] {
        self.unwind_ranges.get_or_init(|| self.read_unwind_ranges())
    }

    /// The function's name, or for a stripped one its place: `gzip+0x4a30`.
    pub fn function_name_at(&self, address: u64) -> Option<String> {
        match self.function_at(address) {
            Some(symbol) => Some(self.source_name(&symbol.name, None)),
            None => Some(format!("{}+{:#x}", self.file_name(), self.function_range_at(address)?.start)),
        }
    }

    /// The function that the call at `address` reaches, directly or through the linkage table.
    pub fn callee_at(&self, address: u64) -> Option<String> {
        let mut jump = self.instruction_at(address)?;
        if jump.static_address().is_none() {
            let target = jump.branch_target()?;
            if let Some(symbol) = self.function_at(target) {
                return Some(self.source_name(&symbol.name, None));
            }
            let stub = x86::decode(self.bytes_at(target)?, target);
            jump = stub.take(2).find(|instruction| instruction.flow() == x86::Flow::IndirectJump)?;
        }
        self.import_at(jump.static_address()?).map(|name| self.source_name(name, None))
    }

    fn import_at(&self, slot: u64) -> Option<&String> {
        self.imports.get_or_init(|| self.read_imports().unwrap_or_default()).get(&slot)
    }

    fn read_imports(&self) -> Option<FxHashMap<u64, String>> {
        let elf = object::File::parse(&*self.bytes).ok()?;
        let symbols = elf.dynamic_symbol_table()?;
        let named = |(slot, relocation): (u64, object::Relocation)| match relocation.target() {
            RelocationTarget::Symbol(index) => {
                Some((slot, symbols.symbol_by_index(index).ok()?.name().ok()?.into()))
            }
            _ => Some((slot, self.function_at(relocation.addend().cast_unsigned())?.name.to_string())),
        };
        Some(elf.dynamic_relocations()?.filter_map(named).collect())
    }

    fn read_unwind_ranges(&self) -> Vec<Range<u64>> {
        let mut ranges = Vec::new();
        let Ok(elf) = object::File::parse(&*self.bytes) else { return ranges };
        let Some(section) = elf.section_by_name(".eh_frame") else { return ranges };
        let tables = gimli::EhFrame::new(section.data().unwrap_or_default(), gimli::LittleEndian);
        let bases = gimli::BaseAddresses::default().set_eh_frame(section.address());
        let mut entries = tables.entries(&bases);
        while let Ok(Some(entry)) = entries.next() {
            if let gimli::CieOrFde::Fde(entry) = entry
                && let Ok(function) = entry.parse(gimli::EhFrame::cie_from_offset)
            {
                ranges.push(function.initial_address()..function.end_address());
            }
        }
        ranges.sort_by_key(|range| range.start);
        ranges
    }
}

/// Of the aliases at one address, keeps the one a programmer would write: `malloc`, not `__libc_malloc`.
fn one_name_each(mut symbols: Vec<(u64, u64, bool, &str)>) -> Vec<Symbol> {
    symbols.sort_unstable_by_key(|&(address, _, is_local, name)| {
        (address, is_local, name.starts_with('_'), name.len(), name)
    });
    symbols.dedup_by_key(|symbol| symbol.0);
    let symbol = |(address, size, _, name): (u64, u64, bool, &str)| Symbol {
        range: address..address.saturating_add(size),
        name: name.into(),
    };
    symbols.into_iter().map(symbol).collect()
}

fn containing<T>(sorted: &[T], address: u64, range_of: impl Fn(&T) -> &Range<u64>) -> Option<&T> {
    let candidate = sorted[..sorted.partition_point(|item| range_of(item).start <= address)].last()?;
    range_of(candidate).contains(&address).then_some(candidate)
}

/// A binary at its place in a process.
#[derive(Clone)]
pub struct Loaded {
    pub binary: Arc<Binary>,
    pub bias: u64,
}

impl Loaded {
    /// The instructions at these addresses of the process.
    pub fn instructions<'m>(&'m self, range: &Range<u64>) -> impl Iterator<Item = Instruction> + use<'m> {
        let start = self.file_address(range.start);
        x86::decode(
            self.binary.code(start..start.saturating_add(range.end.wrapping_sub(range.start))),
            range.start,
        )
    }

    pub fn range(&self) -> Range<u64> {
        let span = self.binary.span();
        span.start.wrapping_add(self.bias)..span.end.wrapping_add(self.bias)
    }

    pub fn function_range_at(&self, address: u64) -> Option<Range<u64>> {
        let in_file = self.binary.function_range_at(self.file_address(address))?;
        Some(in_file.start.wrapping_add(self.bias)..in_file.end.wrapping_add(self.bias))
    }

    pub fn file_address(&self, address: u64) -> u64 {
        address.wrapping_sub(self.bias)
    }
}

/// Tells binaries apart by identity, so that a map can be keyed by one.
pub fn key_of(binary: &Arc<Binary>) -> usize {
    Arc::as_ptr(binary).addr()
}
