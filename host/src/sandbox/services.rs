//! Traits that the sandbox calls and later modules implement. Their errors are sentences for the guest.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;

use crate::access::Command;
use crate::command::{Commands, Ended, Gate};
use crate::secrets::Redactor;
use crate::spool::Spool;

pub use super::imports::bindings::cofferdam::plugin::memory::Hit as PastTurn;

/// The host's services for one tool call. The sandbox has checked the grant and the claim first.
#[async_trait]
pub trait Services: Send + Sync {
    fn commands(&self) -> Arc<dyn CommandServices>;
    fn redactor(&self) -> Arc<Redactor>;
    fn scripted_server(&self) -> Option<&dyn ScriptedServer>;
    /// A secret's value, and the header that carries it. Its command is ended at `deadline`.
    async fn secret(&self, name: &str, deadline: Instant) -> Result<(String, Option<String>), String>;

    fn state_get(&self, key: &str) -> Result<Option<Vec<u8>>, String>;
    fn state_set(&self, key: &str, value: Option<&[u8]>) -> Result<(), String>;
    fn state_keys(&self) -> Result<Vec<String>, String>;

    fn search(
        &self,
        query: String,
        session: Option<&str>,
        limit: Option<u32>,
        since: Option<&str>,
    ) -> Result<Vec<PastTurn>, String>;
    fn turns(&self, session: &str) -> Result<Vec<PastTurn>, String>;
    fn read_turn(&self, session: &str, turn: u32) -> Result<String, String>;
    fn read_output(
        &self,
        handle: &str,
        lines: Option<(u32, u32)>,
        pattern: Option<String>,
        offset: u32,
        must_stop: &dyn Fn() -> bool,
    ) -> Result<String, String>;
    fn request_close(&self) -> Result<(), String>;
}

/// What one call needs to run commands.
#[async_trait]
pub trait CommandServices: Send + Sync {
    fn session(&self) -> Result<&Arc<Commands>, String>;
    /// The plugin's name.
    fn plugin(&self) -> &str;
    fn gate(&self) -> Arc<dyn Gate>;
    /// Takes a command's output.
    fn spool(&self) -> Spool;
    /// Asks about what a command left for a person to decide, and gives the notes for its result.
    async fn conclude(&self, command: &Command, ended: Ended) -> Vec<String>;
    async fn approve_input(&self, command: &Command, input: &str) -> Result<(), String>;
}

/// The model behind the `model` import.
#[async_trait]
pub trait Completer: Send + Sync {
    /// Gives the answer and the tokens that it used.
    async fn complete(&self, question: Question<'_>) -> Result<(String, u64), String>;

    /// In tokens. `None` when there is no real model.
    fn context_window(&self) -> Option<u32> {
        None
    }
}

/// What a plugin asks the model.
#[derive(Clone, Copy)]
pub struct Question<'a> {
    pub instructions: &'a str,
    pub prompt: &'a str,
    pub max_tokens: u32,
    /// What the plugin's budget has left after this prompt.
    pub tokens_left: u64,
}

/// Is told of each change to a real path just before it is made. An error stops the change.
pub trait Journal: Send + Sync {
    fn record(&self, path: &Path, before: PathContent<'_>, after: PathContent<'_>) -> io::Result<()>;
    /// Keeps a file's content before the call appends to it in place.
    fn begin_append(&self, path: &Path, content: &File) -> io::Result<Box<dyn AppendRecord>>;
    /// Whether the session has seen this file, and it has changed since.
    fn has_unseen_change(&self, path: &Path, content: &File) -> io::Result<bool>;
    /// The session wrote this content, knowing what it replaced.
    fn note_seen(&self, path: &Path, content: &File) -> io::Result<()>;
}

/// The journal's record of appends to one file.
pub trait AppendRecord: Send + Sync {
    /// Names the change, if it cannot be taken back.
    fn uncovered(&self) -> Option<&str>;
    fn finish(self: Box<Self>, content: &File, added_bytes: u64) -> io::Result<()>;
}

/// Answers a plugin's HTTP requests in place of the network, for `plugin test`.
pub trait ScriptedServer: Send + Sync {
    fn answer(&self, request: &http::Request<Vec<u8>>) -> Result<http::Response<Vec<u8>>, String>;
}

/// What is at a path.
#[derive(Clone, Copy)]
pub enum PathContent<'a> {
    Absent,
    File { content: &'a File, mode: u32 },
    Folder { mode: u32 },
    Link { target: &'a Path },
}
