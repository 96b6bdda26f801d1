//! Tells the user of a lasting problem once, and not at every command that meets it.

use std::collections::HashSet;
use std::fs::File;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::{Home, locked, private_folder, sha256};

/// Where notices go.
#[derive(Clone)]
pub struct NoticeSink {
    pub show: Arc<dyn Fn(&str) + Send + Sync>,
    /// A person reads what is shown, so later processes need not repeat it. False for a log.
    pub reaches_user: bool,
}

impl Default for NoticeSink {
    fn default() -> Self {
        Self { show: Arc::new(|_| {}), reaches_user: false }
    }
}

pub struct Notices {
    sink: NoticeSink,
    /// Holds an empty file for each notice that the user has seen.
    folder: PathBuf,
    /// The problems that this process has met.
    met: Mutex<HashSet<String>>,
}

impl Notices {
    pub fn new(home: &Home, sink: NoticeSink) -> Self {
        Self { sink, folder: home.root.join("notices"), met: Mutex::default() }
    }

    /// Shows `text`, unless this process has already.
    pub fn once_in_process(&self, text: &str) {
        if locked(&self.met).insert(text.to_owned()) {
            (self.sink.show)(text);
        }
    }

    /// Shows `text`, unless the user was told of the problem named `key`. In a home that cannot be
    /// written, each process shows it once.
    pub fn once(&self, key: &str, text: &str) {
        if !locked(&self.met).insert(key.to_owned()) {
            return;
        }
        let marker = self.folder.join(&sha256(key.as_bytes())[..32]);
        let is_old = if self.sink.reaches_user && private_folder(&self.folder).is_ok() {
            File::create_new(&marker).is_err_and(|error| error.kind() == ErrorKind::AlreadyExists)
        } else {
            marker.exists()
        };
        if !is_old {
            (self.sink.show)(&format!("note: {text}"));
        }
    }
}
