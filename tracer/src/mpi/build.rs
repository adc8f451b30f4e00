//! Compiles the wrapper with the user's `mpicc`, once for each user and MPI library.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::libraries;
use crate::sources::find_program;
use crate::{Problem, build_cache};

const SOURCES: [(&str, &str); 4] = [
    ("wrapper.c", include_str!("../../mpi/wrapper.c")),
    ("record.h", include_str!("../../mpi/record.h")),
    ("requests.h", include_str!("../../mpi/requests.h")),
    ("collectives.h", include_str!("../../mpi/collectives.h")),
];
const ARGUMENTS: &str = "-std=gnu11 -O1 -shared -fPIC -pthread wrapper.c -o wrapper.so -ldl";

fn wrong_compiler(cause: String) -> Problem {
    Problem { cause, cure: Some("export MPICC=/path/to/the/mpicc/that/built/the/program".into()) }
}

/// `$MPICC`, or `mpicc`. Its links are not followed, since Open MPI's tools go by the name they are called by.
pub fn compiler() -> Result<PathBuf, Problem> {
    let chosen = std::env::var_os("MPICC").filter(|name| !name.is_empty());
    let found = find_program(chosen.as_deref().unwrap_or("mpicc".as_ref()));
    found.ok().and_then(|path| std::path::absolute(path).ok()).ok_or_else(|| match chosen {
        Some(name) => wrong_compiler(format!("MPICC is `{}`, which is not a program", name.display())),
        None => wrong_compiler("there is no mpicc on the PATH, and recording MPI calls needs it".into()),
    })
}

fn compile(compiler: &Path, cache: &Path, library: &Path) -> Result<(), Problem> {
    let cannot_store = |error| build_cache::cannot_store("the MPI wrapper", error);
    let scratch = build_cache::unpack(cache, &SOURCES).map_err(cannot_store)?;
    let said = match scratch.command(compiler).args(ARGUMENTS.split(' ')).output() {
        Ok(output) if output.status.success() => {
            return std::fs::rename(scratch.path().join("wrapper.so"), library).map_err(cannot_store);
        }
        Ok(output) => String::from_utf8_lossy(&output.stderr).into_owned(),
        Err(error) => error.to_string(),
    };
    let reason =
        said.lines().find(|line| line.contains("error")).or(said.lines().find(|line| line.contains(' ')));
    let (compiler, reason) = (compiler.display(), reason.unwrap_or("no message"));
    Err(wrong_compiler(format!("{compiler} cannot compile the MPI wrapper ({reason})")))
}

/// The compiled wrapper's path.
pub(super) fn wrapper_for(command: &[OsString]) -> Result<PathBuf, Problem> {
    let (compiler, cache) = (compiler()?, build_cache::private_cache()?);
    let key = build_cache::key((&compiler, compiler.canonicalize().ok(), SOURCES, ARGUMENTS), &compiler);
    let library = cache.join(format!("mpi-{key}.so"));
    if !library.is_file() {
        // All ranks get here at once, and one compiles for the rest. Without locks each does, which is safe too.
        let _turn = std::fs::File::open(&cache).inspect(|folder| _ = folder.lock());
        if !library.is_file() {
            compile(&compiler, &cache, &library)?;
        }
    }
    libraries::mismatch(command, &library).map(wrong_compiler).map_or(Ok(library), Err)
}
