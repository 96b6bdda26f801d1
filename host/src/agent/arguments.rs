//! Checks a call's arguments against its schema, in words that let a model correct them.

use serde_json::Value;

use super::catalog::Entry;

const MOST_FAULTS: usize = 5;

pub fn check(entry: &Entry, text: &str) -> Result<Value, String> {
    let (name, schema) = (&entry.tool.name, &entry.tool.schema);
    let text = if text.trim().is_empty() { "{}" } else { text };
    let mut arguments: Value = serde_json::from_str(text).map_err(|cause| {
        format!("the arguments of `{name}` are not valid JSON: {cause}. Send them again as one JSON object")
    })?;
    let validator = entry.validator.get_or_init(|| jsonschema::validator_for(schema).ok());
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
    let faults: Vec<_> = validator.iter_errors(&arguments).take(MOST_FAULTS).map(describe).collect();
    if faults.is_empty() {
        return Ok(arguments);
    }
    let fields: Vec<_> =
        schema["properties"].as_object().into_iter().flatten().map(|(field, _)| field.as_str()).collect();
    let takes = if fields.is_empty() { "no arguments".into() } else { fields.join(", ") };
    Err(format!("bad arguments for `{name}`: {}. It takes {takes}", faults.join("; ")))
}

/// A call in one line: the argument that says most about it.
pub fn summary(redacted_arguments: &str) -> String {
    let arguments: Value = serde_json::from_str(redacted_arguments).unwrap_or_default();
    let telling = ["command", "pattern", "query", "url", "path", "handle"]
        .iter()
        .find_map(|key| arguments[key].as_str());
    let text = telling.unwrap_or(if redacted_arguments == "{}" { "" } else { redacted_arguments });
    text.chars().take(200).map(|c| if c.is_control() { ' ' } else { c }).collect()
}
