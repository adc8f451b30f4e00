//! Laying out single lines: code in colour, and names cut to fit.

use std::sync::Arc;

use egui::text::{LayoutJob, TextWrapping};
use egui::{Color32, FontId, Galley, Painter, Ui};
use egui_extras::syntax_highlighting::{CodeTheme, TokenType, highlight};

use super::theme;
use crate::units::{printable, short_array, shortened};

/// Cut in the middle to fit `width`, since a name's end often holds its line number.
pub(super) fn fitted(
    painter: &Painter,
    text: &str,
    (font, colour): (FontId, Color32),
    width: f32,
) -> Arc<Galley> {
    let text = printable(text);
    let whole = painter.layout_no_wrap(text.clone(), font.clone(), colour);
    if whole.size().x <= width {
        return whole;
    }
    let fitting = (text.chars().count() as f32 * width / whole.size().x) as usize;
    let mut job = LayoutJob::simple_singleline(short_label(&text, fitting.max(4)), font, colour);
    job.wrap = TextWrapping::truncate_at_width(width + 6.0);
    painter.layout_job(job)
}

/// One line of code, coloured where its language is known.
pub(super) fn code_job(ui: &Ui, text: &str, language: &str) -> LayoutJob {
    let (palette, mut colours) = (theme::Palette::of(ui.ctx().theme()), CodeTheme::from_style(ui.style()));
    if language.is_empty() {
        return LayoutJob::simple_singleline(text.into(), theme::CODE, palette.text);
    }
    for (token, colour) in [
        (TokenType::Comment, palette.muted),
        (TokenType::Keyword, palette.blue),
        (TokenType::StringLiteral, palette.green),
        (TokenType::Function, palette.text),
        (TokenType::Literal, palette.text),
        (TokenType::Punctuation, palette.text),
    ] {
        *colours.format_mut(token) = egui::TextFormat::simple(theme::CODE, colour);
    }
    highlight(ui.ctx(), ui.style(), &colours, text, language)
}

/// The name by which the highlighter knows a source file's language.
pub(super) fn language_of(path: &str) -> &'static str {
    match path.rsplit_once('.').map(|(_, extension)| extension.to_lowercase()).as_deref() {
        Some("rs") => "rs",
        Some("c" | "h" | "cc" | "cpp" | "cxx" | "hh" | "hpp" | "cu" | "tcc") => "cpp",
        _ => "",
    }
}

/// The font would join the two hyphens of a flag into one dash.
pub(super) fn unjoined(text: &str) -> String {
    text.replace("--", "-\u{200c}-")
}

/// An array gives up its site first, and a place keeps its line numbers: `backprop.c:323-324` becomes `bac...c:323-324`.
pub(super) fn short_label(text: &str, width: usize) -> String {
    let place = text.split_once(':').filter(|(_, rest)| rest.starts_with(|own: char| own.is_ascii_digit()));
    match place.map(|(file, rest)| (file, rest, width.saturating_sub(1 + rest.chars().count()))) {
        Some((file, ..)) if file.contains(" (") => short_array(text, width),
        Some((file, rest, room @ 4..)) => format!("{}:{rest}", shortened(file, room)),
        _ => shortened(text, width),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_keeps_its_name_or_its_lines() {
        assert_eq!(short_label("net->weights (backprop.c:164) #2 +1", 20), "net->weights #2 +1");
        assert_eq!(short_label("backprop.c:4366-4378", 16), "ba...c:4366-4378");
    }
}
