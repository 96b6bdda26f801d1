//! Signatures, checked against the minisign tool.

use std::process::Command;

use super::sample::{answer, installed, put, ran, version};
use crate::support::*;

fn minisign(world: &World, args: &str) {
    ran(Command::new("minisign").args(args.split(' ')).current_dir(&world.outside)).ok();
}

#[test]
fn minisign_verifies_our_signature_and_we_sign_with_its_key() {
    if !available("minisign") {
        return;
    }
    let world = World::new();
    let (file, out) = (put(&world, "a.wasm", version(1)), put(&world, "out.wasm", ""));
    let published = world.run(["plugin", "publish", &file, "--to", &out, "--json"]).ok().json();
    minisign(&world, &format!("-V -m out.wasm -P {}", published["signer"].as_str().unwrap()));

    minisign(&world, "-G -W -p theirs.pub -s theirs.key");
    world
        .run([
            "plugin",
            "publish",
            &file,
            "--to",
            &out,
            "--key",
            world.outside.join("theirs.key").to_str().unwrap(),
        ])
        .ok();
    minisign(&world, "-V -m out.wasm -p theirs.pub");
}

#[test]
fn signer_is_pinned_at_first_use_and_any_change_is_refused() {
    if !available("minisign") {
        return;
    }
    let world = World::new();
    minisign(&world, "-G -W -p first.pub -s first.key");
    minisign(&world, "-G -W -p second.pub -s second.key");
    let key = |name: &str| world.outside.join(name).to_str().unwrap().to_owned();
    let update = || world.run(["plugin", "update", "sample", "--yes"]);
    let file = put(&world, "a.wasm", version(1));
    minisign(&world, "-S -s first.key -m a.wasm");
    world.run(["plugin", "install", &file]).fails(1, "--key");
    world.run(["plugin", "install", &file, "--key", &key("second.pub")]).fails(1, "wrong signer");
    world.run(["plugin", "install", &file, "--key", &key("first.pub")]).ok();
    assert!(
        std::fs::read_to_string(key("first.pub"))
            .unwrap()
            .contains(installed(&world)["signer"].as_str().unwrap())
    );

    let mut flipped = version(1);
    flipped[40] ^= 1;
    put(&world, "a.wasm", flipped);
    update().fails(1, "changed after they were signed");
    world.run(["plugin", "install", &file]).fails(1, "changed after they were signed");

    put(&world, "a.wasm", version(2));
    std::fs::remove_file(key("a.wasm.minisig")).unwrap();
    update().fails(1, "has no signature");
    minisign(&world, "-S -s second.key -m a.wasm");
    update().fails(1, "wrong signer");
    assert_eq!(answer(&world), "1");

    world.run(["plugin", "update", "sample", "--key", &key("second.pub")]).ok();
    assert_eq!(answer(&world), "2");
}

#[test]
fn config_can_require_signatures() {
    let world = World::new();
    world.config("[install]\nrequire_signatures = true");
    let (file, signed) = (put(&world, "a.wasm", version(1)), put(&world, "signed.wasm", ""));
    world.run(["plugin", "install", &file, "--yes"]).fails(1, "require_signatures");
    world.run(["plugin", "publish", &file, "--to", &signed]).ok();
    world.run(["plugin", "install", &signed]).ok();
    assert_eq!(answer(&world), "1");
}
