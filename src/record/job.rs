//! Between the window's fields and the options of `trace`. Options without a field pass through as text.

use std::path::PathBuf;

use anyhow::{Context, bail, ensure};
use clap::parser::ValueSource;
use clap::{ArgMatches, Args, FromArgMatches};
use stridescope_store::secrets::Secrets;
use stridescope_viewer::gui::channel::Job;

use crate::trace;

fn parser() -> clap::Command {
    trace::Args::augment_args(clap::Command::new("trace")).no_binary_name(true).disable_help_flag(true)
}

fn quoted(words: &[String]) -> String {
    // Only a NUL is refused, and no argument holds one.
    shlex::try_join(words.iter().map(String::as_str)).unwrap_or_default()
}

/// What `run` was asked for, so that the window can record it again.
pub fn of_run(matches: &ArgMatches) -> Job {
    let folder = std::env::current_dir().ok().and_then(|folder| folder.into_os_string().into_string().ok());
    let (mut job, mut options) = (Job { folder: folder.unwrap_or_default(), ..Job::default() }, Vec::new());
    let is_given = |option: &&clap::Arg| {
        matches.value_source(option.get_id().as_str()) == Some(ValueSource::CommandLine)
    };
    for option in parser().get_arguments().filter(is_given) {
        let values = matches.get_raw(option.get_id().as_str()).into_iter().flatten();
        let values: Vec<String> = values.map(|value| value.to_string_lossy().into()).collect();
        match option.get_long() {
            None => job.command = quoted(&values),
            Some("backend") => job.backend = values.concat(),
            Some("function") => job.function = values.concat(),
            Some("output") => job.output = values.concat(),
            Some(name) if option.get_action().takes_values() => {
                options.extend(values.into_iter().flat_map(|value| [format!("--{name}"), value]));
            }
            Some(name) => options.push(format!("--{name}")),
        }
    }
    Job { options: quoted(&options), ..job }
}

fn home() -> Option<String> {
    std::env::home_dir()?.into_os_string().into_string().ok()
}

/// A field that holds one path, unquoted.
pub fn path(typed: &str) -> PathBuf {
    let rest = typed.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/'));
    rest.zip(home()).map_or(typed.into(), |(rest, home)| (home + rest).into())
}

/// Splits as a shell does, and knows `~/`. What else a shell would act on is refused, lest the program get it as
/// an argument.
fn words(line: &str) -> anyhow::Result<Vec<String>> {
    let (mut plain, mut quote, mut is_escaped, mut starts_word) = (String::new(), None, false, true);
    for (at, letter) in line.char_indices() {
        let is_first = std::mem::replace(&mut starts_word, false);
        match (quote, letter) {
            _ if std::mem::take(&mut is_escaped) => {}
            (Some(open), _) if open == letter => quote = None,
            (None | Some('"'), '\\') => is_escaped = true,
            (None, '\'' | '"') => quote = Some(letter),
            (None, ' ' | '\t' | '\n') => starts_word = true,
            (None, '#') if is_first => break,
            (None, '~') if is_first && line[at..].starts_with("~/") => {
                plain += &quoted(&[home().unwrap_or("~".into())]);
                continue;
            }
            (None, '|' | '&' | ';' | '<' | '>' | '(' | ')' | '*' | '?') | (None | Some('"'), '$' | '`') => {
                bail!(
                    "no shell runs the command, so {letter} would do nothing; write sh -c '...' around the command \
                     to have a shell, or put the {letter} in single quotes to pass it on"
                )
            }
            _ => {}
        }
        plain.push(letter);
    }
    shlex::split(&plain).context("a quote is not closed, or a backslash comes last; close it, or remove it")
}

/// The options, and the variables that stand before the program's name.
pub fn parse(job: &Job) -> anyhow::Result<(trace::Args, Vec<(String, String)>)> {
    let lacks_secret = job.command.contains("***")
        && !Secrets::of_lines([&*job.command.replace("***", "forgotten")]).is_empty();
    ensure!(!lacks_secret, "the command's secrets were not remembered; type them again in place of ***");
    let mut command = words(&job.command)?;
    let assignment = |word: &String| {
        let (name, value) = word.split_once('=')?;
        let is_name = name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        is_name.then(|| (name.to_owned(), value.to_owned()))
    };
    let variables: Vec<_> = command.iter().map_while(assignment).collect();
    command.drain(..variables.len());
    ensure!(!command.is_empty(), "the command names no program; write one, such as ./program");

    let output = path(job.output.trim()).to_string_lossy().into_owned();
    let fields = [("backend", job.backend.as_str()), ("function", job.function.trim()), ("output", &output)];
    let fields = fields.iter().filter(|field| !field.1.is_empty() && **field != ("backend", "auto"));
    let mut all: Vec<String> = fields.map(|(name, value)| format!("--{name}={value}")).collect();
    all.extend(words(&job.options)?);
    all.push("--".into());
    let matches = parser().try_get_matches_from(all.iter().chain(&command)).map_err(|error| {
        let text = error.to_string();
        let cause: Vec<&str> = text.lines().take_while(|line| !line.is_empty()).map(str::trim).collect();
        let cause = cause.join(" ");
        anyhow::anyhow!(
            "{}; `stridescope trace --help` lists the options",
            cause.trim_start_matches("error: ")
        )
    })?;
    // A stray word among the options would be taken for the program.
    let program: Vec<_> = matches.get_raw("command").into_iter().flatten().collect();
    if program.len() != command.len() {
        bail!(
            "{} is not an option; the program and its arguments belong in the command",
            program[0].display()
        );
    }
    Ok((trace::Args::from_arg_matches(&matches)?, variables))
}
