//! Searches one set of a cache, with vectors where the CPU has them.

#[cfg(target_arch = "x86_64")]
use std::{arch::x86_64::*, mem::transmute_copy};

pub(super) const LANES: usize = 8;
/// The most ways that are searched with vectors.
pub(super) const WIDE_SET: usize = 2 * LANES;
/// A clock's step. It leaves a stamp's low bits free for its way.
pub(super) const TICK: u32 = WIDE_SET as u32;
/// Past this, a clock is rewound at the next chance.
pub(super) const LATE: u32 = u32::MAX / 2;

/// Eight ways: a vector of tags, where zero is an empty way, and one of the times of their last use.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Group {
    tags: [u32; LANES],
    pub(super) stamps: [u32; LANES],
}

/// Replaces each of a set's stamps by its rank, and leaves those of ways that do not exist.
pub(super) fn rewind(stamps: &mut [u32]) {
    let old = stamps.to_vec();
    for stamp in stamps.iter_mut().filter(|stamp| **stamp != u32::MAX) {
        *stamp = TICK * old.iter().filter(|other| **other < *stamp).count() as u32;
    }
}

/// A time after every stamp that has been rewound.
pub(super) const REWOUND: u32 = TICK * WIDE_SET as u32;

/// A way to search a set, and what else depends on the kind of CPU.
pub(crate) trait Search: Copy {
    /// Makes the tag its set's most recent, and says whether it was absent. Each set fills whole groups. How it
    /// is laid out within them is the search's own affair, so a level must always meet the same one.
    fn promote(self, groups: &mut [Group], set: usize, ways: u32, tag: u32, clock: &mut u32) -> bool;
    fn find(self, lines: &[u64; WIDE_SET], line: u64) -> Option<usize>;
    /// The way with the lowest stamp. Stamps are multiples of [`TICK`], or the highest number.
    fn oldest(self, stamps: &[u32; WIDE_SET]) -> usize;
    /// Says that a word will be read soon. It need not exist.
    fn prefetch(self, _: *const u64) {}
}

#[derive(Clone, Copy)]
pub(super) struct Scalar;

impl Search for Scalar {
    /// Keeps a list of tags in order of recency, and needs no clock.
    #[inline(never)]
    fn promote(self, groups: &mut [Group], set: usize, ways: u32, tag: u32, _: &mut u32) -> bool {
        let (mut carried, start) = (tag, set * (ways as usize).div_ceil(LANES));
        for way in &mut bytemuck::cast_slice_mut::<_, u32>(&mut groups[start..])[..ways as usize] {
            std::mem::swap(way, &mut carried);
            if carried == tag {
                return false;
            }
        }
        true
    }

    fn find(self, lines: &[u64; WIDE_SET], line: u64) -> Option<usize> {
        lines.iter().position(|other| *other == line)
    }

    fn oldest(self, stamps: &[u32; WIDE_SET]) -> usize {
        (0..WIDE_SET).min_by_key(|way| stamps[*way]).unwrap_or(0)
    }
}

/// Proof that the CPU has AVX2 and BMI2.
#[derive(Clone, Copy)]
struct Avx2(());

impl Avx2 {
    fn detect() -> Option<Self> {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
        {
            return Some(Self(()));
        }
        None
    }
}

#[cfg(target_arch = "x86_64")]
impl Avx2 {
    /// A hit moves nothing: it only stamps its way.
    #[inline(always)]
    fn promote_among<const GROUPS: usize>(
        self,
        set: &mut [Group; GROUPS],
        ways: u32,
        tag: u32,
        now: u32,
    ) -> bool {
        // SAFETY: each array is as large as a vector, and `self` proves that the CPU has these instructions.
        unsafe {
            let wanted = _mm256_set1_epi32(tag as i32);
            let mut equal = 0;
            for (index, group) in set.iter().enumerate() {
                let matches = _mm256_cmpeq_epi32(transmute_copy(&group.tags), wanted);
                equal |= u64::from(_mm256_movemask_epi8(matches) as u32) << (32 * index);
            }
            let way = equal.trailing_zeros() as usize / 4;
            if way < ways as usize {
                set[way / LANES % GROUPS].stamps[way % LANES] = now;
                return false;
            }
            let mut lowest = _mm256_set1_epi32(-1);
            for (index, group) in set.iter().enumerate() {
                let way = Self::ways_from(LANES * index);
                let is_missing = _mm256_cmpgt_epi32(way, _mm256_set1_epi32(ways as i32 - 1));
                let marks = _mm256_or_si256(way, is_missing);
                lowest = _mm256_min_epu32(lowest, _mm256_or_si256(transmute_copy(&group.stamps), marks));
            }
            let way = self.way_of_lowest(lowest);
            let group = &mut set[way / LANES % GROUPS];
            (group.tags[way % LANES], group.stamps[way % LANES]) = (tag, now);
            true
        }
    }

    #[inline(always)]
    fn ways_from(first: usize) -> __m256i {
        bytemuck::cast(std::array::from_fn::<_, LANES, _>(|lane| (first + lane) as u32))
    }

    /// Each stamp carries its way in its low bits.
    #[inline(always)]
    fn way_of_lowest(self, eight: __m256i) -> usize {
        // SAFETY: `self` proves that the CPU has these instructions.
        unsafe {
            let four = _mm_min_epu32(_mm256_castsi256_si128(eight), _mm256_extracti128_si256::<1>(eight));
            let two = _mm_min_epu32(four, _mm_shuffle_epi32::<0b1110>(four));
            _mm_cvtsi128_si32(_mm_min_epu32(two, _mm_shuffle_epi32::<0b01>(two))) as usize % WIDE_SET
        }
    }
}

#[cfg(target_arch = "x86_64")]
impl Search for Avx2 {
    #[inline(always)]
    fn prefetch(self, word: *const u64) {
        // SAFETY: a prefetch reads nothing, and cannot fault.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(word.cast()) }
    }
    #[inline(always)]
    fn promote(self, groups: &mut [Group], set: usize, ways: u32, tag: u32, clock: &mut u32) -> bool {
        if ways as usize > WIDE_SET {
            return Scalar.promote(groups, set, ways, tag, &mut 0);
        }
        *clock = clock.wrapping_add(TICK);
        match ways as usize {
            ..=LANES => self.promote_among(std::array::from_mut(&mut groups[set]), ways, tag, *clock),
            _ => self.promote_among::<2>(&mut groups.as_chunks_mut().0[set], ways, tag, *clock),
        }
    }

    #[inline(always)]
    fn find(self, lines: &[u64; WIDE_SET], line: u64) -> Option<usize> {
        // SAFETY: the array is as large as four vectors, and `self` proves that the CPU has these instructions.
        unsafe {
            let ([a, b, c, d], wanted) =
                (transmute_copy::<_, [__m256i; 4]>(lines), _mm256_set1_epi64x(line as i64));
            let [a, b] = [_mm256_cmpeq_epi64(a, wanted), _mm256_cmpeq_epi64(b, wanted)];
            let [c, d] = [_mm256_cmpeq_epi64(c, wanted), _mm256_cmpeq_epi64(d, wanted)];
            if _mm256_movemask_epi8(_mm256_or_si256(_mm256_or_si256(a, b), _mm256_or_si256(c, d))) == 0 {
                return None;
            }
            let front =
                _mm256_movemask_pd(_mm256_castsi256_pd(a)) | _mm256_movemask_pd(_mm256_castsi256_pd(b)) << 4;
            let back =
                _mm256_movemask_pd(_mm256_castsi256_pd(c)) | _mm256_movemask_pd(_mm256_castsi256_pd(d)) << 4;
            Some((front | back << 8).trailing_zeros() as usize)
        }
    }

    #[inline(always)]
    fn oldest(self, stamps: &[u32; WIDE_SET]) -> usize {
        // SAFETY: the array is as large as two vectors, and `self` proves that the CPU has these instructions.
        unsafe {
            let [front, back] = transmute_copy::<_, [__m256i; 2]>(stamps);
            let front = _mm256_or_si256(front, Self::ways_from(0));
            self.way_of_lowest(_mm256_min_epu32(front, _mm256_or_si256(back, Self::ways_from(LANES))))
        }
    }
}

/// Work that is compiled once for each way of searching a set.
pub(crate) trait Job {
    type Output;
    fn run(self, search: impl Search) -> Self::Output;
}

/// Runs a job with the fastest search that this CPU has.
pub(crate) fn run_fastest<J: Job>(job: J) -> J::Output {
    #[cfg(target_arch = "x86_64")]
    if let Some(avx2) = Avx2::detect() {
        #[target_feature(enable = "avx2,bmi1,bmi2")]
        fn run<J: Job>(job: J, avx2: Avx2) -> J::Output {
            job.run(avx2)
        }
        // SAFETY: `detect` found those features.
        return unsafe { run(job, avx2) };
    }
    job.run(Scalar)
}

#[cfg(test)]
pub(super) fn has_vectors() -> bool {
    Avx2::detect().is_some()
}
