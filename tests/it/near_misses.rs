//! A call that is nearly right works, or its error gives the way on.

use serde_json::json;

use crate::support::World;

#[test]
fn name_that_only_looks_the_same_finds_the_file_and_makes_no_twin() {
    for (real, asked) in [
        ("cafe\u{301}/re\u{301}sume\u{301}.txt", "café/résumé.txt"),
        ("résumé.txt", "re\u{301}sume\u{301}.txt"),
        ("9.41\u{202f}AM.txt", "9.41 AM.txt"),
        ("plain\u{200b}.txt", "plain.txt"),
    ] {
        let world = World::new();
        world.write(real, "old");
        assert!(world.call("read", json!({"path": asked})).1.starts_with("1\told"), "{asked}");
        assert!(world.call("write", json!({"path": asked, "content": "new"})).1.contains("the name on disk"));
        assert_eq!((world.read(real), world.sh("find . -type f | wc -l").trim()), ("new".into(), "1"));
    }
}

#[test]
fn look_alike_name_opens_no_protected_file() {
    let world = World::new();
    world.write(".env", "PW=tulip42");
    let (ok, text) = world.call("read", json!({"path": ".e\u{200b}nv"}));
    assert!(!ok && text.contains("protected"), "{text}");
}

#[test]
fn number_may_come_as_text_or_with_a_point() {
    let world = World::new();
    world.write("a", "1\n2\n3\n");
    let (ok, text) = world.call("read", json!({"path": "a", "offset": "2", "limit": 1.0}));
    assert!(ok && text.starts_with("2\t2\n") && !text.contains("3\t3"), "{text}");
}

#[test]
fn edit_names_the_invisible_character_that_kept_it_from_matching() {
    let world = World::new();
    world.write("a", "one\ntotal =\u{a0}price * count\n");
    let (ok, text) = world.call("edit", json!({"path": "a", "old": "total = price * count", "new": ""}));
    assert!(!ok && text.contains("Line 2 has U+00A0 as character 8"), "{text}");
}

#[test]
fn several_edits_are_made_in_order_and_all_or_none() {
    let world = World::new();
    world.write("a", "x = 1\r\ny = x + x\r\n");
    let rename = json!({"old": "x", "new": "z", "all": true});
    let (ok, text) = world.call("edit", json!({"path": "a", "edits": [rename, {"old": "x = 1", "new": ""}]}));
    assert!(!ok && text.contains("in edit 2 of 2, `old` was not found"), "{text}");
    assert_eq!(world.read("a"), "x = 1\r\ny = x + x\r\n");
    assert!(world.call("edit", json!({"path": "a", "edits": [rename, {"old": "z = 1", "new": "z = 2"}]})).0);
    assert_eq!(world.read("a"), "z = 2\r\ny = z + z\r\n");
    assert!(world.call("edit", json!({"path": "a", "old": "z"})).1.contains("needs both"));
}
