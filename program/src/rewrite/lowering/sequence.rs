//! What a chain of Rust's iterator adaptors over slices and ranges yields at a position, and how many positions it has.

use tree_sitter::Node;

use super::call_in_rust::borrow;
use super::lines::one_line;
use super::names::{is_place, kind_of};
use crate::rewrite::source::{Source, ancestors};
use crate::rewrite::sum::{Sum, tight};
use crate::syntax::expressions::operator_of;
use crate::syntax::language::{children, is_loop};

#[derive(Clone)]
pub(super) enum Item {
    Value(String),
    /// With `&` or `&mut `.
    Borrowed(String, &'static str),
    /// Some neighbouring elements. Unless it is exact, the slice may end before it does.
    Chunk {
        slice: String,
        start: String,
        length: String,
        is_exact: bool,
        how: &'static str,
    },
    Tuple(Vec<Item>),
}

/// There are at most so many positions. Those for which a test fails lie past the end too.
#[derive(Clone)]
pub(super) struct Limit {
    pub(super) count: String,
    pub(super) test: Option<String>,
}

pub(super) struct Sequence {
    pub(super) item: Item,
    pub(super) limits: Vec<Limit>,
}

/// The receiver, the name and the arguments of a method's call.
pub(super) fn method<'t>(source: &Source<'t>, node: Node<'t>) -> Option<(Node<'t>, &'t str, Vec<Node<'t>>)> {
    let callee = node.child_by_field_name("function")?;
    let callee = callee
        .child_by_field_name("function")
        .filter(|_| callee.kind() == "generic_function")
        .unwrap_or(callee);
    let (receiver, name) = (callee.child_by_field_name("value")?, callee.child_by_field_name("field")?);
    Some((receiver, source.of(name), children(node.child_by_field_name("arguments")?)))
}

pub(super) fn bare(node: Node) -> Node {
    node.named_child(0).filter(|_| node.kind() == "parenthesized_expression").map_or(node, bare)
}

/// Whether it is a range, perhaps reversed or in steps.
pub(super) fn is_range<'t>(source: &Source<'t>, node: Node<'t>) -> bool {
    bare(node).kind() == "range_expression"
        || method(source, node)
            .is_some_and(|(inner, name, _)| ["rev", "step_by"].contains(&name) && is_range(source, inner))
}

/// Its first value, and the one after its last.
fn range(source: &Source, node: Node) -> Option<[Option<Sum>; 2]> {
    let dots = node
        .children(&mut node.walk())
        .find(|own| !own.is_named())
        .filter(|_| node.kind() == "range_expression")?;
    let side = |is_before: bool| {
        children(node)
            .into_iter()
            .find(|own| (own.start_byte() < dots.start_byte()) == is_before)
            .map(|own| Sum::of(source, own))
    };
    Some([side(true), side(false).map(|own| own.plus((operator_of(node) == "..=").into()))])
}

/// Also for the bounds of a row, `i * n` and `(i + 1) * n`.
fn distance(source: &Source, low: &Sum, high: &Sum) -> Sum {
    let row = || {
        let (first, next) = (source.dialect.key(&low.text()), source.dialect.key(&high.text()));
        let (index, length) = first.split_once('*')?;
        (next == format!("({index}+1)*{length}")).then(|| Sum::term(source.dialect, length))
    };
    row().unwrap_or_else(|| high.clone() - low)
}

/// A slice, as part of one that is no part itself.
struct Slice {
    whole: String,
    start: Sum,
    /// Unless it runs to the end.
    length: Option<Sum>,
}

impl Slice {
    fn of(source: &Source, node: Node) -> Option<Self> {
        let node = bare(node);
        if let [inner, subscript] = children(node)[..]
            && node.kind() == "index_expression"
            && let Some([low, high]) = range(source, subscript)
        {
            let (own, low) = (Self::of(source, inner)?, low.unwrap_or_default());
            let length = high.or(own.length).map(|high| distance(source, &low, &high));
            return Some(Self { whole: own.whole, start: own.start + &low, length });
        }
        let is_own = |own: &Node| {
            own.end_byte() <= node.start_byte()
                && own.child_by_field_name("pattern").is_some_and(|own| source.of(own) == source.of(node))
        };
        // The length of a row that an outer loop borrows does not depend on that row.
        let body =
            ancestors(node).filter(|own| is_loop(*own)).filter_map(|own| own.child_by_field_name("body"));
        let borrowed = body
            .flat_map(children)
            .filter(is_own)
            .find_map(|own| borrow(source, own.child_by_field_name("value")?));
        let length = borrowed.and_then(|(place, _)| Self::of(source, place)?.length);
        is_place(source, node).then(|| Self {
            whole: one_line(source, source.of(node)),
            start: Sum::default(),
            length,
        })
    }

    fn len(&self, source: &Source) -> Sum {
        self.length
            .clone()
            .unwrap_or_else(|| Sum::term(source.dialect, &format!("{}.len()", self.whole)) - &self.start)
    }

    /// `is_stepped` says that the position is a multiple of the index.
    fn elements(&self, source: &Source, position: &Sum, how: &'static str, is_stepped: bool) -> Sequence {
        let (at, end) = ((self.start.clone() + position).text(), format!("{}.len()", self.whole));
        // A count that changes with an outer index in such a way could not move out of its loop.
        let is_tested = self.length.is_none()
            && self.start.as_constant().is_none()
            && (is_stepped || self.start.text().contains('*'));
        let limit = match is_tested {
            true => Limit { test: Some(format!("{at} < {end}")), count: end },
            false => Limit { count: self.len(source).text(), test: None },
        };
        Sequence { item: Item::Borrowed(format!("{}[{at}]", self.whole), how), limits: vec![limit] }
    }
}

fn called(source: &Source, receiver: &str, name: &str, argument: &str) -> String {
    // Rust knows no method of a bare number.
    match receiver.parse::<u64>() {
        Ok(_) => format!("usize::{name}({receiver}, {argument})"),
        Err(_) => format!("{}.{name}({argument})", tight(source.dialect, receiver)),
    }
}

impl Sequence {
    pub(super) fn of<'t>(
        source: &Source<'t>,
        node: Node<'t>,
        position: &Sum,
        is_stepped: bool,
    ) -> Option<Self> {
        let (node, dialect) = (bare(node), source.dialect);
        let exactly = |count: String| vec![Limit { count, test: None }];
        if let Some([Some(low), high]) = range(source, node) {
            let count = |high: Sum| {
                if low.as_constant() == Some(0) {
                    high.text()
                } else {
                    called(source, &high.text(), "saturating_sub", &low.text())
                }
            };
            return Some(Self {
                item: Item::Value((low.clone() + position).text()),
                limits: high.map(count).map_or_else(Vec::new, exactly),
            });
        }
        let Some((receiver, name, arguments)) = method(source, node) else {
            let declared = || {
                let kind = kind_of(std::slice::from_ref(source), node).filter(|own| own.starts_with('&'))?;
                Some((
                    node,
                    if dialect.mentions(kind.split(['[', '<']).next()?, "mut") { "&mut " } else { "&" },
                ))
            };
            let (place, how) = borrow(source, node).or_else(declared)?;
            let place = place.named_child(0).filter(|_| place.kind() == "unary_expression").unwrap_or(place);
            return Some(Slice::of(source, place)?.elements(source, position, how, is_stepped));
        };
        let inner = |position: &Sum, is_stepped: bool| Self::of(source, receiver, position, is_stepped);
        let (how, amount) = (
            if name.ends_with("_mut") { "&mut " } else { "&" },
            arguments.first().map(|own| Sum::of(source, *own)),
        );
        let times = |factor: &Sum| {
            Sum::term(
                dialect,
                &format!("{} * {}", tight(dialect, &position.text()), tight(dialect, &factor.text())),
            )
        };
        let counted = |mut own: Self, name: &str, argument: &Sum| {
            own.limits
                .iter_mut()
                .for_each(|own| own.count = called(source, &own.count, name, &argument.text()));
            own
        };
        Some(match (name.trim_end_matches("_mut"), amount) {
            ("iter", None) => Slice::of(source, receiver)?.elements(source, position, how, is_stepped),
            ("copied" | "cloned", None) => match inner(position, is_stepped)? {
                Self { item: Item::Borrowed(place, _), limits } => Self { item: Item::Value(place), limits },
                _ => return None,
            },
            ("enumerate", None) => {
                let own = inner(position, is_stepped)?;
                Self { item: Item::Tuple(vec![Item::Value(position.text()), own.item]), ..own }
            }
            ("zip", Some(_)) => {
                let (own, other) =
                    (inner(position, is_stepped)?, Self::of(source, arguments[0], position, is_stepped)?);
                Self {
                    item: Item::Tuple(vec![own.item, other.item]),
                    limits: [own.limits, other.limits].concat(),
                }
            }
            ("take", Some(count)) => {
                let own = inner(position, is_stepped)?;
                Self { limits: [own.limits, exactly(count.text())].concat(), ..own }
            }
            ("skip", Some(count)) => {
                let later = position.clone() + &count;
                let mut own = inner(&later, is_stepped)?;
                if count.as_constant().is_some() {
                    return Some(counted(own, "saturating_sub", &count));
                }
                own.limits
                    .iter_mut()
                    .for_each(|own| _ = own.test.get_or_insert(format!("{} < {}", later.text(), own.count)));
                own
            }
            ("step_by", Some(step)) => counted(inner(&times(&step), true)?, "div_ceil", &step),
            (kind @ ("chunks" | "chunks_exact" | "windows"), Some(length)) => {
                let slice = Slice::of(source, receiver)?;
                let (all, size) = (slice.len(source), tight(dialect, &length.text()));
                let (start, count) = match kind {
                    "windows" => (
                        position.clone(),
                        called(source, &all.text(), "saturating_sub", &length.clone().plus(-1).text()),
                    ),
                    "chunks" if slice.length.is_some() => return None,
                    "chunks" => (times(&length), called(source, &all.text(), "div_ceil", &length.text())),
                    _ => (times(&length), format!("{} / {size}", tight(dialect, &all.text()))),
                };
                let item = Item::Chunk {
                    start: (slice.start + &start).text(),
                    slice: slice.whole,
                    length: length.text(),
                    is_exact: kind != "chunks",
                    how,
                };
                Self { item, limits: exactly(count) }
            }
            _ => return None,
        })
    }

    /// How many positions to visit, and the tests that each must pass.
    pub(super) fn bounds(&self, source: &Source) -> Option<(String, Vec<String>)> {
        let is_needed = |own: &&Limit| own.test.is_none() || self.limits.iter().all(|own| own.test.is_some());
        let mut counts = Vec::from_iter(self.limits.iter().filter(is_needed).map(|own| own.count.clone()));
        counts.sort_by_key(|own| (own.parse::<u64>().is_ok(), own.clone()));
        counts.dedup();
        let least = counts.into_iter().reduce(|least, own| called(source, &least, "min", &own))?;
        Some((least, self.limits.iter().filter_map(|own| own.test.clone()).collect()))
    }
}
