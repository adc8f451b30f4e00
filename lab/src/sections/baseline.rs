//! What the machine can do, by our microbenchmarks and by HPC Challenge where that is installed.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use stridescope_store::study::{Plan, Point, Study};

use super::system::{Cache, caches};
use super::{Input, Section};
use crate::experiment::Job;
use crate::machine::microbenchmarks::Microbenchmarks;
use crate::runner::{Cost, HELPER_COMMAND, Lab, Stop, attempt, require};

/// HPL's input, one value a line after two lines of title: one process solves one system of order 1500.
const HPCC_INPUT: &str =
    "stridescope||HPL.out|8|1|1500|1|128|0|1|1|1|16.0|1|2|1|4|1|2|1|1|1|1|1|1|2|64|0|0|1|8||0|1200|0|40|";
const HPCC_TIME_LIMIT: Duration = Duration::from_secs(90);

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Benchmarks {
    #[serde(flatten)]
    pub microbenchmarks: Microbenchmarks,
    /// The numbers of its summary, under its own names.
    pub hpcc: Option<BTreeMap<String, f64>>,
    pub no_hpcc_reason: Option<String>,
}

fn hpcc(lab: &mut Lab) -> Result<BTreeMap<String, f64>, Stop> {
    require("hpcc", "hpcc", "hpcc").map_err(|_| Stop::Unavailable("hpcc is not installed".into()))?;
    lab.write_scratch("hpccinf.txt", &HPCC_INPUT.replace('|', "\n"))?;
    let mut job = Job::shell("hpcc && sed -n '/^Begin of Summary/,/^End of Summary/p' hpccoutf.txt");
    (job.folder, job.time_limit) = (Some(lab.scratch("").into()), Some(HPCC_TIME_LIMIT));
    let summary = lab.run_tool("hpcc", &job, &Point::default())?.stdout.text();
    let figure = |line: &str| {
        let (name, value) = line.split_once('=')?;
        Some((name.to_owned(), value.trim().parse().ok().filter(|value: &f64| value.is_finite())?))
    };
    let figures: BTreeMap<String, f64> = summary.lines().filter_map(figure).collect();
    (figures.get("Success") == Some(&1.0))
        .then_some(figures)
        .ok_or_else(|| Stop::Failed("hpcc reported no success".into()))
}

#[derive(Debug, Clone, Serialize)]
pub struct Baseline {
    #[serde(flatten)]
    pub measured: Benchmarks,
    pub caches: Vec<Cache>,
    /// The best of any thread count.
    pub triad_bytes_per_second: f64,
    pub peak_flops: f64,
    /// A loop with fewer operations for each byte from memory is bound by memory.
    pub balance_flops_per_byte: f64,
}

impl Section for Baseline {
    const NAME: &str = "baseline";
    const NEEDS_PROGRAM: bool = false;
    type Data = Benchmarks;

    fn cost(_: &Plan) -> Cost {
        Cost { seconds: 5.0, ..Cost::default() }
    }

    fn measure(lab: &mut Lab, measured: &mut Self::Data) -> Result<(), Stop> {
        let printed = lab.ask(&lab.stridescope(&[HELPER_COMMAND, "machine"]))?;
        let microbenchmarks = serde_json::from_str(&printed)
            .map_err(|error| Stop::Failed(format!("the figures are garbled: {error}")))?;
        let hpcc = attempt(hpcc(lab))?;
        *measured =
            Benchmarks { microbenchmarks, no_hpcc_reason: hpcc.as_ref().err().cloned(), hpcc: hpcc.ok() };
        Ok(())
    }

    fn compute(_: &Input, study: &Study, measured: Self::Data) -> Option<Self> {
        let Microbenchmarks { bandwidth, arithmetic, .. } = &measured.microbenchmarks;
        let triad_bytes_per_second = bandwidth.iter().map(|rates| rates.triad).reduce(f64::max)?;
        let peak_flops = arithmetic.iter().map(|peak| peak.flops).reduce(f64::max)?;
        let balance_flops_per_byte = peak_flops / triad_bytes_per_second;
        Some(Self {
            measured,
            caches: caches(study),
            triad_bytes_per_second,
            peak_flops,
            balance_flops_per_byte,
        })
    }
}
