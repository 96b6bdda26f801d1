//! The ways into and out of the commands' private network: a proxy for the hosts that the user allows, and
//! single ports that are forwarded in and out.

mod admission;
mod forward;
mod proxy;

use std::net::SocketAddr;
use std::sync::Arc;

pub use admission::Admission;
use async_trait::async_trait;
pub use forward::{Published, allowed_local_addresses, forward_in, publish};
pub use proxy::start_proxy;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use crate::access::HostPattern;

/// Each takes two of the host's descriptors, of which many systems allow 1,024. More connections wait.
const MAX_CONNECTIONS: usize = 256;

/// Decides which hosts commands may contact. Errors are sentences for the model.
#[async_trait]
pub trait Gate: Send + Sync {
    /// The hosts that the user has allowed so far.
    fn hosts(&self) -> Vec<HostPattern>;
    /// Refuses a host that no answer could allow.
    fn check(&self, host: &HostPattern) -> Result<(), String>;
    fn can_ask(&self) -> bool;
    /// Asks whether the command `line` may contact a host. If so, it joins [`Self::hosts`].
    async fn ask(&self, host: &HostPattern, line: &str) -> Result<(), String>;
}

/// Where the user's own programs listen.
pub fn users_listeners() -> Vec<SocketAddr> {
    #[cfg(target_os = "linux")]
    return super::linux::tcp_listeners().into_iter().map(|(address, _)| address).collect();
    #[cfg(not(target_os = "linux"))]
    Vec::new()
}

/// A connection's share of [`MAX_CONNECTIONS`], and the signal at which all its tasks end.
#[derive(Clone)]
struct Slot {
    _permit: Arc<OwnedSemaphorePermit>,
    closed: CancellationToken,
}

impl Slot {
    fn spawn(&self, work: impl Future<Output: Send> + Send + 'static) {
        let slot = self.clone();
        tokio::spawn(async move { drop(slot.closed.run_until_cancelled(work).await) });
    }
}

/// Serves each connection in a task of its own, until `closed`.
fn accept<Work: Future<Output: Send> + Send + 'static>(
    listener: TcpListener,
    closed: CancellationToken,
    serve: impl Fn(TcpStream, Slot) -> Work + Send + 'static,
) {
    let (permits, until) = (Arc::new(Semaphore::new(MAX_CONNECTIONS)), closed.clone());
    tokio::spawn(until.run_until_cancelled_owned(async move {
        while let Ok(permit) = permits.clone().acquire_owned().await {
            let Ok((stream, _)) = listener.accept().await else {
                // The host may be out of descriptors for a moment.
                tokio::time::sleep(std::time::Duration::from_millis(50)).await;
                continue;
            };
            let _ = stream.set_nodelay(true);
            let slot = Slot { _permit: Arc::new(permit), closed: closed.clone() };
            slot.spawn(serve(stream, slot.clone()));
        }
    }));
}
