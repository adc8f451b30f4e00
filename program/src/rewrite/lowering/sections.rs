//! Fortran's arrays and their sections: which subscripts range, and from where to where.

use tree_sitter::Node;

use super::lines::one_line;
use crate::rewrite::declarations::{Declared, declarators, name_in};
use crate::rewrite::source::{Declined, Source, ancestors, line_of};
use crate::rewrite::sum::Sum;
use crate::syntax::language::{children, descendants, is_function};

#[derive(Clone)]
pub(super) struct Span {
    pub(super) low: Sum,
    pub(super) high: Sum,
    /// As it is written in a section.
    pub(super) text: String,
}

#[derive(Clone)]
pub(super) enum Axis {
    Fixed(String),
    Ranging(Span),
}

/// A variable, or an element or a section of one.
#[derive(Clone)]
pub(super) struct Section {
    pub(super) array: String,
    pub(super) axes: Vec<Axis>,
    pub(super) is_whole: bool,
    /// The type and the attributes that it is declared with, without blanks.
    pub(super) kind: String,
    pub(super) attributes: Vec<String>,
}

/// Extents that are known to be equal, since their arrays stand in one expression.
#[derive(Default)]
pub(super) struct Extents(Vec<Vec<Sum>>);

impl Extents {
    /// The earliest that equals one of these, which are equal.
    pub(super) fn first_of(&self, equal: &[Sum]) -> Sum {
        self.0
            .iter()
            .find(|known| equal.iter().any(|own| known.contains(own)))
            .map_or(&equal[0], |known| &known[0])
            .clone()
    }

    pub(super) fn learn(&mut self, equal: Vec<Sum>) {
        match self.0.iter_mut().find(|known| equal.iter().any(|own| known.contains(own))) {
            Some(known) => known.extend(equal),
            None => self.0.push(equal),
        }
    }
}

impl Span {
    pub(super) fn length(&self) -> Sum {
        (self.high.clone() - &self.low).plus(1)
    }
}

/// What stands before and after the first colon of a bound or a subscript. `None` without a colon, or with a stride.
pub(super) fn ends<'t>(source: &Source, node: Node<'t>) -> Option<[Option<Node<'t>>; 2]> {
    let colons = Vec::from_iter(
        node.children(&mut node.walk()).filter(|own| !own.is_named() && source.of(*own).starts_with(':')),
    );
    let [colon] = colons[..] else { return None };
    let side = |is_before: bool| {
        children(node).into_iter().find(|own| (own.start_byte() < colon.start_byte()) == is_before)
    };
    (node.kind() == "extent_specifier" && source.of(colon) == ":").then(|| [side(true), side(false)])
}

/// The bounds in a declaration. None for a scalar.
pub(super) fn shape<'t>(source: &Source, declared: Declared<'t>) -> Vec<Node<'t>> {
    let name = name_in(declared.declarator).map(|own| source.key(own));
    let sized = |own: Node<'t>| children(own).pop().filter(|_| own.kind() == "sized_declarator");
    let attribute =
        children(declared.declaration).into_iter().find(|own| source.key(*own).starts_with("dimension("));
    let statements = declared.declaration.parent().into_iter().flat_map(children);
    let others = statements
        .filter(|own| matches!(own.kind(), "variable_modification" | "common_statement"))
        .flat_map(descendants);
    let mut others = others.filter(|own| name_in(*own).map(|own| source.key(own)) == name);
    let list = sized(declared.target())
        .or(attribute.and_then(|own| own.named_child(0)))
        .or_else(|| others.find_map(sized));
    list.map_or_else(Vec::new, children)
}

/// That of a variable or a component. `all[0]` holds the mention, and the others may hold modules.
fn declaration<'s, 't>(all: &'s [Source<'t>], mention: Node<'t>) -> Option<(&'s Source<'t>, Declared<'t>)> {
    let (source, is_component) = (&all[0], mention.kind() == "type_member");
    let key = source.key(mention);
    if let Some(own) = Declared::find(source, mention, &key).filter(|_| !is_component) {
        return Some((source, own));
    }
    let home = if is_component { "derived_type_definition" } else { "module" };
    let in_file = |source: &'s Source<'t>| {
        let lists =
            descendants(source.file.tree.root_node()).filter(|own| own.kind() == home).flat_map(children);
        let each = lists.filter(|own| own.kind() == "variable_declaration").flat_map(|declaration| {
            declarators(declaration).into_iter().map(move |declarator| Declared { declaration, declarator })
        });
        Vec::from_iter(
            each.filter(|own| name_in(own.declarator).is_some_and(|name| source.key(name) == key))
                .map(|own| (source, own)),
        )
    };
    let found = Vec::from_iter(all.iter().flat_map(in_file));
    let form = |(source, own): &(&Source, Declared)| {
        (
            own.declaration.child_by_field_name("type").map(|own| source.key(own)),
            Vec::from_iter(shape(source, *own).iter().map(|own| source.key(*own))),
        )
    };
    found.first().filter(|first| found.iter().all(|own| form(own) == form(first))).copied()
}

/// The constant at which every `allocate` of an array in these files starts one of its dimensions.
fn allocated_from(all: &[Source], name: &str, dimension: usize) -> Option<Sum> {
    let in_file = |source: &Source| {
        let statements =
            descendants(source.file.tree.root_node()).filter(|own| own.kind() == "allocate_statement");
        let low = |own: Node| {
            let target = if own.kind() == "sized_allocation" { own.named_child(0)? } else { own };
            (source.key(target).rsplit('%').next() == Some(name)).then_some(())?;
            let bound = children(own)
                .pop()
                .filter(|_| own != target)
                .and_then(|list| children(list).get(dimension).copied());
            Some(bound.and_then(|bound| match ends(source, bound) {
                Some([low, _]) => Sum::of(source, low?).as_constant(),
                None => Some(1),
            }))
        };
        Vec::from_iter(statements.flat_map(children).filter_map(low))
    };
    let mut lows = Vec::from_iter(all.iter().flat_map(in_file));
    lows.dedup();
    <[_; 1]>::try_from(lows).ok().and_then(|[only]| only).map(|own| Sum::default().plus(own))
}

impl Section {
    /// `None` for what is no variable, such as a call of a function.
    pub(super) fn of<'t>(all: &[Source<'t>], node: Node<'t>) -> Result<Option<Self>, Declined> {
        let (source, dialect) = (&all[0], all[0].dialect);
        let (head, subscripts) = match children(node)[..] {
            [head, list] if node.kind() == "call_expression" => (head, Some(children(list))),
            _ => (node, None),
        };
        let (array, line) = (one_line(source, source.of(head)), line_of(node));
        let name = match head.kind() {
            "identifier" => head,
            "derived_type_member_expression" => children(head).pop().unwrap_or(head),
            _ => return Ok(None),
        };
        if head != name
            && head
                .named_child(0)
                .map(|own| Self::of(all, own))
                .transpose()?
                .flatten()
                .is_none_or(|own| own.rank() > 0)
        {
            return Err(format!("line {line} takes a component of a whole array"));
        }
        let Some((home, declared)) = declaration(all, name) else {
            return match subscripts.filter(|own| own.iter().all(|own| own.kind() != "extent_specifier")) {
                Some(_) => Ok(None),
                None => Err(format!("the declaration of `{array}` is not in plain sight")),
            };
        };
        let bounds = shape(home, declared);
        if subscripts.as_ref().is_some_and(|own| own.len() != bounds.len()) {
            return Ok(None);
        }
        let attributes = declared
            .declaration
            .children_by_field_name("attribute", &mut declared.declaration.walk())
            .map(|own| home.key(own))
            .collect::<Vec<_>>();
        let is_deferred = attributes.iter().any(|own| own == "allocatable" || own == "pointer");
        let function = ancestors(node).find(|own| is_function(*own));
        // A bound is taken when its procedure starts, and may be written with names that only that has.
        let lasts = |bound: Node| {
            let is_set = |name: Node| {
                function.into_iter().flat_map(descendants).any(|own| {
                    matches!(own.kind(), "assignment_statement" | "loop_control_expression")
                        && own.named_child(0).is_some_and(|own| source.key(own) == home.key(name))
                })
            };
            let mut names = descendants(bound).filter(|own| own.kind() == "identifier");
            bound.kind() != "assumed_size"
                && names.all(|own| declared.declaration.parent() == function && !is_set(own))
        };
        let inquiry = |function: &str, dimension: usize| {
            let which = if bounds.len() == 1 && function == "size" {
                String::new()
            } else {
                format!(", {}", dimension + 1)
            };
            Sum::term(dialect, &format!("{}({array}{which})", dialect.keyword(function)))
        };
        let whole = |dimension: usize| {
            let [low, high] = ends(home, bounds[dimension]).unwrap_or([None, Some(bounds[dimension])]);
            let low = match low {
                Some(own) => lasts(own).then(|| Sum::of(home, own)),
                None if is_deferred => allocated_from(all, &source.key(name), dimension),
                None => Some(Sum::default().plus(1)),
            };
            let low = low.unwrap_or_else(|| inquiry("lbound", dimension));
            let high = high.filter(|own| lasts(*own)).map(|own| Sum::of(home, own));
            Span {
                high: high.unwrap_or_else(|| (inquiry("size", dimension) + &low).plus(-1)),
                low,
                text: ":".into(),
            }
        };
        let axis = |dimension: usize| {
            let Some(own) = subscripts.as_ref().map(|own| own[dimension]) else {
                return Ok(Axis::Ranging(whole(dimension)));
            };
            let (text, span) = (one_line(source, source.of(own)), whole(dimension));
            let is_array = |each: Node| {
                each.kind() == "array_literal"
                    || each != own && each.kind() == "extent_specifier"
                    || each.kind() == "identifier"
                        && each.parent().is_some_and(|outer| {
                            outer.kind() != "call_expression"
                                && !source.key(outer.parent().unwrap_or(outer)).starts_with("size(")
                        })
                        && declaration(all, each).is_some_and(|(home, own)| !shape(home, own).is_empty())
            };
            match ends(source, own) {
                _ if descendants(own).any(is_array) => {
                    Err(format!("line {line} has an array as a subscript"))
                }
                Some([low, high]) => {
                    let [low, high] = [(low, span.low), (high, span.high)]
                        .map(|(own, all)| own.map_or(all, |own| Sum::of(source, own)));
                    Ok(Axis::Ranging(Span { low, high, text }))
                }
                None if own.kind() == "extent_specifier" => {
                    Err(format!("line {line} has a section with a stride"))
                }
                None => Ok(Axis::Fixed(text)),
            }
        };
        Ok(Some(Self {
            axes: (0..bounds.len()).map(axis).collect::<Result<_, Declined>>()?,
            is_whole: subscripts.is_none(),
            kind: declared
                .declaration
                .child_by_field_name("type")
                .map_or(String::new(), |own| home.of(own).into()),
            array,
            attributes,
        }))
    }

    pub(super) fn spans(&self) -> Vec<&Span> {
        self.axes
            .iter()
            .filter_map(|own| if let Axis::Ranging(span) = own { Some(span) } else { None })
            .collect()
    }

    pub(super) fn rank(&self) -> usize {
        self.spans().len()
    }

    pub(super) fn has(&self, attribute: &str) -> bool {
        self.attributes.iter().any(|own| own == attribute)
    }

    /// With other subscripts in place of those that range.
    pub(super) fn with(&self, subscripts: impl IntoIterator<Item = String>) -> String {
        let mut new = subscripts.into_iter();
        let each = self.axes.iter().map(|own| match own {
            Axis::Fixed(text) => text.clone(),
            Axis::Ranging(span) => new.next().unwrap_or_else(|| span.text.clone()),
        });
        format!("{}({})", self.array, Vec::from_iter(each).join(", "))
    }

    /// With one subscript in place of the last that ranges.
    pub(super) fn at_last(&self, subscript: String) -> String {
        self.with(self.spans()[..self.rank() - 1].iter().map(|own| own.text.clone()).chain([subscript]))
    }
}
