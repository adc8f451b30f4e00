//! The rules, one file each. A rule only proposes plans.

pub(super) mod allocation;
mod distribute;
pub(super) mod false_sharing;
pub(super) mod fuse;
mod group;
mod hoist;
mod indices;
mod interchange;
mod interleave;
mod inward;
pub(super) mod irregular;
mod layout;
mod lookup;
mod pad;
pub(super) mod reuse;
mod scatters;
mod split_off;
mod tile;
pub(super) mod transpose;
mod unroll;
mod unswitch;

use super::experiment::Experiment;
use super::proposal::Proposal;

type Rule = fn(&Experiment) -> Vec<Proposal>;

/// Whether orders of the loops around a kernel's irregular walk are proposed.
pub(super) fn reorders_walk(experiment: &Experiment) -> bool {
    interchange::around_walk(experiment).is_some() || !interchange::promising_orders(experiment).is_empty()
}

/// These save a kernel misses, and compete with each other.
pub(super) const FOR_MISSES: [Rule; 8] = [
    interchange::propose,
    split_off::propose,
    inward::propose,
    tile::propose,
    pad::propose,
    distribute::propose,
    layout::propose,
    transpose::propose,
];
/// These save it instructions.
pub(super) const FOR_INSTRUCTIONS: [Rule; 3] = [hoist::propose, unswitch::propose, unroll::propose];
