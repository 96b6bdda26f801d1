//! What a case puts in place of the outside world: files, a server's answers and a model's replies.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;

use super::cases::{Case, CasesError};
use crate::sandbox::{Completer, ScriptedServer};
use crate::system;

/// Bytes, as a case gives them.
#[derive(Clone, Deserialize)]
#[serde(untagged, expecting = "a text, `{ base64 = \"...\" }` or `{ file = \"PATH\" }`")]
pub enum Content {
    Text(String),
    Base64 {
        base64: String,
    },
    /// A file of the project.
    File {
        file: PathBuf,
    },
}

impl Content {
    pub fn bytes(&self, project: &Path) -> Result<Vec<u8>, CasesError> {
        match self {
            Self::Text(text) => Ok(text.clone().into_bytes()),
            Self::Base64 { base64 } => STANDARD
                .decode(base64.split_whitespace().collect::<String>())
                .map_err(|cause| CasesError::Unreadable {
                    path: project.join("cases.toml"),
                    cause: format!("a `base64` is not valid: {cause}"),
                }),
            Self::File { file } => read_in_project(project, file),
        }
    }
}

/// Testing a stranger's project must not hand it the tester's other files.
fn read_in_project(project: &Path, file: &Path) -> Result<Vec<u8>, CasesError> {
    let [project, path] = [project, &project.join(file)]
        .map(|path| system::real_path(path).map_err(system::file_error("find", path)));
    let (project, path) = (project?, path?);
    if !path.starts_with(project) {
        return Err(CasesError::Unreadable {
            path: file.into(),
            cause: "a case's file must be in the project".into(),
        });
    }
    Ok(std::fs::read(&path).map_err(system::file_error("read", &path))?)
}

/// A request that a case expects, and the answer to it.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HttpAnswer {
    method: Option<String>,
    url: String,
    #[serde(default)]
    request_headers: BTreeMap<String, String>,
    request_body: Option<String>,
    status: Option<u16>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    body: Option<Content>,
}

impl HttpAnswer {
    fn request_line(&self) -> String {
        let url = url::Url::parse(&self.url).map_or_else(|_| self.url.clone(), String::from);
        format!("{} {url}", self.method.as_deref().unwrap_or("GET").to_ascii_uppercase())
    }

    /// How a request to its URL differs from what the case expects.
    fn differences(&self, request: &http::Request<Vec<u8>>) -> Vec<String> {
        let mut differences = Vec::new();
        for (name, wanted) in &self.request_headers {
            let sent = request.headers().get(name).map(|value| String::from_utf8_lossy(value.as_bytes()));
            if sent.as_deref() != Some(wanted) {
                differences
                    .push(format!("its header `{name}` is {:?}, not {wanted:?}", sent.unwrap_or_default()));
            }
        }
        let sent = String::from_utf8_lossy(request.body());
        let json = |text: &str| serde_json::from_str::<serde_json::Value>(text).ok();
        let is_same =
            |wanted: &str| wanted == sent || json(wanted).is_some_and(|wanted| Some(wanted) == json(&sent));
        if let Some(wanted) = self.request_body.as_ref().filter(|wanted| !is_same(wanted)) {
            differences.push(format!("its body is {sent:?}, not {wanted:?}"));
        }
        differences
    }
}

/// The answers and replies of one case. Each is given once.
pub struct Script(Mutex<Unused>);

struct Unused {
    answers: Vec<(HttpAnswer, Vec<u8>)>,
    replies: VecDeque<String>,
    faults: Vec<String>,
}

impl Script {
    pub fn new(case: &Case, project: &Path) -> Result<Self, CasesError> {
        let mut answers = Vec::new();
        for answer in case.http.iter().flatten() {
            let body = answer.body.as_ref().map(|body| body.bytes(project)).transpose()?;
            answers.push((answer.clone(), body.unwrap_or_default()));
        }
        Ok(Self(Mutex::new(Unused { answers, replies: case.model.clone().into(), faults: Vec::new() })))
    }

    fn unused(&self) -> MutexGuard<'_, Unused> {
        system::locked(&self.0)
    }

    /// Where the plugin went off the script, and what it left unused.
    pub fn faults(&self) -> Vec<String> {
        let unused = self.unused();
        let mut faults = unused.faults.clone();
        faults.extend(
            unused.answers.iter().map(|(answer, _)| format!("it never requested {}", answer.request_line())),
        );
        if !unused.replies.is_empty() {
            faults.push(format!(
                "it left {} of `model` unused",
                system::quantity(unused.replies.len(), "text")
            ));
        }
        faults
    }
}

impl ScriptedServer for Script {
    fn answer(&self, request: &http::Request<Vec<u8>>) -> Result<http::Response<Vec<u8>>, String> {
        let url = url::Url::parse(&request.uri().to_string()).map_err(|cause| cause.to_string())?;
        let (mut unused, line) = (self.unused(), format!("{} {url}", request.method()));
        let Some(index) = unused.answers.iter().position(|(answer, _)| answer.request_line() == line) else {
            let fault = format!("the case has no answer for {line}");
            unused.faults.push(fault.clone());
            return Err(fault);
        };
        let (answer, body) = unused.answers.remove(index);
        unused.faults.extend(
            answer.differences(request).into_iter().map(|difference| format!("{line}: {difference}")),
        );
        let response = http::Response::builder().status(answer.status.unwrap_or(200));
        let response =
            answer.headers.iter().fold(response, |response, (name, value)| response.header(name, value));
        response.body(body).map_err(|cause| format!("the case's answer is not valid: {cause}"))
    }
}

#[async_trait]
impl Completer for Script {
    async fn complete(&self, _: crate::sandbox::Question<'_>) -> Result<(String, u64), String> {
        let reply = self.unused().replies.pop_front();
        Ok((reply.ok_or("the case has no reply left for the model; give one with `model = [\"...\"]`")?, 0))
    }
}
