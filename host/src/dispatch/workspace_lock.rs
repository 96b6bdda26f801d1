//! A file lock that stops other cofferdam processes from changing the workspace while a call in this process
//! changes it.

use std::fs::File;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::sync::Mutex;

use crate::access::Workspace;
use crate::system::{FileError, Home};

const RETRY_INTERVAL: Duration = Duration::from_millis(5);

pub struct WorkspaceLock {
    home: Home,
    key: String,
    /// The calls of this process share the lock, as the scheduler already orders them.
    held: Mutex<Weak<File>>,
}

impl WorkspaceLock {
    pub fn new(home: Home, workspace: &Workspace) -> Self {
        Self { home, key: workspace.lock_key(), held: Mutex::default() }
    }

    /// Waits for the lock. It is released when the last holder drops its file.
    pub(super) async fn acquire(&self) -> Result<Arc<File>, FileError> {
        let mut held = self.held.lock().await;
        loop {
            if let Some(file) = held.upgrade() {
                return Ok(file);
            }
            // A blocking wait could not be cancelled.
            match self.home.try_lock(&self.key)?.map(Arc::new) {
                Some(file) => {
                    *held = Arc::downgrade(&file);
                    return Ok(file);
                }
                None => tokio::time::sleep(RETRY_INTERVAL).await,
            }
        }
    }
}
