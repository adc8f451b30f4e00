//! Positions in the user's source.

use stridescope_store::facts::{Facts, Location, Site, file_name};

/// Where an instruction is in the user's source, as far as the trace knows.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Place {
    pub file: Option<String>,
    pub line: Option<u32>,
    pub column: Option<u32>,
    pub function: Option<String>,
    pub instruction_address: Option<u64>,
}

impl Place {
    /// The same instruction, shown at another line.
    pub(crate) fn moved_to(self, at: &Location) -> Self {
        let function = at.function.clone().or(self.function);
        Self { file: at.file.clone(), line: at.line, column: at.column, function, ..self }
    }
}

pub(crate) fn place_of(facts: &Facts, site: &Site) -> Place {
    let (file, line, column) =
        facts.location_of(site).map_or((None, None, None), |at| (at.file.clone(), at.line, at.column));
    Place {
        file,
        line,
        column,
        function: facts.function_of(site),
        instruction_address: site.instruction_address.map(real_address),
    }
}

/// Advice numbers each copy of a callee that it inlines, and keeps the number in the bits that no address of code uses.
pub(crate) const COPY_SHIFT: u32 = 48;

pub(crate) fn real_address(address: u64) -> u64 {
    // The kernel's addresses have all those bits set.
    if address.cast_signed() < 0 { address } else { address & ((1 << COPY_SHIFT) - 1) }
}

pub(crate) fn is_in_system_library(facts: &Facts, site: &Site) -> bool {
    site.module.is_some_and(|module| facts.modules[module].is_system_library())
}

/// `heat.c:14`, or an address without debug information.
pub(crate) fn short_name(facts: &Facts, location: Option<usize>, address: Option<u64>) -> String {
    let at = location.map(|location| &facts.locations[location]);
    match at.and_then(|at| at.file.as_deref().zip(at.line)) {
        Some((file, line)) => format!("{}:{line}", file_name(file)),
        None => format!("{:#x}", address.map_or(0, real_address)),
    }
}
