//! Components made for other hosts: each plain function that one exports becomes a tool.

mod docs;
mod names;
mod schema;
#[cfg(test)]
mod tests;
mod values;

use serde_json::Value;
use wasmtime::Store;
use wasmtime::component::types::ComponentItem;
use wasmtime::component::{Component, Instance, Val};
use wit_component::DecodedWasm;
use wit_parser::{Function, FunctionKind, Resolve, WorldItem};

use self::docs::Docs;
use self::names::{Export, tool_names};
use super::ToolSpec;

const MAX_FUNCTIONS: usize = 500;

/// A component whose exports cannot become tools.
#[derive(Debug, thiserror::Error)]
pub enum ForeignError {
    #[error("its exports cannot be read as WIT: {0}")]
    Undecodable(String),
    #[error("it is a WIT package, which has types but no code; build a component from it")]
    Package,
    #[error("it exports {0} functions, and the most is {MAX_FUNCTIONS}")]
    TooMany(usize),
}

/// The tools of a component, and a note for each function that cannot be one.
pub fn describe(bytes: &[u8]) -> Result<(Vec<ToolSpec>, Vec<String>), ForeignError> {
    let (docs, bytes) = Docs::take(bytes);
    // The decoder asserts on some valid components that no WIT file could have produced.
    let decoded =
        std::panic::catch_unwind(|| wit_component::decode(&bytes).map_err(|cause| format!("{cause:#}")));
    let decoded = decoded.unwrap_or_else(|_| Err("they have an unusual shape".into()));
    let DecodedWasm::Component(resolve, world) = decoded.map_err(ForeignError::Undecodable)? else {
        return Err(ForeignError::Package);
    };
    let (mut exports, mut functions) = (Vec::new(), Vec::new());
    for (key, item) in &resolve.worlds[world].exports {
        let (interface, found): (_, Vec<&Function>) = match item {
            WorldItem::Function(function) => (None, vec![function]),
            WorldItem::Interface { id, .. } => {
                (Some(resolve.name_world_key(key)), resolve.interfaces[*id].functions.values().collect())
            }
            WorldItem::Type { .. } => continue,
        };
        exports.extend(
            found
                .iter()
                .map(|function| Export { interface: interface.clone(), function: function.name.clone() }),
        );
        functions.extend(found);
    }
    if exports.len() > MAX_FUNCTIONS {
        return Err(ForeignError::TooMany(exports.len()));
    }
    let (mut tools, mut notes) = (Vec::new(), Vec::new());
    for ((export, function), name) in exports.iter().zip(functions).zip(tool_names(&exports)) {
        if export.is_from_toolchain() {
            continue;
        }
        match arguments(&resolve, function) {
            Ok(schema) => {
                let description = docs.of(export).map_or_else(|| format!("Calls {export}."), str::to_owned);
                tools.push(ToolSpec { name, description, schema: schema.into(), read_only: false });
            }
            Err(cause) => notes.push(format!("{export} is skipped: {cause}")),
        }
    }
    Ok((tools, notes))
}

fn arguments(resolve: &Resolve, function: &Function) -> Result<Value, &'static str> {
    match function.kind {
        FunctionKind::Freestanding => schema::of_function(resolve, function),
        FunctionKind::AsyncFreestanding => Err("it is async"),
        _ => Err(schema::RESOURCE),
    }
}

/// Calls the function behind a tool. The inner error is a failed call, the outer one a trap.
pub async fn call<T: Send + 'static>(
    store: &mut Store<T>,
    component: &Component,
    instance: &Instance,
    tool: &str,
    args: &Value,
) -> wasmtime::Result<Result<String, String>> {
    let exports = exports(component);
    let export = tool_names(&exports).iter().position(|name| name == tool).map(|index| &exports[index]);
    let index = export.and_then(|export| {
        let interface = match &export.interface {
            Some(name) => Some(component.get_export_index(None, name.as_str())?),
            None => None,
        };
        component.get_export_index(interface.as_ref(), export.function.as_str())
    });
    let Some(function) = index.and_then(|index| instance.get_func(&mut *store, index)) else {
        return Ok(Err(format!("the component has no function for the tool `{tool}`")));
    };
    let signature = function.ty(&*store);
    let params: Vec<_> = match values::fields(signature.params(), args) {
        Ok(fields) => fields.into_iter().map(|(_, value)| value).collect(),
        Err(mismatch) => return Ok(Err(mismatch.to_string())),
    };
    let mut results = vec![Val::Bool(false); signature.results().len()];
    function.call_async(&mut *store, &params, &mut results).await?;
    Ok(match results.pop() {
        Some(Val::Result(Ok(value))) => Ok(text(value.map(|value| *value), "done")),
        Some(Val::Result(Err(value))) => {
            Err(text(value.map(|value| *value), "the function failed and gave no reason"))
        }
        value => Ok(text(value, "done")),
    })
}

fn exports(component: &Component) -> Vec<Export> {
    let (engine, signature) = (component.engine(), component.component_type());
    let mut exports = Vec::new();
    for (name, item) in signature.exports(engine) {
        match item.ty {
            ComponentItem::ComponentFunc(_) => {
                exports.push(Export { interface: None, function: name.into() })
            }
            ComponentItem::ComponentInstance(instance) => {
                for (function, item) in instance.exports(engine) {
                    if matches!(item.ty, ComponentItem::ComponentFunc(_)) {
                        exports.push(Export { interface: Some(name.into()), function: function.into() });
                    }
                }
            }
            _ => {}
        }
    }
    exports
}

/// A string goes to the model as it is, and any other value as JSON.
fn text(value: Option<Val>, nothing: &str) -> String {
    match value {
        Some(Val::String(text)) => text,
        Some(value) => values::to_json(value).to_string(),
        None => nothing.into(),
    }
}
