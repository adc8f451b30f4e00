//! The unified format, as `patch -p1` and `git apply` read it.

use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use similar::{DiffOp, DiffTag, group_diff_ops};

use super::text::{differences, lines};

/// `patch` ends a name at a blank, unless it is quoted as in C.
pub(super) fn header(name: &Path) -> Vec<u8> {
    let bytes = name.as_os_str().as_bytes();
    let escaped = |byte: &u8| match byte {
        b'"' | b'\\' => format!("\\{}", char::from(*byte)),
        b' '..=b'~' => char::from(*byte).into(),
        _ => format!("\\{byte:03o}"),
    };
    let name: String = bytes.iter().map(escaped).collect();
    let quote = if name.len() > bytes.len() || name.contains(' ') { "\"" } else { "" };
    format!("--- {quote}a/{name}{quote}\n+++ {quote}b/{name}{quote}\n").into()
}

/// `note` gives the words beside a hunk, from the numbers of the old lines that it changes.
pub(super) fn hunks(old: &[u8], new: &[u8], context: usize, note: impl Fn(Range<u32>) -> String) -> Vec<u8> {
    let (old, new, mut text) = (lines(old), lines(new), Vec::new());
    for group in group_diff_ops(differences(&old, &new), context) {
        let span = |all: &[&DiffOp], side: fn(&DiffOp) -> Range<usize>| {
            side(all[0]).start..side(all[all.len() - 1]).end
        };
        let (all, changes) =
            (Vec::from_iter(&group), Vec::from_iter(group.iter().filter(|own| own.tag() != DiffTag::Equal)));
        let [from, to] = [DiffOp::old_range, DiffOp::new_range].map(|side| span(&all, side));
        let [from, to] =
            [from, to].map(|own| format!("{},{}", own.start + usize::from(!own.is_empty()), own.len()));
        let changed = span(&changes, DiffOp::old_range);
        let words = note(changed.start as u32..changed.end as u32 + 2).replace(char::is_control, " ");
        text.extend(format!("@@ -{from} +{to} @@ {words}").trim_end().bytes().chain([b'\n']));
        for (tag, from, to) in group.iter().map(DiffOp::as_tag_tuple) {
            let sides = match tag {
                DiffTag::Equal => [(b' ', &old[from]), (b'+', &[][..])],
                _ => [(b'-', &old[from]), (b'+', &new[to])],
            };
            for (mark, line) in
                sides.into_iter().flat_map(|(mark, all)| all.iter().map(move |line| (mark, line)))
            {
                text.extend([&[mark], *line].concat());
                text.extend(
                    if line.ends_with(b"\n") { "" } else { "\n\\ No newline at end of file\n" }.bytes(),
                );
            }
        }
    }
    text
}
