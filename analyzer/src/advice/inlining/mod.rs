//! Nests across calls. A callee that the tracer fitted to its caller's loops is put in place of the call, as a
//! compiler would, so that the replay and the proof need not know of it.
//!
//! Each inlined call gets a copy of the callee's code and sites, and the copy takes its share of their counts.

mod choice;
mod sites;
mod turns;

use std::borrow::Cow;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use stridescope_program::x86::{self, Flow};
use stridescope_store::facts::{Call, Facts, Function, Instruction, Loop, LoopRuns, Shape, SiteShape};

use super::code::Inlined;
use crate::place::COPY_SHIFT;
use choice::Callee;
use sites::Copies;

fn decoded(instruction: &Instruction) -> x86::Instruction {
    x86::Instruction::at(&instruction.bytes, instruction.address)
}

fn index_of(function: &Function, address: u64) -> Option<usize> {
    function.instructions.binary_search_by_key(&address, |own| own.address).ok()
}

/// One function, as its calls are inlined one after the other.
struct Inliner<'i> {
    function: Function,
    inlined: Inlined,
    /// For each path: what is added to its copy's addresses.
    distances: BTreeMap<&'i [u64], u64>,
    copies: &'i mut Copies,
}

impl<'i> Inliner<'i> {
    /// The call's own caller must have been inlined.
    fn add(&mut self, path: &'i [u64], callee: &Callee) -> Option<()> {
        let (&address, outer) = path.split_last()?;
        let at = index_of(&self.function, address + self.distances.get(outer)?)?;
        let (call, copy) = (self.function.instructions[at].clone(), self.copies.next_number()?);
        let distance = (copy as u64) << COPY_SHIFT;
        let after = self.function.instructions.get(at + 1)?.address;
        let mut calls = 1;
        for own in &callee.functions {
            let first_loop = self.function.loops.len();
            let in_loop = |index: Option<usize>| index.map(|index| first_loop + index).or(call.in_loop);
            let copy = |each: &Loop| Loop {
                header_address: each.header_address + distance,
                parent: in_loop(each.parent),
            };
            self.function.loops.extend(own.loops.iter().map(copy));
            for each in &own.instructions {
                let (address, location) =
                    (each.address + distance, self.copies.location(each.location, call.location));
                self.inlined.jumps.extend((decoded(each).flow() == Flow::Return).then_some((address, after)));
                calls = if each.address == callee.entry { each.executions.max(1) } else { calls };
                self.function.instructions.push(Instruction {
                    address,
                    location,
                    in_loop: in_loop(each.in_loop),
                    ..each.clone()
                });
            }
            self.function.records.extend(own.records.iter().cloned());
            self.function.vectorizes |= own.vectorizes;
        }
        self.function.instructions[at].callee = None;
        self.inlined.jumps.insert(call.address, callee.entry + distance);
        let outer_share = self.inlined.share_at(call.address);
        self.inlined.shares.insert(copy, (outer_share * call.executions as f64 / calls as f64).min(1.0));
        self.distances.insert(path, distance);
        Some(())
    }

    /// The shape with the loops and sites of its inlined calls as its own, each site still the callee's. `None` if it
    /// lacks a call that ran.
    fn flattened(&self, facts: &Facts, shape: &Shape) -> Option<Shape> {
        let mut flat = Shape { calls: Vec::new(), ..shape.clone() };
        let is_missing = |(outer, site): (&[u64], &SiteShape)| {
            let path = [outer, &[facts.sites[site.site].instruction_address.unwrap_or(0)]].concat();
            self.distances.contains_key(&path[..]) && !shape.calls.iter().any(|call| call.path == path)
        };
        (!shape.all_sites().any(is_missing)).then_some(())?;
        for (call, distance) in self.inlined_calls(shape) {
            for (header, runs) in &call.loops {
                let index =
                    self.function.loops.iter().position(|own| own.header_address == header + distance)?;
                flat.loops.push(LoopRuns { index, ..runs.clone() });
            }
            for site in &call.sites {
                let at = index_of(&self.function, facts.sites[site.site].instruction_address? + distance)?;
                flat.sites
                    .push(SiteShape { in_loop: self.function.instructions[at].in_loop?, ..site.clone() });
            }
        }
        flat.fits(&self.function.loops).then_some(flat)
    }

    fn inlined_calls<'s>(&self, shape: &'s Shape) -> impl Iterator<Item = (&'s Call, u64)> {
        shape.calls.iter().filter_map(|call| Some((call, *self.distances.get(&call.path[..])?)))
    }

    fn finish(mut self, facts: &Facts) -> (Function, Inlined) {
        let mut sites: FxHashMap<(usize, u64), usize> = FxHashMap::default();
        for shape in std::mem::take(&mut self.function.shapes) {
            let Some(mut flat) = self.flattened(facts, &shape) else { continue };
            let distances: Vec<u64> = self
                .inlined_calls(&shape)
                .flat_map(|(call, distance)| call.sites.iter().map(move |_| distance))
                .collect();
            for (own, distance) in flat.sites[shape.sites.len()..].iter_mut().zip(distances) {
                own.site = *sites.entry((own.site, distance)).or_insert_with(|| {
                    let address = facts.sites[own.site].instruction_address.unwrap_or(0) + distance;
                    let location = index_of(&self.function, address)
                        .and_then(|at| self.function.instructions[at].location);
                    self.copies.site(own.site, address, location)
                });
                self.copies.count(own, shape.invocations);
            }
            self.function.shapes.push(flat);
        }
        turns::split(&mut self.function);
        (self.function, self.inlined)
    }
}

/// The facts with their nests joined across calls and parted by turns, and for each function what became of its calls.
pub(super) fn joined(facts: &Facts) -> (Cow<'_, Facts>, Vec<Inlined>) {
    let chosen: Vec<_> = facts.functions.iter().map(|function| choice::of(facts, function)).collect();
    if chosen.iter().all(BTreeMap::is_empty) && !facts.functions.iter().any(turns::has_any) {
        return (Cow::Borrowed(facts), vec![Inlined::default(); facts.functions.len()]);
    }
    let mut copies = Copies::new(facts);
    let inline = |(function, callees): (&Function, &BTreeMap<&[u64], Callee>)| {
        let distances = BTreeMap::from([(&[][..], 0)]);
        let mut inliner = Inliner {
            function: function.clone(),
            inlined: Inlined::default(),
            distances,
            copies: &mut copies,
        };
        callees.iter().for_each(|(path, callee)| _ = inliner.add(path, callee));
        inliner.finish(facts)
    };
    let (functions, inlined) = facts.functions.iter().zip(&chosen).map(inline).unzip();
    (Cow::Owned(Facts { functions, ..copies.finish() }), inlined)
}
