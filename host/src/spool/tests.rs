//! What a spool holds and stores, for short, long and capped streams.

use std::sync::{LazyLock, Mutex};

use super::original::IN_MEMORY_BYTES;
use super::*;

/// Each redactor has tags of its own.
static REDACTOR: LazyLock<Arc<Redactor>> = LazyLock::new(Arc::default);

/// A spill into memory. It holds `None` until it is opened.
#[derive(Clone, Default)]
struct Memory(Arc<Mutex<Option<String>>>);

impl Memory {
    fn spool(&self, cap_bytes: u64, verbatim: bool) -> Spool {
        let memory = self.clone();
        let spill: OpenSpill = Box::new(move || {
            *memory.0.lock().unwrap() = Some(String::new());
            Ok(Box::new(memory) as Box<dyn Spill>)
        });
        Spool::new(SpoolSetup {
            redactor: REDACTOR.clone(),
            critical: Arc::default(),
            verbatim,
            cap_bytes,
            spill,
        })
    }

    fn text(&self) -> Option<String> {
        self.0.lock().unwrap().clone()
    }
}

impl Spill for Memory {
    fn append(&mut self, text: &Redacted) -> io::Result<()> {
        self.0.lock().unwrap().as_mut().unwrap().push_str(text);
        Ok(())
    }

    fn sync(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn commit(self: Box<Self>) -> io::Result<String> {
        Ok("ab12cd34".to_owned())
    }
}

impl Original {
    /// The original of `text`, taken verbatim and without a cap.
    pub fn of(text: &str) -> Original {
        let mut spool = Memory::default().spool(u64::MAX, true);
        spool.push(text.as_bytes());
        spool.finish()
    }
}

fn stored(bytes: &[u8], cap: u64, chunk: usize) -> (String, Original) {
    let memory = Memory::default();
    let mut spool = memory.spool(cap, false);
    for part in bytes.chunks(chunk) {
        spool.push(part);
    }
    let original = spool.finish();
    assert_eq!(original.store().unwrap(), "ab12cd34");
    (memory.text().unwrap(), original)
}

fn filler(lines: usize) -> String {
    format!("{}\n", "é".repeat(500)).repeat(lines)
}

#[test]
fn small_output_opens_no_spill_until_it_is_stored() {
    let memory = Memory::default();
    let mut spool = memory.spool(u64::MAX, true);
    spool.push(b"\x1b[1ma\rb\nc");
    let original = spool.finish();
    assert_eq!((original.is_whole(), original.lines(), original.bytes(), memory.text()), (true, 2, 9, None));
    assert_eq!(original.store().unwrap(), original.store().unwrap());
    assert_eq!(memory.text().unwrap(), "\x1b[1ma\rb\nc");
}

#[test]
fn chunking_never_changes_the_original() {
    let token = ["gh", "p_", "a1B2c3D4e5", "\x1b[31m", "f6G7h8I9j0k1L2m3"].concat();
    let parts: [&[u8]; 10] = [
        token.as_bytes(),
        b"error: x",
        b"\r",
        b"\n",
        b"\x1b[0m",
        b"\x1b]0;t\x07",
        "é😀".as_bytes(),
        b"\xff",
        b"\xe2\x82",
        b" ",
    ];
    let mut rng = fastrand::Rng::with_seed(3);
    for _ in 0..300 {
        let bytes: Vec<u8> = (0..30).flat_map(|_| parts[rng.usize(..parts.len())]).copied().collect();
        let cap = rng.u64(..400);
        let (at_once, _) = stored(&bytes, cap, usize::MAX);
        assert_eq!(stored(&bytes, cap, rng.usize(1..9)).0, at_once);
        assert!(!at_once.contains("a1B2"), "{at_once:?}");
    }
}

#[test]
fn long_output_is_stored_whole_behind_a_window_of_whole_lines() {
    let text = filler(4400) + "the end";
    let (kept, original) = stored(text.as_bytes(), u64::MAX, 70_001);
    assert!(kept == text);
    assert_eq!((original.is_whole(), original.lines(), original.bytes()), (false, 4401, text.len() as u64));
    assert_eq!(original.start().len(), IN_MEMORY_BYTES / 1001 * 1001);
    let original = Arc::new(original);
    let excerpt = Excerpt::of(original.clone());
    assert!(excerpt.sample().len() <= 10 * 1024 && excerpt.sample().ends_with("é\nthe end"));
    assert_eq!(excerpt.numbers().last(), Some(4401));
}

#[test]
fn past_the_cap_the_loss_is_marked_and_errors_and_the_tail_are_kept() {
    let text = [
        filler(20),
        "error: slot 1\nerror: slot 2\npanic: no\n".to_owned(),
        filler(300),
        "the end\n".to_owned(),
    ]
    .concat();
    let (kept, original) = stored(text.as_bytes(), 5000, 999);
    assert!(kept == stored(text.as_bytes(), 5000, usize::MAX).0);
    assert!(kept.starts_with(&(filler(5) + "[lost: ")) && kept.ends_with("the end\n") && kept.len() < 80_000);
    assert!(kept.contains("]\nerror: slot 1\npanic: no\né"));
    assert_eq!((original.lines(), original.rows().critical_total()), (324, 3));
}

#[test]
fn failed_spill_is_reported_by_store_and_the_window_survives() {
    let spill: OpenSpill = Box::new(|| Err(io::ErrorKind::StorageFull.into()));
    let mut spool = Spool::new(SpoolSetup {
        redactor: Arc::default(),
        critical: Arc::default(),
        verbatim: false,
        cap_bytes: u64::MAX,
        spill,
    });
    spool.push(filler(4300).as_bytes());
    let original = spool.finish();
    assert_eq!(original.store().unwrap_err().kind(), io::ErrorKind::StorageFull);
    assert!(original.start().starts_with(&filler(1)));
}
