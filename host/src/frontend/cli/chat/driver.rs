//! What `run` and `chat` both do: open a conversation, take a turn on the screen, close it.

use std::collections::VecDeque;
use std::io::{ErrorKind, IsTerminal, Read, stderr, stdin};
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Context as _;
use serde_json::json;
use tokio::time::interval;
use tokio_util::sync::CancellationToken;

use super::approve::{KEY_POLL_INTERVAL, TerminalApprover};
use super::first_run;
use super::flags::{Flags, usual_mode};
use super::progress::{Progress, ProgressKind, UserAction};
use super::status::Status;
use crate::access::Mode;
use crate::conversation::{Conversation, Event, SessionChoice, TurnEnd, TurnError};
use crate::dispatch::mcp::Connections;
use crate::dispatch::{Approvals, Approver};
use crate::frontend::cli::{App, UsageError};
use crate::frontend::terminal;
use crate::host::Host;
use crate::memory::Closing;
use crate::model::{Model, Settings};
use crate::secrets::Redacted;
use crate::store::{Kind, Session};
use crate::system::{locked, read_text, wait};
use crate::transcript::Usage;

const TITLE_CHARS: usize = 60;
/// How often the times of running calls are redrawn.
const REDRAW_INTERVAL: Duration = Duration::from_millis(250);

pub struct Driver {
    pub(super) host: Arc<Host>,
    pub(super) settings: Settings,
    /// The session that `--session` or `--continue` chose.
    pub resumed: Option<Session>,
    pub(super) json: bool,
    flags: Flags,
    approvals: Arc<Approvals>,
    pub(super) progress: Arc<Progress>,
    /// What the user entered during a turn, and the model has not received yet.
    pub(super) typed_ahead: VecDeque<String>,
}

impl Driver {
    /// The most bytes of a prompt that comes through a pipe.
    pub const MAX_PROMPT_BYTES: u64 = 8 << 20;

    /// Checks the workspace, the model and the session before anything is stored or started.
    pub async fn new(app: &App, mut flags: Flags, kind: ProgressKind) -> anyhow::Result<Self> {
        let host = app.host()?;
        host.workspace.check()?;
        let has_person = stdin().is_terminal() && stderr().is_terminal();
        if has_person && kind == ProgressKind::Chat && flags.model.is_none() && host.config.model.is_none() {
            flags.model = Some(
                first_run::choose_model(&host.home, |name| flags.over(host.config.settings_for_model(name)))
                    .await?,
            );
        }
        let settings = flags.settings(&host)?.ask_server().await;
        let model = Model::new(settings.clone())?;
        if flags.limits().max_cost.is_some() && model.price().is_none() {
            return Err(UsageError(TurnError::NoPrice(model.name().into()).to_string()).into());
        }
        let resumed = flags.resumed(&host)?;
        let progress =
            Arc::new(Progress::new(if app.json { ProgressKind::Json } else { kind }, host.workspace.clone()));
        let person = has_person.then(|| {
            let approver = TerminalApprover::new(Arc::clone(&host.workspace), Arc::clone(&progress));
            Arc::new(approver) as Arc<dyn Approver>
        });
        let is_chat_on_terminal = person.is_some() && matches!(kind, ProgressKind::Chat);
        let usual = || if is_chat_on_terminal { usual_mode(&host) } else { Mode::Ask };
        let approvals = Arc::new(Approvals::new(flags.consent(&host, usual)?, person));
        let driver = Self {
            host,
            settings,
            resumed,
            json: app.json,
            flags,
            approvals,
            progress,
            typed_ahead: VecDeque::new(),
        };
        if let Some(assumption) = model.assumption() {
            terminal::note(&format!("note: {assumption}"));
        }
        driver.set_mode(driver.mode());
        Ok(driver)
    }

    pub(super) fn mode(&self) -> Mode {
        self.approvals.mode()
    }

    /// Also says what `auto` cannot enforce on this system.
    pub(super) fn set_mode(&self, mode: Mode) {
        self.approvals.set_mode(mode);
        if mode == Mode::Auto
            && let Some(gaps) = self.host.commands().support().gaps()
        {
            terminal::note(&format!("note: {gaps}"));
        }
    }

    /// Reads a prompt from a pipe. Undecodable bytes cause a warning, and the rest of the text is used.
    pub fn read_prompt(input: impl Read) -> anyhow::Result<String> {
        let text = read_text(input, Self::MAX_PROMPT_BYTES).map_err(|cause| match cause.kind() {
            ErrorKind::FileTooLarge => anyhow::anyhow!(
                "the prompt is over {} MiB; put the text in a file and name that instead",
                Self::MAX_PROMPT_BYTES >> 20
            ),
            _ => anyhow::anyhow!("cannot read the prompt: {cause}"),
        })?;
        if let Some(damage) = text.damage() {
            terminal::note(&format!("warning: the prompt is sent with gaps: {damage}"));
        }
        Ok(text.plain().trim_end().to_owned())
    }

    /// Connects the configured MCP servers, and names those that failed.
    pub async fn connect(&self) -> Connections {
        let connections = self.host.mcp_client().connect().await;
        connections.problems().iter().for_each(|problem| terminal::note(problem));
        connections
    }

    /// Opens `session`, or else a new one that is titled from `prompt`.
    pub fn open(&self, session: Option<Session>, prompt: &str) -> anyhow::Result<Conversation> {
        let _waits = wait::cancel_with(&CancellationToken::new(), self.flags.limits().timeout);
        let model = Model::new(self.settings.clone())?;
        let session = match session {
            Some(session) => SessionChoice::Resume(session),
            None => SessionChoice::New { kind: Kind::Chat, title: self.title(prompt) },
        };
        let conversation =
            Conversation::open(Arc::clone(&self.host), session, model, Arc::clone(&self.approvals))?;
        if self.json {
            terminal::json(&json!({"type": "session", "id": conversation.session().id}));
        }
        Ok(conversation)
    }

    fn title(&self, prompt: &str) -> Redacted {
        let redactor = self.host.secrets.redactor();
        // Redacted before it is cut, so that no half of a key remains.
        redactor.redact(&match &self.flags.title {
            Some(title) => terminal::one_line(&redactor.redact(title), title.len().max(TITLE_CHARS) * 2),
            None => terminal::one_line(redactor.redact(prompt).trim(), TITLE_CHARS),
        })
    }

    /// The flags that resume a session from the current folder, with the same model and approvals.
    pub fn resume_flags(&self, session: &Session) -> String {
        let (used, usual) = (&self.settings, self.host.config.settings_for_model(&self.settings.model));
        let root = self.host.workspace.root();
        let elsewhere = !std::env::current_dir().is_ok_and(|folder| folder == root);
        let other_model = self.host.config.model.as_deref() != Some(used.model.as_str());
        let window = used.context_window.filter(|_| used.context_window != usual.context_window);
        let mut line = format!("--session {}", session.id);
        for (flag, value) in [
            ("-C", elsewhere.then(|| root.display().to_string())),
            ("--model", other_model.then(|| used.model.clone())),
            ("--base-url", used.base_url.clone().filter(|_| used.base_url != usual.base_url)),
            ("--context-window", window.map(|size| size.to_string())),
        ] {
            if let Some(value) = value {
                let value = self.host.secrets.redact(&value);
                line += &format!(" {flag} {}", shlex::try_quote(value.as_str()).unwrap_or_default());
            }
        }
        match self.mode() {
            Mode::Auto if self.flags.yes => line += " --yes",
            mode if self.flags.mode.is_some() || self.flags.yes => line += &format!(" --mode {mode}"),
            _ => {}
        }
        for host in &self.flags.hosts {
            line += &format!(" --allow-host {}", shlex::try_quote(&host.to_string()).unwrap_or_default());
        }
        line
    }

    /// A function that renews the status line during a turn. It takes the usage of a new reply.
    fn status_updater(&self, conversation: &Conversation) -> Arc<dyn Fn(Option<Usage>) + Send + Sync> {
        if !self.progress.has_status_line() {
            return Arc::new(|_| {});
        }
        let (progress, approvals) = (Arc::clone(&self.progress), Arc::clone(&self.approvals));
        let status = Mutex::new(Status::of(&self.host, conversation));
        Arc::new(move |usage| {
            let mut status = locked(&status);
            status.add_reply(usage.unwrap_or_default());
            progress.set_status_line(status.line(approvals.mode()));
        })
    }

    /// Takes one turn and shows its progress.
    pub async fn turn(
        &mut self,
        conversation: &mut Conversation,
        prompt: &str,
        cancel: CancellationToken,
    ) -> anyhow::Result<TurnEnd> {
        let update_status = self.status_updater(conversation);
        update_status(None);
        self.progress.begin();
        let (progress, update) = (Arc::clone(&self.progress), Arc::clone(&update_status));
        let observer = Arc::new(move |event: Event| {
            match &event {
                Event::Reply { usage, .. } => update(Some(*usage)),
                // It may have started or stopped a background command.
                Event::CallFinished { .. } => update(None),
                _ => {}
            }
            progress.show(event);
        });
        let (steering, mut queued) = (conversation.steering.clone(), Vec::new());
        let mut turn = pin!(conversation.turn(prompt, self.flags.limits(), cancel.clone(), observer));
        let (mut redraws, mut key_polls) = (interval(REDRAW_INTERVAL), interval(KEY_POLL_INTERVAL));
        let end = loop {
            tokio::select! {
                biased;
                end = &mut turn => break end,
                _ = redraws.tick() => self.progress.tick(),
                _ = key_polls.tick() => match self.progress.read_keys() {
                    Some(UserAction::Steer(words)) => steering.add(words),
                    Some(UserAction::Queue(line)) => queued.push(line),
                    Some(UserAction::NextMode) => {
                        self.set_mode(self.mode().next());
                        update_status(None);
                    }
                    Some(UserAction::Stop) => cancel.cancel(),
                    None => {}
                },
            }
        };
        self.typed_ahead.extend(steering.take().into_iter().chain(queued));
        self.progress.end();
        if self.json {
            let (answer, stopped) = match &end {
                Ok(end) => (end.answer.as_str(), end.stopped.as_ref().map(ToString::to_string)),
                Err(error) => ("", Some(error.to_string())),
            };
            terminal::json(&json!({"type": "done", "answer": answer, "stopped": stopped}));
        }
        Ok(end?)
    }

    /// Closes a session whose conversation has been dropped. `reason` is `user` or `agent`.
    pub async fn close(
        &self,
        session: &Session,
        reason: &str,
        cancel: &CancellationToken,
    ) -> anyhow::Result<()> {
        let model = Some(self.settings.clone());
        let closing = Closing { reason: reason.into(), distiller: None, remember: true, model };
        let closed = cancel.run_until_cancelled(crate::memory::close(&self.host, session, closing)).await;
        let again = || format!("closing was interrupted; run `cofferdam sessions close {}`", session.id);
        terminal::note(&closed.with_context(again)??.to_string());
        Ok(())
    }
}
