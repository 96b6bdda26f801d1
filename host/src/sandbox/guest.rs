//! Links compiled code to the host's imports.

use wasmtime::component::{Component, Instance, InstancePre};
use wasmtime::{Engine, Store, bail};
use wasmtime_wasi::I32Exit;
use wasmtime_wasi::p2::bindings::Command;

use super::cache::Compiled;
use super::exports::Exports;
use super::program::ruby;
use super::{Launch, RUBY_INIT, Sandbox, SandboxError, State, imports};

/// What a component exports when it is a plain program.
pub const RUN_INTERFACE: &str = "wasi:cli/run@";

/// A plugin that is compiled, linked and ready to be instantiated.
pub struct Guest {
    pub(super) name: String,
    code: Linked,
    /// Set for a plain WASI program.
    pub(super) launch: Option<Launch>,
}

enum Linked {
    Component(InstancePre<State>, Box<Exports>),
    Module(wasmtime::InstancePre<State>),
}

impl Guest {
    /// With a `launch`, it runs as a plain WASI program.
    pub fn with_launch(self, launch: Option<Launch>) -> Self {
        Self { launch, ..self }
    }

    pub(super) fn engine(&self) -> &Engine {
        match &self.code {
            Linked::Component(pre, _) => pre.engine(),
            Linked::Module(pre) => pre.module().engine(),
        }
    }

    pub(super) async fn instantiate(
        &self,
        store: &mut Store<State>,
    ) -> wasmtime::Result<(Instance, &Exports, &Component)> {
        let Linked::Component(pre, exports) = &self.code else { bail!("it is not a component") };
        Ok((pre.instantiate_async(store).await?, exports, pre.component()))
    }

    /// Runs a program's `main`, and gives its exit code.
    pub(super) async fn start(&self, store: &mut Store<State>) -> wasmtime::Result<i32> {
        let running = async {
            if let Linked::Module(pre) = &self.code {
                let instance = pre.instantiate_async(&mut *store).await?;
                match pre.module().get_export(RUBY_INIT) {
                    Some(_) => ruby::start(store, instance).await?,
                    None => {
                        instance
                            .get_typed_func::<(), ()>(&mut *store, "_start")?
                            .call_async(store, ())
                            .await?
                    }
                }
                return Ok(0);
            }
            let (instance, ..) = self.instantiate(store).await?;
            let ended = Command::new(&mut *store, &instance)?.wasi_cli_run().call_run(store).await?;
            wasmtime::Result::<i32>::Ok(ended.is_err().into())
        };
        running.await.or_else(|error| error.downcast_ref().map(|I32Exit(code)| *code).ok_or(error))
    }
}

impl Sandbox {
    pub(super) fn link(
        &self,
        name: &str,
        compiled: wasmtime::Result<Compiled>,
    ) -> Result<Guest, SandboxError> {
        let failed =
            |cause: &wasmtime::Error| SandboxError::Load { plugin: name.into(), cause: format!("{cause:#}") };
        let code = match compiled.map_err(|e| failed(&e))? {
            Compiled::Module(module) => {
                let linker = self.module_linker.get_or_init(|| imports::preview1::linker(&self.engine));
                let linker = linker.as_ref().map_err(failed)?;
                let pre = match module.get_export(RUBY_INIT) {
                    Some(_) => {
                        ruby::linker(linker, &module).and_then(|linker| linker.instantiate_pre(&module))
                    }
                    None => linker.instantiate_pre(&module),
                };
                Linked::Module(pre.map_err(|e| failed(&e))?)
            }
            Compiled::Component(component) => {
                let wasi = component
                    .component_type()
                    .imports(&self.engine)
                    .any(|(name, _)| name.starts_with("wasi:"));
                let linker =
                    self.linkers[usize::from(wasi)].get_or_init(|| imports::linker(&self.engine, wasi));
                let pre =
                    linker.as_ref().map_err(failed)?.instantiate_pre(&component).map_err(|e| failed(&e))?;
                let exports = Box::new(Exports::of(&pre));
                Linked::Component(pre, exports)
            }
        };
        Ok(Guest { name: name.into(), code, launch: None })
    }
}
