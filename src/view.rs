//! `view`.

use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// A trace, or two to compare; without one, a start page that can record
    #[arg(value_name = "DB", num_args = 0..=2)]
    files: Vec<PathBuf>,
    /// The tab to start on
    #[arg(long, value_name = "NAME", value_parser = ["findings", "overlaps", "timeline", "cube", "source", "report", "compare", "loops"])]
    tab: Option<String>,
    /// Draw the tab once it is loaded, write this picture and exit
    #[arg(long, value_name = "FILE.png")]
    screenshot: Option<PathBuf>,
    /// The window's size
    #[arg(long, value_name = "WIDTHxHEIGHT", default_value = "1280x720", value_parser = crate::values::window_size)]
    size: [u16; 2],
    /// The colours; by default the last choice, or else the desktop's
    #[arg(long, value_parser = ["light", "dark"])]
    theme: Option<String>,
}

#[cfg(feature = "gui")]
pub fn run(args: Args) -> anyhow::Result<u8> {
    use stridescope_viewer::gui;

    if let Some(path) = &args.screenshot {
        crate::output::spare_trace(path, "--screenshot")?;
    }
    let options = gui::Options {
        tab: gui::Tab::ALL.iter().copied().find(|tab| Some(tab.name()) == args.tab.as_deref()),
        settings: gui::default_settings().filter(|_| args.screenshot.is_none()),
        files: args.files,
        screenshot: args.screenshot,
        size: Some(args.size),
        is_dark: args.theme.map(|theme| theme == "dark"),
        ..gui::Options::default()
    };
    crate::record::show(options)?;
    Ok(0)
}

#[cfg(not(feature = "gui"))]
pub fn run(_: Args) -> anyhow::Result<u8> {
    anyhow::bail!(
        "this stridescope was built without its window; `stridescope report DB -o report.html` makes a page instead"
    )
}
