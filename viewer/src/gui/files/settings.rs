//! What the window remembers between runs. It is a convenience, so a file that fails is passed over.

use std::fs::{File, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::json;

use crate::gui::channel::Job;

const MAX_RECENT: usize = 8;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(in crate::gui) struct Settings {
    #[serde(skip)]
    file: Option<PathBuf>,
    /// The latest first.
    pub recent: Vec<PathBuf>,
    #[serde(rename = "dark")]
    pub is_dark: Option<bool>,
    /// The last one, without its secrets.
    pub job: Option<Job>,
}

impl Settings {
    pub(crate) fn load(file: Option<PathBuf>) -> Self {
        let read = |file| serde_json::from_slice(&std::fs::read(file).ok()?).ok();
        let Self { recent, is_dark, job, .. } = file.as_ref().and_then(read).unwrap_or_default();
        let recent = recent.into_iter().take(MAX_RECENT).filter(|path| path.is_file()).collect();
        Self { file, recent, is_dark, job }
    }

    pub(crate) fn note_opened(&mut self, path: &Path) {
        let path = path.canonicalize().unwrap_or_else(|_| path.into());
        self.recent.retain(|known| *known != path);
        self.recent.insert(0, path);
        self.recent.truncate(MAX_RECENT);
        self.store();
    }

    pub(crate) fn note_theme(&mut self, is_dark: bool) {
        self.is_dark = Some(is_dark);
        self.store();
    }

    pub(crate) fn note_recorded(&mut self, job: &Job) {
        self.job = Some(job.masked());
        self.store();
    }

    fn store(&self) {
        let Some((file, folder)) = self.file.as_ref().and_then(|file| Some((file, file.parent()?))) else {
            return;
        };
        let recent: Vec<&str> = self.recent.iter().filter_map(|path| path.to_str()).collect();
        let text = json!({ "recent": recent, "dark": self.is_dark, "job": self.job }).to_string();
        // A command may hold a secret that has no telling name.
        let write = |mut file: File| {
            file.set_permissions(Permissions::from_mode(0o600))?;
            file.write_all(text.as_bytes())
        };
        _ = std::fs::create_dir_all(folder).and_then(|()| File::create(file)).and_then(write);
    }
}
