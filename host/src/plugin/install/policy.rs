//! A Wassette `policy.yaml`, read as a request for grants.
//!
//! Where grants cannot say what an entry says, an `allow` is left out and a `deny` is widened.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::InstallError;
use crate::access::{Grant, Grants};
use crate::system::yaml;

#[derive(Deserialize)]
struct Policy {
    /// May be empty but not missing: under a misspelt key, every `deny` would be dropped unseen.
    #[serde(deserialize_with = "Option::deserialize")]
    permissions: Option<Permissions>,
}

#[derive(Deserialize, Default)]
struct Permissions {
    storage: Option<Rules>,
    network: Option<Rules>,
    environment: Option<Rules>,
    #[serde(flatten)]
    other: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Rules {
    allow: Option<Vec<PolicyRule>>,
    deny: Option<Vec<PolicyRule>>,
}

#[derive(Deserialize)]
struct PolicyRule {
    uri: Option<String>,
    access: Option<Vec<String>>,
    host: Option<String>,
    cidr: Option<String>,
    key: Option<String>,
}

/// The grants that a policy asks for and denies, and a note for each part that was left out.
pub fn parse(what: &str, text: &str) -> Result<(Grants, Vec<String>), InstallError> {
    let bad = |cause: String| InstallError::Policy { what: what.into(), cause };
    let policy: Policy = yaml::parse(text).map_err(|cause| bad(cause.to_string()))?;
    let Permissions { storage, network, environment, other } = policy.permissions.unwrap_or_default();
    let mut notes: Vec<_> =
        other.keys().map(|key| format!("the policy's `{key}` section is not used")).collect();
    let mut grants = Grants::default();
    for rules in [storage, network, environment].into_iter().flatten() {
        for entry in rules.allow.unwrap_or_default() {
            match entry.grant(false) {
                Ok(grant) => grants.allow.push(grant),
                Err(cause) => notes.push(format!("an `allow` entry of the policy is left out: {cause}")),
            }
        }
        for entry in rules.deny.unwrap_or_default() {
            grants.deny.push(
                entry
                    .grant(true)
                    .map_err(|cause| bad(format!("a `deny` entry cannot be enforced: {cause}")))?,
            );
        }
    }
    Ok((grants, notes))
}

impl PolicyRule {
    fn grant(&self, deny: bool) -> Result<Grant, String> {
        let text = if let Some(uri) = &self.uri {
            let has =
                |kind: &str| self.access.iter().flatten().any(|access| access.eq_ignore_ascii_case(kind));
            // A denied `read` covers writing too, and an allowed `write` covers reading.
            let write = has("write") && !(deny && has("read"));
            format!("{}:{}", if write { "write" } else { "read" }, folder(uri, deny)?)
        } else if let Some(host) = &self.host {
            let host = host.split_once("://").map_or(host.as_str(), |(_, rest)| rest);
            format!("net:{}", host.trim_end_matches('/'))
        } else if let Some(range) = &self.cidr {
            format!("net:{range}")
        } else if let Some(key) = &self.key {
            format!("env:{key}")
        } else {
            return Err("it names no `uri`, `host`, `cidr` or `key`".into());
        };
        text.parse::<Grant>().map_err(|cause| cause.to_string())
    }
}

/// The file or folder of an `fs://` URI: all that comes before its first pattern.
fn folder(uri: &str, deny: bool) -> Result<&str, String> {
    let path = uri.strip_prefix("fs://").ok_or_else(|| format!("`{uri}` does not start with fs://"))?;
    let Some(pattern) = path.find(['*', '?', '[', '{']) else { return Ok(path) };
    let (folder, rest) = path.split_at(path[..pattern].rfind('/').map_or(0, |slash| slash + 1));
    if !deny && !matches!(rest, "*" | "**" | "**/*") {
        return Err(format!("`{uri}` is a pattern, and grants name whole files and folders"));
    }
    Ok(if folder.is_empty() { "." } else { folder })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(grants: &[Grant]) -> Vec<String> {
        grants.iter().map(Grant::to_string).collect()
    }

    #[test]
    fn entries_become_grants_and_patterns_never_widen_what_is_allowed() {
        let text = r#"
version: "1.0"
permissions:
  storage:
    allow:
      - { uri: "fs:///data/**", access: [read, write] }
      - { uri: "fs://docs", access: [read] }
      - { uri: "fs:///logs/*.log", access: [read] }
    deny:
      - { uri: "fs:///data/keys/*.pem" }
      - { uri: "fs:///data/fixed", access: [write] }
  network:
    allow: [{ host: "https://api.example.com/" }, { cidr: "10.0.0.0/8" }, { defaults: true }]
    deny: [{ host: "*.example.org" }]
  environment:
    allow: [{ key: REGION }]
  resources: { limits: { memory: 512Mi } }
"#;
        let (grants, notes) = parse("a", text).unwrap();
        assert_eq!(
            words(&grants.allow),
            ["write:/data", "read:docs", "net:api.example.com", "net:10.0.0.0/8", "env:REGION"]
        );
        assert_eq!(words(&grants.deny), ["read:/data/keys", "write:/data/fixed", "net:*.example.org"]);
        assert_eq!(notes.len(), 3, "{notes:?}");
    }

    #[test]
    fn a_policy_without_permissions_is_refused() {
        let error = parse("a", "Permissions: { network: { deny: [{ host: a.example }] } }").unwrap_err();
        assert!(error.to_string().contains("`permissions`"), "{error}");
        assert!(parse("a", "version: '1.0'\npermissions:\n").unwrap().0.allow.is_empty());
    }

    #[test]
    fn a_deny_that_cannot_be_enforced_refuses_the_policy() {
        let error = parse("a", "permissions: { network: { deny: [{ host: 'a*b' }] } }").unwrap_err();
        assert!(error.to_string().contains("cannot be enforced"), "{error}");
    }
}
