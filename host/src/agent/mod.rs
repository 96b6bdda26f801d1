//! The one path that every call takes, and the turn loop on top of it.

mod approval;
mod arguments;
mod catalog;
mod context;
pub mod conversation;
mod dispatch;
mod embedding;
mod exec;
mod finish;
mod host;
mod rules;
mod secrets;
mod services;
pub mod undo;

pub use approval::{Answer, Approval, Approvals, Approver, Question};
pub use catalog::{External, Tool};
pub use context::{CallEvent, Context, Outcome, ToolCall};
pub use conversation::*;
pub use embedding::CallResult;
pub use exec::GLANCE;
pub use host::{Host, Options};
