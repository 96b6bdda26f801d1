//! A workspace and a home for one test, and the binary run in them.

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;

use super::System;

/// All that the binary inherits: what toolchains and package managers need.
const INHERITED: [&str; 9] = [
    "PATH",
    "HOME",
    "CARGO_HOME",
    "RUSTUP_HOME",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "COFFERDAM_GUEST_CARGO",
    "TMPDIR",
];

const OTHER_USER: u32 = 64_123;

pub struct World {
    pub workspace: PathBuf,
    pub home: PathBuf,
    /// A folder beside the workspace, which tools must not reach.
    pub outside: PathBuf,
    pub system: System,
    /// The user and the group that the binary runs as, if not the test's own.
    user: Option<(u32, u32)>,
    root: tempfile::TempDir,
}

/// A finished run of the binary.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl World {
    pub fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let [workspace, home, outside] =
            ["workspace", "home", "outside"].map(|name| root.path().canonicalize().unwrap().join(name));
        for folder in [&workspace, &home, &outside] {
            fs::create_dir(folder).unwrap();
        }
        Self { workspace, home, outside, system: System::AsItIs, user: None, root }
    }

    /// `None` when this machine cannot be made into that system.
    pub fn on(system: System) -> Option<Self> {
        system.can_be_tested().then(|| Self { system, ..Self::new() })
    }

    /// A world with user namespaces and one without, as far as this machine can provide them.
    pub fn with_and_without_namespaces() -> impl Iterator<Item = Self> {
        [System::AsItIs, System::NoNamespaces].into_iter().filter_map(Self::on)
    }

    /// A fresh home with a trusted copy of this world's lockfile.
    pub fn teammate(&self) -> Self {
        let hash = self.run(["trust", "--show", "--json"]).ok().json()["hash"].clone();
        let other = Self::new();
        other.write("cofferdam.lock", self.read("cofferdam.lock"));
        other.run(["trust", "--expect", hash.as_str().unwrap()]).ok();
        other
    }

    /// Whether any process works in the workspace.
    pub fn has_processes(&self) -> bool {
        let mut processes = fs::read_dir("/proc").unwrap().flatten();
        processes.any(|process| {
            process.path().join("cwd").read_link().is_ok_and(|folder| folder.starts_with(&self.workspace))
        })
    }

    /// A world whose binary has no special rights. Under root it runs as another user, in this group.
    pub fn unprivileged(group: u32) -> Self {
        let mut world = Self::new();
        if rustix::process::geteuid().is_root() {
            fs::copy(env!("CARGO_BIN_EXE_cofferdam"), world.root.path().join("cofferdam")).unwrap();
            for folder in [world.root.path(), &world.workspace, &world.home, &world.outside] {
                std::os::unix::fs::chown(folder, Some(OTHER_USER), Some(group)).unwrap();
            }
            world.user = Some((OTHER_USER, group));
        }
        world
    }

    /// Runs a shell line in the workspace, as the user would beside cofferdam. Gives its output.
    #[track_caller]
    pub fn sh(&self, line: &str) -> String {
        let mut shell = Command::new("sh");
        shell.args(["-ec", line]).current_dir(&self.workspace).env("HOME", &self.outside);
        if let Some((user, group)) = self.user {
            shell.uid(user).gid(group);
        }
        Ran::from(shell.output().unwrap()).ok().stdout
    }

    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.workspace.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.workspace.join(path)).unwrap()
    }

    /// Replaces `config.toml`.
    pub fn config(&self, text: &str) {
        fs::write(self.home.join("config.toml"), text).unwrap();
    }

    pub fn command(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let own_copy = self.user.map(|_| self.root.path().join("cofferdam"));
        let mut command = Command::new(own_copy.unwrap_or_else(|| env!("CARGO_BIN_EXE_cofferdam").into()));
        command.args(args).current_dir(&self.workspace).env_clear();
        command.envs(INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        // One cache for all tests, so that each component is compiled once.
        command
            .env("COFFERDAM_HOME", &self.home)
            .env("COFFERDAM_CACHE", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
        if let Some((user, group)) = self.user {
            command
                .uid(user)
                .gid(group)
                .env("HOME", &self.outside)
                .env("COFFERDAM_CACHE", self.root.path().join("cache"));
        }
        self.system.impose_on(&mut command);
        command
    }

    pub fn run(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Ran {
        self.command(args).output().unwrap().into()
    }

    pub fn run_with_input(
        &self,
        args: impl IntoIterator<Item = impl AsRef<OsStr>>,
        input: impl AsRef<[u8]>,
    ) -> Ran {
        let mut child = self
            .command(args)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref());
        std::thread::scope(|scope| {
            // A command may rightly exit before it has read everything.
            scope.spawn(move || stdin.write_all(input).ok());
            child.wait_with_output().unwrap().into()
        })
    }

    /// Installs a test guest with exactly these grants.
    #[track_caller]
    pub fn install(&self, guest: &str, grants: &[&str]) {
        let file = super::guest(guest);
        let allowed = grants.iter().flat_map(|grant| ["--allow", grant]);
        self.run(["plugin", "install", "--yes", file.to_str().unwrap()].into_iter().chain(allowed)).ok();
    }

    /// Runs `{"tool", "args"}` objects as one turn, and gives one result for each.
    #[track_caller]
    pub fn batch(&self, calls: &[Value]) -> Vec<Value> {
        let ran =
            self.run_with_input(["batch"], calls.iter().map(|call| format!("{call}\n")).collect::<String>());
        let results = ran.json_lines();
        assert_eq!(results.len(), calls.len(), "{ran:#?}");
        results
    }

    /// Runs `cofferdam call` with JSON arguments.
    pub fn run_tool(&self, tool: &str, args: Value) -> Ran {
        self.run(["call", tool, "--args", &args.to_string()])
    }

    /// Whether one call succeeded, and its text.
    pub fn call(&self, tool: &str, args: Value) -> (bool, String) {
        let result = self.batch(&[serde_json::json!({"tool": tool, "args": args})]).remove(0);
        (result["ok"] == true, result["text"].as_str().unwrap().to_owned())
    }

    pub fn db(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.home.join("store.db")).unwrap()
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { code: output.status.code(), stdout, stderr }
    }
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> Self {
        assert_eq!(self.code, Some(0), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn fails(self, code: i32, saying: &str) -> Self {
        let said = self.stdout.contains(saying) || self.stderr.contains(saying);
        assert!(self.code == Some(code) && said, "wanted exit {code} with `{saying}`, got {self:#?}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }

    #[track_caller]
    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout
            .lines()
            .map(|line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {self:#?}")))
            .collect()
    }
}
