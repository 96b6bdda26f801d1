//! Reads and edits JSON as other agents save it: with comments, and with commas after the last item.

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstArray, CstInputValue, CstObject, CstObjectProp, CstRootNode};
use regex::Regex;
use serde_json::Value;

/// Only those two extensions are allowed, because the agents would reject any other.
const DIALECT: ParseOptions = ParseOptions {
    allow_comments: true,
    allow_trailing_commas: true,
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

/// `Value::Null` for a text that holds only comments and white space.
pub fn parse(text: &str) -> Result<Value, String> {
    Ok(tree(&crate::system::json::with_whole_characters(text))?.to_serde_value().unwrap_or_default())
}

/// Gives `text` after `change` has edited its object. Comments, order, indentation and line ends stay.
pub fn edit(text: &str, change: impl FnOnce(&CstObject) -> Result<(), String>) -> Result<String, String> {
    // JavaScript programs save half of a surrogate pair, such as `\ud83d`, which the parser refuses.
    // While the text is parsed, each such escape is `\uE000` followed by its own digits.
    let escapes = Regex::new(r"\\u([dD][89a-fA-F]|E000)").expect("the pattern is valid");
    let root = tree(&escapes.replace_all(text, r"\uE000$1"))?;
    let object = root.object_value_or_create().ok_or("it must hold a JSON object")?;
    let before = root.to_string();
    change(&object)?;
    let after = root.to_string();
    Ok(if after == before { text.to_owned() } else { after.replace(r"\uE000", r"\u") })
}

fn tree(text: &str) -> Result<CstRootNode, String> {
    CstRootNode::parse(text, &DIALECT).map_err(crate::system::clip_lines)
}

/// The member with this name. Of two, the later one counts, as it does for the agents.
pub fn member(object: &CstObject, name: &str) -> Option<CstObjectProp> {
    object.properties().into_iter().rfind(|member| member.decoded_name().as_deref() == Some(name))
}

/// The object under `name`, which is added if it is missing.
pub fn object_at(parent: &CstObject, name: &str) -> Result<CstObject, String> {
    let found =
        member(parent, name).unwrap_or_else(|| parent.append(name, CstInputValue::Object(Vec::new())));
    found.object_value().ok_or_else(|| format!("`{name}` is not an object"))
}

/// The list under `name`, which is added if it is missing.
pub fn list_at(parent: &CstObject, name: &str) -> Result<CstArray, String> {
    let found = member(parent, name).unwrap_or_else(|| parent.append(name, CstInputValue::Array(Vec::new())));
    found.array_value().ok_or_else(|| format!("`{name}` is not a list"))
}

/// The string under `name`.
pub fn string_at(object: &CstObject, name: &str) -> Option<String> {
    member(object, name)?.value()?.as_string_lit()?.decoded_value().ok()
}

pub fn set_string(object: &CstObject, name: &str, text: &str) {
    match member(object, name) {
        None => drop(object.append(name, text.into())),
        Some(old) if string_at(object, name).as_deref() != Some(text) => old.set_value(text.into()),
        Some(_) => {}
    }
}

/// Adds an item at the end. A list that is written on one line stays on one line.
pub fn push(list: &CstArray, item: CstInputValue) {
    let is_one_line = !list.elements().is_empty() && !list.to_string().contains('\n');
    if is_one_line && let Some(slot) = list.append("".into()).as_string_lit() {
        let alone = CstRootNode::parse("", &DIALECT).expect("an empty text is valid");
        alone.set_value(item);
        slot.set_raw_value(alone.to_serde_value().unwrap_or_default().to_string());
    } else {
        list.append(item);
    }
}

/// Removes the member `name` if it is an object or a list that holds nothing, not even a comment.
pub fn remove_if_empty(parent: &CstObject, name: &str) {
    let Some(found) = member(parent, name) else { return };
    let written = found.value().map(|value| value.to_string()).unwrap_or_default();
    if matches!(written.split_whitespace().collect::<String>().as_str(), "{}" | "[]") {
        found.remove();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn without(text: &str, key: &str) -> String {
        edit(text, |root| member(root, key).map(CstObjectProp::remove).ok_or_else(String::new)).unwrap()
    }

    #[test]
    fn a_new_member_follows_the_layout_and_leaves_a_comment_on_its_line() {
        let text = "{\r\n\t\"a\": 1 // é\r\n}";
        let edited = edit(text, |root| object_at(root, "b").map(|b| set_string(&b, "c", "2"))).unwrap();
        assert_eq!(edited, "{\r\n\t\"a\": 1, // é\r\n\t\"b\": {\r\n\t\t\"c\": \"2\"\r\n\t}\r\n}");
    }

    #[test]
    fn removal_leaves_valid_json_wherever_the_member_stood() {
        let text = "{\n  \"a\": 1,\n  \"b\": [2], // note\n  \"c\": 3\n}";
        assert_eq!(without(text, "a"), "{\n  \"b\": [2], // note\n  \"c\": 3\n}");
        assert_eq!(without(text, "b"), "{\n  \"a\": 1,\n  \"c\": 3\n}");
        assert_eq!(without(text, "c"), "{\n  \"a\": 1,\n  \"b\": [2] // note\n}");
    }

    #[test]
    fn strings_that_look_like_comments_or_commas_stay() {
        let text = r#"{"a": "\\", "url": "http://x/*,]\"//"}"#;
        assert_eq!(parse(text).unwrap(), serde_json::from_str::<Value>(text).unwrap());
    }

    #[test]
    fn every_escape_stays_as_it_was_written() {
        let member = r#""a": "\ud83d \uDE00 \uE000 \\ud83d \uE000E000""#;
        let text = format!("{{\n  {member},\n  \"b\": 1\n}}");
        assert_eq!(without(&text, "b"), format!("{{\n  {member}\n}}"));
    }

    #[test]
    fn half_of_a_surrogate_pair_is_read_as_a_replacement_character() {
        assert_eq!(parse(r#"{"a": "x\ud83d"}"#).unwrap()["a"], "x\u{fffd}");
    }

    #[test]
    fn broken_json_is_refused_with_its_line() {
        let error = edit("{\n/* a\nb */\n\"a\" 1}", |_| Ok(())).unwrap_err();
        assert!(error.contains("line 4"), "{error}");
    }
}
