//! The machine, and the versions of the compiler and the libraries.

use std::collections::BTreeSet;
use std::path::Path;

use nix::sys::utsname::uname;
use procfs::{CpuInfo, Current, LoadAverage, Meminfo};
use serde::{Deserialize, Serialize};
use stridescope_cache::LevelSpec;
use stridescope_program::binary::contents::compilers;
use stridescope_store::study::{Plan, Study};

use super::{Input, Section};
use crate::experiment::is_compiler;
use crate::runner::{Cost, Lab, Stop, attempt, loaded_libraries};

const VECTOR_INSTRUCTIONS: [&str; 6] = ["sse2", "sse4_2", "avx", "avx2", "fma", "avx512f"];

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Environment {
    pub cpu: Option<String>,
    /// The whole machine's, without hardware threads.
    pub physical_cores: Option<usize>,
    pub vector_instructions: Vec<String>,
    pub is_virtual: bool,
    pub governor: Option<String>,
    pub memory_bytes: Option<u64>,
    pub huge_pages: Option<String>,
    pub distribution: Option<String>,
    pub kernel: Option<String>,
    /// Over the minute before the study.
    pub load: Option<f64>,
    pub compilers: Vec<String>,
    pub libc: Option<String>,
    pub libraries: Vec<Library>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Library {
    pub name: String,
    /// With links resolved; absent where the loader cannot find it.
    pub path: Option<String>,
    /// From the file's name.
    pub version: Option<String>,
    pub bytes: Option<u64>,
}

/// A file of the kernel's that holds one value.
pub(super) fn text_of(path: &str) -> Option<String> {
    Some(std::fs::read_to_string(path).ok()?.trim().into())
}

/// What the loader would load. A static program or a script has none.
pub(super) fn libraries(lab: &mut Lab, program: &Path) -> Result<Vec<Library>, Stop> {
    let listing = attempt(lab.ask(&["ldd", &program.to_string_lossy()]))?.unwrap_or_default();
    let libraries = loaded_libraries(&listing, &lab.plan().folder).map(|(name, path)| {
        let bytes = path.as_ref().and_then(|path| path.metadata().ok()).map(|file| file.len());
        let path = path.map(|path| path.to_string_lossy().into_owned());
        let version = path.as_deref().and_then(|path| Some(path.rsplit_once(".so.")?.1.to_owned()));
        Library { name: name.into(), path, version, bytes }
    });
    Ok(libraries.collect())
}

fn machine() -> Environment {
    let cpus = CpuInfo::current().ok();
    let field = |cpu, name| cpus.as_ref()?.get_field(cpu, name);
    let features = cpus.as_ref().and_then(|cpus| cpus.flags(0)).unwrap_or_default();
    let cores: BTreeSet<_> =
        (0..).map_while(|cpu| field(cpu, "physical id").zip(field(cpu, "core id"))).collect();
    let release = text_of("/etc/os-release").unwrap_or_default();
    let distribution = release.lines().find_map(|line| line.strip_prefix("PRETTY_NAME="));
    let huge_pages = text_of("/sys/kernel/mm/transparent_hugepage/enabled");
    let vectors = VECTOR_INSTRUCTIONS.into_iter().filter(|name| features.contains(name));
    Environment {
        cpu: field(0, "model name").map(str::to_owned),
        physical_cores: Some(cores.len()).filter(|count| *count > 0),
        vector_instructions: vectors.map(str::to_owned).collect(),
        is_virtual: features.contains(&"hypervisor"),
        governor: text_of("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor"),
        memory_bytes: Meminfo::current().ok().map(|memory| memory.mem_total),
        huge_pages: huge_pages.and_then(|choices| Some(choices.split(['[', ']']).nth(1)?.into())),
        distribution: distribution.map(|name| name.trim_matches('"').into()),
        kernel: uname().ok().map(|names| names.release().to_string_lossy().into()),
        // The kernel gives hundredths.
        load: LoadAverage::current().ok().map(|load| (100.0 * f64::from(load.one)).round() / 100.0),
        ..Environment::default()
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct System {
    pub host: String,
    /// Those that the study could use.
    pub processors: u32,
    pub caches: Vec<Cache>,
    /// Whether other work was keeping half of the processors busy.
    pub is_busy: bool,
    #[serde(flatten)]
    pub found: Environment,
}

#[derive(Debug, Clone, Serialize)]
pub struct Cache {
    pub name: String,
    pub bytes: u64,
    pub ways: u32,
    pub line_bytes: u32,
}

pub(super) fn caches(study: &Study) -> Vec<Cache> {
    let levels = study.cache.iter().flat_map(|cache| cache.levels()).cloned();
    levels
        .map(|LevelSpec { name, size_bytes: bytes, ways, line_bytes }| Cache {
            name,
            bytes,
            ways,
            line_bytes,
        })
        .collect()
}

impl Section for System {
    const NAME: &str = "system";
    const NEEDS_PROGRAM: bool = false;
    type Data = Environment;

    fn cost(_: &Plan) -> Cost {
        Cost::default()
    }

    fn measure(lab: &mut Lab, found: &mut Self::Data) -> Result<(), Stop> {
        *found = machine();
        let words = lab.plan().build.as_deref().and_then(shlex::split).unwrap_or_default();
        if let Some(compiler) =
            words.iter().map(|word| word.rsplit('=').next().unwrap_or(word)).find(|word| is_compiler(word))
        {
            let version = attempt(lab.ask(&[compiler, "--version"]))?.unwrap_or_default();
            found.compilers.extend(version.lines().next().map(str::to_owned));
        }
        found.libc = attempt(lab.ask(&["getconf", "GNU_LIBC_VERSION"]))?.ok().map(|text| text.trim().into());
        if let Ok((_, Some(program))) = attempt(lab.program(&lab.plan().reference()))? {
            found.libraries = libraries(lab, &program)?;
            if found.compilers.is_empty() {
                found.compilers = compilers(&program).unwrap_or_default();
            }
        }
        Ok(())
    }

    fn compute(_: &Input, study: &Study, found: Self::Data) -> Option<Self> {
        let (host, processors) = (study.host.clone(), study.processors);
        let is_busy = found.load.is_some_and(|load| load > f64::from(processors).max(2.0) / 2.0);
        Some(Self { host, processors, caches: caches(study), is_busy, found })
    }
}
