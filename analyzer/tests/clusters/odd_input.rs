//! Degenerate traces, and parameters out of range.

use stridescope_analyzer::clusters::{self, Options};

use crate::planted::Block;
use crate::{KB, MB, block, by_both, sizes, trace_of};

#[test]
fn no_rows_and_one_row_give_no_clusters() {
    for rows in [0, 1] {
        for clustering in by_both(&trace_of(&[block(0..10, 0x1000, 0..64, rows)])) {
            assert_eq!((clustering.selected_rows, sizes(&clustering)), (rows, vec![]));
        }
    }
}

#[test]
fn one_address_is_one_cluster() {
    for time in [0..1, 0..MB] {
        for clustering in by_both(&trace_of(&[Block { time, code: 64..65, data: 8..9, rows: 500 }])) {
            assert_eq!(sizes(&clustering), [500]);
            assert_eq!(clustering.clusters[0].data, 8..=8);
            assert!(clustering.clusters[0].density.is_finite());
        }
    }
}

#[test]
fn without_instruction_addresses_there_are_clusters_but_no_overlaps() {
    let table = MB..MB + 16 * KB;
    let mut trace = trace_of(&[
        block(0..MB, 0x1000, table.clone(), 3000),
        block(MB..4 * MB, 0x2000, 900 * MB..1000 * MB, 2000),
        block(4 * MB..5 * MB, 0x3000, table, 1000),
    ]);
    trace.facts.sites.iter_mut().for_each(|site| site.instruction_address = None);
    for clustering in by_both(&trace) {
        assert_eq!(sizes(&clustering), [3000, 2000, 1000]);
        assert!(clustering.clusters.iter().all(|cluster| cluster.instructions.is_none()));
        assert_eq!(clustering.overlaps, []);
    }
}

#[test]
fn every_axis_may_reach_both_ends_of_its_range() {
    let top = u64::MAX - MB..u64::MAX;
    let mut trace = trace_of(&[block(0..MB, 4, 0..MB, 2000), block(top.clone(), u64::MAX - 32, top, 1000)]);
    trace.facts.run.every = u64::MAX;
    trace.rows[0].data_address = 0;
    (trace.rows[2999].time, trace.rows[2999].data_address) = (u64::MAX, u64::MAX);
    for clustering in by_both(&trace) {
        assert_eq!(sizes(&clustering), [2000, 1000]);
        assert_eq!(*clustering.clusters[1].data.end(), u64::MAX);
    }
}

#[test]
fn pure_noise_has_no_clusters() {
    for (rows, code_bytes, data_bytes) in [
        (300, MB, 1 << 47),
        (5000, 4 * KB, 64 * MB),
        (50_000, 64 * KB, 1 << 30),
        (200_000, 16 * KB, u64::MAX),
    ] {
        let mut trace =
            trace_of(&[Block { time: 0..MB, code: MB..MB + code_bytes, data: 0..data_bytes, rows }]);
        assert_eq!(by_both(&trace).map(|clustering| sizes(&clustering)), [[0; 0]; 2], "{rows} rows");
        trace.facts.sites.iter_mut().for_each(|site| site.instruction_address = None);
        assert_eq!(by_both(&trace).map(|clustering| sizes(&clustering)), [[0; 0]; 2], "{rows} rows, no code");
    }
}

#[test]
fn a_parameter_out_of_range_is_refused_by_name() {
    let trace = trace_of(&[]);
    let refuses = |name: &str, spoil: fn(&mut Options)| {
        let mut options = Options::default();
        spoil(&mut options);
        let message = clusters::cluster(&trace.facts, &trace.rows, &options).unwrap_err().to_string();
        assert!(message.starts_with(name), "{message}");
    };
    refuses("--scale 0 ", |options| options.scale = 0.0);
    refuses("--scale NaN ", |options| options.scale = f64::NAN);
    refuses("--min-density -1 ", |options| options.min_density = -1.0);
    refuses("--min-percent 101 ", |options| options.min_percent = 101.0);
    refuses("--depth 0 ", |options| options.depth = 0);
    refuses("--depth 33 ", |options| options.depth = 33);
    refuses("--limit 0 ", |options| options.limit = 0);
    refuses("--thread 0 ", |options| options.filter.threads = vec![1, 0]);
    refuses("--time 9..3 ", |options| options.filter.time = Some(std::ops::RangeInclusive::new(9, 3)));
}
