//! `plugin try`: runs a transformer or a distiller beside the present ones, and stores nothing.

mod recorded;
mod report;
mod transformer;

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use serde_json::json;

use super::report::installed_or_fetched;
use crate::access::{Grant, OutputScope};
use crate::frontend::cli::{App, UsageError, interrupt, status};
use crate::frontend::terminal;
use crate::host::Host;
use crate::memory::{self, MemoryError, Preview};
use crate::plugin::{Plugin, Scope, check_name};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  cofferdam plugin try ./tf-plan.wasm\n  \
    cofferdam plugin try ./tf-plan.wasm plan.txt --command 'terraform plan' --show")]
pub struct Args {
    /// An installed plugin, a name from `plugin search`, a file, an https:// URL, an oci:// reference, npm:PACKAGE
    /// or pypi:PACKAGE
    source: String,
    /// Outputs to shape [default: this workspace's recorded outputs, within the scope that it asks for]
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The command that printed the files [default: the first that its scope names]
    #[arg(long, value_name = "TEXT", requires = "files")]
    command: Option<String>,
    /// That command's exit code
    #[arg(long, value_name = "N", allow_negative_numbers = true, requires = "files")]
    exit_code: Option<i32>,
    /// Try it with this grant too. A distiller uses your model only with `--allow model`
    #[arg(long, value_name = "GRANT")]
    allow: Vec<Grant>,
    /// Try it under this name, with the settings of that name
    #[arg(long)]
    name: Option<String>,
    /// The chat for a distiller: an id, the start of one, or a title [default: the latest]
    #[arg(long)]
    session: Option<String>,
    /// Only the latest N recorded outputs
    #[arg(long, value_name = "N", conflicts_with = "files")]
    limit: Option<usize>,
    /// The most rows in each list of the report
    #[arg(long, value_name = "N", default_value_t = 20)]
    lines: usize,
    /// Also print each output that it would win, as the model sees it now and as it would
    #[arg(long)]
    show: bool,
}

pub async fn run(args: Args, app: &App) -> Result<ExitCode> {
    let host = app.host()?;
    let plugin = Arc::new(candidate(&host, &args).await?);
    let (is_transformer, is_distiller) = (plugin.contents.transformer, plugin.contents.distiller);
    let name = &plugin.name;
    ensure!(
        is_transformer || is_distiller,
        "`{name}` has only tools, and `plugin try` runs transformers and distillers; `cofferdam plugin inspect` shows its tools"
    );
    ensure!(
        is_transformer || args.files.is_empty(),
        UsageError(format!(
            "`{name}` is a distiller, which reads a chat and no file; `--session` chooses the chat"
        ))
    );
    ensure!(
        is_distiller || args.session.is_none(),
        UsageError(format!("`--session` chooses the chat for a distiller, and `{name}` is a transformer"))
    );
    let (mut result, mut is_complete) = (json!({ "plugin": name, "digest": plugin.digest }), true);
    if is_transformer && args.session.is_none() || !args.files.is_empty() {
        let trial = transformer::compare(&host, &plugin, &args, &interrupt()).await?;
        is_complete = !trial.interrupted;
        if app.json {
            result["transformer"] = json!(trial);
        } else {
            terminal::block(&report::transformer(name, &trial, args.lines));
        }
    }
    if is_complete && is_distiller && (args.files.is_empty() || args.session.is_some()) {
        match distill(&host, &plugin, args.session.as_deref()).await {
            Ok(preview) if app.json => result["distiller"] = json!(preview),
            Ok(preview) => terminal::block(&report::distiller(name, &preview)),
            Err(error) if is_transformer && matches!(error.downcast_ref(), Some(MemoryError::NoChat)) => {
                terminal::note("note: its distiller was not tried, as this workspace has no chat");
            }
            Err(error) => return Err(error),
        }
    }
    if app.json {
        terminal::json(&result);
    } else {
        terminal::line("Nothing was installed, stored or changed.");
    }
    Ok(status(is_complete))
}

/// The plugin to try. Of the grants that it asks for, it gets only `rewrite` and `shape:`, which affect nothing
/// but the report.
async fn candidate(host: &Host, args: &Args) -> Result<Plugin> {
    args.name.as_deref().map(check_name).transpose()?;
    let (mut plugin, is_installed) = installed_or_fetched(host, &args.source, args.name.as_deref()).await?;
    let name = &plugin.name;
    if is_installed {
        ensure!(
            args.name.is_none(),
            UsageError(format!("`--name` is for a source, and `{name}` is installed"))
        );
    } else if host.plugins.get(name).is_ok_and(|other| other.scope == Scope::Bundled) {
        bail!("a bundled plugin is named `{name}`; `--name` tries this one under another name");
    } else {
        check_name(name).map_err(|cause| anyhow::anyhow!("{cause} (`--name` sets another)"))?;
    }
    let asked = plugin.contents.asked_grants().into_iter();
    let harmless = asked.filter(|grant| matches!(grant, Grant::Rewrite | Grant::Shape(_)));
    for grant in harmless.chain(args.allow.iter().cloned()) {
        if !plugin.grants.allow.contains(&grant) {
            plugin.grants.allow.push(grant);
        }
    }
    // A file that the user names is in scope.
    if plugin.grants.scopes().next().is_none() || !args.files.is_empty() {
        plugin.grants.allow.push(Grant::Shape(OutputScope::All));
    }
    plugin.grants.unapproved.clear();
    Ok(Plugin { disabled: false, ..plugin })
}

async fn distill(host: &Arc<Host>, plugin: &Arc<Plugin>, session: Option<&str>) -> Result<Preview> {
    let store = host.existing_store()?.ok_or(MemoryError::NoChat)?;
    let session = match session {
        Some(name) => store.find_session(host.workspace.key(), Some(name))?,
        None => memory::latest_chat(host)?,
    };
    if plugin.contents.asked_grants().contains(&Grant::Model) && !plugin.grants.has(&Grant::Model) {
        terminal::note(
            "note: it asks for `model`, and runs without; `--allow model` lets it use your model, at your cost",
        );
    }
    Ok(memory::preview(host, &session, plugin).await?)
}
