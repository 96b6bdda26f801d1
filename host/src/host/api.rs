//! The host as other Rust programs use it.

use std::sync::Arc;

use futures::StreamExt;
use serde_json::Value;

use super::{Error, Host};
use crate::dispatch::{Outcome, Tool};
use crate::output::CommandRun;
use crate::secrets::Redacted;
use crate::transcript::{Arguments, ToolCall};

/// What a model would see of a call or an output.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct CallResult {
    /// The call ran and did not fail.
    pub ok: bool,
    /// Redacted and shaped.
    pub text: String,
    /// The id of the stored full output, when something was cut. The `retrieve` tool reads it back.
    pub handle: Option<String>,
}

impl From<Outcome> for CallResult {
    fn from(outcome: Outcome) -> Self {
        Self {
            ok: outcome.ok(),
            text: outcome.record.result.into_string(),
            handle: outcome.record.shaping.handle,
        }
    }
}

impl Host {
    /// Every tool in a fixed order: the bundled ones, then those of installed plugins.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Plugin`](crate::ErrorKind::Plugin) when the list of installed plugins cannot be read.
    pub fn tools(&self) -> Result<Vec<Tool>, Error> {
        Ok(self.catalog.tools()?)
    }

    /// Runs tools with their arguments as one turn: in parallel where their claims allow, with the
    /// results in the order asked. The calls count as approved, and stay within their grants.
    ///
    /// # Errors
    ///
    /// When the workspace holds cofferdam's own files, or the store cannot be opened. A call that
    /// fails or is refused is no error: its [`CallResult::ok`] is false.
    pub async fn batch<'a>(
        self: &Arc<Self>,
        calls: impl IntoIterator<Item = (&'a str, Value)>,
    ) -> Result<Vec<CallResult>, Error> {
        self.workspace.check()?;
        let redactor = self.secrets.redactor();
        let call = |(tool, arguments)| ToolCall::new(tool, Arguments::from_value(arguments, &redactor));
        let calls: Vec<_> = calls.into_iter().map(call).collect();
        let outcomes = self.dispatcher.submit_all(&Arc::new(self.context(None)?), calls);
        Ok(outcomes.map(CallResult::from).collect().await)
    }

    /// Redacts and shortens what a command printed.
    ///
    /// # Errors
    ///
    /// When the store cannot be opened.
    pub async fn compress(
        self: &Arc<Self>,
        output: Vec<u8>,
        command: Option<&str>,
        exit_code: Option<i32>,
    ) -> Result<CallResult, Error> {
        let run =
            CommandRun { tool: Redacted::fixed("compress"), line: command.map(str::to_owned), exit_code };
        Ok(self
            .outputs
            .shape_stream(&self.context(None)?, std::io::Cursor::new(output), run, None)
            .await?
            .into())
    }
}
