//! The hook that shapes another agent's shell output.
//!
//! It runs after the command, so the command, its permission checks and its exit status are the
//! agent's own. Whenever something is missing or fails it gives no answer, and the output stays.

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use super::edits::{GEMINI_HOOK, HookEvent, USUAL_HOOK};
use super::{Agent, rollout};
use crate::access::ShellLine;
use crate::host::Host;
use crate::output::{CommandRun, FileText, Reader, file_text};
use crate::secrets::Redacted;

/// Both agents move a hook's text into a file when it passes about 10,000 characters.
const MAX_BYTES: usize = 9000;
/// Programs with which an agent reads a range that it chose, often to edit it.
const EXACT: [&str; 4] = ["sed", "head", "tail", "nl"];

/// The answer to the agent's `event`, when there is shorter output to put in its place.
pub async fn answer(host: &Arc<Host>, agent: Agent, event: &Value) -> Option<Value> {
    let command = event["tool_input"]["command"].as_str()?;
    let is = |hook: HookEvent| event["hook_event_name"] == hook.name && event["tool_name"] == hook.tool;
    match agent {
        _ if runs_cofferdam(command) => None,
        Agent::Claude if is(USUAL_HOOK) => for_claude(host, command, &event["tool_response"]).await,
        Agent::Codex if is(USUAL_HOOK) => for_codex(host, command, event).await,
        Agent::Gemini if is(GEMINI_HOOK) => {
            for_gemini(host, command, event["tool_response"]["llmContent"].as_str()?).await
        }
        Agent::Opencode => {
            let code = event["metadata"]["exit"].as_i64().map(|code| code as i32);
            Some(json!({"output": shape_text(host, command, code, event["output"].as_str()?).await?}))
        }
        _ => None,
    }
}

/// Adds messages that the agent shows to its user, and not to its model.
pub fn with_notices(answer: Option<Value>, notices: &[String]) -> Option<Value> {
    if notices.is_empty() {
        return answer;
    }
    let mut answer = answer.unwrap_or_else(|| json!({}));
    answer["systemMessage"] = notices.join("\n").into();
    Some(answer)
}

/// cofferdam's own output is already shaped, or is cut text being read back.
fn runs_cofferdam(command: &str) -> bool {
    let words = ShellLine::split(command).commands.concat();
    words.windows(2).any(|pair| {
        pair[0].rsplit('/').next() == Some("cofferdam")
            && ["show", "exec", "compress", "call"].contains(&pair[1].as_str())
    })
}

async fn for_claude(host: &Arc<Host>, command: &str, response: &Value) -> Option<Value> {
    if response["isImage"] == true {
        return None;
    }
    let stdout = response["stdout"].as_str().filter(|text| !is_asked_for(host, command, text))?;
    let stderr = response["stderr"].as_str().filter(|text| !text.is_empty());
    let stderr = Cursor::new(stderr.map_or_else(String::new, |text| format!("\n{text}")));
    // Of a long output the event holds only the start, and this file holds it all.
    let (whole, size): (Box<dyn Read + Send>, u64) = match response["persistedOutputPath"].as_str() {
        Some(path) => {
            let size = Path::new(path).metadata().ok().filter(|file| file.is_file())?.len();
            (Box::new(File::open(path).ok()?), size)
        }
        None => (Box::new(Cursor::new(stdout.to_owned())), stdout.len() as u64),
    };
    let size = size + stderr.get_ref().len() as u64;
    // The event follows a success, or a status that Claude Code excuses, such as grep's 1.
    let succeeded = response["interrupted"] != true && response["returnCodeInterpretation"].is_null();
    let text = shape(host, command, succeeded.then_some(0), whole.chain(stderr), size).await?;

    // A replacement without the tool's own fields is ignored, and so is one that names the file.
    let mut output = response.as_object()?.clone();
    output.retain(|key, _| !key.starts_with("persistedOutput"));
    output.insert("stdout".into(), text.into());
    output.insert("stderr".into(), "".into());
    Some(json!({ "hookSpecificOutput": { "hookEventName": USUAL_HOOK.name, "updatedToolOutput": output } }))
}

async fn for_codex(host: &Arc<Host>, command: &str, event: &Value) -> Option<Value> {
    let output =
        event["tool_response"].as_str().filter(|text| text.len() > host.config.output.threshold_bytes)?;
    // The answer also replaces Codex's line with the exit status, which must not get lost.
    let transcript = Path::new(event["transcript_path"].as_str()?);
    let code = rollout::exit_code(transcript, event["tool_use_id"].as_str()?).await?;
    let text = shape_text(host, command, Some(code), output).await?;
    // For this event `continue: false` swaps the result and the turn goes on. `decision: block`
    // would swap it too, but reports a failed call.
    Some(json!({
        "continue": false,
        "stopReason": "cofferdam shortened the output",
        "reason": format!("Process exited with code {code}\nOutput:\n{text}"),
    }))
}

/// Gemini CLI writes `Output: `, the output, and then a line for each other field that it has.
async fn for_gemini(host: &Arc<Host>, command: &str, content: &str) -> Option<Value> {
    let (before, rest) = content.split_once("Output: ")?;
    let fields = [
        "Error: ",
        "Exit Code: ",
        "Signal: ",
        "Background PIDs: ",
        "Process Group PGID: ",
        "</untrusted_context>",
    ];
    let is_field = |line: &&str| fields.iter().any(|field| line.starts_with(field));
    let after: usize = rest.split_inclusive('\n').rev().take_while(is_field).map(str::len).sum();
    let (output, after) = rest.split_at(rest.len() - after);
    let code = after.lines().find_map(|line| line.strip_prefix("Exit Code: ")?.parse().ok());
    let text = shape_text(host, command, code.or(Some(0)), output).await?;
    let reason =
        format!("The command ran; cofferdam only shortened its output.\n{before}Output: {text}\n{after}");
    Some(json!({"decision": "deny", "reason": reason}))
}

/// Whether the agent asked for this exact text, which it may write back.
fn is_asked_for(host: &Host, command: &str, output: &str) -> bool {
    ShellLine::split(command).first_command().first().is_some_and(|program| EXACT.contains(&program.as_str()))
        || file_text(output, command, None, host.config.output.budget_bytes) == FileText::AskedFor
}

async fn shape_text(host: &Arc<Host>, command: &str, exit_code: Option<i32>, output: &str) -> Option<String> {
    if is_asked_for(host, command, output) {
        return None;
    }
    shape(host, command, exit_code, Cursor::new(output.to_owned()), output.len() as u64).await
}

/// The shaped text, if it is shorter and what was cut can be read back.
async fn shape(
    host: &Arc<Host>,
    command: &str,
    exit_code: Option<i32>,
    output: impl Read + Send + 'static,
    size: u64,
) -> Option<String> {
    if size <= host.config.output.threshold_bytes as u64 {
        return None;
    }
    let mut context = host.context(None).ok()?;
    context.reader = Reader::Shell;
    context.max_bytes = MAX_BYTES;
    let run = CommandRun { tool: Redacted::fixed("shell"), line: Some(command.into()), exit_code };
    let outcome = host.outputs.shape_stream(&context, output, run, None).await.ok()?;
    let kept = outcome.record.shaping.handle.is_some() && outcome.store_error.is_none();
    let text = outcome.record.result.into_string();
    (kept && (text.len() as u64) < size).then_some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reading_back_is_told_from_other_uses_of_the_name() {
        assert!(["cofferdam show ab12", "cd x && /bin/cofferdam show ab12"].into_iter().all(runs_cofferdam));
        assert!(
            !["cargo test -p cofferdam", "cd cofferdam && make", "echo 'open"]
                .into_iter()
                .any(runs_cofferdam)
        );
    }
}
