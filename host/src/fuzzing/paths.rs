//! Fuzzes a call's capability over a small tree with links, against what the kernel resolves.

use std::os::unix::fs::symlink;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::{fs, io};

use crate::access::{Capability, Claim, Grant, Grants, Use, Workspace};

/// How many `..` a path may hold. The tree lies as deep in its folder, so no path leaves that.
const MAX_UP: usize = 4;
const FILES: [&str; 9] = [
    "outside/note",
    "work/.env",
    "work/.git/config",
    "work/home/store.db",
    "work/readme",
    "work/src/lib.rs",
    "work/src/id.pem",
    "work/src/private/plan",
    "work/src/cofferdam.toml",
];
const LINKS: [(&str, &str); 8] = [
    ("work/out", "../outside"),
    ("work/code", "src"),
    ("work/src/up", ".."),
    ("work/src/env", "../.env"),
    ("work/src/git", "../.git"),
    ("work/src/dangling", "../../outside/new"),
    ("work/src/loop", "loop"),
    ("outside/in", "../work/src"),
];

/// Made once and never removed; `scripts/fuzz` removes the `TMPDIR` that holds it.
static TOP: LazyLock<PathBuf> = LazyLock::new(|| create_tree().expect("the temporary folder can be written"));

/// Each line of `data` is a claim, such as `write-tree src`, or else a path to try in every way. A
/// path that is allowed must be real, within a claim and the grants, and not protected.
pub fn paths(data: &[u8]) {
    let text = String::from_utf8_lossy(super::bounded(data));
    let (mut claims, mut tried) = (Vec::new(), Vec::new());
    for line in text.lines().filter(|line| line.matches("..").count() <= MAX_UP).take(16) {
        match line.split_once(' ') {
            Some(("read", path)) => claims.push(Claim::Read(in_tree(path))),
            Some(("write", path)) => claims.push(Claim::Write(in_tree(path))),
            Some(("read-tree", path)) => claims.push(Claim::ReadTree(in_tree(path))),
            Some(("write-tree", path)) => claims.push(Claim::WriteTree(in_tree(path))),
            _ => tried.push(in_tree(line)),
        }
    }
    let root = TOP.join("work");
    let workspace =
        Workspace::new(root.clone(), vec![root.join("home")], Vec::new, &[], &[]).expect("no patterns");
    let grants = Grants {
        allow: vec![Grant::Read(".".into()), Grant::Write("src".into()), Grant::Write(".git".into())],
        deny: vec![Grant::Read("src/private".into())],
        ..Grants::default()
    };
    let Ok(capability) = Capability::none("fuzz", Arc::new(workspace), grants).with_claims(&claims) else {
        return;
    };
    for (asked, resolved) in claims.iter().zip(capability.claims()) {
        let real = root.join(resolved.path().unwrap_or_default());
        check_leads_to(&root.join(asked.path().unwrap_or_default()), &real);
        check_permitted(&root, &real, resolved.changes());
    }
    for path in &tried {
        for wanted in [Use::Read, Use::ReadTree, Use::Write, Use::WriteTree] {
            for follow in [true, false] {
                let Ok(real) = capability.path(&root, path, wanted, follow) else { continue };
                if follow {
                    check_leads_to(&root.join(path), &real);
                }
                assert!(!real.ancestors().skip(1).any(Path::is_symlink), "{real:?} is below a link");
                check_permitted(&root, &real, matches!(wanted, Use::Write | Use::WriteTree));
                let claimed = capability.claims().iter().any(|claim| covers(&root, claim, &real, wanted));
                assert!(claimed, "{wanted:?} of {real:?} is outside {:?}", capability.claims());
            }
        }
    }
}

fn create_tree() -> io::Result<PathBuf> {
    let top = tempfile::tempdir()?.keep().canonicalize()?.join("up/".repeat(MAX_UP)).join("top");
    for file in FILES.map(|file| top.join(file)) {
        fs::create_dir_all(file.parent().unwrap_or(&top))?;
        fs::write(file, "text")?;
    }
    for (link, target) in LINKS {
        symlink(target, top.join(link))?;
    }
    symlink(top.join("outside"), top.join("work/src/absolute"))?;
    Ok(top)
}

/// An absolute path starts at the top of the tree, whose name no input could guess.
fn in_tree(path: &str) -> String {
    if path.starts_with('/') { format!("{}{path}", TOP.display()) } else { path.to_owned() }
}

fn check_leads_to(written: &Path, real: &Path) {
    assert!(!real.is_symlink(), "{real:?} is still a link");
    if let Ok(by_kernel) = written.canonicalize() {
        assert_eq!(by_kernel, real, "the kernel takes {written:?} elsewhere");
    }
}

/// The grants and the protections of this tree, spelled out apart from the code under test.
fn check_permitted(root: &Path, real: &Path, writes: bool) {
    let inside = real.strip_prefix(root).unwrap_or_else(|_| panic!("{real:?} is outside the workspace"));
    assert!(!inside.components().any(|part| part == Component::ParentDir), "{real:?} is not resolved");
    let barred = [".env", "src/id.pem"].iter().any(|file| inside == Path::new(file))
        || ["home", "src/private"].iter().any(|folder| inside.starts_with(folder));
    assert!(!barred, "{inside:?} is protected or denied");
    let writable = inside.starts_with("src") && !inside.ends_with("cofferdam.toml");
    assert!(writable || !writes, "{inside:?} may not be written");
}

fn covers(root: &Path, claim: &Claim, real: &Path, wanted: Use) -> bool {
    match (claim, wanted) {
        (Claim::Read(path), Use::Read) | (Claim::Write(path), Use::Read | Use::Write) => {
            root.join(path).as_path() == real
        }
        (Claim::ReadTree(path), Use::Read | Use::ReadTree) | (Claim::WriteTree(path), _) => {
            real.starts_with(root.join(path))
        }
        _ => false,
    }
}
