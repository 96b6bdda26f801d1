//! Runs untrusted components: a fresh instance for each call, within limits and a capability.
//!
//! A tool's `call` runs on a blocking thread, with its file operations: when that thread is done,
//! nothing that the guest started is still writing. A guest with no capability runs on the async
//! runtime, and yields at each tick. A call that only reads single files starts there too, and
//! moves to a thread at its first tick.

mod cache;
mod clock;
mod crash;
mod engine;
mod exports;
mod files;
pub mod foreign;
mod guest;
mod imports;
mod limits;
mod program;
mod services;
mod state;

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

pub use cache::{Code, compile_child, remove_damaged_code};
use clock::{Ticker, Ticking};
pub use exports::{Body, Chat, Continuation, Draft, Origin, Output, Proposal, Subject, ToolSpec};
pub use files::file_version;
use futures::FutureExt;
use futures::future::BoxFuture;
pub use guest::{Guest, RUN_INTERFACE};
pub use imports::preview1::PREVIEW1;
pub use imports::{Attachment, AttachmentKind};
pub use limits::{Breach, Limits};
pub use program::Launch;
pub use program::ruby::{RUBY_IMPORTS, RUBY_INIT};
pub use services::{
    AppendRecord, CommandServices, Completer, Journal, PastTurn, PathContent, Question, ScriptedServer,
    Services,
};
use state::State;
pub use state::{Audit, Call};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use wasmtime::component::Linker;
use wasmtime::{Engine, Store, UpdateDeadline};

use crate::access::{Claim, Refusal};
use crate::system::{FileError, blocking};

/// How many guests may run beside the scheduled calls: `claims`, transformers and distillers.
const SIDE_SLOTS: u32 = 8;

#[derive(Debug, thiserror::Error)]
pub enum SandboxError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("the WebAssembly engine did not start: {0:#}")]
    Engine(wasmtime::Error),
    #[error("plugin `{plugin}` cannot be loaded: {cause}")]
    Load { plugin: String, cause: String },
    #[error("plugin `{plugin}` was stopped: {breach} (raise `plugins.{plugin}.limits.{}` in config.toml)", breach.setting())]
    Limit { plugin: String, breach: Breach },
    #[error("plugin `{plugin}` crashed: {cause}")]
    Crash { plugin: String, cause: String },
    /// The plugin returned an error of its own.
    #[error("{0}")]
    Declined(String),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("cancelled")]
    Cancelled,
}

/// The engine, and what every guest shares.
pub struct Sandbox {
    engine: Engine,
    cache: PathBuf,
    /// Without and with WASI. Linking WASI takes longer than a small call, so it is done on demand.
    linkers: [OnceLock<wasmtime::Result<Linker<State>>>; 2],
    module_linker: OnceLock<wasmtime::Result<wasmtime::Linker<State>>>,
    side_slots: Semaphore,
    ticker: Ticker,
}

impl Sandbox {
    /// `parallel` calls may run at once, with tables of up to `table_elements`.
    pub fn new(cache: PathBuf, parallel: u32, table_elements: u64) -> Result<Self, SandboxError> {
        let engine = engine::pooled(parallel + SIDE_SLOTS, table_elements).map_err(SandboxError::Engine)?;
        Ok(Self {
            ticker: Ticker::start(&engine).map_err(|error| SandboxError::Engine(error.into()))?,
            engine,
            cache,
            linkers: Default::default(),
            module_linker: OnceLock::new(),
            side_slots: Semaphore::new(SIDE_SLOTS as usize),
        })
    }

    /// Whether instances come from the pool, which a tight limit on address space rules out.
    pub fn is_pooled(&self) -> bool {
        self.engine.get_pooling_config().is_some()
    }

    /// Loads a component from the cache, or compiles it after telling `progress`. This blocks.
    pub fn load(
        &self,
        name: &str,
        digest: &str,
        code: Code,
        progress: &dyn Fn(),
    ) -> Result<Guest, SandboxError> {
        self.link(name, cache::load(&self.engine, &self.cache, digest, code, progress))
    }

    /// Loads a component if it is in the cache, and so never waits for a compiler.
    pub fn load_cached(&self, name: &str, digest: &str) -> Result<Option<Guest>, SandboxError> {
        cache::find(&self.engine, &self.cache, digest).map(|found| self.link(name, Ok(found))).transpose()
    }

    /// Runs `work` on a fresh instance, and returns when the guest has finished or is dead.
    async fn run<T: Send + 'static>(
        &self,
        guest: &Arc<Guest>,
        call: Call,
        work: impl Work<T>,
    ) -> Result<T, SandboxError> {
        let (audit, cancel, out_of_time) = (call.audit.clone(), call.cancel.clone(), call.out_of_time());
        let result = if call.services.is_some() {
            let claims = call.capability.claims();
            // Checking a file that has hard links can mean a slow search of the workspace.
            let root = call.capability.workspace().root();
            let has_one_name = |path: &str| !root.join(path).metadata().is_ok_and(|file| file.nlink() > 1);
            let only_reads_files = !claims.is_empty()
                && claims.iter().all(|claim| matches!(claim, Claim::Read(path) if has_one_name(path)));
            let (guest, ticking, runtime) = (guest.clone(), self.ticker.begin(), Handle::current());
            let mut running = Box::pin(async move { run_instance(&guest, call, ticking, work).await });
            // Most reads finish sooner than another thread could wake, so a read runs here until it first yields.
            let finished = if only_reads_files { running.as_mut().now_or_never() } else { None };
            match finished {
                Some(result) => result,
                None => blocking(move || runtime.block_on(running)).await,
            }
        } else {
            let _slot = self.side_slots.acquire().await;
            run_instance(guest, call, self.ticker.begin(), work).await
        };
        let plugin = || guest.name.clone();
        match result {
            Ok(result) => result.map_err(SandboxError::Declined),
            Err(error) if error.is::<Stopped>() && cancel.is_cancelled() => Err(SandboxError::Cancelled),
            Err(error) if error.is::<Stopped>() => {
                Err(SandboxError::Limit { plugin: plugin(), breach: out_of_time })
            }
            Err(error) => Err(match error.downcast::<Breach>() {
                Ok(breach) => SandboxError::Limit { plugin: plugin(), breach },
                Err(error) => SandboxError::Crash { plugin: plugin(), cause: crash::report(&error, &audit) },
            }),
        }
    }
}

/// The outer error is a trap, the inner one the guest's own.
type Answer<T> = wasmtime::Result<Result<T, String>>;

/// What to do with a guest in a fresh store.
trait Work<T>:
    for<'a> FnOnce(&'a Guest, &'a mut Store<State>) -> BoxFuture<'a, Answer<T>> + Send + 'static
{
}

impl<T, F> Work<T> for F where
    F: for<'a> FnOnce(&'a Guest, &'a mut Store<State>) -> BoxFuture<'a, Answer<T>> + Send + 'static
{
}

#[derive(Debug, thiserror::Error)]
#[error("stopped")]
struct Stopped;

/// Runs `work` in a new store, and publishes the files that it wrote. The time limit starts here.
async fn run_instance<T>(guest: &Guest, call: Call, _ticking: Ticking, work: impl Work<T>) -> Answer<T> {
    let limits = call.limits;
    let mut store = Store::new(guest.engine(), State::new(call));
    store.limiter(|state| &mut state.meter);
    store.set_hostcall_fuel(limits.transfer_bytes());
    store.set_epoch_deadline(1);
    store.epoch_deadline_callback(|store| match store.data() {
        state if state.stop.is_due() => Err(Stopped.into()),
        _ => Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now()))),
    });
    let (stop, command_running) = (store.data().stop.clone(), store.data().command_running.clone());
    let result = tokio::select! {
        biased;
        result = work(guest, &mut store) => result.map_err(|error| limits.name_breach(error)),
        _ = async { stop.due().await; command_running.lock().await } => Err(Stopped.into()),
    };
    // Host operations give up once the stop is due, so a result made after it may be incomplete.
    let result = if stop.is_due() { Err(Stopped.into()) } else { result };
    let published = store.data().files.finish(result.is_ok());
    result.and_then(|value| published.map(|()| value).map_err(Into::into))
}
