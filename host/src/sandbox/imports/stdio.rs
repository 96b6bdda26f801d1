//! `log`, and the basics of WASI: captured output, granted variables, no sockets.

use std::sync::Arc;

use bytes::Bytes;
pub use wasmtime_wasi::WasiCtx as Wasi;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::pipe::MemoryInputPipe;
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};
use wasmtime_wasi::{WasiCtxBuilder, WasiCtxView, WasiView};

use super::bindings::cofferdam::plugin::log::Host;
use crate::access::Grant;
use crate::sandbox::program::Printed;
use crate::sandbox::{Audit, Breach, Call, Limits, State};

impl Host for State {
    fn write(&mut self, text: String) -> wasmtime::Result<()> {
        Ok(self.call.audit.print((text + "\n").as_bytes(), &self.call.limits)?)
    }
}

impl Call {
    /// The granted variables that are set. Only a tool's `call` gets them.
    pub(super) fn variables(&self) -> Vec<(String, String)> {
        let grants = self.capability.grants();
        let variable = |grant: &Grant| match grant {
            Grant::Env(name) if self.services.is_some() && grants.has(grant) => {
                Some((name.clone(), std::env::var(name).ok()?))
            }
            _ => None,
        };
        grants.allow.iter().filter_map(variable).collect()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stream {
    Output,
    Error,
}

impl State {
    pub(super) fn captured(&self, stream: Stream) -> Captured {
        let program = self.program.as_ref();
        let is_mixed = program.is_some_and(|program| program.mixes_errors);
        Captured {
            result: program
                .filter(|_| is_mixed || stream == Stream::Output)
                .map(|program| program.printed.clone()),
            audit: (program.is_none() || is_mixed || stream == Stream::Error)
                .then(|| self.call.audit.clone()),
            limits: self.call.limits,
        }
    }

    pub(super) fn wasi_builder(&self) -> WasiCtxBuilder {
        let mut wasi = Wasi::builder();
        wasi.stdout(self.captured(Stream::Output)).stderr(self.captured(Stream::Error));
        wasi.envs(&self.call.variables());
        if let Some(scratch) = self.call.capability.scratch_name() {
            wasi.env("TMPDIR", scratch);
        }
        if let Some(program) = &self.program {
            wasi.args(&program.args)
                .envs(&program.variables)
                .stdin(MemoryInputPipe::new(program.input.clone()));
        }
        wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
        wasi
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let wasi = self.wasi.take().unwrap_or_else(|| Box::new(self.wasi_builder().build()));
        WasiCtxView { ctx: self.wasi.insert(wasi), table: &mut self.table }
    }
}

/// A standard stream. It goes to a program's result, to the call's record, or to both.
#[derive(Clone)]
pub struct Captured {
    result: Option<Arc<Printed>>,
    audit: Option<Arc<Audit>>,
    limits: Limits,
}

impl Captured {
    pub fn print(&self, bytes: &[u8]) -> Result<(), Breach> {
        self.audit.iter().try_for_each(|audit| audit.print(bytes, &self.limits))?;
        self.result.iter().try_for_each(|result| result.push(bytes, &self.limits))
    }
}

impl IsTerminal for Captured {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Captured {
    /// Only WASI 0.3 asks for this, and it is not linked.
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

#[async_trait::async_trait]
impl Pollable for Captured {
    async fn ready(&mut self) {}
}

impl OutputStream for Captured {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.print(&bytes).map_err(|breach| StreamError::Trap(breach.into()))
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(super::streams::CHUNK)
    }
}
