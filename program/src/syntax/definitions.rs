//! The macros and functions that a loop may use, and whether each can change a variable of its caller.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use super::{Role, Use};

const MATH: &str = "sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh erf erfc \
                    fabs floor ceil round trunc rint lround pow atan2 hypot fmod fmin fmax copysign";
/// Other functions and methods of the standard libraries that change nothing.
const PURE: &str = "abs labs llabs min max clamp fma isnan isinf isfinite size at data length empty front back real \
                    imag conj norm sizeof assert static_cast reinterpret_cast const_cast int long float double size_t \
                    __builtin_expect len from into powi powf ln mul_add signum recip iter iter_mut enumerate zip rev \
                    step_by skip take chunks chunks_mut chunks_exact chunks_exact_mut windows copied cloned map sum \
                    get_unchecked get_unchecked_mut wrapping_add wrapping_sub wrapping_mul saturating_add \
                    saturating_sub rotate_left rotate_right abs_diff div_ceil default debug_assert assert_eq panic";
const MAX_NESTING: usize = 4;
/// An object that is called like a function may use any of these.
const CALL_OPERATOR: &str = "operator()";

/// Whether it is one of the C library's mathematical functions, for `double` or `float`.
pub fn is_math_function(name: &str) -> bool {
    MATH.split_whitespace().any(|known| name == known || name.strip_suffix('f') == Some(known))
}

pub(super) struct Definition {
    pub(super) path: String,
    pub(super) lines: RangeInclusive<u32>,
    pub(super) is_macro: bool,
    /// Of names that are not its own. `None` if it was not understood.
    pub(super) uses: Option<Vec<Use>>,
    pub(super) names: Vec<String>,
    pub(super) parameters: Vec<String>,
}

#[derive(Default)]
pub(super) struct Definitions(BTreeMap<String, Vec<Definition>>);

impl Definitions {
    pub(super) fn add(&mut self, name: String, definition: Definition) {
        self.0.entry(name).or_default().push(definition);
    }

    pub(super) fn is_macro(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|all| all.iter().any(|each| each.is_macro))
    }

    pub(super) fn is_defined(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// What a call reads, if it changes nothing, whichever of the definitions it means.
    pub(super) fn reads_of(&self, name: &str, may_be_object: bool) -> Option<Vec<Use>> {
        self.reads_within(name, may_be_object, MAX_NESTING)
    }

    fn reads_within(&self, name: &str, may_be_object: bool, nesting: usize) -> Option<Vec<Use>> {
        let is_standard = is_math_function(name) || PURE.split_whitespace().any(|known| known == name);
        let Some(all) =
            self.0.get(name).or(self.0.get(CALL_OPERATOR).filter(|_| may_be_object && !is_standard))
        else {
            return is_standard.then(Vec::new);
        };
        let mut reads = Vec::new();
        for definition in all {
            for each in definition.uses.as_ref()? {
                match each.role {
                    Role::Read if !self.is_macro(&each.name) => reads.push(each.clone()),
                    Role::Read | Role::Call => {
                        reads.extend(self.reads_within(&each.name, false, nesting.checked_sub(1)?)?)
                    }
                    _ => return None,
                }
            }
        }
        Some(reads)
    }

    /// Whether all that a call changes is elements that its arguments pick, so that it keeps no count. `picked` says of
    /// the receiver, and then of each argument, whether it is another element in each iteration.
    pub(super) fn only_stores(&self, name: &str, picked: &[bool], nesting: usize) -> bool {
        let is_harmless = |definition: &Definition, each: &Use| {
            let root = super::root_of(&each.name);
            let place = definition.parameters.iter().position(|own| own == root).map(|own| own + 1);
            let place = place.or(["this", "self"].contains(&root).then_some(0));
            match each.role {
                Role::Read if !self.is_macro(&each.name) => true,
                Role::Write | Role::Advance(_) => {
                    each.subscript.as_ref().is_some_and(|own| own.names.len() > 1)
                        || place.is_some_and(|own| picked.get(own) == Some(&true))
                }
                Role::Read | Role::Call => {
                    self.reads_of(&each.name, false).is_some()
                        || nesting < MAX_NESTING && self.only_stores(&each.name, &[], nesting + 1)
                }
                _ => false,
            }
        };
        let is_plain = |own: &Definition| {
            own.uses.as_ref().is_some_and(|all| all.iter().all(|each| is_harmless(own, each)))
        };
        self.0.get(name).is_some_and(|all| all.iter().all(is_plain))
    }

    /// Where some names are defined, and the names that those definitions use in turn.
    pub(super) fn behind(&self, mut names: BTreeSet<String>) -> Vec<(String, RangeInclusive<u32>)> {
        names.insert(CALL_OPERATOR.into());
        let defining = |names: &BTreeSet<String>| {
            names.iter().filter_map(|name| self.0.get(name)).flatten().collect::<Vec<_>>()
        };
        // A function that changes a variable is judged by that alone.
        let may_be_pure =
            |each: &&Definition| each.uses.iter().flatten().all(|own| !own.writes() || !own.is_scalar());
        for _ in 0..MAX_NESTING {
            let pure = defining(&names).into_iter().filter(may_be_pure);
            names.extend(pure.flat_map(|each| each.names.iter().cloned()).collect::<Vec<_>>());
        }
        defining(&names).into_iter().map(|each| (each.path.clone(), each.lines.clone())).collect()
    }
}
