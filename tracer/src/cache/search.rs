//! Searches one set of a cache, with vectors where the CPU has them.

#[cfg(target_arch = "x86_64")]
use std::{arch::x86_64::*, mem::transmute_copy};

pub(super) const LANES: usize = 8;
/// The most ways that are searched with vectors.
pub(crate) const WIDE_SET: usize = 2 * LANES;

/// Eight tags: one AVX2 vector. Zero is an empty way.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(32))]
pub(crate) struct Tags([u32; LANES]);

/// A way to search and reorder a set.
pub(crate) trait Search: Copy {
    /// Moves the tag to the front of its set, and says whether it was absent. Each set fills whole vectors.
    fn promote(self, tags: &mut [Tags], set: usize, ways: u32, tag: u32) -> bool;
    fn find(self, lines: &[u64; WIDE_SET], line: u64) -> Option<usize>;
    /// The way with the lowest stamp. Stamps are multiples of [`WIDE_SET`], or the highest number.
    fn oldest(self, stamps: &[u32; WIDE_SET]) -> usize;
    /// Says that a word will be read soon. It need not exist.
    fn prefetch(self, _: *const u64) {}
}

#[derive(Clone, Copy)]
pub(crate) struct Scalar;

impl Search for Scalar {
    #[inline(never)]
    fn promote(self, tags: &mut [Tags], set: usize, ways: u32, tag: u32) -> bool {
        let (mut carried, start) = (tag, set * (ways as usize).div_ceil(LANES));
        for way in &mut bytemuck::cast_slice_mut::<_, u32>(&mut tags[start..])[..ways as usize] {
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
    /// It branches only on whether the tag is there: where it is cannot be predicted.
    #[inline(always)]
    fn promote_among<const VECTORS: usize>(self, set: &mut [Tags; VECTORS], ways: u32, tag: u32) -> bool {
        // SAFETY: `Tags` has the layout of a vector, and `self` proves that the CPU has these instructions.
        unsafe {
            let tags = transmute_copy::<_, [__m256i; VECTORS]>(set);
            let mut carried = _mm256_set1_epi32(tag as i32);
            let (mut equal, mut aged) = (0, tags);
            let wanted = carried;
            for index in 0..VECTORS {
                equal |= (_mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(tags[index], wanted)))
                    as u32)
                    << (LANES * index);
                let rotated =
                    _mm256_permutevar8x32_epi32(tags[index], _mm256_setr_epi32(7, 0, 1, 2, 3, 4, 5, 6));
                aged[index] = _mm256_blend_epi32::<1>(rotated, carried);
                carried = rotated;
            }
            // Lanes past the last way hold evicted tags.
            let is_absent = equal.trailing_zeros() >= ways;
            if !is_absent {
                let found = _mm256_set1_epi32(equal.trailing_zeros() as i32);
                let lanes = [
                    _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7),
                    _mm256_setr_epi32(8, 9, 10, 11, 12, 13, 14, 15),
                ];
                for index in 0..VECTORS {
                    aged[index] =
                        _mm256_blendv_epi8(aged[index], tags[index], _mm256_cmpgt_epi32(lanes[index], found));
                }
            }
            *set = transmute_copy(&aged);
            is_absent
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
    fn promote(self, tags: &mut [Tags], set: usize, ways: u32, tag: u32) -> bool {
        match ways {
            ..=8 => self.promote_among(std::array::from_mut(&mut tags[set]), ways, tag),
            9..=16 => self.promote_among::<2>(&mut tags.as_chunks_mut().0[set], ways, tag),
            _ => Scalar.promote(tags, set, ways, tag),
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
            // Each stamp carries its way in its low bits.
            let eight = _mm256_min_epu32(
                _mm256_or_si256(front, _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7)),
                _mm256_or_si256(back, _mm256_setr_epi32(8, 9, 10, 11, 12, 13, 14, 15)),
            );
            let four = _mm_min_epu32(_mm256_castsi256_si128(eight), _mm256_extracti128_si256::<1>(eight));
            let two = _mm_min_epu32(four, _mm_shuffle_epi32::<0b1110>(four));
            _mm_cvtsi128_si32(_mm_min_epu32(two, _mm_shuffle_epi32::<0b01>(two))) as usize % WIDE_SET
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
