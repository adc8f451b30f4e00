//! Whether two traces are of the same program: by source where both have it, else by symbols, else by the
//! program's name or the size of its data.

use std::collections::BTreeMap;

use rayon::prelude::*;
use rustc_hash::FxHashSet;
use stridescope_store::facts::{ArrayKind, Facts, file_name};

use crate::place::is_in_system_library;

use super::functions::{bare_name, is_address};
use super::source::Sources;

/// Programs with fewer functions share some names by chance, so their source decides.
const MIN_TELLING_NAMES: usize = 8;

/// What marks a program out from others.
struct Traits<'f> {
    /// The source file with the most accesses, which may be a header that many programs use.
    hot_file: Option<&'f str>,
    main_file: Option<&'f str>,
    /// Of its functions, without those that every program has.
    names: FxHashSet<&'f str>,
    program: Option<&'f str>,
    /// The size of the array with the most accesses.
    hot_bytes: Option<u64>,
}

fn is_common(name: &str) -> bool {
    name.starts_with('_')
        || name.ends_with("_tm_clones")
        || name.contains("@plt")
        || ["main", "frame_dummy"].contains(&name)
}

impl<'f> Traits<'f> {
    fn of(facts: &'f Facts) -> Self {
        let (mut by_file, mut by_array) = (BTreeMap::<&str, u64>::new(), BTreeMap::<usize, u64>::new());
        let (mut names, mut main_file) = (FxHashSet::default(), None);
        for site in facts.sites.iter().filter(|site| !is_in_system_library(facts, site)) {
            for (array, accesses) in
                site.arrays.iter().filter(|own| facts.arrays[own.0].kind != ArrayKind::Stack)
            {
                *by_array.entry(*array).or_default() += accesses;
            }
            let Some(at) = facts.location_of(site) else { continue };
            if let Some(file) = at.file.as_deref() {
                *by_file.entry(file).or_default() += site.accesses;
                let is_main = |name: &str| name.ends_with("main") && bare_name(name) == "main";
                main_file = main_file.or(at.function.as_deref().is_some_and(is_main).then_some(file));
            }
            names.extend(at.function.as_deref().filter(|name| !is_common(name) && !is_address(name)));
        }
        Self {
            hot_file: by_file.into_iter().max_by_key(|(_, accesses)| *accesses).map(|(file, _)| file),
            main_file,
            names,
            program: facts.run.command.first().map(|path| file_name(path)),
            hot_bytes: by_array
                .into_iter()
                .max_by_key(|own| own.1)
                .map(|(array, _)| facts.arrays[array].bytes),
        }
    }
}

/// For each trace, whether it looks like the baseline's program.
pub(super) fn of(all: &[&Facts], sources: &Sources) -> Vec<bool> {
    let traits: Vec<Traits> = all.par_iter().map(|facts| Traits::of(facts)).collect();
    let is_related = |(trace, theirs): (usize, &Traits)| {
        let ours = &traits[0];
        let hot_files = ours.hot_file.zip(theirs.hot_file);
        if let Some((our_file, their_file)) = hot_files {
            let found =
                [sources.has_counterpart(0, our_file, trace), sources.has_counterpart(trace, their_file, 0)];
            let mains = ours.main_file.filter(|_| theirs.main_file.is_some());
            let mains_agree = mains.is_none_or(|file| sources.has_counterpart(0, file, trace));
            if found == [true; 2] || found.contains(&true) && mains_agree {
                return true;
            }
        }
        match ours.names.len().min(theirs.names.len()) {
            0..MIN_TELLING_NAMES if hot_files.is_some() => false,
            0 => {
                ours.program.zip(theirs.program).is_none_or(|(a, b)| a == b)
                    || ours.hot_bytes.is_some() && ours.hot_bytes == theirs.hot_bytes
            }
            fewest => 2 * ours.names.intersection(&theirs.names).count() >= fewest,
        }
    };
    traits.iter().enumerate().map(is_related).collect()
}
