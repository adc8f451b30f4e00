//! Has make compile again, since it does not notice new flags. Compiled files look old while a build runs.
//! `make -B` would remake every other target too, such as a `config.h` that the user has edited since.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use super::makefile::{Rule, Rules};
use super::scan::{Kind, kind_of};
use crate::experiment::compilers::is_compiler;

const SOURCE_ENDINGS: [&str; 13] =
    ["h", "hh", "hpp", "inc", "def", "c", "cc", "cpp", "cxx", "f", "f90", "rs", "mk"];
const LONG_AGO: Duration = Duration::from_secs(1);
const AFTER_ANY_BUILD: Duration = Duration::from_secs(24 * 3600);
const MAX_RULE_DEPTH: usize = 6;

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

fn set_modified(path: &Path, time: SystemTime) -> Option<()> {
    File::open(path).ok()?.set_modified(time).ok()
}

fn is_source(path: &Path) -> bool {
    path.extension()
        .is_some_and(|ending| SOURCE_ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known)))
}

fn variables(rule: &Rule) -> impl Iterator<Item = &str> {
    rule.recipe.split_whitespace().filter_map(|word| word.strip_prefix('$'))
}

fn is_compiler_variable(name: &str) -> bool {
    name.ends_with("FLAGS") || ["CC", "CXX", "FC"].contains(&name)
}

fn compiles(rule: &Rule) -> bool {
    variables(rule).any(is_compiler_variable)
        || rule.recipe.split_whitespace().any(|word| is_compiler(word.trim_start_matches('@')))
}

#[derive(Debug, Default)]
pub(super) struct Ageing {
    pub rules: Rules,
    /// Those that the build command sets to a placeholder, as in `make N={size}`.
    varied: Vec<String>,
    /// Kept from build to build, since the first leaves their generators newer.
    spared: BTreeSet<PathBuf>,
    /// Each file with its own time, and the one that it has for now.
    dated: Vec<(PathBuf, SystemTime, Option<SystemTime>)>,
}

impl Ageing {
    pub(super) fn new(build: &str) -> Self {
        let varied = shlex::Shlex::new(build).filter_map(|word| {
            word.split_once('=').filter(|(_, value)| value.contains('{')).map(|(name, _)| name.to_owned())
        });
        Self { varied: varied.collect(), ..Self::default() }
    }

    /// Whether the file's recipe gives another result for each variant, or it only marks that another make has run.
    pub(super) fn follows_variant(&self, path: &Path) -> bool {
        let is_empty = || path.metadata().is_ok_and(|file| file.len() == 0);
        self.rules.making(path).into_iter().flat_map(variables).any(|name| match name {
            "MAKE" => is_empty(),
            _ if is_source(path) && is_compiler_variable(name) => false,
            _ => self.varied.iter().any(|varied| varied == name),
        })
    }

    fn is_up_to_date(&self, path: &Path, depth: usize) -> bool {
        let mut prerequisites =
            self.rules.by_target.get(path).into_iter().flat_map(|rule| &rule.prerequisites);
        depth == MAX_RULE_DEPTH
            || prerequisites
                .all(|needed| modified(needed) <= modified(path) && self.is_up_to_date(needed, depth + 1))
    }

    /// A source that would be written again only because its generator is compiled again.
    fn is_to_spare(&self, path: &Path) -> bool {
        let has_generator =
            |rule: &Rule| rule.prerequisites.iter().any(|tool| kind_of(tool) == Kind::Compiled);
        is_source(path) && self.rules.making(path).is_some_and(has_generator) && self.is_up_to_date(path, 0)
    }

    /// `files` gives each path, its kind, and whether it can be put back if it is removed.
    pub(super) fn apply<'p>(&mut self, files: impl Iterator<Item = (&'p PathBuf, Kind, bool)>) {
        let (mut changes, mut removals) = (Vec::new(), Vec::new());
        for (path, kind, is_removable) in files {
            let follows_variant = self.follows_variant(path);
            if kind == Kind::Compiled || follows_variant {
                changes.push((path, SystemTime::UNIX_EPOCH + LONG_AGO));
                // Age means nothing to a rule without prerequisites.
                let is_timeless =
                    self.rules.by_target.get(path).is_some_and(|rule| {
                        rule.prerequisites.is_empty() && (follows_variant || compiles(rule))
                    });
                removals.extend((is_timeless && is_removable).then_some(path));
            } else if self.spared.contains(path) || self.is_to_spare(path) {
                self.spared.insert(path.clone());
                changes.push((path, SystemTime::now() + AFTER_ANY_BUILD));
            }
        }
        // All times are read first, since hard links share theirs.
        let own: Vec<_> = changes.iter().map(|(path, _)| modified(path)).collect();
        for ((path, time), own) in changes.into_iter().zip(own) {
            if let Some((own, ())) = own.zip(set_modified(path, time)) {
                self.dated.push((path.clone(), own, modified(path)));
            }
        }
        removals.into_iter().for_each(|path| _ = std::fs::remove_file(path));
    }

    /// Gives their times back to the files that the build did not write.
    pub(super) fn undo(&mut self) {
        for (path, own, given) in self.dated.drain(..) {
            if modified(&path) == given {
                set_modified(&path, own);
            }
        }
    }
}
