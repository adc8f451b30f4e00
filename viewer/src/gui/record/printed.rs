//! The end of what a program has printed, much as a terminal would show it.

use std::collections::VecDeque;

use crate::units::printable;

const MAX_LINES: usize = 2000;
/// A longer line goes on in the next.
const MAX_LINE_BYTES: usize = 1000;

#[derive(Default)]
pub(super) struct Printed {
    lines: VecDeque<Vec<u8>>,
    /// The last byte, if it was a line feed or a carriage return.
    pending: Option<u8>,
    pub has_lost_lines: bool,
}

impl Printed {
    pub(crate) fn push(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            let is_full = self.lines.back().is_none_or(|line| line.len() >= MAX_LINE_BYTES);
            if self.pending == Some(b'\n') || is_full {
                self.start_line();
            }
            let before = std::mem::replace(&mut self.pending, b"\r\n".contains(&byte).then_some(byte));
            if let Some(line) = self.lines.back_mut().filter(|_| self.pending.is_none()) {
                // A progress bar draws over itself.
                if before == Some(b'\r') {
                    line.clear();
                }
                line.push(byte);
            }
        }
    }

    fn start_line(&mut self) {
        self.lines.push_back(Vec::new());
        if self.lines.len() > MAX_LINES {
            self.lines.pop_front();
            self.has_lost_lines = true;
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.lines.len()
    }

    /// Without colours and other controls.
    pub(crate) fn line(&self, number: usize) -> String {
        let text = String::from_utf8_lossy(&self.lines[number]).replace('\t', "    ");
        printable(&anstream::adapter::strip_str(&text).to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(bytes: &[u8]) -> Vec<String> {
        let mut printed = Printed::default();
        bytes.chunks(3).for_each(|piece| printed.push(piece));
        (0..printed.len()).map(|number| printed.line(number)).collect()
    }

    #[test]
    fn lines_read_as_on_a_terminal() {
        assert_eq!(shown(b"a\r\n\r\n\x1b[31mred\x1b[0m\n10%\r20%\r"), ["a", "", "red", "20%"]);
        assert_eq!(shown("ключ\tx\n".as_bytes()), ["ключ    x"]);
        assert_eq!(shown(b"\xff"), ["\u{fffd}"]);
    }

    #[test]
    fn a_flood_keeps_only_its_end() {
        let flood: String = (0..3 * MAX_LINES).map(|number| format!("{number}\n")).collect();
        let kept = shown(flood.as_bytes());
        assert_eq!((kept.len(), &kept[0]), (MAX_LINES, &(2 * MAX_LINES).to_string()));
        assert_eq!(shown(&[0x80; 3 * MAX_LINE_BYTES]).len(), 3);
    }
}
