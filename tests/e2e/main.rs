//! End-to-end tests of the one binary, with real compilers and real Valgrind.

mod accuracy;
mod clusters;
mod options;
mod support;
