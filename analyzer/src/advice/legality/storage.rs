//! A change of storage holds if every access to the array, anywhere in the run, keeps within one row or record.

use stridescope_store::facts::{AccessType, Facts, Site};

use super::verdict::{Objection, Proved, blocked, unknown};
use crate::advice::experiment::Experiment;
use crate::advice::model::{AffineExpr, CompiledNest, Reference};
use crate::advice::plan::{Split, Table};
use crate::place::{is_in_system_library, short_name};

/// An array as rows of one length. A record is a row too.
struct Rows<'e> {
    experiment: &'e Experiment<'e>,
    array: usize,
    row_bytes: i64,
    noun: &'static str,
}

/// The bounds of a reference's loops, less an end that a test leaves out, as `if (j > 0)` does. Both its lowest and highest
/// address and the count of its accesses must show that.
fn bounds_of(nest: &CompiledNest, reference: &Reference, form: &AffineExpr) -> Vec<[AffineExpr; 2]> {
    let nodes = Vec::from_iter(nest.nodes[reference.node].path.iter().map(|node| &nest.nodes[*node]));
    let whole = Vec::from_iter(nodes.iter().map(|node| node.bounds.clone()));
    let accesses = reference.frequency * nest.nodes[reference.node].iterations as f64;
    let trimmed = |(level, end): (usize, usize)| {
        let mut bounds = whole.clone();
        bounds[level][end].constant -= 1;
        let (low, high) = form.range_within(&Vec::from_iter(&bounds));
        let trips = nodes.iter().enumerate().map(|(own, node)| node.mean_trips() - f64::from(own == level));
        let extent =
            (low.cast_unsigned(), high.saturating_add(i64::from(reference.size_bytes) - 1).cast_unsigned());
        (extent == reference.extent && (trips.product::<f64>() - accesses).abs() < 0.5).then_some(bounds)
    };
    (0..nodes.len()).flat_map(|level| [(level, 0), (level, 1)]).find_map(trimmed).unwrap_or(whole.clone())
}

impl Rows<'_> {
    /// The first and the last byte of a row that a reference reaches. Either may lie outside the row.
    fn columns(&self, nest: &CompiledNest, reference: &Reference, origin: u64) -> Option<(i64, i64)> {
        let form = &reference.address.as_ref().filter(|_| reference.is_affine())?.form;
        let nearest =
            |bytes: &i64| (bytes + self.row_bytes / 2).rem_euclid(self.row_bytes) - self.row_bytes / 2;
        let column =
            AffineExpr { constant: 0, coefficients: form.coefficients.iter().map(nearest).collect() };
        let (low, high) = column.range_within(&Vec::from_iter(&bounds_of(nest, reference, form)));
        let first = form.constant.wrapping_sub_unsigned(origin).wrapping_add(low).rem_euclid(self.row_bytes);
        Some((
            first,
            first
                .saturating_add(high.saturating_sub(low))
                .saturating_add(i64::from(reference.size_bytes) - 1),
        ))
    }

    fn check(&self, number: usize, site: &Site, origin: u64) -> Result<(), Objection> {
        let (facts, program, noun) = (self.experiment.facts(), self.experiment.hot_loop().program, self.noun);
        let (whole, mut seen) = (&facts.arrays[self.array], 0u64);
        let place = match facts.location_of(site).filter(|at| at.line.is_some()) {
            Some(_) => short_name(facts, site.location, None),
            None => {
                facts.function_of(site).unwrap_or_else(|| short_name(facts, None, site.instruction_address))
            }
        };
        for nest in program.nests.iter().flatten() {
            for (fitted, reference) in
                nest.shape.sites.iter().zip(&nest.references).filter(|(own, _)| own.site == number)
            {
                seen = seen
                    .saturating_add(fitted.accesses.saturating_mul(nest.shape.invocations))
                    .saturating_add(fitted.dropped_accesses);
                let is_exact = reference.is_certain
                    && nest.nodes[reference.node].path.iter().all(|node| nest.nodes[*node].is_exact);
                let walks_rows = (0..nest.nodes[reference.node].path.len())
                    .any(|level| 2 * reference.stride(level).abs() > self.row_bytes);
                match self.columns(nest, reference, origin) {
                    _ if reference.extent.1 < whole.first_address
                        || whole.last_address < reference.extent.0 => {}
                    Some((_, last)) if last < self.row_bytes => {}
                    Some(_) if whole.blocks > 1 && walks_rows => {
                        return Err(unknown(format!(
                            "{} lies in several blocks, and the trace does not show whether {place} keeps within their {noun}s",
                            whole.name
                        )));
                    }
                    Some(_) if is_exact && walks_rows && reference.size_bytes <= 8 => {
                        return Err(blocked(format!(
                            "{place} runs past the end of a {noun} of {}, into the next",
                            whole.name
                        )));
                    }
                    Some(_) => {
                        return Err(unknown(format!(
                            "{place} runs across the {noun}s of {} with one index, and must be rewritten",
                            whole.name
                        )));
                    }
                    None => {
                        return Err(unknown(format!(
                            "{place} uses {} at addresses that do not show its {noun}s",
                            whole.name
                        )));
                    }
                }
            }
        }
        match site.accesses <= seen.max(1)
            && !site.module.is_some_and(|module| facts.modules[module].path.contains(".so") && seen == 0)
        {
            true => Ok(()),
            false => Err(unknown(format!(
                "{place} also uses {}, and the trace does not show whether it keeps within {noun}s",
                whole.name
            ))),
        }
    }

    /// `is_harmless` picks the sites that need no change.
    fn prove(
        &self,
        origins: [u64; 2],
        piece_bytes: i64,
        is_harmless: impl Fn(&Site) -> bool,
        caveat: &str,
    ) -> Proved {
        let sites = self.experiment.facts().sites.iter().enumerate();
        let own = sites.filter(|(_, site)| {
            site.arrays.iter().any(|(array, _)| *array == self.array) && !is_harmless(site)
        });
        let from = |origin: u64| {
            own.clone()
                .filter_map(|(number, site)| self.check(number, site, origin).err())
                .min_by_key(|own| !own.is_blocking())
                .map_or(Ok(()), Err)
        };
        from(origins[0])
            .or_else(|objection| from(origins[1]).map_err(|_| objection))
            .and_then(|()| keeps_to_pieces(self.experiment.facts(), self.array, piece_bytes))
            .and_then(|()| saw_whole_run(self.experiment.facts(), self.array))
            .map(|()| Some(caveat.into()))
    }

    /// The start of the array, and of what the kernel's nest uses of it.
    fn origins(&self) -> [u64; 2] {
        let used = self
            .experiment
            .nest
            .statements
            .iter()
            .flat_map(|own| &own.references)
            .filter(|own| own.array == Some(self.array));
        let first = self.experiment.facts().arrays[self.array].first_address;
        [first, used.map(|own| own.extent.0).min().unwrap_or(first)]
    }
}

/// Whether a site belongs to a function whose name has one of some words.
fn is_in(facts: &Facts, site: &Site, words: &[&str]) -> bool {
    let is_library = site.module.is_some_and(|module| facts.modules[module].path.contains(".so"));
    is_library && facts.function_of(site).is_some_and(|name| words.iter().any(|word| name.contains(word)))
}

pub(super) fn is_allocators(facts: &Facts, site: &Site) -> bool {
    is_in(facts, site, &["alloc", "free", "_chunk"])
}

fn saw_whole_run(facts: &Facts, array: usize) -> Result<(), Objection> {
    let name = &facts.arrays[array].name;
    facts.run.window().map_or(Ok(()), |window| {
        Err(unknown(format!(
            "only {window} was recorded, and the rest of the run may use {name} in another way"
        )))
    })
}

/// No system call may move more of an array at once than stays in one piece.
fn keeps_to_pieces(facts: &Facts, array: usize, piece_bytes: i64) -> Result<(), Objection> {
    let own = &facts.arrays[array];
    match own.transferred_bytes {
        Some(bytes) if bytes <= piece_bytes.unsigned_abs() => Ok(()),
        Some(bytes) => Err(unknown(format!(
            "{bytes} bytes of {} pass in one piece through a file or `realloc`, which would have another layout",
            own.name
        ))),
        None => {
            Err(unknown(format!("the trace does not show whether {} goes to or comes from a file", own.name)))
        }
    }
}

pub(super) fn keeps_to_rows(experiment: &Experiment, array: usize, row_bytes: i64) -> Proved {
    let rows = Rows { experiment, array, row_bytes, noun: "row" };
    rows.prove(
        rows.origins(),
        row_bytes,
        |site| is_allocators(experiment.facts(), site),
        "every access to the array kept within one row",
    )
}

/// A row is no longer in one piece, so it must not be handed to a library either.
pub(super) fn keeps_to_elements(experiment: &Experiment, table: &Table) -> Proved {
    let facts = experiment.facts();
    let mut own =
        facts.sites.iter().filter(|site| site.arrays.iter().any(|(array, _)| *array == table.array));
    let is_foreign =
        |site: &&Site| is_in_system_library(facts, site) && !is_allocators(experiment.facts(), site);
    match own.find(is_foreign).and_then(|site| facts.function_of(site)) {
        Some(function) => Err(unknown(format!("`{function}` also uses {}", facts.arrays[table.array].name))),
        None => keeps_to_pieces(facts, table.array, 0)
            .and_then(|()| keeps_to_rows(experiment, table.array, table.row_bytes)),
    }
}

pub(super) fn keeps_to_records(experiment: &Experiment, split: &Split) -> Proved {
    let array =
        split.array.ok_or_else(|| unknown("the trace does not know which other code uses this data"))?;
    let rows = Rows { experiment, array, row_bytes: split.is_hot.len() as i64, noun: "record" };
    // Clearing the records clears each field, wherever that lies.
    let fills = |site: &Site| {
        let operation = experiment.hot_loop().program.code_of(site).map(|(code, at)| code.operation(at));
        operation.is_some_and(|own| own.instruction.is_block_operation() && !own.loads())
    };
    let clears = |site: &Site| {
        site.access_type == AccessType::Store && (is_in(experiment.facts(), site, &["memset"]) || fills(site))
    };
    let is_harmless = |site: &Site| is_allocators(experiment.facts(), site) || clears(site);
    rows.prove([split.extent.0; 2], 0, is_harmless, "every access to the array kept within one record")
}
