//! The `shell` tool runs one command line, which the host confines. `process` follows those in the background.

use cofferdam_sdk::{Claim, Command, Output, Result, Tool, process};
use schemars::JsonSchema;
use serde::Deserialize;

cofferdam_sdk::tools!(Shell, Process);

const DEFAULT_TIMEOUT_SECONDS: u32 = 120;

/// Run a shell command in the workspace.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Shell {
    command: String,
    /// Default 120
    timeout_s: Option<u32>,
    /// Forbid writes; needs no approval
    #[serde(default)]
    read_only: bool,
    /// Keep it running, as for a server
    #[serde(default)]
    background: bool,
    /// Page the output; never shorten it
    #[serde(default)]
    raw: bool,
    /// Any socket; needs approval. Downloads and localhost work without
    #[serde(default)]
    network: bool,
    /// No sandbox; needs approval
    #[serde(default)]
    unconfined: bool,
}

impl Tool for Shell {
    const NAME: &'static str = "shell";

    fn claims(&self) -> Result<Vec<Claim>> {
        if self.command.trim().is_empty() {
            return Err("`command` is empty; give the command line to run".into());
        }
        if self.read_only && self.unconfined {
            return Err(
                "only the sandbox can enforce `read_only`; set `read_only` or `unconfined`, not both".into(),
            );
        }
        Ok(vec![Claim::Run(Command {
            line: self.command.clone(),
            read_only: self.read_only,
            network: self.network,
            unconfined: self.unconfined,
        })])
    }

    fn call(self) -> Result<Output> {
        if self.background {
            return Ok(Output { verbatim: self.raw, ..show(process::start(&self.command)?) });
        }
        let timeout = self.timeout_s.filter(|&seconds| seconds > 0).unwrap_or(DEFAULT_TIMEOUT_SECONDS);
        let process::Finished { output, exit_code } = process::run(&self.command, Some(timeout))?;
        Ok(Output {
            is_error: exit_code != Some(0),
            exit_code,
            verbatim: self.raw,
            ..Output::spooled(output)
        })
    }
}

/// New output of a background command. With no id, list them.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Process {
    id: Option<u32>,
    /// Wait for its end
    wait_s: Option<u32>,
    /// A line for stdin; "" closes it
    input: Option<String>,
    #[serde(default)]
    stop: bool,
}

impl Tool for Process {
    const NAME: &'static str = "process";

    fn claims(&self) -> Result<Vec<Claim>> {
        if self.id.is_none() && (self.stop || self.input.is_some()) {
            return Err("give the `id` of the command; with no arguments, `process` lists them".into());
        }
        Ok(vec![Claim::Exclusive])
    }

    fn call(mut self) -> Result<Output> {
        let Some(id) = self.id else {
            let row =
                |status: process::Status| format!("{} `{}` {}\n", status.id, status.line, status.summary);
            let list: String = process::started()?.into_iter().map(row).collect();
            return Ok(Output::text(if list.is_empty() { "No background commands." } else { &list }));
        };
        if let Some(input) = self.input.as_mut().filter(|input| !input.is_empty() && !input.ends_with('\n')) {
            input.push('\n');
        }
        // An answer to the input is usually what the caller wants.
        let wait = self.wait_s.unwrap_or(self.input.is_some().into());
        Ok(show(process::check(id, wait, self.input.as_deref(), self.stop)?))
    }
}

fn show(process::Update { status, output }: process::Update) -> Output {
    let exit_code = status.exit_code;
    Output { is_error: exit_code.is_some_and(|code| code != 0), exit_code, ..Output::spooled(output) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(unconfined: bool) -> Shell {
        Shell {
            command: "ls".into(),
            timeout_s: None,
            read_only: true,
            background: false,
            raw: false,
            network: false,
            unconfined,
        }
    }

    #[test]
    fn claim_carries_the_line_and_its_flags() {
        let command = Command { line: "ls".into(), read_only: true, network: false, unconfined: false };
        assert_eq!(shell(false).claims(), Ok(vec![Claim::Run(command)]));
    }

    #[test]
    fn unconfined_command_cannot_pass_as_read_only() {
        assert!(shell(true).claims().is_err());
    }
}
