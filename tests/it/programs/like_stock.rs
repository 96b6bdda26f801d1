//! Seeded sequences of file operations give the same results and files as on stock `wasmtime-wasi`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;
use wasmtime::component::ResourceTable;
use wasmtime::{Engine, Store};
use wasmtime_wasi::p2::bindings::sync::Command;
use wasmtime_wasi::p2::pipe::MemoryOutputPipe;
use wasmtime_wasi::{FsPerms, WasiCtx, WasiCtxBuilder, WasiCtxView, WasiView};

use super::{Form, steps};

const PATHS: [&str; 9] = ["a", "b", "c", "d", "e", "d/a", "d/e", "e/a", "d/e/b"];
const FLAGS: [&str; 14] =
    ["r", "r", "w", "rw", "rw", "wc", "rwc", "rwc", "wct", "rwt", "rwcx", "wa", "rwca", "rwcta"];
const STEPS: usize = 120;

fn sequence(random: &mut fastrand::Rng) -> Vec<String> {
    let step = |index| {
        let (slot, number) = (random.usize(..3), random.usize(..12));
        let [path, other] = [(); 2].map(|()| PATHS[random.usize(..PATHS.len())]);
        match random.usize(..26) {
            0..5 => format!("open {slot} {path} {}", FLAGS[random.usize(..FLAGS.len())]),
            5..9 => format!("write {slot} <{index}>"),
            9 => format!("pwrite {slot} ({index}) {number}"),
            10 => format!("read {slot} {}", number + 1),
            11 | 12 => format!("pread {slot} 200 {}", number / 6),
            13 => format!("seek {slot} {} {}", number as i64 - 3, random.usize(..3)),
            14 => format!("truncate {slot} {number}"),
            15 => format!("fstat {slot}"),
            16 => format!("close {slot}"),
            17 | 18 => format!("rename {path} {other}"),
            19 => format!("unlink {path}"),
            20 => format!("mkdir {path}"),
            21 => format!("rmdir {path}"),
            22 => format!("list {}", if random.bool() { "." } else { path }),
            23 => format!("stat {path}{}", if number == 0 { "/" } else { "" }),
            _ => format!("put {path} {} [{index}]", ["wca", "wc", "wct"][number % 3]),
        }
    };
    (0..STEPS).map(step).collect()
}

fn fill(folder: &Path) {
    fs::read_dir(folder).unwrap().flatten().for_each(|entry| {
        fs::remove_file(entry.path()).or_else(|_| fs::remove_dir_all(entry.path())).unwrap()
    });
    fs::create_dir(folder.join("d")).unwrap();
    for name in ["a", "b", "d/a"] {
        fs::write(folder.join(name), format!("first {name}")).unwrap();
    }
}

/// Each path below a folder, with a file's content.
fn tree(folder: &Path) -> BTreeMap<PathBuf, Option<String>> {
    let entries = ignore::WalkBuilder::new(folder).standard_filters(false).build().flatten();
    entries
        .map(|entry| {
            (entry.path().strip_prefix(folder).unwrap().into(), fs::read_to_string(entry.path()).ok())
        })
        .collect()
}

struct Stock(WasiCtx, ResourceTable);

impl WasiView for Stock {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.0, table: &mut self.1 }
    }
}

/// Runs the program on wasmtime's own WASI.
fn stock_runner(form: Form) -> Box<dyn Fn(&mut WasiCtxBuilder)> {
    let engine = Engine::default();
    if let Form::Module = form {
        let mut linker = wasmtime::Linker::new(&engine);
        wasmtime_wasi::p1::add_to_linker_sync(&mut linker, |wasi| wasi).unwrap();
        let module = wasmtime::Module::new(&engine, form.program()).unwrap();
        return Box::new(move |wasi| {
            let mut store = Store::new(&engine, wasi.build_p1());
            let instance = linker.instantiate(&mut store, &module).unwrap();
            instance.get_typed_func::<(), ()>(&mut store, "_start").unwrap().call(&mut store, ()).unwrap();
        });
    }
    let mut linker = wasmtime::component::Linker::new(&engine);
    wasmtime_wasi::p2::add_to_linker_sync(&mut linker).unwrap();
    let component = wasmtime::component::Component::new(&engine, form.program()).unwrap();
    Box::new(move |wasi| {
        let mut store = Store::new(&engine, Stock(wasi.build(), ResourceTable::new()));
        let command = Command::instantiate(&mut store, &component, &linker).unwrap();
        command.wasi_cli_run().call_run(&mut store).unwrap().unwrap();
    })
}

fn check(form: Form) {
    let (world, run_on_stock) = (form.installed("grants = ['write:.']"), stock_runner(form));
    let stock = tempfile::tempdir().unwrap();
    let rounds = std::env::var("COFFERDAM_TEST_ROUNDS").map_or(25, |rounds| rounds.parse().unwrap());
    for seed in 0..rounds {
        let sequence = sequence(&mut fastrand::Rng::with_seed(seed));
        [&world.workspace, stock.path()].into_iter().for_each(fill);
        let before = tree(&world.workspace);

        let (mut wasi, printed) = (WasiCtx::builder(), MemoryOutputPipe::new(1 << 20));
        wasi.arg("plain").args(&sequence).stdout(printed.clone()).allow_blocking_current_thread(true);
        run_on_stock(wasi.preopened_dir(stock.path(), ".", FsPerms::ReadWrite).unwrap());
        let wanted = String::from_utf8(printed.contents().into()).unwrap();

        world.config("output.enabled = false");
        let got = steps(
            &world,
            json!({ "write": ["."] }),
            &sequence.iter().map(String::as_str).collect::<Vec<_>>(),
        );
        assert_eq!(got.len(), STEPS);
        for (index, (got, wanted)) in got.iter().zip(wanted.lines()).enumerate() {
            assert_eq!(got, wanted, "{form:?}, seed {seed}, the last of {:?}", &sequence[..=index]);
        }
        assert_eq!(tree(&world.workspace), tree(stock.path()), "{form:?}, seed {seed}");
        world.run(["undo"]).ok();
        assert_eq!(tree(&world.workspace), before, "{form:?}, seed {seed}, after undo");
    }
}

#[test]
fn module_meets_the_same_file_system() {
    check(Form::Module);
}

#[test]
fn component_meets_the_same_file_system() {
    check(Form::Component);
}
