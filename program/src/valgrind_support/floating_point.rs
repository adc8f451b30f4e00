//! Floating point that Valgrind computes differently, found in a program's own code.
//!
//! Valgrind gives `long double` the 53 bits of a `double`, mostly rounds to nearest whatever the mode, and raises
//! no exception flags. The standard libraries hold such code for the sake of programs that ask for it, so what
//! counts is the asking.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::instructions::{self, Feature};
use super::own_code::{self, OwnCode};
use crate::binary::{Binary, Lines, Loaded, key_of};
use crate::x86::Instruction;

/// The features found so far, each with the first function that uses it.
#[derive(Default)]
pub struct Features {
    found: BTreeMap<Feature, String>,
    /// By binary. `None` for a standard library.
    own_code: FxHashMap<usize, Option<OwnCode>>,
    lines: Lines,
}

impl Features {
    fn inspect(&mut self, binary: &Arc<Binary>, instructions: impl Iterator<Item = Instruction>) {
        let Some(own_code) = self.own_code.entry(key_of(binary)).or_insert_with(|| OwnCode::of(binary))
        else {
            return;
        };
        for instruction in instructions.filter(|instruction| own_code.may_hold(instruction.address())) {
            if let Some(feature) = instructions::feature_of(binary, &instruction)
                && !self.found.contains_key(&feature)
                && own_code.asks_for(feature, binary, &instruction, &mut self.lines)
            {
                let name = binary.function_name_at(instruction.address());
                self.found.insert(feature, name.unwrap_or_else(|| binary.file_name()));
            }
        }
    }

    /// Takes a block of instructions as it runs for the first time.
    pub fn see(&mut self, program: &str, module: &Loaded, addresses: impl Iterator<Item = u64>) {
        let mut addresses = addresses.peekable();
        let function =
            addresses.peek().and_then(|first| module.binary.function_at(module.file_address(*first)));
        // A script's numbers for `seq` fit in 53 bits.
        if function.is_some_and(|function| instructions::reads_extended(&function.name))
            && program.rsplit('/').next() != Some("seq")
        {
            self.found.entry(Feature::ExtendedInput).or_insert_with(|| "strtold".into());
        }
        let decode = |address| module.binary.instruction_at(module.file_address(address));
        self.inspect(&module.binary, addresses.filter_map(decode));
    }

    pub fn has(&self, feature: Feature) -> bool {
        self.found.contains_key(&feature)
    }

    /// Each completes "the program ...".
    pub fn descriptions(&self) -> impl Iterator<Item = String> {
        self.found.iter().filter_map(|(feature, place)| Some(format!("{} in `{place}`", feature.what()?)))
    }

    /// Judged before the program runs. An installed program has such code for rare uses, so it is only watched.
    pub(super) fn of_program(binary: &Arc<Binary>) -> Self {
        let mut features = Self::default();
        if !own_code::is_installed(&binary.path) {
            for function in binary.unwind_ranges() {
                features.inspect(binary, binary.instructions(function.start..function.end));
            }
        }
        features
    }
}
