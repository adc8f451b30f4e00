#![no_main]

libfuzzer_sys::fuzz_target!(init: stridescope_fuzz::record_if_asked(), |input: &[u8]| {
    drop(stridescope_fuzz::stream(input))
});
