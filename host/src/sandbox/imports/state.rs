//! `state`: the plugin's private store.

use wasmtime::Result;

use super::bindings::cofferdam::plugin::state::Host;
use crate::sandbox::{Services, State};

impl State {
    fn private_store(&self, write: bool) -> Result<&dyn Services, String> {
        let services = self.services(|capability| capability.state(write))?;
        self.call.audit.touch(if write { "change" } else { "read" }, "its state");
        Ok(services)
    }
}

impl Host for State {
    fn get(&mut self, key: String) -> Result<Result<Option<Vec<u8>>, String>> {
        Ok(self.private_store(false).and_then(|host| host.state_get(&key)))
    }

    fn set(&mut self, key: String, value: Vec<u8>) -> Result<Result<(), String>> {
        Ok(self.private_store(true).and_then(|host| host.state_set(&key, Some(&value))))
    }

    fn delete(&mut self, key: String) -> Result<Result<(), String>> {
        Ok(self.private_store(true).and_then(|host| host.state_set(&key, None)))
    }

    fn keys(&mut self) -> Result<Result<Vec<String>, String>> {
        Ok(self.private_store(false).and_then(|host| host.state_keys()))
    }
}
