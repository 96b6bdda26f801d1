//! Modes: how much a model may do without asking.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// Reads and read-only commands run; all else is refused
    Plan,
    /// Reads and read-only commands run; all else needs approval
    Ask,
    /// Changes in the workspace and confined commands run too
    Auto,
}

impl Mode {
    /// The mode that a key for changing it goes to.
    pub fn next(self) -> Self {
        match self {
            Self::Plan => Self::Ask,
            Self::Ask => Self::Auto,
            Self::Auto => Self::Plan,
        }
    }

    /// What the mode means, for a person.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::Plan => "the model can read, and can change nothing",
            Self::Ask => "the model can read, and asks before it changes anything",
            Self::Auto => "the model changes this project and runs confined commands without asking",
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Plan => "plan",
            Self::Ask => "ask",
            Self::Auto => "auto",
        })
    }
}
