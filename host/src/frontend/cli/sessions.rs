//! `cofferdam sessions`: lists, shows, closes, exports, imports, attaches and deletes sessions.

pub mod attach;
mod export;
mod show;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

pub use show::list;

use super::{App, UsageError, terminal};
use crate::host::Host;
use crate::memory::transfer::{self, Agent};
use crate::memory::{self, Closed, Closing, Idle};
use crate::store::{Kind, Session};
use crate::system::time;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List this workspace's sessions, the latest first
    List {
        /// List those of every workspace
        #[arg(long)]
        all: bool,
    },
    /// Print a session's transcript, its calls and how it closed
    Show {
        /// An id, the start of one, or a title; the latest session by default
        session: Option<String>,
    },
    /// Close a chat into a digest, and queue its summary for the main session
    Close {
        /// An id, the start of one, or a title; the latest chat by default
        session: Option<String>,
        #[command(flatten)]
        options: CloseOptions,
    },
    /// Close the chats that have not been used for some days, oldest first
    CloseIdle {
        /// The kind of session to close: chat, job or fork
        #[arg(long, default_value = "chat", value_parser = str::parse::<Kind>)]
        kind: Kind,
        /// How many days without a message make a session idle
        #[arg(long, default_value = "7", value_parser = days)]
        days: f64,
        /// Leave sessions last used before this date, time or age, such as 2026-01-31 or 30d
        #[arg(long, value_name = "WHEN", value_parser = time::parse_since)]
        since: Option<i64>,
        /// Close at most this many
        #[arg(long, value_name = "N")]
        limit: Option<usize>,
        #[command(flatten)]
        options: CloseOptions,
    },
    /// Write sessions as JSON Lines, with their calls, digests and stored outputs
    Export {
        /// The latest session by default
        #[arg(value_name = "SESSION")]
        sessions: Vec<String>,
        /// Export every session of this workspace
        #[arg(long, conflicts_with = "sessions")]
        all: bool,
        /// The file to write, or - for standard output, which is the default
        #[arg(long, short, value_name = "PATH")]
        output: Option<PathBuf>,
    },
    /// Read an export, JSON Lines of {"session","time","role","content"}, or another agent's sessions
    Import {
        /// Standard input by default; with --from, files or folders, and the agent's own by default
        #[arg(value_name = "FILE")]
        files: Vec<PathBuf>,
        /// Read this agent's session files
        #[arg(long, value_name = "AGENT", ignore_case = true)]
        from: Option<Agent>,
    },
    /// Give this workspace the history of its folder's old path, after a rename or a move
    Attach {
        #[arg(value_name = "OLD_PATH")]
        old: PathBuf,
    },
    /// Delete a session, its index entries, its undo history and the stored outputs that only it made
    Delete {
        /// An id, the start of one, or a title
        session: String,
    },
}

#[derive(clap::Args)]
struct CloseOptions {
    /// The plugin that writes the digest; by default `summarise` with a model, else `extract`
    #[arg(long, value_name = "NAME")]
    distiller: Option<String>,
    /// Queue the summary, but write no digest and keep the chat out of recall
    #[arg(long)]
    no_memory: bool,
    /// The model that the distiller may ask
    #[arg(long, value_name = "PROVIDER/NAME")]
    model: Option<String>,
    /// The address of the model's server
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
}

impl CloseOptions {
    fn closing(self, host: &Host, reason: &str) -> anyhow::Result<Closing> {
        let mut model = self
            .model
            .map(|name| host.config.settings_for_model(&name))
            .or_else(|| host.config.model_settings());
        match &mut model {
            Some(settings) if self.base_url.is_some() => settings.base_url = self.base_url,
            None if self.base_url.is_some() => {
                return Err(UsageError("`--base-url` needs a model; add `--model`".into()).into());
            }
            _ => {}
        }
        Ok(Closing { reason: reason.into(), distiller: self.distiller, remember: !self.no_memory, model })
    }
}

fn days(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|days: &f64| *days >= 0.0).ok_or("give a number of days, 0 or more")
}

pub async fn run(args: Args, app: &App) -> anyhow::Result<ExitCode> {
    let host = app.host()?;
    match args.command {
        Command::List { all } => show::sessions(&host, all, app.json)?,
        Command::Show { session } => {
            show::session(host.store()?, &find(&host, session.as_deref())?, app.json)?
        }
        Command::Close { session, options } => {
            let session = match session {
                Some(name) => find(&host, Some(&name))?,
                None => memory::latest_chat(&host)?,
            };
            report(&memory::close(&host, &session, options.closing(&host, "user")?).await?, app.json);
        }
        Command::CloseIdle { kind, days, since, limit, options } => {
            return close_idle(&host, Idle { kind, days, since, limit }, options, app.json).await;
        }
        Command::Export { sessions, all, output } => export::run(&host, &sessions, all, output.as_deref())?,
        Command::Import { files, from } => {
            let imported = match from {
                Some(agent) => transfer::import_from(&host, agent, &files)?,
                None if files.is_empty() => transfer::import(&host, &["-".into()])?,
                None => transfer::import(&host, &files)?,
            };
            imported.warnings.iter().for_each(|warning| terminal::note(&format!("warning: {warning}")));
            report(&imported, app.json);
        }
        Command::Attach { old } => attach::run(&host, &old, app.json)?,
        Command::Delete { session } => {
            let session = find(&host, Some(&session))?;
            let messages = host.store()?.messages(session.key)?;
            let deleted = transfer::delete(&host, &session)?;
            super::chat::forget_prompts(&host.home, &messages)?;
            report(&deleted, app.json)
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn find(host: &Host, name: Option<&str>) -> anyhow::Result<Session> {
    Ok(host.store()?.find_session(host.workspace.key(), name)?)
}

fn report(result: &(impl serde::Serialize + std::fmt::Display), json: bool) {
    if json {
        terminal::json(result);
    } else {
        terminal::line(&result.to_string());
    }
}

async fn close_idle(
    host: &Arc<Host>,
    idle: Idle,
    options: CloseOptions,
    json: bool,
) -> anyhow::Result<ExitCode> {
    let results = memory::close_idle(host, idle, &options.closing(host, "idle")?).await?;
    let closed: Vec<&Closed> = results.iter().flatten().collect();
    for error in results.iter().filter_map(|result| result.as_ref().err()) {
        terminal::note(&format!("error: {error}"));
    }
    if json {
        terminal::json(&closed);
    } else if results.is_empty() {
        terminal::note("no session is idle");
    } else {
        closed.iter().for_each(|closed| terminal::line(&closed.to_string()));
    }
    Ok(super::status(closed.len() == results.len()))
}
