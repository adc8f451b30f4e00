//! Where the probe and the MPI wrapper are compiled and kept.

use std::fs::{DirBuilder, Permissions};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use stridescope_store::scratch::Scratch;

use crate::Problem;

/// A folder that only this user can enter, since what it holds is executed.
pub fn private_cache() -> Result<PathBuf, Problem> {
    let user = nix::unistd::geteuid().as_raw();
    let inside = |base: &Path, tail: &str| base.is_dir().then(|| base.join(tail));
    let is_usable = |folder: &PathBuf| {
        // The folder ends up in LD_PRELOAD, which splits at blanks and colons.
        folder.is_absolute()
            && !folder.to_string_lossy().contains([' ', ':'])
            && DirBuilder::new().recursive(true).mode(0o700).create(folder).is_ok()
            && std::fs::symlink_metadata(folder)
                .is_ok_and(|it| it.is_dir() && it.uid() == user && it.mode() & 0o022 == 0)
            && nix::unistd::access(folder, nix::unistd::AccessFlags::W_OK).is_ok()
            // Under a loose umask, others could change the files of a folder that they can enter.
            && std::fs::set_permissions(folder, Permissions::from_mode(0o700)).is_ok()
    };
    let temporary = format!("stridescope-{user}");
    let candidates = [
        std::env::var_os("XDG_CACHE_HOME").map(|base| Path::new(&base).join("stridescope")),
        std::env::var_os("HOME").and_then(|home| inside(home.as_ref(), ".cache/stridescope")),
        inside(&std::env::temp_dir(), &temporary),
        inside("/tmp".as_ref(), &temporary),
    ];
    candidates.into_iter().flatten().find(is_usable).ok_or_else(|| Problem {
        cause: "there is no private folder to keep compiled helpers in".into(),
        cure: Some("export XDG_CACHE_HOME=$(mktemp -d -p /tmp)".into()),
    })
}

/// Changes with the inputs of a build, and with the size and time of a file that it depends on.
pub(crate) fn key(inputs: impl Hash, file: &Path) -> String {
    let mut hasher = DefaultHasher::new();
    (inputs, file.metadata().ok().map(|file| (file.len(), file.mtime()))).hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// A temporary folder that holds these files.
pub(crate) fn unpack(cache: &Path, sources: &[(&str, &str)]) -> std::io::Result<Scratch> {
    let scratch = Scratch::inside(cache)?;
    sources.iter().try_for_each(|(name, text)| std::fs::write(scratch.path().join(name), text))?;
    Ok(scratch)
}

pub(crate) fn cannot_store(what: &str, error: std::io::Error) -> Problem {
    let cure = "export XDG_CACHE_HOME=/a/folder/with/free/space";
    Problem { cause: format!("{what} cannot be stored ({error})"), cure: Some(cure.into()) }
}
