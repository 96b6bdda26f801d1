//! Runs a plain WASI program as a tool, a transformer or a distiller. It talks through its arguments, its
//! variables and its standard streams.

mod kept_lines;
mod markdown;
pub mod ruby;

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use serde_json::json;

use super::{
    Body, Breach, Call, Chat, Draft, Guest, Limits, Output, Proposal, Sandbox, SandboxError, Subject,
};
use crate::system::locked;

/// How a program is always started.
#[derive(Clone, Default)]
pub struct Launch {
    /// Its name, and the arguments that come before a call's.
    pub args: Vec<String>,
    pub variables: Vec<(String, String)>,
}

/// One run of a program.
pub struct Invocation {
    pub args: Vec<String>,
    pub variables: Vec<(String, String)>,
    pub input: Bytes,
    pub printed: Arc<Printed>,
    /// Standard error is part of the result, as a command's is.
    pub mixes_errors: bool,
}

/// A program's result so far.
#[derive(Default)]
pub struct Printed(Mutex<Vec<u8>>);

impl Printed {
    pub fn push(&self, bytes: &[u8], limits: &Limits) -> Result<(), Breach> {
        let mut printed = locked(&self.0);
        if (printed.len() + bytes.len()) as u64 > limits.output_mb << 20 {
            return Err(Breach::Output(limits.output_mb));
        }
        printed.extend_from_slice(bytes);
        Ok(())
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&locked(&self.0)).into_owned()
    }
}

impl Invocation {
    fn new(guest: &Guest, call: &Call, input: String) -> Self {
        let Launch { args, mut variables } = guest.launch.clone().unwrap_or_default();
        let variable =
            |key: &str| key.replace(|c: char| !c.is_ascii_alphanumeric(), "_").to_ascii_uppercase();
        variables.extend(
            call.settings
                .iter()
                .map(|(key, value)| (format!("COFFERDAM_SETTING_{}", variable(key)), value.clone())),
        );
        Self { args, variables, input: input.into(), printed: Arc::default(), mixes_errors: false }
    }

    fn set(&mut self, name: &str, value: impl ToString) {
        self.variables.push((name.into(), value.to_string()));
    }
}

impl Sandbox {
    /// Gives the exit code and the result.
    async fn invoke(
        &self,
        guest: &Arc<Guest>,
        call: Call,
        invocation: Invocation,
    ) -> Result<(i32, String), SandboxError> {
        self.run(guest, call, move |guest, store| {
            Box::pin(async move {
                let printed = invocation.printed.clone();
                store.data_mut().program = Some(invocation);
                Ok(Ok((guest.start(store).await?, printed.text())))
            })
        })
        .await
    }

    pub async fn call_program(
        &self,
        guest: &Arc<Guest>,
        call: Call,
        args: Vec<String>,
        input: String,
    ) -> Result<Output, SandboxError> {
        let mut invocation = Invocation { mixes_errors: true, ..Invocation::new(guest, &call, input) };
        invocation.args.extend(args);
        invocation.set("PWD", call.capability.workspace().root().display());
        let (code, text) = self.invoke(guest, call, invocation).await?;
        let body = Body::Text(text);
        Ok(Output { body, is_error: code != 0, exit_code: Some(code), continuation: None, verbatim: false })
    }

    pub(super) async fn plan_with_program(
        &self,
        guest: &Arc<Guest>,
        call: Call,
        Subject { origin, excerpt }: Subject,
        budget: u32,
    ) -> Result<Option<Vec<Proposal>>, SandboxError> {
        let mut invocation = Invocation::new(guest, &call, excerpt.text().to_string());
        invocation.set("COFFERDAM_TOOL", &origin.tool);
        invocation.set("COFFERDAM_BUDGET", budget);
        if let Some(command) = &origin.command {
            invocation.set("COFFERDAM_COMMAND", command);
        }
        if let Some(code) = origin.exit_code {
            invocation.set("COFFERDAM_EXIT_CODE", code);
        }
        let (code, text) = self.invoke(guest, call, invocation).await?;
        Ok((code == 0).then(|| kept_lines::plan(excerpt.text(), &text)))
    }

    pub(super) async fn distill_with_program(
        &self,
        guest: &Arc<Guest>,
        call: Call,
        chat: Chat,
    ) -> Result<Draft, SandboxError> {
        let transcript: Vec<_> =
            chat.transcript.iter().map(|(role, text)| json!({ "role": role, "text": text })).collect();
        let input = json!({ "name": chat.name, "reason": chat.reason, "remember": chat.remember, "transcript": transcript });
        let (audit, invocation) = (call.audit.clone(), Invocation::new(guest, &call, format!("{input}\n")));
        match self.invoke(guest, call, invocation).await? {
            (0, text) => Ok(markdown::draft(&text)),
            (code, _) => {
                let report =
                    format!("plugin `{}` ended with exit code {code}\n{}", guest.name, audit.printed());
                Err(SandboxError::Declined(report.trim_end().into()))
            }
        }
    }
}
