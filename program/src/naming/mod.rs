//! What the user calls the memory that an instruction accesses, or that a call allocates.
//!
//! Debug information tells which variables lead there, and the source tells which of them was written. Where the two
//! leave a doubt, there is no name.

mod accesses;
mod blocks;
mod mentions;

pub use accesses::{Access, of_accesses};
pub use blocks::{Blocks, Call, Holder, is_mentioned};
