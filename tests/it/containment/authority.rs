//! Only the user decides what a call may claim, and each claim and refusal is on record.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::{HIDDEN, assert_failed, attempt, furnished, probe, probing};
use crate::support::Ran;
use crate::support::model::{ModelServer, Step, Wire};
use crate::turns::run_args;

#[test]
fn plugin_without_a_grant_can_only_compute() {
    let world = probing(&[]);
    world.write("a", HIDDEN);
    let claims = ["read:a", "write:a", "read-tree:.", "net-read:localhost", "run:true"];
    for result in world.batch(&claims.map(|claim| probe(&[claim], json!([])))) {
        assert_failed(&result, "cofferdam plugin grant probe");
    }
    let steps = json!([
        ["burn", "10"],
        ["wasi-read", "a"],
        ["env", "PATH"],
        ["run", "true"],
        ["recall", "anything"],
        ["model", "anything"],
        ["state-set", "key", "value"],
        ["socket"]
    ]);
    let lines = attempt(&world, &[], steps);
    assert!(
        lines[0].starts_with("ok") && lines[1..].iter().all(|line| line.starts_with("err")),
        "{lines:#?}"
    );
}

#[test]
fn one_claim_beyond_the_grant_refuses_the_whole_call() {
    let world = probing(&["read:docs", "write:out"]);
    world.write("docs/a", "mine");
    symlink(&world.outside, world.workspace.join("docs/away")).unwrap();
    let claims = ["write:docs/a", "read:docs/../b", "read:docs-old", "read:docs/away/b", "read-tree:."];
    for result in
        world.batch(&claims.map(|claim| probe(&["write:out", claim], json!([["write", "out", "x"]]))))
    {
        assert_failed(&result, "outside the");
    }
    assert!(!world.workspace.join("out").exists());
}

#[test]
fn granted_folder_that_is_a_link_out_of_the_workspace_grants_nothing() {
    let world = probing(&["read:docs"]);
    symlink(&world.outside, world.workspace.join("docs")).unwrap();
    assert_failed(&world.batch(&[probe(&["read-tree:docs"], json!([]))])[0], "outside the workspace");
}

#[test]
fn no_grant_reaches_the_home_and_no_workspace_may_hold_it() {
    let world = probing(&["write:.."]);
    assert_failed(&world.batch(&[probe(&["read:../home/config.toml"], json!([]))])[0], "protected");
    let lines = attempt(&world, &["write-tree:.."], json!([["wasi-list", ".."], ["write", "../home/x", ""]]));
    assert!(lines[0] == "ok outside workspace" && lines[1].contains("protected"), "{lines:?}");
    world.run(["-C", "..", "call", "probe"]).fails(1, world.home.to_str().unwrap());
}

#[test]
fn credentials_behind_links_stay_protected() {
    let world = probing(&["read:../outside"]);
    let (user, linked) = (world.outside.join("user"), world.outside.join("linked"));
    for path in ["dotfiles/kube/config", ".docker/config.json", "notes"] {
        world.write(user.join(path), HIDDEN);
    }
    symlink("dotfiles/kube", user.join(".kube")).unwrap();
    symlink("user", &linked).unwrap();
    let claim = |path: &str| {
        let args = json!({"claims": [format!("read:../outside/linked/{path}")], "steps": []}).to_string();
        Ran::from(world.command(["call", "probe", "--args", &args]).env("HOME", &linked).output().unwrap())
    };
    claim("notes").ok();
    for path in [".kube/config", "dotfiles/kube/config", ".docker/config.json"] {
        claim(path).fails(1, "protected");
    }
}

#[test]
fn workspace_config_loosens_nothing_until_that_exact_content_is_trusted() {
    let world = furnished();
    world.write("cofferdam.toml", "protect = ['!.env']\n");
    let read = || world.batch(&[probe(&["read:.env"], json!([["read", ".env"]]))]).remove(0);
    assert_failed(&read(), "protected");
    world.run(["trust"]).ok();
    assert_eq!(read()["ok"], true);
    world.write("cofferdam.toml", "protect = ['!.env', '!*.pem']\n");
    assert_failed(&read(), "protected");
}

#[test]
fn claims_and_refusals_are_shown_with_the_session_and_in_the_log() {
    let world = furnished();
    let call = probe(&["read:d/../a"], json!([["read", "a"], ["wasi-read", "b"]]));
    let steps = vec![Step::calls([("probe", call["args"].clone())]), Step::say("Done.")];
    world.run(run_args(&ModelServer::script(Wire::Chat, steps), "Probe.", &[])).ok();
    for command in [&["sessions", "show"][..], &["plugin", "log", "probe"]] {
        let shown = world.run(command).ok().stdout;
        assert!(shown.contains("read(a)") && shown.contains("may not read `b`"), "{shown}");
    }
}
