//! Progress of a download or an upload, for a person at a terminal.

use std::io::{self, IsTerminal, Write};

use crate::plugin::install::Progress;
use crate::system;

pub fn show(progress: Progress) {
    let mut stderr = io::stderr();
    if !stderr.is_terminal() {
        return;
    }
    let text = match progress {
        Progress::Downloading { bytes, total: None } => format!("Downloading: {}", system::size(bytes)),
        Progress::Downloading { bytes, total: Some(total) } => {
            format!("Downloading: {} of {}", system::size(bytes), system::size(total))
        }
        Progress::Fetching => "Fetching the package...".into(),
        Progress::Downloaded => String::new(),
        Progress::Uploading => "Uploading...\n".into(),
    };
    // Progress is optional, so a write error is ignored.
    let _ = write!(stderr, "\r\x1b[K{text}\r");
}
