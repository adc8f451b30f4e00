//! Arithmetic, and how much of it one instruction does.

use super::Instruction;

const ARITHMETIC: [&str; 22] = [
    "add", "sub", "mul", "div", "sqrt", "min", "max", "fmadd", "fmsub", "fnmadd", "fnmsub", "cmp", "padd",
    "psub", "pmul", "pmadd", "pmin", "pmax", "pcmp", "pavg", "psad", "pabs",
];

/// The register and element sizes of some code's packed arithmetic; floating-point first, since a loop may
/// keep its indices in vectors too.
pub fn packed_arithmetic(code: &[Instruction]) -> Option<(u32, u32)> {
    let sizes = |instruction: &Instruction| {
        let name = instruction.name();
        let name = name.strip_prefix('v').unwrap_or(&name);
        let size = instruction.0.memory_size();
        // A conversion's result has other elements than its source.
        if name.starts_with("cvt") {
            let element_bytes = [("2ps", 4), ("2pd", 8)].into_iter().find(|(end, _)| name.ends_with(end))?.1;
            return Some((true, instruction.0.op0_register().size() as u32, element_bytes));
        }
        let is_packed = size.is_packed() && ARITHMETIC.iter().any(|start| name.starts_with(start));
        is_packed.then(|| (!name.starts_with('p'), size.size() as u32, size.element_size() as u32))
    };
    code.iter().filter_map(sizes).max().map(|(_, bytes, element_bytes)| (bytes, element_bytes))
}

/// What one instruction computes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Arithmetic {
    /// Floating-point operations, of which a multiply-add is two for each element. 0 for packed integers.
    pub flops: u32,
    pub element_bytes: u32,
    /// `None` for scalar code.
    pub vector_bytes: Option<u32>,
}

impl Instruction {
    /// `None` for all but floating-point and packed integer arithmetic. Scalar integers also make addresses.
    pub fn arithmetic(&self) -> Option<Arithmetic> {
        let name = self.name();
        let name = name.strip_prefix('v').unwrap_or(&name);
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        if starts(&["fadd", "fsub", "fmul", "fdiv", "fsqrt"]) {
            return Some(Arithmetic { flops: 1, element_bytes: 8, vector_bytes: None });
        }
        // A comparison under AVX-512 has a mask as its first operand.
        let register_bytes = self.0.op0_register().size().max(self.0.op1_register().size()) as u32;
        (register_bytes >= 16 && starts(&ARITHMETIC) && !name.starts_with("cmp")).then_some(())?;
        if name.starts_with('p') {
            let element_bytes = self.0.memory_size().element_size() as u32;
            return Some(Arithmetic { flops: 0, element_bytes, vector_bytes: Some(register_bytes) });
        }
        let (element_bytes, is_packed) = match &name[name.len() - 2..] {
            "ss" => (4, false),
            "sd" => (8, false),
            "ps" => (4, true),
            "pd" => (8, true),
            _ => return None,
        };
        let elements = if is_packed { register_bytes / element_bytes } else { 1 };
        let flops = elements * if name.starts_with('f') { 2 } else { 1 };
        Some(Arithmetic { flops, element_bytes, vector_bytes: is_packed.then_some(register_bytes) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operations_are_counted_by_element() {
        for (code, expected) in [
            (&[0xf2, 0x0f, 0x5e, 0x00][..], Some((1, None))), // divsd xmm0, [rax]
            (&[0x66, 0x0f, 0x59, 0xc1], Some((2, Some(16)))), // mulpd xmm0, xmm1
            (&[0xc4, 0xe2, 0x75, 0xb8, 0xc2], Some((16, Some(32)))), // vfmadd231ps ymm0, ymm1, ymm2
            (&[0x62, 0xf1, 0xf5, 0x58, 0x58, 0x00], Some((8, Some(64)))), // vaddpd zmm0, zmm1, [rax]{1to8}
            (&[0x66, 0x0f, 0xfe, 0xc1], Some((0, Some(16)))), // paddd xmm0, xmm1
            (&[0xd8, 0xc1], Some((1, None))),                 // fadd st0, st1
            (&[0x48, 0x01, 0xc8], None),                      // add rax, rcx
            (&[0x66, 0x0f, 0x28, 0xc1], None),                // movapd xmm0, xmm1
        ] {
            let found = Instruction::at(code, 0).arithmetic();
            assert_eq!(found.map(|own| (own.flops, own.vector_bytes)), expected, "{code:x?}");
        }
    }
}
