//! A change to the source, as a value.

/// A loop, by the line where it starts.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LoopAt {
    pub line: u32,
    pub variable: Option<String>,
}

/// A level is a loop's place in its nest, from the outside.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    /// Gives a scalar its value from the loops' variables, wherever it is used.
    Compute(String),
    Expand(String),
    /// Copies a scalar in each iteration of the outermost loop, for the inner ones to read.
    Save(String),
    /// The body's statements on these lines get a copy of the loops as they are.
    SplitOff {
        lines: Vec<u32>,
        is_after: bool,
    },
    /// All the levels, in their new order. What stands between the loops gets loops of its own, here and in the next two.
    Interchange {
        levels: Vec<usize>,
    },
    Tile {
        lengths: Vec<(usize, i64)>,
    },
    UnrollAndJam {
        factor: i64,
    },
    /// The lines of each new loop's stores.
    Distribute {
        parts: Vec<Vec<u32>>,
    },
    /// For each nest, by how many iterations of its outermost loop it lags.
    Fuse {
        delays: Vec<i64>,
    },
    Pad {
        array: String,
        elements: i64,
    },
    /// Keeps the loops from running, to see whether the program's output depends on them.
    Omit,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Recipe {
    /// The loops to edit, outermost first. Only fusion has several nests.
    pub nests: Vec<Vec<LoopAt>>,
    pub steps: Vec<Step>,
    /// The variables that macros in the loops use without being given them.
    pub hidden: Vec<String>,
    /// Whether no two iterations of the nest use one place that either of them writes.
    pub is_parallel: bool,
}

impl Recipe {
    /// For a file in which the loops have moved down.
    pub fn moved(&self, lines: i64) -> Self {
        let (mut own, shift) = (self.clone(), |line: &mut u32| *line = (i64::from(*line) + lines) as u32);
        own.nests.iter_mut().flatten().for_each(|each| shift(&mut each.line));
        for step in &mut own.steps {
            match step {
                Step::Distribute { parts } => parts.iter_mut().flatten().for_each(shift),
                Step::SplitOff { lines, .. } => lines.iter_mut().for_each(shift),
                _ => {}
            }
        }
        own
    }
}
