//! Computes results from a stored trace. It never starts a program and never prints.

pub mod advice;
pub mod aliasing;
pub mod clusters;
pub mod compare;
pub mod outputs;
pub mod profile;
pub mod report;
pub mod spread;
