//! Forwards single ports between the user's loopback and the commands' own.

use std::collections::BTreeSet;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::{Gate, accept, users_listeners};
use crate::access::{Endpoint, HostPattern, LOCALHOST};
use crate::command::keeper_link::KeeperLink;

/// A background command's port, as the user reaches it.
pub struct Published {
    pub inside: SocketAddr,
    /// The port on the user's loopback.
    pub outside: Option<u16>,
    _open: Option<DropGuard>,
}

fn is_allowed(gate: &dyn Gate, address: SocketAddr) -> bool {
    let endpoint = Endpoint::local(address);
    gate.hosts().iter().any(|allowed| endpoint.is_named_at(address.ip(), allowed))
        && gate.check(endpoint.pattern()).is_ok()
}

/// The user's local addresses that commands may connect to. A host with no port stands for those in use now.
pub fn allowed_local_addresses(gate: &dyn Gate) -> BTreeSet<SocketAddr> {
    let mut addresses = BTreeSet::new();
    for allowed in gate.hosts() {
        let mut ips = Vec::from(LOCALHOST);
        ips.extend(HostPattern::address(&allowed).filter(|ip| ip.is_loopback()));
        ips.retain(|ip| {
            Endpoint::local((*ip, allowed.port().unwrap_or(0)).into()).is_named_at(*ip, &allowed)
        });
        let ports = match allowed.port() {
            None if !ips.is_empty() => users_listeners().iter().map(SocketAddr::port).collect(),
            port => Vec::from_iter(port),
        };
        addresses.extend(ips.iter().flat_map(|ip| ports.iter().map(|port| SocketAddr::new(*ip, *port))));
    }
    addresses.retain(|address| is_allowed(gate, *address));
    addresses
}

/// Listens at `address` among the commands, for the user's service at the same address.
pub fn forward_in(keeper: &KeeperLink, address: SocketAddr, gate: Arc<dyn Gate>) -> io::Result<DropGuard> {
    let closed = CancellationToken::new();
    accept(keeper.listen(address)?, closed.clone(), move |client, _| {
        // A client that was accepted at one of `localhost`'s two addresses does not try the other.
        let others = LOCALHOST.into_iter().filter(|_| LOCALHOST.contains(&address.ip()));
        let targets = [address].into_iter().chain(others.map(|ip| SocketAddr::new(ip, address.port())));
        let targets: Vec<_> = targets.filter(|target| is_allowed(&*gate, *target)).collect();
        async move { relay(client, TcpStream::connect(&targets[..]).await?).await }
    });
    Ok(closed.drop_guard())
}

/// Listens on the user's loopback for a background command that listens at `inside`. If the user's programs
/// have that port, it takes another. With no keeper, the command is in the user's network already.
pub async fn publish(keeper: Option<Arc<KeeperLink>>, inside: SocketAddr) -> Published {
    let Some(keeper) = keeper else { return Published { inside, outside: Some(inside.port()), _open: None } };
    let target = if inside.ip().is_unspecified() {
        SocketAddr::new(LOCALHOST[usize::from(inside.is_ipv6())], inside.port())
    } else {
        inside
    };
    let closed = CancellationToken::new();
    let choices = [inside.port(), 0].map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
    let outside = TcpListener::bind(&choices[..]).await.and_then(|listener| {
        let port = listener.local_addr()?.port();
        accept(listener, closed.clone(), move |client, _| {
            let keeper = keeper.clone();
            async move { relay(client, keeper.connect(target).await?).await }
        });
        Ok(port)
    });
    Published { inside, outside: outside.ok(), _open: Some(closed.drop_guard()) }
}

async fn relay(mut client: TcpStream, mut server: TcpStream) -> io::Result<(u64, u64)> {
    server.set_nodelay(true)?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await
}
