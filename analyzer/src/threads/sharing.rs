//! Lines that several threads keep writing, grouped by the data in them.

use std::collections::{BTreeMap, BTreeSet};

use stridescope_cache::LINE_BYTES;
use stridescope_store::facts::{ArrayKind, Datum, Facts, SharedWrite};

use crate::place::{Place, place_of};

/// True sharing is mentioned from this many updates, and from one in this many of the process's accesses.
const MIN_UPDATES: u64 = 10_000;
const ONE_ACCESS_IN: u64 = 200;

/// Threads keep updating bytes that others use too. Padding cannot help.
#[derive(Debug, Clone)]
pub struct TrueSharing {
    /// The busiest write, and the name of what it writes.
    pub place: Place,
    pub data: String,
    pub threads: Vec<u32>,
    /// Estimated.
    pub updates: u64,
    pub is_atomic: bool,
}

/// The writes to one array's lines, busiest first. Never empty.
pub(crate) struct Group<'f>(pub(crate) Vec<&'f SharedWrite>);

impl<'f> Group<'f> {
    pub(crate) fn all(facts: &'f Facts, overlaps: bool) -> Vec<Self> {
        let writes = || facts.threading.shared_writes.iter().filter(|write| write.overlaps == overlaps);
        let line = |write: &SharedWrite| (facts.sites[write.site].process, write.datum.address / LINE_BYTES);
        // A line may hold several variables, and goes with the first.
        let mut owners = BTreeMap::new();
        for write in writes() {
            let owner = owners.entry(line(write)).or_insert(write.datum.array);
            *owner = write.datum.array.min(*owner);
        }
        let mut groups: BTreeMap<_, Vec<&SharedWrite>> = BTreeMap::new();
        writes()
            .for_each(|write| groups.entry((line(write).0, owners[&line(write)])).or_default().push(write));
        groups.into_values().map(Self).collect()
    }

    pub(crate) fn threads(&self) -> Vec<u32> {
        self.0.iter().map(|write| write.thread).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// How often a thread needs a line again, for plain or for atomic writes. The fields that it updates together
    /// count once, and the copies of an unrolled write add up.
    pub(crate) fn updates(&self, is_atomic: bool) -> u64 {
        let mut by_party: BTreeMap<(u64, u32), BTreeMap<u64, u64>> = BTreeMap::new();
        for write in self.0.iter().filter(|write| write.is_atomic == is_atomic) {
            let party = by_party.entry((write.datum.address / LINE_BYTES, write.thread)).or_default();
            let repeats = party.entry(write.bytes).or_default();
            *repeats = repeats.saturating_add(write.repeats);
        }
        by_party.values().filter_map(|party| party.values().max().copied()).fold(0, u64::saturating_add)
    }
}

/// `counts[1].hits`, or as near to that as the trace allows.
pub(crate) fn name_of(facts: &Facts, datum: &Datum) -> String {
    let Some(array) = datum.array.map(|array| &facts.arrays[array]) else {
        return format!("the data at {:#x}", datum.address);
    };
    if array.kind == ArrayKind::Stack {
        return format!("a variable on the {}", array.name);
    }
    let allocation = array.location.map(|at| &facts.locations[at]).filter(|_| array.kind == ArrayKind::Heap);
    let block = match allocation.and_then(|at| at.file.as_deref().zip(at.line)) {
        Some((file, line)) => {
            format!("block allocated at {}:{line}", stridescope_store::facts::file_name(file))
        }
        None => array.name.clone(),
    };
    match (&array.variable, &datum.field) {
        (Some(variable), Some(field)) => format!("`{variable}{field}`"),
        (None, Some(field)) => format!("`{field}` of the {block}"),
        (Some(variable), None) => format!("byte {} of `{variable}`", datum.offset_bytes),
        (None, None) => format!("byte {} of the {block}", datum.offset_bytes),
    }
}

/// Most updates first.
pub(super) fn true_sharing(facts: &Facts) -> Vec<TrueSharing> {
    let described = |group: Group| {
        let (busiest, updates) = (group.0[0], group.updates(true).max(group.updates(false)));
        let site = &facts.sites[busiest.site];
        (updates >= MIN_UPDATES.max(facts.processes[site.process].accesses / ONE_ACCESS_IN)).then(|| {
            TrueSharing {
                place: place_of(facts, site),
                data: name_of(facts, &busiest.datum),
                threads: group.threads(),
                updates,
                is_atomic: busiest.is_atomic,
            }
        })
    };
    let mut found: Vec<TrueSharing> = Group::all(facts, true).into_iter().filter_map(described).collect();
    found.sort_by_key(|sharing| std::cmp::Reverse(sharing.updates));
    found
}
