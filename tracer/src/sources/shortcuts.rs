//! What a long trace under Valgrind says, once, about getting an answer sooner.

use std::time::Duration;

use stridescope_store::facts::Run;

const LONG: Duration = Duration::from_secs(30);

/// Holds the text until it is due.
pub(super) struct Shortcuts(Option<String>);

impl Shortcuts {
    /// One rank speaks for all.
    pub(super) fn of(run: &Run) -> Self {
        let window = match &run.function {
            _ if !run.phase.is_whole() => "an earlier or shorter window",
            Some(_) => "a few calls only (--skip-calls 1 --calls 1)",
            None => "one phase only (--function NAME --skip-calls 1 --calls 1)",
        };
        let speaks = run.launch.as_ref().and_then(|launch| launch.rank).is_none_or(|rank| rank == 0);
        Self(speaks.then(|| {
            format!(
                "the program runs many times slower under Valgrind. For an answer sooner, sample it at full speed \
                 (--backend native), record {window}, or give it a smaller input. Ctrl-C keeps what is recorded so far"
            )
        }))
    }

    pub(super) fn due_after(&mut self, elapsed: Duration) -> Option<String> {
        self.0.take_if(|_| elapsed >= LONG)
    }
}

#[cfg(test)]
mod tests {
    use stridescope_store::facts::Launch;

    use super::*;

    fn said(run: &Run) -> Vec<Option<String>> {
        let mut shortcuts = Shortcuts::of(run);
        [0, 29, 30, 31, 600].map(|seconds| shortcuts.due_after(Duration::from_secs(seconds))).into()
    }

    #[test]
    fn they_are_named_once_after_half_a_minute_by_one_rank() {
        let [None, None, Some(text), None, None] = &said(&Run::default())[..] else { panic!() };
        assert!(["--backend native", "--function", "smaller input"].iter().all(|cure| text.contains(cure)));

        let chosen = said(&Run { function: Some("solve".into()), ..Run::default() }).remove(2).unwrap();
        assert!(chosen.contains("--calls") && !chosen.contains("--function"), "{chosen}");

        let launch = Some(Launch { rank: Some(1), ..Launch::default() });
        assert!(said(&Run { launch, ..Run::default() }).iter().all(Option::is_none));
    }
}
