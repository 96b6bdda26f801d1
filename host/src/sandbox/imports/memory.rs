//! `memory`: past turns and stored outputs.

use wasmtime::Result;

use super::bindings::cofferdam::plugin::memory::{Hit, Host, LineRange};
use crate::access::Grant;
use crate::sandbox::{Services, State};

impl State {
    fn memory(&self, verb: &str, thing: &str) -> Result<&dyn Services, String> {
        let services = self.services(|capability| capability.require(&Grant::Memory, "use memory"))?;
        // A long name is not cut short, because the cut could leave half a secret that redaction would miss.
        self.call.audit.touch(verb, if thing.len() > 100 { "(too long)" } else { thing });
        Ok(services)
    }
}

impl Host for State {
    fn search(
        &mut self,
        query: String,
        session: Option<String>,
        limit: Option<u32>,
    ) -> Result<Result<Vec<Hit>, String>> {
        self.search_since(query, session, limit, None)
    }

    fn search_since(
        &mut self,
        query: String,
        session: Option<String>,
        limit: Option<u32>,
        since: Option<String>,
    ) -> Result<Result<Vec<Hit>, String>> {
        let host = self.memory("search", "past turns");
        Ok(host.and_then(|host| host.search(query, session.as_deref(), limit, since.as_deref())))
    }

    fn turns(&mut self, session: String) -> Result<Result<Vec<Hit>, String>> {
        Ok(self.memory("read session", &session).and_then(|host| host.turns(&session)))
    }

    fn read_turn(&mut self, session: String, turn: u32) -> Result<Result<String, String>> {
        Ok(self.memory("read session", &session).and_then(|host| host.read_turn(&session, turn)))
    }

    fn read_output(
        &mut self,
        handle: String,
        lines: Option<LineRange>,
        pattern: Option<String>,
        offset: u32,
    ) -> Result<Result<String, String>> {
        let lines = lines.map(|range| (range.first, range.last));
        Ok(self
            .memory("read output", &handle)
            .and_then(|host| host.read_output(&handle, lines, pattern, offset, &|| self.stop.is_due())))
    }

    fn request_close(&mut self) -> Result<Result<(), String>> {
        Ok(self.memory("close", "the chat").and_then(|host| host.request_close()))
    }
}
