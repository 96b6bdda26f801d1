//! Adds cofferdam's entries to the text of an agent's file, and takes them out. No permission is touched.

use jsonc_parser::cst::{CstInputValue, CstObject};
use jsonc_parser::json;
use toml_edit::{Array, InlineTable, Item, Table, TableLike, value};

use crate::access::ShellLine;
use crate::config::json_file::{self, list_at, member, object_at, remove_if_empty, set_string, string_at};
use crate::config::toml_file;

const NAME: &str = "cofferdam";
const SERVERS: &str = "mcpServers";
const HOOKS: &str = "hooks";
const OPENCODE_SERVERS: &str = "mcp";
const OPENCODE_PLUGIN: &str = include_str!("opencode.js");

/// When an agent runs a hook.
#[derive(Clone, Copy)]
pub struct HookEvent {
    pub name: &'static str,
    pub tool: &'static str,
    /// In the agent's own unit.
    timeout: u32,
}

pub const USUAL_HOOK: HookEvent = HookEvent { name: "PostToolUse", tool: "Bash", timeout: 30 };
pub const GEMINI_HOOK: HookEvent =
    HookEvent { name: "AfterTool", tool: "run_shell_command", timeout: 30_000 };

/// What one file gets.
#[derive(Debug, Clone, Copy)]
pub enum Part {
    JsonServer,
    TomlServer,
    /// Claude Code, Codex and Gemini CLI share this format.
    Hook,
    ServerAndHook,
    OpencodeServer,
    /// A file of its own.
    OpencodePlugin,
}

/// How an agent starts cofferdam.
pub struct Wiring {
    pub agent: &'static str,
    pub hook: HookEvent,
    pub program: String,
    /// Those of the server.
    pub args: Vec<&'static str>,
    pub env: Vec<(&'static str, String)>,
}

/// An entry that is already there keeps what the user added to it, such as `--tools`.
pub fn add(text: &str, part: Part, wiring: &Wiring) -> Result<String, String> {
    match part {
        Part::TomlServer => toml_file::edit_servers(text, |servers| add_toml_server(servers, wiring)),
        Part::JsonServer => json_file::edit(text, |document| add_json_server(document, wiring)),
        Part::Hook => json_file::edit(text, |document| add_hook(document, wiring)),
        Part::ServerAndHook => add(&add(text, Part::JsonServer, wiring)?, Part::Hook, wiring),
        Part::OpencodeServer => json_file::edit(text, |document| add_opencode_server(document, wiring)),
        Part::OpencodePlugin => {
            check_is_ours(text)?;
            let variables: serde_json::Map<_, _> =
                wiring.env.iter().map(|(name, value)| (name.to_string(), value.as_str().into())).collect();
            let settings = serde_json::json!({"program": wiring.program, "variables": variables});
            Ok(OPENCODE_PLUGIN.replace("{ program: \"cofferdam\", variables: {} }", &settings.to_string()))
        }
    }
}

pub fn remove(text: &str, part: Part, wiring: &Wiring) -> Result<String, String> {
    match part {
        Part::TomlServer => toml_file::edit_servers(text, |servers| {
            servers.remove(NAME);
            Ok(())
        }),
        Part::ServerAndHook => remove(&remove(text, Part::Hook, wiring)?, Part::JsonServer, wiring),
        Part::OpencodePlugin => check_is_ours(text).map(|()| String::new()),
        Part::JsonServer | Part::OpencodeServer => json_file::edit(text, |document| {
            let key = if matches!(part, Part::JsonServer) { SERVERS } else { OPENCODE_SERVERS };
            if let Some(server) =
                member(document, key).and_then(|servers| member(&servers.object_value()?, NAME))
            {
                server.remove();
                remove_if_empty(document, key);
            }
            Ok(())
        }),
        Part::Hook => json_file::edit(text, |document| {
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

fn add_json_server(document: &CstObject, wiring: &Wiring) -> Result<(), String> {
    let servers = object_at(document, SERVERS)?;
    if member(&servers, NAME).is_none() {
        let args = CstInputValue::Array(wiring.args.iter().map(|&arg| arg.into()).collect());
        servers.append(NAME, json!({ "type": "stdio", "command": "", "args": args }));
    }
    let server = object_at(&servers, NAME)?;
    set_string(&server, "command", &wiring.program);
    for (name, text) in &wiring.env {
        set_string(&object_at(&server, "env")?, name, text);
    }
    Ok(())
}

fn add_opencode_server(document: &CstObject, wiring: &Wiring) -> Result<(), String> {
    let server = object_at(&object_at(document, OPENCODE_SERVERS)?, NAME)?;
    set_string(&server, "type", "local");
    let command = list_at(&server, "command")?;
    match command.elements().first().and_then(|program| program.as_string_lit()) {
        Some(program) => program.set_raw_value(serde_json::Value::from(&*wiring.program).to_string()),
        None => std::iter::once(&*wiring.program)
            .chain(wiring.args.iter().copied())
            .for_each(|word| drop(command.append(word.into()))),
    }
    for (name, text) in &wiring.env {
        set_string(&object_at(&server, "environment")?, name, text);
    }
    Ok(())
}

fn check_is_ours(plugin: &str) -> Result<(), String> {
    let is_ours = plugin.is_empty() || plugin.lines().next() == OPENCODE_PLUGIN.lines().next();
    if is_ours { Ok(()) } else { Err("`cofferdam setup` did not write it".into()) }
}

fn add_hook(document: &CstObject, wiring: &Wiring) -> Result<(), String> {
    let quote = |word: &str| shlex::try_quote(word).map(String::from).map_err(|cause| cause.to_string());
    let mut command = String::new();
    for (name, text) in &wiring.env {
        command += &format!("{name}={} ", quote(text)?);
    }
    command += &format!("{} hook {}", quote(&wiring.program)?, wiring.agent);
    match find_hook(document, wiring) {
        Some((_, hook)) => set_string(&hook, "command", &command),
        None => {
            let HookEvent { name, tool, timeout } = wiring.hook;
            let hook = json!({ "type": "command", "command": command, "timeout": timeout });
            let groups = list_at(&object_at(document, HOOKS)?, name)?;
            json_file::push(&groups, json!({ "matcher": tool, "hooks": [hook] }));
        }
    }
    Ok(())
}

/// Also removes the group, the list and the object that held nothing but cofferdam's hook.
fn remove_hooks(document: &CstObject, wiring: &Wiring) {
    while let Some((group, hook)) = find_hook(document, wiring) {
        hook.remove();
        if list_at(&group, HOOKS).is_ok_and(|hooks| hooks.elements().is_empty()) {
            group.remove();
        }
        if let Ok(events) = object_at(document, HOOKS) {
            remove_if_empty(&events, wiring.hook.name);
        }
        remove_if_empty(document, HOOKS);
    }
}

/// The group that holds cofferdam's hook, and the hook.
fn find_hook(document: &CstObject, wiring: &Wiring) -> Option<(CstObject, CstObject)> {
    let is_ours = |hook: &CstObject| {
        let words = ShellLine::split(&string_at(hook, "command").unwrap_or_default()).commands.concat();
        matches!(words.as_slice(), [.., program, verb, agent] if verb == "hook"
            && agent == wiring.agent
            && (*program == wiring.program || program.rsplit('/').next() == Some(NAME)))
    };
    let objects_in = |parent: &CstObject, name: &str| {
        let items = member(parent, name).and_then(|list| list.array_value()).map(|list| list.elements());
        items.into_iter().flatten().filter_map(|item| item.as_object())
    };
    objects_in(&member(document, HOOKS)?.object_value()?, wiring.hook.name)
        .find_map(|group| objects_in(&group, HOOKS).find(is_ours).map(|hook| (group, hook)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wiring(program: &str) -> Wiring {
        let env = vec![("COFFERDAM_HOME", "/my home".to_owned())];
        Wiring { agent: "claude", hook: USUAL_HOOK, program: program.into(), args: vec!["mcp"], env }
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
            (Part::ServerAndHook, "{\n  \"ui\": {}\n}\n"),
            (Part::OpencodeServer, "{\n  \"model\": \"m\"\n}\n"),
            (Part::OpencodePlugin, ""),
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
