//! Whether the program builds, runs and repeats itself.

use stridescope_lab::sections::sanity::{Difference, ErrorKind, MemoryError, Sanity};

use super::{Context, Words};
use crate::document::{Block, Cell, Columns, Tone};
use crate::wording::{aside, code, counted, listed};

fn verdict(passed: Option<bool>) -> Cell {
    match passed {
        Some(true) => Cell::from("yes").toned(Tone::Good),
        Some(false) => Cell::from("no").toned(Tone::Bad),
        None => Cell::from("not checked").toned(Tone::Muted),
    }
}

fn error_table(errors: &[MemoryError]) -> Block {
    let kind = |error: &MemoryError| match error.kind {
        ErrorKind::Uninitialised => "uninitialised",
        ErrorKind::OutOfBounds => "out of bounds",
        ErrorKind::Other => "other",
    };
    Columns::of(errors)
        .left("Kind", |error| Cell::from(kind(error)).toned(Tone::Bad))
        .left("Where", |error| code(&error.place, 60))
        .left("Memcheck says", |MemoryError { message, address, .. }| {
            address.as_ref().map_or(message.clone(), |address| format!("{message}. {address}"))
        })
        .block()
}

pub(super) fn words(_: Context, sanity: &Sanity) -> Words {
    let errors = sanity.memcheck.as_ref().and_then(|memcheck| memcheck.errors.as_ref());
    let sameness = match () {
        () if sanity.is_silent => "it prints nothing".into(),
        () if sanity.is_identical => "byte for byte".into(),
        () if !sanity.timings.is_empty() && sanity.difference.is_none() => {
            "apart from these lines, which seem to be timings".into()
        }
        () if sanity.same_output == Some(true) => {
            format!("apart from ignored lines, and numbers within {:e}", sanity.tolerance)
        }
        () => String::new(),
    };
    let memcheck = match (&sanity.memcheck, errors) {
        (None, _) => "`memcheck = true` or `--memcheck` asks for it".into(),
        (Some(memcheck), None) => memcheck.reason.clone().unwrap_or_default(),
        (_, Some(errors)) => counted(errors.len(), "fault"),
    };
    let checks = [
        ("It builds", sanity.builds, String::new()),
        ("It runs, twice", sanity.runs, String::new()),
        ("Its output is the same", sanity.same_output, sameness),
        ("Memcheck finds nothing", errors.map(Vec::is_empty), memcheck),
    ];
    let is_sound = checks.iter().all(|(_, passed, _)| *passed != Some(false));
    let table = Columns::of(&checks)
        .left("", |(check, ..)| *check)
        .left("", |(_, passed, _)| verdict(*passed))
        .left("", |(.., remark)| Cell::from(remark).toned(Tone::Muted));
    let mut blocks = vec![table.block()];
    let both = |at: &Difference| {
        let line =
            |text: &Option<String>| format!("{:.300}", text.as_deref().unwrap_or("(the output has ended)"));
        Block::Code(format!("first run:  {}\nsecond run: {}", line(&at.first), line(&at.second)))
    };
    match &sanity.difference {
        None => blocks.extend(sanity.timings.iter().map(both)),
        Some(at) => blocks.extend([
            both(at),
            aside(
                "If that line holds a time, put a word of it in `ignore`; if it is rounding, raise `tolerance` or set \
                 `absolute_tolerance`. \
                 Otherwise suspect a race or a random seed.",
            ),
        ]),
    }
    blocks.extend(errors.filter(|errors| !errors.is_empty()).map(|errors| error_table(errors)));
    let passed = [
        sanity.builds.map(|_| "builds"),
        Some("runs"),
        (!sanity.is_silent).then_some("prints the same output twice"),
        errors.map(|_| "passes Memcheck"),
    ];
    let proviso = match () {
        () if sanity.is_silent => ", but prints nothing to compare",
        () if !sanity.timings.is_empty() => ", apart from its timings",
        () => "",
    };
    let conclusion = format!("The program {}{proviso}.", listed(passed.into_iter().flatten()));
    (if is_sound { conclusion } else { String::new() }, Tone::Good, blocks)
}
