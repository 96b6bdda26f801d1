//! The flags that `run` and `chat` share, and the model, limits and session that they choose.

use std::time::Duration;

use anyhow::Context as _;

use crate::access::{HostPattern, Mode};
use crate::conversation::{TurnLimits, find_latest_chat, find_named};
use crate::dispatch::Consent;
use crate::frontend::cli::UsageError;
use crate::frontend::terminal;
use crate::host::Host;
use crate::model::Settings;
use crate::store::Session;

const NO_MODEL: &str = "no model is set. Pass `--model PROVIDER/NAME`, or keep one with \
    `cofferdam config set model PROVIDER/NAME`:\n  \
    anthropic/NAME   with ANTHROPIC_API_KEY set\n  \
    openai/NAME      with OPENAI_API_KEY set\n  \
    gemini/NAME      with GEMINI_API_KEY set; `cofferdam models` lists these and more\n  \
    ollama/NAME      a local model; no key\n  \
    compatible/NAME  any Chat Completions server, with `--base-url http://HOST/v1`";

#[derive(Default, clap::Args)]
pub struct Flags {
    /// The model; default: `model` in the config
    #[arg(long, value_name = "PROVIDER/NAME")]
    pub(super) model: Option<String>,
    /// The address of the model's server
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// Resume a session, by its id, the start of its id or its title
    #[arg(long)]
    session: Option<String>,
    /// Resume this workspace's latest chat
    #[arg(long = "continue", conflicts_with = "session")]
    latest: bool,
    /// The title of the new session; default: the start of the first prompt
    #[arg(long, value_name = "TEXT", conflicts_with_all = ["session", "latest"])]
    pub(super) title: Option<String>,
    /// What runs without a question; default: `mode` in the config, else ask, or auto for a chat where that is safe
    #[arg(long, ignore_case = true)]
    pub(super) mode: Option<Mode>,
    /// Mode auto, and also approve MCP servers' tools and what a plugin was granted by name
    #[arg(long, short)]
    pub(super) yes: bool,
    /// Let commands and `fetch` contact a host, such as example.com, '*.example.com' or 127.0.0.1:5432
    #[arg(long = "allow-host", value_name = "HOST[:PORT]", value_delimiter = ',', value_parser = |host: &str| host.trim().parse::<HostPattern>())]
    pub(super) hosts: Vec<HostPattern>,
    /// Stop a turn after this many model requests
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    max_steps: Option<u32>,
    /// Stop a turn after it has used this many tokens
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    max_tokens: Option<u64>,
    /// Stop a turn after it has cost this much, in dollars or the currency of your own prices
    #[arg(long, value_name = "AMOUNT", value_parser = amount)]
    max_cost: Option<f64>,
    /// Stop a turn after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// The tokens that the model's window holds
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    context_window: Option<u32>,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse::<f64>().ok().filter(|seconds| *seconds > 0.0 && *seconds <= 1e6);
    seconds.map(Duration::from_secs_f64).ok_or("give a number above 0, and 1000000 at most")
}

fn amount(text: &str) -> Result<f64, &'static str> {
    let amount = text.trim().trim_start_matches('$').parse::<f64>().ok();
    amount.filter(|amount| *amount > 0.0 && amount.is_finite()).ok_or("give a number above 0, such as 0.50")
}

/// The mode of a chat with a person to ask: `auto`, where the system can confine commands.
pub fn usual_mode(host: &Host) -> Mode {
    if host.commands().support().is_isolated() { Mode::Auto } else { Mode::Ask }
}

impl Flags {
    pub fn settings(&self, host: &Host) -> anyhow::Result<Settings> {
        Ok(self.over(match &self.model {
            Some(name) => host.config.settings_for_model(name),
            None => host.config.model_settings().context(NO_MODEL)?,
        }))
    }

    pub(super) fn over(&self, mut settings: Settings) -> Settings {
        settings.base_url = self.base_url.clone().or(settings.base_url);
        settings.context_window = self.context_window.or(settings.context_window);
        settings
    }

    /// `usual` gives the mode when neither a flag nor the config does.
    pub fn consent(&self, host: &Host, usual: impl FnOnce() -> Mode) -> Result<Consent, UsageError> {
        if let Some(mode) = self.mode.filter(|mode| self.yes && *mode != Mode::Auto) {
            return Err(UsageError(format!(
                "--yes means `--mode auto`, so it cannot go with `--mode {mode}`"
            )));
        }
        let mode = self.mode.or(self.yes.then_some(Mode::Auto)).or(host.config.mode).unwrap_or_else(usual);
        Ok(Consent { yes: self.yes, hosts: self.hosts.clone(), ..Consent::of(mode) })
    }

    pub fn names_session(&self) -> bool {
        self.session.is_some() || self.latest || self.title.is_some()
    }

    pub fn limits(&self) -> TurnLimits {
        TurnLimits {
            max_steps: self.max_steps,
            max_tokens: self.max_tokens,
            max_cost: self.max_cost,
            timeout: self.timeout,
        }
    }

    /// The session to resume, if the flags name one.
    pub fn resumed(&self, host: &Host) -> anyhow::Result<Option<Session>> {
        if let Some(name) = &self.session {
            let session = find_named(host.store()?, &host.workspace, name)?;
            if session.workspace != host.workspace.key() {
                let (id, own) = (&session.id, &session.workspace);
                terminal::note(&format!(
                    "note: session {id} belongs to `{own}`, which is gone; it goes on in this workspace"
                ));
            }
            return Ok(Some(session));
        }
        let latest = find_latest_chat(host.store()?, &host.workspace)?;
        if latest.is_none() {
            crate::frontend::cli::sessions::attach::hint_if_renamed(host)?;
        }
        if !self.latest {
            return Ok(None);
        }
        latest.context("this workspace has no chat yet; leave out `--continue` to start one").map(Some)
    }
}
