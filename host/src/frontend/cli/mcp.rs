//! `mcp`: serves the tools on stdio, and edits the list of servers whose tools cofferdam uses.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use serde_json::json;

use super::{App, UsageError, terminal};
use crate::config::servers;
use crate::frontend::mcp::{self, ServeError};
use crate::system::NoticeSink;

#[derive(clap::Args)]
pub struct Args {
    /// Serve exactly these tools [default: those of installed plugins and configured servers, `retrieve`
    /// and `recall`]
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    tools: Vec<String>,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add the servers of an `mcpServers` JSON block to config.toml
    Add {
        /// The file that holds the block [default: stdin]
        file: Option<PathBuf>,
        /// Replace servers that have the same names
        #[arg(long)]
        replace: bool,
    },
    /// Remove a server from config.toml
    Remove {
        /// The server's name
        name: String,
    },
}

pub async fn run(args: Args, app: &App) -> anyhow::Result<ExitCode> {
    match args.action {
        None => serve(&args.tools, app).await?,
        Some(Action::Add { file, replace }) => {
            let block = read_block(file.as_deref())?;
            report(app, "added", &servers::add(&app.home()?, &block, replace)?);
        }
        Some(Action::Remove { name }) => {
            servers::remove(&app.home()?, &name)?;
            report(app, "removed", &[name]);
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn serve(tools: &[String], app: &App) -> anyhow::Result<()> {
    let named = tools.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect();
    if io::stdin().is_terminal() {
        terminal::note("Waiting for an MCP client on stdin. `cofferdam setup` connects an agent.");
    }
    let warn = |problem: &str| terminal::note(&terminal::safe(problem));
    let host = app.host_with(NoticeSink { show: Arc::new(terminal::note), reaches_user: false })?;
    match mcp::serve(host, named, super::interrupt(), warn).await {
        Err(error @ ServeError::UnknownTool(_)) => Err(UsageError(error.to_string()).into()),
        served => Ok(served?),
    }
}

fn read_block(file: Option<&Path>) -> anyhow::Result<String> {
    if super::input(file)?.is_terminal() {
        terminal::note("Paste the `mcpServers` block, then press Ctrl-D.");
    }
    super::input_text(file, servers::MAX_JSON_BYTES, "the `mcpServers` block")
}

fn report(app: &App, done: &str, names: &[String]) {
    if app.json {
        terminal::json(&json!({ done: names }));
    } else {
        names.iter().for_each(|name| terminal::line(&format!("{done} MCP server `{name}`")));
    }
}
