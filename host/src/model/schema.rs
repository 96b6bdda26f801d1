//! Makes a tool's schema one that every provider accepts. Only the request holds the result: arguments are still
//! checked against the tool's own schema.

use serde_json::{Map, Value, json};

use super::stream::list;

/// How deep references and alternatives are followed.
const MAX_DEPTH: usize = 4;
/// The most branches that are merged into one schema.
const MAX_BRANCHES: usize = 256;
const REFUSED_AT_TOP: [&str; 7] = ["anyOf", "oneOf", "allOf", "$ref", "enum", "not", "const"];

/// An object with `properties` and no alternatives at its top level, in which each array has `items`.
pub(super) fn for_wire(schema: &Value) -> Value {
    let mut top = schema.as_object().cloned().unwrap_or_default();
    let mut merged = Merged { root: schema, properties: Map::new(), required: Vec::new(), branches: 0 };
    merged.add(schema, true, 0);
    top.retain(|key, _| !REFUSED_AT_TOP.contains(&key.as_str()) && key != "required");
    top.insert("type".into(), json!("object"));
    top.insert("properties".into(), Value::Object(merged.properties));
    if !merged.required.is_empty() {
        top.insert("required".into(), Value::Array(merged.required));
    }
    let mut top = Value::Object(top);
    add_items(&mut top);
    top
}

struct Merged<'a> {
    root: &'a Value,
    properties: Map<String, Value>,
    required: Vec<Value>,
    branches: usize,
}

impl Merged<'_> {
    /// `is_certain` is false inside `anyOf` and `oneOf`, where a branch's `required` need not apply.
    fn add(&mut self, schema: &Value, is_certain: bool, depth: usize) {
        self.branches += 1;
        if depth > MAX_DEPTH || self.branches > MAX_BRANCHES {
            return;
        }
        for (name, property) in schema["properties"].as_object().into_iter().flatten() {
            match self.properties.get_mut(name) {
                None => drop(self.properties.insert(name.clone(), property.clone())),
                Some(known) if !is_certain && known != property => match known["anyOf"].as_array() {
                    Some(choices) => known["anyOf"] = choices.iter().chain([property]).cloned().collect(),
                    None => *known = json!({"anyOf": [known, property]}),
                },
                Some(_) => {}
            }
        }
        for name in list(&schema["required"]).iter().filter(|_| is_certain) {
            if !self.required.contains(name) {
                self.required.push(name.clone());
            }
        }
        let root = self.root;
        let target = schema["$ref"].as_str().and_then(|reference| root.pointer(reference.strip_prefix('#')?));
        for part in target.into_iter().chain(list(&schema["allOf"])) {
            self.add(part, is_certain, depth + 1);
        }
        for alternative in list(&schema["anyOf"]).iter().chain(list(&schema["oneOf"])) {
            self.add(alternative, false, depth + 1);
        }
    }
}

fn add_items(schema: &mut Value) {
    let Some(fields) = schema.as_object_mut() else { return };
    if fields.get("type").is_some_and(|kind| kind == "array") {
        fields.entry("items").or_insert(json!({}));
    }
    for (key, value) in fields {
        match (key.as_str(), value) {
            ("properties" | "$defs" | "definitions", Value::Object(schemas)) => {
                schemas.values_mut().for_each(add_items)
            }
            ("anyOf" | "oneOf" | "allOf", Value::Array(schemas)) => schemas.iter_mut().for_each(add_items),
            ("items" | "additionalProperties", value) => add_items(value),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_schema_is_unchanged_and_an_empty_one_becomes_an_object() {
        let plain = json!({"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"]});
        assert_eq!(for_wire(&plain), plain);
        for empty in [json!({}), json!(true), json!({"type": "object"}), json!({"$ref": "#"})] {
            assert_eq!(for_wire(&empty), json!({"type": "object", "properties": {}}));
        }
    }

    #[test]
    fn alternatives_become_optional_properties() {
        let by = |kind: &str, name: &str| json!({"properties": {"by": {"const": kind}, name: {"type": "array"}}, "required": [name]});
        let base = json!({"properties": {"repo": {}}, "required": ["repo"]});
        let schema = json!({"allOf": [{"$ref": "#/$defs/base"}], "oneOf": [by("id", "ids"), by("tag", "tags")], "$defs": {"base": base}});
        let list = json!({"type": "array", "items": {}});
        let properties = json!({"repo": {}, "by": {"anyOf": [{"const": "id"}, {"const": "tag"}]}, "ids": list, "tags": list});
        let expected = json!({"type": "object", "properties": properties, "required": ["repo"], "$defs": {"base": base}});
        assert_eq!(for_wire(&schema), expected);
    }
}
