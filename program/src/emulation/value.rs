//! An integer that may be unknown, and that knows when it last depended on something in a way that is not linear.

/// From here on, a time stands for an unknown value: one that a leap lost, by the loop's depth, or at the end any other.
const FIRST_UNKNOWN: u32 = u32::MAX - 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Value {
    pub(super) raw: u64,
    /// The latest time at which a load or a non-linear operation that went into it had new inputs.
    pub(super) bent_at: u32,
}

pub(super) fn mask(size_bytes: u32) -> u64 {
    u64::MAX >> (64 - 8 * size_bytes.clamp(1, 8))
}

pub(super) fn signed(bits: u64, size_bytes: u32) -> i64 {
    let unused = 64 - 8 * size_bytes.clamp(1, 8);
    (bits << unused).cast_signed() >> unused
}

impl Value {
    pub(super) const UNKNOWN: Self = Self { raw: 0, bent_at: u32::MAX };

    pub(super) fn known(raw: u64) -> Self {
        Self { raw, bent_at: 0 }
    }

    pub(super) fn lost_at(depth: usize) -> Self {
        Self { raw: 0, bent_at: (u32::MAX - 1).saturating_sub(depth as u32).max(FIRST_UNKNOWN) }
    }

    #[inline]
    pub fn bits(self) -> Option<u64> {
        (self.bent_at < FIRST_UNKNOWN).then_some(self.raw)
    }

    /// The depth of the loop whose leap made it unknown.
    pub fn lost_by(self) -> Option<usize> {
        (FIRST_UNKNOWN..u32::MAX).contains(&self.bent_at).then(|| (u32::MAX - 1 - self.bent_at) as usize)
    }

    /// Whether it is known, but may not go on in a line in a loop whose iteration began at that time.
    #[inline]
    pub fn is_bent_since(self, clock: u32) -> bool {
        (clock..FIRST_UNKNOWN).contains(&self.bent_at)
    }

    /// Of the two, the known one that was bent last.
    #[inline]
    pub fn later_bent(self, other: Option<Self>) -> Option<Self> {
        if self.is_bent_since(other.map_or(1, |own| own.bent_at)) { Some(self) } else { other }
    }

    #[inline]
    pub(super) fn bent_from(self, clock: u32) -> Self {
        Self { bent_at: self.bent_at.max(clock), ..self }
    }

    #[inline]
    pub(super) fn map(self, change: impl FnOnce(u64) -> u64) -> Self {
        Self { raw: change(self.raw), ..self }
    }

    #[inline]
    pub(super) fn with(self, other: Self, combine: impl FnOnce(u64, u64) -> u64) -> Self {
        Self { raw: combine(self.raw, other.raw), bent_at: self.bent_at.max(other.bent_at) }
    }
}
