//! Rust's iterator chains, and its loops over them, as the range loops that they stand for.

use tree_sitter::Node;

use super::lines::{Lines, Replacement, column_of, one_line, part, prepended, statement_of};
use super::names::{borrowed, declared_in, kind_of, kind_of_field, mentions, renamed, variables};
use super::sequence::{Item, Sequence, bare, is_range, method};
use super::target::Target;
use crate::rewrite::scope::Scope;
use crate::rewrite::source::{Declined, Edit, Source, ancestors, line_of};
use crate::rewrite::sum::{Sum, tight};
use crate::syntax::language::{children, descendants};

const CONSUMERS: [&str; 4] = ["sum", "fold", "for_each", "collect"];
const INTEGERS: [&str; 10] = ["usize", "isize", "u8", "u16", "u32", "u64", "i8", "i16", "i32", "i64"];

/// What a pattern comes to: some `let` statements, and edits of the code that uses its names.
#[derive(Default)]
struct Bindings {
    statements: Vec<String>,
    edits: Vec<Edit>,
}

fn value(item: &Item) -> Option<String> {
    Some(match item {
        Item::Value(text) => text.clone(),
        Item::Borrowed(place, how) => format!("{how}{place}"),
        Item::Chunk { slice, start, length, is_exact, how } => {
            is_exact.then(|| format!("{how}{slice}[{start}..][..{length}]"))?
        }
        Item::Tuple(all) => format!("({})", Option::<Vec<_>>::from_iter(all.iter().map(value))?.join(", ")),
    })
}

/// The edits for one use of a chunk.
fn in_chunk<'t>(source: &Source<'t>, mention: Node<'t>, item: &Item) -> Option<Vec<Edit>> {
    let Item::Chunk { slice, start, length, is_exact, how } = item else { return None };
    let (parent, parts) = (mention.parent()?, children(mention.parent()?));
    if let [base, subscript] = parts[..]
        && base == mention
        && parent.kind() == "index_expression"
        && subscript.kind() != "range_expression"
    {
        return Some(vec![(
            source.range(mention).start..source.range(subscript).start,
            format!("{slice}[{start} + "),
        )])
        .filter(|_| !source.of(subscript).contains(['<', '>', '&', '|', '^']));
    }
    let call = parent
        .parent()
        .and_then(|own| Some((own, method(source, own).filter(|(receiver, ..)| *receiver == mention)?.1)));
    let walk = format!("{slice}[{start}..].iter{}().take({length})", if *how == "&" { "" } else { "_mut" });
    Some(vec![match call {
        Some((own, "len")) if *is_exact => (source.range(own), tight(source.dialect, length)),
        _ if *is_exact => borrowed(source, mention, &format!("{slice}[{start}..][..{length}]"), how),
        Some((own, name @ ("iter" | "iter_mut"))) => {
            (source.range(own), format!("{slice}[{start}..].{name}().take({length})"))
        }
        _ if parent.kind() == "for_expression"
            || parent
                .parent()
                .and_then(|own| method(source, own))
                .is_some_and(|(_, name, _)| name == "zip") =>
        {
            (source.range(mention), walk)
        }
        _ => return None,
    }])
}

impl Bindings {
    /// `chain` holds the names that the items are made of.
    fn add<'t>(
        &mut self,
        scope: &mut Scope<'t>,
        pattern: Node<'t>,
        item: &Item,
        [body, chain]: [Node<'t>; 2],
    ) -> Option<()> {
        let (source, parts) = (scope.source, children(pattern));
        let (key, inside) = (source.key(pattern), declared_in(source, body));
        let uses = mentions(source, body, &key);
        match (pattern.kind(), item) {
            ("_", _) => {}
            ("parameter", _) => {
                self.add(scope, pattern.child_by_field_name("pattern")?, item, [body, chain])?
            }
            ("tuple_pattern", Item::Tuple(items)) => {
                let patterns = Vec::from_iter(
                    pattern.children(&mut pattern.walk()).filter(|own| own.is_named() || own.kind() == "_"),
                );
                (patterns.len() == items.len()).then_some(())?;
                patterns
                    .into_iter()
                    .zip(items)
                    .try_for_each(|(own, item)| self.add(scope, own, item, [body, chain]))?;
            }
            ("reference_pattern", Item::Borrowed(place, _)) => {
                self.add(scope, *parts.last()?, &Item::Value(place.clone()), [body, chain])?
            }
            ("identifier", Item::Value(text)) if *text == key => {}
            ("identifier", Item::Borrowed(place, how)) if !inside.contains(&key) => {
                self.edits.extend(uses.iter().map(|own| borrowed(source, *own, place, how)));
            }
            ("identifier", Item::Chunk { .. }) if !inside.contains(&key) => {
                self.edits.extend(
                    Option::<Vec<_>>::from_iter(uses.iter().map(|own| in_chunk(source, *own, item)))?
                        .concat(),
                );
            }
            ("identifier", _) => {
                let name = if mentions(source, chain, &key).is_empty() { key } else { scope.fresh(&key) };
                self.statements.push(format!("let {name} = {};", value(item)?));
                self.edits.extend(uses.iter().map(|own| renamed(source, *own, &name)));
            }
            _ => {
                variables(source, pattern)
                    .iter()
                    .all(|own| mentions(source, chain, source.of(*own)).is_empty())
                    .then_some(())?;
                self.statements.push(format!("let {} = {};", source.of(pattern), value(item)?));
            }
        }
        variables(source, chain).iter().all(|own| !inside.contains(&source.key(*own))).then_some(())
    }
}

/// The loop over a chain's positions.
struct Head {
    text: String,
    index: String,
    tests: Vec<String>,
    item: Item,
    /// How many iterations it has, if it counts from zero and skips none.
    count: Option<String>,
}

/// The name that a pattern gives to the position.
fn counter<'t>(source: &Source<'t>, chain: Node<'t>, pattern: Node<'t>) -> Option<Node<'t>> {
    let first = pattern.named_child(0).filter(|own| {
        own.kind() == "identifier" && source.key(pattern).starts_with(&format!("({},", source.of(*own)))
    });
    match method(source, chain) {
        Some((_, "enumerate", _)) => first,
        Some((inner, "take", _)) => counter(source, inner, pattern),
        _ => None,
    }
}

impl Head {
    fn of<'t>(scope: &mut Scope<'t>, chain: Node<'t>, pattern: Option<Node<'t>>) -> Option<Self> {
        let (source, dialect) = (scope.source, scope.source.dialect);
        let mut index = |own: Option<Node>| {
            let own = own.filter(|own| {
                own.kind() == "identifier" && mentions(source, chain, source.of(*own)).is_empty()
            });
            own.map_or_else(|| scope.fresh_index(), |own| source.key(own))
        };
        if is_range(source, chain) {
            let (index, range) = (index(pattern), one_line(source, source.of(bare(chain))));
            let count = range.strip_prefix("0..").filter(|own| !own.starts_with('=')).map(String::from);
            return Some(Self {
                text: format!("for {index} in {range}"),
                item: Item::Value(index.clone()),
                index,
                tests: Vec::new(),
                count,
            });
        }
        let (chain, first) = match method(source, chain) {
            Some((inner, "skip", arguments)) => (inner, Some(Sum::of(source, *arguments.first()?).text())),
            _ => (chain, None),
        };
        let index = index(pattern.and_then(|own| counter(source, chain, own)));
        let sequence = Sequence::of(source, chain, &Sum::term(dialect, &index), false)?;
        let (end, tests) = sequence.bounds(source)?;
        let text = format!("for {index} in {}..{end}", first.as_deref().unwrap_or("0"));
        Some(Self {
            text,
            index,
            count: (first.is_none() && tests.is_empty()).then_some(end),
            tests,
            item: sequence.item,
        })
    }
}

fn unclear(node: Node) -> Declined {
    format!("the iterator at line {} cannot be written with an index", line_of(node))
}

/// Writes the statements of a block, and gives the expression that ends it, if that is wanted.
fn push_body(
    source: &Source,
    body: Node,
    edits: &[Edit],
    depth: usize,
    has_value: bool,
    lines: &mut Lines,
) -> Option<String> {
    let mut all = if body.kind() == "block" {
        Vec::from_iter(body.named_children(&mut body.walk()))
    } else {
        vec![body]
    };
    let last = all.iter().rposition(|own| !own.kind().contains("comment"))?;
    let tail = has_value.then(|| all.drain(last..).next()).flatten();
    if let Some((first, end)) =
        all.first().zip(all.last()).map(|(first, end)| (source.range(*first).start, source.range(*end).end))
    {
        let at = source.range(all[last.min(all.len() - 1)]).end;
        let is_open = !has_value && !source.text[..at].ends_with([';', '}']);
        let edits = [edits, &Vec::from_iter(is_open.then(|| (at..at, ";".into())))].concat();
        lines.push_from(depth, column_of(source, first), part(source, first..end, &edits));
    }
    Some(tail.map_or(String::new(), |own| one_line(source, &part(source, source.range(own), edits))))
}

/// Nothing for a loop over a range, unless it has no variable.
pub(super) fn indexed<'t>(scope: &mut Scope<'t>, node: Node<'t>) -> Result<Option<Vec<Edit>>, Declined> {
    let source = scope.source;
    let [Some(pattern), Some(chain), Some(body)] =
        ["pattern", "value", "body"].map(|own| node.child_by_field_name(own))
    else {
        return Ok(None);
    };
    if is_range(source, chain) {
        return Ok((pattern.kind() == "_").then(|| vec![(source.range(pattern), scope.fresh_index())]));
    }
    let mut own = Bindings::default();
    let head = Head::of(scope, chain, Some(pattern)).ok_or_else(|| unclear(node))?;
    own.add(scope, pattern, &head.item, [body, chain]).ok_or_else(|| unclear(node))?;
    let header = source.range(pattern).start..source.range(chain).end;
    let skip = (!head.tests.is_empty()).then(|| format!("if !({}) {{ continue; }}", head.tests.join(" && ")));
    own.edits.push((header, head.text["for ".len()..].into()));
    own.edits.extend(prepended(source, node, body, &Vec::from_iter(skip.into_iter().chain(own.statements))));
    Ok(Some(own.edits))
}

/// The type of a chain's result, as far as the statement around it shows that.
fn result_kind<'t>(scope: &Scope<'t>, call: Node<'t>) -> Option<String> {
    let (source, parent) = (scope.source, call.parent()?);
    let given = call.named_child(0)?.child_by_field_name("type_arguments").and_then(|own| own.named_child(0));
    let is_returned = parent.parent() == Some(scope.function) || parent.kind() == "return_expression";
    let declared = if is_returned {
        scope.function.child_by_field_name("return_type")
    } else {
        parent.child_by_field_name("type")
    };
    let written =
        given.filter(|own| !source.of(*own).contains('_')).or(declared).or(given).map(|own| source.key(own));
    let is_number = |word: &&str| ["f32", "f64"].contains(word) || INTEGERS.contains(word);
    // Arithmetic without casts has the type of the elements that it starts from.
    let of_elements = || {
        let all = std::slice::from_ref(source);
        let (mut chain, is_sum) = (call, method(source, call)?.1 == "sum");
        while let Some((inner, ..)) = method(source, chain) {
            chain = inner;
        }
        let kind = kind_of(all, chain).or_else(|| kind_of_field(all, source.of(chain)))?;
        let converts = descendants(call)
            .any(|own| matches!(own.kind(), "type_cast_expression" | "scoped_identifier" | "if_expression"));
        let float = ["f32", "f64"].into_iter().find(|own| source.dialect.mentions(&kind, own));
        float.filter(|_| is_sum && !converts).map(String::from)
    };
    let of_target = || {
        let target = descendants(
            parent.child_by_field_name("left").filter(|_| parent.kind() == "assignment_expression")?,
        );
        let kind = kind_of(
            std::slice::from_ref(source),
            { target }.find(|own| matches!(own.kind(), "identifier" | "field_expression"))?,
        )?;
        kind.split(|own: char| !own.is_ascii_alphanumeric()).find(is_number).map(String::from)
    };
    written.or_else(of_target).or_else(of_elements)
}

/// Applies a closure or a function to some items, and gives its value.
fn apply<'t>(
    scope: &mut Scope<'t>,
    function: Node<'t>,
    items: &[Item],
    chain: Node<'t>,
    (depth, has_value): (usize, bool),
    lines: &mut Lines,
) -> Option<String> {
    let (source, mut own) = (scope.source, Bindings::default());
    let Some((list, body)) =
        function.child_by_field_name("parameters").zip(function.child_by_field_name("body"))
    else {
        let call = format!(
            "{}({})",
            source.of(function),
            Option::<Vec<_>>::from_iter(items.iter().map(value))?.join(", ")
        );
        return matches!(function.kind(), "identifier" | "scoped_identifier")
            .then_some(call)
            .filter(|_| has_value);
    };
    let patterns =
        Vec::from_iter(list.children(&mut list.walk()).filter(|own| own.is_named() || own.kind() == "_"));
    let leaves = descendants(body).any(|own| matches!(own.kind(), "return_expression" | "try_expression"));
    // Its names now live on to the end of the loop's body.
    let later = ancestors(function)
        .take_while(|own| !matches!(own.kind(), "block" | "closure_expression"))
        .filter(|own| own.kind() == "call_expression")
        .skip(1);
    let later = Vec::from_iter(later.filter_map(|own| own.child_by_field_name("arguments")));
    let hides = |name: &String| {
        later
            .iter()
            .any(|own| !mentions(source, *own, name).is_empty() && !declared_in(source, *own).contains(name))
    };
    (patterns.len() == items.len() && !leaves && !declared_in(source, function).iter().any(hides))
        .then_some(())?;
    patterns
        .into_iter()
        .zip(items)
        .try_for_each(|(pattern, item)| own.add(scope, pattern, item, [body, chain]))?;
    own.statements.iter().for_each(|own| lines.push(depth, own));
    push_body(source, body, &own.edits, depth, has_value, lines)
}

/// The lines for a call that consumes a chain, and the number of the loop's header among them.
fn consumed<'t>(scope: &mut Scope<'t>, call: Node<'t>, statement: Node<'t>) -> Option<(Lines, u32)> {
    let (source, (mut chain, consumer, arguments)) = (scope.source, method(scope.source, call)?);
    let mut stages = Vec::new();
    while let Some((inner, "map", arguments)) = method(source, chain) {
        stages.insert(0, *arguments.first()?);
        chain = inner;
    }
    let first = stages
        .first()
        .or(arguments.last())
        .and_then(|own| children(own.child_by_field_name("parameters")?).pop());
    let (head, kind, mut lines) =
        (Head::of(scope, chain, first)?, result_kind(scope, call), Lines::default());
    let named = statement.child_by_field_name("pattern").filter(|own| {
        own.kind() == "identifier"
            && statement.child_by_field_name("value") == Some(call)
            && mentions(source, call, source.of(*own)).is_empty()
    });
    let name = named.map_or_else(
        || scope.fresh(if consumer == "collect" { "all" } else { "total" }),
        |own| source.key(own),
    );
    let start = match (consumer, kind.as_deref()) {
        // That is where a sum of floating point starts.
        ("sum", Some("f32" | "f64")) => Some("-0.0".into()),
        ("sum", Some(kind)) if INTEGERS.contains(&kind) => Some("0".into()),
        ("fold", _) => Some(one_line(source, source.of(*arguments.first()?))),
        ("collect", Some(kind)) if kind.starts_with("Vec<") => {
            let zero = if ["Vec<f32>", "Vec<f64>"].contains(&kind) { "0.0" } else { "Default::default()" };
            Some(format!("vec![{zero}; {}]", head.count.as_ref()?))
        }
        ("for_each", _) => None,
        _ => return None,
    };
    let annotation = kind.filter(|_| consumer != "fold").map_or(String::new(), |own| format!(": {own}"));
    start.iter().for_each(|start| lines.push(0, format!("let mut {name}{annotation} = {start};")));
    let (header, depth, mut item) = (lines.count(), 1 + usize::from(!head.tests.is_empty()), head.item);
    lines.push(0, format!("{} {{", head.text));
    (depth > 1).then(|| lines.push(1, format!("if {} {{", head.tests.join(" && "))));
    for stage in stages {
        item = Item::Value(apply(scope, stage, &[item], chain, (depth, true), &mut lines)?);
    }
    let last = match (consumer, item) {
        ("for_each", item) => {
            apply(scope, arguments[0], &[item], chain, (depth, false), &mut lines).map(|_| None)?
        }
        ("fold", item) => {
            let items = [Item::Value(name.clone()), item];
            Some(format!(
                "{name} = {};",
                apply(scope, *arguments.last()?, &items, chain, (depth, true), &mut lines)?
            ))
        }
        ("sum", Item::Value(term) | Item::Borrowed(term, _)) => Some(format!("{name} += {term};")),
        ("collect", item) => Some(format!("{name}[{}] = {};", head.index, value(&item)?)),
        _ => return None,
    };
    last.iter().for_each(|own| lines.push(depth, own));
    (0..depth).rev().for_each(|depth| lines.push(depth, "}"));
    if start.is_some() && named.is_none() {
        let range = source.range(statement);
        lines.push_from(
            0,
            column_of(source, range.start),
            part(source, range, &[(source.range(call), name)]),
        );
    }
    Some((lines, header))
}

pub(super) fn lowered<'t>(scope: &mut Scope<'t>, target: Target<'t>) -> Result<Replacement, Declined> {
    let source = scope.source;
    let consumes = |own: &Node<'t>| {
        method(source, *own).is_some_and(|(_, name, _)| CONSUMERS.contains(&name)) && target.meets(*own)
    };
    let all = Vec::from_iter(target.nodes().filter(consumes));
    let is_chain = all.array_windows().all(|[outer, inner]| outer.byte_range().contains(&inner.start_byte()));
    let call = *all.get(all.len().saturating_sub(target.depth)).filter(|_| is_chain).ok_or_else(|| {
        format!(
            "the loop at line {} is made by no one `sum`, `fold`, `for_each` or `collect`",
            target.first_line()
        )
    })?;
    let statement = statement_of(call)?;
    let (lines, header) = consumed(scope, call, statement).ok_or_else(|| unclear(call))?;
    let (edit, first_line) = lines.in_place_of(source, statement, header as usize)?;
    Ok(Replacement { edit, first_line, header: first_line + header, index: None, extents: Vec::new() })
}
