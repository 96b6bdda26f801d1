//! `list` and `search` agree with git, and say what they left out.

use std::collections::BTreeSet;

use serde_json::json;

use crate::support::World;

const RULES: &str = "\u{feff}*.log\r\n!keep.log\n/top.txt\nbuild/\n!build/never.txt\n*.{js,map}\n**/deep/*.tmp\ndocs/**/draft?\n\
    \\#hash\n\\!bang\nspace\\ \ntrailing  \n[[:digit:]]x\n[!a]y\n[open\nignored-repo\n";
const FILES: &str = "a.log|keep.log|top.txt|sub/top.txt|build/out|build/never.txt|build/tracked|sub/build|a.js|a.{js,map}|\
    x/deep/a.tmp|x/deep/y/a.tmp|docs/a/b/draft1|docs/draft12|#hash|!bang|space |trailing|1x|ax|ay|by|[open|sub/b.log|sub/own|\
    global.bak|excluded|big/last|big/other|linked/a.txt|nested/a.log|nested/secret.o|nested/global.bak|ignored-repo/a|\
    module/a.log|id_rsa_parser.py|.env";

#[test]
fn list_gives_the_files_that_git_does() {
    let world = World::new();
    FILES.split('|').for_each(|path| world.write(path, "text\n"));
    world.write(".gitignore", RULES);
    world.write("docs/.git/empty", "");
    world.write("sub/.gitignore", "!*.log\nown\n");
    world.write("nested/.gitignore", "*.o\n");
    world.write(
        "big/.gitignore",
        (0..20_000).map(|number| format!("generated-{number}\n")).collect::<String>() + "last\n",
    );
    world.sh("for folder in . nested ignored-repo module; do git init -q $folder; done
        git config core.excludesFile \"$PWD/.git/own\"; echo '*.bak' > .git/own; echo excluded >> .git/info/exclude
        echo a.txt > rules; ln -s ../rules linked/.gitignore
        git -C module add . && git -C module -c user.name=A -c user.email=a@example.com commit -qm one
        git add -f build/tracked module 2>/dev/null");

    // Git names a nested repository without entering it.
    let ls_files = "git -c core.quotePath=false ls-files --cached --others --exclude-standard 2>/dev/null";
    let theirs = world.sh(&format!(
        "{ls_files}; for folder in nested module; do (cd $folder; {ls_files} | sed s,^,$folder/,); done"
    ));
    let theirs: BTreeSet<_> =
        theirs.lines().filter(|path| !["nested/", "module", ".env"].contains(path)).collect();
    world.config("[output]\nenabled = false");
    let (_, text) = world.call("list", json!({}));
    let ours: BTreeSet<_> =
        text.lines().filter(|line| !line.ends_with('/') && !line.starts_with("[not listed")).collect();
    assert_eq!(ours, theirs);
    assert!(ours.contains("build/tracked") && ours.contains("nested/a.log") && ours.contains("a.js"));
    assert!(world.call("list", json!({"glob": ".env"})).1.contains("1 path that the user has protected"));
    assert_eq!(world.call("list", json!({"path": "ignored-repo"})).1, "ignored-repo/a\n");
}

#[test]
fn search_finds_the_hit_or_says_what_it_skipped() {
    let world = World::new();
    world.write(".gitignore", "*.log\nout/\n");
    world.write("app.log", "needle");
    world.write("out/a.log", "needle");
    let (_, text) = world.call("search", json!({"pattern": "needle", "glob": "*.log"}));
    assert_eq!(
        text,
        "No matches\n[not searched: 1 path that git ignores; give one as `path` to include it: app.log]\n\
         [not searched: 1 path that git ignores; give one as `path` to include it: out/]\n"
    );
    for (path, hit) in [("app.log", "app.log:1:needle\n"), ("out", "out/a.log:1:needle\n")] {
        assert_eq!(world.call("search", json!({"pattern": "needle", "path": path})).1, hit);
    }

    world.write(
        "wide.txt",
        "\u{feff}a\r\nneedlé\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    world.write("data.bin", b"\0needle");
    world.write(format!("{}far.txt", "d/".repeat(130)), "needle");
    let (_, text) = world.call("search", json!({"pattern": "needl"}));
    assert!(text.starts_with("wide.txt:2:needlé\n") && text.contains("binary file data.bin"), "{text}");
    assert!(text.contains("1 path over 128 folders deep"), "{text}");
}

#[test]
fn folder_that_cannot_be_opened_is_named() {
    let world = World::unprivileged(65534);
    world.sh("mkdir closed && echo needle > closed/a && echo needle > b && chmod 0 closed");
    let (_, text) = world.call("search", json!({"pattern": "needle"}));
    world.sh("chmod 700 closed");
    assert_eq!(text, "b:1:needle\n[not searched: 1 path that cannot be opened: closed/]\n");
}
