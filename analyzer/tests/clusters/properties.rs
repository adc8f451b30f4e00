//! What holds for every planted trace.

use std::ops::RangeInclusive;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use stridescope_analyzer::clusters::{self, Options};

use crate::by_both;
use crate::planted::Planted;

fn config(cases: u32) -> ProptestConfig {
    let rng_seed = RngSeed::Fixed(1);
    ProptestConfig { cases, rng_seed, failure_persistence: None, max_shrink_iters: 0, ..Default::default() }
}

/// Below and above the size from which the methods look at a sample.
fn sizes() -> impl Strategy<Value = u64> {
    prop_oneof![3 => Just(20_000), 1 => Just(100_000)]
}

fn shift(range: &mut RangeInclusive<u64>, by: u64) {
    *range = range.start() + by..=range.end() + by;
}

proptest! {
    #![proptest_config(config(16))]

    #[test]
    fn planted_boxes_and_overlaps_are_found(seed: u64, rows in sizes()) {
        let planted = Planted::new(seed, rows);
        for clustering in by_both(&planted.trace) {
            let score = planted.score(&clustering);
            prop_assert!(score.f1 >= 0.9, "{:?}: {score:?}", clustering.method);
            prop_assert_eq!(score.found_overlaps, score.planted_overlaps);
        }
    }
}

proptest! {
    #![proptest_config(config(6))]

    #[test]
    fn the_number_of_threads_changes_nothing(seed: u64, rows in sizes()) {
        let trace = Planted::new(seed, rows).trace;
        let [one, two] = [1, 2].map(|threads| {
            rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| by_both(&trace))
        });
        prop_assert!(one == two);
    }

    #[test]
    fn shifting_all_addresses_only_shifts_the_result(
        seed: u64,
        rows in sizes(),
        by in prop_oneof![1..4096u64, (1 << 63) - (1 << 47)..1u64 << 63, 1 << 63..u64::MAX - (1 << 47)],
    ) {
        let mut trace = Planted::new(seed, rows).trace;
        let mut expected = by_both(&trace);
        for clustering in &mut expected {
            for cluster in &mut clustering.clusters {
                shift(&mut cluster.data, by);
                shift(cluster.instructions.as_mut().unwrap(), by);
            }
            clustering.overlaps.iter_mut().for_each(|overlap| shift(&mut overlap.data, by));
        }
        trace.rows.iter_mut().for_each(|row| row.data_address += by);
        trace.facts.sites.iter_mut().for_each(|site| *site.instruction_address.as_mut().unwrap() += by);
        prop_assert!(by_both(&trace) == expected);
    }

    #[test]
    fn the_agreement_table_lists_each_cluster_once(seed: u64) {
        let trace = Planted::new(seed, 20_000).trace;
        // One level cannot tell many boxes apart, so the methods differ.
        let mut shallow = Options::default();
        shallow.depth = 1;
        for (options, should_agree) in [(Options::default(), true), (shallow, false)] {
            let both = clusters::agreement(&trace.facts, &trace.rows, &options).unwrap();
            let mut in_octree: Vec<usize> = both.matches.iter().filter_map(|pair| pair.octree).collect();
            in_octree.sort_unstable();
            prop_assert!(in_octree.into_iter().eq(0..both.octree.clusters.len()));
            prop_assert!(both.matches.iter().filter_map(|pair| pair.log).eq(0..both.log.clusters.len()));
            let agreed = both.matches.iter().filter(|pair| pair.agrees()).count();
            prop_assert_eq!(agreed * 10 >= both.matches.len() * 9, should_agree);
        }
    }
}
