//! Rust's `enumerate` over a slice, as the range loop that it stands for.

use tree_sitter::Node;

use super::recipe::Step;
use super::source::{Source, edited};
use super::sum::tight;
use super::tokens::is_name;
use crate::syntax::language::children;

/// The receiver, the name and the arguments of a method's call.
fn method<'t>(source: &Source<'t>, node: Node<'t>) -> Option<(Node<'t>, &'t str, Vec<Node<'t>>)> {
    let callee = node.child_by_field_name("function")?;
    let (receiver, name) = (callee.child_by_field_name("value")?, callee.child_by_field_name("field")?);
    Some((receiver, source.of(name), children(node.child_by_field_name("arguments")?)))
}

/// The file with each such loop of a nest indexed and every line in its place, and the steps that then find each element.
pub(super) fn indexed<'t>(source: &Source<'t>, nest: &[Node<'t>]) -> Option<(String, Vec<Step>)> {
    let (mut edits, mut steps, mut lengths) = (Vec::new(), Vec::new(), Vec::<(&str, String)>::new());
    for (level, node) in nest.iter().enumerate() {
        let [pattern, value, body] = ["pattern", "value", "body"].map(|own| node.child_by_field_name(own));
        let Some((iterator, "enumerate", _)) = method(source, value?) else { continue };
        let ([index, item], (slice, name, arguments)) =
            (<[Node; 2]>::try_from(children(pattern?)).ok()?, method(source, iterator)?);
        let [index, item, slice] = [index, item, slice].map(|own| source.of(own));
        let known = lengths.iter().find(|(own, _)| *own == slice).map(|(_, length)| length.clone());
        let (length, borrow) =
            (known.unwrap_or(format!("{slice}.len()")), if name.ends_with("_mut") { "&mut " } else { "&" });
        let (end, element) = match (name.trim_end_matches("_mut"), &arguments[..]) {
            ("iter", []) => (length, index.to_owned()),
            ("chunks_exact", [size]) => {
                let size = tight(source.dialect, source.of(*size));
                lengths.push((item, size.clone()));
                (format!("{length} / {size}"), format!("{index} * {size}..({index} + 1) * {size}"))
            }
            _ => return None,
        };
        let (name, binding) = match item.strip_prefix('&') {
            Some(name) => (name, format!("let {name} = {slice}[{element}];")),
            None => (item, format!("let {item} = {borrow}{slice}[{element}];")),
        };
        let (header, brace) =
            (source.range(pattern?).start..source.range(value?).end, source.range(body?).start + 1);
        (is_name(name) && is_name(index) && !source.text[header.clone()].contains('\n')).then_some(())?;
        edits.extend([(header, format!("{index} in 0..{end}")), (brace..brace, format!(" {binding}"))]);
        steps.extend((level + 1 < nest.len()).then(|| Step::Compute(name.into())));
    }
    (!edits.is_empty()).then(|| (edited(source.text, edits), steps))
}
