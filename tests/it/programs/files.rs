//! Appends, temporary files and many small changes, as ordinary programs make them.

use std::fs::{self, File};
use std::io::Write;

use serde_json::json;

use super::{FORMS, Form, steps};

const WRITER: &str = "grants = ['write:.']";

#[test]
fn append_reaches_the_file_that_another_program_has_open() {
    for form in FORMS {
        let world = form.installed(WRITER);
        world.write("app.log", "one,");
        let mut other = File::options().append(true).open(world.workspace.join("app.log")).unwrap();
        steps(&world, json!({ "write": ["app.log"] }), &["put app.log wa two,"]);
        other.write_all(b"three").unwrap();
        assert_eq!(world.read("app.log"), "one,two,three");
        world.run(["undo"]).fails(1, "changed by someone else");
        assert_eq!(world.read("app.log"), "one,two,three");
    }
}

#[test]
fn many_small_changes_keep_one_copy_and_can_be_undone() {
    let world = Form::Module.installed(WRITER);
    let mut random = fastrand::Rng::with_seed(1);
    let old: Vec<u8> = (0..3 << 20).map(|_| random.u8(..)).collect();
    world.config("limits.write_mb = 8");
    for (step, added) in [("put data wa x", 100), ("put data w x", 0)] {
        world.write("data", &old);
        assert_eq!(steps(&world, json!({ "write": ["data"] }), &[step; 100]), ["ok"; 100]);
        let new = fs::read(world.workspace.join("data")).unwrap();
        assert!(new.len() == old.len() + added && new != old);
        let kept = fs::read_dir(world.home.join("vault/undo"))
            .unwrap()
            .flatten()
            .filter(|file| file.path().is_file());
        assert!(kept.map(|file| file.metadata().unwrap().len()).sum::<u64>() < 8 << 20);
        world.run(["undo"]).ok();
        assert!(fs::read(world.workspace.join("data")).unwrap() == old);
    }
}

#[test]
fn append_to_a_file_too_large_for_undo_works_and_says_so() {
    let world = Form::Module.installed(WRITER);
    let path = world.workspace.join("huge.log");
    File::create(&path).unwrap().set_len(300 << 20).unwrap();
    let (succeeded, text) =
        world.call("plain", json!({ "args": ["put huge.log wa line"], "write": ["huge.log"] }));
    assert!(succeeded && text.contains("`undo` does not cover what was appended to `huge.log`"), "{text}");
    assert_eq!(path.metadata().unwrap().len(), (300 << 20) + 4);
}

#[test]
fn append_leaves_the_other_names_of_a_file_alone() {
    let world = Form::Module.installed(WRITER);
    world.sh("printf old > a; ln a b");
    steps(&world, json!({ "write": ["a"] }), &["put a wa er"]);
    assert_eq!([world.read("a"), world.read("b")], ["older", "old"]);
}

#[test]
fn scratch_folder_needs_no_claim_and_goes_with_the_call() {
    for form in FORMS {
        let world = form.installed("");
        let temp = world.outside.join("temp");
        fs::create_dir(&temp).unwrap();
        fs::write(temp.join("other"), "private").unwrap();
        let args = json!([
            "list /.scratch/.",
            "mkdir /.scratch/d",
            "put /.scratch/d/a wc hi",
            "cat /.scratch/d/a",
            "cat /.scratch/../other"
        ]);
        for _ in 0..2 {
            let mut call = world.command(["call", "plain", &format!("args={args}")]);
            let said = call.env("TMPDIR", &temp).output().unwrap().stdout;
            assert!(said.starts_with(b"..:3 .:3\nok\nok\nhi\nACCES\n"), "{}", String::from_utf8_lossy(&said));
        }
        assert_eq!(fs::read_dir(&temp).unwrap().count(), 1);
        world.run(["undo"]).fails(1, "nothing to undo");
    }
}
