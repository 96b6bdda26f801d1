//! Adds messages to a window through its reducer.

use std::sync::Arc;

use super::reduce::{CachePrices, Call, Output, OutputKind, Sent};
use super::{MAX_IMAGES, Part, ResultInfo, Snapshot, Window, label};
use crate::secrets::{Redacted, joined};
use crate::system::json;
use crate::transcript::{Block, Message, Replay, Role};

/// Stores a text, unless the handle still has it. Gives the handle that reads it back.
type Keep = dyn Fn(&Redacted, Option<&str>) -> Option<String> + Send + Sync;

/// What the reducer needs from its caller: the provider's cache prices and lifetime, and a way to store outputs.
#[derive(Clone)]
pub struct Economy {
    pub prices: CachePrices,
    /// After a pause of this many milliseconds, the provider has dropped its cache.
    pub cache_ms: i64,
    pub keep: Arc<Keep>,
}

impl Window {
    /// Appends a message. `results` has an entry for each of its results, and `time` is when it was stored.
    pub fn push(&mut self, message: Message, results: Vec<ResultInfo>, time: Option<i64>) {
        self.pushed.push((message, results, time));
        self.add_pushed(self.pushed.len() - 1);
    }

    /// Starts again from what a compaction left, as a process that resumes the session does.
    pub fn restore(&mut self, snapshot: Snapshot) {
        self.pushed = snapshot.into_iter().map(|(message, results)| (message, results, None)).collect();
        self.set_economy(self.economy.clone());
    }

    /// Computes the window anew, as for another model.
    pub fn set_economy(&mut self, economy: Economy) {
        self.settle_scale();
        let (preamble, pushed) = (std::mem::take(&mut self.preamble), std::mem::take(&mut self.pushed));
        *self = Self { preamble, pushed, settled_scale: self.settled_scale, ..Self::new(economy) };
        (0..self.pushed.len()).for_each(|index| self.add_pushed(index));
    }

    fn add_pushed(&mut self, index: usize) {
        let (message, results, time) = self.pushed[index].clone();
        let (mut results, mut parts, first_new) =
            (results.into_iter(), Vec::new(), self.result_entries.len());
        for (place, block) in message.blocks.iter().enumerate() {
            let info = matches!(block, Block::Result { .. }).then(|| results.next().unwrap_or_default());
            let part = Part::of_block(message.role, block, info);
            match (block, &part.result) {
                (Block::Call { name, arguments, .. }, _) => {
                    self.reducer.add_call(&call(name, arguments));
                }
                (Block::Result { id, text, is_error }, Some(info)) => {
                    let output = self.output(id, text, *is_error, info);
                    self.result_entries.push(((index, place), self.reducer.add_output(output)));
                }
                _ => drop(self.reducer.add_fixed(part.text.len())),
            }
            parts.push(part);
        }
        let is_request = message.role == Role::User;
        self.parts.push(parts);
        self.messages.push(message);
        if is_request {
            let pause = index.checked_sub(1).and_then(|before| Some(time? - self.pushed[before].2?));
            let keep =
                |_, output: &Output<Redacted>| (self.economy.keep)(&output.text, output.handle.as_deref());
            let changed = self.reducer.end_request(pause > Some(self.economy.cache_ms), keep);
            let first = changed.map_or(first_new, |changed| {
                self.result_entries.partition_point(|(_, entry)| *entry < changed)
            });
            self.show_reduced(first);
            if changed.is_some() {
                self.drop_signed_thinking(self.result_entries[first].0.0);
            }
        }
        if self.parts().filter(|part| part.is_image).count() > MAX_IMAGES {
            // Many at once, as each removal costs the provider's cache.
            self.drop_images(self.messages.len(), MAX_IMAGES / 2);
        }
    }

    fn output(&self, id: &str, text: &Redacted, is_failed: bool, info: &ResultInfo) -> Output<Redacted> {
        let made_by = self.messages.last().and_then(|message| message.calls().find(|call| call.0 == id));
        let kind = match made_by.map(|(_, name, _)| name.as_str()) {
            Some("read" | "shell") if info.is_exact => OutputKind::File,
            Some("shell" | "process" | "search" | "list") => OutputKind::Command,
            _ => OutputKind::Other,
        };
        let unknown = || Call { label: info.about.clone(), text: String::new() };
        let call = made_by.map_or_else(unknown, |(_, name, arguments)| call(name, arguments));
        Output {
            text: text.clone(),
            call,
            kind,
            is_failed,
            handle: info.handle.clone(),
            unshaped_bytes: text.len(),
        }
    }

    /// Gives the results from `self.result_entries[first]` on the text that the reducer has for them.
    fn show_reduced(&mut self, first: usize) {
        for place in first..self.result_entries.len() {
            let (index @ (message, block), entry) = self.result_entries[place];
            let Block::Result { text: whole, .. } = &self.pushed[message].0.blocks[block] else { continue };
            let mut info = self.part(index).result.clone().unwrap_or_default();
            let (text, points_to) = match self.reducer.sent(entry) {
                Sent::Whole => (whole, None),
                Sent::WithPointers(text) => (text, Some(whole.clone())),
                Sent::PutAway { stub, handle } => {
                    info = ResultInfo {
                        about: info.about,
                        handle: Some(handle.into()),
                        ..ResultInfo::default()
                    };
                    (stub, None)
                }
            };
            if *text != self.part(index).text {
                self.replace_result(index, text.clone(), info);
                self.parts[message][block].points_to = points_to;
            }
        }
    }

    /// Anthropic signs thinking together with the history before it, so an edit of `message` voids what follows.
    fn drop_signed_thinking(&mut self, message: usize) {
        let is_signed = |Replay { format, data, .. }: &Replay| {
            format == "anthropic" || data["detail"]["signature"].is_string()
        };
        let is_void = |block: &Block| matches!(block, Block::Thinking { replay: Some(replay), .. } if is_signed(replay));
        for (message, parts) in self.messages.iter_mut().zip(&mut self.parts).skip(message) {
            let mut blocks = message.blocks.iter();
            parts.retain(|_| !blocks.next().is_some_and(is_void));
            message.blocks.retain(|block| !is_void(block));
        }
    }
}

fn call(name: &Redacted, arguments: &Redacted) -> Call<Redacted> {
    let fields: serde_json::Map<_, _> = serde_json::from_str(arguments).unwrap_or_default();
    let values = fields.values().map(json::plain);
    let text = std::iter::once(name.to_string()).chain(values).collect::<Vec<_>>().join("\n");
    Call {
        label: label(&joined![name, " ", Redacted::join(arguments.json_strings().unwrap_or_default(), " ")]),
        text,
    }
}
