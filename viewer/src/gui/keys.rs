//! The keyboard: what each key means, and the page that says so.

use egui::{Context, Id, Key, Modal, Modifiers};

use super::shell::Shell;
use super::tab::Tab;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Command {
    Show(Tab),
    Record,
    Open,
    Compare,
    Reload,
    SavePicture,
    SwitchTheme,
    FindFunction,
    ShowSource,
    Deselect,
    Help,
    Quit,
}

const COMMANDS: &[(Modifiers, Key, Command, &str)] = &[
    (Modifiers::COMMAND, Key::N, Command::Record, "Go to the start page, to record"),
    (Modifiers::COMMAND, Key::O, Command::Open, "Open a trace"),
    (Modifiers::COMMAND, Key::D, Command::Compare, "Compare with another trace"),
    (Modifiers::NONE, Key::F5, Command::Reload, "Read the file again"),
    (Modifiers::COMMAND, Key::S, Command::SavePicture, "Save the plot as PNG"),
    (Modifiers::COMMAND, Key::F, Command::FindFunction, "Filter by function"),
    (Modifiers::NONE, Key::S, Command::ShowSource, "Show the selection's source"),
    (Modifiers::NONE, Key::Escape, Command::Deselect, "Select nothing"),
    (Modifiers::NONE, Key::T, Command::SwitchTheme, "Light or dark"),
    (Modifiers::NONE, Key::F1, Command::Help, "This page"),
    (Modifiers::COMMAND, Key::Q, Command::Quit, "Quit"),
];

const TAB_KEYS: [Key; 8] =
    [Key::Num1, Key::Num2, Key::Num3, Key::Num4, Key::Num5, Key::Num6, Key::Num7, Key::Num8];

const OTHERS: &[(&str, &str)] = &[
    ("1 to 8", "The tabs"),
    ("Click", "Select, in every tab at once"),
    ("Double click", "In a table, show the source; in a plot, show all"),
    ("Drag, arrows", "Move a plot, or turn the cube"),
    ("Wheel, + and -", "Zoom; over an axis, along that axis only"),
    ("Right drag", "Zoom to a box"),
    ("0", "Show all of a plot"),
    ("Ctrl and + or -", "Larger or smaller text"),
];

/// Plain keys belong to a text field or an open menu while there is one.
pub(super) fn are_free(ctx: &Context) -> bool {
    !ctx.text_edit_focused()
        && !ctx.any_popup_open()
        && ctx.memory(|memory| memory.top_modal_layer().is_none())
}

pub(super) fn pressed(ctx: &Context) -> Vec<Command> {
    let tabs = TAB_KEYS.iter().zip(Tab::ALL).map(|(key, tab)| (Modifiers::NONE, *key, Command::Show(*tab)));
    let all = COMMANDS.iter().map(|(modifiers, key, command, _)| (*modifiers, *key, *command)).chain(tabs);
    let are_free = are_free(ctx);
    all.filter(|(modifiers, ..)| are_free || modifiers.command)
        .filter(|(modifiers, key, _)| ctx.input_mut(|input| input.consume_key(*modifiers, *key)))
        .map(|(.., command)| command)
        .collect()
}

/// Says whether it stays open.
pub(super) fn help_ui(shell: &Shell) -> bool {
    let modal = Modal::new(Id::unique("help")).show(&shell.ctx, |ui| {
        ui.heading("Keys and mouse");
        egui::Grid::new("keys").spacing([24.0, 3.0]).show(ui, |ui| {
            let commands = COMMANDS.iter().map(|(modifiers, key, _, meaning)| {
                (format!("{}{}", if modifiers.command { "Ctrl+" } else { "" }, key.name()), *meaning)
            });
            for (keys, meaning) in
                OTHERS.iter().map(|(keys, meaning)| ((*keys).to_owned(), *meaning)).chain(commands)
            {
                ui.label(shell.muted(keys));
                ui.label(meaning);
                ui.end_row();
            }
        });
        ui.button("Close").clicked()
    });
    !(modal.should_close() || modal.inner)
}
