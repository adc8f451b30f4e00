//! What the window remembers between runs. It is a convenience, so a file that fails is passed over.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::json;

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
}

impl Settings {
    pub(crate) fn load(file: Option<PathBuf>) -> Self {
        let read = |file| serde_json::from_slice(&std::fs::read(file).ok()?).ok();
        let Self { recent, is_dark, .. } = file.as_ref().and_then(read).unwrap_or_default();
        let recent = recent.into_iter().take(MAX_RECENT).filter(|path| path.is_file()).collect();
        Self { file, recent, is_dark }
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

    fn store(&self) {
        let Some((file, folder)) = self.file.as_ref().and_then(|file| Some((file, file.parent()?))) else {
            return;
        };
        let recent: Vec<&str> = self.recent.iter().filter_map(|path| path.to_str()).collect();
        let text = json!({ "recent": recent, "dark": self.is_dark }).to_string();
        _ = std::fs::create_dir_all(folder).and_then(|()| std::fs::write(file, text));
    }
}
