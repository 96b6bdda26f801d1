//! The MCP servers that the user has configured, in `config.toml` and in `mcp.json` beside it.

mod pasted;

use std::path::PathBuf;

use pasted::Servers;
use toml_edit::{Array, InlineTable, Item, Table, TableLike, value};

use super::{Config, McpServer, rewrite_file, toml_file};
use crate::system::{self, FileError, Home};

/// The limit for a pasted block and for `mcp.json`. Another agent's whole config file fits.
pub const MAX_JSON_BYTES: u64 = 16 << 20;
const JSON_FILE: &str = "mcp.json";

/// Why a server's entry cannot be read, added or removed.
#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("cannot read the `mcpServers` block: {0}")]
    Block(String),
    #[error("MCP server `{name}`: {cause}")]
    Server { name: String, cause: String },
    #[error("cannot change `{}`: {cause}", path.display())]
    Config { path: PathBuf, cause: String },
}

impl ServerError {
    pub fn server(name: &str, cause: impl Into<String>) -> Self {
        Self::Server { name: name.into(), cause: cause.into() }
    }
}

/// Every server, or what is wrong with its entry. If both files define a name, `config.toml` wins.
pub fn all(home: &Home, config: &Config) -> Vec<Result<(String, McpServer), String>> {
    let path = home.root.join(JSON_FILE);
    let from_json = || -> Result<Servers, ServerError> {
        system::read_optional(&path, MAX_JSON_BYTES)?
            .map_or_else(|| Ok(Servers::new()), |text| pasted::parse(&text.content))
    };
    let mut all = Vec::new();
    let mut servers = from_json().unwrap_or_else(|error| {
        all.push(Err(format!("`{}`: {error}", path.display())));
        Servers::new()
    });
    servers.extend(config.mcp_servers.iter().map(|(name, server)| (name.clone(), Ok(server.clone()))));
    all.extend(servers.into_iter().map(|(name, server)| match server {
        Ok(server) => Ok((name, server)),
        Err(error) => Err(error.to_string()),
    }));
    all
}

/// Adds the servers of a pasted block to `config.toml`, all or none, and gives their names.
pub fn add(home: &Home, block: &str, replace: bool) -> Result<Vec<String>, ServerError> {
    let mut tables = Vec::new();
    for (name, server) in pasted::parse(block)? {
        if name.trim().is_empty() {
            return Err(ServerError::Block("a server's name is empty".into()));
        }
        tables.push((name, table(&server?)));
    }
    if tables.is_empty() {
        return Err(ServerError::Block("it names no enabled server".into()));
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
pub fn remove(home: &Home, name: &str) -> Result<(), ServerError> {
    change(home, |servers| match servers.remove(name) {
        Some(_) => Ok(()),
        None => {
            Err(format!("it has no server `{name}`; one in `{JSON_FILE}` is removed by editing that file"))
        }
    })
}

fn change(
    home: &Home,
    edit: impl FnOnce(&mut dyn TableLike) -> Result<(), String>,
) -> Result<(), ServerError> {
    rewrite_file(home, |path, text| {
        toml_file::edit_servers(text, edit).map_err(|cause| ServerError::Config { path: path.into(), cause })
    })
}

/// A server as a TOML table, with only the keys that differ from the defaults.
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
