//! What the parameters, the members and the result of an inlined function of C or C++ become.

use tree_sitter::Node;

use super::callee::{Callee, Expansion};
use super::lines::{one_line, part};
use super::names::{declared_in, is_place, is_same_kind, kind_of, mentions, variables};
use crate::rewrite::declarations::{Declared, name_in};
use crate::rewrite::scope::Scope;
use crate::rewrite::source::{Declined, Source, ancestors};
use crate::rewrite::sum::tight;
use crate::syntax::Role;
use crate::syntax::expressions::operator_of;
use crate::syntax::language::{Language, children, descendants};

fn is_class(node: Node) -> bool {
    matches!(node.kind(), "class_specifier" | "struct_specifier")
        && node.child_by_field_name("body").is_some()
}

/// That of a member function, or else the namespace that its name is qualified with.
fn owner(source: &Source, function: Node) -> Option<String> {
    let inside =
        ancestors(function).find(|own| is_class(*own)).and_then(|own| own.child_by_field_name("name"));
    let head = descendants(function.child_by_field_name("declarator")?)
        .find(|own| own.kind() == "function_declarator")?;
    let name = inside.or_else(|| head.child_by_field_name("declarator")?.child_by_field_name("scope"))?;
    source.of(name).split('<').next().map(String::from)
}

fn template_parameters<'t>(source: &Source, around: impl Iterator<Item = Node<'t>>) -> Vec<String> {
    let lists = around
        .filter(|own| own.kind() == "template_declaration")
        .filter_map(|own| own.child_by_field_name("parameters"));
    lists.flat_map(children).filter_map(|own| children(own).pop()).map(|own| source.of(own).into()).collect()
}

/// Each member's name, whether all may use it, and whether it is virtual.
fn members(source: &Source, class: Node) -> Vec<(String, bool, bool)> {
    let mut is_public = class.kind() == "struct_specifier";
    let of_member = |member: Node| {
        is_public =
            if member.kind() == "access_specifier" { source.of(member) == "public" } else { is_public };
        let own = if member.kind() == "template_declaration" {
            children(member).pop().unwrap_or(member)
        } else {
            member
        };
        let head = source.of(own).split('{').next().unwrap_or_default();
        let is_virtual = ["virtual", "override"].iter().any(|word| source.dialect.mentions(head, word));
        let names =
            Vec::from_iter(own.children_by_field_name("declarator", &mut own.walk()).filter_map(|own| {
                descendants(own).find(|own| matches!(own.kind(), "field_identifier" | "identifier"))
            }));
        Vec::from_iter(names.into_iter().map(|name| (source.of(name).to_owned(), is_public, is_virtual)))
    };
    class.child_by_field_name("body").into_iter().flat_map(children).flat_map(of_member).collect()
}

/// Puts the receiver before each member that a member function names by itself.
fn qualify(
    scope: &Scope,
    all: &[Source],
    callee: &Callee,
    call: Node,
    body: Node,
    into: &mut Expansion,
) -> Result<(), Declined> {
    let (source, home) = (scope.source, callee.source);
    let receiver = call.named_child(0).filter(|own| own.kind() == "field_expression");
    let spaces = |source: &Source, node: Node| {
        Vec::from_iter(
            ancestors(node)
                .filter_map(|own| {
                    own.child_by_field_name("name").filter(|_| own.kind() == "namespace_definition")
                })
                .map(|own| source.key(own)),
        )
    };
    let (name, is_same_class) =
        (owner(home, callee.node), owner(home, callee.node) == owner(source, scope.function));
    if !spaces(source, scope.function).ends_with(&spaces(home, callee.node))
        || name.is_some() && receiver.is_none() && !is_same_class
    {
        return Err(callee.refusal("its names are those of another scope"));
    }
    let Some(name) = name else {
        return receiver.map_or(Ok(()), |_| Err(callee.refusal("its class is not in plain sight")));
    };
    let is_own = |source: &Source, own: &Node| {
        is_class(*own) && own.child_by_field_name("name").is_some_and(|own| source.of(own) == name)
    };
    let class = all.iter().find_map(|source| {
        Some((source, descendants(source.file.tree.root_node()).find(|own| is_own(source, own))?))
    });
    let (file, class) = class.ok_or_else(|| callee.refusal("its class is not in plain sight"))?;
    let (members, has_base) =
        (members(file, class), children(class).iter().any(|own| own.kind() == "base_class_clause"));
    if has_base || members.iter().any(|(own, _, is_virtual)| *own == callee.name && *is_virtual) {
        return Err(callee.refusal("it may be virtual"));
    }
    let Some((object, mark)) = receiver.and_then(|own| Some((own.named_child(0)?, operator_of(own)))) else {
        return Ok(());
    };
    let inner = [template_parameters(file, ancestors(class)), inner_types_of(file, class)].concat();
    let uses_inner = descendants(callee.node)
        .any(|own| matches!(own.kind(), "type_identifier" | "identifier") && inner.contains(&home.key(own)));
    if !is_place(source, object) && object.kind() != "this" || uses_inner && !is_same_class {
        return Err(callee.refusal("it uses what only its class can name"));
    }
    let prefix = format!("{}{mark}", one_line(source, source.of(object)));
    for own in variables(home, body).into_iter().filter(|own| !into.own_names.contains(home.of(*own))) {
        let through_this =
            own.parent().filter(|outer| own.kind() == "this" && outer.kind() == "field_expression");
        let named = through_this.and_then(|own| children(own).pop()).unwrap_or(own);
        match members.iter().find(|(name, ..)| name == home.of(named)) {
            Some((name, false, _)) if !is_same_class => {
                return Err(callee.refusal(&format!("`{name}` is private")));
            }
            Some((name, ..)) => {
                into.edits.push((home.range(through_this.unwrap_or(own)), format!("{prefix}{name}")))
            }
            None if own.kind() == "this" => into.edits.push((
                home.range(own),
                format!("({}{})", if mark == "." { "&" } else { "" }, source.of(object)),
            )),
            None => {}
        }
    }
    Ok(())
}

/// The types and constants that a class declares.
fn inner_types_of(source: &Source, class: Node) -> Vec<String> {
    let name = |own: Node<'_>| match own.kind() {
        "type_definition" => own.child_by_field_name("declarator").map(|own| source.key(own)),
        "alias_declaration" | "enum_specifier" | "enumerator" | "class_specifier" | "struct_specifier" => {
            own.child_by_field_name("name").map(|own| source.key(own))
        }
        _ => None,
    };
    descendants(class).skip(1).filter_map(name).collect()
}

/// Puts the argument in the parameter's place where that means the same, and else declares a variable.
fn bind(
    scope: &mut Scope,
    all: &[Source],
    callee: &Callee,
    call: Node,
    [parameter, argument]: [Node; 2],
    into: &mut Expansion,
) -> Result<(), Declined> {
    let (source, home) = (scope.source, callee.source);
    let Some((declarator, name)) =
        parameter.child_by_field_name("declarator").and_then(|own| Some((own, name_in(own)?)))
    else {
        return Ok(());
    };
    let (key, text) = (home.key(name), one_line(source, source.of(argument)));
    let uses = mentions(home, callee.node.child_by_field_name("body").unwrap_or(callee.node), &key);
    let (declared, given) = (Declared { declaration: parameter, declarator }, kind_of(all, argument));
    let base = parameter.child_by_field_name("type").map_or("", |own| home.of(own));
    let is_generic = template_parameters(home, callee.node.parent().into_iter())
        .iter()
        .any(|own| home.dialect.mentions(base, own));
    let is_same = is_generic || given.as_ref().is_some_and(|own| is_same_kind(own, base));
    let is_number = parameter
        .child_by_field_name("type")
        .is_some_and(|own| matches!(own.kind(), "primitive_type" | "sized_type_specifier"));
    let inner = declared_in(home, callee.node);
    let is_steady = !callee.changes(&key)
        && variables(source, argument)
            .iter()
            .all(|own| inner.contains(&source.key(*own)) || !callee.changes(source.of(*own)));
    // A store of another type cannot change an integer member, which so costs no more than its copy.
    let is_count = argument.kind() == "field_expression"
        && descendants(argument)
            .all(|own| ["field_expression", "identifier", "field_identifier"].contains(&own.kind()))
        && ["int", "long", "size_t"].iter().any(|own| is_same_kind(own, base))
        && callee
            .facts
            .uses
            .iter()
            .all(|each| each.role != Role::Call && (!each.writes() || !each.name.contains(['.', '>'])));
    let is_name = is_count || matches!(argument.kind(), "identifier" | "number_literal");
    let pointee = argument.named_child(0).filter(|own| text.starts_with('&') && is_place(source, *own));
    let arrows = Option::<Vec<Node>>::from_iter(
        uses.iter().map(|own| own.parent().filter(|own| own.kind() == "field_expression")),
    );
    into.own_names.insert(key.clone());
    let is_substituted = match declarator.kind() {
        "reference_declarator" => {
            (is_place(source, argument)
                || argument.kind() == "pointer_expression"
                    && argument.named_child(0).is_some_and(|own| is_place(source, own)))
                && (is_same || !is_number || !declared.has_word(home, "const"))
        }
        "identifier" => is_name && is_steady && is_same,
        _ => argument.kind() == "identifier" && is_steady && given.is_none_or(|own| !own.contains("void")),
    };
    match pointee.zip(arrows).filter(|_| is_steady) {
        _ if is_substituted => {
            let text = if is_place(source, argument) { text } else { tight(source.dialect, &text) };
            into.edits.extend(uses.iter().map(|own| (home.range(*own), text.clone())));
        }
        Some((object, members)) => into.edits.extend(members.into_iter().filter_map(|own| {
            Some((
                home.range(own).start..home.range(children(own).pop()?).start,
                format!("{}.", source.of(object)),
            ))
        })),
        None if uses.is_empty() => {}
        None => {
            let new = callee.local(scope, call, &key);
            let mut edits = vec![(home.range(name), new.clone())];
            // An array parameter is a pointer.
            if let Some(array) = name.parent().filter(|own| own.kind() == "array_declarator") {
                edits = vec![(
                    home.range(array),
                    if array == declarator { format!("*{new}") } else { format!("(*{new})") },
                )];
            }
            let sizes = variables(home, declarator)
                .into_iter()
                .filter(|own| *own != name && into.own_names.contains(home.of(*own)));
            if sizes.filter(|own| !edits[0].0.contains(&home.range(*own).start)).count() > 0 {
                return Err(callee.refusal(&format!("the type of `{key}` depends on another parameter")));
            }
            // Its promise was for one call.
            let promises = descendants(declarator)
                .filter(|own| own.kind() == "type_qualifier" && home.of(*own).contains("restrict"));
            edits.extend(promises.map(|own| (home.range(own).start..home.range(own).end + 1, String::new())));
            edits.extend(
                parameter
                    .child_by_field_name("type")
                    .filter(|_| is_generic)
                    .map(|own| (home.range(own), "auto".into())),
            );
            let head = part(home, home.range(parameter).start..home.range(declarator).end, &edits);
            into.bindings.push(format!("{} = {text};", one_line(home, &head)));
            into.edits.extend(uses.iter().map(|own| (home.range(*own), new.clone())));
        }
    }
    Ok(())
}

pub(super) fn expand<'a>(
    scope: &mut Scope,
    all: &[Source],
    callee: &Callee<'a>,
    call: Node,
) -> Result<Expansion<'a>, Declined> {
    let (home, node, field) =
        (callee.source, callee.node, |name: &str| callee.node.child_by_field_name(name));
    let (head, body) =
        field("declarator").zip(field("body")).ok_or_else(|| callee.refusal("it could not be parsed"))?;
    let list = descendants(head).find(|own| own.kind() == "parameter_list");
    let parameters =
        Vec::from_iter(list.into_iter().flat_map(children).filter(|own| home.of(*own) != "void"));
    let arguments = call.child_by_field_name("arguments").map_or_else(Vec::new, children);
    let generic = template_parameters(home, node.parent().into_iter());
    if parameters.len() != arguments.len()
        || generic.iter().any(|own| home.dialect.mentions(home.of(body), own))
    {
        return Err(callee.refusal("it has default arguments, or uses its template's"));
    }
    let mut own = Expansion { statements: children(body), ..Expansion::default() };
    variables(home, node).iter().for_each(|own| _ = scope.reserve(home.of(*own)));
    for pair in parameters.into_iter().zip(arguments) {
        bind(scope, all, callee, call, pair.into(), &mut own)?;
    }
    callee.rename_locals(scope, call, body, &mut own);
    if home.dialect.language == Language::Cpp {
        qualify(scope, all, callee, call, body, &mut own)?;
    }
    let Some(last) = own.statements.pop_if(|own| own.kind() == "return_statement") else { return Ok(own) };
    let Some(value) = last.named_child(0) else { return Ok(own) };
    let kind = field("type").map_or("", |own| home.of(own));
    let is_plain =
        head.kind() == "function_declarator" && !generic.iter().any(|own| home.dialect.mentions(kind, own));
    let local = Declared::find(home, value, home.of(value))
        .filter(|own| value.kind() == "identifier" && own.declaration.parent() == Some(body));
    // A variable of the result's type converts the value as the return did.
    let initialised = call
        .parent()
        .filter(|own| own.kind() == "init_declarator")
        .and_then(|declarator| Declared { declaration: declarator.parent()?, declarator }.kind(scope.source));
    let is_converted = initialised.is_some_and(|own| is_same_kind(&own, kind))
        && !home.of(value).contains('\n')
        && value.kind() != "comma_expression";
    own.value = Some(match local.and_then(|own| own.kind(home)) {
        _ if !is_plain => {
            return Err(callee.refusal("it returns a pointer, a reference or a template's type"));
        }
        Some(own_kind) if is_same_kind(&own_kind, kind) => part(home, home.range(value), &own.edits),
        _ if is_converted => part(home, home.range(value), &own.edits),
        _ => {
            let name = scope.fresh("result");
            own.edits.push((
                home.range(last).start..home.range(last).start + "return".len(),
                format!("{kind} {name} ="),
            ));
            own.statements.push(last);
            name
        }
    });
    Ok(own)
}
