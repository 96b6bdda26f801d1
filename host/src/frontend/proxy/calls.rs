//! Tells from another agent's tool call which commands it ran.

use serde_json::Value;

use crate::access::ShellLine;
use crate::system::json;
use crate::window::reduce::{Call, OutputKind};

const LABEL_BYTES: usize = 80;
/// The agents' tools, in lower case.
const SHELLS: &[&str] = &[
    "bash",
    "shell",
    "shell_command",
    "exec_command",
    "run_shell_command",
    "execute_command",
    "run_terminal_cmd",
    "powershell",
    "local_shell",
    "",
];
const READERS: &[&str] = &["read", "read_file", "view"];
const SEARCHERS: &[&str] =
    &["grep", "glob", "ls", "list", "list_dir", "list_directory", "grep_files", "grep_search"];
/// Codex's tool that runs a script, which calls the others.
const SCRIPT_RUNNER: &str = "exec";

#[derive(Clone)]
pub struct AgentCall {
    pub call: Call<String>,
    /// The shell line, if it ran any.
    pub command: Option<String>,
    /// The kind of its output, unless a command printed a file.
    pub kind: OutputKind,
}

impl AgentCall {
    pub fn new(name: &str, arguments: &str) -> Self {
        let fields: Value = serde_json::from_str(arguments).unwrap_or_default();
        let tool = name.to_lowercase();
        let command = if tool == SCRIPT_RUNNER {
            commands_in_script(fields["input"].as_str().unwrap_or(arguments))
        } else {
            fields
                .get("command")
                .or(fields.get("cmd"))
                .and_then(shell_line)
                .filter(|_| SHELLS.contains(&&*tool))
        };
        let kind = match command {
            _ if READERS.contains(&&*tool) => OutputKind::File,
            None if !SEARCHERS.contains(&&*tool) => OutputKind::Other,
            _ => OutputKind::Command,
        };
        let values = fields.as_object().into_iter().flat_map(|fields| fields.values());
        let values = values.map(json::plain);
        let text = command.clone().unwrap_or_else(|| {
            if fields.is_object() {
                std::iter::once(name.to_owned()).chain(values).collect::<Vec<_>>().join("\n")
            } else {
                format!("{name}\n{arguments}")
            }
        });
        Self { call: Call { label: label(&text), text }, command, kind }
    }

    /// For a result whose call is not in the request.
    pub fn unknown() -> Self {
        Self {
            call: Call { label: "a call".into(), text: String::new() },
            command: None,
            kind: OutputKind::Other,
        }
    }

    /// If the line starts with cofferdam, the words after that, and whether it runs nothing else.
    pub fn cofferdam_arguments(&self) -> Option<(Vec<String>, bool)> {
        let line = ShellLine::split(self.command.as_deref().filter(|line| line.contains("cofferdam "))?);
        let mut commands = line.commands.into_iter().filter(|words| words[0] != "cd");
        let words = commands.next().filter(|words| words[0].rsplit('/').next() == Some("cofferdam"))?;
        Some((words[1..].to_vec(), commands.next().is_none()))
    }
}

fn shell_line(command: &Value) -> Option<String> {
    let Some(words) = command.as_array() else { return command.as_str().map(str::to_owned) };
    shlex::try_join(words.iter().filter_map(Value::as_str)).ok()
}

/// The string after each `cmd:` in a script.
fn commands_in_script(script: &str) -> Option<String> {
    let command = |after: &str| {
        let value = after.trim_start_matches(['"', '\'']).strip_prefix(':')?.trim_start();
        match value.chars().next()? {
            '"' => serde_json::Deserializer::from_str(value).into_iter::<String>().next()?.ok(),
            quote @ ('\'' | '`') => value[1..].split(quote).next().map(str::to_owned),
            _ => None,
        }
    };
    let commands: Vec<String> =
        script.match_indices("cmd").filter_map(|(at, key)| command(&script[at + key.len()..])).collect();
    (!commands.is_empty()).then(|| commands.join("\n"))
}

/// The start of a call without its `cd`, and without the folders of its paths.
fn label(text: &str) -> String {
    let text = text
        .strip_prefix("cd ")
        .and_then(|rest| Some(rest.split_once(" && ").or(rest.split_once('\n'))?.1))
        .unwrap_or(text);
    let words = text[..text.floor_char_boundary(4 * LABEL_BYTES)].split_whitespace();
    let mut label = words
        .map(|word| word.trim_end_matches('/').rsplit('/').next().unwrap_or(word))
        .collect::<Vec<_>>()
        .join(" ");
    label.truncate(label.floor_char_boundary(LABEL_BYTES));
    label
}
