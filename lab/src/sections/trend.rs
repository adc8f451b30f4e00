//! The time at the reference point, from study to study.

use serde::Serialize;
use stridescope_analyzer::outputs::{Clocks, Difference};
use stridescope_store::study::Past;

use super::agreement::Reference;
use super::{Input, Reported, Timing};

const NAME: &str = "trend";
/// A machine drifts by about this much from day to day, however steady it is within a minute.
const MIN_CHANGE: f64 = 0.05;

#[derive(Debug, Clone, Serialize)]
pub struct Trend {
    /// Oldest first. The last is this study, and there are at least two.
    pub points: Vec<Entry>,
    /// Where this study's output first differs from that of the study before.
    pub difference: Option<Difference>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Entry {
    pub started: String,
    pub build: Option<String>,
    pub flags: Option<String>,
    #[serde(flatten)]
    pub timing: Timing,
    /// Its time over that of the study before.
    pub ratio: Option<f64>,
    /// Whether that is more than noise.
    pub is_changed: bool,
    /// Whether the program's file is that of the study before.
    pub is_same_program: bool,
}

impl Entry {
    /// The ratio, where it is more than noise and the program differs.
    pub fn change(&self) -> Option<f64> {
        self.ratio.filter(|_| self.is_changed && !self.is_same_program)
    }
}

/// It measures nothing of its own.
pub(crate) fn report(input: &Input) -> Reported<Trend> {
    let timed = |past: Past| Some((Timing::of(past.seconds.clone())?, past));
    let Some((study, now)) = input.study.and_then(|study| Some((study, timed(study.as_past()?)?))) else {
        return Reported::absent(NAME, "a trend needs timed runs, such as those of the section stability");
    };
    let all: Vec<_> = study.past.iter().cloned().filter_map(timed).chain([now]).collect();
    if all.len() < 2 {
        return Reported::absent(NAME, "this is the first study of this command on this machine");
    }
    let entry = |(index, (timing, past)): (usize, &(Timing, Past))| {
        let before = index.checked_sub(1).map(|before| &all[before]);
        let ratio = before.map(|(before, _)| timing.seconds / before.seconds);
        Entry {
            started: past.started.clone(),
            build: past.build.clone(),
            flags: past.flags.clone(),
            timing: timing.clone(),
            ratio,
            is_changed: before.is_some_and(|(before, _)| timing.differs_from(before))
                && ratio.is_some_and(|ratio| (ratio - 1.0).abs() > MIN_CHANGE),
            is_same_program: before
                .is_some_and(|(_, before)| before.checksum.is_some() && before.checksum == past.checksum),
        }
    };
    let (before, now) = (&all[all.len() - 2].1, &all[all.len() - 1].1);
    // CPU times are not kept, so every thread counts as busy.
    let threads = f64::from(study.plan.reference().threads.unwrap_or(1));
    let clocks = |past: &Past| Clocks::of(past.seconds.iter().map(|seconds| (*seconds, seconds * threads)));
    let agreement = (!before.outputs.is_empty()).then(|| {
        Reference::new(&before.outputs, clocks(before), &study.plan).judge(&now.outputs, clocks(now), None)
    });
    let difference = agreement.and_then(|agreement| agreement.difference().cloned());
    Reported::ok(NAME, Trend { points: all.iter().enumerate().map(entry).collect(), difference })
}
