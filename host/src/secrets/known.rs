//! The redactor that all calls of a process share. Secrets found while calls run are added to it.

use std::sync::{Arc, PoisonError, RwLock};

use super::{Redacted, Redactor};

#[derive(Debug)]
pub struct KnownSecrets(RwLock<Arc<Redactor>>);

impl KnownSecrets {
    pub fn new(redactor: Redactor) -> Self {
        Self(RwLock::new(Arc::new(redactor)))
    }

    /// A redactor for the secrets that are known now.
    pub fn redactor(&self) -> Arc<Redactor> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub fn redact(&self, text: &str) -> Redacted {
        self.redactor().redact(text)
    }

    /// Redacts these values too, from now on.
    pub fn learn(&self, secrets: Vec<String>) {
        if !secrets.is_empty() {
            let mut redactor = self.0.write().unwrap_or_else(PoisonError::into_inner);
            *redactor = Arc::new(redactor.with_secrets(secrets));
        }
    }
}
