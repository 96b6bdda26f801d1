//! `config` and `doctor`.

use std::fs;

use serde_json::Value;

use crate::support::World;

fn written(world: &World) -> String {
    fs::read_to_string(world.home.join("config.toml")).unwrap()
}

fn get(world: &World, key: &str) -> String {
    world.run(["config", "get", key]).ok().stdout.trim_end().to_owned()
}

fn check<'a>(checks: &'a Value, name: &str) -> &'a Value {
    checks.as_array().unwrap().iter().find(|check| check["name"] == name).expect(name)
}

#[test]
fn a_new_provider_does_not_inherit_the_address_of_the_old_one() {
    let world = World::new();
    world.config("model = 'compatible/m'\nbase_url = 'http://127.0.0.1:1'\n# Mine.\nparallel = 3\n[limits]\nmemory_mb = 64");
    world.run(["config", "set", "model", "compatible/n"]).ok();
    world.run(["config", "set", "model", "anthropic/n"]).fails(1, "config unset base_url");
    assert_eq!(get(&world, "model"), "compatible/n");
    for key in ["base_url", "base_url", "limits.memory_mb"] {
        world.run(["config", "unset", key]).ok();
    }
    world.run(["config", "unset", "base_ulr"]).fails(1, "unknown field");
    world.run(["config", "set", "model", "anthropic/n"]).ok();
    assert_eq!(get(&world, "limits.memory_mb"), "256");
    assert!(written(&world).contains("# Mine.\nparallel = 3") && !written(&world).contains("base_url"));
}

#[test]
fn get_gives_the_default_until_a_key_is_set() {
    let world = World::new();
    assert_eq!(get(&world, "parallel"), "8");
    assert_eq!(get(&world, "limits.memory_mb"), "256");
    world.run(["config", "get", "model"]).fails(1, "is not set");
    for (key, value) in
        [("parallel", "3"), ("model", "ollama/small"), ("plugins.weather.settings.units", "si")]
    {
        world.run(["config", "set", key, value]).ok();
        assert_eq!(get(&world, key), value);
    }
    assert_eq!(world.run(["config", "get", "--json"]).ok().json()["parallel"], 3);
}

#[test]
fn get_gives_the_thinking_of_a_trusted_workspace_over_the_users() {
    let world = World::new();
    world.config("thinking = 'adaptive'");
    assert_eq!(get(&world, "thinking"), "adaptive");
    world.write("cofferdam.toml", "thinking = 2048");
    world.run(["trust"]).ok();
    assert_eq!(get(&world, "thinking"), "2048");
}

#[test]
fn path_names_the_file_even_when_it_is_broken() {
    let world = World::new();
    world.config("[[[");
    let path = world.run(["config", "path"]).ok().stdout;
    assert_eq!(path.trim_end(), world.home.join("config.toml").to_str().unwrap());
}

#[test]
fn set_keeps_the_comments() {
    let world = World::new();
    world.config("# Mine\nparallel = 2 # a small laptop\n");
    world.run(["config", "set", "parallel", "4"]).ok();
    assert_eq!(written(&world), "# Mine\nparallel = 4 # a small laptop\n");
}

#[test]
fn bad_key_or_value_is_refused_and_changes_nothing() {
    let world = World::new();
    world.config("parallel = 2\n");
    for (key, value, cause) in [
        ("paralel", "4", "unknown field"),
        ("parallel", "many", "parallel"),
        ("parallel", "0", "from 1 to 64"),
        ("redact.patterns", "['(']", "redact.patterns"),
        ("approval.deny", "[{host = 'https://example.com'}]", "`https://example.com`: give the host alone"),
    ] {
        world.run(["config", "set", key, value]).fails(1, cause);
        assert_eq!(written(&world), "parallel = 2\n");
    }
    world.run(["config", "get", "paralel"]).fails(1, "unknown field");
}

#[test]
fn unknown_key_in_the_file_is_an_error_that_names_its_line() {
    let world = World::new();
    world.config("parallel = 2\n[output]\nbudgit = 1\n");
    world.run(["call", "list"]).fails(1, "config.toml").fails(1, "line 3").fails(1, "budgit");
}

#[test]
fn file_with_a_bom_and_crlf_is_read_and_edited() {
    let world = World::new();
    world.config("\u{feff}parallel = 2\r\n\r\n[gc]\r\ndays = 7\r\n");
    world.run(["config", "set", "parallel", "5"]).ok();
    assert_eq!([get(&world, "parallel"), get(&world, "gc.days")], ["5", "7"]);
}

#[test]
fn protect_adds_and_lifts_protections() {
    let world = World::new();
    world.write("private/a", "text");
    world.write(".env.test", "MODE=test");
    world.run(["config", "set", "protect", "['private/', '!.env.test']"]).ok();
    world.run(["call", "read", "path=private/a"]).fails(1, "protected");
    assert!(world.run(["call", "read", "path=.env.test"]).ok().stdout.contains("MODE=test"));
}

#[test]
fn doctor_passes_a_new_home_and_only_warns_that_no_model_is_set() {
    let checks = World::new().run(["doctor", "--json"]).ok().json();
    for name in ["config", "store", "plugins", "commands"] {
        assert_eq!(check(&checks, name)["status"], "ok", "{checks:#}");
    }
    assert_eq!(check(&checks, "model")["status"], "warning");
    assert!(check(&checks, "confinement")["detail"].is_string());
}

#[test]
fn doctor_fails_on_a_broken_config_or_store() {
    let world = World::new();
    world.config("paralel = 2");
    assert_eq!(
        check(&world.run(["doctor", "--json"]).fails(1, "paralel").json(), "config")["status"],
        "failed"
    );
    world.config("");
    fs::write(world.home.join("store.db"), "not a database\n".repeat(100)).unwrap();
    assert_eq!(
        check(&world.run(["doctor", "--json"]).fails(1, "store.db").json(), "store")["status"],
        "failed"
    );
}

#[test]
fn untrusted_project_file_is_read_only_for_its_protections() {
    let world = World::new();
    world.write("a", "text");
    world.write("cofferdam.toml", "protect = ['a']\nfuture = 1\n[redact]\npatterns = ['(']");
    world.run(["call", "read", "path=a"]).fails(1, "protected");
    world.write("cofferdam.toml", format!("[[approval.deny]]\npath = '{}'", "?".repeat(600_000)));
    world.run(["call", "read", "path=a"]).fails(1, "1024 bytes at most");
}
