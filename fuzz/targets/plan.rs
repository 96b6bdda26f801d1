//! Gives libFuzzer's inputs to `cofferdam::fuzzing::plan`.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| cofferdam::fuzzing::plan(data));
