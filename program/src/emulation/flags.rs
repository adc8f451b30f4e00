//! The flags, with the operands that set them.

use iced_x86::ConditionCode;

use super::Value;
use super::value::{mask, signed};

#[derive(Clone, Copy)]
pub(super) struct Flags {
    /// Signed. Conditions change only where these two cross, or the first crosses zero.
    pub(super) operands: [Value; 2],
    is_zero: bool,
    is_negative: bool,
    pub(super) carries: Option<bool>,
    overflows: bool,
}

impl Flags {
    pub(super) const UNKNOWN: Self = Self {
        operands: [Value::UNKNOWN; 2],
        is_zero: false,
        is_negative: false,
        carries: None,
        overflows: false,
    };

    pub(super) fn of_result(result: Value, size_bytes: u32, carries: Option<bool>, overflows: bool) -> Self {
        let own = signed(result.raw, size_bytes);
        let operands = [result.map(|_| own.cast_unsigned()), Value::known(0)];
        Self { operands, is_zero: own == 0, is_negative: own < 0, carries, overflows }
    }

    /// Of `left + sign * (right + carry)`, with that sum.
    pub(super) fn of_sum(
        [left, right]: [Value; 2],
        sign: i128,
        carry: bool,
        size_bytes: u32,
    ) -> (Self, Value) {
        let sum = |left: i128, right: i128| left + sign * (right + i128::from(carry));
        let plain = sum((left.raw & mask(size_bytes)).into(), (right.raw & mask(size_bytes)).into());
        let exact = sum(signed(left.raw, size_bytes).into(), signed(right.raw, size_bytes).into());
        let result = left.with(right, |_, _| plain as u64 & mask(size_bytes));
        let (carries, overflows) =
            (plain != i128::from(result.raw), exact != i128::from(signed(result.raw, size_bytes)));
        let mut flags = Self::of_result(result, size_bytes, Some(carries), overflows);
        if sign < 0 {
            flags.operands = [left, right].map(|own| own.map(|raw| signed(raw, size_bytes).cast_unsigned()));
        }
        (flags, result)
    }

    pub(super) fn origin(&self) -> Value {
        self.operands[0].with(self.operands[1], |_, _| 0)
    }

    pub(super) fn holds(&self, code: ConditionCode) -> Option<bool> {
        use ConditionCode as Code;
        self.origin().bits()?;
        let is_less = self.is_negative != self.overflows;
        let test = match code {
            Code::o | Code::no => self.overflows,
            Code::b | Code::ae => self.carries?,
            Code::e | Code::ne => self.is_zero,
            Code::be | Code::a => self.carries? || self.is_zero,
            Code::s | Code::ns => self.is_negative,
            Code::l | Code::ge => is_less,
            Code::le | Code::g => is_less || self.is_zero,
            _ => return None,
        };
        Some(test == [Code::o, Code::b, Code::e, Code::be, Code::s, Code::l, Code::le].contains(&code))
    }
}
