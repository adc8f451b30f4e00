//! The other files that it takes to write out a nest: those of its callees, its headers and its modules.

use std::collections::BTreeMap;
use std::path::Path;

use encoding_rs::mem::decode_latin1;
use stridescope_program::rewrite::Files;
use stridescope_program::syntax::Syntax;

use crate::advice::Rewrite;

/// As `text::edited` shows a file.
fn decoded(bytes: &[u8]) -> String {
    decode_latin1(bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes)).replace("\r\n", "\n")
}

pub(super) fn in_trace(rewrite: &Rewrite) -> Files {
    let traced =
        BTreeMap::from_iter(rewrite.excerpts().map(|(path, text)| (path.clone(), decoded(text.as_bytes()))));
    let mut others = traced.clone();
    others.remove(&rewrite.file);
    Files { traced, others }
}

/// The names after a word that starts a line of Fortran.
fn named_after(text: &str, word: &str) -> Vec<String> {
    let name = |line: &str| {
        let mut words = line.split([' ', '\t', ',', '!']).filter(|own| !own.is_empty());
        words.next()?.eq_ignore_ascii_case(word).then(|| words.next().map(str::to_ascii_lowercase))?
    };
    text.lines().filter_map(name).collect()
}

/// `text` is that of the file to edit. Its headers and modules are looked for beside it.
pub(super) fn on_disk(rewrite: &Rewrite, text: &str) -> Files {
    let (mut files, mut syntax, own) = (in_trace(rewrite), Syntax::default(), Path::new(&rewrite.file));
    let (folder, read) =
        (own.parent().unwrap_or(own), |path: &Path| std::fs::read(path).ok().map(|own| decoded(&own)));
    syntax.add(&rewrite.file, (1..).zip(text.lines()), None);
    let headers = syntax.includes(&rewrite.file).into_iter().map(|name| folder.join(name));
    for path in Vec::from_iter(files.others.keys().map(Into::into).chain(headers)) {
        files.others.extend(read(&path).map(|text| (path.to_string_lossy().into(), text)));
    }
    let is_fortran =
        |path: &Path| path.extension().is_some_and(|own| own.to_string_lossy().starts_with(['f', 'F']));
    let used = if is_fortran(own) { named_after(text, "use") } else { Vec::new() };
    let beside = std::fs::read_dir(folder).into_iter().filter(|_| !used.is_empty()).flatten().flatten();
    for path in beside.map(|own| own.path()).filter(|path| path != own && is_fortran(path)) {
        let text =
            read(&path).filter(|text| named_after(text, "module").iter().any(|name| used.contains(name)));
        files.others.extend(text.map(|text| (path.to_string_lossy().into(), text)));
    }
    files
}
