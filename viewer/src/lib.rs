//! Shows results. It never computes one, writes SQL or starts a trace.

mod table;
mod units;
