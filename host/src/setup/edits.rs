//! Adds cofferdam's entries to the text of an agent's file, and takes them out. No permission is touched.

use serde_json::{Value, json};
use toml_edit::{Array, InlineTable, Item, Table, TableLike, value};

use super::edit_toml_servers;
use super::json::Document;

const NAME: &str = "cofferdam";
const SERVERS: &str = "mcpServers";
const HOOKS: &str = "hooks";
const EVENT: &str = "PostToolUse";
const HOOK_TIMEOUT_S: u32 = 30;

/// What one file gets.
#[derive(Debug, Clone, Copy)]
pub enum Part {
    JsonServer,
    TomlServer,
    /// Claude Code and Codex share this format.
    Hook,
}

/// How an agent starts cofferdam.
pub struct Wiring {
    pub agent: &'static str,
    pub program: String,
    /// Those of the server.
    pub args: Vec<&'static str>,
    pub env: Vec<(&'static str, String)>,
}

/// An entry that is already there keeps what the user added to it, such as `--tools`.
pub fn add(text: &str, part: Part, wiring: &Wiring) -> Result<String, String> {
    match part {
        Part::TomlServer => edit_toml_servers(text, |servers| add_toml_server(servers, wiring)),
        Part::JsonServer => Document::edit(text, |document| add_json_server(document, wiring)),
        Part::Hook => Document::edit(text, |document| add_hook(document, wiring)),
    }
}

pub fn remove(text: &str, part: Part, wiring: &Wiring) -> Result<String, String> {
    match part {
        Part::TomlServer => edit_toml_servers(text, |servers| {
            servers.remove(NAME);
            Ok(())
        }),
        Part::JsonServer => Document::edit(text, |document| {
            if document.remove(&[SERVERS, NAME]) {
                document.prune(&[SERVERS]);
            }
            Ok(())
        }),
        Part::Hook => Document::edit(text, |document| {
            remove_hooks(document, wiring);
            Ok(())
        }),
    }
}

fn add_toml_server(servers: &mut dyn TableLike, wiring: &Wiring) -> Result<(), String> {
    let server = table_at(servers, NAME, Item::Table(Table::new()))?;
    set_text(server, "command", &wiring.program);
    if !server.contains_key("args") {
        server.insert("args", value(wiring.args.iter().copied().collect::<Array>()));
    }
    for (name, text) in &wiring.env {
        set_text(table_at(server, "env", value(InlineTable::new()))?, name, text);
    }
    Ok(())
}

fn table_at<'a>(
    parent: &'a mut dyn TableLike,
    key: &str,
    empty: Item,
) -> Result<&'a mut dyn TableLike, String> {
    if !parent.contains_key(key) {
        parent.insert(key, empty);
    }
    parent.get_mut(key).and_then(Item::as_table_like_mut).ok_or_else(|| format!("`{key}` is not a table"))
}

fn set_text(table: &mut dyn TableLike, key: &str, text: &str) {
    if table.get(key).and_then(Item::as_str) != Some(text) {
        table.insert(key, value(text));
    }
}

fn add_json_server(document: &mut Document, wiring: &Wiring) -> Result<(), String> {
    if document.get(&[SERVERS, NAME]).is_none() {
        let server = json!({ "type": "stdio", "command": wiring.program, "args": wiring.args });
        document.set(&[SERVERS, NAME], server)?;
    }
    document.set(&[SERVERS, NAME, "command"], json!(wiring.program))?;
    wiring.env.iter().try_for_each(|(name, text)| document.set(&[SERVERS, NAME, "env", name], json!(text)))
}

fn add_hook(document: &mut Document, wiring: &Wiring) -> Result<(), String> {
    let quote = |word: &str| shlex::try_quote(word).map(String::from).map_err(|cause| cause.to_string());
    let mut command = String::new();
    for (name, text) in &wiring.env {
        command += &format!("{name}={} ", quote(text)?);
    }
    command += &format!("{} hook {}", quote(&wiring.program)?, wiring.agent);
    match find_hook(document, wiring) {
        Some([group, hook]) => document.set(&[HOOKS, EVENT, &group, HOOKS, &hook, "command"], json!(command)),
        None => {
            let hook = json!({ "type": "command", "command": command, "timeout": HOOK_TIMEOUT_S });
            document.push(&[HOOKS, EVENT], json!({ "matcher": "Bash", "hooks": [hook] }))
        }
    }
}

fn remove_hooks(document: &mut Document, wiring: &Wiring) {
    while let Some([group, hook]) = find_hook(document, wiring)
        && document.remove(&[HOOKS, EVENT, &group, HOOKS, &hook])
    {
        if document.get(&[HOOKS, EVENT, &group, HOOKS]) == Some(json!([])) {
            document.remove(&[HOOKS, EVENT, &group]);
        }
        document.prune(&[HOOKS, EVENT]);
        document.prune(&[HOOKS]);
    }
}

/// The index of the group that holds cofferdam's hook, and the hook's index in it.
fn find_hook(document: &Document, wiring: &Wiring) -> Option<[String; 2]> {
    let is_ours = |hook: &Value| {
        let words = hook["command"].as_str().and_then(shlex::split).unwrap_or_default();
        matches!(words.as_slice(), [.., program, verb, agent] if verb == "hook"
            && agent == wiring.agent
            && (*program == wiring.program || program.rsplit('/').next() == Some(NAME)))
    };
    let groups = document.get(&[HOOKS, EVENT])?;
    groups.as_array()?.iter().enumerate().find_map(|(at, group)| {
        let hook = group[HOOKS].as_array()?.iter().position(is_ours)?;
        Some([at.to_string(), hook.to_string()])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wiring(program: &str) -> Wiring {
        let env = vec![("COFFERDAM_HOME", "/my home".to_owned())];
        Wiring { agent: "claude", program: program.into(), args: vec!["mcp"], env }
    }

    #[test]
    fn adding_twice_changes_nothing_and_removing_restores_every_byte() {
        let wiring = wiring("/it's here/cofferdam");
        let other_hook = r#"{"hooks": {"PostToolUse": [{"matcher": "Bash", "hooks": [{"command": "x"}]}]}}"#;
        for (part, text) in [
            (Part::JsonServer, "{\n\t\"mcpServers\": {\n\t\t\"a\": {} // mine\n\t}\n}\n"),
            (Part::JsonServer, "\u{feff}{\r\n    \"n\": 1e400, /* } */\r\n    \"s\": \"\\ud83d//\",\r\n}"),
            (Part::Hook, "{\n  \"permissions\": { \"deny\": [\"Bash(rm *)\"] }\n}\n"),
            (Part::Hook, other_hook),
            (Part::TomlServer, "# mine\r\nmodel = 'm' # why\r\n\r\n[mcp_servers.a]\r\ncommand = 'a'\r\n"),
            (Part::TomlServer, ""),
        ] {
            let added = add(text, part, &wiring).unwrap();
            assert!(added.contains("/my home"), "{added}");
            assert_eq!(add(&added, part, &wiring).unwrap(), added);
            assert_eq!(remove(&added, part, &wiring).unwrap(), text);
            assert_eq!(remove(text, part, &wiring).unwrap(), text);
        }
    }

    #[test]
    fn a_moved_program_updates_the_entries_and_keeps_the_users_arguments() {
        let (old, new) = (wiring("/old/cofferdam"), wiring("/new/cofferdam"));
        for part in [Part::JsonServer, Part::TomlServer, Part::Hook] {
            let first = add("", part, &old).unwrap().replace("\"mcp\"", "\"mcp\", \"--tools=read\"");
            assert_eq!(add(&first, part, &new).unwrap(), first.replace("/old/", "/new/"));
        }
    }

    #[test]
    fn a_key_of_another_type_is_refused() {
        let wiring = wiring("cofferdam");
        assert!(add(r#"{"hooks": []}"#, Part::Hook, &wiring).unwrap_err().contains("`hooks`"));
        assert!(add("mcp_servers = 1", Part::TomlServer, &wiring).unwrap_err().contains("`mcp_servers`"));
    }
}
