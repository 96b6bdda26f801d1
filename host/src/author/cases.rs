//! A project's `cases.toml`: reading it, judging each case, and `--update`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::trial::Trial;
use crate::home::{self, FileError};
use crate::plugin::{Manifest, PluginError};
use crate::transcript::Role;

/// Why the cases could not be run at all.
#[derive(Debug, thiserror::Error)]
pub enum CasesError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Plugin(#[from] PluginError),
    #[error(transparent)]
    Host(#[from] crate::Error),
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
    pub files: BTreeMap<String, String>,
    pub fails: bool,
    pub input: Option<PathBuf>,
    pub command: Option<String>,
    pub exit_code: Option<i32>,
    pub chat: Option<String>,
    pub transcript: Vec<Said>,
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
}

/// Runs a project's cases on its component: `built`, or else the one that its last build left.
pub async fn test(
    folder: &Path,
    built: Option<PathBuf>,
    cache: &Path,
    update: bool,
) -> Result<Vec<Verdict>, CasesError> {
    let read = |path: &Path| std::fs::read_to_string(path).map_err(home::at("read", path));
    let path = folder.join("cases.toml");
    let unreadable = |cause: String| CasesError::Unreadable { path: path.clone(), cause };
    let text = read(&path)?;
    let cases: Cases = toml::from_str(&text).map_err(|cause| unreadable(cause.to_string()))?;
    let mut document: toml_edit::DocumentMut =
        text.parse().map_err(|cause: toml_edit::TomlError| unreadable(cause.to_string()))?;
    let manifest = Manifest::parse(&read(&folder.join("plugin.toml"))?)?;
    manifest.refuse_bundled_name()?;
    let component = built.unwrap_or_else(|| folder.join(format!("{}.wasm", manifest.name)));
    let trial = Trial::install(&component, manifest, cache).await?;

    let mut verdicts = Vec::new();
    for (index, case) in cases.case.iter().enumerate() {
        let mut verdict = trial.run(case, folder).await?;
        let (expected, output) = (case.expected.replace("\r\n", "\n"), verdict.output.replace("\r\n", "\n"));
        match expected.trim_end() == output.trim_end() {
            true => {}
            false if update && verdict.faults.is_empty() => {
                document["case"][index]["expected"] = toml_edit::value(output.trim_end())
            }
            false => {
                let [expected, output] = [expected, output].map(|text| format!("{}\n", text.trim_end()));
                verdict.faults.push(
                    similar::TextDiff::from_lines(&expected, &output)
                        .unified_diff()
                        .header("expected", "actual")
                        .to_string(),
                );
            }
        }
        verdicts.push(verdict);
    }
    if update {
        home::write_atomically(&path, document.to_string().as_bytes())?;
    }
    Ok(verdicts)
}
