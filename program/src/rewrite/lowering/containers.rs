//! C++'s loop over a vector or an array, as the counted loop that it stands for.

use tree_sitter::Node;

use super::lines::prepended;
use super::names::{declared_in, is_place, kind_of, mentions, variables};
use crate::rewrite::declarations::name_in;
use crate::rewrite::scope::Scope;
use crate::rewrite::source::{Declined, Edit, Source, line_of};
use crate::syntax::language::descendants;

const INDEXED: [&str; 4] = ["vector", "array", "span", "valarray"];

/// Also through one alias.
fn has_subscript(all: &[Source], kind: &str) -> bool {
    let is_known = |kind: &str| {
        INDEXED.contains(&kind.trim_start_matches("std::").split('<').next().unwrap_or_default().trim())
    };
    let by_alias = |source: &Source| {
        descendants(source.file.tree.root_node()).any(|own| {
            let name = own.child_by_field_name(if own.kind() == "alias_declaration" {
                "name"
            } else {
                "declarator"
            });
            ["alias_declaration", "type_definition"].contains(&own.kind())
                && name.is_some_and(|name| source.of(name) == kind)
                && own.child_by_field_name("type").is_some_and(|own| is_known(source.of(own)))
        })
    };
    is_known(kind) || all.iter().any(by_alias)
}

/// Nothing for a loop of another kind.
pub(super) fn indexed(scope: &mut Scope, all: &[Source], node: Node) -> Result<Option<Vec<Edit>>, Declined> {
    let (source, field) = (scope.source, |name: &str| node.child_by_field_name(name));
    let Some(((declarator, container), body)) = field("declarator").zip(field("right")).zip(field("body"))
    else {
        return Ok(None);
    };
    let (name, inside) =
        (name_in(declarator).map(|own| source.key(own)).unwrap_or_default(), declared_in(source, body));
    let header = source.range(node.named_child(0).unwrap_or(node)).start..source.range(container).end;
    let is_plain = is_place(source, container)
        && kind_of(all, container).is_some_and(|kind| has_subscript(all, &kind))
        && variables(source, declarator).len() == 1
        && !inside.contains(&name)
        && variables(source, container).iter().all(|own| !inside.contains(&source.key(*own)))
        && !source.text[header.clone()].contains('\n');
    let (index, container) = (scope.fresh_index(), source.of(container));
    let element = format!("{container}[{index}]");
    let mut edits =
        vec![(header.clone(), format!("size_t {index} = 0; {index} < {container}.size(); {index}++"))];
    match declarator.kind() {
        "reference_declarator" if is_plain => {
            edits.extend(
                mentions(source, body, &name).into_iter().map(|own| (source.range(own), element.clone())),
            );
        }
        "identifier" if is_plain => {
            let copy = format!("{} = {element};", &source.text[header.start..source.range(declarator).end]);
            edits.extend(prepended(source, node, body, &[copy]));
        }
        _ => return Err(format!("the loop at line {} runs over what may have no subscript", line_of(node))),
    }
    Ok(Some(edits))
}
