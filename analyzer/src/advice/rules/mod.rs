//! The rules, one file each. A rule only proposes plans.

pub(super) mod allocation;
mod distribute;
pub(super) mod false_sharing;
pub(super) mod fuse;
mod hoist;
mod interchange;
pub(super) mod irregular;
mod layout;
mod lookup;
mod pad;
mod tile;
mod transpose;
mod unroll;
mod unswitch;

use super::experiment::Experiment;
use super::proposal::Proposal;

type Rule = fn(&Experiment) -> Vec<Proposal>;

/// These save a kernel misses, and compete with each other.
pub(super) const FOR_MISSES: [Rule; 6] = [
    interchange::propose,
    tile::propose,
    pad::propose,
    distribute::propose,
    layout::propose,
    transpose::propose,
];
/// These save it instructions.
pub(super) const FOR_INSTRUCTIONS: [Rule; 3] = [hoist::propose, unswitch::propose, unroll::propose];
