//! Shows results. It never computes one, writes SQL or starts a trace.

pub mod clusters;
mod table;
mod units;
