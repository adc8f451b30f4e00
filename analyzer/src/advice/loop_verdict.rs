//! Where the time goes, and what bounds each hot loop, as plain values.

use crate::place::Place;

/// Where the shares of the time come from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Basis {
    /// A timer's samples.
    Measured,
    /// Counts of instructions and misses, at the cost model's prices.
    #[default]
    Modelled,
    /// Samples of accesses, by their latency if they have one. Time without accesses is missing.
    Sampled,
}

impl Basis {
    pub fn name(self) -> &'static str {
        match self {
            Self::Measured => "measured",
            Self::Modelled => "modelled",
            Self::Sampled => "sampled",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Bound {
    MemoryBandwidth,
    MemoryLatency,
    Compute,
    Kernel,
}

impl Bound {
    pub fn name(self) -> &'static str {
        match self {
            Self::MemoryBandwidth => "memory-bandwidth",
            Self::MemoryLatency => "memory-latency",
            Self::Compute => "compute",
            Self::Kernel => "kernel",
        }
    }
}

/// A bound, more exactly.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Bottleneck {
    Streams,
    LongStrides,
    ScatteredAccesses,
    PointerChasing,
    FalseSharing,
    /// Hardware samples show the wait, but not the pattern.
    SlowLoads,
    Instructions,
    Divisions,
    DivisionChain,
    SumChain,
    DependencyChain,
    PageFaults,
    SystemCalls,
}

impl Bottleneck {
    pub fn bound(self) -> Bound {
        use Bottleneck::*;
        match self {
            Streams => Bound::MemoryBandwidth,
            LongStrides | ScatteredAccesses | PointerChasing | FalseSharing | SlowLoads => {
                Bound::MemoryLatency
            }
            Instructions | Divisions | DivisionChain | SumChain | DependencyChain => Bound::Compute,
            PageFaults | SystemCalls => Bound::Kernel,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Streams => "streams",
            Self::LongStrides => "long strides",
            Self::ScatteredAccesses => "scattered accesses",
            Self::PointerChasing => "pointer chasing",
            Self::FalseSharing => "false sharing",
            Self::SlowLoads => "slow loads",
            Self::Instructions => "instruction throughput",
            Self::Divisions => "divisions or roots",
            Self::DivisionChain => "a chain of divisions",
            Self::SumChain => "a chain of additions",
            Self::DependencyChain => "a dependency chain",
            Self::PageFaults => "page faults",
            Self::SystemCalls => "system calls",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// With its short and its minor inner loops, but without the functions that it calls.
    Loop,
    /// A function's code outside its loops, or all of it where those are not known.
    Function,
    Kernel,
}

impl Scope {
    pub fn name(self) -> &'static str {
        match self {
            Self::Loop => "loop",
            Self::Function => "function",
            Self::Kernel => "kernel",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Outcome {
    /// Indexes into the findings, in their order.
    Findings(Vec<usize>),
    /// With what was tried.
    NoGain(String),
    /// With the reason.
    NotAnalysed(String),
}

impl Outcome {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Findings(_) => "finding",
            Self::NoGain(_) => "no-gain",
            Self::NotAnalysed(_) => "not-analysed",
        }
    }
}

/// How near one thread runs to a limit of the machine.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Usage {
    pub per_second: f64,
    pub limit: f64,
}

impl Usage {
    pub fn share(&self) -> f64 {
        self.per_second / self.limit
    }
}

#[derive(Debug, Clone)]
pub struct LoopVerdict {
    pub scope: Scope,
    pub place: Place,
    /// The loop's own.
    pub variable: Option<String>,
    pub share_of_run: f64,
    /// CPU time, where it was measured.
    pub seconds: Option<f64>,
    pub bottleneck: Option<Bottleneck>,
    /// The bytes that each of [`Breakdown::sources`] gave. Empty where they are not known.
    pub fetched_bytes: Vec<f64>,
    /// Floating-point operations, where they are known.
    pub flops: Option<f64>,
    /// In bytes, of the source that it uses most, which is an index into [`Breakdown::sources`].
    pub bandwidth: Option<(usize, Usage)>,
    /// In floating-point operations, of its own precision.
    pub peak: Option<Usage>,
    /// Of the floating-point operations. `None` without any.
    pub vector_share: Option<f64>,
    /// Of most of its vector arithmetic, on integers too.
    pub vector_bytes: Option<u32>,
    pub page_faults: Option<u64>,
    pub outcome: Outcome,
    /// Its processes and instruction addresses, in order.
    pub instructions: Vec<(usize, u64)>,
}

impl LoopVerdict {
    pub fn bound(&self) -> Option<Bound> {
        self.bottleneck.map(Bottleneck::bound)
    }

    pub fn findings(&self) -> &[usize] {
        if let Outcome::Findings(indexes) = &self.outcome { indexes } else { &[] }
    }

    /// Operations for each byte that missed the first level.
    pub fn intensity(&self) -> Option<f64> {
        Some(self.flops? / self.fetched_bytes.iter().sum::<f64>()).filter(|_| !self.fetched_bytes.is_empty())
    }

    /// Adds the same loop of another rank. Rates are those of one thread, and stay.
    pub(super) fn absorb(&mut self, other: Self) {
        let sum = |a: Option<f64>, b: Option<f64>| Some(a? + b?);
        self.share_of_run += other.share_of_run;
        (self.seconds, self.flops) = (sum(self.seconds, other.seconds), sum(self.flops, other.flops));
        self.page_faults = self.page_faults.map(|own| own.saturating_add(other.page_faults.unwrap_or(0)));
        self.fetched_bytes =
            self.fetched_bytes.iter().zip(&other.fetched_bytes).map(|(a, b)| a + b).collect();
        self.instructions.extend(other.instructions);
        self.instructions.sort_unstable();
        if !matches!(self.outcome, Outcome::Findings(_)) && matches!(other.outcome, Outcome::Findings(_)) {
            self.outcome = other.outcome;
        }
    }

    pub fn holds(&self, process: usize, instruction_address: u64) -> bool {
        self.instructions.binary_search(&(process, instruction_address)).is_ok()
    }
}

/// Shares of the run that no listed loop has.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Rest {
    pub smaller_loops: f64,
    /// Of the program itself: outside loops, or in functions too small for their loops to be stored.
    pub other_code: f64,
    /// With the kernel, if that is not listed.
    pub system: f64,
}

#[derive(Debug, Clone, Default)]
pub struct Breakdown {
    pub basis: Basis,
    /// Whether bytes and operations were counted, and not estimated from samples.
    pub is_counted: bool,
    /// Where a miss of the first level is served: the other levels by name, and then `memory`.
    pub sources: Vec<String>,
    /// Slowest first.
    pub loops: Vec<LoopVerdict>,
    pub rest: Rest,
}
