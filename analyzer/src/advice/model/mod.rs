//! Compiled loops with affine bounds, and their references with affine addresses.

mod affine_expr;
mod holes;
mod kernel;
mod nest;
mod reference;
mod sample;
mod trips;

pub(super) use affine_expr::{AffineExpr, gcd};
pub(crate) use kernel::Kernel;
pub(crate) use nest::{CompiledNest, Node};
pub(crate) use reference::{Address, Reference};
