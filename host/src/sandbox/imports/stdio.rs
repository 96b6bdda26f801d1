//! `log`, and the basics of WASI: captured output, granted variables, no sockets.

use std::sync::Arc;

use bytes::Bytes;
pub use wasmtime_wasi::WasiCtx as Wasi;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};
use wasmtime_wasi::{WasiCtxView, WasiView};

use super::bindings::cofferdam::plugin::log::Host;
use crate::access::Grant;
use crate::sandbox::{Audit, Call, Limits, State};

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

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        let ctx = self.wasi.get_or_insert_with(|| {
            let captured = Captured(self.call.audit.clone(), self.call.limits);
            let mut wasi = Wasi::builder();
            wasi.stdout(captured.clone()).stderr(captured).envs(&self.call.variables());
            wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false).build()
        });
        WasiCtxView { ctx, table: &mut self.table }
    }
}

#[derive(Clone)]
struct Captured(Arc<Audit>, Limits);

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
        self.0.print(&bytes, &self.1).map_err(|breach| StreamError::Trap(breach.into()))
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(super::streams::CHUNK)
    }
}
