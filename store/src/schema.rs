//! Format versions. A released step is never edited: a change is a new file at the end of the list.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use rusqlite::Connection;

/// Each makes the next version, from [`FIRST_VERSION`] on.
const STEPS: &[&str] = &[
    include_str!("v2.sql"),
    include_str!("v3.sql"),
    include_str!("v4.sql"),
    include_str!("v5.sql"),
    include_str!("v6.sql"),
];
pub(super) const FIRST_VERSION: u32 = 2;
pub(super) const VERSION: u32 = FIRST_VERSION + STEPS.len() as u32 - 1;
const APPLICATION_ID: [u8; 4] = *b"strd";
/// How SQLite's rollback journal begins.
pub(super) const JOURNAL_MAGIC: [u8; 8] = [0xd9, 0xd5, 0x05, 0xf9, 0x20, 0xa1, 0x63, 0xd7];

pub(super) fn version(db: &Connection) -> rusqlite::Result<u32> {
    db.pragma_query_value(None, "user_version", |row| row.get(0))
}

/// Brings an empty or older database to the current version. One of an unknown version is left as it is.
pub(super) fn migrate(db: &mut Connection) -> rusqlite::Result<()> {
    let steps = match version(db)? {
        0 => STEPS,
        found @ FIRST_VERSION..VERSION => &STEPS[(found + 1 - FIRST_VERSION) as usize..],
        _ => return Ok(()),
    };
    let db = db.transaction()?;
    db.pragma_update(None, "application_id", i32::from_be_bytes(APPLICATION_ID))?;
    db.pragma_update(None, "user_version", VERSION)?;
    steps.iter().try_for_each(|step| db.execute_batch(step))?;
    db.commit()
}

/// Whether the file's header marks it as a trace. SQLite is not asked, so a foreign file is never touched.
pub(super) fn is_trace(path: &Path) -> std::io::Result<bool> {
    // Opening a named pipe would block.
    if !std::fs::metadata(path)?.is_file() {
        return Ok(false);
    }
    let mut header = Vec::new();
    File::open(path)?.take(72).read_to_end(&mut header)?;
    Ok(header.starts_with(b"SQLite format 3\0") && header.get(68..72) == Some(&APPLICATION_ID))
}
