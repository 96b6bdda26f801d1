//! Errors that are told in plain words, with no label such as `error:`. Each kind has a few words, which count
//! only where a message stands: at the start of a line, or after the name of a program or a file.

/// The system's own names for failures.
const ERROR_NAMES: &[&str] = &[
    "EACCES",
    "EADDRINUSE",
    "EADDRNOTAVAIL",
    "ECONNREFUSED",
    "ECONNRESET",
    "EHOSTUNREACH",
    "EMFILE",
    "ENETUNREACH",
    "ENOENT",
    "ENOMEM",
    "ENOSPC",
    "ENOTFOUND",
    "EPERM",
    "EROFS",
    "ETIMEDOUT",
];

/// Whether `word` reports a failure, given the rest of its line on each side.
pub(super) fn reports(before: &str, word: &str, after: &str) -> bool {
    // The titles of tests use the same words, and are indented.
    let is_message = || !before.starts_with([' ', '\t']) || before.contains(": ");
    let follows_name = || before.ends_with(": ") && !before.starts_with([' ', '\t']);
    let opens = || before.is_empty() || before.ends_with(": ") || before.ends_with("] ");
    let follows = |words: &[&str]| {
        let last = before.strip_suffix(' ').and_then(|text| text.rsplit([' ', '(', '"']).next());
        last.is_some_and(|last| words.iter().any(|word| word.eq_ignore_ascii_case(last))) && is_message()
    };
    let ends = || after.is_empty() || after.starts_with(['.', ':', ',', ')', '"']) || after.starts_with(" (");
    match word {
        // Something could not be done.
        "cannot" | "Cannot" => opens() && after.starts_with(' '),
        "can" | "Can" | "couldn" | "Couldn" => opens() && after.starts_with("'t "),
        "could" | "Could" => opens() && after.starts_with(" not "),
        "unable" | "Unable" => opens() && after.starts_with(" to "),
        // Something is not there.
        "found" => follows(&["not"]) && (before.contains(": ") || ends()) && !before.starts_with("-- "),
        "such" => follows(&["no"]) && (before.len() == 3 || before[..before.len() - 3].ends_with(": ")),
        "exist" => follows(&["not"]) && ends(),
        "undefined" if after.starts_with(": ") => opens(),
        "undefined" | "undeclared" | "unresolved" | "unknown" | "unrecognized" | "unsupported"
        | "unexpected" | "invalid" | "illegal" | "missing" => {
            follows_name() && after.trim_start_matches(':').starts_with(' ')
        }
        // Something was refused, or ran out.
        "refused" | "reset" => follows(&["connection"]),
        "denied" => follows(&["permission", "access", "is"]),
        "permitted" | "authorized" | "accessible" => follows(&["not"]),
        "unreachable" => follows(&["is", "host", "network"]),
        "timed" => after.starts_with(" out") && is_message(),
        "exceeded" => follows(&["deadline", "limit", "quota", "timeout"]),
        "space" => follows(&["no"]) && after.starts_with(" left"),
        // `CMake Error at …` and `Error loading x: …`
        "Error" => {
            let is_first = before.is_empty() || before.strip_suffix(' ').is_some_and(is_program);
            is_first && after.starts_with(' ') && after.contains(':')
        }
        _ => word.starts_with('E') && ERROR_NAMES.contains(&word) && !before.ends_with(['\'', '"', '=']),
    }
}

fn is_program(text: &str) -> bool {
    text.starts_with(char::is_uppercase) && text.chars().all(char::is_alphanumeric)
}
