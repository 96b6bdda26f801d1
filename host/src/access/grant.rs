//! Grants: the lasting permissions that the user gave a plugin. They limit what its calls can claim.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{HostPattern, OutputScope, OutputSource};

/// One permission, written as on the command line: `read:src`, `net:example.com`, `process`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Grant {
    /// A file or folder: relative to the workspace in use, absolute, or under `~/`.
    Read(String),
    /// As `Read`, which it includes.
    Write(String),
    Net(HostPattern),
    Secret {
        name: String,
        host: HostPattern,
    },
    Env(String),
    Process,
    Memory,
    Model,
    Rewrite,
    /// A transformer may see and shorten these outputs.
    Shape(OutputScope),
}

/// What a plugin does. One component can be of several kinds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum PluginKind {
    /// Functions that a model can call
    Tool,
    /// Shortens the output of tools
    Transformer,
    /// Turns a closing chat into a digest
    Distiller,
}

impl PluginKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Tool => "tool",
            Self::Transformer => "transformer",
            Self::Distiller => "distiller",
        }
    }
}

/// A plugin's grants, and the exceptions that win over them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Grants {
    pub allow: Vec<Grant>,
    /// A denied `read` path cannot be written either.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deny: Vec<Grant>,
    /// The kinds that an update added when nobody could be asked. They do not run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unapproved: Vec<PluginKind>,
}

impl Grants {
    /// A claim on each granted path and host, for code that cannot say what one call needs.
    pub fn as_claims(&self) -> Vec<super::Claim> {
        use super::Claim;
        let path = |path: &str| crate::system::expand_home(path).to_string_lossy().into_owned();
        let claim = |grant: &Grant| match grant {
            Grant::Read(granted) => Some(Claim::ReadTree(path(granted))),
            Grant::Write(granted) => Some(Claim::WriteTree(path(granted))),
            Grant::Net(host) => Some(Claim::NetWrite(host.to_string())),
            _ => None,
        };
        self.allow.iter().filter(|grant| self.has(grant)).filter_map(claim).collect()
    }

    /// These grants, with no exception.
    pub fn of(allow: Vec<Grant>) -> Self {
        Self { allow, ..Self::default() }
    }

    /// The scopes of the `shape:` grants.
    pub fn scopes(&self) -> impl Iterator<Item = &OutputScope> + Clone {
        self.allow.iter().filter_map(Grant::scope)
    }

    /// Whether a transformer may see an output. `routed` are the scopes that the config routes to it.
    pub fn may_shape(&self, source: &OutputSource, routed: &[OutputScope]) -> bool {
        source.is_within(self.scopes().chain(routed))
            && !self.deny.iter().filter_map(Grant::scope).any(|denied| source.overlaps(denied))
    }

    /// Whether this exact grant is held.
    pub fn has(&self, grant: &Grant) -> bool {
        self.allow.contains(grant) && !self.deny.contains(grant)
    }
}

#[derive(Debug, thiserror::Error)]
#[error(
    "`{text}` is not a grant: {cause}. Use read:PATH, write:PATH, net:HOST, secret:NAME@HOST, env:NAME, process, memory, model, rewrite, shape:WORDS, shape:tool:NAME or shape:*"
)]
pub struct BadGrant {
    text: String,
    cause: &'static str,
}

impl FromStr for Grant {
    type Err = BadGrant;

    fn from_str(text: &str) -> Result<Self, BadGrant> {
        // Grants are stored as text, so refuse one whose printed form would parse as a different grant.
        let grant = Self::read(text)?;
        match Self::read(&grant.to_string()) {
            Ok(stored) if stored == grant => Ok(grant),
            _ => Err(BadGrant { text: text.escape_debug().to_string(), cause: "its spelling is ambiguous" }),
        }
    }
}

impl Grant {
    /// The outputs of a `shape:` grant.
    pub fn scope(&self) -> Option<&OutputScope> {
        if let Self::Shape(scope) = self { Some(scope) } else { None }
    }

    fn read(text: &str) -> Result<Self, BadGrant> {
        let bad = |cause| BadGrant { text: text.escape_debug().to_string(), cause };
        let name = |name: &str| {
            let plain =
                !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
            plain.then(|| name.to_owned()).ok_or_else(|| bad("a name has letters, digits, `_`, `-` and `.`"))
        };
        let path = |path: &str| {
            let tidy: std::path::PathBuf = std::path::Path::new(path).components().collect();
            let tidy = tidy.to_string_lossy();
            let plain = !path.is_empty() && !path.contains(char::is_control);
            plain
                .then(|| tidy.strip_prefix("./").unwrap_or(&tidy).to_owned())
                .ok_or_else(|| bad("it needs a path"))
        };
        let (kind, rest) = text.trim().split_once(':').unwrap_or((text.trim(), ""));
        Ok(match (kind.to_ascii_lowercase().as_str(), rest) {
            ("read", rest) => Self::Read(path(rest)?),
            ("write", rest) => Self::Write(path(rest)?),
            ("net", rest) => Self::Net(rest.parse().map_err(bad)?),
            ("env", rest) => Self::Env(name(rest)?),
            ("secret", rest) => {
                let (secret, host) = rest.split_once('@').ok_or_else(|| bad("it needs `@HOST`"))?;
                let host: HostPattern = host.parse().map_err(bad)?;
                if host.is_any() {
                    return Err(bad("a secret goes to a named host, never to `*`"));
                }
                Self::Secret { name: name(secret)?, host }
            }
            ("process", "") => Self::Process,
            ("memory", "") => Self::Memory,
            ("model", "") => Self::Model,
            ("rewrite", "") => Self::Rewrite,
            ("shape", rest) => Self::Shape(rest.parse().map_err(bad)?),
            _ => return Err(bad("unknown kind")),
        })
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Read(path) => write!(f, "read:{path}"),
            Self::Write(path) => write!(f, "write:{path}"),
            Self::Net(host) => write!(f, "net:{host}"),
            Self::Secret { name, host } => write!(f, "secret:{name}@{host}"),
            Self::Env(name) => write!(f, "env:{name}"),
            Self::Process => f.write_str("process"),
            Self::Memory => f.write_str("memory"),
            Self::Model => f.write_str("model"),
            Self::Rewrite => f.write_str("rewrite"),
            Self::Shape(scope) => write!(f, "shape:{scope}"),
        }
    }
}

impl TryFrom<String> for Grant {
    type Error = BadGrant;

    fn try_from(text: String) -> Result<Self, BadGrant> {
        text.parse()
    }
}

impl From<Grant> for String {
    fn from(grant: Grant) -> Self {
        grant.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grant_is_stored_in_one_spelling_or_refused() {
        for (text, stored) in [
            ("READ:./src/", "read:src"),
            (" net:Example.com ", "net:example.com"),
            ("write:.", "write:."),
            ("Shape: git\u{a0} log", "shape:git log"),
        ] {
            assert_eq!(text.parse::<Grant>().unwrap().to_string(), stored);
        }
        for text in [
            "read:a /",
            "net:a%2e",
            "read:",
            "secret:KEY@*",
            "process:x",
            "shape",
            "shape:git *",
            "shape:a; b",
            "shape:tool:",
        ] {
            assert!(text.parse::<Grant>().is_err(), "{text}");
        }
    }
}
