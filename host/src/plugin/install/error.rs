//! Why an install, an update, a sync or a publish failed.

use crate::plugin::PluginError;
use crate::system::FileError;

/// In every case, `what` is the source as the user would write it.
#[derive(Debug, thiserror::Error)]
pub enum InstallError {
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Plugin(#[from] PluginError),
    #[error("`{what}` is not a plugin source: {cause}")]
    Source { what: String, cause: String },
    #[error("cannot fetch `{what}`: {cause}")]
    Fetch { what: String, cause: String },
    #[error("the package `{what}` cannot be used: {cause}")]
    Package { what: String, cause: String },
    #[error("the index `{what}` cannot be used: {}", cause.trim_end())]
    Index { what: String, cause: String },
    #[error(
        "there is no file `{0}`, and no index lists that name; `cofferdam plugin search` shows what they list"
    )]
    NotListed(String),
    #[error(
        "`{what}` is not what the index lists: its digest should be {listed}, and is {found}. Nothing was installed"
    )]
    NotAsListed { what: String, listed: String, found: String },
    #[error("cannot publish to `{what}`: {cause}")]
    Push { what: String, cause: String },
    #[error(
        "`{what}` is over the size limit of {limit} bytes (for a component, `install.max_mb` in config.toml)"
    )]
    TooLarge { what: String, limit: u64 },
    #[error("the policy of `{what}` cannot be used: {cause}")]
    Policy { what: String, cause: String },
    #[error("the key `{what}` cannot be used: {cause}")]
    Key { what: String, cause: String },
    #[error("the signature of `{what}` {cause}")]
    Signature { what: String, cause: String },
    #[error(
        "`{what}` has the wrong signer: expected {expected}, found {found}. If the publisher has announced a new key, give it with `--key`"
    )]
    WrongSigner { what: String, expected: String, found: String },
    #[error("`{what}` has no signature, but must be signed by {expected}; ask its publisher to sign it")]
    MissingSigner { what: String, expected: String },
    #[error("`{0}` has no signature, and `install.require_signatures` is set in config.toml")]
    Unsigned(String),
    #[error(
        "the bytes of plugin `{name}` have changed at `{what}`: it is pinned to {pinned}, and the source now has {found}. Review and accept the change with `cofferdam plugin update {name}`"
    )]
    Changed { name: String, what: String, pinned: String, found: String },
    #[error("`{0}` is the name of a bundled plugin; choose another with `--name`")]
    BundledName(String),
    #[error("`{0}` is the name of a bundled plugin, so this pin is ignored; rename it in `cofferdam.lock`")]
    BundledPin(String),
    #[error("`{0}` is bundled: it changes only with cofferdam itself, though its grants can be revoked")]
    Bundled(String),
    #[error(
        "a plugin `{name}` is already installed from `{what}`; choose another name with `--name`, or replace it with `cofferdam plugin update {name} --from SOURCE`"
    )]
    NameTaken { name: String, what: String },
    #[error("plugin `{0}` was changed by another command meanwhile; run this one again")]
    Raced(String),
    #[error("plugin `{name}` does not hold `{grant}`; `cofferdam plugin inspect {name}` shows its grants")]
    NotHeld { name: String, grant: String },
    #[error("plugin `{0}` has no earlier version to go back to")]
    NoPrevious(String),
    #[error("plugin `{0}` is pinned in `cofferdam.lock`; restore that file from version control to go back")]
    PinnedRollback(String),
    #[error("this workspace has no `cofferdam.lock`; make one with `cofferdam plugin install --project`")]
    NoLockfile,
    #[error("this workspace's `cofferdam.lock` is not trusted; review it with `cofferdam trust`")]
    Untrusted,
    #[error("plugin `{0}` is not cached; run `cofferdam plugin sync` without `--offline`")]
    NotCached(String),
}
