//! JSON Schemas from WIT types. `values.rs` reads and writes the same shapes.

use serde_json::{Map, Value, json};
use wit_parser::{Function, Resolve, Type, TypeDefKind};

pub const RESOURCE: &str = "it takes or returns a resource, which JSON cannot hold";
const UNSUPPORTED: &str = "it uses a stream, a future, a map or another type beyond WASI 0.2";
const TOO_LARGE: &str = "its types have over 2000 parts, or nest over 24 deep";
/// A type may use another many times, so a small component could otherwise yield a huge schema.
const MAX_PARTS: usize = 2000;
const MAX_DEPTH: usize = 24;

/// A schema, or why there is none.
type Schema = Result<Value, &'static str>;

/// The schema of a function's arguments, provided that its result can be JSON too.
pub fn of_function(resolve: &Resolve, function: &Function) -> Schema {
    let mut builder = Builder { resolve, parts: 0, depth: 0 };
    if let Some(result) = function.result {
        builder.of(result)?;
    }
    builder.fields(function.params.iter().map(|param| (param.name.as_str(), param.ty)))
}

struct Builder<'a> {
    resolve: &'a Resolve,
    parts: usize,
    depth: usize,
}

impl Builder<'_> {
    fn of(&mut self, ty: Type) -> Schema {
        self.count(1)?;
        let integer =
            |minimum: i64, maximum: i64| json!({ "type": "integer", "minimum": minimum, "maximum": maximum });
        Ok(match ty {
            Type::Bool => json!({ "type": "boolean" }),
            Type::U8 => integer(0, u8::MAX.into()),
            Type::U16 => integer(0, u16::MAX.into()),
            Type::U32 => integer(0, u32::MAX.into()),
            Type::U64 => json!({ "type": "integer", "minimum": 0 }),
            Type::S8 => integer(i8::MIN.into(), i8::MAX.into()),
            Type::S16 => integer(i16::MIN.into(), i16::MAX.into()),
            Type::S32 => integer(i32::MIN.into(), i32::MAX.into()),
            Type::S64 => json!({ "type": "integer" }),
            Type::F32 | Type::F64 => json!({ "type": "number" }),
            Type::Char => json!({ "type": "string", "minLength": 1, "maxLength": 1 }),
            Type::String => json!({ "type": "string" }),
            Type::ErrorContext => return Err(UNSUPPORTED),
            Type::Id(id) => {
                let resolve = self.resolve;
                self.depth += 1;
                let schema = self.compound(&resolve.types[id].kind)?;
                self.depth -= 1;
                schema
            }
        })
    }

    fn count(&mut self, parts: usize) -> Result<(), &'static str> {
        self.parts += parts;
        if self.parts > MAX_PARTS || self.depth > MAX_DEPTH { Err(TOO_LARGE) } else { Ok(()) }
    }

    fn compound(&mut self, kind: &TypeDefKind) -> Schema {
        match kind {
            TypeDefKind::Type(ty) => self.of(*ty),
            TypeDefKind::List(item) => Ok(json!({ "type": "array", "items": self.of(*item)? })),
            TypeDefKind::Record(record) => {
                self.fields(record.fields.iter().map(|field| (field.name.as_str(), field.ty)))
            }
            TypeDefKind::Tuple(tuple) => {
                let items = tuple.types.iter().map(|ty| self.of(*ty)).collect::<Result<Vec<_>, _>>()?;
                // Some providers refuse an array schema without `items`.
                Ok(
                    json!({ "type": "array", "prefixItems": items, "items": {}, "minItems": items.len(), "maxItems": items.len() }),
                )
            }
            TypeDefKind::Enum(names) => {
                self.one_of(names.cases.iter().map(|case| case.name.as_str()).collect())
            }
            TypeDefKind::Flags(names) => {
                let flag = self.one_of(names.flags.iter().map(|flag| flag.name.as_str()).collect())?;
                Ok(json!({ "type": "array", "items": flag }))
            }
            TypeDefKind::Variant(variant) => {
                let mut cases = Vec::new();
                for case in &variant.cases {
                    let mut fields = vec![("tag", self.one_of(vec![case.name.as_str()])?, true)];
                    if let Some(ty) = case.ty {
                        fields.push(("val", self.of(ty)?, !self.is_option(ty)));
                    }
                    cases.push(object(fields));
                }
                Ok(json!({ "anyOf": cases }))
            }
            TypeDefKind::Option(inner) => {
                let some = self.of(*inner)?;
                let some = if self.is_option(*inner) { object(vec![("some", some, true)]) } else { some };
                Ok(json!({ "anyOf": [some, { "type": "null" }] }))
            }
            TypeDefKind::Result(result) => {
                let mut cases = Vec::new();
                for (name, ty) in [("ok", result.ok), ("err", result.err)] {
                    let value = ty.map_or_else(|| Ok(json!({ "type": "null" })), |ty| self.of(ty))?;
                    cases.push(object(vec![(name, value, true)]));
                }
                Ok(json!({ "anyOf": cases }))
            }
            TypeDefKind::Resource | TypeDefKind::Handle(_) => Err(RESOURCE),
            _ => Err(UNSUPPORTED),
        }
    }

    fn one_of(&mut self, names: Vec<&str>) -> Schema {
        self.count(names.len())?;
        Ok(json!({ "type": "string", "enum": names }))
    }

    fn fields<'n>(&mut self, fields: impl Iterator<Item = (&'n str, Type)>) -> Schema {
        let mut described = Vec::new();
        for (name, ty) in fields {
            described.push((name, self.of(ty)?, !self.is_option(ty)));
        }
        Ok(object(described))
    }

    fn is_option(&self, ty: Type) -> bool {
        let Type::Id(id) = ty else { return false };
        match &self.resolve.types[id].kind {
            TypeDefKind::Type(alias) => self.is_option(*alias),
            kind => matches!(kind, TypeDefKind::Option(_)),
        }
    }
}

/// Each field has a name, a schema, and whether it is required.
fn object(fields: Vec<(&str, Value, bool)>) -> Value {
    let required: Vec<&str> = fields.iter().filter(|field| field.2).map(|field| field.0).collect();
    let properties: Map<String, Value> =
        fields.into_iter().map(|(name, schema, _)| (name.to_owned(), schema)).collect();
    json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
}
