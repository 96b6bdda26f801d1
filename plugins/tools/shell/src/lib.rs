//! The `shell` tool: one command line, which the host confines and runs.

use cofferdam_sdk::{Claim, Command, Output, Result, Tool, process};
use schemars::JsonSchema;
use serde::Deserialize;

cofferdam_sdk::tools!(Shell);

const DEFAULT_TIMEOUT_SECONDS: u32 = 120;

/// Run a shell command in the workspace.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Shell {
    command: String,
    /// Default 120
    timeout_s: Option<u32>,
    /// Forbid writes
    #[serde(default)]
    read_only: bool,
    /// Needs approval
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
        let timeout = self.timeout_s.filter(|&seconds| seconds > 0).unwrap_or(DEFAULT_TIMEOUT_SECONDS);
        let process::Finished { output, exit_code } = process::run(&self.command, Some(timeout))?;
        Ok(Output { is_error: exit_code != Some(0), exit_code, ..Output::spooled(output) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(unconfined: bool) -> Shell {
        Shell { command: "ls".into(), timeout_s: None, read_only: true, network: false, unconfined }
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
