//! Splits a request into parts. Each part is counted separately and recorded in the ledger, the store's
//! account of where tokens went.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::secrets::{Redacted, joined};
use crate::transcript::{Block, Role, tokens};

const LABEL_BYTES: usize = 80;

/// Where a part of a request came from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PartSource {
    System,
    Schemas,
    User,
    Assistant,
    Thinking,
    ToolOutput,
}

impl PartSource {
    pub const ALL: [Self; 6] =
        [Self::System, Self::Schemas, Self::User, Self::Assistant, Self::Thinking, Self::ToolOutput];

    /// Its name in the store and in reports.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::System => "system",
            Self::Schemas => "schemas",
            Self::User => "user",
            Self::Assistant => "assistant",
            Self::Thinking => "thinking",
            Self::ToolOutput => "tool_output",
        }
    }
}

/// What the window knows about a tool's result beyond its text.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ResultInfo {
    /// The ledger's reference to the call. `None` once a compaction has replaced the text.
    pub call: Option<String>,
    /// The tool and the start of its arguments, from [`label`].
    pub about: Redacted,
    /// The handle of the stored full output, if there is one.
    pub handle: Option<String>,
    /// The result is text that was asked for, such as a file's.
    #[serde(default, alias = "pointer", alias = "may_point")]
    pub is_exact: bool,
}

/// A tool's schema, the system prompt, or one block of a message.
#[derive(Clone)]
pub struct Part {
    pub source: PartSource,
    pub label: Redacted,
    /// A hash of the bytes that are sent, used to find what changed between two requests.
    pub digest: i64,
    /// What is sent.
    pub text: Redacted,
    /// Set for a tool's result.
    pub result: Option<ResultInfo>,
    /// When `text` has pointers, the result that it stands for.
    pub points_to: Option<Redacted>,
    /// For an image, `text` is only a label, and the token count comes from the image's size.
    pub is_image: bool,
    tokens: OnceLock<u64>,
}

impl Part {
    pub fn new(source: PartSource, text: Redacted) -> Self {
        Self {
            source,
            label: label(&text),
            digest: digest(text.as_bytes()),
            text,
            result: None,
            points_to: None,
            is_image: false,
            tokens: OnceLock::new(),
        }
    }

    pub(super) fn of_block(role: Role, block: &Block, result: Option<ResultInfo>) -> Self {
        let (source, text) = match block {
            Block::Text { text, .. } if role == Role::Assistant => (PartSource::Assistant, text.clone()),
            Block::Text { text, .. } | Block::Note { text } => (PartSource::User, text.clone()),
            Block::Thinking { text, replay: Some(_) } => (PartSource::Thinking, text.clone()),
            Block::Thinking { replay: None, .. } => (PartSource::Thinking, Redacted::default()),
            Block::Call { name, arguments, .. } => (PartSource::Assistant, joined![name, " ", arguments]),
            Block::Result { text, .. } => (PartSource::ToolOutput, text.clone()),
            Block::Image { image, .. } => (PartSource::ToolOutput, image.label()),
        };
        let tokens =
            if let Block::Image { image, .. } = block { image.tokens().into() } else { OnceLock::new() };
        Self {
            source,
            label: result.as_ref().map_or_else(|| label(&text), |result| result.about.clone()),
            digest: digest(&serde_json::to_vec(block).unwrap_or_default()),
            text,
            result,
            points_to: None,
            is_image: matches!(block, Block::Image { .. }),
            tokens,
        }
    }

    pub fn tokens(&self) -> u64 {
        *self.tokens.get_or_init(|| tokens::count(&self.text))
    }
}

/// The start of a text, as one line.
pub fn label(text: &Redacted) -> Redacted {
    text.head(LABEL_BYTES).replace_chars(char::is_control, " ")
}

fn digest(bytes: &[u8]) -> i64 {
    let hash = Sha256::digest(bytes);
    i64::from_be_bytes(std::array::from_fn(|index| hash[index]))
}
