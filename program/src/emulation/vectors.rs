//! The few vector instructions with which compilers spill integers, and copy pointers several at a time.

use iced_x86::{Mnemonic, OpKind, Register};

use super::execute::Step;
use super::{Note, Place, Value};

/// Of 8 bytes each. Wider vectors are unknown.
pub(super) const LANES: usize = 4;

type Lanes = [Value; LANES];

impl Step<'_, '_> {
    fn vector(&self, operand: u32) -> Option<usize> {
        let register = self.own.op_register(operand);
        (self.own.op_kind(operand) == OpKind::Register && register.is_vector_register())
            .then(|| register.number())
    }

    fn read_lanes(&mut self, operand: u32) -> Lanes {
        let (size_bytes, mut lanes) = (self.size(operand), [Value::UNKNOWN; LANES]);
        match self.vector(operand) {
            Some(number) => lanes = self.machine.vectors[number],
            None if size_bytes <= 8 => lanes[0] = self.read(operand),
            None => (0..size_bytes as usize / 8).for_each(|lane| lanes[lane] = self.load(8 * lane as u64, 8)),
        }
        lanes
    }

    fn write_lanes(&mut self, lanes: Lanes) {
        let (size_bytes, address) = (self.size(0), self.address());
        match self.vector(0) {
            Some(number) => {
                self.machine.vectors[number] = lanes;
                self.machine.notes.extend(lanes[0].bits().map(|_| Note::Stored(Place::Vector(number))));
            }
            None if size_bytes <= 8 => self.write(0, lanes[0]),
            None => (0..size_bytes as usize / 8).for_each(|lane| {
                self.machine.store(address.map(|raw| raw.wrapping_add(8 * lane as u64)), 8, lanes[lane])
            }),
        }
    }

    pub(super) fn move_vector(&mut self, copies_vectors: bool) -> Option<()> {
        use Mnemonic::*;
        let (own, unknown) = (self.own, Value::UNKNOWN);
        let last = own.op_count().checked_sub(1).filter(|last| *last > 0)?;
        let is_plain = |operand: u32| {
            self.size(operand) as usize <= 8 * LANES
                && (self.vector(operand).is_some() || self.is_integer(operand))
        };
        (own.op_mask() == Register::None && is_plain(0) && is_plain(1)).then_some(())?;
        let lanes = match own.mnemonic() {
            Movq | Vmovq | Movd | Vmovd => [self.read_lanes(1)[0], unknown, unknown, unknown],
            _ if !copies_vectors => return Option::None,
            Movups | Movaps | Movupd | Movapd | Movdqu | Movdqa | Vmovups | Vmovaps | Vmovupd | Vmovapd
            | Vmovdqu | Vmovdqa | Vmovdqu64 | Vmovdqa64 => self.read_lanes(1),
            Punpcklqdq | Vpunpcklqdq | Movlhps | Vmovlhps | Movhps | Vmovhps if self.vector(0).is_some() => {
                [self.read_lanes(last - 1)[0], self.read_lanes(last)[0], unknown, unknown]
            }
            Pinsrq | Vpinsrq => {
                let mut lanes = self.read_lanes(last - 2);
                lanes[usize::from(own.immediate8() & 1)] = self.read(last - 1);
                lanes
            }
            Pextrq | Vpextrq => [self.read_lanes(1)[usize::from(own.immediate8() & 1)]; LANES],
            _ => return Option::None,
        };
        self.write_lanes(lanes);
        Some(())
    }
}
