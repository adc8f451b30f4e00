//! Makes text fit for the grammars, and leaves every token in its place.

use std::collections::BTreeSet;

/// Rewrites fixed-form Fortran in free form, with every token in its place.
pub(super) fn free_form(lines: &mut [String]) {
    let mut statement: Option<usize> = None;
    for at in 0..lines.len() {
        let bytes = lines[at].as_bytes();
        if bytes.first().is_some_and(|first| b"cC*".contains(first)) {
            lines[at].replace_range(..1, "!");
        } else if let Some(continued) = statement.filter(|_| {
            bytes.starts_with(b"     ")
                && bytes.get(5).is_some_and(|mark| mark.is_ascii_graphic() && *mark != b'0')
        }) {
            lines[at].replace_range(5..6, " ");
            let code_end = lines[continued].find('!').unwrap_or(lines[continued].len());
            lines[continued].replace_range(code_end.., "&");
            statement = Some(at);
        } else if !lines[at].trim().is_empty() && !lines[at].trim_start().starts_with('!') {
            statement = Some(at);
        }
    }
}

/// The grammar ends a labelled `do` before the statement that has the label, so that gets a `continue` after it.
pub(super) fn end_with_continue(lines: &mut [String]) {
    let (mut open, mut moved) = (Vec::new(), None);
    for line in lines {
        let words: Vec<String> = line
            .split([' ', '\t', ','])
            .filter(|word| !word.is_empty())
            .take(3)
            .map(str::to_lowercase)
            .collect();
        let ends_by_itself = |word: &String| word.starts_with("continue") || word.starts_with("end");
        if let [label, next, ..] = &words[..]
            && open.contains(label)
        {
            open.retain(|own| own != label);
            if !ends_by_itself(next) {
                *line = line.replacen(label, &" ".repeat(label.len()), 1);
                moved = Some(label.clone());
            }
        }
        let label = words.iter().skip_while(|word| *word != "do").nth(1);
        open.extend(label.filter(|word| word.parse::<u32>().is_ok()).cloned());
        let code_end = line.find('!').unwrap_or(line.len());
        let code = line[..code_end].trim();
        if let Some(label) = moved.take_if(|_| !code.is_empty() && !code.ends_with('&')) {
            line.replace_range(code_end.., &format!("; {label} continue"));
        }
    }
}

/// The grammar takes a macro before a constructor, such as one for `inline`, for a type, and then loses the class.
pub(super) fn blank_macros_of_constructors(lines: &mut [String]) {
    fn words(line: &str) -> impl Iterator<Item = &str> {
        line.split(|own: char| !own.is_ascii_alphanumeric() && own != '_').filter(|own| !own.is_empty())
    }
    let class_in = |line: &String| {
        words(line).skip_while(|own| !["struct", "class"].contains(own)).nth(1).map(String::from)
    };
    let classes = BTreeSet::from_iter(lines.iter().filter_map(class_in));
    for line in lines {
        let Some((word, rest)) = line.trim_start().split_once(' ') else { continue };
        let is_macro = word.len() > 2 && word.bytes().all(|own| own.is_ascii_uppercase() || own == b'_');
        let name = rest.split_once('(').map(|(name, _)| name.trim().trim_start_matches('~'));
        if is_macro && name.is_some_and(|name| classes.contains(name)) {
            *line = line.replacen(word, &" ".repeat(word.len()), 1);
        }
    }
}

fn directive_of(line: &str) -> &str {
    line.trim_start().strip_prefix('#').unwrap_or_default().trim_start()
}

/// Whether an OpenMP directive follows the last statement of some lines.
pub(crate) fn ends_with_directive<'l>(lines: impl Iterator<Item = &'l str>) -> bool {
    const MAX_LINES: usize = 24;
    let lines = Vec::from_iter(lines);
    let (mut is_found, mut is_continued) = (false, false);
    for line in lines[lines.len().saturating_sub(MAX_LINES)..].iter().map(|line| line.trim().to_lowercase()) {
        let is_directive = directive_of(&line).starts_with("pragma omp") || line.contains("$omp");
        let is_aside = line.is_empty()
            || is_continued
            || ["#", "//", "/*", "* ", "*/", "!"].iter().any(|start| line.starts_with(start));
        is_found = if is_directive { !line.contains("omp end") } else { is_found && is_aside };
        is_continued = line.ends_with('\\');
    }
    is_found
}

/// Keeps of each `#if` the arm that has code. If none has, the first of several stays, and a lone one goes.
pub(super) fn choose_arms(lines: &mut [String], has_code: impl Fn(u32) -> bool) {
    // For each open `#if`, the lines of its directives so far.
    let mut open: Vec<Vec<usize>> = Vec::new();
    for at in 0..lines.len() {
        let directive = directive_of(&lines[at]);
        if directive.starts_with("if") {
            open.push(vec![at]);
        } else if let Some(own) = open.last_mut().filter(|_| directive.starts_with("el")) {
            own.push(at);
        } else if let Some(mut own) = open.pop_if(|_| directive.starts_with("endif")) {
            own.push(at);
            let is_compiled =
                |&[first, end]: &[usize; 2]| (first + 1..end).any(|line| has_code(line as u32 + 1));
            let kept = own.array_windows().position(is_compiled).or((own.len() > 2).then_some(0));
            let kept = kept.map_or(0..0, |arm| own[arm] + 1..own[arm + 1]);
            // A macro has no code of its own, so each arm's definition may be the one.
            let mut is_in_macro = false;
            for line in (own[0]..=at).filter(|line| !kept.contains(line)) {
                let is_kept = is_in_macro || directive_of(&lines[line]).starts_with("define");
                is_in_macro = is_kept && lines[line].ends_with('\\');
                lines[line].retain(|_| is_kept);
            }
        }
    }
}
