//! `plugin log`: what plugins did as tools, transformers and distillers.

use std::cmp::Reverse;

use serde_json::{Value, json};

use crate::access::PluginKind;
use crate::frontend::cli::App;
use crate::frontend::cli::compression::transformer_table;
use crate::frontend::terminal;
use crate::ledger::{Ledger, TransformerRun, TransformerTotals};
use crate::plugin::install::plain;
use crate::store::{AttemptOutcome, CallRecord, DistillerRun};

/// One thing that a plugin did.
struct LogEntry {
    time: i64,
    plugin: String,
    kind: PluginKind,
    /// What follows the plugin's name in the first line.
    heading: String,
    /// Further lines: a label and a text.
    details: Vec<(&'static str, String)>,
    printed: String,
    /// The fields of `--json` that depend on the kind.
    fields: Value,
}

pub fn run(name: Option<&str>, limit: u32, app: &App) -> anyhow::Result<()> {
    let host = app.host()?;
    let store = host.store()?;
    let mut entries: Vec<_> = store.plugin_calls(name, limit)?.iter().map(tool_entry).collect();
    let is_wanted = |plugin: &str| name.is_none_or(|name| name == plugin);
    let ledger =
        store.has_attempts(name)?.then(|| Ledger::load(store, None, &host.config.prices)).transpose()?;
    let mut totals = ledger.as_ref().map(Ledger::transformers).unwrap_or_default();
    totals.retain(|plugin, _| is_wanted(plugin));
    let runs: Vec<_> = ledger
        .iter()
        .flat_map(Ledger::transformer_runs)
        .filter(|run| is_wanted(&run.attempt.plugin))
        .collect();
    let latest = runs.iter().rev().take(limit as usize);
    entries.extend(latest.map(|run| transformer_entry(run, &totals[&run.attempt.plugin])));
    entries.extend(store.distiller_runs(name, limit)?.into_iter().map(distiller_entry));
    if entries.is_empty()
        && totals.is_empty()
        && let Some(name) = name
    {
        // A removed plugin keeps its log, so the name is checked only when nothing was found.
        host.plugins.get(name)?;
    }
    entries.sort_by_key(|entry| Reverse(entry.time));
    entries.truncate(limit as usize);
    if app.json {
        terminal::json(&entries.into_iter().map(LogEntry::into_json).collect::<anyhow::Result<Vec<_>>>()?);
        return Ok(());
    }
    for entry in &entries {
        terminal::line(&format!("{}  {}  {}", entry.time_text()?, plain(&entry.plugin), entry.heading));
        entry.details.iter().for_each(|(label, text)| terminal::line(&format!("  {label}  {}", plain(text))));
        entry.printed.lines().for_each(|line| terminal::line(&format!("  printed  {}", plain(line))));
    }
    if name.is_some() && !totals.is_empty() {
        let gap = if entries.is_empty() { "" } else { "\n" };
        terminal::block(&format!("{gap}{}", transformer_table(&totals)));
    } else if entries.is_empty() {
        terminal::line("No calls are recorded.");
    }
    Ok(())
}

impl LogEntry {
    fn time_text(&self) -> anyhow::Result<String> {
        Ok(format!("{:.0}", jiff::Timestamp::from_millisecond(self.time)?))
    }

    /// Every entry has the fields of a tool's call, so that one script reads all kinds.
    fn into_json(self) -> anyhow::Result<Value> {
        let mut entry = json!({
            "time": self.time_text()?, "plugin": self.plugin, "kind": self.kind, "tool": "", "id": "", "status": "",
            "claims": [], "touched": [], "refusals": [], "printed": self.printed,
        });
        for (key, value) in self.fields.as_object().into_iter().flatten() {
            entry[key] = value.clone();
        }
        Ok(entry)
    }
}

fn tool_entry(call: &CallRecord) -> LogEntry {
    let lists = [&call.claims, &call.touched, &call.refusals].map(|text| text.lines().collect::<Vec<_>>());
    let labelled = ["claimed", "touched", "refused"].into_iter().zip(&lists);
    let details =
        labelled.flat_map(|(label, lines)| lines.iter().map(move |line| (label, line.to_string()))).collect();
    let [claims, touched, refusals] = lists;
    LogEntry {
        time: call.started,
        plugin: call.plugin.clone(),
        kind: PluginKind::Tool,
        heading: format!("{}  {}", plain(&call.tool), call.status.as_str()),
        details,
        printed: call.printed.to_string(),
        fields: json!({
            "tool": call.tool, "id": call.id, "status": call.status,
            "claims": claims, "touched": touched, "refusals": refusals,
        }),
    }
}

fn transformer_entry(run: &TransformerRun, totals: &TransformerTotals) -> LogEntry {
    let TransformerRun { call, attempt, saved_tokens, read_back_tokens } = run;
    let ms = attempt.micros as f64 / 1e3;
    let mut details = vec![("output", format!("{} {}", call.tool, call.arguments))];
    if attempt.outcome == AttemptOutcome::Used {
        details.push(("tokens", format!("~{saved_tokens} saved, ~{read_back_tokens} read back")));
    }
    details.extend(attempt.cause.iter().map(|cause| ("cause ", cause.to_string())));
    LogEntry {
        time: call.time,
        plugin: attempt.plugin.clone(),
        kind: PluginKind::Transformer,
        heading: format!("transformer  {}  {ms:.1} ms", attempt.outcome.as_str()),
        details,
        printed: attempt.printed.to_string(),
        fields: json!({
            "tool": call.tool, "id": call.call_id, "status": attempt.outcome, "cause": attempt.cause, "ms": ms,
            "handle": call.handle, "saved_tokens": saved_tokens, "read_back_tokens": read_back_tokens, "totals": totals,
        }),
    }
}

fn distiller_entry(DistillerRun { session, plugin, time, micros, error, printed }: DistillerRun) -> LogEntry {
    let (status, ms) = (if error.is_some() { "failed" } else { "ok" }, micros as f64 / 1e3);
    let cause = error.iter().map(|cause| ("cause  ", cause.to_string()));
    LogEntry {
        time,
        plugin,
        kind: PluginKind::Distiller,
        heading: format!("distiller  {status}  {ms:.1} ms"),
        details: [("session", session.clone())].into_iter().chain(cause).collect(),
        printed: printed.into_string(),
        fields: json!({ "session": session, "status": status, "cause": error, "ms": ms }),
    }
}
