//! A nest as the source has it: loops with affine bounds, and references with affine addresses.

mod form;
mod kernel;
mod nest;
mod trips;

pub(super) use form::Form;
pub(crate) use kernel::Kernel;
#[cfg(test)]
pub(super) use nest::Node;
pub(crate) use nest::{Address, Nest, Reference};
