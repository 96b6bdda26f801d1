//! Publishing to and installing from a real OCI registry, with skopeo as the independent client.

mod logins;
mod server;

use std::process::Command;

use serde_json::{Value, json};

use self::server::Registry;
use crate::install::sample::{answer, digest, installed, put, ran, sample, version};
use crate::network::Site;
use crate::support::*;

fn publish(registry: &Registry, world: &World, bytes: &[u8], tag: &str) -> Value {
    let file = put(world, "a.wasm", bytes);
    registry
        .run(world, &["plugin", "publish", &file, "--to", &registry.reference("oci", tag), "--json"])
        .ok()
        .json()
}

fn skopeo(from: &str, to: &str) {
    let options = "--insecure-policy copy --preserve-digests --src-tls-verify=false --dest-tls-verify=false";
    ran(Command::new("skopeo").args(options.split(' ')).args([from, to])).ok();
}

fn publish_install_lock_sync_update_remove(registry: Registry) {
    let (author, user) = (World::new(), World::new());
    let source = registry.reference("oci", "stable");
    let published = publish(&registry, &author, &sample(1, &["read:src"], "A tool."), "stable");
    registry.run(&user, &["plugin", "install", &source, "--yes"]).ok();
    assert_eq!((answer(&user), &installed(&user)["signer"]), ("1".into(), &published["signer"]));

    registry.run(&user, &["plugin", "install", &source, "--yes", "--project"]).ok();
    let ci = user.teammate();
    registry.run(&ci, &["plugin", "sync", "--locked", "--offline"]).fails(1, "not cached");
    registry.run(&ci, &["plugin", "sync", "--locked"]).ok();
    assert_eq!(installed(&ci), installed(&user));
    assert_eq!(ci.read("cofferdam.lock"), user.read("cofferdam.lock"));

    publish(&registry, &author, &version(2), "stable");
    registry.run(&user, &["plugin", "update", "sample"]).ok();
    assert_eq!(answer(&user), "2");
    assert!(user.read("cofferdam.lock").contains(&digest(&version(2))));

    drop(registry);
    ci.run(["plugin", "sync", "--locked", "--offline"]).ok();
    assert_eq!(answer(&ci), "1");
    ci.run(["plugin", "remove", "sample"]).ok();
    ci.run(["call", "answer"]).fails(1, "answer");
}

#[test]
fn plugin_travels_through_an_open_registry() {
    if available("docker-registry") {
        publish_install_lock_sync_update_remove(Registry::start(None));
    }
}

#[test]
fn plugin_travels_through_a_registry_with_a_password() {
    if !available("docker-registry") || !available("htpasswd") {
        return;
    }
    let (registry, world) = (Registry::start(Some("right")), World::new());
    let source = registry.reference("oci", "stable");
    registry.log_in("wrong");
    registry.run(&world, &["plugin", "install", &source]).fails(1, "credentials were not accepted");
    let file = put(&world, "a.wasm", version(1));
    registry.run(&world, &["plugin", "publish", &file, "--to", &source]).fails(1, "docker login");
    registry.log_in("right");
    publish_install_lock_sync_update_remove(registry);
}

#[test]
fn registry_on_loopback_is_reached_without_the_proxy() {
    if !available("docker-registry") {
        return;
    }
    let (registry, world, proxy) = (Registry::start(None), World::new(), Site::plain());
    let (file, source) = (put(&world, "a.wasm", version(1)), registry.reference("oci", "stable"));
    let run = |args: &[&str]| {
        ran(world.command(args).env("HTTP_PROXY", proxy.url()).env("DOCKER_CONFIG", &world.outside)).ok()
    };
    run(&["plugin", "publish", &file, "--to", &source]);
    run(&["plugin", "install", &source, "--yes"]);
    assert_eq!(answer(&world), "1");
    assert!(proxy.methods().is_empty());
}

#[test]
fn moved_tag_flipped_byte_and_wrong_signer_leave_the_old_install() {
    if !available("docker-registry") {
        return;
    }
    let (registry, author, user) = (Registry::start(None), World::new(), World::new());
    let update = || registry.run(&user, &["plugin", "update", "sample", "--yes"]);
    publish(&registry, &author, &version(1), "stable");
    registry
        .run(&user, &["plugin", "install", &registry.reference("oci", "none")])
        .fails(1, "manifest unknown");
    registry.run(&user, &["plugin", "install", &registry.reference("oci", "stable"), "--project"]).ok();

    let mut second = version(2);
    publish(&registry, &author, &second, "stable");
    let teammate = user.teammate();
    registry.run(&teammate, &["plugin", "sync", "--locked"]).ok();
    assert_eq!(answer(&teammate), "1", "the pinned blob is fetched by its digest");
    std::fs::remove_file(registry.blob(&digest(&version(1)))).unwrap();
    let moved = registry
        .run(&user.teammate(), &["plugin", "sync", "--locked"])
        .fails(1, "plugin update sample")
        .stderr;
    assert!(moved.contains(&digest(&version(1))) && moved.contains(&digest(&second)), "{moved}");

    let blob = registry.blob(&digest(&second));
    second[40] ^= 1;
    std::fs::write(blob, second).unwrap();
    update().fails(1, "does not match its digest");

    publish(&registry, &World::new(), &version(3), "stable");
    update().fails(1, "wrong signer");
    assert_eq!(answer(&user), "1");
}

#[test]
fn skopeo_reads_what_we_push() {
    if !available("docker-registry") || !available("skopeo") {
        return;
    }
    let (registry, world) = (Registry::start(None), World::new());
    publish(&registry, &world, &version(1), "1.0");
    let folder = world.outside.join("image");
    skopeo(&registry.reference("docker", "1.0"), &format!("dir:{}", folder.display()));
    let read = |name: &str| std::fs::read(folder.join(name.trim_start_matches("sha256:"))).unwrap();
    let image: Value = serde_json::from_slice(&read("manifest.json")).unwrap();
    assert_eq!(image["config"]["mediaType"], "application/vnd.wasm.config.v0+json");
    assert_eq!(image["layers"][0]["mediaType"], "application/wasm");
    assert_eq!(read(image["layers"][0]["digest"].as_str().unwrap()), version(1));
    let config: Value = serde_json::from_slice(&read(image["config"]["digest"].as_str().unwrap())).unwrap();
    assert_eq!((&config["os"], &config["component"]["exports"]), (&json!("wasip2"), &json!(["answer"])));
}

#[test]
fn image_from_skopeo_installs_with_its_policy_and_an_unknown_layer() {
    if !available("docker-registry") || !available("skopeo") {
        return;
    }
    let (registry, world) = (Registry::start(None), World::new());
    let blob = |media_type: &str, bytes: &[u8]| {
        put(&world, digest(bytes).trim_start_matches("sha256:"), bytes);
        json!({ "mediaType": media_type, "digest": digest(bytes), "size": bytes.len() })
    };
    let policy = "permissions: { network: { allow: [{ host: '*.example.com' }], deny: [{ host: admin.example.com }] } }";
    let image = json!({
        "schemaVersion": 2,
        "mediaType": "application/vnd.oci.image.manifest.v1+json",
        "config": blob("application/vnd.wasm.config.v0+json", br#"{"architecture":"wasm","os":"wasip2"}"#),
        "layers": [
            blob("text/plain", b"A readme."),
            blob("application/vnd.wasm.policy.v1+yaml", policy.as_bytes()),
            blob("application/wasm", &version(7)),
        ],
    });
    put(&world, "manifest.json", image.to_string());
    put(&world, "version", "Directory Transport Version: 1.1\n");
    skopeo(&format!("dir:{}", world.outside.display()), &registry.reference("docker", "1.0"));

    registry.run(&world, &["plugin", "install", &registry.reference("oci", "1.0"), "--yes"]).ok();
    assert_eq!(answer(&world), "7");
    assert_eq!(installed(&world)["grants"], json!(["net:*.example.com"]));
    assert_eq!(installed(&world)["denied"], json!(["net:admin.example.com"]));

    world.run(["plugin", "revoke", "sample", "--all"]).ok();
    let shown =
        registry.run(&world, &["plugin", "update", "sample", "--yes", "--allow", "memory"]).ok().stderr;
    assert!(shown.contains("the policy asks for `net:*.example.com`"), "{shown}");
    assert_eq!(installed(&world)["grants"], json!(["memory"]), "a revoked grant stays revoked");
}
