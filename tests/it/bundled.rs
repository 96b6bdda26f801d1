//! The committed components match their sources and their records.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::support::{World, repository, skip};

const REBUILD: &str = "run scripts/build-guests";

fn sha256(bytes: impl AsRef<[u8]>) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

/// Adds the files below a folder of the repository, without build output or linked folders.
fn find_sources(folder: &str, found: &mut Vec<String>) {
    for entry in fs::read_dir(repository().join(folder)).unwrap().map(Result::unwrap) {
        let path = format!("{folder}/{}", entry.file_name().to_str().unwrap());
        if entry.path().is_file() {
            found.push(path);
        } else if entry.file_type().unwrap().is_dir() && entry.file_name() != "target" {
            find_sources(&path, found);
        }
    }
}

fn components() -> Vec<PathBuf> {
    let paths = fs::read_dir(repository().join("host/bundled")).unwrap().map(|entry| entry.unwrap().path());
    let found: Vec<_> = paths.filter(|path| path.extension().is_some_and(|kind| kind == "wasm")).collect();
    assert!(!found.is_empty(), "{REBUILD}");
    found
}

#[test]
fn components_were_built_from_the_present_sources() {
    if !repository().join("plugins").is_dir() {
        return skip("plugins/ is absent, as in the published package");
    }
    let mut sources = Vec::new();
    find_sources("plugins", &mut sources);
    find_sources("wit", &mut sources);
    sources.sort();
    // The lines that `sha256sum` prints.
    let line = |path: &String| format!("{}  {path}\n", sha256(fs::read(repository().join(path)).unwrap()));
    let recorded = fs::read_to_string(repository().join("host/bundled/sources.sha256")).expect(REBUILD);
    assert_eq!(recorded.trim_end(), sha256(sources.iter().map(line).collect::<String>()), "{REBUILD}");
}

#[test]
fn each_record_is_what_inspecting_its_component_gives() {
    let world = World::new();
    for component in components() {
        let path = component.to_str().unwrap();
        let record: Value =
            serde_json::from_slice(&fs::read(component.with_extension("json")).unwrap()).unwrap();
        assert_eq!(
            record["digest"],
            format!("sha256:{}", sha256(fs::read(path).unwrap())),
            "{path}: {REBUILD}"
        );
        assert_eq!(record, world.run(["plugin", "inspect", "--json", path]).ok().json(), "{path}: {REBUILD}");
    }
}

#[test]
fn plugins_take_3_mb_at_most_and_the_media_parser_2_mb() {
    let (parser, plugins): (Vec<_>, _) =
        components().into_iter().partition(|path| path.ends_with("media.wasm"));
    for (paths, most) in [(plugins, 3_000_000), (parser, 2_000_000)] {
        let bytes: u64 = paths.iter().map(|path| path.metadata().unwrap().len()).sum();
        assert!(bytes <= most, "{bytes} bytes");
    }
}
