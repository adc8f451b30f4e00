//! One set-associative LRU level: a flat array of tags, each set in order of recency.

use super::LevelSpec;

const LANES: usize = 8;

/// Eight tags: one AVX2 vector. Zero is an empty way.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(32))]
struct Tags([u32; LANES]);

#[derive(Clone)]
pub(super) struct Level {
    tags: Vec<Tags>,
    vectors_per_set: usize,
    ways: usize,
    sets: u64,
    /// For `line % sets` without a division (Lemire, Kaser and Kurz, 2019). Zero where a mask will do.
    reciprocal: u64,
    pub(super) line_shift: u32,
}

/// Exact for the first 2^32 lines, which hold every address under Valgrind. Higher bits are hashed in.
#[inline(always)]
fn tag_of(line: u64) -> u32 {
    !(line as u32 ^ ((line >> 32) as u32).wrapping_mul(0x9e37_79b1))
}

impl Level {
    pub(super) fn new(spec: &LevelSpec) -> Self {
        let (sets, ways) = (spec.sets(), spec.ways as usize);
        let vectors_per_set = ways.div_ceil(LANES);
        Self {
            tags: bytemuck::zeroed_vec(sets as usize * vectors_per_set),
            vectors_per_set,
            ways,
            sets,
            reciprocal: if sets.is_power_of_two() { 0 } else { u64::MAX / sets + 1 },
            line_shift: spec.line_bytes.trailing_zeros(),
        }
    }

    #[inline(always)]
    fn start_of_set(&self, line: u64) -> usize {
        let set = match self.reciprocal {
            0 => line & (self.sets - 1),
            reciprocal => {
                let fraction = reciprocal.wrapping_mul(u64::from(!tag_of(line)));
                ((u128::from(fraction) * u128::from(self.sets)) >> 64) as u64
            }
        };
        set as usize * self.vectors_per_set
    }

    /// Whether touching the line would hit and change nothing.
    #[inline(always)]
    pub(super) fn is_most_recent(&self, line: u64) -> bool {
        self.tags[self.start_of_set(line)].0[0] == tag_of(line)
    }

    /// Makes the line its set's most recent, and says whether it was absent.
    pub(super) fn misses(&mut self, line: u64) -> bool {
        let start = self.start_of_set(line);
        let set: &mut [u32] = bytemuck::cast_slice_mut(&mut self.tags[start..start + self.vectors_per_set]);
        let tag = tag_of(line);
        let mut carried = tag;
        for way in &mut set[..self.ways] {
            std::mem::swap(way, &mut carried);
            if carried == tag {
                return false;
            }
        }
        true
    }

    /// As [`Self::misses`], eight ways at a time.
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2")]
    #[inline]
    pub(super) fn misses_avx2(&mut self, line: u64) -> bool {
        use std::arch::x86_64::*;

        let start = self.start_of_set(line);
        let wanted = _mm256_set1_epi32(tag_of(line) as i32);
        let mut carried = wanted;
        let mut ways_left = self.ways as u32;
        for stored in &mut self.tags[start..start + self.vectors_per_set] {
            let tags: __m256i = bytemuck::cast(*stored);
            let rotated = _mm256_permutevar8x32_epi32(tags, _mm256_setr_epi32(7, 0, 1, 2, 3, 4, 5, 6));
            let aged = _mm256_blend_epi32::<1>(rotated, carried);
            let equal = _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(tags, wanted)));
            // Lanes past the last way hold evicted tags.
            if equal != 0 && equal.trailing_zeros() < ways_left {
                let lanes = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7);
                let older = _mm256_cmpgt_epi32(lanes, _mm256_set1_epi32(equal.trailing_zeros() as i32));
                *stored = bytemuck::cast(_mm256_blendv_epi8(aged, tags, older));
                return false;
            }
            *stored = bytemuck::cast(aged);
            carried = rotated;
            ways_left = ways_left.wrapping_sub(LANES as u32);
        }
        true
    }
}
