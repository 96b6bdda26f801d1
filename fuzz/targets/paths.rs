//! Gives libFuzzer's inputs to `cofferdam::fuzzing::paths`.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| cofferdam::fuzzing::paths(data));
