//! Sums up each macro and function of a file by what it does to names that are not its own.

use tree_sitter::Node;

use super::definitions::{Definition, Definitions};
use super::expressions::is_arithmetic;
use super::language::{File, Language, children, descendants, is_function, lines_of};
use super::{Role, Use, walk};

pub(crate) fn defined_name(file: &File, definition: Node) -> Option<String> {
    let head = if file.language == Language::Fortran { definition.named_child(0)? } else { definition };
    let mut node = head.child_by_field_name("name").or(head.child_by_field_name("declarator"))?;
    while let Some(next) = (node.child_by_field_name("declarator").or(node.child_by_field_name("name")))
        .or_else(|| node.named_child(0).filter(|_| node.kind() == "reference_declarator"))
    {
        node = next;
    }
    Some(file.text_of(node))
}

/// Each parameter's name, without a receiver, and whether it is a copy.
fn parameters(file: &File, function: Node) -> Vec<(String, bool)> {
    let list = descendants(function).find(|own| matches!(own.kind(), "parameters" | "parameter_list"));
    let one = |own: Node| {
        let name = descendants(own).find(|own| own.kind() == "identifier");
        let is_copy = file.language != Language::Fortran
            && (file.language == Language::Rust || !file.text_of(own).contains('&'));
        (name.map_or_else(String::new, |own| file.text_of(own)), is_copy)
    };
    list.into_iter().flat_map(children).filter(|own| own.kind() != "self_parameter").map(one).collect()
}

/// The result of a Fortran procedure, and the variables that end with its call.
fn automatic(file: &File, node: Node) -> Vec<String> {
    let (parts, dummies) = (children(node), parameters(file, node));
    let keeps = |own: &Node| {
        ["save", "common", "data", "equivalence", "include"]
            .iter()
            .any(|word| own.kind().strip_suffix("_statement") == Some(word))
            || own.kind() == "variable_modification"
    };
    let is_plain =
        |own: &&Node| own.kind() == "variable_declaration" && own.child_by_field_name("attribute").is_none();
    let declared =
        parts.iter().filter(is_plain).filter(|_| !parts.iter().any(keeps)).flat_map(|own| children(*own));
    let results =
        parts.iter().take(1).flat_map(|own| children(*own)).filter(|own| own.kind() == "function_result");
    let names =
        declared.filter(|own| own.kind() == "identifier").chain(results).flat_map(|own| file.names_in(own));
    names.filter(|name| dummies.iter().all(|(dummy, _)| dummy != name)).collect()
}

/// A function's own variables are out of its caller's sight.
fn of_function(file: &File, node: Node, name: &str) -> Option<Vec<Use>> {
    let mut uses = walk::uninterpreted(file, node);
    let own: Vec<String> = match file.language {
        Language::Fortran => automatic(file, node),
        _ => {
            let is_static = descendants(node)
                .skip(2)
                .any(|each| each.kind() == "storage_class_specifier" && each.parent() != Some(node));
            let declared = uses.iter().filter(|each| each.role == Role::Declare && !is_static);
            let copies = parameters(file, node).into_iter().filter(|(_, is_copy)| *is_copy);
            declared.map(|each| each.name.clone()).chain(copies.map(|(name, _)| name)).collect()
        }
    };
    // What a local reference points at is picked as the element is that it was made from.
    let elements = Vec::from_iter(uses.iter().filter(|each| each.subscript.is_some()).cloned());
    let made = Vec::from_iter(uses.iter().filter(|each| each.role == Role::Declare).cloned());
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
    // A member function of C++ names a member by itself.
    let class =
        std::iter::successors(node.parent(), Node::parent).find(|own| own.kind() == "field_declaration_list");
    let fields = class
        .into_iter()
        .flat_map(children)
        .filter(|own| own.kind() == "field_declaration" && !file.text_of(*own).starts_with("static"));
    let fields = Vec::from_iter(
        fields
            .flat_map(descendants)
            .filter(|own| own.kind() == "field_identifier")
            .map(|own| file.text_of(own)),
    );
    let is_member =
        |each: &&mut Use| each.writes() && fields.contains(&each.name) && !own.contains(&each.name);
    uses.iter_mut().filter(is_member).for_each(|each| each.name.insert_str(0, "this->"));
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
        let is_macro = matches!(node.kind(), "preproc_def" | "preproc_function_def" | "macro_definition");
        let Some(name) = (is_macro || is_function(node)).then(|| defined_name(file, node)).flatten() else {
            continue;
        };
        let (uses, names) = match is_macro {
            true if file.language == Language::Rust => {
                let mut bodies =
                    children(node).into_iter().filter_map(|own| own.child_by_field_name("right"));
                // One that is defined in a function may use that one's variables.
                let is_apart = !std::iter::successors(node.parent(), Node::parent).any(is_function);
                let is_pure = is_apart && file.has_all_of(node) && bodies.all(|own| is_arithmetic(file, own));
                (is_pure.then(Vec::new), Vec::new())
            }
            true => of_macro(file, node).map_or((None, Vec::new()), |(uses, names)| (Some(uses), names)),
            false => (of_function(file, node, &name), file.names_in(node)),
        };
        let parameters =
            parameters(file, node).into_iter().filter(|_| !is_macro).map(|(name, _)| name).collect();
        let definition =
            Definition { path: path.into(), lines: lines_of(node), is_macro, uses, names, parameters };
        into.add(name, definition);
    }
}
