//! Shows results. It never computes one, writes SQL or starts a trace.

pub mod advice;
mod agreement;
pub mod breakdown;
pub mod clusters;
pub mod compare;
pub mod doctor;
mod document;
mod ending;
mod excerpt;
pub mod export;
pub mod fix;
#[cfg(feature = "gui")]
pub mod gui;
mod hardware;
pub mod json;
mod json_values;
pub mod progress;
pub mod ranks;
pub mod report;
pub mod summary;
pub mod threads;
pub mod timing;
mod units;
mod wording;

pub use document::html::is_page;
pub use units::without_controls;
