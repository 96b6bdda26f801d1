//! Fuzzes the texts that ask for grants or record them.

use std::path::{Component, Path};

use crate::access::Grant;
use crate::plugin::install::parse_policy;
use crate::plugin::{Manifest, lockfile};

/// Reads `data` as a manifest, a lockfile, a policy and one grant a line. Whatever is accepted must
/// mean the same after it is stored and read again, and a name must be safe in a path.
pub fn manifest(data: &[u8]) {
    let text = String::from_utf8_lossy(super::bounded(data));
    for grant in text.lines().filter_map(|line| line.parse::<Grant>().ok()) {
        check_grant(&grant);
    }
    if let Ok(manifest) = Manifest::parse(&text) {
        check_file_name(&manifest.name);
        manifest.grants.iter().for_each(check_grant);
        let stored = serde_json::to_string(&manifest).expect("a manifest can be stored");
        assert_eq!(serde_json::from_str::<Manifest>(&stored).ok(), Some(manifest));
    }
    if let Ok(mut pins) = lockfile::parse(&text) {
        pins.sort_by(|a, b| a.name.cmp(&b.name));
        assert!(pins.windows(2).all(|pair| pair[0].name != pair[1].name), "a name is pinned twice");
        for pin in &pins {
            check_file_name(&pin.name);
            check_file_name(&pin.digest);
            pin.grants.allow.iter().chain(&pin.grants.deny).for_each(check_grant);
        }
        let written = lockfile::write(pins.clone()).expect("accepted pins can be written");
        assert_eq!(lockfile::parse(&written).ok(), Some(pins));
    }
    if let Ok((grants, _)) = parse_policy("policy.yaml", &text) {
        for grant in grants.allow.iter().chain(&grants.deny) {
            check_grant(grant);
            let expressible =
                matches!(grant, Grant::Read(_) | Grant::Write(_) | Grant::Net(_) | Grant::Env(_));
            assert!(expressible, "a policy asked for `{grant}`");
        }
    }
}

fn check_grant(grant: &Grant) {
    assert_eq!(grant.to_string().parse::<Grant>().ok().as_ref(), Some(grant), "storing changed a grant");
    assert!(!matches!(grant, Grant::Secret { host, .. } if host.is_any()), "a secret may go to any host");
}

fn check_file_name(name: &str) {
    let parts: Vec<_> = Path::new(name).components().collect();
    assert!(matches!(parts[..], [Component::Normal(part)] if part == name), "`{name}` is not one file name");
}
