//! The checks of a model. Only `doctor --model` contacts it.

use anyhow::{Context as _, Result, anyhow, bail};
use serde_json::json;

use super::Checks;
use crate::host::Host;
use crate::model::{Model, Reply, Request, Settings, Stop, ToolSchema, Unanswered};
use crate::secrets::Redacted;
use crate::transcript::{Message, Role};

const NO_MODEL: &str = "none is set; use `cofferdam config set model PROVIDER/NAME`";
/// Enough for a model that thinks first.
const REPLY_TOKENS: u32 = 2048;
/// In a smaller window, the instructions and the tools leave little room for work.
const SMALL_WINDOW: u32 = 8192;

pub(super) fn describe(host: &Host) -> Result<String> {
    let model = Model::new(host.config.model_settings().context(NO_MODEL)?)?;
    Ok(format!(
        "{} with a window of {} tokens (not contacted; `doctor --model` does)",
        model.name(),
        model.context_window()
    ))
}

/// Sends one request, and says what works and what to change.
pub(super) async fn try_out(
    host: &Host,
    name: Option<String>,
    base_url: Option<String>,
    checks: &mut Checks,
) {
    let model = match open(host, name, base_url).await {
        Ok(model) => model,
        Err(error) => return checks.add("model", "failed", Err(error)),
    };
    let schema = json!({"type": "object", "properties": {"word": {"type": "string"}}, "required": ["word"]});
    let request = Request {
        system: &Redacted::default(),
        tools: &[ToolSchema { name: "echo".into(), description: "Repeats a word.".into(), schema }],
        messages: &[Message::words(
            Role::User,
            Redacted::fixed("Call the tool `echo` with the word `ready`."),
        )],
        cache_key: "",
        max_output_tokens: Some(REPLY_TOKENS.min(model.max_output_tokens())),
    };
    match model.complete(&request, &|_| {}, &Unanswered::default()).await {
        Ok(reply) => {
            checks.add("model", "failed", Ok(format!("{} answers", model.name())));
            checks.add("usage", "warning", usage(&reply));
            checks.add("tool calls", "failed", call(reply, host));
        }
        Err(error) => {
            checks.add("model", "failed", Err(anyhow!("{}", host.secrets.redact(&error.to_string()))))
        }
    }
    checks.add("window", "warning", window(&model));
    let no_price = || format!("none is known; set `prices.\"{}\"` to see and limit the cost", model.name());
    let price = model.price().with_context(no_price);
    checks.add(
        "price",
        "warning",
        price.map(|price| format!("{} for a million input tokens, {} for output", price.input, price.output)),
    );
    let images = if model.takes_images() {
        "are sent to it"
    } else {
        "are not sent to it; set `vision = true` if it takes them"
    };
    checks.add("images", "warning", Ok(images.into()));
}

async fn open(host: &Host, name: Option<String>, base_url: Option<String>) -> Result<Model> {
    let settings = host.config.settings_for_model(&name.or(host.config.model.clone()).context(NO_MODEL)?);
    let settings = Settings { base_url: base_url.or(settings.base_url), retries: 0, ..settings };
    Ok(Model::new(settings.ask_server().await)?)
}

fn usage(reply: &Reply) -> Result<String> {
    match reply.usage.total() {
        0 => bail!("the server reports no token counts, so the ledger will have no cost"),
        tokens => Ok(format!("the server reports its token counts: {tokens} for this request")),
    }
}

fn call(reply: Reply, host: &Host) -> Result<String> {
    let stop = reply.stop;
    let (message, calls) = reply.into_message(&host.secrets.redactor());
    match (calls.first(), stop) {
        (Some(call), _) if call.arguments.value.is_ok() => Ok("it called the tool".into()),
        (_, Stop::TokenLimit) => {
            bail!("it reached the reply limit first; lower `thinking`, or raise `max_output_tokens`")
        }
        (Some(_), _) => bail!("it called the tool with arguments that are not JSON; use a stronger model"),
        (None, _) => bail!(
            "it made no call, and said \"{}\"; use a model that can call tools, and switch them on in its server \
             (`--jinja` for llama.cpp, `--enable-auto-tool-choice` for vLLM)",
            message.text().one_line(100)
        ),
    }
}

fn window(model: &Model) -> Result<String> {
    let (size, reply) = (model.context_window(), model.max_output_tokens());
    if let Some(assumption) = model.assumption() {
        bail!(assumption);
    }
    if size < SMALL_WINDOW {
        bail!(
            "{size} tokens leave little room for work; raise it in the server (`OLLAMA_CONTEXT_LENGTH`, or `-c` for llama.cpp)"
        );
    }
    Ok(format!("{size} tokens, with up to {reply} for a reply"))
}
