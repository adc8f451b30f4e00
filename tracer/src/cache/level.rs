//! One set-associative LRU level: a flat array of tags, each set in order of recency.

const LANES: usize = 8;

/// Eight tags: one AVX2 vector. Zero is an empty way.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(32))]
pub(crate) struct Tags([u32; LANES]);

/// A way to search and reorder a set.
pub(crate) trait Search: Copy {
    /// Moves the tag to the front of the `ways` tags from `start` on, and says whether it was absent.
    fn promote(self, tags: &mut [Tags], start: usize, ways: u32, tag: u32) -> bool;
}

#[derive(Clone, Copy)]
pub(crate) struct Scalar;

impl Search for Scalar {
    #[inline(never)]
    fn promote(self, tags: &mut [Tags], start: usize, ways: u32, tag: u32) -> bool {
        let mut carried = tag;
        for way in &mut bytemuck::cast_slice_mut::<_, u32>(&mut tags[start..])[..ways as usize] {
            std::mem::swap(way, &mut carried);
            if carried == tag {
                return false;
            }
        }
        true
    }
}

/// Proof that the CPU has AVX2 and BMI2.
#[derive(Clone, Copy)]
pub(super) struct Avx2(());

impl Avx2 {
    pub(super) fn detect() -> Option<Self> {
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
        use std::arch::x86_64::*;

        // SAFETY: `Tags` has the layout of a vector, and `self` proves that the CPU has these instructions.
        unsafe {
            let tags = std::mem::transmute_copy::<_, [__m256i; VECTORS]>(set);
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
            *set = std::mem::transmute_copy(&aged);
            is_absent
        }
    }
}

#[cfg(target_arch = "x86_64")]
impl Search for Avx2 {
    #[inline(always)]
    fn promote(self, tags: &mut [Tags], start: usize, ways: u32, tag: u32) -> bool {
        match ways {
            ..=8 => self.promote_among(std::array::from_mut(&mut tags[start]), ways, tag),
            9..=16 => self.promote_among::<2>(&mut tags.as_chunks_mut().0[start / 2], ways, tag),
            _ => Scalar.promote(tags, start, ways, tag),
        }
    }
}

#[derive(Clone)]
pub(super) struct Level {
    tags: Vec<Tags>,
    vectors_per_set: usize,
    ways: u32,
    sets: u64,
    /// For `line % sets` without a division (Lemire, Kaser and Kurz, 2019). Zero where a mask will do.
    reciprocal: u64,
    pub(super) line_shift: u32,
}

impl Level {
    pub(super) fn new(sets: u64, ways: u32, line_bytes: u32) -> Self {
        let vectors_per_set = (ways as usize).div_ceil(LANES);
        Self {
            tags: bytemuck::zeroed_vec(sets as usize * vectors_per_set),
            vectors_per_set,
            ways,
            sets,
            reciprocal: if sets.is_power_of_two() { 0 } else { u64::MAX / sets + 1 },
            line_shift: line_bytes.trailing_zeros(),
        }
    }

    pub(super) fn of(spec: &super::LevelSpec) -> Self {
        Self::new(spec.sets(), spec.ways, spec.line_bytes)
    }

    /// Makes the line its set's most recent, and says whether it was absent.
    #[inline(always)]
    pub(super) fn misses(&mut self, line: u64, search: impl Search) -> bool {
        // Exact for the first 2^32 lines, which hold every address under Valgrind. Higher bits are hashed in.
        let folded = line as u32 ^ ((line >> 32) as u32).wrapping_mul(0x9e37_79b1);
        let set = match self.reciprocal {
            0 => line & self.sets.wrapping_sub(1),
            reciprocal => {
                ((u128::from(reciprocal.wrapping_mul(folded.into())) * u128::from(self.sets)) >> 64) as u64
            }
        };
        search.promote(&mut self.tags, (set as usize).wrapping_mul(self.vectors_per_set), self.ways, !folded)
    }
}
