//! The bars above and below the tabs.

use std::path::PathBuf;

use egui::{Align, Button, Label, Layout, RichText, Ui};

use super::keys::Command;
use super::session::Session;
use super::shell::{Request, Shell};
use super::tab::Tab;
use super::words;

pub(super) fn tabs_ui(ui: &mut Ui, shown: Tab, traces: usize, commands: &mut Vec<Command>) {
    for (tab, number) in Tab::ALL.iter().zip(1..).filter(|(tab, _)| traces >= tab.traces_needed()) {
        let button = Button::selectable(*tab == shown, RichText::new(tab.title()).size(15.0));
        if ui.add(button).on_hover_text(format!("{} (key {number})", tab.purpose())).clicked() {
            commands.push(Command::Show(*tab));
        }
    }
}

pub(super) fn buttons_ui(
    ui: &mut Ui,
    shell: &mut Shell,
    recent: &[PathBuf],
    has_trace: bool,
    commands: &mut Vec<Command>,
) {
    ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
        let mut offer = |ui: &mut Ui, text: &str, is_enabled: bool, command: Command| {
            commands.extend(ui.add_enabled(is_enabled, Button::new(text)).clicked().then_some(command));
        };
        offer(ui, "Help", true, Command::Help);
        offer(ui, if ui.visuals().dark_mode { "Light" } else { "Dark" }, true, Command::SwitchTheme);
        offer(ui, "Save PNG", has_trace, Command::SavePicture);
        ui.menu_button("File", |ui| {
            offer(ui, "Record…", has_trace, Command::Record);
            offer(ui, "Open…", true, Command::Open);
            offer(ui, "Compare with…", has_trace, Command::Compare);
            offer(ui, "Read again", has_trace, Command::Reload);
            if !recent.is_empty() {
                ui.separator();
            }
            for path in recent {
                if ui.button(path.to_string_lossy()).clicked() {
                    shell.requests.push(Request::Open(vec![path.clone()]));
                }
            }
        });
    });
}

pub(super) fn status_ui(
    ui: &mut Ui,
    shell: &Shell,
    session: Option<&Session>,
    notice: Option<&str>,
    commands: &mut Vec<Command>,
) {
    ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
        match (shell.waiting.first(), notice) {
            (Some(doing), _) => _ = ui.label(shell.muted(format!("{doing}…"))),
            (None, Some(notice)) => _ = ui.label(crate::units::shortened(notice, 70)),
            (None, None) => _ = ui.label(shell.muted(session.map(Session::name).unwrap_or_default())),
        }
        ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
            let Some(session) = session else { return };
            match session.selection.as_ref().and_then(|subject| words::subject(session, subject)) {
                Some(selected) => {
                    commands.extend(ui.small_button("Show source").clicked().then_some(Command::ShowSource));
                    commands.extend(ui.small_button("Deselect").clicked().then_some(Command::Deselect));
                    ui.add(Label::new(format!("Selected: {selected}")).truncate());
                }
                None => {
                    let hint =
                        "Click a finding, loop, cluster, line or array to follow it through every tab.";
                    ui.add(Label::new(shell.muted(hint)).truncate());
                }
            }
        });
    });
}
