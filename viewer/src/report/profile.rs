//! Where the time goes.

use stridescope_lab::sections::profile::{FunctionShare, HotLine, Hotspots, Profile, Source};

use super::{Context, Words};
use crate::document::{Block, Columns, Edge, Graph, Node, Tone};
use crate::units::{count, shortened};
use crate::wording::{
    aside, cell, code, counted, exact_cell, place, rough_share, sentence, share, source, time,
};

const MAX_ROWS: usize = 15;
const MAX_NODES: usize = 16;
const MAX_NAME_CHARACTERS: usize = 32;
/// Smaller shares are left out of the page.
const MIN_SHARE: f64 = 0.01;
/// With fewer samples, a share of a half is uncertain by more than a tenth.
const MIN_SAMPLES: u64 = 100;
const MIN_NODE_SHARE: f64 = 0.02;
const MIN_ASSEMBLY_SHARE: f64 = 0.05;

fn measure(profile: &Profile) -> &'static str {
    if profile.source == Source::Trace { "accesses" } else { "time" }
}

fn few_samples(profile: &Profile) -> Option<String> {
    profile.samples.filter(|samples| *samples < MIN_SAMPLES).map(|samples| counted(samples, "sample"))
}

/// `` `multiply`, with 97% of the time ``.
pub(super) fn hottest(profile: &Profile) -> Option<String> {
    let top = profile.functions.first().filter(|top| top.self_share > 0.0)?;
    let whole = few_samples(profile).map_or(format!("the {}", measure(profile)), |few| format!("only {few}"));
    Some(format!("{}, with {} of {whole}", code(&top.name, 60), rough_share(top.self_share)))
}

/// The call graph among some of the functions, with names of at most `width` characters.
pub(crate) fn graph(profile: &Profile, functions: &[usize], width: usize) -> Graph {
    let calls = |calls: Option<u64>| {
        calls.map(
            |calls| if calls < 100_000 { counted(calls, "call") } else { format!("{} calls", count(calls)) },
        )
    };
    let lines = |parts: &[Option<String>]| parts.iter().flatten().cloned().collect::<Vec<_>>().join("\n");
    let node = |function: &FunctionShare| {
        let name = shortened(&crate::units::printable(&function.name), width);
        let total = function.total_share.map(|total| format!("{} total", share(total)));
        let own = format!("{} self", share(function.self_share));
        Node { label: lines(&[Some(name), total, Some(own), calls(function.calls)]), heat: function.weight() }
    };
    let mut places = vec![None; profile.functions.len()];
    functions.iter().enumerate().for_each(|(place, function)| places[*function] = Some(place));
    let edges = profile.edges.iter().filter_map(|edge| {
        let label = lines(&[edge.share.map(share), calls(edge.calls)]);
        let heat = edge.share.unwrap_or(0.0);
        Some(Edge { from: places[edge.caller]?, to: places[edge.callee]?, label, heat })
    });
    let nodes = functions.iter().map(|index| node(&profile.functions[*index])).collect();
    Graph { nodes, edges: edges.collect() }
}

fn has_totals(profile: &Profile) -> bool {
    profile.functions.iter().any(|function| function.total_share.is_some())
}

fn flat(profile: &Profile) -> Block {
    let shown = profile.functions.iter().filter(|each| each.weight() >= MIN_SHARE || each.calls.is_some());
    Columns::of(shown.take(MAX_ROWS))
        .left("Function", |each| code(&each.name, 64))
        .right("Self", |each| cell(each.self_share, share))
        .right("Total", |each| cell(each.total_share, share))
        .only_if(has_totals(profile))
        .right("Self time", |each| cell(each.self_seconds, time))
        .only_if(profile.seconds.is_some())
        .right("Calls", |each| exact_cell(each.calls.map(|calls| calls as f64)))
        .only_if(profile.functions.iter().any(|each| each.calls.is_some()))
        .block()
}

fn call_graph(profile: &Profile) -> Vec<Block> {
    let chosen = profile.heaviest(MAX_NODES, MIN_NODE_SHARE);
    let edges =
        || profile.edges.iter().filter(|edge| chosen.contains(&edge.caller) && chosen.contains(&edge.callee));
    let is_joined = |index: &usize| edges().any(|edge| edge.caller == *index || edge.callee == *index);
    let joined: Vec<usize> = chosen.iter().copied().filter(is_joined).collect();
    let graph = graph(profile, &joined, MAX_NAME_CHARACTERS);
    if graph.edges.is_empty() {
        return Vec::new();
    }
    let measure = if has_totals(profile) { "share with what it calls" } else { "own share" };
    let legend = format!(
        "From blue to red by a function's {measure}. `stridescope export --format dot` writes the whole graph."
    );
    vec![Block::Heading("Call graph".into()), Block::Graph(graph), aside(legend)]
}

fn assembly(line: &HotLine) -> String {
    let instructions = line.assembly.iter().map(|each| {
        let gap = if each.follows_gap { "            ...\n" } else { "" };
        let (share, remark) = match each.share {
            Some(part) => (if part > 0.0 { share(part) } else { String::new() }, ""),
            None => (String::new(), "; of another line"),
        };
        format!("{}\n", format!("{gap}{share:>6} {:>8}  {:44} {remark}", each.address, each.text).trim_end())
    });
    let (at, text) = (place(&line.file, line.line), line.text.as_deref().unwrap_or_default());
    format!("{at}  {text}\n\n{}", instructions.collect::<String>())
}

fn hot_lines(profile: &Profile) -> Vec<Block> {
    let lines: Vec<&HotLine> =
        profile.lines.iter().filter(|line| line.share >= MIN_SHARE).take(MAX_ROWS / 2).collect();
    if lines.is_empty() {
        return Vec::from_iter(
            (profile.source == Source::Perf)
                .then(|| aside("No hot line is known; building with -g names the lines of your own code.")),
        );
    }
    let table = Columns::of(&lines)
        .left("Line", |line| place(&line.file, line.line))
        .right("Share", |line| cell(line.share, share))
        .left("Source", |line| source(line.text.as_deref(), 76));
    let mut blocks = vec![Block::Heading("Hot lines".into()), table.block()];
    let with_assembly = lines
        .iter()
        .enumerate()
        .filter(|(rank, line)| !line.assembly.is_empty() && (*rank == 0 || line.share >= MIN_ASSEMBLY_SHARE));
    blocks.extend(with_assembly.map(|(_, line)| Block::Code(assembly(line))));
    blocks.extend((blocks.len() > 2).then(|| aside("A sample lands just after the instruction that was slow, so look at the one above a large share.")));
    blocks
}

fn method(profile: &Profile, has_counts: bool) -> Block {
    let seconds = time(profile.seconds.unwrap_or(0.0));
    aside(match profile.source {
        Source::Perf => format!(
            "{} of perf's cpu-clock, over {seconds} of CPU time in all threads. Only the first thread's calls start at the main program.{}",
            counted(profile.samples.unwrap_or(0), "sample"),
            if has_counts { " Call counts are gprof's, from a run on one thread." } else { "" }
        ),
        Source::Gprof => format!(
            "gprof measured {seconds}{}. It sees neither shared libraries nor any thread but the first, and shares out a function's time by its calls.",
            profile.samples.map_or(String::new(), |samples| format!(", in {}", counted(samples, "sample")))
        ),
        _ => "Shares of the memory accesses in the trace. `stridescope study -- PROGRAM ARGS` profiles the time.".into(),
    })
}

pub(super) fn words(_: Context, Hotspots { main, gprof, notes, .. }: &Hotspots) -> Words {
    let line = main.lines.first().filter(|line| line.share >= MIN_ASSEMBLY_SHARE);
    let line = line.map_or(String::new(), |line| {
        let at = place(&line.file, line.line);
        format!(", and the hottest line is {at}, with {}", rough_share(line.share))
    });
    let (conclusion, tone) = match hottest(main) {
        Some(function) if few_samples(main).is_some() => (
            format!(
                "The hottest function seems to be {function}{line}. That is too few to rank by; profile a longer run."
            ),
            Tone::Warning,
        ),
        Some(function) => (format!("The hottest function is {function}{line}."), Tone::Plain),
        None => ("The run was too short for gprof to measure any time.".into(), Tone::Warning),
    };
    let mut blocks =
        [vec![flat(main), method(main, gprof.is_some())], call_graph(main), hot_lines(main)].concat();
    if let Some(gprof) = gprof {
        blocks.extend([Block::Heading("By gprof".into()), flat(gprof), method(gprof, false)]);
        let graph = call_graph(gprof).into_iter().filter(|block| matches!(block, Block::Graph(_)));
        blocks.extend(graph.map(|graph| Block::Details("gprof's call graph".into(), vec![graph])));
    }
    blocks.extend(notes.iter().map(|note| aside(sentence(note))));
    (conclusion, tone, blocks)
}
