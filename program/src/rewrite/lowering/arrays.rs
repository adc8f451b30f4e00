//! Scalarization: Fortran's array assignments, sums and dot products as the loops that they stand for, one dimension at a time.

use tree_sitter::Node;

use super::lines::{Lines, Replacement, column_of, part, statement_of};
use super::names::mentions;
use super::sections::{Extents, Section};
use super::target::Target;
use crate::rewrite::scope::Scope;
use crate::rewrite::source::{Declined, Edit, Source, line_of};
use crate::rewrite::sum::{Sum, tight};
use crate::syntax::language::{children, descendants, is_function};
use crate::syntax::{defined_name, overlaps};

/// Those whose result has their arguments' type, and the others.
const ELEMENTAL: [&str; 2] = [
    "abs acos asin atan atan2 cos cosh dim erf erfc exp hypot log log10 max min mod modulo sign sin sinh sqrt tan tanh",
    "aimag aint anint ceiling cmplx conjg dble floor iand ieor int ior ishft merge nint real",
];
const INQUIRIES: [&str; 8] = ["size", "lbound", "ubound", "kind", "huge", "tiny", "epsilon", "len"];

/// What an expression is made of.
#[derive(Default)]
struct Operands<'t> {
    all: Vec<(Node<'t>, Section)>,
    may_change_type: bool,
}

impl<'t> Operands<'t> {
    fn add(&mut self, all: &[Source<'t>], node: Node<'t>) -> Result<(), Declined> {
        let (source, parts) = (&all[0], children(node));
        if let Some(section) = Section::of(all, node)? {
            self.all.push((node, section));
            return Ok(());
        }
        let name = parts.first().map_or(String::new(), |own| source.key(*own));
        let is_among = |list: &str| list.split(' ').any(|own| own == name);
        let is_elemental = |source: &Source| {
            descendants(source.file.tree.root_node()).filter(|own| is_function(*own)).any(|own| {
                let head = own.named_child(0).map_or(String::new(), |own| source.key(own));
                defined_name(source.file, own).as_ref() == Some(&name)
                    && head.contains("elemental")
                    && !head.contains("impure")
            })
        };
        let inside = match node.kind() {
            "call_expression" if INQUIRIES.contains(&&*name) => Vec::new(),
            "call_expression" if ELEMENTAL.into_iter().any(is_among) || all.iter().any(is_elemental) => {
                self.may_change_type |= !is_among(ELEMENTAL[0]);
                let is_kind = |(place, own): &(usize, Node)| {
                    own.kind() == "keyword_argument" && source.key(*own).starts_with("kind=")
                        || *place > usize::from(name == "cmplx") && is_among("real int nint cmplx")
                };
                children(parts[1])
                    .into_iter()
                    .enumerate()
                    .filter(|own| !is_kind(own))
                    .map(|(_, own)| own)
                    .collect()
            }
            "keyword_argument" => parts[1..].into(),
            "number_literal" | "boolean_literal" | "complex_literal" => Vec::new(),
            "math_expression"
            | "unary_expression"
            | "parenthesized_expression"
            | "relational_expression"
            | "logical_expression" => parts,
            _ => {
                return Err(format!(
                    "`{}` at line {} cannot be taken element by element",
                    source.of(*parts.first().unwrap_or(&node)),
                    line_of(node)
                ));
            }
        };
        inside.into_iter().try_for_each(|own| self.add(all, own))
    }

    fn arrays(&self) -> impl Iterator<Item = &(Node<'t>, Section)> {
        self.all.iter().filter(|(_, own)| own.rank() > 0)
    }

    /// The type of a sum of the expression, if all its operands have that or are integers.
    fn kind(&self, source: &Source, call: Node) -> Option<&str> {
        let key = |kind: &str| source.dialect.key(kind);
        let mut others = self.all.iter().map(|(_, own)| &own.kind).filter(|own| key(own) != "integer");
        let kind = others.next().unwrap_or(&self.all.first()?.1.kind);
        let marks: &[char] = match &*key(kind) {
            "integer" => &['.', 'd', 'e', '_'],
            "real" | "real(4)" | "real*4" | "real(kind=4)" | "real(real32)" | "real(sp)" => &['d', '_'],
            own if own.starts_with("real") || own == "doubleprecision" => &[],
            _ => return None,
        };
        let is_wider = |own: Node| {
            own.kind() == "complex_literal"
                || own.kind() == "number_literal" && source.key(own).contains(marks)
        };
        (!self.may_change_type && others.all(|own| key(own) == key(kind)) && !descendants(call).any(is_wider))
            .then_some(kind)
    }
}

/// A loop over the last dimension of some arrays.
struct Sweep {
    header: String,
    edits: Vec<Edit>,
    index: String,
    extents: Vec<Sum>,
}

fn sweep(
    scope: &mut Scope,
    operands: &Operands,
    statement: Node,
    index: Option<&str>,
    known: &Extents,
) -> Result<Sweep, Declined> {
    let (source, dialect) = (scope.source, scope.source.dialect);
    let last = |own: &Section| own.spans()[own.rank() - 1].clone();
    let first = &operands
        .arrays()
        .next()
        .ok_or(format!("line {} has no array in plain sight", line_of(statement)))?
        .1;
    if operands.arrays().any(|(_, own)| own.rank() != first.rank()) {
        return Err(format!("the arrays of line {} differ in their rank", line_of(statement)));
    }
    let index = index
        .filter(|own| mentions(source, statement, &dialect.key(own)).is_empty())
        .map(String::from)
        .unwrap_or_else(|| {
            let name = scope.fresh_index();
            scope.declare(&dialect.keyword("integer"), &name);
            name
        });
    let extents = Vec::from_iter(operands.arrays().map(|(_, own)| last(own).length()));
    let low = Some(last(first).low)
        .filter(|own| !dialect.key(&own.text()).contains("lbound("))
        .unwrap_or(Sum::default().plus(1));
    let high = (low.clone() + &known.first_of(&extents)).plus(-1);
    let element = |(node, own): &(Node, Section)| {
        (source.range(*node), own.at_last((Sum::term(dialect, &index) + &last(own).low - &low).text()))
    };
    let header = format!("{} {index} = {}, {}", dialect.keyword("do"), low.text(), high.text());
    Ok(Sweep { header, edits: operands.arrays().map(element).collect(), index, extents })
}

/// An assignment to a whole allocatable array may also give it a new shape, unless that is done elsewhere.
fn keeps_shape(all: &[Source], target: &Section, right: Node) -> bool {
    let name = all[0].dialect.key(target.array.rsplit('%').next().unwrap_or_default());
    let allocates = |source: &Source| {
        let mut statements =
            descendants(source.file.tree.root_node()).filter(|own| own.kind() == "allocate_statement");
        statements.any(|own| {
            children(own).into_iter().any(|own| {
                source.key(own).split('(').next().and_then(|own| own.rsplit('%').next()) == Some(&name)
            })
        })
    };
    let is_operand = |own: Node| {
        all[0].key(own) == all[0].dialect.key(&target.array)
            && own.parent().is_some_and(|own| own.kind() != "call_expression")
    };
    !target.is_whole
        || !target.has("allocatable")
        || descendants(right).any(is_operand)
        || all.iter().any(allocates)
}

/// `index` is a variable that was declared for another statement of the same function.
pub(super) fn lowered<'t>(
    scope: &mut Scope,
    all: &[Source<'t>],
    target: Target<'t>,
    index: Option<&str>,
    known: &Extents,
) -> Result<Replacement, Declined> {
    let (source, dialect, line) = (&all[0], all[0].dialect, target.first_line());
    let is_reduction = |own: &Node| {
        own.kind() == "call_expression"
            && own.named_child(0).is_some_and(|own| ["sum", "dot_product"].contains(&&*source.key(own)))
    };
    let is_array = |own: Node<'t>| {
        own.named_child(0)
            .is_some_and(|left| Section::of(all, left).is_ok_and(|own| own.is_some_and(|own| own.rank() > 0)))
    };
    let statements = Vec::from_iter(
        target.nodes().filter(|own| own.kind() == "assignment_statement" && target.meets(*own)),
    );
    let [statement] = Vec::from_iter(statements.iter().copied().filter(|own| {
        statements.len() == 1 || is_array(*own) || descendants(*own).any(|own| is_reduction(&own))
    }))[..] else {
        return Err(format!("the loop at line {line} is made by no plain array assignment or sum"));
    };
    let [left, right] = children(statement_of(statement)?)[..] else {
        return Err(format!("line {line} could not be parsed"));
    };
    let (assigned, mut operands, mut lines) =
        (Section::of(all, left)?, Operands::default(), Lines::default());
    let (range, end) = (source.range(statement), dialect.keyword("end do"));
    let column = column_of(source, range.start);
    let (own, header) = if let Some(assigned) = assigned.clone().filter(|own| own.rank() > 0) {
        [left, right].into_iter().try_for_each(|own| operands.add(all, own))?;
        let may_alias = |(_, own): &(Node, Section)| {
            own.array != assigned.array
                && (own.has("pointer") || assigned.has("pointer") && own.has("target"))
        };
        if overlaps(source.file, statement)
            || (assigned.has("pointer") || assigned.has("target")) && operands.all.iter().any(may_alias)
        {
            return Err(format!("the array assignment at line {line} may read what it writes"));
        }
        if !keeps_shape(all, &assigned, right) {
            return Err(format!("the assignment at line {line} may allocate `{}`", assigned.array));
        }
        let own = sweep(scope, &operands, statement, index, known)?;
        lines.push(0, &own.header);
        lines.push_from(1, column, part(source, range, &own.edits));
        lines.push(0, end);
        (own, 0)
    } else {
        let unclear =
            || format!("line {line} has no one sum over one dimension whose type is in plain sight");
        let [call] = Vec::from_iter(descendants(right).filter(is_reduction))[..] else {
            return Err(unclear());
        };
        let (factors, is_sum) = (children(children(call)[1]), source.key(children(call)[0]) == "sum");
        factors.iter().try_for_each(|own| operands.add(all, *own))?;
        let is_plain =
            factors.len() == if is_sum { 1 } else { 2 } && operands.arrays().all(|(_, own)| own.rank() == 1);
        let kind = operands.kind(source, call).filter(|_| is_plain).ok_or_else(unclear)?;
        let is_direct = call == right
            && left.kind() == "identifier"
            && mentions(source, right, &source.key(left)).is_empty()
            && assigned.is_some_and(|own| dialect.key(&own.kind) == dialect.key(kind));
        let own = sweep(scope, &operands, statement, index, known)?;
        let total =
            if is_direct { source.of(left).to_owned() } else { scope.fresh(&dialect.keyword("total")) };
        let terms = factors.iter().map(|each| {
            let text = part(source, source.range(*each), &own.edits);
            let binds = is_sum
                && each.kind() == "math_expression"
                && ["*", "/", "**"].contains(&crate::syntax::expressions::operator_of(*each));
            if binds || each.kind() != "math_expression" && each.kind() != "unary_expression" {
                text
            } else {
                tight(dialect, &text)
            }
        });
        lines.push(0, format!("{total} = 0"));
        lines.push(0, &own.header);
        lines.push_from(1, column, format!("{total} = {total} + {}", Vec::from_iter(terms).join(" * ")));
        lines.push(0, end);
        if !is_direct {
            scope.declare(kind, &total);
            lines.push_from(0, column, part(source, range, &[(source.range(call), total)]));
        }
        (own, 1)
    };
    let (edit, first_line) = lines.in_place_of(source, statement, header as usize + 1)?;
    Ok(Replacement {
        edit,
        first_line,
        header: first_line + header,
        index: Some(own.index),
        extents: own.extents,
    })
}
