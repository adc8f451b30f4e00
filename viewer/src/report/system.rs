//! The machine and the software.

use stridescope_lab::sections::system::{Cache, System};

use super::{Context, Words};
use crate::document::Tone;
use crate::units::bytes;
use crate::wording::{counted, properties, round_bytes, warning};

pub(super) fn machine(system: &System) -> String {
    let kind = if system.found.is_virtual { "virtual processor" } else { "processor" };
    let cpu = system.found.cpu.as_ref().map_or(String::new(), |cpu| format!(" ({cpu})"));
    format!("{}{cpu}", counted(system.processors, kind))
}

pub(super) fn words(_: Context, system: &System) -> Words {
    let found = &system.found;
    let joined = |parts: Vec<String>, between: &str| (!parts.is_empty()).then(|| parts.join(between));
    let caches = system.caches.iter().map(|Cache { name, bytes, ways, line_bytes }| {
        format!("{name} {}, {ways} ways of {line_bytes}-byte lines", round_bytes(*bytes))
    });
    let libraries = found.libraries.iter().map(|library| match (&library.version, &library.path) {
        (_, None) => format!("{} (not found)", library.name),
        (Some(version), _) => format!("{} {version}", library.name.split(".so").next().unwrap_or_default()),
        (None, _) => library.name.clone(),
    });
    let cores = found
        .physical_cores
        .map_or(String::new(), |cores| format!(", of a machine with {}", counted(cores, "core")));
    let mut blocks = vec![properties([
        ("Host", Some(system.host.clone())),
        ("CPU", found.cpu.clone()),
        ("Processors", Some(format!("{} to use{cores}", system.processors))),
        ("Vector instructions", joined(found.vector_instructions.clone(), ", ")),
        ("Clock governor", found.governor.clone()),
        ("Data caches", joined(caches.collect(), "; ")),
        ("Memory", found.memory_bytes.map(bytes)),
        ("Transparent huge pages", found.huge_pages.clone()),
        ("Distribution", found.distribution.clone()),
        ("Kernel", found.kernel.clone()),
        ("Compiler", joined(found.compilers.clone(), "; ")),
        ("C library", found.libc.clone()),
        ("Libraries", joined(libraries.collect(), ", ")),
        ("Load at the start", found.load.map(|load| format!("{load:.2}"))),
    ])];
    blocks.extend(
        system.is_busy.then(|| warning("Other work slows the runs down, and those with many threads most.")),
    );
    let memory =
        found.memory_bytes.map_or(String::new(), |memory| format!(" and {} of memory", bytes(memory)));
    let (state, tone) = if system.is_busy {
        (", and was busy when the study began", Tone::Warning)
    } else {
        ("", Tone::Plain)
    };
    (format!("The machine has {}{memory}{state}.", machine(system)), tone, blocks)
}
