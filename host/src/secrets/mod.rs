//! Finds secrets, redacts them from text, and keeps those that the user stored.

mod known;
mod redact;
mod redacted;
mod sources;
mod vault;

pub use known::KnownSecrets;
pub use redact::{RedactStream, Redactor, count_markers, env_secrets};
pub(crate) use redacted::joined;
pub use redacted::{Hex, Redacted, RedactedStr};
pub use sources::{EnvFileSecrets, in_env_files, of_user};
pub use vault::{Secret, SecretSource, Vault, VaultError};
