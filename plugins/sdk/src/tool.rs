//! Tools: a typed argument struct and two functions.

use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{Claim, Result, Spool};

wit_bindgen::generate!({
    inline: "package sdk:tool; world sdk-tool { export cofferdam:plugin/tool@0.1.3; }",
    path: "wit",
    world: "sdk:tool/sdk-tool",
    pub_export_macro: true,
    export_macro_name: "export_tool",
    with: { "cofferdam:plugin/types@0.1.3": crate::bindings::cofferdam::plugin::types },
});

pub use exports::cofferdam::plugin::tool::{Body, Continuation, Guest, Output, Spec};

/// A tool, implemented on the struct of its arguments.
///
/// The struct's doc comment is the tool's description, and its fields give the schema.
pub trait Tool: DeserializeOwned + JsonSchema {
    /// The name that the model calls.
    const NAME: &'static str;
    /// Whether the tool never changes anything. The host enforces this.
    const READ_ONLY: bool = false;

    /// Names everything that this call will touch.
    fn claims(&self) -> Result<Vec<Claim>>;

    /// Does the work, within the claims.
    fn call(self) -> Result<Output>;
}

impl Output {
    /// Text that the host may shorten.
    pub fn text(text: impl Into<String>) -> Self {
        Self::with_body(Body::Text(text.into()))
    }

    /// Text that the model must see exactly.
    pub fn verbatim(text: impl Into<String>) -> Self {
        Self { verbatim: true, ..Self::text(text) }
    }

    /// Text that the host already holds.
    pub fn spooled(spool: Spool) -> Self {
        Self::with_body(Body::Spooled(spool))
    }

    fn with_body(body: Body) -> Self {
        Self { body, is_error: false, exit_code: None, continuation: None, verbatim: false }
    }
}

pub fn spec<T: Tool>() -> Spec {
    let settings = SchemaSettings::draft2020_12()
        .with(|settings| {
            settings.meta_schema = None;
            settings.inline_subschemas = true;
        })
        .with_transform(RecursiveTransform(shorten));
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema.ensure_object().entry("properties").or_insert(Value::Object(Default::default()));
    let description = schema.remove("description");
    Spec {
        name: T::NAME.into(),
        description: description.as_ref().and_then(Value::as_str).unwrap_or_default().into(),
        schema: schema.as_value().to_string(),
        read_only: T::READ_ONLY,
    }
}

/// Drops what costs tokens in every request and tells a model nothing.
fn shorten(schema: &mut Schema) {
    schema.remove("format");
    if matches!(schema.get("default"), Some(Value::Null | Value::Bool(false))) {
        schema.remove("default");
    }
    if let Some(kind) = schema.get_mut("type")
        && let Some([only, Value::String(null)]) = kind.as_array().map(Vec::as_slice)
        && null == "null"
    {
        *kind = only.clone();
    }
}

pub fn claims<T: Tool>(args: &str) -> Result<Vec<Claim>, String> {
    parse::<T>(args)?.claims().map_err(|error| error.0)
}

pub fn call<T: Tool>(args: &str) -> Result<Output, String> {
    parse::<T>(args)?.call().map_err(|error| error.0)
}

fn parse<T: Tool>(args: &str) -> Result<T, String> {
    crate::report_panics();
    serde_json::from_str(args).map_err(|error| format!("bad arguments: {error}"))
}

/// Exports one or more [`Tool`]s.
#[macro_export]
macro_rules! tools {
    ($($tool:ty),+ $(,)?) => {
        struct CofferdamTools;

        impl $crate::tool::Guest for CofferdamTools {
            fn describe() -> Vec<$crate::tool::Spec> {
                vec![$($crate::tool::spec::<$tool>()),+]
            }

            fn claims(name: String, args: String) -> ::std::result::Result<Vec<$crate::Claim>, String> {
                $(if name == <$tool as $crate::Tool>::NAME {
                    return $crate::tool::claims::<$tool>(&args);
                })+
                Err(format!("this plugin has no tool `{name}`"))
            }

            fn call(name: String, args: String) -> ::std::result::Result<$crate::Output, String> {
                $(if name == <$tool as $crate::Tool>::NAME {
                    return $crate::tool::call::<$tool>(&args);
                })+
                Err(format!("this plugin has no tool `{name}`"))
            }
        }

        // Unit tests build for the host, where nothing is exported and all would count as dead.
        const _: () = {
            let _ = <CofferdamTools as $crate::tool::Guest>::describe;
            let _ = <CofferdamTools as $crate::tool::Guest>::claims;
            let _ = <CofferdamTools as $crate::tool::Guest>::call;
        };

        #[cfg(target_family = "wasm")]
        $crate::tool::export_tool!(CofferdamTools with_types_in $crate::tool);
    };
}
