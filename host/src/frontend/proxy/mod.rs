//! A proxy between another agent and its provider. It shapes the output of the agent's commands, reduces the
//! conversation and records the ledger. Everything else passes byte for byte.

mod calls;
mod claude_settings;
mod conversation;
mod envelope;
mod known;
mod ledger;
mod outputs;
pub mod replay;
mod request;
mod rewrite;
mod server;
pub mod wrap;

use std::io;
use std::net::Ipv4Addr;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use reqwest::redirect;
use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;
use url::Url;

use self::known::Recent;
use self::ledger::{Account, Report};
use self::outputs::Outputs;
use crate::host::Host;
use crate::system::{blocking, locked, web};
use crate::transcript::Usage;
use crate::window::reduce::Bill;

/// Requests wait when this many are still to be recorded.
const MAX_UNRECORDED: usize = 256;

/// Why a proxy could not start.
#[derive(Debug, thiserror::Error)]
pub enum ProxyError {
    #[error("cannot listen on port {0}: {1}; choose another with --port")]
    Listen(u16, io::Error),
    #[error("cannot prepare requests to the upstream: {0}")]
    Client(#[from] reqwest::Error),
}

/// What has passed a proxy.
#[derive(Debug, Clone, Copy, Default)]
pub struct Totals {
    pub requests: usize,
    pub usage: Usage,
    pub bill: Bill,
}

/// A proxy that listens, and does not serve yet.
pub struct Proxy {
    listener: TcpListener,
    shared: Shared,
    reports: mpsc::Receiver<Report>,
}

struct Shared {
    upstream: Url,
    client: reqwest::Client,
    outputs: Outputs,
    recent: Recent,
    reports: mpsc::Sender<Report>,
    /// Records the requests that are not part of a conversation with tools, such as those for a title.
    side_account: Arc<Mutex<Account>>,
    /// The provider has refused `block_binding` (see `rewrite`), so it is not sent again.
    refuses_binding: AtomicBool,
    bill: Mutex<Bill>,
}

impl Proxy {
    /// Listens on loopback. Port 0 takes a free one.
    pub async fn bind(host: Arc<Host>, upstream: Url, port: u16) -> Result<Self, ProxyError> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .await
            .map_err(|cause| ProxyError::Listen(port, cause))?;
        // A redirect goes back to the agent, so that its key is sent nowhere else from here.
        let client = web::client(&upstream).redirect(redirect::Policy::none()).build()?;
        let (sender, reports) = mpsc::channel(MAX_UNRECORDED);
        let (recent, side_account, refuses_binding, bill) = Default::default();
        let outputs = Outputs { host, is_trial: false };
        let shared = Shared {
            upstream,
            client,
            outputs,
            recent,
            reports: sender,
            side_account,
            refuses_binding,
            bill,
        };
        Ok(Self { listener, shared, reports })
    }

    pub fn address(&self) -> io::Result<String> {
        Ok(format!("http://{}", self.listener.local_addr()?))
    }

    /// Serves until `stop`, and then records what is left.
    pub async fn serve(self, stop: CancellationToken) -> Totals {
        let Self { listener, shared, mut reports } = self;
        let (host, shared) = (shared.outputs.host.clone(), Arc::new(shared));
        let recording = tokio::spawn(async move {
            let mut totals = Totals::default();
            while let Some(report) = reports.recv().await {
                totals.requests += 1;
                totals.usage += report.usage;
                let own = host.clone();
                if let Err(cause) = blocking(move || report.record(&own)).await {
                    host.notices.once(
                        "proxy ledger",
                        &format!("a request was passed on, but is not in the ledger: {cause}"),
                    );
                }
                host.outputs.upkeep.tidy_if_due().await;
            }
            totals
        });
        server::accept(listener, &shared, stop).await;
        let bill = *locked(&shared.bill);
        drop(shared);
        Totals { bill, ..recording.await.unwrap_or_default() }
    }
}
