//! Tells a program's own code from that of the standard libraries, also where they share a stripped file.

use std::collections::VecDeque;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use object::{Object, ObjectSection};

use super::durations::is_duration_code;
use super::instructions::Feature;
use crate::binary::{Binary, Lines, map_file};
use crate::x86::floating_point::{
    ConstantUse, Mode, Role, mode_of_call, mode_of_load, role, tests_flags, x87_constant,
};
use crate::x86::{Flow, Instruction, start_up};

const RUNTIMES: &str = "ld- libc.so libc-2 libm.so libm-2 libmvec libgcc_s libstdc++ libc++ libgfortran \
                        libquadmath libgomp libomp libiomp libasan libtsan libubsan vgpreload";
/// The C++ library's templates that use `long double` for sizes and ranges, by their files and symbols.
const TEMPLATE_FILES: [&str; 4] = ["/bits/random.", "/__random/", "/v1/random", "/hashtable_policy.h"];
const TEMPLATE_SYMBOLS: [&str; 3] = ["generate_canonical", "_Prime_rehash_policy", "_ZSt3loge"];
/// The ranges of its random number engines, by which `generate_canonical` is known without either.
const ENGINE_RANGES: [f64; 4] = [16_777_216.0, 2_147_483_646.0, 4_294_967_296.0, 281_474_976_710_656.0];
const RANGE_OF_64_BITS: f64 = 18_446_744_073_709_551_616.0;
/// How many instructions before one are taken to belong with it.
const CONTEXT: usize = 32;
/// Room for the few instructions that use a value.
const USE_BYTES: u64 = 32;
const START_BYTES: u64 = 96;

/// Whether a package manager put the program there.
pub(super) fn is_installed(program: &Path) -> bool {
    let path = program.canonicalize().unwrap_or_default();
    let folders =
        ["/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib64", "/usr/libexec", "/nix/store"];
    folders.iter().any(|folder| path.starts_with(folder))
        || path.parent().is_some_and(|bin| bin.ends_with("bin") && bin.with_file_name("conda-meta").is_dir())
}

pub(super) struct OwnCode {
    /// A linker puts the libraries after the program's objects. This is where the C or Fortran one starts.
    libraries_start: Option<u64>,
    /// The linkage table, which jumps on behalf of any caller.
    stubs: Vec<Range<u64>>,
}

fn libraries_start(binary: &Binary, elf: &object::File) -> Option<u64> {
    let first_of = |function: u64| binary.instructions(function..function.saturating_add(START_BYTES));
    let (main, c_library) = start_up::main_and_its_caller(first_of(elf.entry()))?;
    // gfortran's `main` calls `_gfortran_set_args` and then this, which comes first in its library.
    let stripped_fortran = || {
        let constants = elf.section_by_name(".rodata")?.data().ok()?;
        memchr::memmem::find(constants, b"GFORTRAN_UNBUFFERED_ALL")?;
        first_of(main).filter(|each| each.flow() == Flow::Call).filter_map(|call| call.branch_target()).nth(1)
    };
    let fortran = binary.function_named("_gfortran_set_options").map(|function| function.start);
    fortran.or_else(stripped_fortran).or(c_library.filter(|target| *target > elf.entry()))
}

/// The instructions that lead up to an address in its function.
fn before(binary: &Binary, address: u64) -> Vec<Instruction> {
    let start = binary.function_range_at(address).map_or(address, |function| function.start);
    let mut last = VecDeque::with_capacity(CONTEXT);
    for instruction in binary.instructions(start..address) {
        if last.len() == CONTEXT {
            last.pop_front();
        }
        last.push_back(instruction);
    }
    last.into()
}

/// Whether the code scales by an engine's range, or passes one to `logl`.
fn is_generate_canonical(binary: &Binary, code: &[Instruction]) -> bool {
    let is_argument = |index: usize| code.get(index + 1).and_then(role) == Some(Role::StoresExtended);
    let has_range = code.iter().enumerate().any(|(index, instruction)| {
        x87_constant(instruction, |address| binary.bytes_at(address)).is_some_and(|(how, value)| {
            how != ConstantUse::Divisor
                && (ENGINE_RANGES.contains(&value) || value == RANGE_OF_64_BITS && is_argument(index))
        })
    });
    has_range
        && map_file(&binary.path).is_some_and(|bytes| {
            [&b"libstdc++"[..], b"St9exception"]
                .iter()
                .any(|mark| memchr::memmem::find(&bytes, mark).is_some())
        })
}

impl OwnCode {
    /// `None` if it has none that matters.
    pub(super) fn of(binary: &Binary) -> Option<Self> {
        let name = binary.file_name();
        if name.contains(".so") && RUNTIMES.split(' ').any(|runtime| name.starts_with(runtime)) {
            return None;
        }
        // It counts in `long double`, but a script's numbers fit in 53 bits.
        if name == "seq" && is_installed(&binary.path) {
            return None;
        }
        let bytes = map_file(&binary.path)?;
        let elf = object::File::parse(&*bytes).ok()?;
        let stubs =
            elf.sections().filter(|section| section.name().is_ok_and(|name| name.starts_with(".plt")));
        Some(Self {
            libraries_start: libraries_start(binary, &elf),
            stubs: stubs.map(|table| table.address()..table.address().saturating_add(table.size())).collect(),
        })
    }

    pub(super) fn may_hold(&self, address: u64) -> bool {
        self.libraries_start.is_none_or(|start| address < start)
            && !self.stubs.iter().any(|table| table.contains(&address))
    }

    /// Whether it is the program that uses the feature at this instruction.
    pub(super) fn asks_for(
        &self,
        feature: Feature,
        binary: &Arc<Binary>,
        instruction: &Instruction,
        lines: &mut Lines,
    ) -> bool {
        let address = instruction.address();
        let symbol = binary.function_at(address).map_or("", |symbol| &symbol.name);
        // The math library and the rarely run parts of the others come before `libraries_start`.
        let is_reserved = symbol.starts_with("__") && !symbol.contains("_MOD_")
            || symbol.starts_with("_gfortran")
            || self.libraries_start.is_some() && symbol.ends_with(".cold");
        if is_reserved || TEMPLATE_SYMBOLS.iter().any(|part| symbol.contains(part)) {
            return false;
        }
        let frames = lines.frames(binary, address);
        let mut files = frames.iter().filter_map(|frame| frame.file.as_deref());
        if files.any(|file| TEMPLATE_FILES.iter().any(|part| file.contains(part))) {
            return false;
        }
        let has_source = frames.iter().any(|frame| frame.is_users());
        let may_be_library = self.libraries_start.is_some() && !has_source;
        let mut code = before(binary, address);
        match (feature, role(instruction)) {
            (Feature::ExtendedPrecision, _) => {
                code.push(*instruction);
                !is_duration_code(binary, symbol, &frames[0], &code)
                    && (frames[0].is_users() || !is_generate_canonical(binary, &code))
            }
            (Feature::RoundingMode, None) => mode_of_call(&code) != Mode::Default,
            (Feature::RoundingMode, _) => match mode_of_load(&code) {
                // The math library restores a mode that it saved. Only `fesetround` also sets the x87's.
                Mode::Variable if may_be_library => {
                    code.iter().any(|earlier| role(earlier) == Some(Role::SetsX87Control))
                }
                mode => mode != Mode::Default,
            },
            // The math library tests flags too, but only `fetestexcept` also reads the x87's.
            (Feature::ExceptionFlags, Some(_)) => {
                (!may_be_library || code.last().and_then(role) == Some(Role::ReadsX87Status))
                    && tests_flags(binary.instructions(address..address.saturating_add(USE_BYTES)))
            }
            _ => true,
        }
    }
}
