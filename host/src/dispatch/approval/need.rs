//! What it takes to approve one claim.

use super::Request;
use crate::access::{Claim, Command, HostPattern};

pub enum Need {
    /// `auto` mode approves it.
    Auto,
    /// `--yes` approves it.
    Yes,
    /// The user has not named this host.
    Host(HostPattern),
    /// The path of an autorun file.
    Autorun(String),
    /// A command that reaches past the sandbox: how, and the field that a rule for it must have.
    Command { how: String, field: &'static str },
}

impl Need {
    /// `None` when the claim needs no approval. `claim` is `None` for a call of an MCP server's tool.
    pub(super) fn of(request: Request, claim: Option<&Claim>, hosts: &[HostPattern]) -> Option<Self> {
        let Some((claim, capability)) = claim.zip(request.capability) else { return Some(Self::Yes) };
        let unnamed =
            claim.host().filter(|host| capability.unnamed_hosts().iter().any(|unnamed| unnamed == host));
        let unnamed = unnamed
            .and_then(|host| host.parse().ok())
            .filter(|host| !hosts.iter().any(|named| named.allows(host)));
        match claim {
            Claim::NetRead(_) => unnamed.map(Self::Host),
            Claim::NetWrite(_) => Some(unnamed.map_or(Self::Yes, Self::Host)),
            Claim::Write(path) | Claim::WriteTree(path) => {
                if capability.changes_autorun(claim) {
                    Some(Self::Autorun(path.clone()))
                } else if path.starts_with('/') {
                    Some(Self::Yes)
                } else {
                    Some(Self::Auto)
                }
            }
            Claim::Run(command) => Self::of_command(request, command),
            _ => None,
        }
    }

    fn of_command(Request { backends, .. }: Request, command: &Command) -> Option<Self> {
        let beyond = |how: &str, field| Some(Self::Command { how: how.into(), field });
        if command.unconfined {
            return beyond("the command runs unconfined, with all the user's rights", "unconfined = true");
        }
        if command.network {
            return beyond(
                "the command can use the whole network, and read the real env files",
                "network = true",
            );
        }
        if !backends.commands.support().confines() {
            return beyond("this system cannot confine commands; see `cofferdam doctor`", "");
        }
        if command.read_only {
            return None;
        }
        let Some(secret) = backends.commands.exposed_secrets().into_iter().next() else {
            return Some(Self::Auto);
        };
        let secret = backends.workspace.show(&secret);
        beyond(
            &format!(
                "with no user namespaces here, a command without `read_only` can read `{secret}`; see `cofferdam doctor`"
            ),
            "",
        )
    }

    /// Higher for a need that is harder to meet.
    pub(super) fn rank(&self) -> u8 {
        match self {
            Self::Auto => 0,
            Self::Yes => 1,
            Self::Host(_) | Self::Autorun(_) | Self::Command { .. } => 2,
        }
    }

    pub(super) fn warning(&self) -> Option<String> {
        match self {
            Self::Auto | Self::Yes => None,
            Self::Host(host) => Some(format!("a request can carry data to `{host}`")),
            Self::Autorun(path) => {
                Some(format!("other programs run `{path}` by themselves, outside the sandbox"))
            }
            Self::Command { how, .. } => Some(how.clone()),
        }
    }

    /// How the user can allow the call when nobody can be asked.
    pub(super) fn advice(&self) -> String {
        let rule = |with: &str| {
            format!(
                "approve it on a terminal, or add an `[[approval.allow]]` rule with {with} to config.toml"
            )
        };
        match self {
            Self::Auto => {
                "pass `--mode auto` or --yes, or add a rule to `approval.allow` in config.toml".into()
            }
            Self::Yes => "pass --yes, or add a rule to `approval.allow` in config.toml".into(),
            Self::Host(host) => allow_host_advice(host),
            Self::Autorun(path) => rule(&format!("`path = {path:?}`")),
            Self::Command { field: "", .. } => rule("its `command`"),
            Self::Command { field, .. } => rule(&format!("its `command` and `{field}`")),
        }
    }
}

pub(super) fn allow_host_advice(host: &HostPattern) -> String {
    let host = host.as_people_mean_it().to_string();
    let word = if host.contains(['*', '[']) { format!("'{host}'") } else { host };
    format!("pass `--allow-host {word}`, or add it to `commands.hosts` in config.toml")
}

/// Why `plan` mode refuses a call, if it does.
pub(super) fn refusal_in_plan(Request { backends, claims, capability, .. }: Request) -> Option<String> {
    let has_command = claims.iter().any(|claim| claim.command().is_some());
    let can_confine = !has_command || backends.commands.support().confines();
    let advice =
        if has_command && can_confine { "Set `read_only` to look around, and describe" } else { "Describe" };
    (capability.is_none() || claims.iter().any(Claim::changes) || !can_confine).then(|| {
        format!(
            "not run: the session is in plan mode, where nothing may change. {advice} what you would change; the user can \
             then switch with `/mode` or `--mode`"
        )
    })
}
