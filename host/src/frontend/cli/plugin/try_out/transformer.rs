//! Runs a transformer that is being tried over files or recorded outputs.

use std::io::{self, IsTerminal, Read};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::{Args, recorded};
use crate::access::OutputScope;
use crate::config::OutputSettings;
use crate::frontend::cli::input;
use crate::frontend::terminal;
use crate::host::Host;
use crate::output::{CommandRun, Comparison, Findings, Reader, Shaper, ShapingRequest};
use crate::plugin::Plugin;
use crate::secrets::Redacted;
use crate::system::{NoticeSink, Notices, blocking};

/// Off a terminal, progress is a line after this many outputs.
const OUTPUTS_PER_LINE: usize = 100;

#[derive(Serialize)]
pub struct Trial {
    /// The scopes that chose the recorded outputs, in words. Empty for files.
    pub scopes: Vec<String>,
    /// The command that the files were said to come from.
    pub command: Option<Redacted>,
    /// Recorded outputs whose full text is no longer stored.
    pub missing: usize,
    pub interrupted: bool,
    #[serde(flatten)]
    pub findings: Findings,
}

/// Feeds outputs to a [`Comparison`].
struct Runner<'a> {
    host: &'a Host,
    comparison: Comparison,
    settings: OutputSettings,
    /// A failure goes in the report, and does not count as told to the user.
    notices: Notices,
    keep_texts: bool,
    cancel: &'a CancellationToken,
}

pub async fn compare(
    host: &Host,
    plugin: &Arc<Plugin>,
    args: &Args,
    cancel: &CancellationToken,
) -> Result<Trial> {
    let mut settings = host.config.output.clone();
    settings.disabled.retain(|name| *name != plugin.name);
    let mut runner = Runner {
        host,
        comparison: Comparison::new(host.plugins.all()?, plugin.clone()),
        settings,
        notices: Notices::new(&host.home, NoticeSink::default()),
        keep_texts: args.show,
        cancel,
    };
    let (mut scopes, mut command, mut missing) = (Vec::new(), None, 0);
    if args.files.is_empty() {
        scopes = plugin.grants.scopes().map(OutputScope::describe).collect();
        missing = runner.add_recorded(plugin, args.limit).await?;
    } else {
        let first_in_scope = plugin.grants.scopes().find(|scope| matches!(scope, OutputScope::Command(_)));
        let line = args.command.clone().or_else(|| first_in_scope.map(ToString::to_string));
        command = line.as_deref().map(|line| host.secrets.redact(line));
        runner
            .add_files(
                args,
                &CommandRun { tool: Redacted::fixed("compress"), line, exit_code: args.exit_code },
            )
            .await?;
    }
    terminal::draw_live(&[]);
    Ok(Trial {
        scopes,
        command,
        missing,
        interrupted: cancel.is_cancelled(),
        findings: runner.comparison.finish(),
    })
}

impl Runner<'_> {
    async fn add_files(&mut self, args: &Args, run: &CommandRun) -> Result<()> {
        for (done, file) in args.files.iter().enumerate().take_while(|_| !self.cancel.is_cancelled()) {
            let request =
                ShapingRequest::of_command(run.clone(), Reader::Shell, &self.host.secrets.redactor());
            self.add(file.display().to_string(), input(Some(file))?, request).await?;
            show_progress(done + 1, args.files.len());
        }
        Ok(())
    }

    /// Gives the number of outputs whose text is gone.
    async fn add_recorded(&mut self, plugin: &Plugin, limit: Option<usize>) -> Result<usize> {
        let Some(store) = self.host.existing_store()? else { return Ok(0) };
        let (workspace, mut missing) = (self.host.workspace.key(), 0);
        let mut outputs = recorded::in_scope(store, workspace, &plugin.grants)?;
        outputs.truncate(limit.unwrap_or(usize::MAX));
        for (done, output) in outputs.iter().enumerate().take_while(|_| !self.cancel.is_cancelled()) {
            let label = recorded::shell_line(output).unwrap_or(&output.tool).to_string();
            match recorded::open(store, workspace, output, &self.host.secrets.redactor())? {
                Some((text, request)) => self.add(label, text, request).await?,
                None => missing += 1,
            }
            show_progress(done + 1, outputs.len());
        }
        Ok(missing)
    }

    async fn add(
        &mut self,
        label: String,
        text: impl Read + Send + 'static,
        request: ShapingRequest,
    ) -> Result<()> {
        let spool = self.host.outputs.unstored_spool();
        let original =
            blocking(move || spool.read_all(text)).await.with_context(|| format!("cannot read `{label}`"))?;
        let redactor = self.host.secrets.redactor();
        let shaper = Shaper {
            settings: &self.settings,
            notices: &self.notices,
            ..self.host.outputs.shaper(&redactor)
        };
        let request = ShapingRequest { cancel: self.cancel.clone(), ..request };
        self.comparison.add(shaper, label, original, &request, self.keep_texts).await;
        Ok(())
    }
}

fn show_progress(done: usize, total: usize) {
    let text = format!("Tried {done} of {total} outputs\n");
    if io::stderr().is_terminal() {
        terminal::draw_live(&[text.trim_end().into()]);
    } else if done.is_multiple_of(OUTPUTS_PER_LINE) {
        terminal::note(text.trim_end());
    }
}
