//! A loop's header: its variable, where that starts, and how it steps.

use tree_sitter::Node;

use super::expressions::{Linear, operator_of};
use super::language::{File, children, descendants};

#[derive(Default)]
pub(crate) struct Header<'t> {
    pub(crate) variable: Option<String>,
    /// All that the header itself sets in each iteration.
    pub(crate) bound_names: Vec<String>,
    pub(super) is_scoped: bool,
    pub(crate) start: Option<Linear>,
    pub(super) limit: Option<Linear>,
    pub(crate) step: Option<i64>,
    /// What is evaluated once, and what in each iteration.
    pub(super) before: Vec<Node<'t>>,
    pub(super) repeated: Vec<Node<'t>>,
    pub(crate) body: Vec<Node<'t>>,
}

/// The variable and the amount of `i++`, `i -= 2` or `i = i + 1`.
pub(crate) fn increment(file: &File, node: Node) -> Option<(String, Option<i64>)> {
    let parts = children(node);
    let name = file.text_of(*parts.first()?);
    let amount =
        |sign: i64| Linear::of(file, parts[parts.len() - 1]).as_constant().map(|amount| sign * amount);
    let step = match operator_of(node) {
        "++" => Some(1),
        "--" => Some(-1),
        "+=" => amount(1),
        "-=" => amount(-1),
        "=" => {
            let mut sum = Linear::of(file, *parts.get(1)?);
            (sum.terms.remove(&name)? == 1 && !sum.hidden.contains(&name)).then_some(())?;
            sum.as_constant()
        }
        _ => return None,
    };
    Some((name, step))
}

impl<'t> Header<'t> {
    pub(crate) fn of(file: &File, node: Node<'t>) -> Self {
        let field = |name: &str| node.child_by_field_name(name);
        let body = match field("body") {
            Some(block) if matches!(block.kind(), "compound_statement" | "block") => children(block),
            Some(statement) => vec![statement],
            None => children(node)
                .into_iter()
                .skip_while(|child| child.kind() != "do_statement")
                .skip(1)
                .collect(),
        };
        let header = Self { body, ..Self::default() };
        match node.kind() {
            "do_loop" => header.of_fortran(file, node),
            "for_range_loop" | "for_expression" => {
                let bound_names = field("declarator")
                    .or(field("pattern"))
                    .map_or_else(Vec::new, |names| file.names_in(names));
                let range = field("right").or(field("value"));
                let (start, step) = range.and_then(|range| rust_range(file, range)).unzip();
                Self {
                    variable: bound_names.first().cloned(),
                    bound_names,
                    is_scoped: true,
                    start,
                    step,
                    before: Vec::from_iter(range),
                    ..header
                }
            }
            _ => {
                let repeated = field("condition").into_iter().chain(field("update")).collect();
                Self { before: Vec::from_iter(field("initializer")), repeated, ..header }.counted(file)
            }
        }
    }

    /// The variable is the one that the condition tests and each iteration steps.
    fn counted(self, file: &File) -> Self {
        let tested = self.repeated.first().map_or_else(Vec::new, |condition| file.names_in(*condition));
        let statements = self.body.iter().map(|each| {
            each.named_child(0).filter(|_| each.kind() == "expression_statement").unwrap_or(*each)
        });
        let mut steps = (self.repeated.iter().flat_map(|part| descendants(*part)).chain(statements))
            .filter_map(|node| increment(file, node));
        let Some((variable, step)) = steps.find(|(name, _)| tested.contains(name)) else { return self };
        let first_value = |node: Node| {
            let parts = children(node);
            let sets = matches!(node.kind(), "init_declarator" | "assignment_expression")
                && file.names_in(parts[0]) == [variable.clone()];
            let value = *parts.get(1).filter(|_| sets)?;
            Some(Linear::of(
                file,
                value.named_child(0).filter(|_| value.kind() == "initializer_list").unwrap_or(value),
            ))
        };
        let start = self.before.iter().flat_map(|part| descendants(*part)).find_map(first_value);
        let limit = match &children(self.repeated[0])[..] {
            [left, right] if file.text_of(*left) == variable => Some(Linear::of(file, *right)),
            _ => None,
        };
        let is_scoped = start.is_some() && self.before.iter().any(|part| part.kind() == "declaration");
        Self {
            bound_names: vec![variable.clone()],
            variable: Some(variable),
            is_scoped,
            start,
            limit,
            step,
            ..self
        }
    }

    fn of_fortran(self, file: &File, node: Node<'t>) -> Self {
        let header = children(node).into_iter().find(|child| child.kind() == "do_statement");
        let controls = header.into_iter().flat_map(descendants);
        let controls: Vec<Node> = controls
            .filter(|each| matches!(each.kind(), "loop_control_expression" | "concurrent_control"))
            .collect();
        let Some(parts) = controls.first().map(|control| children(*control)).filter(|parts| parts.len() >= 3)
        else {
            return Self { repeated: Vec::from_iter(header), ..self }.counted(file);
        };
        Self {
            variable: Some(file.text_of(parts[0])),
            bound_names: controls
                .iter()
                .filter_map(|control| Some(file.text_of(control.named_child(0)?)))
                .collect(),
            start: Some(Linear::of(file, parts[1])),
            limit: Some(Linear::of(file, parts[2])),
            step: parts.get(3).map_or(Some(1), |step| Linear::of(file, *step).as_constant()),
            before: parts[1..].into(),
            ..self
        }
    }
}

/// The start and the step of `a..b`, or of its reverse.
fn rust_range(file: &File, node: Node) -> Option<(Linear, i64)> {
    let is_reversed = node.kind() == "call_expression" && file.text_of(node).ends_with(").rev()");
    let range = if is_reversed { node.named_child(0)?.named_child(0)?.named_child(0)? } else { node };
    let [first, last] = children(range)[..] else { return None };
    (range.kind() == "range_expression").then(|| match is_reversed {
        true => {
            let end = Linear::of(file, last);
            (Linear { constant: end.constant - i64::from(operator_of(range) == ".."), ..end }, -1)
        }
        false => (Linear::of(file, first), 1),
    })
}
