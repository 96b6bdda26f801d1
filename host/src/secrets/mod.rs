//! Finds secrets, redacts them from text, and keeps the secrets that the user has stored.
//!
//! To redact is to replace a secret with a marker such as `[REDACTED:token#3fa91c]`. The vault is the private folder
//! that holds the values of `cofferdam secret set`.

mod known;
mod redact;
mod redacted;
mod sources;
mod vault;

pub use known::KnownSecrets;
pub use redact::{
    RedactStream, Redactor, count_markers, env_secrets, env_variables, marker_fault, mask_env_file,
    secrets_by_context,
};
pub(crate) use redacted::joined;
pub use redacted::{Hex, Redacted, RedactedStr};
pub use sources::{MAX_ENV_FILE_BYTES, in_env_file, in_named_file, of_user};
pub use vault::{Secret, SecretSource, Vault, VaultError};
