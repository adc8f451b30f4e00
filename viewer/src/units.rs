//! Numbers and names as people read them.

/// Three significant digits in the largest unit that leaves a whole part.
fn scaled(mut value: f64, base: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= 999.5 && unit + 1 < units.len() {
        value /= base;
        unit += 1;
    }
    let decimals = usize::from(unit > 0 && value < 99.95);
    format!("{value:.decimals$} {}", units[unit]).trim_end().to_owned()
}

/// `912`, `13.4 K`, `269 M`.
pub(crate) fn count(value: u64) -> String {
    scaled(value as f64, 1000.0, &["", "K", "M", "G", "T"])
}

/// `64 B`, `2.0 MiB`.
pub(crate) fn bytes(value: u64) -> String {
    scaled(value as f64, 1024.0, &["B", "KiB", "MiB", "GiB", "TiB"])
}

pub(crate) fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole.max(1) as f64)
}

/// Text from a traced program, with control characters made harmless for a terminal.
pub(crate) fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { '?' } else { c }).collect()
}

/// Text of several lines, made harmless for a terminal. JSON keeps its meaning.
pub fn without_controls(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        match c.is_control() && c != '\n' && c != '\t' {
            true => out += &format!("\\u{:04x}", u32::from(c)),
            false => out.push(c),
        }
    }
    out
}

/// At most `width` characters, cut in the middle, since both ends of a long name matter.
pub(crate) fn shortened(text: &str, width: usize) -> String {
    let chars: Vec<char> = text.chars().collect();
    if chars.len() <= width {
        return text.to_owned();
    }
    let head = (width - 2) / 2;
    let tail = chars.len() - (width - 2 - head);
    chars[..head].iter().chain(&['.', '.']).chain(&chars[tail..]).collect()
}

/// The same for an array's name, which gives up its allocation site first: `grid (heat.c:12) +2` becomes `grid +2`.
pub(crate) fn short_array(name: &str, width: usize) -> String {
    let (whole, count) = name.split_at(name.rfind(" +").unwrap_or(name.len()));
    let direct = format!("{}{count}", whole.split(" via ").next().unwrap_or(whole));
    let (variable, rest) = direct.split_once(" (").unwrap_or((&direct, ""));
    let after_site = rest.rsplit_once(')').map_or("", |(_, after)| after);
    let fitting = [name, &direct].into_iter().find(|form| form.chars().count() <= width);
    fitting.map_or_else(|| shortened(&format!("{variable}{after_site}"), width), String::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_arrays_name_outranks_its_site() {
        let name = "grid->cells (polybench.c:128) via main.c:7 +2";
        let expected = [name, "grid->cells (polybench.c:128) +2", "grid->cells +2", "grid..s +2"];
        assert_eq!([45, 44, 31, 10].map(|width| short_array(name, width)), expected);
        assert_eq!(short_array("heap at a.c:1 via b.c:2", 20), "heap at a.c:1");
    }

    #[test]
    fn numbers_keep_three_digits() {
        assert_eq!([912, 13_440, 999_600, 269_000_000].map(count), ["912", "13.4 K", "1.0 M", "269 M"]);
        assert_eq!([64, 2 << 20].map(bytes), ["64 B", "2.0 MiB"]);
        assert_eq!(percent(0, 0), "0.0%");
    }

    #[test]
    fn names_are_cut_by_character_and_lose_escapes() {
        assert_eq!(shortened("αβγδεζηθικ", 6), "αβ..ικ");
        assert_eq!(printable("a\x1b[2Jb\n"), "a?[2Jb?");
    }
}
