//! The timer tick that interrupts running guests, and the deadline at which one must stop.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;
use wasmtime::Engine;

const TICK: Duration = Duration::from_millis(5);

/// Advances the engine's epoch while any guest runs, and sleeps otherwise.
pub struct Ticker {
    thread: Thread,
    running: Arc<AtomicUsize>,
}

/// Keeps the ticks coming until it is dropped.
pub struct Ticking(Arc<AtomicUsize>);

impl Ticker {
    pub fn start(engine: &Engine) -> std::io::Result<Self> {
        let running = Arc::new(AtomicUsize::new(0));
        let (engine, count) = (engine.weak(), Arc::downgrade(&running));
        let tick = move || {
            while let Some(running) = count.upgrade().map(|count| count.load(Ordering::SeqCst)) {
                if running == 0 {
                    thread::park();
                }
                thread::sleep(TICK);
                engine.upgrade().inspect(Engine::increment_epoch);
            }
        };
        Ok(Self {
            thread: thread::Builder::new().name("epoch".into()).spawn(tick)?.thread().clone(),
            running,
        })
    }

    pub fn begin(&self) -> Ticking {
        self.running.fetch_add(1, Ordering::SeqCst);
        self.thread.unpark();
        Ticking(self.running.clone())
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.thread.unpark();
    }
}

impl Drop for Ticking {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::SeqCst);
    }
}

/// When a guest must stop: at its deadline, or when it is cancelled.
#[derive(Clone)]
pub struct Stop {
    pub deadline: Instant,
    pub cancel: CancellationToken,
}

impl Stop {
    pub fn is_due(&self) -> bool {
        Instant::now() >= self.deadline || self.cancel.is_cancelled()
    }

    pub async fn due(&self) {
        let _ = tokio::time::timeout_at(self.deadline.into(), self.cancel.cancelled()).await;
    }
}
