//! Threads: their counts, each parallel loop's balance, true sharing, and data races.

use std::cmp::Reverse;

use serde_json::{Value, json};
use stridescope_analyzer::place::Place;
use stridescope_analyzer::threads::{Balance, Dependence, Thread, Threads, TrueSharing, numbered};
use stridescope_store::facts::Facts;

use crate::advice::short_place;
use crate::document::terminal::Screen;
use crate::document::{Block, Columns, Tone};
use crate::json_values::{by_level, place};
use crate::units::{count, shortened};
use crate::wording::{
    aside, cell, count_cell, left_out, miss_headings, or_dash, rough_share, sentence, warning,
};

/// The rows of each table, and the items of each list, in the terminal.
const BRIEF_ROWS: usize = 4;
const SOURCE_WIDTH: usize = 96;

/// Thread numbers start again in each process.
fn in_process(facts: &Facts, process: usize) -> String {
    if facts.processes.len() > 1 {
        format!(" of process {}", facts.processes[process].id)
    } else {
        String::new()
    }
}

fn counts(facts: &Facts, threads: &[Thread], limit: usize) -> Vec<Block> {
    let mut shown: Vec<&Thread> = threads.iter().collect();
    shown.sort_by_key(|thread| Reverse(thread.accesses));
    shown.truncate(limit);
    shown.sort_by_key(|thread| (thread.process, thread.number));
    let table = Columns::of(shown)
        .left("thread", |thread| format!("{}{}", thread.number, in_process(facts, thread.process)))
        .right("instructions", |thread| count_cell(thread.instructions))
        .only_if(threads.iter().any(|thread| thread.instructions.is_some()))
        .right(if facts.run.cache.is_some() { "accesses" } else { "samples" }, |thread| {
            count_cell(thread.accesses)
        })
        .each(miss_headings(facts, "miss"), |thread, level| count_cell(thread.misses.get(level).copied()));
    let mut blocks = vec![table.block()];
    blocks.extend(left_out(threads.len(), limit, "with fewer accesses"));
    blocks.extend(
        threads.iter().any(|thread| !thread.is_exact).then(|| aside("These are estimated from the rows.")),
    );
    blocks
}

fn loops(facts: &Facts, loops: &[Balance], limit: usize) -> Vec<Block> {
    let work = |balance: &Balance, end: usize| {
        count_cell(balance.imbalance.and(balance.extremes()).map(|ends| ends[end].1))
    };
    let table = Columns::of(loops.iter().take(limit))
        .left("parallel loop", |balance| short_place(&balance.place) + &in_process(facts, balance.process))
        .left("function", |balance| shortened(&or_dash(balance.place.function.as_ref()), 24))
        .right("threads", |balance| count_cell(balance.instructions.len() as u64))
        .right("of the instructions", |balance| cell(balance.share_of_run, rough_share))
        .right("least work", |balance| work(balance, 0))
        .right("most work", |balance| work(balance, 1))
        .right("imbalance", |balance| {
            let tone = if balance.is_uneven() { Tone::Warning } else { Tone::Plain };
            balance.imbalance.map_or("dynamic".into(), |idle| cell(idle, rough_share).toned(tone))
        });
    let uneven = loops.iter().filter(|balance| balance.is_uneven()).take(limit).filter_map(|balance| {
        let [(idlest, least), (busiest, most)] = balance.extremes()?;
        let cure = match balance.is_openmp {
            true => "Try `schedule(dynamic)` or smaller chunks.",
            false => "Unless they take their work from a queue, divide it more evenly.",
        };
        Some(warning(format!(
            "The threads of the loop at {} wait {} of the time: thread {busiest} runs {} instructions, and thread \
             {idlest} runs {}. {cure}",
            short_place(&balance.place),
            rough_share(balance.imbalance?),
            count(most),
            count(least),
        )))
    });
    let shown = (!loops.is_empty()).then(|| table.block());
    shown.into_iter().chain(left_out(loops.len(), limit, "with less work")).chain(uneven).collect()
}

pub(crate) fn dependence_sentence(facts: &Facts, found: &Dependence) -> String {
    let Dependence { writer, reader, data, write, read, .. } = found;
    let is_one_line = short_place(write) == short_place(read);
    format!(
        "Data race at {}: thread {writer}{} writes {data}, and thread {reader} reads it{}, with no \
         barrier, lock or atomic between them. The OpenMP region's result may depend on timing.",
        short_place(write),
        in_process(facts, found.process),
        if is_one_line { String::new() } else { format!(" at {}", short_place(read)) },
    )
}

fn dependence(facts: &Facts, found: &Dependence) -> Vec<Block> {
    let (text, Dependence { write, read, .. }) = (dependence_sentence(facts, found), found);
    let is_one_line = short_place(write) == short_place(read);
    let source = |place: &Place| {
        let text = facts.source_lines.get(place.file.as_ref()?)?.get(&place.line?)?;
        Some(format!("{} | {}\n", place.line?, shortened(text.trim(), SOURCE_WIDTH)))
    };
    let lines = [write, read].into_iter().take(if is_one_line { 1 } else { 2 });
    vec![Block::Paragraph(text, Tone::Bad), Block::Code(lines.filter_map(source).collect())]
}

fn true_sharing(sharing: &TrueSharing) -> Block {
    let text = format!(
        "True sharing at {}: threads {} share the line of {}, and use each other's bytes in about {} \
         {}updates. Padding cannot help; a reduction or a copy for each thread may.",
        short_place(&sharing.place),
        numbered(sharing.threads.iter().copied()),
        sharing.data,
        count(sharing.updates),
        if sharing.is_atomic { "atomic " } else { "" },
    );
    Block::Paragraph(text, Tone::Plain)
}

/// Nothing for a trace without several threads. Each table and list is cut to `limit`.
pub(crate) fn blocks(facts: &Facts, threads: &Threads, limit: usize) -> Vec<Block> {
    if threads.counts.is_empty() {
        return Vec::new();
    }
    let mut blocks: Vec<Block> =
        threads.dependences.iter().take(limit).flat_map(|found| dependence(facts, found)).collect();
    blocks.extend(left_out(threads.dependences.len(), limit, "dependences"));
    blocks.extend(counts(facts, &threads.counts, limit));
    blocks.extend(loops(facts, &threads.loops, limit));
    blocks.extend(threads.true_sharing.iter().take(limit).map(true_sharing));
    blocks.extend(threads.limits.iter().take(limit).map(|limit| aside(sentence(limit))));
    blocks
}

/// For the terminal; empty for a trace without several threads.
pub fn summary(facts: &Facts, threads: &Threads) -> String {
    let text = Screen::plain(crate::advice::WIDTH).blocks(&blocks(facts, threads, BRIEF_ROWS));
    if text.is_empty() { text } else { format!("Threads\n{text}") }
}

fn at_place(at: &Place, rest: Value) -> Value {
    [place(at), rest].into_iter().filter_map(|part| part.as_object().cloned()).flatten().collect()
}

/// The value of `threads` in the JSON of `analyze`; null for a trace without several threads.
pub fn json(facts: &Facts, threads: &Threads) -> Value {
    if threads.counts.is_empty() {
        return Value::Null;
    }
    let id = |process: usize| facts.processes[process].id;
    let counts = threads.counts.iter().map(|thread| {
        json!({
            "process": id(thread.process),
            "thread": thread.number,
            "accesses": thread.accesses,
            "misses": by_level(facts, &thread.misses),
            "tlb_misses": thread.tlb_misses,
            "instructions": thread.instructions,
            "exact": thread.is_exact,
        })
    });
    let loops = threads.loops.iter().map(|balance| {
        let work = balance
            .instructions
            .iter()
            .map(|(thread, work)| json!({ "thread": thread, "instructions": work }));
        let rest = json!({
            "process": id(balance.process),
            "openmp": balance.is_openmp,
            "runs": balance.runs,
            "share_of_run": balance.share_of_run,
            "imbalance": balance.imbalance,
            "work": Value::from_iter(work),
        });
        at_place(&balance.place, rest)
    });
    let true_sharing = threads.true_sharing.iter().map(|sharing| {
        let TrueSharing { data, threads, updates, is_atomic, .. } = sharing;
        at_place(
            &sharing.place,
            json!({ "data": data, "threads": threads, "updates": updates, "atomic": is_atomic }),
        )
    });
    let dependences = threads.dependences.iter().map(|found| {
        json!({
            "process": id(found.process),
            "write": at_place(&found.write, json!({ "thread": found.writer })),
            "read": at_place(&found.read, json!({ "thread": found.reader })),
            "data": found.data,
            "array": found.array.map(|array| &facts.arrays[array].name),
            "address": format!("{:#x}", found.address),
        })
    });
    json!({
        "counts": Value::from_iter(counts),
        "loops": Value::from_iter(loops),
        "true_sharing": Value::from_iter(true_sharing),
        "dependences": Value::from_iter(dependences),
        "limits": threads.limits,
    })
}
