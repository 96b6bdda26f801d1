//! The slash commands of a chat.

use anyhow::{Context as _, bail, ensure};
use tokio_util::sync::CancellationToken;

use super::screen::{is_interactive, wrap};
use super::{Chat, picker};
use crate::access::ShellLine;
use crate::conversation::{Conversation, Skill, find_named, skills};
use crate::frontend::cli::{compression, plugin, recall, sessions, undo};
use crate::frontend::terminal;
use crate::host::Host;
use crate::model::Model;
use crate::store::{Kind, Session};
use crate::system::time::local_date;
use crate::undo::{Direction, UndoError};

/// Each command's name, arguments and purpose.
const COMMANDS: [(&str, &str, &str); 16] = [
    ("/help", "", "show this list"),
    ("/model", "[PROVIDER/NAME]", "show or change the model"),
    ("/mode", "[plan|ask|auto]", "show or change what runs without a question"),
    ("/compression", "[REPORT]", "a report or an export, as `cofferdam compression`"),
    ("/recall", "QUERY", "search past turns"),
    ("/compact", "", "summarise older turns to free the window"),
    ("/undo", "[--dry-run|--keep-changed|--force]", "take back the file changes of this chat's last turn"),
    ("/redo", "[--dry-run|--keep-changed|--force]", "apply them again"),
    ("/diff", "", "show what /undo would take back"),
    ("/remember", "TEXT", "keep a note for this chat and later ones"),
    ("/plugins", "", "list the plugins"),
    ("/sessions", "", "list the sessions"),
    ("/resume", "[SESSION]", "go on with an earlier chat"),
    ("/new", "", "start a new chat"),
    ("/close", "", "write this chat's digest, and leave"),
    ("/quit", "", "leave; `chat --continue` resumes"),
];

const KEYS: &str = "!COMMAND runs a command and adds its output to your next prompt.\n\
    Tab completes /commands and @paths, also from a part of a file's name. @path shows the model an image.\n\
    Alt-Enter starts a new line, and Ctrl-G opens your editor. Shift-Tab changes the mode.\n\
    While the model works, Enter steers it, Tab queues a prompt, and Esc stops it. Ctrl-D leaves.";
/// How many chats `/resume` lists where it cannot show a picker.
const MAX_CHOICES: usize = 9;
const HELP_INDENT: usize = 24;

/// A built-in command, or a skill.
pub struct Command {
    /// With its slash.
    pub name: String,
    arguments: &'static str,
    pub purpose: String,
}

pub fn commands(host: &Host) -> Vec<Command> {
    let own = COMMANDS.map(|(name, arguments, purpose)| Command {
        name: name.into(),
        arguments,
        purpose: purpose.into(),
    });
    let of_skill = |(name, skill): (String, Skill)| Command {
        name,
        arguments: "",
        purpose: terminal::one_line(&skill.description, 50),
    };
    own.into_iter().chain(skill_commands(host).into_iter().map(of_skill)).collect()
}

/// A line's command and the rest. A line that starts with a path, as `/etc/hosts` does, has none.
pub fn split(line: &str) -> Option<(&str, &str)> {
    let (name, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let is_word =
        name.strip_prefix('/')?.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_".contains(letter));
    is_word.then_some((name, rest.trim()))
}

/// The command of each skill whose name can be one, and is not taken.
fn skill_commands(host: &Host) -> Vec<(String, Skill)> {
    let all = skills(host, &mut Vec::new())
        .into_iter()
        .map(|skill| (format!("/{}", skill.name.to_ascii_lowercase()), skill));
    all.filter(|(name, _)| {
        split(name) == Some((name, "")) && COMMANDS.iter().all(|(known, ..)| known != name)
    })
    .collect()
}

impl Chat {
    pub(super) async fn slash(
        &mut self,
        name: &str,
        rest: &str,
        cancel: &CancellationToken,
    ) -> anyhow::Result<()> {
        let name = name.to_ascii_lowercase();
        match (name.as_str(), rest) {
            ("/help" | "/", _) => help(&self.driver.host),
            ("/model", "") => terminal::line(&self.driver.settings.model),
            ("/model", model) => self.change_model(model).await?,
            ("/mode", mode) => self.change_mode(mode)?,
            ("/compression", _) => {
                let line = ShellLine::split(rest);
                ensure!(
                    line.is_simple && line.commands.len() <= 1,
                    "a quote is not closed, or a word with `;`, `|`, `#` or the like needs quotes"
                );
                let words = line.commands.concat();
                compression::report(
                    &self.driver.host,
                    self.conversation.as_ref().map(Conversation::session),
                    &words,
                )?;
            }
            ("/recall", query) if !query.is_empty() => recall::print(&self.driver.host, query)?,
            ("/compact", "") => self.compact(cancel).await?,
            ("/undo", _) => self.reverse(Direction::Undo, rest)?,
            ("/redo", _) => self.reverse(Direction::Redo, rest)?,
            ("/diff", "") => match &self.conversation {
                Some(conversation) => {
                    undo::print_diff(&self.driver.host, Some(conversation.session().key), false)?
                }
                None => terminal::line(undo::NO_DIFFERENCE),
            },
            ("/remember", text) if !text.is_empty() => {
                let path = crate::memory::remember(&self.driver.host, text)?;
                self.note(&format!("The user asked you to remember: {text}"));
                terminal::line(&format!("Remembered in `{}`.", self.driver.host.workspace.show(&path)));
            }
            ("/plugins", "") => plugin::list(&self.driver.host)?,
            ("/sessions", "") => sessions::list(&self.driver.host)?,
            ("/resume", "") => self.offer_chats(cancel)?,
            ("/resume", name) => {
                self.resume(find_named(self.driver.host.store()?, &self.driver.host.workspace, name)?)?
            }
            ("/new" | "/clear", "") => {
                self.conversation = None;
                self.notes.clear();
                terminal::line("The next prompt starts a new chat.");
            }
            ("/close", "") => self.close("user", cancel).await?,
            ("/quit" | "/exit", "") => self.is_over = true,
            _ => match COMMANDS.iter().find(|(known, ..)| *known == name) {
                Some((_, arguments, _)) => bail!("usage: {name} {arguments}"),
                None => {
                    let skill =
                        skill_commands(&self.driver.host).into_iter().find(|(known, _)| *known == name);
                    let (_, skill) =
                        skill.with_context(|| format!("there is no command `{name}`; /help lists them"))?;
                    self.note(&format!(
                        "The user calls on the skill `{}`. First `read` {}, and follow it.",
                        skill.name, skill.path
                    ));
                    self.prompt(format!("{name} {rest}").trim_end(), cancel).await?;
                }
            },
        }
        Ok(())
    }

    /// Shows a picker of chats. Without a screen it lists the latest, and the next entry can be the number of one.
    fn offer_chats(&mut self, cancel: &CancellationToken) -> anyhow::Result<()> {
        let (store, current) =
            (self.driver.host.store()?, self.conversation.as_ref().map(|open| open.session().key));
        let all = store.sessions(Some(self.driver.host.workspace.key()))?.into_iter();
        let others = all.filter(|other| {
            other.kind == Kind::Chat
                && Some(other.key) != current
                && store.has_messages(other.key).unwrap_or(false)
        });
        let others: Vec<Session> = others.collect();
        ensure!(!others.is_empty(), "this workspace has no other chat");
        let label =
            |chat: &Session| format!("{}  {}", local_date(chat.updated), terminal::one_line(&chat.title, 60));
        if is_interactive() {
            let labels: Vec<_> = others.iter().map(label).collect();
            return picker::pick(&labels, cancel)?.map_or(Ok(()), |index| self.resume(others[index].clone()));
        }
        self.choices = others.into_iter().take(MAX_CHOICES).collect();
        for (number, chat) in (1..).zip(&self.choices) {
            terminal::line(&format!("{number}. {}", label(chat)));
        }
        terminal::line("Type a number to resume that chat.");
        Ok(())
    }

    fn change_mode(&mut self, name: &str) -> anyhow::Result<()> {
        if !name.is_empty() {
            let Ok(mode) = clap::ValueEnum::from_str(name, true) else {
                bail!("usage: /mode [plan|ask|auto]")
            };
            self.driver.set_mode(mode);
        }
        let mode = self.driver.mode();
        terminal::line(&format!("Mode {mode}: {}.", mode.meaning()));
        Ok(())
    }

    async fn change_model(&mut self, name: &str) -> anyhow::Result<()> {
        ensure!(!name.contains(char::is_whitespace), "usage: /model PROVIDER/NAME");
        let (host, old) = (&self.driver.host, &self.driver.settings);
        let mut settings = host.config.settings_for_model(name);
        // Keep `base_url` only for the same provider: another provider's key must not be sent there.
        if crate::model::same_provider(name, &old.model) {
            settings.base_url = old.base_url.clone();
            settings.context_window = old.context_window;
        }
        let settings = settings.ask_server().await;
        let model = Model::new(settings.clone())?;
        if let Some(assumption) = model.assumption() {
            terminal::note(&format!("note: {assumption}"));
        }
        terminal::line(&format!("The model is now {}.", model.name()));
        if let Some(conversation) = &mut self.conversation {
            conversation.set_model(model);
        }
        self.driver.settings = settings;
        Ok(())
    }

    async fn compact(&mut self, cancel: &CancellationToken) -> anyhow::Result<()> {
        let conversation = self.conversation.as_mut().context("there is nothing to compact yet")?;
        let compacted = cancel.run_until_cancelled(conversation.compact()).await;
        let (before, after) = compacted.context("compaction was interrupted")??;
        terminal::line(&if after < before {
            format!("Compacted the window from {before} to {after} tokens.")
        } else {
            format!("Nothing is old enough to compact; the window holds {after} tokens.")
        });
        Ok(())
    }

    fn reverse(&mut self, direction: Direction, words: &str) -> anyhow::Result<()> {
        let verb = direction.verb();
        let Some(flags) = undo::Flags::from_words(words) else {
            bail!("usage: /{verb} [--dry-run|--keep-changed|--force]")
        };
        let session = self.conversation.as_ref().ok_or(UndoError::Nothing(direction))?.session().key;
        let reversed =
            self.driver.host.change_history()?.reverse(direction, flags.reversal(Some(session)))?;
        terminal::line(&reversed.to_string());
        if !reversed.dry_run {
            let done = if direction == Direction::Undo { "undid" } else { "applied again" };
            self.note(&format!("The user {done} the file changes of a turn.\n{reversed}"));
        }
        Ok(())
    }
}

fn help(host: &Host) {
    let width = if is_interactive() { terminal::size().0 } else { usize::MAX };
    for Command { name, arguments, purpose } in commands(host) {
        let mut usage = format!("{name} {arguments}");
        if usage.len() >= HELP_INDENT {
            terminal::line(&std::mem::take(&mut usage));
        }
        let purpose = wrap(&purpose, width.saturating_sub(HELP_INDENT).max(HELP_INDENT));
        terminal::line(&format!("{usage:HELP_INDENT$}{}", purpose.join(&format!("\n{:HELP_INDENT$}", ""))));
    }
    terminal::line(&format!("\n{}", wrap(KEYS, width).join("\n")));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_at_the_start_of_a_prompt_is_no_command() {
        assert_eq!(split("/recall  two words"), Some(("/recall", "two words")));
        assert_eq!(split("/etc/hosts looks wrong"), None);
        assert_eq!(split("hello /help"), None);
    }
}
