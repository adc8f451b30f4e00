//! Whether two runs printed the same results: the same words, and numbers within a tolerance.
//!
//! Blanks only separate, since a number's width moves its neighbours. Timings are no results, and neither is what a
//! program says about its threads, its ranks or its build.

mod clocks;
mod lines;
#[cfg(test)]
mod tests;
mod timings;
mod tokens;
mod workers;

use std::collections::BTreeSet;

use serde::Serialize;

pub use clocks::Clocks;
use lines::{Line, Output, pairs};
use timings::Timing;
use tokens::{is_number, number, significant_digits, tokens};

#[derive(Debug, Clone, PartialEq)]
pub struct Tolerance {
    /// A share of the larger of two numbers.
    pub relative: f64,
    /// For results that are rounding noise around zero. Only the user knows what is small.
    pub absolute: f64,
    /// Otherwise two whole numbers, which are counts and checksums, must be equal.
    pub covers_whole_numbers: bool,
    /// Lines that hold one of these are left out.
    pub ignored: Vec<String>,
}

impl Default for Tolerance {
    fn default() -> Self {
        Self { relative: 1e-6, absolute: 0.0, covers_whole_numbers: false, ignored: Vec::new() }
    }
}

impl Tolerance {
    /// Two numbers that disagree give their relative difference.
    fn judge(&self, a: &str, b: &str) -> Result<(), Option<f64>> {
        if a == b {
            return Ok(());
        }
        let (x, y) = number(a).zip(number(b)).ok_or(None)?;
        let (gap, size) = ((x - y).abs(), x.abs().max(y.abs()));
        let is_whole = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit() || b"+-".contains(&byte));
        let agree = match is_whole(a) && is_whole(b) && !self.covers_whole_numbers {
            // Past 2^53, equal values may stand for different digits.
            true => gap <= self.absolute && size < 2f64.powi(53),
            false => gap <= self.absolute.max(self.relative * size),
        };
        if agree { Ok(()) } else { Err(Some(gap / size)) }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Difference {
    /// From 1, in the expected output.
    pub line: usize,
    /// Whether it counts from the end, as it does where the middle of a long output was left out.
    pub from_end: bool,
    /// `None` where that output has ended.
    pub expected: Option<String>,
    pub found: Option<String>,
    /// As a share of the larger, where two numbers differ.
    pub relative: Option<f64>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Agreement {
    /// What the others are checked against.
    Reference,
    Agrees,
    Differs(Difference),
    /// There is nothing to check it by.
    Unchecked,
}

impl Agreement {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Reference => "reference",
            Self::Agrees => "agrees",
            Self::Differs(_) => "differs",
            Self::Unchecked => "unchecked",
        }
    }

    pub fn difference(&self) -> Option<&Difference> {
        if let Self::Differs(difference) = self { Some(difference) } else { None }
    }
}

/// As the fields `output` and `difference`.
impl Serialize for Agreement {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeMap;
        let mut fields = serializer.serialize_map(Some(2))?;
        fields.serialize_entry("output", self.name())?;
        fields.serialize_entry("difference", &self.difference())?;
        fields.end()
    }
}

/// How one output compares.
#[derive(Debug, Clone, Default)]
pub struct Compared {
    pub difference: Option<Difference>,
    /// The lines before it that differ only in timings.
    pub timings: Vec<Difference>,
}

/// What a program printed, over one or more runs.
#[derive(Debug, Clone)]
pub struct Expected {
    output: Output,
    /// For each line, its heading, and the number of runs that were seen to print it.
    headings: Vec<Option<usize>>,
    runs: Vec<usize>,
    /// The line's index and the token's, of those that changed from run to run.
    unsteady: BTreeSet<(usize, usize)>,
    /// Those that changed at all, even within the tolerance.
    inexact: BTreeSet<(usize, usize)>,
    clocks: Clocks,
    /// What was left out of a long output, if that was the same in several runs.
    steady_checksum: Option<String>,
    tolerance: Tolerance,
}

impl Expected {
    /// From runs of one program. What changes between them is not checked.
    pub fn new<S: AsRef<str>>(outputs: &[S], tolerance: &Tolerance) -> Self {
        let read = |text: &str| Output::new(text, &tolerance.ignored);
        let output = read(outputs.first().map_or("", AsRef::as_ref));
        let mut expected = Self {
            headings: timings::headings(output.lines.iter().map(|line| &*line.text)),
            runs: vec![1; output.lines.len()],
            output,
            unsteady: BTreeSet::new(),
            inexact: BTreeSet::new(),
            clocks: Clocks::default(),
            steady_checksum: None,
            tolerance: tolerance.clone(),
        };
        let mut checksums = Vec::new();
        for rerun in outputs.iter().skip(1).map(|text| read(text.as_ref())) {
            expected.learn(&rerun);
            checksums.extend(rerun.checksum);
        }
        let is_steady = |own: &String| !checksums.is_empty() && checksums.iter().all(|other| other == own);
        expected.steady_checksum = expected.output.checksum.clone().filter(is_steady);
        expected
    }

    /// With the time that its runs took.
    pub fn taking(self, clocks: Clocks) -> Self {
        Self { clocks, ..self }
    }

    /// Whether several runs printed this token, all alike.
    fn repeats(&self, index: usize, place: usize) -> bool {
        self.runs[index] > 1 && !self.inexact.contains(&(index, place))
    }

    fn learn(&mut self, rerun: &Output) {
        for pair in pairs([&self.output, rerun], false) {
            let [Some(index), Some(other)] = pair else { continue };
            self.runs[index] += 1;
            let texts = [&self.output.lines[index].text, &rerun.lines[other].text];
            if texts[0] != texts[1] {
                let [line, again] = texts.map(|text| timings::undated(text));
                let both = tokens(&line).zip(tokens(&again)).enumerate();
                for (place, (a, b)) in both.filter(|(_, (a, b))| a != b) {
                    self.inexact.insert((index, place));
                    self.unsteady.extend(self.tolerance.judge(a, b).is_err().then_some((index, place)));
                }
            }
        }
    }

    /// The number and the text of the first line that changes from run to run.
    pub fn first_unsteady_line(&self) -> Option<(usize, &str)> {
        let line = &self.output.lines[self.unsteady.first()?.0];
        Some((line.number, &line.text))
    }

    /// The number and the text of each line, and whether it changes from run to run.
    pub fn lines(&self) -> impl Iterator<Item = (usize, &str, bool)> {
        let changes = |index: usize| self.unsteady.range((index, 0)..(index + 1, 0)).next().is_some();
        self.output
            .lines
            .iter()
            .enumerate()
            .map(move |(index, line)| (line.number, &*line.text, changes(index)))
    }

    /// For the runs of another variant. `counts` are the threads or ranks of both, where those are what varies.
    pub fn judge<S: AsRef<str>>(&self, outputs: &[S], clocks: Clocks, counts: Option<[u32; 2]>) -> Agreement {
        let variant = Self::new(outputs, &self.tolerance).taking(clocks);
        let first = outputs.first().and_then(|_| self.compare_with(&variant, counts).difference);
        let of_rerun = |output: &S| self.compare(output.as_ref(), counts).difference;
        match first.or_else(|| outputs.iter().skip(1).find_map(of_rerun)) {
            Some(difference) => Agreement::Differs(difference),
            None if self.is_empty() => Agreement::Unchecked,
            None => Agreement::Agrees,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.output.lines.is_empty() && self.output.checksum.is_none()
    }

    pub fn compare(&self, text: &str, counts: Option<[u32; 2]>) -> Compared {
        self.compare_with(&Self::new(&[text], &self.tolerance), counts)
    }

    fn compare_with(&self, variant: &Self, counts: Option<[u32; 2]>) -> Compared {
        let (found, mut compared) = (&variant.output, Compared::default());
        let mut is_identical = true;
        for [index, other] in pairs([&self.output, found], counts.is_some()) {
            let lines = [index.map(|at| &self.output.lines[at]), other.map(|at| &found.lines[at])];
            let verdict = match (index.zip(other), lines) {
                (_, [Some(a), Some(b)]) if a.text == b.text => continue,
                (Some((index, other)), _) => self.judge_line(index, (variant, other), counts),
                _ => Err(None),
            };
            is_identical = false;
            match verdict {
                Ok(is_timing) => compared.timings.extend(is_timing.then(|| self.difference(lines, None))),
                Err(relative) => {
                    return Compared { difference: Some(self.difference(lines, relative)), ..compared };
                }
            }
        }
        // Rounding would have shown in the parts that were kept too, so this is no rounding.
        if let (Some(own), Some(other)) = (&self.steady_checksum, &found.checksum)
            && own != other
            && is_identical
            && self.tolerance.ignored.is_empty()
        {
            let [expected, found] =
                [own, other].map(|sum| Some(format!("(a long part with checksum {sum})")));
            compared.difference = Some(Difference { expected, found, ..self.difference([None; 2], None) });
        }
        compared
    }

    fn difference(&self, [expected, found]: [Option<&Line>; 2], relative: Option<f64>) -> Difference {
        let after_head =
            || self.output.lines.iter().rfind(|line| !line.is_after_cut).map_or(1, |last| last.number + 1);
        Difference {
            line: expected.map_or_else(after_head, |line| line.number),
            from_end: expected.is_some_and(|line| line.is_after_cut),
            expected: expected.map(|line| line.text.clone()),
            found: found.map(|line| line.text.clone()),
            relative,
        }
    }

    /// Lines that agree give whether a timing differs in them; others, the relative difference of two numbers.
    fn judge_line(
        &self,
        index: usize,
        (variant, at): (&Self, usize),
        counts: Option<[u32; 2]>,
    ) -> Result<bool, Option<f64>> {
        let (own, found) = (&self.output.lines[index].text, &variant.output.lines[at].text);
        let (line, other) = (timings::undated(own), timings::undated(found));
        let headings = std::iter::successors(self.headings[index], |above| self.headings[*above])
            .map(|heading| &*self.output.lines[heading].text);
        let is_timing =
            |place: usize, pair: [&str; 2]| match timings::timing_at(&line, place, headings.clone()) {
                // No clock repeats this many digits, so it is a time in the problem.
                Some(Timing::Time)
                    if matches!((self.runs[index], significant_digits(pair[0])), (2.., 6..) | (3.., 4..)) =>
                {
                    false
                }
                Some(kind) if self.repeats(index, place) && variant.repeats(at, place) => {
                    let units = [&line, &other].map(|line| clocks::unit_at(line, place, headings.clone()));
                    clocks::fit(kind, pair, units, [self.clocks, variant.clocks])
                }
                kind => kind.is_some(),
            };
        let mut has_timing = line == other;
        for (place, (a, b)) in tokens(&line).zip(tokens(&other)).enumerate() {
            let Err(relative) = self.tolerance.judge(a, b) else { continue };
            let heading = headings.clone().next().unwrap_or_default();
            if (self.unsteady.contains(&(index, place)) && is_number(a) == is_number(b))
                || counts.is_some_and(|counts| workers::follows_count([a, b], counts, &line, heading))
            {
                continue;
            }
            // A rate is infinite where a clock did not tick.
            let are_figures = [a, b].iter().all(|token| is_number(token) || *token == "inf");
            if (are_figures && is_timing(place, [a, b])) || (timings::is_unit(a) && timings::is_unit(b)) {
                has_timing = true;
            } else {
                return workers::names_build(own).then_some(false).ok_or(relative);
            }
        }
        let has_ended = tokens(&line).count() == tokens(&other).count();
        (has_ended || workers::names_build(own)).then_some(has_timing).ok_or(None)
    }
}
