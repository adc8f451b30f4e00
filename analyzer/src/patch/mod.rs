//! Findings as edits of source files, and those as a patch.

mod context;
mod text;
mod unified;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

pub use stridescope_program::rewrite::Declined;
use stridescope_program::rewrite::Extent;
use stridescope_store::facts::Facts;

use crate::advice::source::excerpt;
use crate::advice::{Advice, Finding, Legality, Rewrite};

/// How every patch begins.
pub const TITLE: &str = "Loop changes by stridescope";
const CONTEXT_LINES: usize = 3;

#[derive(Debug, Clone, PartialEq)]
pub struct Edited {
    pub original: Vec<u8>,
    pub current: Vec<u8>,
    /// What is said of each change, with its lines in the original.
    notes: Vec<(RangeInclusive<u32>, String)>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Patch {
    /// By their names in the project.
    pub files: BTreeMap<PathBuf, Edited>,
}

/// A finding's edit, in the file that it is about.
pub struct Change<'a> {
    pub rewrite: &'a Rewrite,
    pub name: &'a Path,
    pub original: &'a [u8],
    /// What had been made of the files when they were traced.
    pub traced: &'a Patch,
}

impl Change<'_> {
    fn traced_text(&self) -> &[u8] {
        self.traced.files.get(self.name).map_or(self.original, |own| &own.current)
    }

    /// Its loops' lines in the original.
    fn original_lines(&self) -> RangeInclusive<u32> {
        let in_original = |line: &u32| self.traced.original_line(self.name, *line);
        in_original(self.rewrite.lines.start())..=in_original(self.rewrite.lines.end())
    }

    /// The same, as they were traced.
    pub fn loops(&self) -> Vec<u8> {
        text::excerpt(self.traced_text(), &self.rewrite.lines).concat()
    }
}

/// What a change assumes, and what it does to rounding.
pub fn assumptions(finding: &Finding) -> String {
    let arrays = match finding.distinct_arrays.split_last() {
        Some((last, others)) => format!("assumes that {} and {last} do not overlap", others.join(", ")),
        None => "assumes no overlap of arrays that this run did not have".into(),
    };
    let doubt = (finding.legality != Legality::NoDependenceSeen)
        .then(|| format!("NOT PROVED: {}; ", finding.evidence.join("; ")));
    let rounding = if finding.changes_rounding {
        "rounding changes: a sum is reordered"
    } else {
        "rounding does not change"
    };
    let inputs = Vec::from_iter(
        finding.rewrite.iter().flat_map(|own| &own.subscript_inputs).map(|own| format!("`{own}`")),
    );
    let inputs = match inputs.is_empty() {
        true => String::new(),
        false => format!(
            ", and that no value of {} makes two elements one that were apart in this run",
            inputs.join(" or ")
        ),
    };
    format!("{}{arrays}{inputs}; {rounding}", doubt.unwrap_or_default())
}

impl Patch {
    /// With one more change. `None` where an earlier one has edited the same loops.
    pub fn with(&self, change: &Change) -> Option<Result<Self, Declined>> {
        let Change { rewrite: Rewrite { file, lines, .. }, name, original, .. } = *change;
        let (mut patch, traced) = (self.clone(), change.traced_text());
        let untouched = || Edited { original: original.into(), current: original.into(), notes: Vec::new() };
        let own = patch.files.entry(name.into()).or_insert_with(untouched);
        let first = text::line_in(traced, &own.current, *lines.start());
        (text::excerpt(&own.current, &(first..=first + lines.end() - lines.start()))
            == text::excerpt(traced, lines))
        .then_some(())?;
        let rewrite = change.rewrite.moved(i64::from(first) - i64::from(*lines.start()));
        let make = |text: &str| rewrite.made_in(text, Extent::Whole, || context::on_disk(&rewrite, text));
        let edited = text::edited(file, &own.current, make);
        Some(edited.map(|current| own.current = current).map(|()| patch))
    }

    /// With the loops of a change switched off, in place of that change.
    pub fn without_loops(&self, change: &Change) -> Option<Self> {
        self.with(&Change { rewrite: &change.rewrite.omitting(), ..*change })?.ok()
    }

    /// Those that are removed, and those that are added.
    pub fn changed_lines(&self) -> usize {
        let all = self
            .files
            .values()
            .flat_map(|own| text::differences(&text::lines(&own.original), &text::lines(&own.current)));
        all.filter(|own| own.tag() != similar::DiffTag::Equal)
            .map(|own| own.old_range().len() + own.new_range().len())
            .sum()
    }

    /// Where a line of a changed file was before.
    pub fn original_line(&self, name: &Path, line: u32) -> u32 {
        self.files.get(name).map_or(line, |own| text::line_in(&own.current, &own.original, line))
    }

    /// Puts some words beside the hunks of a change that it has.
    pub fn annotate(&mut self, change: &Change, finding: &Finding, gain: &str) {
        let words = format!("{} ({gain}): {}", finding.change, assumptions(finding));
        self.files
            .get_mut(change.name)
            .into_iter()
            .for_each(|own| own.notes.push((change.original_lines(), words.clone())));
    }

    /// `summary` follows the title. Empty if nothing is changed.
    pub fn unified(&self, summary: &str) -> Vec<u8> {
        let of_file = |(name, Edited { original, current, notes }): (&PathBuf, &Edited)| {
            let note = |changed: std::ops::Range<u32>| {
                let own = notes
                    .iter()
                    .filter(|(lines, _)| *lines.start() < changed.end && changed.start <= *lines.end());
                let next = notes.iter().min_by_key(|(lines, _)| {
                    (*lines.start() < changed.start, lines.start().abs_diff(changed.start))
                });
                match &Vec::from_iter(own.map(|(_, words)| &**words))[..] {
                    [] => next.map_or(String::new(), |(lines, words)| {
                        format!("for line {}, {words}", lines.start())
                    }),
                    all => all.join(". Then "),
                }
            };
            [unified::header(name), unified::hunks(original, current, CONTEXT_LINES, note)].concat()
        };
        let title = (!self.files.is_empty()).then(|| format!("{TITLE}: {summary}\n\n").into_bytes());
        title.into_iter().chain(self.files.iter().map(of_file)).flatten().collect()
    }
}

/// The hunks of one finding, from the source that the trace holds.
pub fn preview(facts: &Facts, finding: &Finding) -> Result<String, Declined> {
    let (rewrite, file) = finding.rewrite.as_ref().map(|own| (own, &own.file))?;
    let old = excerpt(facts.source_lines.get(file).ok_or("the trace does not hold the source")?);
    let make = |text: &str| rewrite.made_in(text, Extent::Excerpt, || context::in_trace(rewrite));
    let new = text::edited(file, old.as_bytes(), make)?;
    Ok(String::from_utf8_lossy(&unified::hunks(old.as_bytes(), &new, 1, |_| String::new())).into())
}

/// The cleared findings of a trace, made in the files as they are now.
pub struct Unmeasured<'a> {
    pub patch: Patch,
    /// Where it applies.
    pub folder: PathBuf,
    pub declined: Vec<(&'a Finding, Declined)>,
}

impl<'a> Unmeasured<'a> {
    /// The patch applies in `folder` if that holds all the files.
    pub fn of(facts: &Facts, advice: &'a Advice, folder: &Path) -> Self {
        let real = |file: &str| std::fs::canonicalize(file).unwrap_or_else(|_| file.into());
        let files = Vec::from_iter(
            advice.findings.iter().filter_map(|own| Some(real(&own.rewrite.as_ref().ok()?.file))),
        );
        let around = files.iter().take(1).flat_map(|own| own.ancestors().skip(1));
        let common =
            [folder].into_iter().chain(around).find(|own| files.iter().all(|file| file.starts_with(own)));
        let mut all =
            Self { patch: Patch::default(), folder: common.unwrap_or(folder).into(), declined: Vec::new() };
        for finding in &advice.findings {
            let with = || {
                if finding.legality != Legality::NoDependenceSeen {
                    return Err(format!("it is not cleared: {}", finding.evidence.join("; ")));
                }
                let rewrite = finding.rewrite.as_ref()?;
                let (file, path) = (&rewrite.file, real(&rewrite.file));
                let original =
                    std::fs::read(&path).map_err(|error| format!("cannot read {file}: {error}"))?;
                let (now, mut stored) =
                    (text::lines(&original), facts.source_lines.get(file).into_iter().flatten());
                let is_same = |(number, line): (&u32, &String)| {
                    let own = now
                        .get((*number as usize).wrapping_sub(1))
                        .map(|own| encoding_rs::UTF_8.decode(own).0);
                    own.is_some_and(|own| own.trim_end() == line.trim_end())
                };
                if !stored.all(is_same) {
                    return Err(format!("{file} has changed since the trace; build and trace again"));
                }
                let name = path.strip_prefix(&all.folder).unwrap_or(&path);
                let change = Change { rewrite, name, original: &original, traced: &Patch::default() };
                let mut patch = all.patch.with(&change).ok_or("an earlier change edits the same loops")??;
                patch.annotate(&change, finding, "not measured");
                Ok(patch)
            };
            match with() {
                Ok(patch) => all.patch = patch,
                Err(reason) => all.declined.push((finding, reason)),
            }
        }
        all
    }
}
