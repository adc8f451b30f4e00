//! The performance report: the figures of every section, from a study, a trace or both, and what to do first.

pub mod summary;

use stridescope_analyzer::advice::{Advice, advise};
use stridescope_analyzer::clusters::{self, Clustering};
use stridescope_store::study::{Status, Study};
use stridescope_store::{ReadError, TraceFile};

use crate::sections::*;

macro_rules! sections {
    ($($name:ident: $figures:ty = $report:expr,)*) => {
        #[derive(Debug, Clone)]
        pub struct Report {
            /// The plan, and every command with its output. Absent for a plain trace.
            pub study: Option<Study>,
            pub summary: Reported<Vec<summary::Action>>,
            $(pub $name: Reported<$figures>,)*
        }

        impl Report {
            fn compute(input: &Input) -> Self {
                let summary = Reported::absent("summary", "");
                let report = Self { study: input.study.cloned(), summary, $($name: $report(input),)* };
                Self { summary: summary::report(&report), ..report }
            }

            /// The name and the reason of each section that failed.
            fn failures(&self) -> Vec<(&'static str, String)> {
                let all = [$((self.$name.name, self.$name.status, &self.$name.reason),)*];
                let failed = all.into_iter().filter(|(_, status, _)| *status == Status::Failed);
                failed.map(|(name, _, reason)| (name, reason.clone().unwrap_or_default())).collect()
            }
        }
    };
}

sections! {
    sanity: sanity::Sanity = sanity::Sanity::report,
    system: system::System = system::System::report,
    baseline: baseline::Baseline = baseline::Baseline::report,
    footprint: footprint::Footprint = footprint::Footprint::report,
    stability: stability::Stability = stability::Stability::report,
    optimization: optimization::Optimization = optimization::Optimization::report,
    sizes: sizes::Sizes = sizes::Sizes::report,
    threads: scaling::Scaling = threads::Threads::report,
    ranks: scaling::Scaling = ranks::Ranks::report,
    efficiency: efficiency::Efficiency = efficiency::Efficiency::report,
    model: model::Model = model::Model::report,
    profile: profile::Hotspots = profile::Hotspots::report,
    resources: resources::Resources = resources::Resources::report,
    counters: counters::Counters = counters::Counters::report,
    vectorization: vectorization::Vectorization = vectorization::Vectorization::report,
    memory: memory::Memory = memory::Memory::report,
    trend: trend::Trend = trend::report,
}

impl Report {
    /// Computes the advice and the clusters too. The file may come from [`TraceFile::open_any`].
    pub fn of(file: &TraceFile) -> Result<Self, clusters::Error> {
        let (advice, clustering) = match file.has_trace()? {
            true => (advise(file.facts()), clusters::find(file, &clusters::Options::default())?),
            false => Default::default(),
        };
        Ok(Self::with(file, &advice, &clustering)?)
    }

    /// Whether the sweep found other results at the count of ranks or threads that this was measured on.
    pub fn prints_other_results(&self, efficiency: &efficiency::Efficiency) -> bool {
        let sweep = if efficiency.mpi.is_some() { &self.ranks } else { &self.threads };
        let mut wrong = sweep.result.iter().flat_map(scaling::Scaling::wrong_counts);
        wrong.any(|count| count.p as usize == efficiency.whole.workers.len())
    }

    /// For a caller that has this file's advice and clusters already. Without a trace, they are not used.
    pub fn with(file: &TraceFile, advice: &Advice, clustering: &Clustering) -> Result<Self, ReadError> {
        let (study, facts) = (file.study()?, file.has_trace()?.then(|| file.facts()));
        let threads = &stridescope_analyzer::threads::Threads::of(file)?;
        Ok(Self::compute(&Input { study: study.as_ref(), facts, advice, clustering, threads }))
    }
}
