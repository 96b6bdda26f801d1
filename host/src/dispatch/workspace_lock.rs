//! A file lock that stops other cofferdam processes from changing the workspace while a call in this process
//! changes it.

use std::fs::File;
use std::sync::{Arc, Weak};

use tokio::sync::Mutex;

use crate::store::StoreError;
use crate::system::blocking;
use crate::system::wait::Wait;
use crate::undo::{ChangeHistory, UndoError};

/// The calls of this process share the lock, as the scheduler already orders them.
#[derive(Default)]
pub struct WorkspaceLock(Mutex<Weak<File>>);

impl WorkspaceLock {
    /// Waits for the lock, and records what a killed holder's command changed. The lock is released when the
    /// last holder drops its file.
    pub(super) async fn acquire(&self, history: &ChangeHistory) -> Result<Arc<File>, UndoError> {
        let mut held = self.0.lock().await;
        if let Some(file) = held.upgrade() {
            return Ok(file);
        }
        let mut wait = Wait::new("another cofferdam process, which is changing this workspace");
        let file = loop {
            match history.store.home().try_lock(&history.workspace.lock_key())? {
                Some(file) => break Arc::new(file),
                None => tokio::time::sleep(wait.next_pause().map_err(StoreError::from)?).await,
            }
        };
        if history.store.watched_call(history.workspace.key())?.is_some() {
            let (history, file) = (history.clone(), file.clone());
            blocking(move || history.recover().inspect(|()| drop(file))).await?;
        }
        *held = Arc::downgrade(&file);
        Ok(file)
    }
}
