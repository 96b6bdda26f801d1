//! A session's keepers, each started when a command first needs it.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use tokio_util::sync::DropGuard;

use super::caches::{self, Layer};
use super::job::{Isolation, RawPath, Setup, is_within};
use super::keeper_link::KeeperLink;
use super::network::{Gate, forward_in};
use super::support::without_namespaces;
use super::{Policy, Support};

#[derive(Default)]
pub struct Keepers {
    /// The one with namespaces, or why there is none.
    isolated: Option<Result<Arc<KeeperLink>, String>>,
    /// For unconfined commands, and for all on a system without namespaces.
    plain: Option<Arc<KeeperLink>>,
    /// `None` until it is asked for, and then if the home cannot be written.
    layer: Option<Layer>,
    forwarded_in: HashMap<SocketAddr, DropGuard>,
}

impl Keepers {
    /// Starting the keeper is the probe: a security module may allow a namespace, and refuse what follows.
    pub fn support(&mut self, policy: &Policy) -> Support {
        match self.isolated(policy) {
            Ok(_) => Support::with_namespaces(),
            Err(cause) => without_namespaces(&cause),
        }
    }

    /// The keeper for confined commands.
    pub fn confining(&mut self, policy: &Policy) -> io::Result<Arc<KeeperLink>> {
        self.isolated(policy).or_else(|_| self.plain())
    }

    pub fn plain(&mut self) -> io::Result<Arc<KeeperLink>> {
        if let Some(keeper) = self.plain.as_ref().filter(|keeper| keeper.is_alive()) {
            return Ok(keeper.clone());
        }
        let keeper = KeeperLink::start(&Setup::Plain { temp: RawPath(std::env::temp_dir()) })?;
        Ok(self.plain.insert(Arc::new(keeper)).clone())
    }

    fn isolated(&mut self, policy: &Policy) -> Result<Arc<KeeperLink>, String> {
        match &self.isolated {
            Some(Ok(keeper)) if !keeper.is_alive() => self.forwarded_in.clear(),
            Some(known) => return known.clone(),
            None => self.layer = Layer::take(&policy.folder).ok(),
        }
        let started = self.start_isolated(policy).map(Arc::new).map_err(|cause| cause.to_string());
        self.isolated.insert(started).clone()
    }

    fn start_isolated(&self, policy: &Policy) -> io::Result<KeeperLink> {
        if cfg!(target_os = "linux") && !without_namespaces("").has_seccomp() {
            return Err(io::Error::other("the kernel has no seccomp"));
        }
        let writable = policy.writable_roots();
        let mut caches = caches::existing(&[&writable[..], std::slice::from_ref(&policy.folder)].concat());
        caches.retain(|cache| !is_within(cache, &writable));
        let overlays =
            self.layer.iter().flat_map(|layer| caches.iter().map(|cache| layer.overlay(cache.clone())));
        let (tmp_mb, processes) = (policy.tmp_mb, policy.processes);
        KeeperLink::start(&Setup::Isolated(Isolation { tmp_mb, processes, overlays: overlays.collect() }))
    }

    pub fn stand_ins(&self) -> Option<PathBuf> {
        self.layer.as_ref().map(Layer::stand_ins)
    }

    /// Makes the user's service at `address` reachable. A command's own server there comes first.
    pub fn forward_in(&mut self, keeper: &KeeperLink, address: SocketAddr, gate: &Arc<dyn Gate>) {
        if !self.forwarded_in.contains_key(&address)
            && let Ok(open) = forward_in(keeper, address, gate.clone())
        {
            self.forwarded_in.insert(address, open);
        }
    }

    /// Waits until the keepers and their commands are gone.
    pub fn end(self) {
        self.isolated.iter().flatten().chain(&self.plain).for_each(|keeper| keeper.end());
    }
}
