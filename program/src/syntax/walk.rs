//! Goes through a function in the order of evaluation, and notes its loops and each use of a name.

use std::collections::BTreeSet;

use tree_sitter::Node;

use super::definitions::Definitions;
use super::expressions::{Linear, Place, called_name, is_arithmetic, operator_of};
use super::fortran_calls::functions_in;
use super::language::{File, Language, MAX_DEPTH, children, is_function, is_loop, span_of};
use super::loops::{Header, increment};
use super::sections::overlaps;
use super::{Function, Loop, Role, Span, Subscript, Use};

#[derive(Clone, Default)]
struct Context {
    statement: Span,
    in_loop: Option<usize>,
    arm: Option<Span>,
    /// Whether a `break` ends a `switch`, and not a loop.
    is_in_switch: bool,
    depth: usize,
}

struct Walker<'f> {
    file: &'f File,
    /// Without them, every call is noted as it stands.
    definitions: Option<&'f Definitions>,
    found: Function,
    /// In Fortran, the names that are no arrays.
    functions: BTreeSet<String>,
    /// Names for what each iteration picks anew: the loops' variables, references, and what loops declare.
    cursors: Vec<String>,
    references: Vec<String>,
    /// The loops whose remaining statements a `continue` may skip.
    continued: Vec<usize>,
}

fn walk(file: &File, node: Node, definitions: Option<&Definitions>) -> Function {
    let found = Function { span: span_of(node), ..Function::default() };
    let mut walker = Walker {
        file,
        definitions,
        found,
        functions: if file.language == Language::Fortran {
            functions_in(file, node)
        } else {
            BTreeSet::new()
        },
        cursors: Vec::new(),
        references: Vec::new(),
        continued: Vec::new(),
    };
    match node.child_by_field_name("body").filter(|_| is_function(node)) {
        Some(body) => walker.statements(&children(body), &Context::default()),
        None if is_function(node) => walker.statements(&children(node)[1..], &Context::default()),
        None => walker.statements(&[node], &Context::default()),
    }
    walker.found
}

pub(super) fn function(file: &File, node: Node, definitions: &Definitions) -> Function {
    walk(file, node, Some(definitions))
}

pub(super) fn uninterpreted(file: &File, node: Node) -> Vec<Use> {
    walk(file, node, None).uses
}

impl Walker<'_> {
    fn statements(&mut self, nodes: &[Node], context: &Context) {
        nodes
            .iter()
            .for_each(|node| self.visit(*node, &Context { statement: span_of(*node), ..context.clone() }));
    }

    fn visit_all(&mut self, nodes: &[Node], context: &Context) {
        nodes.iter().for_each(|node| self.visit(*node, context));
    }

    fn note(
        &mut self,
        name: String,
        role: Role,
        subscript: Option<Subscript>,
        node: Node,
        context: &Context,
    ) {
        let Context { statement, in_loop, arm, .. } = context.clone();
        let is_conditional = arm.is_some() || in_loop.is_some_and(|index| self.continued.contains(&index));
        self.found.uses.push(Use {
            name,
            role,
            subscript,
            span: span_of(node),
            statement,
            in_loop,
            is_conditional,
            arm,
            is_implied: false,
            only_stores: false,
        });
    }

    fn visit(&mut self, node: Node, context: &Context) {
        let (parts, field) = (children(node), |name: &str| node.child_by_field_name(name));
        let context = &Context { depth: context.depth + 1, ..context.clone() };
        let skippable = |arm: Node| Context { arm: Some(span_of(arm)), ..context.clone() };
        match node.kind() {
            _ if context.depth > MAX_DEPTH => self.note(String::new(), Role::Call, None, node, context),
            _ if is_loop(node) => self.enter_loop(node, context),
            _ if is_function(node) => {}
            "variable_declaration"
            | "type_descriptor"
            | "use_statement"
            | "preproc_call"
            | "label"
            | "sizeof_expression" => {}
            "assignment_expression"
            | "compound_assignment_expr"
            | "assignment_statement"
            | "update_expression"
                if !parts.is_empty() =>
            {
                self.assign(node, &parts, context);
            }
            // It keeps its value, like one that is declared outside.
            "declaration"
                if parts.iter().any(|part| {
                    part.kind() == "storage_class_specifier" && self.file.text_of(*part) != "register"
                }) => {}
            "declaration" | "let_declaration" => self.declare(node, context),
            "closure_expression" => {
                for name in field("parameters").map_or_else(Vec::new, |own| self.file.names_in(own)) {
                    self.note(name.clone(), Role::Declare, None, node, context);
                    self.note(name.clone(), Role::Write, None, node, context);
                    self.cursors.extend(context.in_loop.map(|_| name));
                }
                self.visit_all(field("body").as_slice(), context);
            }
            "if_statement"
            | "if_expression"
            | "conditional_expression"
            | "match_expression"
            | "switch_statement"
            | "select_case_statement"
            | "where_statement"
            | "preproc_if"
            | "preproc_ifdef"
                if !parts.is_empty() =>
            {
                self.visit(parts[0], context);
                self.branch(node, &parts[1..], context);
            }
            "case_statement" | "match_arm" => self.visit_all(&parts, &skippable(node)),
            "loop_control_expression" | "triplet_spec" if !parts.is_empty() => {
                self.visit_all(&parts[1..], context);
                self.note(self.file.text_of(parts[0]), Role::Declare, None, node, context);
            }
            // Its control comes last in the text.
            "implied_do_loop_expression" => parts.iter().rev().for_each(|part| self.visit(*part, context)),
            _ if parts.len() == 2 && matches!(operator_of(node), "&&" | "||") => {
                self.visit(parts[0], context);
                self.visit(parts[1], &skippable(parts[1]));
            }
            "return_statement"
            | "return_expression"
            | "goto_statement"
            | "try_expression"
            | "break_statement"
            | "break_expression"
            | "continue_statement"
            | "continue_expression"
            | "keyword_statement"
            | "arithmetic_if_statement" => self.jump(node, &parts, context),
            "macro_invocation" => {
                let is_own = field("macro")
                    .zip(self.definitions)
                    .is_some_and(|(name, all)| all.is_macro(&self.file.text_of(name)));
                match parts.last().filter(|_| is_own) {
                    Some(list) if !is_arithmetic(self.file, *list) => {
                        self.note(String::new(), Role::Call, None, node, context)
                    }
                    list => {
                        let names = list.map_or_else(Vec::new, |own| self.file.names_in(*own));
                        names.into_iter().for_each(|name| self.note(name, Role::Read, None, node, context));
                        self.call(field("macro"), node, context);
                    }
                }
            }
            // It changes no variable, or else is not inlined and so shows in the machine code.
            "call_expression" if parts.first().is_some_and(|callee| self.is_outside_function(*callee)) => {
                self.visit_all(&parts[1..], context);
            }
            _ if let Some(place) = self.place(node, false) => {
                self.access(place, &[Role::Read], node, context)
            }
            "call_expression" | "subroutine_call" => {
                self.visit_all(&parts[1..], context);
                self.call(parts.first().copied(), node, context);
            }
            _ => self.visit_all(&parts, context),
        }
    }

    /// A scalar that every arm sets counts as set after them.
    fn branch(&mut self, node: Node, parts: &[Node], context: &Context) {
        let is_else = |own: &Node| own.kind().contains("else");
        let arms: Vec<&[Node]> =
            parts.chunk_by(|_, next| self.file.language == Language::Fortran && !is_else(next)).collect();
        let (first_use, is_in_switch) =
            (self.found.uses.len(), context.is_in_switch || node.kind() == "switch_statement");
        let spans: Vec<Option<Span>> =
            arms.iter().map(|arm| Some(span_of(arm[0]).start..span_of(arm[arm.len() - 1]).end)).collect();
        for (own, arm) in arms.iter().zip(&spans) {
            self.visit_all(own, &Context { is_in_switch, arm: arm.clone(), ..context.clone() });
        }
        let set_in = |arm: &Option<Span>| {
            let is_set = |each: &&Use| each.arm == *arm && each.is_scalar() && each.role == Role::Write;
            self.found.uses[first_use..]
                .iter()
                .filter(is_set)
                .map(|each| each.name.clone())
                .collect::<BTreeSet<_>>()
        };
        let is_exhaustive = arms.len() > 1 && parts.iter().any(|own| own.kind() == "else_clause");
        let in_all = spans.iter().filter(|_| is_exhaustive).map(set_in).reduce(|a, b| &a & &b);
        in_all.into_iter().flatten().for_each(|name| self.note(name, Role::Write, None, node, context));
    }

    fn is_outside_function(&self, callee: Node) -> bool {
        let name = self.file.text_of(callee);
        self.functions.contains(&name) && self.definitions.is_none_or(|all| !all.is_defined(&name))
    }

    fn place<'t>(&self, node: Node<'t>, is_assigned: bool) -> Option<Place<'t>> {
        // In Fortran an element looks like a call. A function that is defined elsewhere is not inlined, and so
        // shows in the machine code.
        let is_array = |name: &str| {
            self.file.language == Language::Fortran
                && self.definitions.is_none_or(|all| !all.is_defined(name))
        };
        Place::of(self.file, node, &|name| is_assigned || is_array(name))
    }

    fn access(&mut self, place: Place, roles: &[Role], node: Node, context: &Context) {
        let Place { name, root, is_element, parts } = place;
        self.visit_all(&parts, context);
        // The machine code shows whether a bound is fixed, whatever a macro makes of it.
        let is_in_header =
            self.found.loops.last().is_some_and(|own| own.span.start == context.statement.start)
                || context
                    .in_loop
                    .is_some_and(|index| self.found.loops[index].span.start == context.statement.start);
        if self
            .definitions
            .is_some_and(|all| all.is_macro(&root) && !(is_in_header && all.reads_of(&root, false).is_none()))
        {
            self.expand(&root, false, node, context);
        }
        let is_picked = self.references.contains(&root) || name != root && self.cursors.contains(&root);
        let indices = parts
            .iter()
            .flat_map(|part| if part.kind().ends_with("_list") { children(*part) } else { vec![*part] });
        let terms = indices.flat_map(|index| Linear::of(self.file, index).terms);
        let subscript = (is_element || is_picked).then(|| Subscript {
            plain: terms.filter(|(_, factor)| factor.abs() == 1).map(|(term, _)| term).collect(),
            text: parts.iter().map(|part| self.file.text_of(*part)).collect::<Vec<_>>().join(","),
            names: parts.iter().flat_map(|part| self.file.names_in(*part)).chain([root.clone()]).collect(),
        });
        if subscript.is_some() {
            self.note(if is_picked { root } else { name.clone() }, Role::Read, None, node, context);
        }
        roles.iter().for_each(|role| self.note(name.clone(), role.clone(), subscript.clone(), node, context));
    }

    fn assign(&mut self, node: Node, parts: &[Node], context: &Context) {
        let targets = (parts[0].kind() == "tuple_expression").then(|| children(parts[0]));
        let places = targets.iter().flatten().map(|own| Some((self.place(*own, false)?, *own)));
        if let Some(places) = Option::<Vec<_>>::from_iter(places).filter(|all| !all.is_empty()) {
            self.visit_all(&parts[1..], context);
            return places
                .into_iter()
                .for_each(|(place, own)| self.access(place, &[Role::Write], own, context));
        }
        let Some(place) = self.place(parts[0], true) else {
            self.visit_all(parts, context);
            return self.note(String::new(), Role::Call, None, node, context);
        };
        let is_overlapping = self.file.language == Language::Fortran && overlaps(self.file, node);
        self.found.overlapping.extend(is_overlapping.then(|| span_of(node)));
        let (first_use, operator) = (self.found.uses.len(), operator_of(node));
        self.visit_all(&parts[1..], context);
        let is_statement = node.parent().is_some_and(|parent| {
            ["expression_statement", "for_statement", "comma_expression", "block"].contains(&parent.kind())
        });
        let mut roles = if operator == "=" { vec![Role::Write] } else { vec![Role::Read, Role::Write] };
        if increment(self.file, node).is_some() && !place.is_element {
            let mut amount = self.found.uses.split_off(first_use);
            let own = amount.iter().position(|each| each.name == place.name).filter(|_| operator == "=");
            own.into_iter().for_each(|own| _ = amount.remove(own));
            // What is read from memory is no fixed step.
            let name = |each: &Use| if each.is_scalar() { each.name.clone() } else { String::new() };
            roles = vec![Role::Advance(amount.iter().map(name).collect())];
            roles.extend((!is_statement && self.file.language != Language::Fortran).then_some(Role::Read));
            self.found.uses.extend(amount);
        }
        if parts[0].kind() == "call_expression" && self.file.language != Language::Fortran {
            self.call(parts[0].named_child(0), parts[0], context);
        }
        self.access(place, &roles, parts[0], context);
    }

    fn declare(&mut self, node: Node, context: &Context) {
        let declarators: Vec<Node> = ["declarator", "pattern"]
            .iter()
            .flat_map(|field| node.children_by_field_name(field, &mut node.walk()).collect::<Vec<_>>())
            .collect();
        for declarator in declarators {
            let value = declarator.child_by_field_name("value").or(node.child_by_field_name("value"));
            let target = declarator.child_by_field_name("declarator").unwrap_or(declarator);
            let mut names = self.file.names_in(target);
            names.truncate(if self.file.language == Language::Rust { usize::MAX } else { 1 });
            self.visit_all(value.as_slice(), context);
            for name in names {
                self.note(name.clone(), Role::Declare, None, target, context);
                value.iter().for_each(|_| self.note(name.clone(), Role::Write, None, target, context));
                self.references.extend(
                    (target.kind() == "reference_declarator" && context.in_loop.is_some())
                        .then(|| name.clone()),
                );
                self.cursors.extend(context.in_loop.map(|_| name));
            }
        }
    }

    fn call(&mut self, callee: Option<Node>, node: Node, context: &Context) {
        let Some(callee) = callee else { return };
        let receiver = callee.named_child(0).filter(|_| callee.kind() == "field_expression");
        self.visit_all(receiver.as_slice(), context);
        let name = called_name(self.file, callee);
        self.expand(&name, self.file.language == Language::Cpp, node, context);
    }

    /// For a call's receiver and each of its arguments, whether the innermost loop's variable picks it.
    fn picked(&self, call: Node) -> Vec<bool> {
        let around = std::iter::successors(call.parent(), Node::parent).find(|own| is_loop(*own));
        let cursors = around.map_or_else(Vec::new, |own| Header::of(self.file, own).bound_names);
        let is_picked = |own: Node| self.file.names_in(own).iter().any(|name| cursors.contains(name));
        let [callee, list] = children(call)[..] else { return Vec::new() };
        let receiver = callee
            .named_child(0)
            .filter(|_| matches!(callee.kind(), "field_expression" | "derived_type_member_expression"));
        // Fortran passes the object as the first argument.
        let object = receiver.filter(|_| self.file.language == Language::Fortran);
        let arguments = object
            .into_iter()
            .chain(children(list))
            .map(|own| own.kind() != "keyword_argument" && is_picked(own));
        [receiver.is_some_and(is_picked)].into_iter().chain(arguments).collect()
    }

    /// Notes what a call or a macro reads, or else that it may change anything.
    fn expand(&mut self, name: &str, may_be_object: bool, node: Node, context: &Context) {
        let Some(reads) = self.definitions.and_then(|all| all.reads_of(name, may_be_object)) else {
            self.note(name.into(), Role::Call, None, node, context);
            let only_stores =
                self.definitions.is_some_and(|all| all.only_stores(name, &self.picked(node), 0));
            return self.found.uses.last_mut().into_iter().for_each(|own| own.only_stores = only_stores);
        };
        // A store through a method has the same name.
        let method = node.named_child(0).filter(|own| own.kind() == "field_expression");
        let object = method.and_then(|own| Place::of(self.file, own, &|_| false)).map(|own| own.name);
        for read in reads {
            let at_call = |own: Subscript| Subscript {
                text: self.file.text_of(node),
                names: [own.names, self.file.names_in(node)].concat(),
                plain: Vec::new(),
            };
            let is_own = read.is_scalar() || self.definitions.is_some_and(|all| all.is_macro(name));
            self.note(
                if is_own { read.name } else { object.clone().unwrap_or(name.into()) },
                Role::Read,
                read.subscript.map(at_call),
                node,
                context,
            );
            self.found.uses.last_mut().into_iter().for_each(|own| own.is_implied = true);
        }
    }

    fn jump(&mut self, node: Node, parts: &[Node], context: &Context) {
        let is_labelled = parts.iter().any(|part| part.kind() == "label")
            || node.kind() == "keyword_statement" && !parts.is_empty();
        // The name of its own loop changes nothing.
        let own = std::iter::successors(node.parent(), Node::parent)
            .find(|own| is_loop(*own))
            .and_then(|own| own.named_child(0));
        let name = own.filter(|own| own.kind().contains("label")).map(|own| self.file.text_of(own));
        let is_own = |part: &Node| {
            name.as_ref().is_some_and(|name| name.trim_end_matches(':') == self.file.text_of(*part))
        };
        let is_labelled =
            is_labelled && !(["continue", "cycle"].contains(&operator_of(node)) && parts.iter().all(is_own));
        match operator_of(node) {
            "continue" if self.file.language == Language::Fortran => {}
            "break" if context.is_in_switch => {}
            "continue" | "cycle" if !is_labelled => self.continued.extend(context.in_loop),
            word => {
                self.visit_all(if is_labelled { &[] } else { parts }, context);
                let ends_own_loop = ["break", "exit"].contains(&word) && !is_labelled;
                self.note(
                    if ends_own_loop { "break" } else { "return" }.into(),
                    Role::Jump,
                    None,
                    node,
                    context,
                );
            }
        }
    }

    fn enter_loop(&mut self, node: Node, context: &Context) {
        let Header { variable, bound_names, is_scoped, start, limit, step, before, repeated, body } =
            Header::of(self.file, node);
        let (span, index) = (span_of(node), self.found.loops.len());
        let body_start = body.first().map_or(span.end, |first| span_of(*first).start);
        let statement = span.start..body_start;
        let has_directive =
            super::preprocess::ends_with_directive(self.file.text.lines().take(span.start.line as usize - 1));
        self.found.loops.push(Loop {
            span,
            body_start,
            parent: context.in_loop,
            variable,
            is_scoped,
            start,
            limit,
            step,
            is_conditional: context.arm.is_some()
                || context.in_loop.is_some_and(|parent| self.continued.contains(&parent)),
            has_directive,
            is_understood: self.file.is_understood(node),
        });
        self.visit_all(&before, &Context { statement: statement.clone(), ..context.clone() });
        let inside = Context { statement, in_loop: Some(index), depth: context.depth, ..Context::default() };
        let known = self.cursors.len();
        let is_by_reference =
            node.child_by_field_name("declarator").is_some_and(|each| each.kind() == "reference_declarator");
        self.references.extend(bound_names.iter().filter(|_| is_by_reference).cloned());
        for name in bound_names {
            self.note(name.clone(), Role::Declare, None, node, &inside);
            self.cursors.push(name);
        }
        self.visit_all(&repeated[..repeated.len().min(1)], &inside);
        self.statements(&body, &inside);
        self.continued.retain(|other| *other != index);
        self.visit_all(repeated.get(1..).unwrap_or_default(), &inside);
        self.cursors.truncate(known);
    }
}
