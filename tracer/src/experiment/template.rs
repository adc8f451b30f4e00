//! Shell commands with `{name}` placeholders.
//!
//! The template is the user's own shell code. A value is data: it is quoted to suit the place where it
//! stands, so `{exe}`, `"{exe}"` and `'{exe}'` all name the same file. `${name}` belongs to the shell, and
//! `{{name}}` stands for `{name}` itself.

use std::borrow::Cow;

#[derive(Debug, Clone, Copy)]
pub enum Value<'a> {
    /// One word, whatever it holds: a path or a size.
    Word(&'a str),
    /// Split into words as a shell would, with nothing expanded: a flag set. It stays one word inside quotes
    /// and after `=`, as in `make CFLAGS={flags}`.
    Words(&'a str),
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TemplateError {
    #[error("the command is empty; give one")]
    Empty,
    #[error("`{0}` has a quote that is never closed; close it")]
    OpenQuote(String),
    #[error("{{{name}}} is not a placeholder; {cure}, or write {{{{{name}}}}} for the braces themselves")]
    Unknown { name: String, cure: String },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Quoting {
    Bare,
    Single,
    Double,
}

#[derive(Debug, Clone)]
enum Piece {
    Code(String),
    Placeholder(String, Quoting),
}

#[derive(Debug, Clone)]
pub struct Template {
    pieces: Vec<Piece>,
}

/// The name in a leading `{name}`.
fn leading_name(text: &str) -> Option<&str> {
    let (name, _) = text.strip_prefix('{')?.split_once('}')?;
    let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    is_name.then_some(name)
}

fn unknown(name: &str, known: &[&str]) -> TemplateError {
    let nearest = known.iter().map(|other| (strsim::damerau_levenshtein(name, other), other)).min();
    let cure = match nearest {
        Some((..=2, other)) => format!("use {{{other}}}"),
        _ => format!("use one of {{{}}}", known.join("}, {")),
    };
    TemplateError::Unknown { name: name.into(), cure }
}

impl Template {
    /// `known` lists the placeholders that it may use.
    pub fn parse(text: &str, known: &[&str]) -> Result<Self, TemplateError> {
        use Quoting::{Bare, Double, Single};
        if text.trim().is_empty() {
            return Err(TemplateError::Empty);
        }
        let (mut pieces, mut code, mut rest) = (Vec::new(), String::new(), text);
        // The open quotes and parentheses. Quoting starts afresh inside `$(`.
        let mut open: Vec<Quoting> = Vec::new();
        while let Some(first) = rest.chars().next() {
            let quoting = open.last().copied().unwrap_or(Bare);
            let doubled = rest.strip_prefix('{').and_then(leading_name);
            if let Some(name) = doubled.filter(|name| rest[name.len() + 3..].starts_with('}')) {
                code += &rest[1..name.len() + 3];
                rest = &rest[name.len() + 4..];
                continue;
            }
            if let Some(name) = leading_name(rest) {
                if !known.contains(&name) {
                    return Err(unknown(name, known));
                }
                pieces.push(Piece::Code(std::mem::take(&mut code)));
                pieces.push(Piece::Placeholder(name.into(), quoting));
                rest = &rest[name.len() + 2..];
                continue;
            }
            let second = rest.chars().nth(1);
            let mut length = first.len_utf8();
            match (quoting, first, second) {
                (Bare | Double, '\\', Some(next)) | (_, '$', Some(next @ '{')) => length += next.len_utf8(),
                (Double, '$', Some('(')) => {
                    length += 1;
                    open.push(Bare);
                }
                (Bare, '(', _) => open.push(Bare),
                (Bare, '\'', _) => open.push(Single),
                (Bare, '"', _) => open.push(Double),
                (Bare, ')', _) | (Single, '\'', _) | (Double, '"', _) => _ = open.pop(),
                _ => {}
            }
            code += &rest[..length];
            rest = &rest[length..];
        }
        if open.iter().any(|quoting| *quoting != Bare) {
            return Err(TemplateError::OpenQuote(text.into()));
        }
        pieces.push(Piece::Code(code));
        Ok(Self { pieces })
    }

    pub fn uses(&self, name: &str) -> bool {
        self.pieces.iter().any(|piece| matches!(piece, Piece::Placeholder(used, _) if used == name))
    }

    /// The shell command. Every placeholder that it uses needs a value.
    pub fn fill(&self, values: &[(&str, Value)]) -> Result<String, TemplateError> {
        let mut line = String::new();
        for piece in &self.pieces {
            match piece {
                Piece::Code(code) => line += code,
                Piece::Placeholder(name, quoting) => {
                    let Some((_, value)) = values.iter().find(|(given, _)| given == name) else {
                        return Err(unknown(name, &values.iter().map(|(name, _)| *name).collect::<Vec<_>>()));
                    };
                    line += &quoted_for(*value, *quoting, line.ends_with('='))?;
                }
            }
        }
        Ok(line)
    }
}

fn quoted_for(value: Value, quoting: Quoting, is_assigned: bool) -> Result<String, TemplateError> {
    let text = match value {
        Value::Word(word) => word.to_owned(),
        Value::Words(words) => {
            command_line(&shlex::split(words).ok_or_else(|| TemplateError::OpenQuote(words.into()))?)
        }
    };
    Ok(match (quoting, value) {
        (Quoting::Bare, Value::Words(_)) if !is_assigned => text,
        (Quoting::Bare, _) => quoted(&text).into(),
        (Quoting::Single, _) => text.replace('\'', r"'\''"),
        (Quoting::Double, _) => {
            text.chars().flat_map(|c| "\\\"$`".contains(c).then_some('\\').into_iter().chain([c])).collect()
        }
    })
}

fn is_inert(c: char) -> bool {
    c.is_alphanumeric() || "-_./=,:+@%".contains(c)
}

/// Leaves flags such as `-march=native` as people write them, which `shlex` would not.
fn quoted(word: &str) -> Cow<'_, str> {
    match !word.is_empty() && word.chars().all(is_inert) {
        true => word.into(),
        false => format!("'{}'", word.replace('\'', r"'\''")).into(),
    }
}

/// The shell command that runs exactly these words.
pub fn command_line<S: AsRef<str>>(words: &[S]) -> String {
    words.iter().map(|word| quoted(word.as_ref())).collect::<Vec<_>>().join(" ")
}

/// The words of a command that needs nothing from a shell but their splitting.
pub(super) fn plain_words(line: &str) -> Option<Vec<String>> {
    const SHELL_WORDS: [&str; 9] = [".", ":", "cd", "command", "eval", "exec", "exit", "time", "ulimit"];
    let (mut quote, mut characters) = (None, line.trim().chars());
    while let Some(c) = characters.next() {
        match (quote, c) {
            (None, '\'' | '"') => quote = Some(c),
            (Some(open), _) if c == open => quote = None,
            (None | Some('"'), '\\') => _ = characters.next(),
            (Some('"'), '$' | '`') => return None,
            (None, _) if !is_inert(c) && c != ' ' => return None,
            _ => {}
        }
    }
    let words = shlex::split(line)?;
    let program = words.first()?;
    let is_assignment = program.split_once('=').is_some_and(|(name, _)| !name.contains('/'));
    (!is_assignment && !SHELL_WORDS.contains(&program.as_str())).then_some(words)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn fill(text: &str, flags: &str) -> Result<String, TemplateError> {
        let values = [("flags", Value::Words(flags)), ("exe", Value::Word("a b/x"))];
        Template::parse(text, &["flags", "exe"])?.fill(&values)
    }

    #[test]
    fn flags_split_and_paths_do_not() {
        let filled = |text| fill(text, "-O2  -DN='1 2'").unwrap();
        assert_eq!(filled("cc {flags} -o {exe}"), "cc -O2 '-DN=1 2' -o 'a b/x'");
        assert_eq!(filled(r#"make F="-g {flags}""#), r#"make F="-g -O2 '-DN=1 2'""#);
        assert_eq!(fill("make F={flags}", "-O2 -g").unwrap(), "make F='-O2 -g'");
        assert_eq!(filled("${CC} {a,b}.c {} '{{print}}'"), "${CC} {a,b}.c {} '{print}'");
    }

    #[test]
    fn mistakes_are_named() {
        assert!(fill("cc {flgas}", "").unwrap_err().to_string().contains("use {flags}"));
        assert_eq!(fill("cc 'x", ""), Err(TemplateError::OpenQuote("cc 'x".into())));
        assert_eq!(fill("cc {flags}", "-D'"), Err(TemplateError::OpenQuote("-D'".into())));
        assert_eq!(fill(" ", ""), Err(TemplateError::Empty));
    }

    #[test]
    fn only_shell_syntax_needs_a_shell() {
        assert_eq!(plain_words("'/a b/x' -n=3 \"c\"").unwrap(), ["/a b/x", "-n=3", "c"]);
        for line in ["x < in", "N=1 x", "x *.c", "x \"$N\"", "exit 3", "x\ny"] {
            assert_eq!(plain_words(line), None, "{line}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(40))]
        #[test]
        fn a_real_shell_gets_the_value_back(value in r#"[a é'"$`\\;(){}*#!~-]{0,8}"#) {
            let template = r#"printf '%s|' {v} "{v}" '{v}' "$(printf %s {v})""#;
            let line = Template::parse(template, &["v"]).unwrap().fill(&[("v", Value::Word(&value))]).unwrap();
            let output = std::process::Command::new("sh").args(["-c", &line]).output().unwrap();
            prop_assert_eq!(String::from_utf8(output.stdout).unwrap(), format!("{value}|").repeat(4));
        }
    }
}
