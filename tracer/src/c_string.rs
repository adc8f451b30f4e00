//! Text that C code has left in a buffer.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

/// All of the buffer, if it has no zero.
pub(crate) fn until_nul(buffer: &[impl bytemuck::Pod]) -> &OsStr {
    let bytes: &[u8] = bytemuck::cast_slice(buffer);
    OsStr::from_bytes(bytes.split(|byte| *byte == 0).next().unwrap_or_default())
}
