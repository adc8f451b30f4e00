//! Writes and reads ranks and their MPI calls.

use std::path::Path;

use rusqlite::Connection;

use super::WriteError;
use super::amend::{amend, warn};
use super::columns::{Fault, Indexes, count, for_each, named, optional, rows, unsigned};
use super::insert::{Column, insert};
use crate::facts::{Facts, MpiEvent, MpiInterval, MpiRank, MpiSite};

fn add_rank(db: &Connection, pid: u32, own: &MpiRank) -> rusqlite::Result<()> {
    let (rank, time) = (&own.rank, |nanoseconds: u64| own.nanoseconds.and(Some(nanoseconds)));
    db.execute("REPLACE INTO process_ranks SELECT id, ? FROM processes WHERE pid = ?", [*rank, pid])?;
    insert(db, "INSERT INTO mpi_ranks", &[rank, &own.size, &own.host, &own.nanoseconds, &own.is_finalized])?;
    for (index, site) in own.sites.iter().enumerate() {
        let MpiSite { function, caller, file, line, intervals, calls, sent_bytes, received_bytes, .. } = site;
        let place: &[&dyn Column] = &[rank, &index, function, caller, file, line, intervals];
        let [all, polling, unlogged, overlap] = &[
            site.nanoseconds,
            site.polling_nanoseconds,
            site.unlogged_nanoseconds,
            site.overlap_nanoseconds,
        ]
        .map(time);
        let counts: &[&dyn Column] = &[calls, sent_bytes, received_bytes, all, polling, unlogged, overlap];
        insert(db, "INSERT INTO mpi_calls", &[place, counts].concat())?;
    }
    for (bit, MpiInterval { number, site, entries, nanoseconds }) in own.intervals.iter().enumerate() {
        insert(db, "INSERT INTO mpi_intervals", &[rank, &bit, number, site, entries, &time(*nanoseconds)])?;
    }
    for MpiEvent { site, role, channel, posted, entered, returned } in &own.events {
        insert(
            db,
            "INSERT INTO mpi_events",
            &[rank, site, &role.name(), channel, posted, entered, returned],
        )?;
    }
    Ok(())
}

/// Adds ranks, each with its pid, to a finished trace.
pub fn add_mpi(
    path: &Path,
    ranks: &[(u32, MpiRank)],
    mut warnings: impl Iterator<Item = String>,
) -> Result<(), WriteError> {
    amend(path, |db| {
        ranks.iter().try_for_each(|(pid, rank)| add_rank(db, *pid, rank))?;
        Ok(warnings.try_for_each(|warning| warn(db, &warning))?)
    })
}

/// The rank that a row's first column names.
fn rank_of<'r>(ranks: &'r mut [MpiRank], row: &rusqlite::Row) -> Result<&'r mut MpiRank, Fault> {
    let found = ranks.binary_search_by_key(&row.get(0)?, |each: &MpiRank| each.rank);
    Ok(&mut ranks[found.map_err(|_| Fault::invalid("an MPI call belongs to no rank"))?])
}

/// The call site that a row's second column names.
fn site_of(rank: &MpiRank, row: &rusqlite::Row) -> Result<usize, Fault> {
    let site = row.get::<_, u32>(1)? as usize;
    (site < rank.sites.len()).then_some(site).ok_or_else(|| Fault::invalid("an MPI call site is missing"))
}

pub(super) fn load(db: &Connection, facts: &mut Facts, processes: &Indexes) -> Result<(), Fault> {
    let rank = facts.run.launch.as_ref().and_then(|launch| launch.rank);
    facts.processes.iter_mut().for_each(|process| process.rank = rank);
    for_each(db, "SELECT process, rank FROM process_ranks", |row| {
        facts.processes[processes.at(row, 0)?].rank = Some(row.get(1)?);
        Ok(())
    })?;
    let time = |row: &rusqlite::Row, column| optional(row, column, count).map(Option::unwrap_or_default);
    let sql = "SELECT rank, size, host, nanoseconds, is_finalized FROM mpi_ranks ORDER BY rank";
    facts.mpi = rows(db, sql, |row| {
        let (rank, size, host, is_finalized) = (row.get(0)?, row.get(1)?, row.get(2)?, row.get(4)?);
        let nanoseconds = Some(time(row, 3)?).filter(|nanoseconds| *nanoseconds > 0);
        Ok(MpiRank { rank, size, host, nanoseconds, is_finalized, ..MpiRank::default() })
    })?;
    let ranks = &mut facts.mpi;
    let sql = "SELECT rank, function, caller, file, line, intervals, calls, sent_bytes, received_bytes, nanoseconds,
               polling_nanoseconds, unlogged_nanoseconds, overlap_nanoseconds FROM mpi_calls ORDER BY rank, call_site";
    for_each(db, sql, |row| {
        rank_of(ranks, row)?.sites.push(MpiSite {
            function: row.get(1)?,
            caller: row.get(2)?,
            file: row.get(3)?,
            line: row.get(4)?,
            intervals: unsigned(row, 5)?,
            calls: count(row, 6)?,
            sent_bytes: count(row, 7)?,
            received_bytes: count(row, 8)?,
            nanoseconds: time(row, 9)?,
            polling_nanoseconds: time(row, 10)?,
            unlogged_nanoseconds: time(row, 11)?,
            overlap_nanoseconds: time(row, 12)?,
        });
        Ok(())
    })?;
    let sql = "SELECT rank, call_site, number, entries, nanoseconds FROM mpi_intervals ORDER BY rank, bit";
    for_each(db, sql, |row| {
        let rank = rank_of(ranks, row)?;
        let (site, number, entries) = (site_of(rank, row)?, row.get(2)?, count(row, 3)?);
        rank.intervals.push(MpiInterval { number, site, entries, nanoseconds: time(row, 4)? });
        Ok(())
    })?;
    for_each(db, "SELECT rank, call_site, role, channel, posted, entered, returned FROM mpi_events", |row| {
        let rank = rank_of(ranks, row)?;
        rank.events.push(MpiEvent {
            site: site_of(rank, row)?,
            role: named(row, 2)?,
            channel: unsigned(row, 3)?,
            posted: unsigned(row, 4)?,
            entered: unsigned(row, 5)?,
            returned: unsigned(row, 6)?,
        });
        Ok(())
    })
}
