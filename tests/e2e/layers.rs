//! The crates depend on each other in one direction, and so do the modules of each.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::support::project_file;

/// Each crate, and those that it may use.
const CRATES: [(&str, &[&str]); 8] = [
    ("cache", &[]),
    ("program", &[]),
    ("store", &["cache"]),
    ("tracer", &["cache", "program", "store"]),
    ("analyzer", &["cache", "program", "store"]),
    ("lab", &["cache", "program", "store", "tracer", "analyzer"]),
    ("viewer", &["cache", "program", "store", "tracer", "analyzer", "lab"]),
    (".", &["cache", "program", "store", "tracer", "analyzer", "lab", "viewer"]),
];

/// A module's or an item's path from its crate's root.
type Name = Vec<String>;

/// Without those of its tests.
fn dependencies(folder: &str) -> Vec<String> {
    let manifest = std::fs::read_to_string(project_file(folder).join("Cargo.toml")).unwrap();
    let section = manifest.lines().skip_while(|line| *line != "[dependencies]").skip(1);
    let entries = section.take_while(|line| !line.starts_with('['));
    entries.filter_map(|line| Some(line.split_once(['.', ' '])?.0.to_owned())).collect()
}

#[test]
fn each_crate_uses_only_those_below_it_and_only_one_decodes_x86_or_runs_sql() {
    for (folder, allowed) in CRATES {
        let used = dependencies(folder);
        for other in used.iter().filter_map(|name| name.strip_prefix("stridescope-")) {
            assert!(allowed.contains(&other), "{folder} must not use {other}");
        }
        for (library, owner) in [("iced-x86", "program"), ("rusqlite", "store")] {
            assert_eq!(used.iter().any(|name| name == library), folder == owner, "{library} in {folder}");
        }
    }
}

fn read_modules(folder: &Path, parent: &Name, modules: &mut BTreeMap<Name, String>) {
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let stem = path.file_stem().unwrap().to_str().unwrap();
        let mut name = parent.clone();
        name.extend((!["mod", "lib", "main"].contains(&stem)).then(|| stem.to_owned()));
        if path.is_dir() {
            read_modules(&path, &name, modules);
        } else if path.extension().is_some_and(|ending| ending == "rs") {
            modules.insert(name, std::fs::read_to_string(&path).unwrap());
        }
    }
}

/// The paths that a module's code names outside its tests, with `a::{b, c}` as two.
fn paths_in(source: &str) -> Vec<Name> {
    let code = source.split("#[cfg(test)]\nmod tests").next().unwrap();
    let code: String = code.lines().flat_map(|line| [line.split("//").next().unwrap(), "\n"]).collect();
    let (mut paths, mut path, mut groups) = (Vec::new(), Name::new(), Vec::<Name>::new());
    for piece in code.replace("::", "§").split_inclusive(|c: char| !c.is_alphanumeric() && c != '_') {
        let (word, mark) = piece.split_at(piece.char_indices().last().unwrap().0);
        path.extend((!word.is_empty()).then(|| word.to_owned()));
        match mark {
            "§" => {}
            "{" if word.is_empty() && !path.is_empty() => groups.push(std::mem::take(&mut path)),
            _ => {
                let whole = [groups.concat(), std::mem::take(&mut path)].concat();
                paths.extend((!word.is_empty() && whole.len() > 1).then_some(whole));
                groups.pop_if(|_| mark == "}");
            }
        }
    }
    paths
}

/// `None` for a path that leads out of the crate.
fn resolve(module: &Name, path: &[String], modules: &BTreeMap<Name, String>) -> Option<Name> {
    let steps_up = path.iter().take_while(|word| *word == "super").count();
    let whole = [&module[..module.len().checked_sub(steps_up)?], &path[steps_up..]].concat();
    match &*path[0] {
        "crate" => Some(path[1..].to_vec()),
        _ => (steps_up > 0 || modules.contains_key(&whole[..=module.len()])).then_some(whole),
    }
}

/// The pairs of sibling modules that use each other, also by way of their submodules or a re-export.
fn mutual_imports(modules: &BTreeMap<Name, String>) -> Vec<String> {
    let (mut uses, mut re_exports) = (Vec::new(), BTreeMap::new());
    for (module, source) in modules {
        for target in paths_in(source).iter().filter_map(|path| resolve(module, path, modules)) {
            re_exports.insert([module, &target[target.len() - 1..]].concat(), target.clone());
            uses.push((module, target));
        }
    }
    let depth = |name: &Name| (0..=name.len()).rfind(|end| modules.contains_key(&name[..*end])).unwrap();
    let mut edges = BTreeSet::new();
    for (user, target) in &uses {
        let origins = std::iter::successors(Some(target), |name| re_exports.get(name.get(..=depth(name))?));
        let origin = origins.take(8).last().unwrap();
        if let Some(at) = user.iter().zip(&origin[..depth(origin)]).position(|(a, b)| a != b) {
            edges.insert((user[..=at].join("::"), origin[..=at].join("::")));
        }
    }
    let mutual = edges.iter().filter(|(a, b)| a < b && edges.contains(&(b.clone(), a.clone())));
    mutual.map(|(a, b)| format!("{a} and {b}")).collect()
}

#[test]
fn no_two_modules_of_a_crate_import_each_other() {
    for (folder, _) in CRATES {
        let mut modules = BTreeMap::new();
        read_modules(&project_file(folder).join("src"), &Name::new(), &mut modules);
        assert_eq!(mutual_imports(&modules), [""; 0], "in {folder}");
    }
}

#[test]
fn a_mutual_import_is_seen_through_groups_submodules_and_re_exports() {
    let found = |inner: &str| {
        let sources = [
            ("", "pub use a::Thing;"),
            ("a", "use crate::{b::{One, Two}, c};"),
            ("b", ""),
            ("b inner", inner),
        ];
        let module =
            |(name, source): (&str, &str)| (name.split_whitespace().map(Into::into).collect(), source.into());
        mutual_imports(&sources.map(module).into())
    };
    assert_eq!(found("use crate::Thing;"), ["a and b"]);
    assert_eq!(found("fn f() { super::super::a::g(); }"), ["a and b"]);
    assert_eq!(found("use super::One; // crate::Thing"), [""; 0]);
}
