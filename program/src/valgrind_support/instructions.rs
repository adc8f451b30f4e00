//! The instructions and calls that use a [`Feature`].

use crate::binary::Binary;
use crate::x86::floating_point::{Role, role};
use crate::x86::{Flow, Instruction};

/// What code asks for, that Valgrind does not give.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feature {
    ExtendedPrecision,
    /// A run of `strtold` or its kin. Parsers hold calls that they never make, so it is only watched for.
    ExtendedInput,
    RoundingMode,
    ExceptionFlags,
    /// A call of `sbrk`. It matters only if the heap then meets Valgrind's limit, which `malloc` gets around.
    DataSegment,
}

impl Feature {
    pub(super) fn what(self) -> Option<&'static str> {
        match self {
            Self::ExtendedPrecision => Some("computes in 80 bits (`long double` or `real(10)`)"),
            Self::ExtendedInput => Some("reads a number into 80 bits (`long double` or `real(10)`)"),
            Self::RoundingMode => Some("sets the rounding mode"),
            Self::ExceptionFlags => Some("tests floating-point exception flags"),
            Self::DataSegment => None,
        }
    }
}

/// The C library's functions that have a `long double` form, which ends in `l`.
const MATH: &str = "acos acosh asin asinh atan atan2 atanh cabs cacos cacosh carg casin casinh catan catanh cbrt \
    ccos ccosh ceil cexp clog cos cosh cpow csin csinh csqrt ctan ctanh erf erfc exp exp10 exp2 expm1 fdim floor \
    fma fmod hypot j0 j1 jn lgamma llrint llround log log10 log1p log2 lrint lround nearbyint nextafter pow \
    remainder remquo rint round sin sincos sinh sqrt tan tanh tgamma trunc y0 y1 yn";

/// Whether it is one of the C library's functions behind `strtold`, `scanf("%Lf")` and `std::stold`.
pub(super) fn reads_extended(symbol: &str) -> bool {
    let stem = symbol.trim_start_matches('_').split('_').next();
    matches!(stem, Some("strtold" | "wcstold" | "strtof64x" | "wcstof64x"))
}

fn feature_of_call(name: &str) -> Option<Feature> {
    // A Fortran module's procedure, as a symbol or as it is shown.
    let procedure = name.split_once("_MOD_").or_else(|| name.split_once("::"));
    let name = procedure.filter(|(module, _)| module.contains("ieee_")).map_or(name, |(_, name)| name);
    let is_math = |stem: &str| MATH.split(' ').any(|known| known == stem);
    Some(match name {
        "fesetround" | "ieee_set_rounding_mode" => Feature::RoundingMode,
        "fetestexcept" | "ieee_get_flag" => Feature::ExceptionFlags,
        "sbrk" | "brk" => Feature::DataSegment,
        "__mulxc3" | "__divxc3" | "__powixf2" => Feature::ExtendedPrecision,
        _ if name.strip_suffix('l').is_some_and(is_math) => Feature::ExtendedPrecision,
        _ if name.starts_with("_gfortran_") && (name.ends_with("_r10") || name.ends_with("_c10")) => {
            Feature::ExtendedPrecision
        }
        _ => return None,
    })
}

pub(super) fn feature_of(binary: &Binary, instruction: &Instruction) -> Option<Feature> {
    if matches!(instruction.flow(), Flow::Call | Flow::Jump | Flow::IndirectJump) {
        instruction.branch_target().or(instruction.static_address())?;
        return match instruction.branch_target().and_then(|target| binary.function_at(target)) {
            Some(callee) if callee.range.contains(&instruction.address()) => None,
            Some(callee) => feature_of_call(&callee.name),
            None => feature_of_call(&binary.callee_at(instruction.address())?),
        };
    }
    match role(instruction)? {
        Role::ExtendedArithmetic => Some(Feature::ExtendedPrecision),
        Role::SetsControl => Some(Feature::RoundingMode),
        Role::ReadsStatus => Some(Feature::ExceptionFlags),
        _ => None,
    }
}
