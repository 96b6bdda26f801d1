//! Claims: what a call declares, before it runs, that it will touch.

use std::fmt;

/// A shell command and how far it is confined.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Command {
    pub line: String,
    pub read_only: bool,
    pub network: bool,
    pub unconfined: bool,
}

/// One claim of a call. `wit/types.wit` says what each allows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Claim {
    Read(String),
    Write(String),
    ReadTree(String),
    WriteTree(String),
    NetRead(String),
    NetWrite(String),
    StateRead,
    StateWrite,
    Run(Command),
    Exclusive,
}

impl Claim {
    /// Whether the claim lets a call change something.
    pub fn changes(&self) -> bool {
        match self {
            Self::Write(_) | Self::WriteTree(_) | Self::NetWrite(_) | Self::StateWrite => true,
            Self::Run(command) => !command.read_only || command.network || command.unconfined,
            _ => false,
        }
    }

    pub fn path(&self) -> Option<&str> {
        match self {
            Self::Read(path) | Self::Write(path) | Self::ReadTree(path) | Self::WriteTree(path) => Some(path),
            _ => None,
        }
    }

    pub fn host(&self) -> Option<&str> {
        match self {
            Self::NetRead(host) | Self::NetWrite(host) => Some(host),
            _ => None,
        }
    }

    pub fn command(&self) -> Option<&Command> {
        match self {
            Self::Run(command) => Some(command),
            _ => None,
        }
    }
}

impl fmt::Display for Claim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Read(path) => write!(f, "read({path})"),
            Self::Write(path) => write!(f, "write({path})"),
            Self::ReadTree(path) => write!(f, "read-tree({path})"),
            Self::WriteTree(path) => write!(f, "write-tree({path})"),
            Self::NetRead(host) => write!(f, "net-read({host})"),
            Self::NetWrite(host) => write!(f, "net-write({host})"),
            Self::StateRead => f.write_str("state-read"),
            Self::StateWrite => f.write_str("state-write"),
            Self::Exclusive => f.write_str("exclusive"),
            Self::Run(command) => {
                // The flags come first, so that no command line can pose as having or lacking one.
                let flags = [
                    (command.read_only, " read-only"),
                    (command.network, " network"),
                    (command.unconfined, " unconfined"),
                ];
                let flags: String = flags.into_iter().filter_map(|(set, name)| set.then_some(name)).collect();
                write!(f, "run{flags}({})", command.line)
            }
        }
    }
}
