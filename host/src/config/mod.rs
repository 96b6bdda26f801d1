//! Loads the configuration: the user's `config.toml`, and the workspace's `cofferdam.toml`. The workspace's
//! file applies in full only after the user has run `cofferdam trust`.

mod edit;
pub mod json_file;
mod schema;
pub mod servers;
pub mod toml_file;
mod trust;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use edit::{get, set, unset};
pub use schema::{Config, Job, LimitSettings, McpServer, Output as OutputSettings};
use toml::{Table, Value};
pub use trust::Project;

use crate::access::HostPattern;
use crate::model;
use crate::sandbox::Limits;
use crate::system::{self, FileError, Home, Pattern, Text, clip_lines};

/// The limit for a config or a lockfile. Parsing takes about forty times a file's size in memory.
const MAX_FILE_BYTES: u64 = 4 << 20;
const MAX_PROTECT_BYTES: usize = 64 << 10;
/// Where a config holds the plugins' settings.
const SETTINGS: [&str; 3] = ["plugins", "*", "settings"];

/// A config that cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error("`{}`: {}", path.display(), cause.trim_end())]
    Syntax { path: PathBuf, cause: String },
    #[error("config key `{key}`: {cause}")]
    Key { key: String, cause: String },
}

impl ConfigError {
    pub fn key(key: impl Into<String>, cause: impl ToString) -> Self {
        Self::Key { key: key.into(), cause: clip_lines(cause) }
    }
}

impl Config {
    /// Reads the user's config and merges the workspace's over it. From an untrusted workspace, only added
    /// protections and `deny` rules apply.
    pub fn load(home: &Home, project: &Project) -> Result<Self, ConfigError> {
        let path = home.config_file();
        let text = read_file(&path)?.content;
        let mut config = Self::parse(&path, &text)?;
        if let Some(own_text) = &project.config {
            if project.trusted {
                Self::parse(&project.config_path(), own_text)?;
                let mut table: Table = syntax(&path, toml_file::parse(&text, &SETTINGS))?;
                merge(&mut table, syntax(&project.config_path(), toml_file::parse(own_text, &SETTINGS))?);
                config = syntax(&project.config_path(), table.try_into())?;
            } else {
                // Other keys are not even validated: compiling an untrusted file's regular expressions could
                // stall every command.
                let mut table: Table = syntax(&project.config_path(), toml_file::parse(own_text, &SETTINGS))?;
                table.retain(|key, _| matches!(key, "protect" | "protect_write" | "approval"));
                let own = Self::parse(&project.config_path(), &table.to_string())?;
                let tightens = |pattern: &String| !pattern.starts_with('!');
                config.protect.extend(own.protect.into_iter().filter(tightens));
                config.protect_write.extend(own.protect_write.into_iter().filter(tightens));
                config.approval.deny.extend(own.approval.deny);
            }
        }
        Ok(config)
    }

    fn parse(path: &Path, text: &str) -> Result<Self, ConfigError> {
        let config: Self = syntax(path, toml_file::parse(text, &SETTINGS))?;
        config
            .check()
            .map_err(|error| ConfigError::Syntax { path: path.into(), cause: clip_lines(error) })?;
        Ok(config)
    }

    fn check(&self) -> Result<(), ConfigError> {
        let require = |holds: bool, key: &str, cause: &str| {
            if holds { Ok(()) } else { Err(ConfigError::key(key, cause)) }
        };
        require((1..=64).contains(&self.parallel), "parallel", "must be from 1 to 64")?;
        require(self.output.budget_bytes >= 500, "output.budget_bytes", "must be 500 or more")?;
        require(self.output.page_bytes >= 500, "output.page_bytes", "must be 500 or more")?;
        require(self.output.store_mb >= 1, "output.store_mb", "must be 1 or more")?;
        for limits in std::iter::once(&self.limits).chain(self.plugins.values().map(|plugin| &plugin.limits))
        {
            for (key, seconds) in
                [("limits.time_s", limits.time_s), ("limits.command_time_s", limits.command_time_s)]
            {
                require(
                    seconds.is_none_or(|s| s > 0.0 && s <= 1e6),
                    key,
                    "must be above 0, and 1000000 at most",
                )?;
            }
        }
        for (key, patterns) in
            [("redact.patterns", &self.redact.patterns), ("output.critical", &self.output.critical)]
        {
            for pattern in patterns {
                Pattern::new(pattern).map_err(|cause| ConfigError::key(key, cause))?;
            }
        }
        require(self.commands.processes >= 16, "commands.processes", "must be 16 or more")?;
        require(self.commands.tmp_mb >= 1, "commands.tmp_mb", "must be 1 or more")?;
        for host in &self.commands.hosts {
            let invalid = |cause| ConfigError::key("commands.hosts", format!("`{host}`: {cause}"));
            host.trim().parse::<HostPattern>().map_err(invalid)?;
        }
        let patterns = self.protect.iter().chain(&self.protect_write);
        require(
            patterns.map(String::len).sum::<usize>() <= MAX_PROTECT_BYTES,
            "protect",
            "the patterns have 64 KiB at most",
        )?;
        let job_rules = self.jobs.values().flat_map(|job| &job.allow);
        for rule in self.approval.allow.iter().chain(&self.approval.deny).chain(job_rules) {
            rule.check().map_err(|cause| ConfigError::key("approval", cause))?;
        }
        Ok(())
    }

    /// The settings of the config's own model, if it names one.
    pub fn model_settings(&self) -> Option<model::Settings> {
        self.model.as_deref().map(|name| self.settings_for_model(name))
    }

    /// The settings for the model `name`. The config's `base_url`, token limits, `thinking` and `vision` describe the
    /// configured model, so they are not applied to a model of another provider.
    pub fn settings_for_model(&self, name: &str) -> model::Settings {
        let same_provider = self.model.as_deref().is_none_or(|own| model::same_provider(own, name));
        model::Settings {
            model: name.into(),
            base_url: self.base_url.clone().filter(|_| same_provider),
            max_output_tokens: self.max_output_tokens.filter(|_| same_provider),
            thinking: self.thinking.filter(|_| same_provider),
            context_window: self.context_window.filter(|_| same_provider),
            vision: self.vision.filter(|_| same_provider),
            server_window: None,
            price: model::Price::of(name, &self.prices),
            idle_timeout: Duration::from_secs(self.idle_timeout_s),
            retries: self.retries,
        }
    }

    /// The hosts that commands and `fetch` may always contact.
    pub fn allowed_hosts(&self) -> Vec<HostPattern> {
        self.commands.hosts.iter().filter_map(|host| host.trim().parse().ok()).collect()
    }

    /// The limits of one plugin's calls.
    pub fn limits_for(&self, plugin: &str) -> Limits {
        let own = self.plugins.get(plugin).map(|settings| &settings.limits);
        let seconds = |field: fn(&LimitSettings) -> Option<f64>, default| {
            Duration::from_secs_f64(own.and_then(field).or(field(&self.limits)).unwrap_or(default))
        };
        let count = |field: fn(&LimitSettings) -> Option<u32>, default| {
            u64::from(own.and_then(field).or(field(&self.limits)).unwrap_or(default))
        };
        Limits {
            time: seconds(|limits| limits.time_s, 30.0),
            command_time: seconds(|limits| limits.command_time_s, 3600.0),
            memory_mb: count(|limits| limits.memory_mb, 256),
            table_elements: count(|limits| limits.table_elements, 100_000),
            handles: count(|limits| limits.handles, 200),
            output_mb: count(|limits| limits.output_mb, 16),
            write_mb: count(|limits| limits.write_mb, 256),
            state_kb: count(|limits| limits.state_kb, 1024),
            model_tokens: count(|limits| limits.model_tokens, 50_000),
        }
    }

    /// The user's settings for one plugin, as the plugin reads them.
    pub fn settings_for(&self, plugin: &str) -> BTreeMap<String, String> {
        let settings = self.plugins.get(plugin).into_iter().flat_map(|plugin| &plugin.settings);
        settings.map(|(key, value)| (key.clone(), plain(value))).collect()
    }
}

impl From<Limits> for LimitSettings {
    fn from(limits: Limits) -> Self {
        let count = |limit: u64| limit.try_into().ok();
        Self {
            time_s: Some(limits.time.as_secs_f64()),
            command_time_s: Some(limits.command_time.as_secs_f64()),
            memory_mb: count(limits.memory_mb),
            table_elements: count(limits.table_elements),
            handles: count(limits.handles),
            output_mb: count(limits.output_mb),
            write_mb: count(limits.write_mb),
            state_kb: count(limits.state_kb),
            model_tokens: count(limits.model_tokens),
        }
    }
}

/// A value as a script wants it: a string without its quotes.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// The user's `config.toml`, which need not exist.
fn read_file(path: &Path) -> Result<Text, FileError> {
    Ok(system::read_optional(path, MAX_FILE_BYTES)?.unwrap_or_else(Text::empty))
}

/// Changes `config.toml` under a lock. A link stays a link, and the file keeps its encoding.
fn rewrite_file<E: From<FileError>>(
    home: &Home,
    change: impl FnOnce(&Path, &str) -> Result<String, E>,
) -> Result<(), E> {
    let _lock = home.lock("config")?;
    let path = std::fs::canonicalize(home.config_file()).unwrap_or_else(|_| home.config_file());
    let text = read_file(&path)?;
    Ok(system::write_atomically(&path, &text.encode_file(&change(&path, &text.content)?))?)
}

fn syntax<T>(path: &Path, result: Result<T, impl ToString>) -> Result<T, ConfigError> {
    result.map_err(|cause| ConfigError::Syntax { path: path.into(), cause: clip_lines(cause) })
}

/// Merges `over` into `base`. Lists other than `args` are concatenated, so that a workspace cannot drop the
/// user's rules by defining its own.
fn merge(base: &mut Table, over: Table) {
    for (key, value) in over {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(base)), Value::Table(over)) => merge(base, over),
            (Some(Value::Array(base)), Value::Array(over)) if key != "args" => base.extend(over),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}
