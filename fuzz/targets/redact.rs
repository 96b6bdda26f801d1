//! Gives libFuzzer's inputs to `cofferdam::fuzzing::redact`.

#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| cofferdam::fuzzing::redact(data));
