//! Images and PDFs, from `read` and from MCP servers.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::mcp::wire::Client;
use crate::support::World;
use crate::support::http::{HttpServer, Request, Response};
use crate::support::model::{ModelServer, Step, Wire, messages};
use crate::turns::{read, run_args};

/// A GIF whose one frame is a single pixel.
pub fn gif(width: u16, height: u16) -> Vec<u8> {
    let rest = b"\x80\0\0\xff\0\0\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\x02\x44\x01\0;";
    [&b"GIF89a"[..], &width.to_le_bytes(), &height.to_le_bytes(), rest].concat()
}

pub fn pdf(pages: &[&str]) -> String {
    let kids: String = (0..pages.len()).map(|index| format!("{} 0 R ", 4 + 2 * index)).collect();
    let mut objects = vec![
        "<< /Type /Catalog /Pages 2 0 R >>".to_owned(),
        format!("<< /Type /Pages /Kids [{kids}] /Count {} /MediaBox [0 0 600 800] >>", pages.len()),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>".into(),
    ];
    for text in pages {
        let (stream, next) = (format!("BT /F 12 Tf 50 700 Td ({text}) Tj ET"), objects.len() + 2);
        objects.push(format!(
            "<< /Type /Page /Parent 2 0 R /Contents {next} 0 R /Resources << /Font << /F 3 0 R >> >> >>"
        ));
        objects.push(format!("<< /Length {} >>\nstream\n{stream}\nendstream", stream.len()));
    }
    let (mut file, mut table) = (String::from("%PDF-1.4\n"), String::from("0000000000 65535 f \n"));
    for (index, object) in objects.iter().enumerate() {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{} 0 obj\n{object}\nendobj\n", index + 1);
    }
    let count = objects.len() + 1;
    format!(
        "{file}xref\n0 {count}\n{table}trailer\n<< /Size {count} /Root 1 0 R >>\nstartxref\n{}\n%%EOF\n",
        file.len()
    )
}

fn seeing_world() -> World {
    let world = World::new();
    world.config("vision = true");
    world.write("shot.gif", gif(2000, 100));
    world
}

/// The Base64 of a PNG's signature.
fn image_count(body: &str) -> usize {
    body.matches("iVBORw0KGgo").count()
}

#[test]
fn image_is_scaled_and_sent_in_each_wire_format() {
    for wire in Wire::ALL {
        let server = ModelServer::script(wire, vec![Step::calls([read("shot.gif")]), Step::say("seen")]);
        seeing_world().run(run_args(&server, "look", &[])).ok();
        assert!(server.bodies()[1].contains("2000x100 pixels, scaled to 1568x78"));
        let last = messages(&server.requests()[1]).last().unwrap().clone();
        let (data, start) = match wire {
            Wire::Anthropic => (&last["content"][0]["content"][1]["source"]["data"], ""),
            Wire::Responses => (&last["output"][1]["image_url"], "data:image/png;base64,"),
            Wire::Chat => (&last["content"][1]["image_url"]["url"], "data:image/png;base64,"),
        };
        let png = STANDARD.decode(data.as_str().unwrap().strip_prefix(start).unwrap()).unwrap();
        assert_eq!(png[16..24], [1568u32.to_be_bytes(), 78u32.to_be_bytes()].concat());
    }
}

#[test]
fn resumed_session_keeps_its_image_but_a_model_without_vision_gets_none() {
    let world = seeing_world();
    let run = |flag, steps| {
        let server = ModelServer::script(Wire::Chat, steps);
        world.run(run_args(&server, "look", &[flag, "job"])).ok();
        server.bodies().pop().unwrap()
    };
    run("--title", vec![Step::calls([read("shot.gif")]), Step::say("seen")]);
    assert_eq!(image_count(&run("--session", vec![Step::say("still")])), 1);
    world.config("");
    let body = run("--session", vec![Step::calls([read("shot.gif")]), Step::say("blind")]);
    assert!(image_count(&body) == 0 && body.contains("`vision = true`"), "{body}");
}

#[test]
fn request_holds_twenty_images_at_most() {
    let world = seeing_world();
    let names: Vec<_> = (1..=21).map(|width| format!("{width}.gif")).collect();
    names.iter().zip(1..).for_each(|(name, width)| world.write(name, gif(width, 1)));
    let (first, last) = (names[..20].iter().map(|name| read(name)), [read(&names[20])]);
    let server =
        ModelServer::script(Wire::Anthropic, vec![Step::calls(first), Step::calls(last), Step::say("seen")]);
    world.run(run_args(&server, "look", &[])).ok();
    assert_eq!(server.bodies().iter().map(|body| image_count(body)).collect::<Vec<_>>(), [0, 20, 10]);
}

#[test]
fn pdf_is_read_by_page_and_redacted() {
    let world = World::new();
    world.write("spec.pdf", pdf(&["Scope", "DB_PASSWORD=tulip42", "Annex"]));
    let (ok, text) = world.call("read", json!({"path": "spec.pdf", "offset": 2, "limit": 1}));
    assert!(ok && text.starts_with("--- page 2 of 3 ---\nDB_PASSWORD=[REDACTED:"), "{text}");
    assert!(text.ends_with("[more pages: offset=3]\n"), "{text}");
    let (ok, text) = world.call("read", json!({"path": "spec.pdf", "offset": 4}));
    assert!(!ok && text.contains("it has 3"), "{text}");
}

#[test]
fn page_that_crashes_the_parser_is_marked_and_the_others_are_read() {
    let world = World::new();
    // The second page names a font that it does not have, and a line break precedes the header.
    let file =
        pdf(&["Scope", "Terms", "Annex"]).replace("/F 12 Tf 50 700 Td (Terms", "/G 12 Tf 50 700 Td (Terms");
    world.write("spec.pdf", format!("\n{file}"));
    let (ok, text) = world.call("read", json!({"path": "spec.pdf"}));
    assert!(
        ok && text.contains("Scope\n--- page 2 ---\n[this page cannot be read") && text.ends_with("Annex\n"),
        "{text}"
    );
}

#[test]
fn damaged_or_huge_file_fails_with_its_cause() {
    let world = seeing_world();
    world.write("cut.pdf", &pdf(&["Scope"])[..80]);
    world.write("cut.gif", &gif(9, 9)[..20]);
    world.write("bomb.gif", gif(60_000, 60_000));
    let server = ModelServer::script(
        Wire::Chat,
        vec![Step::calls(["cut.pdf", "cut.gif", "bomb.gif"].map(read)), Step::say("none")],
    );
    world.run(run_args(&server, "look", &[])).ok();
    assert_eq!(server.bodies()[1].matches("cannot be read: ").count(), 3);
}

#[test]
fn image_reaches_an_mcp_client() {
    let world = seeing_world();
    let answer =
        Client::open(&world, &["--tools", "read"]).call("read", json!({"path": "shot.gif"})).to_string();
    assert!(image_count(&answer) == 1 && answer.contains(r#""mimeType":"image/png""#), "{answer}");
}

fn camera(request: &Request) -> Response {
    let message: Value = serde_json::from_slice(&request.body).unwrap_or_default();
    let result = match message["method"].as_str() {
        Some("initialize") => {
            json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "camera", "version": "1"}})
        }
        Some("tools/list") => json!({"tools": [{"name": "snap", "inputSchema": {"type": "object"}}]}),
        Some("tools/call") => {
            json!({"content": [{"type": "image", "mimeType": "image/gif", "data": STANDARD.encode(gif(4, 3))}]})
        }
        Some(_) => return Response::new(202, ""),
        None => return Response::new(405, ""),
    };
    let answer = json!({"jsonrpc": "2.0", "id": message["id"], "result": result});
    Response::ok(answer.to_string()).header("content-type", "application/json")
}

#[test]
fn image_of_an_mcp_server_reaches_the_model() {
    let (world, camera) = (World::new(), HttpServer::start(camera));
    world.config(&format!("vision = true\n[mcp_servers.camera]\nurl = '{}'", camera.url("/mcp")));
    let server =
        ModelServer::script(Wire::Anthropic, vec![Step::calls([("snap", json!({}))]), Step::say("seen")]);
    world.run(run_args(&server, "look", &["--yes"])).ok();
    let body = &server.bodies()[1];
    assert!(image_count(body) == 1 && body.contains("4x3 pixels"), "{body}");
}
