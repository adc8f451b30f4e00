//! `--function`: a glob for a function's name, as each language lets it be written.

use wildmatch::WildMatch;

use crate::binary::{Binary, names};

pub struct FunctionPattern {
    pattern: WildMatch,
    /// Fortran ignores case, and its compilers write names in lower case.
    lower_case: WildMatch,
}

#[derive(Clone, Copy)]
pub enum Language {
    Fortran,
    Go,
    Other,
}

impl Language {
    pub fn of_binary(binary: &Binary) -> Self {
        match () {
            () if binary.has_go() => Self::Go,
            () if binary.has_fortran() => Self::Fortran,
            () => Self::Other,
        }
    }

    pub fn of_source(path: &str) -> Self {
        match () {
            () if path.ends_with(".go") => Self::Go,
            () if names::is_fortran_source(path) => Self::Fortran,
            () => Self::Other,
        }
    }
}

/// A function's full name, and each tail of its path, with and without template arguments.
fn spellings(name: &str) -> impl Iterator<Item = &str> {
    let bare = name.split('<').next().unwrap_or(name);
    [name, bare].into_iter().flat_map(|name| tails(name, "::"))
}

fn tails<'n>(name: &'n str, separator: &'n str) -> impl Iterator<Item = &'n str> {
    [name].into_iter().chain(name.match_indices(separator).map(|(at, _)| &name[at + separator.len()..]))
}

/// `a.org/mesh.(*Grid[int]).Step.func1` is also `mesh.(*Grid).Step` and `mesh.Grid.Step`. A closure belongs to the
/// function around it.
fn go_forms(name: &str) -> [String; 4] {
    let without_types = match name.split_once('[').zip(name.rsplit_once(']')) {
        Some(((before, _), (_, after))) => format!("{before}{after}"),
        None => name.into(),
    };
    let local = without_types.rsplit('/').next().unwrap_or_default();
    let is_closure = |rest: &str| rest.starts_with(|c: char| c.is_ascii_digit());
    let outer =
        local.split_once(".func").filter(|(_, rest)| is_closure(rest)).map_or(local, |(outer, _)| outer);
    let plain = outer.replace(['(', '*', ')'], "");
    [without_types.clone(), local.into(), outer.into(), plain]
}

impl FunctionPattern {
    pub fn new(pattern: &str) -> Self {
        Self { pattern: WildMatch::new(pattern), lower_case: WildMatch::new(&pattern.to_lowercase()) }
    }

    pub fn accepts(&self, name: &str, language: Language) -> bool {
        spellings(name).any(|own| self.pattern.matches(own))
            || match language {
                Language::Fortran => spellings(name).any(|own| self.lower_case.matches(own)),
                Language::Go => go_forms(name)
                    .iter()
                    .flat_map(|form| tails(form, "."))
                    .any(|own| self.pattern.matches(own)),
                // A library of Fortran, such as a BLAS, may not show that it is one.
                Language::Other => name.strip_suffix('_').is_some_and(|stem| self.lower_case.matches(stem)),
            }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_name_finds_a_qualified_function_but_not_a_longer_one() {
        let accepts =
            |pattern: &str, name: &str| FunctionPattern::new(pattern).accepts(name, Language::Other);
        assert!(["relax", "grid::relax", "a::b::relax<double>"].iter().all(|name| accepts("relax", name)));
        assert!(!["relax2", "relax::helper", "overrelax", "Relax"].iter().any(|name| accepts("relax", name)));
        assert!(accepts("*rel?x*", "overrelaxed"));
        assert!(accepts("DGEMM", "dgemm_") && !accepts("RELAX", "relax"));
    }

    #[test]
    fn a_go_method_is_found_however_it_is_written() {
        let accepts = |pattern: &&str| {
            FunctionPattern::new(pattern)
                .accepts("a.org/b/mesh.(*Grid[go.shape.int]).Step.func1", Language::Go)
        };
        assert!(
            ["Step", "Grid.Step", "(*Grid).Step", "mesh.Grid.Step", "mesh.*", "Step.func1"]
                .iter()
                .all(accepts)
        );
        assert!(!["step", "Grid", "mesh", "int", "Mesh.Step"].iter().any(accepts));
    }
}
