//! The `close_chat` tool: asks the host to close the chat after the reply.

use cofferdam_sdk::{Claim, Output, Result, Tool, memory};
use schemars::JsonSchema;
use serde::Deserialize;

/// Close this chat, when the user asks to.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CloseChat {}

impl Tool for CloseChat {
    const NAME: &'static str = "close_chat";

    fn claims(&self) -> Result<Vec<Claim>> {
        Ok(Vec::new())
    }

    fn call(self) -> Result<Output> {
        memory::request_close()?;
        Ok(Output::text("The chat will close after your reply."))
    }
}
