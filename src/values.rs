//! Parsers of options' values. Each refusal says what to give instead.

use std::num::NonZeroU64;
use std::ops::RangeInclusive;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};

pub fn one_of<T: Copy + Default + Send + Sync>(
    all: &'static [T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(all.iter().map(|value| name(*value)))
        .map(move |text| all.iter().copied().find(|value| name(*value) == text).unwrap_or_default())
}

pub fn time_range(text: &str) -> Result<RangeInclusive<u64>, &'static str> {
    let end = |text: &str, open| if text.is_empty() { Some(open) } else { text.parse().ok() };
    (text.split_once("..").and_then(|(first, last)| Some(end(first, 0)?..=end(last, u64::MAX)?)))
        .ok_or("give whole numbers, as in 1000..2000, 1000.. or ..2000")
}

pub fn step(text: &str) -> Result<NonZeroU64, &'static str> {
    text.parse().map_err(|_| "give a whole number from 1 up, such as 1009")
}

pub fn count(text: &str) -> Result<u64, &'static str> {
    text.parse().map_err(|_| "give a whole number from 0 up, such as 3")
}

pub fn positive_count(text: &str) -> Result<NonZeroU64, &'static str> {
    text.parse().map_err(|_| "give a whole number from 1 up, such as 3")
}

pub fn process_id(text: &str) -> Result<u32, &'static str> {
    let id = text.parse::<i32>().ok().filter(|id| *id > 0);
    id.map(i32::unsigned_abs).ok_or("give one process's id, as `pgrep -a NAME` lists them")
}

pub fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number
        .filter(|limit: &f64| limit.is_finite() && *limit >= 0.0)
        .ok_or("give a percentage from 0 up, such as 2.5")
}

pub fn share(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or("give a number from 0 to 1, such as 1e-4")
}

pub fn distance(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|gap| (0.0..f64::INFINITY).contains(gap))
        .ok_or("give a number from 0 up, such as 1e-12")
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let limit = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    limit.filter(|limit| !limit.is_zero()).ok_or("give a positive number of seconds, such as 60")
}

pub fn window_size(text: &str) -> Result<[u16; 2], &'static str> {
    let size =
        text.split_once('x').and_then(|(width, height)| Some([width.parse().ok()?, height.parse().ok()?]));
    size.filter(|[width, height]| (800..=8192).contains(width) && (480..=8192).contains(height))
        .ok_or("give a size from 800x480 to 8192x8192, such as 1920x1080")
}
