//! `--mpi`: preloads the wrapper in `tracer/mpi`, and adds what it recorded to the finished trace.

pub(crate) mod build;
mod libraries;
mod record;

use std::ffi::OsString;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use nix::sys::memfd::{MFdFlags, memfd_create};
use stridescope_store::facts::named_ranks;

use crate::TraceError;

pub(crate) struct Wrapper {
    library: PathBuf,
    /// It has no name, so even a killed tracer leaves nothing behind.
    records: File,
}

impl Wrapper {
    pub(crate) fn prepare(command: &[OsString]) -> Result<Self, TraceError> {
        let library = build::wrapper_for(command)?;
        let failed = TraceError::system::<std::io::Error>("make room for the MPI calls");
        let records = memfd_create("stridescope-mpi", MFdFlags::MFD_CLOEXEC);
        let records = File::from(records.map_err(|cause| failed(cause.into()))?);
        record::prepare(&records).map_err(failed)?;
        Ok(Self { library, records })
    }

    /// Times are of no use where the program is slowed down.
    pub(crate) fn environment(&self, is_timed: bool) -> Vec<(&'static str, OsString)> {
        let mut preload = OsString::from(&self.library);
        preload.extend(std::env::var_os("LD_PRELOAD").into_iter().flat_map(|others| [":".into(), others]));
        let records = format!("/proc/{}/fd/{}", std::process::id(), self.records.as_raw_fd());
        vec![
            ("LD_PRELOAD", preload),
            ("STRIDESCOPE_MPI_RECORD", records.into()),
            ("STRIDESCOPE_MPI_TIMES", u8::from(is_timed).to_string().into()),
        ]
    }

    pub(crate) fn store(self, trace: &Path) -> Result<(), TraceError> {
        let mut ranks = record::read_all(&self.records).map_err(TraceError::system("read the MPI calls"))?;
        let recorded = ranks.len();
        ranks.sort_by_key(|(_, rank)| rank.rank);
        ranks.dedup_by_key(|(_, rank)| rank.rank);
        let unfinished: Vec<u32> =
            ranks.iter().filter(|(_, rank)| !rank.is_finalized).map(|(_, rank)| rank.rank).collect();
        let no_init =
            "--mpi saw no MPI_Init; the program must call it, and be linked to a shared MPI library";
        let several_jobs = "the command ran several MPI jobs, and only each rank's first is kept";
        let warnings = [
            (recorded == 0).then(|| no_init.into()),
            (recorded > ranks.len()).then(|| several_jobs.into()),
            (!unfinished.is_empty())
                .then(|| format!("{} did not reach MPI_Finalize", named_ranks(&unfinished))),
        ];
        Ok(stridescope_store::add_mpi(trace, &ranks, warnings.into_iter().flatten())?)
    }
}
