//! The keys of `config.toml` and their defaults. `docs/configuration.md` explains each.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::access::{Grant, Mode, Rule};
use crate::model::{Price, Thinking};

/// Declares a table of the config: unknown keys are errors, and missing ones take their default.
macro_rules! table {
    ($(#[$doc:meta])* $name:ident { $($(#[$meta:meta])* $key:ident: $type:ty $(= $default:expr)?,)* }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Serialize, Deserialize)]
        #[serde(default, deny_unknown_fields)]
        pub struct $name { $($(#[$meta])* pub $key: $type,)* }

        #[allow(clippy::derivable_impls)]
        impl Default for $name {
            fn default() -> Self {
                Self { $($key: table!(@value $($default)?),)* }
            }
        }
    };
    (@value) => { Default::default() };
    (@value $default:expr) => { $default };
}

table! {
    /// The user's settings, with those of a trusted workspace laid over them.
    Config {
        model: Option<String>,
        base_url: Option<String>,
        context_window: Option<u32>,
        max_output_tokens: Option<u32>,
        thinking: Option<Thinking>,
        /// Whether the model takes images.
        vision: Option<bool>,
        idle_timeout_s: u64 = 600,
        retries: u32 = 5,
        /// When unset, `ask`, or `auto` for a chat on a terminal where that is safe.
        mode: Option<Mode>,
        max_steps: u32 = 500,
        parallel: u16 = 8,
        /// When all schemas together exceed this, the tools of installed plugins and MCP servers are offered
        /// through a search tool.
        tool_schema_tokens: usize = 6000,
        /// Patterns as in `.gitignore`, added to the protected paths; `!` lifts a protection.
        protect: Vec<String>,
        protect_write: Vec<String>,
        limits: LimitSettings,
        plugins: BTreeMap<String, PluginSettings>,
        commands: Commands,
        output: Output,
        redact: Redact,
        approval: Approval,
        /// By `PROVIDER/NAME`.
        prices: BTreeMap<String, Price>,
        memory: Memory,
        jobs: BTreeMap<String, Job>,
        mcp_servers: BTreeMap<String, McpServer>,
        install: Install,
        gc: Gc,
    }
}

table! {
    /// Limits for one call. Unset ones come from `[limits]`, then from [`Config::limits_for`].
    LimitSettings {
        time_s: Option<f64>,
        command_time_s: Option<f64>,
        memory_mb: Option<u32>,
        table_elements: Option<u32>,
        handles: Option<u32>,
        output_mb: Option<u32>,
        write_mb: Option<u32>,
        state_kb: Option<u32>,
        model_tokens: Option<u32>,
    }
}

table! {
    /// `[plugins.NAME]`.
    PluginSettings {
        limits: LimitSettings,
        settings: BTreeMap<String, toml::Value>,
    }
}

table! {
    /// What confined commands may reach beyond the defaults. Paths may start with `~/`.
    Commands {
        writable: Vec<String>,
        unreadable: Vec<String>,
        env: Vec<String>,
        /// What commands and `fetch` may contact without a question.
        hosts: Vec<String>,
        /// The most processes and threads of one session's commands.
        processes: u32 = 4096,
        /// The size of a session's `/tmp` and `/dev/shm` together.
        tmp_mb: u32 = 4096,
    }
}

table! {
    /// How output is shaped.
    Output {
        enabled: bool = true,
        threshold_bytes: usize = 2000,
        budget_bytes: usize = 16_000,
        page_bytes: usize = 48_000,
        store_mb: u64 = 256,
        /// Transformers that are never used.
        disabled: Vec<String>,
        /// Regular expressions for more critical lines.
        critical: Vec<String>,
        /// From the first words of a command to the transformer that takes its output.
        routes: BTreeMap<String, String>,
    }
}

table! {
    /// More things to redact.
    Redact {
        patterns: Vec<String>,
        /// Variables whose values are secret although their names do not say so.
        env: Vec<String>,
    }
}

table! {
    /// Standing rules. A `deny` rule wins over everything.
    Approval {
        allow: Vec<Rule>,
        deny: Vec<Rule>,
    }
}

table! {
    /// Settings for digests, the summaries that are written when a chat is closed.
    Memory {
        /// The folder of the digests; `digests/` in the home when unset.
        digests: Option<String>,
        distiller: Option<String>,
    }
}

table! {
    /// `[jobs.NAME]`: either `prompt` or `close_idle_days`.
    Job {
        cron: String,
        /// The folder that it works in; that of the `jobs` command when unset.
        workspace: Option<String>,
        prompt: Option<String>,
        close_idle_days: Option<f64>,
        /// Allow rules for the job's calls, since nobody is there to approve them.
        allow: Vec<Rule>,
        /// From a file's path to the most lines that the job may leave in it.
        max_lines: BTreeMap<String, usize>,
        attempts: u32 = 3,
        timeout_s: u64 = 3600,
    }
}

table! {
    /// `[mcp_servers.NAME]`: either `command` or `url`.
    McpServer {
        command: Option<String>,
        args: Vec<String>,
        env: BTreeMap<String, String>,
        /// A file of more variables, in the form of `.env`.
        env_file: Option<String>,
        /// Where the program starts, if not in the workspace.
        cwd: Option<String>,
        /// With this, the program runs in the command sandbox, and reaches only these files and hosts.
        grants: Option<Vec<Grant>>,
        url: Option<String>,
        headers: BTreeMap<String, String>,
        /// Whether the server's calls may run at the same time as other calls.
        parallel: bool,
        timeout_s: u64 = 60,
    }
}

table! {
    /// Installing plugins.
    Install {
        require_signatures: bool,
        max_mb: u64 = 100,
        /// Files and URLs that list plugins by name, beside the built-in index.
        indexes: Vec<String>,
    }
}

table! {
    /// What is kept of stored outputs and undo history together.
    Gc {
        days: u32 = 30,
        max_mb: u64 = 2048,
    }
}
