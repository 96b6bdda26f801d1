//! From a component's exported functions to tool names.

use std::collections::HashSet;
use std::fmt;

const MAX_NAME: usize = 64;

/// One exported function.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Export {
    /// As exported, such as `example:time/clock@1.0.0`; absent for a function of the world itself.
    pub interface: Option<String>,
    pub function: String,
}

impl Export {
    /// The interface without its package and version.
    pub fn short_interface(&self) -> Option<&str> {
        self.interface.as_deref()?.split('@').next()?.rsplit('/').next()
    }

    /// Whether a toolchain added it: WASI entry points, and componentize-py's initialiser.
    pub fn is_from_toolchain(&self) -> bool {
        self.interface
            .as_deref()
            .is_some_and(|name| name.starts_with("wasi:") || (name == "exports" && self.function == "init"))
    }
}

impl fmt::Display for Export {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.function)?;
        self.interface.as_ref().map_or(Ok(()), |interface| write!(f, " of `{interface}`"))
    }
}

/// A valid and unique name for each export. Describing and calling list the exports by different
/// means, so a name never depends on their order.
pub fn tool_names(exports: &[Export]) -> Vec<String> {
    let mut order: Vec<_> = (0..exports.len()).collect();
    order.sort_by_key(|&index| &exports[index]);
    let mut names = vec![String::new(); exports.len()];
    let mut taken = HashSet::new();
    for index in order {
        let export = &exports[index];
        let whole = export
            .short_interface()
            .map_or_else(|| export.function.clone(), |name| format!("{name}_{}", export.function));
        let valid: String =
            whole.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).collect();
        for attempt in 1.. {
            let suffix = if attempt == 1 { String::new() } else { format!("_{attempt}") };
            let name = format!("{}{suffix}", &valid[..valid.len().min(MAX_NAME - suffix.len())]);
            if taken.insert(name.clone()) {
                names[index] = name;
                break;
            }
        }
    }
    names
}
