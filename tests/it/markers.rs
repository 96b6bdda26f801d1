//! What the model sees of a project's secrets, and what it can do with their markers.

use regex::Regex;
use serde_json::json;

use crate::support::World;

const FIXTURES: &str =
    "a = login(password='tulip41')\nb = login(password='tulip42')\nc = login(password='tulip41')\n";

fn markers(text: &str) -> Vec<String> {
    Regex::new(r"\[REDACTED:[a-z-]+#[0-9a-f]{6}\]")
        .unwrap()
        .find_iter(text)
        .map(|found| found.as_str().into())
        .collect()
}

fn fixture_markers(world: &World) -> Vec<String> {
    world.write("test.py", FIXTURES);
    markers(&world.call("read", json!({"path": "test.py"})).1)
}

#[test]
fn each_secret_has_one_marker_in_a_home_and_another_in_the_next() {
    let world = World::new();
    let found = fixture_markers(&world);
    assert!(found[0] == found[2] && found[0] != found[1], "{found:?}");
    assert_eq!(fixture_markers(&world), found);
    assert_ne!(fixture_markers(&World::new()), found);
}

#[test]
fn edit_and_write_put_the_value_where_the_model_quotes_its_marker() {
    let world = World::new();
    let found = fixture_markers(&world);
    let (old, new) = (format!("(password='{}')", found[1]), format!("('bob', password='{}')", found[1]));
    assert!(world.call("edit", json!({"path": "test.py", "old": old, "new": new})).0);
    assert_eq!(
        world.read("test.py"),
        FIXTURES.replace("(password='tulip42')", "('bob', password='tulip42')")
    );
    assert!(
        world.call("write", json!({"path": "test.py", "content": format!("password = '{}'", found[0])})).0
    );
    assert_eq!(world.read("test.py"), "password = 'tulip41'");
}

#[test]
fn marker_reaches_no_other_file_and_no_path_or_command() {
    let world = World::new();
    let marker = &fixture_markers(&world)[0];
    world.write("other.py", "x\n");
    for (tool, args) in [
        ("write", json!({"path": "new.py", "content": marker})),
        ("write", json!({"path": "other.py", "content": marker})),
        ("edit", json!({"path": "other.py", "old": "x", "new": marker})),
        ("write", json!({"path": format!("{marker}/models.py"), "content": ""})),
        ("shell", json!({"command": format!("cat > test.py <<'END'\npassword = '{marker}'\nEND")})),
    ] {
        let (ok, text) = world.call(tool, args);
        assert!(!ok && text.contains("secret"), "{text}");
    }
    assert_eq!(world.sh("ls; cat other.py test.py"), format!("other.py\ntest.py\nx\n{FIXTURES}"));
}

#[test]
fn password_that_is_the_name_of_the_package_leaves_paths_and_imports_alone() {
    let world = World::new();
    world.write(
        ".env",
        "DB_PASSWORD=shopapp\nPW=shop2go\nSORT_KEY=created_at\nURL=postgres://shopapp:shopapp@db/app\n",
    );
    world.write("src/shop2go/a.py", "");
    world.write("shopapp/models.py", "import shop2go, shopapp.created_at\n");
    let (_, text) = world.call("search", json!({"pattern": "import"}));
    assert_eq!(text, "shopapp/models.py:1:import shop2go, shopapp.created_at\n");
}

#[test]
fn values_of_env_files_of_any_name_and_depth_are_masked_in_a_log() {
    let world = World::new();
    world.write(".gitignore", "apps/\n");
    let files = ["apps/a/b/c/d/.env", "deploy/prod.env", ".dev.vars", ".config/.env.local"];
    for (index, file) in files.iter().enumerate() {
        world.write(file, format!("PORT=3000\rPW=${{PW:-tulip{index}x}}\r"));
        world.write("app.log", format!("3000 tulip{index}x"));
        let (_, text) = world.call("read", json!({"path": "app.log"}));
        assert!(text.starts_with("1\t3000 [REDACTED:secret#"), "{file}: {text}");
        assert!(!world.call("read", json!({"path": file})).0, "{file}");
    }
}

#[test]
fn middle_of_a_private_key_is_masked_in_a_page_a_hit_and_a_tail() {
    let world = World::new();
    let mut random = fastrand::Rng::with_seed(3);
    let body: Vec<String> =
        [64, 64, 64, 64, 16].map(|length| (0..length).map(|_| random.alphanumeric()).collect()).into();
    let label = ["PRIVATE", " KEY-----"].concat();
    world.write(
        "chart/values.yaml",
        format!("key: |\n  -----BEGIN {label}\n  {}\n  -----END {label}\nport: 1\n", body.join("\n  ")),
    );
    let wide = format!("\u{feff}{}", world.read("chart/values.yaml"));
    world.write("wide.yaml", wide.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    for (tool, args) in [
        ("read", json!({"path": "chart/values.yaml", "offset": 5, "limit": 1})),
        ("search", json!({"pattern": &body[4][..5]})),
        ("read", json!({"path": "wide.yaml", "offset": 5, "limit": 1})),
        ("shell", json!({"command": "cat -n chart/val*.yaml | tail -4"})),
        ("shell", json!({"command": "tail -4 chart/values.yaml"})),
        ("shell", json!({"command": "cd chart && sed -n 7p values.yaml"})),
    ] {
        let (_, text) = world.call(tool, args);
        assert!(!markers(&text).is_empty() && body.iter().all(|line| !text.contains(&line[8..])), "{text}");
    }
}

#[test]
fn value_below_the_name_of_a_secret_is_masked_in_a_hit() {
    let world = World::new();
    world.write("task.json", "{\n  \"name\": \"DB_PASSWORD\",\n  \"value\": \"tulip41\"\n}\n");
    world.write("pod.txt", "- name: API_KEY\r\n  value: tuliplanterns\r\n- name: PORT\r\n  value: 8080\r\n");
    let (_, text) = world.call("search", json!({"pattern": "value"}));
    assert!(!text.contains("tulip") && text.contains("8080") && markers(&text).len() == 2, "{text}");
}

#[test]
fn value_that_an_edit_moves_stays_masked() {
    let world = World::new();
    let new = format!("check('{}')\na = ", fixture_markers(&world)[1]);
    let results = world.batch(&[
        json!({"tool": "edit", "args": {"path": "test.py", "edits": [{"old": "a = ", "new": new, "all": null}]}}),
        json!({"tool": "shell", "args": {"command": "head -1 test.py"}}),
    ]);
    assert!(world.read("test.py").starts_with("check('tulip42')"));
    assert!(results[1]["text"].as_str().unwrap().starts_with("check('[REDACTED:"), "{results:?}");
}

#[test]
fn denied_path_is_hidden_from_every_tool_and_command() {
    let world = World::new();
    world.config("[[approval.deny]]\npath = 'private'");
    world.write("private/plan.txt", "merger");
    world.write("public.txt", "merged");
    for (tool, args) in [
        ("search", json!({"pattern": "merg"})),
        ("list", json!({})),
        ("shell", json!({"command": "cat priv*/*; ls . priv*"})),
    ] {
        let (_, text) = world.call(tool, args);
        assert!(text.contains("public.txt"), "{text}");
        assert!(!text.contains("merger") && !text.contains("plan.txt"), "{text}");
    }
}
