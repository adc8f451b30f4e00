//! What the dummy arguments, the variables and the result of an inlined Fortran procedure become.

use std::collections::BTreeMap;

use tree_sitter::Node;

use super::callee::{Callee, Expansion};
use super::lines::{one_line, part};
use super::names::{mentions, variables};
use super::sections::{Section, ends, shape};
use crate::rewrite::declarations::{Declared, declarators, name_in};
use crate::rewrite::scope::Scope;
use crate::rewrite::source::{Declined, Edit, Source, ancestors};
use crate::rewrite::sum::{Sum, tight};
use crate::rewrite::tokens::is_name;
use crate::syntax::language::{children, descendants};

/// The statements of a specification part that an inlined body can do without.
const SPECIFICATIONS: [&str; 3] = ["variable_declaration", "implicit_statement", "use_statement"];

fn declarations(function: Node) -> Vec<Declared> {
    let all = children(function).into_iter().filter(|own| own.kind() == "variable_declaration");
    all.flat_map(|declaration| {
        declarators(declaration).into_iter().map(move |declarator| Declared { declaration, declarator })
    })
    .collect()
}

fn dummies(function: Node) -> Vec<Node> {
    function
        .named_child(0)
        .and_then(|own| own.child_by_field_name("parameters"))
        .map_or_else(Vec::new, children)
}

pub(super) fn declared_in(source: &Source, function: Node) -> Vec<String> {
    let names =
        declarations(function).into_iter().filter_map(|own| name_in(own.declarator)).chain(dummies(function));
    names.map(|own| source.key(own)).collect()
}

enum Meaning {
    Scalar(String),
    /// The actual argument, and each of the dummy's lower bounds. Only if their shapes agree may it be used whole.
    Array {
        actual: Section,
        text: String,
        lows: Vec<Sum>,
        is_same_shape: bool,
    },
}

/// Says the callee's expressions in the caller's names.
struct Translation<'a> {
    callee: &'a Callee<'a>,
    meanings: BTreeMap<String, Meaning>,
}

impl Translation<'_> {
    fn text(&self, node: Node) -> Result<String, Declined> {
        let home = self.callee.source;
        Ok(one_line(home, &part(home, home.range(node), &self.edits(node)?)))
    }

    fn sum(&self, node: Node) -> Result<Sum, Declined> {
        let (home, parts) = (self.callee.source, children(node));
        Ok(match (&parts[..], crate::syntax::expressions::operator_of(node)) {
            ([left, right], "+") => self.sum(*left)? + &self.sum(*right)?,
            ([left, right], "-") => self.sum(*left)? - &self.sum(*right)?,
            _ => {
                let text = self.text(node)?;
                let is_product = node.kind() == "math_expression";
                text.parse().map_or_else(
                    |_| {
                        Sum::term(
                            home.dialect,
                            &if is_product { text.clone() } else { tight(home.dialect, &text) },
                        )
                    },
                    |own| Sum::default().plus(own),
                )
            }
        })
    }

    /// What takes the place of a node, if it is more than its parts.
    fn whole(&self, node: Node) -> Result<Option<String>, Declined> {
        let (home, parts) = (self.callee.source, children(node));
        let unclear =
            |name: Node| self.callee.refusal(&format!("`{}` has other bounds there", home.of(name)));
        let meaning = |own: Node| self.meanings.get(&home.key(own)).filter(|_| own.kind() == "identifier");
        if let [head, list] = parts[..]
            && node.kind() == "call_expression"
        {
            let (arguments, function) = (children(list), home.key(head));
            if let Some(Meaning::Array { actual, lows, is_same_shape, .. }) = meaning(head) {
                let subscript = |((own, span), low): ((&Node, &super::sections::Span), &Sum)| {
                    let moved = |own: Node| {
                        if span.low == *low {
                            self.text(own)
                        } else {
                            Ok((self.sum(own)? + &span.low - low).text())
                        }
                    };
                    match ends(home, *own) {
                        Some([_, None]) if !is_same_shape => Err(unclear(head)),
                        Some([None, None]) => Ok(span.text.clone()),
                        Some([first, last]) => Ok(format!(
                            "{}:{}",
                            first.map_or(Ok(span.low.text()), moved)?,
                            last.map_or(Ok(span.high.text()), moved)?
                        )),
                        None if own.kind() == "extent_specifier" => Err(unclear(head)),
                        None => moved(*own),
                    }
                };
                let all = arguments.iter().zip(actual.spans()).zip(lows).map(subscript);
                return Ok(Some(actual.with(all.collect::<Result<Vec<_>, _>>()?)));
            }
            if let Some(Meaning::Array { actual, lows, is_same_shape, .. }) =
                arguments.first().and_then(|own| meaning(*own))
                && ["size", "lbound", "ubound"].contains(&&*function)
            {
                let dimension =
                    arguments.get(1).map_or((lows.len() == 1 && function == "size").then_some(1), |own| {
                        home.key(*own).trim_start_matches("dim=").parse::<usize>().ok()
                    });
                let at = dimension
                    .and_then(|own| own.checked_sub(1))
                    .filter(|own| *own < lows.len() && *is_same_shape)
                    .ok_or_else(|| unclear(arguments[0]))?;
                let (length, low) = (actual.spans()[at].length(), lows[at].clone());
                let own = match &*function {
                    "size" => length,
                    "lbound" => low,
                    _ => (low + &length).plus(-1),
                };
                let is_bound = node.parent().is_some_and(|own| own.kind() == "loop_control_expression");
                return Ok(Some(if is_bound { own.text() } else { tight(home.dialect, &own.text()) }));
            }
        }
        match meaning(node) {
            Some(Meaning::Scalar(text)) => Ok(Some(text.clone())),
            Some(Meaning::Array { text, is_same_shape: true, .. }) => Ok(Some(text.clone())),
            Some(_) => Err(unclear(node)),
            None => Ok(None),
        }
    }

    fn edits(&self, node: Node) -> Result<Vec<Edit>, Declined> {
        let home = self.callee.source;
        if let Some(new) = self.whole(node)? {
            // The lines stay in their places.
            let is_split = home.of(node).contains('\n');
            return if is_split {
                Err(self.callee.refusal("a subscript there is split over lines"))
            } else {
                Ok(vec![(home.range(node), new)])
            };
        }
        let parts = children(node).into_iter().skip(usize::from(node.kind() == "keyword_argument"));
        Ok(parts.map(|own| self.edits(own)).collect::<Result<Vec<_>, _>>()?.concat())
    }

    /// An array is taken element by element, so all its extents but the last must be the actual argument's.
    fn array(&self, declared: Declared, actual: Section, text: String) -> Option<Meaning> {
        let (home, spans) = (self.callee.source, actual.spans());
        let (bounds, mut lows, mut is_same_shape) = (shape(home, declared), Vec::new(), true);
        (bounds.len() == spans.len()).then_some(())?;
        let is_deferred = ["allocatable", "pointer"].iter().any(|word| declared.has_word(home, word));
        for (bound, span) in bounds.into_iter().zip(&spans) {
            is_same_shape.then_some(())?;
            let [low, high] = ends(home, bound).unwrap_or([None, Some(bound)]);
            let low = low
                .map_or(Ok(if is_deferred { span.low.clone() } else { Sum::default().plus(1) }), |own| {
                    self.sum(own)
                })
                .ok()?;
            is_same_shape =
                high.is_none_or(|own| self.sum(own).is_ok_and(|own| (own - &low).plus(1) == span.length()));
            lows.push(low);
        }
        Some(Meaning::Array { actual, text, lows, is_same_shape })
    }
}

/// Fails unless what the callee takes from outside is the same in the caller.
fn check_hosts(scope: &Scope, callee: &Callee, own: &Expansion, is_here: bool) -> Result<(), Declined> {
    let (source, home) = (scope.source, callee.source);
    let imports = |source: &Source, function: Node| {
        let all = [function].into_iter().chain(ancestors(function)).flat_map(children);
        Vec::from_iter(all.filter(|own| own.kind() == "use_statement").map(|own| source.key(own)))
    };
    let host = ancestors(callee.node).nth(1).filter(|own| own.kind() != "translation_unit");
    let is_shared =
        |own: Node| is_here && (own == scope.function || ancestors(scope.function).any(|outer| outer == own));
    let names = children(callee.node)
        .into_iter()
        .skip(1)
        .flat_map(|own| variables(home, own))
        .map(|own| home.key(own));
    let hosted = host.filter(|own| !is_shared(*own)).map_or_else(Vec::new, |host| {
        let procedures = descendants(host).filter(|own| *own != callee.node).filter_map(|own| {
            crate::syntax::language::is_function(own).then(|| crate::syntax::defined_name(home.file, own))?
        });
        declared_in(home, host).into_iter().chain(procedures).collect()
    });
    let labels = |source: &Source, function: Node| {
        Vec::from_iter(
            descendants(function).filter(|own| own.kind().contains("label")).map(|own| source.key(own)),
        )
    };
    let (theirs, ours) = (imports(home, callee.node), imports(source, scope.function));
    let is_alike = theirs.iter().all(|own| ours.contains(own))
        && { names }.all(|name| own.own_names.contains(&name) || !hosted.contains(&name))
        && labels(home, callee.node).iter().all(|own| !labels(source, scope.function).contains(own));
    if is_alike { Ok(()) } else { Err(callee.refusal("its modules or labels are not the caller's")) }
}

pub(super) fn expand<'a, 't>(
    scope: &mut Scope,
    all: &[Source<'t>],
    callee: &'a Callee<'a>,
    call: Node<'t>,
    is_here: bool,
) -> Result<Expansion<'a>, Declined> {
    let (source, home, node) = (scope.source, callee.source, callee.node);
    let (head, mut statements) = (children(node)[0], children(node)[1..].to_vec());
    statements.retain(|own| !SPECIFICATIONS.contains(&own.kind()) && !own.kind().starts_with("end_"));
    statements.pop_if(|own| home.key(*own) == "return");
    let is_special = |own: &Node| {
        let kinds = "variable_modification common_statement data_statement equivalence_statement parameter_statement save_statement include_statement interface internal_procedures derived_type_definition namelist_statement entry_statement format_statement";
        kinds.split(' ').any(|kind| kind == own.kind())
    };
    let arguments =
        children(call).pop().filter(|own| own.kind() == "argument_list").map_or_else(Vec::new, children);
    let object = call.named_child(0).filter(|own| own.kind() == "derived_type_member_expression");
    if statements.iter().any(is_special)
        || arguments.len() != dummies(node).len()
        || object.is_some()
        || home.dialect.is_fixed_form != source.dialect.is_fixed_form
    {
        return Err(
            callee.refusal("it has optional arguments, is bound to a type, or declares more than variables")
        );
    }
    let (mut own, mut translation) =
        (Expansion::default(), Translation { callee, meanings: BTreeMap::new() });
    let declared = |key: &str| {
        declarations(node)
            .into_iter()
            .find(|own| name_in(own.declarator).is_some_and(|name| home.key(name) == key))
    };
    let kind = |own: Declared| own.declaration.child_by_field_name("type").map_or("", |own| home.of(own));
    let mut pairs = Vec::new();
    for (dummy, place) in dummies(node).into_iter().map(|own| home.key(own)).zip(0..) {
        let by_name = arguments.iter().find(|own| {
            own.kind() == "keyword_argument" && own.named_child(0).is_some_and(|own| source.key(own) == dummy)
        });
        let actual = by_name.and_then(|own| children(*own).pop()).unwrap_or(arguments[place]);
        let declared =
            declared(&dummy).ok_or_else(|| callee.refusal(&format!("`{dummy}` is not declared there")))?;
        pairs.push((dummy, declared, actual));
    }
    let changed = Vec::from_iter(
        pairs
            .iter()
            .filter(|(dummy, ..)| callee.sets(dummy))
            .filter_map(|(_, _, actual)| variables(source, *actual).first().map(|own| source.key(*own))),
    );
    // The bounds of the arrays are made of the scalars.
    pairs.sort_by_key(|(_, declared, _)| !shape(home, *declared).is_empty());
    for (dummy, declared, actual) in pairs {
        let (text, section) = (one_line(source, source.of(actual)), Section::of(all, actual));
        let is_variable = matches!(section, Ok(Some(_))) || is_name(&text);
        let is_steady = variables(source, actual)
            .iter()
            .skip(is_variable.into())
            .all(|own| !changed.contains(&source.key(*own)));
        let is_copy = declared.has_word(home, "value");
        let meaning = match shape(home, declared).is_empty() {
            _ if is_variable && !is_steady
                || declared.has_word(home, "optional")
                || section.as_ref().is_ok_and(|own| own.as_ref().is_some_and(|own| own.rank() > 0))
                    && shape(home, declared).is_empty() =>
            {
                None
            }
            true if !is_copy && (is_variable || actual.kind() == "number_literal") => {
                Some(Meaning::Scalar(text))
            }
            true if !is_copy && is_steady && declared.has_word(home, "integer") => {
                Some(Meaning::Scalar(tight(source.dialect, &text)))
            }
            true => {
                let name = scope.fresh(&dummy);
                scope.declare(kind(declared), &name);
                own.bindings.push(format!("{name} = {text}"));
                Some(Meaning::Scalar(name))
            }
            false => section?
                .filter(|_| !(declared.has_word(home, "allocatable") && declared.has_word(home, "out")))
                .and_then(|own| translation.array(declared, own, text)),
        };
        translation.meanings.insert(
            dummy.clone(),
            meaning.ok_or_else(|| {
                callee.refusal(&format!("what is passed as `{dummy}` has another shape, or may change"))
            })?,
        );
    }
    let named = children(head)
        .into_iter()
        .find(|own| own.kind() == "function_result")
        .and_then(|own| own.named_child(0));
    let result = (node.kind() == "function").then(|| named.map_or(callee.name.clone(), |own| home.key(own)));
    let prefix =
        result.clone().zip(head.child_by_field_name("type")).map(|(name, kind)| (name, home.of(kind), None));
    let locals = declarations(node)
        .into_iter()
        .filter_map(|own| Some((home.key(name_in(own.declarator)?), kind(own), Some(own))));
    for (key, kind, declared) in locals.chain(prefix) {
        if translation.meanings.contains_key(&key)
            || statements.iter().all(|own| mentions(home, *own, &key).is_empty())
        {
            continue;
        }
        let is_constant = declared.is_some_and(|own| own.has_word(home, "parameter"));
        let is_plain = |own: Declared| {
            shape(home, own).is_empty()
                && (is_constant
                    || own.declarator.kind() == "identifier"
                        && own.declaration.child_by_field_name("attribute").is_none())
        };
        let is_called = |own: &Node| {
            mentions(home, *own, &key)
                .iter()
                .any(|own| own.parent().is_some_and(|outer| outer.kind() == "call_expression"))
        };
        if !declared.is_none_or(is_plain) || statements.iter().any(is_called) {
            return Err(callee.refusal(&format!("`{key}` is no plain scalar there")));
        }
        let is_taken = !mentions(source, scope.function, &key).is_empty();
        let name = match result.as_ref() == Some(&key) && key == callee.name {
            true => scope.fresh("total"),
            false if key.len() == 1 && is_taken && kind.eq_ignore_ascii_case("integer") => {
                scope.fresh_index()
            }
            false => scope.fresh(&key),
        };
        match declared.filter(|_| is_constant).and_then(|own| children(own.declarator).pop()) {
            Some(value) => scope.declare(
                &format!("{kind}, {}", source.dialect.keyword("parameter")),
                &format!("{name} = {}", translation.text(value)?),
            ),
            None => scope.declare(kind, &name),
        }
        own.value = own.value.or((result.as_ref() == Some(&key)).then(|| name.clone()));
        translation.meanings.insert(key, Meaning::Scalar(name));
    }
    // With implicit types, a variable that the callee sets may be its own.
    let is_known = |name: &str| {
        translation.meanings.contains_key(name) || Declared::find(home, statements[0], name).is_some()
    };
    let mut set =
        callee.facts.uses.iter().filter(|each| each.is_scalar() && each.role != crate::syntax::Role::Read);
    if let Some(each) = set.find(|each| !is_known(each.name.split('%').next().unwrap_or_default())) {
        return Err(callee.refusal(&format!("`{}` is not declared there", each.name)));
    }
    own.edits = statements.iter().map(|own| translation.edits(*own)).collect::<Result<Vec<_>, _>>()?.concat();
    (own.own_names, own.statements) =
        (translation.meanings.into_keys().chain(declared_in(home, node)).collect(), statements);
    check_hosts(scope, callee, &own, is_here).map(|()| own)
}
