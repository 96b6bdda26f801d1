//! Programs from npm and PyPI packages, fetched by the real `npm` and `pip` from a registry on loopback.

use std::collections::HashMap;
use std::io::{Cursor, Write};
use std::sync::{Arc, Mutex};

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use tar::EntryType;

use super::sample::{digest, put, ran};
use crate::programs::{Form, steps};
use crate::support::http::{HttpServer, Response};
use crate::support::*;

#[derive(Clone)]
enum Entry {
    File(Vec<u8>),
    Link(String),
    /// Claims this size, and holds nothing.
    Huge(u64),
}

type Entries = Vec<(&'static str, Entry)>;

/// The test program as a stranger would ship it, with no manifest.
fn program() -> Vec<u8> {
    let (mut bytes, section) = (Form::Module.program(), b"cofferdam:manifest");
    let at = bytes.windows(section.len()).rposition(|part| part == section).unwrap();
    bytes[at] = b'_';
    bytes
}

fn file(text: &str) -> Entry {
    Entry::File(text.into())
}

/// A registry for both ecosystems, with one package: `plain`.
struct Registry {
    server: HttpServer,
    files: Arc<Mutex<HashMap<String, Vec<u8>>>>,
}

impl Registry {
    fn start() -> Self {
        let files = Arc::<Mutex<HashMap<String, Vec<u8>>>>::default();
        let served = files.clone();
        let server = HttpServer::start(move |request| {
            let kind = if request.path.ends_with('/') { "text/html" } else { "application/octet-stream" };
            match served.lock().unwrap().get(&request.path) {
                Some(body) => Response::ok(body.clone()).header("content-type", kind),
                None => Response::new(404, "{}"),
            }
        });
        Self { server, files }
    }

    /// Makes `version` the only one in both ecosystems: the test program, and `more` beside it.
    fn publish(&self, version: &str, more: Entries) {
        let program = Entry::File(program());
        let scripts =
            json!({ "preinstall": "touch $MARK", "prepare": "touch $MARK", "prepack": "touch $MARK" });
        let manifest =
            json!({ "name": "plain", "version": version, "description": "Runs steps", "scripts": scripts });
        let own = [("package.json", file(&manifest.to_string())), ("plain.wasm", program.clone())];
        let archive = tarball(
            own.into_iter().chain(more.clone()).map(|(name, entry)| (format!("package/{name}"), entry)),
        );
        let mut release = manifest;
        release["dist"] = json!({ "tarball": self.server.url("/plain.tgz") });
        let listing =
            json!({ "name": "plain", "dist-tags": { "latest": version }, "versions": { version: release } });

        let about = format!("Metadata-Version: 2.1\nName: plain\nVersion: {version}\nSummary: Runs steps\n");
        let format = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n";
        let records = [("METADATA", file(&about)), ("WHEEL", file(format))];
        let records = records.map(|(name, entry)| (format!("plain-{version}.dist-info/{name}"), entry));
        let inside = [("plain.wasm", program)].into_iter().chain(more);
        let built = wheel(inside.map(|(name, entry)| (format!("plain/{name}"), entry)).chain(records));
        let name = format!("/plain-{version}-py3-none-any.whl");
        *self.files.lock().unwrap() = HashMap::from([
            ("/plain".into(), listing.to_string().into()),
            ("/plain.tgz".into(), archive),
            ("/simple/plain/".into(), format!("<a href='{name}'>{}</a>", &name[1..]).into()),
            (name, built),
        ]);
    }

    fn run(&self, world: &World, args: &[&str]) -> Ran {
        let home = tempfile::tempdir().unwrap();
        let mut command = world.command(args);
        command.env("npm_config_registry", self.server.url("/")).env("npm_config_cache", home.path());
        command.env("PIP_INDEX_URL", self.server.url("/simple")).env("PIP_CONFIG_FILE", "/dev/null");
        command.env("npm_config_update_notifier", "false").env("PIP_NO_CACHE_DIR", "1");
        ran(command.env("MARK", world.outside.join("ran")))
    }
}

fn tarball(entries: impl Iterator<Item = (String, Entry)>) -> Vec<u8> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (name, entry) in entries {
        let (mut header, mut content) = (tar::Header::new_gnu(), Vec::new());
        // The library would refuse a name that leads out.
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.set_mode(0o644);
        header.set_size(0);
        match entry {
            Entry::File(bytes) => {
                header.set_size(bytes.len() as u64);
                content = bytes;
            }
            Entry::Link(target) => {
                header.set_entry_type(EntryType::Symlink);
                header.set_link_name(target).unwrap();
            }
            Entry::Huge(size) => header.set_size(size),
        }
        header.set_cksum();
        archive.append(&header, &content[..]).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

fn wheel(entries: impl Iterator<Item = (String, Entry)>) -> Vec<u8> {
    let (mut archive, options) =
        (zip::ZipWriter::new(Cursor::new(Vec::new())), zip::write::SimpleFileOptions::default());
    let mut huge = None;
    for (name, entry) in entries {
        match entry {
            Entry::File(bytes) => {
                archive.start_file(name, options).unwrap();
                archive.write_all(&bytes).unwrap();
            }
            Entry::Link(target) => archive.add_symlink(name, target, options).unwrap(),
            Entry::Huge(size) => {
                archive.start_file(&name, options).unwrap();
                huge = Some((name, size as u32));
            }
        }
    }
    let mut bytes = archive.finish().unwrap().into_inner();
    if let Some((name, size)) = huge {
        // In the central directory, the size stands 22 bytes before the name.
        let at = bytes.windows(name.len()).rposition(|part| part == name.as_bytes()).unwrap() - 22;
        bytes[at..at + 4].copy_from_slice(&size.to_le_bytes());
    }
    bytes
}

fn sources() -> impl Iterator<Item = &'static str> {
    [("npm", "npm:plain"), ("pip", "pypi:plain")]
        .into_iter()
        .filter(|(tool, _)| available(tool))
        .map(|(_, source)| source)
}

fn data(world: &World) -> Vec<String> {
    steps(world, json!({}), &["cat /.package/data.txt"])
}

fn installed(world: &World) -> Value {
    world.run(["plugin", "inspect", "plain", "--json"]).ok().json()
}

#[test]
fn package_installs_with_read_only_data_and_runs_no_script_and_follows_no_link() {
    for source in sources() {
        let (registry, world) = (Registry::start(), World::new());
        let private = put(&world, "private.txt", "private");
        let out = Entry::Link(world.outside.to_str().unwrap().into());
        let links = [("link", Entry::Link(private)), ("out", out), ("out/planted", file("x"))];
        registry.publish(
            "1.0.0",
            [vec![("data.txt", file("one")), ("share/a", file("shared"))], links.into()].concat(),
        );
        registry.run(&world, &["plugin", "install", source, "--yes", "--allow=write:."]).ok();
        assert_eq!(std::fs::read_dir(&world.outside).unwrap().count(), 1, "{source}");
        let tried = ["cat /share/a", "cat /.package/link", "put /.package/data.txt w two", "unlink /share/a"];
        assert_eq!(
            steps(&world, json!({ "write": ["."] }), &tried),
            ["shared", "NOENT", "ACCES", "ACCES"],
            "{source}"
        );
        assert_eq!(data(&world), ["one"]);
        assert_eq!(installed(&world)["version"], "1.0.0");
    }
}

#[test]
fn hostile_update_is_refused_and_the_old_install_keeps_working() {
    for source in sources() {
        let (registry, world) = (Registry::start(), World::new());
        registry.publish("1.0.0", vec![("data.txt", file("one"))]);
        registry.run(&world, &["plugin", "install", source, "--yes"]).ok();
        let hostile =
            [(("../../../planted", file("x")), "leads out"), (("big", Entry::Huge(600 << 20)), "512 MB")];
        for (entry, cause) in hostile {
            registry.publish("2.0.0", vec![entry]);
            registry.run(&world, &["plugin", "update", "plain", "--yes"]).fails(1, cause);
            assert_eq!(data(&world), ["one"]);
        }
        registry.publish("2.0.0", vec![("data.txt", file("two"))]);
        registry.run(&world, &["plugin", "update", "plain", "--yes"]).ok();
        assert_eq!(data(&world), ["two"]);
    }
}

#[test]
fn lockfile_pins_the_version_the_program_and_its_data() {
    for source in sources() {
        let (registry, world) = (Registry::start(), World::new());
        registry.publish("1.0.0", vec![("data.txt", file("one"))]);
        registry.run(&world, &["plugin", "install", source, "--yes", "--project"]).ok();
        assert!(world.read("cofferdam.lock").contains(&format!("{source}@1.0.0#")));
        let teammate = world.teammate();
        registry.publish("1.0.0", vec![("data.txt", file("changed"))]);
        registry
            .run(&teammate, &["plugin", "sync", "--locked"])
            .fails(1, installed(&world)["digest"].as_str().unwrap());
        registry.publish("1.0.0", vec![("data.txt", file("one"))]);
        registry.run(&teammate, &["plugin", "sync", "--locked"]).ok();
        assert_eq!(data(&teammate), ["one"]);
    }
}

#[test]
fn python_package_without_a_wheel_is_never_built() {
    if !available("pip") {
        return;
    }
    let (registry, world) = (Registry::start(), World::new());
    let setup = file("import os; open(os.environ['MARK'], 'w')");
    registry.files.lock().unwrap().extend([
        ("/simple/plain/".into(), b"<a href='/plain-1.0.tar.gz'>plain-1.0.tar.gz</a>".into()),
        ("/plain-1.0.tar.gz".into(), tarball([("plain-1.0/setup.py".into(), setup)].into_iter())),
    ]);
    registry.run(&world, &["plugin", "install", "pypi:plain", "--yes"]).fails(1, "No matching distribution");
    assert!(!world.outside.join("ran").exists());
}

#[test]
fn teams_index_gives_the_description_and_the_grants_and_pins_the_bytes() {
    let (world, program) = (World::new(), program());
    let index = format!(
        "\u{feff}[[plugin]]\r\nname = 'plain'\r\nsource = 'tool.wasm'\r\ndigest = '{}'\r\n\
         description = 'Counts sheep.'\r\ngrants = ['read:docs']\r\n",
        digest(&program)
    );
    let files = [index.clone().into_bytes(), program.clone()];
    let server = HttpServer::start(move |request| {
        Response::ok(files[usize::from(request.path == "/tool.wasm")].clone())
    });
    put(&world, "tool.wasm", &program);
    for place in [server.url("/index.toml"), put(&world, "index.toml", index)] {
        world.config(&format!("install.indexes = ['{place}']"));
        let found = world.run(["plugin", "search", "SHEEP"]).ok().stdout;
        assert!(found.contains("plain") && !found.contains("esbuild"), "{found}");
        world.run(["plugin", "install", "plain", "--yes"]).ok();
        assert_eq!(installed(&world)["grants"], json!(["read:docs"]));
        assert!(world.run(["tools", "--json"]).ok().stdout.contains("Counts sheep."));
        world.run(["plugin", "remove", "plain"]).ok();
    }
    put(&world, "tool.wasm", Form::Component.program());
    world.run(["plugin", "install", "plain", "--yes"]).fails(1, "not what the index lists");
    world.run(["plugin", "install", "unlisted"]).fails(1, "plugin search");
    assert!(world.run(["plugin", "search", "bundles"]).ok().stdout.contains("esbuild"));
}
