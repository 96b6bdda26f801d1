//! Pointers, batches and compactions together, over random conversations.

use std::convert::Infallible;
use std::sync::Arc;

use super::*;
use crate::secrets::joined;

struct Kept;

impl Archive for Kept {
    type Error = Infallible;

    fn keep(&self, text: &Redacted) -> Result<String, Infallible> {
        Ok(crate::system::sha256(text.as_bytes())[..8].into())
    }

    fn has(&self, _handle: &str) -> bool {
        true
    }
}

fn window() -> Window {
    Window::new(Economy {
        prices: Default::default(),
        cache_ms: 1000,
        keep: Arc::new(|text, _| Kept.keep(text).ok()),
    })
}

fn file(number: usize) -> Redacted {
    Redacted::join((0..80_u32).map(|line| joined!["line ", line, " of file ", number]), "\n")
}

fn push_reads(window: &mut Window, files: &[usize], time: i64) {
    let id = |place: usize| place.to_string();
    let call = |(place, number): (usize, &usize)| Block::Call {
        id: id(place),
        name: Redacted::fixed("read"),
        arguments: joined!["{\"path\": \"f", *number, ".txt\"}"],
        replay: None,
    };
    let result = |(place, number): (usize, &usize)| Block::Result {
        id: id(place),
        text: file(*number),
        is_error: false,
    };
    let info = |number: &usize| ResultInfo {
        about: joined!["read ", *number],
        is_exact: true,
        ..ResultInfo::default()
    };
    window.push(
        Message { role: Role::Assistant, blocks: files.iter().enumerate().map(call).collect() },
        Vec::new(),
        Some(0),
    );
    let results = Message { role: Role::User, blocks: files.iter().enumerate().map(result).collect() };
    window.push(results, files.iter().map(info).collect(), Some(time));
}

#[test]
fn each_call_keeps_its_result_and_each_pointer_its_target() {
    let (mut random, mut pointers, mut stubs) = (fastrand::Rng::with_seed(14), 0, 0);
    for _ in 0..30 {
        let mut window = window();
        for _ in 0..20 {
            push_reads(&mut window, &[random.usize(..9), random.usize(..9)], random.i64(..1200));
            if random.u8(..8) == 0 {
                window.expand_pointers();
                let Ok(()) = window.swap_old_results(random.usize(..window.messages().len()), &Kept);
                window.restore(window.snapshot());
            }
            let sent: Vec<_> = window.parts().map(|part| &part.text).collect();
            for (position, part) in window.parts().enumerate() {
                assert!(part.points_to.as_ref().is_none_or(|whole| sent[..position].contains(&whole)));
                pointers += usize::from(part.points_to.is_some());
                stubs += usize::from(part.text.starts_with(reduce::STUB_START));
            }
            for pair in window.messages().chunks(2) {
                let ids = pair[1]
                    .blocks
                    .iter()
                    .filter_map(|block| if let Block::Result { id, .. } = block { Some(id) } else { None });
                assert!(pair[0].calls().map(|call| call.0).eq(ids));
            }
            let mut again = window.clone();
            again.set_economy(window.economy.clone());
            assert_eq!(again.messages(), window.messages());
        }
    }
    assert!(pointers > 100 && stubs > 100);
}
