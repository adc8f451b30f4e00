//! The hidden folder beside the configuration: past studies by date, and the running study's scratch files.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use stridescope_store::study::{Past, Study, StudyWriter};
use stridescope_store::{Output, TraceFile, WriteError};

use crate::runner::{StudyError, files_in};

const NAME: &str = ".stridescope";
const MAX_PAST_STUDIES: usize = 50;

pub(super) struct History {
    folder: PathBuf,
    /// Removed at the end. It is named after the output, so a killed study's is removed by the next.
    pub scratch: PathBuf,
}

/// Studies are compared where they ran the same command at the same size, threads and ranks on one machine.
fn name_ending(study: &Study) -> String {
    let (plan, point) = (study.plan.masked(), study.plan.reference());
    let subject = serde_json::json!([plan.configuration, plan.run, point.size, point.threads, study.host]);
    let ranks = point.ranks.map_or(String::new(), |count| count.to_string());
    format!("-{:08x}.db", crc32fast::hash(format!("{subject}{ranks}").as_bytes()))
}

impl History {
    /// Where the project's folder is read-only, the output's serves.
    pub(crate) fn open(project: &Path, output: &Path) -> Result<Self, StudyError> {
        let output = std::path::absolute(output).unwrap_or_else(|_| output.into());
        let create = |parent: &Path| {
            let folder = parent.join(NAME);
            let scratch = folder.join(format!("work-{:08x}", crc32fast::hash(output.as_os_str().as_bytes())));
            _ = std::fs::remove_dir_all(&scratch);
            std::fs::create_dir_all(&scratch)?;
            _ = std::fs::write(folder.join(".gitignore"), "*\n");
            std::io::Result::Ok(Self { folder, scratch })
        };
        create(project).or_else(|_| create(output.parent().unwrap_or(project))).map_err(|error| {
            let folder = project.join(NAME);
            StudyError::Configuration(format!(
                "cannot create {}: {error}; use a writable folder",
                folder.display()
            ))
        })
    }

    /// Files that cannot be read are passed over.
    pub(crate) fn past(&self, study: &Study) -> Vec<Past> {
        let ending = name_ending(study);
        let mut paths = files_in(&self.folder);
        paths.retain(|path| path.as_os_str().as_bytes().ends_with(ending.as_bytes()));
        paths.sort();
        let read = |path: &PathBuf| TraceFile::open_any(path).ok()?.study().ok()??.as_past();
        let mut past: Vec<Past> = paths.iter().rev().filter_map(read).take(MAX_PAST_STUDIES).collect();
        past.iter_mut().skip(1).for_each(|older| older.outputs.clear());
        past.reverse();
        past
    }

    /// Keeps all but the trace, which is large.
    pub(crate) fn keep(&self, study: &Study) -> Result<(), WriteError> {
        let name = study.started.replace(':', "") + &name_ending(study);
        StudyWriter::new(Output::claim(&self.folder.join(name))?).save(study)
    }
}

impl Drop for History {
    fn drop(&mut self) {
        _ = std::fs::remove_dir_all(&self.scratch);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_studies_with_as_many_ranks_share_a_trend() {
        let ending = |ranks: &[u32]| {
            let mut study = Study::default();
            study.plan.ranks = ranks.into();
            name_ending(&study)
        };
        assert_eq!(ending(&[1, 4]), ending(&[2, 4]));
        assert_ne!(ending(&[1, 2]), ending(&[1, 4]));
    }
}
