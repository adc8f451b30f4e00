//! Makes the project's own path, wherever a command or a build file has it, lead to the copy.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use memchr::memmem;

/// A folder with one of these is where a build runs.
const BUILD_FILES: [&str; 4] = ["CMakeCache.txt", "Makefile", "build.ninja", "config.status"];

pub(super) struct Relocation {
    project: PathBuf,
    spellings: Vec<Vec<u8>>,
    /// It has no character that any of them would have to escape.
    copy: Vec<u8>,
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-.+".contains(&byte) || !byte.is_ascii()
}

impl Relocation {
    pub(super) fn new(project: &Path, copy: &Path) -> Self {
        let typed = std::env::var_os("PWD")
            .map(PathBuf::from)
            .filter(|own| own.canonicalize().is_ok_and(|own| own == project));
        let mut paths = Vec::from_iter([project.to_owned()].into_iter().chain(typed));
        let home = std::env::home_dir().filter(|own| own.parent().is_some());
        let inside = Vec::from_iter(
            paths.iter().filter_map(|own| Some(own.strip_prefix(home.as_ref()?).ok()?.to_owned())),
        );
        for rest in inside.iter().filter(|own| !own.as_os_str().is_empty()) {
            paths.extend(["~", "$HOME", "${HOME}", "$(HOME)"].map(|home| Path::new(home).join(rest)));
        }
        // As make and ninja write a blank.
        let spelt = |path: &PathBuf| {
            let words = Vec::from_iter(path.as_os_str().as_bytes().split(|byte| *byte == b' '));
            [" ", "\\ ", "$ "].map(|blank| words.join(blank.as_bytes()))
        };
        let mut spellings = Vec::from_iter(paths.iter().flat_map(spelt));
        spellings.dedup();
        Self { project: project.into(), spellings, copy: copy.as_os_str().as_bytes().into() }
    }

    /// `None` where the bytes do not name the project.
    pub(super) fn of(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        let is_whole = |start: usize, end: usize| {
            let mut before = bytes[..start].iter().rev().take_while(|own| is_in_name(**own) || **own == b'/');
            !bytes.get(end).is_some_and(|own| is_in_name(*own))
                && !before.any(|own| *own == b'/')
                && !bytes[start..].starts_with(&self.copy)
        };
        let found = self
            .spellings
            .iter()
            .flat_map(|own| memmem::find_iter(bytes, own).map(|start| (start, start + own.len())));
        let mut found = Vec::from_iter(found.filter(|(start, end)| is_whole(*start, *end)));
        found.sort_unstable();
        found.dedup_by(|next, kept| next.0 < kept.1);
        let (mut result, mut from) = (Vec::new(), 0);
        for (start, end) in &found {
            result.extend([&bytes[from..*start], &self.copy].concat());
            from = *end;
        }
        (!found.is_empty()).then(|| [&result, &bytes[from..]].concat())
    }

    pub(super) fn of_text(&self, text: &str) -> String {
        self.of(text.as_bytes()).map_or(text.into(), |own| String::from_utf8_lossy(&own).into())
    }

    /// A build folder that a command names, that lies outside the project, and that leads back into it.
    pub(super) fn outer_build(&self, command: &str) -> Option<PathBuf> {
        let words = shlex::split(command)?
            .into_iter()
            .map(|own| own.trim_start_matches("-C").trim_end_matches(';').to_owned());
        let folders = words.filter_map(|own| self.project.join(own).canonicalize().ok());
        let leads_back = |folder: &PathBuf| {
            BUILD_FILES
                .iter()
                .filter_map(|own| std::fs::read(folder.join(own)).ok())
                .any(|own| self.of(&own).is_some())
        };
        folders.filter(|own| !own.starts_with(&self.project)).find(leads_back)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_whole_path_moves() {
        let relocation = super::Relocation::new("/srv/my code".as_ref(), "/copy".as_ref());
        let moved = relocation.of_text("-I/srv/my\\ code/inc '/srv/my code' /srv/my codes /old/srv/my code");
        assert_eq!(moved, "-I/copy/inc '/copy' /srv/my codes /old/srv/my code");
    }
}
