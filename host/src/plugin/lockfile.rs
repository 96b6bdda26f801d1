//! `cofferdam.lock`: the exact plugins of a workspace, and what each is granted there.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{PluginError, check_name};
use crate::access::{Grant, Grants, PluginKind};
use crate::system::clip_lines;

const VERSION: u32 = 1;
const HEADER: &str = "# Written by `cofferdam plugin`. It counts only after `cofferdam trust`.\n";

/// One plugin, fixed to its bytes.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Pin {
    pub name: String,
    /// A URL, an `oci://` reference, or a path from the workspace.
    pub source: String,
    /// `sha256:HEX` of the component.
    pub digest: String,
    /// A minisign public key.
    pub signer: Option<String>,
    pub grants: Grants,
}

/// Read first and alone, so that a newer file is called newer and not malformed.
#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    version: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    plugin: Vec<WrittenPin>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenPin {
    name: String,
    source: String,
    digest: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    signer: Option<String>,
    #[serde(default)]
    allow: Vec<Grant>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    deny: Vec<Grant>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    unapproved: Vec<PluginKind>,
}

/// Reads a lockfile. Names and digests become parts of paths, so both are checked here.
pub fn parse(text: &str) -> Result<Vec<Pin>, PluginError> {
    let text = text.trim_start_matches('\u{feff}');
    if text.trim().is_empty() {
        return Ok(Vec::new());
    }
    let Versioned { version } = toml::from_str(text).map_err(fault)?;
    if version != VERSION {
        return Err(fault(format!(
            "it has version {version}, and this cofferdam reads {VERSION}; upgrade cofferdam"
        )));
    }
    let document: Document = toml::from_str(text).map_err(fault)?;
    let mut names = HashSet::new();
    let mut pins = Vec::new();
    for WrittenPin { name, source, digest, signer, allow, deny, unapproved } in document.plugin {
        check_name(&name).map_err(fault)?;
        if !names.insert(name.clone()) {
            return Err(fault(format!("it pins `{name}` twice; remove one of the entries")));
        }
        let digest = digest.to_ascii_lowercase();
        let hex = digest.strip_prefix("sha256:").unwrap_or_default();
        if hex.len() != 64 || !hex.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Err(fault(format!("the digest of `{name}` is not `sha256:` and 64 hexadecimal digits")));
        }
        pins.push(Pin { name, source, digest, signer, grants: Grants { allow, deny, unapproved } });
    }
    Ok(pins)
}

/// The text of a lockfile, sorted by name so that branches merge well.
pub fn write(mut pins: Vec<Pin>) -> Result<String, PluginError> {
    pins.sort_by(|a, b| a.name.cmp(&b.name));
    let entry = |Pin { name, source, digest, signer, grants: Grants { allow, deny, unapproved } }: Pin| {
        WrittenPin { name, source, digest, signer, allow, deny, unapproved }
    };
    let document = Document { version: VERSION, plugin: pins.into_iter().map(entry).collect() };
    Ok(format!("{HEADER}{}", toml::to_string(&document).map_err(fault)?))
}

fn fault(cause: impl ToString) -> PluginError {
    PluginError::Other(format!("`cofferdam.lock` cannot be used: {}", clip_lines(cause).trim_end()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pin(name: &str) -> Pin {
        Pin {
            name: name.into(),
            source: "oci://registry.example/a:1".into(),
            digest: format!("sha256:{}", "a".repeat(64)),
            signer: None,
            grants: Grants {
                allow: vec!["read:a \"b\"".parse().unwrap()],
                deny: vec![Grant::Process],
                unapproved: vec![PluginKind::Distiller],
            },
        }
    }

    #[test]
    fn pins_come_back_sorted_also_after_a_windows_checkout() {
        let text = write(vec![pin("b"), pin("a")]).unwrap();
        assert_eq!(parse(&text).unwrap(), [pin("a"), pin("b")]);
        assert_eq!(parse(&format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap(), [pin("a"), pin("b")]);
    }

    #[test]
    fn a_bad_lockfile_is_refused_with_its_cause() {
        let cause = |pins| parse(&write(pins).unwrap()).unwrap_err().to_string();
        assert!(cause(vec![pin("a"), pin("a")]).contains("twice"));
        assert!(cause(vec![pin("../a")]).contains("../a"));
        assert!(cause(vec![Pin { digest: "sha256:../a".into(), ..pin("a") }]).contains("digest"));
        assert!(parse("version = 2\nnew = true").unwrap_err().to_string().contains("upgrade"));
    }
}
