//! Compiles the probe against the installed Valgrind, once for each user and Valgrind.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use stridescope_program::binary::map_file;
use stridescope_store::scratch::Scratch;

use super::TOOL;
use crate::sources::find_program;
use crate::sources::valgrind::Valgrind;
use crate::{Problem, build_cache};

const SOURCES: &[(&str, &str)] = &[
    ("probe.c", include_str!("../../../probe/probe.c")),
    ("events.h", include_str!("../../../probe/events.h")),
    ("refusals.h", include_str!("../../../probe/refusals.h")),
    ("stack.h", include_str!("../../../probe/stack.h")),
    ("block.h", include_str!("../../../probe/block.h")),
    ("bulk.h", include_str!("../../../probe/bulk.h")),
    ("handover.h", include_str!("../../../probe/handover.h")),
    ("fused.h", include_str!("../../../probe/fused.h")),
    ("polish.h", include_str!("../../../probe/polish.h")),
    ("orders.h", include_str!("../../../probe/orders.h")),
    ("idle.h", include_str!("../../../probe/idle.h")),
    ("instrument.h", include_str!("../../../probe/instrument.h")),
];
const COMPILE_FLAGS: &str = include_str!("../../../probe/compile_flags.txt");
const LINK_FLAGS: &str = "-static -no-pie -nodefaultlibs -nostartfiles -u _start -Wl,--build-id=none \
                          -Wl,-Ttext-segment=0x58000000 -Wl,--wrap=vgPlain_di_notify_mmap \
                          -Wl,--wrap=sanityCheckIRSB";
const CORE_LIBRARY: &str = "libcoregrind-amd64-linux.a";
const PRELOAD: &str = "vgpreload_core-amd64-linux.so";

/// The parts of a Valgrind installation that a tool is built from.
#[derive(Hash)]
struct ToolFiles {
    headers: PathBuf,
    libraries: PathBuf,
    preload: PathBuf,
}

impl ToolFiles {
    /// Looks beside the program itself: `pkg-config` may describe another installation.
    fn of(valgrind: &Valgrind) -> Option<Self> {
        let prefix = valgrind.program.parent()?.parent()?;
        // A snap's command is a link, far from its files.
        Self::under(prefix).or_else(|| Self::under(&prefix.join("valgrind/current/usr")))
    }

    fn under(prefix: &Path) -> Option<Self> {
        let holding = |file: &str| {
            let folders = ["include", "libexec", "lib", "lib64", "lib/x86_64-linux-gnu"];
            folders
                .iter()
                .map(|folder| prefix.join(folder).join("valgrind"))
                .find(|folder| folder.join(file).is_file())
        };
        Some(Self {
            headers: holding("pub_tool_basics.h")?,
            libraries: holding(CORE_LIBRARY)?,
            preload: holding(PRELOAD)?.join(PRELOAD),
        })
    }

    /// Whether the compiler has to compile all of Valgrind as it links.
    fn uses_link_time_optimization(&self) -> bool {
        map_file(&self.libraries.join(CORE_LIBRARY))
            .is_some_and(|library| memchr::memmem::find(&library, b"__gnu_lto_slim").is_some())
    }
}

fn compile(files: &ToolFiles, scratch: &Scratch, tool: &str) -> Result<(), Problem> {
    let folder = scratch.path();
    let needs_compiler = |cause: &str| Problem::needs_packages(cause, "gcc libc6-dev", "gcc glibc-devel");
    let compiler = (["gcc", "cc", "clang"].iter().find_map(|name| find_program(name.as_ref()).ok()))
        .ok_or_else(|| needs_compiler("there is no C compiler to build the probe with"))?;
    std::os::unix::fs::symlink(&files.preload, folder.join(PRELOAD)).map_err(cannot_store)?;
    let libraries = [CORE_LIBRARY, "libvex-amd64-linux.a", "libgcc-sup-amd64-linux.a"]
        .map(|name| files.libraries.join(name));
    let output = scratch
        .command(&std::path::absolute(compiler).map_err(cannot_store)?)
        .args(COMPILE_FLAGS.split_whitespace().chain(LINK_FLAGS.split_whitespace()))
        .args(["-s", "-o", tool, SOURCES[0].0, "-isystem"])
        .arg(&files.headers)
        .args(libraries.iter().filter(|library| library.is_file()))
        .arg("-lgcc")
        .env("LC_ALL", "C")
        .output()
        .map_err(|error| needs_compiler(&format!("the C compiler does not start ({error})")))?;
    let messages = String::from_utf8_lossy(&output.stderr);
    let first_error = messages.lines().find(|line| line.contains("error") || line.contains("undefined"));
    match output.status.success() {
        true => Ok(()),
        false if messages.contains("No space left") => Err(cannot_store(ErrorKind::StorageFull.into())),
        false => Err(needs_compiler(&format!(
            "the probe does not compile ({})",
            first_error.unwrap_or("no message")
        ))),
    }
}

fn cannot_store(error: std::io::Error) -> Problem {
    build_cache::cannot_store("the compiled probe", error)
}

/// The folder that holds the compiled probe. `notify` is told of a long wait.
pub fn ensure_built(valgrind: &Valgrind, notify: &mut dyn FnMut(&str)) -> Result<PathBuf, Problem> {
    let files = ToolFiles::of(valgrind).ok_or_else(|| {
        let cause =
            format!("{} comes without the headers and libraries for tools", valgrind.program.display());
        Problem::needs_valgrind_for_tools(&cause)
    })?;
    let cache = build_cache::private_cache()?;
    let key =
        build_cache::key((&files, SOURCES, COMPILE_FLAGS, LINK_FLAGS), &files.libraries.join(CORE_LIBRARY));
    let (folder, tool) = (cache.join(format!("probe-{key}")), format!("{TOOL}-amd64-linux"));
    let is_built = || folder.join(&tool).is_file();
    if !is_built() {
        if files.uses_link_time_optimization() {
            notify(
                "the probe is compiled once for this Valgrind, whose link-time optimization makes that take a minute or so",
            );
        }
        // Runs that start together each build in a folder of their own. The first rename wins, so nobody
        // sees half a probe.
        let scratch = build_cache::unpack(&cache, SOURCES).map_err(cannot_store)?;
        compile(&files, &scratch, &tool)?;
        if std::fs::rename(scratch.path(), &folder).is_err() && !is_built() {
            // A cleaner of old files left the folder without its probe.
            std::fs::rename(scratch.path().join(&tool), folder.join(&tool)).map_err(cannot_store)?;
        }
    }
    Ok(folder)
}
