//! Symbols and paths as programmers know them.

use std::path::{Component, Path, PathBuf};

/// How the names of the standard libraries' functions start, that do not return.
const FAILURES: &str = "__assert_fail __stack_chk_fail __cxa_throw __cxa_allocate_exception std::__throw_ \
                        std::__glibcxx_assert_fail std::terminate core::panicking:: core::slice::index:: \
                        core::option::unwrap_failed core::option::expect_failed core::result::unwrap_failed \
                        std::process::exit std::process::abort _gfortran_runtime_error _gfortran_os_error \
                        _gfortran_stop_ _gfortran_error_stop_ runtime.panic runtime.goPanic";

/// Demangled, without parameters, and without the suffix of a compiler's clone (`.constprop.0`, `._omp_fn.1`).
pub fn readable(symbol: &str) -> String {
    let is_rust = symbol.starts_with("_R") || symbol.contains("17h");
    if is_rust && let Ok(name) = rustc_demangle::try_demangle(symbol) {
        return format!("{name:#}");
    }
    // In Go's runtime, the dot is part of the name.
    if symbol.starts_with("runtime.") {
        return symbol.to_owned();
    }
    // A submodule's name follows its parent's, after a dot.
    if let Some((module, name)) = symbol.strip_prefix("__").and_then(|fortran| fortran.split_once("_MOD_")) {
        return format!("{}::{}", module.replace('.', "::"), name.split('.').next().unwrap_or(name));
    }
    let symbol = symbol.split('.').next().filter(|stem| !stem.is_empty()).unwrap_or(symbol);
    if symbol.starts_with("_Z")
        && let Ok(mangled) = cpp_demangle::Symbol::new(symbol)
        && let Ok(name) =
            mangled.demangle_with_options(&cpp_demangle::DemangleOptions::new().no_params().no_return_type())
    {
        return name;
    }
    symbol.to_owned()
}

pub fn is_fortran_source(path: &str) -> bool {
    let extension = path.rsplit_once('.').map(|(_, extension)| extension.to_lowercase());
    extension
        .is_some_and(|own| ["f", "for", "ftn", "f77", "f90", "f95", "f03", "f08", "f18"].contains(&&*own))
}

/// Whether a call of the function means that the program, or what it was doing, has come to an end.
pub fn is_failure(function: &str) -> bool {
    ["abort", "exit", "_exit"].contains(&function)
        || FAILURES.split_whitespace().any(|start| function.starts_with(start))
}

/// Resolves `.` and `..` by the text alone: the file need not exist here.
pub fn without_dots(path: &str) -> String {
    let mut clean = PathBuf::new();
    for component in Path::new(path).components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if clean.file_name().is_some() => drop(clean.pop()),
            other => clean.push(other),
        }
    }
    clean.to_string_lossy().into_owned()
}

/// Whether a source file comes with a compiler, the system or a package manager.
pub fn is_library_source(path: &str) -> bool {
    const ROOTS: [&str; 6] =
        ["/usr/include/", "/usr/local/include/", "/usr/lib/", "/rustc/", "/rust/deps/", "library/"];
    const PARTS: [&str; 7] = [
        "/include/c++/",
        "/lib/gcc/",
        "/lib/clang/",
        "/lib/rustlib/",
        "/sysroot/usr/include/",
        "/.cargo/registry/",
        "<built-in>",
    ];
    ROOTS.iter().any(|root| path.starts_with(root)) || PARTS.iter().any(|part| path.contains(part))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn symbols_of_four_languages_read_as_in_the_source() {
        for (symbol, name) in [
            ("step._omp_fn.0", "step"),
            (".omp_outlined.", ".omp_outlined."),
            ("_ZN4grid5relaxEPdl.constprop.0", "grid::relax"),
            ("_Z3sumIdET_PS0_", "sum<double>"),
            ("__kernels_MOD_relax", "kernels::relax"),
            ("__kernels.inner_MOD_relax.isra.0", "kernels::inner::relax"),
            ("_ZN4blur6kernel17h0123456789abcdefE", "blur::kernel"),
            ("_Znot_mangled", "_Znot_mangled"),
        ] {
            assert_eq!(readable(symbol), name);
        }
    }

    #[test]
    fn a_header_reached_through_dots_is_still_a_library() {
        let header = without_dots(
            "/usr/bin/../lib/gcc/x86_64-linux-gnu/12/../../../../include/c++/12/bits/./stl_vector.h",
        );
        assert_eq!(header, "/usr/include/c++/12/bits/stl_vector.h");
        assert!(is_library_source(&header));
        assert!(!is_library_source("/home/ada/include/grid.h"));
    }
}
