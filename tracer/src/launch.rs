//! Which rank of which run this process is, as its launcher tells it.

use std::path::{Path, PathBuf};

use crate::facts::Launch;

/// A launcher's variable for the rank, and those for the number of ranks. `mpirun` comes before Slurm, whose
/// variables may describe only the daemon that started the ranks.
const VARIABLES: [(&str, &[&str]); 4] = [
    ("PMI_RANK", &["PMI_SIZE"]),
    ("OMPI_COMM_WORLD_RANK", &["OMPI_COMM_WORLD_SIZE"]),
    ("PMIX_RANK", &["SLURM_STEP_NUM_TASKS"]),
    ("SLURM_PROCID", &["SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"]),
];
const JOB_VARIABLES: [&str; 3] = ["PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "PMI_JOBID"];
/// Room for the user's wrapper scripts.
const MAX_ANCESTORS: usize = 8;

/// MPICH's launcher names its job in no variable, but each of its proxies is told one address to report to.
fn hydra_job() -> Option<String> {
    let parent_of = |pid: &u32| {
        let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        status.lines().find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok())
    };
    let ancestors = std::iter::successors(parent_of(&std::process::id()), parent_of);
    ancestors.take(MAX_ANCESTORS).find_map(|pid| {
        let line = std::fs::read_to_string(format!("/proc/{pid}/cmdline")).ok()?;
        let mut words = line.split('\0');
        words.next().filter(|program| program.ends_with("pmi_proxy"))?;
        words.skip_while(|word| *word != "--control-port").nth(1).map(String::from)
    })
}

impl Launch {
    /// `None` outside a launcher.
    pub(crate) fn of_this_process() -> Option<Self> {
        let launch = Self::from_variables(|name| std::env::var(name).ok())?;
        Some(Self { job: hydra_job().or(launch.job), ..launch })
    }

    fn from_variables(variable: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let number = |name: &str| variable(name)?.parse().ok().filter(|number| *number < Self::MAX_SIZE);
        let (name, rank, sizes) =
            VARIABLES.iter().find_map(|(name, sizes)| Some((*name, number(name)?, sizes)))?;
        let (job, step) = (variable("SLURM_JOB_ID"), variable("SLURM_STEP_ID"));
        // A batch script is rank 0 of nothing, though it is told the size of its allocation.
        let is_script = name == "SLURM_PROCID" && rank == 0 && job.is_some() && step.is_none();
        let slurm_job = job.map(|job| format!("{job}.{}", step.unwrap_or_default()));
        Some(Self {
            size: sizes.iter().find_map(|name| number(name)).filter(|size| *size > rank && !is_script),
            job: JOB_VARIABLES.into_iter().find_map(&variable).or(slurm_job),
            rank: Some(rank),
            merged: Vec::new(),
        })
    }

    /// Whether other ranks may have been given the same output.
    pub(crate) fn has_company(&self) -> bool {
        self.size > Some(1) || self.rank > Some(0)
    }
}

/// `app.db` becomes `app.3.db`.
pub(crate) fn with_rank(path: &Path, rank: &str) -> PathBuf {
    let mut ending = std::ffi::OsString::from(rank);
    ending.extend(path.extension().into_iter().flat_map(|extension| [".".as_ref(), extension]));
    path.with_extension(ending)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_launcher_is_understood() {
        let slurm = "SLURM_JOB_ID=7 SLURM_NTASKS=8 SLURM_PROCID=0";
        for (variables, rank, size, job) in [
            ("PMI_RANK=2 PMI_SIZE=4".into(), 2, Some(4), None),
            (
                "OMPI_COMM_WORLD_RANK=1 OMPI_COMM_WORLD_SIZE=2 PMIX_NAMESPACE=a@1".into(),
                1,
                Some(2),
                Some("a@1"),
            ),
            (format!("{slurm} SLURM_STEP_ID=3 SLURM_STEP_NUM_TASKS=4"), 0, Some(4), Some("7.3")),
            (format!("{slurm} SLURM_STEP_ID=3 PMI_RANK=5 PMI_SIZE=6"), 5, Some(6), Some("7.3")),
            (slurm.into(), 0, None, Some("7.")),
            ("PMI_RANK=x PMIX_RANK=3".into(), 3, None, None),
        ] {
            let variable = |name: &str| {
                variables
                    .split(' ')
                    .find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
            };
            let launch = Launch::from_variables(variable).unwrap();
            assert_eq!(
                (launch.rank, launch.size, launch.job.as_deref()),
                (Some(rank), size, job),
                "{variables}"
            );
        }
        assert!(Launch::from_variables(|_| None).is_none());
    }

    #[test]
    fn the_rank_goes_before_the_extension() {
        let named = ["a.b/app.db", "a.b/app", "app.x.db"].map(|path| with_rank(path.as_ref(), "3"));
        assert_eq!(named, ["a.b/app.3.db", "a.b/app.3", "app.x.3.db"].map(PathBuf::from));
    }
}
