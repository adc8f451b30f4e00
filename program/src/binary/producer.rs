//! What the compiler says of itself in the debug information.

use super::Binary;
use super::dwarf::Die;
use super::units::{DebugInfo, with_debug_info};

/// GCC records its flags, of which the last counts. At `-O2` it leaves alone any loop that would need a remainder.
fn vectorizes(producer: &str) -> bool {
    let words = || producer.split(' ').rev();
    let chosen = words().find_map(|word| match word {
        "-ftree-vectorize" | "-ftree-loop-vectorize" => Some(true),
        "-fno-tree-vectorize" | "-fno-tree-loop-vectorize" | "-fno-vectorize" => Some(false),
        _ => None,
    });
    chosen.unwrap_or_else(|| match words().find_map(|word| word.strip_prefix("-O")) {
        Some(level) => ["3", "fast"].contains(&level) || level == "2" && !producer.starts_with("GNU"),
        None => ["clang", "flang", "Intel"].iter().any(|name| producer.contains(name)),
    })
}

/// GCC interchanges loops, or unrolls and jams them, from `-O3` on.
fn reorders_loops(producer: &str) -> bool {
    let level = producer.split(' ').rev().find_map(|word| word.strip_prefix("-O"));
    producer.starts_with("GNU") && (matches!(level, Some("3" | "fast")) || producer.contains(" -floop-"))
}

fn producer_at(info: &DebugInfo, address: u64) -> Option<String> {
    Die::root_of(info.unit_holding(address)?)?.text(gimli::DW_AT_producer)
}

/// Whether the loops of a perfect nest there may run in another order than the source's.
pub fn may_reorder_loops(binary: &Binary, address: u64) -> bool {
    with_debug_info(binary, |info| producer_at(info, address))
        .is_some_and(|producer| reorders_loops(&producer))
}

/// Those of some addresses whose compiler vectorizes loops of unknown length, if it optimises at all.
pub fn vectorized(binary: &Binary, addresses: &[u64]) -> Vec<u64> {
    let found = with_debug_info(binary, |info| {
        let is_vectorized =
            |address: &u64| producer_at(info, *address).is_some_and(|producer| vectorizes(&producer));
        Some(addresses.iter().copied().filter(is_vectorized).collect())
    });
    found.unwrap_or_default()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_flags_decide() {
        for (producer, expected) in [
            ("GNU C17 12.2.0 -mtune=generic -g -O2", false),
            ("GNU Fortran2008 12.2.0 -g -O2 -O3", true),
            ("GNU C++17 12.2.0 -fno-tree-vectorize -O3", false),
            ("GNU C17 12.2.0 -O2 -ftree-vectorize", true),
            ("Debian clang version 14.0.6", true),
            ("clang LLVM (rustc version 1.95.0)", true),
            ("Go cmd/compile go1.19.8; regabi", false),
        ] {
            assert_eq!(super::vectorizes(producer), expected, "{producer}");
        }
    }
}
