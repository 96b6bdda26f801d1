//! `types`: the host's resources that guests read.

use wasmtime::Result;
use wasmtime::component::Resource;

use super::bindings::cofferdam::plugin::types::{Host, HostChat, HostOrigin, HostSpool, Message, Role};
use crate::sandbox::{Chat, State, Subject};
use crate::spool::Original;
use crate::transcript;

/// A command's output, which the host holds so that it never passes through the guest.
pub struct Spool(pub Original);

impl Host for State {}

impl State {
    pub(super) fn release<T: 'static>(&mut self, resource: Resource<T>) -> Result<()> {
        self.table.delete(resource)?;
        Ok(())
    }
}

impl HostSpool for State {
    fn size(&mut self, spool: Resource<Spool>) -> Result<u64> {
        Ok(self.table.get(&spool)?.0.bytes())
    }

    fn head(&mut self, spool: Resource<Spool>, limit: u32) -> Result<String> {
        let text = self.table.get(&spool)?.0.start();
        Ok(text[..text.floor_char_boundary(limit as usize)].into())
    }

    fn drop(&mut self, spool: Resource<Spool>) -> Result<()> {
        self.release(spool)
    }
}

impl HostOrigin for State {
    fn tool(&mut self, origin: Resource<Subject>) -> Result<String> {
        Ok(self.table.get(&origin)?.origin.tool.to_string())
    }

    fn command(&mut self, origin: Resource<Subject>) -> Result<Option<String>> {
        Ok(self.table.get(&origin)?.origin.command.as_deref().map(str::to_owned))
    }

    fn exit_code(&mut self, origin: Resource<Subject>) -> Result<Option<i32>> {
        Ok(self.table.get(&origin)?.origin.exit_code)
    }

    fn critical_lines(&mut self, origin: Resource<Subject>) -> Result<Vec<u32>> {
        Ok(self.table.get(&origin)?.excerpt.critical().map(|index| index as u32 + 1).collect())
    }

    fn line_numbers(&mut self, origin: Resource<Subject>) -> Result<Vec<u64>> {
        Ok(self.table.get(&origin)?.excerpt.numbers().collect())
    }

    fn prefix_lengths(&mut self, origin: Resource<Subject>) -> Result<Vec<u32>> {
        let lines = self.table.get(&origin)?.excerpt.text().lines();
        Ok(lines.map(|line| (line.len() - crate::critical::prefix::strip(line).len()) as u32).collect())
    }

    fn drop(&mut self, origin: Resource<Subject>) -> Result<()> {
        self.release(origin)
    }
}

impl HostChat for State {
    fn name(&mut self, chat: Resource<Chat>) -> Result<String> {
        Ok(self.table.get(&chat)?.name.to_string())
    }

    fn transcript(&mut self, chat: Resource<Chat>) -> Result<Vec<Message>> {
        let role = |role| if role == transcript::Role::User { Role::User } else { Role::Assistant };
        let messages = self.table.get(&chat)?.transcript.iter();
        Ok(messages.map(|(who, text)| Message { role: role(*who), text: text.to_string() }).collect())
    }

    fn reason(&mut self, chat: Resource<Chat>) -> Result<String> {
        Ok(self.table.get(&chat)?.reason.clone())
    }

    fn remember(&mut self, chat: Resource<Chat>) -> Result<bool> {
        Ok(self.table.get(&chat)?.remember)
    }

    fn drop(&mut self, chat: Resource<Chat>) -> Result<()> {
        self.release(chat)
    }
}
