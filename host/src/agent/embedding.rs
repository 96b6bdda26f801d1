//! The host as other Rust programs use it.

use std::sync::Arc;

use futures::StreamExt;
use serde_json::Value;

use super::{Host, Outcome, ToolCall};
use crate::Error;
use crate::sandbox::Origin;

/// What a model would see of a call or an output.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct CallResult {
    /// The call ran and did not fail.
    pub ok: bool,
    /// Redacted and shaped.
    pub text: String,
    /// Names the stored original, when something was cut.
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
    /// Runs tools with their arguments as one turn: in parallel where their claims allow, with the
    /// results in the order asked. The calls count as approved, and stay within their grants.
    pub async fn batch<'a>(
        self: &Arc<Self>,
        calls: impl IntoIterator<Item = (&'a str, Value)>,
    ) -> Result<Vec<CallResult>, Error> {
        self.check_workspace()?;
        let calls = calls.into_iter().map(|(tool, arguments)| ToolCall::new(tool, arguments)).collect();
        Ok(self.submit_all(&Arc::new(self.context(None)?), calls).map(CallResult::from).collect().await)
    }

    /// Redacts and shortens what a command printed.
    pub async fn compress(
        self: &Arc<Self>,
        output: Vec<u8>,
        command: Option<&str>,
        exit_code: Option<i32>,
    ) -> Result<CallResult, Error> {
        let origin = Origin {
            tool: "compress".into(),
            command: command.map(|line| self.redactor().redact(line)),
            exit_code,
        };
        Ok(self.shape_stream(&self.context(None)?, std::io::Cursor::new(output), origin, None).await?.into())
    }
}
