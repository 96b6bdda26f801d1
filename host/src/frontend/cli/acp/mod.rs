//! `acp`: serves the Agent Client Protocol, version 1, to an editor.

mod prompt;
mod rpc;
mod session;
mod view;

use std::collections::HashMap;
use std::path::Path;
use std::process::ExitCode;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use self::rpc::{Editor, Fault};
use self::session::{Opening, Session, host_in};
use super::chat::Flags;
use super::{App, UsageError};
use crate::store::Kind;
use crate::system::locked;
use crate::system::time::rfc3339;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    flags: Flags,
}

struct Agent {
    flags: Flags,
    editor: Arc<Editor>,
    sessions: Mutex<HashMap<String, Arc<Session>>>,
    /// For `session/list` with no folder.
    workspace: std::path::PathBuf,
}

pub async fn run(args: Args, app: &App) -> anyhow::Result<ExitCode> {
    anyhow::ensure!(
        !args.flags.names_session(),
        UsageError("the editor chooses the session; leave out --session, --continue and --title".into())
    );
    let workspace = app.folder.clone();
    let agent =
        Arc::new(Agent { flags: args.flags, editor: Arc::default(), sessions: Mutex::default(), workspace });
    let (mut messages, mut requests, stop) = (rpc::messages(), JoinSet::new(), super::interrupt());
    while let Some(mut message) = stop.run_until_cancelled(messages.recv()).await.flatten() {
        while requests.try_join_next().is_some() {}
        let Some(method) = message["method"].as_str().map(str::to_owned) else {
            agent.editor.take_answer(message);
            continue;
        };
        let (params, agent) = (message["params"].take(), agent.clone());
        let session = agent.session(&params);
        match message.get("id").cloned() {
            Some(id) => {
                // Taken here, so that a cancel that follows at once applies to this request.
                let cancel = session.map(|session| session.cancellation()).unwrap_or_default();
                requests.spawn(async move { rpc::respond(&id, agent.answer(&method, params, cancel).await) });
            }
            None if method == "session/cancel" => session.iter().for_each(|session| session.cancel()),
            None => {}
        }
    }
    locked(&agent.sessions).values().for_each(|session| session.cancel());
    requests.join_all().await;
    let sessions = std::mem::take(&mut *locked(&agent.sessions));
    futures::future::join_all(sessions.values().map(|session| session.close())).await;
    Ok(ExitCode::SUCCESS)
}

impl Agent {
    fn session(&self, params: &Value) -> Result<Arc<Session>, Fault> {
        let id = params["sessionId"].as_str().unwrap_or_default();
        locked(&self.sessions)
            .get(id)
            .cloned()
            .ok_or_else(|| Fault::Params(format!("the session `{id}` is not open")))
    }

    async fn answer(&self, method: &str, params: Value, cancel: CancellationToken) -> Result<Value, Fault> {
        match method {
            "initialize" => Ok(json!({
                "protocolVersion": 1,
                "agentInfo": {"name": "cofferdam", "version": env!("CARGO_PKG_VERSION")},
                "authMethods": [],
                "agentCapabilities": {
                    "loadSession": true,
                    "promptCapabilities": {"embeddedContext": true, "image": true},
                    "mcpCapabilities": {"http": true},
                    "sessionCapabilities": {"list": {}, "close": {}},
                },
            })),
            "session/new" | "session/load" => {
                let opening: Opening = serde_json::from_value(params.clone())
                    .map_err(|cause| Fault::Params(cause.to_string()))?;
                let earlier_mode = self.session(&params).ok().map(|open| open.mode());
                self.close(&params).await;
                let session = Arc::new(Session::open(opening, &self.flags, self.editor.clone()).await?);
                if let Some(mode) = earlier_mode {
                    session.set_mode(&mode.to_string())?;
                }
                locked(&self.sessions).insert(session.id.clone(), session.clone());
                Ok(json!({"sessionId": session.id, "modes": session.modes()}))
            }
            "session/list" => Ok(list(params["cwd"].as_str().map_or(&self.workspace, Path::new))?),
            "session/close" => {
                self.close(&params).await;
                Ok(json!({}))
            }
            "session/set_mode" => self
                .session(&params)?
                .set_mode(params["modeId"].as_str().unwrap_or_default())
                .map(|()| json!({})),
            "session/prompt" => {
                let blocks =
                    params["prompt"].as_array().ok_or(Fault::Params("`prompt` must be a list".into()))?;
                Ok(json!({"stopReason": self.session(&params)?.prompt(blocks, cancel).await?}))
            }
            _ => Err(Fault::Method(method.into())),
        }
    }

    async fn close(&self, params: &Value) {
        let open = params["sessionId"].as_str().and_then(|id| locked(&self.sessions).remove(id));
        if let Some(session) = open {
            session.close().await;
        }
    }
}

fn list(folder: &Path) -> anyhow::Result<Value> {
    let host = host_in(folder)?;
    let mut sessions = host.store()?.sessions(Some(host.workspace.key()))?;
    sessions.retain(|session| session.kind == Kind::Chat && !session.title.is_empty());
    let info = |session: &crate::store::Session| json!({"sessionId": session.id, "cwd": session.workspace, "title": session.title, "updatedAt": rfc3339(session.updated)});
    Ok(json!({"sessions": sessions.iter().map(info).collect::<Vec<_>>()}))
}
