//! Everything that belongs to one call of one guest.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;
use wasmtime::component::ResourceTable;

use super::clock::Stop;
use super::files::Files;
use super::imports::preview1::Preview1;
use super::imports::{Http, Wasi};
use super::limits::Meter;
use super::program::Invocation;
use super::{Attachment, Breach, Completer, Journal, Limits, Services};
use crate::access::{Capability, Claim, Grant, Refusal};
use crate::system::locked;

/// How many things touched, and how many refusals, are recorded for one call.
const MAX_NOTED: usize = 100;
const PRINTED_TAIL_BYTES: usize = 16 << 10;

/// What one run of a guest is given.
#[derive(Clone)]
pub struct Call {
    pub capability: Arc<Capability>,
    pub limits: Limits,
    pub settings: Arc<BTreeMap<String, String>>,
    pub cancel: CancellationToken,
    pub audit: Arc<Audit>,
    /// Only a tool's `call` has these.
    pub services: Option<Arc<dyn Services>>,
    pub journal: Option<Arc<dyn Journal>>,
    pub model: Option<Arc<dyn Completer>>,
}

impl Call {
    fn uses_command_time(&self) -> bool {
        let has_commands = self.capability.grants().has(&Grant::Process);
        self.capability
            .claims()
            .iter()
            .any(|claim| claim.command().is_some() || has_commands && *claim == Claim::Exclusive)
            || self.model.is_some() && self.capability.grants().has(&Grant::Model)
    }

    pub(super) fn time(&self) -> Duration {
        if self.uses_command_time() { self.limits.command_time } else { self.limits.time }
    }

    pub(super) fn out_of_time(&self) -> Breach {
        if self.uses_command_time() { Breach::CommandTime(self.time()) } else { Breach::Time(self.time()) }
    }
}

/// What a guest touched, was refused and printed. It outlives a crash, and is not yet redacted.
#[derive(Default)]
pub struct Audit(Mutex<Notes>);

#[derive(Default)]
struct Notes {
    touched: Vec<String>,
    refusals: Vec<String>,
    remarks: Vec<String>,
    seen: Vec<(PathBuf, String)>,
    attachments: Vec<Attachment>,
    secrets: HashSet<String>,
    printed: VecDeque<u8>,
    printed_bytes: u64,
}

impl Audit {
    fn notes(&self) -> MutexGuard<'_, Notes> {
        locked(&self.0)
    }

    pub(super) fn touch(&self, verb: &str, thing: &str) {
        note(&mut self.notes().touched, format!("{verb} {thing}"));
    }

    /// Adds the host's own words to the call's result.
    pub(super) fn remark(&self, text: String) {
        note(&mut self.notes().remarks, text);
    }

    /// Notes which version of a file the call was first given.
    pub(super) fn see(&self, real: &Path, version: impl FnOnce() -> std::io::Result<String>) {
        let seen = &mut self.notes().seen;
        if seen.iter().all(|(path, _)| path != real)
            && let Ok(version) = version()
        {
            seen.push((real.into(), version));
        }
    }

    pub(super) fn attach(&self, attachment: Attachment) -> Result<(), String> {
        attachment.add_to(&mut self.notes().attachments)
    }

    pub(super) fn note_secrets(&self, found: Vec<String>) {
        self.notes().secrets.extend(found);
    }

    /// The secrets that the call came upon. They must be known before its result is redacted.
    pub fn take_secrets(&self) -> Vec<String> {
        self.notes().secrets.drain().collect()
    }

    pub fn take_attachments(&self) -> Vec<Attachment> {
        std::mem::take(&mut self.notes().attachments)
    }

    pub fn remarks(&self) -> Vec<String> {
        self.notes().remarks.clone()
    }

    pub fn seen(&self) -> Vec<(PathBuf, String)> {
        self.notes().seen.clone()
    }

    /// Passes the result of a check on, and records it if it is a refusal.
    pub fn checked<T>(&self, result: Result<T, Refusal>) -> Result<T, Refusal> {
        result.map_err(|refusal| self.refused(refusal))
    }

    pub(super) fn refused(&self, refusal: Refusal) -> Refusal {
        note(&mut self.notes().refusals, refusal.to_string());
        refusal
    }

    pub(super) fn print(&self, bytes: &[u8], limits: &Limits) -> Result<(), Breach> {
        let mut notes = self.notes();
        notes.printed_bytes += bytes.len() as u64;
        notes.printed.extend(&bytes[bytes.len().saturating_sub(PRINTED_TAIL_BYTES)..]);
        let excess = notes.printed.len().saturating_sub(PRINTED_TAIL_BYTES);
        notes.printed.drain(..excess);
        if notes.printed_bytes > limits.output_mb << 20 {
            Err(Breach::Output(limits.output_mb))
        } else {
            Ok(())
        }
    }

    pub fn touched(&self) -> Vec<String> {
        self.notes().touched.clone()
    }

    pub fn refusals(&self) -> Vec<String> {
        self.notes().refusals.clone()
    }

    /// The end of the guest's stdout, stderr and log.
    pub fn printed(&self) -> String {
        let mut notes = self.notes();
        let whole = notes.printed_bytes <= PRINTED_TAIL_BYTES as u64;
        let text = String::from_utf8_lossy(notes.printed.make_contiguous());
        // Half a line could hold half a secret, which redaction would not know.
        if whole { text.into_owned() } else { text.split_once('\n').unwrap_or_default().1.to_owned() }
    }
}

fn note(list: &mut Vec<String>, line: String) {
    match list.len() {
        ..MAX_NOTED if !list.contains(&line) => list.push(line),
        MAX_NOTED => list.push("and more".into()),
        _ => {}
    }
}

/// The data of a guest's store.
pub struct State {
    pub call: Call,
    pub stop: Stop,
    /// Held while a command runs: the call is not over until its processes are gone.
    pub command_running: Arc<tokio::sync::Mutex<()>>,
    pub meter: Meter,
    pub table: ResourceTable,
    pub files: Arc<Files>,
    pub model_tokens: u64,
    /// What a plain WASI program is run with.
    pub program: Option<Invocation>,
    /// Made at first use, as most guests never need them.
    pub wasi: Option<Box<Wasi>>,
    pub preview1: Option<Box<Preview1>>,
    pub http: Option<Http>,
}

impl State {
    pub fn new(call: Call) -> Self {
        let stop = Stop { deadline: Instant::now() + call.time(), cancel: call.cancel.clone() };
        let mut table = ResourceTable::new();
        table.set_max_capacity(call.limits.handles as usize);
        Self {
            command_running: Arc::default(),
            meter: Meter::new(call.limits),
            files: Arc::new(Files::new(&call, stop.clone())),
            model_tokens: 0,
            program: None,
            wasi: None,
            preview1: None,
            http: None,
            table,
            call,
            stop,
        }
    }

    /// The host's services, once `check` has allowed their use.
    pub fn services(
        &self,
        check: impl FnOnce(&Capability) -> Result<(), Refusal>,
    ) -> Result<&dyn Services, String> {
        self.call.audit.checked(check(&self.call.capability)).map_err(|refusal| refusal.to_string())?;
        self.call.services.as_deref().ok_or_else(|| "this works only in a tool's `call`".into())
    }
}
