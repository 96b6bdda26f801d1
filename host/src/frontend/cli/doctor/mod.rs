//! `doctor`: what works on this machine, and what to do about the rest.

mod model;

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Result, anyhow, bail, ensure};
use serde::Serialize;
use serde_json::json;

use super::{App, status, terminal};
use crate::dispatch::Context;
use crate::host::Host;
use crate::sandbox::remove_damaged_code;
use crate::store::{Store, StoreError};
use crate::system::{Home, file_error, is_on_network, private_folder, quantity};
use crate::transcript::{Arguments, ToolCall};

#[derive(clap::Args)]
pub struct Args {
    /// Set damaged outputs aside, and replace a damaged store with what can be read of it. The damaged files are
    /// kept. End other cofferdam processes first
    #[arg(long)]
    repair: bool,
    /// Check only the model: send it one small request with a tool. Default: `model` in the config
    #[arg(long, value_name = "PROVIDER/NAME", num_args = 0..=1, conflicts_with = "repair")]
    model: Option<Option<String>>,
    /// The address of the model's server
    #[arg(long, value_name = "URL", requires = "model")]
    base_url: Option<String>,
}

#[derive(Serialize)]
struct Check {
    name: String,
    /// `ok`, `warning` or `failed`.
    status: &'static str,
    detail: String,
}

#[derive(Default)]
struct Checks(Vec<Check>);

impl Checks {
    fn add(&mut self, name: &str, otherwise: &'static str, found: Result<String>) {
        let (status, detail) =
            found.map_or_else(|error| (otherwise, format!("{error:#}")), |detail| ("ok", detail));
        self.0.push(Check { name: name.into(), status, detail });
    }
}

pub async fn run(args: Args, app: &App) -> Result<ExitCode> {
    let mut checks = Checks::default();
    if args.model.is_none() {
        checks.add("home", "failed", folders(&app.home()?));
    }
    match (app.host(), args.model) {
        (Ok(host), Some(name)) => model::try_out(&host, name, args.base_url, &mut checks).await,
        (Ok(host), None) => examine(&host, args.repair, &mut checks).await,
        (Err(error), _) => checks.add("config", "failed", Err(error)),
    }
    if app.json {
        terminal::json(&checks.0);
    } else {
        let rows =
            checks.0.iter().map(|check| vec![check.status.into(), check.name.clone(), check.detail.clone()]);
        terminal::out(&terminal::table(&[], rows.collect()));
    }
    Ok(status(checks.0.iter().all(|check| check.status != "failed")))
}

async fn examine(host: &Arc<Host>, repair: bool, checks: &mut Checks) {
    checks.add("config", "failed", Ok(host.home.config_file().display().to_string()));
    checks.add("workspace", "warning", workspace(host));
    checks.add("model", "warning", model::describe(host));
    if repair && let Some(repaired) = repair_store(host).transpose() {
        checks.add("repair", "failed", repaired);
    }
    // Rebuild first: the store's integrity check covers the index, and would report damage that the rebuild
    // repairs.
    let rebuilt =
        crate::memory::rebuild_index(host).map(|count| format!("rebuilt: {}", quantity(count, "passage")));
    checks.add("store", "failed", store(host));
    checks.add("search index", "failed", rebuilt.map_err(Into::into));
    checks.add("stored outputs", "failed", outputs(host, repair));
    checks.add("cache", "failed", Ok(cache(host)));
    checks.add("plugins", "failed", plugins(host).await);
    for fault in host.plugins.faults().unwrap_or_default() {
        checks.add("plugins", "warning", Err(anyhow!(fault)));
    }
    for entry in crate::config::servers::all(&host.home, &host.config) {
        let found = entry.map_err(|problem| anyhow!(problem)).and_then(|(name, server)| {
            let said = terminal::safe(&format!("`{name}` is {}", super::mcp::confinement(&server)));
            if server.command.is_some() && server.grants.is_none() { Err(anyhow!(said)) } else { Ok(said) }
        });
        checks.add("MCP server", "warning", found);
    }
    let support = host.commands().support();
    let namespaces = support
        .advice()
        .map_or(Ok("commands get namespaces of their own".into()), |advice| Err(anyhow!(advice)));
    checks.add("confinement", "warning", namespaces);
    for (feature, present) in support.features() {
        checks.add(
            "confinement",
            "warning",
            if present { Ok(feature.into()) } else { Err(anyhow!("missing: {feature}")) },
        );
    }
    if host.workspace.check().is_ok() {
        checks.add("commands", "failed", command(host).await);
    }
}

fn folders(home: &Home) -> Result<String> {
    let found = home.owned_by_others();
    if let Some(first) = found.first() {
        let folders = [&home.root, &home.cache].map(|folder| folder.to_string_lossy());
        bail!(
            "another user owns {}, such as `{}`, so writes there fail; this happens after `sudo cofferdam`. \
             As the home's user, run: sudo chown -R \"$(id -un)\" {}",
            quantity(found.len(), "path"),
            first.display(),
            shlex::try_join(folders.iter().map(|folder| &**folder))?
        );
    }
    Ok(format!("{} (cache: {})", home.root.display(), home.cache.display()))
}

fn workspace(host: &Host) -> Result<String> {
    host.workspace.check()?;
    ensure!(
        host.project.trusted,
        "its cofferdam.toml or cofferdam.lock is not trusted; review it with `cofferdam trust`"
    );
    Ok(host.workspace.key().into())
}

fn store(host: &Host) -> Result<String> {
    host.store()?.check_integrity()?;
    let mode = if is_on_network(&host.home.root) {
        "; it is on a network file system, so it uses a slower, safe journal"
    } else {
        ""
    };
    Ok(format!("passes SQLite's integrity check{mode}"))
}

/// `None` when the store needs no more than a new search index.
fn repair_store(host: &Host) -> Result<Option<String>> {
    let checked = Store::open(&host.home).and_then(|store| {
        let _ = store.rebuild_passages();
        store.check_integrity()
    });
    if !matches!(checked, Err(StoreError::Damaged { .. })) {
        return Ok(None);
    }
    let saved = Store::salvage(&host.home, host.workspace.key())?;
    Ok(Some(format!(
        "saved {}, {} and {}; the damaged store is kept as `{}`",
        quantity(saved.sessions, "session"),
        quantity(saved.messages, "message"),
        quantity(saved.calls, "call"),
        saved.damaged.display()
    )))
}

fn outputs(host: &Host, repair: bool) -> Result<String> {
    let (store, mut damaged) = (host.store()?, Vec::new());
    let all = store.stored_artifacts()?;
    for output in &all {
        if let Err(StoreError::DamagedOutput { handle, path, .. }) = store.open_artifact(&output.handle, None)
        {
            damaged.push((handle, path));
        }
    }
    let handles: Vec<_> = damaged.iter().map(|(handle, _)| handle.clone()).collect();
    if handles.is_empty() {
        return Ok(format!("all {} are whole", all.len()));
    }
    ensure!(
        repair,
        "missing or damaged: {}; `cofferdam doctor --repair` sets them aside",
        handles.join(", ")
    );
    let folder = host.home.root.join("damaged");
    private_folder(&folder)?;
    for (handle, path) in damaged.iter().filter(|(_, path)| path.exists()) {
        std::fs::rename(path, folder.join(handle)).map_err(file_error("move", path))?;
    }
    store.remove_artifacts(&handles)?;
    Ok(format!("gave up {}; what is left of them is in `{}`", handles.join(", "), folder.display()))
}

fn cache(host: &Host) -> String {
    match remove_damaged_code(&host.home.cache) {
        0 => "all compiled code is whole".into(),
        count => format!("removed {} of damaged code, which is compiled again", quantity(count, "file")),
    }
}

async fn plugins(host: &Host) -> Result<String> {
    let mut all = host.plugins.all()?;
    all.retain(|plugin| !plugin.disabled);
    for plugin in &all {
        host.plugins.guest(plugin).await?;
    }
    let allocator = if host.plugins.sandbox()?.is_pooled() {
        "the pooling allocator"
    } else {
        "the slower allocator, as the pool could not be reserved"
    };
    Ok(format!("all {} load, on {allocator}", all.len()))
}

async fn command(host: &Arc<Host>) -> Result<String> {
    let context: Arc<Context> = Arc::new(host.context(None)?);
    let arguments = json!({ "command": "true", "read_only": true });
    let arguments = Arguments::from_value(arguments, &host.secrets.redactor());
    let outcome = host.dispatcher.submit(&context, ToolCall::new("shell", arguments)).await;
    ensure!(outcome.ok(), "{}", outcome.record.result);
    Ok(if host.commands().support().confines() {
        "run confined"
    } else {
        "run UNCONFINED on this system, so each needs its own approval"
    }
    .into())
}
