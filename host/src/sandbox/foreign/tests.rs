//! Random WIT types and values, sent through a real component that echoes them.

use std::collections::HashSet;

use fastrand::Rng;
use serde_json::{Value, json};
use wasmtime::Engine;
use wasmtime::component::Linker;

use super::*;

const SCALARS: [&str; 13] =
    ["bool", "s8", "u8", "s16", "u16", "s32", "u32", "s64", "u64", "f32", "f64", "char", "string"];
const COMPOUNDS: [&str; 8] = ["list", "tuple", "record", "variant", "enum", "flags", "option", "result"];

/// A WIT type: its kind, and the two types that a compound may hold.
struct Shape(&'static str, Vec<Shape>);

impl Shape {
    fn random(rng: &mut Rng, depth: u32) -> Self {
        if depth == 0 || rng.u8(..4) == 0 {
            return Self(rng.choice(SCALARS).unwrap(), Vec::new());
        }
        Self(rng.choice(COMPOUNDS).unwrap(), vec![Self::random(rng, depth - 1), Self::random(rng, depth - 1)])
    }

    /// Appends its definitions, and gives the name to use it by.
    fn define(&self, lines: &mut Vec<String>) -> String {
        let [a, b] = &self.1[..] else { return self.0.into() };
        let (a, b) = (a.define(lines), b.define(lines));
        let body = match self.0 {
            "list" | "option" => a,
            "tuple" => format!("{a} {b}"),
            "record" => format!(r#"(field "first-one" {a}) (field "second" {b})"#),
            "variant" => format!(r#"(case "bare") (case "full" {a})"#),
            "result" => format!("{a} (error {b})"),
            _ => r#""red" "dark-blue""#.into(),
        };
        let id = lines.len();
        lines.push(format!("(type $d{id} ({} {body}))", self.0));
        if !matches!(self.0, "record" | "variant" | "enum" | "flags") {
            return format!("$d{id}");
        }
        lines.push(format!(r#"(import "t{id}" (type $t{id} (eq $d{id})))"#));
        format!("$t{id}")
    }

    fn value(&self, rng: &mut Rng, seen: &mut HashSet<&'static str>) -> Value {
        seen.insert(self.0);
        let (coin, count) = (rng.bool(), rng.usize(..3));
        let mut inner = |index: usize| self.1[index].value(rng, seen);
        match self.0 {
            "list" => Value::Array((0..count).map(|_| inner(0)).collect()),
            "tuple" => json!([inner(0), inner(1)]),
            "record" => json!({ "first-one": inner(0), "second": inner(1) }),
            "variant" if coin => json!({ "tag": "bare" }),
            "variant" => json!({ "tag": "full", "val": inner(0) }),
            "option" if coin => Value::Null,
            "option" if self.1[0].0 == "option" => json!({ "some": inner(0) }),
            "option" => inner(0),
            "result" if coin => json!({ "ok": inner(0) }),
            "result" => json!({ "err": inner(1) }),
            "enum" => Value::from(if coin { "red" } else { "dark-blue" }),
            "flags" => Value::from(["red", "dark-blue"][..count].to_vec()),
            "bool" => coin.into(),
            "s8" => rng.i8(..).into(),
            "u8" => rng.u8(..).into(),
            "s16" => rng.i16(..).into(),
            "u16" => rng.u16(..).into(),
            "s32" => rng.i32(..).into(),
            "u32" => rng.u32(..).into(),
            "s64" => rng.i64(..).into(),
            "u64" => rng.u64(..).into(),
            "f32" | "f64" => (f64::from(rng.i16(..)) / 100.0).into(),
            "char" => rng.char(..).to_string().into(),
            _ => (0..count * 3).map(|_| rng.char(..)).collect::<String>().into(),
        }
    }
}

/// A component with these definitions, whose `echo` takes and returns a list of `item`.
fn echo(definitions: &str, item: &str) -> Vec<u8> {
    let text = format!(
        r#"(component
        {definitions}
        (core module $m
            (memory (export "memory") 4)
            (global $free (mut i32) (i32.const 8))
            (func (export "realloc") (param i32 i32 i32 i32) (result i32)
                (global.get $free)
                (global.set $free (i32.and (i32.const -8)
                    (i32.add (global.get $free) (i32.add (local.get 3) (i32.const 7))))))
            (func (export "echo") (param i32 i32) (result i32)
                (i32.store (i32.const 0) (local.get 0))
                (i32.store (i32.const 4) (local.get 1))
                (i32.const 0)))
        (core instance $i (instantiate $m))
        (alias core export $i "memory" (core memory $memory))
        (alias core export $i "realloc" (core func $realloc))
        (alias core export $i "echo" (core func $lowered))
        (type $items (list {item}))
        (func $echo (param "items" $items) (result $items)
            (canon lift (core func $lowered) (memory $memory) (realloc $realloc)))
        (export "echo" (func $echo)))"#
    );
    wat::parse_str(text).unwrap()
}

async fn call_echo(engine: &Engine, bytes: &[u8], args: &Value) -> Result<String, String> {
    let component = Component::new(engine, bytes).unwrap();
    let mut store = Store::new(engine, ());
    let instance = Linker::<()>::new(engine).instantiate_async(&mut store, &component).await.unwrap();
    call(&mut store, &component, &instance, "echo", args).await.unwrap()
}

#[tokio::test]
async fn every_value_type_fits_its_schema_and_comes_back_unchanged() {
    let engine = Engine::default();
    let mut seen = HashSet::new();
    for seed in 0..120 {
        let mut rng = Rng::with_seed(seed);
        let shape = Shape::random(&mut rng, 3);
        let mut lines = Vec::new();
        let item = shape.define(&mut lines);
        let bytes = echo(&lines.join("\n"), &item);
        let items: Vec<_> = (0..20).map(|_| shape.value(&mut rng, &mut seen)).collect();
        let args = json!({ "items": items });
        let (tools, _) = describe(&bytes).unwrap();
        assert!(
            jsonschema::is_valid(&tools[0].schema, &args),
            "seed {seed}: {args} against {}",
            tools[0].schema
        );
        assert_eq!(call_echo(&engine, &bytes, &args).await, Ok(args["items"].to_string()), "seed {seed}");
    }
    assert_eq!(seen.len(), SCALARS.len() + COMPOUNDS.len());
}

#[tokio::test]
async fn a_wrong_argument_is_named_by_its_path() {
    let result = call_echo(&Engine::default(), &echo("", "u8"), &json!({ "items": [1.0, 256] })).await;
    assert_eq!(result, Err("the argument `items.1` must be an integer that fits u8".into()));
}

#[test]
fn numbers_that_json_lacks_become_strings() {
    let list = Val::List(vec![Val::Float32(f32::NAN), Val::Float64(f64::NEG_INFINITY)]);
    assert_eq!(values::to_json(list), json!(["NaN", "-inf"]));
}

#[test]
fn a_type_that_doubles_at_each_level_is_skipped_with_a_note() {
    let levels: Vec<_> = (1..=12).map(|n| format!("(type $d{n} (tuple $d{0} $d{0}))", n - 1)).collect();
    let (tools, notes) =
        describe(&echo(&format!("(type $d0 (list u8)) {}", levels.join(" ")), "$d12")).unwrap();
    assert!(tools.is_empty());
    assert!(notes[0].contains("2000 parts"), "{notes:?}");
}

#[test]
fn docs_that_name_the_authors_world_describe_the_tool() {
    let mut bytes = echo("", "u8");
    let docs = br#"{"worlds":{"mine":{"funcs":{"echo":{"docs":"Says it again."}}}}}"#;
    let section = [b"\x0cpackage-docs\x01".as_slice(), docs.as_slice()].concat();
    bytes.extend([0, u8::try_from(section.len()).unwrap()]);
    bytes.extend(section);
    assert_eq!(describe(&bytes).unwrap().0[0].description, "Says it again.");
}

#[test]
fn names_are_valid_and_unique_in_any_order() {
    let export = |interface: &str, function: &str| Export {
        interface: Some(interface.into()),
        function: function.into(),
    };
    let long = "x".repeat(70);
    let mut exports = [
        export("b:b/clock@1.0.0", "now"),
        export("a:a/clock", "now"),
        export("c", &long),
        export("d:d/c", &long),
    ];
    let names = tool_names(&exports);
    assert_eq!(names[..2], ["clock_now_2", "clock_now"]);
    assert!(names[2] != names[3] && names.iter().all(|name| name.len() <= 64));
    exports.reverse();
    assert!(tool_names(&exports).iter().eq(names.iter().rev()));
}

#[test]
fn a_function_with_a_resource_is_skipped_with_a_note() {
    let bytes = echo(r#"(import "cursor" (type $r (sub resource))) (type $owned (own $r))"#, "$owned");
    let (tools, notes) = describe(&bytes).unwrap();
    assert!(tools.is_empty());
    assert!(notes[0].contains("`echo`") && notes[0].contains("resource"), "{notes:?}");
}
