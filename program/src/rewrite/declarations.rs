//! Reads a declaration, and finds the one that a name refers to.

use tree_sitter::Node;

use super::source::{Source, ancestors};
use super::tree::Declarator;
use crate::syntax::language::{Language, children, descendants, is_function};

/// Where a variable is declared.
#[derive(Clone, Copy)]
pub(super) struct Declared<'t> {
    pub(super) declaration: Node<'t>,
    pub(super) declarator: Node<'t>,
}

pub(super) fn declarators(declaration: Node) -> Vec<Node> {
    declaration.children_by_field_name("declarator", &mut declaration.walk()).collect()
}

pub(super) fn name_in(declarator: Node) -> Option<Node> {
    descendants(declarator).find(|own| own.kind() == "identifier")
}

impl<'t> Declared<'t> {
    /// The nearest before a place.
    pub(super) fn find(source: &Source, place: Node<'t>, name: &str) -> Option<Self> {
        let (key, start) = (source.dialect.key(name), place.start_byte());
        ancestors(place).find_map(|scope| {
            let parameters = scope.child_by_field_name("declarator").filter(|_| is_function(scope));
            let all = parameters.into_iter().flat_map(descendants).chain(children(scope));
            let is_declaration = |own: &Node| {
                ["declaration", "parameter_declaration", "variable_declaration"].contains(&own.kind())
                    && own.start_byte() < start
            };
            let each = all.filter(is_declaration).flat_map(|declaration| {
                declarators(declaration).into_iter().map(move |declarator| Self { declaration, declarator })
            });
            each.filter(|own| name_in(own.declarator).is_some_and(|name| source.key(name) == key)).last()
        })
    }

    pub(super) fn has_word(self, source: &Source, word: &str) -> bool {
        let first = declarators(self.declaration).first().map_or(0, |own| source.range(*own).start);
        source.dialect.mentions(&source.text[source.range(self.declaration).start..first], word)
    }

    /// Without its first value.
    pub(super) fn target(self) -> Node<'t> {
        let inner = self.declarator.named_child(0).filter(|_| self.declarator.kind() == "init_declarator");
        inner.unwrap_or(self.declarator)
    }

    /// The type of a scalar, for a variable that may change.
    pub(super) fn kind(self, source: &Source) -> Option<String> {
        let (base, mut target, mut stars) =
            (source.of(self.declaration.child_by_field_name("type")?), self.target(), 0);
        while target.kind() == "pointer_declarator" {
            (target, stars) = (target.child_by_field_name("declarator")?, stars + 1);
        }
        let is_plain = target.kind() == "identifier"
            && base != "auto"
            && !["dimension", "pointer", "allocatable", "volatile"]
                .iter()
                .any(|word| self.has_word(source, word));
        let constant = if stars > 0 && self.has_word(source, "const") { "const " } else { "" };
        is_plain.then(|| format!("{constant}{base} {}", "*".repeat(stars)).trim_end().into())
    }

    /// Whether it ends with the call of its function, and no caller sees it.
    pub(super) fn is_automatic(self, source: &Source, function: Node) -> bool {
        let is_inside = ancestors(self.declaration).any(|own| own == function);
        let is_kept = ["static", "extern", "save"].iter().any(|word| self.has_word(source, word));
        let Some(name) = name_in(self.declarator).map(|own| source.of(own)) else { return false };
        let is_shared = match source.dialect.language {
            Language::Fortran => {
                let kinds = ["_statement", "internal_procedures"];
                let shares = |own: &Node| {
                    ["subroutine", "function", "common", "save", "equivalence", "namelist"]
                        .iter()
                        .any(|word| own.kind().strip_suffix(kinds[0]) == Some(word))
                        || own.kind() == kinds[1]
                };
                self.declarator != self.target()
                    || children(function)
                        .into_iter()
                        .filter(shares)
                        .any(|own| source.dialect.mentions(source.of(own), name))
            }
            _ => self.target().kind() == "reference_declarator",
        };
        is_inside && !is_kept && !is_shared
    }
}

/// What a statement declares.
pub(super) fn read(source: &Source, node: Node) -> Vec<Declarator> {
    let text = |node: Option<Node>| node.map(|own| source.of(own).to_owned());
    match node.kind() {
        "declaration" => {
            let all = declarators(node);
            let specifiers =
                &source.text[source.range(node).start..source.range(*all.first().unwrap_or(&node)).start];
            let one = |declarator: Node| {
                let own = Declared { declaration: node, declarator };
                let value = declarator.child_by_field_name("value");
                // `T x(1)` and `T x{}` set a scalar as an assignment would.
                let is_list = |own: &Node| ["initializer_list", "argument_list"].contains(&own.kind());
                let has_sign =
                    source.of(declarator)[source.of(own.target()).len()..].trim_start().starts_with('=');
                let is_assigned = has_sign
                    || value.is_some_and(|list| {
                        is_list(&list) && children(list).len() < 2 && own.kind(source).is_some()
                    });
                let value = value
                    .map(|list| children(list).pop().filter(|_| !has_sign && is_list(&list)).unwrap_or(list));
                Some(Declarator {
                    name: text(name_in(declarator))?,
                    head: format!(
                        "{specifiers}{}",
                        source.of(if is_assigned { own.target() } else { declarator })
                    ),
                    value: text(value.filter(|_| is_assigned)),
                    kind: own
                        .kind(source)
                        .filter(|_| (is_assigned || value.is_none()) && !own.has_word(source, "static")),
                })
            };
            all.into_iter().filter_map(one).collect()
        }
        "let_declaration" => {
            let [pattern, kind, value] =
                ["pattern", "type", "value"].map(|own| node.child_by_field_name(own));
            let one = |pattern: Node, head: String, value: Option<Node>, kind: Option<Node>| {
                let kind = Some(text(kind).unwrap_or_default());
                Some(Declarator { name: text(name_in(pattern))?, head, value: text(value), kind })
            };
            let Some(pattern) = pattern else { return Vec::new() };
            let names = source.file.names_in(pattern);
            let values = value.filter(|own| own.kind() == "tuple_expression" && kind.is_none()).map(children);
            match values.filter(|all| all.len() == names.len() && pattern.kind() == "tuple_pattern") {
                Some(values) => (children(pattern).into_iter().zip(values))
                    .filter_map(|(own, value)| one(own, format!("let {}", source.of(own)), Some(value), None))
                    .collect(),
                None if pattern.kind() == "identifier" => {
                    let head =
                        &source.text[source.range(node).start..source.range(kind.unwrap_or(pattern)).end];
                    Vec::from_iter(one(pattern, head.into(), value, kind))
                }
                None => names
                    .into_iter()
                    .map(|name| Declarator { name, head: String::new(), value: None, kind: None })
                    .collect(),
            }
        }
        _ => Vec::new(),
    }
}
