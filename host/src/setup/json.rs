//! Edits JSON text in place, so that comments, order, indentation and line endings stay.
//!
//! Comments and trailing commas are overwritten with spaces in a copy. serde_json then finds each
//! value in the copy, at the offset that it has in the text.

use std::ops::Range;

use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::ser::PrettyFormatter;
use serde_json::{Deserializer, Serializer, Value, json};

/// A JSON object as someone saved it. A path is made of keys, and of indices as text.
pub struct Document {
    text: String,
    strict: String,
}

/// A member of an object or an element of an array.
struct Child {
    name: String,
    start: usize,
    value: Range<usize>,
}

impl Document {
    /// Gives `text` after `edit` has changed it. A blank text counts as an empty object.
    pub fn edit(text: &str, edit: impl FnOnce(&mut Self) -> Result<(), String>) -> Result<String, String> {
        let start = if strict_json(text).trim().is_empty() {
            format!("{text}\n{{}}\n").trim_start().to_owned()
        } else {
            text.to_owned()
        };
        let mut document = Self { strict: strict_json(&start), text: start.clone() };
        serde_json::from_str::<IgnoredAny>(&document.strict).map_err(|cause| cause.to_string())?;
        if !document.strict.trim_start().starts_with('{') {
            return Err("it must hold a JSON object".into());
        }
        edit(&mut document)?;
        Ok(if document.text == start { text.to_owned() } else { document.text })
    }

    pub fn get(&self, path: &[&str]) -> Option<Value> {
        serde_json::from_str(&self.strict[self.find(path)?]).ok()
    }

    /// Sets a value, and creates the objects above it.
    pub fn set(&mut self, path: &[&str], value: Value) -> Result<(), String> {
        if let Some(old) = self.find(path) {
            if self.get(path).as_ref() != Some(&value) {
                self.splice(old, &value.to_string());
            }
            return Ok(());
        }
        let Some((&key, parent)) = path.split_last() else { return Ok(()) };
        match self.find(parent) {
            None => self.set(parent, json!({ key: value })),
            Some(object) if self.strict[object.clone()].starts_with('{') => {
                self.append(object, &format!("{}: ", json!(key)), &value);
                Ok(())
            }
            Some(_) => Err(format!("`{}` is not an object", parent.join("."))),
        }
    }

    /// Adds an element to an array, and creates the array.
    pub fn push(&mut self, path: &[&str], value: Value) -> Result<(), String> {
        match self.find(path) {
            None => self.set(path, json!([value])),
            Some(array) if self.strict[array.clone()].starts_with('[') => {
                self.append(array, "", &value);
                Ok(())
            }
            Some(_) => Err(format!("`{}` is not a list", path.join("."))),
        }
    }

    /// Removes a value with its key and its comma. False when it is not there.
    pub fn remove(&mut self, path: &[&str]) -> bool {
        let Some((&name, parent)) = path.split_last() else { return false };
        let Some(container) = self.find(parent) else { return false };
        let Some(child) = self.child(container, name) else { return false };
        let bare = without_comments(&self.text);
        let next = bare.len() - bare[child.value.end..].trim_start().len();
        let previous = bare[..child.start].trim_end().len() - 1;
        let mut span = self.text[..child.start].trim_end().len()..child.value.end;
        if bare[next..].starts_with(',') {
            self.splice(next..next + 1, "");
        }
        // The line break after a comment has to stay, unless another follows.
        if span.start > previous + 1 && !self.text[span.end..].starts_with(['\r', '\n']) {
            span.start = child.start;
        }
        self.splice(span, "");
        if !bare[next..].starts_with(',') && bare[previous..].starts_with(',') {
            self.splice(previous..previous + 1, "");
        }
        if let Some(inside) = self.blank_inside(parent) {
            self.splice(inside, "");
        }
        true
    }

    /// Removes an object or array that holds nothing, not even a comment.
    pub fn prune(&mut self, path: &[&str]) {
        if self.blank_inside(path).is_some() {
            self.remove(path);
        }
    }

    fn blank_inside(&self, path: &[&str]) -> Option<Range<usize>> {
        self.inside(self.find(path)?).filter(|inside| self.text[inside.clone()].trim().is_empty())
    }

    /// What lies between the brackets of an object or array.
    fn inside(&self, value: Range<usize>) -> Option<Range<usize>> {
        self.strict[value.clone()].starts_with(['{', '[']).then(|| value.start + 1..value.end - 1)
    }

    fn find(&self, path: &[&str]) -> Option<Range<usize>> {
        let root = self.strict.len() - self.strict.trim_start().len()..self.strict.trim_end().len();
        path.iter().try_fold(root, |container, name| Some(self.child(container, name)?.value))
    }

    /// Of two equal keys the later holds, as it does for the agents.
    fn child(&self, container: Range<usize>, name: &str) -> Option<Child> {
        self.children(container).into_iter().rfind(|child| child.name == name)
    }

    fn children(&self, container: Range<usize>) -> Vec<Child> {
        let Some(mut rest) = self.inside(container.clone()) else { return Vec::new() };
        let mut next = || {
            let text = self.strict[rest.clone()].trim_start_matches([' ', '\t', '\r', '\n', ',', ':']);
            let start = rest.end - text.len();
            let mut values = Deserializer::from_str(text).into_iter::<IgnoredAny>();
            values.next()?.ok()?;
            rest.start = start + values.byte_offset();
            Some(start..rest.start)
        };
        let is_object = self.strict[container].starts_with('{');
        let mut children = Vec::new();
        while let Some(first) = next() {
            let start = first.start;
            let (name, value) = if is_object {
                (serde_json::from_str(&self.strict[first]).unwrap_or_default(), next())
            } else {
                (children.len().to_string(), Some(first))
            };
            children.extend(value.map(|value| Child { name, start, value }));
        }
        children
    }

    /// Writes `label` and `value` as the last child, laid out like those before it.
    fn append(&mut self, container: Range<usize>, label: &str, value: &Value) {
        let close = container.end - 1;
        let last = self.children(container.clone()).pop();
        if let Some(last) = last.as_ref().filter(|_| !self.text[container.clone()].contains('\n')) {
            self.splice(last.value.end..last.value.end, &format!(", {label}{value}"));
            return;
        }
        let newline = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        let unit = self.text.lines().map(indentation).find(|indent| !indent.is_empty()).unwrap_or("  ");
        let line_start = |at: usize| {
            let line = self.text[..at].rsplit('\n').next().unwrap_or("");
            format!("{newline}{}", indentation(line))
        };
        let outer = line_start(container.start);
        let inner = last.as_ref().map_or_else(|| format!("{outer}{unit}"), |last| line_start(last.start));
        let mut entry = format!("{inner}{label}{}", pretty(value, unit).replace('\n', &inner));

        // After any comment, so that the comment stays with the line that it is about.
        let at = self.text[..close].trim_end().len();
        let mut needs_comma = None;
        match last {
            Some(last) if without_comments(&self.text[last.value.end..close]).contains(',') => {
                entry.push(',')
            }
            Some(last) => needs_comma = Some(last.value.end),
            None if self.text[at..close].contains('\n') => {}
            None => entry += &outer,
        }
        self.splice(at..at, &entry);
        if let Some(end) = needs_comma {
            self.splice(end..end, ",");
        }
    }

    fn splice(&mut self, range: Range<usize>, with: &str) {
        self.text.replace_range(range, with);
        self.strict = strict_json(&self.text);
    }
}

fn indentation(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

fn pretty(value: &Value, unit: &str) -> String {
    let mut bytes = Vec::new();
    let mut serializer =
        Serializer::with_formatter(&mut bytes, PrettyFormatter::with_indent(unit.as_bytes()));
    value.serialize(&mut serializer).expect("a value can always be written to memory");
    String::from_utf8_lossy(&bytes).into_owned()
}

/// `text` with spaces in place of its byte order mark, its comments and its trailing commas.
pub fn strict_json(text: &str) -> String {
    let trailing_comma = |rest: &str| {
        usize::from(rest.strip_prefix(',').is_some_and(|after| after.trim_start().starts_with(['}', ']'])))
    };
    blank(&without_comments(text), trailing_comma)
}

fn without_comments(text: &str) -> String {
    blank(text, |rest| {
        if rest.starts_with("//") {
            rest.find(['\r', '\n']).unwrap_or(rest.len())
        } else if let Some(comment) = rest.strip_prefix("/*") {
            comment.find("*/").map_or(rest.len(), |end| end + 4)
        } else if rest.starts_with('\u{feff}') {
            '\u{feff}'.len_utf8()
        } else {
            0
        }
    })
}

/// At each place outside strings, overwrites as many bytes as `length` says. Offsets and lines stay.
fn blank(text: &str, length: impl Fn(&str) -> usize) -> String {
    let mut result = String::with_capacity(text.len());
    let (mut in_string, mut escaped) = (false, false);
    while let Some(next) = text[result.len()..].chars().next() {
        let rest = &text[result.len()..];
        let count = if in_string { 0 } else { length(rest) };
        if count > 0 {
            result.extend(rest.bytes().take(count).map(|byte| if byte == b'\n' { '\n' } else { ' ' }));
            continue;
        }
        in_string ^= next == '"' && !escaped;
        escaped = in_string && next == '\\' && !escaped;
        result.push(next);
    }
    result
}

#[cfg(test)]
mod tests {
    use super::*;

    fn without(text: &str, key: &str) -> String {
        Document::edit(text, |document| document.remove(&[key]).then_some(()).ok_or_else(String::new))
            .unwrap()
    }

    #[test]
    fn a_new_member_follows_the_layout_and_leaves_a_comment_on_its_line() {
        let text = "{\r\n\t\"a\": 1 // é\r\n}";
        let edited = Document::edit(text, |document| document.set(&["b", "c"], json!(2))).unwrap();
        assert_eq!(edited, "{\r\n\t\"a\": 1, // é\r\n\t\"b\": {\r\n\t\t\"c\": 2\r\n\t}\r\n}");
    }

    #[test]
    fn removal_leaves_valid_json_wherever_the_member_stood() {
        let text = "{\n  \"a\": 1,\n  \"b\": [2], // note\n  \"c\": 3}";
        assert_eq!(without(text, "a"), "{\n  \"b\": [2], // note\n  \"c\": 3}");
        assert_eq!(without(text, "b"), "{\n  \"a\": 1, // note\n  \"c\": 3}");
        assert_eq!(without(text, "c"), "{\n  \"a\": 1,\n  \"b\": [2] // note\n  }");
    }

    #[test]
    fn strings_that_look_like_comments_or_commas_stay() {
        let text = r#"{"a": "\\", "url": "http://x/*,]\"//"}"#;
        assert_eq!(strict_json(text), text);
    }

    #[test]
    fn broken_json_is_refused_with_its_line() {
        let error = Document::edit("{\n/* a\nb */\n\"a\" 1}", |_| Ok(())).unwrap_err();
        assert!(error.contains("line 4"), "{error}");
    }
}
