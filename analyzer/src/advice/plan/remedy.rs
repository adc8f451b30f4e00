//! The steps for which no nest is replayed: they change data, or loops of which too little is known.

use crate::advice::edit::{Edit, Kind};
use crate::advice::loop_names::LoopName;

/// How threads' data comes to lie in lines of their own.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Isolation {
    /// Their elements alternate.
    Deal,
    Align {
        bytes: u64,
    },
    Pad {
        to_bytes: u64,
    },
}

#[derive(Debug, Clone)]
pub(crate) enum Remedy {
    Prefetch {
        in_loop: LoopName,
        iterations: u64,
    },
    /// With what to sort them by, as it is shown.
    SortLookups {
        by: Option<String>,
    },
    /// So that neighbouring entries of an index array point close together.
    Renumber {
        index: String,
    },
    SortOrRenumber,
    LayOutNodes,
    /// Makes one record of the values that one index picks.
    Interleave {
        bytes: u64,
    },
    /// Gives each array that a loop updates at irregular places a loop of its own.
    SeparateScatters {
        in_loop: LoopName,
        loops: usize,
    },
    KeepScratch,
    Isolate {
        how: Isolation,
        arrays: Vec<usize>,
    },
    /// Brings the iterations of a loop that use the same data together.
    Regroup {
        in_loop: LoopName,
    },
}

impl Remedy {
    pub(crate) fn kind(&self) -> Kind {
        match self {
            Self::Prefetch { .. } => Kind::Prefetch,
            Self::SortLookups { .. } | Self::Renumber { .. } | Self::SortOrRenumber | Self::LayOutNodes => {
                Kind::Irregular
            }
            Self::Interleave { .. } => Kind::Layout,
            Self::SeparateScatters { .. } => Kind::Distribute,
            Self::KeepScratch => Kind::Allocation,
            Self::Isolate { .. } => Kind::FalseSharing,
            Self::Regroup { .. } => Kind::Reuse,
        }
    }

    fn sentence(&self) -> String {
        match self {
            Self::Prefetch { in_loop, iterations } => {
                format!("prefetch this element {iterations} iterations of {in_loop} ahead")
            }
            Self::SortLookups { by: Some(key) } => format!("sort the lookups by {key}"),
            Self::SortLookups { by: None } => "sort the lookups, so that they visit the data in order".into(),
            Self::Renumber { index } => {
                format!("renumber the data, so that neighbouring entries of {index} point close together")
            }
            Self::SortOrRenumber => "sort the lookups, or renumber the data that they reach".into(),
            Self::LayOutNodes => "lay the nodes out in the order of their visits, or use an array".into(),
            Self::Interleave { bytes } => {
                format!("keep the values that are looked up together in one record of {bytes} bytes")
            }
            Self::SeparateScatters { in_loop, loops } => {
                format!("split {in_loop} into {loops} loops, one for each array that it updates")
            }
            Self::KeepScratch => "allocate the scratch arrays once, and keep them from step to step".into(),
            Self::Isolate { how: Isolation::Deal, .. } => "give each thread whole lines".into(),
            Self::Isolate { how: Isolation::Align { bytes }, .. } => {
                format!("align each thread's data to {bytes} bytes")
            }
            Self::Isolate { how: Isolation::Pad { to_bytes }, .. } => {
                format!("pad each thread's data to {to_bytes} bytes")
            }
            Self::Regroup { in_loop } => {
                format!("bring together the iterations of {in_loop} that use the same data")
            }
        }
    }

    pub(crate) fn edit(&self) -> Edit {
        let (loops, amounts) = match self {
            Self::Prefetch { in_loop, iterations } => (vec![in_loop.short()], vec![iterations.cast_signed()]),
            Self::Regroup { in_loop } | Self::SeparateScatters { in_loop, .. } => {
                (vec![in_loop.short()], Vec::new())
            }
            _ => Default::default(),
        };
        Edit { loops, amounts, ..Edit::new(self.kind(), self.sentence()) }
    }
}
