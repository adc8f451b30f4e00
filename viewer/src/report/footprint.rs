//! The program's size, and its structs.

use stridescope_lab::sections::footprint::{Footprint, Struct};
use stridescope_store::study::Plan;

use super::{Context, Words};
use crate::document::{Block, Columns, Tone};
use crate::units::bytes;
use crate::wording::{aside, bytes_cell, cell, code, counted, exact_cell, listed, properties, share};

const MAX_LAYOUTS: usize = 4;
const MAX_USERS: usize = 3;

fn layout(each: &Struct) -> [Block; 2] {
    let mut text = "offset   size  member\n".to_owned();
    for (index, member) in each.members.iter().enumerate() {
        text += &format!("{:>6} {:>6}  {}\n", member.offset_bytes, member.size_bytes, member.name);
        if member.unused_bytes_after > 0 {
            let kind = if index + 1 == each.members.len() { "padding" } else { "hole" };
            text += &format!("{:>13}  -- {kind} --\n", member.unused_bytes_after);
        }
    }
    let cure = match each.better_order.is_empty() {
        true => "has unused bytes, but is not known to shrink in another order".into(),
        false => format!(
            "would take {} bytes, not {}, in the order {}",
            each.reordered_bytes,
            each.size_bytes,
            code(&each.better_order.join(", "), 400)
        ),
    };
    let proviso = match each.has_many_instances {
        _ if each.better_order.is_empty() => "",
        Some(true) => "",
        Some(false) => ", but the run showed too few of them for that to matter",
        None => ", which matters only if there are many of them",
    };
    [Block::Paragraph(format!("{} {cure}{proviso}:", code(&each.name, 80)), Tone::Plain), Block::Code(text)]
}

fn structs(all: &[Struct]) -> Vec<Block> {
    let reordered = |each: &Struct| {
        let smaller = (!each.better_order.is_empty()).then_some(each.reordered_bytes as f64);
        exact_cell(smaller).toned(if each.is_worth_reordering() { Tone::Warning } else { Tone::Muted })
    };
    let users =
        |each: &Struct| Vec::from_iter(each.used_by.iter().take(MAX_USERS).map(|name| code(name, 30)));
    let table = Columns::of(all)
        .left("Struct", |each| code(&each.name, 40))
        .right("Bytes", |each| exact_cell(each.size_bytes as f64))
        .right("Holes", |each| exact_cell(each.hole_bytes as f64))
        .right("Padding", |each| exact_cell(each.padding_bytes as f64))
        .right("Reordered", reordered)
        .right("Share", |each| cell(each.share, share))
        .left("Used by", |each| users(each).join(", "));
    let wasteful = all.iter().filter(|each| each.hole_bytes > 0 || each.padding_bytes > 0).take(MAX_LAYOUTS);
    let start = [
        Block::Heading("Hot structs".into()),
        table.block(),
        aside(
            "A struct's share is that of the functions which have a variable leading to it, or of the globals which hold it.",
        ),
    ];
    start.into_iter().chain(wasteful.flat_map(layout)).collect()
}

pub(super) fn words(context: Context, footprint: &Footprint) -> Words {
    let parts = footprint.parts.map_or(String::new(), |parts| {
        let [code, data, debug] = [parts.code_bytes, parts.data_bytes, parts.debug_bytes].map(bytes);
        format!(": {code} of code, {data} of data and {debug} of debug information")
    });
    let mut blocks = vec![properties([
        ("Program file", footprint.binary_bytes.map(|size| bytes(size) + &parts)),
        ("Zeroed static data", footprint.parts.map(|parts| bytes(parts.zeroed_bytes))),
        ("Peak resident memory", footprint.peak_bytes.map(|peak| bytes(peak) + &context.at(Plan::reference))),
    ])];
    let libraries = Columns::of(&footprint.libraries)
        .left("Library", |library| code(&library.name, 40))
        .right("Size", |library| bytes_cell(library.bytes))
        .left("File", |library| library.path.as_deref().unwrap_or("not found"));
    blocks.extend((!footprint.libraries.is_empty()).then(|| libraries.block()));
    blocks.extend(match footprint.structs.as_deref() {
        None => vec![aside("The program has no debug information; building with -g would show its structs.")],
        Some([]) => vec![aside("The hot code uses no struct of the program's own.")],
        Some(all) => structs(all),
    });
    let loose = footprint.structs.iter().flatten().find(|each| each.is_worth_reordering());
    let libraries = counted(footprint.libraries.len(), "library").replace("ys", "ies");
    let clauses = [
        footprint.binary_bytes.map(|size| format!("takes {} on disk", bytes(size))),
        footprint.parts.map(|_| format!("loads {libraries}")),
        footprint.peak_bytes.map(|peak| format!("needs {} of memory", bytes(peak))),
    ];
    let waste = loose.map_or(String::new(), |Struct { name, size_bytes, reordered_bytes, .. }| {
        format!("; {} could shrink from {size_bytes} to {reordered_bytes} bytes", code(name, 60))
    });
    let clauses = listed(clauses.into_iter().flatten());
    let conclusion = if clauses.is_empty() { clauses } else { format!("The program {clauses}{waste}.") };
    (conclusion, loose.map_or(Tone::Plain, |_| Tone::Warning), blocks)
}
