//! A traced run. Under a launcher each rank is traced where it runs, and the files are merged.

use stridescope_store::merge;
use stridescope_store::study::Point;
use stridescope_tracer::signals::Interruption;

use super::stop::Stop;
use super::{Lab, files_in};
use crate::experiment::Job;

impl Lab<'_> {
    /// Returns the trace's path, which holds until the next trace.
    pub(crate) fn trace(
        &mut self,
        point: &Point,
        options: &[&str],
        adapt: fn(Job) -> Job,
    ) -> Result<String, Stop> {
        let (path, folder) = (self.scratch("trace.db"), self.scratch_folder("ranks")?);
        let pattern = folder.replace('%', "%%") + "/%r.db";
        let tracer = self.stridescope(&[&["trace", "-o", &pattern], options, &["--"]].concat());
        self.job(point)?;
        let job = self.unlaunched(point)?.0.under(tracer);
        let job = adapt(self.builds.launched(job, point)?);
        self.run_tool("the traced run", &job, point)?;

        let files = files_in(folder);
        match &files[..] {
            [] => Err(Stop::Failed("the ranks left no trace here; they must share this folder".into())),
            [only] => Ok(only.to_string_lossy().into()),
            _ => {
                let interruption = Interruption::catch();
                let merged = merge(&files, path.as_ref(), &|| interruption.check().is_err());
                interruption.check()?;
                merged.map(|_| path).map_err(|error| Stop::Failed(error.to_string()))
            }
        }
    }
}
