//! Remembers recent conversations, so that a request costs only the work for its new messages. What is sent does
//! not depend on what is remembered.

use std::cell::OnceCell;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::conversation::Conversation;
use super::ledger::Account;
use super::outputs::{Outputs, Prepared};
use super::request::{Item, Message, Request};
use crate::system::locked;
use crate::window::reduce::{Bill, CachePrices};

const MAX_CONVERSATIONS: usize = 32;
/// The limit for the messages of all remembered conversations. The latest conversation is always kept.
const MAX_BYTES: usize = 32 << 20;

/// A message as it last came.
#[derive(Clone)]
pub struct Seen {
    json: Arc<str>,
    /// A hash of what it says. An agent moves its cache marks, which changes only the JSON.
    meaning: u64,
    is_from_model: bool,
    /// For each item, where it is, if it can be changed.
    pub spans: Vec<Option<Range<usize>>>,
}

/// A conversation that the proxy remembers from earlier requests.
pub struct Known {
    pub model: String,
    pub seen: Vec<Seen>,
    pub conversation: Conversation,
    pub account: Arc<Mutex<Account>>,
    /// The provider refused the thinking in this many first messages.
    pub refused_thinking: usize,
    /// The entries from here on came with the latest step.
    pub first_new: usize,
    /// What the latest request added to the bill.
    pub billed: Bill,
}

/// The remembered conversations, with the most recently used last. One is removed while a request uses it.
#[derive(Default)]
pub struct Recent(Mutex<Vec<Known>>);

/// The messages of a request, each parsed when it is needed.
pub struct Incoming<'a> {
    request: &'a Request<'a>,
    parsed: Vec<OnceCell<(Message, Seen)>>,
}

impl<'a> Incoming<'a> {
    pub fn new(request: &'a Request<'a>) -> Self {
        Self { request, parsed: request.messages.iter().map(|_| OnceCell::new()).collect() }
    }

    fn parsed(&self, index: usize) -> &(Message, Seen) {
        self.parsed[index].get_or_init(|| self.parse(index))
    }

    fn parse(&self, index: usize) -> (Message, Seen) {
        let (json, mut hasher) = (self.request.messages[index], DefaultHasher::new());
        let message = Message::parse(json);
        for item in &message.items {
            match item {
                Item::Words(text) => (0, text).hash(&mut hasher),
                Item::Call { id, name, arguments } => (1, id, name, arguments).hash(&mut hasher),
                Item::Thinking(span) => (2, span.len()).hash(&mut hasher),
                Item::Result { id, text, is_error, .. } => (3, id, text, is_error).hash(&mut hasher),
            }
        }
        let span = |item: &Item| match item {
            Item::Thinking(span) | Item::Result { span, .. } => Some(span.clone()),
            Item::Words(_) | Item::Call { .. } => None,
        };
        let spans = message.items.iter().map(span).collect();
        let seen =
            Seen { json: json.into(), meaning: hasher.finish(), is_from_model: message.is_from_model, spans };
        (message, seen)
    }

    fn take(&mut self, index: usize) -> (Message, Seen) {
        self.parsed[index].take().unwrap_or_else(|| self.parse(index))
    }

    /// How many first messages are those of `known`.
    fn shared_with(&self, known: &Known) -> usize {
        let is_same = |(index, (seen, json)): &(usize, (&Seen, &&str))| {
            *seen.json == ***json || {
                let new = &self.parsed(*index).1;
                (new.meaning, new.is_from_model) == (seen.meaning, seen.is_from_model)
            }
        };
        known.seen.iter().zip(&self.request.messages).enumerate().take_while(is_same).count()
    }
}

impl Recent {
    /// The conversation of this request, up to its end. Give it back with [`Self::put_back`].
    pub async fn advance(
        &self,
        mut incoming: Incoming<'_>,
        prices: impl FnOnce() -> CachePrices,
        outputs: &Outputs,
    ) -> Known {
        let (mut known, prepared) = self.take(&incoming, prices);
        let (count, mut before) = (incoming.parsed.len(), known.conversation.bill());
        for (index, json) in incoming.request.messages.iter().enumerate().take(known.seen.len()) {
            if *known.seen[index].json != **json {
                known.seen[index] = incoming.take(index).1;
            }
        }
        known.first_new = known.conversation.entries.len();
        for index in known.seen.len()..count {
            let (message, seen) = incoming.take(index);
            known.conversation.add(&message, prepared.get(index).map_or(&[], Vec::as_slice), outputs).await;
            if message.is_from_model {
                known.first_new = known.conversation.entries.len();
                before = known.conversation.bill();
            }
            known.seen.push(seen);
        }
        known.conversation.end_request(outputs);
        let after = known.conversation.bill();
        known.billed = Bill { before: after.before - before.before, after: after.after - before.after };
        known
    }

    pub fn put_back(&self, known: Known) {
        let mut all = locked(&self.0);
        all.push(known);
        let bytes = |all: &[Known]| {
            all.iter().flat_map(|known| &known.seen).map(|seen| seen.json.len()).sum::<usize>()
        };
        while all.len() > MAX_CONVERSATIONS || all.len() > 1 && bytes(&all) > MAX_BYTES {
            all.remove(0);
        }
    }

    /// The conversation that the request continues. If there is none, a new one, with the prepared outputs of
    /// each message that it shares with another.
    fn take(
        &self,
        incoming: &Incoming,
        prices: impl FnOnce() -> CachePrices,
    ) -> (Known, Vec<Vec<Arc<Prepared>>>) {
        let mut all = locked(&self.0);
        let model = &incoming.request.model;
        let closest = all.iter().enumerate().map(|(place, known)| {
            let shared = incoming.shared_with(known);
            (shared, shared == known.seen.len(), place)
        });
        let (shared, is_prefix, place) = closest.max().unwrap_or_default();
        // If the next message is not the model's, the previous request has grown. What the reducer decided at
        // its end may then be wrong, so the conversation is built again.
        let is_next_step = || shared == incoming.parsed.len() || incoming.parsed(shared).1.is_from_model;
        if is_prefix && all[place].model == *model && is_next_step() {
            return (all.remove(place), Vec::new());
        }
        let mut new = Known {
            model: model.clone(),
            seen: Vec::new(),
            conversation: Conversation::new(prices()),
            account: Arc::default(),
            refused_thinking: 0,
            first_new: 0,
            billed: Bill::default(),
        };
        let mut prepared = vec![Vec::new(); shared];
        if let Some(old) =
            all.get(place).filter(|old| old.seen[..shared].iter().any(|seen| seen.is_from_model) || is_prefix)
        {
            for entry in old.conversation.entries.iter().take_while(|entry| entry.message < shared) {
                prepared[entry.message].extend(entry.output.clone());
            }
            new.refused_thinking = old.refused_thinking.min(shared);
            if !old.seen[shared..].iter().any(|seen| seen.is_from_model) {
                new.account = all.remove(place).account;
            }
        }
        (new, prepared)
    }
}
