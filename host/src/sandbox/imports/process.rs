//! `process`: the commands that a call claimed.

use std::time::{Duration, Instant};

use wasmtime::Result;

use super::bindings::cofferdam::plugin::process::{Finished, Host};
use super::types::Spool;
use crate::command;
use crate::sandbox::State;
use crate::spool::Original;

/// A command ends this long before the call must, so that its output so far can still be returned.
pub(super) const MARGIN: Duration = Duration::from_millis(200);

impl Host for State {
    async fn run(&mut self, line: String, timeout_seconds: Option<u32>) -> Result<Result<Finished, String>> {
        Ok(match self.run_command(&line, timeout_seconds).await {
            Ok((output, exit_code)) => Ok(Finished { output: self.table.push(Spool(output))?, exit_code }),
            Err(message) => Err(message),
        })
    }
}

impl State {
    async fn run_command(
        &mut self,
        line: &str,
        timeout_seconds: Option<u32>,
    ) -> Result<(Original, Option<i32>), String> {
        let (policy, mut spool) =
            self.services(|capability| capability.command(line).map(drop))?.prepare_command()?;
        let claimed = self.call.capability.command(line).map_err(|refusal| refusal.to_string())?;
        self.call.audit.touch("run", line);

        let left = self.stop.deadline.saturating_duration_since(Instant::now() + MARGIN);
        let asked =
            timeout_seconds.map(|seconds| Duration::from_secs(seconds.into())).filter(|asked| *asked < left);
        let stop = self.stop.cancel.clone();
        let stopped =
            async move { drop(tokio::time::timeout(asked.unwrap_or(left), stop.cancelled()).await) };
        let _running = self.command_running.lock().await;
        let mut line_open = false;
        let ended = command::run(&policy, claimed, stopped, &mut |bytes| {
            line_open = bytes.last().map_or(line_open, |last| *last != b'\n');
            spool.push(bytes);
        })
        .await
        .map_err(|error| error.to_string())?;

        let timed_out = ended.exit_code.is_none().then(|| match asked {
            Some(asked) => format!("timed out after {asked:?}; the command and its children were ended"),
            None => format!(
                "timed out at the limit of {:?} (`limits.command_time_s` in config.toml)",
                self.call.time()
            ),
        });
        for note in timed_out.iter().chain(&ended.notes) {
            let start = if std::mem::take(&mut line_open) { "\n" } else { "" };
            spool.push(format!("{start}[cofferdam: {note}]\n").as_bytes());
        }
        Ok((spool.finish(), ended.exit_code))
    }
}
