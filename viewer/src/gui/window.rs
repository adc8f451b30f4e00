//! The window's state, and one frame of it: draw, then carry out what the user asked for.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use egui::{CentralPanel, Context, Id, Panel, Rect, Theme, Ui, ViewportCommand};
use stridescope_analyzer::explore::Subject;
use stridescope_store::TraceFile;

use super::criteria::{self, Criteria};
use super::files::{self, Dialog, Purpose, Settings};
use super::keys::{self, Command};
use super::record::RecordPanel;
use super::session::{self, Session};
use super::shell::{Request, Shell};
use super::start::StartPage;
use super::tab::Tab;
use super::tabs::Tabs;
use super::task::Task;
use super::{Options, theme, toolbar};

type Opened = Result<Vec<(Arc<TraceFile>, Vec<String>)>, String>;

/// Everything inside the window's frame. [`super::run`] puts it on the screen.
#[derive(Default)]
pub struct Window {
    /// The files being opened, and the tab to show then.
    to_open: Option<(Vec<PathBuf>, Option<Tab>)>,
    opening: Task<(), Opened>,
    sessions: Vec<Session>,
    /// The one of two traces that the other tabs and the status bar show.
    side: usize,
    tab: Tab,
    tabs: Tabs,
    criteria: Criteria,
    start: StartPage,
    settings: Settings,
    dialog: Option<Dialog>,
    /// A picture that is being taken, with its name.
    picture: Option<Receiver<(String, Vec<u8>)>>,
    is_help_open: bool,
    failure: Option<String>,
    notice: Option<String>,
    is_settled: bool,
    has_picture: bool,
}

impl Window {
    pub fn new(ctx: &Context, options: &Options) -> Self {
        theme::install(ctx);
        let mut settings = Settings::load(options.settings.clone());
        if let Some(is_dark) = options.is_dark.or(settings.is_dark) {
            ctx.set_theme(Theme::from_dark_mode(is_dark));
        }
        let to_open = (!options.files.is_empty()).then(|| (options.files.clone(), options.tab));
        let mut start = StartPage::default();
        start.record = RecordPanel::new(options.recorder.clone(), settings.job.clone());
        if let Some((job, channel)) = options.waiting.clone() {
            settings.note_recorded(&job);
            start.record.follow(ctx, job, channel);
        }
        Self { to_open, settings, start, ..Self::default() }
    }

    /// Whether the last frame showed all that it had asked for.
    pub fn is_settled(&self) -> bool {
        self.is_settled
    }

    /// Whether the last frame showed findings or plotted rows.
    pub fn has_picture(&self) -> bool {
        self.has_picture
    }

    pub(super) fn failure(&self) -> Option<String> {
        self.failure.clone()
    }

    pub fn ui(&mut self, ui: &mut Ui) {
        let shell = &mut Shell::new(ui.ctx());
        let mut commands = keys::pressed(ui.ctx());
        self.start.record.update(shell);
        self.go_on_opening(shell);
        self.sessions
            .iter_mut()
            .for_each(|session| session.update(shell, &self.criteria, &self.tabs.clustering, self.tab));

        let rank = self.criteria.rank;
        self.top_bars_ui(ui, shell, &mut commands);
        if self.criteria.rank != rank {
            // Another rank has other axes, and other numbers for its rows and clusters.
            self.sessions.iter_mut().for_each(Session::forget_rows);
            self.tabs = Tabs::default();
            shell.wait_for("Reading the rows");
        }
        // The status is drawn last, when it is known what the frame waits for.
        let status =
            Panel::bottom("status").exact_size(28.0).resizable(false).show(ui, |ui| ui.max_rect()).inner;
        let central = CentralPanel::default().show(ui, |ui| match &self.to_open {
            Some((paths, _)) => shell.explain(ui, "Opening", &paths[0].to_string_lossy()),
            None if self.sessions.is_empty() => self.start.ui(ui, shell, &mut self.settings),
            None => self.tabs.ui(ui, shell, self.tab, &self.sessions, self.side),
        });
        let mut status = ui.new_child(egui::UiBuilder::new().max_rect(status));
        status.set_clip_rect(status.max_rect());
        toolbar::status_ui(
            &mut status,
            shell,
            self.sessions.get(self.side),
            self.notice.as_deref(),
            &mut commands,
        );
        self.overlays_ui(shell);

        let dropped: Vec<PathBuf> =
            ui.input(|input| input.raw.dropped_files.iter().map(|file| file.path().into()).collect());
        shell.requests.extend((!dropped.is_empty()).then_some(Request::Open(dropped)));
        let has_changed = !commands.is_empty() || !shell.requests.is_empty();
        // Requests come first, since a command may close the traces that they are about.
        std::mem::take(&mut shell.requests).into_iter().for_each(|request| self.serve(&shell.ctx, request));
        for command in commands {
            self.obey(shell, command, central.response.rect);
            std::mem::take(&mut shell.requests)
                .into_iter()
                .for_each(|request| self.serve(&shell.ctx, request));
        }
        self.has_picture = shell.has_picture;
        self.is_settled = shell.waiting.is_empty() && !has_changed;
        if !self.is_settled {
            // Finished work wakes the window by itself; this is for the progress.
            ui.ctx().request_repaint_after(if has_changed {
                Duration::ZERO
            } else {
                Duration::from_millis(100)
            });
        }
    }

    fn top_bars_ui(&mut self, ui: &mut Ui, shell: &mut Shell, commands: &mut Vec<Command>) {
        let frame = egui::Frame::new().fill(shell.palette.panel).inner_margin(egui::Margin::symmetric(8, 5));
        Panel::top("tabs").frame(frame).resizable(false).show(ui, |ui| {
            ui.horizontal(|ui| {
                toolbar::tabs_ui(ui, self.tab, self.sessions.len(), commands);
                if self.sessions.len() > 1 && self.tab != Tab::Compare {
                    ui.separator();
                    for (side, session) in self.sessions.iter().enumerate() {
                        ui.radio_value(&mut self.side, side, crate::units::shortened(&session.name(), 18));
                    }
                }
                toolbar::buttons_ui(ui, shell, &self.settings.recent, !self.sessions.is_empty(), commands);
            });
        });
        if let Some(session) = self.sessions.get(self.side).filter(|_| self.tab != Tab::Compare) {
            Panel::top("filters").frame(frame).resizable(false).show(ui, |ui| {
                ui.horizontal_wrapped(|ui| {
                    self.criteria.ui(
                        ui,
                        shell,
                        &session.ranks,
                        session.explorer().map(AsRef::as_ref),
                        session.tables.latest().map(AsRef::as_ref),
                    )
                });
            });
        }
        if let Some(failure) = self.failure.clone() {
            Panel::top("failure")
                .frame(frame.fill(shell.palette.red.gamma_multiply(0.3)))
                .resizable(false)
                .show(ui, |ui| {
                    ui.horizontal_wrapped(|ui| {
                        ui.label(failure);
                        self.failure.take_if(|_| ui.button("Dismiss").clicked());
                    });
                });
        }
    }

    fn overlays_ui(&mut self, shell: &mut Shell) {
        if let Some(picture) = &self.picture {
            match picture.try_recv() {
                Ok((name, png)) => self.ask_where_to_save(&name, "png", png),
                Err(std::sync::mpsc::TryRecvError::Empty) => shell.wait_for("Taking the picture"),
                Err(_) => self.picture = None,
            }
        }
        self.is_help_open = self.is_help_open && keys::help_ui(shell);
        let Some(choice) = self.dialog.as_mut().and_then(|dialog| dialog.ui(shell)) else { return };
        let Some((mut dialog, path)) = self.dialog.take().zip(choice) else { return };
        match &dialog.purpose {
            Purpose::Open => shell.requests.push(Request::Open(vec![path])),
            Purpose::Compare => {
                shell.requests.push(Request::Open(self.paths().take(1).chain([path]).collect()))
            }
            Purpose::Folder => self.start.record.job.folder = path.to_string_lossy().into(),
            Purpose::Save(content) => match files::write(&path, content) {
                Ok(()) => self.notice = Some(format!("Saved {}", path.display())),
                Err(trouble) => {
                    dialog.trouble = Some(trouble);
                    self.dialog = Some(dialog);
                }
            },
        }
        shell.ctx.request_repaint();
    }

    fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.sessions.iter().map(|session| session.file.path().into())
    }

    /// A file that fails leaves the open ones as they are.
    fn go_on_opening(&mut self, shell: &mut Shell) {
        let Some((paths, tab)) = self.to_open.clone() else { return };
        if !self
            .opening
            .want(shell, "Opening", &(), || move || paths.iter().map(|path| session::open(path)).collect())
        {
            return;
        }
        self.to_open = None;
        match std::mem::take(&mut self.opening).latest().map(|opened| Opened::clone(opened)) {
            Some(Ok(opened)) => {
                self.sessions = opened.into_iter().map(Session::new).collect();
                let usual = match &self.sessions[..] {
                    [only] if only.has_trace() => Tab::Findings,
                    [_] => Tab::Report,
                    _ => Tab::Compare,
                };
                (self.tab, self.side, self.failure, self.notice) = (tab.unwrap_or(usual), 0, None, None);
                (self.tabs, self.criteria) = Default::default();
                self.sessions.iter().for_each(|session| self.settings.note_opened(session.file.path()));
                let names: Vec<String> = self.sessions.iter().map(Session::name).collect();
                shell.ctx.send_viewport_cmd(ViewportCommand::Title(format!(
                    "{} - stridescope",
                    names.join(" and ")
                )));
            }
            Some(Err(failure)) => self.failure = Some(failure),
            None => {}
        }
    }

    fn folder(&self) -> PathBuf {
        let beside_trace =
            self.paths().next().and_then(|path| Some(path.canonicalize().ok()?.parent()?.into()));
        beside_trace.unwrap_or_else(|| Path::new(".").into())
    }

    fn ask_where_to_save(&mut self, name: &str, extension: &str, content: Vec<u8>) {
        let trace = self.sessions.get(self.side).map(Session::name).unwrap_or_default();
        let name = name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "-");
        let name = format!("{}-{name}.{extension}", trace.trim_end_matches(".db"));
        (self.dialog, self.picture) = (Some(Dialog::new(Purpose::Save(content), &self.folder(), name)), None);
    }

    fn obey(&mut self, shell: &mut Shell, command: Command, tab_rect: Rect) {
        self.notice = None;
        match command {
            Command::Show(tab) if self.sessions.len() >= tab.traces_needed() => self.tab = tab,
            Command::Open => shell.requests.push(Request::ChooseFile { to_compare: false }),
            Command::SwitchTheme => {
                let is_dark = shell.ctx.theme() != Theme::Dark;
                shell.ctx.set_theme(Theme::from_dark_mode(is_dark));
                self.settings.note_theme(is_dark);
            }
            Command::Help => self.is_help_open = true,
            Command::Quit => shell.ctx.send_viewport_cmd(ViewportCommand::Close),
            _ if self.sessions.is_empty() => {}
            Command::Record => {
                (self.sessions, self.side, self.failure) = Default::default();
                self.start.refresh();
                shell.ctx.send_viewport_cmd(ViewportCommand::Title("stridescope".into()));
            }
            Command::Compare => shell.requests.push(Request::ChooseFile { to_compare: true }),
            Command::Reload => self.to_open = Some((self.paths().collect(), Some(self.tab))),
            Command::SavePicture => {
                shell
                    .requests
                    .push(Request::SavePicture(self.tab.name().into(), shell.plot.unwrap_or(tab_rect)));
            }
            Command::FindFunction => {
                shell.ctx.memory_mut(|memory| memory.request_focus(Id::unique(criteria::FUNCTION_FIELD)))
            }
            Command::ShowSource => self.tab = Tab::Source,
            Command::Deselect => shell.requests.push(Request::Select(self.side, None)),
            Command::Show(_) => {}
        }
    }

    fn select(&mut self, side: usize, subject: Option<Subject>) {
        if let Some(other) = self.sessions.get_mut(1 - side) {
            other.select(subject.as_ref().and_then(|subject| self.tabs.counterpart(side, subject)));
        }
        self.sessions[side].select(subject);
        self.side = side;
    }

    fn serve(&mut self, ctx: &Context, request: Request) {
        match request {
            Request::Select(side, subject) => self.select(side, subject),
            Request::Show(side, subject, tab) => {
                self.select(side, Some(subject));
                self.tab = tab;
            }
            Request::Open(_) | Request::ChooseFile { .. } if self.start.record.is_running() => {
                self.failure =
                    Some("a program is being recorded; stop it before you open another trace".into());
            }
            Request::ChooseFolder => {
                let typed = Some(Path::new(&self.start.record.job.folder)).filter(|folder| folder.is_dir());
                self.dialog =
                    Some(Dialog::new(Purpose::Folder, typed.unwrap_or(Path::new(".")), String::new()));
            }
            Request::Open(paths) if paths.len() > 2 => {
                self.failure =
                    Some("the window shows one trace or two; `stridescope compare` takes more".into());
            }
            Request::Open(paths) => (self.to_open, self.opening) = (Some((paths, None)), Task::default()),
            Request::ChooseFile { to_compare } => {
                let purpose = if to_compare { Purpose::Compare } else { Purpose::Open };
                self.dialog = Some(Dialog::new(purpose, &self.folder(), String::new()));
            }
            Request::SavePicture(name, rect) => {
                let ((sender, receiver), scale) = (channel(), ctx.pixels_per_point());
                ctx.request_screenshot(move |image| {
                    let whole = Rect::from_min_size(
                        egui::Pos2::ZERO,
                        egui::vec2(image.width() as f32, image.height() as f32) / scale,
                    );
                    let rect = Some(rect.intersect(whole.shrink(1.0)))
                        .filter(Rect::is_positive)
                        .unwrap_or(whole.shrink(1.0));
                    _ = sender.send((name, files::png(&image.region(&rect, Some(scale)))));
                });
                self.picture = Some(receiver);
            }
            Request::SaveTable(name, csv) => self.ask_where_to_save(&name, "csv", csv),
            Request::FilterTime(parts) => self.criteria.time = parts.map(|part| 100.0 * part.clamp(0.0, 1.0)),
            Request::Complain(failure) => self.failure = Some(failure),
        }
    }
}
