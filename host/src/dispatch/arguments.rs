//! Checks a call's arguments against its schema, in words that let a model correct them.

use serde_json::Value;

use super::catalog::ListedTool;
use crate::transcript::ArgumentsError;

const MAX_FAULTS: usize = 5;

pub fn check(listed: &ListedTool, arguments: Result<Value, ArgumentsError>) -> Result<Value, String> {
    let (name, schema) = (&listed.tool.name, &listed.tool.schema);
    let mut arguments = arguments.map_err(|cause| {
        format!("the arguments of `{name}` are not valid JSON: {cause}. Send them again as one JSON object")
    })?;
    let validator = listed.validator.get_or_init(|| jsonschema::validator_for(schema).ok());
    let Some(validator) = validator.as_ref().filter(|validator| !validator.is_valid(&arguments)) else {
        return Ok(arguments);
    };
    // Models often say `null` for an argument that they mean to leave out.
    if let Some(fields) = arguments.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    let describe =
        |fault: jsonschema::ValidationError| match fault.instance_path().as_str().trim_start_matches('/') {
            "" => fault.masked_with("the arguments' value").to_string(),
            field => fault.masked_with(format!("`{field}`")).to_string(),
        };
    let faults: Vec<_> = validator.iter_errors(&arguments).take(MAX_FAULTS).map(describe).collect();
    if faults.is_empty() {
        return Ok(arguments);
    }
    let fields: Vec<_> =
        schema["properties"].as_object().into_iter().flatten().map(|(field, _)| field.as_str()).collect();
    let takes = if fields.is_empty() { "no arguments".into() } else { fields.join(", ") };
    Err(format!("bad arguments for `{name}`: {}. It takes {takes}", faults.join("; ")))
}
