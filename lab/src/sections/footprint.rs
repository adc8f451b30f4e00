//! The program's size on disk and in memory, and the room that its hot structs waste.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use stridescope_program::binary::Binary;
use stridescope_program::binary::contents::{SectionSizes, section_sizes};
use stridescope_program::binary::layouts::{Layout, Member, layouts};
use stridescope_store::facts::{ArrayKind, Facts, Site};
use stridescope_store::study::Study;

use super::system::{Library, libraries};
use super::{Input, Section, share};
use crate::runner::{Lab, Stop};

const MAX_STRUCTS: usize = 10;
/// A struct below this share is left out, where shares are known.
const MIN_SHARE: f64 = 0.01;
/// With fewer instances, a struct's holes cost nothing.
const MANY: u64 = 64;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Inventory {
    binary_bytes: Option<u64>,
    parts: Option<SectionSizes>,
    libraries: Vec<Library>,
    peak_bytes: Option<u64>,
    /// Absent without debug information.
    layouts: Option<Vec<Layout>>,
    /// Each function's own share of the time, where there are structs to rank.
    shares: BTreeMap<String, f64>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Footprint {
    pub binary_bytes: Option<u64>,
    pub parts: Option<SectionSizes>,
    pub libraries: Vec<Library>,
    pub peak_bytes: Option<u64>,
    /// Hottest first; absent without debug information.
    pub structs: Option<Vec<Struct>>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Struct {
    pub name: String,
    pub size_bytes: u64,
    /// Between members.
    pub hole_bytes: u64,
    /// After the last member.
    pub padding_bytes: u64,
    /// With the members in `better_order`.
    pub reordered_bytes: u64,
    /// Empty where no order is smaller.
    pub better_order: Vec<String>,
    /// Unknown where its types do not tell, and there is no trace.
    pub has_many_instances: Option<bool>,
    /// Of the run, in the functions and globals that reach it; absent without a profile or a trace.
    pub share: Option<f64>,
    /// Hottest first.
    pub used_by: Vec<String>,
    pub members: Vec<Placed>,
}

impl Struct {
    pub fn is_worth_reordering(&self) -> bool {
        !self.better_order.is_empty() && self.has_many_instances == Some(true)
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Placed {
    pub name: String,
    pub offset_bytes: u64,
    pub size_bytes: u64,
    pub unused_bytes_after: u64,
}

/// Shares of the accesses, for each function and for each global.
fn access_shares(facts: &Facts) -> [BTreeMap<String, f64>; 2] {
    let all: f64 = facts.sites.iter().map(|site| site.accesses as f64).sum();
    let (mut functions, mut globals) = (BTreeMap::new(), BTreeMap::new());
    for site in &facts.sites {
        *functions.entry(facts.function_of(site).unwrap_or_default()).or_default() +=
            share(site.accesses as f64, all);
        for (array, accesses) in
            site.arrays.iter().filter(|(array, _)| facts.arrays[*array].kind == ArrayKind::Global)
        {
            *globals.entry(facts.arrays[*array].name.clone()).or_default() += share(*accesses as f64, all);
        }
    }
    [functions, globals]
}

/// Whether the run allocated many blocks of the struct's size, or stepped through memory by that size.
fn is_seen_often(layout: &Layout, facts: &Facts) -> bool {
    let size = layout.size_bytes;
    let is_user = |site: &&Site| facts.function_of(site).is_some_and(|name| layout.functions.contains(&name));
    // For each line, type of access, array and stride, the bytes that one step touches.
    let mut steps: BTreeMap<_, u64> = BTreeMap::new();
    for site in facts.sites.iter().filter(|site| site.accesses >= MANY).filter(is_user) {
        let is_one_a_block = |(array, _): &(usize, u64)| {
            let array = &facts.arrays[*array];
            array.kind == ArrayKind::Heap
                && array.bytes >= size.saturating_mul(MANY)
                && array.bytes / array.blocks.max(1) <= size
                && array.bytes.is_multiple_of(size)
        };
        if site.arrays.iter().any(is_one_a_block) {
            return true;
        }
        if let Some(stride) = site
            .stride_bytes
            .map(i64::unsigned_abs)
            .filter(|stride| [1, 2, 4].map(|copies| size.saturating_mul(copies)).contains(stride))
        {
            let array = site.arrays.first().map(|(array, _)| *array);
            *steps.entry((site.location, site.access_type as u8, array, stride)).or_default() +=
                u64::from(site.size_bytes.unwrap_or(0));
        }
    }
    // An unrolled loop over plain numbers takes long steps too, but leaves no gaps.
    steps.into_iter().any(|((.., stride), bytes)| bytes < stride)
}

/// The order of falling alignment and its size, if that is smaller.
fn reordered(layout: &Layout) -> Option<(Vec<String>, u64)> {
    let mut members: Vec<&Member> = layout.members.iter().collect();
    members.sort_by_key(|member| Reverse(member.alignment_bytes));
    let end = members.iter().try_fold(0u64, |end, member| {
        end.checked_next_multiple_of(member.alignment_bytes)
            .filter(|_| member.is_movable)?
            .checked_add(member.size_bytes)
    });
    let size =
        end?.checked_next_multiple_of(layout.alignment_bytes).filter(|size| *size < layout.size_bytes)?;
    Some((members.into_iter().map(|member| member.name.clone()).collect(), size))
}

fn judge(
    layout: &Layout,
    [functions, globals]: &[BTreeMap<String, f64>; 2],
    facts: Option<&Facts>,
) -> Struct {
    // Bit fields and empty bases overlap their neighbours.
    let mut end = 0;
    let next_offsets = layout.members.iter().skip(1).map(|next| next.offset_bytes).chain([layout.size_bytes]);
    let place = |(member, next): (&Member, u64)| {
        end = member.offset_bytes.saturating_add(member.size_bytes).max(end);
        let Member { name, offset_bytes, size_bytes, .. } = member.clone();
        Placed { name, offset_bytes, size_bytes, unused_bytes_after: next.saturating_sub(end) }
    };
    let members: Vec<Placed> = layout.members.iter().zip(next_offsets).map(place).collect();
    let mut unused = members.iter().map(|member| member.unused_bytes_after);
    let user = |name: &String, shares: &BTreeMap<_, f64>| (name.clone(), *shares.get(name).unwrap_or(&0.0));
    let by_function = Vec::from_iter(layout.functions.iter().map(|name| user(name, functions)));
    let by_global = Vec::from_iter(layout.globals.iter().map(|name| user(name, globals)));
    let sum = |users: &[(String, f64)]| users.iter().fold(0.0, |sum, (_, share)| sum + share);
    let share = (!functions.is_empty()).then(|| sum(&by_function).max(sum(&by_global)).min(1.0));
    let mut users = [by_function, by_global].concat();
    users.sort_by(|a, b| b.1.total_cmp(&a.1));
    let (better_order, reordered_bytes) = reordered(layout).unwrap_or((Vec::new(), layout.size_bytes));
    // Without a trace nothing is known of a global, which may well be hot.
    let is_unseen = facts.is_none() && !layout.globals.is_empty();
    let is_common = || facts.filter(|_| !better_order.is_empty()).map(|facts| is_seen_often(layout, facts));
    Struct {
        name: layout.name.clone(),
        size_bytes: layout.size_bytes,
        padding_bytes: unused.next_back().unwrap_or(0),
        hole_bytes: unused.fold(0, u64::saturating_add),
        reordered_bytes,
        has_many_instances: if layout.is_element { Some(true) } else { is_common() },
        better_order,
        share: share.filter(|share| *share >= MIN_SHARE || !is_unseen),
        used_by: users.into_iter().map(|(name, _)| name).collect(),
        members,
    }
}

impl Section for Footprint {
    const NAME: &str = "footprint";
    type Data = Option<Inventory>;

    fn measure(lab: &mut Lab, found: &mut Self::Data) -> Result<(), Stop> {
        let point = lab.plan().reference();
        let mut files = Inventory::default();
        if let (_, Some(program)) = lab.program(&point)? {
            files.binary_bytes = program.metadata().ok().map(|file| file.len());
            files.parts = section_sizes(&program);
            files.libraries = libraries(lab, &program)?;
            files.layouts = Binary::open(&program).as_ref().and_then(layouts);
        }
        let found = found.insert(files);
        found.peak_bytes = Some(lab.peak_bytes(&point)?);
        if found.layouts.as_ref().is_some_and(|layouts| !layouts.is_empty())
            && let Some(profile) = super::profile::sampled(lab)?
        {
            let functions = profile.functions.into_iter();
            found.shares = functions.map(|each| (each.name, each.self_seconds / profile.seconds)).collect();
        }
        Ok(())
    }

    fn compute(input: &Input, _: &Study, found: Self::Data) -> Option<Self> {
        let Inventory { binary_bytes, parts, libraries, peak_bytes, layouts, shares } = found?;
        let [by_accesses, globals] = input.facts.map(access_shares).unwrap_or_default();
        let shares = [if shares.is_empty() { by_accesses } else { shares }, globals];
        let structs = layouts.map(|layouts| {
            let mut all = Vec::from_iter(layouts.iter().map(|layout| judge(layout, &shares, input.facts)));
            all.retain(|each| each.share.is_none_or(|share| share >= MIN_SHARE));
            let unused = |each: &Struct| each.hole_bytes.saturating_add(each.padding_bytes);
            all.sort_by_key(|each| Reverse((each.share.map(|share| (100.0 * share) as u32), unused(each))));
            all.truncate(MAX_STRUCTS);
            all
        });
        Some(Footprint { binary_bytes, parts, libraries, peak_bytes, structs })
    }
}
