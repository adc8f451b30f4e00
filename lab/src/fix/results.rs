//! What a run prints and writes, and whether another run's is the same.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use stridescope_analyzer::outputs::{Clocks, Expected, Tolerance};

use crate::experiment::Outcome;

/// A longer file is compared byte for byte.
pub(super) const MAX_TEXT_BYTES: usize = 32 << 20;
/// So much text is a result even if it has no number.
const MIN_WORDY_BYTES: usize = 200;
const SHOWN_CHARS: usize = 100;

#[derive(Debug, Clone, PartialEq)]
enum Content {
    Text(String),
    /// Their number and their checksum.
    Bytes(u64, u32),
}

pub(super) struct Results {
    /// By the name to show: the two outputs, and each file.
    parts: BTreeMap<String, Content>,
    seconds: (f64, f64),
}

/// Something that differs between runs of the original.
#[derive(Debug, Clone, PartialEq)]
pub struct Unsteady {
    pub part: String,
    /// Its number and text. `None` for a whole file.
    pub line: Option<(usize, String)>,
}

/// Several runs of the original.
pub(super) struct Reference {
    runs: Vec<Results>,
    /// Without one, results must be the same to the last digit unless a sum is reordered.
    tolerance: Option<f64>,
    ignored: Vec<String>,
}

fn content(path: &Path) -> io::Result<Content> {
    if path.metadata()?.len() < MAX_TEXT_BYTES as u64
        && let Some(text) = std::fs::read_to_string(path).ok().filter(|own| !own.contains('\0'))
    {
        return Ok(Content::Text(text));
    }
    let (mut file, mut sum, mut length) = (BufReader::new(File::open(path)?), crc32fast::Hasher::new(), 0);
    while let piece @ [_, ..] = file.fill_buf()? {
        sum.update(piece);
        let count = piece.len();
        (length, ()) = (length + count as u64, file.consume(count));
    }
    Ok(Content::Bytes(length, sum.finalize()))
}

impl Results {
    /// Each file comes with its name.
    pub(super) fn of<'p>(outcome: &Outcome, files: impl Iterator<Item = (String, &'p Path)>) -> Self {
        let outputs = [("the output", &outcome.stdout), ("the error output", &outcome.stderr)];
        let outputs = outputs.map(|(name, own)| (name.to_owned(), Content::Text(own.text())));
        let files = files
            .filter(|(_, path)| path.is_file())
            .filter_map(|(name, path)| Some((name, content(path).ok()?)));
        Self {
            parts: outputs.into_iter().chain(files).collect(),
            seconds: (outcome.wall_seconds, outcome.cpu_seconds),
        }
    }

    pub(super) fn seconds(&self) -> f64 {
        self.seconds.0
    }
}

impl Reference {
    pub(super) fn new(runs: Vec<Results>, tolerance: Option<f64>, ignored: Vec<String>) -> Self {
        Self { runs, tolerance, ignored }
    }

    /// Of the fastest run.
    pub(super) fn seconds(&self) -> f64 {
        self.runs.iter().map(Results::seconds).fold(f64::MAX, f64::min)
    }

    fn versions(&self, name: &str) -> Option<Vec<&Content>> {
        self.runs.iter().map(|own| own.parts.get(name)).collect()
    }

    fn expected(&self, name: &str, relative: f64) -> Option<Expected> {
        let texts = self
            .versions(name)?
            .into_iter()
            .map(|own| if let Content::Text(text) = own { Some(text) } else { None });
        let texts: Vec<&String> = texts.collect::<Option<_>>()?;
        let tolerance = Tolerance {
            relative,
            ignored: self.ignored.clone(),
            covers_whole_numbers: self.tolerance > Some(0.0),
            absolute: 0.0,
        };
        Some(Expected::new(&texts, &tolerance).taking(Clocks::of(self.runs.iter().map(|own| own.seconds))))
    }

    fn loose(&self) -> f64 {
        self.tolerance.unwrap_or(Tolerance::default().relative)
    }

    fn is_steady(&self, name: &str) -> bool {
        self.versions(name).is_some_and(|all| all.iter().all(|own| *own == all[0]))
    }

    /// What is left out of the comparison, and whether any result is left in.
    pub(super) fn coverage(&self) -> (Vec<Unsteady>, bool) {
        let is_result =
            |text: &str| text.len() > MIN_WORDY_BYTES || text.contains(|own: char| own.is_ascii_digit());
        let (mut all, mut is_checked) = (Vec::new(), false);
        for (name, own) in &self.runs[0].parts {
            let unsteady = |line| Unsteady { part: name.clone(), line };
            match own {
                Content::Text(text) if self.is_steady(name) && self.ignored.is_empty() => {
                    is_checked |= is_result(text)
                }
                Content::Bytes(..) if self.is_steady(name) => is_checked = true,
                _ if let Some(expected) = self.expected(name, self.loose()) => {
                    let (changing, steady): (Vec<_>, Vec<_>) =
                        expected.lines().partition(|(.., changes)| *changes);
                    is_checked |= is_result(&steady.iter().map(|(_, text, _)| *text).collect::<String>());
                    all.extend(
                        changing
                            .into_iter()
                            .map(|(number, text, _)| unsteady(Some((number, text.trim().into())))),
                    );
                }
                _ => all.push(unsteady(None)),
            }
        }
        (all, is_checked)
    }

    /// The first difference, in words.
    pub(super) fn difference(&self, results: &Results, may_round: bool) -> Option<String> {
        let differs = |(name, own): (&String, &Content)| {
            self.versions(name)?;
            let text = match results.parts.get(name) {
                None => return Some(format!("{name} is not written")),
                Some(found) if found == own => return None,
                Some(Content::Text(text)) if matches!(own, Content::Text(_)) => text,
                Some(_) => return self.is_steady(name).then(|| format!("{name} has other bytes")),
            };
            // A result that varies in its last digits is still checked by the looser one.
            let tolerances = [Some(self.loose()), (!may_round && self.tolerance.is_none()).then_some(0.0)];
            let judge = |relative| {
                self.expected(name, relative)?
                    .judge(&[text], Clocks::of([results.seconds]), None)
                    .difference()
                    .cloned()
            };
            let first = tolerances.into_iter().flatten().find_map(judge)?;
            let shown = |line: Option<String>| {
                line.map_or("nothing".into(), |own| {
                    format!("`{}`", own.trim().chars().take(SHOWN_CHARS).collect::<String>())
                })
            };
            Some(format!(
                "line {} of {name} is {}, and was {}",
                first.line,
                shown(first.found),
                shown(first.expected)
            ))
        };
        let has_fixed_names = self.runs.iter().all(|own| own.parts.keys().eq(self.runs[0].parts.keys()));
        let new = results.parts.keys().find(|own| has_fixed_names && !self.runs[0].parts.contains_key(*own));
        self.runs[0].parts.iter().find_map(differs).or(new.map(|name| format!("{name} is written too")))
    }
}
