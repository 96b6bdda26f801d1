//! Host names and addresses in claims and grants.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::str::FromStr;

use ipnet::IpNet;

/// A set of hosts: `*`, `*.example.com`, a name, an address or a range, with an optional port.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostPattern {
    hosts: Hosts,
    port: Option<u16>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Hosts {
    Any,
    /// Any subdomain, as in `*.example.com`. Holds the suffix with its leading dot.
    Below(String),
    Name(String),
    Range(IpNet),
}

/// Where one request goes.
#[derive(Debug, Clone)]
pub struct Endpoint(HostPattern);

pub const LOCALHOST: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

/// Addresses that are not on the public internet, and ranges that embed another address.
const PRIVATE: [&str; 11] = [
    "0.0.0.0/8",
    "10.0.0.0/8",
    "100.64.0.0/10",
    "127.0.0.0/8",
    "169.254.0.0/16",
    "172.16.0.0/12",
    "192.0.0.0/24",
    "192.168.0.0/16",
    "198.18.0.0/15",
    "224.0.0.0/3",
    "2002::/16",
];

impl Endpoint {
    pub fn of(url: &url::Url) -> Option<Self> {
        let pattern: HostPattern =
            format!("{}:{}", url.host_str()?, url.port_or_known_default()?).parse().ok()?;
        matches!(pattern.hosts, Hosts::Name(_) | Hosts::Range(_)).then_some(Self(pattern))
    }

    pub fn pattern(&self) -> &HostPattern {
        &self.0
    }

    /// The same port at one of the addresses that the name resolved to.
    pub fn at(&self, address: IpAddr) -> HostPattern {
        HostPattern { hosts: Hosts::Range(address.to_canonical().into()), port: self.0.port }
    }

    pub fn local(address: SocketAddr) -> Self {
        Self(HostPattern { hosts: Hosts::Range(address.ip().into()), port: Some(address.port()) })
    }

    /// Whether a pattern names an address that this endpoint resolved to. `*` names none, and `localhost`
    /// names its own two.
    pub fn is_named_at(&self, address: IpAddr, pattern: &HostPattern) -> bool {
        !pattern.is_any() && pattern.allows(&self.at(address))
    }

    pub fn is_public(address: IpAddr) -> bool {
        let address = address.to_canonical();
        // Only 2000::/3 is global in IPv6, and its first /23 holds tunnels such as Teredo.
        let global = match address {
            IpAddr::V4(_) => true,
            IpAddr::V6(v6) => {
                matches!(v6.segments(), [0x2001, 0x200..=0xffff, ..] | [0x2000 | 0x2002..0x4000, ..])
            }
        };
        global
            && !PRIVATE.iter().any(|range| range.parse::<IpNet>().is_ok_and(|range| range.contains(&address)))
    }
}

impl HostPattern {
    pub fn port(&self) -> Option<u16> {
        self.port
    }

    /// Drops port 80 or 443 from a host name, because a user who allows a site usually wants both.
    pub fn as_people_mean_it(&self) -> Self {
        let is_site =
            matches!((&self.hosts, self.port), (Hosts::Name(name), Some(80 | 443)) if name != "localhost");
        Self { hosts: self.hosts.clone(), port: self.port.filter(|_| !is_site) }
    }

    /// The one address that the pattern stands for, if it is one.
    pub fn address(&self) -> Option<IpAddr> {
        match self.hosts {
            Hosts::Range(range) if range.prefix_len() == range.max_prefix_len() => Some(range.addr()),
            _ => None,
        }
    }

    /// Whether the user, by allowing this, has named `other`. `localhost` and its addresses are one host.
    pub fn allows(&self, other: &Self) -> bool {
        let names = [
            Hosts::Name("localhost".into()),
            Hosts::Range(LOCALHOST[0].into()),
            Hosts::Range(LOCALHOST[1].into()),
        ];
        let is_local = names.contains(&other.hosts);
        self.covers(other)
            || is_local && names.into_iter().any(|hosts| self.covers(&Self { hosts, port: other.port }))
    }

    pub fn is_any(&self) -> bool {
        self.hosts == Hosts::Any
    }

    /// Whether every host and port of `other` is in this set.
    pub fn covers(&self, other: &Self) -> bool {
        (self.port.is_none() || self.port == other.port) && self.hosts.covers(&other.hosts)
    }

    /// Whether the sets share a host, on whatever port.
    pub fn shares_host(&self, other: &Self) -> bool {
        self.hosts.covers(&other.hosts) || other.hosts.covers(&self.hosts)
    }

    /// Whether the sets share a host and a port.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.shares_host(other) && (self.port.is_none() || other.port.is_none() || self.port == other.port)
    }
}

impl Hosts {
    fn covers(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Any, _) => true,
            (Self::Below(suffix), Self::Name(name) | Self::Below(name)) => name.ends_with(suffix),
            (Self::Name(a), Self::Name(b)) => a == b,
            (Self::Range(a), Self::Range(b)) => a.contains(b),
            _ => false,
        }
    }
}

impl FromStr for HostPattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const BAD: &str = "a host is a name, `*.name`, `*`, an address or a range, with an optional `:PORT`";
        if text.contains("://") {
            return Err("give the host alone, as in `example.com:443`, with no scheme or path");
        }
        if let Ok(address) = text.parse::<IpAddr>() {
            return Ok(Self { hosts: Hosts::Range(address.to_canonical().into()), port: None });
        }
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if !port.contains([']', '/']) => (host, Some(port.parse().map_err(|_| BAD)?)),
            _ => (text, None),
        };
        if let Ok(range) = host.parse::<IpNet>() {
            return Ok(Self { hosts: Hosts::Range(range), port });
        }
        let below = host.strip_prefix("*.");
        let hosts = match (url::Host::parse(below.unwrap_or(host).trim_end_matches('.')), below) {
            _ if host == "*" => Hosts::Any,
            (Ok(url::Host::Domain(name)), _) if name.contains('*') => return Err(BAD),
            (Ok(url::Host::Domain(name)), Some(_)) => Hosts::Below(format!(".{name}")),
            (Ok(url::Host::Domain(name)), None) => Hosts::Name(name),
            (Ok(url::Host::Ipv4(ip)), None) => Hosts::Range(IpAddr::from(ip).into()),
            (Ok(url::Host::Ipv6(ip)), None) => Hosts::Range(ip.to_canonical().into()),
            _ => return Err(BAD),
        };
        Ok(Self { hosts, port })
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.hosts {
            Hosts::Any => f.write_str("*"),
            Hosts::Below(suffix) => write!(f, "*{suffix}"),
            Hosts::Name(name) => f.write_str(name),
            Hosts::Range(range) if range.prefix_len() < range.max_prefix_len() => write!(f, "{range}"),
            Hosts::Range(IpNet::V6(range)) => write!(f, "[{}]", range.addr()),
            Hosts::Range(range) => write!(f, "{}", range.addr()),
        }?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn covers(grant: &str, claim: &str) -> bool {
        grant.parse::<HostPattern>().unwrap().covers(&claim.parse().unwrap())
    }

    #[test]
    fn a_pattern_covers_its_hosts_however_they_are_spelled() {
        assert!(covers("Example.com", "example.COM.:443"));
        assert!(covers("*.example.com", "api.example.com"));
        assert!(covers("127.0.0.0/8", "0x7f.1:80"));
        assert!(covers("127.0.0.1", "[::ffff:127.0.0.1]:80"));
        assert!(!covers("*.example.com", "badexample.com"));
        assert!(!covers("example.com:443", "example.com:80"));
        assert!(!covers("example.com", "*"));
    }

    #[test]
    fn a_range_takes_a_port_like_any_other_host() {
        for (range, address) in [("127.0.0.0/8", "127.0.0.2"), ("fd00::/8", "[fd00::1]")] {
            let narrow = format!("{range}:80");
            assert_eq!(narrow.parse::<HostPattern>().unwrap().to_string(), narrow);
            assert!(covers(range, address) && covers(&narrow, &format!("{address}:80")));
            assert!(!covers(&narrow, &format!("{address}:81")));
        }
    }

    #[test]
    fn private_and_embedded_addresses_are_not_public() {
        for text in [
            "127.0.0.1",
            "10.1.2.3",
            "169.254.0.9",
            "0.0.0.0",
            "::1",
            "fe80::1",
            "fd00::1",
            "::ffff:10.0.0.1",
            "64:ff9b::a00:1",
            "2002:a00:1::",
        ] {
            assert!(!Endpoint::is_public(text.parse().unwrap()), "{text}");
        }
        for text in ["203.0.113.7", "2001:db8::1"] {
            assert!(Endpoint::is_public(text.parse().unwrap()), "{text}");
        }
    }
}
