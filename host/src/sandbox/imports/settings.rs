//! `settings`, and `wasi:config/store`, which gives the same to components of other hosts.

use wasmtime::component::{ComponentType, Linker, Lower};
use wasmtime::{Result, StoreContextMut};

use super::bindings::cofferdam::plugin::settings::Host;
use crate::sandbox::State;

impl Host for State {
    fn get(&mut self, key: String) -> Result<Option<String>> {
        Ok(self.call.settings.get(&key).cloned())
    }
}

#[derive(ComponentType, Lower)]
#[component(variant)]
#[expect(dead_code, reason = "the interface's type needs these cases, though reading settings never fails")]
enum ConfigError {
    #[component(name = "upstream")]
    Upstream(String),
    #[component(name = "io")]
    Io(String),
}

pub fn link_wasi_config(linker: &mut Linker<State>) -> Result<()> {
    fn all(state: &State) -> Vec<(String, String)> {
        state
            .call
            .settings
            .iter()
            .map(|(key, value)| (key.clone(), value.clone()))
            .chain(state.call.variables())
            .collect()
    }
    for name in ["wasi:config/store@0.2.0-draft", "wasi:config/store@0.2.0-rc.1"] {
        let mut store = linker.instance(name)?;
        store.func_wrap("get", |guest: StoreContextMut<State>, (key,): (String,)| {
            let found = all(guest.data()).into_iter().find(|(name, _)| *name == key);
            Ok((Ok::<_, ConfigError>(found.map(|(_, value)| value)),))
        })?;
        store.func_wrap("get-all", |guest: StoreContextMut<State>, (): ()| {
            Ok((Ok::<_, ConfigError>(all(guest.data())),))
        })?;
    }
    Ok(())
}
