//! Which variable gets the block that a call allocates, and whether its function only hands the block on.

use tree_sitter::Node;

use super::Point;
use super::expressions::operator_of;
use super::language::{File, Language, children, descendants, is_function, span_of};
use super::references::{
    Part, Reference, callee_of, is_address, is_argument_list, is_assignment, parts_of, places_in,
    statements_at,
};

/// The methods by which a standard container gets room for itself.
const GROWING: &str = "resize reserve assign push_back emplace_back push_front emplace_front insert emplace append \
                       rehash reset push extend extend_from_slice resize_with reserve_exact push_str entry";
/// The calls whose result is what they are given.
const PASSING: &str = "static_cast reinterpret_cast const_cast __builtin_assume_aligned move unwrap expect cast into \
                       into_boxed_slice Some Ok";

/// How a callee hands a block to its caller.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Via {
    Result,
    /// In what this argument points at.
    Argument(usize),
    /// In the object that it constructs, or is a method of.
    Object,
    /// A standard library's template, which may do any of these.
    Library,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Receiver {
    /// As it is written. `None` where the block is only passed through.
    pub(crate) name: Option<String>,
    /// The variable that the name starts with, if it is all of it.
    pub(crate) variable: Option<String>,
    /// How the caller gets it, and the members that lead to the block from what the caller gets.
    pub(crate) onward: Option<(Via, String)>,
}

fn is_among(list: &str, name: Option<String>) -> bool {
    name.is_some_and(|name| list.split_whitespace().any(|own| own == name))
}

fn is_body(node: Node) -> bool {
    is_function(node) || ["lambda_expression", "closure_expression"].contains(&node.kind())
}

/// The name that a declarator declares.
fn declared(node: Node) -> Option<Node> {
    std::iter::successors(Some(node), |own| {
        own.child_by_field_name("declarator")
            .or_else(|| children(*own).pop().filter(|_| own.kind().ends_with("_declarator")))
    })
    .find(|own| own.kind().ends_with("identifier"))
}

struct Site<'f> {
    file: &'f File,
    function: Option<Node<'f>>,
}

impl<'f> Site<'f> {
    fn parameters(&self) -> Vec<String> {
        let Some(function) = self.function.filter(|own| is_body(*own)) else { return Vec::new() };
        let is_list = |own: &Node| ["parameter_list", "parameters"].contains(&own.kind());
        let name = |own: Node| {
            let named = own.child_by_field_name("pattern").or_else(|| declared(own));
            named.map_or_else(String::new, |name| self.file.text_of(name))
        };
        let all = descendants(function).find(is_list).map_or_else(Vec::new, children);
        all.into_iter().filter(|own| own.kind() != "self_parameter").map(name).collect()
    }

    /// The outermost expression that has the same value.
    fn outward(&self, node: Node<'f>) -> Node<'f> {
        let passes =
            |call: &Node| call.kind() == "call_expression" && is_among(PASSING, callee_of(self.file, *call));
        let outer = |own: &Node<'f>| {
            let parent = own.parent()?;
            match parent.kind() {
                "parenthesized_expression"
                | "cast_expression"
                | "type_cast_expression"
                | "try_expression"
                | "unsafe_block" => Some(parent),
                "conditional_expression" => Some(parent).filter(|_| parent.named_child(0) != Some(*own)),
                "block" => Some(parent).filter(|_| children(parent).last() == Some(own)),
                "argument_list" | "arguments" | "field_expression" => parent.parent().filter(passes),
                _ => None,
            }
        };
        std::iter::successors(Some(node), outer).last().unwrap_or(node)
    }

    fn is_returned(&self, node: Node<'f>) -> bool {
        let outer = self.outward(node).parent();
        outer.is_some_and(|own| {
            own.kind().starts_with("return_") || self.file.language == Language::Rust && is_body(own)
        })
    }

    fn of_parts(&self, parts: Vec<Part>) -> Receiver {
        let root = if self.file.language == Language::Fortran {
            parts[0].name.to_lowercase()
        } else {
            parts[0].name.clone()
        };
        let is_root = |own: &Node| own.kind() == "identifier" && self.file.text_of(*own) == root;
        let mentions = || self.function.into_iter().flat_map(descendants).filter(is_root);
        let is_declared = |own: Node| own.parent().is_some_and(|outer| outer.kind().contains("declarat"));
        let is_method = self.file.language == Language::Cpp && !mentions().any(is_declared);
        let is_result = |own: Node<'f>| {
            self.is_returned(own) || own.parent().is_some_and(|outer| outer.kind() == "function_result")
        };
        let members =
            |parts: &[Part]| String::from_iter(parts.iter().flat_map(|own| [&*own.separator, &own.name]));
        // Assigning to a pointer that was passed by value changes nothing for the caller.
        let is_visible = parts.len() > 1
            || parts[0].is_followed
            || parts[0].is_indexed
            || self.file.language != Language::C;
        let onward = match self.parameters().iter().position(|own| *own == root) {
            _ if mentions().any(is_result) && mentions().any(is_declared) => {
                Some((Via::Result, members(&parts[1..])))
            }
            Some(place) if is_visible => Some((Via::Argument(place), members(&parts[1..]))),
            _ if root == "self" => Some((Via::Object, members(&parts[1..]))),
            _ => is_method.then(|| (Via::Object, format!(".{root}{}", members(&parts[1..])))),
        };
        let variable = (parts.len() == 1).then(|| root.clone());
        let reference = Reference { parts, reads: false, writes: true, span: None, argument: None };
        Receiver { name: Some(reference.text(reference.parts.len())), variable, onward }
    }

    fn of_place(&self, node: Node) -> Option<Receiver> {
        let is_wrapping = |own: &Node| {
            is_address(*own) || ["cast_expression", "parenthesized_expression"].contains(&own.kind())
        };
        let inner =
            std::iter::successors(Some(node), |own| children(*own).pop().filter(|_| is_wrapping(own)))
                .last()?;
        Some(self.of_parts(parts_of(self.file, inner)?))
    }

    /// What a declaration or an initialiser sets.
    fn of_initialised(&self, node: Node) -> Option<Receiver> {
        match node.kind() {
            "init_declarator" | "function_declarator" => self.of_place(declared(node)?),
            "let_declaration" => self.of_place(node.child_by_field_name("pattern")?),
            "field_initializer" => {
                let name = self.file.text_of(node.named_child(0)?);
                let via = if self.file.language == Language::Rust { Via::Result } else { Via::Object };
                Some(Receiver { onward: Some((via, format!(".{name}"))), name: Some(name), variable: None })
            }
            _ if is_assignment(node) && operator_of(node) == "=" => self.of_place(node.named_child(0)?),
            _ => None,
        }
    }

    fn of_result(&self, call: Node<'f>) -> Option<Receiver> {
        if self.is_returned(call) {
            return Some(Receiver { name: None, variable: None, onward: Some((Via::Result, String::new())) });
        }
        let outer = self.outward(call).parent()?;
        // As in `std::unique_ptr<T[]> p(new T[n])` and `p.reset(new T[n])`.
        let is_handed =
            (is_argument_list(outer) || outer.kind() == "initializer_list") && children(outer).len() == 1;
        let outer = if is_handed { outer.parent()? } else { outer };
        self.of_initialised(outer).or_else(|| self.of_growing(outer))
    }

    fn of_object(&self, call: Node) -> Option<Receiver> {
        let method = call
            .named_child(0)
            .filter(|own| call.kind() == "call_expression" && own.kind() == "field_expression");
        self.of_place(method?.named_child(0)?)
    }

    fn of_growing(&self, call: Node) -> Option<Receiver> {
        self.of_object(call).filter(|_| is_among(GROWING, callee_of(self.file, call)))
    }

    fn of_call(&self, call: Node<'f>, via: Via) -> Option<Receiver> {
        match via {
            Via::Argument(place) => {
                let list = children(call).into_iter().find(|own| is_argument_list(*own))?;
                self.of_place(*children(list).get(place)?)
            }
            Via::Object if call.kind() == "new_expression" => self.of_result(call),
            Via::Object => self.of_object(call).or_else(|| self.of_initialised(call)),
            Via::Result => self
                .of_initialised(call)
                .filter(|_| self.file.language == Language::Cpp)
                .or_else(|| self.of_result(call)),
            Via::Library => {
                self.of_growing(call).or_else(|| self.of_initialised(call)).or_else(|| self.of_result(call))
            }
        }
    }
}

fn site_at<'f>(file: &'f File, statements: &[Node<'f>]) -> Site<'f> {
    let around = || std::iter::successors(statements.first().copied(), Node::parent);
    // The grammar does not know all heads of functions in the style of K&R.
    let body = || around().filter(|own| own.kind() == "compound_statement").last();
    Site { file, function: around().find(|own| is_body(*own)).or_else(body) }
}

/// For the call at a position. Without a column, the line must have only one.
pub(super) fn of_call(file: &File, line: u32, column: Option<u32>, via: Via) -> Option<Receiver> {
    let statements = statements_at(file, line);
    let site = site_at(file, &statements);
    let mut all = statements.into_iter().flat_map(descendants);
    if file.language == Language::Fortran {
        // An automatic array is allocated at its own place in the declaration.
        let is_automatic = |own: &Node| {
            own.kind() == "sized_declarator"
                && column.is_some_and(|column| span_of(*own).contains(&Point { line, column }))
        };
        if let Some(array) = statements_at(file, line)
            .into_iter()
            .flat_map(descendants)
            .find(is_automatic)
            .filter(|_| via == Via::Result)
        {
            return site.of_place(array.named_child(0)?);
        }
        // Every other statement may allocate a temporary.
        let kind = if via == Via::Result { "allocate_statement" } else { "subroutine_call" };
        let statement = all.find(|own| own.kind() == kind)?;
        let objects = Vec::from_iter(statement.children_by_field_name("allocation", &mut statement.walk()));
        return match objects[..] {
            [only] => site.of_place(only),
            _ => site.of_call(statement, via).filter(|_| matches!(via, Via::Argument(_))),
        };
    }
    let is_call =
        |own: &Node| ["call_expression", "new_expression", "macro_invocation"].contains(&own.kind());
    let may_construct = |own: &Node| {
        file.language == Language::Cpp
            && ["init_declarator", "function_declarator", "field_initializer", "assignment_expression"]
                .contains(&own.kind())
    };
    let call = match column {
        Some(column) => all
            .filter(|own| {
                (is_call(own) || may_construct(own)) && span_of(*own).contains(&Point { line, column })
            })
            .last(),
        None => <[Node; 1]>::try_from(Vec::from_iter(all.filter(is_call))).ok().map(|[only]| only),
    };
    site.of_call(call?, via)
}

/// For the one place on a line that `count` accepts. It says how many parts of a place name the block.
pub(super) fn among(file: &File, line: u32, count: impl Fn(&[Part]) -> Option<usize>) -> Option<Receiver> {
    let statements = statements_at(file, line);
    let site = site_at(file, &statements);
    let accepted = places_in(file, statements).filter_map(|node| {
        let mut parts = parts_of(file, node)?;
        parts.truncate(count(&parts)?);
        Some(site.of_parts(parts))
    });
    let all = Vec::from_iter(accepted);
    all.first().filter(|first| all.iter().all(|other| other.name == first.name)).cloned()
}
