//! `proxy` and `wrap`: lower another agent's bill.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitCode;
use std::sync::{Arc, mpsc};

use anyhow::Context as _;
use rustix::process::{Pid, Signal, kill_process};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::{App, UsageError, interrupt, terminal};
use crate::frontend::proxy::wrap::Route;
use crate::frontend::proxy::{Proxy, Totals};
use crate::memory::transfer::Agent;
use crate::system::quantity;
use crate::transcript::tokens::BYTES_PER_TOKEN;

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  cofferdam proxy --upstream https://api.anthropic.com --port 8787\n  ANTHROPIC_BASE_URL=http://127.0.0.1:8787 claude"
)]
pub struct Args {
    /// The provider's address; requests and their keys go only there
    #[arg(long, value_name = "URL", value_parser = upstream)]
    upstream: Url,
    /// The port on 127.0.0.1 [default: a free one]
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    port: u16,
}

#[derive(clap::Args)]
pub struct WrapArgs {
    #[arg(ignore_case = true)]
    agent: Agent,
    /// The provider's address [default: the one that the agent would use]
    #[arg(long, value_name = "URL", value_parser = upstream)]
    upstream: Option<Url>,
    /// For the agent
    #[arg(last = true, value_name = "ARGS")]
    arguments: Vec<String>,
}

fn upstream(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or("write it as https://HOST, with a path if the provider has one")
}

pub async fn run(args: Args, app: &App) -> anyhow::Result<ExitCode> {
    let stop = interrupt();
    let proxy = Proxy::bind(app.host()?, args.upstream, args.port).await?;
    terminal::line(&proxy.address()?);
    terminal::note(&summary(proxy.serve(stop).await));
    Ok(ExitCode::SUCCESS)
}

pub async fn wrap(args: WrapArgs, app: &App) -> anyhow::Result<ExitCode> {
    let route = Route::new(args.agent, &args.arguments)?;
    let url = match args.upstream {
        Some(url) => url,
        None => upstream(route.upstream()?)
            .map_err(|cause| UsageError(format!("the agent's base URL cannot be used: {cause}")))?,
    };
    // The agent has the screen, so notices wait until it ends.
    let (sender, notices) = mpsc::channel();
    let host = app.quiet_host(Arc::new(move |notice: &str| drop(sender.send(notice.to_owned()))))?;
    let proxy = Proxy::bind(host, url, 0).await?;
    // Ctrl-C reaches the agent from the terminal, and is its own to act on.
    let _interrupts = (signal(SignalKind::interrupt())?, signal(SignalKind::quit())?);
    let (mut terminations, mut hangups) = (signal(SignalKind::terminate())?, signal(SignalKind::hangup())?);
    let (command, _settings_file) =
        route.command(&proxy.address()?).context("cannot write the agent's settings to a temporary file")?;
    let mut child = tokio::process::Command::from(command)
        .spawn()
        .with_context(|| format!("cannot start `{}`; install it, or put it on PATH", route.program()))?;
    let stop = CancellationToken::new();
    let serving = tokio::spawn(proxy.serve(stop.clone()));
    let status = loop {
        let received = tokio::select! {
            status = child.wait() => break status?,
            _ = terminations.recv() => Signal::TERM,
            _ = hangups.recv() => Signal::HUP,
        };
        if let Some(pid) = child.id().and_then(|id| Pid::from_raw(id as i32)) {
            let _ = kill_process(pid, received);
        }
    };
    stop.cancel();
    let totals = serving.await?;
    notices.try_iter().for_each(|notice| terminal::note(&notice));
    terminal::note(&summary(totals));
    Ok(ExitCode::from(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default()) as u8))
}

fn summary(Totals { requests, usage, bill }: Totals) -> String {
    if requests == 0 || bill.before <= 0.0 {
        return format!(
            "cofferdam: {} passed the proxy, so nothing was saved.",
            quantity(requests, "request")
        );
    }
    // Some servers report no usage.
    let input = match usage.total_input() {
        0 => String::new(),
        tokens => format!(" with {tokens} input tokens"),
    };
    format!(
        "cofferdam: saved about {:.0}% of the conversation's input cost, or {:.0} tokens at the uncached price, in {}{input}. \
         `cofferdam compression` has the details.",
        100.0 * (1.0 - bill.after / bill.before),
        (bill.before - bill.after) / BYTES_PER_TOKEN as f64,
        quantity(requests, "request"),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn summary_leaves_out_input_tokens_that_were_not_reported() {
        let mut totals = Totals { requests: 2, ..Totals::default() };
        totals.bill.before = 100.0;
        let text = summary(totals);
        assert!(text.contains("in 2 requests. `cofferdam compression`"), "{text}");
    }
}
