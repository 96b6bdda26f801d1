//! A killed install leaves the old plugin or the new one, and never a part of either.

use std::io::{self, BufRead, BufReader, Write};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::sample::{answer, digest, installed, put, version};
use crate::support::http::{HttpServer, Response};
use crate::support::*;

#[test]
fn kill_during_a_download_installs_nothing_and_the_same_command_then_works() {
    let (world, stalled) = (World::new(), Arc::new(AtomicBool::new(false)));
    let seen = Arc::clone(&stalled);
    let server = HttpServer::streaming(move |request, out| {
        if request.path != "/a.wasm" {
            return Response::new(404, "no such file").write_to(out);
        }
        let mut whole = Vec::new();
        Response::ok(version(1)).write_to(&mut whole)?;
        if seen.load(Ordering::SeqCst) {
            return out.write_all(&whole);
        }
        out.write_all(&whole[..whole.len() - 50])?;
        seen.store(true, Ordering::SeqCst);
        // Reading ends when the client is gone.
        io::copy(out, &mut io::sink()).map(drop)
    });
    let url = server.url("/a.wasm");
    let install = ["plugin", "install", "--yes", url.as_str()];
    let mut child = world.command(install).stderr(Stdio::null()).spawn().unwrap();
    wait_until("a part of the download", || stalled.load(Ordering::SeqCst));
    child.kill().unwrap();
    assert_eq!(child.wait().unwrap().code(), None);
    assert!(!world.run(["plugin", "list"]).ok().stdout.contains("sample"));
    world.run(install).ok();
    assert_eq!(answer(&world), "1");
}

#[test]
fn kill_while_a_plugin_is_replaced_leaves_one_whole_version() {
    let (world, mut random) = (World::new(), fastrand::Rng::with_seed(7));
    let file = put(&world, "sample.wasm", version(1));
    let install = ["plugin", "install", "--yes", file.as_str()];
    world.run(install).ok();
    for round in 0..12 {
        let (old, new) = if round % 2 == 0 { (1, 2) } else { (2, 1) };
        put(&world, "sample.wasm", version(new));
        let mut child = world.command(install).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut said = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
        // The writes start when the proposal has been shown, and the pause picks a moment among them.
        assert!(said.any(|line| line.starts_with("Digest:")));
        std::thread::sleep(Duration::from_micros(random.u64(..4000)));
        child.kill().unwrap();
        child.wait().unwrap();
        let running: u32 = answer(&world).parse().unwrap();
        assert!([old, new].contains(&running));
        assert_eq!(installed(&world)["digest"], digest(&version(running)));
        world.run(install).ok();
        assert_eq!(answer(&world), new.to_string());
    }
}
