//! The servers that the user has configured, in `config.toml` and in `mcp.json` beside it.

use toml_edit::{Array, InlineTable, Item, Table, TableLike, value};

use super::McpError;
use super::pasted::{self, Servers};
use crate::agent::Host;
use crate::config::McpServer;
use crate::home::{self, Home};
use crate::setup::edit_toml_servers;

const JSON_FILE: &str = "mcp.json";

/// Every server. Of two with one name, that of `config.toml` holds.
pub fn all(host: &Host) -> Vec<Result<(String, McpServer), String>> {
    let path = host.home().root.join(JSON_FILE);
    let from_json = || -> Result<Servers, McpError> {
        home::read_optional(&path)?.map_or_else(|| Ok(Servers::new()), |text| pasted::parse(&text))
    };
    let mut all = Vec::new();
    let mut servers = from_json().unwrap_or_else(|error| {
        all.push(Err(format!("`{}`: {error}", path.display())));
        Servers::new()
    });
    servers.extend(host.config().mcp_servers.iter().map(|(name, server)| (name.clone(), Ok(server.clone()))));
    all.extend(servers.into_iter().map(|(name, server)| match server {
        Ok(server) => Ok((name, server)),
        Err(error) => Err(error.to_string()),
    }));
    all
}

/// Adds the servers of a pasted block to `config.toml`, all or none, and gives their names.
pub fn add(home: &Home, block: &str, replace: bool) -> Result<Vec<String>, McpError> {
    let mut tables = Vec::new();
    for (name, server) in pasted::parse(block)? {
        if name.trim().is_empty() {
            return Err(McpError::Block("a server's name is empty".into()));
        }
        tables.push((name, table(&server?)));
    }
    if tables.is_empty() {
        return Err(McpError::Block("it names no enabled server".into()));
    }
    let names = tables.iter().map(|(name, _)| name.clone()).collect();
    change(home, |servers| {
        for (name, table) in tables {
            if servers.insert(&name, Item::Table(table)).is_some() && !replace {
                return Err(format!("it already has a server `{name}`; pass --replace to replace it"));
            }
        }
        Ok(())
    })?;
    Ok(names)
}

/// Takes one server out of `config.toml`.
pub fn remove(home: &Home, name: &str) -> Result<(), McpError> {
    change(home, |servers| match servers.remove(name) {
        Some(_) => Ok(()),
        None => {
            Err(format!("it has no server `{name}`; one in `{JSON_FILE}` is removed by editing that file"))
        }
    })
}

fn change(home: &Home, edit: impl FnOnce(&mut dyn TableLike) -> Result<(), String>) -> Result<(), McpError> {
    let _lock = home.lock("config")?;
    let path = std::fs::canonicalize(home.config_file()).unwrap_or_else(|_| home.config_file());
    let text = home::read_optional(&path)?.unwrap_or_default();
    let new =
        edit_toml_servers(&text, edit).map_err(|cause| McpError::Config { path: path.clone(), cause })?;
    Ok(home::write_atomically(&path, new.as_bytes())?)
}

/// Only what differs from the defaults.
fn table(server: &McpServer) -> Table {
    let mut table = Table::new();
    for (key, text) in [("command", &server.command), ("url", &server.url)] {
        if let Some(text) = text {
            table.insert(key, value(text.as_str()));
        }
    }
    if !server.args.is_empty() {
        table.insert("args", value(server.args.iter().map(String::as_str).collect::<Array>()));
    }
    for (key, pairs) in [("env", &server.env), ("headers", &server.headers)] {
        if !pairs.is_empty() {
            let pairs = pairs.iter().map(|(name, text)| (name.as_str(), text.as_str()));
            table.insert(key, value(pairs.collect::<InlineTable>()));
        }
    }
    if server.parallel {
        table.insert("parallel", value(true));
    }
    if server.timeout_s != McpServer::default().timeout_s {
        table.insert("timeout_s", value(i64::try_from(server.timeout_s).unwrap_or(i64::MAX)));
    }
    table
}
