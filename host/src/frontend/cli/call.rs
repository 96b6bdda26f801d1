//! `call` and `batch`: runs tool calls that the user wrote, with no model.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, bail};
use futures::StreamExt;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{App, UsageError, input_text, interrupt, note_untrusted, status, terminal};
use crate::dispatch::mcp::Connections;
use crate::dispatch::{Context, Outcome};
use crate::host::Host;
use crate::system::clip_lines;
use crate::transcript::{Arguments, ToolCall};

/// About a million short calls.
const MAX_BATCH_BYTES: u64 = 64 << 20;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  cofferdam call search pattern='fn main' glob='*.rs'\n  cofferdam call shell --args '{\"command\": \"ls\", \"read_only\": true}'"
)]
pub struct One {
    /// A name from `cofferdam tools`
    tool: String,
    /// Arguments; a value is read as JSON unless the tool takes text there
    #[arg(value_name = "KEY=VALUE")]
    pairs: Vec<String>,
    /// Arguments as a JSON object
    #[arg(long, value_name = "JSON")]
    args: Option<String>,
}

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  echo '{\"tool\": \"read\", \"args\": {\"path\": \"README.md\"}}' | cofferdam batch"
)]
pub struct Batch {
    /// One {"tool", "args"} object a line [default: stdin]
    file: Option<PathBuf>,
}

pub async fn one(args: One, app: &App) -> Result<ExitCode> {
    let mut arguments: Map<String, Value> = match &args.args {
        Some(text) => serde_json::from_str(&crate::system::json::with_whole_characters(text))
            .map_err(|cause| UsageError(format!("--args is not a JSON object: {cause}")))?,
        None => Map::new(),
    };
    let (host, servers) = prepare(app, [args.tool.as_str()]).await?;
    let schema = host.catalog.tool(&args.tool)?.map(|tool| tool.schema).unwrap_or_default();
    for pair in &args.pairs {
        let Some((key, text)) = pair.split_once('=') else {
            bail!(UsageError(format!("`{pair}` is not KEY=VALUE")))
        };
        let kind = &schema["properties"][key]["type"];
        let takes_text =
            kind == "string" || kind.as_array().is_some_and(|kinds| kinds.contains(&json!("string")));
        let typed = serde_json::from_str(text).ok().filter(|_| !takes_text);
        arguments.insert(key.into(), typed.unwrap_or_else(|| text.into()));
    }
    let calls = [ToolCall::new(args.tool, Arguments::from_value(arguments.into(), &host.secrets.redactor()))];
    run(&host, servers, calls, |outcome, start| {
        if app.json {
            terminal::json(&result(outcome, start));
        } else {
            terminal::block(&outcome.record.result);
        }
    })
    .await
}

pub async fn batch(args: Batch, app: &App) -> Result<ExitCode> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Line {
        tool: String,
        args: Option<Box<serde_json::value::RawValue>>,
    }
    let text = input_text(args.file.as_deref(), MAX_BATCH_BYTES, "the batch")?;
    let mut calls = Vec::new();
    for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
        let bad = |cause| {
            UsageError(format!(
                "line {number} is not a {{\"tool\", \"args\"}} object, so nothing was run: {cause}"
            ))
        };
        calls.push(
            serde_json::from_str::<Line>(&crate::system::json::with_whole_characters(line))
                .map_err(|cause| bad(clip_lines(cause)))?,
        );
    }
    drop(text);
    let (host, servers) = prepare(app, calls.iter().map(|line| line.tool.as_str())).await?;
    // Each call's arguments are parsed only when it starts, as a parsed batch would be many times larger.
    let calls = calls.into_iter().map(|Line { tool, args }| {
        ToolCall::new(
            tool,
            Arguments::parse(args.as_ref().map_or("{}", |args| args.get()), &host.secrets.redactor()),
        )
    });
    run(&host, servers, calls, |outcome, start| terminal::json(&result(outcome, start))).await
}

/// Opens the host. MCP servers are started only when a tool is not a plugin's.
async fn prepare<'a>(
    app: &App,
    tools: impl IntoIterator<Item = &'a str>,
) -> Result<(Arc<Host>, Option<Connections>)> {
    let host = app.host()?;
    host.workspace.check()?;
    note_untrusted(&host);
    // The engine starts on another core while this thread opens the store. A failure shows at the first call.
    let plugins = host.plugins.clone();
    tokio::spawn(async move { _ = plugins.sandbox() });
    for tool in tools.into_iter().collect::<std::collections::BTreeSet<_>>() {
        if host.catalog.tool(tool)?.is_none() {
            let servers = host.mcp_client().connect().await;
            servers.problems().iter().for_each(|problem| terminal::note(problem));
            return Ok((host, Some(servers)));
        }
    }
    Ok((host, None))
}

async fn run(
    host: &Arc<Host>,
    servers: Option<Connections>,
    calls: impl IntoIterator<Item = ToolCall>,
    print: impl Fn(&Outcome, Instant),
) -> Result<ExitCode> {
    let context = Arc::new(Context { cancel: interrupt(), ..host.context(None)? });
    let (start, mut all_ok, mut unrecorded) = (Instant::now(), true, None);
    let mut outcomes = host.dispatcher.submit_all(&context, calls);
    while let Some(outcome) = outcomes.next().await {
        print(&outcome, start);
        all_ok &= outcome.ok();
        unrecorded = unrecorded.or(outcome.store_error);
    }
    if let Some(servers) = servers {
        servers.close().await;
    }
    if let Some(cause) = unrecorded {
        bail!("a call could not be recorded: {cause}");
    }
    Ok(status(all_ok))
}

fn result(outcome: &Outcome, start: Instant) -> Value {
    let ms = |time: Instant| time.saturating_duration_since(start).as_micros() as f64 / 1000.0;
    let record = &outcome.record;
    json!({ "ok": outcome.ok(), "text": record.result, "handle": record.shaping.handle, "start_ms": ms(outcome.started), "end_ms": ms(outcome.ended) })
}
