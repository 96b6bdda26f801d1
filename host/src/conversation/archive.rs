//! Stores what is taken out of a session's window, where the `retrieve` tool reads it back.

use std::sync::Arc;

use super::TurnError;
use crate::model::Model;
use crate::secrets::Redacted;
use crate::store::Store;
use crate::window::{Archive, Economy};

#[derive(Clone)]
pub(super) struct SessionArchive {
    pub store: Arc<Store>,
    pub workspace: String,
    pub session: i64,
}

impl SessionArchive {
    pub fn economy(&self, model: &Model) -> Economy {
        let archive = self.clone();
        let keep =
            move |text: &Redacted, handle: Option<&str>| match handle.filter(|handle| archive.has(handle)) {
                Some(handle) => Some(handle.to_owned()),
                None => archive.keep(text).ok(),
            };
        Economy {
            prices: model.price().map(Into::into).unwrap_or_default(),
            cache_ms: model.cache_ms(),
            keep: Arc::new(keep),
        }
    }
}

impl Archive for SessionArchive {
    type Error = TurnError;

    fn keep(&self, text: &Redacted) -> Result<String, TurnError> {
        let handle = self.store.keep_text(&self.workspace, text)?;
        self.store.record_compacted_output(self.session, &handle)?;
        Ok(handle)
    }

    fn has(&self, handle: &str) -> bool {
        self.store.open_artifact(handle, Some(&self.workspace)).is_ok()
    }
}
