//! The hook that shapes another agent's shell output.
//!
//! It runs after the command, so the command, its permission checks and its exit status are the
//! agent's own. Whenever something is missing or fails it gives no answer, and the output stays.

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use super::{Agent, rollout};
use crate::access::ShellLine;
use crate::host::Host;
use crate::output::{CommandRun, Reader};
use crate::secrets::Redacted;

const EVENT: &str = "PostToolUse";
/// Both agents move a hook's text into a file when it passes about 10,000 characters.
const MAX_BYTES: usize = 9000;
/// Programs with which an agent reads a range that it chose, often to edit it.
const EXACT: [&str; 4] = ["sed", "head", "tail", "nl"];

/// The answer to the agent's `event`, when there is shorter output to put in its place.
pub async fn answer(host: &Arc<Host>, agent: Agent, event: &Value) -> Option<Value> {
    let command = event["tool_input"]["command"].as_str()?;
    if event["hook_event_name"] != EVENT || event["tool_name"] != "Bash" || wants_exact_output(command) {
        return None;
    }
    match agent {
        Agent::Claude => for_claude(host, command, &event["tool_response"]).await,
        Agent::Codex => for_codex(host, command, event).await,
        Agent::Cursor => None,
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

/// Whether the output must stay as it is. cofferdam's own output is already shaped, or is cut text being read
/// back; the `EXACT` programs print a range that the agent chose.
fn wants_exact_output(command: &str) -> bool {
    let line = ShellLine::split(command);
    let words = line.commands.concat();
    let runs_cofferdam = words.windows(2).any(|pair| {
        pair[0].rsplit('/').next() == Some("cofferdam")
            && ["show", "exec", "compress", "call"].contains(&pair[1].as_str())
    });
    runs_cofferdam || line.first_command().first().is_some_and(|program| EXACT.contains(&program.as_str()))
}

async fn for_claude(host: &Arc<Host>, command: &str, response: &Value) -> Option<Value> {
    if response["isImage"] == true {
        return None;
    }
    let stdout = response["stdout"].as_str()?;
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
    Some(json!({ "hookSpecificOutput": { "hookEventName": EVENT, "updatedToolOutput": output } }))
}

async fn for_codex(host: &Arc<Host>, command: &str, event: &Value) -> Option<Value> {
    let output =
        event["tool_response"].as_str().filter(|text| text.len() > host.config.output.threshold_bytes)?;
    // The answer also replaces Codex's line with the exit status, which must not get lost.
    let transcript = Path::new(event["transcript_path"].as_str()?);
    let code = rollout::exit_code(transcript, event["tool_use_id"].as_str()?).await?;
    let text = shape(host, command, Some(code), Cursor::new(output.to_owned()), output.len() as u64).await?;
    // For this event `continue: false` swaps the result and the turn goes on. `decision: block`
    // would swap it too, but reports a failed call.
    Some(json!({
        "continue": false,
        "stopReason": "cofferdam shortened the output",
        "reason": format!("Process exited with code {code}\nOutput:\n{text}"),
    }))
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
    fn reading_back_and_chosen_ranges_are_left_exact() {
        for command in [
            "cofferdam show ab12",
            "cd x && /bin/cofferdam show ab12",
            "sed -n '1,200p' a.rs",
            "LC_ALL=C head a",
        ] {
            assert!(wants_exact_output(command), "{command}");
        }
        for command in ["cargo test -p cofferdam", "cd cofferdam && make | sed s/a/b/", "echo 'open"] {
            assert!(!wants_exact_output(command), "{command}");
        }
    }
}
