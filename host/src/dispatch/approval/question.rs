//! What a person is asked, in plain words, and what their "always" covers.

use std::path::Path;

use async_trait::async_trait;
use serde_json::Value;

use super::Request;
use super::need::Need;
use crate::access::{Claim, Command, HostPattern, Rule, lasting_prefix};
use crate::dispatch::Tool;

/// How many paths or hosts of one kind are named.
const MAX_NAMED: usize = 10;

/// A person who can be asked. The future is dropped when the turn is cancelled.
#[async_trait]
pub trait Approver: Send + Sync {
    async fn ask(&self, question: &Question) -> Answer;
}

#[derive(Default)]
pub struct Question {
    pub title: String,
    /// The tool, the arguments and the claims of the call. A question that comes up while it runs has none.
    pub tool: String,
    pub arguments: Value,
    pub claims: Vec<Claim>,
    /// The command lines to show.
    pub commands: Vec<String>,
    /// A change to show, as a unified diff.
    pub diff: Option<String>,
    /// What a yes lets happen, in sentences.
    pub effect: String,
    pub warnings: Vec<String>,
    /// What the answer "always" would cover, if it is offered.
    pub always: Option<String>,
}

pub enum Answer {
    Yes,
    Always,
    No(Option<String>),
}

impl Answer {
    pub(super) fn refusal(what: &str, reason: Option<String>) -> String {
        format!("the user refused {what}{}", reason.map(|reason| format!(": {reason}")).unwrap_or_default())
    }
}

impl Question {
    pub(super) fn about_call(request: Request, warnings: Vec<String>, lasting: &[Always]) -> Self {
        let Request { tool, arguments, claims, capability, .. } = request;
        let words: Vec<_> = lasting.iter().map(|always| always.words.as_str()).collect();
        let is_only_hosts = lasting.iter().all(|always| always.host.is_some());
        let mut effect = match capability {
            Some(_) => abilities(claims),
            None => "This tool is not sandboxed: it can do whatever its server can.".into(),
        };
        if tool.name == "shell" && arguments["background"] == true {
            effect += " Keeps running in the background.";
        }
        if is_only_hosts {
            effect += &format!(" A yes allows {} until cofferdam exits.", words.join(", "));
        }
        Self {
            title: if tool.bundled {
                tool.name.clone()
            } else {
                format!("{} (from {})", tool.name, tool.plugin)
            },
            tool: tool.name.clone(),
            arguments: arguments.clone(),
            claims: claims.to_vec(),
            commands: claims.iter().filter_map(Claim::command).map(|command| command.line.clone()).collect(),
            diff: None,
            effect,
            warnings,
            always: (!is_only_hosts).then(|| words.join(", ")),
        }
    }
}

fn abilities(claims: &[Claim]) -> String {
    let target = |claim: &Claim| match claim {
        Claim::ReadTree(path) | Claim::WriteTree(path) if path == "." => Some("this project".to_owned()),
        Claim::ReadTree(path) | Claim::WriteTree(path) => Some(format!("all in `{path}`")),
        _ => claim.path().or(claim.host()).map(|name| format!("`{name}`")),
    };
    let sentence = |verb: &str, has_path: bool, changes: bool| {
        let alike =
            claims.iter().filter(|claim| claim.path().is_some() == has_path && claim.changes() == changes);
        let mut targets: Vec<_> = alike.filter_map(target).collect();
        if targets.len() > MAX_NAMED {
            let more = targets.split_off(MAX_NAMED).len();
            targets.push(format!("and {more} more"));
        }
        (!targets.is_empty()).then(|| format!("Can {verb} {}.", targets.join(", ")))
    };
    let kinds = [
        ("change", true, true),
        ("read", true, false),
        ("send anything to", false, true),
        ("fetch from", false, false),
    ];
    let mut sentences: Vec<_> =
        kinds.into_iter().filter_map(|(verb, has_path, changes)| sentence(verb, has_path, changes)).collect();
    sentences.extend(
        claims.iter().filter_map(Claim::command).map(|command| command_abilities(command).to_owned()),
    );
    sentences.dedup();
    sentences.join(" ")
}

fn command_abilities(command: &Command) -> &'static str {
    match command {
        Command { unconfined: true, .. } => "Can do anything that you can.",
        Command { network: true, read_only: true, .. } => "Can read your files, and send them anywhere.",
        Command { network: true, .. } => "Can change this project, and send your files anywhere.",
        Command { read_only: true, .. } => "Can read your files.",
        _ => "Can change this project. No network, except to hosts that you allow.",
    }
}

/// What "always" adds for one claim.
pub(super) struct Always {
    /// The words shown to the user. They are also the key in `Approvals::remembered`, so they must tell all
    /// cases apart.
    pub words: String,
    pub rules: Vec<Rule>,
    pub host: Option<HostPattern>,
}

impl Always {
    pub fn of(tool: &Tool, claim: Option<&Claim>, need: &Need, workspace: &Path) -> Self {
        let name = &tool.name;
        let words = match (claim, need) {
            (None, _) => format!("every call of {name}"),
            (Some(Claim::Run(command)), _) => return Self::of_command(name, command, workspace),
            (Some(Claim::NetRead(_)), Need::Host(host)) if !host.is_any() => {
                let host = host.as_people_mean_it();
                return Self { words: format!("`{host}`"), rules: Vec::new(), host: Some(host) };
            }
            (Some(_), Need::Auto) => format!("{name} anywhere in this project"),
            (Some(Claim::NetRead(host)), _) => format!("{name} to fetch from `{host}`"),
            (Some(Claim::NetWrite(host)), _) => format!("{name} to send to `{host}`"),
            (Some(Claim::WriteTree(path)), _) => format!("{name} to change all in `{path}`"),
            (Some(claim), _) => format!("{name} to change `{}`", claim.path().unwrap_or_default()),
        };
        Self { words, rules: Vec::new(), host: None }
    }

    fn of_command(tool: &str, command: &Command, workspace: &Path) -> Self {
        // The flags come first, so that no command line can pose as having or lacking one.
        let flags = [
            (command.unconfined, "unconfined "),
            (command.network, "with network "),
            (command.read_only, "read-only "),
        ];
        let mut start: String =
            flags.into_iter().filter_map(|(is_set, word)| is_set.then_some(word)).collect();
        if tool != "shell" {
            start = format!("{tool} to run {start}");
        }
        let Some(prefixes) =
            lasting_prefix(&command.line, workspace).filter(|_| !command.unconfined && !command.read_only)
        else {
            return Self {
                words: format!("{start}exactly `{}`", command.line),
                rules: Vec::new(),
                host: None,
            };
        };
        let words = format!("{start}`{}` with any arguments", prefixes.join("`, `"));
        let rule = |prefix| Rule {
            tool: Some(tool.into()),
            command: Some(prefix),
            network: command.network,
            ..Rule::default()
        };
        Self { words, rules: prefixes.into_iter().map(rule).collect(), host: None }
    }
}
