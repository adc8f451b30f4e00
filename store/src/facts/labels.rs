//! What to call data where it is accessed. One block has other names in other functions, and one access may touch
//! several blocks.

use std::fmt;

use super::{ArrayKind, Facts, Site, file_name};

/// An access is labelled with one array if the others have less than one in this many of its accesses.
const NEGLIGIBLE_ONE_IN: u64 = 10;

/// Shown as `a (main.c:12)`, or `a (main.c:12) +2`.
#[derive(Debug, Clone)]
pub struct DataName {
    pub name: String,
    /// How many more arrays it touches much of, that the name is not right for.
    pub others: usize,
}

impl fmt::Display for DataName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.others {
            0 => write!(out, "{}", self.name),
            others => write!(out, "{} +{others}", self.name),
        }
    }
}

impl Facts {
    /// An array under the name that some code has for it, and then where it lies: `x (main.c:12)` or `x (table)`.
    pub fn array_as(&self, array: usize, variable: Option<&str>) -> String {
        let array = &self.arrays[array];
        let Some(variable) = variable else { return array.name.clone() };
        let is_same =
            |own: &str| own == variable || own.rsplit_once("::").is_some_and(|(_, last)| last == variable);
        let allocation = array.location.map(|at| &self.locations[at]);
        match allocation.and_then(|at| at.file.as_deref().zip(at.line)) {
            _ if array.variable.as_deref().is_some_and(is_same) => array.name.clone(),
            Some((file, line)) => format!("{variable} ({}:{line})", file_name(file)),
            None if array.is_stack() || array.name.starts_with("file ") => {
                format!("{variable} ({})", array.name)
            }
            None => match array.variable.as_deref().filter(|_| array.kind == ArrayKind::Global) {
                Some(global) if !variable.starts_with(&format!("{global}.")) => {
                    format!("{variable} ({global})")
                }
                _ => variable.into(),
            },
        }
    }

    /// The label of all that a site touches.
    pub fn data_of(&self, site: &Site) -> Option<DataName> {
        let total = site.arrays.iter().map(|(_, accesses)| *accesses).fold(0, u64::saturating_add);
        let mut left = total;
        let others = site.arrays.iter().position(|(_, accesses)| {
            left = left.saturating_sub(*accesses);
            left <= total / NEGLIGIBLE_ONE_IN
        });
        match (site.arrays.first().zip(others), site.variable.as_deref()) {
            (Some(((array, _), others @ 0)), variable) | (Some(((array, _), others)), variable @ None) => {
                Some(DataName { name: self.array_as(*array, variable), others })
            }
            (_, variable) => Some(DataName { name: variable?.into(), others: 0 }),
        }
    }
}
