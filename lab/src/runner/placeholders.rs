//! The placeholders of a study's commands, and their values.

use stridescope_store::study::{Plan, Point};

use crate::experiment::{Value, command_line};

pub(crate) const PLACEHOLDERS: [&str; 6] = ["exe", "dir", "flags", "size", "threads", "ranks"];

/// For a program that is already built.
pub fn plan_for_program(words: &[String]) -> Plan {
    // An empty pair of quotes keeps an argument such as `{size}` from being a placeholder.
    Plan { run: Some(command_line(words).replace('{', "{''")), ..Plan::default() }
}

/// Calls `fill` with the values of the placeholders.
pub(crate) fn with_values<T>(point: &Point, fill: impl FnOnce(&[(&str, Value)]) -> T) -> T {
    let [threads, ranks] = [point.threads, point.ranks].map(|count| count.unwrap_or(1).to_string());
    fill(&[
        ("flags", Value::Words(point.flags.as_deref().unwrap_or_default())),
        ("size", Value::Word(point.size.as_deref().unwrap_or_default())),
        ("threads", Value::Word(&threads)),
        ("ranks", Value::Word(&ranks)),
    ])
}
