//! The kinds of change, and one step of a change in words.

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Kind {
    Interchange,
    Tile,
    Fuse,
    Distribute,
    Hoist,
    Unswitch,
    Unroll,
    Pad,
    Layout,
    Transpose,
    Irregular,
    Prefetch,
    Allocation,
    FalseSharing,
    Reuse,
    /// These four only serve another step.
    Contract,
    ExpandScalar,
    ComputeIndex,
    Shift,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Interchange => "interchange",
            Self::Tile => "tile",
            Self::Fuse => "fuse",
            Self::Distribute => "distribute",
            Self::Hoist => "hoist",
            Self::Unswitch => "unswitch",
            Self::Unroll => "unroll",
            Self::Pad => "pad",
            Self::Layout => "layout",
            Self::Transpose => "transpose",
            Self::Prefetch => "prefetch",
            Self::Allocation => "allocation",
            Self::Irregular => "irregular",
            Self::FalseSharing => "false-sharing",
            Self::ExpandScalar => "expand-scalar",
            Self::ComputeIndex => "compute-index",
            Self::Shift => "shift",
            Self::Reuse => "reuse",
            Self::Contract => "contract",
        }
    }
}

/// One step of a change. docs/formats.md says what the last four mean for each kind.
#[derive(Debug, Clone, PartialEq)]
pub struct Edit {
    pub kind: Kind,
    pub change: String,
    pub variable: Option<String>,
    pub loops: Vec<String>,
    pub lines: Vec<u32>,
    pub amounts: Vec<i64>,
}

impl Edit {
    pub(super) fn new(kind: Kind, change: String) -> Self {
        Self { kind, change, variable: None, loops: Vec::new(), lines: Vec::new(), amounts: Vec::new() }
    }
}
