//! Implements the plugin imports that need more than the sandbox has: commands, secrets, state and memory.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use async_trait::async_trait;

use super::Context;
use super::commands::CallCommands;
use crate::access::Workspace;
use crate::command::Commands;
use crate::config::Config;
use crate::output::retrieve::{DEFAULT_HITS, MAX_HITS, Stored};
use crate::plugin::Progress;
use crate::sandbox::{CommandServices, PastTurn, ScriptedServer, Services};
use crate::secrets::{KnownSecrets, Redactor, Vault};
use crate::store::recall::{self, Hit, Query};
use crate::store::{Kind, LazyStore, Session, Store, StoreError};
use crate::system::blocking;
use crate::undo::ChangeHistory;

/// The shared resources that serve the imports of all calls.
pub struct ImportBackends {
    pub config: Arc<Config>,
    pub workspace: Arc<Workspace>,
    pub store: Arc<LazyStore>,
    pub vault: Vault,
    pub secrets: Arc<KnownSecrets>,
    pub progress: Progress,
    pub commands: Arc<Commands>,
    /// A snapshot waits to be compared, as a background command was running when a call ended.
    pub is_watching_background: AtomicBool,
}

impl ImportBackends {
    pub fn change_history(&self) -> Result<ChangeHistory, StoreError> {
        Ok(ChangeHistory {
            store: self.store.get()?.clone(),
            workspace: self.workspace.clone(),
            vault: self.vault.clone(),
            cap_bytes: self.config.gc.max_mb.saturating_mul(1 << 20),
            progress: self.progress.clone(),
        })
    }

    /// Ends the session's commands, and records what those in the background changed since the last call.
    pub fn end_commands(&self) {
        self.commands.end();
        if self.is_watching_background.swap(false, Ordering::Relaxed)
            && let Ok(history) = self.change_history()
            && let Ok(Some(_lock)) = history.store.home().try_lock(&self.workspace.lock_key())
        {
            // If this fails, the next process that holds the workspace does it.
            let _ = history.recover();
        }
    }

    /// Records which versions of files a session was shown. A failure shows when its call is recorded.
    pub(super) async fn note_seen(&self, session: i64, files: Vec<(PathBuf, String)>) {
        if let Some(store) =
            self.store.opened().filter(|store| !files.is_empty() && !store.try_set_seen(session, &files))
        {
            let store = store.clone();
            let _ = blocking(move || store.set_seen(session, &files)).await;
        }
    }
}

/// The imports of one call.
pub(super) struct CallServices {
    pub backends: Arc<ImportBackends>,
    pub commands: Arc<CallCommands>,
    pub context: Arc<Context>,
    pub plugin: String,
    /// The handle of the stored output that the call read back, for the ledger.
    pub retrieved: OnceLock<String>,
}

fn message(error: impl ToString) -> String {
    error.to_string()
}

impl CallServices {
    fn store(&self) -> Result<&Store, String> {
        self.backends.store.get().map(|store| &**store).map_err(message)
    }

    fn session(&self, name: &str) -> Result<Session, String> {
        let workspace = self.backends.workspace.key();
        match self.store()?.find_session(workspace, Some(name)) {
            Ok(session) if self.backends.workspace.project_keys().contains(&session.workspace) => Ok(session),
            // The store's error message could name sessions of other workspaces, so it is replaced.
            Ok(_) | Err(StoreError::NoSuchSession(_) | StoreError::Ambiguous { .. }) => {
                Err(format!("`{name}` is not one session of this workspace; search to find its id"))
            }
            Err(error) => Err(message(error)),
        }
    }

    fn past_turns(&self, mut hits: Vec<Hit>) -> Result<Vec<PastTurn>, String> {
        recall::quote_digests(self.store()?, &mut hits).map_err(message)?;
        let past_turn = |hit: Hit| {
            let snippet = hit.lines("`retrieve` handle").join("\n");
            PastTurn { session: hit.session, turn: hit.turn, time: hit.time, title: hit.title, snippet }
        };
        Ok(hits.into_iter().map(past_turn).collect())
    }
}

#[async_trait]
impl Services for CallServices {
    fn commands(&self) -> Arc<dyn CommandServices> {
        self.commands.clone()
    }

    fn redactor(&self) -> Arc<Redactor> {
        self.backends.secrets.redactor()
    }

    fn scripted_server(&self) -> Option<&dyn ScriptedServer> {
        self.context.scripted_server.as_deref()
    }

    async fn secret(&self, name: &str, deadline: Instant) -> Result<(String, Option<String>), String> {
        let (vault, redactor) = (&self.backends.vault, self.backends.secrets.redactor());
        let (value, header) = vault.reveal(name, deadline, &redactor).await.map_err(message)?;
        self.backends.secrets.learn(vec![value.clone()]);
        Ok((value, header))
    }

    fn state_get(&self, key: &str) -> Result<Option<Vec<u8>>, String> {
        self.store()?.state_get(&self.plugin, key).map_err(message)
    }

    fn state_set(&self, key: &str, value: Option<&[u8]>) -> Result<(), String> {
        let Some(value) = value else {
            return self.store()?.state_delete(&self.plugin, Some(key)).map_err(message);
        };
        // Refuse a value with a secret: the store must hold none, and redacting would corrupt the plugin's
        // data.
        let text = format!("{key}\n{}", String::from_utf8_lossy(value));
        if *self.backends.secrets.redactor().redact(&text) != text {
            return Err("the value holds a secret, and the store keeps none".into());
        }
        let quota = self.backends.config.limits_for(&self.plugin).state_kb;
        let fits = self.store()?.state_set(&self.plugin, key, value, quota << 10).map_err(message)?;
        if !fits {
            return Err(format!(
                "the plugin's state would pass its quota of {quota} KB (`limits.state_kb` in config.toml)"
            ));
        }
        Ok(())
    }

    fn state_keys(&self) -> Result<Vec<String>, String> {
        self.store()?.state_keys(&self.plugin).map_err(message)
    }

    fn search(
        &self,
        words: String,
        session: Option<&str>,
        limit: Option<u32>,
        since: Option<&str>,
    ) -> Result<Vec<PastTurn>, String> {
        let session = session.map(|name| self.session(name)).transpose()?.map(|session| session.key);
        // Outside a model's turn there is no current session to leave out.
        let current = self.context.session.as_ref().filter(|_| session.is_none() && self.context.turn > 0);
        let query = Query {
            words,
            workspaces: Some(self.backends.workspace.project_keys()),
            session,
            exclude: current.map(|session| session.key),
            since: since
                .map(crate::system::time::parse_since)
                .transpose()
                .map_err(|cause| format!("`since`: {cause}"))?,
            limit: limit.filter(|limit| *limit > 0),
        };
        self.past_turns(recall::search(self.store()?, &query).map_err(message)?)
    }

    fn turns(&self, session: &str) -> Result<Vec<PastTurn>, String> {
        self.past_turns(recall::turns(self.store()?, &self.session(session)?).map_err(message)?)
    }

    fn read_turn(&self, session: &str, turn: u32) -> Result<String, String> {
        recall::read_turn(self.store()?, &self.session(session)?, turn).map_err(message)
    }

    fn read_output(
        &self,
        handle: &str,
        lines: Option<(u32, u32)>,
        pattern: Option<String>,
        offset: u32,
        must_stop: &dyn Fn() -> bool,
    ) -> Result<String, String> {
        let (store, workspace) = (self.store()?, &self.backends.workspace);
        let open = |key: &str| store.open_artifact(handle, Some(key));
        let in_project = |error| workspace.project_keys().iter().find_map(|key| open(key).ok()).ok_or(error);
        let file = open(workspace.key()).or_else(in_project).map_err(message)?;
        let stored = Stored::open(file, lines).map_err(message)?;
        let most = self.backends.config.output.page_bytes.min(self.context.max_bytes);
        let page = match pattern {
            Some(pattern) => stored
                .search(&pattern, if lines.is_some() { MAX_HITS } else { DEFAULT_HITS }, most, must_stop)
                .map(|(hits, count)| hits + &count),
            None => stored.page(offset, most),
        };
        self.retrieved.get_or_init(|| handle.trim().to_lowercase());
        page.map_err(message)
    }

    fn request_close(&self) -> Result<(), String> {
        if !self.context.session.as_ref().is_some_and(|session| session.kind == Kind::Chat) {
            return Err("only a chat can be closed, and this call is not in one".into());
        }
        self.context.close_requested.store(true, Ordering::Relaxed);
        Ok(())
    }
}
