//! The part of a capability that is about hosts and addresses.

use std::net::IpAddr;

use super::{Capability, Claimer, DENIED, Refusal};
use crate::access::{Endpoint, FETCH, Grant, HostPattern};

impl Capability {
    /// Lets the call reach private addresses that these patterns name, within its claims.
    pub fn with_named_hosts(self, named_hosts: Vec<HostPattern>) -> Self {
        Self { named_hosts, ..self }
    }

    pub(super) fn claim_host(&mut self, host: &str, write: bool) -> Result<String, Refusal> {
        let action = format!("contact `{host}`");
        let pattern: HostPattern = host.parse().map_err(|cause| self.refuse(&action, cause))?;
        // A claim may be wider than the grants, since each request is checked against both.
        if !hosts(&self.grants.allow).any(|granted| granted.overlaps(&pattern)) {
            return Err(self.refuse(
                &action,
                &format!("the host is not granted ({})", self.how_to_grant(&format!("net:{pattern}"))),
            ));
        }
        let shown = pattern.to_string();
        self.hosts.push((pattern, write));
        Ok(shown)
    }

    /// The claimed hosts that only the grant `net:*` allows. The user has never approved these by name.
    pub fn unnamed_hosts(&self) -> Vec<String> {
        let named = |host: &HostPattern| {
            !hosts(&self.grants.allow).any(HostPattern::is_any)
                || hosts(&self.grants.allow).any(|granted| !granted.is_any() && granted.covers(host))
        };
        self.hosts.iter().filter(|(host, _)| !named(host)).map(|(host, _)| host.to_string()).collect()
    }

    /// Checks a request by its host's name, before that is resolved.
    pub fn request(&self, endpoint: &Endpoint, write: bool) -> Result<(), Refusal> {
        let target = endpoint.pattern();
        let claimed = |needs_write: bool| {
            self.hosts.iter().any(|(host, writes)| host.covers(target) && (*writes || !needs_write))
        };
        let cause = if hosts(&self.grants.deny).any(|denied| denied.covers(target)) {
            DENIED
        } else if !claimed(false) && self.claimer != Claimer::Plugin {
            &format!(
                "the host is not granted ({})",
                self.how_to_grant(&format!("net:{}", target.as_people_mean_it()))
            )
        } else if !claimed(false) {
            "this call did not claim the host"
        } else if !claimed(write) {
            "this call claimed only `net-read`, which is GET and HEAD"
        } else if !hosts(&self.grants.allow).any(|granted| granted.covers(target)) {
            "the host is not granted"
        } else {
            return Ok(());
        };
        Err(self.refuse(&format!("contact `{target}`"), cause))
    }

    /// Checks an address that a request's host resolved to.
    pub fn address(&self, endpoint: &Endpoint, address: IpAddr) -> Result<(), Refusal> {
        let target = endpoint.at(address);
        let action = format!("contact `{}`", endpoint.pattern());
        if hosts(&self.grants.deny).any(|denied| denied.covers(&target)) {
            return Err(self.refuse(&action, DENIED));
        }
        if Endpoint::is_public(address)
            || hosts(&self.grants.allow)
                .chain(&self.named_hosts)
                .any(|granted| endpoint.is_named_at(address, granted))
        {
            return Ok(());
        }
        let how = if self.plugin == FETCH {
            format!("the user can pass `--allow-host {target}`")
        } else {
            self.how_to_grant(&format!("net:{target}"))
        };
        Err(self.refuse(
            &action,
            &format!("{address} is a private address, which needs a grant that names it ({how})"),
        ))
    }
}

fn hosts(grants: &[Grant]) -> impl Iterator<Item = &HostPattern> {
    grants.iter().filter_map(|grant| match grant {
        Grant::Net(host) => Some(host),
        _ => None,
    })
}
