//! The messages of a session, as the store keeps them and the providers send them.

mod call;
pub mod tokens;
mod usage;

pub use call::{Arguments, ArgumentsError, ToolCall, main_argument};
use serde::{Deserialize, Serialize};
use serde_json::Value;
pub use usage::Usage;

use crate::secrets::{Redacted, joined};

/// Who a message is from. Tool results travel in a user message.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    User,
    Assistant,
}

/// One message of a session.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub role: Role,
    pub blocks: Vec<Block>,
}

/// One part of a message.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Block {
    /// Words of the user or the model.
    Text {
        text: Redacted,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        replay: Option<Replay>,
    },
    /// Words that the host adds to a user message: a warning, a queued summary, a command's output.
    Note { text: Redacted },
    /// The model's reasoning. It is sent back only through `replay`.
    Thinking {
        text: Redacted,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        replay: Option<Replay>,
    },
    /// What is stored of a [`ToolCall`]. `arguments` is the model's text, which need not be valid JSON.
    Call {
        id: String,
        name: Redacted,
        arguments: Redacted,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        replay: Option<Replay>,
    },
    /// The result of the call `id`, as the model sees it.
    Result { id: String, text: Redacted, is_error: bool },
    /// An image from the result of the call `id`. It follows the message's results.
    Image { id: String, image: Image },
}

/// A PNG or a JPEG that is small enough for every provider.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub media_type: String,
    /// Base64.
    pub data: String,
    pub width: u32,
    pub height: u32,
}

impl Image {
    /// A placeholder for places that take only text.
    pub fn label(&self) -> Redacted {
        joined!["[an image of ", self.width, "x", self.height, " pixels]"]
    }

    /// About what providers charge for it.
    pub fn tokens(&self) -> u64 {
        (u64::from(self.width) * u64::from(self.height)).div_ceil(750)
    }

    pub fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.data)
    }
}

/// Opaque data that must be sent back to the provider unchanged with a block, such as the signature of a
/// thinking block. It holds none of the block's readable text, and only the wire format that made it can use
/// it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Replay {
    /// The wire format that made it.
    pub format: String,
    /// The model that made it, as `PROVIDER/NAME`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    pub data: Value,
}

impl Message {
    /// A message that holds only words.
    pub fn words(role: Role, text: Redacted) -> Self {
        Self { role, blocks: vec![Block::Text { text, replay: None }] }
    }

    /// The words of the user or the model, without notes, thinking or tool blocks.
    pub fn text(&self) -> Redacted {
        Redacted::join(
            self.blocks.iter().filter_map(|block| match block {
                Block::Text { text, .. } => Some(text),
                _ => None,
            }),
            "\n",
        )
    }

    /// The id, tool and arguments of each call in this message.
    pub fn calls(&self) -> impl Iterator<Item = (&str, &Redacted, &Redacted)> {
        self.blocks.iter().filter_map(|block| match block {
            Block::Call { id, name, arguments, .. } => Some((id.as_str(), name, arguments)),
            _ => None,
        })
    }
}
