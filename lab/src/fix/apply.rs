//! Makes a patch in the user's own files: in all of them, or in none.

use std::fs;
use std::path::Path;

use stridescope_analyzer::patch::Patch;
use stridescope_store::Replacement;
use stridescope_tracer::signals::Interruption;

/// On failure, says why nothing was changed.
pub fn apply(project: &Path, patch: &Patch) -> Result<(), String> {
    let _until_done = Interruption::catch();
    for (name, own) in &patch.files {
        let (path, shown) = (project.join(name), name.display());
        if fs::read(&path).ok().as_ref() != Some(&own.original) {
            return Err(format!("{shown} was edited meanwhile"));
        }
        if path.metadata().is_ok_and(|own| own.permissions().readonly()) {
            return Err(format!("{shown} is read-only"));
        }
    }
    for (done, (name, own)) in patch.files.iter().enumerate() {
        if let Err(error) = Replacement::put(&project.join(name), &own.current) {
            patch
                .files
                .iter()
                .take(done)
                .for_each(|(name, own)| _ = Replacement::put(&project.join(name), &own.original));
            return Err(format!("{} cannot be written: {error}", name.display()));
        }
    }
    Ok(())
}
