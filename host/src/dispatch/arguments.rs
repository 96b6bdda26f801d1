//! Checks a call's arguments against its schema, in words that let a model correct them.

use serde_json::Value;

use super::catalog::ListedTool;
use crate::transcript::ArgumentsError;

const MAX_FAULTS: usize = 5;
/// The validator builds an error for each alternative that it tries. Above this many, no details are given.
const MAX_EXPLAINED_ALTERNATIVES: u64 = 1000;

pub fn check(listed: &ListedTool, arguments: Result<Value, ArgumentsError>) -> Result<Value, String> {
    let (name, schema) = (&listed.tool.name, &listed.tool.schema);
    let mut arguments = arguments.map_err(|cause| {
        format!("the arguments of `{name}` are not valid JSON: {cause}. Send them again as one JSON object")
    })?;
    repair(&mut arguments, schema);
    let validator = listed.validator.get_or_init(|| jsonschema::validator_for(schema).ok());
    let Some(validator) = validator.as_ref().filter(|validator| !validator.is_valid(&arguments)) else {
        return Ok(arguments);
    };
    drop_nulls(&mut arguments);
    let describe =
        |fault: jsonschema::ValidationError| match fault.instance_path().as_str().trim_start_matches('/') {
            "" => fault.masked_with("the arguments' value").to_string(),
            field => fault.masked_with(format!("`{field}`")).to_string(),
        };
    if alternatives_tried(schema, &arguments) > MAX_EXPLAINED_ALTERNATIVES && !validator.is_valid(&arguments)
    {
        return Err(format!(
            "bad arguments for `{name}`: a nested value fits none of the forms that the schema allows"
        ));
    }
    let faults: Vec<_> = validator.iter_errors(&arguments).take(MAX_FAULTS).map(describe).collect();
    if faults.is_empty() {
        return Ok(arguments);
    }
    let fields: Vec<_> =
        schema["properties"].as_object().into_iter().flatten().map(|(field, _)| field.as_str()).collect();
    let takes = if fields.is_empty() { "no arguments".into() } else { fields.join(", ") };
    Err(format!("bad arguments for `{name}`: {}. It takes {takes}", faults.join("; ")))
}

/// An upper bound for how many alternatives a value is tried against. In a schema that refers to itself, that grows
/// exponentially with the value's depth.
fn alternatives_tried(schema: &Value, arguments: &Value) -> u64 {
    fn children(value: &Value) -> impl Iterator<Item = &Value> {
        value
            .as_array()
            .into_iter()
            .flatten()
            .chain(value.as_object().into_iter().flat_map(|fields| fields.values()))
    }
    fn depth(value: &Value) -> u32 {
        children(value).map(|child| 1 + depth(child)).max().unwrap_or(0)
    }
    fn widest(schema: &Value) -> usize {
        let own = ["anyOf", "oneOf", "allOf"]
            .into_iter()
            .filter_map(|key| schema.get(key)?.as_array())
            .map(Vec::len);
        own.chain(children(schema).map(widest)).max().unwrap_or(1)
    }
    fn has_reference(schema: &Value) -> bool {
        schema.get("$ref").or(schema.get("$dynamicRef")).is_some() || children(schema).any(has_reference)
    }
    if has_reference(schema) { (widest(schema) as u64).saturating_pow(depth(arguments)) } else { 1 }
}

/// Models often say `null` for an argument that they mean to leave out, also in a list of objects.
fn drop_nulls(arguments: &mut Value) {
    if let Some(fields) = arguments.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
        fields.values_mut().filter_map(Value::as_array_mut).flatten().for_each(drop_nulls);
    }
}

/// Gives each value the type that its schema names, where only one reading is possible: `"20"` and `20.0` for an
/// integer, `"true"`, or a list that was sent as JSON text.
fn repair(value: &mut Value, schema: &Value) {
    let takes = |kind: &str| {
        schema["type"] == kind || schema["type"].as_array().is_some_and(|kinds| kinds.contains(&kind.into()))
    };
    if let Some(text) = value.as_str().filter(|_| !takes("string")) {
        let parsed = serde_json::from_str(text).ok().filter(|parsed| match parsed {
            Value::Number(_) => takes("integer") || takes("number"),
            Value::Bool(_) => takes("boolean"),
            Value::Array(_) => takes("array"),
            Value::Object(_) => takes("object"),
            Value::Null | Value::String(_) => false,
        });
        if let Some(parsed) = parsed {
            *value = parsed;
        }
    }
    match value {
        Value::Number(_) if takes("number") => {}
        Value::Number(number) if number.is_f64() => {
            let whole = number
                .as_f64()
                .filter(|number| takes("integer") && number.fract() == 0.0 && number.abs() < 2f64.powi(53));
            if let Some(whole) = whole {
                *number = (whole as i64).into();
            }
        }
        Value::Number(number) if takes("string") && !takes("integer") => *value = number.to_string().into(),
        Value::Array(items) => items.iter_mut().for_each(|item| repair(item, &schema["items"])),
        Value::Object(fields) => {
            fields.iter_mut().for_each(|(name, field)| repair(field, &schema["properties"][name]))
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_value_with_one_reading_is_repaired() {
        for (kind, sent, meant) in [
            (json!("integer"), json!(" 20"), json!(20)),
            (json!(["integer", "null"]), json!("20.0"), json!(20)),
            (json!("integer"), json!(20.0), json!(20)),
            (json!("integer"), json!(20.5), json!(20.5)),
            (json!("integer"), json!("twenty"), json!("twenty")),
            (json!("number"), json!(20.0), json!(20.0)),
            (json!("boolean"), json!("false"), json!(false)),
            (json!("boolean"), json!("1"), json!("1")),
            (json!("array"), json!("[1]"), json!([1])),
            (json!("string"), json!(404), json!("404")),
            (json!("string"), json!(1.10), json!(1.10)),
            (json!(["string", "integer"]), json!("007"), json!("007")),
            (Value::Null, json!("20"), json!("20")),
        ] {
            let mut arguments = json!({"rows": [{"a": sent}]});
            repair(
                &mut arguments,
                &json!({"properties": {"rows": {"items": {"properties": {"a": {"type": kind}}}}}}),
            );
            assert_eq!(arguments["rows"][0]["a"], meant, "{sent} as {kind}");
        }
    }
}
