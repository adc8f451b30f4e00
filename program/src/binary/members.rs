//! Which element and member of a global variable lies at an offset, from DWARF.

use gimli::Operation;

use super::Binary;
use super::dwarf::{Entry, Unit, find_in_units, is_struct, number};

/// Bounds the walk through damaged DWARF.
const MAX_STEPS: usize = 32;

struct Types<'u, 'd> {
    unit: Unit<'u, 'd>,
    is_fortran: bool,
}

impl<'d> Types<'_, 'd> {
    /// Without typedefs and qualifiers.
    fn type_of(&self, entry: &Entry<'d>) -> Option<Entry<'d>> {
        let next = |entry: &Entry<'d>| self.unit.follow(entry, gimli::DW_AT_type);
        std::iter::successors(next(entry), next).take(MAX_STEPS).find(|each| {
            each.tag() == gimli::DW_TAG_array_type
                || each.attr_value(gimli::DW_AT_byte_size).is_some()
                || each.tag() == gimli::DW_TAG_pointer_type
        })
    }

    /// The subscripts of the element at `offset`, which becomes an offset in that element.
    fn subscripts(&self, array: &Entry<'d>, element: &Entry<'d>, offset: &mut u64) -> Option<String> {
        let size = number(element, gimli::DW_AT_byte_size).filter(|size| *size > 0)?;
        let (mut index, mut ranges) = (*offset / size, self.unit.children(array)?);
        *offset %= size;
        // The fastest subscript first.
        if !self.is_fortran {
            ranges.reverse();
        }
        let mut subscripts = Vec::new();
        for range in &ranges {
            let (first, count) = self.unit.dimension(range)?;
            subscripts.push(first.checked_add_unsigned(index.checked_rem(count)?)?.to_string());
            index /= count;
        }
        Some(match self.is_fortran {
            true => format!("({})", subscripts.join(", ")),
            false => subscripts.iter().rev().map(|subscript| format!("[{subscript}]")).collect(),
        })
    }

    /// Extends `path` by one step inward, and returns the type found there.
    fn step(&self, outer: &Entry<'d>, offset: &mut u64, path: &mut String) -> Option<Entry<'d>> {
        if outer.tag() == gimli::DW_TAG_array_type {
            let element = self.type_of(outer)?;
            *path += &self.subscripts(outer, &element, offset)?;
            return Some(element);
        }
        is_struct(outer).then_some(())?;
        let placed = |member: Entry<'d>| Some((number(&member, gimli::DW_AT_data_member_location)?, member));
        let members = self.unit.children(outer)?.into_iter().filter_map(placed);
        let (start, member) = members.filter(|(start, _)| start <= offset).max_by_key(|(start, _)| *start)?;
        // The members of a library's type, such as `std::atomic`, mean nothing to its user.
        if let Some(name) = self.unit.name(&member).filter(|name| !name.starts_with('_')) {
            *path += &format!("{}{name}", if self.is_fortran { '%' } else { '.' });
        }
        *offset -= start;
        self.type_of(&member)
    }

    fn path(&self, variable: &Entry<'d>, mut offset: u64) -> String {
        let declared = || self.type_of(&self.unit.follow(variable, gimli::DW_AT_specification)?);
        let (mut path, mut inside) = (String::new(), self.type_of(variable).or_else(declared));
        for _ in 0..MAX_STEPS {
            inside = inside.and_then(|outer| self.step(&outer, &mut offset, &mut path));
        }
        path
    }

    fn address_of(&self, variable: &Entry<'d>) -> Option<u64> {
        let expression = variable.attr_value(gimli::DW_AT_location)?.exprloc_value()?;
        match expression.operations(self.unit.0.encoding()).next().ok()?? {
            Operation::Address { address } => Some(address),
            Operation::AddressIndex { index } => self.unit.0.address(index).ok(),
            _ => None,
        }
    }
}

/// For each offset in the variable at `address`, what follows its name: `[1].hits`, or nothing for a scalar.
pub fn members_at(binary: &Binary, address: u64, offsets: &[u64]) -> Option<Vec<String>> {
    const FORTRAN: [gimli::DwLang; 5] = [
        gimli::DW_LANG_Fortran77,
        gimli::DW_LANG_Fortran90,
        gimli::DW_LANG_Fortran95,
        gimli::DW_LANG_Fortran03,
        gimli::DW_LANG_Fortran08,
    ];
    find_in_units(binary, |unit| {
        let is_fortran = unit.language().is_some_and(|language| FORTRAN.contains(&language));
        let (types, mut entries) = (Types { unit, is_fortran }, unit.0.entries());
        while let Some(entry) = entries.next_dfs().ok()? {
            if entry.tag() == gimli::DW_TAG_variable && types.address_of(entry) == Some(address) {
                return Some(offsets.iter().map(|offset| types.path(entry, *offset)).collect());
            }
        }
        None
    })
}
