//! Merges the user's `--settings` for Claude Code with those that `wrap` needs, as Claude Code reads only one.

use std::io::{self, Write};
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::system::read_text_file;

pub const MAX_SETTINGS_BYTES: u64 = 64 << 20;

/// The value of the user's `--settings`, if there is one.
#[derive(Default)]
pub struct GivenSettings {
    value: Value,
    is_from_file: bool,
}

impl GivenSettings {
    /// Takes each `--settings` out of `arguments`, and reads the last: inline JSON, or the path of a file.
    pub fn take_from(arguments: &mut Vec<String>) -> Result<Self, String> {
        let mut words = std::mem::take(arguments).into_iter();
        let mut given = None;
        while let Some(word) = words.next() {
            if word == "--settings" {
                given = Some(words.next().ok_or("it has no value")?);
            } else if let Some(value) = word.strip_prefix("--settings=") {
                given = Some(value.to_owned());
            } else if word == "--" {
                arguments.push(word);
                break;
            } else {
                arguments.push(word);
            }
        }
        arguments.extend(words);
        let Some(given) = given else { return Ok(Self::default()) };
        if given.trim_start().starts_with('{') {
            return Ok(Self { value: parse(&given)?, is_from_file: false });
        }
        let path = std::path::absolute(&given).map_err(|cause| cause.to_string())?;
        let text = read_text_file(&path, MAX_SETTINGS_BYTES).map_err(|cause| cause.to_string())?;
        let mut value = parse(&text.content)?;
        anchor_rules(&mut value, path.parent().unwrap_or(&path));
        Ok(Self { value, is_from_file: true })
    }

    /// The value that the settings give to an environment variable.
    pub fn variable(&self, name: &str) -> Option<&str> {
        self.value["env"][name].as_str()
    }

    /// Adds the merged `--settings` to `command`. A file's contents may be secret, and other users can read a
    /// command line, so those go in a private file. It is deleted when the returned value is dropped.
    pub fn pass_to(&self, command: &mut Command, address: &str) -> io::Result<Option<NamedTempFile>> {
        let mut merged = self.value.clone();
        merged["env"]["ANTHROPIC_BASE_URL"] = json!(address);
        let mut allowed = merged["permissions"]["allow"].as_array().cloned().unwrap_or_default();
        allowed.push(json!("Bash(cofferdam show:*)"));
        merged["permissions"]["allow"] = Value::Array(allowed);
        let text = merged.to_string();
        if !self.is_from_file {
            command.arg("--settings").arg(text);
            return Ok(None);
        }
        let mut file = tempfile::Builder::new().prefix("cofferdam-").suffix(".json").tempfile()?;
        file.write_all(text.as_bytes())?;
        command.arg("--settings").arg(file.path());
        Ok(Some(file))
    }
}

fn parse(text: &str) -> Result<Value, String> {
    let value: Value = serde_json::from_str(text).map_err(|cause| format!("it is not JSON: {cause}"))?;
    let is_object_or_missing = |key: &str| value[key].is_object() || value[key].is_null();
    if !(value.is_object() && is_object_or_missing("env") && is_object_or_missing("permissions")) {
        return Err("it must be a JSON object, and so must its `env` and `permissions`".into());
    }
    Ok(value)
}

/// A rule such as `Read(/keys/**)` is relative to the folder of its settings file. The merged file is somewhere
/// else, so such a rule gets the absolute form, which starts with `//`.
fn anchor_rules(settings: &mut Value, folder: &Path) {
    let Some(permissions) = settings.get_mut("permissions").and_then(Value::as_object_mut) else { return };
    for rule in permissions.values_mut().filter_map(Value::as_array_mut).flatten() {
        if let Some((tool, rest)) = rule.as_str().and_then(|text| text.split_once("(/"))
            && matches!(tool, "Read" | "Edit" | "Write")
            && !rest.starts_with('/')
        {
            *rule = Value::String(format!(
                "{tool}(/{})",
                folder.join(rest.strip_suffix(')').unwrap_or(rest)).display()
            ));
        }
    }
}
