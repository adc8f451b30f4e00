//! The window. Each frame draws from what the analyzer has finished so far, and asks for the rest on other
//! threads, so the pointer never waits for a computation.

pub mod channel;
mod counts;
mod criteria;
mod document;
mod files;
mod grid;
mod keys;
mod marks;
mod plot;
mod record;
mod session;
mod shell;
mod start;
mod tab;
mod tabs;
mod task;
mod text;
mod theme;
mod toolbar;
mod window;
mod words;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, mpsc};

pub use tab::Tab;
// For this project's tests and benchmarks, which drive the window without a screen.
#[doc(hidden)]
pub use {egui, window::Window};

#[derive(Debug, Clone, Default)]
pub struct Options {
    /// None for the start page, or two to compare.
    pub files: Vec<PathBuf>,
    pub tab: Option<Tab>,
    /// Draws the tab once it is loaded, writes this PNG file and closes.
    pub screenshot: Option<PathBuf>,
    /// In points.
    pub size: Option<[u16; 2]>,
    pub is_dark: Option<bool>,
    /// The file that keeps the theme, the recent files and the last command.
    pub settings: Option<PathBuf>,
    /// Without it, the start page only opens traces.
    pub recorder: Option<Arc<dyn channel::Recorder>>,
    /// A recorder that begins its job once the window is up.
    pub waiting: Option<(channel::Job, Arc<channel::Channel>)>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "there is no display to open a window on; `stridescope report DB -o report.html` makes a page instead"
    )]
    NoDisplay,
    #[error("cannot open a window ({0}); `stridescope report DB -o report.html` makes a page instead")]
    NoWindow(String),
    #[error("{0}")]
    Screenshot(String),
}

/// Where a user's [`Options::settings`] belong.
pub fn default_settings() -> Option<PathBuf> {
    let folder = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let state = folder("XDG_STATE_HOME").or_else(|| Some(folder("HOME")?.join(".local/state")))?;
    Some(state.join("stridescope/viewer.json"))
}

struct App {
    window: Window,
    screenshot: Option<PathBuf>,
    calm_frames: u32,
    outcome: mpsc::Sender<Result<(), String>>,
}

impl eframe::App for App {
    /// Wherever the pointer happens to be, it stays out of a screenshot.
    fn raw_input_hook(&mut self, _: &egui::Context, input: &mut egui::RawInput) {
        input
            .events
            .retain(|event| self.screenshot.is_none() || !matches!(event, egui::Event::PointerMoved(_)));
    }
    fn ui(&mut self, ui: &mut egui::Ui, _: &mut eframe::Frame) {
        /// Scroll areas and panels take a few frames to find their sizes.
        const FRAMES_TO_SETTLE: u32 = 3;
        self.window.ui(ui);
        self.calm_frames = if self.window.is_settled() { self.calm_frames.saturating_add(1) } else { 0 };
        if self.screenshot.is_some() && self.calm_frames > 0 {
            ui.ctx().request_repaint();
        }
        if let Some(path) = self.screenshot.take_if(|_| self.calm_frames > FRAMES_TO_SETTLE) {
            let (ctx, outcome, failure) = (ui.ctx().clone(), self.outcome.clone(), self.window.failure());
            ui.ctx().request_screenshot(move |image| {
                let written = files::write(&path, &files::png(&image));
                _ = outcome.send(written.and(failure.map_or(Ok(()), Err)));
                ctx.send_viewport_cmd(egui::ViewportCommand::Close);
            });
        }
    }
}

/// Shows the window until it is closed.
pub fn run(options: Options) -> Result<(), Error> {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    if !["DISPLAY", "WAYLAND_DISPLAY", "WAYLAND_SOCKET"].into_iter().any(is_set) {
        return Err(Error::NoDisplay);
    }
    let viewport = egui::ViewportBuilder::default()
        .with_app_id("stridescope")
        .with_inner_size(options.size.unwrap_or([1280, 720]).map(f32::from))
        .with_min_inner_size([800.0, 480.0]);
    let native = eframe::NativeOptions { viewport, ..Default::default() };
    let (outcome, outcomes) = mpsc::channel();

    // The window system's bindings panic where a library is missing, so until the window is up a panic is
    // only noted.
    let (usual_hook, said) = (Arc::new(std::panic::take_hook()), Arc::new(Mutex::new(None)));
    let (has_opened, noted) = (Arc::new(std::sync::OnceLock::new()), Arc::clone(&said));
    let opened = Arc::clone(&has_opened);
    std::panic::set_hook(Box::new(move |panic| match (opened.get(), noted.lock()) {
        (None, Ok(mut noted)) => *noted = panic.payload_as_str().map(str::to_owned),
        _ => usual_hook(panic),
    }));
    let create: eframe::AppCreator = Box::new(|context| {
        _ = has_opened.set(());
        let window = Window::new(&context.egui_ctx, &options);
        Ok(Box::new(App { window, screenshot: options.screenshot.clone(), calm_frames: 0, outcome }))
    });
    let cause = match catch_unwind(AssertUnwindSafe(|| eframe::run_native("stridescope", native, create))) {
        Ok(Ok(())) if options.screenshot.is_none() => return Ok(()),
        Ok(Ok(())) => {
            let closed = Err("the window was closed before the screenshot was taken".to_owned());
            return outcomes.try_recv().unwrap_or(closed).map_err(Error::Screenshot);
        }
        Ok(Err(error)) => error.to_string(),
        Err(panic) => match said.lock().ok().and_then(|mut said| said.take()) {
            Some(said) => said,
            None => std::panic::resume_unwind(panic),
        },
    };
    // The innermost cause comes last, after the places in other people's source that it passed through.
    Err(Error::NoWindow(crate::units::printable(
        cause.rsplit(": ").next().unwrap_or_default().trim_end_matches('.'),
    )))
}
