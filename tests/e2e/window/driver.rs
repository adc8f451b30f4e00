//! Uses the window as a person does: by what it shows, with a pointer and keys.

use std::sync::{Arc, OnceLock};

use egui_kittest::kittest::{NodeT, Queryable};
use egui_kittest::{Harness, Node};
use stridescope_viewer::gui::egui::{self, Event, Key, Modifiers, PointerButton, Pos2, Rect};
use stridescope_viewer::gui::{Options, Window};

use super::launcher::Launcher;
use crate::support::{DB, Folder, wait_until};

pub const MATMUL: &str = "samples/matmul.c";
pub const ADAM: &str = "samples/cases/fuse_adam.c";

/// A trace that several tests look at, made once and copied into a folder of the test's own.
fn traced(once: &OnceLock<Vec<u8>>, source: &str, arguments: &[&str]) -> Folder {
    let content = once.get_or_init(|| {
        let folder = Folder::new();
        folder.trace(&[], &[&[folder.build(source, &["-fopenmp"]).as_str()], arguments].concat());
        std::fs::read(folder.join(DB)).unwrap()
    });
    let folder = Folder::new();
    std::fs::write(folder.join(DB), content).unwrap();
    folder
}

pub fn matmul() -> Folder {
    static TRACE: OnceLock<Vec<u8>> = OnceLock::new();
    traced(&TRACE, MATMUL, &["256"])
}

pub fn adam() -> Folder {
    static TRACE: OnceLock<Vec<u8>> = OnceLock::new();
    traced(&TRACE, ADAM, &["before", "300000"])
}

pub struct Driver(pub Harness<'static, Option<Window>>, Arc<Launcher>);

impl Driver {
    /// Opens files of `folder`, and keeps the settings there too.
    pub fn open(folder: &Folder, names: &[&str]) -> Self {
        let files = names.iter().map(|name| folder.join(name)).collect();
        let launcher = Arc::new(Launcher::new(folder.join("state/stridescope")));
        let (settings, recorder) = (Some(folder.join("state/viewer.json")), Some(launcher.clone() as _));
        let options = Options { files, settings, recorder, ..Options::default() };
        let frame = move |ui: &mut egui::Ui, window: &mut Option<Window>| match window {
            Some(window) => window.ui(ui),
            None => *window = Some(Window::new(ui.ctx(), &options)),
        };
        let mut driver = Self(
            Harness::builder().with_size([1280.0, 720.0]).with_max_steps(1000).build_ui_state(frame, None),
            launcher,
        );
        driver.settle();
        driver
    }

    /// Returns when its recorders have gone too.
    pub fn close(self) {
        drop(self.0);
        self.1.wait();
    }

    /// Lets time pass until the window shows this.
    #[track_caller]
    pub fn wait_for(&mut self, part: &str) {
        wait_until(part, || {
            self.0.step();
            self.shows(part)
        });
        self.settle();
    }

    /// Replaces the text of one of the start page's fields.
    pub fn type_into(&mut self, field: &str, text: &str) {
        self.click(&[&format!("{field} field")]);
        self.0.key_press_modifiers(Modifiers::COMMAND, Key::A);
        self.0.key_press(Key::Backspace);
        self.0.event(Event::Text(text.into()));
        self.settle();
    }

    pub fn settle(&mut self) {
        let (harness, calm) = (std::cell::RefCell::new(&mut self.0), std::cell::Cell::new(0));
        wait_until("a settled window", || {
            while calm.get() < 3 {
                harness.borrow_mut().step();
                if !harness.borrow().state().as_ref().is_some_and(Window::is_settled) {
                    calm.set(0);
                    return false;
                }
                calm.set(calm.get() + 1);
            }
            true
        });
    }

    fn nodes(&self) -> impl Iterator<Item = (String, Node<'_>)> {
        self.0.query_all_by(|_| true).filter_map(|node| {
            let inner = node.accesskit_node();
            let text =
                inner.label().or_else(|| inner.value()).filter(|_| inner.role() != egui::Role::TextRun)?;
            Some((text.replace('\u{a0}', " ").replace('\u{200c}', ""), node))
        })
    }

    pub fn texts(&self) -> Vec<String> {
        self.nodes().map(|(text, _)| text).collect()
    }

    /// The first thing on show that has all of `parts` in its text.
    #[track_caller]
    fn node(&self, parts: &[&str]) -> (String, Node<'_>) {
        let exact = self.nodes().find(|(text, _)| parts == [text]);
        let found =
            exact.or_else(|| self.nodes().find(|(text, _)| parts.iter().all(|part| text.contains(part))));
        found.unwrap_or_else(|| panic!("{parts:?} is not among {:#?}", self.texts()))
    }

    #[track_caller]
    pub fn text(&self, parts: &[&str]) -> String {
        self.node(parts).0
    }

    #[track_caller]
    pub fn rect(&self, parts: &[&str]) -> Rect {
        self.node(parts).1.rect()
    }

    pub fn shows(&self, part: &str) -> bool {
        self.nodes().any(|(text, _)| text.contains(part))
    }

    /// The rows of tables that are marked as part of the selection.
    pub fn marked_rows(&self) -> Vec<String> {
        let is_marked = |node: &Node| node.accesskit_node().toggled() == Some(egui::accesskit::Toggled::True);
        self.nodes()
            .filter(|(text, node)| text.contains(" | ") && is_marked(node))
            .map(|(text, _)| text)
            .collect()
    }

    #[track_caller]
    pub fn click(&mut self, parts: &[&str]) {
        self.click_at(self.rect(parts).center());
    }

    pub fn click_at(&mut self, at: Pos2) {
        self.drag(PointerButton::Primary, at, at);
    }

    pub fn hover(&mut self, at: Pos2) {
        self.0.hover_at(at);
        self.settle();
    }

    pub fn drag(&mut self, button: PointerButton, from: Pos2, to: Pos2) {
        let press = |pos, pressed| Event::PointerButton { pos, button, pressed, modifiers: Modifiers::NONE };
        let events = match from == to {
            true => vec![Event::PointerMoved(from), press(from, true), press(to, false)],
            false => vec![
                Event::PointerMoved(from),
                press(from, true),
                Event::PointerMoved(from.lerp(to, 0.5)),
                Event::PointerMoved(to),
                press(to, false),
            ],
        };
        events.into_iter().for_each(|event| self.0.event(event));
        self.settle();
    }

    pub fn press(&mut self, modifiers: Modifiers, key: Key) {
        self.0.key_press_modifiers(modifiers, key);
        self.settle();
    }

    /// Replaces the text of the field that has the focus.
    pub fn fill(&mut self, text: &str) {
        self.0.key_press_modifiers(Modifiers::COMMAND, Key::A);
        self.0.event(Event::Text(text.into()));
        self.press(Modifiers::NONE, Key::Enter);
    }
}
