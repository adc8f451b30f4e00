//! The compiler's verdict on each loop, ranked by the loop's time.

mod remarks;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use remarks::LoopRemarks;
use serde::{Deserialize, Serialize};
use stridescope_program::binary::{contents, names};
use stridescope_program::source_text::SourceText;
use stridescope_store::facts::Facts;
use stridescope_store::study::profile::MIN_QUOTED_SHARE;
use stridescope_store::study::{Plan, Study};

use super::{Input, Section, share};
use crate::experiment::{Build, without_source};
use crate::runner::{Cost, Lab, Stop, attempt};

const GCC_FLAGS: &str = "-fopt-info-vec-optimized-missed";
const CLANG_FLAGS: &str = "-Rpass=loop-vectorize -Rpass-missed=loop-vectorize -Rpass-analysis=loop-vectorize -fno-caret-diagnostics";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Remarks {
    loops: Vec<LoopRemarks>,
    /// The file, number and share of the time of each line that perf sampled.
    line_shares: Vec<(String, u32, f64)>,
    /// The compiler said more than was kept.
    is_cut: bool,
}

fn indentation(text: &str) -> u32 {
    let blanks = text.chars().take_while(|c| c.is_whitespace());
    blanks.map(|blank| if blank == '\t' { 8 } else { 1 }).sum()
}

fn is_aside(text: &str) -> bool {
    text.trim().is_empty() || text.trim() == "{" || text.trim_start().starts_with(['#', '!'])
}

/// gcc may place a loop at a statement of its body. This finds the line and column of the loop around one.
/// In Fortran, a statement on arrays is a loop itself.
fn header_above(sources: &mut SourceText, file: &Arc<str>, line: u32) -> Option<(u32, u32)> {
    let is_header = |text: &str| {
        text.split(|c: char| !c.is_alphanumeric() && c != '_')
            .any(|word| ["for", "while", "do"].contains(&word))
    };
    let is_fortran = file.rsplit('.').next().is_some_and(|ending| ending.starts_with(['f', 'F']));
    let mut own = indentation(
        sources.line(file, line).filter(|text| !is_fortran && !is_aside(text) && !is_header(text))?,
    );
    for number in (1..line).rev() {
        let text = sources.line(file, number)?;
        if !is_aside(text) && indentation(text) < own {
            own = indentation(text);
            if is_header(text) || own == 0 {
                return is_header(text).then_some((number, own + 1));
            }
        }
    }
    None
}

/// The last of the lines that are indented under the loop's first.
fn last_line(sources: &mut SourceText, file: &Arc<str>, first: u32) -> u32 {
    let (mut own, mut last) = (None, first);
    for number in first.. {
        let Some(text) = sources.line(file, number) else { break };
        match own {
            _ if is_aside(text) => continue,
            None => own = Some(indentation(text)),
            Some(own) if indentation(text) <= own => break,
            Some(_) => {}
        }
        last = number;
    }
    last
}

/// Gives each loop its whole path, its first and last line, and if it is hot its text.
fn locate(loops: &mut [LoopRemarks], line_shares: &[(String, u32, f64)], folder: &Path) {
    let mut sources = SourceText::default();
    let starts: BTreeSet<_> = loops.iter().map(|each| (each.file.clone(), each.line)).collect();
    for each in loops {
        let (named, beside) = (each.file.clone(), folder.join(&each.file));
        // A build may compile in another folder, which the profile then knows.
        let sampled =
            line_shares.iter().find(|(file, ..)| Path::new(file).ends_with(&named) && !beside.exists());
        each.file = sampled.map_or_else(|| names::without_dots(&beside.to_string_lossy()), |at| at.0.clone());
        let file = each.file.as_str().into();
        let header = header_above(&mut sources, &file, each.line);
        let header = header.filter(|(line, _)| !starts.contains(&(named, *line)));
        (each.line, each.column) = header.unwrap_or((each.line, each.column));
        each.last_line = last_line(&mut sources, &file, each.line);
        let inside = line_shares.iter().filter(|(file, line, _)| each.covers(file, *line));
        if inside.map(|(.., share)| share).sum::<f64>() >= MIN_QUOTED_SHARE {
            each.text = sources.line(&file, each.line).map(|text| format!("{:.200}", text.trim()));
        }
    }
}

/// A program with clang's signature may be gcc's with one object from clang, or be built by both. So the build gets
/// gcc's flag, and clang is told in its environment to exchange that for its own.
fn reporting_build(lab: &mut Lab, has_clang: bool) -> Result<Option<Build>, Stop> {
    let point = lab.with_flags(GCC_FLAGS)?;
    if !has_clang {
        return lab.build(&point);
    }
    let edits = format!("#x{GCC_FLAGS} +{}", CLANG_FLAGS.replace(' ', " +"));
    lab.builds.setting.environment.push(("CCC_OVERRIDE_OPTIONS", edits));
    let built = lab.build(&point);
    lab.builds.setting.environment.pop();
    // A compiler that is only derived from clang may not read that variable.
    attempt(built)?.or_else(|_| lab.build(&lab.with_flags(CLANG_FLAGS)?))
}

#[derive(Debug, Clone, Serialize)]
pub struct Vectorization {
    /// Hottest first.
    pub loops: Vec<Loop>,
    /// `time` by perf, or else `accesses` by the trace; absent with neither.
    pub ranked_by: Option<&'static str>,
    /// The compiler said more than was kept.
    pub is_cut: bool,
}

#[derive(Debug, Clone, Serialize)]
pub struct Loop {
    pub file: String,
    pub line: u32,
    pub column: u32,
    /// Only of a hot loop.
    pub text: Option<String>,
    /// Whether any copy of it was.
    pub vectorized: bool,
    /// In the compiler's words: how it was vectorized, or why not.
    pub reason: String,
    /// Of the run, without the loops inside it.
    pub share: Option<f64>,
}

fn access_shares(facts: &Facts) -> Vec<(String, u32, f64)> {
    let profile = stridescope_analyzer::profile::Profile::of(facts);
    let all = profile.totals.accesses as f64;
    profile
        .lines
        .into_iter()
        .filter_map(|at| Some((at.file?, at.line?, share(at.counts.accesses as f64, all))))
        .collect()
}

impl Section for Vectorization {
    const NAME: &str = "vectorization";
    type Data = Option<Remarks>;

    fn cost(_: &Plan) -> Cost {
        Cost { builds: 1.0, ..Cost::default() }
    }

    fn measure(lab: &mut Lab, stored: &mut Self::Data) -> Result<(), Stop> {
        lab.with_flags("")?;
        let (_, program) = lab.program(&lab.plan().reference())?;
        let signatures = program.as_deref().and_then(contents::compilers).unwrap_or_default().concat();
        let has_clang =
            signatures.contains("clang") || lab.plan().build.iter().any(|build| build.contains("clang"));
        let build = attempt(reporting_build(lab, has_clang))?.map_err(|reason| {
            Stop::Unavailable(format!("only gcc, gfortran and clang report on their loops, and {reason}"))
        })?;
        let outputs: Vec<_> =
            build.iter().flat_map(|build| [&build.outcome.stderr, &build.outcome.stdout]).collect();
        let report: String = outputs.iter().map(|output| without_source(&output.text())).collect();
        let (mut loops, mut line_shares) = (remarks::loops(&report), Vec::new());
        if let Some(profile) = if loops.is_empty() { None } else { super::profile::sampled(lab)? } {
            line_shares
                .extend(profile.lines.into_iter().map(|at| (at.file, at.line, at.seconds / profile.seconds)));
        }
        locate(&mut loops, &line_shares, &lab.plan().folder);
        loops.retain(|each| !names::is_library_source(&each.file));
        if loops.is_empty() {
            let reason = "the compiler reported on no loop; its vectorizer is off at -O0 and -O1, so end `flags` with -O3";
            return Err(Stop::Unavailable(reason.into()));
        }
        *stored = Some(Remarks { loops, line_shares, is_cut: outputs.iter().any(|output| output.is_cut()) });
        Ok(())
    }

    fn compute(input: &Input, _: &Study, stored: Self::Data) -> Option<Self> {
        let Remarks { loops, line_shares, is_cut } = stored?;
        let (ranked_by, line_shares) = match input.facts {
            Some(facts) if line_shares.is_empty() => ("accesses", access_shares(facts)),
            _ => ("time", line_shares),
        };
        let ranked_by = (!line_shares.is_empty()).then_some(ranked_by);
        let mut shares = vec![0.0; loops.len()];
        for (file, line, share) in line_shares {
            // The innermost loop around a line is the one that starts last.
            let around = loops.iter().enumerate().filter(|(_, each)| each.covers(&file, line));
            if let Some((index, _)) = around.max_by_key(|(_, each)| (each.line, each.column)) {
                shares[index] += share;
            }
        }
        let judge = |(each, share): (LoopRemarks, f64)| {
            let vectorized = !each.successes.is_empty();
            let reason = if vectorized { &each.successes } else { &each.reasons }.join("; ");
            // Without perf, the study quotes no loop, but its trace has excerpts.
            let excerpt = input.facts.and_then(|facts| facts.source_lines.get(&each.file)?.get(&each.line));
            let LoopRemarks { file, line, column, text, .. } = each;
            let text = text.or(excerpt.map(|text| text.trim().into())).filter(|_| share >= MIN_QUOTED_SHARE);
            Loop { file, line, column, text, vectorized, reason, share: ranked_by.map(|_| share) }
        };
        let mut loops: Vec<Loop> = loops.into_iter().zip(shares).map(judge).collect();
        let weight = |each: &Loop| each.share.unwrap_or(0.0);
        loops.sort_by(|a, b| weight(b).total_cmp(&weight(a)).then((&a.file, a.line).cmp(&(&b.file, b.line))));
        (!loops.is_empty()).then_some(Vectorization { loops, ranked_by, is_cut })
    }
}
