//! Real servers with `grants`.

use std::path::Path;

use serde_json::{Value, json};

use super::peers::{PYTHON, fixture, peers, served};
use super::servers::configure;
use super::wire::text;
use crate::install::sample::{put, ran};
use crate::network::Site;
use crate::support::pty::Pty;
use crate::support::*;

fn node_server(peers: &Path, name: &str, args: &[&str], grants: &[&str]) -> Value {
    json!({ "command": peers.join("node/node_modules/.bin").join(name), "args": args, "grants": grants })
}

#[test]
fn filesystem_server_started_on_the_root_reaches_only_its_grants() {
    let Some(peers) = peers() else { return };
    for world in World::with_and_without_namespaces() {
        world.sh("mkdir docs out; echo open > docs/a; echo closed > b; ln -s ../b docs/link");
        let private = put(&world, "private.txt", "closed");
        configure(
            &world,
            json!({ "files": node_server(&peers, "mcp-server-filesystem", &["/"], &["read:docs", "write:out"]) }),
        );
        let mut client = served(&world, "read_text_file");
        let mut call = |tool: &str, path: &Path| {
            let mut arguments = json!({ "path": world.workspace.join(path) });
            if tool == "write_file" {
                arguments["content"] = json!("written");
            }
            let answer = client.call(tool, arguments);
            let said = text(&answer).trim().to_owned();
            if answer["result"]["isError"] == false {
                Ok(said)
            } else {
                Err(format!("{:?}: {said}", world.system))
            }
        };
        assert_eq!(call("read_text_file", Path::new("docs/a")).unwrap(), "open");
        // Before this server creates a file it lists each folder above it, which only namespaces can allow.
        if !world.system.has_namespaces() {
            world.write("out/new", "");
        }
        call("write_file", Path::new("out/new")).unwrap();
        assert_eq!(world.read("out/new"), "written");
        for path in
            [Path::new("b"), Path::new("docs/link"), Path::new(&private), &world.home.join("mcp.json")]
        {
            call("read_text_file", path).unwrap_err();
        }
        assert!(!call("list_directory", &world.outside).unwrap_or_default().contains("private"));
        for path in ["docs/a", "new"] {
            call("write_file", Path::new(path)).unwrap_err();
        }
        client.close();
        assert!(!world.has_processes());
    }
}

#[test]
fn everything_server_works_confined_and_progress_extends_a_call() {
    let Some(peers) = peers() else { return };
    let Some(world) = World::on(System::AsItIs) else { return };
    let mut server = node_server(&peers, "mcp-server-everything", &[], &["env:GRANTED"]);
    server["timeout_s"] = json!(10);
    configure(&world, json!({ "all": server }));
    let variables =
        ran(world.command(["call", "get-env"]).env("GRANTED", "yes").env("OTHER", "no")).ok().stdout;
    assert!(variables.contains("GRANTED") && !variables.contains("OTHER"), "{variables}");
    let calls = [
        ("get-sum", json!({ "a": 2, "b": 3 }), "5"),
        ("get-structured-content", json!({ "location": "Chicago" }), "humidity"),
        ("get-tiny-image", json!({}), "image"),
        ("get-resource-links", json!({ "count": 1 }), "[link: "),
        ("trigger-long-running-operation", json!({ "duration": 12, "steps": 12 }), "completed"),
    ];
    let results = world.batch(&calls.each_ref().map(|(tool, args, _)| json!({ "tool": tool, "args": args })));
    for (result, (.., part)) in results.iter().zip(calls) {
        assert!(result["ok"] == true && result["text"].as_str().unwrap().contains(part), "{result}");
    }
    for command in [&["plugin", "list"][..], &["doctor"]] {
        let said = world.run(command);
        assert!((said.stdout.clone() + &said.stderr).contains("confined to env:GRANTED"), "{said:#?}");
    }
}

#[test]
fn server_reaches_only_its_hosts_and_plants_no_hook() {
    let Some(peers) = peers() else { return };
    for world in World::with_and_without_namespaces() {
        let (granted, other) = (Site::plain(), Site::plain());
        world.sh("git init -q; echo API_TOKEN=hidden-value > .env");
        let host = granted.url().trim_start_matches("http://").trim_end_matches('/').to_owned();
        let grants = ["write:.".to_owned(), format!("net:{host}")];
        configure(
            &world,
            json!({ "py": { "command": peers.join(PYTHON), "args": [fixture("server.py")], "grants": grants } }),
        );
        let fetch =
            |site: &Site| format!("__import__('urllib.request').request.urlopen('{}').status", site.url());
        let attempts = [
            fetch(&granted),
            fetch(&other),
            "open('.git/hooks/pre-commit', 'w').write('x')".into(),
            "open('.env').read().upper()".into(),
        ];
        assert_eq!(world.run(["tools"]).ok().stderr, "");
        let results =
            world.batch(&attempts.map(|code| json!({ "tool": "attempt", "args": { "code": code } })));
        assert_eq!(results[0]["text"].as_str().unwrap().trim(), "200", "{:?} {results:?}", world.system);
        assert!(!results[3].to_string().contains("HIDDEN"), "{results:?}");
        assert!(
            other.methods().is_empty() && !world.workspace.join(".git/hooks/pre-commit").exists(),
            "{results:?}"
        );
    }
}

#[test]
fn servers_home_lasts_within_one_workspace_until_it_is_removed() {
    let (Some(peers), Some(world)) = (peers(), World::on(System::AsItIs)) else { return };
    let block =
        json!({ "py": { "command": peers.join(PYTHON), "args": [fixture("server.py")] } }).to_string();
    let add = || world.run_with_input(["mcp", "add", "--confined"], &block).ok();
    let visit = |folder: &Path| {
        let code = "code=open(os.path.expanduser('~/visits'), 'a').write('x') and os.path.getsize(os.path.expanduser('~/visits'))";
        world.run(["-C", folder.to_str().unwrap(), "call", "attempt", code]).ok().stdout
    };
    add();
    assert_eq!(
        [&world.workspace, &world.workspace, &world.outside].map(|folder| visit(folder)),
        ["1\n", "2\n", "1\n"]
    );
    world.run(["mcp", "remove", "py"]).ok();
    add();
    assert_eq!(visit(&world.workspace), "1\n");
}

/// The packages come from the user's own registries.
#[test]
fn npx_and_uvx_start_confined_servers() {
    let Some(peers) = peers() else { return };
    let path = format!("{}:{}", std::env::var("PATH").unwrap(), peers.join("python/bin").display());
    let is_setting =
        |name: &str| ["NPM_", "UV_", "PIP_"].iter().any(|start| name.to_uppercase().starts_with(start));
    for world in World::with_and_without_namespaces() {
        world.sh("mkdir docs; echo open > docs/a; echo closed > b");
        let files = ["-y", "@modelcontextprotocol/server-filesystem@2026.8.31", "/"];
        let servers = json!({
            "files": { "command": "npx", "args": files, "grants": ["read:docs"] },
            "time": { "command": "uvx", "args": ["mcp-server-time==2026.10.19"], "grants": [] },
        });
        configure(&world, servers);
        let call = |args: [&str; 2]| {
            let settings = std::env::vars().filter(|(name, _)| is_setting(name));
            ran(world.command(["call"]).args(args).envs(settings).env("PATH", &path))
        };
        let read =
            |name: &str| call(["read_text_file", &format!("path={}", world.workspace.join(name).display())]);
        assert_eq!(read("docs/a").ok().stdout, "open\n");
        assert_eq!(read("b").code, Some(1));
        assert!(call(["get_current_time", "timezone=Asia/Tokyo"]).ok().stdout.contains("+09:00"));
    }
}

#[test]
fn server_is_not_started_where_it_cannot_be_confined() {
    let Some(world) = World::on(System::NoConfinement) else { return };
    configure(&world, json!({ "mine": { "command": "touch", "args": ["started"], "grants": ["write:."] } }));
    assert!(world.run(["tools"]).ok().stderr.contains("cannot confine"));
    assert!(!world.workspace.join("started").exists());
}

#[test]
fn add_offers_confinement_on_a_terminal() {
    let world = World::new();
    world.write("docs/block.json", r#"{"mcpServers": {"files": {"command": "server", "args": ["docs"]}}}"#);
    let mut terminal = Pty::spawn(world.command(["mcp", "add", "docs/block.json"]), 100);
    terminal.wait_for("[Y/n]");
    terminal.press("\r");
    terminal.wait_for("[write:docs]");
    terminal.press("read:docs net:example.com\r");
    terminal.wait_for("confined to read:docs, net:example.com");
    assert_eq!(terminal.exit_code(), Some(0));
}
