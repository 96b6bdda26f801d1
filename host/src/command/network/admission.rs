//! Decides on each host that one command contacts, and asks a person at first contact.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::Gate;
use crate::access::{Endpoint, HostPattern};
use crate::system::locked;

/// How many refused hosts a result names.
const MAX_REPORTED: usize = 5;
/// How many refused hosts are remembered, so that nobody is asked about them again.
const MAX_REFUSED: usize = 256;
/// How long a background command's request waits for a call during which a person can be asked.
const UNATTENDED_WAIT: Duration = Duration::from_secs(30);

pub struct Admission {
    gate: Arc<dyn Gate>,
    line: String,
    /// A call is waiting for the command. At other times the terminal belongs to the chat's prompt.
    is_attended: watch::Sender<bool>,
    /// When the last question was answered. It is locked while one is open.
    answered: tokio::sync::Mutex<Option<Instant>>,
    /// Each refused host, the reason, and whether a result has given it.
    refused: Mutex<Vec<(HostPattern, String, bool)>>,
}

impl Admission {
    pub fn new(gate: Arc<dyn Gate>, line: String) -> Self {
        Self {
            gate,
            line,
            is_attended: watch::Sender::new(true),
            answered: Default::default(),
            refused: Mutex::default(),
        }
    }

    /// Checks the name first, as even looking one up sends it to another host.
    pub(super) async fn admit_name(&self, endpoint: &Endpoint) -> Result<(), String> {
        self.admit(endpoint.pattern(), |allowed| allowed.allows(endpoint.pattern())).await
    }

    pub(super) async fn admit_address(&self, endpoint: &Endpoint, address: SocketAddr) -> Result<(), String> {
        let is_public = Endpoint::is_public(address.ip());
        self.admit(&endpoint.at(address.ip()), |allowed| {
            is_public || endpoint.is_named_at(address.ip(), allowed)
        })
        .await
    }

    async fn admit(&self, host: &HostPattern, allows: impl Fn(&HostPattern) -> bool) -> Result<(), String> {
        let decided = self.decide(host, || self.gate.hosts().iter().any(&allows)).await;
        let mut refused = locked(&self.refused);
        if let Err(reason) = &decided
            && !refused.iter().any(|(known, ..)| known == host)
        {
            if refused.len() == MAX_REFUSED {
                refused.remove(0);
            }
            refused.push((host.clone(), reason.clone(), false));
        }
        decided
    }

    async fn decide(&self, host: &HostPattern, is_allowed: impl Fn() -> bool) -> Result<(), String> {
        self.gate.check(host)?;
        if is_allowed() {
            return Ok(());
        }
        if self.gate.can_ask() {
            let mut attended = self.is_attended.subscribe();
            let _ = tokio::time::timeout(UNATTENDED_WAIT, attended.wait_for(|is| *is)).await;
        }
        let mut answered = self.answered.lock().await;
        if is_allowed() {
            return Ok(());
        }
        let earlier = locked(&self.refused)
            .iter()
            .find(|(known, ..)| known == host)
            .map(|(_, reason, _)| reason.clone());
        if let Some(reason) = earlier {
            return Err(reason);
        }
        if self.gate.can_ask() && !*self.is_attended.borrow() {
            return Err(format!(
                "`{host}` is not allowed yet. Contact it from a foreground command, and the user is asked."
            ));
        }
        let answer = self.gate.ask(host, &self.line).await;
        if self.gate.can_ask() {
            *answered = Some(Instant::now());
        }
        answer
    }

    /// Waits for `time`, which starts again after each question to a person.
    pub async fn wait(&self, time: Duration) {
        let mut start = Instant::now();
        loop {
            tokio::time::sleep(time.saturating_sub(start.elapsed())).await;
            match *self.answered.lock().await {
                Some(answered) if answered > start => start = answered,
                _ => return,
            }
        }
    }

    /// Lets a person be asked until the guard is dropped.
    pub fn attend(&self) -> impl Drop + '_ {
        struct Attending<'a>(&'a watch::Sender<bool>);
        impl Drop for Attending<'_> {
            fn drop(&mut self) {
                self.0.send_replace(false);
            }
        }
        self.is_attended.send_replace(true);
        Attending(&self.is_attended)
    }

    /// The hosts that were refused since the last call, each with the reason.
    pub fn take_refusals(&self) -> Vec<(HostPattern, String)> {
        let mut refused = locked(&self.refused);
        let new = refused.iter_mut().filter_map(|(host, reason, is_told)| {
            (!std::mem::replace(is_told, true)).then(|| (host.clone(), reason.clone()))
        });
        let mut new: Vec<_> = new.collect();
        new.truncate(MAX_REPORTED);
        new
    }
}
