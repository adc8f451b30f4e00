//! Stores what threads did, with the names of the fields that they share and the source that touches them.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use stridescope_program::binary::{Frame, Loaded, Record, members_at, records_near};
use stridescope_store::{Database, WriteError};

use super::functions::store_source;
use super::positions::Positions;
use super::stored;
use crate::pass::{Origin, ProcessReport, Spot};

/// Naming takes a search of the debug information, so only the busiest writes and the first races get it.
const MAX_NAMED: usize = 128;

/// An address, and the stored id of a site that touches it.
type Touched = (Spot, u64, u32);

struct Namer<'p> {
    process: &'p ProcessReport,
    positions: &'p mut Positions,
    /// By site and the block's size.
    records: FxHashMap<(u32, u64), Vec<Record>>,
}

impl<'p> Namer<'p> {
    fn code_of(&self, site: u32) -> Option<(&'p Loaded, u64)> {
        let site = self.process.sites.iter().find(|each| each.id == site)?;
        let module = &self.process.modules[site.module? as usize];
        Some((module, module.file_address(site.instruction_address)))
    }

    fn line_of(&mut self, site: u32) -> Option<(Arc<str>, u32)> {
        let (module, address) = self.code_of(site)?;
        let frame = self.positions.lines.frames(&module.binary, address).into_iter().find(Frame::is_users)?;
        frame.file.zip(frame.line)
    }

    fn store_source(&mut self, site: u32, database: &Database) -> Result<(), WriteError> {
        store_source(self.line_of(site).into_iter().collect(), self.positions, database)
    }

    /// A heap block has no type. A record is believed if it tiles the block, and the source line names the field
    /// that it has at that offset.
    fn field_in_block(&mut self, (spot, address, site): Touched) -> Option<String> {
        let ((module, code), (file, line)) = (self.code_of(site)?, self.line_of(site)?);
        let tiles = |size: u64| size > 0 && spot.bytes.is_multiple_of(size);
        let near = || records_near(&module.binary, code, tiles).unwrap_or_default();
        let records = self.records.entry((site, spot.bytes)).or_insert_with(near);
        let (text, offset) = (self.positions.source_line(&file, line)?, spot.offset_of(address));
        let is_named = |name: &str| {
            let members = text.split(['.', '>', '%']).skip(1);
            members
                .filter_map(|rest| rest.split(|c: char| !c.is_alphanumeric() && c != '_').next())
                .any(|word| word == name)
        };
        let mut fields = records.iter().filter_map(|record| {
            let (name, _) = record.fields.iter().find(|(_, at)| *at == offset % record.size_bytes)?;
            let index = (record.size_bytes < spot.bytes).then(|| format!("[{}]", offset / record.size_bytes));
            is_named(name).then(|| format!("{}.{name}", index.unwrap_or_default()))
        });
        fields.next().filter(|first| fields.all(|other| other == *first))
    }

    fn fields(&mut self, touched: &[Touched]) -> Vec<Option<String>> {
        let mut fields = vec![None; touched.len()];
        for array in &self.process.arrays {
            let own: Vec<usize> = (0..touched.len()).filter(|at| touched[*at].0.array == array.id).collect();
            match array.origin {
                Origin::Global { module, symbol_address: Some(address) } if !own.is_empty() => {
                    let offsets: Vec<u64> =
                        own.iter().map(|at| touched[*at].0.offset_of(touched[*at].1)).collect();
                    let paths = members_at(&self.process.modules[module as usize].binary, address, &offsets);
                    own.iter()
                        .zip(paths.into_iter().flatten())
                        .for_each(|(at, path)| fields[*at] = Some(path));
                }
                Origin::Allocated(_) => {
                    own.iter().for_each(|at| fields[*at] = self.field_in_block(touched[*at]))
                }
                _ => {}
            }
        }
        fields
    }
}

pub(super) fn store(
    process: &ProcessReport,
    positions: &mut Positions,
    database: &Database,
) -> Result<(), WriteError> {
    let report = &process.threading;
    if report.counts.is_empty() {
        return Ok(());
    }
    database.put_threads(process.id, &report.counts)?;
    for work in &report.loops {
        let position = work.module.map(|index| {
            let module = &process.modules[index as usize];
            positions.store(&module.binary, module.file_address(work.address), true, database)
        });
        let location = position.transpose()?.and_then(|at| at.location);
        database.add_parallel_loop(&stored::parallel_loop(process.id, work, location))?;
    }
    let mut namer = Namer { process, positions, records: FxHashMap::default() };
    let writes = report.shared_writes.iter().map(|write| (write.spot, write.address(), write.site));
    let fields = namer.fields(&writes.take(MAX_NAMED).collect::<Vec<_>>());
    for (index, write) in report.shared_writes.iter().enumerate() {
        database.add_shared_write(
            process.id,
            &stored::shared_write(write, fields.get(index).cloned().flatten()),
        )?;
    }
    let races = report.races.iter().map(|race| (race.spot, race.address, race.write_site));
    let fields = namer.fields(&races.take(MAX_NAMED).collect::<Vec<_>>());
    for (index, race) in report.races.iter().enumerate() {
        database.add_race(process.id, &stored::race(race, fields.get(index).cloned().flatten()))?;
    }
    let met = report.races.iter().flat_map(|race| [race.write_site, race.read_site]);
    let mut sites: Vec<u32> = met.chain(report.shared_writes.iter().map(|write| write.site)).collect();
    sites.sort_unstable();
    sites.dedup();
    sites.into_iter().try_for_each(|site| namer.store_source(site, database))
}
