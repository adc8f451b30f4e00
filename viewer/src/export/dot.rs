//! The call graph in Graphviz's language.

use std::io::Write;

use stridescope_lab::sections::profile;
use stridescope_store::TraceFile;

use super::ExportError;
use crate::document::placement::{EDGE_BRIGHTNESS, hex_colour};

const MAX_NAME_CHARACTERS: usize = 120;

/// In a label, Graphviz gives a meaning to backslashes and to HTML's entities.
fn quoted(text: &str) -> String {
    format!(
        "\"{}\"",
        text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace('\n', "\\n")
    )
}

pub(super) fn write(file: &TraceFile, out: &mut dyn Write) -> Result<(), ExportError> {
    let profile = profile::best(file).map_err(ExportError::Read)?.map_err(|reason| {
        let path = file.path().display();
        ExportError::Unsuited(format!(
            "{path} has no profile ({reason}); `stridescope study --only profile` takes one"
        ))
    })?;
    let graph =
        crate::report::profile::graph(&profile, &profile.heaviest(usize::MAX, 0.0), MAX_NAME_CHARACTERS);
    writeln!(out, "digraph profile {{")?;
    writeln!(out, "  node [shape=box, style=\"filled,rounded\", fontname=\"sans-serif\"];")?;
    writeln!(out, "  edge [fontname=\"sans-serif\"];")?;
    for (index, node) in graph.nodes.iter().enumerate() {
        writeln!(
            out,
            "  n{index} [label={}, fillcolor=\"{}\"];",
            quoted(&node.label),
            hex_colour(node.heat, 1.0)
        )?;
    }
    for edge in &graph.edges {
        let (label, colour, width) =
            (quoted(&edge.label), hex_colour(edge.heat, EDGE_BRIGHTNESS), 1.0 + 2.0 * edge.heat);
        writeln!(
            out,
            "  n{} -> n{} [label={label}, color=\"{colour}\", penwidth={width:.1}];",
            edge.from, edge.to
        )?;
    }
    Ok(writeln!(out, "}}")?)
}
