//! Reads the `mcpServers` JSON block that servers' instructions and other agents' configs hold.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::ServerError;
use crate::config::{McpServer, json_file};
use crate::system::json::plain;

/// Servers by name. One that cannot be used does not hide the rest.
pub type Servers = BTreeMap<String, Result<McpServer, ServerError>>;

/// Agents add keys of their own, so unknown ones are passed over.
#[derive(Default, Deserialize)]
#[serde(default)]
struct PastedServer {
    #[serde(rename = "type")]
    kind: String,
    command: Option<String>,
    args: Vec<Value>,
    env: Map<String, Value>,
    #[serde(alias = "serverUrl", alias = "httpUrl")]
    url: Option<String>,
    headers: Map<String, Value>,
    #[serde(alias = "envFile")]
    env_file: Option<String>,
    cwd: Option<String>,
    grants: Option<Vec<String>>,
    parallel: bool,
    timeout_s: Option<u64>,
}

/// Takes a whole file, the block alone or only its entries, with or without the outer braces,
/// and with or without the Markdown fence that it was copied in.
pub fn parse(text: &str) -> Result<Servers, ServerError> {
    let is_fence = |line: &str| line.trim_start_matches('\u{feff}').trim_start().starts_with("```");
    // Fence lines are blanked, not removed, so that line numbers in errors match the user's text.
    let lines: Vec<_> = text.lines().map(|line| if is_fence(line) { "" } else { line }).collect();
    let text = lines.join("\n");
    let parsed = match json_file::parse(&text) {
        Ok(Value::Null) => Ok(Value::Object(Map::new())),
        // Try again as entries without the outer braces. If both fail, show the error of the likelier form.
        Err(error) => json_file::parse(&format!("{{{text}\n}}")).map_err(|without_braces| {
            if text.trim_start().starts_with('"') { without_braces } else { error }
        }),
        parsed => parsed,
    };
    let Value::Object(mut root) = parsed.map_err(ServerError::Block)? else {
        return Err(ServerError::Block("it must be a JSON object".into()));
    };
    let entries = match root.remove("mcpServers").or_else(|| root.remove("servers")) {
        Some(Value::Object(entries)) => entries,
        Some(_) => return Err(ServerError::Block("it must be an object with a key for each server".into())),
        None => root,
    };
    let enabled = entries.into_iter().filter(|(_, entry)| entry["disabled"] != true);
    let servers = enabled.map(|(name, entry)| {
        let server = server(entry).map_err(|cause| ServerError::server(&name, cause));
        (name, server)
    });
    Ok(servers.collect())
}

fn server(entry: Value) -> Result<McpServer, String> {
    // serde's own message would quote the value, which may be a secret.
    let entry: PastedServer =
        serde_path_to_error::deserialize(entry).map_err(|error| match error.path().to_string() {
            path if path == "." => "it must be an object with `command` or `url`".to_owned(),
            path => format!("`{path}` has the wrong type"),
        })?;
    if entry.kind.eq_ignore_ascii_case("sse") {
        return Err("the older SSE transport is not supported: use its streamable HTTP address".into());
    }
    let given = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
    let (command, url) = (given(entry.command), given(entry.url));
    if command.is_some() == url.is_some() {
        return Err("it needs either `command` or `url`".into());
    }
    if entry.timeout_s == Some(0) {
        return Err("`timeout_s` must be 1 or more".into());
    }
    // Numbers and booleans become strings, as people write ports and flags unquoted.
    let table = |map: Map<String, Value>| -> BTreeMap<String, String> {
        map.into_iter().map(|(name, value)| (name, plain(&value))).collect()
    };
    let grant = |text: &String| text.parse().map_err(|cause| format!("in `grants`: {cause}"));
    Ok(McpServer {
        grants: entry.grants.map(|grants| grants.iter().map(grant).collect()).transpose()?,
        env_file: given(entry.env_file),
        cwd: given(entry.cwd),
        command,
        args: entry.args.iter().map(plain).collect(),
        env: table(entry.env),
        url,
        headers: table(entry.headers),
        parallel: entry.parallel,
        timeout_s: entry.timeout_s.unwrap_or(McpServer::default().timeout_s),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_is_read_however_much_of_it_was_copied() {
        let entry = r#""db": {"command": "db", "args": ["--port", 5432], "autoApprove": []}"#;
        for text in [
            format!("\u{feff}{{\r\n// mine\r\n\"mcpServers\": {{{entry},}}}}"),
            format!("\"mcpServers\": {{{entry}}},"),
            format!("{{\"servers\": {{{entry}}}}}"),
            format!("{{{entry}}}"),
            format!("```json\r\n{{\"mcpServers\": {{{entry}}}}}\r\n```\r\n"),
            entry.to_owned(),
        ] {
            assert_eq!(parse(&text).unwrap()["db"].as_ref().unwrap().args, ["--port", "5432"], "{text}");
        }
    }

    #[test]
    fn an_empty_command_counts_as_none() {
        let servers = parse(r#"{"a": {"command": ""}, "b": {"command": "", "url": "u"}}"#).unwrap();
        assert!(servers["a"].as_ref().unwrap_err().to_string().contains("either `command` or `url`"));
        assert_eq!(servers["b"].as_ref().unwrap().command, None);
    }

    #[test]
    fn a_bad_entry_is_named_and_a_disabled_one_left_out() {
        let text = r#"{"a": {"url": "u", "env": "hunter2"}, "b": {"url": "u"}, "c": {"disabled": true}}"#;
        let servers = parse(text).unwrap();
        assert_eq!(
            servers["a"].as_ref().unwrap_err().to_string(),
            "MCP server `a`: `env` has the wrong type"
        );
        assert!(servers["b"].is_ok());
        assert_eq!(servers.len(), 2);
    }
}
