//! The error that a plugin returns.

use crate::workspace::FileError;

/// A sentence for the model or the user. `?` makes one from strings and the host's errors.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error(pub String);

/// The result of a plugin's function.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Takes the message of any other error: `.map_err(Error::new)`.
    pub fn new(message: impl ToString) -> Self {
        Self(message.to_string())
    }
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

impl From<String> for Error {
    fn from(message: String) -> Self {
        Self(message)
    }
}

impl From<&str> for Error {
    fn from(message: &str) -> Self {
        Self::new(message)
    }
}

impl From<FileError> for Error {
    fn from(error: FileError) -> Self {
        let (FileError::NotFound(message) | FileError::Refused(message) | FileError::Failed(message)) = error;
        Self(message)
    }
}
