//! End-to-end tests of the one binary, with real compilers and real Valgrind.

mod accuracy;
mod advice;
mod bad_input;
mod clusters;
mod compare;
mod compare_variants;
mod corpus;
mod data_names;
mod endings;
mod format_1;
mod import;
mod import_published;
mod lives;
mod native;
mod native_lives;
mod options;
mod perf;
mod processes;
mod report;
mod setup;
mod study;
mod study_failures;
mod support;
mod symbols;
mod terminal;
mod window;
