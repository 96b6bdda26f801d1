//! `exec` and `compress`: shorten output that does not come from a tool.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use rustix::event::{PollFd, PollFlags, poll};
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::{App, UsageError, input, interrupt, terminal};
use crate::access::PluginKind;
use crate::dispatch::{Context, Outcome, POLL_INTERVAL};
use crate::output::{CommandRun, Reader};
use crate::secrets::Redacted;
use crate::system::quantity;

/// What a shell gives for a command that it cannot start.
const NOT_STARTED: u8 = 127;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  cofferdam exec -- cargo test\n  cofferdam exec -- sh -c 'make 2>&1 | grep -v ^ar'"
)]
pub struct Exec {
    /// The program and its arguments. It runs unconfined, and its exit status is returned
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  cofferdam compress build.log --command 'cargo build' --exit-code 101 --explain"
)]
pub struct Compress {
    /// [default: stdin]
    file: Option<PathBuf>,
    /// The command that printed it
    #[arg(long, value_name = "TEXT")]
    command: Option<String>,
    /// That command's exit code
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    exit_code: Option<i32>,
    /// Ask this transformer first, whatever its scope and however others rank
    #[arg(long, value_name = "NAME")]
    transformer: Option<String>,
    /// Say on stderr how the decision came about
    #[arg(long)]
    explain: bool,
}

pub async fn exec(args: Exec, app: &App) -> Result<ExitCode> {
    let host = app.host()?;
    match host.outputs.exec(&context(), &args.command, &app.current).await {
        Ok((outcome, code)) => {
            print(&outcome, app);
            Ok(ExitCode::from(code as u8))
        }
        Err(error) => {
            terminal::note(&format!("error: {error}"));
            Ok(ExitCode::from(NOT_STARTED))
        }
    }
}

pub async fn compress(args: Compress, app: &App) -> Result<ExitCode> {
    let host = app.host()?;
    if let Some(name) = &args.transformer {
        let known: Vec<_> = host
            .plugins
            .all()?
            .iter()
            .filter(|plugin| plugin.contents.transformer)
            .map(|plugin| plugin.name.clone())
            .collect();
        ensure!(
            known.contains(name),
            UsageError(format!("there is no transformer `{name}`; there are {}", known.join(", ")))
        );
        host.plugins.get(name)?.check_runs_as(PluginKind::Transformer)?;
    }
    let run = CommandRun { tool: Redacted::fixed("compress"), line: args.command, exit_code: args.exit_code };
    let context = context();
    let input = UntilCancelled(input(args.file.as_deref())?, context.cancel.clone());
    let outcome = host.outputs.shape_stream(&context, input, run, args.transformer).await?;
    print(&outcome, app);
    if args.explain {
        let (shaping, visible) = (&outcome.record.shaping, outcome.record.result.len());
        outcome.explanation.iter().for_each(|line| terminal::note(&host.secrets.redact(line)));
        terminal::note(&format!(
            "{} ({}){}: {} to {visible} bytes; of {} the transformer kept {} and the host put back {}",
            shaping.decision.map_or("", |decision| decision.as_str()),
            shaping.reason.as_deref().unwrap_or_default(),
            shaping.transformer.as_ref().map(|name| format!(" by {name}")).unwrap_or_default(),
            shaping.original_bytes,
            quantity(shaping.critical_total, "critical line"),
            shaping.critical_kept,
            shaping.critical_restored,
        ));
    }
    Ok(ExitCode::SUCCESS)
}

/// Input that ends at Ctrl-C, even while its writer is silent.
struct UntilCancelled(File, CancellationToken);

impl Read for UntilCancelled {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while !self.1.is_cancelled() {
            if poll(&mut [PollFd::new(&self.0, PollFlags::IN)], Some(&POLL_INTERVAL))
                .is_ok_and(|ready| ready > 0)
            {
                return self.0.read(buffer);
            }
        }
        Ok(0)
    }
}

fn context() -> Context {
    Context { reader: Reader::Shell, cancel: interrupt(), ..Context::new(None) }
}

fn print(outcome: &Outcome, app: &App) {
    let (text, shaping) = (&outcome.record.result, &outcome.record.shaping);
    if !app.json {
        // Text that passed through stays exact; a shortened one ends its last line.
        return if shaping.handle.is_some() { terminal::block(text) } else { terminal::out(text) };
    }
    terminal::json(&json!({
        "text": text, "handle": shaping.handle, "decision": shaping.decision, "reason": shaping.reason, "transformer": shaping.transformer,
    }));
}
