//! The languages whose symbols cannot be read from their spelling alone.

use std::sync::OnceLock;

use object::{Object, ObjectSymbol, SymbolKind};

use super::dwarf::Die;
use super::names;
use super::units::find_in_units;

/// The symbol that gfortran gives every main program.
const FORTRAN_MAIN: &str = "MAIN__";

pub(super) struct Languages {
    has_fortran: bool,
    has_go: bool,
    fortran_program: OnceLock<Option<String>>,
}

impl Languages {
    pub(super) fn of(elf: &object::File) -> Self {
        let is_fortran = |symbol: object::Symbol| {
            symbol.name().is_ok_and(|name| match symbol.kind() {
                SymbolKind::File => names::is_fortran_source(name),
                _ => name.starts_with("_gfortran_"),
            })
        };
        Self {
            has_fortran: elf.dynamic_symbols().chain(elf.symbols()).any(is_fortran),
            has_go: elf.section_by_name(".go.buildinfo").is_some(),
            fortran_program: OnceLock::new(),
        }
    }
}

impl super::Binary {
    pub fn has_fortran(&self) -> bool {
        self.languages.has_fortran
    }

    pub fn has_go(&self) -> bool {
        self.languages.has_go
    }

    fn fortran_program(&self) -> Option<&String> {
        let find = || {
            find_in_units(self, |unit| {
                let mut functions = Die::root_of(unit)?.children().into_iter();
                functions
                    .find(|own| own.has(gimli::DW_AT_main_subprogram) && own.has(gimli::DW_AT_linkage_name))?
                    .name()
            })
        };
        self.languages.fortran_program.get_or_init(find).as_ref()
    }

    /// What the source calls the function of this symbol. `is_fortran` settles what it would otherwise take from the
    /// binary as a whole.
    pub(super) fn source_name(&self, symbol: &str, is_fortran: Option<bool>) -> String {
        if self.has_go() {
            return symbol.trim_end_matches(".abi0").into();
        }
        let name = names::readable(symbol);
        match name.strip_suffix('_') {
            _ if !is_fortran.unwrap_or(self.has_fortran()) => name,
            _ if name == FORTRAN_MAIN => self.fortran_program().cloned().unwrap_or(name),
            Some(stem) if stem.starts_with(char::is_lowercase) && !stem.contains("::") => stem.into(),
            _ => name,
        }
    }

    /// What the source calls the variable of this symbol. A common block is written `/name/`.
    pub fn variable_name(&self, symbol: &str) -> String {
        match symbol.strip_suffix('_').filter(|_| self.has_fortran()) {
            Some("__BLNK_") => "//".into(),
            Some(block) if block.starts_with(char::is_lowercase) => format!("/{block}/"),
            _ if self.has_go() => symbol.into(),
            _ => names::readable(symbol),
        }
    }
}
