//! Registries with a token service, which the reference registry lacks.

use std::sync::atomic::{AtomicUsize, Ordering};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use crate::install::sample::{answer, digest, installed, put, run_with, version};
use crate::support::http::{HttpServer, Request, Response};
use crate::support::*;

const POLICY: &[u8] = b"permissions: { network: { allow: [{ host: api.example.com }] } }";

/// `/v2/` is open, and the image needs the token that `service` gives or refuses.
fn install(world: &World, password: &str, service: impl Fn(&Request) -> u16 + Send + Sync + 'static) -> Ran {
    let layer =
        |kind: &str, bytes: &[u8]| json!({ "mediaType": kind, "digest": digest(bytes), "size": bytes.len() });
    let image = json!({
        "schemaVersion": 2,
        "config": layer("application/vnd.oci.image.config.v1+json", b"{}"),
        "layers": [layer("application/vnd.wasm.component.v1", &version(4)), layer("application/x-yaml", POLICY)],
    });
    let server = HttpServer::start(move |request| match request.path.as_str() {
        "/v2/" => Response::ok("{}"),
        path if path.starts_with("/token") => {
            Response::new(service(request), r#"{"token":"t"}"#).header("retry-after", "0")
        }
        _ if request.header("authorization") != Some("Bearer t") => {
            let challenge =
                format!("Bearer realm=\"http://{}/token\",service=test", request.header("host").unwrap());
            Response::new(401, "{}").header("www-authenticate", &challenge)
        }
        path if path.contains("/manifests/") => Response::ok(image.to_string()),
        path if path.ends_with(&digest(POLICY)) => Response::ok(POLICY),
        _ => Response::ok(version(4)),
    });
    let address = format!("127.0.0.1:{}", server.port());
    let login = json!({ "auth": STANDARD.encode(format!("user:{password}")) });
    put(world, "config.json", json!({ "auths": { &address: login } }).to_string());
    run_with(
        world,
        "DOCKER_CONFIG",
        &world.outside,
        &["plugin", "install", &format!("oci://{address}/sample:1"), "--yes"],
    )
}

#[test]
fn public_image_with_wassettes_layer_types_installs_despite_a_stale_login() {
    let world = World::new();
    install(&world, "stale", |request| if request.header("authorization").is_some() { 401 } else { 200 })
        .ok();
    assert_eq!((answer(&world), &installed(&world)["grants"]), ("4".into(), &json!(["net:api.example.com"])));
}

#[test]
fn private_image_behind_an_open_root_gets_the_login() {
    let right = format!("Basic {}", STANDARD.encode("user:right"));
    let service =
        move |request: &Request| if request.header("authorization") == Some(&right) { 200 } else { 401 };
    install(&World::new(), "right", service.clone()).ok();
    install(&World::new(), "wrong", service).fails(1, "credentials were not accepted");
}

#[test]
fn busy_token_service_is_tried_again_and_then_named() {
    let tries = AtomicUsize::new(0);
    install(&World::new(), "any", move |_| [429, 503, 200][tries.fetch_add(1, Ordering::SeqCst)]).ok();
    install(&World::new(), "any", |_| 503).fails(1, "token service answered 503");
}
