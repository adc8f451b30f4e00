//! Symbols and paths as programmers know them.

use std::path::{Component, Path, PathBuf};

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
    let symbol = symbol.split('.').next().filter(|stem| !stem.is_empty()).unwrap_or(symbol);
    if symbol.starts_with("_Z")
        && let Ok(mangled) = cpp_demangle::Symbol::new(symbol)
        && let Ok(name) =
            mangled.demangle_with_options(&cpp_demangle::DemangleOptions::new().no_params().no_return_type())
    {
        return name;
    }
    match symbol.strip_prefix("__").and_then(|fortran| fortran.split_once("_MOD_")) {
        Some((module, name)) => format!("{module}::{name}"),
        None => symbol.to_owned(),
    }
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
