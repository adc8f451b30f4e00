//! `std::chrono`'s literals with a point, such as `0.5s`, are `long double`. No duration needs its 64 bits.

use crate::binary::{Binary, Frame};
use crate::x86::floating_point::{ConstantUse, converts_integer, x87_constant};
use crate::x86::{Flow, Instruction};

const FILES: [&str; 4] = ["/bits/chrono", "/chrono", "/__chrono/", "/bits/this_thread_sleep.h"];
/// As mangled inside `std`.
const NAMESPACES: [&str; 2] = ["6chrono", "11this_thread"];

fn is_in_namespace(symbol: &str) -> bool {
    let inside =
        ["_ZNSt3__1", "_ZNKSt3__1", "_ZNSt", "_ZNKSt"].iter().find_map(|std| symbol.strip_prefix(std));
    inside.is_some_and(|name| NAMESPACES.iter().any(|namespace| name.starts_with(namespace)))
}

/// Whether the last instruction converts a count, or changes its unit, soon after a clock is read.
fn follows_clock(binary: &Binary, code: &[Instruction]) -> bool {
    let unit = |it: &Instruction| {
        let constant = x87_constant(it, |address| binary.bytes_at(address));
        constant.filter(|(_, value)| *value > 0.0 && value % 100.0 == 0.0).map(|(how, _)| how)
    };
    let scales = match code {
        [.., last] if converts_integer(last) => true,
        [.., load, last] if last.static_address().is_none() => unit(load) == Some(ConstantUse::Load),
        [.., last] => unit(last).is_some(),
        [] => false,
    };
    let mut callees =
        code.iter().filter(|it| it.flow() == Flow::Call).filter_map(|it| binary.callee_at(it.address()));
    scales && callees.any(|name| name.contains("chrono::") && name.contains("::now"))
}

/// Whether the x87 instruction that ends `code` is the C++ library's work on a duration.
pub(super) fn is_duration_code(
    binary: &Binary,
    symbol: &str,
    innermost: &Frame,
    code: &[Instruction],
) -> bool {
    is_in_namespace(symbol)
        || match innermost.file.as_deref() {
            Some(file) => !innermost.is_users() && FILES.iter().any(|part| file.contains(part)),
            None => follows_clock(binary, code),
        }
}
