//! Installing from a URL.

use std::io::Write;
use std::sync::{Arc, Mutex};

use super::sample::{answer, digest, version};
use crate::support::http::{HttpServer, Response};
use crate::support::*;

/// Serves whatever raw response was last put in the slot, at `/a.wasm`.
fn server() -> (HttpServer, Arc<Mutex<Vec<u8>>>) {
    let slot = Arc::new(Mutex::new(Vec::<u8>::new()));
    let served = Arc::clone(&slot);
    let server = HttpServer::streaming(move |request, out| match request.path.as_str() {
        "/a.wasm" => out.write_all(&served.lock().unwrap()),
        _ => Response::new(404, "no such file").write_to(out),
    });
    (server, slot)
}

fn raw(response: Response) -> Vec<u8> {
    let mut bytes = Vec::new();
    response.write_to(&mut bytes).unwrap();
    bytes
}

#[test]
fn failed_download_names_its_cause_and_leaves_the_old_install() {
    let (world, (server, slot)) = (World::new(), server());
    world.config("[install]\nmax_mb = 1");
    *slot.lock().unwrap() = raw(Response::ok(version(1)));
    world.run(["plugin", "install", &server.url("/a.wasm")]).ok();
    let whole = raw(Response::ok(version(2)));
    let cases = [
        (whole[..whole.len() - 50].to_vec(), "download was cut"),
        (raw(Response::ok("<!DOCTYPE html><html>Maintenance</html>")), "HTML"),
        (raw(Response::new(404, "<html>Gone</html>")), "404"),
        ([b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n".to_vec(), vec![0; 2 << 20]].concat(), "size limit"),
    ];
    for (response, cause) in cases {
        *slot.lock().unwrap() = response;
        world.run(["plugin", "update", "sample"]).fails(1, cause);
        assert_eq!(answer(&world), "1");
    }
}

#[test]
fn changed_bytes_behind_a_url_need_an_update() {
    let (world, (server, slot)) = (World::new(), server());
    *slot.lock().unwrap() = raw(Response::ok(version(1)));
    world.run(["plugin", "install", &server.url("/a.wasm")]).ok();
    *slot.lock().unwrap() = raw(Response::ok(version(2)));
    let ran =
        world.run(["plugin", "install", &server.url("/a.wasm"), "--yes"]).fails(1, "plugin update sample");
    assert!(
        ran.stderr.contains(&digest(&version(1))) && ran.stderr.contains(&digest(&version(2))),
        "{}",
        ran.stderr
    );
    assert_eq!(answer(&world), "1");
    world.run(["plugin", "update", "sample"]).ok();
    assert_eq!(answer(&world), "2");
}
