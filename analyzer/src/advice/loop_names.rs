//! What to call a loop: its variable where the source shows it, or else what can be measured.

use std::fmt;

use stridescope_store::facts::file_name;

use super::code::Code;
use super::model::Kernel;
use super::source::{Source, SourceLoop, location_of_loop};
use crate::place::{Place, real_address};

#[derive(Debug, Clone)]
pub(crate) struct LoopName {
    pub(crate) variable: Option<String>,
    pub(super) file: Option<String>,
    pub(super) line: Option<u32>,
    pub(super) source: Option<SourceLoop>,
    pub(super) function: Option<String>,
    /// The location where that function was inlined.
    pub(super) call: Option<usize>,
    pub(super) header_address: u64,
    /// Its variable, if a loop around it or inside it has the same.
    shared_variable: Option<String>,
    /// Used where there is no variable.
    description: String,
    level: usize,
}

impl LoopName {
    pub(super) fn place(&self) -> Place {
        let Self { file, line, function, header_address, .. } = self.clone();
        Place { file, line, column: None, function, instruction_address: Some(header_address) }
    }

    /// As `solver.c:12`.
    pub(super) fn file_and_line(&self) -> Option<String> {
        Some(format!("{}:{}", file_name(self.file.as_deref()?), self.line?))
    }

    /// For lists: the variable, with its line if need be, or else the loop's number from the outside.
    pub(super) fn short(&self) -> String {
        let shared = || Some(format!("{}:{}", self.shared_variable.as_ref()?, self.line?));
        self.variable.clone().or_else(shared).unwrap_or_else(|| format!("#{}", self.level + 1))
    }
}

impl fmt::Display for LoopName {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.variable, self.shared_variable.as_ref().zip(self.line)) {
            (Some(variable), _) => write!(out, "`{variable}`"),
            (None, Some((variable, line))) => write!(out, "`{variable}` of line {line}"),
            (None, None) => write!(out, "loop {} ({})", self.short(), self.description),
        }
    }
}

/// One name for each level of a kernel.
pub(crate) fn of(source: &Source, code: &Code, kernel: Kernel) -> Vec<LoopName> {
    let streams = kernel.streams();
    let measures = |level: usize| {
        let steps = streams.iter().map(|reference| reference.stride(level)).filter(|stride| *stride != 0);
        let step =
            steps.min_by_key(|stride| stride.abs()).map_or(String::new(), |step| format!(" of {step} bytes"));
        format!(", {:.0} trips{step}", kernel.node(level).mean_trips())
    };
    let loops: Vec<usize> = (0..kernel.depth()).map(|level| kernel.node(level).index).collect();
    of_loops(source, code, &loops, measures)
}

/// One name for each of a function's `loops`, which lie in one another, outermost first. `measures` ends the
/// description of a level that has no variable.
pub(super) fn of_loops(
    source: &Source,
    code: &Code,
    loops: &[usize],
    measures: impl Fn(usize) -> String,
) -> Vec<LoopName> {
    let written = source.loops_of(code, loops);
    let variable_of = |own: &Option<SourceLoop>| own.as_ref()?.own().variable.clone();
    let line_of = |own: &Option<SourceLoop>| own.as_ref().map(|own| own.own().span.start.line);
    let is_alone_in_line =
        |own: &Option<SourceLoop>| written.iter().filter(|other| line_of(other) == line_of(own)).count() == 1;
    let name = |(level, own): (usize, &Option<SourceLoop>)| {
        let test = location_of_loop(code, loops[level]).map(|at| &code.facts.locations[at]);
        let (file, line) = match own {
            Some(own) => (Some(own.file.clone()), Some(own.own().span.start.line)),
            None => test.map_or((None, None), |at| (at.file.clone(), at.line)),
        };
        let header_address = real_address(code.loops[loops[level]].header_address);
        let place = line.map_or_else(|| format!("at {header_address:#x}"), |line| format!("line {line}"));
        let is_unique = |name: &String| {
            written.iter().filter(|other| variable_of(other).as_ref() == Some(name)).count() == 1
        };
        let variable = variable_of(own).filter(is_unique);
        let frame = own.as_ref().and_then(|own| {
            code.executed_in(loops[level])
                .find_map(|at| own.frame_in(code.facts, &own.own().span, code.location(at)))
        });
        let function = frame.or(test).and_then(|at| at.function.clone());
        LoopName {
            shared_variable: variable_of(own).filter(|_| variable.is_none() && is_alone_in_line(own)),
            variable,
            file,
            line,
            source: own.clone(),
            function,
            call: own.as_ref().map_or_else(|| source.call_of(code.facts, test?), |own| own.call),
            header_address,
            description: place + &measures(level),
            level,
        }
    };
    written.iter().enumerate().map(name).collect()
}
