//! One session that an editor has open.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::Deserialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::prompt::Prompt;
use super::rpc::{Editor, Fault};
use super::view::View;
use crate::access::Mode;
use crate::config::McpServer;
use crate::conversation::{Conversation, SessionChoice, Stopped, TurnLimits, find_named};
use crate::dispatch::Approvals;
use crate::dispatch::mcp::Connections;
use crate::frontend::cli::App;
use crate::frontend::cli::chat::{Flags, usual_mode};
use crate::host::Host;
use crate::ledger::session_cost;
use crate::model::Model;
use crate::secrets::Redacted;
use crate::store::Kind;
use crate::system::locked;

const TITLE_BYTES: usize = 60;

/// The parameters of `session/new` and `session/load`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Opening {
    pub cwd: PathBuf,
    pub session_id: Option<String>,
    #[serde(default)]
    mcp_servers: Vec<EditorServer>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct EditorServer {
    name: String,
    command: Option<String>,
    args: Vec<String>,
    env: Vec<Pair>,
    url: Option<String>,
    headers: Vec<Pair>,
}

#[derive(Deserialize)]
struct Pair {
    name: String,
    value: String,
}

pub struct Session {
    pub id: String,
    host: Arc<Host>,
    view: Arc<View>,
    approvals: Arc<Approvals>,
    limits: TurnLimits,
    conversation: tokio::sync::Mutex<Conversation>,
    servers: Mutex<Option<Connections>>,
    /// Shown with the first turn.
    notices: Mutex<Vec<String>>,
    cancel: Mutex<CancellationToken>,
}

pub fn host_in(folder: &Path) -> anyhow::Result<Arc<Host>> {
    anyhow::ensure!(folder.is_absolute() && folder.is_dir(), "`cwd` must be the full path of a folder");
    App::new(false, Some(folder.into()))?.host()
}

impl Session {
    pub async fn open(opening: Opening, flags: &Flags, editor: Arc<Editor>) -> anyhow::Result<Self> {
        let host = host_in(&opening.cwd)?;
        host.workspace.check()?;
        let model = Model::new(flags.settings(&host)?.ask_server().await)?;
        let mut notices = Vec::from_iter(model.assumption());
        let view = Arc::new(View::new(editor, host.workspace.clone()));
        let approvals =
            Arc::new(Approvals::new(flags.consent(&host, || usual_mode(&host))?, Some(view.clone())));
        let choice = match &opening.session_id {
            Some(id) => SessionChoice::Resume(find_named(host.store()?, &host.workspace, id)?),
            None => SessionChoice::New { kind: Kind::Chat, title: Redacted::default() },
        };
        let conversation = Conversation::open(host.clone(), choice, model, approvals.clone())?;
        let id = view.session.get_or_init(|| conversation.session().id.clone()).clone();
        host.store()?
            .messages(conversation.session().key)?
            .iter()
            .for_each(|stored| view.replay(&stored.message));

        let mut client = host.mcp_client();
        let pairs = |pairs: Vec<Pair>| {
            pairs.into_iter().map(|pair| (pair.name, pair.value)).collect::<BTreeMap<_, _>>()
        };
        for EditorServer { name, command, args, env, url, headers } in opening.mcp_servers {
            let name =
                name.replace(|character: char| !character.is_ascii_alphanumeric() && character != '_', "-");
            let server = McpServer {
                command,
                args,
                env: pairs(env),
                url,
                headers: pairs(headers),
                ..McpServer::default()
            };
            // The user's own entry may confine the server, so it wins.
            Arc::make_mut(&mut client.config).mcp_servers.entry(name).or_insert(server);
        }
        let servers = client.connect().await;
        notices.extend(servers.problems().iter().cloned());

        Ok(Self {
            id,
            host,
            view,
            approvals,
            limits: flags.limits(),
            conversation: conversation.into(),
            servers: Mutex::new(Some(servers)),
            notices: Mutex::new(notices),
            cancel: Mutex::default(),
        })
    }

    pub fn mode(&self) -> Mode {
        self.approvals.mode()
    }

    pub fn modes(&self) -> Value {
        let mode = |mode: Mode| json!({"id": mode.to_string(), "name": mode.to_string(), "description": mode.meaning()});
        let all = [Mode::Plan, Mode::Ask, Mode::Auto].map(mode);
        json!({"currentModeId": self.approvals.mode().to_string(), "availableModes": all})
    }

    pub fn set_mode(&self, name: &str) -> Result<(), Fault> {
        let mode = clap::ValueEnum::from_str(name, true)
            .map_err(|_| Fault::Params("the modes are plan, ask and auto".into()))?;
        self.approvals.set_mode(mode);
        if mode == Mode::Auto {
            locked(&self.notices).extend(self.host.commands().support().gaps());
        }
        Ok(())
    }

    /// Cancels the prompts that have arrived so far, and none that arrive later.
    pub fn cancel(&self) {
        std::mem::take(&mut *locked(&self.cancel)).cancel();
    }

    pub fn cancellation(&self) -> CancellationToken {
        locked(&self.cancel).clone()
    }

    /// Takes one turn, and gives the reason for its end.
    pub async fn prompt(&self, blocks: &[Value], cancel: CancellationToken) -> anyhow::Result<&'static str> {
        let mut conversation = self.conversation.lock().await;
        let Prompt { text: prompt, images, notices } = Prompt::read(blocks, &self.host.workspace);
        anyhow::ensure!(!prompt.trim().is_empty(), "the prompt has no text");
        if !conversation.has_begun() {
            let title = self.host.secrets.redact(&prompt).one_line(TITLE_BYTES);
            conversation.set_title(title.clone())?;
            self.view.update("session_info_update", json!({"title": title}));
        }
        conversation.pasted_images = images;
        locked(&self.notices).drain(..).chain(notices).for_each(|notice| self.view.notice(&notice));
        let view = self.view.clone();
        let end =
            conversation.turn(&prompt, self.limits, cancel, Arc::new(move |event| view.show(event))).await;
        self.view.end_turn();
        let cost = session_cost(self.host.store()?, conversation.session(), 0, &self.host.config.prices)?;
        let cost = cost.map(|amount| json!({"amount": amount, "currency": "USD"}));
        self.view.update(
            "usage_update",
            json!({"used": conversation.window_tokens(), "size": conversation.capacity(), "cost": cost}),
        );
        let Some(stopped) = end?.stopped else { return Ok("end_turn") };
        if stopped != Stopped::Cancelled {
            self.view.notice(&format!("stopped: {stopped}"));
        }
        Ok(match stopped {
            Stopped::Cancelled => "cancelled",
            Stopped::CutOff | Stopped::Tokens(_) => "max_tokens",
            Stopped::Steps(_) => "max_turn_requests",
            _ => "end_turn",
        })
    }

    /// Waits for its turn to end. An editor opens a session for each new panel, so one with no prompt is not kept.
    pub async fn close(&self) {
        self.cancel();
        let conversation = self.conversation.lock().await;
        if conversation.session().title.is_empty()
            && !conversation.has_begun()
            && let Ok(store) = self.host.store()
        {
            let _ = store.delete_session(conversation.session().key);
        }
        let servers = locked(&self.servers).take();
        if let Some(servers) = servers {
            servers.close().await;
        }
        self.host.settle();
    }
}
