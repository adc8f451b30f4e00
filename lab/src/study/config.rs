//! Reads `stridescope.toml` into a [`Plan`].

use std::collections::BTreeMap;
use std::io::{ErrorKind, Write};
use std::path::Path;

use stridescope_store::study::{Plan, Target};
use toml::{Spanned, Value};

use crate::experiment::{self, Template};
use crate::runner::{PLACEHOLDERS, StudyError};

const EXAMPLE: &str = include_str!("example.toml");
const MAX_COUNT: i64 = 100_000;

type Setter = fn(&mut Plan, &Value) -> Result<(), String>;

const KEYS: &[(&str, Setter)] = &[
    ("build", |plan, value| command(value).map(|text| plan.build = Some(text))),
    ("clean", |plan, value| command(value).map(|text| plan.clean = Some(text))),
    ("run", |plan, value| command(value).map(|text| plan.run = Some(text))),
    ("flags", |plan, value| list(value, flag_set).map(|all| plan.flags = all)),
    ("sizes", |plan, value| list(value, size).map(|all| plan.sizes = all)),
    ("threads", |plan, value| list(value, count).map(|all| plan.threads = all)),
    ("ranks", |plan, value| list(value, count).map(|all| plan.ranks = all)),
    ("launcher", |plan, value| command(value).map(|text| plan.launcher = Some(text))),
    ("predict_sizes", |plan, value| list(value, large).map(|all| plan.predict_sizes = all)),
    ("predict_counts", |plan, value| list(value, count).map(|all| plan.predict_counts = all)),
    ("target", |plan, value| target(value).map(|target| plan.target = Some(target))),
    ("repeats", |plan, value| count(value).map(|count| plan.repeats = count)),
    ("sweep_repeats", |plan, value| count(value).map(|count| plan.sweep_repeats = Some(count))),
    ("timeout", |plan, value| positive(value).map(|seconds| plan.timeout = seconds)),
    ("complexity", |plan, value| positive(value).map(|power| plan.complexity = Some(power))),
    ("trace_size", |plan, value| size(value).map(|size| plan.trace_size = Some(size))),
    ("cache", |plan, value| {
        text(value)?.parse().map(|cache| plan.cache = Some(cache)).map_err(|error| format!("{error}"))
    }),
    ("memcheck", |plan, value| {
        value.as_bool().map(|wanted| plan.memcheck = wanted).ok_or_else(|| not(value, "true or false"))
    }),
    ("tolerance", |plan, value| {
        let share = number(value).filter(|share| (0.0..1.0).contains(share));
        share.map(|share| plan.tolerance = Some(share)).ok_or_else(|| not(value, "a share such as 1e-6"))
    }),
    ("absolute_tolerance", |plan, value| {
        let gap = number(value).filter(|gap| (0.0..f64::INFINITY).contains(gap));
        gap.map(|gap| plan.absolute_tolerance = Some(gap)).ok_or_else(|| not(value, "a number such as 1e-12"))
    }),
    ("ignore", |plan, value| list(value, text).map(|all| plan.ignore = all)),
];

fn not(value: &Value, wanted: &str) -> String {
    match value {
        Value::Table(_) => format!("write {wanted}, not a table"),
        _ => format!("write {wanted}, not {value}"),
    }
}

fn text(value: &Value) -> Result<String, String> {
    let text = value.as_str().filter(|text| !text.contains('\0'));
    text.map(str::to_owned).ok_or_else(|| not(value, "text in quotes"))
}

fn command(value: &Value) -> Result<String, String> {
    let text = text(value)?;
    if text.contains('\u{a0}') {
        return Err("it has a no-break space, which does not separate words; type that space again".into());
    }
    Template::parse(&text, &PLACEHOLDERS).map_err(|error| error.to_string())?;
    // A backslash at the end would become a word, once the line break after it is gone.
    let mut command = text.trim();
    while (command.len() - command.trim_end_matches('\\').len()) % 2 == 1
        && text.contains(&format!("{command}\n"))
    {
        command = command[..command.len() - 1].trim_end();
    }
    Ok(command.into())
}

fn flag_set(value: &Value) -> Result<String, String> {
    let flags = text(value)?;
    shlex::split(&flags).map(|_| flags.clone()).ok_or_else(|| format!("close the quote in `{flags}`"))
}

fn number(value: &Value) -> Option<f64> {
    value.as_float().or(value.as_integer().map(|whole| whole as f64))
}

fn positive_up_to(most: f64, value: &Value) -> Result<f64, String> {
    match number(value).filter(|number| *number > 0.0 && number.is_finite()) {
        Some(number) if number <= most => Ok(number),
        Some(_) => Err(not(value, &format!("a number up to {most:e}"))),
        None => Err(not(value, "a number above 0")),
    }
}

fn positive(value: &Value) -> Result<f64, String> {
    positive_up_to(1e9, value)
}

fn large(value: &Value) -> Result<f64, String> {
    positive_up_to(1e18, value)
}

fn target(value: &Value) -> Result<Target, String> {
    let table =
        value.as_table().ok_or_else(|| not(value, "{ latency = 2e-6, byte_time = 1e-10, power = 1.5 }"))?;
    let mut target = Target::default();
    for (key, value) in table {
        *match key.as_str() {
            "latency" => &mut target.latency,
            "byte_time" => &mut target.byte_time,
            "power" => &mut target.power,
            _ => {
                return Err(format!(
                    "it has no `{}`; {}",
                    key.escape_debug(),
                    cure_for(key, &["latency", "byte_time", "power"])
                ));
            }
        } = Some(positive(value)?);
    }
    Ok(target)
}

fn count(value: &Value) -> Result<u32, String> {
    let count = value.as_integer().filter(|count| (1..=MAX_COUNT).contains(count));
    count
        .map(|count| count as u32)
        .ok_or_else(|| not(value, &format!("a whole number from 1 to {MAX_COUNT}")))
}

fn size(value: &Value) -> Result<String, String> {
    match value {
        Value::Integer(whole @ 1..) => Ok(whole.to_string()),
        Value::Float(number) if number.is_finite() && *number > 0.0 => Ok(number.to_string()),
        Value::String(_) => text(value),
        _ => Err(not(value, "a number above 0, or text in quotes")),
    }
}

/// A single value stands for a list of one.
fn list<T: PartialEq>(value: &Value, entry: fn(&Value) -> Result<T, String>) -> Result<Vec<T>, String> {
    let values = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    let entries = values.iter().map(entry).collect::<Result<Vec<T>, _>>()?;
    match (0..entries.len()).find(|index| entries[..*index].contains(&entries[*index])) {
        Some(index) => Err(format!("{} is listed twice; remove one", values[index])),
        None if entries.is_empty() => Err("the list is empty; add an entry, or remove the line".into()),
        None => Ok(entries),
    }
}

/// What to write instead of a name that is not among `known`.
pub(super) fn cure_for(name: &str, known: &[&str]) -> String {
    let name = name.to_lowercase();
    let likeness = |other: &&&str| (1e3 * strsim::jaro_winkler(&name, other)) as u32;
    match known.iter().max_by_key(likeness) {
        Some(nearest) if likeness(&nearest) >= 750 => format!("did you mean `{nearest}`?"),
        _ => format!("use one of {}", known.join(", ")),
    }
}

fn commands(plan: &Plan) -> [(&'static str, &Option<String>); 4] {
    [("build", &plan.build), ("run", &plan.run), ("clean", &plan.clean), ("launcher", &plan.launcher)]
}

/// The first pair of settings that do not fit together: the key to mend, and how.
fn conflict(plan: &Plan) -> Option<(&'static str, String)> {
    let uses = |command: &Option<String>, name: &str| {
        command
            .iter()
            .flat_map(|text| Template::parse(text, &PLACEHOLDERS))
            .any(|template| template.uses(name))
    };
    let user =
        |name: &str| commands(plan).into_iter().find(|(_, command)| uses(command, name)).map(|(key, _)| key);
    if uses(&plan.run, "exe") && !uses(&plan.build, "exe") {
        return Some(("run", "no `build` writes {exe}; add one with `-o {exe}`, or name the program".into()));
    }
    for (key, name, length) in [
        ("sizes", "size", plan.sizes.len()),
        ("threads", "threads", plan.threads.len()),
        ("ranks", "ranks", plan.ranks.len()),
    ] {
        if let Some(command) = user(name).filter(|_| length == 0) {
            return Some((command, format!("{{{name}}} has no value; add a list `{key} = [...]`")));
        }
    }
    let lists = [
        ("flags", "flags", "build", plan.flags.len() > 1),
        ("sizes", "size", "run", plan.sizes.len() > 1),
        ("ranks", "ranks", "launcher", !plan.ranks.is_empty()),
        ("trace_size", "size", "run", plan.trace_size.is_some()),
    ];
    let (key, name, command, _) =
        lists.into_iter().find(|(_, name, _, varies)| *varies && user(name).is_none())?;
    Some((key, format!("no command uses it, so every run would be the same; put {{{name}}} in `{command}`")))
}

/// The first command in which a value would not stay text, and why.
fn hazard(plan: &Plan) -> Option<(&'static str, String)> {
    let sizes = plan.sizes.iter().chain(&plan.trace_size).map(|size| ("size", experiment::Value::Word(size)));
    let values = sizes.chain(plan.flags.iter().map(|flags| ("flags", experiment::Value::Words(flags))));
    commands(plan).into_iter().find_map(|(key, command)| {
        let template = Template::parse(command.as_ref()?, &PLACEHOLDERS).ok()?;
        values.clone().find_map(|(name, value)| Some((key, template.admits(name, value).err()?.to_string())))
    })
}

/// A mistake is its line, if it has one, and a sentence.
fn parse(source: &str) -> Result<Plan, (Option<usize>, String)> {
    let line_at = |offset: usize| source.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
    let entries: BTreeMap<Spanned<String>, Value> = toml::from_str(source).map_err(|error| {
        let cause = error.message().trim().replace('\n', "; ");
        (error.span().map(|span| line_at(span.start)), format!("this is not valid TOML: {cause}"))
    })?;
    let mut entries: Vec<_> = entries
        .iter()
        .map(|(key, value)| (line_at(key.span().start), key.get_ref().as_str(), value))
        .collect();
    entries.sort_by_key(|(line, ..)| *line);
    let mut plan = Plan::default();
    for &(line, key, value) in &entries {
        let Some((_, set)) = KEYS.iter().find(|(known, _)| *known == key) else {
            let cure = cure_for(key, &KEYS.iter().map(|(known, _)| *known).collect::<Vec<_>>());
            return Err((Some(line), format!("there is no key `{}`; {cure}", key.escape_debug())));
        };
        set(&mut plan, value).map_err(|cause| (Some(line), format!("`{key}`: {cause}")))?;
    }
    if plan.run.is_none() {
        return Err((None, "there is no `run`; add a line such as run = \"{exe} {size}\"".into()));
    }
    match conflict(&plan).or_else(|| hazard(&plan)) {
        Some((key, cause)) => Err((
            entries.iter().find(|entry| entry.1 == key).map(|entry| entry.0),
            format!("`{key}`: {cause}"),
        )),
        None => Ok(plan),
    }
}

pub fn read_plan(path: &Path) -> Result<Plan, StudyError> {
    let unreadable = |cause| StudyError::NoConfiguration { path: path.into(), cause };
    let bytes = std::fs::read(path).map_err(unreadable)?;
    let plan = parse(&encoding_rs::UTF_8.decode(&bytes).0).map_err(|(line, cause)| {
        let line = line.map_or(String::new(), |line| format!(", line {line}"));
        StudyError::Configuration(format!("{}{line}: {cause}", path.display()))
    })?;
    Ok(Plan {
        configuration: path.file_name().map(|name| name.to_string_lossy().into()),
        folder: path.parent().unwrap_or(path).into(),
        ..plan
    })
}

/// Writes a commented configuration, never over an existing file.
pub fn write_example(path: &Path) -> Result<(), StudyError> {
    let fill = |mut file: std::fs::File| {
        file.write_all(EXAMPLE.as_bytes()).inspect_err(|_| _ = std::fs::remove_file(path))
    };
    std::fs::File::create_new(path).and_then(fill).map_err(|error| {
        StudyError::Configuration(match error.kind() {
            ErrorKind::AlreadyExists => {
                format!("{} exists, so it is left alone; edit it, or name another with -c", path.display())
            }
            _ => format!("cannot write {}: {error}; name another file with -c", path.display()),
        })
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn the_example_is_valid_and_shows_every_key() {
        assert_eq!(parse(EXAMPLE).unwrap().reference().to_string(), "-O3, size 1024, 4 threads");
        let mut all = EXAMPLE.to_owned();
        for (key, _) in KEYS {
            all = all.replace(&format!("# {key} = "), &format!("{key} = "));
            assert!(all.contains(&format!("\n{key} = ")), "{key}");
        }
        assert!(parse(&all).unwrap().memcheck);
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        for (second_line, words) in [
            ("repeets = 3", "did you mean `repeats`?"),
            ("Thread = [1]", "did you mean `threads`?"),
            ("[study]", "there is no key `study`"),
            ("repeats = 0", "from 1 to 100000, not 0"),
            ("threads = [1, \"two\"]", "not \"two\""),
            ("threads = [1, 2, 1]", "1 is listed twice"),
            ("sizes = []", "the list is empty"),
            ("sizes = [1, 2]", "put {size} in `run`"),
            ("build = \"cc {flgs}\"", "use {flags}"),
            ("build = \"cc -DN={size}\"", "add a list `sizes = [...]`"),
            ("build = \"cc\u{a0}a.c\"", "no-break space"),
            ("timeout = nan", "a number above 0"),
            ("timeout = 1e10", "a number up to 1e9"),
            ("flags = -O2", "not valid TOML"),
            ("run = \"again\"", "not valid TOML"),
        ] {
            let (line, cause) = parse(&format!("run = \"./a\"\n{second_line}\n")).unwrap_err();
            assert!(line == Some(2) && cause.contains(words), "{second_line}: {line:?} {cause}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(200))]
        #[test]
        fn a_program_s_arguments_are_never_placeholders(argument in r#"(\{size\}|[a {}'"$\\]){0,6}"#) {
            let words = ["./a".to_owned(), argument];
            let template = Template::parse(&crate::study::plan_for_program(&words).run.unwrap(), &PLACEHOLDERS).unwrap();
            prop_assert_eq!(shlex::split(&template.fill(&[]).unwrap()).unwrap(), words);
        }
    }
}
