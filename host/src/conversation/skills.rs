//! Lists the skills for the system prompt. A skill is a folder with a `SKILL.md`, which the model reads when a task
//! calls for it.

use std::collections::HashSet;

use serde::Deserialize;

use super::instructions::{MAX_INSTRUCTIONS_BYTES, read_in_workspace};
use crate::host::Host;
use crate::secrets::{Redacted, joined};
use crate::system::{Text, yaml};
use crate::transcript::tokens::BYTES_PER_TOKEN;

/// Of two skills with one name, that of the earlier folder is listed. The home's folder comes last.
const WORKSPACE_FOLDERS: [&str; 2] = [".agents/skills", ".claude/skills"];
const MAX_LISTING_BYTES: usize = 16 << 10;
const MAX_DESCRIPTION_BYTES: usize = 1024;
const MAX_NAME_BYTES: usize = 64;

#[derive(Default, Deserialize)]
#[serde(default)]
struct FrontMatter {
    name: Option<String>,
    description: String,
    #[serde(rename = "disable-model-invocation")]
    is_for_user_only: bool,
}

pub struct Skill {
    pub name: Redacted,
    pub description: Redacted,
    /// Of its `SKILL.md`.
    pub path: Redacted,
    pub is_for_user_only: bool,
}

/// Every skill that can be used. `notices` gets the reason for each one that cannot.
pub fn all(host: &Host, notices: &mut Vec<String>) -> Vec<Skill> {
    let workspace = &host.workspace;
    let folders =
        WORKSPACE_FOLDERS.iter().map(|folder| workspace.root().join(folder)).chain(workspace.skills_folder());
    let (mut names, mut all) = (HashSet::new(), Vec::new());
    for folder in folders {
        let mut skills: Vec<_> =
            folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        skills.sort();
        for (skill, path) in
            skills.iter().map(|skill| (skill, skill.join("SKILL.md"))).filter(|(_, path)| path.is_file())
        {
            let file = if path.starts_with(workspace.root()) {
                read_in_workspace(host, &path)
            } else {
                Text::open(&path, MAX_INSTRUCTIONS_BYTES)
            };
            let shown = workspace.show(&path).replace('\n', "\\n");
            let found = file.map_err(|cause| cause.to_string()).and_then(|file| front_matter(&file.plain()));
            let found = match found {
                Ok(found) => found,
                Err(cause) => {
                    notices.push(format!("{shown} is not used: {cause}"));
                    continue;
                }
            };
            let name =
                found.name.unwrap_or_else(|| skill.file_name().unwrap_or_default().to_string_lossy().into());
            if names.insert(name.clone()) {
                let [name, path, description] =
                    [name, shown, found.description].map(|text| host.secrets.redact(text.trim()));
                let (name, description) =
                    (name.one_line(MAX_NAME_BYTES), description.one_line(MAX_DESCRIPTION_BYTES));
                all.push(Skill { name, description, path, is_for_user_only: found.is_for_user_only });
            }
        }
    }
    all
}

/// One line for each skill, in at most a tenth of a window of `capacity` tokens.
pub(super) fn listing(host: &Host, capacity: u64, notices: &mut Vec<String>) -> Option<Redacted> {
    let mut room = MAX_LISTING_BYTES.min((capacity * BYTES_PER_TOKEN / 10) as usize);
    let (mut lines, mut left_out) = (Vec::new(), 0);
    for skill in all(host, notices).into_iter().filter(|skill| !skill.is_for_user_only) {
        let line = joined!["- ", skill.name, " (", skill.path, "): ", skill.description];
        match room.checked_sub(line.len()) {
            Some(left) => {
                room = left;
                lines.push(line);
            }
            None => left_out += 1,
        }
    }
    if left_out > 0 {
        notices.push(format!("the list of skills is full, so the model is not told of {left_out} more"));
    }
    let heading = "Skills. When a task matches one, `read` its file first and follow it:\n";
    (!lines.is_empty()).then(|| joined![heading, Redacted::join(lines, "\n")])
}

fn front_matter(text: &str) -> Result<FrontMatter, String> {
    let mut lines = text.trim_start().lines();
    let is_fence = |line: &str| line.trim_end() == "---";
    let lines: Vec<_> = if lines.next().is_some_and(is_fence) {
        lines.take_while(|line| !is_fence(line)).collect()
    } else {
        Vec::new()
    };
    // Many skills have a description with an unquoted colon, which other agents accept and YAML does not.
    let field = |name: &str| lines.iter().find_map(|line| Some(line.strip_prefix(name)?.trim().to_owned()));
    let found: FrontMatter = yaml::parse(&lines.join("\n")).unwrap_or_else(|_| FrontMatter {
        name: field("name:"),
        description: field("description:").unwrap_or_default(),
        is_for_user_only: field("disable-model-invocation:").is_some_and(|value| value == "true"),
    });
    if found.description.trim().is_empty() {
        return Err("it has no `description:` between two `---` lines at its start".into());
    }
    Ok(found)
}
