//! `wrap`, with a script in place of the agent.

use super::*;
use crate::support::model::{Wire, results};

/// Posts `body.json` to `url`, a shell word, and exits 3.
fn install_agent(world: &World, name: &str, url: &str) {
    let script = format!(
        "#!/bin/sh\nprintf '%s\\n' \"$@\"\ncurl -sS -o reply.json --data-binary @body.json {url}\nexit 3\n"
    );
    world.write(format!("bin/{name}"), script);
    world.sh(&format!("chmod +x bin/{name}"));
}

fn wrap(world: &World, args: &[&str], variables: &[(&str, &str)]) -> Ran {
    let path = format!("{}:/usr/bin:/bin", world.workspace.join("bin").display());
    let mut command = world.command(["wrap"].iter().chain(args));
    command.env("PATH", path).envs(variables.iter().copied()).output().unwrap().into()
}

#[test]
fn claude_reaches_its_own_upstream_through_the_proxy_and_its_exit_code_is_kept() {
    let (world, provider) = (World::new(), Provider::new());
    install_agent(&world, "claude", "\"$ANTHROPIC_BASE_URL/v1/messages\"");
    world.write(
        "body.json",
        Agent::new(Wire::Anthropic, "Fix the test.").run("cargo test", &test_run()).body(),
    );

    let upstream = provider.http.url("/gateway");
    let ran = wrap(&world, &["claude", "--", "-p", "two words"], &[("ANTHROPIC_BASE_URL", &upstream)]);
    assert!(ran.fails(3, "saved about").stdout.ends_with("-p\ntwo words\n"));
    assert_eq!(provider.last().path, "/gateway/v1/messages");
    assert!(results(&provider.last_json())[0].contains("cofferdam show"));

    wrap(&world, &["claude"], &[("CLAUDE_CODE_USE_BEDROCK", "1")]).fails(1, "CLAUDE_CODE_USE_BEDROCK is set");
    wrap(&world, &["codex"], &[]).fails(1, "cannot start `codex`");
}

#[test]
fn codex_keeps_the_provider_of_its_config() {
    let (world, provider) = (World::new(), Provider::new());
    let address = r#"$(printf '%s\n' "$@" | sed -n 's/^model_providers.own.base_url="\(.*\)"/\1/p')"#;
    install_agent(&world, "codex", &format!("{address}/responses"));
    world.write(
        "body.json",
        Agent::new(Wire::Responses, "Fix the test.").run("cargo test", &test_run()).body(),
    );
    let url = provider.http.url("/v1");
    world.write(
        "codex/config.toml",
        format!("model_provider = 'own'\n[model_providers.own]\nbase_url = '{url}'\n"),
    );

    let home = world.workspace.join("codex");
    wrap(&world, &["codex", "--", "exec", "Go."], &[("CODEX_HOME", home.to_str().unwrap())])
        .fails(3, "saved about");
    assert_eq!(provider.last().path, "/v1/responses");
    assert!(results(&provider.last_json())[0].contains("cofferdam show"));
}

#[test]
fn claude_gets_the_users_settings_and_ours_as_one() {
    let (world, provider) = (World::new(), Provider::new());
    let script = r#"#!/bin/sh
printf '%s\n' "$@"
if [ -f "$2" ]; then cp -p "$2" seen.json; else printf %s "$2" >seen.json; fi
curl -sS -o reply.json --data-binary @body.json "$ANTHROPIC_BASE_URL/v1/messages"
"#;
    world.write("bin/claude", script);
    world.sh("chmod +x bin/claude");
    world.write(
        "body.json",
        Agent::new(Wire::Anthropic, "Fix the test.").run("cargo test", &test_run()).body(),
    );
    let upstream = provider.http.url("/own");
    let permissions = json!({"allow": ["Bash(ls)"], "deny": ["Read(/keys/**)", "Read(//etc/**)"]});
    let own = json!({"env": {"ANTHROPIC_BASE_URL": upstream, "OTHER": "private-words"}, "permissions": permissions}).to_string();
    world.write("own.json", &own);
    // Were the settings ignored, the request would still stay on this machine.
    let unused = provider.http.url("/unused");
    let config = world.outside.to_str().unwrap();
    let variables = [("ANTHROPIC_BASE_URL", unused.as_str()), ("CLAUDE_CONFIG_DIR", config)];
    let run = |flags: &[&str]| {
        let printed = wrap(&world, &[&["claude", "--", "-p"][..], flags].concat(), &variables).ok().stdout;
        let words: Vec<_> = printed.lines().collect();
        assert_eq!((words.len(), words[0], words[2]), (3, "--settings", "-p"));
        assert_eq!(provider.last().path, "/own/v1/messages");
        let seen: Value = serde_json::from_str(&world.read("seen.json")).unwrap();
        assert_eq!(seen["permissions"]["allow"], json!(["Bash(ls)", "Bash(cofferdam show:*)"]));
        assert_eq!(seen["env"]["OTHER"], "private-words");
        assert_ne!(seen["env"]["ANTHROPIC_BASE_URL"], json!(upstream));
        (words[1].to_owned(), seen)
    };

    let (copy, seen) = run(&["--settings=own.json"]);
    assert!(!copy.contains("private-words") && !std::path::Path::new(&copy).exists(), "{copy}");
    assert!(world.sh("ls -l seen.json").starts_with("-rw-------"));
    let anchored = format!("Read(/{}/keys/**)", world.workspace.display());
    assert_eq!(seen["permissions"]["deny"], json!([anchored, "Read(//etc/**)"]));
    run(&["--settings", own.as_str()]);

    wrap(&world, &["claude", "--", "--settings", "absent.json"], &variables).fails(1, "absent.json");
    wrap(&world, &["claude", "--", "--settings", r#"{"env": 1}"#], &variables).fails(1, "a JSON object");
}
