//! One conversation of another agent: its messages so far, and how each of its outputs is sent.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use super::calls::AgentCall;
use super::outputs::{Outputs, Prepared};
use super::request::{Item, Message};
use crate::window::PartSource;
use crate::window::reduce::{Bill, CachePrices, Reducer, Sent};

/// How much of a text is kept to make its label in the ledger. A secret that starts within the label ends in it.
const START_BYTES: usize = 600;

/// An entry of the reducer.
pub struct Entry {
    pub message: usize,
    pub source: PartSource,
    /// The start of its text, or of its call. Not redacted.
    pub start: String,
    pub sent_bytes: usize,
    pub output: Option<Arc<Prepared>>,
    /// The JSON string to send in place of an output that has changed.
    pub json: Option<String>,
    pub is_put_away: bool,
}

pub struct Conversation {
    reducer: Reducer<String>,
    pub entries: Vec<Entry>,
    calls: HashMap<String, AgentCall>,
    handles: HashSet<String>,
    messages: usize,
    /// The last message is not the model's, and its request has not been ended.
    is_open: bool,
    /// For each batch, the messages from the first that it changed to the end of its request.
    pub edited: Vec<Range<usize>>,
}

impl Conversation {
    pub fn new(prices: CachePrices) -> Self {
        let (entries, calls, handles, edited) = Default::default();
        Self {
            reducer: Reducer::new(prices, "cofferdam show "),
            entries,
            calls,
            handles,
            messages: 0,
            is_open: false,
            edited,
        }
    }

    /// Appends a message. `known` has its outputs, if they were prepared before.
    pub async fn add(&mut self, message: &Message, known: &[Arc<Prepared>], outputs: &Outputs) {
        if message.is_from_model {
            self.end_request(outputs);
        }
        let mut known = known.iter();
        let speaker = if message.is_from_model { PartSource::Assistant } else { PartSource::User };
        for item in &message.items {
            match item {
                Item::Words(text) => {
                    self.reducer.add_fixed(text.len());
                    self.add_entry(speaker, text, text.len(), None);
                }
                Item::Thinking(span) => {
                    self.reducer.add_fixed(span.len());
                    self.add_entry(PartSource::Thinking, "", span.len(), None);
                }
                Item::Call { id, name, arguments } => {
                    let call = AgentCall::new(name, arguments);
                    self.reducer.add_call(&call.call);
                    self.add_entry(speaker, &call.call.text, call.call.text.len(), None);
                    self.calls.insert(id.clone(), call);
                }
                Item::Result { id, text, is_error, .. } => {
                    let prepared = match known.next() {
                        Some(prepared) => prepared.clone(),
                        None => {
                            let call = self.calls.get(id).cloned().unwrap_or_else(AgentCall::unknown);
                            Arc::new(outputs.prepare(&call, text, *is_error, &self.handles).await)
                        }
                    };
                    self.handles.extend(prepared.output.handle.clone());
                    let entry = self.reducer.add_output(prepared.output.clone());
                    self.add_entry(
                        PartSource::ToolOutput,
                        &prepared.output.call.text,
                        0,
                        Some(prepared.clone()),
                    );
                    self.update(entry);
                }
            }
        }
        self.messages += 1;
        self.is_open = !message.is_from_model;
    }

    pub fn end_request(&mut self, outputs: &Outputs) {
        if !std::mem::take(&mut self.is_open) {
            return;
        }
        let keep = |entry: usize, _: &_| outputs.keep(self.entries[entry].output.as_deref()?);
        if let Some(first) = self.reducer.end_request(false, keep) {
            self.edited.push(self.entries[first].message..self.messages);
            (first..self.entries.len()).for_each(|entry| self.update(entry));
        }
    }

    pub fn bill(&self) -> Bill {
        self.reducer.bill()
    }

    fn add_entry(
        &mut self,
        source: PartSource,
        text: &str,
        sent_bytes: usize,
        output: Option<Arc<Prepared>>,
    ) {
        let start = text[..text.floor_char_boundary(START_BYTES)].into();
        self.entries.push(Entry {
            message: self.messages,
            source,
            start,
            sent_bytes,
            output,
            json: None,
            is_put_away: false,
        });
    }

    fn update(&mut self, index: usize) {
        let entry = &mut self.entries[index];
        let Some(prepared) = &entry.output else { return };
        let text = match self.reducer.sent(index) {
            Sent::Whole => prepared.is_changed.then_some(&prepared.output.text),
            Sent::WithPointers(text) => Some(text),
            Sent::PutAway { stub, handle } => {
                self.handles.insert(handle.into());
                entry.is_put_away = true;
                Some(stub)
            }
        };
        entry.sent_bytes = text.unwrap_or(&prepared.output.text).len();
        entry.json = text.map(|text| prepared.envelope.close(text));
    }
}
