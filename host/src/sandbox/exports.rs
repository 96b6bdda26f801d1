//! Calls into a guest: the `tool`, `transformer` and `distiller` interfaces, as plain values.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use wasmtime::component::{InstancePre, Resource};

use super::imports::bindings::cofferdam::plugin::types as wit;
pub use super::imports::bindings::exports::cofferdam::plugin::distiller::Draft;
pub use super::imports::bindings::exports::cofferdam::plugin::tool::Continuation;
pub use super::imports::bindings::exports::cofferdam::plugin::transformer::Piece as Proposal;
use super::imports::bindings::exports::cofferdam::plugin::{distiller, tool, transformer};
use super::{Breach, Call, Guest, Sandbox, SandboxError, State, foreign};
use crate::access::{Claim, Command};
use crate::secrets::Redacted;
use crate::spool::{Excerpt, Original};
use crate::transcript::Role;

/// What a model is told about a tool.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub schema: Arc<Value>,
    pub read_only: bool,
}

/// What a tool returned, not yet redacted unless it is spooled.
pub struct Output {
    pub body: Body,
    pub is_error: bool,
    pub exit_code: Option<i32>,
    pub continuation: Option<Continuation>,
    pub verbatim: bool,
}

pub enum Body {
    Text(String),
    Spooled(Box<Original>),
}

impl Output {
    /// Plain text, or an error's.
    pub fn of(result: Result<String, String>) -> Self {
        let is_error = result.is_err();
        let (Ok(text) | Err(text)) = result;
        Self { body: Body::Text(text), is_error, exit_code: None, continuation: None, verbatim: false }
    }
}

/// Where an output came from.
#[derive(Debug, Clone)]
pub struct Origin {
    pub tool: Redacted,
    pub command: Option<Redacted>,
    pub exit_code: Option<i32>,
}

/// An output that a transformer is asked about. It is the guest's `origin` resource.
#[derive(Clone)]
pub struct Subject {
    pub origin: Origin,
    pub excerpt: Arc<Excerpt>,
}

/// A chat that is being closed.
#[derive(Debug, Clone)]
pub struct Chat {
    pub name: Redacted,
    pub transcript: Vec<(Role, Redacted)>,
    pub reason: String,
    pub remember: bool,
}

/// Where each interface is in a component, or why it is not.
pub struct Exports {
    tool: Result<tool::GuestIndices, String>,
    transformer: Result<transformer::GuestIndices, String>,
    distiller: Result<distiller::GuestIndices, String>,
}

impl Exports {
    pub fn of(pre: &InstancePre<State>) -> Self {
        Self {
            tool: tool::GuestIndices::new(pre).map_err(|error| error.to_string()),
            transformer: transformer::GuestIndices::new(pre).map_err(|error| error.to_string()),
            distiller: distiller::GuestIndices::new(pre).map_err(|error| error.to_string()),
        }
    }
}

fn exported<T>(indices: &Result<T, String>) -> wasmtime::Result<&T> {
    indices.as_ref().map_err(|cause| wasmtime::Error::msg(cause.clone()))
}

impl Sandbox {
    pub async fn describe(&self, guest: &Arc<Guest>, call: Call) -> Result<Vec<ToolSpec>, SandboxError> {
        self.run(guest, call, move |guest, store| {
            Box::pin(async move {
                let (instance, exports, _) = guest.instantiate(store).await?;
                let specs =
                    exported(&exports.tool)?.load(&mut *store, &instance)?.call_describe(store).await?;
                let parse =
                    |tool::Spec { name, description, schema, read_only }| match serde_json::from_str(&schema)
                    {
                        Ok(schema) => Ok(ToolSpec { name, description, schema, read_only }),
                        Err(cause) => Err(format!("the schema of tool `{name}` is not JSON: {cause}")),
                    };
                Ok(specs.into_iter().map(parse).collect())
            })
        })
        .await
    }

    pub async fn claims(
        &self,
        guest: &Arc<Guest>,
        call: Call,
        tool: String,
        args: Arc<str>,
    ) -> Result<Vec<Claim>, SandboxError> {
        self.run(guest, call, move |guest, store| {
            Box::pin(async move {
                let (instance, exports, _) = guest.instantiate(store).await?;
                let claims = exported(&exports.tool)?
                    .load(&mut *store, &instance)?
                    .call_claims(store, &tool, &args)
                    .await?;
                Ok(claims.map(|claims| claims.into_iter().map(Claim::from).collect()))
            })
        })
        .await
    }

    pub async fn call(
        &self,
        guest: &Arc<Guest>,
        call: Call,
        tool: String,
        args: Arc<str>,
    ) -> Result<Output, SandboxError> {
        self.run(guest, call, move |guest, store| {
            Box::pin(async move {
                let (instance, exports, _) = guest.instantiate(store).await?;
                let exports = exported(&exports.tool)?.load(&mut *store, &instance)?;
                let output = match exports.call_call(&mut *store, &tool, &args).await? {
                    Ok(tool::Output { body, is_error, exit_code, continuation, verbatim }) => {
                        let body = match body {
                            tool::Body::Text(text) => Body::Text(text),
                            tool::Body::Spooled(spool) => {
                                Body::Spooled(Box::new(store.data_mut().table.delete(spool)?.0))
                            }
                        };
                        Output { body, is_error, exit_code, continuation, verbatim }
                    }
                    Err(message) => Output::of(Err(message)),
                };
                store.data().within_output_limit(output).map(Ok)
            })
        })
        .await
    }

    /// Calls a function of a component that was made for another host.
    pub async fn call_foreign(
        &self,
        guest: &Arc<Guest>,
        call: Call,
        tool: String,
        args: Value,
    ) -> Result<Output, SandboxError> {
        self.run(guest, call, move |guest, store| {
            Box::pin(async move {
                let (instance, _, component) = guest.instantiate(store).await?;
                let result = foreign::call(store, component, &instance, &tool, &args).await?;
                store.data().within_output_limit(Output::of(result)).map(Ok)
            })
        })
        .await
    }

    pub async fn rank(&self, guest: &Arc<Guest>, call: Call, subject: Subject) -> Result<u8, SandboxError> {
        if guest.launch.is_some() {
            return Ok(u8::MAX);
        }
        self.run(guest, call, move |guest, store| {
            Box::pin(async move {
                let (instance, exports, _) = guest.instantiate(store).await?;
                let sample = subject.excerpt.sample();
                let origin = store.data_mut().lend(subject)?;
                exported(&exports.transformer)?
                    .load(&mut *store, &instance)?
                    .call_rank(store, &sample, origin)
                    .await
                    .map(Ok)
            })
        })
        .await
    }

    pub async fn plan(
        &self,
        guest: &Arc<Guest>,
        call: Call,
        subject: Subject,
        budget: u32,
    ) -> Result<Option<Vec<Proposal>>, SandboxError> {
        if guest.launch.is_some() {
            return self.plan_with_program(guest, call, subject, budget).await;
        }
        self.run(guest, call, move |guest, store| {
            Box::pin(async move {
                let (instance, exports, _) = guest.instantiate(store).await?;
                let excerpt = subject.excerpt.clone();
                let origin = store.data_mut().lend(subject)?;
                exported(&exports.transformer)?
                    .load(&mut *store, &instance)?
                    .call_plan(store, excerpt.text(), origin, budget)
                    .await
                    .map(Ok)
            })
        })
        .await
    }

    pub async fn distill(&self, guest: &Arc<Guest>, call: Call, chat: Chat) -> Result<Draft, SandboxError> {
        if guest.launch.is_some() {
            return self.distill_with_program(guest, call, chat).await;
        }
        self.run(guest, call, move |guest, store| {
            Box::pin(async move {
                let (instance, exports, _) = guest.instantiate(store).await?;
                let chat = store.data_mut().lend(chat)?;
                exported(&exports.distiller)?.load(&mut *store, &instance)?.call_distill(store, chat).await
            })
        })
        .await
    }
}

impl State {
    fn lend<T: Send + 'static>(&mut self, value: T) -> wasmtime::Result<Resource<T>> {
        Ok(Resource::new_borrow(self.table.push(value)?.rep()))
    }

    fn within_output_limit(&self, output: Output) -> wasmtime::Result<Output> {
        let most = self.call.limits.output_mb;
        match &output.body {
            Body::Text(text) if text.len() as u64 > most << 20 => Err(Breach::Output(most).into()),
            _ => Ok(output),
        }
    }
}

impl From<wit::Claim> for Claim {
    fn from(claim: wit::Claim) -> Self {
        match claim {
            wit::Claim::Read(path) => Self::Read(path),
            wit::Claim::Write(path) => Self::Write(path),
            wit::Claim::ReadTree(path) => Self::ReadTree(path),
            wit::Claim::WriteTree(path) => Self::WriteTree(path),
            wit::Claim::NetRead(host) => Self::NetRead(host),
            wit::Claim::NetWrite(host) => Self::NetWrite(host),
            wit::Claim::StateRead => Self::StateRead,
            wit::Claim::StateWrite => Self::StateWrite,
            wit::Claim::Run(wit::Command { line, read_only, network, unconfined }) => {
                Self::Run(Command { line, read_only, network, unconfined })
            }
            wit::Claim::Exclusive => Self::Exclusive,
        }
    }
}
