//! The tour's temporary project and home, and running a command line in them.

use std::path::PathBuf;
use std::process::{Output, Stdio};

use anyhow::{Context as _, Result};
use include_dir::{Dir, include_dir};
use tokio::process::Command;

use crate::system;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/host/tour");
/// Not among `FILES`, so that no scanner or ignore rule takes it for a real env file.
const ENV_FILE: &str = "PORT=8080\nDB_PASSWORD=made-up-4-the-tour\n";

pub struct Project {
    root: tempfile::TempDir,
    is_kept: bool,
}

impl Project {
    pub fn create(keep: bool) -> Result<Self> {
        let root = tempfile::Builder::new().prefix("cofferdam-tour-").disable_cleanup(keep).tempdir();
        let project =
            Self { root: root.context("cannot create the tour's temporary folder")?, is_kept: keep };
        let (shop, bin) = (project.folder("shop"), project.folder("bin"));
        system::private_folder(&shop)?;
        system::private_folder(&bin)?;
        FILES.extract(&shop).map_err(system::file_error("write", &shop))?;
        system::write_atomically(&shop.join(".env"), ENV_FILE.as_bytes())?;
        // With this first on the PATH, each line runs exactly as it is shown.
        let program = std::env::current_exe().context("cannot find this program's path")?;
        std::os::unix::fs::symlink(program, bin.join("cofferdam"))
            .map_err(system::file_error("write", &bin))?;
        Ok(project)
    }

    fn folder(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    /// Runs a shell line in the project. It gets none of the user's variables but `PATH`.
    pub async fn run(&self, line: &str) -> Result<Output> {
        let users_path = std::env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
        let path = std::iter::once(self.folder("bin")).chain(std::env::split_paths(&users_path));
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", &format!("exec {line}")]).current_dir(self.folder("shop")).stdin(Stdio::null());
        shell.env_clear().env("PATH", std::env::join_paths(path)?).env("HOME", self.root.path());
        shell.env("COFFERDAM_HOME", self.folder("home")).env("COFFERDAM_CACHE", self.folder("cache"));
        shell.kill_on_drop(true).output().await.with_context(|| format!("cannot run `{line}`"))
    }

    /// The text with the temporary folder's long name left out.
    pub fn shorten_paths(&self, text: &str) -> String {
        let root = self.root.path().canonicalize().unwrap_or_else(|_| self.root.path().into());
        text.replace(&format!("{}/", root.display()), "…/")
    }

    /// The shell lines that enter the project, if it is kept.
    pub fn lines_to_enter(&self) -> Option<[String; 2]> {
        let quoted = |name| {
            let folder = self.folder(name);
            shlex::try_quote(&folder.to_string_lossy()).unwrap_or_default().into_owned()
        };
        let [shop, home, cache, bin] = ["shop", "home", "cache", "bin"].map(quoted);
        let variables = format!("export COFFERDAM_HOME={home} COFFERDAM_CACHE={cache} PATH={bin}:\"$PATH\"");
        self.is_kept.then(|| [format!("cd {shop}"), variables])
    }
}
