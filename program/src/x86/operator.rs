//! What an instruction computes from its inputs.

/// Packed instructions count as their scalar forms.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Operator {
    /// Also widens an integer.
    Copy,
    /// Moves elements within and between vectors.
    Shuffle,
    /// Changes a floating-point number's precision.
    Round,
    Add,
    /// The first input less the others.
    Subtract,
    Multiply,
    ShiftLeft,
    And,
    Or,
    Xor,
    FloatAdd,
    FloatSubtract,
    FloatMultiply,
    /// The first input plus or less the product of the others.
    MultiplyAdd,
    /// Also a square root.
    Divide,
    Minimum,
    Maximum,
    /// Sets the flags as a subtraction does.
    Compare,
    /// The second input if the third says so, or else the first.
    Select,
    Other,
}

impl Operator {
    /// `name` is a mnemonic without its leading `v`.
    pub(super) fn named(name: &str) -> Self {
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        match name {
            "add" | "adc" | "inc" | "lea" | "paddb" | "paddw" | "paddd" | "paddq" => Self::Add,
            "sub" | "sbb" | "dec" | "neg" | "psubb" | "psubw" | "psubd" | "psubq" => Self::Subtract,
            "imul" | "pmullw" | "pmulld" | "pmullq" => Self::Multiply,
            "shl" | "sal" => Self::ShiftLeft,
            "and" | "test" | "pand" | "andps" | "andpd" => Self::And,
            "or" | "por" | "orps" | "orpd" => Self::Or,
            "xor" | "pxor" | "xorps" | "xorpd" => Self::Xor,
            "cmp" | "comiss" | "comisd" | "ucomiss" | "ucomisd" => Self::Compare,
            "cvtss2sd" | "cvtsd2ss" | "cvtps2pd" | "cvtpd2ps" => Self::Round,
            "addss" | "addsd" | "addps" | "addpd" | "haddps" | "haddpd" => Self::FloatAdd,
            "subss" | "subsd" | "subps" | "subpd" => Self::FloatSubtract,
            "mulss" | "mulsd" | "mulps" | "mulpd" => Self::FloatMultiply,
            "cdqe" | "cwde" | "push" | "pop" => Self::Copy,
            _ if starts(&["fmaddsub", "movmsk", "movbe"]) => Self::Other,
            _ if starts(&["fmadd", "fnmadd"]) => Self::MultiplyAdd,
            _ if starts(&["div", "idiv", "sqrt", "fdiv", "fsqrt"]) => Self::Divide,
            _ if starts(&["min", "pmin"]) => Self::Minimum,
            _ if starts(&["max", "pmax"]) => Self::Maximum,
            _ if starts(&["cmov", "blendv", "pblendv"]) => Self::Select,
            _ if starts(&[
                "movh", "movlh", "unpck", "punpck", "shuf", "pshuf", "psrldq", "perm", "blend",
            ]) || starts(&[
                "extract",
                "pextr",
                "insert",
                "pinsr",
                "pblend",
                "broadcast",
                "pbroadcast",
            ]) || name.ends_with("dup") =>
            {
                Self::Shuffle
            }
            _ if starts(&["mov"]) => Self::Copy,
            _ => Self::Other,
        }
    }
}
