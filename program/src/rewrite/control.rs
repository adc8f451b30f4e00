//! What a loop's header says: its variable and its bounds, read from the source and written for it.

use std::ops::Range;

use tree_sitter::Node;

use super::source::{Declined, Source, line_of};
use super::sum::{Sum, tight};
use super::tokens::{Dialect, is_name};
use crate::syntax::expressions::operator_of;
use crate::syntax::language::{Language, children, descendants};
use crate::syntax::loops::{Header, increment};

/// The variable runs from the greatest of `lowest` to the least of `highest`, both included, or the other way.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Bounds {
    pub(super) lowest: Vec<Sum>,
    pub(super) highest: Vec<Sum>,
    pub(super) step: i64,
}

#[derive(Debug, Clone)]
pub(super) struct Control {
    pub(super) dialect: Dialect,
    /// Between the keyword and the body.
    pub(super) text: String,
    pub(super) line: u32,
    pub(super) variable: String,
    /// All that it sets.
    pub(super) bound_names: Vec<String>,
    /// The type, where a header of C declares its variable.
    pub(super) declared: Option<String>,
    /// Whether the variable is known to have a sign, and whether its bounds are too.
    pub(super) has_signed_variable: bool,
    pub(super) is_signed: bool,
    pub(super) bounds: Option<Bounds>,
    /// What the header computes as it stands, and so cannot wrap around.
    pub(super) computed: Vec<Sum>,
    /// Whether its test has `<=`, `>=` or `..=`.
    is_inclusive: bool,
    increment: String,
}

/// Whether a type of C, or a cast or a call of `size`, shows that a value is never negative.
pub(super) fn is_unsigned(text: &str) -> bool {
    !text.contains("ssize_t")
        && ["unsigned", "size_t", "uint", ".size()"].iter().any(|own| text.contains(own))
}

/// The arguments of `min` or `max` if they have one of some variables, or else the whole.
fn choices(source: &Source, node: Node, function: &str, variables: &[String]) -> Vec<Sum> {
    let parts = children(node);
    let varies = variables.iter().any(|name| source.dialect.mentions(source.of(node), name));
    let arguments = match parts[..] {
        [callee, list] if varies && node.kind() == "call_expression" => {
            let name = source.key(callee).to_lowercase();
            match name.rsplit_once('.') {
                Some((_, method)) if method == function => [&children(callee)[..1], &children(list)].concat(),
                None if name.rsplit("::").next() == Some(function) => children(list),
                _ => vec![node],
            }
        }
        _ => vec![node],
    };
    arguments.into_iter().map(|own| Sum::of(source, own)).collect()
}

impl Control {
    /// With where it stands. `variables` are those of the nest's loops.
    pub(super) fn read(
        source: &Source,
        node: Node,
        variables: &[String],
    ) -> Result<(Self, Range<usize>), Declined> {
        let (header, line, field) =
            (Header::of(source.file, node), line_of(node), |name| node.child_by_field_name(name));
        let statement = children(node).into_iter().find(|own| own.kind() == "do_statement");
        let fortran =
            statement.into_iter().flat_map(children).find(|own| own.kind() == "loop_control_expression");
        let ends = match node.kind() {
            "do_loop" => fortran.zip(fortran),
            "for_expression" => field("pattern").zip(field("value")),
            "for_range_loop" => node.named_child(0).zip(field("right")),
            "for_statement" if header.start.is_some() => field("initializer").zip(field("update")),
            _ => None,
        };
        let unnamed = field("pattern").filter(|own| own.kind() == "_").map(|own| source.key(own));
        let (Some((first, last)), Some(variable)) = (ends, header.variable.or(unnamed)) else {
            return Err(format!("the loop at line {line} does not set and step its variable in its header"));
        };
        let range = source.range(first).start..source.range(last).end;
        let text = &source.text[range.clone()];
        let written =
            source.dialect.places(text, &variable).first().map_or(variable, |own| text[own.clone()].into());
        let mut own = Self {
            dialect: source.dialect,
            text: text.into(),
            line,
            variable: written,
            bound_names: header.bound_names,
            declared: None,
            has_signed_variable: source.dialect.is_fortran(),
            is_signed: source.dialect.is_fortran(),
            bounds: None,
            computed: Vec::new(),
            is_inclusive: source.dialect.is_fortran(),
            increment: source.of(last).into(),
        };
        let ends = match node.kind() {
            "for_statement" => {
                let is_plain = |part: Node| descendants(part).all(|each| each.kind() != "comma_expression");
                let declarators = first.children_by_field_name("declarator", &mut first.walk()).count();
                if !is_plain(first) || !is_plain(last) || declarators > 1 {
                    return Err(format!("the header at line {line} sets more than its loop's variable"));
                }
                own.of_c(source, node)
            }
            "do_loop" => {
                children(first).get(1..3).zip(header.step).map(|(ends, step)| (ends[0], ends[1], 0, step))
            }
            "for_expression" if first.kind() == "identifier" => own.of_rust(source, last),
            _ => None,
        };
        if let Some((first, last, offset, step)) = ends.filter(|(.., step)| *step != 0) {
            let (low, high, offsets) =
                if step > 0 { (first, last, [0, offset]) } else { (last, first, [offset, 0]) };
            // Rust's reversed range ends where it is written to start.
            let offsets = if source.dialect.is_rust() { [0, offset] } else { offsets };
            let all = [choices(source, low, "max", variables), choices(source, high, "min", variables)];
            own.computed = all.concat();
            let [lowest, highest] =
                [0, 1].map(|side| all[side].iter().map(|own| own.clone().plus(offsets[side])).collect());
            own.bounds = Some(Bounds { lowest, highest, step });
        }
        Ok((own, range))
    }

    /// The first value, the limit, the distance of the last value from that, and the step.
    fn of_c<'t>(&mut self, source: &Source, node: Node<'t>) -> Option<(Node<'t>, Node<'t>, i64, i64)> {
        let [start, test, update] =
            ["initializer", "condition", "update"].map(|own| node.child_by_field_name(own));
        let (start, test) = (start?, test?);
        let setting = match start.child_by_field_name("declarator") {
            Some(declarator) => {
                let kind = &source.text[source.range(start).start..source.range(declarator).start];
                self.declared = Some(kind.trim().into());
                declarator
            }
            None => start,
        };
        let ([name, first], [left, limit]) =
            (<[Node; 2]>::try_from(children(setting)).ok()?, <[Node; 2]>::try_from(children(test)).ok()?);
        let step = increment(source.file, update?).filter(|(own, _)| *own == self.variable)?.1?;
        let ahead = (Sum::of(source, left) - &Sum::term(self.dialect, &self.variable)).as_constant()?;
        let is_counter = name.kind() == "identifier"
            && !["begin", "data"].iter().any(|word| source.of(first).contains(&format!("{word}(")));
        let offset = match (operator_of(test), step) {
            ("<", 1..) | ("!=", 1) => -1,
            (">", ..0) | ("!=", -1) => 1,
            ("<=", 1..) | (">=", ..0) => 0,
            _ => return None,
        };
        self.is_inclusive = offset == 0;
        is_counter.then_some((first, limit, offset - ahead, step))
    }

    fn of_rust<'t>(&mut self, source: &Source, mut node: Node<'t>) -> Option<(Node<'t>, Node<'t>, i64, i64)> {
        let mut step = 1;
        if let [callee, arguments] = children(node)[..]
            && node.kind() == "call_expression"
        {
            let [range, method] = children(callee)[..] else { return None };
            step = match source.of(method) {
                "rev" => -1,
                "step_by" => Sum::of(source, arguments.named_child(0)?).as_constant()?,
                _ => return None,
            };
            node = range.named_child(0)?;
        }
        let [low, high] = children(node)[..] else { return None };
        self.is_inclusive = operator_of(node) == "..=";
        let (first, last) = if step > 0 { (low, high) } else { (high, low) };
        (node.kind() == "range_expression").then_some((first, last, i64::from(self.is_inclusive) - 1, step))
    }

    pub(super) fn key(&self) -> String {
        self.dialect.key(&self.variable)
    }

    pub(super) fn as_sum(&self) -> Sum {
        Sum::term(self.dialect, &self.variable)
    }

    pub(super) fn counted(&self) -> Result<&Bounds, Declined> {
        let reason = || {
            format!(
                "the loop at line {} does not count between bounds, with a constant step and a wide integer",
                self.line
            )
        };
        self.bounds.as_ref().ok_or_else(reason)
    }

    /// Its one lowest and one highest value, if it counts up by ones.
    pub(super) fn simple(&self) -> Result<(Sum, Sum), Declined> {
        match self.counted()? {
            Bounds { lowest, highest, step: 1 } if let ([low], [high]) = (&lowest[..], &highest[..]) => {
                Ok((low.clone(), high.clone()))
            }
            _ => Err(format!("the loop at line {} does not count up by ones", self.line)),
        }
    }

    /// Whether it uses a name that is not its own.
    pub(super) fn reads(&self, name: &str) -> bool {
        !self.bound_names.contains(&self.dialect.key(name)) && self.dialect.mentions(&self.text, name)
    }

    /// Never below `floor`, which is 0 or 1, even where a subtraction would wrap around.
    pub(super) fn clamped(&self, sum: &Sum, floor: i64) -> String {
        let [added, subtracted] = sum.sides().each_ref().map(Sum::text);
        match (sum.as_constant(), self.dialect.language) {
            (Some(number), _) => number.max(floor).to_string(),
            (_, Language::Rust) if !sum.subtracts() => added,
            (_, Language::Rust) => format!("{}.saturating_sub({subtracted})", tight(self.dialect, &added)),
            (_, Language::Fortran) => format!("{}({}, {floor})", self.dialect.keyword("max"), sum.text()),
            _ => format!("({added} > {subtracted} ? {} : {floor})", sum.text()),
        }
    }

    fn may_wrap(&self, sum: &Sum) -> bool {
        !self.is_signed && sum.subtracts() && sum.as_constant().is_none() && !self.computed.contains(sum)
    }

    /// The least of some sums, or the greatest.
    pub(super) fn extreme(&self, sums: &[Sum], function: &str) -> String {
        let mut sums = sums.to_vec();
        // Rust knows no method of a bare number.
        sums.sort_by_key(|own| own.as_constant().is_some());
        let texts = sums.iter().map(|own| if self.may_wrap(own) { self.clamped(own, 0) } else { own.text() });
        let pair = |a: String, b: String| match self.dialect.language {
            Language::Fortran => format!("{}({a}, {b})", self.dialect.keyword(function)),
            Language::Rust if b.parse::<i64>().is_ok() => format!("std::cmp::{function}({a}, {b})"),
            Language::Rust => format!("{}.{function}({b})", tight(self.dialect, &a)),
            _ => format!("({a} {} {b} ? {a} : {b})", if function == "min" { "<" } else { ">" }),
        };
        texts.reduce(pair).unwrap_or_default()
    }

    /// The same loop over other bounds.
    pub(super) fn over(&self, bounds: Bounds) -> Self {
        let Self { variable, dialect, .. } = self;
        let moved = |sums: &[Sum], by: i64| Vec::from_iter(sums.iter().map(|own| own.clone().plus(by)));
        let is_up = bounds.step > 0 || dialect.is_rust();
        let (firsts, lasts, functions) = match is_up {
            true => (&bounds.lowest, &bounds.highest, ["max", "min"]),
            false => (&bounds.highest, &bounds.lowest, ["min", "max"]),
        };
        let (past, step) = (if is_up { 1 } else { -1 }, bounds.step);
        // Whichever form needs no constant. An inclusive limit cannot be held at zero.
        let is_inclusive = dialect.is_fortran()
            || lasts.iter().all(|own| own.as_constant().map_or(own.constant == 0, |_| self.is_inclusive))
                && !lasts.iter().any(|own| self.may_wrap(own))
                && (self.has_signed_variable || is_up && dialect.is_c_family());
        let first = self.extreme(firsts, functions[0]);
        let last = self.extreme(&moved(lasts, if is_inclusive { 0 } else { past }), functions[1]);
        let text = match dialect.language {
            Language::Fortran if step == 1 => format!("{variable} = {first}, {last}"),
            Language::Fortran => format!("{variable} = {first}, {last}, {step}"),
            Language::Rust if step == 1 => format!("{variable} in {first}..{last}"),
            Language::Rust if step < 0 => format!("{variable} in ({first}..{last}).rev()"),
            Language::Rust => format!("{variable} in ({first}..{last}).step_by({step})"),
            _ => {
                let is_same = self.bounds.as_ref().is_some_and(|own| own.step == step);
                let increment = match step {
                    _ if is_same && dialect.mentions(&self.increment, variable) => self.increment.clone(),
                    1 => format!("{variable}++"),
                    ..=0 => format!("{variable} -= {}", -step),
                    _ => format!("{variable} += {step}"),
                };
                let first = if firsts.len() > 1 { &first[1..first.len() - 1] } else { &first };
                let declared = self.declared.as_ref().map_or(String::new(), |kind| format!("{kind} "));
                let test = [[">", ">="], ["<", "<="]][usize::from(is_up)][usize::from(is_inclusive)];
                format!("{declared}{variable} = {first}; {variable} {test} {last}; {increment}")
            }
        };
        Self { text, bounds: Some(bounds), ..self.clone() }
    }

    /// The same loop in steps of `length`, for as long as a whole step fits. Its limit cannot wrap around.
    pub(super) fn in_whole_steps(&self, first: Sum, last: Sum, length: i64) -> Self {
        let over =
            |last: Sum| self.over(Bounds { lowest: vec![first.clone()], highest: vec![last], step: length });
        let (plain, shortened) = (over(last.clone()), over(last.plus(1 - length)));
        if self.is_signed || !self.dialect.is_c_family() {
            return shortened;
        }
        let test = |ahead: &str| format!("; {}{ahead} <", self.variable);
        Self { text: plain.text.replacen(&test(""), &test(&format!(" + {}", length - 1)), 1), ..shortened }
    }

    pub(super) fn between(&self, lowest: Sum, highest: Sum) -> Self {
        self.over(Bounds { lowest: vec![lowest], highest: vec![highest], step: 1 })
    }

    /// A loop like this one with a variable of its own, which in C is of this type.
    pub(super) fn renamed(&self, variable: &str, kind: Option<String>) -> Self {
        debug_assert!(is_name(variable));
        let bound_names = vec![self.dialect.key(variable)];
        Self { variable: variable.into(), bound_names, declared: kind, ..self.clone() }
    }

    /// That `low` is at most `high`, without a subtraction.
    pub(super) fn at_most(&self, low: &Sum, high: &Sum) -> String {
        let gap = high.clone() - low;
        let is_strict = gap.constant < 0 && !self.dialect.is_fortran() && low.constant <= 0;
        let [greater, less] = gap.plus(is_strict.into()).sides();
        let is_turned = less.as_constant().is_some() || greater.factor_of(&self.key()) != 0;
        let marks = if self.dialect.is_fixed_form { [".le.", ".ge."] } else { ["<=", ">="] };
        let mark = self
            .dialect
            .keyword(&marks[usize::from(is_turned)][..if is_strict { 1 } else { marks[0].len() }]);
        let [left, right] =
            if is_turned { [greater, less] } else { [less, greater] }.each_ref().map(Sum::text);
        let left = if left.contains(" as ") { format!("({left})") } else { left };
        format!("{left} {mark} {right}")
    }

    pub(super) fn all_of(&self, conditions: &[String]) -> String {
        conditions.join(&self.dialect.keyword(if self.dialect.is_fortran() { " .and. " } else { " && " }))
    }
}
