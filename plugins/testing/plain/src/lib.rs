//! A plain WASI preview 1 program for the host's tests. Each argument is a step, such as `open 0 a.txt wc`,
//! and prints one line: its result, or the name of its error.
#![cfg(target_family = "wasm")]

mod files;
mod system;

use system::{print, read_all};

#[unsafe(no_mangle)]
extern "C" fn _start() {
    let mut files = files::Files::default();
    for line in system::arguments().iter().skip(1) {
        let step: Vec<_> = line.split(' ').collect();
        match other_step(&step).map_or_else(|| files.step(&step).map(Some), Ok) {
            Ok(None) => {}
            Ok(Some(result)) => print(1, &format!("{result}\n")),
            Err(code) => print(1, &format!("{}\n", code.name())),
        }
    }
}

/// The steps that use no file. These print by themselves.
fn other_step(step: &[&str]) -> Option<Option<String>> {
    match *step {
        ["say", ref words @ ..] => print(1, &format!("{}\n", words.join(" "))),
        ["warn", ref words @ ..] => print(2, &format!("{}\n", words.join(" "))),
        ["variables", stream] => print(stream.parse().ok()?, &(system::variables().join("\n") + "\n")),
        ["input"] => print(1, &read_all(0).ok()?),
        ["without", word] => {
            read_all(0)
                .ok()?
                .split_inclusive('\n')
                .filter(|line| !line.contains(word))
                .for_each(|line| print(1, line));
        }
        ["exit", code] => system::exit(code.parse().ok()?),
        ["sleep"] => system::sleep(u64::MAX / 4),
        ["crash"] => core::arch::wasm32::unreachable(),
        ["spin"] => loop {
            std::hint::black_box(());
        },
        ["hoard"] => loop {
            std::mem::forget(std::hint::black_box(vec![1u8; 1 << 24]));
        },
        ["flood"] => loop {
            print(1, &"x".repeat(1 << 16));
        },
        _ => return None,
    }
    Some(None)
}
