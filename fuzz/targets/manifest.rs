//! Gives libFuzzer's inputs to `cofferdam::fuzzing::manifest`.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| cofferdam::fuzzing::manifest(data));
