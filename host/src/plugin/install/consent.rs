//! What the user is told about a plugin before granting it anything.
//!
//! Every text in here is one printable line, whatever the plugin put in it.

use super::Proposal;
use super::record::Record;
use crate::access::{Grant, OutputScope, PluginKind, leaves_workspace};
use crate::plugin::{Contents, Plugin};
use crate::sandbox::PREVIEW1;

/// Import prefixes, each with what it is for. Only the last two need no grant.
const FILES: (&[&str], &str) = (&["cofferdam:plugin/workspace", "wasi:filesystem/", PREVIEW1], "files");
const NETWORK: (&[&str], &str) = (&["cofferdam:plugin/http", "wasi:http/outgoing-handler"], "the network");
const COMMANDS: (&[&str], &str) = (&["cofferdam:plugin/process"], "commands");
const MEMORY: (&[&str], &str) = (&["cofferdam:plugin/memory"], "past chats");
const MODEL: (&[&str], &str) = (&["cofferdam:plugin/model"], "your model");
const VARIABLES: (&[&str], &str) =
    (&["wasi:cli/environment", "wasi:config/", PREVIEW1], "environment variables");
const SETTINGS: (&[&str], &str) = (&["cofferdam:plugin/settings", "wasi:config/"], "its own settings");
const STATE: (&[&str], &str) = (&["cofferdam:plugin/state"], "its own small store");

/// A plugin as the user should see it.
pub struct Consent {
    /// The plugin's own words, which nobody has checked: a label and a text.
    pub says: Vec<(String, String)>,
    /// What the component is: `tools`, `a transformer`, `a distiller`.
    pub offers: Vec<&'static str>,
    /// What it will do as a transformer or a distiller, which needs no import.
    pub effects: Vec<String>,
    /// What it can reach with the grants that it holds or asks for.
    pub reaches: Vec<&'static str>,
    /// How it differs from the version that it replaces: a label and a text.
    pub changes: Vec<(String, String)>,
    pub holds: Vec<String>,
    pub denied: Vec<String>,
    pub asks: Vec<String>,
    pub warnings: Vec<String>,
}

impl Consent {
    /// For a plugin as it is, with what its manifest asks beyond its grants.
    pub fn of_plugin(plugin: &Plugin) -> Self {
        let mut asked = plugin.contents.asked_grants();
        asked.retain(|grant| !plugin.grants.allow.contains(grant));
        Self::new(plugin, &asked, &[])
    }

    /// For a plugin with only the grants that it holds.
    pub fn of_held(plugin: &Plugin) -> Self {
        Self::new(plugin, &[], &[])
    }

    /// `allowed` are the grants that the user named on the command line.
    pub fn of_proposal(proposal: &Proposal, allowed: &[Grant]) -> Self {
        let mut asked = proposal.asked.clone();
        asked.retain(|grant| !allowed.contains(grant));
        let mut consent = Self::new(&proposal.plugin, &asked, allowed);
        consent.says.extend(proposal.notes.iter().map(|note| ("note".into(), plain(note))));
        consent.changes = proposal.old.as_ref().map(|old| changes(old, &proposal.plugin)).unwrap_or_default();
        consent
    }

    fn new(plugin: &Plugin, asked: &[Grant], allowed: &[Grant]) -> Self {
        let contents = &plugin.contents;
        let mut says = Vec::new();
        if let Some(manifest) = &contents.manifest {
            says.push(("version".into(), plain(&manifest.version)));
            says.push(("publisher".into(), plain(manifest.publisher.as_deref().unwrap_or("not stated"))));
            says.push(("description".into(), plain(&manifest.description)));
        }
        says.extend(
            contents
                .tools
                .iter()
                .map(|tool| (format!("tool {}", plain(&tool.name)), plain(&tool.description))),
        );
        for (key, setting) in contents.declared_settings() {
            let value = match &setting.default {
                Some(default) => format!("by default `{default}`"),
                None if setting.required => "required".into(),
                None => "optional".into(),
            };
            says.push((
                format!("setting {}", plain(key)),
                plain(&format!("{} ({value})", setting.description)),
            ));
        }
        says.extend(contents.notes.iter().map(|note| ("note".into(), plain(note))));
        let kinds = [
            (!contents.tools.is_empty(), "tools"),
            (contents.transformer, "a transformer"),
            (contents.distiller, "a distiller"),
        ];
        let held: Vec<_> = plugin.grants.allow.iter().chain(allowed).cloned().collect();
        let lines = |grants: &[Grant]| -> Vec<String> {
            let unused = |grant: &Grant| match grant {
                _ if usable(grant, contents) => "",
                Grant::Rewrite | Grant::Shape(_) => " (this version is no transformer, so it cannot use it)",
                _ => " (this version has no import that can use it)",
            };
            grants.iter().map(|grant| format!("{}{}", explain(grant), unused(grant))).collect()
        };
        let mut live: Vec<_> = held.iter().chain(asked).cloned().collect();
        live.retain(|grant| usable(grant, contents));
        Self {
            says,
            offers: kinds.into_iter().filter_map(|(is, kind)| is.then_some(kind)).collect(),
            effects: effects(contents, &live),
            reaches: reaches_with(contents, &live),
            changes: Vec::new(),
            holds: lines(&held),
            denied: plugin.grants.deny.iter().map(|grant| plain(&grant.to_string())).collect(),
            asks: lines(asked),
            warnings: warnings(&live),
        }
    }
}

fn effects(contents: &Contents, grants: &[Grant]) -> Vec<String> {
    let mut effects = Vec::new();
    if contents.transformer {
        let scopes: Vec<_> = grants.iter().filter_map(Grant::scope).map(OutputScope::describe).collect();
        effects.push(if scopes.is_empty() {
            "A transformer decides what the model sees of an output. Without a `shape:` grant, this one gets only the outputs that you route to it".into()
        } else {
            format!(
                "With its `shape:` grants it will decide what the model sees of {}. It can hide any line there; cuts are marked, and error lines are shown or counted",
                plain(&scopes.join(", and of "))
            )
        });
    }
    if contents.foreign {
        effects.push("It was made for another host. Here each call starts afresh, so it remembers nothing between calls unless it writes a file".into());
        let closed: Vec<_> = [FILES, NETWORK]
            .into_iter()
            .filter(|group| imports(contents, *group) && !reaches_with(contents, grants).contains(&group.1))
            .collect();
        if !closed.is_empty() {
            let closed: Vec<_> = closed.iter().map(|group| group.1).collect();
            effects.push(format!("If it needs {}, a refused call will name the grant", closed.join(" or ")));
        }
    }
    if contents.program && contents.tool && grants.iter().any(|grant| served_by(grant) == Some(FILES)) {
        effects.push("Within its grants, it gets only the paths that each call names".into());
    }
    if contents.distiller {
        effects.push(
            "If you choose it as your distiller, it will read each chat that you close, and write what the model remembers of it".into(),
        );
    }
    effects
}

fn imports(contents: &Contents, (prefixes, _): (&[&str], &str)) -> bool {
    contents.imports_any(prefixes)
}

fn reaches(contents: &Contents) -> Vec<&'static str> {
    let all = [FILES, NETWORK, COMMANDS, MEMORY, MODEL, VARIABLES, SETTINGS, STATE];
    all.into_iter().filter(|group| imports(contents, *group)).map(|(_, purpose)| purpose).collect()
}

/// A language's runtime imports every interface, so the imports alone say too much.
fn reaches_with(contents: &Contents, grants: &[Grant]) -> Vec<&'static str> {
    let is_open = |purpose: &&str| {
        [SETTINGS.1, STATE.1].contains(purpose)
            || grants.iter().filter_map(served_by).any(|group| group.1 == *purpose)
    };
    reaches(contents).into_iter().filter(is_open).collect()
}

fn usable(grant: &Grant, contents: &Contents) -> bool {
    served_by(grant).map_or(contents.transformer, |group| imports(contents, group))
}

/// The imports that can use a grant. A transformer's grants need none.
fn served_by(grant: &Grant) -> Option<(&'static [&'static str], &'static str)> {
    match grant {
        Grant::Read(_) | Grant::Write(_) => Some(FILES),
        Grant::Net(_) | Grant::Secret { .. } => Some(NETWORK),
        Grant::Env(_) => Some(VARIABLES),
        Grant::Process => Some(COMMANDS),
        Grant::Memory => Some(MEMORY),
        Grant::Model => Some(MODEL),
        Grant::Rewrite | Grant::Shape(_) => None,
    }
}

/// A grant, and what it allows in plain words.
pub fn explain(grant: &Grant) -> String {
    let place = |path: &str| match path {
        "." => "in the whole workspace",
        path if leaves_workspace(path) => "there, outside the workspace",
        _ => "there, in the workspace",
    };
    let words = match grant {
        Grant::Read(path) => format!("read files {}", place(path)),
        Grant::Write(path) => format!("read, change and delete files {}", place(path)),
        Grant::Net(host) if host.is_any() => "send requests to any public host".into(),
        Grant::Net(_) => "send requests there".into(),
        Grant::Secret { .. } => "have your secret added to its requests there, without seeing it".into(),
        Grant::Env(_) => "see the value of that environment variable".into(),
        Grant::Process => "run commands".into(),
        Grant::Memory => "search and read this workspace's past chats and outputs".into(),
        Grant::Model => "send prompts to your model, at your cost".into(),
        Grant::Rewrite => "put its own words in the output that the model reads".into(),
        Grant::Shape(scope) => {
            format!("read {}, and decide what the model sees of it", plain(&scope.describe()))
        }
    };
    format!("{}: {words}", plain(&grant.to_string()))
}

/// What these grants allow together that none of them shows alone.
pub fn warnings(grants: &[Grant]) -> Vec<String> {
    let any = |test: fn(&Grant) -> bool| grants.iter().any(test);
    let network = any(|grant| matches!(grant, Grant::Net(_)));
    let cases = [
        (
            network && any(|grant| matches!(grant, Grant::Read(_) | Grant::Write(_) | Grant::Process)),
            "it can read files and use the network, so it could send your files away",
        ),
        (
            network && grants.contains(&Grant::Memory),
            "it can read past chats and use the network, so it could send them away",
        ),
        (
            network && any(|grant| matches!(grant, Grant::Env(_))),
            "it can see environment variables and use the network, so it could send them away",
        ),
        (
            network && any(|grant| matches!(grant, Grant::Write(_))),
            "it can write files and use the network, so it could plant code that you later run",
        ),
        (
            grants.contains(&Grant::Process),
            "a command can read and change the whole workspace, whatever the file grants",
        ),
        (
            any(|grant| matches!(grant, Grant::Read(path) | Grant::Write(path) if leaves_workspace(path))),
            "it can reach files outside the workspace",
        ),
        (
            grants.contains(&Grant::Shape(OutputScope::All)),
            "`shape:*` lets it hide lines of every command, search and page from the model",
        ),
    ];
    cases.into_iter().filter(|(holds, _)| *holds).map(|(_, text)| text.into()).collect()
}

fn changes(old: &Record, new: &Plugin) -> Vec<(String, String)> {
    let version = |contents: &Contents| {
        contents.manifest.as_ref().map_or_else(|| "none".into(), |own| own.version.clone())
    };
    let signer = |key: &Option<String>| key.clone().unwrap_or_else(|| "none".into());
    let mut changes = Vec::new();
    let mut compare = |label: &str, before: &str, after: &str| {
        if before != after {
            changes.push((format!("{label} was"), before.to_owned()));
            changes.push((format!("{label} is now"), after.to_owned()));
        }
    };
    compare("source", &old.pin.source, &new.source);
    compare("digest", &old.pin.digest, &new.digest);
    compare("signer", &signer(&old.pin.signer), &signer(&new.signer));
    if let Some(before) = &old.contents {
        let after = &new.contents;
        compare("version", &version(before), &version(after));
        compare("reach", &reaches(before).join(", "), &reaches(after).join(", "));
        for tool in &after.tools {
            if let Some(earlier) = before.tools.iter().find(|earlier| earlier.name == tool.name) {
                compare(&format!("tool {}", tool.name), &earlier.description, &tool.description);
                compare(
                    &format!("schema of {}", tool.name),
                    &earlier.schema.to_string(),
                    &tool.schema.to_string(),
                );
                compare(
                    &format!("read-only of {}", tool.name),
                    &earlier.read_only.to_string(),
                    &tool.read_only.to_string(),
                );
            }
        }
        for (label, has, lacks) in [("new", after, before), ("dropped", before, after)] {
            let tools =
                has.tools.iter().filter(|tool| lacks.tools.iter().all(|other| other.name != tool.name));
            changes.extend(tools.map(|tool| (format!("{label} tool"), tool.name.clone())));
            let kinds = has.kinds().filter(|kind| !lacks.has(*kind)).map(PluginKind::name);
            changes.extend(kinds.map(|kind| (format!("{label} kind"), kind.to_owned())));
            let others = lacks.asked_grants();
            let asks = has.asked_grants().into_iter().filter(|grant| !others.contains(grant));
            changes.extend(asks.map(|grant| (format!("{label} request"), grant.to_string())));
        }
    }
    changes.iter().map(|(label, text)| (plain(label), plain(text))).collect()
}

/// A stranger's text as one line in which controls, direction marks and hidden characters show.
pub fn plain(text: &str) -> String {
    let mut line = String::new();
    for c in text.split_whitespace().collect::<Vec<_>>().join(" ").chars() {
        let hidden = matches!(c, '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{e0000}'..='\u{e01ef}');
        if hidden || c.is_control() {
            line.extend(c.escape_unicode());
        } else {
            line.push(c);
        }
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    fn warned(grants: &[&str]) -> Vec<String> {
        warnings(&grants.iter().map(|grant| grant.parse().unwrap()).collect::<Vec<Grant>>())
    }

    #[test]
    fn only_the_pair_of_reading_and_network_is_a_leak() {
        assert!(warned(&["read:src"]).is_empty());
        assert!(warned(&["net:api.example.com"]).is_empty());
        assert!(warned(&["read:src", "net:api.example.com"])[0].contains("send your files away"));
    }

    #[test]
    fn a_strangers_text_becomes_one_visible_line() {
        assert_eq!(plain("a\r\n\u{1b}[2Jb\u{202e}é"), "a \\u{1b}[2Jb\\u{202e}é");
    }
}
