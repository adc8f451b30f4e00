//! Source text and machine code, with the counts of each line.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use stridescope_program::x86::{Disassembler, Instruction};
use stridescope_store::facts::{Facts, Function, Site};

use super::outermost_function;
use crate::profile::{Counts, badness};

/// Sorts the worst first.
pub(super) fn rank(counts: &Counts) -> impl Ord + use<> {
    (Reverse(counts.nanoseconds), badness(&counts.misses, &counts.measured, counts.accesses))
}

pub(super) fn site_rank(facts: &Facts, site: &Site) -> impl Ord + use<> {
    // Time at a fixed address is spent waiting for something else.
    (
        site.accesses == 0,
        site.nanoseconds > 0 && site.stride_bytes == Some(0),
        rank(&Counts::of(facts, [site])),
    )
}

/// What the sites of one line of source or code add up to.
#[derive(Debug, Clone, Default)]
pub struct Usage {
    pub counts: Counts,
    /// Of the worst access.
    pub stride_bytes: Option<i64>,
    pub array_name: Option<String>,
}

#[derive(Debug, Clone)]
pub struct SourceLine {
    pub number: u32,
    /// Only the lines in and near hot functions are stored.
    pub text: Option<String>,
    pub usage: Option<Usage>,
}

#[derive(Debug, Clone)]
pub struct SourceFile {
    pub path: String,
    pub counts: Counts,
    pub lines: Vec<SourceLine>,
}

#[derive(Debug, Clone)]
pub struct CodeLine {
    pub address: u64,
    pub text: String,
    /// Index into the trace's locations.
    pub location: Option<usize>,
    /// The number of loops around it.
    pub depth: usize,
    pub executions: u64,
    pub usage: Option<Usage>,
}

/// The machine code of a hot function.
#[derive(Debug, Clone)]
pub struct Listing {
    pub name: String,
    pub process: usize,
    pub counts: Counts,
    /// Of the instruction with the worst access.
    pub worst_address: Option<u64>,
    pub lines: Vec<CodeLine>,
}

fn usage(facts: &Facts, sites: &[&Site]) -> Option<Usage> {
    let worst = sites.iter().min_by_key(|site| site_rank(facts, site))?;
    Some(Usage {
        counts: Counts::of(facts, sites.iter().copied()),
        stride_bytes: worst.stride_bytes,
        array_name: facts.data_of(worst).map(|own| own.to_string()),
    })
}

pub(super) fn files(facts: &Facts) -> Vec<SourceFile> {
    let mut sites: BTreeMap<&str, BTreeMap<u32, Vec<&Site>>> = BTreeMap::new();
    for (path, lines) in &facts.source_lines {
        sites.insert(path, lines.keys().map(|number| (*number, Vec::new())).collect());
    }
    for site in &facts.sites {
        if let Some((path, line)) = facts.location_of(site).and_then(|at| at.file.as_deref().zip(at.line)) {
            sites.entry(path).or_default().entry(line).or_default().push(site);
        }
    }
    let file = |(path, lines): (&str, BTreeMap<u32, Vec<&Site>>)| {
        let line = |(number, sites): (&u32, &Vec<&Site>)| SourceLine {
            number: *number,
            text: facts.source_lines.get(path).and_then(|lines| lines.get(number)).cloned(),
            usage: usage(facts, sites),
        };
        SourceFile {
            path: path.to_owned(),
            counts: Counts::of(facts, lines.values().flatten().copied()),
            lines: lines.iter().map(line).collect(),
        }
    };
    let mut files: Vec<SourceFile> = sites.into_iter().map(file).collect();
    files.sort_by_cached_key(|file| rank(&file.counts));
    files
}

pub(super) fn listings(facts: &Facts) -> Vec<Listing> {
    let mut sites: BTreeMap<(usize, u64), Vec<&Site>> = BTreeMap::new();
    for site in &facts.sites {
        site.instruction_address
            .iter()
            .for_each(|at| sites.entry((site.process, *at)).or_default().push(site));
    }
    let mut disassembler = Disassembler::readable();
    let listing = |function: &Function| {
        let sites_at = |address: u64| sites.get(&(function.process, address)).map_or(&[][..], Vec::as_slice);
        let lines = function.instructions.iter().map(|stored| {
            let text = disassembler.text(&Instruction::at(&stored.bytes, stored.address));
            CodeLine {
                address: stored.address,
                text: stored.callee.as_ref().map_or(text, |callee| format!("call {callee}")),
                location: stored.location,
                depth: std::iter::successors(stored.in_loop, |inner| function.loops[*inner].parent).count(),
                executions: stored.executions,
                usage: usage(facts, sites_at(stored.address)),
            }
        });
        let own = || function.instructions.iter().flat_map(|stored| sites_at(stored.address)).copied();
        let named =
            function.instructions.iter().find_map(|stored| outermost_function(facts, stored.location));
        Some(Listing {
            name: (named.map(str::to_owned).or_else(|| own().find_map(|site| facts.function_of(site))))
                .unwrap_or(format!("{:#x}", function.instructions.first()?.address)),
            process: function.process,
            counts: Counts::of(facts, own()),
            worst_address: own()
                .min_by_key(|site| site_rank(facts, site))
                .and_then(|site| site.instruction_address),
            lines: lines.collect(),
        })
    };
    let mut listings: Vec<Listing> = facts.functions.iter().filter_map(listing).collect();
    listings.sort_by_cached_key(|listing| rank(&listing.counts));
    listings
}
