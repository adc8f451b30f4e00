//! What the compiler says about each loop.

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Cost, Lab, Section, Stop};
use crate::binary::names;
use crate::describe::SourceText;
use crate::study::lab::attempt;

pub(super) const SECTION: Section = Section {
    name: "vectorization",
    needs_program: true,
    cost: |_| Cost { builds: 1.0, ..Cost::default() },
    measure,
};

const GCC_FLAGS: &str = "-fopt-info-vec-optimized-missed";
const CLANG_FLAGS: &str = "-Rpass=loop-vectorize -Rpass-missed=loop-vectorize -Rpass-analysis=loop-vectorize -fno-caret-diagnostics";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Remarks {
    pub loops: Vec<Loop>,
    /// The file, number and share of the time of each line that perf sampled.
    pub line_shares: Vec<(String, u32, f64)>,
    /// The compiler said more than was kept.
    pub is_cut: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Loop {
    pub file: String,
    pub line: u32,
    pub column: u32,
    /// Judged by indentation.
    pub last_line: u32,
    pub text: Option<String>,
    /// What the compiler said of the copies that it vectorized.
    pub successes: Vec<String>,
    /// And of those that it did not.
    pub reasons: Vec<String>,
}

/// `FILE:LINE:COLUMN: KIND: TEXT`.
fn remark(line: &str) -> Option<((&str, u32, u32), &str)> {
    let (place, text) =
        [": optimized: ", ": missed: ", ": remark: "].iter().find_map(|kind| line.split_once(kind))?;
    let mut parts = place.rsplitn(3, ':');
    let (column, line, file) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?, parts.next()?);
    Some(((file, line, column), text.rsplit_once(" [-Rpass").map_or(text, |(text, _)| text).trim()))
}

/// gcc gives a loop's reasons after it, and clang before it; both put them at the statement to blame. A loop
/// comes up once for each copy of it.
fn loops(report: &str) -> Vec<Loop> {
    let (mut all, mut awaiting_reason, mut early_reasons) = (Vec::<Loop>::new(), None, Vec::new());
    let add = |texts: &mut Vec<String>, text: &str| {
        if !texts.iter().any(|known| known == text) {
            texts.push(text.into());
        }
    };
    for ((file, line, column), text) in report.lines().filter_map(remark) {
        let mut here = || {
            all.iter()
                .position(|each| (&*each.file, each.line, each.column) == (file, line, column))
                .unwrap_or_else(|| {
                    all.push(Loop { file: file.into(), line, column, last_line: line, ..Loop::default() });
                    all.len() - 1
                })
        };
        let earlier = awaiting_reason.take();
        if let Some(reason) = text.strip_prefix("loop not vectorized: ") {
            early_reasons.push(reason);
        } else if text == "couldn't vectorize loop" {
            awaiting_reason = Some(here());
        } else if text.starts_with("loop not vectorized") || text.contains("vectorization is not beneficial")
        {
            let index = here();
            early_reasons.extend(text.starts_with("the cost").then_some(text));
            early_reasons.drain(..).for_each(|reason| add(&mut all[index].reasons, reason));
        } else if ["loop vectorized", "vectorized loop", "loop versioned for vectorization"]
            .iter()
            .any(|start| text.starts_with(start))
        {
            let index = here();
            add(&mut all[index].successes, text);
            early_reasons.clear();
        } else if let Some(index) = earlier {
            add(
                &mut all[index].reasons,
                text.trim_start_matches("not vectorized").trim_start_matches([':', ',', ' ']),
            );
        }
    }
    all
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

fn measure(lab: &mut Lab) -> Result<(), Stop> {
    lab.with_flags("")?;
    let (_, program) = lab.program(&lab.plan().reference())?;
    let signatures = program.as_deref().and_then(super::system::signatures).unwrap_or_default().concat();
    if signatures.contains("rustc") {
        return Err(Stop::Unavailable("only gcc, gfortran and clang report on their loops".into()));
    }
    let point = lab.with_flags(if signatures.contains("clang") { CLANG_FLAGS } else { GCC_FLAGS })?;
    let build = attempt(lab.build(&point))?.map_err(|reason| {
        Stop::Unavailable(format!("only gcc, gfortran and clang report on their loops, and {reason}"))
    })?;
    let outputs: Vec<_> =
        build.iter().flat_map(|build| [&build.outcome.stderr, &build.outcome.stdout]).collect();
    let mut remarks = Remarks {
        loops: loops(&outputs.iter().map(|output| output.text()).collect::<String>()),
        is_cut: outputs.iter().any(|output| output.is_cut()),
        ..Remarks::default()
    };
    if let Some(profile) = if remarks.loops.is_empty() { None } else { super::profile::sampled(lab)? } {
        remarks.line_shares =
            profile.lines.into_iter().map(|at| (at.file, at.line, at.seconds / profile.seconds)).collect();
    }
    let mut sources = SourceText::default();
    let starts: Vec<_> = remarks.loops.iter().map(|each| (each.file.clone(), each.line)).collect();
    for each in &mut remarks.loops {
        let named = each.file.clone();
        // A build may compile in another folder, which the profile then knows.
        let sampled = remarks
            .line_shares
            .iter()
            .map(|(file, ..)| file)
            .find(|file| Path::new(file).ends_with(&each.file));
        let beside = lab.plan().folder.join(&each.file);
        each.file = sampled
            .filter(|_| !beside.exists())
            .cloned()
            .unwrap_or_else(|| names::without_dots(&beside.to_string_lossy()));
        let file = each.file.as_str().into();
        let header = header_above(&mut sources, &file, each.line)
            .filter(|(line, _)| !starts.contains(&(named, *line)));
        (each.line, each.column) = header.unwrap_or((each.line, each.column));
        each.text = sources.line(&file, each.line).map(|text| format!("{:.200}", text.trim()));
        each.last_line = last_line(&mut sources, &file, each.line);
    }
    remarks.loops.retain(|each| !names::is_library_source(&each.file));
    if remarks.loops.is_empty() {
        let reason =
            "the compiler reported on no loop; its vectorizer is off at -O0 and -O1, so end `flags` with -O3";
        return Err(Stop::Unavailable(reason.into()));
    }
    lab.keep(&remarks);
    Ok(())
}
