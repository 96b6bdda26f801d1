//! What the next request holds, and how large each part of it is.

use std::ops::Range;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::model::ToolSchema;
use crate::redact::Redacted;
use crate::store::{CallRecord, NewPart, PartSource, call_reference};
use crate::tokens;
use crate::transcript::{Block, Message, Role};

/// What a provider adds around a part, such as its role and a call's id.
const FRAME_TOKENS: u64 = 24;
/// The most that a provider's count is believed to exceed ours by.
const MAX_SCALE: f64 = 2.0;
const LABEL_BYTES: usize = 80;

/// The reason recorded for a result that only points to an earlier one.
pub(super) const REPEATED_READ: &str = "repeated_read";

/// What the window knows about a tool result beyond its text.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Output {
    /// The ledger's reference to the call, while the text is the one in its record.
    pub call: Option<String>,
    /// The tool and the start of its arguments.
    pub about: String,
    pub handle: Option<String>,
    /// The text points to an earlier result, which is also stored under `handle`.
    pub pointer: bool,
}

impl Output {
    pub fn of(record: &CallRecord) -> Self {
        Self {
            call: call_reference(&record.id, record.ended),
            about: label(&format!("{} {}", record.tool, record.arguments)),
            handle: record.shaping.handle.clone(),
            pointer: record.shaping.reason.as_deref() == Some(REPEATED_READ),
        }
    }
}

/// A tool's schema, the system prompt, or one block of a message.
#[derive(Clone)]
pub(super) struct Part {
    pub source: PartSource,
    pub label: String,
    /// Differs when the bytes that are sent differ.
    pub digest: i64,
    pub text: Redacted,
    pub output: Option<Output>,
    tokens: OnceLock<u64>,
}

impl Part {
    pub fn new(source: PartSource, text: Redacted) -> Self {
        Self {
            source,
            label: label(&text),
            digest: digest(text.as_bytes()),
            text,
            output: None,
            tokens: OnceLock::new(),
        }
    }

    fn of_block(role: Role, block: &Block, output: Option<Output>) -> Self {
        let (source, text) = match block {
            Block::Text { text, .. } if role == Role::Assistant => (PartSource::Assistant, text.clone()),
            Block::Text { text, .. } | Block::Note { text } => (PartSource::User, text.clone()),
            Block::Thinking { text, replay: Some(_) } => (PartSource::Thinking, text.clone()),
            Block::Thinking { replay: None, .. } => (PartSource::Thinking, Redacted::default()),
            Block::Call { name, arguments, .. } => {
                (PartSource::Assistant, Redacted::composed(format!("{name} {arguments}")))
            }
            Block::Result { text, .. } => (PartSource::ToolOutput, text.clone()),
        };
        Self {
            source,
            label: output.as_ref().map_or_else(|| label(&text), |output| output.about.clone()),
            digest: digest(&serde_json::to_vec(block).unwrap_or_default()),
            text,
            output,
            tokens: OnceLock::new(),
        }
    }

    fn tokens(&self) -> u64 {
        *self.tokens.get_or_init(|| tokens::count(&self.text))
    }

    /// Its row in the ledger. It does not wait for the tokenizer.
    pub fn row(&self) -> NewPart<'_> {
        NewPart {
            source: self.source,
            label: &self.label,
            digest: self.digest,
            call: self.output.as_ref().and_then(|output| output.call.as_deref()),
            text: &self.text,
            tokens: tokens::ready().then(|| self.tokens() as i64),
        }
    }
}

/// The index of a message, and of a block in it.
pub(super) type Place = (usize, usize);

/// Each message with the [`Output`] of each of its results, as a compaction stores them.
pub(super) type Snapshot = Vec<(Message, Vec<Output>)>;

#[derive(Clone, Default)]
pub(super) struct Window {
    /// The schemas, then the system prompt: the order in which providers cache them.
    preamble: Vec<Part>,
    messages: Vec<Message>,
    /// One for each block of each message.
    parts: Vec<Vec<Part>>,
    /// How many messages the last request held, and the provider's count for it.
    measured: Option<(usize, u64)>,
    /// The provider's count over ours, when the messages were last edited.
    settled_scale: Option<f64>,
}

impl Window {
    pub fn set_preamble(&mut self, tools: &[ToolSchema], system: &Redacted) {
        let schemas = tools.iter().map(|tool| Part {
            label: tool.name.clone(),
            ..Part::new(PartSource::Schemas, Redacted::composed(schema_text(tool)))
        });
        self.preamble = schemas.chain([Part::new(PartSource::System, system.clone())]).collect();
    }

    /// Appends a message. `outputs` has an entry for each of its results.
    pub fn push(&mut self, message: Message, outputs: Vec<Output>) {
        self.parts.push(parts_of(&message, outputs));
        self.messages.push(message);
    }

    /// Puts one message without results in place of the first `count`.
    pub fn replace_start(&mut self, count: usize, message: Message) {
        self.settle_scale();
        self.parts.splice(..count, [parts_of(&message, Vec::new())]);
        self.messages.splice(..count, [message]);
    }

    pub fn replace_result(&mut self, (message, block): Place, new_text: Redacted, output: Output) {
        self.settle_scale();
        let result = &mut self.messages[message].blocks[block];
        if let Block::Result { text, .. } = result {
            *text = new_text;
        }
        self.parts[message][block] = Part::of_block(Role::User, result, Some(output));
    }

    /// Providers bind thinking to the history before it, so it cannot outlive an edit.
    pub fn drop_thinking(&mut self) {
        self.settle_scale();
        for (message, parts) in self.messages.iter_mut().zip(&mut self.parts) {
            message.blocks.retain(|block| !matches!(block, Block::Thinking { .. }));
            parts.retain(|part| part.source != PartSource::Thinking);
        }
    }

    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// Every part, in the order sent.
    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        self.preamble.iter().chain(self.parts.iter().flatten())
    }

    pub fn part(&self, (message, block): Place) -> &Part {
        &self.parts[message][block]
    }

    /// Where the results in these messages are, oldest first.
    pub fn results(&self, messages: Range<usize>) -> Vec<Place> {
        let places =
            messages.flat_map(|message| (0..self.parts[message].len()).map(move |block| (message, block)));
        places.filter(|place| self.part(*place).output.is_some()).collect()
    }

    pub fn snapshot(&self) -> Snapshot {
        let outputs =
            |parts: &Vec<Part>| parts.iter().filter_map(|part| part.output.clone()).collect::<Vec<_>>();
        self.messages.iter().cloned().zip(self.parts.iter().map(outputs)).collect()
    }

    /// A bound on [`Self::size`] that needs no tokenizer, as no token is shorter than a byte.
    pub fn size_at_most(&self) -> u64 {
        self.parts().map(|part| part.text.len() as u64 + FRAME_TOKENS).sum()
    }

    /// The request's size as the provider is expected to count it.
    pub fn size(&self) -> u64 {
        self.scaled(counted(self.parts()))
    }

    /// The size of the schemas and the system prompt.
    pub fn preamble_size(&self) -> u64 {
        self.scaled(counted(&self.preamble))
    }

    /// The index from which the latest messages fit in `budget`. It never parts a call from its
    /// result, and leaves the last exchange whatever its size.
    pub fn recent(&self, budget: u64) -> usize {
        let budget = (budget as f64 / self.scale()) as u64;
        let (mut size, mut start) = (0, None);
        for (index, parts) in self.parts.iter().enumerate().rev() {
            size += counted(parts);
            if size > budget && start.is_some() {
                break;
            }
            if parts.iter().all(|part| part.output.is_none()) {
                start = Some(index);
            }
        }
        start.unwrap_or(0)
    }

    /// Takes the provider's count for a request of the present messages.
    pub fn measure(&mut self, input_tokens: u64) {
        self.measured = Some((self.messages.len(), input_tokens));
    }

    pub fn forget_scale(&mut self) {
        (self.measured, self.settled_scale) = (None, None);
    }

    /// Turns our count into the provider's.
    pub fn scaled(&self, tokens: u64) -> u64 {
        (tokens as f64 * self.scale()).ceil() as u64
    }

    fn scale(&self) -> f64 {
        let Some((messages, theirs)) = self.measured else { return self.settled_scale.unwrap_or(1.0) };
        let ours = counted(&self.preamble) + counted(self.parts[..messages].iter().flatten());
        (theirs as f64 / ours.max(1) as f64).clamp(1.0, MAX_SCALE)
    }

    fn settle_scale(&mut self) {
        self.settled_scale = Some(self.scale());
        self.measured = None;
    }
}

fn counted<'a>(parts: impl IntoIterator<Item = &'a Part>) -> u64 {
    parts.into_iter().map(|part| part.tokens() + FRAME_TOKENS).sum()
}

fn parts_of(message: &Message, outputs: Vec<Output>) -> Vec<Part> {
    let mut outputs = outputs.into_iter();
    let part = |block: &Block| {
        let output = matches!(block, Block::Result { .. }).then(|| outputs.next().unwrap_or_default());
        Part::of_block(message.role, block, output)
    };
    message.blocks.iter().map(part).collect()
}

/// A tool's definition, as it is counted and as a search shows it.
pub(super) fn schema_text(tool: &ToolSchema) -> String {
    format!("{}\n{}\n{}", tool.name, tool.description, tool.schema)
}

/// At most `bytes` of the start of a text, with a mark if that is not all.
pub(super) fn clip(text: &str, bytes: usize) -> String {
    let kept = &text[..text.floor_char_boundary(bytes)];
    if kept.len() < text.len() { format!("{kept}…") } else { kept.to_owned() }
}

fn label(text: &str) -> String {
    clip(text, LABEL_BYTES).replace(char::is_control, " ")
}

fn digest(bytes: &[u8]) -> i64 {
    let hash = Sha256::digest(bytes);
    i64::from_be_bytes(std::array::from_fn(|index| hash[index]))
}
