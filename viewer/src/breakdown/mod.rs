//! Where the time goes: the hot loops with their verdicts, for the terminal, the page, the window and JSON.

mod json;
mod page;
mod terminal;
pub(crate) mod words;

pub(crate) use json::{json_loops, json_rest};
pub(crate) use page::{blocks, roofline};
pub use terminal::text;
