//! WIT values to and from JSON, in the shapes that `schema.rs` describes.

use serde_json::{Value, json};
use wasmtime::component::{Type, Val};

use crate::system::quantity;

/// A JSON value that does not fit its WIT type.
#[derive(Debug, thiserror::Error)]
#[error("the argument `{}` must be {expected}", path.trim_start_matches('.'))]
pub struct Mismatch {
    path: String,
    expected: String,
}

impl Mismatch {
    fn new(expected: impl Into<String>) -> Self {
        Self { path: String::new(), expected: expected.into() }
    }

    fn inside(mut self, step: impl std::fmt::Display) -> Self {
        self.path = format!(".{step}{}", self.path);
        self
    }
}

/// Parameters, or a record's fields, from an object. An absent key counts as null.
pub fn fields<'a>(
    types: impl Iterator<Item = (&'a str, Type)>,
    object: &Value,
) -> Result<Vec<(String, Val)>, Mismatch> {
    if !object.is_object() {
        return Err(Mismatch::new("an object"));
    }
    types.map(|(name, ty)| member(&ty, object, name).map(|value| (name.to_owned(), value))).collect()
}

fn member(ty: &Type, object: &Value, name: &str) -> Result<Val, Mismatch> {
    from_json(ty, &object[name]).map_err(|mismatch| mismatch.inside(name))
}

fn payload(ty: Option<Type>, object: &Value, name: &str) -> Result<Option<Box<Val>>, Mismatch> {
    ty.map(|ty| member(&ty, object, name).map(Box::new)).transpose()
}

fn items(types: impl Iterator<Item = Type>, values: &[Value]) -> Result<Vec<Val>, Mismatch> {
    let pairs = types.zip(values).enumerate();
    pairs
        .map(|(index, (ty, value))| from_json(&ty, value).map_err(|mismatch| mismatch.inside(index)))
        .collect()
}

fn from_json(ty: &Type, value: &Value) -> Result<Val, Mismatch> {
    let array = || value.as_array().ok_or_else(|| Mismatch::new("an array"));
    let string = || value.as_str().ok_or_else(|| Mismatch::new("a string"));
    let number = || value.as_f64().ok_or_else(|| Mismatch::new("a number"));
    Ok(match ty {
        Type::Bool => Val::Bool(value.as_bool().ok_or_else(|| Mismatch::new("true or false"))?),
        Type::S8 => Val::S8(integer(value, "s8")?),
        Type::U8 => Val::U8(integer(value, "u8")?),
        Type::S16 => Val::S16(integer(value, "s16")?),
        Type::U16 => Val::U16(integer(value, "u16")?),
        Type::S32 => Val::S32(integer(value, "s32")?),
        Type::U32 => Val::U32(integer(value, "u32")?),
        Type::S64 => Val::S64(integer(value, "s64")?),
        Type::U64 => Val::U64(integer(value, "u64")?),
        Type::Float32 => {
            let narrow = Some(number()? as f32).filter(|narrow| narrow.is_finite());
            Val::Float32(narrow.ok_or_else(|| Mismatch::new("a number that fits f32"))?)
        }
        Type::Float64 => Val::Float64(number()?),
        Type::Char => Val::Char(string()?.parse().map_err(|_| Mismatch::new("one character"))?),
        Type::String => Val::String(string()?.into()),
        Type::List(list) => Val::List(items(std::iter::repeat(list.ty()), array()?)?),
        Type::Tuple(tuple) if array()?.len() == tuple.types().len() => {
            Val::Tuple(items(tuple.types(), array()?)?)
        }
        Type::Tuple(tuple) => {
            return Err(Mismatch::new(format!("an array of {}", quantity(tuple.types().len(), "item"))));
        }
        Type::Record(record) => {
            Val::Record(fields(record.fields().map(|field| (field.name, field.ty)), value)?)
        }
        Type::Enum(names) => Val::Enum(one_of(names.names(), value)?),
        Type::Flags(names) => {
            Val::Flags(array()?.iter().map(|flag| one_of(names.names(), flag)).collect::<Result<_, _>>()?)
        }
        Type::Variant(variant) => {
            let tag = one_of(variant.cases().map(|case| case.name), &value["tag"])
                .map_err(|mismatch| mismatch.inside("tag"))?;
            let ty = variant.cases().find(|case| case.name == tag).and_then(|case| case.ty);
            Val::Variant(tag, payload(ty, value, "val")?)
        }
        Type::Option(_) if value.is_null() => Val::Option(None),
        Type::Option(option) => Val::Option(Some(Box::new(match option.ty() {
            inner @ Type::Option(_) if value.get("some").is_some() => member(&inner, value, "some")?,
            Type::Option(_) => return Err(Mismatch::new("null or an object with `some`")),
            inner => from_json(&inner, value)?,
        }))),
        Type::Result(result) => Val::Result(match (value.get("ok"), value.get("err")) {
            (Some(_), None) => Ok(payload(result.ok(), value, "ok")?),
            (None, Some(_)) => Err(payload(result.err(), value, "err")?),
            _ => return Err(Mismatch::new("an object with either `ok` or `err`")),
        }),
        _ => return Err(Mismatch::new("of a type that JSON cannot hold")),
    })
}

/// JSON Schema takes `2.0` for an integer, so this does too, as far as a float is exact.
fn integer<N: TryFrom<i128>>(value: &Value, name: &str) -> Result<N, Mismatch> {
    let exact = value.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < 2f64.powi(53));
    let wide = value
        .as_i64()
        .map(i128::from)
        .or(value.as_u64().map(i128::from))
        .or(exact.map(|float| float as i128));
    wide.and_then(|wide| N::try_from(wide).ok())
        .ok_or_else(|| Mismatch::new(format!("an integer that fits {name}")))
}

fn one_of<'a>(names: impl Iterator<Item = &'a str>, value: &Value) -> Result<String, Mismatch> {
    let names: Vec<_> = names.collect();
    let found = value.as_str().filter(|name| names.contains(name));
    found.map(str::to_owned).ok_or_else(|| Mismatch::new(format!("one of: {}", names.join(", "))))
}

pub fn to_json(value: Val) -> Value {
    let or_null = |payload: Option<Box<Val>>| payload.map_or(Value::Null, |value| to_json(*value));
    match value {
        Val::Bool(value) => value.into(),
        Val::S8(value) => value.into(),
        Val::U8(value) => value.into(),
        Val::S16(value) => value.into(),
        Val::U16(value) => value.into(),
        Val::S32(value) => value.into(),
        Val::U32(value) => value.into(),
        Val::S64(value) => value.into(),
        Val::U64(value) => value.into(),
        // By way of its shortest text, so that 0.1 is not shown as 0.10000000149011612.
        Val::Float32(value) => float(value.to_string().parse().unwrap_or(f64::from(value))),
        Val::Float64(value) => float(value),
        Val::Char(value) => value.to_string().into(),
        Val::String(text) | Val::Enum(text) => text.into(),
        Val::Flags(names) => names.into(),
        Val::List(items) | Val::Tuple(items) => Value::Array(items.into_iter().map(to_json).collect()),
        Val::Record(fields) => {
            Value::Object(fields.into_iter().map(|(name, value)| (name, to_json(value))).collect())
        }
        Val::Variant(tag, None) => json!({ "tag": tag }),
        Val::Variant(tag, value) => json!({ "tag": tag, "val": or_null(value) }),
        // Null alone could not tell `none` from `some(none)`.
        Val::Option(Some(inner)) if matches!(*inner, Val::Option(_)) => json!({ "some": to_json(*inner) }),
        Val::Option(value) => or_null(value),
        Val::Result(Ok(value)) => json!({ "ok": or_null(value) }),
        Val::Result(Err(value)) => json!({ "err": or_null(value) }),
        // A function that returns anything else is never a tool.
        _ => Value::Null,
    }
}

/// JSON has no number for NaN and the infinities, so they become strings.
fn float(value: f64) -> Value {
    if value.is_finite() { value.into() } else { value.to_string().into() }
}
