//! The explicit rules of makefiles. They are read as text, since asking make would run parts of them.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use super::FOLDER_WORDS;

/// Ends variables that refer to themselves.
const MAX_EXPANSIONS: usize = 200;

#[derive(Debug, Default)]
pub(super) struct Rule {
    pub prerequisites: Vec<PathBuf>,
    /// With variables expanded, and the name of each kept before its value, as `$CC gcc`.
    pub recipe: String,
}

#[derive(Debug, Default)]
pub(super) struct Rules {
    pub by_target: BTreeMap<PathBuf, Rule>,
    /// Where recipes go to run another makefile, and where objects are written.
    pub folders: Vec<PathBuf>,
}

pub(super) fn is_makefile(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    (name.contains("makefile") || name.ends_with(".mk")) && !name.ends_with(".in") && !name.ends_with(".am")
}

fn expanded(text: &str, variables: &BTreeMap<&str, String>, keeps_names: bool) -> String {
    let mut text = text.replace("${", "$(").replace('}', ")");
    for _ in 0..MAX_EXPANSIONS {
        let Some(start) = text.rfind("$(") else { break };
        let Some(end) = text[start..].find(')').map(|length| start + length) else { break };
        let name = &text[start + 2..end];
        let value = variables.get(name).map_or("", String::as_str).replace("${", "$(").replace('}', ")");
        let value = if keeps_names { format!(" ${name} {value}") } else { value };
        text.replace_range(start..=end, &value);
    }
    text
}

fn resolved(folder: &Path, name: &str) -> PathBuf {
    let mut path = PathBuf::new();
    for part in folder.join(name).components() {
        if part == Component::ParentDir { _ = path.pop() } else { path.push(part) }
    }
    path
}

impl Rules {
    pub(super) fn read(&mut self, makefile: &Path) {
        let (Ok(bytes), Some(folder)) = (std::fs::read(makefile), makefile.parent()) else { return };
        let text = encoding_rs::UTF_8.decode(&bytes).0.replace("\\\n", " ");
        let (mut variables, mut rules) =
            (BTreeMap::<&str, String>::new(), Vec::<(&str, &str, String)>::new());
        for line in text.lines() {
            let code = line.split('#').next().unwrap_or_default();
            let assignment =
                code.split_once('=').filter(|(name, _)| !name.trim_end_matches(':').contains(':'));
            if line.starts_with('\t') {
                rules.last_mut().into_iter().for_each(|rule| rule.2 += line);
            } else if let Some((left, value)) = assignment {
                let name = left.trim_end_matches([':', '?', '+']).split_whitespace().last();
                let old = variables.entry(name.unwrap_or_default()).or_default();
                *old = if left.ends_with('+') { format!("{old} {value}") } else { value.trim().into() };
            } else if let Some((targets, rest)) = code.split_once(':') {
                let (prerequisites, recipe) = rest.split_once(';').unwrap_or((rest, ""));
                // Those after `|` only give an order.
                rules.push((targets, prerequisites.split('|').next().unwrap_or_default(), recipe.into()));
            }
        }
        let paths = |text: &str| -> Vec<PathBuf> {
            expanded(text, &variables, false).split_whitespace().map(|name| resolved(folder, name)).collect()
        };
        for (targets, prerequisites, recipe) in rules {
            let commands = expanded(&recipe, &variables, false).replace([';', '&', '(', ')'], " ");
            let words: Vec<&str> = commands.split_whitespace().collect();
            let entered =
                words.windows(2).filter(|two| FOLDER_WORDS.contains(&two[0]) && two[1].starts_with(".."));
            self.folders.extend(
                entered.map(|two| resolved(folder, two[1])).filter(|to| to.join("Makefile").exists()),
            );
            let named = expanded(prerequisites, &variables, false);
            let objects =
                named.split_whitespace().filter(|name| name.starts_with("..") && name.ends_with(".o"));
            self.folders.extend(objects.filter_map(|name| Some(resolved(folder, name).parent()?.to_owned())));
            for target in paths(targets) {
                let rule = self.by_target.entry(target).or_default();
                rule.prerequisites.extend(paths(prerequisites));
                rule.recipe += &expanded(&recipe, &variables, true);
            }
        }
        self.by_target.retain(|_, rule| !rule.recipe.is_empty() || !rule.prerequisites.is_empty());
    }

    /// The rule that writes the file.
    pub(super) fn making(&self, path: &Path) -> Option<&Rule> {
        self.by_target.get(path).filter(|rule| !rule.recipe.trim().is_empty())
    }
}
