//! Which rank of which run this process is, as its launcher tells it.
//!
//! Launchers nest, as `mpirun` does in a Slurm job, and the outer one's variables stay set. The innermost launcher is
//! the nearest ancestor whose own variables differ from this process's.

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use procfs::process::Process;
use stridescope_store::facts::{Launch, file_name};

type Environment = HashMap<String, String>;

/// The names of a launcher's variables.
#[derive(PartialEq)]
struct Launcher {
    rank: &'static str,
    sizes: &'static [&'static str],
    jobs: &'static [&'static str],
}

const OPEN_MPI: Launcher = Launcher {
    rank: "OMPI_COMM_WORLD_RANK",
    sizes: &["OMPI_COMM_WORLD_SIZE"],
    jobs: &["PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid"],
};
/// MPICH's Hydra, Slurm's pmi2 and others.
const PMI: Launcher = Launcher { rank: "PMI_RANK", sizes: &["PMI_SIZE"], jobs: &["PMI_JOBID"] };
const FLUX: Launcher = Launcher { rank: "FLUX_TASK_RANK", sizes: &["FLUX_JOB_SIZE"], jobs: &["FLUX_JOB_ID"] };
/// Hydra with `-pmi-port`.
const PMI_PORT: Launcher = Launcher { rank: "PMI_ID", sizes: &[], jobs: &["PMI_PORT"] };
const PMIX: Launcher = Launcher { rank: "PMIX_RANK", sizes: &[], jobs: &["PMIX_NAMESPACE"] };
const SLURM: Launcher =
    Launcher { rank: "SLURM_PROCID", sizes: &["SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"], jobs: &[] };
/// In their usual order of nesting, innermost first.
const LAUNCHERS: [&Launcher; 6] = [&OPEN_MPI, &FLUX, &PMI, &PMI_PORT, &PMIX, &SLURM];
/// Room for the user's wrapper scripts.
const MAX_ANCESTORS: usize = 32;

struct Ancestor {
    command: Vec<String>,
    /// `None` for another user's process, such as Slurm's daemon.
    environment: Option<Environment>,
}

fn environment(variables: impl IntoIterator<Item = (OsString, OsString)>) -> Environment {
    let text = |word: OsString| word.to_string_lossy().into_owned();
    variables.into_iter().map(|(name, value)| (text(name), text(value))).collect()
}

/// The nearest first.
fn ancestors() -> impl Iterator<Item = Ancestor> {
    let parent_of = |child: &Process| Process::new(child.stat().ok()?.ppid).ok();
    std::iter::successors(Process::myself().ok(), parent_of).skip(1).take(MAX_ANCESTORS).map(|process| {
        Ancestor {
            command: process.cmdline().unwrap_or_default(),
            environment: process.environ().ok().map(environment),
        }
    })
}

impl Ancestor {
    /// Hydra names its job in no variable, but each of its proxies is told one address to report to.
    fn hydra_job(&self) -> Option<&String> {
        self.command.first().filter(|program| program.ends_with("pmi_proxy"))?;
        self.command.iter().skip_while(|word| *word != "--control-port").nth(1)
    }

    fn is_slurm(&self) -> bool {
        self.command.first().is_some_and(|program| file_name(program).starts_with("slurmstepd"))
    }

    /// What it launched, if it is a launcher. `own` is this process's environment.
    fn launch(&self, own: &Environment) -> Option<Launch> {
        let has_set = |launcher: &&Launcher| {
            let mut names = [&launcher.rank].into_iter().chain(launcher.sizes).chain(launcher.jobs);
            self.environment.as_ref().is_some_and(|its| names.any(|name| its.get(*name) != own.get(*name)))
        };
        if let Some(job) = self.hydra_job() {
            let uses_port = has_set(&&PMI_PORT) && !has_set(&&PMI);
            let launch = PMI.launch(own).filter(|_| !uses_port).or_else(|| PMI_PORT.launch(own))?;
            Some(Launch { job: Some(job.clone()), ..launch })
        } else if self.is_slurm() {
            SLURM.launch(own)
        } else {
            likeliest(LAUNCHERS.into_iter().filter(has_set), own)
        }
    }
}

impl Launcher {
    fn launch(&self, own: &Environment) -> Option<Launch> {
        let number = |name: &str| own.get(name)?.parse().ok().filter(|number| *number < Launch::MAX_SIZE);
        let rank = number(self.rank)?;
        let job = self.jobs.iter().find_map(|name| own.get(*name)).cloned();
        let (allocation, step) = (own.get("SLURM_JOB_ID"), own.get("SLURM_STEP_ID"));
        // A batch script is rank 0 of nothing, though it is told the size of its allocation.
        let is_script = *self == SLURM && rank == 0 && allocation.is_some() && step.is_none();
        // PMIx has no variable for the size.
        let is_slurms = *self == PMIX && job.as_ref().is_none_or(|job| job.starts_with("slurm"));
        let sizes = if is_slurms { &SLURM.sizes[..1] } else { self.sizes };
        Some(Launch {
            size: sizes.iter().find_map(|name| number(name)).filter(|size| *size > rank && !is_script),
            job: job.or(allocation.map(|job| format!("{job}.{}", step.map_or("", String::as_str)))),
            rank: Some(rank),
            merged: Vec::new(),
        })
    }
}

/// For launchers whose nesting cannot be seen. One with a single rank is most likely the shell around the others.
fn likeliest<'l>(launchers: impl Iterator<Item = &'l Launcher>, own: &Environment) -> Option<Launch> {
    let launches = launchers.filter_map(|launcher| launcher.launch(own));
    launches.reduce(|best, next| if best.size == Some(1) && next.size > Some(1) { next } else { best })
}

/// `None` outside a launcher.
pub(crate) fn of_this_process() -> Option<Launch> {
    of(&environment(std::env::vars_os()), ancestors())
}

fn of(own: &Environment, mut ancestors: impl Iterator<Item = Ancestor>) -> Option<Launch> {
    let by_variables = likeliest(LAUNCHERS.into_iter(), own)?;
    Some(ancestors.find_map(|ancestor| ancestor.launch(own)).unwrap_or(by_variables))
}

/// Whether other ranks may have been given the same output.
pub(crate) fn has_company(launch: &Launch) -> bool {
    launch.size > Some(1) || launch.rank > Some(0)
}

/// This process's rank, if a launcher has started others beside it.
pub fn rank_among_several() -> Option<u32> {
    of_this_process().filter(has_company)?.rank
}

/// `app.db` becomes `app.3.db`.
pub(crate) fn with_rank(path: &Path, rank: &str) -> PathBuf {
    let mut ending = OsString::from(rank);
    ending.extend(path.extension().into_iter().flat_map(|extension| [".".as_ref(), extension]));
    path.with_extension(ending)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn environment_of<'w>(words: impl Iterator<Item = &'w str>) -> Environment {
        environment(
            words.filter_map(|word| word.split_once('=')).map(|(name, value)| (name.into(), value.into())),
        )
    }

    fn launch(variables: &str, ancestors: Vec<Ancestor>) -> (u32, Option<u32>, Option<String>) {
        let launch = of(&environment_of(variables.split(' ')), ancestors.into_iter()).unwrap();
        (launch.rank.unwrap(), launch.size, launch.job)
    }

    #[test]
    fn the_variables_alone_tell_where_no_launcher_is_in_sight() {
        let slurm = "SLURM_JOB_ID=7 SLURM_NTASKS=8 SLURM_PROCID=0";
        let open_mpi = "OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=2 PMIX_NAMESPACE=a@1";
        for (variables, rank, size, job) in [
            ("PMI_RANK=2 PMI_SIZE=4".into(), 2, Some(4), None),
            (open_mpi.into(), 1, Some(2), Some("a@1")),
            (format!("{open_mpi} PMI_RANK=0 PMI_SIZE=1"), 1, Some(2), Some("a@1")),
            (format!("{open_mpi} PMI_RANK=0 PMI_SIZE=4"), 1, Some(2), Some("a@1")),
            ("OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=1 PMI_RANK=2 PMI_SIZE=4".into(), 2, Some(4), None),
            (format!("{slurm} SLURM_STEP_ID=3 SLURM_STEP_NUM_TASKS=4"), 0, Some(4), Some("7.3")),
            (format!("{slurm} SLURM_STEP_ID=3 PMI_RANK=5 PMI_SIZE=6"), 5, Some(6), Some("7.3")),
            (format!("{slurm} SLURM_STEP_ID=3 PMI_RANK=0 PMI_SIZE=1"), 0, Some(8), Some("7.3")),
            (format!("{slurm} PMI_RANK=0 PMI_SIZE=1"), 0, Some(1), Some("7.")),
            (slurm.into(), 0, None, Some("7.")),
            ("PMI_RANK=x PMIX_RANK=3".into(), 3, None, None),
            ("PMIX_RANK=3 PMIX_NAMESPACE=slurm.7 SLURM_STEP_NUM_TASKS=4".into(), 3, Some(4), Some("slurm.7")),
        ] {
            assert_eq!(launch(&variables, Vec::new()), (rank, size, job.map(String::from)), "{variables}");
        }
        assert!(of(&Environment::new(), [].into_iter()).is_none());
    }

    #[test]
    fn the_innermost_launcher_wins_in_every_nesting() {
        // The command, what it sets, whether it tells the size, and its job. R is the rank, N the size, J the depth.
        let step = "SLURM_JOB_ID=7 SLURM_STEP_ID=J SLURM_PROCID=R SLURM_STEP_NUM_TASKS=N";
        let launchers = [
            ("slurmstepd: [7.J]", step.into(), true, "7.J"),
            ("slurmstepd: [7.J]", format!("{step} PMI_RANK=R PMI_SIZE=N PMI_JOBID=7.J"), true, "7.J"),
            ("slurmstepd: [7.J]", format!("{step} PMIX_RANK=R PMIX_NAMESPACE=slurm.7.J"), true, "7.J"),
            ("/bin/hydra_pmi_proxy --control-port a:J", "PMI_RANK=R PMI_SIZE=N".into(), true, "a:J"),
            ("/bin/hydra_pmi_proxy --control-port a:J", "PMI_ID=R PMI_PORT=b:J".into(), false, "a:J"),
            (
                "mpirun",
                "OMPI_COMM_WORLD_RANK=R OMPI_COMM_WORLD_SIZE=N PMIX_RANK=R PMIX_NAMESPACE=p@J".into(),
                true,
                "p@J",
            ),
            (
                "flux-shell",
                "PMI_RANK=R PMI_SIZE=N FLUX_TASK_RANK=R FLUX_JOB_SIZE=N FLUX_JOB_ID=fJ".into(),
                true,
                "fJ",
            ),
        ];
        let nestings = (0..launchers.len().pow(3)).map(|index| [49, 7, 1].map(|place| index / place % 7));
        for (nesting, tasks) in nestings.flat_map(|nesting| {
            [
                [(0, 1), (0, 1), (0, 2)],
                [(1, 4), (2, 3), (0, 1)],
                [(0, 2), (0, 2), (0, 2)],
                [(0, 1), (3, 4), (1, 2)],
            ]
            .map(|tasks| (nesting, tasks))
        }) {
            let (mut variables, mut ancestors, mut expected) = (String::new(), Vec::new(), None);
            for (depth, (launcher, (rank, size))) in nesting.into_iter().zip(tasks).enumerate() {
                let (command, sets, tells_size, job) = &launchers[launcher];
                let fill = |text: &str| {
                    let value = |word: &str| match word.split_once('=') {
                        Some((name, "R")) => format!("{name}={rank}"),
                        Some((name, "N")) => format!("{name}={size}"),
                        _ => word.strip_suffix('J').map_or(word.into(), |start| format!("{start}{depth}")),
                    };
                    text.split(' ').map(value).collect::<Vec<_>>()
                };
                let environment = |variables: &str| Some(environment_of(variables.split(' ')));
                let is_readable = !command.starts_with("slurm");
                let inherited = environment(&variables).filter(|_| is_readable);
                ancestors.insert(0, Ancestor { command: fill(command), environment: inherited });
                variables = format!("{variables} {}", fill(sets).join(" "));
                ancestors.insert(0, Ancestor { command: fill("sh"), environment: environment(&variables) });
                expected = Some((rank, tells_size.then_some(size), fill(job).pop()));
            }
            assert_eq!(Some(launch(&variables, ancestors)), expected, "{nesting:?} {variables}");
        }
    }

    #[test]
    fn the_rank_goes_before_the_extension() {
        let named = ["a.b/app.db", "a.b/app", "app.x.db"].map(|path| with_rank(path.as_ref(), "3"));
        assert_eq!(named, ["a.b/app.3.db", "a.b/app.3", "app.x.3.db"].map(PathBuf::from));
    }
}
