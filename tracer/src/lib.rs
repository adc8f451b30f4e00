//! Runs programs and stores facts about their memory accesses. Owns the schema and the cache model; it
//! never judges or draws.

pub mod cache;
pub mod facts;
pub mod store;
