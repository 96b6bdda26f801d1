//! Gives libFuzzer's inputs to `cofferdam::fuzzing::stream`.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| cofferdam::fuzzing::stream(data));
