//! Where the time goes: the hot loops with their verdicts, for the terminal, the page, the window and JSON.

mod json;
pub(crate) mod page;
mod terminal;
pub(crate) mod words;

pub(crate) use json::{json_loops, json_rest};
pub use terminal::text;
