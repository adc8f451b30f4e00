//! Sums up each macro and function of a file by what it does to names that are not its own.

use tree_sitter::Node;

use super::definitions::{Definition, Definitions};
use super::language::{File, Language, children, descendants, is_function, lines_of};
use super::{Role, Use, walk};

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
    let head = descendants(node)
        .take_while(|each| !each.kind().ends_with("block") && each.kind() != "compound_statement");
    let own: Vec<String> = match file.language {
        Language::Fortran => head
            .filter(|each| each.kind() == "function_result")
            .flat_map(|result| file.names_in(result))
            .collect(),
        _ => {
            let is_static = descendants(node)
                .skip(2)
                .any(|each| each.kind() == "storage_class_specifier" && each.parent() != Some(node));
            let declared = uses.iter().filter(|each| each.role == Role::Declare && !is_static);
            declared.map(|each| each.name.clone()).collect()
        }
    };
    // What a local reference points at is picked as the element is that it was made from.
    let elements = Vec::from_iter(uses.iter().filter(|each| each.subscript.is_some()).cloned());
    let made = Vec::from_iter(
        uses.iter().filter(|each| each.role == Role::Declare && file.language == Language::Rust).cloned(),
    );
    for each in uses.iter_mut().filter(|each| each.writes()) {
        let statement = made.iter().find(|own| own.name == each.name).map(|own| &own.statement);
        let from =
            elements.iter().filter(|own| Some(&own.statement) == statement).flat_map(|own| &own.subscript);
        each.subscript
            .iter_mut()
            .for_each(|own| own.names.extend(from.clone().flat_map(|from| from.names[1..].to_vec())));
    }
    uses.retain(|each| {
        !(each.is_scalar() && (own.contains(&each.name) || each.name == name)) && each.role != Role::Jump
    });
    // Its other names mean something else to the caller.
    uses.retain(|each| !(each.is_scalar() && each.role == Role::Read));
    file.has_all_of(node).then_some(uses)
}

fn of_macro(file: &File, node: Node) -> Option<(Vec<Use>, Vec<String>)> {
    let parameters = node.child_by_field_name("parameters").map_or_else(Vec::new, |list| file.names_in(list));
    let body = node.child_by_field_name("value").map_or("", |value| &file.text[value.byte_range()]);
    let text = format!("void f() {{ {}\n; }}", body.replace("\\\n", " ").replace("##", ""));
    let wrapped = File::parse("macro.cpp", (1..).zip(text.lines()), None)?;
    let function =
        children(wrapped.tree.root_node()).pop().filter(|_| !wrapped.tree.root_node().has_error())?;
    let mut uses = walk::uninterpreted(&wrapped, function);
    uses.retain(|each| !(each.is_scalar() && each.role == Role::Read && parameters.contains(&each.name)));
    Some((uses, wrapped.names_in(function)))
}

pub(super) fn collect(path: &str, file: &File, into: &mut Definitions) {
    for node in descendants(file.tree.root_node()) {
        let is_macro = matches!(node.kind(), "preproc_def" | "preproc_function_def");
        let Some(name) = (is_macro || is_function(node)).then(|| name_of(file, node)).flatten() else {
            continue;
        };
        let (uses, names) = match is_macro {
            true => of_macro(file, node).map_or((None, Vec::new()), |(uses, names)| (Some(uses), names)),
            false => (of_function(file, node, &name), file.names_in(node)),
        };
        let definition = Definition { path: path.into(), lines: lines_of(node), is_macro, uses, names };
        into.add(name, definition);
    }
}
