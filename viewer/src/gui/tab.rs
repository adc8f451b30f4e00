//! The window's tabs, by name.

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Tab {
    #[default]
    Findings,
    Overlaps,
    Timeline,
    Cube,
    Source,
    Report,
    Compare,
    Loops,
}

impl Tab {
    pub const ALL: &[Self] = &[
        Self::Findings,
        Self::Overlaps,
        Self::Timeline,
        Self::Cube,
        Self::Source,
        Self::Report,
        Self::Compare,
        Self::Loops,
    ];

    fn words(self) -> [&'static str; 3] {
        match self {
            Self::Findings => ["findings", "Findings", "What to change, best first"],
            Self::Overlaps => ["overlaps", "Overlaps", "Which code touches which data, and what it shares"],
            Self::Timeline => ["timeline", "Timeline", "Which data is touched when"],
            Self::Cube => ["cube", "Cube", "Time, code and data in three dimensions"],
            Self::Source => ["source", "Source", "Source and machine code, with their counts"],
            Self::Report => ["report", "Report", "Profiles, the miss-ratio curve and the study's sections"],
            Self::Compare => ["compare", "Compare", "What changed between the two traces"],
            Self::Loops => ["loops", "Loops", "Where the time goes, and what bounds each hot loop"],
        }
    }

    /// As in `--tab`.
    pub fn name(self) -> &'static str {
        self.words()[0]
    }

    pub(super) fn title(self) -> &'static str {
        self.words()[1]
    }

    pub(super) fn purpose(self) -> &'static str {
        self.words()[2]
    }

    pub(super) fn traces_needed(self) -> usize {
        1 + usize::from(self == Self::Compare)
    }
}
