//! The fields that say what to record. Each names the option of `trace` that it stands for, as messages do.

use egui::{Align, Button, ComboBox, Key, Layout, RichText, TextEdit, TextStyle, Ui, vec2};
use stridescope_tracer::Backend;

use crate::gui::channel::Job;
use crate::gui::shell::{Request, Shell};

const LABEL_WIDTH: f32 = 156.0;
const BUTTON_WIDTH: f32 = 84.0;

fn purpose(backend: Backend) -> &'static str {
    match backend {
        Backend::Auto => "the probe where it can run the program",
        Backend::Probe => "every access, under Valgrind",
        Backend::Lackey => "every access, with Valgrind's own slow tool",
        Backend::PerfMem => "the CPU's samples, with their latencies",
        Backend::Native => "a timer's samples, at full speed",
    }
}

fn row<R>(ui: &mut Ui, shell: &Shell, [name, option]: [&str; 2], content: impl FnOnce(&mut Ui) -> R) -> R {
    let row = ui.horizontal(|ui| {
        ui.allocate_ui_with_layout(vec2(LABEL_WIDTH, 22.0), Layout::left_to_right(Align::Center), |ui| {
            ui.set_min_size(vec2(LABEL_WIDTH, 22.0));
            ui.label(name);
            ui.label(shell.muted(option).monospace());
        });
        content(ui)
    });
    row.inner
}

/// Says whether the user asks to record. `takes_focus` puts the cursor in the command.
pub(super) fn ui(ui: &mut Ui, shell: &mut Shell, job: &mut Job, takes_focus: bool) -> bool {
    let (mut is_entered, mut wants_folder) = (false, false);
    let mut field = |ui: &mut Ui, name: &str, text: &mut String, hint: &str, spare: f32| {
        let edit = TextEdit::singleline(text)
            .id_salt(name)
            .font(TextStyle::Monospace)
            .hint_text(RichText::new(hint).monospace());
        let edit = edit.margin(vec2(4.0, 3.0)).desired_width(ui.available_width() - spare);
        let field = ui.add(edit).accessible_name(format!("{name} field"));
        is_entered |= field.lost_focus() && ui.input(|input| input.key_pressed(Key::Enter));
        field
    };
    row(ui, shell, ["Command", ""], |ui| {
        let command = field(ui, "Command", &mut job.command, "./program ARGUMENTS", 0.0);
        if takes_focus {
            command.request_focus();
        }
    });
    row(ui, shell, ["Working folder", ""], |ui| {
        field(ui, "Folder", &mut job.folder, "The current one", BUTTON_WIDTH + ui.spacing().item_spacing.x);
        wants_folder = ui.add(Button::new("Choose…").min_size(vec2(BUTTON_WIDTH, 20.0))).clicked();
    });
    row(ui, shell, ["Source", "--backend"], |ui| {
        let text = |backend: Backend| format!("{}: {}", backend.name(), purpose(backend));
        let chosen = Backend::ALL.iter().copied().find(|each| each.name() == job.backend).unwrap_or_default();
        job.backend = chosen.name().into();
        let choice = ComboBox::from_id_salt("source").width(360.0).selected_text(text(chosen));
        let choice = choice.show_ui(ui, |ui| {
            for backend in Backend::ALL {
                ui.selectable_value(&mut job.backend, backend.name().into(), text(*backend));
            }
        });
        choice.response.accessible_name("Source field");
    });
    for (label, text, hint) in [
        (
            ["Function", "--function"],
            &mut job.function,
            "All code, or only what runs in a match, such as solve*",
        ),
        (
            ["Trace file", "-o"],
            &mut job.output,
            "stridescope.db in that folder; an earlier trace is replaced",
        ),
        (["Other options", ""], &mut job.options, "Any that `stridescope trace` takes, such as --every 1009"),
    ] {
        row(ui, shell, label, |ui| field(ui, label[0], text, hint, 0.0));
    }
    let has_command = !job.command.trim().is_empty();
    let is_clicked = row(ui, shell, ["", ""], |ui| {
        let button = Button::new(RichText::new("Record").size(15.0)).fill(shell.palette.marked);
        let is_clicked = ui.add_enabled(has_command, button.min_size(vec2(90.0, 26.0))).clicked();
        shell.note(ui, "Quotes work as in a shell, but no shell runs. The program gets no input.");
        is_clicked
    });
    shell.requests.extend(wants_folder.then_some(Request::ChooseFolder));
    has_command && (is_clicked || is_entered)
}
