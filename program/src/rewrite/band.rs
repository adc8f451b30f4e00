//! Some loops that lie in one another, taken apart into their headers and the statements between them.

use std::ops::Range;

use super::control::Control;
use super::source::Declined;
use super::tokens::{Dialect, is_directive};
use super::tree::{Compound, Head, Item, Kind, any_mentions, jumps, without_gap};

pub(super) struct Band {
    pub(super) dialect: Dialect,
    pub(super) controls: Vec<Control>,
    /// Each loop as it is written, without its body.
    frames: Vec<(Item, Compound)>,
    /// In the order in which they run: what stands before each inner loop, the body, and what stands after each.
    pub(super) sections: Vec<Vec<Item>>,
}

impl Band {
    pub(super) fn of(mut item: Item) -> Result<Self, Declined> {
        let (mut controls, mut frames, mut before, mut after) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        while let Kind::Compound(mut own) = std::mem::replace(&mut item.kind, Kind::Verbatim(String::new()))
            && let Head::Loop(control) = own.head.clone()
        {
            let (mut body, line) = (std::mem::take(&mut own.body), control.line);
            let inner = body.iter().position(|own| matches!(own.kind, Kind::Compound(_)));
            let is_conditional = |own: &Item| own.statement().is_some_and(|own| own.text.starts_with('#'));
            let has_directive = own.tail.lines().any(is_directive) || body.iter().any(Item::has_directive);
            if inner.is_some() && (has_directive || body.iter().any(is_conditional)) {
                return Err(format!(
                    "a directive inside the loop at line {line} might not hold after the change"
                ));
            }
            controls.push(control);
            frames.push((item.clone(), *own));
            if let Some(inner) = inner {
                after.insert(0, body.split_off(inner + 1));
                item = body.remove(inner);
            }
            before.push(body);
        }
        let dialect = controls.first().ok_or("no loop was found")?.dialect;
        Ok(Self { dialect, controls, frames, sections: [before, after].concat() })
    }

    /// Also the number of the body's section.
    pub(super) fn innermost(&self) -> usize {
        self.controls.len() - 1
    }

    pub(super) fn depth_of(&self, section: usize) -> usize {
        section.min(self.sections.len() - 1 - section)
    }

    /// The section that ends an iteration at a depth.
    pub(super) fn end_of(&self, depth: usize) -> usize {
        self.sections.len() - 1 - depth
    }

    pub(super) fn body(&self) -> &[Item] {
        &self.sections[self.innermost()]
    }

    pub(super) fn is_perfect(&self) -> bool {
        self.sections.iter().enumerate().all(|(number, own)| own.is_empty() || number == self.innermost())
    }

    /// Each with its section.
    pub(super) fn items(&self) -> impl Iterator<Item = (usize, &Item)> + Clone {
        self.sections.iter().enumerate().flat_map(|(number, own)| own.iter().map(move |item| (number, item)))
    }

    pub(super) fn sections_with(&self, name: &str) -> Vec<usize> {
        (0..self.sections.len())
            .filter(|own| any_mentions(&self.sections[*own], self.dialect, name))
            .collect()
    }

    pub(super) fn edit(&mut self, edit: &dyn Fn(&str) -> String) {
        self.sections.iter_mut().flatten().for_each(|own| *own = own.edited(edit));
    }

    /// The statements on one side of the inner loops, in loops of their own.
    pub(super) fn beside(&self, is_after: bool) -> Option<Item> {
        (0..self.innermost()).rev().fold(None, |inner, depth| {
            let mut body = self.sections[if is_after { self.end_of(depth) } else { depth }].clone();
            body.splice(if is_after { 0..0 } else { body.len()..body.len() }, inner);
            (!body.is_empty()).then(|| Item::in_loop(&self.controls[depth], body))
        })
    }

    /// Takes the statements on some lines out of the body, and gives them the same loops.
    pub(super) fn split_off(&mut self, lines: &[u32]) -> Result<Vec<Item>, Declined> {
        let innermost = self.innermost();
        if jumps(self.body(), self.dialect) || self.body().iter().any(Item::has_directive) {
            return Err("the body has a jump or a directive".into());
        }
        let own =
            Vec::from_iter(self.sections[innermost].extract_if(.., |own| lines.contains(&own.first_line())));
        Ok(self.controls.iter().rev().fold(own, |body, control| vec![Item::in_loop(control, body)]))
    }

    /// The loops from one level inward as they are written, with other controls. Each control comes with the level
    /// whose remark it takes.
    pub(super) fn rebuilt(&self, controls: &[(Control, usize)], body: Vec<Item>) -> Vec<Item> {
        let frames = &self.frames[self.frames.len() - controls.len()..];
        frames.iter().zip(controls).rev().fold(body, |body, ((item, frame), (control, level))| {
            let (head, remark) = (Head::Loop(control.clone()), self.frames[*level].1.remark.clone());
            let own = Compound { head, remark, body: without_gap(body), ..frame.clone() };
            vec![Item { kind: Kind::Compound(own.into()), ..item.clone() }]
        })
    }

    pub(super) fn as_written(&self) -> Vec<(Control, usize)> {
        self.controls.iter().cloned().zip(0..).collect()
    }

    /// The same as `rebuilt` for a perfect nest, as the least edits of the file.
    pub(super) fn swapped(&self, controls: &[(Control, usize)]) -> Vec<(Range<usize>, String)> {
        let edits = |((_, frame), (control, level)): (&(Item, Compound), &(Control, usize))| {
            let texts = [control.text.clone(), self.frames[*level].1.remark.clone()];
            frame.ranges.clone().into_iter().zip(texts)
        };
        self.frames.iter().zip(controls).flat_map(edits).collect()
    }

    /// Whether a comment could follow each header.
    pub(super) fn can_swap_remarks(&self) -> bool {
        let all = || self.frames.iter().map(|(_, own)| own);
        all().all(|own| own.remark.trim_ascii().is_empty())
            || all().all(|own| own.shell.is_some() || self.dialect.is_fortran())
    }
}
