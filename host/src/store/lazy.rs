//! A store that is opened at its first use. Commands that need none then work in a read-only home.

use std::sync::{Arc, OnceLock};

use super::{Store, StoreError};
use crate::system::Home;

#[derive(Debug)]
pub struct LazyStore {
    home: Home,
    opened: OnceLock<Arc<Store>>,
}

impl LazyStore {
    pub fn new(home: Home) -> Self {
        Self { home, opened: OnceLock::new() }
    }

    /// The store, unless this would create it.
    pub fn existing(&self) -> Result<Option<&Arc<Store>>, StoreError> {
        Store::path_in(&self.home).exists().then(|| self.get()).transpose()
    }

    /// The store, if this process has used it.
    pub fn opened(&self) -> Option<&Arc<Store>> {
        self.opened.get()
    }

    /// After a failure, the next call tries again.
    pub fn get(&self) -> Result<&Arc<Store>, StoreError> {
        if let Some(store) = self.opened.get() {
            return Ok(store);
        }
        let store = Arc::new(Store::open(&self.home)?);
        Ok(self.opened.get_or_init(|| store))
    }
}
