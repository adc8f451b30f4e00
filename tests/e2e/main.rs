//! End-to-end tests of the one binary, with real compilers and real Valgrind.

mod clusters;
mod support;
