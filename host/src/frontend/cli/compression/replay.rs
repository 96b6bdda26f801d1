//! `compression replay`: what past sessions of another agent would have cost.

use std::cmp::Reverse;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::json;

use crate::frontend::proxy::replay::{Estimate, estimate};
use crate::frontend::terminal;
use crate::host::Host;
use crate::memory::transfer::Agent;
use crate::system::quantity;

const LEAVES_OUT: &str = "This is an estimate, with a cached token at a tenth of the price and a newly cached one at 1.25. \
    It leaves out the system prompt, the tools, thinking, the model's output, subagents and cache expiry, and what \
    the agent would have read back or done differently. So the share of your whole bill is smaller.";
const FILES_PER_NOTE: usize = 50;

#[derive(clap::Args)]
pub struct Args {
    /// Whose sessions [default: both agents']
    #[arg(long, ignore_case = true)]
    from: Option<Agent>,
    /// Session files or their folders [default: the agent's own]
    paths: Vec<PathBuf>,
}

pub async fn run(args: Args, host: &Arc<Host>, limit: usize, json: bool) -> anyhow::Result<()> {
    let agents = args.from.map_or(vec![Agent::Claude, Agent::Codex], |agent| vec![agent]);
    let (mut sessions, mut warnings) = (Vec::new(), Vec::new());
    for agent in &agents {
        let files = match agent.files(&args.paths) {
            Err(_) if args.from.is_none() && args.paths.is_empty() => continue,
            files => files?,
        };
        for (done, file) in files.iter().enumerate() {
            sessions.extend(estimate(host, agent.read(host, file, &mut warnings)?).await);
            if (done + 1) % FILES_PER_NOTE == 0 {
                terminal::note(&format!("{} of {} files", done + 1, files.len()));
            }
        }
    }
    warnings.sort();
    warnings.dedup();
    warnings.iter().for_each(|warning| terminal::note(&format!("warning: {warning}")));
    anyhow::ensure!(
        !sessions.is_empty(),
        "no session with a tool call was found; name the files or their folder"
    );
    sessions.sort_by_key(|session| Reverse(session.tokens_before));
    let all = Estimate {
        title: format!("all {}", quantity(sessions.len(), "session")),
        calls: sessions.iter().map(|session| session.calls).sum(),
        tokens_before: sessions.iter().map(|session| session.tokens_before).sum(),
        tokens_after: sessions.iter().map(|session| session.tokens_after).sum(),
    };
    if json {
        let Estimate { tokens_before, tokens_after, .. } = all;
        let saved = saving(&all);
        terminal::json(
            &json!({"sessions": sessions, "tokens_before": tokens_before, "tokens_after": tokens_after, "saving": saved, "note": LEAVES_OUT}),
        );
        return Ok(());
    }
    let row = |session: &Estimate| {
        let counts = [session.calls as u64, session.tokens_before, session.tokens_after]
            .map(|count| count.to_string());
        [&counts[..], &[format!("{:.1}%", 100.0 * saving(session)), session.title.clone()]].concat()
    };
    let rows = sessions.iter().take(limit).chain([&all]).map(row).collect();
    terminal::out(&terminal::table(&["CALLS", "INPUT BEFORE", "AFTER", "SAVED", "SESSION"], rows));
    terminal::line(&format!("\nInput is in tokens at the uncached price. {LEAVES_OUT}"));
    Ok(())
}

fn saving(estimate: &Estimate) -> f64 {
    (estimate.tokens_before as f64 - estimate.tokens_after as f64) / estimate.tokens_before.max(1) as f64
}
