//! Connects to the configured MCP servers, one task each, and keeps their tools in the catalogue up to date.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{Notify, mpsc};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::server::Server;
use super::{McpClient, launch, process, remote};
use crate::config::servers::{self, ServerError};
use crate::dispatch::catalog::ServerTools;
use crate::system::locked;

/// The pause before each further attempt to start a server that failed its first start.
const RETRY_PAUSE_SECONDS: [u64; 5] = [2, 5, 15, 60, 300];

impl McpClient {
    /// Starts every configured server and lists their tools. Returns when each has answered, failed
    /// or passed its `timeout_s`.
    pub async fn connect(self) -> Connections {
        let mut connections = Connections::start(self);
        connections.wait_until_started(|_| {}).await;
        connections.problems.sort();
        connections
    }
}

/// The sessions with the configured servers. Dropping it kills their processes.
pub struct Connections {
    shared: Arc<Shared>,
    tasks: JoinSet<()>,
    /// Each task holds a sender until its server has started, so the channel closes when none is starting.
    reports: mpsc::UnboundedReceiver<String>,
    problems: Vec<String>,
}

struct Shared {
    client: Arc<McpClient>,
    /// By server, so that the order of the tools does not depend on who answered first.
    offered: Mutex<BTreeMap<String, ServerTools>>,
    changed: Arc<Notify>,
    stop: CancellationToken,
}

impl Connections {
    /// Starts the servers, and waits for none of them.
    pub fn start(client: McpClient) -> Self {
        let shared = Arc::new(Shared {
            client: Arc::new(client),
            offered: Mutex::default(),
            changed: Arc::default(),
            stop: CancellationToken::new(),
        });
        let (report, reports) = mpsc::unbounded_channel();
        let mut tasks = JoinSet::new();
        let McpClient { home, config, workspace, .. } = &*shared.client;
        let entries = if process::is_nested(home) { Vec::new() } else { servers::all(home, config) };
        for entry in entries {
            let prepared = entry.and_then(|(name, server)| {
                match launch::prepare(&name, &server, workspace.root(), &|name| std::env::var(name).ok()) {
                    Ok(prepared) => Ok((name, server, prepared)),
                    Err(cause) => Err(ServerError::server(&name, cause).to_string()),
                }
            });
            match prepared {
                Ok((name, server, (launch, secrets))) => {
                    shared.client.secrets.learn(secrets);
                    let server = Arc::new(Server::new(shared.client.clone(), name, server, launch));
                    tasks.spawn(run_session(shared.clone(), server, report.clone()));
                }
                Err(problem) => drop(report.send(problem)),
            }
        }
        Self { shared, tasks, reports, problems: Vec::new() }
    }

    /// Waits until no server is still starting. It may be dropped and called again.
    pub async fn wait_until_started(&mut self, report: fn(&str)) {
        while let Some(problem) = self.reports.recv().await {
            let problem = self.shared.client.secrets.redactor().redact(&problem).into_string();
            report(&problem);
            self.problems.push(problem);
        }
    }

    /// Notified when a server's tools have arrived or changed.
    pub fn changes(&self) -> Arc<Notify> {
        self.shared.changed.clone()
    }

    /// Why servers are missing: redacted text for the user, which may quote a server's stderr.
    pub fn problems(&self) -> &[String] {
        &self.problems
    }

    /// Ends the sessions, and the process group of each server.
    pub async fn close(mut self) {
        self.shared.stop.cancel();
        while self.tasks.join_next().await.is_some() {}
    }
}

impl Drop for Connections {
    /// The tools in the catalogue keep their servers alive, so they must be removed.
    fn drop(&mut self) {
        self.shared.client.catalog.set_servers(Vec::new());
    }
}

/// Opens the session with one server, follows its list of tools, and closes it at the end.
async fn run_session(shared: Arc<Shared>, server: Arc<Server>, report: mpsc::UnboundedSender<String>) {
    let follow = async {
        let listed = shared.refresh_tools(&server).await;
        for problem in listed.clone().unwrap_or_else(|cause| vec![cause]) {
            let _ = report.send(ServerError::server(&server.name, problem).to_string());
        }
        drop(report);
        if listed.is_err() && !shared.retry_start(&server).await {
            return;
        }
        loop {
            server.tools_changed.notified().await;
            // On failure the earlier list stays, and its calls report what is wrong.
            let _ = shared.refresh_tools(&server).await;
        }
    };
    shared.stop.run_until_cancelled(follow).await;
    server.close().await;
}

impl Shared {
    /// Whether a later attempt listed the server's tools. Nothing waits for this, and only the first failure
    /// is reported.
    async fn retry_start(&self, server: &Arc<Server>) -> bool {
        for seconds in RETRY_PAUSE_SECONDS {
            // It may have started, and then failed to list its tools.
            server.close().await;
            tokio::time::sleep(Duration::from_secs(seconds)).await;
            if self.refresh_tools(server).await.is_ok() {
                return true;
            }
        }
        false
    }

    /// Lists a server's tools and puts them in the catalogue. Gives a sentence for each tool that is left out.
    async fn refresh_tools(&self, server: &Arc<Server>) -> Result<Vec<String>, String> {
        let link = server.link().await?;
        let listed = server.within_limit("list its tools", link.tools()).await?;
        let (tools, problems) = remote::offer(server, listed, &self.client.secrets.redactor());
        tracing::debug!(server = %self.client.secrets.redact(&server.name), tools = tools.len(), "listed an MCP server's tools");
        let mut offered = locked(&self.offered);
        offered.insert(
            server.name.clone(),
            ServerTools { server: server.name.clone(), tools, instructions: link.instructions() },
        );
        self.client.catalog.set_servers(offered.values().cloned().collect());
        self.changed.notify_one();
        Ok(problems)
    }
}
