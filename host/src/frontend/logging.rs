//! `--verbose`: prints the host's `tracing` events on stderr.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::time::uptime;
use tracing_subscriber::prelude::*;

use super::terminal;
use crate::secrets::{KnownSecrets, Redactor};
use crate::system::locked;

/// The secrets of the host that the command opened.
static SECRETS: Mutex<Option<Arc<KnownSecrets>>> = Mutex::new(None);

pub fn start() {
    // Libraries' events are left out, as they can hold whole requests with their headers.
    let own_events = Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::DEBUG);
    let lines = tracing_subscriber::fmt::layer()
        .with_timer(uptime())
        .with_level(false)
        .with_writer(|| RedactedStderr);
    // This fails only in a program that embeds the command line and has its own subscriber.
    let _ = tracing::subscriber::set_global_default(
        tracing_subscriber::registry().with(lines.with_filter(own_events)),
    );
}

/// Events hold only redacted text. Each line is redacted again, in case one did not.
pub fn redact_with(secrets: &Arc<KnownSecrets>) {
    *locked(&SECRETS) = Some(secrets.clone());
}

struct RedactedStderr;

impl Write for RedactedStderr {
    /// The subscriber writes each event whole. It is printed as one line, so that no text in it can
    /// pass for another event.
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let secrets = locked(&SECRETS).clone();
        let redactor: Arc<Redactor> = secrets.map(|secrets| secrets.redactor()).unwrap_or_default();
        terminal::note(&redactor.redact(&String::from_utf8_lossy(event)).trim_end().replace('\n', "\\n"));
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
