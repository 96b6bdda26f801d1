//! Turns a server's config into a command or a URL. It expands variables and collects the secret values, so
//! that they can be redacted.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::access::{Grant, Grants};
use crate::config::{McpServer, servers};
use crate::secrets::{MAX_ENV_FILE_BYTES, env_secrets, env_variables};
use crate::system::{self, expand_home};

/// How a server is reached.
#[derive(Debug, PartialEq)]
pub enum Launch {
    Program(Program),
    Address { url: String, headers: BTreeMap<String, String> },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Program {
    /// The server's name.
    pub name: String,
    pub command: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub folder: PathBuf,
    /// If set, the server is confined to these grants.
    pub grants: Option<Grants>,
}

/// Expands a server's config, and gives the secret values that it holds.
pub fn prepare(
    name: &str,
    server: &McpServer,
    workspace: &Path,
    variable: &dyn Fn(&str) -> Option<String>,
) -> Result<(Launch, Vec<String>), String> {
    servers::check(server)?;
    let mut expander = Expander { workspace, variable, secrets: Vec::new() };
    let launch = match (&server.command, &server.url) {
        (Some(command), None) => Launch::Program(Program {
            name: name.into(),
            command: expander.text(command)?,
            args: server.args.iter().map(|arg| expander.text(arg)).collect::<Result<_, _>>()?,
            env: expander.variables(server)?,
            folder: expander.path(server.cwd.as_deref().unwrap_or("."))?,
            grants: server.grants.as_ref().map(|grants| expander.grants(grants)).transpose()?,
        }),
        (None, Some(url)) => {
            Launch::Address { url: expander.url(url)?, headers: expander.table(&server.headers)? }
        }
        _ => return Err("it needs either `command` or `url`".into()),
    };
    Ok((launch, expander.secrets))
}

struct Expander<'a> {
    workspace: &'a Path,
    variable: &'a dyn Fn(&str) -> Option<String>,
    secrets: Vec<String>,
}

impl Expander<'_> {
    /// Replaces `${NAME}` and `${NAME:-DEFAULT}`, and Cursor's forms. Values are not expanded again.
    fn text(&mut self, mut text: &str) -> Result<String, String> {
        let mut expanded = String::new();
        while let Some((before, rest)) = text.split_once("${")
            && let Some((inside, after)) = rest.split_once('}')
        {
            expanded += before;
            expanded += &self.reference(inside)?;
            text = after;
        }
        Ok(expanded + text)
    }

    fn reference(&mut self, inside: &str) -> Result<String, String> {
        let (name, default) =
            inside.split_once(":-").map_or((inside, None), |(name, rest)| (name, Some(rest)));
        let name = name.strip_prefix("env:").unwrap_or(name);
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            return Ok(format!("${{{inside}}}"));
        }
        let found = match name {
            "workspaceFolder" => Some(self.workspace.to_string_lossy().into_owned()),
            "userHome" => (self.variable)("HOME"),
            _ => (self.variable)(name),
        };
        let value = found
            .filter(|value| !value.is_empty() || default.is_none())
            .or_else(|| default.map(str::to_owned))
            .ok_or_else(|| {
                format!("the variable `{name}` is not set: export it, or write `${{{name}:-DEFAULT}}`")
            })?;
        self.collect_if_secret(name, &value);
        Ok(value)
    }

    fn path(&mut self, text: &str) -> Result<PathBuf, String> {
        Ok(self.workspace.join(expand_home(&self.text(text)?)).components().collect())
    }

    fn grants(&mut self, grants: &[Grant]) -> Result<Grants, String> {
        let expand = |grant: &Grant| match grant {
            Grant::Read(path) => self.text(path).map(Grant::Read),
            Grant::Write(path) => self.text(path).map(Grant::Write),
            other => Ok(other.clone()),
        };
        grants.iter().map(expand).collect::<Result<_, _>>().map(Grants::of)
    }

    /// The server's variables. `env` overrides `env_file`, which overrides the `env:` grants.
    fn variables(&mut self, server: &McpServer) -> Result<BTreeMap<String, String>, String> {
        let granted = server.grants.iter().flatten().filter_map(|grant| match grant {
            Grant::Env(name) => Some((name.clone(), (self.variable)(name)?)),
            _ => None,
        });
        let mut variables: BTreeMap<_, _> = granted.collect();
        if let Some(file) = &server.env_file {
            let text = system::read_text_file(&self.path(file)?, MAX_ENV_FILE_BYTES)
                .map_err(|cause| cause.to_string())?;
            variables.extend(env_variables(&text.content));
        }
        variables.iter().for_each(|(name, value)| self.collect_if_secret(name, value));
        variables.extend(self.table(&server.env)?);
        Ok(variables)
    }

    fn table(&mut self, table: &BTreeMap<String, String>) -> Result<BTreeMap<String, String>, String> {
        let mut expanded = BTreeMap::new();
        for (name, value) in table {
            let value = self.text(value)?;
            self.collect_if_secret(name, &value);
            expanded.insert(name.clone(), value);
        }
        Ok(expanded)
    }

    fn url(&mut self, text: &str) -> Result<String, String> {
        let url =
            url::Url::parse(&self.text(text)?).map_err(|cause| format!("its `url` is not valid: {cause}"))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err("its `url` must start with https:// or http://".into());
        }
        self.secrets.extend(url.password().map(str::to_owned));
        for (name, value) in url.query().unwrap_or("").split('&').filter_map(|pair| pair.split_once('=')) {
            self.collect_if_secret(name, value);
        }
        Ok(url.into())
    }

    /// Collects `value` if it is a secret. Headers and query parameters are judged like environment variables
    /// of the same name.
    fn collect_if_secret(&mut self, name: &str, value: &str) {
        let (name, value) = if name.to_ascii_lowercase().ends_with("authorization") {
            // Collect only the token of `Bearer TOKEN`, because output may repeat it without the scheme.
            ("TOKEN", value.split_once(' ').map_or(value, |(_, token)| token))
        } else {
            (name, value)
        };
        self.secrets.extend(env_secrets(std::iter::once((name.replace('-', "_"), value.to_owned()))));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prepared(config: &str) -> Result<(Launch, Vec<String>), String> {
        let variable = |name: &str| (name == "A").then(|| "${B}".to_owned());
        prepare("mine", &toml::from_str(config).unwrap(), Path::new("/project"), &variable)
    }

    #[test]
    fn variables_are_expanded_once() {
        let config =
            "command = '${workspaceFolder}/x'\nargs = ['${A}', '${env:A}', '${B:-b}', '$A ${#A} ${']";
        let args = ["${B}", "${B}", "b", "$A ${#A} ${"].map(String::from).to_vec();
        let expected = Launch::Program(Program {
            name: "mine".into(),
            command: "/project/x".into(),
            args,
            env: BTreeMap::new(),
            folder: "/project".into(),
            grants: None,
        });
        assert_eq!(prepared(config).unwrap().0, expected);
    }

    #[test]
    fn an_unset_variable_is_named() {
        assert!(prepared("command = '${B}'").unwrap_err().contains("`B` is not set"));
    }

    #[test]
    fn only_values_with_secret_names_are_secrets() {
        let config = "url = 'https://example.com/?api_key=first-one&page=2'\n\
                      headers = { Authorization = 'Bearer second-one', Accept = 'text/plain' }";
        assert_eq!(prepared(config).unwrap().1, ["first-one", "second-one"]);
    }
}
