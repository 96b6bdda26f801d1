//! `mcp`: serves the tools on stdio, and edits the list of servers whose tools cofferdam uses.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use serde_json::json;

use super::{App, UsageError, terminal};
use crate::access::Grant;
use crate::config::{McpServer, servers};
use crate::dispatch::mcp::{forget_download, remove_server_files};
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
        /// Replace servers that have the same names. Each keeps its grants, unless new ones are given
        #[arg(long)]
        replace: bool,
        /// Confine each server that has a command, and grant it this: read:PATH, write:PATH, net:HOST or env:NAME
        #[arg(long, value_name = "GRANT")]
        allow: Vec<Grant>,
        /// Confine each server that has a command, also with no --allow
        #[arg(long)]
        confined: bool,
    },
    /// Remove a server from config.toml, with the home folders that it had while confined
    Remove {
        /// The server's name
        name: String,
    },
}

pub async fn run(args: Args, app: &App) -> anyhow::Result<ExitCode> {
    match args.action {
        None => serve(&args.tools, app).await?,
        Some(Action::Add { file, replace, allow, confined }) => {
            let (home, mut new) = (app.home()?, servers::parse(&read_block(file.as_deref())?)?);
            let confines = confined || !allow.is_empty();
            if confines && new.iter().all(|(_, server)| server.command.is_none()) {
                return Err(UsageError("only a server with a `command` can be confined".into()).into());
            }
            for (name, server) in new.iter_mut().filter(|(_, server)| server.command.is_some()) {
                if confines {
                    server.grants.get_or_insert_default().extend(allow.iter().cloned());
                } else if server.grants.is_none() {
                    server.grants = match servers::current_grants(&home, name)? {
                        None => offer_confinement(name, server)?,
                        kept => kept,
                    };
                }
            }
            servers::add(&home, &new, replace)?;
            new.iter().for_each(|(name, _)| forget_download(&home, name));
            report(app, "added", &new.iter().map(|(name, _)| name.clone()).collect::<Vec<_>>());
            for (name, server) in new.iter().filter(|(_, server)| server.command.is_some()) {
                terminal::note(&terminal::safe(&format!("`{name}` is {}", confinement(server))));
            }
        }
        Some(Action::Remove { name }) => {
            servers::remove(&app.home()?, &name)?;
            remove_server_files(&app.home()?, &name)?;
            report(app, "removed", &[name]);
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Whether a server is confined and to what, in words that follow its name.
pub fn confinement(server: &McpServer) -> String {
    match server.grants.as_deref() {
        None if server.command.is_none() => "remote".into(),
        None => "not confined: it runs with all your rights. `grants` in its config, or `mcp add --allow`, confines it".into(),
        Some([]) => "confined, with no files and no network".into(),
        Some(grants) => format!("confined to {}", grants.iter().map(Grant::to_string).collect::<Vec<_>>().join(", ")),
    }
}

/// On a terminal, asks whether to confine a server and with which grants. The folders in its arguments are proposed.
fn offer_confinement(name: &str, server: &McpServer) -> anyhow::Result<Option<Vec<Grant>>> {
    let Some(answer) =
        terminal::ask(&format!("Run `{name}` confined to the files and hosts that you grant? [Y/n]"))?
    else {
        return Ok(None);
    };
    if answer.to_lowercase().starts_with('n') {
        return Ok(None);
    }
    let paths = server.args.iter().map(|arg| arg.replace("${workspaceFolder}", "."));
    let folders = paths.filter(|path| path != "/" && crate::system::expand_home(path).is_dir());
    let proposed: Vec<_> = folders.map(|path| format!("write:{path}")).collect();
    let proposed = shlex::try_join(proposed.iter().map(String::as_str))?;
    loop {
        let default = if proposed.is_empty() { "none" } else { &proposed };
        let answer =
            terminal::ask(&format!("Its grants, such as `read:. net:api.example.com` [{default}]:"))?
                .unwrap_or_default();
        let words =
            shlex::split(if answer.is_empty() { default } else { &answer }).unwrap_or(vec![answer.clone()]);
        match words
            .iter()
            .filter(|word| *word != "none")
            .map(|word| word.trim_end_matches(',').parse())
            .collect()
        {
            Ok(grants) => return Ok(Some(grants)),
            Err(cause) => terminal::note(&terminal::safe(&format!("{cause}"))),
        }
    }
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
