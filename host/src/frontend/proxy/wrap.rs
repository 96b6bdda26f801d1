//! How to start Claude Code or Codex so that it uses a proxy, without a change to its files.

use std::path::PathBuf;
use std::process::Command;
use std::{env, io};

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::claude_settings::{GivenSettings, MAX_SETTINGS_BYTES};
use crate::memory::transfer::Agent;
use crate::system::read_optional;

/// With these, Claude Code speaks another protocol.
const CLAUDE_CLOUDS: [&str; 3] =
    ["CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"];

/// Why an agent cannot be wrapped.
#[derive(Debug, thiserror::Error)]
pub enum WrapError {
    #[error(
        "{0} is set, and the proxy does not speak that cloud's protocol; `cofferdam setup claude` works there"
    )]
    Cloud(&'static str),
    #[error("Codex's provider `{0}` has no `base_url` in its config.toml; give its address with --upstream")]
    NoAddress(String),
    #[error("cannot use the agent's `--settings`: {0}")]
    Settings(String),
}

/// Where an agent sends its requests, and how to change that.
pub struct Route {
    agent: Agent,
    /// `None` for a provider of Codex whose address is unknown.
    upstream: Option<String>,
    /// Codex's key for the address.
    key: String,
    /// Those that the user gives the agent, without Claude Code's `--settings`.
    arguments: Vec<String>,
    given: GivenSettings,
}

fn claude_route(mut arguments: Vec<String>) -> Result<Route, WrapError> {
    let given = GivenSettings::take_from(&mut arguments).map_err(WrapError::Settings)?;
    let file = Agent::Claude.folder().join("settings.json");
    let settings: Value = serde_json::from_str(&read_or_empty(file)).unwrap_or_default();
    // A project's settings are not read: a repository must not choose where the user's key goes.
    let setting = |name: &str| {
        given.variable(name).or(settings["env"][name].as_str()).map(str::to_owned).or_else(|| variable(name))
    };
    if let Some(cloud) =
        CLAUDE_CLOUDS.into_iter().find(|name| setting(name).is_some_and(|value| is_on(&value)))
    {
        return Err(WrapError::Cloud(cloud));
    }
    let upstream = setting("ANTHROPIC_BASE_URL")
        .filter(|url| !url.trim().is_empty())
        .unwrap_or("https://api.anthropic.com".into());
    Ok(Route { agent: Agent::Claude, upstream: Some(upstream), key: String::new(), arguments, given })
}

/// Whether the value of a variable switches a feature on.
fn is_on(value: &str) -> bool {
    !matches!(value.trim().to_ascii_lowercase().as_str(), "" | "0" | "false" | "no" | "off")
}

/// Writes `--config=VALUE` and `--profile=VALUE` as two words each.
fn with_separate_values(arguments: &[String]) -> Vec<String> {
    let (options, rest) =
        arguments.split_at(arguments.iter().position(|word| word == "--").unwrap_or(arguments.len()));
    let words = options.iter().flat_map(|word| match word.split_once('=') {
        Some((option @ ("--config" | "--profile"), value)) => vec![option.into(), value.into()],
        _ => vec![word.clone()],
    });
    words.chain(rest.iter().cloned()).collect()
}

fn codex_route(arguments: &[String]) -> Route {
    let home = Agent::Codex.folder();
    let parse = |text: &str| toml::from_str::<Value>(text).unwrap_or_default();
    let values = |short: &'static str, long: &'static str| {
        arguments
            .windows(2)
            .filter(move |pair| pair[0] == short || pair[0] == long)
            .map(|pair| pair[1].as_str())
    };
    // Codex takes a value that is not valid TOML as a plain string.
    let given = values("-c", "--config").filter_map(|setting| {
        let (key, value) = setting.split_once('=')?;
        Some(toml::from_str(setting).unwrap_or_else(|_| parse(&format!("{key}={}", json!(value)))))
    });
    let config = parse(&read_or_empty(home.join("config.toml")));
    let profile = values("-p", "--profile").next_back().or(config["profile"].as_str()).unwrap_or_default();
    let profiles = [
        config["profiles"][profile].clone(),
        parse(&read_or_empty(home.join(format!("{profile}.config.toml")))),
    ];
    let layers: Vec<Value> = [config.clone()].into_iter().chain(profiles).chain(given).collect();
    let setting =
        |path: &str| layers.iter().rev().find_map(|layer| Some(layer.pointer(path)?.as_str()?.to_owned()));
    let (upstream, key) = match setting("/model_provider").filter(|name| name != "openai") {
        Some(name) => {
            let upstream = setting(&format!("/model_providers/{name}/base_url"));
            (upstream, format!("model_providers.{name}.base_url"))
        }
        None => {
            let login: Value =
                serde_json::from_str(&read_or_empty(home.join("auth.json"))).unwrap_or_default();
            let has_key = login["OPENAI_API_KEY"].is_string() || variable("CODEX_API_KEY").is_some();
            let usual =
                if has_key { "https://api.openai.com/v1" } else { "https://chatgpt.com/backend-api/codex" };
            let upstream =
                setting("/openai_base_url").or_else(|| variable("OPENAI_BASE_URL")).unwrap_or(usual.into());
            (Some(upstream), "openai_base_url".to_owned())
        }
    };
    Route {
        agent: Agent::Codex,
        upstream,
        key,
        arguments: arguments.to_vec(),
        given: GivenSettings::default(),
    }
}

impl Route {
    /// `arguments` are those that the user gives the agent.
    pub fn new(agent: Agent, arguments: &[String]) -> Result<Self, WrapError> {
        match agent {
            Agent::Claude => claude_route(arguments.to_vec()),
            Agent::Codex => Ok(codex_route(&with_separate_values(arguments))),
        }
    }

    pub fn program(&self) -> &'static str {
        match self.agent {
            Agent::Claude => "claude",
            Agent::Codex => "codex",
        }
    }

    pub fn upstream(&self) -> Result<&str, WrapError> {
        self.upstream
            .as_deref()
            .ok_or_else(|| WrapError::NoAddress(self.key.split('.').nth(1).unwrap_or_default().into()))
    }

    /// The agent's command, with the proxy at `address`, and a file that must be kept until the agent exits.
    pub fn command(&self, address: &str) -> io::Result<(Command, Option<NamedTempFile>)> {
        let mut command = Command::new(self.program());
        let arguments = &self.arguments;
        let mut settings_file = None;
        match self.agent {
            Agent::Claude => {
                settings_file = self.given.pass_to(&mut command, address)?;
                command.env("ANTHROPIC_BASE_URL", address).args(arguments);
            }
            Agent::Codex => {
                // Codex reads only the `-c` options of the innermost command that has any, so these go beside the user's.
                let last = arguments.iter().rposition(|word| word == "-c" || word == "--config");
                let (before, after) =
                    arguments.split_at(last.map_or(0, |place| (place + 2).min(arguments.len())));
                let own = [
                    "-c",
                    &format!("{}={}", self.key, json!(address)),
                    "-c",
                    "features.enable_request_compression=false",
                ];
                command.args(before).args(own).args(after);
            }
        }
        // The agent reads a cut back with `cofferdam show`.
        let own_folder = env::current_exe().ok().and_then(|program| Some(program.parent()?.to_owned()));
        if let Ok(path) =
            env::join_paths(env::split_paths(&env::var_os("PATH").unwrap_or_default()).chain(own_folder))
        {
            command.env("PATH", path);
        }
        let exempt =
            ["no_proxy", "NO_PROXY"].into_iter().find_map(variable).into_iter().chain(["127.0.0.1".into()]);
        let exempt = exempt.collect::<Vec<_>>().join(",");
        command.env("no_proxy", &exempt).env("NO_PROXY", &exempt);
        Ok((command, settings_file))
    }
}

fn variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.trim().is_empty())
}

/// Empty for a file that cannot be read, which the agent itself will report.
fn read_or_empty(file: PathBuf) -> String {
    read_optional(&file, MAX_SETTINGS_BYTES).ok().flatten().map(|text| text.plain()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn codex_option_with_its_value_in_one_word_is_read() {
        let words =
            ["--config=model_provider=mine", "--config=model_providers.mine.base_url=http://127.0.0.1:1"];
        let route = Route::new(Agent::Codex, &words.map(String::from)).unwrap();
        assert_eq!(route.upstream().unwrap(), "http://127.0.0.1:1");
    }

    #[test]
    fn cloud_that_is_switched_off_does_not_count() {
        assert_eq!(["1", "true", "0", "False", ""].map(is_on), [true, true, false, false, false]);
    }
}
