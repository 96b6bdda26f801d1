//! `model`: completions through the host, within a budget of tokens.

use wasmtime::Result;

use super::bindings::cofferdam::plugin::model::Host;
use crate::access::Grant;
use crate::sandbox::{Question, State};
use crate::transcript::tokens::BYTES_PER_TOKEN;

impl Host for State {
    fn context_window(&mut self) -> Result<Option<u32>> {
        let is_granted = self.call.capability.require(&Grant::Model, "ask the model").is_ok();
        Ok(self.call.model.as_ref().filter(|_| is_granted).and_then(|model| model.context_window()))
    }

    async fn complete(
        &mut self,
        instructions: String,
        prompt: String,
        max_tokens: u32,
    ) -> Result<Result<String, String>> {
        let call = &self.call;
        let budget = call.limits.model_tokens;
        let left = budget
            .saturating_sub(self.model_tokens + (instructions.len() + prompt.len()) as u64 / BYTES_PER_TOKEN);
        let allowed = call.capability.require(&Grant::Model, "ask the model").and_then(|()| match left {
            0 => Err(call.capability.refuse(
                "ask the model",
                &format!("that would pass its {budget} tokens (`limits.model_tokens` in config.toml)"),
            )),
            _ => Ok(()),
        });
        let model = match (call.audit.checked(allowed), call.model.clone()) {
            (Err(refusal), _) => return Ok(Err(refusal.to_string())),
            (Ok(()), None) => {
                return Ok(Err(
                    "no model is set; set one with `cofferdam config set model PROVIDER/NAME`".into()
                ));
            }
            (Ok(()), Some(model)) => model,
        };
        call.audit.touch("ask", "the model");
        let most = u64::from(max_tokens).clamp(1, left);
        let answer = model
            .complete(Question {
                instructions: &instructions,
                prompt: &prompt,
                max_tokens: most as u32,
                tokens_left: left,
            })
            .await;
        // A server that reports no usage must not make the budget endless.
        let sent = budget - left - self.model_tokens;
        self.model_tokens += answer
            .as_ref()
            .map_or(0, |(text, used)| (*used).max(sent + text.len() as u64 / BYTES_PER_TOKEN))
            .max(sent + 1);
        Ok(answer.map(|(text, _)| text))
    }
}
