//! Recording with a window, in a build that has none.

use stridescope_store::TraceFile;

#[derive(Default)]
pub struct Viewer(());

impl Viewer {
    pub fn run(
        &mut self,
        _: (crate::trace::Args, &clap::ArgMatches),
        _: impl FnOnce(&TraceFile) -> anyhow::Result<String>,
    ) -> anyhow::Result<u8> {
        anyhow::bail!(
            "this stridescope was built without its window, so the program was not started; leave out --view, and \
             make a page with `stridescope report DB -o report.html`"
        )
    }
}
