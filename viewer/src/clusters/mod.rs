//! Clusters and overlaps, as terminal text and as JSON.

mod json;
mod names;
mod text;

pub use json::{agreement_json, json};
pub use text::{agreement_text, summary, text};
