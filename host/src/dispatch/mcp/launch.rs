//! Turns a server's config into a command or a URL. It expands variables and collects the secret values, so
//! that they can be redacted.

use std::collections::BTreeMap;
use std::path::Path;

use crate::config::McpServer;
use crate::secrets::env_secrets;

/// How a server is reached.
#[derive(Debug, PartialEq)]
pub enum Launch {
    Program { command: String, args: Vec<String>, env: BTreeMap<String, String> },
    Address { url: String, headers: BTreeMap<String, String> },
}

/// Expands a server's config, and gives the secret values that it holds.
pub fn prepare(
    server: &McpServer,
    workspace: &Path,
    variable: &dyn Fn(&str) -> Option<String>,
) -> Result<(Launch, Vec<String>), String> {
    let mut expander = Expander { workspace, variable, secrets: Vec::new() };
    let launch = match (&server.command, &server.url) {
        (Some(command), None) => Launch::Program {
            command: expander.text(command)?,
            args: server.args.iter().map(|arg| expander.text(arg)).collect::<Result<_, _>>()?,
            env: expander.table(&server.env)?,
        },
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
        self.notice(name, &value);
        Ok(value)
    }

    fn table(&mut self, table: &BTreeMap<String, String>) -> Result<BTreeMap<String, String>, String> {
        let mut expanded = BTreeMap::new();
        for (name, value) in table {
            let value = self.text(value)?;
            self.notice(name, &value);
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
            self.notice(name, value);
        }
        Ok(url.into())
    }

    /// Collects `value` if it is a secret. Headers and query parameters are judged like environment variables
    /// of the same name.
    fn notice(&mut self, name: &str, value: &str) {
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
        prepare(&toml::from_str(config).unwrap(), Path::new("/project"), &variable)
    }

    #[test]
    fn variables_are_expanded_once() {
        let config =
            "command = '${workspaceFolder}/x'\nargs = ['${A}', '${env:A}', '${B:-b}', '$A ${#A} ${']";
        let args = ["${B}", "${B}", "b", "$A ${#A} ${"].map(String::from).to_vec();
        let expected = Launch::Program { command: "/project/x".into(), args, env: BTreeMap::new() };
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
