//! Which element and member of a global variable lies at an offset, from DWARF.

use super::Binary;
use super::dwarf::{Die, MAX_DEPTH, is_fortran};
use super::units::find_in_units;

struct Path {
    text: String,
    /// Within what the text names.
    offset: u64,
    is_fortran: bool,
}

impl Path {
    fn enter_element(&mut self, array: &Die, element: &Die) -> Option<()> {
        let size = element.size_bytes().filter(|size| *size > 0)?;
        let (mut index, mut ranges) = (self.offset / size, array.children());
        self.offset %= size;
        // The fastest subscript first.
        if !self.is_fortran {
            ranges.reverse();
        }
        let mut subscripts = Vec::new();
        for range in &ranges {
            let (first, count) = range.dimension()?;
            subscripts.push(first.checked_add_unsigned(index.checked_rem(count)?)?.to_string());
            index /= count;
        }
        self.text += &match self.is_fortran {
            true => format!("({})", subscripts.join(", ")),
            false => subscripts.iter().rev().map(|subscript| format!("[{subscript}]")).collect(),
        };
        Some(())
    }

    /// Goes one step inward, and returns the type found there.
    fn step<'u, 'd>(&mut self, outer: &Die<'u, 'd>) -> Option<Die<'u, 'd>> {
        if outer.tag() == gimli::DW_TAG_array_type {
            let element = outer.bare_type()?;
            self.enter_element(outer, &element)?;
            return Some(element);
        }
        outer.is_struct().then_some(())?;
        let (start, member) = outer.member_at(self.offset)?;
        // The members of a library's type, such as `std::atomic`, mean nothing to its user.
        if let Some(name) = member.name().filter(|name| !name.starts_with('_')) {
            self.text += &format!("{}{name}", if self.is_fortran { '%' } else { '.' });
        }
        self.offset -= start;
        member.bare_type()
    }
}

fn path(variable: &Die, offset: u64) -> String {
    let mut path = Path { text: String::new(), offset, is_fortran: is_fortran(variable.language()) };
    (0..MAX_DEPTH).fold(variable.bare_type(), |inside, _| path.step(&inside?));
    path.text
}

fn path_in_common(block: &Die, address: u64) -> Option<String> {
    let placed = block
        .children()
        .into_iter()
        .filter_map(|own| Some((address.checked_sub(own.static_address()?)?, own)));
    let (offset, member) = placed.min_by_key(|(offset, _)| *offset)?;
    Some(member.name()? + &path(&member, offset))
}

/// For each offset in the variable at `address`, what follows its name: `[1].hits`, or nothing for a scalar.
pub fn members_at(binary: &Binary, address: u64, offsets: &[u64]) -> Option<Vec<String>> {
    find_in_units(binary, |unit| {
        let kinds = [gimli::DW_TAG_variable, gimli::DW_TAG_common_block];
        let is_it = |entry: &Die| kinds.contains(&entry.tag()) && entry.static_address() == Some(address);
        let variable = Die::root_of(unit)?.descendants().find(is_it)?;
        let follows = |offset: &u64| match variable.tag() {
            gimli::DW_TAG_common_block => path_in_common(&variable, address.saturating_add(*offset)),
            _ => Some(path(&variable, *offset)),
        };
        offsets.iter().map(follows).collect()
    })
}
