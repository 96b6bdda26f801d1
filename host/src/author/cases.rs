//! A project's `cases.toml`: reading it, judging each case, and `--update`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::MAX_PROJECT_FILE_BYTES;
use super::scripted::{Content, HttpAnswer};
use super::trial::Trial;
use crate::config::toml_file;
use crate::plugin::{Manifest, PluginError};
use crate::system::{self, FileError};
use crate::transcript::Role;

/// Why the cases could not be run at all.
#[derive(Debug, thiserror::Error)]
pub enum CasesError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Plugin(#[from] PluginError),
    #[error(transparent)]
    Host(#[from] crate::host::Error),
    #[error("`{}`: {cause}", path.display())]
    Unreadable { path: PathBuf, cause: String },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Cases {
    case: Vec<Case>,
}

/// One case. `tool`, `input` or `chat` says which kind it is.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Case {
    pub name: String,
    pub expected: String,
    pub settings: toml::Table,
    pub tool: Option<String>,
    pub args: toml::Table,
    pub files: BTreeMap<String, Content>,
    /// What these files must hold after the call.
    pub expected_files: BTreeMap<String, Content>,
    /// With this, no request leaves the machine.
    pub http: Option<Vec<HttpAnswer>>,
    /// The model's replies, in order.
    #[serde(deserialize_with = "one_or_more")]
    pub model: Vec<String>,
    pub fails: bool,
    pub input: Option<PathBuf>,
    pub command: Option<String>,
    pub exit_code: Option<i32>,
    pub chat: Option<String>,
    pub transcript: Vec<Said>,
}

fn one_or_more<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    match toml::Value::deserialize(deserializer)? {
        toml::Value::String(one) => Ok(vec![one]),
        more => more.try_into().map_err(serde::de::Error::custom),
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Said {
    pub role: Role,
    pub text: String,
}

/// How one case went. It passed when it has no fault.
#[derive(Default, Serialize)]
pub struct Verdict {
    pub name: String,
    pub output: String,
    pub faults: Vec<String>,
    pub note: Option<String>,
    /// Its standard output, its standard error and its log.
    pub printed: String,
}

/// Runs a project's cases on its component: `built`, or else the one that its last build left.
pub async fn test(
    folder: &Path,
    built: Option<PathBuf>,
    cache: &Path,
    update: bool,
) -> Result<Vec<Verdict>, CasesError> {
    let read = |path: &Path| system::read_text_file(path, MAX_PROJECT_FILE_BYTES);
    let path = folder.join("cases.toml");
    let unreadable = |cause: String| CasesError::Unreadable { path: path.clone(), cause };
    let text = read(&path)?;
    let cases: Cases = toml_file::parse(&text.content, &["case", "*", "settings"]).map_err(unreadable)?;
    let manifest = Manifest::parse(&read(&folder.join("plugin.toml"))?.content)?;
    manifest.refuse_bundled_name()?;
    let component = built.unwrap_or_else(|| folder.join(format!("{}.wasm", manifest.name)));
    let trial = Trial::install(&component, manifest, folder, cache).await?;

    let (mut verdicts, mut updates) = (Vec::new(), Vec::new());
    for (index, case) in cases.case.iter().enumerate() {
        let mut verdict = trial.run(case).await?;
        let (expected, output) = (case.expected.replace("\r\n", "\n"), verdict.output.replace("\r\n", "\n"));
        if expected.trim_end() != output.trim_end() {
            if update && verdict.faults.is_empty() {
                updates.push((index, output.trim_end().to_owned()));
            } else {
                verdict.faults.push(difference(&expected, &output));
            }
        }
        verdicts.push(verdict);
    }
    if !updates.is_empty() {
        let updated = toml_file::edit(&text.content, |document| {
            for (index, output) in updates {
                document["case"][index]["expected"] = toml_edit::value(output);
            }
            Ok(())
        });
        system::write_atomically(&path, &text.encode_file(&updated.map_err(unreadable)?))?;
    }
    Ok(verdicts)
}

/// A unified diff that ignores white space at the end of the texts.
fn difference(expected: &str, actual: &str) -> String {
    let [expected, actual] = [expected, actual].map(|text| format!("{}\n", text.trim_end()));
    let lines = similar::TextDiff::from_lines(&expected, &actual);
    lines.unified_diff().header("expected", "actual").to_string()
}
