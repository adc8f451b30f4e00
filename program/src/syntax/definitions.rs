//! The macros and functions that a loop may use, and whether each can change a variable of its caller.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use tree_sitter::Node;

use super::language::{File, Language, children, descendants, is_function, lines_of};
use super::{Role, Use, walk};

const MATH: &str = "sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh erf erfc \
                    fabs floor ceil round trunc rint lround pow atan2 hypot fmod fmin fmax copysign";
/// Other functions and methods of the standard libraries that change nothing.
const PURE: &str = "abs labs llabs min max clamp fma isnan isinf isfinite size at data length empty front back real \
                    imag conj norm sizeof assert static_cast reinterpret_cast const_cast int long float double size_t \
                    __builtin_expect len from into powi powf ln mul_add signum recip iter iter_mut enumerate zip rev \
                    step_by skip take chunks chunks_mut chunks_exact chunks_exact_mut windows copied cloned map sum \
                    get_unchecked get_unchecked_mut wrapping_add wrapping_sub wrapping_mul saturating_add \
                    saturating_sub rotate_left rotate_right abs_diff debug_assert assert_eq panic";
const MAX_NESTING: usize = 4;
/// An object that is called like a function may use any of these.
const CALL_OPERATOR: &str = "operator()";

/// Whether it is one of the C library's mathematical functions, for `double` or `float`.
pub fn is_math_function(name: &str) -> bool {
    MATH.split_whitespace().any(|known| name == known || name.strip_suffix('f') == Some(known))
}

struct Definition {
    path: String,
    lines: RangeInclusive<u32>,
    is_macro: bool,
    /// Of names that are not its own. `None` if it was not understood.
    uses: Option<Vec<Use>>,
    names: Vec<String>,
}

#[derive(Default)]
pub(super) struct Definitions(BTreeMap<String, Vec<Definition>>);

fn name_of(file: &File, definition: Node) -> Option<String> {
    let head = if file.language == Language::Fortran { definition.named_child(0)? } else { definition };
    let mut node = head.child_by_field_name("name").or(head.child_by_field_name("declarator"))?;
    while let Some(next) = (node.child_by_field_name("declarator").or(node.child_by_field_name("name")))
        .or_else(|| node.named_child(0).filter(|_| node.kind() == "reference_declarator"))
    {
        node = next;
    }
    Some(file.text_of(node))
}

/// A function's own variables are out of its caller's sight. Fortran passes arguments by reference, and has
/// variables that keep their values, so there only the result counts as its own.
fn of_function(file: &File, node: Node, name: &str) -> Option<Vec<Use>> {
    let mut uses = walk::uninterpreted(file, node);
    let head = descendants(node).take_while(|each| !each.kind().ends_with("block") && each.kind() != "compound_statement");
    let own: Vec<String> = match file.language {
        Language::Fortran => head.filter(|each| each.kind() == "function_result").flat_map(|result| file.names_in(result)).collect(),
        _ => {
            let is_static = descendants(node).skip(2).any(|each| each.kind() == "storage_class_specifier" && each.parent() != Some(node));
            let declared = uses.iter().filter(|each| each.role == Role::Declare && !is_static);
            declared.map(|each| each.name.clone()).collect()
        }
    };
    uses.retain(|each| !(each.is_scalar() && (own.contains(&each.name) || each.name == name)) && each.role != Role::Jump);
    // Its other names mean something else to the caller.
    uses.retain(|each| !(each.is_scalar() && each.role == Role::Read));
    file.has_all_of(node).then_some(uses)
}

fn of_macro(file: &File, node: Node) -> Option<(Vec<Use>, Vec<String>)> {
    let parameters = node.child_by_field_name("parameters").map_or_else(Vec::new, |list| file.names_in(list));
    let body = node.child_by_field_name("value").map_or("", |value| &file.text[value.byte_range()]);
    let text = format!("void f() {{ {}\n; }}", body.replace("\\\n", " "));
    let wrapped = File::parse("macro.cpp", (1..).zip(text.lines()))?;
    let function = children(wrapped.tree.root_node()).pop().filter(|_| !wrapped.tree.root_node().has_error())?;
    let mut uses = walk::uninterpreted(&wrapped, function);
    uses.retain(|each| !(each.is_scalar() && each.role == Role::Read && parameters.contains(&each.name)));
    Some((uses, wrapped.names_in(function)))
}

impl Definitions {
    pub(super) fn add(&mut self, path: &str, file: &File) {
        for node in descendants(file.tree.root_node()) {
            let is_macro = matches!(node.kind(), "preproc_def" | "preproc_function_def");
            let Some(name) = (is_macro || is_function(node)).then(|| name_of(file, node)).flatten() else { continue };
            let (uses, names) = match is_macro {
                true => of_macro(file, node).map_or((None, Vec::new()), |(uses, names)| (Some(uses), names)),
                false => (of_function(file, node, &name), file.names_in(node)),
            };
            let definition = Definition { path: path.into(), lines: lines_of(node), is_macro, uses, names };
            self.0.entry(name).or_default().push(definition);
        }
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
        let Some(all) = self.0.get(name).or(self.0.get(CALL_OPERATOR).filter(|_| may_be_object && !is_standard)) else {
            return is_standard.then(Vec::new);
        };
        let mut reads = Vec::new();
        for definition in all {
            for each in definition.uses.as_ref()? {
                match each.role {
                    Role::Read if !self.is_macro(&each.name) => reads.push(each.clone()),
                    Role::Read | Role::Call => reads.extend(self.reads_within(&each.name, false, nesting.checked_sub(1)?)?),
                    _ => return None,
                }
            }
        }
        Some(reads)
    }

    /// Where some names are defined, and the names that those definitions use in turn.
    pub(super) fn behind(&self, mut names: BTreeSet<String>) -> Vec<(String, RangeInclusive<u32>)> {
        names.insert(CALL_OPERATOR.into());
        let defining = |names: &BTreeSet<String>| names.iter().filter_map(|name| self.0.get(name)).flatten().collect::<Vec<_>>();
        // A function that changes something is judged by that alone.
        let may_be_pure = |each: &&Definition| each.uses.iter().flatten().all(|own| !own.writes());
        for _ in 0..MAX_NESTING {
            let pure = defining(&names).into_iter().filter(may_be_pure);
            names.extend(pure.flat_map(|each| each.names.iter().cloned()).collect::<Vec<_>>());
        }
        defining(&names).into_iter().map(|each| (each.path.clone(), each.lines.clone())).collect()
    }
}
