//! One variant of a program, built in a folder of its own.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Interrupted, Job, Outcome, Template, Value};

#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Build {
    /// `{dir}`: absolute, and holds `build.log`.
    pub folder: PathBuf,
    /// `{exe}`.
    pub exe: PathBuf,
    pub outcome: Outcome,
    /// Why there is no program, to follow "the build".
    pub failure: Option<String>,
}

impl Build {
    /// Runs the build command in `sources`, with `{dir}` set to `folder` and `{exe}` to a file in it, besides
    /// `values`. The folder is created if need be, and an earlier program in it is removed.
    pub fn run(
        template: &Template,
        values: &[(&str, Value)],
        sources: &Path,
        folder: &Path,
        time_limit: Option<Duration>,
    ) -> Result<Self, Interrupted> {
        let folder = std::path::absolute(folder).unwrap_or_else(|_| folder.into());
        let exe = folder.join("program");
        _ = std::fs::remove_file(&exe);
        let line = std::fs::create_dir_all(&folder)
            .map_err(|error| format!("cannot create {}: {error}", folder.display()))
            .and_then(|()| fill(template, values, &folder, &exe));
        let outcome = match line {
            Ok(line) => Job { folder: Some(sources.into()), time_limit, ..Job::shell(&line) }.run()?,
            Err(cause) => Outcome::not_started(String::new(), cause),
        };
        _ = std::fs::write(folder.join("build.log"), outcome.log());
        let is_missing = template.uses("exe") && !exe.is_file();
        let failure = outcome.failure().or_else(|| is_missing.then(|| "wrote no program to {exe}".into()));
        Ok(Self { folder, exe, outcome, failure })
    }

    /// The job that a run command stands for, with this build's `{exe}` and `{dir}` besides `values`.
    pub fn job(&self, template: &Template, values: &[(&str, Value)]) -> Result<Job, String> {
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
