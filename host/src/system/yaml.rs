//! Parses YAML from outside, within limits that keep time and memory in proportion to the text.

use std::cell::Cell;
use std::fmt;

use serde::de::{self, DeserializeOwned, DeserializeSeed, Deserializer, VariantAccess, Visitor};

use super::clip_lines;

/// The parser's work for each token grows with the number of open brackets.
const MAX_BRACKETS: usize = 4096;
/// The largest size of a document after its aliases are expanded, counted as its bytes of text plus
/// `VALUE_BYTES` for each value.
const MAX_EXPANDED_BYTES: usize = 4 << 20;
const VALUE_BYTES: usize = 16;

#[derive(Debug, thiserror::Error)]
pub enum YamlError {
    #[error("it has more than {MAX_BRACKETS} `[` and `{{`, which is the limit")]
    Brackets,
    #[error("with its aliases written out it is over {} MiB, which is the limit", MAX_EXPANDED_BYTES >> 20)]
    Expansion,
    #[error("{}", clip_lines(.0))]
    Syntax(#[from] serde_norway::Error),
}

pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T, YamlError> {
    if text.matches(['[', '{']).count() > MAX_BRACKETS {
        return Err(YamlError::Brackets);
    }
    let used = Cell::new(0);
    let measured = Measure(&used).deserialize(serde_norway::Deserializer::from_str(text));
    if used.get() > MAX_EXPANDED_BYTES {
        return Err(YamlError::Expansion);
    }
    measured?;
    Ok(serde_norway::from_str(text)?)
}

/// Walks a document without keeping any of it, and stops when it passes the limit.
#[derive(Clone, Copy)]
struct Measure<'a>(&'a Cell<usize>);

impl Measure<'_> {
    fn add<E: de::Error>(self, bytes: usize) -> Result<(), E> {
        self.0.set(self.0.get() + bytes);
        if self.0.get() > MAX_EXPANDED_BYTES { Err(E::custom("too large")) } else { Ok(()) }
    }
}

impl<'de> DeserializeSeed<'de> for Measure<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        self.add(VALUE_BYTES)?;
        deserializer.deserialize_any(self)
    }
}

macro_rules! accept {
    ($($method:ident($($value:ty)?)),*) => {
        $(fn $method<E: de::Error>(self $(, _: $value)?) -> Result<(), E> { Ok(()) })*
    };
}

impl<'de> Visitor<'de> for Measure<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any YAML value")
    }

    accept!(visit_unit(), visit_none(), visit_bool(bool), visit_f64(f64));
    accept!(visit_i64(i64), visit_u64(u64), visit_i128(i128), visit_u128(u128));

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        self.add(text.len())
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(self)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        while entries.next_entry_seed(self, self)?.is_some() {}
        Ok(())
    }

    /// A value with a `!tag`.
    fn visit_enum<A: de::EnumAccess<'de>>(self, tagged: A) -> Result<(), A::Error> {
        tagged.variant_seed(self)?.1.newtype_variant_seed(self)
    }
}

#[cfg(test)]
mod tests {
    use serde_norway::Value;

    use super::*;

    #[test]
    fn ordinary_aliases_and_tags_are_read() {
        let value: Value = parse("a: &x [1, 2.5, ~, true]\nb: *x\nc: !tag {d: e}").unwrap();
        assert_eq!(value["a"], value["b"]);
        assert_eq!(parse::<Value>("").unwrap(), Value::Null);
    }

    #[test]
    fn deep_brackets_and_multiplying_aliases_are_refused() {
        assert!(matches!(parse::<Value>(&"[".repeat(250_000)), Err(YamlError::Brackets)));
        let text = format!("a: &a [{}]\nb: [{}]", "1,".repeat(4000), "*a,".repeat(2500));
        assert!(matches!(parse::<Value>(&text), Err(YamlError::Expansion)));
        let text = format!("a: &a {}\nb: [{}]", "x".repeat(8000), "*a,".repeat(2500));
        assert!(matches!(parse::<Value>(&text), Err(YamlError::Expansion)));
    }
}
