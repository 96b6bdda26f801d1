//! Connects to the configured MCP servers, one task each, and keeps their tools in the catalogue up to date.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::{Notify, mpsc};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::launch::{self, Launch};
use super::link::Link;
use super::remote::{self, Offered};
use super::{McpClient, process};
use crate::config::McpServer;
use crate::config::servers::{self, ServerError};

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
    client: McpClient,
    /// By server, so that the order of the tools does not depend on who answered first.
    offered: Mutex<BTreeMap<String, Offered>>,
    changed: Arc<Notify>,
    stop: CancellationToken,
}

impl Connections {
    /// Starts the servers, and waits for none of them.
    pub fn start(client: McpClient) -> Self {
        let shared = Arc::new(Shared {
            client,
            offered: Mutex::default(),
            changed: Arc::default(),
            stop: CancellationToken::new(),
        });
        let (report, reports) = mpsc::unbounded_channel();
        let mut tasks = JoinSet::new();
        let McpClient { home, config, workspace, .. } = &shared.client;
        let entries = if process::is_nested(home) { Vec::new() } else { servers::all(home, config) };
        for entry in entries {
            let prepared = entry.and_then(|(name, server)| {
                match launch::prepare(&server, workspace.root(), &|name| std::env::var(name).ok()) {
                    Ok(prepared) => Ok((name, server, prepared)),
                    Err(cause) => Err(ServerError::server(&name, cause).to_string()),
                }
            });
            match prepared {
                Ok((name, server, (launch, secrets))) => {
                    shared.client.secrets.learn(secrets);
                    tasks.spawn(run_session(shared.clone(), name, server, launch, report.clone()));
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

/// Opens the session with one server, follows its list of tools, and closes it at the end.
async fn run_session(
    shared: Arc<Shared>,
    name: String,
    server: McpServer,
    launch: Launch,
    report: mpsc::UnboundedSender<String>,
) {
    let limit = Duration::from_secs(server.timeout_s);
    let open = async {
        let link = Link::open(&shared.client, &launch).await?;
        shared.take_tools(&name, &server, &link).await?;
        Ok::<Link, String>(link)
    };
    let Some(opened) = shared.stop.run_until_cancelled(timeout(limit, open)).await else { return };
    let late = |_| Err(format!("it did not start within {} s (`timeout_s` in its config)", server.timeout_s));
    let link = match opened.unwrap_or_else(late) {
        Ok(link) => link,
        Err(cause) => {
            let _ = report.send(ServerError::server(&name, cause).to_string());
            return;
        }
    };
    drop(report);

    let follow = async {
        loop {
            link.tools_changed().await;
            // On failure the earlier list stays, and its calls report what is wrong.
            let _ = timeout(limit, shared.take_tools(&name, &server, &link)).await;
        }
    };
    let _: Option<()> = shared.stop.run_until_cancelled(follow).await;
    link.close().await;
}

impl Shared {
    async fn take_tools(&self, name: &str, server: &McpServer, link: &Link) -> Result<(), String> {
        let listed = link.tools().await?;
        let tools = remote::offer(name, server, link, listed, &self.client.secrets.redactor());
        tracing::debug!(server = %self.client.secrets.redact(name), tools = tools.len(), "listed an MCP server's tools");
        let mut offered = self.offered.lock().unwrap_or_else(PoisonError::into_inner);
        offered.insert(name.to_owned(), tools);
        self.client.catalog.set_external(offered.values().flatten().cloned().collect());
        self.changed.notify_one();
        Ok(())
    }
}
