//! DWARF's units, wherever they are kept: in the binary, in dwz's shared file, or in `.dwo` and `.dwp` files.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gimli::{
    AttributeValue, DebugInfoOffset, DebugTypeSignature, Dwarf, DwarfPackage, EndianSlice, LittleEndian,
    SectionId, UnitHeader, UnitOffset, UnitRef, UnitType,
};
use memmap2::Mmap;
use object::{Object, ObjectSection};
use rustc_hash::FxHashMap;
use typed_arena::Arena;

use super::{Binary, debug_file, map_file};

pub(super) type Reader<'d> = EndianSlice<'d, LittleEndian>;

/// Owns the bytes of the files that have been opened.
#[derive(Default)]
struct Storage {
    mapped: Arena<Mmap>,
    unpacked: Arena<Vec<u8>>,
}

impl Storage {
    fn open(&self, path: &Path) -> Option<object::File<'_>> {
        object::File::parse(&**self.mapped.alloc(map_file(path)?)).ok()
    }

    /// A `.dwo` file has a section of the same name for each type unit. They are joined.
    fn section<'d>(&'d self, elf: &object::File<'d>, name: Option<&str>) -> gimli::Result<Reader<'d>> {
        let named = |name| {
            let others = elf.sections().filter(move |section| section.name() == Ok(name)).skip(1);
            elf.section_by_name(name).into_iter().chain(others)
        };
        let parts = name.into_iter().flat_map(named).filter_map(|section| section.uncompressed_data().ok());
        let bytes = match parts.reduce(|all, next| [all, next].concat().into()).unwrap_or_default() {
            Cow::Borrowed(bytes) => bytes,
            Cow::Owned(bytes) => self.unpacked.alloc(bytes),
        };
        Ok(EndianSlice::new(bytes, LittleEndian))
    }

    fn dwarf(&self, path: &Path, name: fn(SectionId) -> Option<&'static str>) -> Option<Dwarf<Reader<'_>>> {
        let elf = self.open(path)?;
        Dwarf::load(|id| self.section(&elf, name(id))).ok()
    }
}

struct Slot<'d> {
    header: UnitHeader<Reader<'d>>,
    parsed: OnceCell<Option<gimli::Unit<Reader<'d>>>>,
    /// What a skeleton unit stands for.
    split: OnceCell<Option<DebugInfo<'d>>>,
}

/// The units of one file, each parsed on first use.
pub(super) struct DebugInfo<'d> {
    pub(super) dwarf: Arc<Dwarf<Reader<'d>>>,
    storage: &'d Storage,
    /// Those of `.debug_info` in order of offset, and then those of `.debug_types`.
    slots: Vec<Slot<'d>>,
    types: FxHashMap<DebugTypeSignature, (usize, UnitOffset)>,
    supplement: Option<Box<DebugInfo<'d>>>,
    package: Option<DwarfPackage<Reader<'d>>>,
}

#[derive(Clone, Copy)]
pub(super) struct Unit<'u, 'd> {
    pub(super) own: UnitRef<'u, Reader<'d>>,
    /// The part of a split unit that stays in the binary, with its addresses and its table of files. Otherwise the same.
    pub(super) skeleton: UnitRef<'u, Reader<'d>>,
    file: &'u DebugInfo<'d>,
}

pub(super) fn with_debug_info<T>(binary: &Binary, read: impl FnOnce(&DebugInfo) -> Option<T>) -> Option<T> {
    let (storage, path) = (Storage::default(), binary.dwarf_path.as_ref()?);
    let plain = |path: &Path| storage.dwarf(path, |id| Some(id.name()));
    let mut dwarf = plain(path)?;
    let supplement = debug_file::supplement_of(path).and_then(|path| plain(&path));
    let supplement = supplement.map(|dwarf| Box::new(DebugInfo::new(dwarf, &storage)));
    dwarf.sup = supplement.as_ref().map(|own| Arc::clone(&own.dwarf));
    let package = storage.open(&binary.path.with_added_extension("dwp")).and_then(|elf| {
        DwarfPackage::load(|id| storage.section(&elf, id.dwo_name()), EndianSlice::new(&[], LittleEndian))
            .ok()
    });
    read(&DebugInfo { supplement, package, ..DebugInfo::new(dwarf, &storage) })
}

/// Visits the compilation units until `visit` has an answer.
pub(super) fn find_in_units<T>(binary: &Binary, visit: impl FnMut(Unit) -> Option<T>) -> Option<T> {
    with_debug_info(binary, |info| info.units().find_map(visit))
}

impl<'d> DebugInfo<'d> {
    fn new(dwarf: Dwarf<Reader<'d>>, storage: &'d Storage) -> Self {
        let (mut units, mut type_units) = (dwarf.units(), dwarf.type_units());
        let headers = std::iter::from_fn(|| units.next().ok()?);
        let headers = headers.chain(std::iter::from_fn(|| type_units.next().ok()?));
        let slot = |header| Slot { header, parsed: OnceCell::new(), split: OnceCell::new() };
        let slots: Vec<Slot> = headers.map(slot).collect();
        let signed = |(index, slot): (usize, &Slot)| match slot.header.type_() {
            UnitType::Type { type_signature, type_offset }
            | UnitType::SplitType { type_signature, type_offset } => {
                Some((type_signature, (index, type_offset)))
            }
            _ => None,
        };
        let types = slots.iter().enumerate().filter_map(signed).collect();
        Self { dwarf: Arc::new(dwarf), storage, slots, types, supplement: None, package: None }
    }

    fn unit(&self, index: usize) -> Option<Unit<'_, 'd>> {
        let slot = self.slots.get(index)?;
        let own =
            slot.parsed.get_or_init(|| self.dwarf.unit(slot.header).ok()).as_ref()?.unit_ref(&self.dwarf);
        Some(Unit { own, skeleton: own, file: self })
    }

    fn compilations(&self) -> impl Iterator<Item = usize> {
        (0..self.slots.len()).filter(|index| {
            !matches!(self.slots[*index].header.type_(), UnitType::Type { .. } | UnitType::SplitType { .. })
        })
    }

    /// A `.dwo` file from another build has another id, and is not used.
    fn read_split(&self, skeleton: UnitRef<Reader<'d>>) -> Option<Self> {
        let id = skeleton.dwo_id?;
        let packed = self.package.as_ref().and_then(|package| package.find_cu(id, &self.dwarf).ok()?);
        let dwarf = packed.or_else(|| {
            let name = skeleton.attr_string(skeleton.dwo_name().ok()??).ok()?;
            let texts = [skeleton.comp_dir, Some(name)].into_iter().flatten();
            let path = PathBuf::from_iter(texts.map(|text| text.to_string_lossy().into_owned()));
            let mut dwarf = self.storage.dwarf(&path, SectionId::dwo_name)?;
            dwarf.make_dwo(&self.dwarf);
            Some(dwarf)
        });
        let split = Self::new(dwarf?, self.storage);
        let slot = &split.slots[split.compilations().next()?];
        let mut unit = split.dwarf.unit(slot.header).ok().filter(|unit| unit.dwo_id == Some(id))?;
        unit.copy_relocated_attributes(&skeleton);
        slot.parsed.set(Some(unit)).ok()?;
        Some(split)
    }

    /// The split unit in place of a skeleton, if it can be found.
    fn whole(&self, index: usize) -> Option<Unit<'_, 'd>> {
        let unit = self.unit(index)?;
        let split = self.slots[index].split.get_or_init(|| self.read_split(unit.own)).as_ref();
        let split = split.and_then(|split| split.unit(split.compilations().next()?));
        Some(split.map_or(unit, |split| Unit { skeleton: unit.own, ..split }))
    }

    /// All but the type units, and those that are damaged.
    pub(super) fn units(&self) -> impl Iterator<Item = Unit<'_, 'd>> {
        self.compilations().filter_map(|index| self.whole(index))
    }

    pub(super) fn unit_holding(&self, address: u64) -> Option<Unit<'_, 'd>> {
        let holds = |index: &usize| self.unit(*index).is_some_and(|unit| unit.holds(address));
        self.whole(self.compilations().find(holds)?)
    }

    fn at(&self, offset: DebugInfoOffset) -> Option<(Unit<'_, 'd>, UnitOffset)> {
        let is_before = |slot: &Slot| slot.header.debug_info_offset().is_some_and(|start| start <= offset);
        let unit = self.unit(self.slots.partition_point(is_before).checked_sub(1)?)?;
        Some((unit, offset.to_unit_offset(&unit.own.header)?))
    }
}

impl<'u, 'd> Unit<'u, 'd> {
    pub(super) fn holds(self, address: u64) -> bool {
        self.skeleton.unit_ranges().is_ok_and(|mut ranges| {
            std::iter::from_fn(|| ranges.next().ok()?)
                .any(|range| (range.begin..range.end).contains(&address))
        })
    }

    /// Tells it from every other unit. Those of one file are in their order there.
    pub(super) fn key(self) -> (usize, usize) {
        (self.own.header.offset().0, std::ptr::from_ref(self.own.unit).addr())
    }

    /// Where a reference of any form leads.
    pub(super) fn resolve(self, reference: AttributeValue<Reader<'d>>) -> Option<(Self, UnitOffset)> {
        match reference {
            AttributeValue::UnitRef(offset) => Some((self, offset)),
            AttributeValue::DebugInfoRef(offset) => self.file.at(offset),
            AttributeValue::DebugInfoRefSup(offset) => self.file.supplement.as_ref()?.at(offset),
            AttributeValue::DebugTypesRef(signature) => {
                let (index, offset) = *self.file.types.get(&signature)?;
                let unit = self.file.unit(index)?;
                Some((
                    if unit.own.line_program.is_some() { unit } else { Self { own: unit.own, ..self } },
                    offset,
                ))
            }
            _ => None,
        }
    }
}
