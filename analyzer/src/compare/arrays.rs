//! Which arrays are the same. Their names hold line numbers, which edits move, so the names alone do not say.

use rustc_hash::FxHashMap;
use stridescope_store::facts::{ArrayKind, Facts, file_name};

use super::ArrayRow;
use super::functions::{bare_name, is_address};
use super::source::{Position, Sources};

/// Smaller arrays have equal sizes by chance.
const MIN_TELLING_BYTES: u64 = 4096;

/// What is known of an array. A rule keeps some of it, and pairs the arrays that are then equal.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Clues<'c> {
    kind: ArrayKind,
    name: Option<&'c str>,
    /// The name without its source positions.
    stem: Option<&'c str>,
    variable: Option<&'c str>,
    function: Option<&'c str>,
    position: Option<Position>,
    bytes: Option<u64>,
}

type Rule = for<'c> fn(&Clues<'c>) -> Option<Clues<'c>>;

fn kind<'c>(clues: &Clues<'c>) -> Clues<'c> {
    Clues { kind: clues.kind, ..Clues::default() }
}

/// The surest first.
const RULES: [Rule; 8] = [
    |all| Some(Clues { name: None, position: None, ..all.clone() }),
    |all| Some(Clues { stem: all.stem, function: all.function, ..kind(all) }),
    |all| Some(Clues { position: Some(all.position?), bytes: all.bytes, ..kind(all) }),
    |all| Some(Clues { position: Some(all.position?), ..kind(all) }),
    |all| Some(Clues { name: all.name, ..kind(all) }),
    |all| Some(Clues { function: Some(all.function?), bytes: all.bytes, ..kind(all) }),
    |all| Some(Clues { variable: Some(all.variable?), ..kind(all) }),
    |all| Some(Clues { bytes: Some(all.bytes.filter(|bytes| *bytes >= MIN_TELLING_BYTES)?), ..kind(all) }),
];

fn stem(name: &str, program: Option<&str>) -> String {
    let is_position = |word: &str| {
        word.rsplit_once(':').is_some_and(|(_, line)| line.trim_end_matches(')').parse::<u32>().is_ok())
    };
    let words = name.split(' ').enumerate().filter(|(at, word)| *at == 0 || Some(*word) != program);
    words
        .map(|(_, word)| word)
        .filter(|word| !is_position(word) && !is_address(word))
        .collect::<Vec<_>>()
        .join(" ")
}

/// The rows, still without measures.
pub(super) fn identify(all: &[&Facts], sources: &Sources) -> Vec<ArrayRow> {
    let texts = |facts: &&Facts| -> Vec<(String, Option<String>)> {
        let texts = facts.arrays.iter().map(|array| {
            let function = array.location.and_then(|at| facts.locations[at].function.as_deref());
            (
                stem(&array.name, Some(file_name(&facts.processes[array.process].program))),
                function.filter(|name| !is_address(name)).map(bare_name),
            )
        });
        texts.collect()
    };
    let texts: Vec<_> = all.iter().map(texts).collect();
    let (mut rows, mut row_clues): (Vec<ArrayRow>, Vec<Clues>) = (Vec::new(), Vec::new());
    for (trace, facts) in all.iter().enumerate() {
        let location = |index: usize| facts.arrays[index].location.map(|at| &facts.locations[at]);
        let clues_of = |index: usize| Clues {
            kind: facts.arrays[index].kind,
            name: Some(&facts.arrays[index].name),
            stem: Some(&texts[trace][index].0),
            variable: facts.arrays[index].variable.as_deref(),
            function: texts[trace][index].1.as_deref(),
            position: location(index).and_then(|at| sources.position(trace, at.file.as_deref(), at.line)),
            bytes: Some(facts.arrays[index].bytes),
        };
        // Arrays that look alike are paired in the order of the source.
        let mut unpaired: Vec<(usize, Clues)> =
            (0..facts.arrays.len()).map(|index| (index, clues_of(index))).collect();
        unpaired.sort_by_key(|(index, _)| {
            (facts.arrays[*index].process, location(*index).map(|at| (at.line, at.column)))
        });
        for rule in RULES {
            let mut alike: FxHashMap<Clues, [Vec<usize>; 2]> = FxHashMap::default();
            for (row, clues) in
                row_clues.iter().enumerate().filter(|(row, _)| rows[*row].indexes[trace].is_none())
            {
                rule(clues).into_iter().for_each(|key| alike.entry(key).or_default()[0].push(row));
            }
            for (index, clues) in &unpaired {
                rule(clues).into_iter().for_each(|key| alike.entry(key).or_default()[1].push(*index));
            }
            let mut is_paired = vec![false; facts.arrays.len()];
            for [known, new] in alike.into_values().filter(|[known, new]| known.len() == new.len()) {
                for (row, index) in known.into_iter().zip(new) {
                    (rows[row].indexes[trace], is_paired[index]) = (Some(index), true);
                }
            }
            unpaired.retain(|(index, _)| !is_paired[*index]);
        }
        for (index, clues) in unpaired {
            let indexes = (0..all.len()).map(|other| (other == trace).then_some(index)).collect();
            let name = facts.arrays[index].name.clone();
            rows.push(ArrayRow {
                name,
                kind: clues.kind,
                indexes,
                sizes_bytes: Vec::new(),
                measures: Vec::new(),
            });
            row_clues.push(clues);
        }
    }
    for row in &mut rows {
        row.sizes_bytes =
            row.indexes.iter().zip(all).map(|(index, facts)| Some(facts.arrays[(*index)?].bytes)).collect();
    }
    rows
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_stem_has_no_line_numbers_and_no_program_name() {
        let names = ["b (matmul.c:31)", "heap at a.c:2 via b.c:9", "data of old", "old", "stack of thread 2"];
        let stems = names.map(|name| super::stem(name, Some("old")));
        assert_eq!(stems, ["b", "heap at via", "data of", "old", "stack of thread 2"]);
    }
}
