//! How time and memory grow with the problem.

use serde::{Deserialize, Serialize};
use stridescope_store::study::{Plan, Point, Study};

use super::laws::{LinearFit, PowerLaw};
use super::system::{Cache, caches};
use super::{Input, Section, Timing};
use crate::runner::{Cost, Lab, Stop, attempt, needs};

/// The kernel counts resident pages only to some hundred KiB, so less growth says nothing.
const MIN_GROWTH_BYTES: f64 = (2 << 20) as f64;
/// The powers of the size that a program's data may grow with.
const DATA_EXPONENTS: [f64; 6] = [0.5, 1.0, 1.5, 2.0, 3.0, 4.0];
/// The share of the growth by which the fit may miss.
const MAX_DATA_MISFIT: f64 = 0.05;
/// Caches push a measured exponent up, so the whole power below it is the likelier one.
const EXPONENT_SLACK: f64 = 0.3;
/// Below this, starting the process is a tenth of the time.
const START_UP_SECONDS: f64 = 0.01;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct PeakMemory {
    point: Point,
    peak_bytes: Option<u64>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Sizes {
    /// Rising, where the sizes are numbers.
    pub points: Vec<Size>,
    /// The time is about `factor * size ^ exponent`. Absent unless two sizes are numbers.
    pub exponent: Option<f64>,
    pub exponent_error: Option<f64>,
    pub factor: Option<f64>,
    /// The configuration's `complexity`, or else the whole power next below the fitted one.
    pub ideal_exponent: Option<f64>,
    pub is_ideal_given: bool,
    /// Whether starting the process is a good part of the shortest run, which lowers the exponent.
    pub is_start_up_felt: bool,
    pub data_exponent: Option<f64>,
    pub leaves_cache: Vec<Crossing>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Size {
    /// As it was configured.
    pub label: String,
    pub size: Option<f64>,
    #[serde(flatten)]
    pub timing: Timing,
    pub fitted_seconds: Option<f64>,
    /// On the ideal line through the first point.
    pub ideal_seconds: Option<f64>,
    /// The exponent between the previous size and this one.
    pub step_exponent: Option<f64>,
    pub peak_bytes: Option<u64>,
    /// The part of the memory that grows with the size, by the fit.
    pub data_bytes: Option<f64>,
    /// The nearest cache level that holds that much, or `memory`.
    pub fits_in: Option<String>,
}

/// The size at which the data outgrows a cache level.
#[derive(Debug, Clone, Serialize)]
pub struct Crossing {
    pub level: String,
    pub bytes: u64,
    pub size: f64,
    /// Whether it lies among the measured sizes.
    pub is_within: bool,
}

/// Fits `bytes = constant + factor * size ^ exponent` to rising `[size, bytes]`, and drops the constant.
fn data_growth(points: &[[f64; 2]]) -> Option<PowerLaw> {
    let growth = points.last()?[1] - points.first()?[1];
    let with = |exponent: f64| {
        let line = LinearFit::of(points.iter().map(|[size, bytes]| [size.powf(exponent), *bytes, 1.0]))?;
        Some((exponent, line))
    };
    let (exponent, line) =
        DATA_EXPONENTS.into_iter().filter_map(with).min_by(|a, b| a.1.misfit.total_cmp(&b.1.misfit))?;
    let is_sound =
        points.len() > 2 && growth >= MIN_GROWTH_BYTES && line.misfit.sqrt() < MAX_DATA_MISFIT * growth;
    is_sound.then_some(PowerLaw { factor: line.slope, exponent, exponent_error: None })
}

impl Section for Sizes {
    const NAME: &str = "sizes";
    type Data = Vec<PeakMemory>;

    fn cost(plan: &Plan) -> Cost {
        // The smaller sizes together take about as long as the largest.
        Cost::runs(plan.sizes.len().min(2) as u32 * (plan.sweep_runs() + 1))
    }

    fn measure(lab: &mut Lab, stored: &mut Self::Data) -> Result<(), Stop> {
        let plan = lab.plan().clone();
        needs(plan.sizes.len() > 1, "a configuration with two or more `sizes`")?;
        let points: Vec<Point> =
            plan.sizes.iter().map(|size| Point { size: Some(size.clone()), ..plan.reference() }).collect();
        let swept = attempt(lab.sweep(&points, plan.sweep_runs()))?;
        let runs = lab.study.runs(&[Self::NAME]);
        let have_run: Vec<bool> = points.iter().map(|point| !runs.at(point).is_empty()).collect();
        for (point, has_run) in points.into_iter().zip(have_run) {
            let peak_bytes = if has_run { attempt(lab.peak_bytes(&point))?.ok() } else { None };
            stored.push(PeakMemory { point, peak_bytes });
        }
        swept.map_err(Stop::Failed)
    }

    fn compute(_: &Input, study: &Study, stored: Self::Data) -> Option<Self> {
        let runs = study.runs(&[Self::NAME]);
        let measured = |each: &PeakMemory| {
            let (label, timing) = (each.point.size.clone()?, Timing::of(runs.seconds(&each.point))?);
            let size = label.trim().parse().ok().filter(|size: &f64| size.is_finite() && *size > 0.0);
            Some(Size { label, size, timing, peak_bytes: each.peak_bytes, ..Size::default() })
        };
        let mut points: Vec<Size> = stored.iter().filter_map(measured).collect();
        if points.iter().any(|point| point.size.is_none()) {
            points.iter_mut().for_each(|point| point.size = None);
        }
        points.sort_by(|a, b| a.size.unwrap_or(0.0).total_cmp(&b.size.unwrap_or(0.0)));
        let times: Vec<[f64; 2]> =
            points.iter().filter_map(|point| Some([point.size?, point.timing.seconds])).collect();
        let peaks: Vec<[f64; 2]> =
            points.iter().filter_map(|point| Some([point.size?, point.peak_bytes? as f64])).collect();
        let (law, data, caches) = (PowerLaw::fit(&times), data_growth(&peaks), caches(study));
        let ideal_exponent =
            law.map(|law| study.plan.complexity.unwrap_or((law.exponent + EXPONENT_SLACK).floor().max(1.0)));
        for (index, (point, &[size, _])) in points.iter_mut().zip(&times).enumerate() {
            point.fitted_seconds = law.map(|law| law.at(size));
            point.ideal_seconds =
                ideal_exponent.map(|exponent| times[0][1] * (size / times[0][0]).powf(exponent));
            point.step_exponent =
                PowerLaw::fit(&times[index.saturating_sub(1)..=index]).map(|step| step.exponent);
            point.data_bytes = data.map(|data| data.at(size));
            point.fits_in = point.data_bytes.filter(|_| !caches.is_empty()).map(|bytes| {
                let holder = caches.iter().find(|cache| cache.bytes as f64 >= bytes);
                holder.map_or("memory".into(), |cache| cache.name.clone())
            });
        }
        let crossing = |cache: &Cache| {
            let size = (cache.bytes as f64 / data?.factor).powf(1.0 / data?.exponent);
            let is_within = (times.first()?[0]..=times.last()?[0]).contains(&size);
            Some(Crossing { level: cache.name.clone(), bytes: cache.bytes, size, is_within })
        };
        Some(Sizes {
            is_start_up_felt: points.first()?.timing.seconds < START_UP_SECONDS,
            exponent: law.map(|law| law.exponent),
            exponent_error: law.and_then(|law| law.exponent_error),
            factor: law.map(|law| law.factor),
            ideal_exponent,
            is_ideal_given: study.plan.complexity.is_some(),
            data_exponent: data.map(|data| data.exponent),
            leaves_cache: caches.iter().filter_map(crossing).collect(),
            points,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_data_s_growth_is_told_from_the_constant_and_from_noise() {
        let matrices = [(128.0, 9e4), (256.0, -6e4), (512.0, 3e4), (1024.0, -8e4)]
            .map(|(n, noise)| [n, 1.7e6 + 24.0 * n * n + noise]);
        let law = data_growth(&matrices).unwrap();
        assert!(law.exponent == 2.0 && (law.factor - 24.0).abs() < 0.3, "{law:?}");
        assert!(data_growth(&[[1.0, 1.7e6], [2.0, 1.8e6], [4.0, 2.0e6]]).is_none());
        assert!(data_growth(&[[1.0, 2e6], [2.0, 90e6], [3.0, 9e6], [4.0, 91e6]]).is_none());
    }
}
