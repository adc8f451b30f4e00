//! Edges in a histogram: zero crossings of its Laplacian of Gaussian, at every octave of scale.

use ndarray::{Array1, ArrayView1, s};

/// The second difference of the binomial kernel [1, 4, 6, 4, 1], a Gaussian with a sigma of one bin.
const LAPLACIAN_OF_GAUSSIAN: [f64; 7] = [1.0, 2.0, -1.0, -4.0, -1.0, 2.0, 1.0];
/// The log-likelihood ratio that an edge needs. Chance reaches it at about one position in 100,000.
const SIGNIFICANCE: f64 = 10.0;

/// The bins, ascending and never 0, at which the count steps by a factor of at least `contrast`.
pub(super) fn find(counts: &Array1<f64>, contrast: f64) -> Vec<usize> {
    let totals: Vec<f64> = std::iter::once(0.0)
        .chain(counts.iter().scan(0.0, |total, count| {
            *total += count;
            Some(*total)
        }))
        .collect();
    let mut edges: Vec<usize> = Vec::new();
    let (mut octave, mut sigma) = (counts.clone(), 1);
    while octave.len() >= 2 {
        let mut steps: Vec<Step> = zero_crossings(&octave)
            .filter(|crossing| has_rows_near(&totals, crossing * sigma, 3 * sigma))
            .filter_map(|crossing| {
                ((crossing - 1) * sigma..=(crossing + 1) * sigma)
                    .filter_map(|bin| Step::at(&totals, bin, 2 * sigma, contrast))
                    .max_by(|a, b| a.evidence.total_cmp(&b.evidence))
            })
            .collect();
        steps.sort_by(|a, b| b.evidence.total_cmp(&a.evidence));
        // A finer scale has placed its edges better, so a coarse one only adds what is new.
        let reach = if sigma == 1 { 0 } else { 2 * sigma };
        for bin in steps.iter().map(|step| step.outer_bin(counts)) {
            if (1..counts.len()).contains(&bin) && edges.iter().all(|edge| edge.abs_diff(bin) > reach) {
                edges.push(bin);
            }
        }
        octave =
            octave.axis_chunks_iter(ndarray::Axis(0), 2).map(|pair| pair.sum() / pair.len() as f64).collect();
        sigma *= 2;
    }
    edges.sort_unstable();
    edges
}

/// Saves the search in thin noise, where no edge can be significant.
fn has_rows_near(totals: &[f64], bin: usize, reach: usize) -> bool {
    totals[(bin + reach).min(totals.len() - 1)] - totals[bin.saturating_sub(reach)] >= SIGNIFICANCE
}

/// The bins whose curvature differs in sign from that of the bin before.
fn zero_crossings(counts: &Array1<f64>) -> impl Iterator<Item = usize> {
    let (bins, margin) = (counts.len(), LAPLACIAN_OF_GAUSSIAN.len() / 2);
    // Repeating the end values keeps the ends of the histogram from looking like edges.
    let padded =
        Array1::from_shape_fn(bins + 2 * margin, |bin| counts[bin.saturating_sub(margin).min(bins - 1)]);
    let mut curvature = Array1::<f64>::zeros(bins);
    for (offset, weight) in ArrayView1::from(&LAPLACIAN_OF_GAUSSIAN).indexed_iter() {
        curvature.scaled_add(*weight, &padded.slice(s![offset..offset + bins]));
    }
    (1..bins).filter(move |bin| (curvature[bin - 1] < 0.0) != (curvature[*bin] < 0.0))
}

/// A significant change of level just before `bin`.
struct Step {
    bin: usize,
    rises: bool,
    evidence: f64,
}

impl Step {
    /// Compares up to `reach` bins on either side, as Poisson counts.
    #[inline]
    fn at(totals: &[f64], bin: usize, reach: usize, contrast: f64) -> Option<Self> {
        let (start, end) = (bin.saturating_sub(reach), (bin + reach).min(totals.len() - 1));
        if bin == start || bin >= end {
            return None;
        }
        let side = |from: usize, to: usize| (totals[to] - totals[from], (to - from) as f64);
        let (before, after) = (side(start, bin), side(bin, end));
        // Rows per bin, cross-multiplied: most calls end here, and division is slow.
        let (level_before, level_after) = (before.0 * after.1, after.0 * before.1);
        if level_before.max(level_after) <= contrast * level_before.min(level_after) {
            return None;
        }
        // Pearson's statistic is never below the log-likelihood ratio, and needs no logarithms.
        let (rows, share) = (before.0 + after.0, before.1 / (before.1 + after.1));
        if (before.0 - rows * share).powi(2) < SIGNIFICANCE * rows * share * (1.0 - share) {
            return None;
        }
        let likelihood = |(rows, bins): (f64, f64)| if rows > 0.0 { rows * (rows / bins).ln() } else { 0.0 };
        let evidence = likelihood(before) + likelihood(after) - likelihood(side(start, end));
        (evidence >= SIGNIFICANCE).then_some(Self { bin, rises: level_after > level_before, evidence })
    }

    /// The edge, moved so that a partly covered bin stays with the dense side.
    fn outer_bin(&self, counts: &Array1<f64>) -> usize {
        let (near, far, moved) = match self.rises {
            true => (self.bin - 1, self.bin.checked_sub(2), self.bin - 1),
            false => (self.bin, Some(self.bin + 1), self.bin + 1),
        };
        match far.and_then(|far| counts.get(far)) {
            Some(far) if counts[near] > 2.0 * far => moved,
            _ => self.bin,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edges_of(runs: &[(usize, f64)]) -> Vec<usize> {
        find(&runs.iter().flat_map(|(bins, count)| vec![*count; *bins]).collect(), 4.0)
    }

    #[test]
    fn a_narrow_peak_and_a_faint_plateau_both_get_edges() {
        let edges = edges_of(&[(20, 0.0), (3, 900.0), (77, 0.0), (100, 1.0), (56, 0.0)]);
        assert_eq!(edges, [20, 23, 100, 200]);
    }

    #[test]
    fn a_partly_covered_bin_stays_inside() {
        assert_eq!(edges_of(&[(10, 0.0), (1, 30.0), (20, 400.0)]), [10]);
    }

    #[test]
    fn mild_steps_and_stray_rows_are_no_edges() {
        assert_eq!(edges_of(&[(50, 1000.0), (50, 3000.0)]), [0; 0]);
        assert_eq!(edges_of(&[(50, 0.0), (1, 3.0), (50, 0.0)]), [0; 0]);
    }
}
