//! Whether a program is sure to defeat Valgrind, judged before it runs. To try Valgrind first and start again
//! would repeat whatever the program had already done.

mod durations;
mod floating_point;
mod instructions;
mod own_code;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use crate::binary::Binary;

pub use floating_point::Features;
pub use instructions::Feature;

/// Valgrind's own code lies here, and the program's image has to end below it.
const VALGRIND_ADDRESS: u64 = 0x5800_0000;
/// Decoding this much takes a few tenths of a second.
const MAX_CODE_BYTES: u64 = 32 << 20;
/// Fewer would be a line of assembly, and not a compiler's work.
const MIN_VECTOR_INSTRUCTIONS: usize = 4;

#[derive(Default)]
struct Survey {
    is_built_for_avx512: bool,
    asks_the_cpu: bool,
    /// The addresses that it calls, jumps to or takes.
    mentions: Vec<u64>,
}

fn survey(binary: &Binary, function: &Range<u64>) -> Survey {
    let (mut survey, mut evex, mut vex) = (Survey::default(), 0, 0);
    for instruction in binary.instructions(function.start..function.end) {
        evex += usize::from(instruction.is_evex());
        vex += usize::from(instruction.is_vex());
        survey.asks_the_cpu |= instruction.identifies_cpu();
        survey.mentions.extend(instruction.mentioned_address().filter(|at| !function.contains(at)));
    }
    survey.is_built_for_avx512 = evex > 0 && evex + vex >= MIN_VECTOR_INSTRUCTIONS;
    survey
}

/// Whether `main` leads to AVX-512 code, and to nothing that asks what the CPU has. The variants that the C
/// library or `target_clones` choose at load time are reached through tables, and so do not count.
fn is_reached_without_asking(binary: &Binary) -> bool {
    let (mut pending, mut seen) = (Vec::from_iter(binary.function_named("main")), FxHashSet::default());
    let mut is_reached = false;
    while let Some(function) = pending.pop() {
        let found = survey(binary, &function);
        // `__builtin_cpu_supports` reads what a constructor has found out.
        let is_answer =
            |at: &u64| binary.object_at(*at).is_some_and(|object| object.name.starts_with("__cpu_"));
        if found.asks_the_cpu || found.mentions.iter().any(is_answer) {
            return false;
        }
        // One of several variants is named as such, like those of the loader in a static program.
        let is_variant = binary
            .function_at(function.start)
            .is_some_and(|symbol| ["avx512", "evex"].iter().any(|word| symbol.name.contains(word)));
        is_reached |= found.is_built_for_avx512 && !is_variant;
        let callees = found.mentions.iter().filter_map(|at| binary.function_range_at(*at));
        pending.extend(callees.filter(|callee| seen.insert(callee.start)));
    }
    is_reached
}

/// Valgrind hides AVX-512 from code that asks the CPU first, and runs such code well.
fn needs_avx512(binary: &Binary) -> bool {
    let flags = |function| {
        let found = survey(binary, function);
        (found.is_built_for_avx512, found.asks_the_cpu)
    };
    match binary.unwind_ranges().iter().map(flags).fold((false, false), |a, b| (a.0 || b.0, a.1 || b.1)) {
        (true, true) => is_reached_without_asking(binary),
        (has_avx512, _) => has_avx512,
    }
}

fn cpu_has_avx512() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx512f");
    #[cfg(not(target_arch = "x86_64"))]
    false
}

/// Why Valgrind cannot run the program, and what would let it.
pub fn obstacle_to_valgrind(program: &Path) -> Option<String> {
    let binary = Arc::new(Binary::open(program)?);
    if binary.span().end > VALGRIND_ADDRESS && binary.span().start < VALGRIND_ADDRESS {
        return Some(
            "the program's static arrays are too large for Valgrind; for miss counts, put them on the heap"
                .into(),
        );
    }
    let code_bytes: u64 = binary.unwind_ranges().iter().map(|code| code.end.saturating_sub(code.start)).sum();
    if code_bytes > MAX_CODE_BYTES {
        return None;
    }
    if cpu_has_avx512() && needs_avx512(&binary) {
        return Some("the program uses AVX-512, which Valgrind cannot run; for miss counts, rebuild it with -march=x86-64-v3".into());
    }
    let feature = Features::of_program(&binary).descriptions().next()?;
    Some(format!(
        "the program {feature}, which Valgrind cannot run faithfully; for miss counts from a run whose results may differ, use --backend probe"
    ))
}
