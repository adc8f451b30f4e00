//! One variant of a program, built in a folder of its own.

use std::path::{Path, PathBuf};
use std::time::Duration;

use stridescope_tracer::signals::Interrupted;

use super::compilers::is_compiler;
use super::template::joined_lines;
use super::{Job, Outcome, Template, Value};

/// A vectorizer's report on a large program is long.
const OUTPUT_BYTES: usize = 32 << 20;

/// Whether the command is one call of a compiler.
pub(crate) fn is_lone_compiler(build: &str) -> bool {
    let build = joined_lines(build);
    build.split(' ').next().is_some_and(|word| is_compiler(word) || word == "{compiler}")
        && !build.contains([';', '&', '|', '\n', '#'])
}

/// What the builds of all variants share.
#[derive(Debug, Clone)]
pub(crate) struct Setting {
    /// Where the commands run.
    pub sources: PathBuf,
    pub time_limit: Duration,
    pub environment: Vec<(&'static str, String)>,
}

impl Setting {
    pub(crate) fn new(sources: &Path, time_limit: Duration) -> Self {
        Self { sources: sources.into(), time_limit, environment: Vec::new() }
    }

    /// The job in the sources' folder, under the time limit.
    pub(crate) fn place(&self, job: Job) -> Job {
        Job { folder: Some(self.sources.clone()), time_limit: Some(self.time_limit), ..job }
    }

    fn run(&self, line: &str) -> Result<Outcome, Interrupted> {
        let job =
            Job { output_bytes: OUTPUT_BYTES, environment: self.environment.clone(), ..Job::shell(line) };
        let exports: String = job.assignments().iter().map(|each| format!("export {each}; ")).collect();
        self.place(job).run().map(|outcome| Outcome { command: exports + &outcome.command, ..outcome })
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Build {
    /// `{dir}`: absolute, and holds `build.log`.
    pub folder: PathBuf,
    /// `{exe}`.
    pub exe: PathBuf,
    pub outcome: Outcome,
    /// Why there is no program, to follow "the build".
    pub failure: Option<String>,
}

impl Build {
    /// Runs the build command, with `{dir}` set to `folder` and `{exe}` to a file in it, besides
    /// `values`. The folder is created if need be, and an earlier program in it is removed.
    pub(crate) fn run(
        template: &Template,
        values: &[(&str, Value)],
        setting: &Setting,
        folder: &Path,
    ) -> Result<Self, Interrupted> {
        let folder = std::path::absolute(folder).unwrap_or_else(|_| folder.into());
        let exe = folder.join("program");
        _ = std::fs::remove_file(&exe);
        let line = std::fs::create_dir_all(&folder)
            .map_err(|error| format!("cannot create {}: {error}", folder.display()))
            .and_then(|()| fill(template, values, &folder, &exe));
        let outcome = match line {
            Ok(line) => setting.run(&line)?,
            Err(cause) => Outcome::not_started(String::new(), cause),
        };
        _ = std::fs::write(folder.join("build.log"), outcome.log());
        let is_missing = template.uses("exe") && !exe.is_file();
        let failure = outcome.failure().or_else(|| is_missing.then(|| "wrote no program to {exe}".into()));
        Ok(Self { folder, exe, outcome, failure })
    }

    /// The job that a run command stands for, with this build's `{exe}` and `{dir}` besides `values`.
    pub(crate) fn job(&self, template: &Template, values: &[(&str, Value)]) -> Result<Job, String> {
        fill(template, values, &self.folder, &self.exe).map(|line| Job::shell(&line))
    }
}

fn fill(template: &Template, values: &[(&str, Value)], folder: &Path, exe: &Path) -> Result<String, String> {
    let (Some(folder), Some(exe)) = (folder.to_str(), exe.to_str()) else {
        return Err(format!("the name of {} is not UTF-8; use another folder", folder.display()));
    };
    let all = [values, &[("dir", Value::Word(folder)), ("exe", Value::Word(exe))]].concat();
    template.fill(&all).map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    #[test]
    fn compilers_are_known_by_name() {
        for word in ["cc", "/opt/bin/gcc-13", "clang++-14.0", "mpif90", "x86_64-linux-gnu-gfortran", "ifort"]
        {
            assert!(super::is_compiler(word), "{word}");
        }
        for word in ["make", "main.cc", "CC=gcc", "-lstdc++", "./build.sh"] {
            assert!(!super::is_compiler(word), "{word}");
        }
    }
}
