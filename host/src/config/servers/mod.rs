//! The MCP servers that the user has configured, in `config.toml` and in `mcp.json` beside it.

mod pasted;

use std::path::PathBuf;

use pasted::Servers;
use toml_edit::{Array, InlineTable, Item, Table, TableLike, value};

use super::{Config, ConfigError, McpServer, read_file, rewrite_file, toml_file};
use crate::access::Grant;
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

/// Says why an entry cannot work as it is written.
pub fn check(server: &McpServer) -> Result<(), String> {
    let texts = server
        .command
        .iter()
        .chain(&server.url)
        .chain(&server.args)
        .chain(server.env.values())
        .chain(server.headers.values());
    if let Some((_, rest)) =
        texts.chain(&server.cwd).chain(&server.env_file).find_map(|text| text.split_once("${input:"))
    {
        let name = rest.split('}').next().unwrap_or_default();
        let variable = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_").to_ascii_uppercase();
        return Err(format!(
            "`${{input:{name}}}` is a question that only VS Code asks; write `${{{variable}}}` there, and export that variable"
        ));
    }
    let is_for_servers =
        |grant: &&Grant| matches!(grant, Grant::Read(_) | Grant::Write(_) | Grant::Net(_) | Grant::Env(_));
    if let Some(grant) = server.grants.iter().flatten().find(|grant| !is_for_servers(grant)) {
        return Err(format!(
            "`{grant}` is not a grant for a server, which takes `read:`, `write:`, `net:` and `env:`"
        ));
    }
    if server.url.is_some() && (server.grants.is_some() || server.cwd.is_some() || server.env_file.is_some())
    {
        return Err("`grants`, `cwd` and `env_file` are only for a server with a `command`".into());
    }
    Ok(())
}

/// The servers of a pasted block, if all of them can be used.
pub fn parse(block: &str) -> Result<Vec<(String, McpServer)>, ServerError> {
    let mut servers = Vec::new();
    for (name, server) in pasted::parse(block)? {
        if name.trim().is_empty() {
            return Err(ServerError::Block("a server's name is empty".into()));
        }
        servers.push((name, server?));
    }
    if servers.is_empty() {
        return Err(ServerError::Block("it names no enabled server".into()));
    }
    Ok(servers)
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

/// The grants that the server `name` has now in the user's own files. `None` if it is missing or not confined.
pub fn current_grants(home: &Home, name: &str) -> Result<Option<Vec<Grant>>, ConfigError> {
    let path = home.config_file();
    let config = Config::parse(&path, &read_file(&path)?.content)?;
    let found = all(home, &config).into_iter().flatten().find(|(other, _)| other == name);
    Ok(found.and_then(|(_, server)| server.grants))
}

/// Adds servers to `config.toml`, all or none.
pub fn add(home: &Home, new: &[(String, McpServer)], replace: bool) -> Result<(), ServerError> {
    new.iter()
        .try_for_each(|(name, server)| check(server).map_err(|cause| ServerError::server(name, cause)))?;
    change(home, |servers| {
        for (name, server) in new {
            if servers.insert(name, Item::Table(table(server))).is_some() && !replace {
                return Err(format!("it already has a server `{name}`; pass --replace to replace it"));
            }
        }
        Ok(())
    })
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
    for (key, text) in [
        ("command", &server.command),
        ("url", &server.url),
        ("cwd", &server.cwd),
        ("env_file", &server.env_file),
    ] {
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
    if let Some(grants) = &server.grants {
        table.insert("grants", value(grants.iter().map(Grant::to_string).collect::<Array>()));
    }
    if server.parallel {
        table.insert("parallel", value(true));
    }
    if server.timeout_s != McpServer::default().timeout_s {
        table.insert("timeout_s", value(i64::try_from(server.timeout_s).unwrap_or(i64::MAX)));
    }
    table
}
