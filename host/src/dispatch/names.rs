//! The names under which tools are offered. A tool keeps the name that it first got, so an install renames nothing,
//! and a rule stays with the tool that it was written for.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::system;

/// Tool names that the conversation handles itself. They find and call tools whose schemas are not sent.
const RESERVED: [&str; 2] = ["find_tool", "use_tool"];
/// The longest tool name that model providers allow.
pub const MAX_NAME: usize = 64;

/// Who offers a tool.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Owner {
    Plugin(String),
    Server(String),
}

#[derive(Serialize, Deserialize)]
struct Given {
    owner: Owner,
    /// The owner's own name for the tool.
    tool: String,
    name: String,
}

/// The names that were given, oldest first, and which of them are in force.
pub struct Names {
    path: PathBuf,
    given: Vec<Given>,
    saved_count: usize,
    taken: HashSet<String>,
    by_tool: HashMap<(Owner, String), String>,
}

impl Names {
    /// A name stays taken while its owner `is_present`, and after that while a rule names it.
    pub fn load(
        path: PathBuf,
        bundled: impl Iterator<Item = String>,
        is_present: impl Fn(&Owner) -> bool,
        in_rules: &HashSet<String>,
    ) -> Self {
        let text = system::read_own_file(&path).ok().flatten().unwrap_or_default();
        let given: Vec<Given> = serde_json::from_str(&text).unwrap_or_default();
        let (mut taken, mut by_tool) =
            (bundled.chain(RESERVED.map(String::from)).collect::<HashSet<_>>(), HashMap::new());
        for Given { owner, tool, name } in
            given.iter().filter(|given| is_present(&given.owner) || in_rules.contains(&given.name))
        {
            let key = (owner.clone(), tool.clone());
            if !by_tool.contains_key(&key) && taken.insert(name.clone()) {
                by_tool.insert(key, name.clone());
            }
        }
        Self { path, saved_count: given.len(), given, taken, by_tool }
    }

    /// A new tool whose own name is taken gets its owner's name as a prefix, and then a number.
    pub fn of(&mut self, owner: &Owner, tool: &str) -> String {
        let key = (owner.clone(), tool.to_owned());
        if let Some(name) = self.by_tool.get(&key) {
            return name.clone();
        }
        let (Owner::Plugin(prefix) | Owner::Server(prefix)) = owner;
        let prefixed =
            format!("{prefix}_{tool}").replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        let clipped =
            |suffix: String| format!("{}{suffix}", &prefixed[..prefixed.len().min(MAX_NAME - suffix.len())]);
        let mut names = [tool.to_owned(), clipped(String::new())]
            .into_iter()
            .chain((2..).map(|n| clipped(format!("_{n}"))));
        let name = names.find(|name| !self.taken.contains(name)).unwrap_or_default();
        self.taken.insert(name.clone());
        self.given.push(Given { owner: owner.clone(), tool: tool.into(), name: name.clone() });
        self.by_tool.insert(key, name.clone());
        name
    }

    /// Keeps the free names in `in_rules` for a server whose tools have never been seen.
    pub fn reserve(&mut self, server: &Owner, in_rules: &HashSet<String>) {
        if self.given.iter().all(|given| given.owner != *server) {
            for name in in_rules.difference(&self.taken.clone()) {
                self.of(server, name);
            }
        }
    }

    /// Writes the new names. In a home that cannot be written, they are given in the same order each time.
    pub fn save(self) {
        if self.given.len() > self.saved_count {
            let _ =
                system::write_atomically(&self.path, serde_json::json!(self.given).to_string().as_bytes());
        }
    }
}
