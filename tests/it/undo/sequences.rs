//! Seeded sequences of tool calls, commands and the user's own saves.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde_json::{Value, json};

use super::{Tree, shell, snapshot, write};
use crate::support::World;

const PATHS: [&str; 7] = ["a", "b", "c", "d/a", "d/b", "e/f/a", "e/g"];
const FOLDERS: [&str; 3] = ["d", "e", "e/f"];

/// The user, who keeps count of what they saved.
#[derive(Default)]
struct User {
    latest: BTreeMap<&'static str, String>,
    /// Every content that the user did not replace themselves.
    must_survive: BTreeSet<Vec<u8>>,
    saves: usize,
    /// The files that this user saves during and between the turns.
    works_on: &'static [&'static str],
}

impl User {
    fn save_any(&mut self, world: &World, random: &mut fastrand::Rng) {
        self.save(world, self.works_on[random.usize(..self.works_on.len())]);
    }

    fn save(&mut self, world: &World, name: &'static str) {
        let path = world.workspace.join(name);
        let is_odd = path.is_dir() || path.ancestors().any(|part| part.is_symlink());
        if is_odd || fs::create_dir_all(path.parent().unwrap()).is_err() {
            return;
        }
        self.saves += 1;
        let text = format!("the user's save {}\n", self.saves);
        self.must_survive.remove(&fs::read(&path).unwrap_or_default());
        fs::write(path, &text).unwrap();
        self.must_survive.insert(text.clone().into_bytes());
        self.latest.insert(name, text);
    }
}

fn random_call(random: &mut fastrand::Rng) -> Value {
    let (path, other) = (PATHS[random.usize(..PATHS.len())], PATHS[random.usize(..PATHS.len())]);
    let (folder, mark) = (FOLDERS[random.usize(..FOLDERS.len())], random.u32(..));
    match random.usize(..10) {
        0 | 1 => write(path, &format!("written {mark}\n")),
        2 => {
            json!({"tool": "edit", "args": {"path": path, "old": "\n", "new": format!(" {mark}\n"), "all": true}})
        }
        3 => shell(&format!("echo {mark} >>{path}")),
        4 => shell(&format!("rm -f {path}")),
        5 => shell(&format!("mv {path} {other}")),
        6 => shell(&format!("chmod 7{}4 {path}", random.usize(4..8))),
        7 => shell(&format!("ln -sfn target-{mark} {path}")),
        8 => shell(&format!("rm -rf {folder}")),
        _ => shell(&format!("mv {folder} moved-{mark}; mkdir -p {path}")),
    }
}

/// Runs a few calls as one turn. With `pause`, a read-only command between them waits while the user saves.
fn random_turn(world: &World, random: &mut fastrand::Rng, user: &mut User, pause: bool) {
    let mut calls: Vec<_> = (0..random.usize(2..5)).map(|_| random_call(random)).collect();
    if !pause {
        world.batch(&calls);
        return;
    }
    calls.insert(
        calls.len() / 2,
        json!({"tool": "shell", "args": {"command": "cat ../outside/pause", "read_only": true}}),
    );
    std::thread::scope(|scope| {
        scope.spawn(|| world.batch(&calls));
        let _pause = fs::File::options().write(true).open(world.outside.join("pause")).unwrap();
        user.save_any(world, random);
    });
}

/// The files and links of a tree.
fn contents(tree: &Tree) -> BTreeMap<std::path::PathBuf, Vec<u8>> {
    tree.iter()
        .filter(|(_, (mode, _))| mode & 0o170_000 != 0o040_000)
        .map(|(path, (_, bytes))| (path.clone(), bytes.clone()))
        .collect()
}

/// Gives whether an undo was refused.
fn check(seed: u64) -> bool {
    let (world, mut random, mut user) = (World::new(), fastrand::Rng::with_seed(seed), User::default());
    world.sh("mkfifo ../outside/pause");
    PATHS[..6].iter().for_each(|path| user.save(&world, path));
    let first = snapshot(&world.workspace);
    user.works_on = if seed % 3 == 1 { &PATHS } else { &["notes", "docs/notes", "c"] };
    let is_busy_user = !seed.is_multiple_of(3);
    for _ in 0..4 {
        let pause = is_busy_user && random.usize(..3) == 0 && cfg!(target_os = "linux");
        random_turn(&world, &mut random, &mut user, pause);
        if is_busy_user && random.bool() {
            user.save_any(&world, &mut random);
        }
    }
    let last = snapshot(&world.workspace);
    world.run(["gc"]).ok();

    let (mut was_refused, mut undone, mut met) = (false, 0, BTreeSet::new());
    loop {
        let tree = snapshot(&world.workspace);
        met.extend(contents(&tree).into_values());
        let ran = world.run(["undo"]);
        if ran.stderr.contains("nothing to undo") {
            break;
        }
        if ran.code != Some(0) {
            let is_users = |name: &str| {
                user.latest.keys().any(|saved| saved.starts_with(name) || name.starts_with(saved))
            };
            assert!(
                is_busy_user && ran.stderr.split('`').nth(1).is_some_and(is_users),
                "seed {seed}: {ran:#?}"
            );
            assert_eq!(snapshot(&world.workspace), tree, "seed {seed}: a refusal changes nothing");
            world.run(["undo", "--force"]).ok();
            was_refused = true;
        }
        undone += 1;
    }
    let lost: Vec<_> =
        user.must_survive.difference(&met).map(|bytes| String::from_utf8_lossy(bytes)).collect();
    assert!(lost.is_empty(), "seed {seed}: {lost:?}");
    if !is_busy_user {
        assert_eq!(snapshot(&world.workspace), first, "seed {seed}");
    } else if !was_refused {
        let wanted =
            user.latest.iter().map(|(name, text)| (world.workspace.join(name), text.clone().into_bytes()));
        assert_eq!(contents(&snapshot(&world.workspace)), wanted.collect(), "seed {seed}");
    }
    world.run(["gc"]).ok();
    for _ in 0..undone {
        world.run(["redo"]).ok();
    }
    world.run(["redo"]).fails(1, "nothing to redo");
    assert_eq!(snapshot(&world.workspace), last, "seed {seed}");
    was_refused
}

#[test]
fn undoing_everything_gives_the_first_tree_with_the_users_saves_and_redoing_gives_the_last() {
    let rounds = std::env::var("COFFERDAM_UNDO_ROUNDS").map_or(24, |rounds| rounds.parse().unwrap());
    let refused = (0..rounds).filter(|seed| check(*seed)).count() as u64;
    assert!(
        refused > 0 && refused < rounds / 3 * 2,
        "{refused} refusals do not test both outcomes of a save"
    );
}
